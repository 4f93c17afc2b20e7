"""Match the topics of chains that need not agree, and find which chains share each topic.

On real text, independent chains find mostly the same topics and a few of their own. Each chain's
topics are matched one to one with a consensus, which is in turn the mean of those matched to it.
Where the chains put unrelated topics in one place, only the largest group of like ones counts.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays, fixed_values
from latentzoo.inference.results import modes
from latentzoo.inference.results.modes import Consensus
from latentzoo.inference.results.relabel import align_chains, best_order, reorder, sorted_order
from latentzoo.inference.runtime.chains import Chain

FOUND = 0.5  # the least overlap at which two chains have found the same topic
_BEYOND_UNRELATED = 0.4  # of the way to 1 from the overlap of different topics, which it also needs
_ROUNDS = 3
_MOST_WORDS = 4000  # of the commonest, by which topics are matched
_LEAST_TOKENS = 5  # that a topic must hold, on average, to be more than the prior's
_NEGLIGIBLE = 0.001  # a share of the tokens that results leave out
_MOST_BETWEEN = 0.1  # variance between chains, as a share of that within, for them to agree


def word_counts(model: Any, corpus: Corpus, num_tokens: float, means: Arrays) -> np.ndarray:
    """Return the (topic, word) mean numbers of tokens behind posterior means, without the prior."""
    eta, (words, topics) = float(means["eta"]), model.seed_tokens(corpus)
    totals = num_tokens * means["topic_weights"] + eta * len(corpus.vocabulary)
    totals += np.bincount(topics, minlength=len(totals))
    counts = np.multiply(means["topic_word"], totals[:, None], dtype=np.float32, order="C") - eta
    np.subtract.at(counts, (topics, words), 1)
    return counts.clip(0, out=counts)


def _distributions(counts: np.ndarray, may_be_unused: bool) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    counts /= np.where(totals > (_LEAST_TOKENS if may_be_unused else 0.5), totals, np.inf)
    return counts


def _overlap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.minimum(one, other).sum(axis=-1, dtype=float)


def _agreeing(tables: Sequence[np.ndarray], orders: np.ndarray, first: int) -> np.ndarray:
    """Mark the (chain, topic) that overlap each topic's most central chain; in a tie, `first`."""
    count, size = orders.shape
    overlaps = np.zeros((count, count, size))
    for a, b in itertools.combinations(range(count), 2):
        overlaps[a, b] = overlaps[b, a] = _overlap(tables[a][orders[a]], tables[b][orders[b]])
    closeness = (overlaps**2).sum(axis=1)
    central = np.where(closeness[first] == closeness.max(axis=0), first, closeness.argmax(axis=0))
    # In a small vocabulary, even unrelated topics have much in common.
    unrelated = _overlap(tables[first][1:], tables[first][:-1]).sum() / max(1, size - 1)
    enough = max(FOUND, unrelated + _BEYOND_UNRELATED * (1 - unrelated))
    found = enough <= overlaps[central, :, np.arange(size)].T
    found[central, np.arange(size)] = True
    return found


