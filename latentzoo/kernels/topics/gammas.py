"""Gamma variables: in logs from NumPy, and for every word in every topic at once on a GPU.

Marsaglia and Tsang's (2000) method accepts over 95% of its attempts, which are made for all cells
at once in single precision. Nothing is left out or approximated, though a weight below 1e-38 rounds
to zero.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels.streams import fold, halves

F32 = np.float32


def attempt(shapes: Array, key: Array) -> Array:
    """Return a gamma variable for each of a vector of shapes, or -1 where it was rejected."""
    cells = jnp.arange(len(shapes), dtype=np.uint64)
    (first, second), third = halves(fold(key, 2 * cells)), halves(fold(key, 2 * cells + 1))[0]
    small = shapes < 1
    d = shapes + jnp.where(small, F32(2 / 3), F32(-1 / 3))
    t = lax.erf_inv(2 * first - 1) * lax.rsqrt(4.5 * d)
    # In this form the terms of the usual test, which are as large as the shape, have cancelled.
    log_odds = 3 * d * (jnp.log1p(t) - t * (1 - t * (0.5 - t * F32(1 / 3))))
    shrink = jnp.where(small, jnp.exp(jnp.log1p(-third) / shapes), 1)
    return jnp.where(jnp.log(second) < log_odds, d * (1 + t) ** 3 * shrink, -1)


def until_accepted(shapes: Array, key: Array) -> Array:
    """Return gamma variables by attempts alone, as suits a GPU."""

    def again(carry: Any) -> Any:
        number, values = carry
        return number + 1, jnp.where(values < 0, attempt(shapes, fold(key, number)), values)

    start = np.uint64(0), jnp.full_like(shapes, -1)
    return lax.while_loop(lambda carry: (carry[1] < 0).any(), again, start)[1]


def log_gamma_draws(rng: np.random.Generator, shape: np.ndarray) -> np.ndarray:
    """Draw logs of gamma variables, which themselves underflow when the shape is small."""
    with np.errstate(divide="ignore"):  # a shape of zero stands for an absent component
        return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


def empty_topics(totals: np.ndarray, vocab_size: int, eta: float, key: int) -> Any:
    """Return the topics whose gammas could all round to zero, and (word, topic) weights for them.

    Those are empty topics under a tiny prior. Their weights are drawn in logs.
    """
    (topics,) = np.nonzero(totals + vocab_size * eta < 1)
    if not len(topics):
        return topics, 0
    logs = log_gamma_draws(np.random.default_rng(key), np.full((vocab_size, len(topics)), eta))
    return topics, np.exp(logs - logs.max(axis=0)).astype(F32)
