"""Gaussian likelihoods and weighted moments, with any pattern of missing values.

Rows are taken in chunks that stay in the cache. Those are also too short for BLAS to share a dot
product among threads, which would make its rounding depend on their number.

With several independent features, or one covariance matrix for all states, the states share one
table of squares about a common point, and the rest is matrix products. That cancels digits where a
mean is many standard deviations from the point, so there they are taken about each state's mean.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from latentzoo.inference.runtime.abandon import raise_if_abandoned

_LOG_2PI = np.log(2 * np.pi)
_CHUNK_NUMBERS, _CHUNK_ROWS = 2**16, 2**13
_MOST_CANCELLED = 1e4  # a squared distance in standard deviations; it leaves 12 digits


class Moments(NamedTuple):
    """Each state's weighted data."""

    number: np.ndarray  # (state, feature)
    mean: np.ndarray  # (state, feature)
    scatter: np.ndarray  # about `mean`: (state, feature), or (state or 1, feature, feature)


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
        raise_if_abandoned()  # scattered gaps can make thousands of patterns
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


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def _complete_log_density(means: Any, covariances: Any, values: np.ndarray) -> np.ndarray:
    roots, logs = np.linalg.cholesky(covariances), np.empty((len(means), len(values)))
    whiteners, point = np.linalg.inv(roots), np.add.reduce(means) / len(means)
    offsets = (means - point) @ whiteners[0].T
    lengths = _squares(offsets.T)[:, None]
    is_shared = len(roots) == 1 and lengths.max() < _MOST_CANCELLED * len(point)
    for span in _chunks(*values.shape):
        columns = _columns(values[span])
        if is_shared:
            white = whiteners[0] @ (columns - point[:, None])
            logs[:, span] = _squares(white) + lengths - 2 * offsets @ white
        else:
            for k, whiten in zip(range(len(means)), itertools.cycle(whiteners)):
                logs[k, span] = _squares(whiten @ (columns - means[k, :, None]))
    logs *= -0.5
    logs -= (np.log(roots.diagonal(0, 1, 2)) + 0.5 * _LOG_2PI).sum(axis=1, keepdims=True)
    return logs


def joint_log_density(means: Any, covariances: Any, values: np.ndarray) -> np.ndarray:
    """Return (state, row) log-likelihoods, given (state or 1, feature, feature) covariances."""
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


def _scatter(columns: np.ndarray, weights: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the outer products of (feature, row) values about a point."""
    total = np.zeros((len(point), len(point)))
    for span in _chunks(*columns.T.shape):
        deviations = columns[:, span] - point[:, None]
        deviations *= np.sqrt(weights[span])
        total += deviations @ deviations.T
    return total


def _total(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (state, feature) weighted sums of (feature, row) values."""
    parts = (weights[:, span] @ columns[:, span].T for span in _chunks(*columns.T.shape))
    return sum(parts, np.zeros((len(weights), len(columns))))


def _complete_moments(values: np.ndarray, weights: np.ndarray, means: Any, tied: bool) -> Moments:
    columns, number = _columns(values), np.add.reduce(weights, 1, keepdims=True)
    mean, numbers = _mean(_total(columns, weights), number, means), number.repeat(len(columns), 1)
    if tied:
        point = _mean(number.T @ mean, number.sum(), 0)[0]
        whole = _scatter(columns, weights.sum(axis=0), point)
        within = whole - _scatter(mean.T, number[:, 0], point)
        if (whole.diagonal() <= _MOST_CANCELLED * within.diagonal()).all():
            return Moments(numbers, mean, within[None])
    each = [_scatter(columns, own, point) for own, point in zip(weights, mean, strict=True)]
    return Moments(numbers, mean, np.array(each))


def joint_moments(
    values: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    rng: np.random.Generator | None,
) -> Moments:
    """Return the moments of whole vectors, with gaps averaged over, or if `rng` is given drawn.

    Given one covariance matrix for all states, it may return only the sum of their scatters.
    """
    if not _has_gaps(values):
        return _complete_moments(values, weights, means, len(covariances) < len(means))
    partial = [(rows, seen) for rows, seen in _patterns(values) if not seen.all()]
    number, filled = weights.sum(axis=1, keepdims=True), _columns(values.copy())
    mean, scatter = np.empty(means.shape), np.zeros((len(means), *covariances.shape[1:]))
    for k, (own, covariance) in enumerate(zip(weights, itertools.cycle(covariances))):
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
        mean[k] = _mean(_total(filled, own[None])[0], number[k], means[k])
        scatter[k] += _scatter(filled, own, mean[k])
    return Moments(np.broadcast_to(number, mean.shape), mean, scatter)
