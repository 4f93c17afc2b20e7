"""Infer the topic proportions of new documents by Gibbs sampling, with the topics held fixed.

With the token itself taken out, topic ``k`` has weight ``(n_dk + alpha_k) topic_word[k, w]``. The
result averages these probabilities rather than the draws, which lowers the Monte Carlo error.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels.streams import fold, uniform
from latentzoo.kernels.threads import each
from latentzoo.kernels.topics.lanes import LANES, find_other, lane_sums, lane_total
from latentzoo.kernels.xla import (
    Compiled,
    add,
    get,
    get_run,
    padded_size,
    put,
    scratch,
    whole,
)

U32 = np.uint32
WARMUP, SWEEPS = 15, 60
_TOKENS, _RESULTS = 2**12, 2**14  # the most in one call, unless it has a single document


def _expected_counts(table: Array, alpha: Array, words: Array, docs: Array) -> Array:
    """Take `docs` as the number of documents, and then each one's offset and key."""
    width = len(alpha)

    def document(doc: Array, carry: Any) -> Any:
        begin, end = (get(docs, 2 * doc + n).astype(U32) for n in (1, 3))

        def sweep(index: Array, carry: Any) -> Any:
            key = fold(get(docs, 2 * doc + 2), index)

            def token(i: Array, carry: Any) -> Any:
                topics, numerators, expected = carry
                old = get(topics, i)
                numerators = add(numerators, old, -1)
                weights = numerators * get_run(table, get(words, i) * width, width)
                sums = lane_sums(weights)
                total = lane_total(sums)
                target = uniform(key, i - begin) * total - get(weights, old)
                new = lax.cond(
                    target < 0, lambda: old, lambda: find_other(weights, sums, target, old)
                )
                expected += weights * ((index >= WARMUP) / total)
                return put(topics, i, new), add(numerators, new, 1), expected

            return lax.fori_loop(begin, end, token, carry)

        start = carry[0], alpha, jnp.zeros(width)
        topics, _, expected = lax.fori_loop(U32(0), U32(SWEEPS), sweep, start)
        return topics, put(carry[1], doc, expected * (1 / (SWEEPS - WARMUP)))

    # Tokens begin in the last column, which has zero weight, so the first sweep places them.
    start = jnp.full(len(words), width - 1, U32), jnp.zeros((len(docs) // 2 - 1, width))
    return lax.fori_loop(U32(0), docs[0].astype(U32), document, start)[1]


compiled_fold_in = Compiled(whole(_expected_counts))


def _roomy(size: int, *usual: int) -> int:
    """Round a length far up. Memory that is not written costs nothing, unlike a compilation."""
    return next((room for room in usual if size <= room), padded_size(size))


def _batches(offsets: np.ndarray, most: int) -> list[slice]:
    batches, first = [], 0
    while first < len(offsets) - 1:
        fitting = int(offsets.searchsorted(offsets[first] + _TOKENS, "right")) - 1
        batches.append(slice(first, first := max(first + 1, min(first + most, fitting))))
    return batches


def fold_in(
    topic_word: np.ndarray,
    alpha: np.ndarray,
    words: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
) -> np.ndarray:
    """Return each document's posterior mean topic proportions, shape (doc, topic).

    A document's result depends only on its own tokens and its own key.
    """
    size, (used, columns) = len(alpha), np.unique(words, return_inverse=True)
    width = (size // LANES + 1) * LANES if size >= LANES else 1 << size.bit_length()
    table, prior = scratch(_roomy(len(used) * width, 2**18, 2**25)), np.zeros(width)
    rows = table[: len(used) * width].reshape(-1, width)
    rows[:, :size], rows[:, size:], prior[:size] = topic_word.T[used], 0, alpha
    room = _roomy(int(np.diff(offsets).max(initial=0)), _TOKENS, 2**17)
    counts, most = np.empty((len(keys), size)), min(256, _RESULTS // width)

    def run(batch: slice) -> None:
        bounds = offsets[batch.start : batch.stop + 1]
        tokens, count = scratch(room, dtype=U32), len(bounds) - 1
        tokens[: bounds[-1] - bounds[0]] = columns[bounds[0] : bounds[-1]]
        docs = np.full(2 * most + 2, count, np.uint64)
        docs[1::2][: count + 1], docs[2::2][:count] = bounds - bounds[0], keys[batch]
        counts[batch] = np.asarray(compiled_fold_in(table, prior, tokens, docs))[:count, :size]

    each(run, _batches(offsets, most))
    counts += alpha
    return counts / counts.sum(axis=1, keepdims=True)
