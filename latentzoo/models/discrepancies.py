"""Statistics for posterior predictive checks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

LAGS = (1, 2, 5)
_MOST_FEATURES = 6


def burstiness(docs: np.ndarray, words: np.ndarray) -> float:
    """Return the share of the tokens that repeat an earlier word of their document."""
    return 1 - len(_counts(docs, words)[0]) / len(words)


def _counts(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first key of each distinct combination of the keys, and how often it occurs."""
    sizes = [int(key.max()) + 1 for key in keys]
    cells, counts = np.unique(np.ravel_multi_index(keys, sizes), return_counts=True)
    return cells // int(np.prod(sizes[1:])), counts


def dependence(topics: np.ndarray, docs: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return each topic's mutual information of word and document (Mimno and Blei, 2011)."""
    totals = np.bincount(topics)

    def sums(*keys: np.ndarray) -> np.ndarray:
        owners, counts = _counts(topics, *keys)
        return np.bincount(owners, counts * np.log(counts), len(totals))

    shared = sums() + sums(docs, words) - sums(docs) - sums(words)
    return shared / np.where(totals, totals, np.nan)


def dwell_times(states: np.ndarray, offsets: np.ndarray, names: Sequence[Any]) -> dict[str, float]:
    """Return the mean length of each state's runs, and their standard deviation over it."""
    starts = np.union1d(np.flatnonzero(np.diff(states)) + 1, offsets)
    lengths, owners, found = np.diff(starts), states[starts[:-1]], {}
    for number, name in enumerate(names):
        if len(runs := lengths[owners == number]) > 2:
            found[f"dwell_mean[{name}]"] = runs.mean()
            found[f"dwell_variation[{name}]"] = runs.std() / runs.mean()
    return found


def autocorrelations(values: np.ndarray, offsets: np.ndarray, symbolic: bool) -> dict[str, float]:
    """Return the autocorrelation of (step, feature) values, or how often symbols recur."""
    owner, found = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)), {}
    for feature, column in enumerate(values.T[:_MOST_FEATURES].astype(float)):
        which = f", feature {feature}" * (values.shape[1] > 1)
        for lag in (lag for lag in LAGS if lag < len(column)):
            usable = (owner[lag:] == owner[:-lag]) & ~np.isnan(column[lag:] + column[:-lag])
            early, late = column[:-lag][usable], column[lag:][usable]
            if symbolic and usable.any():
                found[f"recurrence[lag {lag}]"] = np.mean(early == late)
            elif usable.any() and early.std() * late.std() > 0:
                found[f"autocorrelation[lag {lag}{which}]"] = np.corrcoef(early, late)[0, 1]
    return found


def shapes(values: np.ndarray) -> dict[str, float]:
    """Return the skewness and log kurtosis of (row, feature) values."""
    found = {}
    for feature, column in enumerate(values.T[:_MOST_FEATURES]):
        if len(column := column[~np.isnan(column)]) and (spread := column.std()) > 0:
            scaled = (column - column.mean()) / spread
            found[f"skewness[feature {feature}]"] = np.mean(scaled**3)
            found[f"log_kurtosis[feature {feature}]"] = np.log(np.mean(scaled**4))
    return found
