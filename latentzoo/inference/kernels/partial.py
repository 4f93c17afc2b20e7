"""Partially collapsed Gibbs (Magnusson, Jonsson, Villani and Broman, 2018) on CPU threads.

A sweep draws the topics given the counts. Documents are then independent, and a token's topic ``k``
has weight ``topic_word[k, w] (n_dk + alpha_k)``, with the token itself taken out of the counts.
Drawing the topics, moving the tokens and counting them again each run in blocks. A random number
belongs to its token or its block of words, so the number of threads changes nothing.
"""

import itertools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from scipy import sparse
from scipy.special import gammaln

from latentzoo.inference.kernels.gammas import draw_topics
from latentzoo.inference.kernels.given_topics import Topics, compiled_move
from latentzoo.inference.kernels.native import (
    Compiled,
    aligned,
    get,
    pad,
    padded_size,
    scratch,
    whole,
)
from latentzoo.inference.kernels.streams import fold
from latentzoo.inference.kernels.threads import each
from latentzoo.inference.kernels.topic_lists import (
    Counts,
    Room,
    frequency_ranks,
    joined,
    sweep_order,
    tally,
    trim,
    width_for,
)

U32 = np.uint32


def _count(
    rooms: tuple[Room, Room, Room], tokens: Any, offsets: Array, topics: Array, at: Array
) -> Counts:
    def topic_of(i: Array) -> Array:
        return get(topics, i if tokens is None else get(tokens, i)).astype(U32)

    return tally(topic_of, offsets, at[0], at[1], *rooms)


compiled_count = Compiled(whole(_count))


