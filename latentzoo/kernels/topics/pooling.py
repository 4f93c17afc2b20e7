"""What each pair of topics would gain in log probability by pooling its counts."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import gammaln

from latentzoo.kernels.topics.topic_lists import Counts, Room, width_for
from latentzoo.kernels.xla import Compiled, add, get, scratch, whole

U32 = np.uint32
_USUAL_WIDTH, _USUAL_ROOM = 128, 2**21


def _pair_sums(table: Counts, rising: Array, num_items: Array, width: int) -> Array:
    counts, topics, offsets = table

    def item(number: Array, sums: Array) -> Array:
        begin, end = get(offsets, number), get(offsets, number + 1)

        def first(i: Array, sums: Array) -> Array:
            own, topic = get(counts, i), get(topics, i)

            def second(j: Array, sums: Array) -> Array:
                # Even in rounding, nothing depends on the order of an item's entries.
                other, pair = get(counts, j), (topic, get(topics, j))
                gain = get(rising, own + other) - (get(rising, own) + get(rising, other))
                return add(sums, jnp.minimum(*pair) * U32(width) + jnp.maximum(*pair), gain)

            return lax.fori_loop(i + 1, end, second, sums)

        return lax.fori_loop(begin, end, first, sums)

    return lax.fori_loop(U32(0), num_items, item, jnp.zeros(width * width))


compiled_pair_sums = Compiled(whole(_pair_sums))


def _roomy(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Copy values into far more room, which costs nothing unwritten and spares compilations."""
    room = scratch(max(_USUAL_ROOM, 1 << len(values).bit_length()), dtype=dtype)
    room[: len(values)] = values
    return room


def pooling_gains(table: Counts, prior: float, num_topics: int) -> np.ndarray:
    """Return the (topic, topic) changes in the sum of ``log Gamma(count + prior) / Gamma(prior)``.

    Only the items that both topics use contribute, so the work follows the non-zero counts.
    """
    width = max(_USUAL_WIDTH, width_for(num_topics))
    rising = gammaln(np.arange(2 * table.counts.max(initial=0) + 1) + prior) - gammaln(prior)
    arrays = [_roomy(part, U32) for part in table]
    arguments = Counts(*arrays), _roomy(rising, np.float64), U32(len(table.offsets) - 1)
    sums = np.asarray(compiled_pair_sums(*arguments, Room(width))).reshape(width, width)
    sums = sums[:num_topics, :num_topics]
    return sums + sums.T
