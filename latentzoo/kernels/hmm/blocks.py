"""One compiled call for each pass over a block.

Every array that goes into or out of a call costs microseconds, which on short sequences is most
of the time. So the small ones travel packed together.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from latentzoo.kernels.hmm import messages
from latentzoo.kernels.hmm.arithmetic import BEST, Arithmetic
from latentzoo.kernels.hmm.messages import Block, Forward, Links
from latentzoo.kernels.hmm.tables import LARGEST_LOG
from latentzoo.kernels.xla import Compiled, scratch, whole

MESSAGE, LATER = 2, 3  # rows of `Packed.logs`
FORWARD_ONLY = ("score", "filtered", "predicted", "before", "after", "choices")


class Packed(NamedTuple):
    """A block's inputs."""

    logs: Any  # rows: initial, final, the messages from before and after, any constant transitions
    stepwise: Any  # log transitions for each step, or None
    table: Any  # in the form of the pass's arithmetic
    marks: Any  # uint8 rows: `Block.edges`, and `Block.rows` if there are any
    control: Any  # uint64: `Block.count`, the next block's first state, and a random key


class Weights(NamedTuple):
    """Log `Links`, ready for any number of passes."""

    logs: np.ndarray  # `Packed.logs`, with no messages
    stepwise: Any  # the transitions out of every step, or None
    ends: bool  # whether the final weights matter
    moderate: bool  # whether plain arithmetic may be tried

    @classmethod
    def of(cls, links: Links) -> "Weights":
        """Pack log links."""
        size, moves = len(links.initial), links.transition
        constant = moves is not None and moves.ndim == 2
        logs = scratch(4 + size * constant, size)
        logs[0], logs[1], logs[2:4] = links.initial, links.final, 0
        if constant:
            logs[4:], moves = moves, None
        largest = max(np.maximum.reduce(logs, None), 0 if moves is None else moves.max())
        return cls(logs, moves, bool(np.count_nonzero(links.final)), largest < LARGEST_LOG)

    @property
    def linked(self) -> bool:
        """Whether there are any transitions."""
        return len(self.logs) > 4 or self.stepwise is not None

    def moves_in(self, span: slice, length: int) -> Any:
        """Return a block's `Packed.stepwise`."""
        if self.stepwise is None:
            return None
        moves, count = scratch(length, *self.stepwise.shape[1:]), span.stop - span.start
        moves[:count], moves[count:] = self.stepwise[span], 0
        return moves


def to_keep(ring: Arithmetic, want: str, size: int) -> Any:
    """Return what the forward pass must keep. Choices cost a comparison for each pair of states."""
    if want in FORWARD_ONLY:
        return None if want == "score" else want
    if want == "others":
        return "before"
    return "choices" if ring is BEST and size <= messages.FEW else "after"


def _run(ring: Arithmetic, want: str, ends: bool, packed: Packed, past: Forward | None) -> Any:
    weights, (edges, *rows) = ring.from_log(packed.logs), packed.marks
    moves = weights[4:] if len(weights) > 4 else None
    if packed.stepwise is not None:
        moves = ring.from_log(packed.stepwise)
    count, state, key = packed.control
    links = Links(weights[0], moves, weights[1] if ends else None)
    block = Block(links, packed.table, rows[0] if rows else None, edges > 0, count)

    least, totals = jnp.ones(()), None
    if past is None:
        past = messages.forward(
            ring, block, weights[MESSAGE], to_keep(ring, want, weights.shape[1])
        )
        least, totals = past.least, past.totals
    counts: Any = []
    if want in FORWARD_ONLY:
        message, result = past.message, past.kept
    elif want == "states":
        message = weights[LATER]
        result = messages.trace_back(ring, block, past, state.astype(np.uint32), key)
    else:
        message, result, counts = messages.backward(ring, block, past, weights[LATER], want)
    small = [least, ring.to_log(message), *(part for part in counts if part is not None)]
    return jnp.concatenate([part.ravel() for part in small]), totals, result


def traced(
    ring: Arithmetic, want: str, ends: bool, packed: Packed, past: Forward | None
) -> tuple[Array, ...]:
    """Do what `run` does, as part of another program."""
    return whole(functools.partial(_run, ring, want, ends))(packed, past)


run = Compiled(traced, static_argnums=(0, 1, 2))
"""``run(ring, want, ends, packed, past)`` goes forward unless given `past`, then back if need be.

`want` is "score" or what to keep, for the forward pass alone; "states" to trace back; or a choice
of `messages.backward`. It returns a vector of `Forward.least`, the last pass's log message and any
link counts; `Forward.totals`, if it went forward; and the last pass's states or weights.
"""
