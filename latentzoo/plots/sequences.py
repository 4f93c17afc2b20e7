"""Figures of a fitted sequence model. `SequenceFit` documents the arguments."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentzoo.data import Sequences
from latentzoo.data.checks import check_probability, whole_number
from latentzoo.models.sequences.emissions.symbols import Categorical, Symbolic
from latentzoo.plots import canvas
from latentzoo.plots.canvas import GREY, INK, finish, label_rows, percent, short
from latentzoo.plots.colours import PALETTE, colour

_MOST_BINS, _MOST_FEATURES, _MOST_SYMBOLS = 600, 6, 20
_MOST_DOTS = 20_000
_HATCHES = "", "////", "....", "xxxx"


def _one_sequence(data: Sequences, number: int) -> Sequences:
    """Return one sequence, which keeps its times only if an axis can show them."""
    number = whole_number("sequence", number, least=0, most=len(data) - 1)
    span = slice(*data.offsets[number : number + 2])
    times: Any = None if data.index is None else data.index.get_level_values(-1)[span]
    usable = isinstance(times, pd.DatetimeIndex | pd.PeriodIndex) or (
        times is not None and times.dtype.kind in "iuf"
    )
    usable = usable and times.is_monotonic_increasing and times.is_unique
    offsets = np.array([0, span.stop - span.start])
    own = Sequences(data.values[span], offsets, data.symbols, data.features)
    return dataclasses.replace(own, index=times if usable else None)


def _places(times: pd.Index) -> np.ndarray:
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    if isinstance(times, pd.DatetimeIndex):
        return dates.date2num(times.tz_localize(None))
    return times.to_numpy(float)


def _binned(edges: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average neighbouring steps of a sequence that has more of them than a figure has pixels."""
    cuts = np.unique(np.linspace(0, len(rows), _MOST_BINS + 1).astype(int))
    return edges[cuts], np.add.reduceat(rows, cuts[:-1], dtype=float) / np.diff(cuts)[:, None]


def _draw_numbers(
    axes: Axes, x: np.ndarray, values: np.ndarray, path: np.ndarray, ahead: Any
) -> None:
    long = len(values) > _MOST_DOTS
    size, past = np.clip(40 / np.sqrt(len(values)), 1.2, 4), x[: len(values)]
    if len(values) <= _MOST_BINS:
        axes.plot(past, values, color=canvas.PALE, linewidth=1)
    for state in np.unique(path):
        own, style = path == state, {"markersize": size, "markeredgewidth": 0, "rasterized": long}
        axes.plot(past[own], values[own], "o", color=colour(state), **style)
    if ahead is not None:
        future = x[len(values) :]
        axes.plot(future, ahead["mean"], color=INK, linewidth=1.2, marker="o", markersize=2)
        if len(future) == 1:
            axes.vlines(future, ahead["lower"], ahead["upper"], color=GREY, alpha=0.4, linewidth=4)
        axes.fill_between(future, ahead["lower"], ahead["upper"], color=GREY, alpha=0.25, lw=0)


def _draw_symbols(axes: Axes, edges: np.ndarray, data: Sequences, ahead: Any) -> None:
    """Shade a row for each of the commonest symbols, by its share or its forecast probability."""
    symbols = data.alphabet()
    codes = data.codes(symbols)
    counts = np.bincount(codes[codes >= 0], minlength=len(symbols))
    shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_SYMBOLS])
    shown = shown[counts[shown] > 0] if len(symbols) > _MOST_SYMBOLS else shown
    rows, names = np.arange(len(shown) + 1) - 0.5, [symbols[code] for code in shown]
    parts = [_binned(edges[: len(codes) + 1], codes[:, None] == shown)]
    if ahead is not None:
        ahead = ahead.rename(columns=str).reindex(columns=map(str, names), fill_value=0)
        parts.append(_binned(edges[len(codes) :], ahead.to_numpy()))
    for x, shares in parts:
        axes.pcolormesh(x, rows, shares.T, cmap="Greys", vmin=0, vmax=1, rasterized=True)
    label_rows(axes, names, 16)
    axes.set_ylabel("symbol" if counts[shown].sum() == counts.sum() else "commonest symbols")


