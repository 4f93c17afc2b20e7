"""The sparse word-topic counts that collapsed Gibbs works on, and ways in and out of them.

Each word owns a list in one flat ``cells`` array: a header holding the position where the list
ends, then a (topic, count) pair for each topic the word uses, then zero-count padding. A token
has a *slot*, the position of its pair, which gives topic and count in one read. Slots stay put
during a sweep, so a pair whose count falls to zero remains as a hole. `tidy` closes the holes
between sweeps. Each block of the vocabulary has lists of its own.
"""

import copyreg
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels.topics.lanes import LANES
from latentzoo.kernels.xla import Compiled, add, get, put, to_device, whole

U32, U64 = np.uint32, np.uint64
BLOCK = 6  # pairs read at a time; lists are padded so that a block never reaches the next list
TOPIC_BITS = U32(0xFFFF)  # the rest of a pair's first field is the forwarding note left by `tidy`


class Layout(NamedTuple):
    """What stays constant for a block of words. Tokens are in sweep order, arrays are padded."""

    heads: Any  # (token,) position of the header of the token's word
    places: Any  # (token,) position of the token in its document
    offsets: Any  # (doc + 1,) where each document's tokens of this block begin
    starts: Any  # (word + 1,) position of each word's header
    bounds: Any  # (doc + 1,) where each document begins in the corpus
    num_docs: Any
    vocab_size: Any  # of the block


class Lists(NamedTuple):
    """The word-topic counts of a block of words, and each of its tokens' place in them."""

    slots: Any  # (token,)
    cells: Any
    totals: Any  # (width,) the block's tokens in each topic, as float64


class Counts(NamedTuple):
    """Non-zero counts by item (document or word) and topic, in compressed sparse rows."""

    counts: Any
    topics: Any
    offsets: Any


def _restore(kind: type, arrays: tuple[np.ndarray, ...]) -> Any:
    return to_device(kind(*arrays))


def pickle_for_device(kind: type) -> None:
    """Have a named tuple of JAX arrays return to the kernels' device when it is unpickled.

    Left to themselves, the arrays would arrive on the default device, in 32 bits.
    """
    copyreg.pickle(kind, lambda arrays: (_restore, (type(arrays), jax.device_get(tuple(arrays)))))


pickle_for_device(Layout)


def width_for(num_topics: int) -> int:
    """Return the length of per-topic vectors: a power of two, so that a mask keeps indices in."""
    return max(LANES, 1 << (num_topics - 1).bit_length())


def list_starts(frequency: np.ndarray, num_topics: int) -> np.ndarray:
    """Return where the lists of words of these frequencies begin, and where the last one ends."""
    # A list begins a sweep with at most a pair a token, and each token appends at most one.
    return np.append(0, np.cumsum(1 + 2 * (np.minimum(2 * frequency, num_topics) + BLOCK - 1)))


@jax.tree_util.register_static
class Room(int):
    """The length of an output, known at compile time."""


def trim(table: Counts, num_items: int) -> Counts:
    """Return a kernel's counts without their padding."""
    counts, topics, offsets = map(np.asarray, table)
    end = offsets[num_items]
    return Counts(counts[:end].copy(), topics[:end].copy(), offsets[: num_items + 1].copy())


def joined(tables: Sequence[Counts]) -> Counts:
    """Return one table with the items of all these, in turn."""
    if len(tables) == 1:
        return tables[0]
    counts, topics, offsets = zip(*tables, strict=True)
    bases = np.cumsum([0, *(own[-1] for own in offsets)], dtype=offsets[0].dtype)
    ends = [bases[:1], *(own[1:] + bases[n] for n, own in enumerate(offsets))]
    return Counts(*map(np.concatenate, (counts, topics, ends)))


