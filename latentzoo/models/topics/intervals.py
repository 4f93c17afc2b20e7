"""Credible intervals from draws, or from the quantiles that a fit without its data keeps."""

import numpy as np
import xarray as xr

from latentzoo.data.checks import check_probability

KEPT_WORDS = 100
LEVELS = np.union1d(np.linspace(0, 1, 41), [0.005, 0.01, 0.99, 0.995])


def quantiles(draws: xr.DataArray, levels: np.ndarray) -> np.ndarray:
    """Return (level, ...) quantiles over chains and draws. A point estimate's are NaN."""
    if draws.sizes["chain"] * draws.sizes["draw"] == 1:
        return np.full((len(levels), *draws.shape[2:]), np.nan)
    return np.quantile(draws.values, levels, axis=(0, 1))


def _ends(prob: float) -> np.ndarray:
    check_probability("prob", prob)
    return np.array([(1 - prob) / 2, (1 + prob) / 2])


def from_draws(draws: xr.DataArray, prob: float) -> dict[str, np.ndarray]:
    """Return the ends of equal-tailed intervals."""
    lower, upper = quantiles(draws, _ends(prob))
    return {"lower": lower.ravel(), "upper": upper.ravel()}


def from_quantiles(kept: np.ndarray, num_words: int, prob: float) -> dict[str, np.ndarray]:
    """Interpolate (level, topic, rank) quantiles at `LEVELS`. Lower ranks get NaN."""
    weights = np.transpose([np.interp(_ends(prob), LEVELS, one) for one in np.eye(len(LEVELS))])
    ends = np.full((2, kept.shape[1], num_words), np.nan)
    ends[..., : kept.shape[2]] = np.tensordot(weights, kept[..., :num_words], 1)
    return {"lower": ends[0].ravel(), "upper": ends[1].ravel()}
