"""One compiled call for each pass over a block.

Every array that goes into or out of a call costs microseconds, which on short sequences is most
of the time. So the small ones travel packed together.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from latentzoo.inference.kernels import messages
from latentzoo.inference.kernels.arithmetic import Arithmetic
from latentzoo.inference.kernels.messages import Block, Forward, Links
from latentzoo.inference.kernels.native import Compiled, whole

MESSAGE, LATER = 2, 3  # rows of `Packed.logs`


class Packed(NamedTuple):
    """A block's inputs."""

    logs: Any  # rows: initial, final, the messages from before and after, any constant transitions
    stepwise: Any  # log transitions for each step, or None
    table: Any  # in the form of the pass's arithmetic
    marks: Any  # uint8 rows: `Block.edges`, and `Block.rows` if there are any
    control: Any  # uint64: `Block.count`, the next block's first state, and a random key


def pack_links(links: Links) -> tuple[np.ndarray, Any]:
    """Return `Packed.logs`, with no messages yet, and all the steps' `Packed.stepwise`."""
    size, moves = len(links.initial), links.transition
    constant = moves is not None and moves.ndim == 2
    logs = np.zeros((4 + size * constant, size))
    logs[0], logs[1] = links.initial, links.final
    if constant:
        logs[4:] = moves
    return logs, None if constant else moves


def to_keep(want: str) -> Any:
    """Return the weights that the forward pass must keep."""
    return (
        None
        if want == "score"
        else "before"
        if want in ("before", *messages.WITHOUT_OWN)
        else "after"
    )


def _run(ring: Arithmetic, want: str, packed: Packed, past: Forward | None) -> Any:
    weights, (edges, *rows) = ring.from_log(packed.logs), packed.marks
    moves = weights[4:] if len(weights) > 4 else None
    if packed.stepwise is not None:
        moves = ring.from_log(packed.stepwise)
    count, state, key = packed.control
    links = Links(weights[0], moves, weights[1])
    block = Block(links, packed.table, rows[0] if rows else None, edges > 0, count)

    least, totals = jnp.ones(()), None
    if past is None:
        past = messages.forward(ring, block, weights[MESSAGE], to_keep(want))
        least, totals = past.least, past.totals
    counts: Any = []
    if want in ("score", "before", "after"):
        message, result = past.message, past.kept
    elif want == "states":
        message = weights[LATER]
        result = messages.trace_back(ring, block, past, state.astype(np.uint32), key)
    else:
        message, result, counts = messages.backward(ring, block, past, weights[LATER], want)
    small = [least, ring.to_log(message), *(part for part in counts if part is not None)]
    return jnp.concatenate([part.ravel() for part in small]), totals, result


def _whole(ring: Arithmetic, want: str, packed: Packed, past: Forward | None) -> tuple[Array, ...]:
    return whole(lambda *inputs: _run(ring, want, *inputs))(packed, past)


run = Compiled(_whole, static_argnums=(0, 1))
"""``run(ring, want, packed, past)`` goes forward unless given `past`, and then back if it must.

`want` is "score", "before" or "after" for the forward pass alone, "states" to trace back, or a
choice of `messages.backward`. It returns a vector of `Forward.least`, the last pass's log message
and any link counts; `Forward.totals`, if it went forward; and the last pass's states or weights.
"""