def take_items(table: Counts, items: np.ndarray) -> Counts:
    """Return the counts of these items, in this order."""
    begins = table.offsets[items]
    lengths, offsets = table.offsets[items + 1] - begins, np.zeros(len(items) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    entries = np.repeat(begins - offsets[:-1], lengths) + np.arange(offsets[-1], dtype=np.int32)
    return Counts(table.counts.take(entries), table.topics.take(entries), offsets)


def find_pair(cells: Array, head: Array, topic: Array) -> Array:
    """Return the slot of a topic in a list, or else the first slot after the list."""
    stop = get(cells, head)
    return lax.while_loop(
        lambda slot: (slot < stop) & (get(cells, slot) & TOPIC_BITS != topic),
        lambda slot: slot + 2,
        head + 1,
    )


def _for_each_token(
    step: Callable[..., Any], topics: Array, layout: Layout, span: Any, start: Any
) -> Any:
    """Run ``step(token, its topic, carry)`` over a run of documents, given its tokens' topics."""
    base = get(layout.bounds, span[0])

    def document(d: Array, carry: Any) -> Any:
        def token(t: Array, carry: Any) -> Any:
            topic = get(topics, get(layout.bounds, d) - base + get(layout.places, t))
            return step(t, topic.astype(U32), carry)

        return lax.fori_loop(get(layout.offsets, d), get(layout.offsets, d + 1), token, carry)

    return lax.fori_loop(span[0], span[1], document, start)


def _stock_lists(topics: Array, layout: Layout, num_cells: int, width: int) -> Lists:
    # Until it is tidied, a list fills its room and is a hash table, so that no search is long.
    def open_list(w: Array, cells: Array) -> Array:
        return put(cells, get(layout.starts, w), get(layout.starts, w + 1) - 2 * (BLOCK - 1))

    def count(token: Array, topic: Array, lists: Lists) -> Lists:
        slots, cells, totals = lists
        head = get(layout.heads, token)
        stop = get(cells, head)
        slot = lax.while_loop(
            lambda slot: (get(cells, slot + 1) > 0) & (get(cells, slot) != topic),
            lambda slot: jnp.where(slot + 2 < stop, slot + 2, head + 1),
            head + 1 + lax.rem(2 * topic, stop - head - 1),
        )
        cells = put(add(cells, slot + 1, 1), slot, topic)
        return Lists(put(slots, token, slot), cells, add(totals, topic, 1))

    cells = lax.fori_loop(U32(0), layout.vocab_size, open_list, jnp.zeros(num_cells, U32))
    empty = Lists(jnp.zeros_like(layout.heads), cells, jnp.zeros(width))
    return _for_each_token(count, topics, layout, (U32(0), layout.num_docs), empty)


stock_lists = Compiled(whole(_stock_lists))
"""``stock_lists(topics, layout, num_cells, width)`` counts a block's tokens into new lists."""


def _adopt_lists(layout: Layout, table: Counts, num_cells: int, width: int) -> Lists:
    def word(w: Array, carry: Any) -> Any:
        head, begin, end = get(layout.starts, w), get(table.offsets, w), get(table.offsets, w + 1)

        def pair(entry: Array, carry: Any) -> Any:
            slot = head + 1 + 2 * (entry - begin)
            topic, count = get(table.topics, entry), get(table.counts, entry)
            return put(put(carry[0], slot, topic), slot + 1, count), add(carry[1], topic, count)

        cells, totals = lax.fori_loop(begin, end, pair, carry)
        return put(cells, head, head + 1 + 2 * (end - begin)), totals

    empty = jnp.zeros(num_cells, U32), jnp.zeros(width)
    cells, totals = lax.fori_loop(U32(0), layout.vocab_size, word, empty)
    return Lists(jnp.zeros_like(layout.heads), cells, totals)


adopt_lists = Compiled(whole(_adopt_lists))
"""``adopt_lists(layout, table, num_cells, width)`` makes lists from a table of counts that include
the block's tokens, beside those of other documents. The tokens have yet to find their slots."""


def _find_slots(slots: Array, cells: Array, topics: Array, layout: Layout, span: Array) -> Array:
    def find(token: Array, topic: Array, slots: Array) -> Array:
        return put(slots, token, find_pair(cells, get(layout.heads, token), topic))

    return _for_each_token(find, topics, layout, span, slots)


find_slots = Compiled(whole(_find_slots), donate_argnums=(0,))
"""``find_slots(slots, cells, topics, layout, span)`` fills in the slots of a run of documents."""


def _blank(room: int, num_items: int) -> Counts:
    return Counts(*(jnp.zeros(size, np.int32) for size in (room, room, num_items + 1)))


def _count_documents(
    topics: Array, bounds: Array, span: Array, room: int, num_docs: int, width: int
) -> Counts:
    first, last = span
    base = get(bounds, first)

    def document(d: Array, carry: Any) -> Any:
        (counts, labels, ends), after, begin = carry

        def token(i: Array, carry: Any) -> Any:
            # `after[k]` is one past topic k's latest entry, which is this document's or stale.
            counts, labels, after, end = carry
            k = get(topics, i).astype(U32) & U32(width - 1)
            after = put(after, k, jnp.where(get(after, k) > begin, get(after, k), end + 1))
            entry = get(after, k) - 1
            return add(counts, entry, 1), put(labels, entry, k), after, jnp.maximum(end, entry + 1)

        lo, hi = get(bounds, d) - base, get(bounds, d + 1) - base
        counts, labels, after, end = lax.fori_loop(lo, hi, token, (counts, labels, after, begin))
        return Counts(counts, labels, put(ends, d - first + 1, end)), after, end

    start = _blank(room, num_docs), jnp.zeros(width, U32), U32(0)
    return lax.fori_loop(first, last, document, start)[0]


count_documents = Compiled(whole(_count_documents))
"""``count_documents(topics, bounds, span, room, num_docs, width)`` counts the topics of a run of
documents, given those of its tokens alone."""


def _count_words(cells: Array, starts: Array, vocab_size: Array, room: int) -> Counts:
    def word(w: Array, carry: Any) -> Any:
        (counts, topics, offsets), end = carry
        head = get(starts, w)

        def pair(n: Array, carry: Any) -> Any:
            counts, topics, end = carry
            topic, count = get(cells, head + 1 + 2 * n) & TOPIC_BITS, get(cells, head + 2 + 2 * n)
            return put(counts, end, count), put(topics, end, topic), end + (count > 0)

        used = (get(cells, head) - head) // 2
        counts, topics, end = lax.fori_loop(U32(0), used, pair, (counts, topics, end))
        return Counts(counts, topics, put(offsets, w + 1, end)), end

    return lax.fori_loop(U32(0), vocab_size, word, (_blank(room, len(starts)), U32(0)))[0]


count_words = Compiled(whole(_count_words))
"""``count_words(cells, starts, vocab_size, room)`` reads the counts out of a block's lists."""


def tidy(cells: Array, starts: Array, num_words: Array, width: int) -> Array:
    """Sort the first `num_words` lists by falling count, then topic, and drop their holes.

    Searches then end early, and the lists depend on the counts alone, so a sweep does the same
    whether its lists were inherited or rebuilt from a saved fit. Where a pair used to be, a note
    says how far it moved: each token must `follow` it once.
    """

    def word(w: Array, carry: Any) -> Any:
        cells, keys = carry
        head = get(starts, w)
        used = (get(cells, head) - head) // 2

        def insert(n: Array, carry: Any) -> Any:
            keys, live = carry
            topic, count = get(cells, head + 1 + 2 * n) & TOPIC_BITS, get(cells, head + 2 + 2 * n)
            key = count.astype(U64) << U64(32) | (topic << 16 | n).astype(U64)
            at, keys = lax.while_loop(  # a hole is less than every key, and is written over
                lambda c: (c[0] > 0) & (get(c[1], c[0] - 1) < key),
                lambda c: (c[0] - 1, put(c[1], c[0], get(c[1], c[0] - 1))),
                (live, keys),
            )
            return put(keys, at, key), live + (count > 0)

        keys, live = lax.fori_loop(U32(0), used, insert, (keys, U32(0)))

        def write(n: Array, cells: Array) -> Array:
            key = get(keys, n)
            count, low = (key >> U64(32)).astype(U32), key.astype(U32)
            slot, source = head + 1 + 2 * n, low & TOPIC_BITS
            cells = put(cells, slot, with_topic(get(cells, slot), low >> 16))
            cells = put(cells, slot + 1, count)
            origin = head + 1 + 2 * source
            return put(cells, origin, get(cells, origin) & TOPIC_BITS | (n - source) << 16)

        cells = lax.fori_loop(U32(0), live, write, cells)
        cells = lax.fori_loop(live, used, lambda n, cells: put(cells, head + 2 + 2 * n, 0), cells)
        return put(cells, head, head + 1 + 2 * live), keys

    return lax.fori_loop(U32(0), num_words, word, (cells, jnp.zeros(width, U64)))[0]


def follow(cells: Array, slot: Array) -> Array:
    """Return where `tidy` moved the pair that was at `slot`."""
    return slot + 2 * (get(cells, slot).astype(np.int32) >> 16).astype(U32)


def with_topic(field: Array, topic: Array) -> Array:
    """Change the topic in a pair's first field, keeping the note that tokens have yet to follow."""
    return field & ~TOPIC_BITS | topic
