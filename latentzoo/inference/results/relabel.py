"""Undo label switching.

An *order* lists, for each label to be shown, the label that a draw or chain used for it.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from latentzoo.inference.protocols import Arrays, Model

_MOST_ROUNDS = 20
_MOST_LOOSENING = 1.1  # of a chain's variance, for the sake of a labelling that all chains share


def best_order(affinity: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the order, within groups, that maximises the sum of ``affinity[shown, used]``.

    >>> affinity = np.array([[0, 1, 5], [1, 0, 0], [5, 0, 0]])
    >>> best_order(affinity, np.array([0, 0, 0])), best_order(affinity, np.array([0, 0, 1]))
    (array([2, 1, 0]), array([1, 0, 2]))
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    if np.count_nonzero(groups):
        affinity = np.where(groups[:, None] == groups, affinity, -np.inf)
    return linear_sum_assignment(affinity, maximize=True)[1]


def match(signatures: np.ndarray, reference: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the order that brings each of (n, label, feature) signatures nearest `reference`."""
    # Squared lengths are the same under every order, so only the inner products matter.
    return np.array([best_order(reference @ one.T, groups) for one in signatures])


def reorder(model: Model, values: Arrays, order: np.ndarray) -> Arrays:
    """Apply an order to every parameter that carries the label.

    `order` is (label,) for all of `values`, or (n, label) for each row of its first axis.
    """
    result, carriers = dict(values), model.labels.dims
    for name, array in values.items():
        dims = model.variables.get(name, ())
        for axis, dim in enumerate(dims, array.ndim - len(dims)):
            if dim in carriers:
                shape = [1] * array.ndim
                shape[0] = len(order) if order.ndim == 2 else 1
                shape[axis] = order.shape[-1]
                result[name] = (
                    np.take(result[name], order, axis)
                    if order.ndim == 1
                    else np.take_along_axis(result[name], order.reshape(shape), axis)
                )
    return result


def align_draws(model: Model, draws: Arrays, groups: np.ndarray) -> Arrays:
    """Relabel each draw to match the mean of all, until that settles (Stephens, 2000)."""
    if len(np.unique(groups)) == len(groups) or len(next(iter(draws.values()))) == 1:
        return draws
    signatures = model.labels.signature(draws)
    orders = match(signatures, signatures[-1], groups)
    for _ in range(_MOST_ROUNDS):
        reference = np.take_along_axis(signatures, orders[..., None], 1).mean(axis=0)
        previous, orders = orders, match(signatures, reference, groups)
        if (orders == previous).all():
            break
    return reorder(model, draws, orders)


def align_traces(model: Model, traces: Sequence[Arrays]) -> list[Arrays]:
    """Relabel the draws of each chain, against one reference if that suits them all.

    Where labels switch freely, chains that are aligned singly can settle on different ways of
    dividing one posterior, and then look like different modes.
    """

    def variance(draws: Arrays) -> float:
        return model.labels.signature(draws).var(axis=0).sum()

    groups = model.labels.groups
    singly = [align_draws(model, trace, groups) for trace in traces]
    pairs = zip(traces, singly, strict=True)
    if len(traces) == 1 or all(a is b or np.isclose(variance(a), variance(b)) for a, b in pairs):
        return singly
    pooled = {name: np.concatenate([own[name] for own in singly]) for name in singly[0]}
    pooled = align_draws(model, pooled, groups)
    ends = np.cumsum([0, *(len(next(iter(own.values()))) for own in singly)])
    jointly = [{name: x[a:b] for name, x in pooled.items()} for a, b in itertools.pairwise(ends)]
    pairs = zip(jointly, singly, strict=True)
    return (
        jointly if all(variance(a) <= _MOST_LOOSENING * variance(b) for a, b in pairs) else singly
    )


def sorted_order(keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the order that puts the labels of each group by their rising keys."""
    order = np.empty(len(groups), int)
    order[np.argsort(groups, kind="stable")] = np.lexsort((keys, groups))
    return order


def align_chains(model: Model, means: Sequence[Arrays], best: int) -> np.ndarray:
    """Put chain `best` in canonical order and match the others to it. Returns (chain, label)."""
    labels = model.labels
    canonical = sorted_order(labels.sort_key(means[best]), labels.groups)
    if len(means) == 1 or len(np.unique(labels.groups)) == len(labels.groups):
        return np.tile(canonical, (len(means), 1))
    reference = labels.signature(means[best])[canonical]
    orders = np.concatenate(
        [match(labels.signature(one)[None], reference, labels.groups) for one in means]
    )
    orders[best] = canonical  # even if two of its labels look the same
    return orders
