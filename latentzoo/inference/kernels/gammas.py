"""Draw the topics given the counts: a gamma variable for every word in every topic.

Marsaglia and Tsang's (2000) method accepts over 95% of its first attempts, which are made for all
cells at once in single precision. A rejected cell takes any other exact draw. Nothing is left out
or approximated, though a weight below 1e-38 rounds to zero.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.inference.kernels.given_topics import BLOCK, Topics, compiled_list
from latentzoo.inference.kernels.native import Compiled, pad, padded_size, scratch
from latentzoo.inference.kernels.streams import fold, halves
from latentzoo.inference.kernels.threads import each
from latentzoo.inference.kernels.topic_lists import Counts, Room, joined, width_for

F32 = np.float32
_BLOCK_CELLS = 2**17


def attempt(shapes: Array, key: Array) -> Array:
    """Return a gamma variable for each of a vector of shapes, or -1 where it was rejected."""
    cells = jnp.arange(len(shapes), dtype=np.uint64)
    (first, second), third = halves(fold(key, 2 * cells)), halves(fold(key, 2 * cells + 1))[0]
    small = shapes < 1
    d = shapes + jnp.where(small, F32(2 / 3), F32(-1 / 3))
    t = lax.erf_inv(2 * first - 1) * lax.rsqrt(4.5 * d)
    # In this form the terms of the usual test, which are as large as the shape, have cancelled.
    log_odds = 3 * d * (jnp.log1p(t) - t * (1 - t * (0.5 - t * F32(1 / 3))))
    shrink = jnp.where(small, jnp.exp(jnp.log1p(-third) / shapes), 1)
    return jnp.where(jnp.log(second) < log_odds, d * (1 + t) ** 3 * shrink, -1)


_attempt = Compiled(attempt)


def until_accepted(shapes: Array, key: Array) -> Array:
    """Return gamma variables by attempts alone, as suits a GPU."""

    def again(carry: Any) -> Any:
        number, values = carry
        return number + 1, jnp.where(values < 0, attempt(shapes, fold(key, number)), values)

    start = np.uint64(0), jnp.full_like(shapes, -1)
    return lax.while_loop(lambda carry: (carry[1] < 0).any(), again, start)[1]


def log_gamma_draws(rng: np.random.Generator, shape: np.ndarray) -> np.ndarray:
    """Draw logs of gamma variables, which themselves underflow when the shape is small."""
    with np.errstate(divide="ignore"):  # a shape of zero stands for an absent component
        return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


def empty_topics(totals: np.ndarray, vocab_size: int, eta: float, key: int) -> Any:
    """Return the topics whose gammas could all round to zero, and (word, topic) weights for them.

    Those are empty topics under a tiny prior. Their weights are drawn in logs.
    """
    (topics,) = np.nonzero(totals + vocab_size * eta < 1)
    if not len(topics):
        return topics, 0
    logs = log_gamma_draws(np.random.default_rng(key), np.full((vocab_size, len(topics)), eta))
    return topics, np.exp(logs - logs.max(axis=0)).astype(F32)


def draw_topics(by_word: Counts, totals: np.ndarray, eta: float, key: int) -> Topics:
    """Draw the topics from their Dirichlet distributions, in blocks of words."""
    size, vocab_size = len(totals), len(by_word.offsets) - 1
    step, gammas = max(1, _BLOCK_CELLS // size), scratch(padded_size(vocab_size * size), dtype=F32)
    step = min(step, 1 << (vocab_size - 1).bit_length())
    room = max(256, 1 << (step * size - 1).bit_length())
    rooms = [
        Room(x) for x in (padded_size(_most_pairs(step, size)), padded_size(step), width_for(size))
    ]
    empty, weights = empty_topics(totals, vocab_size, eta, key + 1)

    def block(first: int) -> tuple[np.ndarray, ...]:
        offsets, shapes = by_word.offsets[first : first + step + 1], scratch(room, dtype=F32)
        span, rows = slice(offsets[0], offsets[-1]), len(offsets) - 1
        cells = np.arange(0, rows * size, size).repeat(np.diff(offsets)) + by_word.topics[span]
        shapes[:], shapes[cells] = eta, by_word.counts[span] + eta
        rng, values = np.random.default_rng([key, first]), scratch(room, dtype=F32)
        values[:] = _attempt(shapes, rng.integers(2**64, dtype=np.uint64))
        (rejected,) = np.nonzero(values[: rows * size] < 0)
        values[rejected] = rng.standard_gamma(shapes[rejected])
        if len(empty):
            values[: rows * size].reshape(rows, size)[:, empty] = weights[first : first + step]
        gammas[first * size : (first + rows) * size] = values[: rows * size]
        listed = compiled_list(*rooms, values, np.array([rows, size], np.uint32))
        heads, pairs, sums = map(np.asarray, listed)
        return heads[: rows + 1], pairs[: heads[rows]], sums

    heads, lists, sums = zip(*each(block, range(0, vocab_size, step)), strict=True)
    pairs = scratch(padded_size(_most_pairs(vocab_size, size)), dtype=np.uint32)  # mostly untouched
    np.concatenate(lists, out=pairs[: sum(map(len, lists))])
    scales = np.sum(sums, axis=0)
    scales[:size] **= -1
    return Topics(gammas, pairs, pad(joined(heads)), scales)


def _most_pairs(num_words: int, num_topics: int) -> int:
    return 2 * (num_words * -(-num_topics // BLOCK) * BLOCK + 1)