def _spans(offsets: np.ndarray) -> list[tuple[int, int]]:
    """Cut items into about 48 runs with like numbers of tokens, or fewer if they would be short."""
    size = min(max(2**15, int(offsets[-1]) // 48), 2**19)
    cuts = offsets.searchsorted(np.arange(size, offsets[-1], size))
    return list(itertools.pairwise(np.unique([0, *cuts, len(offsets) - 1]).tolist()))


class _Grouping:
    """Tokens by document or by word, in blocks."""

    def __init__(self, offsets: np.ndarray, tokens: np.ndarray | None, num_topics: int) -> None:
        self.offsets, self.spans = pad(offsets), _spans(offsets)
        self._tokens = None if tokens is None else pad(tokens)
        entries = np.append(0, np.cumsum(np.minimum(np.diff(offsets), num_topics)))
        self._rooms = (
            Room(padded_size(max(int(entries[b] - entries[a]) for a, b in self.spans) + 1)),
            Room(padded_size(max(b - a for a, b in self.spans))),
            Room(width_for(num_topics)),
        )

    def count(self, topics: np.ndarray) -> Counts:
        arrays = jax.tree.map(aligned, (self._tokens, self.offsets, topics))

        def block(span: tuple[int, int]) -> Counts:
            return trim(
                compiled_count(self._rooms, *arrays, np.array(span, U32)), span[1] - span[0]
            )

        counts, labels, offsets = zip(*each(block, self.spans), strict=True)
        return Counts(np.concatenate(counts), np.concatenate(labels), joined(offsets))


class Words(NamedTuple):
    """The word-topic counts, and what their probability depends on."""

    counts: Counts
    totals: np.ndarray
    levels: np.ndarray  # the distinct counts
    cells: np.ndarray  # how many have each

    @classmethod
    def of(cls, by_word: Counts, num_topics: int) -> "Words":
        """Summarise the counts."""
        totals = np.bincount(by_word.topics, by_word.counts, num_topics)
        return cls(by_word, totals, *np.unique(by_word.counts, return_counts=True))

    def log_probability(self, eta: float) -> float:
        """Return the words' log probability given their topics, up to a constant."""
        each_cell = self.cells @ (gammaln(self.levels + eta) - gammaln(eta))
        return each_cell - gammaln(self.totals + (len(self.counts.offsets) - 1) * eta).sum()


class Assigned(NamedTuple):
    """The assignment of tokens to topics."""

    topics: np.ndarray  # (token,) padded, with any fixed tokens last
    words: Words

    @property
    def totals(self) -> np.ndarray:
        """The number of tokens in each topic."""
        return self.words.totals


def sweep_keys(key: int, sweep: int) -> list[int]:
    """Return the keys of a sweep's topics and of its tokens."""
    return fold(fold(np.uint64(key), np.array([sweep])), np.arange(2)).tolist()


class Blocks:
    """A corpus in blocks of documents and of words. It is made and used as `Collapsed` is."""

    def __init__(
        self,
        words: np.ndarray,
        offsets: np.ndarray,
        vocab_size: int,
        num_topics: int,
        fixed: np.ndarray,
    ) -> None:
        self._num_tokens, self._num_topics, self._fixed = len(words), num_topics, fixed[1]
        ranks = frequency_ranks(np.bincount(words, minlength=vocab_size))[1]
        order, self._places = sweep_order(ranks[words], offsets, vocab_size)
        words = np.concatenate([words[order], fixed[0]], dtype=np.int32)
        if vocab_size * (num_topics + 4) >= 2**30:
            raise ValueError("method 'partial' holds every word in every topic, up to a billion")
        places = np.arange(len(words), dtype=U32), words, np.array([0, len(words)], np.int32)
        by_word = sparse.csr_array(places, (1, vocab_size)).tocsc()  # a counting sort
        self._docs = _Grouping(offsets, None, num_topics)
        self._by_word = _Grouping(by_word.indptr, by_word.data, num_topics)
        self._words, self._type = pad(words), np.min_scalar_type(num_topics - 1)
        self._room = Room(
            padded_size(max(int(offsets[b] - offsets[a]) for a, b in self._docs.spans))
        )

    def __sizeof__(self) -> int:
        return 3 * self._words.nbytes  # by which Dask judges what moving it would cost

    def _counted(self, topics: np.ndarray) -> Assigned:
        return Assigned(topics, Words.of(self._by_word.count(topics), self._num_topics))

    def stock(self, topics: np.ndarray) -> Assigned:
        """Take each token's topic, in corpus order."""
        every = pad(
            np.concatenate([topics, self._fixed], dtype=self._type, casting="unsafe"), self._type
        )
        every[self._places] = topics
        return self._counted(every)

    def topics(self, assigned: Assigned, names: np.ndarray) -> np.ndarray:
        """Return ``names[topic]`` for each token."""
        result = np.empty(self._num_tokens, names.dtype)
        parts = [slice(start, start + 2**17) for start in range(0, len(result), 2**17)]
        each(
            lambda part: names.take(assigned.topics.take(self._places[part]), out=result[part]),
            parts,
        )
        return result

    def counts(self, assigned: Assigned) -> tuple[Counts, Counts]:
        """Return the document-topic and the word-topic counts."""
        return self._docs.count(assigned.topics), assigned.words.counts

    def move(
        self, assigned: Assigned, drawn: Topics, alpha: np.ndarray, key: int
    ) -> tuple[Assigned, float]:
        """Resample every token given what `draw_topics` returned.

        Also returns the change in the log probability of the assignments under their prior.
        """
        priors = np.zeros(width_for(len(alpha)))
        priors[: len(alpha)] = alpha
        offsets, topics = self._docs.offsets, scratch(len(assigned.topics), dtype=self._type)
        topics[self._num_tokens :] = assigned.topics[self._num_tokens :]
        fixed = self._room, *map(aligned, (self._words, offsets, assigned.topics)), drawn, priors

        def block(span: tuple[int, int]) -> float:
            moved, gain = compiled_move(*fixed, np.array([key, *span, len(alpha)], np.uint64))
            own = topics[offsets[span[0]] : offsets[span[1]]]
            own[:] = np.asarray(moved)[: len(own)]
            return float(gain)

        gain = sum(each(block, self._docs.spans))
        return self._counted(topics), gain

    def sweeps(
        self,
        assigned: Assigned,
        alpha: np.ndarray,
        eta: float,
        log_joint: float,
        key: int,
        numbers: range,
    ) -> tuple[Assigned, float]:
        """Run these sweeps. Returns the result, and `log_joint` plus its change."""
        for number in numbers:
            before, (for_topics, for_tokens) = assigned.words, sweep_keys(key, number)
            drawn = draw_topics(before.counts, before.totals, eta, for_topics)
            assigned, gain = self.move(assigned, drawn, alpha, for_tokens)
            log_joint += gain + assigned.words.log_probability(eta) - before.log_probability(eta)
        return assigned, log_joint
