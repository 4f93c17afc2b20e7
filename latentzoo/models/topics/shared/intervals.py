"""A topic fit's intervals: across chains that differ, or from what a shared fit has kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from latentzoo.inference.results.intervals import quantiles_across_chains, tails

KEPT_WORDS = 100
LEVELS = np.union1d(np.linspace(0, 1, 41), [0.005, 0.01, 0.99, 0.995])


def from_kept(kept: np.ndarray, num_words: int, prob: float) -> np.ndarray:
    """Interpolate (level, topic, rank) quantiles at `LEVELS`. Lower ranks get NaN."""
    weights = np.transpose([np.interp(tails(prob), LEVELS, one) for one in np.eye(len(LEVELS))])
    ends = np.full((2, kept.shape[1], num_words), np.nan)
    ends[..., : kept.shape[2]] = np.tensordot(weights, kept[..., :num_words], 1)
    return ends


def across_chains(
    fit: Any, name: str, levels: Sequence[float], size: int, select: dict[str, xr.DataArray]
) -> np.ndarray:
    """Return (level, ...) quantiles, each topic's over the chains that found it."""
    draws = fit.interval_draws(name, size, **select)
    shown = {dim: fit._only_shown(at) for dim, at in select.items() if dim != "topic"}
    estimate = fit.params[name].isel(shown, missing_dims="ignore")
    found = xr.DataArray(np.ones(len(fit.chains), bool), dims="chain")
    if "topic" in draws.dims:
        topics = draws["topic"].values
        found = xr.DataArray(fit.consensus.found[:, topics], dims=("chain", "topic"))
        estimate = estimate.isel(topic=topics)
    each = draws.isel(draw=0).variable
    ends = quantiles_across_chains(
        draws.values,
        found.variable.set_dims(dict(each.sizes)).values,
        estimate.transpose(*each.dims[1:]).values,
        levels,
    )
    is_share = "topic" in draws.dims and name not in fit.model.hyperparameters
    return ends.clip(0, 1 if is_share else np.inf)
