"""Summaries of what a mixture of emissions will produce, and labels for future steps."""

from typing import Any

import numpy as np
import pandas as pd


def quantile(law: Any, weights: np.ndarray, level: float, discrete: bool) -> np.ndarray:
    """Return each feature's quantile of a (draw, state, feature) law mixed by `weights`."""
    ends = np.where(weights[..., None] > 0, law.ppf(level), np.nan)
    low, high = np.nanmin(ends, axis=(0, 1)) - discrete, np.nanmax(ends, axis=(0, 1))
    width = high - low
    while (high - low > (1 if discrete else 1e-10 * width + 4 * np.spacing(abs(high)))).any():
        middle = np.ceil((low + high) / 2) if discrete else (low + high) / 2
        reached = np.tensordot(weights, law.cdf(middle), 2) >= level
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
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
