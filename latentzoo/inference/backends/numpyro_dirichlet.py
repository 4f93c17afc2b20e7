"""NumPyro's side of the log-gamma coordinates for Dirichlet variables."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpyro
from jax.scipy.special import gammaln
from numpyro import distributions as dist
from numpyro.infer.reparam import Reparam

from latentzoo.inference.backends.log_gamma import free_coordinates, log_gammas


class _Free(dist.Distribution):
    """The distribution of the unconstrained coordinates."""

    arg_constraints: ClassVar = {"concentration": dist.constraints.positive}
    support = dist.constraints.real

    def __init__(self, concentration: Any) -> None:
        self.concentration = concentration
        super().__init__(batch_shape=jnp.shape(concentration))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        x = jax.random.loggamma(key, self.concentration, sample_shape + self.batch_shape)
        return free_coordinates(jnp, x, self.concentration)

    def log_prob(self, value: Any) -> Any:
        return log_gammas(jnp, value, self.concentration)[1] - gammaln(self.concentration)


class _LogGammaReparam(Reparam):
    def __call__(self, name: str, fn: Any, obs: Any) -> tuple[None, Any]:
        concentration = unwrap(fn).concentration
        free = _Free(concentration).expand(fn.shape()).to_event(fn.event_dim)
        x, _ = log_gammas(jnp, numpyro.sample(f"{name}_free", free), concentration)
        return None, jax.nn.softmax(x)


def unwrap(fn: Any) -> Any:
    """Return the distribution inside any ``expand`` and ``to_event``."""
    while isinstance(fn, dist.ExpandedDistribution | dist.Independent):
        fn = fn.base_dist
    return fn


def choose_reparam(site: dict[str, Any]) -> Reparam | None:
    """Pick the log-gamma coordinates for latent Dirichlet sites, and leave all others alone.

    A site opts out with ``infer={"log_gamma": False}``.
    """
    latent = site["value"] is None and isinstance(unwrap(site["fn"]), dist.Dirichlet)
    return _LogGammaReparam() if latent and site.get("infer", {}).get("log_gamma", True) else None
