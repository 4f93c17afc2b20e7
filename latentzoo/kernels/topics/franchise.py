"""Gibbs sweeps in the Chinese restaurant franchise (Teh, Jordan, Beal and Blei, 2006).

Each token sits at a table of its document, and each table serves a dish, which is a topic. A
mixture of unigrams is the case in which a document is one table and nobody changes seats.

A table is named by a position among its document's tokens. Tables are visited in the order of their
first tokens, because an order that followed their names would depend on the chain's past.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels.streams import fold, uniform
from latentzoo.kernels.topics.lanes import find_other, lane_sums
from latentzoo.kernels.topics.topic_lists import Room, width_for
from latentzoo.kernels.xla import (
    Compiled,
    add,
    get,
    get_run,
    pad,
    padded_size,
    put,
    whole,
)

U32, F64 = np.uint32, np.float64
_RUN = 12  # probabilities that can be multiplied with no risk of underflow


class Documents(NamedTuple):
    """A corpus in reading order, padded."""

    words: Any
    offsets: Any
    count: Any
    room: Room  # at least the size of the vocabulary

    @classmethod
    def of(cls, words: np.ndarray, offsets: np.ndarray, vocab_size: int) -> "Documents":
        """Pad a corpus's arrays."""
        room = Room(padded_size(vocab_size << 6) >> 6)
        return cls(pad(words), pad(offsets), U32(len(offsets) - 1), room)


class _Menu(NamedTuple):
    counts: Any  # (word * dish,)
    totals: Any  # (dish,) tokens
    tables: Any  # (dish,)

    def served(self, word: Array, dish: Array, change: int) -> "_Menu":
        counts = add(self.counts, word * len(self.totals) + dish, change)
        return _Menu(counts, add(self.totals, dish, change), self.tables)

    def laid(self, dish: Array, change: Any) -> "_Menu":
        return self._replace(tables=add(self.tables, dish, change))


def _pick(weights: Array, fraction: Array) -> Array:
    """Draw an index. If rounding carries the search too far, the answer is one past the end."""
    sums = lane_sums(weights)
    return find_other(weights, sums, fraction * sums.sum(), jnp.uint32(len(weights)))


