"""Unconstrained coordinates for a Dirichlet that suit gradient-based inference.

A Dirichlet(a) vector is ``softmax(x)`` for independent ``x = log Gamma(a)``. The left tail of
``x`` falls only as ``exp(a x)``, which is slow for small ``a``. Writing ``x = v - exp(-v)`` with
``v = u - log1p(1 / a)`` leaves ``u`` near a standard normal whatever ``a`` is.

The arithmetic takes the array namespace `xp`, so that NumPyro and PyMC share it.
"""

from collections.abc import Callable
from typing import Any


def log_gammas(xp: Any, free: Any, concentration: Any) -> tuple[Any, Any]:
    """Return ``x`` given ``u``, and the log density of ``u`` plus ``lgamma(a)``, elementwise."""
    v = free - xp.log1p(1 / concentration)
    x = v - xp.exp(-v)
    return x, concentration * x - xp.exp(x) + xp.logaddexp(0, -v)


def free_coordinates(xp: Any, x: Any, concentration: Any) -> Any:
    """Return ``u`` given ``x``, by Newton's method."""
    v = xp.maximum(x, -xp.log1p(xp.abs(x)))
    for _ in range(6):
        v = v - (v - xp.exp(-v) - x) / (1 + xp.exp(-v))
    return v + xp.log1p(1 / concentration)


def reparameterise(model: Callable[..., Any]) -> Callable[..., Any]:
    """Give a NumPyro model's latent Dirichlet variables coordinates in which NUTS mixes well.

    The posterior is unchanged. ``NUTS(backend="numpyro")`` does this by itself; use it when you
    run your own extension of `to_numpyro`'s model.
    """
    import numpyro

    from latentzoo.inference.backends.numpyro_dirichlet import choose_reparam

    return numpyro.handlers.reparam(model, config=choose_reparam)
