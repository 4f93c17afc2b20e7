"""Infer the topic proportions of new documents by Gibbs sampling, with the topics held fixed."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.inference.kernels.lanes import LANES, find_other, lane_sums
from latentzoo.inference.kernels.native import (
    Compiled,
    add,
    get,
    get_run,
    pad,
    put,
    whole,
)
from latentzoo.inference.kernels.streams import fold, uniform

U32 = np.uint32
WARMUP, SWEEPS = 15, 60


def _expected_counts(
    table: Array, alpha: Array, words: Array, offsets: Array, keys: Array, num_docs: Array
) -> Array:
    width = len(alpha)

    def document(doc: Array, carry: Any) -> Any:
        begin, end = get(offsets, doc), get(offsets, doc + 1)

        def sweep(index: Array, carry: Any) -> Any:
            key = fold(get(keys, doc), index)

            def token(i: Array, carry: Any) -> Any:
                topics, numerators, expected = carry
                old = get(topics, i)
                numerators = add(numerators, old, -1)
                weights = numerators * get_run(table, get(words, i) * width, width)
                sums = lane_sums(weights)
                total = sums.sum()
                target = uniform(key, i - begin) * total - get(weights, old)
                new = lax.cond(
                    target < 0, lambda: old, lambda: find_other(weights, sums, target, old)
                )
                # Averaging the probabilities rather than the draws lowers the Monte Carlo error.
                expected += weights * ((index >= WARMUP) / total)
                return put(topics, i, new), add(numerators, new, 1), expected

            return lax.fori_loop(begin, end, token, carry)

        start = carry[0], alpha, jnp.zeros(width)
        topics, _, expected = lax.fori_loop(U32(0), U32(SWEEPS), sweep, start)
        return topics, put(carry[1], doc, expected * (1 / (SWEEPS - WARMUP)))

    # Tokens begin in the last column, which has zero weight, so the first sweep places them.
    start = jnp.full(len(words), width - 1, U32), jnp.zeros((len(keys), width))
    return lax.fori_loop(U32(0), num_docs, document, start)[1]


compiled_fold_in = Compiled(whole(_expected_counts))
_BATCH = 4095  # documents to a call, which fixes the shapes that depend on their number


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
    num_topics = len(alpha)
    width = (num_topics // LANES + 1) * LANES
    used, columns = np.unique(words, return_inverse=True)
    table = np.zeros((len(used), width))
    table[:, :num_topics] = topic_word[:, used].T
    shared = pad(table.ravel(), np.float64), np.append(alpha, np.zeros(width - num_topics))

    counts = np.empty((len(keys), num_topics))
    for first in range(0, len(keys), _BATCH):
        batch, bounds = keys[first : first + _BATCH], offsets[first : first + _BATCH + 1]
        tokens = pad(columns[bounds[0] : bounds[-1]]), pad(bounds - bounds[0])
        batch_keys = np.pad(batch, (0, (16 if len(keys) <= 16 else _BATCH) - len(batch)))
        result = compiled_fold_in(*shared, *tokens, batch_keys, U32(len(batch)))
        counts[first : first + _BATCH] = np.asarray(result)[: len(batch), :num_topics]
    counts += alpha
    return counts / counts.sum(axis=1, keepdims=True)
