"""The long-run behaviour of a transition matrix."""

from typing import Any

import numpy as np
from scipy import sparse


def closed_classes(transition: Any) -> list[np.ndarray]:
    """Return the sets of states that communicate and can never be left."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    graph = sparse.coo_array(transition > 0)
    count, classes = connected_components(graph, connection="strong")
    sources, targets = classes[graph.row], classes[graph.col]
    closed = np.setdiff1d(np.arange(count), sources[sources != targets])
    return sorted((np.flatnonzero(classes == number) for number in closed), key=min)


def period(transition: Any) -> int:
    """Return the period of an irreducible chain, the greatest common divisor of its cycles."""
    from scipy.sparse.csgraph import shortest_path

    graph = sparse.csr_matrix(transition > 0)
    depth = shortest_path(graph, unweighted=True, indices=0).astype(int)
    sources, targets = graph.nonzero()
    return int(np.gcd.reduce(depth[sources] + 1 - depth[targets]))


def stationary(xp: Any, transition: Any, size: int) -> Any:
    """Return the stationary distribution of a chain with one closed class, in any array library."""
    return xp.linalg.solve(np.eye(size) + 1 - transition.T, np.ones(size))
