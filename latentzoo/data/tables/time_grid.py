"""Find the regular grid that a series' times lie on, and so the steps that have no row."""

import datetime
import re
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

EACH_ROW = "row"
MAX_ABSENT = 50_000_000

_JITTER = 0.1  # of a step, by which rounding or a sensor's clock may miss the grid
_WEEK, _WORKING_WEEK = "1111111", "1111100"
_MONTHS = {"M": 1, "Q": 3, "Y": 12, "A": 12}


class Scale(NamedTuple):
    """A way to count time: in months, in working days, in nanoseconds."""

    places: np.ndarray  # of each row
    later: Callable[[np.ndarray, np.ndarray], pd.Index]  # the times so many places after some rows
    name: Callable[[Any], Any]  # the `time_step` that stands for so many places, if one does


class Layout(NamedTuple):
    """Where rows fall among the steps. Both arrays are None if every step has a row."""

    time_step: Any
    steps: np.ndarray | None = None  # of each row
    times: pd.Index | None = None  # of each step


def lay_out(times: pd.Index, offsets: np.ndarray, time_step: Any = None) -> Layout | None:
    """Put sequences of ascending times on a grid of `time_step`, or by default on their own.

    Returns None if no step is given and the times lie on no grid.
    """
    if time_step is None and getattr(times, "freq", None) and isinstance(times, pd.DatetimeIndex):
        return Layout(times.freqstr)  # pandas has checked that none is absent
    periods = times.dtype if isinstance(times, pd.PeriodIndex) else None
    times = times if periods is None else times.to_timestamp()
    is_inner = np.ones(len(times) - 1, bool)
    is_inner[offsets[1:-1] - 1] = False
    found = _own_grid(times, is_inner) if time_step is None else _given(times, is_inner, time_step)
    if found is None:
        return None
    scale, size, inner_counts = found
    name = None if size is None else scale.name(size)
    if inner_counts is None or (absent := inner_counts.sum() - len(inner_counts)) == 0:
        return Layout(name)
    if absent > MAX_ABSENT:
        raise ValueError(
            f"a time_step of {name!r} leaves {absent:,.0f} steps without a row; the limit is "
            f"{MAX_ABSENT:,}"
        )
    counts = np.ones(len(times), np.int64)  # the steps from each row to the next
    counts[:-1][is_inner] = inner_counts
    steps, source = counts.cumsum() - counts, np.repeat(np.arange(len(times)), counts)
    ahead = np.arange(len(source)) - steps[source]
    before, ahead = source[is_absent := ahead > 0], ahead[ahead > 0]
    spans = scale.places[before + 1] - scale.places[before]
    each = spans / counts[before] if spans.dtype.kind == "f" else spans // counts[before]
    source[is_absent] = len(times) + np.arange(len(before))
    every = times.append(scale.later(before, each * ahead)).take(source).rename(times.name)
    return Layout(name, steps, every if periods is None else every.to_period(periods.freq))


