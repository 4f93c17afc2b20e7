"""Exact sparse collapsed Gibbs sweeps over the topics of tokens.

With the token itself taken out of the counts, topic ``k`` has weight ``(n_wk + eta) c_k``, where
``c_k = (n_dk + alpha_k) / (n_k + V eta)`` (Griffiths and Steyvers, 2004). One uniform number
picks among three parts of that sum, in this order:

1. the token's present topic. About two tokens in three stay, and then nothing is written;
2. ``n_wk c_k`` over the few other topics in the word's list;
3. ``eta c_k`` over all other topics, whose total is kept up to date.

Parts 2 and 3 are the buckets of Yao, Mimno and McCallum (2009), with their two smaller ones joined.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.inference.kernels.lanes import LANES, find_other, lane_sums
from latentzoo.inference.kernels.native import Compiled, add, get, get_run, put, whole
from latentzoo.inference.kernels.products import ONE, log_of, multiply
from latentzoo.inference.kernels.streams import fold, uniform
from latentzoo.inference.kernels.topic_lists import (
    BLOCK,
    Layout,
    Lists,
    Shelf,
    find_pair,
    follow,
    tidy,
    width_for,
    with_topic,
)

U32, F64 = np.uint32, np.float64


class _Document(NamedTuple):
    """The state carried through one document."""

    token: Any  # the last token visited
    lists: Lists
    numerators: Any  # n_dk + alpha_k
    coefs: Any  # c_k
    coef_lanes: Any
    coef_total: Any
    gain: Any  # change in the log joint


class _Throw(NamedTuple):
    """Where one token's uniform number fell."""

    token: Any
    stay: Any  # part 1
    mass: Any  # part 2
    target: Any  # measured from the start of part 2, so negative if the token stays


def _number(count: Array) -> Array:
    return count.astype(np.int32).astype(F64)  # one instruction, unlike the unsigned conversion


def _visit(
    doc: _Document, end: Array, layout: Layout, eta: Array, eta_sum: Array, key: Array
) -> _Document:
    """Pass over the tokens that keep their topic, and move the first that does not."""
    slots, cells, totals = doc.lists
    numerators, coefs = doc.numerators, doc.coefs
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
        stay = (count - 1 + eta) * ((get(numerators, old) - 1) / (get(totals, old) - 1 + eta_sum))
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
        # All reads of the state before the move happen in here; see the rule in `native`.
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
    numerators = add(add(numerators, old, -1), new, 1)
    totals = add(add(totals, old, -1), new, 1)
    lanes, total = doc.coef_lanes, doc.coef_total
    for topic, before in ((old, old_coef), (new, new_coef)):
        after = get(numerators, topic) / (get(totals, topic) + eta_sum)
        coefs, lanes = put(coefs, topic, after), add(lanes, topic % LANES, after - before)
        total += after - before
    lists = Lists(put(slots, token, slot), cells, totals)
    return _Document(token, lists, numerators, coefs, lanes, total, multiply(doc.gain, odds))


def _sweeps(lists: Lists, layout: Layout, priors: Array, schedule: Array) -> tuple[Lists, Array]:
    alpha, eta, log_joint = priors[:-2], priors[-2], priors[-1]
    key, first, last = schedule
    eta_sum = eta * layout.vocab_size.astype(F64)
    mask = U32(len(alpha) - 1)

    def sweep(index: Array, carry: Any) -> Any:
        lists, log_joint = carry
        sweep_key = fold(key, index)

        def document(d: Array, carry: Any) -> Any:
            (slots, cells, totals), gain = carry
            begin, end = get(layout.offsets, d), get(layout.offsets, d + 1)

            def enter(token: Array, carry: Any) -> Any:
                slots = put(carry[0], token, follow(cells, get(carry[0], token)))
                return slots, add(carry[1], get(cells, get(slots, token)) & mask, 1)

            slots, numerators = lax.fori_loop(begin, end, enter, (slots, alpha))
            coefs = numerators / (totals + eta_sum)
            lanes = lane_sums(coefs)
            lists = Lists(slots, cells, totals)
            doc = lax.while_loop(
                lambda doc: doc.token + U32(1) < end,  # wraps round before the corpus's first token
                lambda doc: _visit(doc, end, layout, eta, eta_sum, sweep_key),
                _Document(begin - 1, lists, numerators, coefs, lanes, lanes.sum(), gain),
            )
            return doc.lists, doc.gain

        lists = lists._replace(cells=tidy(lists.cells, layout, len(alpha)))
        lists, gain = lax.fori_loop(U32(0), layout.num_docs, document, (lists, ONE))
        return lists, log_joint + log_of(gain)

    return lax.fori_loop(first, last, sweep, (lists, log_joint))


compiled_sweeps = Compiled(whole(_sweeps), donate_argnums=(0,))


class Collapsed(Shelf):
    """A corpus laid out for collapsed sweeps."""

    def sweeps(
        self,
        lists: Lists,
        alpha: np.ndarray,
        eta: float,
        log_joint: float,
        key: int,
        numbers: range,
    ) -> tuple[Lists, float]:
        """Resample every token's topic once for each of these sweep numbers.

        `lists` is consumed. Returns the new lists, and `log_joint` plus its change.
        """
        # Each argument costs a transfer, which is what a sweep of a tiny corpus mostly consists of.
        priors = np.zeros(width_for(len(alpha)) + 2)
        priors[: len(alpha)], priors[-2:] = alpha, (eta, log_joint)
        schedule = np.array([key, numbers.start, numbers.stop], np.uint64)
        lists, after = compiled_sweeps(lists, self.layout, priors, schedule)
        return lists, float(after)
