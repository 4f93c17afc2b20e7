"""How large and how coarse a column of data is, for priors and floors that ignore its units."""

from typing import Any, NamedTuple

import numpy as np

_SAMPLE = 2**15
_MOST_GROUPS, _APART = 32, 4  # groups are well separated by gaps of so many standard deviations
_LEAST_DEVIATION = 1e-100  # its square, times a floor's 1e-8, is far from underflowing
_MOST_DEVIATIONS = 1e13  # beside a value this far out, the others keep three digits
_FEW = 10  # fewer values than this may well repeat by chance


class Scales(NamedTuple):
    """A column's measures. None of them gives away a single value."""

    centre: float
    reach: float  # from one to two times the furthest that a value is from `centre`
    variance: float  # not inflated by outliers
    within: float  # the variance left once the widest gaps between values have parted the states
    floor: float
    ties: int  # how often the commonest value occurs, if the data are rounded; otherwise 0


def seen_values(column: np.ndarray) -> np.ndarray:
    """Return a column without its gaps."""
    column = np.ascontiguousarray(column)
    return column[~np.isnan(column)] if np.isnan(column.min(initial=0)) else column


def is_constant(low: Any, high: Any) -> Any:
    """Tell whether extremes differ by no more than the rounding of arithmetic."""
    return high - low <= 4 * np.spacing(np.maximum(abs(low), abs(high)))


def coarse_reach(column: np.ndarray) -> float:
    """Return the first of 1.5, 3, 6 ... standard deviations from the mean to cover every value."""
    deviations = column - column.mean()
    unit = 1.5 * np.sqrt(np.einsum("i,i->", deviations, deviations) / len(column))
    furthest = max(deviations.max(), -deviations.min(), unit)
    return unit * 2 ** np.ceil(np.log2(furthest / unit))


def _ordered_sample(column: np.ndarray) -> np.ndarray:
    return np.sort(column[:: -(-len(column) // _SAMPLE)])


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the largest values, in order. Of equal ones, the earliest count."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    least = np.partition(values, -count)[-count]
    # Gaps on a grid are equal but for rounding, which changes with the units.
    rivals = np.flatnonzero(values >= least * (1 - 1e-6))
    sizes = np.where(values[rivals] <= least * (1 + 1e-6), least, values[rivals])
    return np.sort(rivals[np.argsort(-sizes, kind="stable")[:count]])


def _within(ordered: np.ndarray, gaps: np.ndarray, num_groups: int) -> float:
    """Return the variance within the groups that the widest gaps part."""
    starts = np.append(0, _largest(gaps, num_groups - 1) + 1)
    sizes = np.diff(starts, append=len(ordered))
    inside = ordered - ordered[starts].repeat(sizes)
    inside -= (np.add.reduceat(inside, starts) / sizes).repeat(sizes)
    return float(np.mean(inside**2))


def _gaps(ordered: np.ndarray) -> np.ndarray:
    """Return the gaps between neighbours. Among tied data, 0.1 + 0.2 is the same as 0.3."""
    gaps = np.diff(ordered)
    if 0 < len(positive := gaps[gaps > 0]) < 0.9 * len(gaps):
        size = np.maximum(abs(ordered[1:]), abs(ordered[:-1]))
        usual = np.quantile(positive, 0.9, method="lower")
        gaps[gaps <= np.maximum(1e-6 * usual, 4 * np.spacing(size))] = 0
    return gaps


def _rounding(gaps: np.ndarray) -> tuple[float, int]:
    """Return the step that values are rounded to, or 0; and the commonest one's count.

    The step is the usual gap between neighbouring values that both repeat, so a few values off the
    grid, such as imputed means, do not hide it.
    """
    edges = np.flatnonzero(gaps)
    counts = np.diff(edges, prepend=-1, append=len(gaps))
    weights = np.minimum(counts[1:], counts[:-1]) - 1
    if len(gaps) + 1 < _FEW or not weights.any() or 2 * counts[counts > 1].sum() < len(gaps):
        return 0.0, 0
    step = np.quantile(gaps[edges], 0.25, weights=weights, method="inverted_cdf")
    # Rounded data fill a run of the grid. A few repeated values with others close by are heaps.
    if np.count_nonzero(gaps[edges] < step / 2) > len(edges) / 2:
        return 0.0, 0
    return float(step), int(counts.max())


def num_groups(column: np.ndarray) -> int:
    """Return the number of well-separated groups that a column's values fall into."""
    if not len(column := seen_values(column)):
        return 1
    gaps = _gaps(ordered := _ordered_sample(column))
    least = 2 * _rounding(gaps)[0]
    widest = np.sort(gaps)[::-1][: min(_MOST_GROUPS, len(ordered) // 5)]
    return max(
        (
            count
            for count, gap in enumerate(widest, 2)
            if gap > max(least, _APART * np.sqrt(_within(ordered, gaps, count)))
        ),
        default=1,
    )


def refuse_two_values(column: np.ndarray, name: str) -> None:
    """Raise a ValueError if a column is binary, so that normal states would collapse on it."""
    if len(column := seen_values(column)) < _FEW:
        return
    low, high = column.min(), column.max()
    for part in (column[:100], column):  # nearly always, the first few settle it
        if not (is_constant(low, part) | is_constant(part, high)).all():
            return
    if not is_constant(low, high):
        raise ValueError(
            f"{name} takes only the two values {low:g} and {high:g}, so a Gaussian state would "
            "collapse on to one of them. Model it with emission='categorical', or leave it out; "
            "to keep it as a number, set the least variance with Gaussian(floor=...)"
        )


def scales_of(column: np.ndarray, num_states: int, name: str) -> Scales:
    """Measure a column, or raise a ValueError if floating point cannot hold a fit of it."""
    if not len(column := seen_values(column)):
        raise ValueError(f"{name} has no values at all; leave it out")
    centre, low, high = column.mean(), column.min(), column.max()
    if is_constant(low, high):
        size = max(abs(low), 1.0)
        return Scales(low, size, size**2, size**2, 1e-3 * size**2, 0)
    too_small = ValueError(
        f"{name} varies by under {_LEAST_DEVIATION:g}, so its variance would underflow; "
        "multiply it by a large number"
    )
    if high - low < _LEAST_DEVIATION:
        raise too_small

    gaps = _gaps(ordered := _ordered_sample(column))
    middle = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]
    plain = ordered.var() if gaps.any() else column.var()
    has_middle = gaps[len(ordered) // 4 : 3 * len(ordered) // 4].any()
    variance = min(plain, 4 * middle**2) if has_middle else plain
    is_parted = np.count_nonzero(gaps) < num_states
    within = variance if is_parted else min(variance, _within(ordered, gaps, num_states))
    if within < _LEAST_DEVIATION**2:
        raise too_small
    if high - low > _MOST_DEVIATIONS * np.sqrt(within):
        raise ValueError(
            f"{name} holds {max(low, high, key=abs):g}, over {_MOST_DEVIATIONS:g} standard "
            "deviations from other values. If it stands for a missing value, replace it with NaN; "
            "otherwise fit the column's logarithm"
        )

    # At a variance of step ** 2 / (2 pi), a normal's peak density times the step is 1. So no
    # rounded value is more likely than certain.
    step, ties = _rounding(gaps)
    closest = min(gaps[gaps > 0].min(initial=np.inf) ** 2 / (2 * np.pi), 1e-3 * variance)
    floor = max(step**2 / (2 * np.pi), closest, 1e-8 * within)
    ties = ties * len(column) // len(ordered)
    return Scales(centre, coarse_reach(column), variance, within, floor, ties)
