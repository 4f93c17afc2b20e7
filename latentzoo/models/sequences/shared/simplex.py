"""Probability vectors under a Dirichlet prior, some of whose entries may be ruled out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln

from latentzoo.inference.protocols import Arrays
from latentzoo.models.dirichlet import dirichlet_draws
from latentzoo.models.priors import positive

ROUNDING = 2e-3  # published tables are rounded, so their rows may miss 1 by this much


def as_prior(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """Check concentrations: one positive number, or an array in which zero rules an entry out."""
    array = np.asarray(value)
    if array.ndim == 0:
        return positive(name, value).item()
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be one number, or numbers of shape {shape}")
    array = array.astype(float)
    positive(f"every non-zero entry of {name}", array[array != 0].tolist())
    if not array.any(axis=-1).all():
        raise ValueError(f"{name} rules out every entry of a row")
    return tuple(map(tuple, array.tolist())) if array.ndim == 2 else tuple(array.tolist())


@np.errstate(divide="ignore")
def log(probabilities: np.ndarray) -> np.ndarray:
    """Return logs, with ``-inf`` for zero and no warning."""
    return np.log(probabilities)


class Simplex:
    """Dirichlet priors along the last axis. A concentration of 0 is a structural zero."""

    def __init__(self, name: str, concentration: np.ndarray) -> None:
        self.name, self.concentration = name, concentration
        self.allowed = concentration > 0
        totals = concentration.sum(axis=-1, keepdims=True)
        self.mean = concentration / totals
        self.num_free = int(self.allowed.sum()) - totals.size
        least = concentration[self.allowed].min()
        self.has_mode, self._may_underflow = least >= 1, least < 0.1
        self.is_flat = least == concentration.max() == 1
        self._constant = gammaln(totals).sum() - gammaln(concentration[self.allowed]).sum()

    def check(self, given: np.ndarray) -> np.ndarray:
        """Return given probabilities with rows that sum to exactly 1, or raise a ValueError."""
        totals = given.sum(axis=-1, keepdims=True)
        if (given < 0).any():
            raise ValueError(f"{self.name} cannot be negative")
        if (wrong := abs(totals - 1) > ROUNDING).any():
            rows = " along each row" * (given.ndim > 1)
            raise ValueError(f"{self.name} must sum to 1{rows}, not {totals[wrong][0]:.4g}")
        if given[~self.allowed].any():
            raise ValueError(f"{self.name} is positive where the model's prior rules it out")
        return given / totals

    def pseudo_counts(self, counts: np.ndarray, map: bool) -> np.ndarray:
        """Return the exponents of the likelihood, or of the posterior density."""
        if map and not self.has_mode:
            raise ValueError(
                f"with a concentration below 1 the posterior density of {self.name} has no "
                "maximum; raise it, or use EM() or Gibbs()"
            )
        return counts + (self.concentration - self.allowed) if map else counts

    def estimate(self, counts: np.ndarray, map: bool = False) -> np.ndarray:
        """Return the maximum. A row about which there is no evidence gets its prior mean."""
        counts = self.pseudo_counts(counts, map)
        totals = np.add.reduce(counts, -1, keepdims=True)
        return np.divide(counts, totals, out=self.mean.copy(), where=totals > 1e-290)

    def draw(self, counts: Any, rng: np.random.Generator) -> np.ndarray:
        """Draw from the posterior."""
        if self._may_underflow:
            return dirichlet_draws(rng, self.concentration + counts)
        gammas = rng.standard_gamma(self.concentration + counts)
        return gammas / gammas.sum(axis=-1, keepdims=True)

    def log_density(self, value: np.ndarray) -> np.ndarray:
        """Return the prior's log density, for one value or for each along leading axes."""
        logs = np.log(np.maximum(value[..., self.allowed], 1e-300))
        return self._constant + logs @ (self.concentration[self.allowed] - 1)

    def _parts(self) -> dict[str, np.ndarray]:
        """Group the rows by their number of entries. Returns each group's flat positions."""
        positions = np.arange(self.allowed.size).reshape(self.allowed.shape)
        if self.allowed.all() and self.allowed.shape[-1] > 1:
            return {self.name: positions}
        widths = self.allowed.sum(axis=-1, keepdims=True)
        return {
            f"{self.name}_{width}": positions[self.allowed & (widths == width)].reshape(-1, width)
            for width in np.unique(widths[widths > 1])
        }

    def _declare(self, xp: Any, sample: Callable[..., Any], name: Callable[..., Any]) -> Any:
        parts = self._parts()
        drawn = [sample(site, self.concentration.take(at)) for site, at in parts.items()]
        if self.name in parts:
            return drawn[0]
        source, used = self.allowed.astype(int), 2  # 0 and 1 are the constants, then come the draws
        for at in parts.values():
            source.put(at, used + np.arange(at.size))
            used += at.size
        pieces = [xp.arange(2.0), *(x.ravel() for x in drawn)]
        return name(self.name, xp.concatenate(pieces)[source])

    def in_numpyro(self) -> Any:
        """Declare the probabilities in NumPyro."""
        import jax.numpy as jnp
        import numpyro

        def sample(site: str, concentration: np.ndarray) -> Any:
            # Rows that have seen much data are independent in stick-breaking coordinates.
            prior = numpyro.distributions.Dirichlet(concentration).to_event()
            return numpyro.sample(site, prior, infer={"log_gamma": False})

        return self._declare(jnp, sample, numpyro.deterministic)

    def in_pymc(self) -> Any:
        """Declare the probabilities in PyMC."""
        import pymc as pm
        import pytensor.tensor as pt

        return self._declare(pt, pm.Dirichlet, pm.Deterministic)

    def sites(self, value: np.ndarray) -> Arrays:
        """Return values for the declarations' variables, moved off the edge of the simplex."""
        inside = 0.999 * value + 0.001 * self.allowed / self.allowed.sum(axis=-1, keepdims=True)
        return {site: inside.take(at) for site, at in self._parts().items()}
