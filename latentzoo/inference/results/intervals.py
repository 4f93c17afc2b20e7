"""Quantiles of a posterior, from chains that agree or from chains that do not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from latentzoo.data.checks import check_probability

_INVERSE_DEGREES = np.linspace(1e-9, 1, 201)  # of freedom, between which t is interpolated


def tails(prob: float) -> list[float]:
    """Return the levels of the ends of an equal-tailed interval."""
    check_probability("prob", prob)
    return [(1 - prob) / 2, (1 + prob) / 2]


def _quantiles(draws: np.ndarray, levels: Sequence[float], method: str = "linear") -> np.ndarray:
    # Sorting contiguous rows first is several times as fast as partitioning strided ones.
    rows = np.sort(np.ascontiguousarray(np.moveaxis(draws, 0, -1)))
    return np.quantile(rows, levels, axis=-1, overwrite_input=True, method=method)  # type: ignore[call-overload]


def pooled_quantiles(draws: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """Return (level, ...) quantiles of (chain, draw, ...) values. A point estimate's are NaN."""
    pooled = draws.reshape(-1, *draws.shape[2:])
    if len(pooled) == 1:
        return np.full((len(levels), *pooled.shape[1:]), np.nan)
    return _quantiles(pooled, levels)


def quantiles_across_chains(
    draws: np.ndarray, found: np.ndarray, estimate: np.ndarray, levels: Sequence[float]
) -> np.ndarray:
    """Return quantiles that include the disagreement between chains, by Rubin's rule.

    With ``m`` chains, mean variance ``W`` within them, and variance ``B`` of their means about the
    estimate, the variance is ``W + (1 + 1 / m) B``, under a t distribution. The skew within chains
    is kept, so that with ``B = 0`` these are the chains' own quantiles.

    Parameters
    ----------
    draws : ndarray, shape (chain, draw, ...)
    found : ndarray of bool, shape (chain, ...)
        The chains that each number's estimate rests on. Where that is one of several, how far the
        others lie from it stands for the disagreement.
    estimate : ndarray, shape (...)
    levels : list of float

    Returns
    -------
    ndarray, shape (level, ...)

    References
    ----------
    Rubin (1987), Multiple Imputation for Nonresponse in Surveys, chapter 3.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(4, 10_000))
    >>> apart = noise + np.array([-3, -1, 1, 3])[:, None]
    >>> [quantiles_across_chains(x, np.ones(4, bool), 0, [0.95]).round(1) for x in (noise, apart)]
    [array([1.6]), array([6.6])]
    """
    means, share = draws.mean(axis=1), found / found.sum(axis=0)
    offsets: Any = sum(
        weight * (_quantiles(own, levels, "median_unbiased") - mean)
        for own, mean, weight in zip(draws, means, share, strict=True)
    )
    within = (share * draws.var(axis=1)).sum(axis=0)

    compared = found | (found.sum(axis=0) == 1)
    count = compared.sum(axis=0)
    between = (1 + 1 / count) * (compared * (means - estimate) ** 2).sum(axis=0) / (count - 1)
    inverse_degrees = (between / (within + between).clip(1e-300)) ** 2 / (count - 1)

    result = []
    for level, offset in zip(np.clip(levels, 1e-6, 1 - 1e-6), offsets, strict=True):
        z = ndtri(level)
        ratios = stdtrit(1 / _INVERSE_DEGREES, level) / z if z else 1 + 0 * _INVERSE_DEGREES
        widening = np.interp(inverse_degrees, _INVERSE_DEGREES, ratios)
        reach = widening * np.sqrt(offset**2 + z**2 * between)
        result.append(estimate + offset + np.sign(z) * (reach - abs(offset)))
    return np.array(result)