def _total(tables: Sequence[np.ndarray], orders: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Add up the topics that have been found, in the consensus's numbering."""
    total = np.zeros_like(tables[0])
    for table, order, own in zip(tables, orders, found, strict=True):
        total[own] += table[order[own]]
    return total


def match_to_consensus(
    tables: Sequence[np.ndarray], groups: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """Line up the chains' (topic, word) distributions, starting from those of the chain `first`.

    Returns each chain's order, and the (chain, topic) marks of the chains that found each topic.
    """
    common = np.argsort(-tables[first].sum(axis=0), kind="stable")[:_MOST_WORDS]
    roots, reference = [np.sqrt(table[:, common]) for table in tables], tables[first]
    orders = found = np.zeros(0)
    for _ in range(_ROUNDS):
        target = np.sqrt(reference[:, common])
        # A power of the affinity prefers one close match to two loose ones.
        before, orders = orders, np.array([best_order((target @ x.T) ** 4, groups) for x in roots])
        if np.array_equal(before, orders):
            break
        found = _agreeing(tables, orders, first)
        reference = _total(tables, orders, found) / found.sum(axis=0, dtype=np.float32)[:, None]
    return orders, found


def stability(
    tables: Sequence[np.ndarray], orders: np.ndarray, found: np.ndarray, own_orders: np.ndarray
) -> np.ndarray:
    """Return each topic's mean overlap, over the chains, with the mean of its other finders.

    A chain's topics are taken in its `own_orders`. The only finder of a topic is left out.
    """
    total, overlaps, weights = _total(tables, orders, found), [], []
    for table, order, has_found, own in zip(tables, orders, found, own_orders, strict=True):
        others = found.sum(axis=0) - has_found
        rest = total - has_found[:, None] * table[order]
        rest /= others.clip(1)[:, None]
        overlaps.append(_overlap(rest, table[own]))
        weights.append(others > 0)
    return np.average(overlaps, axis=0, weights=weights).clip(0, 1)


def _is_one_mode(model: Any, chains: Sequence[Chain], means: Any, orders: np.ndarray) -> bool:
    best = modes.best_chain(chains)
    reference = reorder(model, means[best], orders[best])
    others = (reorder(model, means[n], orders[n]) for n in range(len(chains)) if n != best)
    overlaps, shares = modes.overlaps(model, reference, others), reference.get(model.labels.shares)
    # Topics' words are not traced, so their ranges meeting is not enough.
    return modes.are_alike(overlaps, shares) or (
        modes.are_alike(overlaps, shares, modes.STABLE) and modes.ranges_meet(model, chains, orders)
    )


def _agree_closely(chains: Sequence[Chain], orders: np.ndarray) -> bool:
    pairs = zip(chains, orders, strict=True)
    shares = [chain.trace["topic_weights"][:, order] for chain, order in pairs]
    between = np.var([own.mean(axis=0) for own in shares], axis=0, ddof=1)
    return bool((between <= _MOST_BETWEEN * np.mean([own.var(axis=0) for own in shares], 0)).all())


def find(model: Any, corpus: Corpus, num_tokens: float, chains: Sequence[Chain]) -> Consensus:
    """Return the consensus of a topic model's chains, with topics from the largest down."""
    labels, best = model.labels, modes.best_chain(chains)
    means = [fixed_values(model) | chain.posterior_means for chain in chains]
    orders, extras = align_chains(model, means, best), {"num_tokens": np.array(num_tokens)}
    found, groups = np.ones(orders.shape, bool), labels.groups
    if len(chains) == 1:
        return dataclasses.replace(modes.around_best_chain(model, chains, orders), extras=extras)

    counts = (word_counts(model, corpus, num_tokens, own) for own in means)
    tables = [_distributions(own, labels.shares is not None) for own in counts]
    if not (is_one_mode := _is_one_mode(model, chains, means, orders)):
        orders, found = match_to_consensus(tables, groups, best)

    shares = np.array(
        [own["topic_weights"][order] for own, order in zip(means, orders, strict=True)]
    )
    if is_one_mode and labels.shares is not None:  # each chain may have small topics of its own
        mean = shares.mean(axis=0)
        is_small = (mean < modes.MINOR) & (mean > _NEGLIGIBLE)
        found[:, is_small] = _agreeing(tables, orders, best)[:, is_small]
    ranking = sorted_order(-np.average(shares, axis=0, weights=found), groups)
    orders, found = orders[:, ranking], found[:, ranking]

    own_orders = orders
    if groups.any():  # a topic counts as recurring even under a number that the prior sets apart
        target = np.sqrt(_total(tables, orders, found) / found.sum(axis=0)[:, None])
        own_orders = np.array([best_order(target @ np.sqrt(x).T, 0 * groups) for x in tables])
    is_pooled = is_one_mode and bool(found.all()) and _agree_closely(chains, orders)
    measured = stability(tables, orders, found, own_orders)
    return Consensus(orders, found, measured, is_one_mode, is_pooled, extras)
