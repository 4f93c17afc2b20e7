"""Three ways to add and multiply weights, so that each message pass is written once.

The loops here are scalar or elementwise, as functions that are compiled whole need.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Term = Callable[[Any], Any]

_GROUP = 8


def fold(combine: Callable[[Any, Any], Any], term: Term, count: int) -> Any:
    """Combine ``term(0)`` to ``term(count - 1)``, in unrolled groups."""

    def group(first: Any, size: int) -> Any:
        if size == 1:
            return term(first)
        half = size // 2
        return combine(group(first, half), group(first + np.uint32(half), size - half))

    head = (count - 1) % _GROUP + 1
    if head == count:
        return group(np.uint32(0), count)
    return lax.fori_loop(
        np.uint32(0),
        np.uint32(count // _GROUP - (head == _GROUP)),
        lambda i, result: combine(result, group(head + i * _GROUP, _GROUP)),
        group(np.uint32(0), head),
    )


def larger(one: Array, other: Array) -> Array:
    """Return the maximum in one instruction, which ``jnp.maximum``'s care for NaN prevents."""
    return jnp.where(one > other, one, other)


def smaller(one: Array, other: Array) -> Array:
    """Return the minimum, likewise. If `one` is NaN, return `other`."""
    return jnp.where(one < other, one, other)


def finite(logs: Array) -> Array:
    """Return logs that are safe to subtract: the log of zero becomes a very low number."""
    return larger(logs, jnp.asarray(-1e300))


def _log_sum(term: Term, count: int) -> Array:
    top = finite(fold(larger, term, count))
    return top + jnp.log(fold(jnp.add, lambda i: jnp.exp(term(i) - top), count))


def _same(values: Array) -> Array:
    return values


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """How weights are held and combined."""

    zero: float
    one: float
    times: Callable[[Any, Any], Array]
    inverse: Callable[[Array], Array]
    total: Callable[[Term, int], Array]
    from_log: Callable[[Array], Array]
    to_log: Callable[[Array], Array]
    to_plain: Callable[[Array], Array]


PLAIN = Arithmetic(
    zero=0.0,
    one=1.0,
    times=jnp.multiply,
    inverse=lambda weight: 1 / weight,
    total=lambda term, count: fold(jnp.add, term, count),
    from_log=jnp.exp,
    to_log=jnp.log,
    to_plain=_same,
)
"""Ordinary numbers: fast, but a weight below 1e-308 is lost."""

LOGS = Arithmetic(
    zero=-np.inf,
    one=0.0,
    times=jnp.add,
    inverse=lambda weight: -finite(weight),
    total=_log_sum,
    from_log=_same,
    to_log=_same,
    to_plain=jnp.exp,
)
"""Logarithms: exact at any magnitude, at the cost of an exponential for every product."""

BEST = replace(LOGS, total=lambda term, count: fold(larger, term, count))
"""Logarithms, with the largest term in place of the sum. This makes the forward pass Viterbi's."""
