"""Counts."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import gammaln

from latentzoo.inference.protocols import Arrays
from latentzoo.models.priors import Gamma
from latentzoo.models.sequences.emissions.base import Emission

_LARGEST_COUNT = 1e10  # SciPy's quantiles fail not far above it
_LARGE_RATE = 1e6  # above it, the usual form of the log probability is out by over 1e-9


def _totals(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each state's weighted sum of each feature, and its weighted number of them."""
    seen = ~np.isnan(values)
    return weights @ np.where(seen, values, 0.0), weights @ seen.astype(float)


def _covering(largest: float) -> Gamma:
    """Return the exponential whose mean is the next power of two, which hides the count itself."""
    return Gamma(1, 0.5 ** max(1, int(largest)).bit_length())


def _large_log_density(rates: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return (state, row) log-likelihoods, in a form whose large terms cancel exactly."""
    logs = np.zeros((len(rates), len(values)))
    for rate, column in zip(rates.T, values.T, strict=True):
        counts = np.maximum(column, 1.0)
        excess = rate[:, None] - counts
        with np.errstate(divide="ignore"):  # a rate of zero rules out a positive count
            ratios = np.log(rate[:, None] / counts)
            ratios = np.where(abs(ratios) < 0.5, np.log1p(excess / counts), ratios)
        stirling = -0.5 * np.log(2 * np.pi * counts) - 1 / (12 * counts)
        peak = np.where(counts > 1e3, stirling, counts * (np.log(counts) - 1) - gammaln(counts + 1))
        own = np.where(column == 0, -rate[:, None], counts * ratios - excess + peak)
        logs += np.where(np.isnan(column), 0, own)
    return logs


@dataclass(frozen=True, kw_only=True, repr=False)
class Poisson(Emission):
    """Independent counts: ``value[j] ~ Poisson(rates[state, j])``, with ``rates ~ prior``.

    Parameters
    ----------
    prior : Gamma, optional
        By default exponential, whose mean is the first power of two above the largest count; or 20
        when simulating.
    """

    prior: Any = None

    discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.prior, Gamma | None):
            raise ValueError(f"prior must be a Gamma, not {self.prior!r}")

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        return {"rates": ("state", "feature")}

    def with_priors(self, values: np.ndarray | None, num_states: int) -> Self:
        if values is None:
            return dataclasses.replace(self, prior=self.prior or Gamma(1, 1 / 20))
        if (largest := float(np.nanmax(values))) > _LARGEST_COUNT:
            name = self.column_name(int((values == largest).any(axis=0).argmax()))
            raise ValueError(
                f"{name} holds {largest:g}, but Poisson counts can be at most {_LARGEST_COUNT:g}. "
                "If it stands for a missing value, replace it with NaN; otherwise use "
                "emission='gaussian'"
            )
        return dataclasses.replace(self, prior=self.prior or _covering(largest))

    @property
    def has_given_prior(self) -> bool:
        return self.prior is not None and self.features is None  # a fit's own model has features

    def for_sharing(self, values: np.ndarray) -> Self:
        largest = float(np.nanmax(values))
        tells = abs(self.prior.rate * largest - 1) < 1e-9
        return dataclasses.replace(self, prior=_covering(largest)) if tells else self

    def for_checking(self, tiny: bool = False) -> Self:
        return type(self)(prior=Gamma(2, 2 if tiny else 0.2), features=2)

    def distribution(self, params: Arrays) -> Any:
        from scipy import stats  # slow to import

        return stats.poisson(params["rates"])

    def log_density(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        if params["rates"].max() > _LARGE_RATE:
            return _large_log_density(params["rates"], values)
        rates, seen = params["rates"], ~np.isnan(values.T)
        counts, silent = np.where(seen, values.T, 0.0), rates == 0
        logs = np.log(rates + silent) @ counts - rates @ seen - gammaln(counts + 1).sum(axis=0)
        return np.where(silent @ counts > 0, -np.inf, logs) if silent.any() else logs

    def sample(
        self, params: Arrays, states: np.ndarray, rng: np.random.Generator, like: Any = None
    ) -> np.ndarray:
        return rng.poisson(params["rates"][states])

    def estimate(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        total, number = _totals(values, weights)
        unused = np.full(total.shape, self.prior.shape / self.prior.rate)
        return {"rates": np.divide(total, number, out=unused, where=number > 1e-290)}

    @property
    def has_mode(self) -> bool:
        return self.prior.shape >= 1

    def mode(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        if not self.has_mode:
            raise ValueError("with a shape below 1 the posterior density of rates has no maximum")
        total, number = _totals(values, weights)
        return {"rates": (total + (self.prior.shape - 1)) / (number + self.prior.rate)}

    def draw(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        params: Arrays | None,
        rng: np.random.Generator,
    ) -> Arrays:
        total, number = _totals(values, weights)
        return {"rates": rng.standard_gamma(self.prior.shape + total) / (self.prior.rate + number)}

    def log_prior(self, params: Arrays) -> float:
        return self.prior.log_density(np.maximum(params["rates"], 1e-300))

    def to_numpyro(self, num_states: int, values: np.ndarray) -> Any:
        import numpyro
        from numpyro import distributions as dist

        prior = dist.Gamma(self.prior.shape, self.prior.rate).expand((num_states, values.shape[1]))
        return dist.Poisson(numpyro.sample("rates", prior.to_event()))

    def to_pymc(self, num_states: int, values: np.ndarray) -> Any:
        import pymc as pm

        prior = np.array([self.prior.shape, self.prior.rate])
        return pm.Poisson.dist(pm.Gamma("rates", *prior, shape=(num_states, values.shape[1])))

    def sites(self, params: Arrays) -> Arrays:
        return {"rates": np.maximum(params["rates"], 1e-3)}

    def check(self, name: str, value: np.ndarray) -> np.ndarray:
        if (value < 0).any():
            raise ValueError("rates cannot be negative")
        return value

    def guess(self, values: np.ndarray, num_states: int, rng: np.random.Generator) -> np.ndarray:
        return super().guess(np.sqrt(values, dtype=float), num_states, rng)

    def signature(self, params: Arrays) -> np.ndarray:
        return np.sqrt(params["rates"])

    def sort_key(self, params: Arrays) -> np.ndarray:
        return params["rates"][:, 0]
