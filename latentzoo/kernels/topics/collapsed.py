"""Exact sparse collapsed Gibbs for the tokens of one block of words in a run of documents.

With the token itself taken out of the counts, topic ``k`` has weight ``(n_wk + eta) c_k``, where
``c_k = (n_dk + alpha_k) s_k / (n_k + V eta)``. Here ``n_k`` and ``V`` count the block's tokens and
words, and ``s_k`` is the probability that the topic gives to the block (see `grid`). For the whole
vocabulary that is 1, as in Griffiths and Steyvers (2004). One uniform number picks among three
parts of the sum of the weights, in this order:

1. the token's present topic. About two tokens in three stay, and then nothing is written;
2. ``n_wk c_k`` over the few other topics in the word's list;
3. ``eta c_k`` over all other topics, whose total is kept up to date.

Parts 2 and 3 are the buckets of Yao, Mimno and McCallum (2009), with their two smaller ones joined.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels.products import ONE, log_of, multiply
from latentzoo.kernels.streams import fold, uniform
from latentzoo.kernels.topics.lanes import LANES, find_other, lane_total
from latentzoo.kernels.topics.topic_lists import (
    BLOCK,
    Layout,
    Lists,
    find_pair,
    follow,
    tidy,
    with_topic,
)
from latentzoo.kernels.xla import (
    WIDE_VECTORS,
    Compiled,
    add,
    get,
    get_run,
    put,
    put_run,
    whole,
)

U32, F64 = np.uint32, np.float64
_ROW = 64  # topics weighed at a time; for fewer, the compiler uses no vector instructions
STRIDE = 8
"""A document's topics are counted this many at a time, so their array needs as many to spare."""


class _Given(NamedTuple):
    """What stays constant through a sweep."""

    layout: Layout
    alpha: Any
    shares: Any  # s_k
    eta: Any
    eta_sum: Any
    key: Any


class _Document(NamedTuple):
    """The state carried through one document."""

    token: Any  # the last token visited
    lists: Lists
    topics: Any  # of all the tokens of the run of documents, in corpus order
    counts: Any  # n_dk
    scales: Any  # s_k / (n_k + V eta)
    coefs: Any  # c_k
    coef_lanes: Any
    coef_total: Any
    gain: Any  # change in the log joint, given the shares


class _Throw(NamedTuple):
    """Where one token's uniform number fell."""

    token: Any
    stay: Any  # part 1
    mass: Any  # part 2
    target: Any  # measured from the start of part 2, so negative if the token stays


def _number(count: Array) -> Array:
    return count.astype(np.int32).astype(F64)  # one instruction, unlike the unsigned conversion


