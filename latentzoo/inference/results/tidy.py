"""A parameter as a long table."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data.checks import check_choice
from latentzoo.inference.results.intervals import tails
from latentzoo.inference.runtime.limits import refuse_beyond_memory

_PIECE = 2**16  # numbers, of which some hundreds of draws can be held


def _quantiles(fit: Any, value: xr.DataArray, levels: list[float]) -> np.ndarray:
    """Take quantiles a piece at a time, so that a large parameter's rest on enough draws."""
    if value.size <= _PIECE:
        return fit.quantiles(value.name, levels, value.size)
    dims = [dim for dim in value.dims if dim not in fit.model.labels.dims] or value.dims
    dim, pieces = max(dims, key=value.sizes.__getitem__), []
    count = min(value.sizes[dim], -(-value.size // _PIECE))
    for places in np.array_split(np.arange(value.sizes[dim]), count):
        select = {str(dim): xr.DataArray(places, dims=[dim])}
        pieces.append(fit.quantiles(value.name, levels, value.size // count, **select))
    return np.concatenate(pieces, axis=1 + value.dims.index(dim))


def long_table(fit: Any, name: str, prob: float | None) -> pd.DataFrame:
    """Return a column for each of a parameter's dimensions, its value and perhaps an interval."""
    check_choice("name", name, list(map(str, fit.params)))
    value = fit.params[name]
    refuse_beyond_memory(8 * value.size * (2 * value.ndim + 3), f"a long table of {name}")
    places = np.indices(value.shape, np.int32).reshape(value.ndim, value.size)
    columns = {dim: value.get_index(dim)[at] for dim, at in zip(value.dims, places, strict=True)}
    columns[name] = value.values.ravel()
    if prob is not None:
        levels, ends = tails(prob), np.full((2, value.size), np.nan)
        if name in fit.model.variables and fit.draws.count > 1:
            ends = _quantiles(fit, value, levels).reshape(2, -1)
        columns["lower"], columns["upper"] = ends
    return pd.DataFrame(columns)
