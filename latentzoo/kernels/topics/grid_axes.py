"""The two axes of the grid: runs of documents, and blocks of words with their lists."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from latentzoo.kernels.threads import each
from latentzoo.kernels.topics.collapsed import STRIDE
from latentzoo.kernels.topics.token_layout import (
    WordBlocks,
    common_sizes,
    cut_documents,
    lay_out,
)
from latentzoo.kernels.topics.topic_lists import (
    Counts,
    Lists,
    Room,
    adopt_lists,
    count_documents,
    count_words,
    find_slots,
    joined,
    list_starts,
    stock_lists,
    trim,
    width_for,
)
from latentzoo.kernels.xla import aligned, pad, padded_size, scratch

T = TypeVar("T")
_LEAST_RUN = 2**11  # tokens; fewer are moved before another thread has woken


class Runs:
    """Documents in runs that have like numbers of tokens."""

    def __init__(self, offsets: np.ndarray, count: int, num_topics: int) -> None:
        self.spans = cut_documents(offsets, count)
        self._tokens = [slice(int(offsets[a]), int(offsets[b])) for a, b in self.spans]
        self._sizes = common_sizes([run.stop - run.start + STRIDE for run in self._tokens])
        self._bounds = pad(offsets)
        entries = np.append(0, np.cumsum(np.minimum(np.diff(offsets), num_topics)))
        self._rooms = (
            Room(padded_size(max(int(entries[b] - entries[a]) for a, b in self.spans) + 1)),
            Room(padded_size(max(b - a for a, b in self.spans))),
            Room(width_for(num_topics)),
        )

    def each(self, function: Callable[[int], T], count: int) -> list[T]:
        """Return ``function(n)`` for each number below `count`, on threads unless runs are tiny."""
        is_tiny = self._tokens[-1].stop < _LEAST_RUN * len(self.spans)
        return list(map(function, range(count))) if is_tiny else each(function, range(count))

    def split(self, topics: np.ndarray) -> list[np.ndarray]:
        """Return a padded copy of each run's part of the tokens' topics."""
        parts = [scratch(size, dtype=np.uint16) for size in self._sizes]
        for part, run in zip(parts, self._tokens, strict=True):
            part[: run.stop - run.start], part[run.stop - run.start :] = topics[run], 0
        return parts

    def join(self, parts: Sequence[Any], names: np.ndarray) -> np.ndarray:
        """Return ``names[topic]`` for each token of the corpus."""
        result = np.empty(self._tokens[-1].stop, names.dtype)
        for part, run in zip(parts, self._tokens, strict=True):
            result[run] = names[np.asarray(part)[: run.stop - run.start]]
        return result

    def count(self, parts: Sequence[Any]) -> Counts:
        """Return the document-topic counts."""

        def run(number: int) -> Counts:
            span, bounds = self.spans[number], aligned(self._bounds)
            table = count_documents(parts[number], bounds, np.array(span, np.uint32), *self._rooms)
            return trim(table, span[1] - span[0])

        return joined(self.each(run, len(parts)))


class Blocks:
    """A corpus's tokens by block of words, and the ways in and out of each block's lists."""

    def __init__(
        self, words: np.ndarray, offsets: np.ndarray, blocks: WordBlocks, num_topics: int
    ) -> None:
        frequencies = [blocks.frequency[span] for span in blocks.spans]
        cells = max(int(list_starts(own, num_topics)[-1]) for own in frequencies)
        if max(cells // 2, len(words)) >= 2**31:
            raise ValueError("a block would hold over 2 billion tokens or counts; use more blocks")
        entries = max(int(np.minimum(own, num_topics).sum()) for own in frequencies)
        self.layouts = lay_out(words, offsets, blocks, num_topics)
        self._sizes, self._entries = blocks.sizes, Room(padded_size(entries + 1))
        self._rooms = Room(padded_size(cells)), Room(width_for(num_topics))

    def stock(self, topics: np.ndarray, block: int) -> Lists:
        """Count a block's tokens, given the padded 16-bit topics of all the corpus's."""
        return stock_lists(topics, self.layouts[block], *self._rooms)

    def adopt(self, table: Counts, block: int, runs: Runs, topics: Sequence[Any]) -> Lists:
        """As `stock`, from the block's counts in a larger corpus that this one is a part of."""
        layout = self.layouts[block]
        sizes = self._entries, self._entries, len(layout.starts)
        padded = Counts(*(scratch(size, dtype=np.uint32) for size in sizes))
        for room, values in zip(padded, table, strict=True):
            room[: len(values)] = values
        slots, cells, totals = adopt_lists(layout, padded, *self._rooms)
        for span, own in zip(runs.spans, topics, strict=True):
            slots = find_slots(slots, cells, own, layout, np.array(span, np.uint32))
        return Lists(slots, cells, totals)

    def count(self, lists: Lists, block: int) -> Counts:
        """Return the word-topic counts of a block, in its own order of words."""
        layout = self.layouts[block]
        table = count_words(lists.cells, layout.starts, layout.vocab_size, self._entries)
        return trim(table, self._sizes[block])
