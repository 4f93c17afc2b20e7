"""Draw from K dense weights in about 8 + K / 32 steps, by way of 16 partial sums.

Lane ``l`` holds the weights ``l, l + 16, l + 32, ...``, so all lanes are summed by vector adds.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.inference.kernels.native import get, get_run

LANES = 16
U32 = np.uint32


def lane_sums(weights: Array) -> Array:
    """Sum each lane of a vector whose length is a multiple of `LANES`."""
    return lax.fori_loop(
        U32(1),
        U32(len(weights) // LANES),
        lambda row, sums: sums + get_run(weights, row * LANES, LANES),
        weights[:LANES],
    )


def find_other(weights: Array, sums: Array, target: Array, skip: Array) -> Array:
    """Return the index at which the running weight, leaving out index `skip`, passes `target`.

    If rounding carries the search past the last positive weight, the answer is `skip`.
    """
    skipped = get(weights, skip)

    def in_lane(lane: Array) -> Array:
        return get(sums, lane) - jnp.where(lane == skip % LANES, skipped, 0)

    def at(index: Array) -> Array:
        return jnp.where(index == skip, 0, get(weights, index))

    lane, target = lax.while_loop(
        lambda c: (c[1] >= in_lane(c[0])) & (c[0] < LANES - 1),
        lambda c: (c[0] + 1, c[1] - in_lane(c[0])),
        (jnp.uint32(0), target),
    )
    index, _ = lax.while_loop(
        lambda c: (c[1] >= at(c[0])) & (c[0] < len(weights) - LANES),
        lambda c: (c[0] + LANES, c[1] - at(c[0])),
        (lane, target),
    )
    return jnp.where(at(index) > 0, index, skip)