def states(fit: Any, data: Any, sequence: int, steps: int, prob: float) -> Figure:
    """Draw a sequence above its smoothed state probabilities, and carry both into the future."""
    check_probability("prob", prob)
    data = _one_sequence(fit._checked(data), sequence)
    times = pd.RangeIndex(data.num_steps) if data.index is None else data.index
    x, shares, ahead = _places(times), np.asarray(fit.smooth(data)), None
    gap = np.median(np.diff(x)) if len(x) > 1 else 1.0
    if whole_number("steps", steps, least=0):
        ahead, later = fit.forecast(data, steps=steps, prob=prob), np.arange(1, steps + 1)
        future = x[-1] + gap * later if ahead.index.name == "ahead" else _places(ahead.index)
        x, shares = (
            np.append(x, future),
            np.vstack([shares, fit.forecast_states(data, steps=steps)]),
        )
    edges = np.concatenate([[x[0] - gap / 2], (x[1:] + x[:-1]) / 2, [x[-1] + gap / 2]])

    emission, names = fit.model.emission, fit._state_names
    features = [] if isinstance(emission, Symbolic) else list(emission.features)[:_MOST_FEATURES]
    heights = [2.4 if len(features) == 1 else 1.3] * len(features)
    if isinstance(emission, Categorical):
        heights = [0.6 + 0.17 * min(len(data.alphabet()), _MOST_SYMBOLS)]
    used = np.flatnonzero(shares.max(axis=0) >= min(0.05, 1 / len(names)))
    figure = canvas.new_figure(sum(heights) + 2.6 + 0.2 * -(-len(used) // 6))
    ratios = {"height_ratios": [*heights, 1.5], "squeeze": False}
    *upper, lower = figure.subplots(len(heights) + 1, sharex=True, **ratios)[:, 0]  # type: ignore[call-overload]
    if features:
        path = names.get_indexer(np.asarray(fit.decode(data)))
        columns = data.numbers(emission.features).T
        for axes, feature, values in zip(upper, features, columns, strict=False):
            own = ahead[feature] if ahead is not None and len(columns) > 1 else ahead
            _draw_numbers(axes, x, values, path, own)
            axes.set_ylabel("value" if feature == 0 and len(columns) == 1 else short(feature, 14))
    elif upper:
        _draw_symbols(upper[0], edges, data, ahead)

    bounds, means = _binned(edges, shares)
    tops = np.column_stack([np.zeros(len(means)), means.cumsum(axis=1)])
    entries: list[tuple[Any, str]] = []
    for state, name in enumerate(names):
        hatch = _HATCHES[state // len(PALETTE) % len(_HATCHES)]
        low, high = (np.append(column, column[-1]) for column in tops.T[state : state + 2])
        style = {"facecolor": colour(state), "edgecolor": "white", "linewidth": 0, "hatch": hatch}
        area = lower.fill_between(bounds, low, high, step="post", **style)
        label = short(name, 14) if fit.model.states else f"state {name}"
        entries += [(area, label)] * int(state in used)
    lower.set(xlim=edges[[0, -1]], ylim=(0, 1), ylabel="state probability")
    is_date = isinstance(times, pd.DatetimeIndex | pd.PeriodIndex)
    lower.set_xlabel(short(times.name or ("date" if is_date else "step"), 40))
    canvas.time_axis(lower, is_date, 8, whole=bool((x % 1 == 0).all()))
    percent(lower.yaxis, 2)
    for axes in figure.axes if steps else ():
        axes.axvline(edges[data.num_steps], color=INK, linestyle="--", linewidth=0.8)
    canvas.legend(figure, entries, 6)
    title = "States over time" + ", and the forecast" * bool(steps)
    title += f" with its {100 * prob:g}% interval" * bool(steps and features)
    if features and len(emission.features) > len(features):
        title += f" (the first {len(features)} of {len(emission.features):,} features)"
    return finish(figure, title)
