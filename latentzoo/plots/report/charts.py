"""Chart geometry, in a box of `WIDTH` by `HEIGHT` that the page stretches to fit."""

from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 1000, 100
MOST_POINTS = 500

Ticks = list[tuple[float, str]]  # a percentage along the axis, and its label


class Chart(NamedTuple):
    """SVG paths, each with the class that styles it, and the vertical axis."""

    name: str
    paths: list[tuple[str, str]]
    ticks: Ticks


def bins(count: int) -> np.ndarray:
    """Return the edges of at most `MOST_POINTS` nearly equal runs of steps.

    Examples
    --------
    >>> bins(3), len(bins(10**6))
    (array([0, 1, 2, 3]), 501)
    """
    return np.linspace(0, count, min(count, MOST_POINTS) + 1).round().astype(int)


def means(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Average each run along the first axis, passing over NaN."""
    known = np.isfinite(values)
    counts = np.add.reduceat(known, edges[:-1], dtype=int)
    totals = np.add.reduceat(np.where(known, values, 0), edges[:-1], dtype=float)
    return totals / np.where(counts, counts, np.nan)


def round_ticks(low: float, high: float) -> Ticks:
    """Return two to five round numbers between two different ones.

    Examples
    --------
    >>> round_ticks(-1000, 3000)
    [(0.0, '-1,000'), (25.0, '0'), (50.0, '1,000'), (75.0, '2,000'), (100.0, '3,000')]
    """
    power = int(np.floor(np.log10((high - low) / 5)))
    step = next(m * 10.0**power for m in (1, 2, 5, 10) if (high - low) / (m * 10.0**power) < 5)
    values = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
    size = max(abs(low), abs(high))
    digits = max(0, -int(np.floor(np.log10(step) + 1e-9)))
    form = f",.{digits}f" if 1e-4 < size < 1e8 else f".{int(np.log10(size / step)) + 2}g"
    return [(round(float(100 * (v - low) / (high - low)), 2), format(v, form)) for v in values]


def span(values: np.ndarray) -> tuple[float, float]:
    """Return limits with a little room around the finite values."""
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    room = max(0.06 * (high - low), 1e-9 * abs(high)) if high > low else max(abs(high), 1) / 2
    return low - room, high + room


def _strokes(*ends: np.ndarray, joined: bool) -> str:
    """Join the points of one array from left to right, or draw uprights between two."""
    across = (np.arange(len(ends[0])) + 0.5) * WIDTH / len(ends[0])
    if not joined:
        return "".join(
            f"M{x:.1f} {a:.1f}V{b:.1f}" for x, a, b in zip(across, *ends, strict=True) if a == a
        )
    fresh = np.isnan(np.append(np.nan, ends[0][:-1]))
    return "".join(
        f"M{x:.1f} {y:.1f}h0" if start else f"L{x:.1f} {y:.1f}"
        for x, y, start in zip(across, ends[0], fresh, strict=True)
        if y == y
    )


def lines(name: str, series: list[tuple[str, np.ndarray]], *, ranges: bool = False) -> Chart:
    """Draw the means of runs of equally long series, and with `ranges` their extremes."""
    edges = bins(len(series[0][1]))
    drawn = [(style, [means(values, edges)]) for style, values in series]
    if ranges and edges[-1] > MOST_POINTS:
        extremes = [f.reduceat(series[0][1], edges[:-1]) for f in (np.fmin, np.fmax)]
        drawn.insert(0, ("range", extremes))
    low, high = span(np.concatenate([np.ravel(ends) for _, ends in drawn]))
    paths = [
        (style, _strokes(*HEIGHT * (high - np.array(ends)) / (high - low), joined=len(ends) == 1))
        for style, ends in drawn
    ]
    return Chart(name, paths, round_ticks(low, high))


def steps(shares: np.ndarray) -> str:
    """Return the area under side-by-side bars, whose heights are from 0 to 1."""
    tops = np.round(HEIGHT * (1 - np.nan_to_num(shares))).astype(int)
    ends = np.append(np.flatnonzero(np.diff(tops)), len(tops) - 1)
    bars = "".join(f"V{tops[i]}H{(i + 1) * WIDTH / len(tops):.4g}" for i in ends)
    return f"M0 {HEIGHT}{bars}V{HEIGHT}z"


def step_ticks(count: int) -> list[tuple[float, int]]:
    """Return a few evenly spaced steps, each with the percentage at which its middle lies."""
    chosen = np.unique(np.linspace(0, count - 1, 5).round().astype(int)).tolist()
    return [(round(100 * (step + 0.5) / count, 2), step) for step in chosen]
