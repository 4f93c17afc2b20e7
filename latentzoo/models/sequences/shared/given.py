"""Parameters that a user gives, as lists, arrays, pandas objects or xarray ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def _is_numbering(labels: Any) -> bool:
    return list(labels) == list(range(len(labels)))


def _labelled(value: Any, dims: tuple[str, ...]) -> xr.DataArray | None:
    """Return the value with these dimensions, if it carries labels along as many."""
    if isinstance(value, pd.Series | pd.DataFrame) and value.ndim == len(dims):
        return xr.DataArray(value.to_numpy(), [axis.tolist() for axis in value.axes], dims)
    if isinstance(value, xr.DataArray) and set(value.dims) == set(dims):
        return value.transpose(*dims)
    return None


def coords_of(params: Mapping[str, Any], dims: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    """Return the labels, or else the size, along each dimension that the parameters have."""
    sizes: dict[str, Any] = {}
    labels: dict[str, Any] = {}
    for name in (name for name in dims if name in params):
        if len(shape := np.asarray(params[name], object).shape) == len(dims[name]):
            sizes = dict(zip(dims[name], shape, strict=True)) | sizes
        named = _labelled(params[name], dims[name][: len(shape)])
        own = {} if named is None else named.indexes.items()
        labels = {str(dim): x.tolist() for dim, x in own if not _is_numbering(x)} | labels
    return sizes | labels


def as_array(name: str, value: Any, coords: Mapping[str, Any]) -> np.ndarray:
    """Return finite numbers along `coords`. Labelled values are matched by label."""
    if (named := _labelled(value, tuple(coords))) is not None:
        value = named
        for dim, index in named.indexes.items():
            wanted, own = list(coords[str(dim)]), index.tolist()
            if set(wanted) == set(own):
                value = value.sel({dim: wanted})
            elif not (_is_numbering(own) or _is_numbering(wanted)):
                raise ValueError(f"{name} is for the {dim}s {own[:8]}, not {wanted[:8]}")
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    shape = tuple(map(len, coords.values()))
    if not array.ndim and len(shape) == 1:
        return np.full(shape, array)
    if array.squeeze().shape != tuple(size for size in shape if size > 1):
        along = ", ".join(coords) or "one number"
        raise ValueError(f"{name} must have shape {shape}, for {along}, not {array.shape}")
    return array.reshape(shape)
