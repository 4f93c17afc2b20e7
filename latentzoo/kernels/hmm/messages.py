"""Forward, backward and traceback over one block of steps of a hidden Markov chain.

The passes see weights only, and know nothing of emissions. Sequences lie end to end, and may run
on from one block to the next: a message carries what one block needs of its neighbour. Weights
are in the form of the `Arithmetic` that a pass is given.

`PLAIN` arithmetic rescales as it goes, yet can lose a state whose weight falls below 1e-308.
That loss is negligible if every state is then reached with a weight far above it, so `forward`
reports the least such weight. Where it is too small, the caller repeats the block in `LOGS`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels import streams
from latentzoo.kernels.hmm.arithmetic import (
    BEST,
    PLAIN,
    Arithmetic,
    Term,
    fold,
    larger,
    smaller,
)
from latentzoo.kernels.xla import add, get, put

WITHOUT_OWN = ("others", "predicted")
"""The weights that leave out a step's own evidence. They come as unnormalised logs."""

FEW = 6
_ZERO = np.uint32(0)


class Links(NamedTuple):
    """The weights that join states, or their counts. Rows need not sum to one."""

    initial: Any  # (state,)
    transition: Any  # (state, next), or (step, state, next) out of each step; None in a mixture
    final: Any  # (state,) of ending a sequence; in a `Block`, None if they are all one


class Block(NamedTuple):
    """A run of steps."""

    links: Links
    table: Any  # (state, row) likelihoods
    rows: Any  # (step,) each step's row; None if step t has row t
    edges: Any  # (step + 1,) whether a sequence starts here, so that one ended just before
    count: Any  # how many of the steps are real

    def row(self, step: Array) -> Array:
        """Return a step's row of the table."""
        return step if self.rows is None else get(self.rows, step).astype(np.uint32)

    def is_last(self, step: Array) -> Array:
        """Tell whether a sequence ends with this step."""
        return get(self.edges, step + 1)

    def evidence(self, ring: Arithmetic, step: Array) -> Array:
        """Return each state's weight for the observation, and for ending there if it does."""
        return self.ending(ring, step, get(self.table, self.row(step), axis=1))

    def ending(self, ring: Arithmetic, step: Array, weights: Array) -> Array:
        """Include in `weights` the final ones, if a sequence ends with this step."""
        if self.links.final is None:
            return weights
        return ring.times(weights, jnp.where(self.is_last(step), self.links.final, ring.one))


class Forward(NamedTuple):
    """The forward pass's results."""

    message: Any  # (state,) the weights of the step after the block, before its own evidence
    least: Any  # the least weight that any state was reached with
    totals: Any  # (step,) what each step's weights were divided by; the likelihood is their product
    kept: Any  # (step, state) what a backward pass needs, if it was asked for


def _matrix(transition: Array, step: Array) -> Array:
    return transition if transition.ndim == 2 else get(transition, step)


def _push(ring: Arithmetic, weights: Array, transition: Array, step: Array) -> Array:
    """Return ``weights @ transition``."""
    matrix = _matrix(transition, step)
    return ring.total(lambda i: ring.times(get(weights, i), get(matrix, i)), len(weights))


def _reversed(links: Links) -> Any:
    return None if links.transition is None else jnp.swapaxes(links.transition, -1, -2)


def _apart(array: Array) -> Any:
    """Return a short vector as separate numbers, which stay in registers through loops."""
    return list(array) if array.ndim == 1 and array.size <= FEW else array


def _together(parts: Any) -> Array:
    return jnp.stack(parts) if type(parts) is list else parts


def _scan(body: Callable[..., Any], carry: Any, count: Array, *, reverse: bool = False) -> Any:
    """Run ``body(step, carry)``: a ``lax.scan`` that can stop short of its padded length."""
    leaves, tree = jax.tree.flatten(carry)
    count = count.astype(np.uint32)

    def join(parts: list[Any]) -> Any:
        return jax.tree.unflatten(tree, map(_together, parts))

    def step(i: Array, parts: list[Any]) -> list[Any]:
        carry = body(count - 1 - i if reverse else i, join(parts))
        return list(map(_apart, jax.tree.leaves(carry)))

    parts = lax.fori_loop(_ZERO, count, step, list(map(_apart, leaves)))
    return join(parts)


