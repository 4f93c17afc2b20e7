"""Gaussian likelihoods and weighted moments, with any pattern of missing values.

Rows are taken in chunks that stay in the cache. Those are also too short for BLAS to share a dot
product among threads, which would make its rounding depend on their number.

With several independent features, all states share one table of squares about a common point, and
the rest is matrix products. That cancels digits where a mean is many standard deviations from the
point, so such a feature has its squares taken about each state's own mean.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_LOG_2PI = np.log(2 * np.pi)
_CHUNK_NUMBERS, _CHUNK_ROWS = 2**16, 2**13
_MOST_CANCELLED = 1e4  # a squared distance in standard deviations; it leaves 12 digits


class Moments(NamedTuple):
    """Each state's weighted data."""

    number: np.ndarray  # (state, feature)
    mean: np.ndarray  # (state, feature)
    scatter: np.ndarray  # about `mean`: (state, feature), or (state, feature, feature)


def _chunks(num_rows: int, width: int) -> list[slice]:
    length = min(max(128, _CHUNK_NUMBERS // width), _CHUNK_ROWS)
    return [slice(start, start + length) for start in range(0, num_rows, length)]


def _columns(values: np.ndarray) -> np.ndarray:
    """Return (feature, row) values, laid out so that NumPy's inner loops are long."""
    return np.ascontiguousarray(values.T) if values.shape[1] < 16 else values.T


def _has_gaps(values: np.ndarray) -> bool:
    return math.isnan(np.minimum.reduce(values, None, initial=0))


def _patterns(values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows that share each pattern of gaps, and which features they have."""
    seen = ~np.isnan(values)
    order = np.lexsort(np.packbits(seen, axis=1).T)
    changes = np.flatnonzero((seen[order[1:]] != seen[order[:-1]]).any(axis=1)) + 1
    for rows in np.split(order, changes):
        yield rows, seen[rows[0]]


def _feature_logs(means: np.ndarray, variances: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Return one feature's (state, row) log-likelihoods, given (state, 1) parameters."""
    logs = column - means
    logs *= logs
    logs *= -0.5 / variances
    logs -= 0.5 * (_LOG_2PI + np.log(variances))
    return logs


def independent_log_density(means: Any, variances: Any, values: np.ndarray) -> np.ndarray:
    """Return (state, row) log-likelihoods, given (state, feature) means and variances."""
    if values.shape[1] == 1:
        return _feature_logs(means, variances, values.T)
    point = np.add.reduce(means) / len(means)
    offsets = means - point
    far = (offsets**2 > _MOST_CANCELLED * variances).any(axis=0)
    scales = -0.5 * ~far / variances
    slopes = -2 * scales * offsets
    constants = scales * offsets**2 - 0.5 * ~far * (_LOG_2PI + np.log(variances))
    logs, whole = np.empty((len(means), len(values))), constants.sum(axis=1, keepdims=True)
    for span in _chunks(*values.shape):
        deviations = _columns(values[span]) - point[:, None]
        if _has_gaps(own := slopes @ deviations):
            deviations[gaps := np.isnan(deviations)] = 0
            own = slopes @ deviations + constants @ (1.0 - gaps)
        else:
            own += whole
        np.add(own, scales @ np.square(deviations, out=deviations), out=logs[:, span])
    for j in np.flatnonzero(far):
        own = _feature_logs(means[:, j, None], variances[:, j, None], values[:, j].copy())
        own[:, np.isnan(values[:, j])] = 0
        logs += own
    return logs


def _complete_log_density(means: Any, covariances: Any, values: np.ndarray) -> np.ndarray:
    roots, logs = np.linalg.cholesky(covariances), np.empty((len(means), len(values)))
    whiteners = np.linalg.inv(roots)
    for span in _chunks(*values.shape):
        columns = _columns(values[span])
        for mean, whiten, own in zip(means, whiteners, logs[:, span], strict=True):
            white = whiten @ (columns - mean[:, None])
            np.einsum("ij,ij->j", white, white, out=own)
    logs *= -0.5
    logs -= (np.log(roots.diagonal(0, 1, 2)) + 0.5 * _LOG_2PI).sum(axis=1, keepdims=True)
    return logs


def joint_log_density(means: Any, covariances: Any, values: np.ndarray) -> np.ndarray:
    """Return (state, row) log-likelihoods, given (state, feature, feature) covariances."""
    if not _has_gaps(values):
        return _complete_log_density(means, covariances, values)
    logs = np.empty((len(means), len(values)))
    for rows, seen in _patterns(values):
        own = covariances[:, seen][:, :, seen]
        logs[:, rows] = _complete_log_density(means[:, seen], own, values[rows][:, seen])
    return logs


def _mean(total: np.ndarray, number: np.ndarray, otherwise: Any) -> np.ndarray:
    return np.divide(total, number, out=np.zeros(total.shape) + otherwise, where=number > 1e-290)


def _feature_moments(column: np.ndarray, weights: np.ndarray, centre: Any) -> Moments:
    """Return the moments of one feature that has no gaps."""
    spans, number = _chunks(len(column), len(weights)), np.add.reduce(weights, 1, keepdims=True)
    total, scatter = np.zeros((2, len(weights)))
    for span in spans:
        total += weights[:, span] @ column[span]
    mean = _mean(total[:, None], number, centre)
    for span in spans:
        squares = column[span] - mean
        scatter += np.vecdot(np.square(squares, out=squares), weights[:, span])
    return Moments(number, mean, scatter[:, None])


def independent_moments(values: np.ndarray, weights: np.ndarray, centre: np.ndarray) -> Moments:
    """Return the moments of what is seen. A state with no weight has its mean at `centre`."""
    if values.shape[1] == 1:
        return _feature_moments(values[:, 0], weights, centre)
    number, total, squares = np.zeros((3, len(weights), values.shape[1]))
    for span in _chunks(*values.shape):
        deviations, own = _columns(values[span]).T - centre, weights[:, span]
        if _has_gaps(sums := own @ deviations):
            deviations[gaps := np.isnan(deviations)] = 0
            sums, number = own @ deviations, number + own @ (1.0 - gaps)
        else:
            number += np.add.reduce(own, 1, keepdims=True)
        total += sums
        squares += own @ np.square(deviations, out=deviations)
    offsets = _mean(total, number, 0)
    found = Moments(number, centre + offsets, squares - total * offsets)
    for j in np.flatnonzero((squares > _MOST_CANCELLED * found.scatter).any(axis=0)):
        column, own = values[:, j].copy(), weights
        if (gaps := np.isnan(column)).any():
            column, own = column[~gaps], weights[:, ~gaps]
        for whole, part in zip(found, _feature_moments(column, own, centre[j]), strict=True):
            whole[:, j] = part[:, 0]
    return found


def joint_moments(
    values: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    rng: np.random.Generator | None,
) -> Moments:
    """Return the moments of whole vectors, with gaps averaged over, or if `rng` is given drawn."""
    partial = [x for x in _patterns(values) if not x[1].all()] if _has_gaps(values) else []
    number = weights.sum(axis=1, keepdims=True)
    mean, scatter = np.empty(means.shape), np.zeros(covariances.shape)
    filled, spans = _columns(values.copy() if partial else values), _chunks(*values.shape)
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
        total = sum((filled[:, span] @ own[span] for span in spans), np.zeros(len(covariance)))
        mean[k] = _mean(total, number[k], means[k])
        for span in spans:
            deviations = filled[:, span] - mean[k, :, None]
            deviations *= np.sqrt(own[span])
            scatter[k] += deviations @ deviations.T
    return Moments(np.broadcast_to(number, mean.shape), mean, scatter)
