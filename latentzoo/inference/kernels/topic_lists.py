"""The sparse word-topic counts that collapsed Gibbs works on, and ways in and out of them.

Each word owns a list in one flat ``cells`` array: a header holding the position where the list
ends, then a (topic, count) pair for each topic the word uses, then zero-count padding. A token
does not store its topic but its *slot*, the position of its pair, which gives topic and count in
one read. Slots stay put during a sweep, so a pair whose count falls to zero remains as a hole.
`tidy` closes the holes between sweeps.
"""

import copyreg
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import sparse

from latentzoo.inference.kernels.lanes import LANES
from latentzoo.inference.kernels.native import (
    Compiled,
    add,
    get,
    pad,
    padded_size,
    put,
    to_device,
    whole,
)

U32, U64 = np.uint32, np.uint64
BLOCK = 6  # pairs read at a time; lists are padded so that a block never reaches the next list
TOPIC_BITS = U32(0xFFFF)  # the rest of a pair's first field is the forwarding note left by `tidy`


class Layout(NamedTuple):
    """What stays constant for a corpus. Tokens are in sweep order, arrays are padded."""

    heads: Any  # (token,) position of the header of the token's word
    places: Any  # (token,) sweep position of each token of the corpus
    offsets: Any  # (doc + 2,) where each document's tokens begin, and then the fixed ones
    starts: Any  # (word,) position of each word's header
    num_docs: Any
    vocab_size: Any


class Lists(NamedTuple):
    """The assignment of tokens to topics."""

    slots: Any  # (token,)
    cells: Any
    totals: Any  # (width,) tokens in each topic, as float64


class Counts(NamedTuple):
    """Non-zero counts by item (document or word) and topic, in compressed sparse rows."""

    counts: Any
    topics: Any
    offsets: Any


def _restore(kind: type, arrays: tuple[np.ndarray, ...]) -> Any:
    return to_device(kind(*arrays))


# Sent to another process as they are, JAX arrays would arrive on the default device, in 32 bits.
for _kind in (Layout, Lists):
    copyreg.pickle(_kind, lambda arrays: (_restore, (type(arrays), jax.device_get(tuple(arrays)))))


def width_for(num_topics: int) -> int:
    """Return the length of per-topic vectors: a power of two, so that a mask keeps indices in."""
    return max(LANES, 1 << (num_topics - 1).bit_length())


