"""Where ArviZ 0.23 and ArviZ 1 differ. ArviZ is imported on first use."""

import functools
import warnings
from importlib import import_module
from importlib.metadata import version
from typing import Any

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


def inference_data(groups: dict[str, xr.Dataset]) -> Any:
    """Return the container that the installed ArviZ takes."""
    az = arviz()
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    posterior = groups["posterior"]
    if "label" in posterior.dims:  # a name that ArviZ 1's summary takes for a dimension of its own
        groups = groups | {"posterior": posterior.rename(label="category")}
    return xr.DataTree.from_dict(groups)