def _argmax(term: Term, count: int) -> Array:
    def pick(one: Any, other: Any) -> Any:
        return larger(other[0], one[0]), jnp.where(other[0] > one[0], other[1], one[1])

    return fold(pick, lambda i: (term(i), jnp.asarray(i)), count)[1]


def _onward(
    ring: Arithmetic, reached: Array, total: Array, is_last: Array, initial: Array
) -> tuple[Array, Array]:
    """Return what a step's weights are divided by, and the next step's weights.

    Dividing takes as long as the rest of a small step, so it is put off while it can be.
    """

    def rescaled() -> Any:
        return total, _apart(jnp.where(is_last, initial, ring.times(reached, ring.inverse(total))))

    if ring is PLAIN or ring is BEST:
        low, high = (1e-24, 1e3) if ring is PLAIN else (-1e3, 1e3)
        can_wait = (total > low) & (total < high) & ~is_last
        total, after = lax.cond(
            can_wait, lambda: (jnp.full((), ring.one), _apart(reached)), rescaled
        )
    else:
        total, after = rescaled()
    return total, _together(after)


def forward(ring: Arithmetic, block: Block, message: Array, keep: str | None) -> Forward:
    """Filter a block, given the previous one's message.

    It can `keep`, for a pass back, each step's weights "before" or "after" the step's own evidence,
    or its best state for each of the next step's, the "choices". Or it keeps a finished result:
    the "filtered" probabilities, or the "predicted" weights.
    """
    size, length, links = len(message), len(block.edges) - 1, block.links

    def lowered(least: Array, before: Array, total: Array, t: Array) -> Array:
        """Include the weights that step t was reached with. A first step's are given."""
        lowest = fold(smaller, lambda i: get(before, i), size)
        return smaller(total * jnp.where(get(block.edges, t), 1, lowest), smaller(total, least))

    def choices(joint: Array, t: Array) -> Array:
        def weight(i: Array) -> Array:
            onward = (
                jnp.zeros(size)
                if links.transition is None
                else get(_matrix(links.transition, t), i)
            )
            return get(joint, i) + jnp.where(block.is_last(t), 0, onward)

        return _argmax(weight, size) if size > 1 else jnp.zeros(1, np.uint32)

    def to_keep(before: Array, joint: Array, total: Array, t: Array) -> Array:
        if keep == "choices":
            return choices(joint, t)
        if keep == "filtered":
            return ring.to_plain(ring.times(joint, ring.inverse(total)))
        if keep == "predicted":
            return ring.to_log(before)
        return joint if keep == "after" else before

    def step(t: Array, carry: Any) -> Any:
        before, least, total, totals, kept = carry
        if ring is PLAIN:
            least = lowered(least, before, total, t)
        joint = ring.times(before, block.evidence(ring, t))
        total = ring.total(lambda i: get(joint, i), size)
        if keep:
            kept = put(kept, t, to_keep(before, joint, total, t))
        after = links.initial
        if links.transition is not None:
            reached = _push(ring, joint, links.transition, t)
            total, after = _onward(ring, reached, total, block.is_last(t), after)
        return after, least, total, put(totals, t, total), kept

    first, one = jnp.where(block.edges[0], links.initial, message), jnp.ones(())
    kept = jnp.zeros((length, size), np.uint8 if keep == "choices" else float) if keep else None
    after, least, total, totals, kept = _scan(
        step, (first, one, one, jnp.zeros(length), kept), block.count
    )
    return Forward(
        after, lowered(least, after, total, block.count) if ring is PLAIN else one, totals, kept
    )


