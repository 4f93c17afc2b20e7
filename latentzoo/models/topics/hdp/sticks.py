"""Truncated stick-breaking: ``v[k] ~ Beta(1, gamma)`` of what is left, and the last takes the rest.

`tables` holds the number of draws from the weights that fell on each stick, in stick order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln

from latentzoo.kernels.topics.gammas import log_gamma_draws

_LEAST_WEIGHT = 1e-250
_STRAY = (
    0.01  # the tables that may be expected on the last stick if the truncation is to be ignored
)


def from_normals(xp: Any, log_ndtr: Callable[[Any], Any], normals: Any, gamma: Any) -> Any:
    """Return the weights, given standard normals in place of the Beta variables.

    ``1 - v`` is a uniform variable to the power ``1 / gamma``. NUTS diverges on Beta variables.
    """
    left = log_ndtr(-normals) / gamma
    return _weights(xp, xp.log(-xp.expm1(left)), left)


def _weights(xp: Any, log_taken: Any, log_left: Any) -> Any:
    zero = xp.zeros(1)
    logs = xp.concatenate([log_taken, zero]) + xp.concatenate([zero, xp.cumsum(log_left)])
    return xp.maximum(xp.exp(logs), _LEAST_WEIGHT)


def _later(tables: np.ndarray) -> np.ndarray:
    return tables.sum() - np.cumsum(tables)


def draw(tables: np.ndarray, gamma: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Draw the weights from their Beta conditionals. Also returns the sum of ``log(1 - v)``."""
    taken, left = log_gamma_draws(rng, np.array([1 + tables, gamma + _later(tables)])[:, :-1])
    both = np.logaddexp(taken, left)
    return _weights(np, taken - both, left - both), float((left - both).sum())


def log_probability(tables: np.ndarray, gamma: float) -> float:
    """Return the log probability of the tables' sticks, with the weights integrated out."""
    own, later = tables[:-1], _later(tables)[:-1]
    terms = gammaln(1 + own) + gammaln(gamma + later) - gammaln(1 + gamma + own + later)
    return float(terms.sum() + len(own) * np.log(gamma))


def untruncated_order(tables: np.ndarray, gamma: float, rng: np.random.Generator) -> Any:
    """Draw the order of the sticks as if there were no truncation, or None if it does not fit.

    An occupied stick arrives at the rate of its tables, and empty ones keep arriving at rate gamma.
    """
    empty = tables == 0
    waits = rng.standard_exponential(len(tables) + 1)
    arrivals = np.cumsum(waits[np.append(empty, True)]) / gamma
    times = waits[:-1] / np.maximum(tables, 1)
    times[empty] = arrivals[:-1]
    return np.argsort(times) if times.max() <= arrivals[-1] else None


def log_truncation(tables: np.ndarray, gamma: float) -> float:
    """Return, up to a constant, the log ratio of the truncated to the untruncated probability."""
    return float(gammaln(gamma + tables[-1] + 1) - gammaln(tables[-1] + 1))


def swap(
    tables: np.ndarray, order: np.ndarray, gamma: float, rng: np.random.Generator
) -> np.ndarray:
    """Try to exchange two sticks. Under a tight truncation, few whole orders are accepted."""
    pair, proposed = rng.integers(len(order), size=2), order.copy()
    proposed[pair] = order[pair[::-1]]
    gain = log_probability(tables[proposed], gamma) - log_probability(tables[order], gamma)
    return proposed if gain > -rng.standard_exponential() else order


def enough(num_occupied: int, gamma: float) -> int:
    """Return a number of sticks at which the truncation no longer matters."""
    return num_occupied + int(np.ceil((1 + gamma) * np.log((1 + gamma) / _STRAY)))
