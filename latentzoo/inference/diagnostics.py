"""Convergence measures for a matrix of quantities, by way of ArviZ."""

import numpy as np
import xarray as xr

from latentzoo.inference.compat import statistics

MAX_RHAT = 1.05
MIN_ESS = 100
MIN_DRAWS = 8  # a chain must split into two halves that ArviZ accepts


def flatten(draws: xr.Dataset) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Return (chain, draw, quantity) values, and each quantity's variable and position."""
    columns, names = [], []
    for name, variable in draws.data_vars.items():
        variable = variable.transpose("chain", "draw", ...)
        coords = [variable[dim].values for dim in variable.dims[2:]]
        for index in np.ndindex(variable.shape[2:]):
            position = ", ".join(str(c[i]) for c, i in zip(coords, index, strict=True))
            names.append((str(name), position))
        columns.append(variable.values.reshape(*variable.shape[:2], -1))
    return np.concatenate(columns, axis=-1, dtype=float), names


def varies(values: np.ndarray) -> np.ndarray:
    """Tell which quantities differ between draws by more than rounding."""
    return np.ptp(values, axis=(0, 1)) > 1e-12 * np.abs(values).max(axis=(0, 1))


def _measure(function: str, values: np.ndarray, **options: str) -> np.ndarray:
    if values.shape[1] < MIN_DRAWS or not values.size:
        return np.full(values.shape[2], np.nan)
    if len(values) == 1:  # ArviZ needs two chains, so compare the halves of one
        half = values.shape[1] // 2
        values = np.concatenate([values[:, :half], values[:, -half:]])
    dataset = xr.Dataset({"x": (("chain", "draw", "quantity"), values)})
    with np.errstate(divide="ignore", invalid="ignore"):  # a chain may never have moved
        return getattr(statistics(), function)(dataset, **options)["x"].values


def rhat(values: np.ndarray) -> np.ndarray:
    """Return the rank-normalised split R-hat of each quantity; NaN for too few draws."""
    # Ranks would read rounding noise in a discrete quantity as differences between chains.
    return _measure("rhat", values.astype(np.float32).astype(float))


def ess(values: np.ndarray) -> np.ndarray:
    """Return the effective sample size for each quantity's mean; NaN for too few draws."""
    return _measure("ess", values, method="mean")