def backward(
    ring: Arithmetic, block: Block, past: Forward, message: Array, want: str
) -> tuple[Array, Array, Links]:
    """Smooth a block, given the next one's message. Returns its own, weights, and link counts.

    The message is the ratio of smoothed to predicted weights at a block's first step.

    `want` chooses the (step, state) weights: "smoothed" probabilities, or those given the "others",
    which need the weights "before". With "counts" they are smoothed probabilities summed by (state,
    row), and the links are counted too.
    """
    size, links, reverse = len(message), block.links, _reversed(block.links)
    stepwise = reverse is not None and reverse.ndim == 3

    def count_moves(moves: Any, t: Array, filtered: Array, onward: Array) -> Any:
        def out_of(i: Any) -> Array:
            pairs = ring.times(get(filtered, i), onward)
            if ring is PLAIN and not stepwise:  # these sums are multiplied once, after the loop
                return pairs
            return ring.to_plain(ring.times(pairs, get(_matrix(links.transition, t), i)))

        if isinstance(moves, list):
            return [row + out_of(i) for i, row in enumerate(moves)]
        store, first = (put, t * size) if stepwise else (add, _ZERO)
        return lax.fori_loop(
            _ZERO, np.uint32(size), lambda i, m: store(m, first + i, out_of(i)), moves
        )

    def step(t: Array, carry: Any) -> Any:
        ratio, weights, moves, ends = carry
        last, kept, scale = block.is_last(t), get(past.kept, t), ring.inverse(get(past.totals, t))
        future = jnp.full(size, ring.one)
        if reverse is not None:
            future = jnp.where(last, future, _push(ring, ratio, reverse, t))
        earlier = ring.times(ring.times(block.evidence(ring, t), scale), future)
        filtered = ring.times(kept, scale)
        smoothed = ring.to_plain(ring.times(filtered, future))
        if want == "others":
            weights = put(weights, t, ring.to_log(ring.times(kept, block.ending(ring, t, future))))
        elif want != "counts":
            weights = put(weights, t, smoothed)
        else:
            weights = (put if block.rows is None else add)(weights, block.row(t), smoothed, axis=1)
            marks = jnp.stack([get(block.edges, t), last])[:, None]
            ends = lax.cond(marks[0, 0] | last, lambda: ends + marks * smoothed, lambda: ends)
            if moves is not None:
                onward = jnp.where(last, ring.zero, ratio)
                moves = count_moves(moves, t, filtered, onward)
        return earlier, weights, moves, ends

    if want != "counts":
        carry = _scan(
            step, (message, jnp.zeros_like(past.kept), None, None), block.count, reverse=True
        )
        return carry[0], carry[1], Links(None, None, None)
    moves: Any = None if reverse is None else jnp.zeros((reverse.size // size, size))
    few = reverse is not None and size <= FEW and not stepwise
    carry = (
        message,
        jnp.zeros_like(block.table),
        list(moves) if few else moves,
        jnp.zeros((2, size)),
    )
    message, weights, moves, ends = _scan(step, carry, block.count, reverse=True)
    if moves is not None:
        moves = jnp.asarray(moves) * (links.transition if ring is PLAIN and not stepwise else 1)
    return message, weights, Links(ends[0], moves, ends[1])


def trace_back(ring: Arithmetic, block: Block, past: Forward, state: Array, key: Array) -> Array:
    """Return a block's states, given the next block's first: the best path, or a random one."""
    (length, size), reverse = past.kept.shape, _reversed(block.links)

    def random(weights: Array, t: Array) -> Array:
        if ring is not PLAIN:
            weights = jnp.exp(weights - fold(larger, lambda i: get(weights, i), size))

        def offer(i: Array, carry: Any) -> Any:
            left, chosen = carry
            weight = get(weights, i)
            return left - weight, jnp.where((left >= 0) & (weight > 0), i, chosen)

        target = streams.uniform(key, t) * fold(jnp.add, lambda i: get(weights, i), size)
        return lax.fori_loop(_ZERO, np.uint32(size), offer, (target, _ZERO), unroll=8)[1]

    def step(t: Array, carry: Any) -> Any:
        state, states = carry
        weights = get(past.kept, t)
        if reverse is not None and weights.dtype != np.uint8:
            onward = get(_matrix(reverse, t), state)
            weights = ring.times(weights, jnp.where(block.is_last(t), ring.one, onward))
        if weights.dtype == np.uint8:
            state = get(weights, state).astype(np.uint32)
        else:
            state = _argmax(lambda i: get(weights, i), size) if ring is BEST else random(weights, t)
        return state, put(states, t, state)

    return _scan(
        step, (state, jnp.zeros(length, np.min_scalar_type(size))), block.count, reverse=True
    )[1]
