"""Read a column of times as numbers or dates that sort in time order, whatever its source."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data.tables import numerals, time_formats
from latentzoo.data.tables.numerals import Where

_YEARS = 1800, 2100  # between which digits alone can be taken for a date
_YEAR = r"(?:1[89]|20)\d\d"
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DIGITS = {
    "%Y%m%d": _YEAR + _MONTH + _DAY,
    "%d%m%Y": _DAY + _MONTH + _YEAR,
    "%m%d%Y": _MONTH + _DAY + _YEAR,
    "%Y%m": _YEAR + _MONTH,
    "%m%Y": _MONTH + _YEAR,
    "%Y%m%d%H": _YEAR + _MONTH + _DAY + r"[0-2]\d",
    "%Y%m%d%H%M": _YEAR + _MONTH + _DAY + r"\d{4}",
    "%Y%m%d%H%M%S": _YEAR + _MONTH + _DAY + r"\d{6}",
    "%m.%Y": rf"(?:0?[1-9]|1[0-2])\.{_YEAR}",
    "%Y.%m": rf"{_YEAR}\.(?:0?[1-9]|1[0-2])",
}
# Spellings that strptime lacks, each with one that pandas reads and that one's format.
_RESPELT = [
    (r"(\d{4})[-: ]?[Qq]([1-4])", r"\1Q\2", None),
    (r"[Qq]([1-4])[-/ ]?(\d{4})", r"\2Q\1", None),
    (r"(\d{4})[Mm](\d\d?)", r"\1-\2", "%Y-%m"),
    (r"(\d{4})-?W(\d\d)", r"\1-\2-1", "%G-%V-%u"),
]
_PERIODS = {10: (4, None), 100: (53, "%G-%V-%u"), 1000: (366, "%Y-%j")}  # by what follows a year
_TIME_NAMES = re.compile(
    r"t|time|timestamp|date|year|quarter|month|week|day|hour|minute|second|period|step|trial|wave",
    re.IGNORECASE,
)


class AmbiguousDates(ValueError):
    """Dates that can be read in more than one way, which are its `readings`."""

    readings: list[pd.Series]


def as_times(
    cells: pd.Series,
    format: str | None = None,
    *,
    groups: Any = None,
    decimal: str = ".",
    where: Where = numerals.in_row,
) -> pd.Series:
    """Return a column without gaps as numbers, dates, durations or ordered categories.

    Whether days or months come first must show in the dates, or in `format`. `groups` tells which
    sequence each row belongs to.
    """
    if isinstance(cells.dtype, pd.CategoricalDtype):
        if cells.dtype.ordered and format is None:
            return cells
        plain = cells.astype(cells.dtype.categories.dtype)
        try:
            return as_times(plain, format, groups=groups, where=where)
        except ValueError:
            if format is not None or cells.dtype.categories.is_monotonic_increasing:
                raise
            return cells  # whose order somebody chose
    cells = _from_objects(cells)
    if cells.dtype.kind in "iuf":
        cells = (
            cells if isinstance(cells.dtype, np.dtype) else cells.astype(cells.dtype.numpy_dtype)
        )
        if not (is_finite := np.isfinite(cells)).all():
            raise ValueError(f"{where(is_finite.idxmin())}: a time must be finite")
        if format is None:
            dates = _from_digits(cells, cells, where)
            return cells if dates is None else dates
        cells = _spelt(cells, len(pd.Timestamp("2000").strftime(format)))
    elif not numerals.is_text(cells):
        if format is not None:
            raise ValueError(f"time_format is for text, and {cells.name!r} holds times already")
        return cells
    first = cells.iloc[0].strip()
    if format is None and numerals.is_number(first):
        numbers = numerals.to_numbers(cells, decimal, where, keep_codes=False)
        if numbers is not None and numbers.notna().all():
            if (dates := _from_digits(cells, numbers, where)) is not None:
                return dates
            is_long = numbers.abs().max() >= numerals.EXACT and cells.str.isdigit().all()
            return pd.to_numeric(cells) if is_long else numbers
    if format is None and (dates := _respelt(cells)) is not None:
        return dates
    formats = [format] if format else time_formats.of_text(first)
    if not formats and (counts := _numbered_labels(cells)) is not None:
        return counts
    dates, format = _read(cells, formats or [time_formats.ISO], where)
    if not time_formats.has_year(format):
        _check_cycle(cells, dates, format, groups, where)
    return dates


def as_dates(cells: pd.Series) -> pd.Series | None:
    """Return a column as dates if all but its gaps are dates with a year, and otherwise None.

    Raises
    ------
    AmbiguousDates
        If they do not show whether days or months come first.
    """
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    if pd.api.types.infer_dtype(cells) in ("date", "datetime"):
        return _from_objects(cells)
    first = numerals.first_text(cells)
    if not first or numerals.is_number(first) or not numerals.is_text(cells):
        return None
    formats = list(filter(time_formats.has_year, time_formats.of_text(first)))
    if not formats and not any(re.fullmatch(pattern, first) for pattern, *_ in _RESPELT):
        return None
    cells = cells.mask(cells.isin(numerals.GAPS))
    try:
        return _read(cells, formats, numerals.in_row)[0] if formats else _respelt(cells)
    except AmbiguousDates:
        raise
    except ValueError:
        return None


def of_index(labels: pd.Index) -> pd.Index | None:
    """Return the times that an index holds, or None if it holds other labels.

    Numbers are times only under a name such as "year", since a sorted table keeps its old numbers.
    """
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return labels
    if labels.dtype.kind in "iuf" and not _TIME_NAMES.fullmatch(str(labels.name)):
        return None
    cells = labels.to_series(pd.RangeIndex(len(labels)))
    if labels.dtype.kind in "iufmM":
        return pd.Index(as_times(cells))
    try:
        dates = as_dates(cells)
    except AmbiguousDates as error:
        if any(reading.is_monotonic_increasing for reading in error.readings):
            return None  # so the rows are in order already
        raise ValueError(
            f"the index's dates, such as {labels[0]!r}, could start with the day or the month; "
            "convert them with pd.to_datetime(index, format=...)"
        ) from None
    return None if dates is None else pd.Index(dates)


def _from_objects(cells: pd.Series) -> pd.Series:
    """Return Python's or Arrow's dates as pandas' own, and times of day as text."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = cells.astype(object)
    if cells.dtype != object or (kind := pd.api.types.infer_dtype(cells)) == "string":
        return cells
    if kind in ("date", "datetime"):
        return _parsed(cells, None)
    if kind == "time":
        return cells.map(lambda time: time.isoformat("microseconds"))
    return cells.astype(str) if kind in ("mixed", "mixed-integer") else cells.infer_objects()