def _sweep(
    reseat: bool, documents: Documents, seats: Array, dishes: Array, numbers: Array, key: Array
) -> tuple[Array, Array, Array, Array]:
    prior, (alpha, gamma, eta, vocab_size) = numbers[:-4], numbers[-4:]
    words, width, eta_sum = documents.words, len(prior), eta * vocab_size
    keys = [fold(key, jnp.uint32(use)) for use in range(3)]

    def popularity(menu: _Menu) -> tuple[Array, Array]:
        """Return each dish's prior weight. The first free one stands for all new dishes."""
        free = lax.while_loop(
            lambda k: (k < width) & (get(menu.tables, k) > 0), lambda k: k + 1, jnp.uint32(0)
        )
        is_new = np.arange(width, dtype=U32) == free
        return menu.tables + prior + gamma * is_new, free == width

    def predictive(menu: _Menu, word: Array, repeats: Any = 0, earlier: Any = 0) -> Array:
        counts = get_run(menu.counts, word * width, width)
        return (counts + (eta + repeats)) / (menu.totals + (eta_sum + earlier))

    def enter(token: Array, carry: Any) -> Any:
        menu, sizes, served = carry
        table, dish = get(seats, token), get(dishes, token)
        sizes = add(sizes, table, 1)
        menu = menu.served(get(words, token), dish, 1).laid(dish, get(sizes, table) == 1)
        return menu, sizes, put(served, table, dish)

    def rise(token: Array, carry: Any) -> Any:
        menu, seats, sizes, served, _ = carry
        table = get(seats, token)
        sizes, dish = add(sizes, table, -1), get(served, table)
        menu = menu.served(get(words, token), dish, -1)
        return menu.laid(dish, -(get(sizes, table) == 0).astype(F64)), seats, sizes, served, dish

    def seat(begin: Array, token: Array, carry: Any) -> Any:
        *tables, end, full = carry
        # A loop of one pass keeps these reads ahead of the later writes; see the rule in `xla`.
        menu, seats, sizes, served, dish = lax.fori_loop(token, token + 1, rise, (*tables, U32(0)))
        word = get(words, token)
        likelihood, (weights, is_full) = predictive(menu, word), popularity(menu)
        offers = weights * likelihood
        fresh = alpha * lane_sums(offers).sum() / lane_sums(weights).sum()

        def mass(table: Array) -> Array:
            return get(sizes, table) * get(likelihood, get(served, table))

        total = lax.fori_loop(begin, end, lambda table, total: total + mass(table), fresh)
        past, left = lax.while_loop(
            lambda c: (c[0] < end) & (c[1] >= 0),
            lambda c: (c[0] + 1, c[1] - mass(c[0])),
            (begin, uniform(keys[0], token) * total),
        )

        def open_table() -> Any:
            table = lax.while_loop(lambda t: get(sizes, t) > 0, lambda t: t + 1, begin)
            new = _pick(offers, uniform(keys[1], token))
            return table, jnp.where(new < width, new, dish)

        table, dish = lax.cond(left < 0, lambda: (past - 1, get(served, past - 1)), open_table)
        menu = menu.served(word, dish, 1).laid(dish, left >= 0)
        tables = put(seats, token, table), add(sizes, table, 1), put(served, table, dish)
        return menu, *tables, jnp.maximum(end, table + 1), full | is_full

    def serve(seats: Array, token: Array, stop: Array, carry: Any) -> Any:
        """Draw a dish for the table whose first token this is."""
        menu, dishes, served, diners, repeats, full = carry
        table = get(seats, token)
        old = get(served, table)

        def collect(i: Array, carry: Any) -> Any:
            return put(carry[0], carry[1], i), carry[1] + (get(seats, i) == table)

        diners, size = lax.fori_loop(token, stop, collect, (diners, U32(0)))

        def word_of(n: Array) -> Array:
            return get(words, get(diners, n))

        menu = lax.fori_loop(U32(0), size, lambda n, m: m.served(word_of(n), old, -1), menu)
        menu = menu.laid(old, -1)
        weights, is_full = popularity(menu)

        def factor(n: Array, carry: Any) -> Any:
            repeats = add(carry[1], word_of(n), 1)
            seen = get(repeats, word_of(n)) - 1
            return carry[0] * predictive(menu, word_of(n), seen, n.astype(F64)), repeats

        def run(index: Array, carry: Any) -> Any:
            last = jnp.minimum(size, (index + 1) * _RUN)
            product, repeats = lax.fori_loop(
                index * _RUN, last, factor, (jnp.ones(width), carry[1])
            )
            return carry[0] + jnp.log(product), repeats

        start = jnp.log(weights), repeats
        logs, repeats = lax.fori_loop(U32(0), (size + _RUN - 1) // _RUN, run, start)
        top = lax.fori_loop(U32(0), U32(width), lambda k, x: jnp.maximum(x, get(logs, k)), -jnp.inf)
        new = _pick(jnp.exp(logs - top), uniform(keys[2], token))
        new = jnp.where(new < width, new, old)

        def leave(n: Array, carry: Any) -> Any:
            menu, dishes, repeats = carry
            dishes = put(dishes, get(diners, n), new)
            return menu.served(word_of(n), new, 1), dishes, put(repeats, word_of(n), 0)

        menu, dishes, repeats = lax.fori_loop(U32(0), size, leave, (menu, dishes, repeats))
        done = put(served, table, new + width)  # which marks the table as visited
        return menu.laid(new, 1), dishes, done, diners, repeats, full | is_full

    def document(doc: Array, carry: Any) -> Any:
        seats, sizes, (menu, dishes, served, diners, repeats, full) = carry
        begin, stop = get(documents.offsets, doc), get(documents.offsets, doc + 1)
        if reseat:
            end = lax.fori_loop(begin, stop, lambda i, x: jnp.maximum(x, get(seats, i) + 1), begin)
            menu, seats, sizes, served, _, full = lax.fori_loop(
                begin, stop, functools.partial(seat, begin), (menu, seats, sizes, served, end, full)
            )

        def next_table(carry: Any) -> Any:
            rest = serve(seats, carry[0], stop, carry[1])
            return lax.while_loop(
                lambda i: (i < stop) & (get(rest[2], get(seats, i)) >= width),
                lambda i: i + 1,
                carry[0],
            ), rest

        start = begin, (menu, dishes, served, diners, repeats, full)
        return seats, sizes, lax.while_loop(lambda c: c[0] < stop, next_table, start)[1]

    blank = _Menu(jnp.zeros(documents.room * width, np.int32), jnp.zeros(width), jnp.zeros(width))
    start = blank, jnp.zeros(len(seats)), jnp.zeros_like(seats)
    menu, sizes, served = lax.fori_loop(
        U32(0), get(documents.offsets, documents.count), enter, start
    )
    rest = menu, dishes, served, jnp.zeros(len(seats) + 1, U32), jnp.zeros(documents.room), False
    seats, _, (menu, dishes, *_, full) = lax.fori_loop(
        U32(0), documents.count, document, (seats, sizes, rest)
    )
    return seats, dishes, menu.tables, full


compiled_sweep = Compiled(
    lambda reseat, *rest: whole(functools.partial(_sweep, reseat))(*rest), static_argnums=(0,)
)


class Seating(NamedTuple):
    """Each token's table and dish, and each dish's number of tables."""

    seats: np.ndarray
    dishes: np.ndarray
    tables: np.ndarray


def _run(
    documents: Documents, seats: Any, dishes: Any, prior: Any, numbers: Any, key: int, sweep: int
) -> tuple[Seating, bool]:
    padded = np.concatenate([prior, np.zeros(width_for(len(prior)) - len(prior)), numbers])
    stream = fold(np.array([key], np.uint64), np.array([sweep]))[0]
    reseat = bool(numbers[0])
    *results, full = compiled_sweep(reseat, documents, pad(seats), pad(dishes), padded, stream)
    sizes = len(seats), len(seats), len(prior)
    return Seating(*(np.array(x)[:n] for x, n in zip(results, sizes, strict=True))), bool(full)


def franchise_sweep(
    documents: Documents,
    seats: np.ndarray,
    dishes: np.ndarray,
    size: int,
    priors: tuple[float, float, float, int],
    key: int,
    sweep: int,
) -> Seating:
    """Draw every token's table, then every table's dish.

    `priors` holds alpha, gamma, eta and the size of the vocabulary. `size`, a power of two, is the
    room for dishes. If that runs out the sweep is repeated with more, and the same random numbers.
    """
    while True:
        seating, full = _run(documents, seats, dishes, np.zeros(size), priors, key, sweep)
        if not full:
            return seating
        size *= 2


def mixture_sweep(
    documents: Documents,
    seats: np.ndarray,
    dishes: np.ndarray,
    alpha: np.ndarray,
    priors: tuple[float, int],
    key: int,
    sweep: int,
) -> Seating:
    """Draw every table's dish from a fixed menu. `priors` holds eta and the vocabulary's size."""
    return _run(documents, seats, dishes, alpha, (0, 0, *priors), key, sweep)[0]
