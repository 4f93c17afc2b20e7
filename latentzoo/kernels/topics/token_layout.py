"""Cut a corpus into blocks of words and of documents, and put its tokens in sweep order."""

import heapq
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from latentzoo.kernels.topics.topic_lists import Layout, list_starts
from latentzoo.kernels.xla import pad, padded_size, scratch, to_device

U32 = np.uint32
_CHUNK = 2**20  # tokens that are sorted at a time, which bounds the memory for it
_WEIGHED = 256  # words for each block that are dealt one at a time; the rest are too rare to matter


class WordBlocks(NamedTuple):
    """A partition of the vocabulary. Each block lists its words from the commonest down."""

    words: np.ndarray  # (word,) block after block
    frequency: np.ndarray  # (word,) of each of those
    offsets: np.ndarray  # (block + 1,)

    @classmethod
    def deal(cls, frequency: np.ndarray, blocks: int) -> "WordBlocks":
        """Give the blocks like numbers of tokens. There are no more blocks than words.

        >>> WordBlocks.deal(np.array([1, 6, 2, 3]), 2).words
        array([1, 3, 2, 0])
        """
        words, blocks = np.argsort(-frequency, kind="stable"), min(blocks, len(frequency))
        turn, block = np.divmod(np.arange(len(words)), blocks)
        block = np.where(turn % 2, blocks - 1 - block, block)  # to and fro
        loads = [(0, 0, number) for number in range(blocks)]
        for rank, count in enumerate(frequency[words[: _WEIGHED * blocks]].tolist()):
            tokens, size, block[rank] = lightest = loads[0]
            heapq.heapreplace(loads, (tokens + count, size + 1, lightest[2]))
        words = words[np.argsort(block, kind="stable")]
        return cls(words, frequency[words], np.append(0, np.cumsum(np.bincount(block))))

    @property
    def sizes(self) -> np.ndarray:
        """The number of words in each block."""
        return np.diff(self.offsets)

    @property
    def spans(self) -> list[slice]:
        """The part of `words` that each block has."""
        return list(itertools.starmap(slice, itertools.pairwise(self.offsets.tolist())))

    @property
    def positions(self) -> np.ndarray:
        """Where each word of the vocabulary is in `words`."""
        positions = np.empty(len(self.words), np.int32)
        positions[self.words] = np.arange(len(self.words))
        return positions


def word_frequency(words: np.ndarray, vocab_size: int) -> np.ndarray:
    """Count each word's tokens, without the 64-bit copy of them all that one `bincount` makes."""
    step, total = max(_CHUNK, vocab_size), np.zeros(vocab_size, np.int64)
    for start in range(0, len(words), step):
        total += np.bincount(words[start : start + step], minlength=vocab_size)
    return total


def cut_documents(offsets: np.ndarray, blocks: int) -> list[tuple[int, int]]:
    """Return the first and after-last documents of runs that have like numbers of tokens.

    >>> cut_documents(np.array([0, 4, 5, 8, 8]), 2)
    [(0, 1), (1, 4)]
    """
    cuts = offsets.searchsorted(np.arange(1, blocks) * int(offsets[-1]) // blocks)
    return list(itertools.pairwise([0, *cuts.tolist(), len(offsets) - 1]))


def common_sizes(sizes: Sequence[int]) -> list[int]:
    """Pad some lengths to as few as at most doubles each, since every length costs a compilation.

    >>> common_sizes([5000, 9000, 100_000])
    [16384, 16384, 131072]
    """
    rooms, room = {}, 0
    for size in sorted(map(padded_size, sizes), reverse=True):
        rooms[size] = room = room if size <= room <= 2 * size else size
    return [rooms[padded_size(size)] for size in sizes]


def lay_out(
    words: np.ndarray, offsets: np.ndarray, blocks: WordBlocks, num_topics: int
) -> list[Layout]:
    """Return each block's layout.

    Frequent words come first, in memory and within each document: their lists share cache lines,
    and neighbouring tokens have lists of like length, which the branch predictor learns.
    """
    num_docs, vocab_size, spans = len(offsets) - 1, len(blocks.words), blocks.spans
    own = np.add.reduceat(word_frequency(words, vocab_size)[blocks.words], blocks.offsets[:-1])
    place_type = np.uint16 if np.diff(offsets).max(initial=0) <= 2**16 else U32

    def blanks(sizes: list[int], dtype: Any) -> list[np.ndarray]:
        return [scratch(size, dtype=dtype) for size in common_sizes(sizes)]

    heads, places = blanks(own.tolist(), U32), blanks(own.tolist(), place_type)
    ends, starts = blanks([num_docs + 1] * len(own), U32), blanks((blocks.sizes + 1).tolist(), U32)
    for p, span in enumerate(spans):
        ends[p][0] = 0
        starts[p][: span.stop - span.start + 1] = list_starts(blocks.frequency[span], num_topics)

    positions = blocks.positions
    for first, last in cut_documents(offsets, 1 + len(words) // max(_CHUNK, vocab_size)):
        bounds = (offsets[first : last + 1] - offsets[first]).astype(np.int32)
        within = np.arange(bounds[-1], dtype=np.int32) - np.repeat(bounds[:-1], np.diff(bounds))
        tokens = within.astype(place_type), positions[words[offsets[first] : offsets[last]]], bounds
        by_word = sparse.csr_array(tokens, (last - first, vocab_size)).tocsc()  # a counting sort
        for p, span in enumerate(spans):
            by_doc = (by_word[:, span] if len(spans) > 1 else by_word).tocsr()  # and another
            done = int(ends[p][first])
            ends[p][first : last + 1] = done + by_doc.indptr
            heads[p][done : done + by_doc.nnz] = starts[p][by_doc.indices]
            places[p][done : done + by_doc.nnz] = by_doc.data

    shared = to_device(pad(offsets))
    return [
        to_device(Layout(heads[p], places[p], ends[p], starts[p], shared, U32(num_docs), U32(size)))
        for p, size in enumerate(blocks.sizes)
    ]
