"""How large a column of data is, for priors and floors that do not depend on its units."""

from typing import NamedTuple

import numpy as np

_SAMPLE = 2**15


class Scales(NamedTuple):
    """A column's measures."""

    centre: float
    reach: float  # the furthest that a value is from `centre`
    variance: float  # not inflated by outliers
    within: float  # the variance left once the widest gaps between values have parted the states
    floor: float


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the largest values, in order. Of equal ones, the earliest count."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    least = np.partition(values, -count)[-count]
    rivals = np.flatnonzero(values >= least)
    return np.sort(rivals[np.argsort(-values[rivals], kind="stable")[:count]])


def scales_of(column: np.ndarray, num_states: int) -> Scales:
    """Measure a column, which may have gaps."""
    column = np.ascontiguousarray(column)
    column = column[~np.isnan(column)] if np.isnan(column.min()) else column
    if not len(column):
        raise ValueError("a column has no values at all; leave it out")
    centre, low, high = column.mean(), column.min(), column.max()
    ordered = np.sort(column[:: -(-len(column) // _SAMPLE)])
    middle = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]
    plain = ordered.var() or (high - low) ** 2 or centre**2 or 1.0
    variance = min(plain, 4 * middle**2) or plain

    steps = np.diff(ordered)
    starts = np.append(0, _largest(steps, num_states - 1) + 1)
    sizes = np.diff(starts, append=len(ordered))
    inside = ordered - ordered[starts].repeat(sizes)
    inside -= (np.add.reduceat(inside, starts) / sizes).repeat(sizes)
    within = min(variance, np.mean(inside**2)) or variance

    # Rounding alone has a variance of a twelfth of the squared step. Less than that is a state
    # collapsing onto tied values, whose likelihood has no bound.
    rounding = steps[steps > 0].min(initial=np.inf) ** 2 / 12
    floor = min(max(rounding, 1e-8 * within), 1e-3 * variance)
    return Scales(
        centre, max(high - centre, centre - low, np.sqrt(variance)), variance, within, floor
    )