def _spelt(numbers: pd.Series, width: int) -> pd.Series:
    """Return numbers as the digits of dates, with the zeros that reading them as numbers lost."""
    if (numbers % 1 == 0).all():
        return numbers.astype(np.int64).astype(str).str.zfill(width)
    return numbers.map("{:.4f}".format if numbers.max() < 13 else "{:.2f}".format)


def _from_digits(cells: pd.Series, numbers: pd.Series, where: Where) -> pd.Series | None:
    """Return dates such as 31012024 or 12.2023, which as numbers are out of order or of step."""
    low, high, width = numbers.min(), numbers.max(), 0
    if (numbers == np.floor(numbers)).all():
        width = len(str(int(high)))
        width += width % 2
        is_possible = low >= 10**4 and width <= 14
    else:
        is_possible = 1 < low <= high < 13 or _YEARS[0] < low <= high < _YEARS[1]
        is_possible = is_possible and (numbers.round(4 if high < 13 else 2) == numbers).all()
    if not is_possible:
        return None
    as_written = not width and cells is not numbers

    def fitting(rows: Any) -> tuple[pd.Series, list[str]]:
        texts = cells.iloc[rows] if as_written else _spelt(numbers.iloc[rows], width)
        return texts, [one for one, shape in _DIGITS.items() if texts.str.fullmatch(shape).all()]

    if fitting(slice(100))[1]:
        texts, formats = fitting(slice(None))
        # Tenths of a year, such as 2023.1 and 2023.5, are not months.
        if formats == ["%Y.%m"] and not texts.str.contains(r"\.(?:0\d|10)").any():
            return _from_periods(numbers, where)
        if formats:
            try:
                return _read(texts, formats, where)[0]
            except AmbiguousDates:
                raise
            except ValueError:
                return None
    if width == 6 and not (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing):
        _refuse_short_dates(_spelt(numbers, width), where)
    return _from_periods(numbers, where)


def _from_periods(numbers: pd.Series, where: Where) -> pd.Series | None:
    """Return a year and its quarter, week or day, such as 202452, if they run into another year.

    As numbers, each New Year would be a run of absent steps.
    """
    codes = (10 * numbers).round() if numbers.max() < _YEARS[1] else numbers
    for scale, (most, format) in _PERIODS.items():
        if not _YEARS[0] <= codes.min() // scale < codes.max() // scale < _YEARS[1]:
            continue
        years, periods = codes // scale, codes % scale
        if not periods.isin(range(1, most + 1)).all() or (codes / numbers).round(9).nunique() > 1:
            return None
        texts = years.astype(int).astype(str) + "-" + periods.astype(int).astype(str)
        if format is None:
            return _respelt(texts.str.replace("-", "Q"))
        dates = pd.to_datetime(texts + "-1" * ("%V" in format), format=format, errors="coerce")
        if dates.isna().any() or dates.nunique() < codes.nunique():
            raise ValueError(
                f"{where(periods.idxmax())}: {codes[periods.idxmax()]:.0f} looks like a year and "
                "its week or day, but not in the ISO calendar; give dates, or number the steps"
            )
        return dates
    return None


def _refuse_short_dates(texts: pd.Series, where: Where) -> None:
    """Refuse six digits that are out of order as numbers, but in order as dates."""
    for format, shape in (("%d%m%y", _DAY + _MONTH), ("%m%d%y", _MONTH + _DAY)):
        if texts.str.match(shape).all():
            dates = pd.to_datetime(texts, format=format, errors="coerce")
            if dates.is_monotonic_increasing or dates.is_monotonic_decreasing:
                raise ValueError(
                    f"{where(texts.index[0])}: {texts.iloc[0]!r} could be a number or a date; set "
                    f"time_format, such as to {format!r}, or sort the rows"
                )


