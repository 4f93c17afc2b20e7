"""Gaussian likelihoods and weighted moments, with any pattern of missing values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_LOG_2PI = np.log(2 * np.pi)
_CHUNK_NUMBERS = 2**16


class Moments(NamedTuple):
    """Each state's weighted data."""

    number: np.ndarray  # (state, feature)
    mean: np.ndarray  # (state, feature)
    scatter: np.ndarray  # about `mean`: (state, feature), or (state, feature, feature)


def _patterns(values: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield the rows that share each pattern of gaps, and which features they have."""
    seen = ~np.isnan(values)
    if seen.all():
        yield slice(None), np.ones(values.shape[1], bool)
        return
    order = np.lexsort(np.packbits(seen, axis=1).T)
    changes = np.flatnonzero((seen[order[1:]] != seen[order[:-1]]).any(axis=1)) + 1
    for rows in np.split(order, changes):
        yield rows, seen[rows[0]]


def independent_log_density(means: Any, variances: Any, values: np.ndarray) -> np.ndarray:
    """Return (state, row) log-likelihoods, given (state, feature) means and variances."""
    scales, constants = -0.5 / variances, -0.5 * (_LOG_2PI + np.log(variances))
    total: Any = None
    for j, column in enumerate(np.ascontiguousarray(values.T)):
        logs = column - means[:, j, None]
        logs *= logs
        logs *= scales[:, j, None]
        logs += constants[:, j, None]
        if values.shape[1] > 1:
            logs[:, np.isnan(column)] = 0
        total = logs if total is None else np.add(total, logs, out=total)
    return total


def joint_log_density(means: Any, covariances: Any, values: np.ndarray) -> np.ndarray:
    """Return (state, row) log-likelihoods, given (state, feature, feature) covariances."""
    logs = np.empty((len(means), len(values)))
    for rows, seen in _patterns(values):
        roots = np.linalg.cholesky(covariances[:, seen][:, :, seen])
        constants = np.log(roots.diagonal(0, 1, 2)).sum(axis=1) + 0.5 * seen.sum() * _LOG_2PI
        own = np.ascontiguousarray(values[rows][:, seen].T)
        for k, whiten in enumerate(np.linalg.inv(roots)):
            white = whiten @ (own - means[k, seen, None])
            logs[k, rows] = -0.5 * np.einsum("ij,ij->j", white, white) - constants[k]
    return logs


def _mean(total: np.ndarray, number: np.ndarray, otherwise: Any) -> np.ndarray:
    return np.divide(total, number, out=np.zeros(total.shape) + otherwise, where=number > 1e-290)


def independent_moments(values: np.ndarray, weights: np.ndarray, centre: Any) -> Moments:
    """Return the moments of what is seen. A state with no weight has its mean at `centre`."""
    gaps = np.isnan(values) if values.shape[1] > 1 else None
    if gaps is not None and gaps.any():
        values, number = np.where(gaps, 0, values), weights @ (~gaps).astype(float)
    else:
        gaps, number = None, np.add.reduce(weights, 1)[:, None].repeat(values.shape[1], 1)
    mean = _mean(weights @ values, number, centre)
    scatter, length = np.zeros(mean.shape), max(64, _CHUNK_NUMBERS // mean.size)
    for start in range(0, len(values), length):
        span = slice(start, start + length)
        squares = np.ascontiguousarray(values[span].T) - mean[..., None]
        squares *= squares
        if gaps is not None:
            squares *= ~gaps[span].T
        scatter += np.vecdot(squares, weights[:, None, span])
    return Moments(number, mean, scatter)


def joint_moments(
    values: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    rng: np.random.Generator | None,
) -> Moments:
    """Return the moments of whole vectors, with gaps averaged over, or if `rng` is given drawn."""
    partial = [(rows, seen) for rows, seen in _patterns(values) if not seen.all()]
    number = weights.sum(axis=1, keepdims=True)
    mean, scatter = np.empty(means.shape), np.zeros(covariances.shape)
    filled = np.array(values.T, order="C")
    for k, (own, covariance) in enumerate(zip(weights, covariances, strict=True)):
        for rows, seen in partial:
            cross = covariance[np.ix_(seen, ~seen)]
            slope = np.linalg.solve(covariance[np.ix_(seen, seen)], cross).T
            left = covariance[np.ix_(~seen, ~seen)] - slope @ cross
            guess = means[k, ~seen, None] + slope @ (values[rows][:, seen] - means[k, seen]).T
            if rng is None:
                scatter[k][np.ix_(~seen, ~seen)] += own[rows].sum() * left
            else:
                guess += np.linalg.cholesky(left) @ rng.standard_normal(guess.shape)
            filled[np.ix_(~seen, rows)] = guess
        mean[k] = _mean(filled @ own, number[k], means[k])
        deviations = filled - mean[k, :, None]
        deviations *= np.sqrt(own)
        scatter[k] += deviations @ deviations.T
    return Moments(np.broadcast_to(number, mean.shape), mean, scatter)
