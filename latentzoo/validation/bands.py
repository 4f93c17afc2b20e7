"""Simultaneous bands for the ECDF of uniform ranks (Sailynoja, Burkner and Vehtari, 2022)."""

import functools

import numpy as np


@functools.cache
def ecdf_band(count: int, num_ranks: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the fewest and most of `count` uniform ranks that are at or below each rank.

    All the limits hold at once with probability at least ``1 - level``.

    >>> [limits.tolist() for limits in ecdf_band(100, 4, 0.01)]
    [[13, 36, 62, 100], [38, 64, 87, 100]]
    """
    from scipy import stats  # slow to import

    shares = np.arange(1, num_ranks + 1) / num_ranks
    arrivals = stats.poisson.pmf(np.arange(count + 1), count / num_ranks)

    def band(pointwise: float) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = stats.binom.interval(1 - pointwise, count, shares)
        return lower.astype(int), upper.astype(int)

    def coverage(lower: np.ndarray, upper: np.ndarray) -> float:
        # Multinomial counts are independent Poisson ones, given their total.
        inside = np.eye(1, count + 1)[0]
        for least, most in zip(lower, upper, strict=True):
            inside = np.convolve(inside, arrivals)[: count + 1]
            inside[:least] = inside[most + 1 :] = 0
        return inside[count] / stats.poisson.pmf(count, count)

    low, high = level / num_ranks, level
    for _ in range(12):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if coverage(*band(middle)) >= 1 - level else (low, middle)
    return band(low)
