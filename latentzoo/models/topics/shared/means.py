"""Running means of the parameters that collapsed Gibbs integrates out, under steady labels."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from latentzoo.kernels.topics.topic_lists import Counts

_PIECE = 2**14  # rows at a time, so that temporaries stay small


def _add_scaled(
    total: np.ndarray, table: Counts, names: np.ndarray, by_row: np.ndarray, by_topic: np.ndarray
) -> None:
    """Add each count, times its row's and its topic's scale, under the topic's name."""
    for first in range(0, len(total), _PIECE):
        part, offsets = total[first : first + _PIECE], table.offsets[first : first + _PIECE + 1]
        counts, topics = (x[offsets[0] : offsets[-1]] for x in table[:2])
        rows = np.repeat(np.arange(len(part)), np.diff(offsets))
        values = counts * (by_row[first:].take(rows) * by_topic.take(topics))
        np.add.at(
            part.reshape(-1), rows * len(names) + names.take(topics), values.astype(part.dtype)
        )


@dataclass
class RunningMeans:
    """Sums of conditional means, in reported topics: a sparse part from counts, and the prior's."""

    order: np.ndarray  # the sampler's topic for each reported topic
    word_sum: np.ndarray  # (word, topic); also the reference that `order` is matched to
    word_prior_sum: np.ndarray  # (topic,)
    doc_sum: np.ndarray  # (doc, topic)
    doc_prior_sum: np.ndarray  # (distinct document length, topic)
    num_summed: int = 0
    last_summed: int = 0  # the sweep

    @classmethod
    def blank(cls, size: int, vocab_size: int, lengths: "Lengths") -> "RunningMeans":
        """Return sums of nothing."""
        num_docs = len(lengths.of_doc)
        dtype = np.float32 if size * (vocab_size + num_docs) > 2**20 else np.float64
        return cls(
            order=np.arange(size),
            word_sum=np.zeros((vocab_size, size), dtype),
            word_prior_sum=np.zeros(size),
            doc_sum=np.zeros((num_docs, size), dtype),
            doc_prior_sum=np.zeros((len(lengths.distinct), size)),
        )

    def widened(self, size: int) -> "RunningMeans":
        """Return the sums with more topics, which have been empty so far."""
        more, uniform = size - len(self.order), self.num_summed / len(self.word_sum)
        tables: Any = {
            name: np.pad(getattr(self, name), [(0, 0), (0, more)])
            for name in ("word_sum", "doc_sum", "doc_prior_sum")
        }
        return dataclasses.replace(
            self,
            order=np.append(self.order, np.arange(len(self.order), size)),
            word_prior_sum=np.append(self.word_prior_sum, np.full(more, uniform)),
            **tables,
        )

    def affinity(self, by_word: Counts, scale: np.ndarray) -> np.ndarray:
        """Return the (reported, sampler's) inner products with the counts times their `scale`."""
        part = (by_word.counts * scale.take(by_word.topics)).astype(self.word_sum.dtype)
        current = sparse.csc_array((part, *by_word[1:]), shape=self.word_sum.shape[::-1])
        return (current @ self.word_sum).T

    def add(
        self,
        counts: tuple[Counts, Counts],
        totals: np.ndarray,
        alpha: np.ndarray,
        eta: float,
        lengths: "Lengths",
    ) -> None:
        """Add the means given these counts and priors, which are in the sampler's topics."""
        (by_doc, by_word), (vocab_size, size) = counts, self.word_sum.shape
        word_scale, doc_scale = (
            1 / (totals + vocab_size * eta),
            1 / (lengths.distinct + alpha.sum()),
        )
        reported = np.argsort(self.order)
        _add_scaled(self.word_sum, by_word, reported, np.ones(vocab_size), word_scale)
        _add_scaled(self.doc_sum, by_doc, reported, doc_scale[lengths.of_doc], np.ones(size))
        self.word_prior_sum += eta * word_scale[self.order]
        self.doc_prior_sum += doc_scale[:, None] * alpha[self.order]
        self.num_summed += 1

    def result(self, lengths: "Lengths") -> dict[str, np.ndarray]:
        """Return the means of `topic_word` and `doc_topic`."""
        dtype = self.word_sum.dtype
        topic_word = self.word_sum + self.word_prior_sum.astype(dtype)
        doc_topic = self.doc_prior_sum.astype(dtype)[lengths.of_doc]
        doc_topic += self.doc_sum
        topic_word /= self.num_summed
        doc_topic /= self.num_summed
        return {"topic_word": topic_word.T, "doc_topic": doc_topic}


class Lengths:
    """The `distinct` lengths of documents, and which of them is that `of_doc`."""

    def __init__(self, lengths: np.ndarray) -> None:
        self.each = lengths
        self.distinct, self.of_doc = np.unique(lengths, return_inverse=True)