def _advance(doc: _Document, end: Array, origin: Array, given: _Given) -> _Document:
    """Pass over the tokens that keep their topic, and move the first that does not.

    The document's tokens of this block stop at `end`, and its `topics` begin at `origin`.
    """
    layout, alpha, shares, eta, eta_sum, key = given
    (slots, cells, totals), coefs = doc.lists, doc.coefs
    mask = U32(len(totals) - 1)  # masking an index also spares XLA's bounds check

    def weigh(topic: Array, count: Array) -> Array:
        return _number(count) * get(coefs, topic & mask)

    def add_block(carry: Any) -> Any:
        slot, mass = carry
        block = get_run(cells, slot, 2 * BLOCK)
        weights = [weigh(block[2 * n], block[2 * n + 1]) for n in range(BLOCK)]
        even, odd = (sum(weights[n + 2 :: 2], weights[n]) for n in (0, 1))  # two short chains
        return slot + 2 * BLOCK, mass + (even + odd)

    def throw(last: _Throw) -> _Throw:
        token = last.token + 1
        head, own = get(layout.heads, token), get_run(cells, get(slots, token), 2)
        old, count, stop = own[0] & mask, _number(own[1]), get(cells, head)
        listed = lax.while_loop(lambda c: c[0] < stop, add_block, add_block((head + 1, F64(0))))[1]
        coef = get(coefs, old)
        scale = get(shares, old) / (get(totals, old) - 1 + eta_sum)
        stay = (count - 1 + eta) * (_number(get(doc.counts, old) - 1) + get(alpha, old)) * scale
        mass = listed - count * coef
        target = uniform(key, token) * (mass + (stay + eta * (doc.coef_total - coef))) - stay
        return _Throw(token, stay, mass, target)

    token, stay, mass, target = lax.while_loop(
        lambda last: (last.target < 0) & (last.token + 1 < end),
        throw,
        _Throw(doc.token, F64(0), F64(0), F64(-1)),
    )
    head = get(layout.heads, token)

    def search_list(own: Array, old: Array, stop: Array) -> Any:
        own_weight = weigh(old, get(cells, own + 1))

        def is_passed(slot: Array, left: Array) -> Array:
            # The token's own pair is given back here. Skipping it would compile to a branch.
            return (left >= 0) | ((left >= -own_weight) & (slot > own))

        def next_block(carry: Any) -> Any:
            after, weight = add_block((carry[2], F64(0)))
            return *carry[2:], after, carry[3] - weight

        limit = jnp.where(stop > head + 1 + 2 * BLOCK, stop, 0)  # one block needs no finding
        first, left, *_ = lax.while_loop(
            lambda c: (c[2] < limit) & is_passed(*c[2:]), next_block, (head + 1, target) * 2
        )
        block, slot = get_run(cells, first, 2 * BLOCK), first
        for n in range(BLOCK):
            left -= weigh(block[2 * n], block[2 * n + 1])
            slot += 2 * is_passed(first + 2 * n + 2, left).astype(U32)
        # A document's last token comes here even if it stays, and "moves" to its own slot.
        slot = jnp.where((slot >= stop) | (target < 0), own, slot)
        return slot, get(cells, slot) & mask

    def search_all(own: Array, old: Array, stop: Array) -> Any:
        new = find_other(coefs, doc.coef_lanes, (target - mass) / eta, old)
        return find_pair(cells, head, new), new

    def choose(search: Any) -> Any:
        # All reads of the state before the move happen in here; see the rule in `xla`.
        own, stop = get(slots, token), get(cells, head)
        old = get(cells, own) & mask
        slot, new = search(own, old, stop)
        pair, new_coef = get_run(cells, slot, 2), get(coefs, new)
        odds = jnp.where(slot == own, 1, (_number(pair[1]) + eta) * new_coef / stay)
        stop = jnp.maximum(stop, slot + 2)
        return own, old, get(coefs, old), slot, with_topic(pair[0], new), new_coef, stop, odds

    own, old, old_coef, slot, label, new_coef, stop, odds = lax.cond(
        target < mass, lambda: choose(search_list), lambda: choose(search_all)
    )
    old, new = old & mask, label & mask
    cells = add(add(cells, own + 1, ~U32(0)), slot + 1, 1)
    cells = put(put(cells, slot, label), head, stop)
    counts, totals = (add(add(array, old, -1), new, 1) for array in (doc.counts, totals))
    scales, lanes, total = doc.scales, doc.coef_lanes, doc.coef_total
    for topic, before in ((old, old_coef), (new, new_coef)):
        scale = get(shares, topic) / (get(totals, topic) + eta_sum)
        after = (_number(get(counts, topic)) + get(alpha, topic)) * scale
        scales, coefs = put(scales, topic, scale), put(coefs, topic, after)
        lanes, total = add(lanes, topic % LANES, after - before), total + (after - before)
    lists = Lists(put(slots, token, slot), cells, totals)
    topics = put(doc.topics, origin + get(layout.places, token), new)
    gain = multiply(doc.gain, odds)
    return _Document(token, lists, topics, counts, scales, coefs, lanes, total, gain)


def _count(topics: Array, begin: Array, end: Array, width: int) -> Array:
    """Return how many of ``topics[begin:end]`` each topic has."""

    def stride(at: Array, counts: Array, is_last: bool = False) -> Any:
        some = get_run(topics, at, STRIDE)
        for n in range(STRIDE):
            counts = add(counts, some[n].astype(U32) & U32(width - 1), not is_last or at + n < end)
        return at + STRIDE, counts

    start = begin, jnp.zeros(width, np.int32)
    at, counts = lax.while_loop(lambda c: c[0] + STRIDE < end, lambda c: stride(*c), start)
    return stride(at, counts, is_last=True)[1]


def _weigh(counts: Array, alpha: Array, scales: Array, coefs: Array, rows: Array) -> Any:
    """Write ``c_k`` over the first `rows` of `coefs`, and return that and the sums of its lanes."""
    size = min(_ROW, len(coefs))

    def weigh_row(row: Array, carry: Any) -> Any:
        own, prior, scale = (get_run(array, row * size, size) for array in (counts, alpha, scales))
        coefs = put_run(carry[0], row * size, (_number(own) + prior) * scale)
        return coefs, carry[1] + get_run(coefs, row * size, size)

    coefs, sums = lax.fori_loop(U32(0), rows, weigh_row, (coefs, jnp.zeros(size)))
    return coefs, functools.reduce(jnp.add, (sums[n : n + LANES] for n in range(0, size, LANES)))


