"""Convergence measures for a matrix of quantities, by way of ArviZ."""

from typing import Any

import numpy as np
import xarray as xr

from latentzoo.inference.results.compat import statistics

TRUSTED_RHAT, ESS_A_CHAIN = 1.01, 100  # for a fit's own verdict, as in ArviZ
MAX_RHAT, MIN_ESS = 1.05, 100  # for the checks, whose errors allow for the ESS that there is
MAX_DRIFT = 4  # times the noise of a chain's log joint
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


def _noise(values: np.ndarray) -> np.ndarray:
    """Return how far the rounding of float64 arithmetic may have moved each quantity."""
    return 1e-14 * np.abs(values).max(axis=(0, 1), initial=0)


def varies(values: np.ndarray) -> np.ndarray:
    """Tell which quantities differ between draws by more than rounding."""
    return np.ptp(values, axis=(0, 1)) > _noise(values)


def _measure(function: str, values: np.ndarray, **options: str) -> np.ndarray:
    if values.shape[1] < MIN_DRAWS or not values.size:
        return np.full(values.shape[2], np.nan)
    if len(values) == 1:  # ArviZ needs two chains, so compare the halves of one
        half = values.shape[1] // 2
        values = np.concatenate([values[:, :half], values[:, -half:]])
    dataset = xr.Dataset({"x": (("chain", "draw", "quantity"), values)})
    with np.errstate(divide="ignore", invalid="ignore"):  # a chain may never have moved
        return getattr(statistics(), function)(dataset, **options)["x"].values


def _without_noise(values: np.ndarray) -> np.ndarray:
    """Return values less their median, to seven digits, so that near ties become ties."""
    middle = np.quantile(values, 0.5, axis=(0, 1), method="lower")
    deviations = values - middle
    # A running sum, such as a log joint, gathers more rounding than that of its last digit.
    noise = np.clip(
        1e-7 * abs(deviations).mean(axis=(0, 1)), 1e-15 * abs(middle), 1e-10 * abs(middle)
    )
    fractions, exponents = np.frexp(np.where(abs(deviations) > noise, deviations, 0))
    return np.ldexp(np.round(fractions * 2**24), exponents - 24)


def rhat(values: np.ndarray) -> np.ndarray:
    """Return the rank-normalised split R-hat of each quantity; NaN for too few draws."""
    # Ranks would read rounding noise in a discrete quantity as differences between chains.
    return _measure("rhat", _without_noise(values) if values.size else values)


def ess(values: np.ndarray) -> np.ndarray:
    """Return the effective sample size for each quantity's mean; NaN for too few draws."""
    if values.size:  # ArviZ 0.23's result depends on the origin and units
        values = (values - values[0, 0]) / np.maximum(np.ptp(values, axis=(0, 1)), 1e-300)
    return _measure("ess", values, method="mean")


def draws_needed(fit: Any) -> float:
    """Return about how many draws each of a fit's chains needs for the ESS that it is judged by."""
    least = fit.diagnostics["ess"].min()
    return fit.draws.count * ESS_A_CHAIN * len(fit.chains) / least if least > 0 else 0.0


def drift(log_joint: np.ndarray) -> float:
    """Return how far a trace's last tenth lies above its first, in units of its own noise.

    The noise is the spread of the second half about its straight line.

    >>> noise = np.random.default_rng(0).normal(size=200)
    >>> abs(drift(noise - 1e6)) < 1, drift(noise - 1e6 + np.linspace(0, 10, 200)) > 8
    (True, True)
    """
    size, later = max(2, len(log_joint) // 10), log_joint[len(log_joint) // 2 :]
    change = log_joint[-size:].mean() - log_joint[:size].mean()
    steps = np.linspace(-1, 1, len(later))
    noise = (later - steps * (steps @ (later - later.mean())) / (steps @ steps)).std()
    return float(change / max(noise, 1e-12 * abs(later.mean()), 1e-300))


def is_drifting(fit: Any) -> bool:
    """Tell whether most chains drift one way. A user's sampler need not report its log joint."""
    traces = [chain.stats["lp"] for chain in fit.chains if "lp" in chain.stats]
    return bool(traces) and abs(np.median([drift(trace) for trace in traces])) > MAX_DRIFT
