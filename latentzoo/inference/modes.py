"""Tell whether chains have found the same mode, by how far their labels overlap."""

from collections.abc import Iterable

import numpy as np

from latentzoo.inference.protocols import Arrays, Model
from latentzoo.inference.relabel import match, reorder

SAME_MODE = 0.9  # the overlap that every label needs, in every chain, for chains to be averaged
MINOR = 0.01  # the share of the data below which a label that may go unused is not judged


def overlaps(
    model: Model, best: Arrays, others: Iterable[Arrays], *, across_groups: bool = False
) -> np.ndarray:
    """Return the (other, label) overlaps of aligned posterior means with the best chain's.

    With `across_groups` the labels are matched again, as though all were exchangeable.
    """
    labels, rows = model.labels, []
    for other in others:
        if across_groups:
            signatures = labels.signature(other)[None], labels.signature(best)
            other = reorder(model, other, match(*signatures, 0 * labels.groups)[0])
        rows.append(np.broadcast_to(labels.overlap(best, other), len(labels.groups)))
    return np.array(rows, float).reshape(len(rows), len(labels.groups))


def is_one_mode(found: np.ndarray, shares: np.ndarray | None) -> bool:
    """Judge `overlaps`. Where labels come and go, those with minor `shares` may differ."""
    if shares is not None:
        found = np.column_stack([found[:, shares >= MINOR], found @ shares])
    return bool((found >= SAME_MODE).all())
