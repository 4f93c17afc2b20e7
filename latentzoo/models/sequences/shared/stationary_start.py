"""Updates of a transition matrix whose own stationary distribution starts each sequence.

The starts add ``sum(starts * log(initial(transition)))`` to a Dirichlet's log density, which then
has no closed-form mode or draw.
"""

from typing import Any

import numpy as np

from latentzoo.models.sequences.shared import graphs
from latentzoo.models.sequences.shared.simplex import Simplex

_LEAK = 1e-12  # keeps the chain in one piece when a draw or an estimate underflows


def initial(xp: Any, transition: Any, prior: Simplex) -> Any:
    """Return the stationary distribution, in any array library."""
    mixed = (1 - _LEAK) * transition + _LEAK * prior.mean
    weights = xp.maximum(graphs.stationary(xp, mixed, len(prior.mean)), 0)
    return weights / weights.sum()


def _log_starts(transition: np.ndarray, prior: Simplex, starts: np.ndarray) -> float:
    return float(starts @ np.log(np.maximum(initial(np, transition, prior), 1e-300)))


def maximise(prior: Simplex, current: np.ndarray, moves: Any, starts: Any) -> np.ndarray:
    """Return a matrix whose expected log-likelihood is no lower than the current one's."""
    from scipy.optimize import minimize  # slow to import

    size, free = len(current), current > 0
    # In these units the curvature is about the same in every direction.
    unit = 1 / np.sqrt(moves[free] + 1)

    def matrix(point: np.ndarray) -> np.ndarray:
        logs = np.full(current.shape, -np.inf)
        logs[free] = point * unit
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def height(transition: np.ndarray) -> float:
        logs = np.log(np.maximum(transition[free], 1e-300))
        return moves[free] @ logs + _log_starts(transition, prior, starts)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        transition = matrix(point)
        weights = initial(np, transition, prior)
        system = np.eye(size) + 1 - (1 - _LEAK) * transition - _LEAK * prior.mean
        pull = np.linalg.solve(system, starts / np.maximum(weights, 1e-100))
        slope = moves + transition * np.outer(weights, pull)
        slope -= transition * slope.sum(axis=1, keepdims=True)
        return -height(transition), -slope[free] * unit

    begin = max(current, prior.estimate(moves * free), key=height)
    point = np.log(np.maximum(begin[free], 1e-300)) / unit
    found = minimize(
        loss, point, jac=True, method="L-BFGS-B", options={"ftol": 1e-15, "maxiter": 20}
    )
    return max(begin, matrix(found.x), key=height)


def update(
    prior: Simplex, current: np.ndarray, moves: Any, starts: Any, rng: np.random.Generator
) -> np.ndarray:
    """Take Metropolis steps, a row at a time, that leave the conditional posterior unchanged.

    One proposal is the Dirichlet that ignores the starts. The other is a random walk in the row's
    logs, which still moves when the starts disagree with the transitions.
    """
    shape, height = prior.concentration + moves, _log_starts(current, prior, starts)
    for walks in (False, True):
        offers, odds = prior.draw(moves, rng), np.zeros(len(shape))
        if walks:
            logs = np.log(np.maximum(current, 1e-300))
            scale = 10 ** rng.uniform(-0.7, 0.5) / np.sqrt((shape + 1) * len(shape))
            moved = logs + np.where(
                prior.allowed, scale * rng.standard_normal(shape.shape), -np.inf
            )
            moved -= np.logaddexp.reduce(moved, axis=1, keepdims=True)
            offers, odds = np.exp(moved), np.vecdot(shape, np.where(prior.allowed, moved - logs, 0))
        for row, offer in enumerate(offers):
            proposal = current.copy()
            proposal[row] = offer
            new = _log_starts(proposal, prior, starts)
            if new + odds[row] > height - rng.standard_exponential():
                current, height = proposal, new
    return current