def _respelt(cells: pd.Series) -> pd.Series | None:
    """Return quarters, months and weeks, such as 1954Q3, as the days that they start on."""
    first = cells.dropna().iloc[0]
    for pattern, spelling, format in _RESPELT:
        if re.fullmatch(pattern, first) and cells.dropna().str.fullmatch(pattern).all():
            texts = cells.astype(object).str.replace(pattern, spelling, regex=True)
            if format is not None:
                return _parsed(texts, format)
            quarters = pd.PeriodIndex(texts, freq="Q").to_timestamp()
            return pd.Series(quarters, cells.index, name=cells.name)
    return None


def _numbered_labels(cells: pd.Series) -> pd.Series | None:
    """Return the numbers of labels such as "week 9" and "week 10"."""
    parts = cells.astype(object).str.extract(r"^(\D+)([0-9]{1,15})$")
    if parts[1].isna().any() or parts[0].nunique() > 1:
        return None
    return parts[1].astype(np.int64).rename(cells.name)


def _read(cells: pd.Series, formats: list[str], where: Where) -> tuple[pd.Series, str]:
    """Return the dates under the one format that fits them all, and that format."""
    readings = {}
    for format in formats:
        try:
            _parsed(cells.iloc[:50], format)  # which rules most out at little cost
            readings[format] = _in_one_century(_parsed(cells, format), format)
        except ValueError:
            continue
    is_filled = cells.notna()
    readings = {one: dates for one, dates in readings.items() if dates.count() == is_filled.sum()}
    if not readings:
        if not (stripped := cells.str.strip()).equals(cells):
            return _read(stripped, formats, where)
        tries = (pd.to_datetime(cells, format=one, errors="coerce", utc=True) for one in formats)
        at = (max(tries, key=pd.Series.count).isna() & is_filled).argmax()
        raise ValueError(
            f"{where(cells.index[at])}: cannot read the time {cells.iloc[at]!r}; use numbers, "
            "dates such as 2024-03-31 or an ordered Categorical, or set time_format"
        )
    (format, dates), *others = readings.items()
    for other_format, other in others:
        if (differs := (dates != other) & is_filled).any():
            error = AmbiguousDates(
                f"{where(cells.index[at := differs.argmax()])}: {cells.iloc[at]!r} could be "
                f"{dates.iloc[at]:%d %B %Y} or {other.iloc[at]:%d %B %Y}; set time_format to "
                f"{format!r} or {other_format!r}"
            )
            error.readings = list(readings.values())
            raise error
    return dates, format


def _parsed(cells: pd.Series, format: str | None) -> pd.Series:
    if format is not None and not time_formats.has_year(format) and "%d" in format:
        cells, format = "1904 " + cells, f"%Y {format}"  # a year that has 29 February
    try:
        with warnings.catch_warnings(action="error"):  # pandas 2 only warns of mixed offsets
            return pd.to_datetime(cells, format=format)
    except (ValueError, FutureWarning):  # offsets that differ, as when clocks change
        return pd.to_datetime(cells, format=format, utc=True)


def _in_one_century(dates: pd.Series, format: str) -> pd.Series:
    """Return dates with two-digit years in the hundred years that hold them most tightly.

    Left alone, 68 is 2068 and 69 is 1969.
    """
    if "%y" not in format or len(years := np.unique(dates.dt.year.dropna())) < 2:
        return dates
    if (jumps := np.diff(years)).max() <= years[0] + 100 - years[-1]:
        return dates
    return dates.mask(dates.dt.year > years[jumps.argmax()], dates - pd.DateOffset(years=100))


def _check_cycle(
    cells: pd.Series, dates: pd.Series, format: str, groups: Any, where: Where
) -> None:
    """Refuse times without a date, or dates without a year, that seem to run on into the next."""
    if "%d" in format:
        places, period, cycle = dates.dt.dayofyear, 366, "year"
    elif re.search("%[mbB]", format):
        places, period, cycle = dates.dt.month, 12, "year"
    else:
        places, period, cycle = (dates - dates.dt.normalize()).dt.total_seconds(), 86_400, "day"
    places = places.reset_index(drop=True)
    for _, own in places.groupby(np.zeros(len(places)) if groups is None else np.asarray(groups)):
        if own.is_monotonic_increasing:
            continue
        moves, in_order = np.diff(own), np.sort(own)
        widest, across = np.diff(in_order).max(), in_order[0] + period - in_order[-1]
        turns_once = len(own) > 3 and 1 in ((moves < 0).sum(), (moves > 0).sum())
        if across < widest or (across == widest and turns_once):
            at = own.index[np.abs(moves).argmax() + 1]
            raise ValueError(
                f"{where(cells.index[at])}: {cells.iloc[at]!r} could be in another {cycle} than "
                f"the row before; write the {cycle} too, or if the rows are in order leave out "
                "time_column"
            )
