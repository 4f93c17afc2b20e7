"""The map of topics."""

import numpy as np

SIDE, LEAST_RADIUS, MOST_CIRCLES = 400, 10, 120
_COVERED, _GAP = 0.17, 1.5


def principal_coordinates(topic_word: np.ndarray) -> np.ndarray:
    """Return the plane that best keeps the topics' Hellinger distances, from -1 to 1 each way."""
    roots = np.sqrt(topic_word)
    centring = np.eye(len(roots)) - 1 / len(roots)
    values, vectors = np.linalg.eigh(centring @ (roots @ roots.T) @ centring)
    points = np.zeros((len(roots), 2))
    points[:, : len(values)] = (vectors * np.sqrt(np.where(values > 1e-12, values, 0)))[:, :-3:-1]
    points *= np.sign(points[abs(points).argmax(axis=0), [0, 1]])
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    return points / max(abs(points).max(), 1e-6)


def circles(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the x, y and radius of up to `MOST_CIRCLES` circles that do not overlap.

    From the largest down, each takes the free place that is nearest to its point.

    Examples
    --------
    >>> circles(np.zeros((2, 2)), np.array([0.9, 0.1]))[:, 2]
    array([88.3, 29.4])
    """
    radii = (SIDE * np.sqrt(_COVERED * weights / weights.sum() / np.pi)).clip(LEAST_RADIUS).round(1)
    grid = np.arange(0, SIDE + 1, 2)
    places = (grid + 1j * grid[:, None]).ravel()
    room = SIDE / 2 - np.maximum(abs(places.real - SIDE / 2), abs(places.imag - SIDE / 2))
    targets = (points @ [1, 1j]) * (SIDE / 2 - radii.max()) + SIDE / 2 * (1 + 1j)
    result = np.empty((len(radii), 3))
    for k in np.argsort(-radii, kind="stable"):
        place = places[np.where(room >= radii[k] + _GAP, abs(places - targets[k]), np.inf).argmin()]
        room = np.minimum(room, abs(places - place) - radii[k])
        result[k] = place.real, place.imag, radii[k]
    return result
