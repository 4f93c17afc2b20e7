"""The latent variables of a NumPyro declaration."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpyro
from numpyro import distributions as dist
from numpyro.infer import init_to_uniform
from numpyro.infer.util import unconstrain_fn

from latentzoo.inference.backends.numpyro_dirichlet import unwrap
from latentzoo.inference.backends.programs import compiled
from latentzoo.inference.protocols import Arrays

tracing = threading.Lock()
"""Held while a declaration runs, because NumPyro's handlers are one global stack."""


class Site(NamedTuple):
    """A latent variable."""

    shape: tuple[int, ...]
    free_shape: tuple[int, ...]
    bijection: Any
    event_dim: int
    is_dirichlet: bool
    plate: Any  # the outermost, as NumPyro's frame, or None


def latent_sites(declaration: Callable[..., Any]) -> dict[str, Site]:
    """Find the latent variables' shapes and supports without computing anything."""
    sites = {}

    def trace() -> None:
        seeded = numpyro.handlers.seed(declaration, 0)
        started = numpyro.handlers.substitute(seeded, substitute_fn=init_to_uniform)
        for name, site in numpyro.handlers.trace(started).get_trace().items():
            if site["type"] == "sample" and not site["is_observed"]:
                fn = site["fn"]
                bijection = dist.biject_to(fn.support)
                is_dirichlet = isinstance(unwrap(fn), dist.Dirichlet)
                free_shape = bijection.inverse_shape(fn.shape())
                plate = next(iter(site["cond_indep_stack"]), None)
                shapes = fn.shape(), free_shape
                sites[name] = Site(*shapes, bijection, fn.event_dim, is_dirichlet, plate)

    with jax.enable_x64(True):
        jax.eval_shape(trace)
    return sites


def unconstrained(declaration: Callable[..., Any], starts: Sequence[Arrays]) -> list[Arrays]:
    """Return each set of starting values in unconstrained coordinates."""
    with jax.enable_x64(True):
        if not any(starts):
            return [{} for _ in starts]
        convert = compiled(lambda values: unconstrain_fn(declaration, (), {}, values), starts[0])
        return [jax.device_get(convert(start)) for start in starts]
