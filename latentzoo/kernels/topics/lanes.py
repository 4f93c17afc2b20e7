"""Draw from K dense weights in about 8 + K / 32 steps, by way of 16 partial sums.

Lane ``l`` holds the weights ``l, l + 16, l + 32, ...``, so all lanes are summed by vector adds.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels.xla import get, get_run

LANES = 16
U32 = np.uint32


def lane_sums(weights: Array) -> Array:
    """Sum each lane of a vector whose length is a multiple of `LANES`, or a smaller power of 2."""
    if len(weights) <= LANES:
        return weights
    return lax.fori_loop(
        U32(1),
        U32(len(weights) // LANES),
        lambda row, sums: sums + get_run(weights, row * LANES, LANES),
        weights[:LANES],
    )


def lane_total(sums: Array) -> Array:
    """Add up the lanes in pairs, so that few additions wait for another."""
    while len(sums) > 1:
        sums = sums[: len(sums) // 2] + sums[len(sums) // 2 :]
    return sums[0]


def find_other(weights: Array, sums: Array, target: Array, skip: Array) -> Array:
    """Return the index at which the running weight, leaving out index `skip`, passes `target`.

    If rounding carries the search past the last weight, the answer is `skip`, which may lie there.
    """

    def walk(weight: Callable[[Array], Array], first: Array, step: int, last: int, x: Array) -> Any:
        """Return where `x` runs out, and what is left of it after and before that place."""
        return lax.while_loop(
            lambda c: (c[1] >= 0) & (c[0] < last),
            lambda c: (c[0] + step, c[1] - weight(c[0] + step), c[1]),
            (first, x - weight(first), x),
        )

    def in_lane(lane: Array) -> Array:
        return get(sums, lane) - jnp.where(lane == skip % lanes, skipped, 0)

    def at(index: Array) -> Array:
        return jnp.where(index == skip, 0, get(weights, index))

    lanes = len(sums)
    skipped = jnp.where(skip < len(weights), get(weights, skip), 0)
    lane, _, target = walk(in_lane, jnp.uint32(0), 1, lanes - 1, target)
    index, left, _ = walk(at, lane, lanes, len(weights) - lanes, target)
    return jnp.where(left < 0, index, skip)
