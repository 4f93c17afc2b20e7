"""Find normal states that have shrunk on to one value. Arrays are (state, feature)."""

import numpy as np

_SLACK = 1.001  # a variance this close to the floor is at it
_INSIDE = 4  # standard deviations from a state's mean
_HEAP, _LEAST_HEAP = 0.75, 3  # one value's share, and count, among those that a state covers


def at_floor(variances: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Tell which variances only the floor holds up."""
    return variances <= _SLACK * floor


def flat_features(covariances: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Where a matrix is at the floor in some direction, mark the main feature of that direction."""
    sizes, axes = np.linalg.eigh(covariances / np.outer(np.sqrt(floor), np.sqrt(floor)))
    main = abs(axes[:, :, 0]).argmax(axis=1)
    return (sizes[:, :1] <= _SLACK) & (main[:, None] == np.arange(len(floor)))


def on_heaps(
    means: np.ndarray, variances: np.ndarray, values: np.ndarray, suspects: np.ndarray
) -> np.ndarray:
    """Tell which of the suspects cover little but repeats of one value."""
    found = np.zeros(means.shape, bool)
    for k, j in np.argwhere(suspects):
        covered = values[abs(values[:, j] - means[k, j]) <= 2 * np.sqrt(variances[k, j]), j]
        most = np.unique_counts(covered).counts.max(initial=0)
        found[k, j] = most >= max(_HEAP * len(covered), _LEAST_HEAP)
    return found


def hosts(means: np.ndarray, variances: np.ndarray, narrow: np.ndarray) -> dict[int, int]:
    """Map each narrow state to the tightest sound one that it lies inside. An outlier has none."""
    found = {}
    for k in np.flatnonzero(narrow.any(axis=1)):
        covers = (abs(means - means[k]) <= _INSIDE * np.sqrt(variances)).all(axis=1)
        if len(able := np.flatnonzero(covers & ~narrow[:, narrow[k]].any(axis=1))):
            found[int(k)] = int(able[np.log(variances[able]).sum(axis=1).argmin()])
    return found
