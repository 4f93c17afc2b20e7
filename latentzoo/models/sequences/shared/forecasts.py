"""Where the states go next, what they will emit, and labels for the future steps."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

_BATCH_NUMBERS = 2**16


def _future(weights: np.ndarray, moves: np.ndarray, steps: int) -> Iterator[np.ndarray]:
    """Yield each step's (draw, sequence, state) weights, given that the sequences go on."""
    for _ in range(steps):
        weights = weights @ moves
        if not (totals := weights.sum(axis=-1, keepdims=True)).all():
            raise ValueError("the sequence is certain to stop before then")
        weights /= totals
        yield weights


def summaries(
    last: np.ndarray, moves: np.ndarray, steps: int, summarise: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return (sequence, step, column) summaries, given (draw, sequence, state) filtered weights.

    `summarise` takes a batch of (row, draw, state) weights, in which each row sums to 1.
    """
    draws, count, size = last.shape
    rows, results = max(1, _BATCH_NUMBERS // (draws * size)), []
    for first in range(0, count, rows):
        some, parts = last[:, first : first + rows], []
        future = _future(some, moves, steps)
        while batch := list(itertools.islice(future, rows // some.shape[1])):
            weights = np.swapaxes(batch, 1, 2).reshape(-1, draws, size) / draws
            parts.append(summarise(weights).reshape(len(batch), some.shape[1], -1))
        results.append(np.concatenate(parts).swapaxes(0, 1))
    return np.concatenate(results)


def quantile(law: Any, weights: np.ndarray, level: float, discrete: bool) -> np.ndarray:
    """Return (row, feature) quantiles of a (draw, state, feature) law, mixed by each row."""
    ends = np.where(weights[..., None] > 0, law.ppf(level), np.nan)
    low, high = np.nanmin(ends, axis=(1, 2)) - discrete, np.nanmax(ends, axis=(1, 2))
    enough = 1 if discrete else 1e-10 * (high - low) + 4 * np.spacing(np.fmax(abs(low), abs(high)))
    while (unsure := high - low > enough).any():
        middle = np.ceil((low + high) / 2) if discrete else (low + high) / 2
        reached = np.einsum("rds,rdsf->rf", weights, law.cdf(middle[:, None, None])) >= level
        low, high = np.where(reached, low, middle), np.where(reached & unsure, middle, high)
    return high


def future_index(index: pd.Index | None, steps: int) -> pd.Index:
    """Continue an evenly spaced index of times or whole numbers, or else count steps ahead."""
    ahead = np.arange(1, steps + 1)
    times = None if index is None else index.get_level_values(-1)
    if isinstance(times, pd.DatetimeIndex):
        if freq := times.freq or pd.DatetimeIndex(times, freq="infer").freq:
            return pd.date_range(times[-1], periods=steps + 1, freq=freq, name=times.name)[1:]
    elif isinstance(times, pd.PeriodIndex):
        return pd.period_range(times[-1] + 1, periods=steps, name=times.name)
    elif times is not None and times.dtype.kind in "iu":
        gaps = np.unique(np.diff(times))
        if len(gaps) == 1 and gaps[0] > 0:
            return pd.Index(times[-1] + gaps[0] * ahead, name=times.name)
    return pd.Index(ahead, name="ahead")


def tables(data: Any, rows: Any, columns: pd.Index) -> Any:
    """Label each sequence's (step, column) rows with its future, in the form of the data."""
    return data.per_sequence(
        lambda number, times: pd.DataFrame(
            rows[number], future_index(times, len(rows[number])), columns, copy=True
        )
    )