def frequency_ranks(frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the words from the commonest down, and each word's place among them."""
    words = np.argsort(-frequency, kind="stable")
    return words, np.argsort(words).astype(np.int32)


def sweep_order(ranks: np.ndarray, offsets: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort each document's tokens by rank. Returns them in that order, and each one's place."""
    numbers = np.arange(len(ranks), dtype=U32)
    matrix = sparse.csr_array((numbers, ranks, offsets.astype(np.int32)), (len(offsets) - 1, size))
    order, places = matrix.tocsc().tocsr().data, np.empty_like(numbers)  # two counting sorts
    places[order] = numbers
    return order, places


class Shelf:
    """Lays a corpus out for the kernel, and converts between topics and `Lists`.

    Parameters
    ----------
    words : ndarray, shape (token,)
        Word ids, document after document.
    offsets : ndarray, shape (doc + 1,)
    vocab_size, num_topics : int
    fixed : ndarray, shape (2, token), optional
        The words and topics of tokens that are in no document and never move. They add whole
        numbers to the prior of some words in some topics, and are among the word-topic counts.
    """

    def __init__(
        self,
        words: np.ndarray,
        offsets: np.ndarray,
        vocab_size: int,
        num_topics: int,
        fixed: np.ndarray | None = None,
    ) -> None:
        self._num_tokens, self._num_topics = len(words), num_topics
        self._shape = len(offsets) - 1, vocab_size
        pairs = np.zeros((2, 0), np.int32) if fixed is None else fixed
        extra, self._fixed = pairs[0], pairs[1]
        words = np.concatenate([words, extra], dtype=np.int32) if len(extra) else words
        offsets = np.append(offsets, len(words))
        lengths, frequency = np.diff(offsets), np.bincount(words, minlength=vocab_size)

        # Frequent words first, in memory and within each document: their lists share cache lines,
        # and neighbouring tokens have lists of like length, which the branch predictor learns.
        by_frequency, rank = frequency_ranks(frequency)
        order, places = sweep_order(rank[words], offsets, vocab_size)

        # A list begins a sweep with at most a pair a token, and each token appends at most one.
        room = 1 + 2 * (np.minimum(2 * frequency, num_topics) + BLOCK - 1)
        starts = (np.cumsum(room[by_frequency]) - room[by_frequency])[rank].astype(U32)
        self._num_cells = int(room.sum())
        self._most_entries = [
            padded_size(int(np.minimum(sizes, num_topics).sum()) + 1)
            for sizes in (lengths, frequency)
        ]
        heads = starts[words[order]]
        arrays = map(pad, (heads, places, offsets, starts))
        self.layout = to_device(Layout(*arrays, *map(U32, self._shape)))

    def stock(self, topics: np.ndarray) -> Lists:
        """Build lists from each token's topic, given in corpus order."""
        sizes = Room(padded_size(self._num_cells)), Room(width_for(self._num_topics))
        topics = np.concatenate([topics, self._fixed], dtype=np.uint16, casting="unsafe")
        return stock_lists(pad(topics, np.uint16), self.layout, *sizes)

    def topics(self, lists: Lists, names: np.ndarray) -> np.ndarray:
        """Return ``names[topic]`` for each token, in corpus order."""
        table = np.zeros(len(lists.totals), names.dtype)
        table[: len(names)] = names
        return np.array(np.asarray(_read_topics(lists, self.layout, table))[: self._num_tokens])

    def counts(self, lists: Lists) -> tuple[Counts, Counts]:
        """Return the document-topic and the word-topic counts."""
        blanks = [Room(size) for size in self._most_entries]
        tables = count_topics(lists, self.layout, *blanks)
        by_doc, by_word = (trim(*pair) for pair in zip(tables, self._shape, strict=True))
        return by_doc, by_word


@jax.tree_util.register_static
class Room(int):
    """The length of an output, known at compile time."""


def trim(table: Counts, num_items: int) -> Counts:
    """Return a kernel's counts without their padding."""
    counts, topics, offsets = map(np.asarray, table)
    end = offsets[num_items]
    return Counts(counts[:end].copy(), topics[:end].copy(), offsets[: num_items + 1].copy())


def joined(offsets: Sequence[np.ndarray]) -> np.ndarray:
    """Return the offsets of tables laid end to end, given each one's own."""
    bases = np.cumsum([0, *(own[-1] for own in offsets)], dtype=offsets[0].dtype)
    return np.concatenate([bases[:1], *(own[1:] + bases[n] for n, own in enumerate(offsets))])


@jax.jit
def _read_topics(lists: Lists, layout: Layout, names: Array) -> Array:
    slots = lists.slots.at[layout.places].get(mode="clip")
    return names.at[lists.cells.at[slots].get(mode="clip") & TOPIC_BITS].get(mode="clip")


def find_pair(cells: Array, head: Array, topic: Array) -> Array:
    """Return the slot of a topic in a list, or else the first slot after the list."""
    stop = get(cells, head)
    return lax.while_loop(
        lambda slot: (slot < stop) & (get(cells, slot) & TOPIC_BITS != topic),
        lambda slot: slot + 2,
        head + 1,
    )


def _stock_lists(topics: Array, layout: Layout, num_cells: int, width: int) -> Lists:
    def open_list(w: Array, cells: Array) -> Array:
        return put(cells, get(layout.starts, w), get(layout.starts, w) + 1)

    def token(i: Array, lists: Lists) -> Lists:
        place, topic = get(layout.places, i), get(topics, i).astype(U32)
        head = get(layout.heads, place)
        slot = find_pair(lists.cells, head, topic)
        cells = put(lists.cells, head, jnp.maximum(get(lists.cells, head), slot + 2))
        cells = put(add(cells, slot + 1, 1), slot, topic)
        return Lists(put(lists.slots, place, slot), cells, add(lists.totals, topic, 1))

    cells = lax.fori_loop(U32(0), layout.vocab_size, open_list, jnp.zeros(num_cells, U32))
    empty = Lists(jnp.zeros_like(layout.heads), cells, jnp.zeros(width))
    return lax.fori_loop(U32(0), get(layout.offsets, layout.num_docs + 1), token, empty)


stock_lists = Compiled(whole(_stock_lists))


def _blank(room: int, num_items: int) -> Counts:
    return Counts(*(jnp.zeros(size, np.int32) for size in (room, room, num_items + 1)))


def tally(
    topic_of: Callable[[Array], Array],
    offsets: Array,
    first: Any,
    last: Any,
    room: int,
    num_items: int,
    width: int,
) -> Counts:
    """Count the topics of the items from `first` up to `last`, whose tokens `offsets` delimits."""

    def item(number: Array, carry: Any) -> Any:
        (counts, topics, ends), after, begin = carry

        def token(i: Array, carry: Any) -> Any:
            # `after[k]` is one past topic k's latest entry, which is this item's or stale.
            counts, topics, after, end = carry
            k = topic_of(i) & U32(width - 1)
            after = put(after, k, jnp.where(get(after, k) > begin, get(after, k), end + 1))
            entry = get(after, k) - 1
            return add(counts, entry, 1), put(topics, entry, k), after, jnp.maximum(end, entry + 1)

        lo, hi = get(offsets, number), get(offsets, number + 1)
        counts, topics, after, end = lax.fori_loop(lo, hi, token, (counts, topics, after, begin))
        return Counts(counts, topics, put(ends, number - first + 1, end)), after, end

    start = _blank(room, num_items), jnp.zeros(width, U32), U32(0)
    return lax.fori_loop(first, last, item, start)[0]


def _count_topics(
    lists: Lists, layout: Layout, doc_room: int, word_room: int
) -> tuple[Counts, Counts]:
    slots, cells, totals = lists
    mask = U32(len(totals) - 1)

    def word(w: Array, carry: Any) -> Any:
        (counts, topics, offsets), end = carry
        head = get(layout.starts, w)

        def pair(n: Array, carry: Any) -> Any:
            counts, topics, end = carry
            topic, count = get(cells, head + 1 + 2 * n) & mask, get(cells, head + 2 + 2 * n)
            return put(counts, end, count), put(topics, end, topic), end + (count > 0)

        used = (get(cells, head) - head) // 2
        counts, topics, end = lax.fori_loop(U32(0), used, pair, (counts, topics, end))
        return Counts(counts, topics, put(offsets, w + 1, end)), end

    docs = layout.offsets, U32(0), layout.num_docs, doc_room, len(layout.offsets), len(totals)
    by_doc = tally(lambda i: get(cells, get(slots, i)), *docs)
    start = _blank(word_room, len(layout.starts)), U32(0)
    return by_doc, lax.fori_loop(U32(0), layout.vocab_size, word, start)[0]


count_topics = Compiled(whole(_count_topics))


def tidy(cells: Array, layout: Layout, width: int) -> Array:
    """Sort every list by falling count, then topic, and drop its holes.

    Searches then end early, and the lists depend on the counts alone, so a sweep does the same
    whether its lists were inherited or rebuilt from a saved fit. Where a pair used to be, a note
    says how far it moved: each token must `follow` it once.
    """

    def word(w: Array, carry: Any) -> Any:
        cells, keys = carry
        head = get(layout.starts, w)
        used = (get(cells, head) - head) // 2

        def insert(n: Array, keys: Array) -> Array:
            topic, count = get(cells, head + 1 + 2 * n) & TOPIC_BITS, get(cells, head + 2 + 2 * n)
            key = count.astype(U64) << U64(32) | (topic << 16 | n).astype(U64)
            at, keys = lax.while_loop(
                lambda c: (c[0] > 0) & (get(c[1], c[0] - 1) < key),
                lambda c: (c[0] - 1, put(c[1], c[0], get(c[1], c[0] - 1))),
                (n, keys),
            )
            return put(keys, at, key)

        keys = lax.fori_loop(U32(0), used, insert, keys)

        def write(n: Array, carry: Any) -> Any:
            cells, live = carry
            key = get(keys, n)
            count, low = (key >> U64(32)).astype(U32), key.astype(U32)
            slot, source = head + 1 + 2 * n, low & TOPIC_BITS
            cells = put(cells, slot, with_topic(get(cells, slot), low >> 16))
            cells = put(cells, slot + 1, count)
            origin = head + 1 + 2 * source
            cells = put(cells, origin, get(cells, origin) & TOPIC_BITS | (n - source) << 16)
            return cells, live + (count > 0)

        cells, live = lax.fori_loop(U32(0), used, write, (cells, U32(0)))
        return put(cells, head, head + 1 + 2 * live), keys

    return lax.fori_loop(U32(0), layout.vocab_size, word, (cells, jnp.zeros(width, U64)))[0]


def follow(cells: Array, slot: Array) -> Array:
    """Return where `tidy` moved the pair that was at `slot`."""
    return slot + 2 * (get(cells, slot).astype(np.int32) >> 16).astype(U32)


def with_topic(field: Array, topic: Array) -> Array:
    """Change the topic in a pair's first field, keeping the note that tokens have yet to follow."""
    return field & ~TOPIC_BITS | topic