def _counts(spans: np.ndarray, size: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return how many steps of a size each span is, and whether it misses the grid."""
    counts = np.round(ratios := spans / size)
    return counts, (counts < 1) | (np.abs(ratios - counts) >= _JITTER)


def _own_grid(times: pd.Index, is_inner: np.ndarray) -> tuple[Scale, Any, Any] | None:
    """Return the grid that the times fill best, if they fill enough of one to show it.

    That is its scale, the size of its step, and the steps from each row to the next, or None if
    there is always one.
    """
    found = []
    for scale in _scales(times, is_inner):
        spans = np.diff(scale.places)[is_inner]
        if not len(spans):
            return scale, None, None
        if (shortest := spans.min()) <= 0:
            continue
        if spans.max() == shortest:
            return scale, shortest.item(), None
        single = spans[spans < 1.5 * shortest]
        size = shortest.item() if single.max() == shortest else single.mean().item()
        counts, misses = _counts(spans, size)
        if misses.any():
            continue
        if len(single) == len(spans):
            return scale, size, counts
        # Events timed in whole days are all on the grid of days, but seldom next to each other.
        is_evident = len(single) >= max(3, len(spans) / 3)
        if counts.sum() <= len(spans) * (10 if is_evident else 2):
            found.append((scale, size, counts))
    return min(found, key=lambda grid: grid[2].sum(), default=None)


def _given(times: pd.Index, is_inner: np.ndarray, time_step: Any) -> tuple[Scale, Any, np.ndarray]:
    try:
        scale, size = _named_scale(times, time_step)
        if not 0 < size < np.inf:
            raise ValueError
    except (ValueError, TypeError):
        kind = "a positive number" if times.dtype.kind in "iuf" else "a length such as 'D' or '2h'"
        raise ValueError(f"time_step must be {kind}, or 'row', not {time_step!r}") from None
    counts, misses = _counts(np.diff(scale.places)[is_inner], size)
    if misses.any():
        row = np.flatnonzero(is_inner)[misses.argmax()]
        raise ValueError(
            f"from {times[row]} to {times[row + 1]} is not a whole number of steps of "
            f"{time_step!r}; set time_step to another length, or to 'row'"
        )
    return scale, size, counts


def _named_scale(times: pd.Index, step: Any) -> tuple[Scale, Any]:
    """Return the scale that a `time_step` counts in, and how many of its places that is."""
    if times.dtype.kind in "iuf":
        return _numbers(times), float(step)
    if isinstance(step, Real):
        raise TypeError
    step = getattr(step, "freqstr", step)
    unit = re.fullmatch(r"(\d*)(?:B?([MQYA])[SE]?|([BDW]))(?:-[A-Z]{3})?", str(step))
    if unit is None or not isinstance(times, pd.DatetimeIndex):
        if not isinstance(step, datetime.timedelta | np.timedelta64):
            step = step if step[:1].isdigit() else f"1{step}"
        return _elapsed(times), pd.Timedelta(step) / pd.Timedelta(1, times.unit)
    number = int(unit[1] or 1)
    if unit[2]:
        return _months(times), number * _MONTHS[unit[2]]
    week = _WORKING_WEEK if unit[3] == "B" else _WEEK
    if not np.is_busday(_split(times)[0], week).all():
        raise TypeError
    return _days(times, week), number * (7 if unit[3] == "W" else 1)


def _scales(times: pd.Index, is_inner: np.ndarray) -> Iterator[Scale]:
    """Yield the scales that the times could be regular in, the plainest first."""
    if not isinstance(times, pd.DatetimeIndex):
        yield _numbers(times) if times.dtype.kind in "iuf" else _elapsed(times)
        return
    shortest = np.diff(times.asi8)[is_inner].min(initial=2**62) * 1.0
    days_apart = shortest / (pd.Timedelta(1, "D") / pd.Timedelta(1, times.unit))
    if days_apart > 20:
        # The first or last working day of a month moves by a few days.
        drifts = (np.diff(day)[is_inner] for day in (times.day, times.days_in_month - times.day))
        if (np.minimum(*map(np.abs, drifts)) <= 4).all():
            yield _months(times)
    if days_apart < 0.9:
        yield _elapsed(times)
    days, clock = _split(times)
    weekdays, num_days = np.bincount(times.day_of_week, minlength=7) > 0, len(pd.unique(days))
    weeks = [_WEEK, *[_WORKING_WEEK] * (not weekdays[5:].any())]
    if num_days >= 20 and (own := "".join(map(str, weekdays * 1))) not in weeks:
        weeks.append(own)
    if days_apart >= 0.9:
        if (np.abs(np.diff(clock))[is_inner] <= np.timedelta64(2, "h")).all():
            yield from (_days(times, week) for week in weeks)
        yield _elapsed(times)
    elif num_days >= 3 and len(times) >= 0.8 * num_days * len(hours := pd.unique(clock)):
        yield from (_days(times, week, np.sort(hours)) for week in weeks)  # opening hours


def _numbers(times: pd.Index) -> Scale:
    places = times.to_numpy(np.int64 if times.dtype.kind in "iu" else float)
    return Scale(places, lambda rows, ahead: pd.Index(places[rows] + ahead), lambda size: size)


def _elapsed(times: Any) -> Scale:
    return Scale(
        times.asi8,
        lambda rows, ahead: times[rows] + ahead.astype(f"m8[{times.unit}]"),
        lambda size: f"{round(size)}{times.unit}",
    )


def _split(times: pd.DatetimeIndex) -> tuple[np.ndarray, np.ndarray]:
    """Return each time's day and its time of day, on the local clock."""
    local = times.tz_localize(None).to_numpy()
    days = local.astype("M8[D]")
    return days, local - days


def _local(moments: np.ndarray, like: pd.DatetimeIndex) -> pd.Index:
    is_summer = np.ones(len(moments), bool)
    return pd.DatetimeIndex(moments).tz_localize(like.tz, is_summer, "shift_forward")


def _months(times: pd.DatetimeIndex) -> Scale:
    days, clock = _split(times)
    months = days.astype("M8[M]")

    def later(rows: np.ndarray, ahead: np.ndarray) -> pd.Index:
        month = months[rows] + ahead.astype("m8[M]")
        last = (month + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
        same = np.minimum(month + (days - months)[rows], last)
        return _local((last if times.is_month_end.all() else same) + clock[rows], times)

    return Scale(months.view(np.int64), later, lambda size: f"{round(size)}M")


def _days(times: pd.DatetimeIndex, week: str, hours: np.ndarray | None = None) -> Scale:
    """Count the days that `week` marks, from Monday, or else these `hours` of each such day."""
    days, clock = _split(times)
    first = np.busday_offset(days.min(), 0, "backward", week)
    places = np.busday_count(first, days, week).astype(np.int64)
    if hours is not None:
        places = places * len(hours) + hours.searchsorted(clock)

    def later(rows: np.ndarray, ahead: np.ndarray) -> pd.Index:
        day, hour = np.divmod(places[rows] + ahead, 1 if hours is None else len(hours))
        of_day = clock[rows] if hours is None else hours[hour]
        return _local(np.busday_offset(first, day, weekmask=week) + of_day, times)

    unit = {_WEEK: "D", _WORKING_WEEK: "B"}.get(week) if hours is None else None
    return Scale(places, later, lambda size: unit and f"{round(size)}{unit}")
