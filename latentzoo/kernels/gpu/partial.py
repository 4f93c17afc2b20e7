"""Partially collapsed Gibbs (Magnusson, Jonsson, Villani and Broman, 2018) on the device.

A sweep draws the topics given the counts. Documents are then independent, and a token's topic ``k``
has weight ``topic_word[k, w] (n_dk + alpha_k)``, with the token itself taken out of the counts.
Documents lie end to end in lanes, and each step moves one token of every lane. The token's topic is
the winner of a race, in which each topic takes an exponential time divided by its weight.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import gammaln
from scipy import sparse

from latentzoo.kernels import gpu
from latentzoo.kernels.streams import fold, halves
from latentzoo.kernels.topics import gammas
from latentzoo.kernels.topics.topic_lists import Counts

I32, F32 = np.int32, np.float32
_LANES = 2**16  # enough work in a step to hide the time that its kernels take to start


class _Corpus(NamedTuple):
    words: Any
    docs: Any
    lanes: Any  # (lane + 1,) offsets
    fixed: Any  # (2, token) words and topics


class Resident(NamedTuple):
    """The assignment of tokens to topics, on the device."""

    topics: Any
    by_doc: Any  # (doc, topic)
    by_word: Any  # (word, topic)

    @property
    def totals(self) -> np.ndarray:
        """The number of tokens in each topic."""
        return np.asarray(self.by_word.sum(axis=0), float)


def _tally(num_items: int, size: int, items: Array, topics: Array) -> Array:
    return jnp.zeros((num_items, size), I32).at[items, topics].add(1)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _stock(num_docs: int, vocab_size: int, size: int, corpus: _Corpus, topics: Array) -> Resident:
    by_word = _tally(vocab_size, size, corpus.words, topics).at[tuple(corpus.fixed)].add(1)
    return Resident(topics, _tally(num_docs, size, corpus.docs, topics), by_word)


@jax.jit
def _draw(by_word: Array, eta: Array, key: Array) -> Array:
    shapes = (by_word + eta).astype(F32)
    return gammas.until_accepted(shapes.ravel(), key).reshape(shapes.shape)


def _log_probability(state: Resident, alpha: Array, eta: Array) -> Array:
    """Return the log joint, up to a constant."""
    docs, words = (
        jnp.where(counts > 0, gammaln(counts + prior) - gammaln(prior), 0).sum()
        for counts, prior in ((state.by_doc, alpha), (state.by_word, eta))
    )
    return docs + words - gammaln(state.by_word.sum(axis=0) + len(state.by_word) * eta).sum()


@functools.partial(jax.jit, donate_argnums=0)
def _move(
    state: Resident, corpus: _Corpus, weights: Array, alpha: Array, eta: Array, key: Array
) -> tuple[Resident, Array]:
    (num_docs, size), before = state.by_doc.shape, _log_probability(state, alpha, eta)
    topic_word, numbers = weights / weights.sum(axis=0), jnp.arange(size, dtype=I32)
    starts, ends = corpus.lanes[:-1], corpus.lanes[1:]

    def step(t: Array, carry: Any) -> Any:
        topics, by_doc = carry
        live, token = starts + t < ends, jnp.minimum(starts + t, ends - 1)
        doc, old = corpus.docs[token], topics[token].astype(I32)
        counts = (by_doc[doc] - (numbers == old[:, None])).astype(F32)
        cells = token.astype(np.uint64)[:, None] * np.uint64(size) + numbers.astype(np.uint64)
        times = -jnp.log1p(-halves(fold(key, cells))[1])
        speeds = topic_word[corpus.words[token]] * (counts + alpha.astype(F32)) / times
        # If every weight has rounded to zero, the token stays.
        new = lax.argmax(jnp.where((speeds > 0) | (numbers == old[:, None]), speeds, -1), 1, I32)
        new = jnp.where(live, new, old)
        docs, change = jnp.tile(doc, 2), jnp.repeat(jnp.array([-1, 1], I32), len(doc))
        by_doc = by_doc.at[docs, jnp.append(old, new)].add(change)
        return topics.at[token].set(new.astype(topics.dtype), unique_indices=True), by_doc

    topics, by_doc = lax.fori_loop(I32(0), (ends - starts).max(), step, state[:2])
    after = _stock(num_docs, len(weights), size, corpus, topics)._replace(by_doc=by_doc)
    return after, _log_probability(after, alpha, eta) - before


def _sparse(table: Array) -> Counts:
    matrix = sparse.csr_array(np.asarray(table))
    return Counts(matrix.data, matrix.indices, matrix.indptr)


class Lanes:
    """A corpus on the device. It is made and used as `grid.Grid` is."""

    def __init__(
        self,
        words: np.ndarray,
        offsets: np.ndarray,
        vocab_size: int,
        num_topics: int,
        fixed: np.ndarray,
    ) -> None:
        docs = np.repeat(np.arange(len(offsets) - 1, dtype=I32), np.diff(offsets))
        arrays = words, docs, gpu.lanes(offsets, _LANES), fixed
        self._corpus = _Corpus(*(jnp.asarray(array, I32) for array in arrays))
        self._shape = len(offsets) - 1, vocab_size, num_topics

    def stock(self, topics: np.ndarray) -> Resident:
        """Take each token's topic."""
        labels = topics.astype(np.min_scalar_type(self._shape[2] - 1))
        return _stock(*self._shape, self._corpus, labels)

    def topics(self, state: Resident, names: np.ndarray) -> np.ndarray:
        """Return ``names[topic]`` for each token."""
        return np.array(jnp.asarray(names)[state.topics], names.dtype)

    def counts(self, state: Resident) -> tuple[Counts, Counts]:
        """Return the document-topic and the word-topic counts."""
        return _sparse(state.by_doc), _sparse(state.by_word)

    def sweeps(
        self,
        state: Resident,
        alpha: np.ndarray,
        eta: float,
        log_joint: float,
        key: int,
        numbers: range,
    ) -> tuple[Resident, float]:
        """Run the sweeps with these numbers. `state` is consumed."""
        for number in numbers:
            own_key = fold(np.uint64(key), np.array([number]))
            for_topics, for_tokens = fold(own_key, np.arange(2)).tolist()
            empty, drawn = gammas.empty_topics(state.totals, self._shape[1], eta, for_topics)
            with jax.enable_x64(True):
                weights = _draw(state.by_word, eta, np.uint64(for_topics))
                weights = weights.at[:, empty].set(drawn) if len(empty) else weights
                state, gain = _move(state, self._corpus, weights, alpha, eta, np.uint64(for_tokens))
                log_joint += float(gain)
        return state, log_joint