def _visit(doc: _Document, d: Array, base: Array, rows: Array, given: _Given) -> _Document:
    """Resample the block's tokens in document `d`.

    The document's counts are made afresh from its tokens' topics, so none are stored. `topics`
    begins at token `base` of the corpus, and the topics in use fill this many `rows`.
    """
    layout, (slots, cells, totals) = given.layout, doc.lists
    begin, end = get(layout.offsets, d), get(layout.offsets, d + 1)
    slots = lax.fori_loop(begin, end, lambda t, s: put(s, t, follow(cells, get(s, t))), slots)
    origin, stop = get(layout.bounds, d) - base, get(layout.bounds, d + 1) - base
    counts = _count(doc.topics, origin, jnp.where(begin < end, stop, origin), len(totals))
    coefs, lanes = _weigh(counts, given.alpha, doc.scales, doc.coefs, (begin < end) * rows)
    return lax.while_loop(
        lambda doc: doc.token + U32(1) < end,  # wraps round before the block's first token
        lambda doc: _advance(doc, end, origin, given),
        doc._replace(
            token=begin - 1,
            lists=Lists(slots, cells, totals),
            counts=counts,
            coefs=coefs,
            coef_lanes=lanes,
            coef_total=lane_total(lanes),
        ),
    )


def _sweeps(
    lists: Lists, topics: Array, layout: Layout, numbers: Array, schedule: Array
) -> tuple[Lists, Array, Array]:
    width = len(lists.totals)
    alpha, shares, (eta, log_joint) = numbers[:width], numbers[width:-2], numbers[-2:]
    key, first_sweep, last_sweep = schedule[:3]
    first, last, num_topics, is_first = schedule[3:].astype(U32)
    eta_sum, base = eta * layout.vocab_size.astype(F64), get(layout.bounds, first)
    rows = (num_topics + (_ROW - 1)) // _ROW

    def sweep(index: Array, carry: Any) -> Any:
        (slots, cells, totals), topics, log_joint = carry
        given = _Given(layout, alpha, shares, eta, eta_sum, fold(key, index))
        cells = tidy(cells, layout.starts, is_first * layout.vocab_size, width)
        doc = _Document(
            token=U32(0),
            lists=Lists(slots, cells, totals),
            topics=topics,
            counts=jnp.zeros(width, np.int32),
            scales=shares / (totals + eta_sum),
            coefs=jnp.zeros(width),
            coef_lanes=jnp.zeros(LANES),
            coef_total=F64(0),
            gain=ONE,
        )
        doc = lax.fori_loop(first, last, lambda d, doc: _visit(doc, d, base, rows, given), doc)
        return doc.lists, doc.topics, log_joint + log_of(doc.gain)

    return lax.fori_loop(first_sweep, last_sweep, sweep, (lists, topics, log_joint))


compiled_sweeps = Compiled(whole(_sweeps), donate_argnums=(0, 1), compiler_options=WIDE_VECTORS)


def sweep_cell(
    lists: Lists,
    topics: Any,
    layout: Layout,
    docs: tuple[int, int],
    priors: tuple[np.ndarray, float],
    shares: Any,
    key: int,
    numbers: range,
    is_first: bool,
    log_joint: float = 0.0,
) -> tuple[Lists, Any, float]:
    """Resample a block's tokens in a run of documents, once for each of these sweep numbers.

    `lists` and `topics`, which has the topics of all the run's tokens, are consumed. `is_first`
    says that no other run has had this block yet in this sweep. Returns the new lists and topics,
    and `log_joint` plus its change given the `shares`.
    """
    # Each argument costs a transfer, which is what a sweep of a tiny corpus mostly consists of.
    (alpha, eta), width = priors, len(lists.totals)
    values = np.zeros(2 * width + 2)
    values[: len(alpha)], values[width : width + len(alpha)] = alpha, shares
    values[-2:] = eta, log_joint
    schedule = np.array([key, numbers.start, numbers.stop, *docs, len(alpha), is_first], np.uint64)
    lists, topics, after = compiled_sweeps(lists, topics, layout, values, schedule)
    return lists, topics, float(after)
