"""Tell whether chains have found the same mode, and record which of them the results rest on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from latentzoo.inference.protocols import Arrays, Model
from latentzoo.inference.results.diagnostics import MIN_DRAWS
from latentzoo.inference.results.relabel import match, reorder
from latentzoo.inference.runtime.chains import Chain

SAME_MODE = 0.9  # the overlap of every label, in every chain, that leaves no doubt of one mode
STABLE = 0.7  # the stability from which a label is said to recur
MINOR = 0.01  # the share of the data below which a label that may go unused is not judged
_CENTRAL = 0.05, 0.95


@dataclass(frozen=True)
class Consensus:
    """How the chains' labels line up, and which chains each label's estimate rests on.

    Attributes
    ----------
    orders : ndarray, shape (chain, label)
        Each chain's own number for each of the fit's labels.
    found : ndarray of bool, shape (chain, label)
        Whether the chain is among those that the label's estimate is the mean of.
    stability : ndarray, shape (label,)
        How far the chains' versions of each label overlap; NaN where that shows nothing.
    is_one_mode : bool
        Whether all the chains explore one mode, however slowly.
    is_pooled : bool
        Whether intervals are plain quantiles of the draws of the chains in `found`.
    extras : dict of ndarray
        Whatever else a family of models keeps for its summaries.
    """

    orders: np.ndarray
    found: np.ndarray
    stability: np.ndarray
    is_one_mode: bool
    is_pooled: bool = True
    extras: Arrays = field(default_factory=dict)

    @property
    def is_used(self) -> np.ndarray:
        """For each chain, whether any estimate rests on it. With no labels, every chain counts."""
        return self.found.any(axis=1) | self.found.all(axis=1)

    def mean(self, model: Model, means: Iterable[Arrays]) -> Arrays:
        """Average the chains' aligned `means`, each label over the chains that found it."""
        weights = self.found / self.found.sum(axis=0)
        whole = self.is_used / self.is_used.sum()
        total: Arrays = {}
        for number, values in enumerate(means):
            for name, dims in model.variables.items():
                if name in values and whole[number]:
                    weight = whole[number]
                    if model.labels.dim in dims:
                        later = len(dims) - 1 - dims.index(model.labels.dim)
                        weight = weights[number].reshape(-1, *[1] * later)
                    total[name] = total.get(name, 0) + np.multiply(weight, values[name])
        return total


def best_chain(chains: Sequence[Chain]) -> int:
    """Return the chain with the highest mean log joint."""
    return int(np.argmax([np.mean(chain.stats.get("lp", 0)) for chain in chains]))


def overlaps(
    model: Model, best: Arrays, others: Iterable[Arrays], *, across_groups: bool = False
) -> np.ndarray:
    """Return the (other, label) overlaps of aligned posterior means with the best chain's.

    With `across_groups` the labels are matched again, as though all were exchangeable.
    """
    labels, rows = model.labels, []
    reference = labels.signature(best) if across_groups else None
    for other in others:
        if reference is not None:
            order = match(labels.signature(other)[None], reference, 0 * labels.groups)[0]
            other = reorder(model, other, order)
        rows.append(np.broadcast_to(labels.overlap(best, other), len(labels.groups)))
    return np.array(rows, float).reshape(len(rows), len(labels.groups))


def are_alike(found: np.ndarray, shares: np.ndarray | None, least: float = SAME_MODE) -> bool:
    """Judge `overlaps`. Where labels come and go, those with minor `shares` may differ."""
    if shares is not None:
        found = np.column_stack([found[:, shares >= MINOR], found @ shares])
    return bool((found >= least).all())


def ranges_meet(model: Model, chains: Sequence[Chain], orders: np.ndarray) -> bool:
    """Tell whether some value of every traced quantity lies in the central 90% of every chain.

    Chains that mix slowly in one mode have different means, but cover common ground. Chains in
    separate modes differ in some quantity by far more than any of them wanders.
    """
    if min(map(len, chains)) < MIN_DRAWS:
        return False
    ends = []
    for chain, order in zip(chains, orders, strict=True):
        traced = reorder(model, {name: chain.trace[name] for name in model.monitored}, order)
        columns = [*traced.values(), chain.stats.get("lp", np.zeros(len(chain)))]
        table = np.hstack([values.reshape(len(chain), -1) for values in columns])
        ends.append(np.quantile(table, _CENTRAL, axis=0))
    lower, upper = np.swapaxes(ends, 0, 1)
    return bool((lower.max(axis=0) <= upper.min(axis=0)).all())


def around_best_chain(
    model: Model, chains: Sequence[Chain], orders: np.ndarray, *, by_means_alone: bool = False
) -> Consensus:
    """Use all the aligned chains if they share the most probable one's mode, or else only that.

    This suits models whose labels cannot be taken apart, as a transition matrix ties states.
    Chains share a mode if their means overlap or, unless `by_means_alone`, their ranges meet.
    """
    if len(chains) == 1:
        return Consensus(
            orders, np.ones(orders.shape, bool), np.full(orders.shape[1], np.nan), True
        )
    labels, best = model.labels, best_chain(chains)
    means = [chain.posterior_means for chain in chains]
    reference = reorder(model, means[best], orders[best])

    def measure(across_groups: bool) -> np.ndarray:
        others = (reorder(model, means[n], orders[n]) for n in range(len(chains)) if n != best)
        return overlaps(model, reference, others, across_groups=across_groups)

    agreement = measure(False)
    shares = None if labels.shares is None else reference[labels.shares]
    is_one_mode = are_alike(agreement, shares) or (
        not by_means_alone and ranges_meet(model, chains, orders)
    )
    found = np.full(orders.shape, is_one_mode)
    found[best] = True
    # A label counts as recurring even under a number that the prior sets apart.
    stability = (measure(True) if labels.groups.any() else agreement).mean(axis=0)
    return Consensus(orders, found, stability, is_one_mode)
