"""Metropolis moves that split one of an untruncated HDP's topics in two, or merge two.

The state is each token's topic, and the base weights ``b`` of the ``n`` occupied topics, whose
density is ``gamma^n (1 - sum b)^(gamma - 1) / prod b``. Two anchor tokens name the move: a split if
they share a topic, or else a merge (Jain and Neal, 2004). A split divides the weight uniformly, and
deals the tokens out one at a time by their predictive probabilities (Dahl, 2003).
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels.products import ONE, log_of, multiply
from latentzoo.kernels.streams import fold, uniform
from latentzoo.kernels.topics.topic_lists import Room
from latentzoo.kernels.xla import Compiled, add, get, pad, put, whole

U32, F64 = np.uint32, np.float64


class Tokens(NamedTuple):
    """A corpus in reading order, padded."""

    words: Any
    docs: Any
    count: Any
    room: Room  # at least the size of the vocabulary


def _moves(
    tokens: Tokens, topics: Array, weights: Array, anchors: Array, numbers: Array, key: Array
) -> tuple[Array, Array, Array]:
    alpha, gamma, eta, eta_sum, num_slots, num_moves = numbers

    def move(index: Array, carry: Any) -> Any:
        topics, weights, members, sides, accepted = carry
        first, second, begin = (get(anchors, 3 * index + n) for n in range(3))
        stream = fold(key, index)
        # A loop of one pass keeps these reads ahead of the writes; see the rule in `xla`.
        a, other = lax.fori_loop(
            first,
            first + 1,
            lambda i, _: (get(topics, i), get(topics, second + i - first)),
            (U32(0), U32(0)),
        )
        splits = a == other
        free = lax.while_loop(
            lambda k: (k < num_slots) & (get(weights, k) > 0), lambda k: k + 1, jnp.uint32(0)
        )
        b = jnp.where(splits, free, other)
        both = get(weights, a) + jnp.where(splits, 0, get(weights, b))
        share = jnp.where(splits, uniform(stream, tokens.count), get(weights, a) / both)
        priors = alpha * both * share, alpha * both * (1 - share)

        def collect(token: Array, carry: Any) -> Any:
            topic = get(topics, token)
            return put(carry[0], carry[1], token), carry[1] + ((topic == a) | (topic == other))

        found = lax.fori_loop(begin, tokens.count, collect, (members, U32(0)))
        members, size = lax.fori_loop(U32(0), begin, collect, found)

        def deal(n: Array, carry: Any) -> Any:
            sides, counts, last, in_doc, totals, odds = carry
            token = get(members, n)
            word, doc = 2 * get(tokens.words, token), get(tokens.docs, token)
            in_doc = [jnp.where(doc == last, count, 0) for count in in_doc]
            of_word = get(counts, word), get(counts, word + 1)
            left, right = (
                (in_doc[k] + priors[k]) * (of_word[k] + eta) / (totals[k] + eta_sum) for k in (0, 1)
            )
            left, right = jnp.where(token == second, 0, left), jnp.where(token == first, 0, right)
            merged = (sum(in_doc) + alpha * both) * (sum(of_word) + eta) / (sum(totals) + eta_sum)
            drawn = uniform(stream, token) * (left + right) >= left
            side = jnp.where(splits, drawn, get(topics, token) == b)
            # Waiting for both of these keeps the reads of `counts` ahead of the write.
            odds, side = lax.cond(
                side,
                lambda: (multiply(odds, (left + right) / merged), U32(1)),
                lambda: (multiply(odds, (left + right) / merged), U32(0)),
            )
            in_doc, totals = ([x[0] + (1 - side), x[1] + side] for x in (in_doc, totals))
            return (
                put(sides, n, side),
                add(counts, word + side, 1),
                doc,
                in_doc,
                totals,
                odds,
            )

        nothing = [F64(0), F64(0)]
        start = sides, jnp.zeros(2 * tokens.room), ~U32(0), nothing, nothing, ONE
        sides, *_, odds = lax.fori_loop(U32(0), size, deal, start)
        for_split = log_of(odds) + jnp.log(gamma / (share * (1 - share)))
        accept = jnp.log(uniform(stream, tokens.count + 1)) < jnp.where(
            splits, for_split, -for_split
        )
        accept &= (b < num_slots) & (first != second)

        def relabel(n: Array, topics: Array) -> Array:
            return put(topics, get(members, n), jnp.where(splits & (get(sides, n) > 0), b, a))

        def reweigh(_: Array, weights: Array) -> Array:
            kept = jnp.where(splits, share, 1)
            return put(put(weights, a, both * kept), b, both * (1 - kept))

        topics = lax.fori_loop(U32(0), size * accept, relabel, topics)
        weights = lax.fori_loop(U32(0), accept.astype(U32), reweigh, weights)
        return topics, weights, members, sides, accepted + accept

    start = topics, weights, jnp.zeros(len(topics) + 1, U32), jnp.zeros_like(topics), U32(0)
    topics, weights, *_, accepted = lax.fori_loop(U32(0), num_moves.astype(U32), move, start)
    return topics, weights, accepted


compiled_moves = Compiled(whole(_moves))


def split_merge(
    tokens: Tokens,
    topics: np.ndarray,
    weights: np.ndarray,
    anchors: np.ndarray,
    priors: tuple[float, float, float, float],
    key: int,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Try a move for each row of `anchors`. Returns new topics and weights, or None if all fail.

    A row holds two tokens, and the first token of the document to deal from. `weights` is zero for
    free topics, and `priors` holds alpha, gamma, eta, and eta times the size of the vocabulary.
    """
    numbers = np.array([*priors, len(weights), len(anchors)], float)
    arrays = pad(topics), pad(weights, F64), pad(anchors.ravel())
    after, new_weights, accepted = compiled_moves(tokens, *arrays, numbers, np.uint64(key))
    if not accepted:
        return None
    return np.asarray(after)[: len(topics)], np.array(new_weights)[: len(weights)]
