"""Where ArviZ 0.23 and ArviZ 1 differ. ArviZ is imported on first use."""

import functools
import warnings
from importlib import import_module
from importlib.metadata import version
from typing import Any

import pandas as pd
import xarray as xr


def arviz() -> Any:
    """Import ArviZ, without the notice that 0.23 gives about version 1."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz

    return arviz


@functools.cache
def statistics() -> Any:
    """Return the module with ``rhat`` and ``ess``. ArviZ 1's imports in half the time of ArviZ."""
    return arviz() if version("arviz").startswith("0.") else import_module("arviz_stats")


def _storable(group: xr.Dataset) -> xr.Dataset:
    """Return a group whose coordinates netCDF can hold, which has no types but NumPy's.

    Zoned times are given in UTC, with their zone in the attribute ``time_zone``. Periods are given
    by their starts, and other such labels as text.
    """
    for name, index in group.indexes.items():
        attrs = {}
        if isinstance(index, pd.CategoricalIndex):
            index = index.astype(index.categories.dtype)
        if isinstance(index.dtype, pd.DatetimeTZDtype):
            index, attrs = index.tz_convert(None), {"time_zone": str(index.tz)}
        elif isinstance(index, pd.PeriodIndex):
            index = index.to_timestamp()
        labels = pd.Index(index.to_numpy()).infer_objects().to_numpy()
        if labels.dtype == object:
            labels = index.map(str).to_numpy(object)
        group = group.assign_coords({name: (name, labels, attrs)})
    return group


def inference_data(groups: dict[str, xr.Dataset]) -> Any:
    """Return the container that the installed ArviZ takes."""
    az, groups = arviz(), {name: _storable(group) for name, group in groups.items()}
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    posterior = groups["posterior"]
    if "label" in posterior.dims:  # a name that ArviZ 1's summary takes for a dimension of its own
        groups = groups | {"posterior": posterior.rename(label="category")}
    return xr.DataTree.from_dict(groups)
