"""A quick random clustering from which EM can start."""

import numpy as np

_FAR = 30  # interquartile ranges from the median


def ordinary_range(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's limits, beyond which a value would swamp the differences of the rest."""
    ordered, columns = np.sort(points, axis=0), np.arange(points.shape[1])
    places = np.outer([1, 2, 3], np.count_nonzero(~np.isnan(points), axis=0)) // 4
    low, middle, high = ordered[places, columns]
    reach = np.where(high > low, _FAR * (high - low), np.inf)
    return np.fmax(middle - reach, -np.inf), np.fmin(middle + reach, np.inf)


def _tamed(points: np.ndarray) -> np.ndarray:
    """Draw far values in to a logarithmic distance, at which they still stand apart."""
    low, high = ordinary_range(points)
    if not ((points < low) | (points > high)).any():
        return points
    inside, unit = np.clip(points, low, high), np.minimum((high - low) / _FAR, 1e300)
    return inside + unit * np.arcsinh((points - inside) / unit)


def cluster(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (cluster, point) memberships, from greedy k-means++ seeds and a few Lloyd steps.

    Columns are standardised, so the result does not depend on their units.
    """
    points, seen = _tamed(points), ~np.isnan(points)
    number = np.maximum(seen.sum(axis=0), 1)
    points = np.where(seen, points - np.nansum(points, axis=0) / number, 0)
    points = points / np.maximum(np.sqrt((points**2).sum(axis=0) / number), 1e-300)
    lengths = (points**2).sum(axis=1)

    def distances(centres: np.ndarray) -> np.ndarray:
        return np.maximum(lengths + (centres**2).sum(axis=1)[:, None] - 2 * centres @ points.T, 0)

    table = np.empty((count, len(points)))
    table[0] = nearest = distances(points[rng.integers(len(points), size=1)])[0]
    tries = rng.integers(1, 4 + np.log2(count))
    for own in table[1:]:
        odds = nearest + 1e-12
        offers = distances(points[rng.choice(len(points), tries, p=odds / odds.sum())])
        own[:] = offers[np.minimum(offers, nearest).sum(axis=1).argmin()]
        nearest = np.minimum(nearest, own)
    for _ in range(rng.integers(1, 5)):
        members = (table.argmin(axis=0) == np.arange(count)[:, None]).astype(float)
        table = distances(members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1))
    return members
