"""Resample the tokens of a run of documents exactly, with the topics held fixed.

Topic ``k`` gives a word the probability ``g_k / s_k``, where ``g_k`` is a gamma variable and
``s_k`` their sum over the words. With the token itself taken out of the counts, the topic has
weight ``g_k c_k``, where ``c_k = (n_dk + alpha_k) / s_k``. Few of a word's gammas exceed `LIGHT`,
and those are listed. One uniform number picks among three parts, in this order:

1. the token's present topic, in which case nothing is written;
2. ``(g_k - LIGHT) c_k`` over the other topics in the word's list;
3. ``LIGHT c_k`` over all topics, which bounds what is left and whose total is kept up to date.

Only in part 3 are all the word's gammas read. If the number fell in the slack of the bound, it
is rescaled to pick among all the topics, which is rejection sampling with an exact second attempt.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.inference.kernels.lanes import lane_sums
from latentzoo.inference.kernels.native import (
    Compiled,
    add,
    aligned,
    get,
    get_run,
    put,
    scratch,
    whole,
)
from latentzoo.inference.kernels.products import ONE, log_of, multiply
from latentzoo.inference.kernels.streams import uniform

U32, F32, F64 = np.uint32, np.float32, np.float64
LIGHT = 2.0**-9
BLOCK = 4  # pairs read at a time; lists are padded with zeros to a multiple of it


class Topics(NamedTuple):
    """A draw of the topics. Arrays are padded."""

    gammas: Any  # (word, topic), flattened
    pairs: Any  # for each word's listed topics: the topic, then the bits of ``g_k - LIGHT``
    heads: Any  # (word + 1,) where each word's pairs begin
    scales: Any  # (topic,) ``1 / s_k``

    def __reduce__(self) -> Any:
        sent = self._replace(pairs=self.pairs[: self.heads.max()])  # most is unused
        return _received, (len(self.pairs), *sent)


def _received(room: int, gammas: Any, used: Any, heads: Any, scales: Any) -> Topics:
    pairs = scratch(room, dtype=U32)
    pairs[: len(used)] = used
    return Topics(aligned(gammas), pairs, aligned(heads), scales)


def _list(room: int, num_words: int, width: int, gammas: Array, shape: Array) -> Any:
    rows, size = shape

    def word(row: Array, carry: Any) -> Any:
        def topic(k: Array, carry: Any) -> Any:
            pairs, sums, end = carry
            gamma = get(gammas, row * size + k)
            excess = lax.bitcast_convert_type(gamma - F32(LIGHT), U32)
            pairs = put(put(pairs, end, k), end + 1, excess)
            return pairs, add(sums, k, gamma.astype(F64)), end + 2 * (gamma > LIGHT).astype(U32)

        heads, (pairs, sums, end) = carry[0], lax.fori_loop(U32(0), size, topic, carry[1:])
        pairs, end = put(pairs, end + 1, 0), (end + 2 * BLOCK - 1) & ~U32(2 * BLOCK - 1)
        return put(heads, row + 1, end), pairs, sums, end

    start = jnp.zeros(num_words + 1, U32), jnp.zeros(room, U32), jnp.zeros(width), U32(0)
    return lax.fori_loop(U32(0), rows, word, start)[:3]


compiled_list = Compiled(whole(_list))
"""``compiled_list(room, num_words, width, gammas, shape)`` returns some words' heads and pairs, and
the sum of each topic's gammas."""


class _Document(NamedTuple):
    """The state carried through one document."""

    token: Any  # the last token visited
    moved: Any  # the run's new topics
    counts: Any
    coefs: Any  # c_k
    coef_total: Any
    gain: Any


class _Throw(NamedTuple):
    """Where one token's uniform number fell."""

    token: Any
    word: Any
    old: Any  # its present topic
    stay: Any  # part 1
    mass: Any  # part 2
    target: Any  # measured from the start of part 2, so negative if the token stays


