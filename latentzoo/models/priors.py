"""Dirichlet concentrations, fixed or under a hyperprior, in NumPy, NumPyro and PyMC."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from latentzoo.data.checks import settle
from latentzoo.models.base import Registered

_SMALLEST, _LARGEST = 1e-8, 1e8


def positive(name: str, value: Any, least: float = _SMALLEST) -> np.ndarray:
    """Return a prior's numbers as floats, or raise a ValueError unless they are moderate."""
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not ((array >= least) & (array <= _LARGEST)).all():
        raise ValueError(f"{name} must be positive, from {least:g} to 1e8, not {value!r}")
    return array.astype(float)


@dataclass(frozen=True)
class Gamma(Registered):
    """A gamma hyperprior with mean ``shape / rate``. Pass one as a concentration to sample it.

    Examples
    --------
    >>> Gamma(2, 4)
    Gamma(shape=2.0, rate=4.0)
    """

    shape: float
    rate: float

    def __post_init__(self) -> None:
        for name in ("shape", "rate"):
            least = 1e-16 if name == "rate" else _SMALLEST  # a Poisson mean can be very large
            settle(self, **{name: positive(name, getattr(self, name), least).item()})

    def log_density(self, value: Any) -> float:
        """Return the summed log density."""
        constant = self.shape * np.log(self.rate) - gammaln(self.shape)
        return float(np.sum(constant + (self.shape - 1) * np.log(value) - self.rate * value))


Concentration = float | tuple[float, ...] | Gamma


def as_concentration(name: str, value: Any, length: int | None = None) -> Concentration:
    """Check a concentration: a number, `length` numbers, a Gamma, or None for ``Gamma(1, 1)``."""
    if value is None or isinstance(value, Gamma):
        return value or Gamma(1, 1)
    array = positive(name, value)
    if array.ndim == 0:
        return array.item()
    if array.shape != (length,):
        wanted = "one number" if length is None else f"one number, or {length} of them"
        raise ValueError(f"{name} must be {wanted}, not an array of shape {array.shape}")
    return tuple(array.tolist())


def in_numpy(prior: Concentration, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw a concentration, or return its fixed value."""
    if isinstance(prior, Gamma):
        return np.maximum(rng.gamma(prior.shape, 1 / prior.rate, shape), 1e-300)
    return np.full(shape, prior)


def in_numpyro(name: str, prior: Concentration, shape: tuple[int, ...] = ()) -> Any:
    """Declare a concentration in NumPyro, or return its fixed value."""
    import numpyro

    if isinstance(prior, Gamma):
        gamma = numpyro.distributions.Gamma(prior.shape, prior.rate)
        return numpyro.sample(name, gamma.expand(shape).to_event())
    return np.full(shape, prior)


def in_pymc(name: str, prior: Concentration, dims: tuple[str, ...] = ()) -> Any:
    """Declare a concentration in PyMC, or return its fixed value."""
    import pymc as pm

    if isinstance(prior, Gamma):
        return pm.Gamma(name, np.float64(prior.shape), np.float64(prior.rate), dims=dims or None)
    return np.full([len(pm.modelcontext(None).coords[dim]) for dim in dims], prior)