def _move(
    room: int, words: Array, offsets: Array, before: Array, topics: Topics, alpha: Array, at: Array
) -> tuple[Array, Array]:
    key, (first, last, size) = at[0], at[1:].astype(U32)
    base, mask = get(offsets, first), U32(len(alpha) - 1)  # a mask spares XLA's bounds check

    def coef(counts: Array, k: Array, change: int = 0) -> Array:
        return (get(counts, k) + change + get(alpha, k)) * get(topics.scales, k)

    def gamma(word: Array, k: Array) -> Array:
        return get(topics.gammas, word * size + k).astype(F64)

    def visit(end: Array, doc: _Document) -> _Document:
        """Pass over the tokens that keep their topic, and move the first that does not."""

        def listed(slot: Array, old: Array) -> tuple[list[Array], Array]:
            """Return a block's terms of part 2, and the excess of topic `old` if it is there."""
            block, terms, own = get_run(topics.pairs, slot, 2 * BLOCK), [], jnp.uint32(0)
            for n in range(BLOCK):
                k, bits = block[2 * n] & mask, block[2 * n + 1]
                mine = jnp.where(k == old, bits, 0)
                terms.append(lax.bitcast_convert_type(bits ^ mine, F32) * get(doc.coefs, k))
                own |= mine
            return terms, own

        def throw(last: _Throw) -> _Throw:
            token = last.token + 1
            word, old = get(words, token), get(before, token).astype(U32) & mask

            def add_block(carry: Any) -> Any:
                (one, *rest), own = listed(carry[0], old)
                return carry[0] + 2 * BLOCK, carry[1] + sum(rest, one), carry[2] | own

            def weigh() -> Any:
                head, stop = get_run(topics.heads, word, 2)
                start = head, F64(0), U32(0)
                _, mass, bits = lax.while_loop(lambda c: c[0] < stop, add_block, start)
                excess = lax.bitcast_convert_type(bits, F32).astype(F64)
                own = lax.cond(bits > 0, lambda: excess + LIGHT, lambda: gamma(word, old))
                return own * coef(doc.counts, old, -1), mass

            repeated = (word == last.word) & (old == last.old)
            stay, mass = lax.cond(repeated, lambda: (last.stay, last.mass), weigh)
            target = uniform(key, token) * (mass + (stay + LIGHT * doc.coef_total)) - stay
            return _Throw(token, word, old, stay, mass, target)

        token, word, _, stay, mass, target = lax.while_loop(
            lambda last: (last.target < 0) & (last.token + 1 < end),
            throw,
            _Throw(doc.token, ~U32(0), U32(0), F64(0), F64(0), F64(-1)),
        )
        old = get(before, token).astype(U32) & mask

        def search_list() -> Array:
            def search_block(carry: Any) -> Any:
                slot, left, _ = carry
                found = slot
                for term in listed(slot, old)[0]:
                    left -= term
                    found += 2 * (left >= 0).astype(U32)
                return slot + 2 * BLOCK, left, found

            head, stop = get_run(topics.heads, word, 2)
            _, left, slot = lax.while_loop(
                lambda c: (c[1] >= 0) & (c[0] < stop), search_block, (head, target, head)
            )
            # A document's last token comes here even if it stays, and "moves" to its own topic.
            return jnp.where((left >= 0) | (target < 0), old, get(topics.pairs, slot))

        def walk(most: float, left: Array) -> tuple[Array, Array]:
            """Take other topics' weights from `left`, with each gamma cut down to `most`."""

            def take(carry: Any) -> Any:
                k, g = carry[0], gamma(word, carry[0])
                weight = jnp.where(g < most, g, most) * get(doc.coefs, k & mask)
                return k + 1, carry[1] - jnp.where(k == old, 0, weight)

            stop, left = lax.while_loop(lambda c: (c[1] >= 0) & (c[0] < size), take, (U32(0), left))
            return jnp.where(left < 0, stop - 1, old), left

        def search_all() -> Array:
            new, slack = walk(LIGHT, target - mass)
            light = target - mass - slack

            def again() -> Array:
                share = slack / (LIGHT * doc.coef_total - light)
                return walk(np.inf, share * (stay + mass + light))[0]

            return lax.cond(slack < 0, lambda: new, again)

        def choose(search: Any) -> Any:
            # All reads of the state before the move happen in here; see the rule in `native`.
            new = search() & mask
            theirs, mine = (
                get(doc.counts, k) + n + get(alpha, k) for k, n in ((new, 0), (old, -1))
            )
            odds = jnp.where(new == old, 1, theirs / mine)
            return old, get(doc.coefs, old), new, get(doc.coefs, new), odds

        left, left_coef, new, new_coef, odds = lax.cond(
            (target < mass) | (target < 0), lambda: choose(search_list), lambda: choose(search_all)
        )
        counts, coefs, total = add(add(doc.counts, left, -1), new, 1), doc.coefs, doc.coef_total
        for k, earlier in ((left & mask, left_coef), (new & mask, new_coef)):
            coefs, total = put(coefs, k, coef(counts, k)), total + (coef(counts, k) - earlier)
        moved = put(doc.moved, token - base, new)
        return _Document(token, moved, counts, coefs, total, multiply(doc.gain, odds))

    def document(d: Array, carry: Any) -> Any:
        begin, end = get(offsets, d), get(offsets, d + 1)

        def enter(token: Array, carry: Any) -> Any:
            topic = get(before, token)
            return put(carry[0], token - base, topic), add(carry[1], topic.astype(U32) & mask, 1)

        moved, counts = lax.fori_loop(begin, end, enter, (carry[0], jnp.zeros_like(alpha)))
        coefs = (counts + alpha) * topics.scales
        doc = lax.while_loop(
            lambda doc: doc.token + U32(1) < end,  # wraps round before the corpus's first token
            lambda doc: visit(end, doc),
            _Document(begin - 1, moved, counts, coefs, lane_sums(coefs).sum(), carry[1]),
        )
        return doc.moved, doc.gain

    moved, gain = lax.fori_loop(first, last, document, (jnp.zeros(room, before.dtype), ONE))
    return moved, log_of(gain)


compiled_move = Compiled(whole(_move))
"""``compiled_move(room, words, offsets, before, topics, alpha, at)`` returns the tokens' new
topics, and the change in the log probability of those under their prior.

`at` holds a key, the first document, the one after the last, and the number of topics.
"""
