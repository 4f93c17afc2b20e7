"""Turn a column of text into numbers or times, as people write them in different countries."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL")

Where = Callable[[Any], str]

_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{group} '\u2019])\d{{3}}(?:\1\d{{3}})*)(?:[{point}]\d*)?"
        rf"|[{point}]\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?",
        re.ASCII | re.IGNORECASE,
    )
    for point, group in (".,", ",.")
}
_PLAIN = {point: str.maketrans(point, ".", f"{group} '\u2019") for point, group in (".,", ",.")}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
_UNUSUAL = re.compile(r"[^-+.\deE]", re.ASCII)


def tidy(cells: pd.Series, gaps: Sequence[str] = ("",)) -> pd.Series:
    """Return texts without outer spaces, with accents composed, and with None for the gaps."""
    texts = cells.tolist()  # a dict is several times as fast as pandas' table for date strings
    clean = {text: normalize("NFC", text.strip()) for text in set(texts) if isinstance(text, str)}
    clean = {text: tidied for text, tidied in clean.items() if tidied not in gaps}
    values = np.fromiter(map(clean.get, texts), object, len(texts))
    return pd.Series(values, cells.index, object, cells.name)


def is_text(cells: pd.Series) -> bool:
    """Tell whether a column holds only strings and gaps, and is not a pandas Categorical."""
    return pd.api.types.infer_dtype(cells) in ("string", "empty")


def typed(cells: pd.Series, decimal: str, where: Where, *, strict: bool = False) -> pd.Series:
    """Return a column as numbers if all its cells are numbers or gaps, and otherwise as text.

    `decimal` is the mark that is usual in the file. A few words among measurements are refused,
    and with `strict` any minority of words among numbers.
    """
    if decimal == "." and (column := _plain_numbers(cells.tolist())) is not None:
        return _narrowed(column, cells)
    codes, found = pd.factorize(cells)
    texts = [text.strip() for text in found.tolist()]
    is_gap = np.array([text in GAPS for text in texts], bool)
    numbers = np.full(len(texts) + 1, np.nan)
    present = np.flatnonzero(~is_gap)
    texts = [texts[position] for position in present.tolist()]

    def refuse(position: Any, cause: str) -> ValueError:
        line = cells.index[np.argmax(codes == present[position])]
        return ValueError(f"{where(line)}: {texts[position]!r} {cause}")

    numbers[present] = values = _numbers(texts, decimal, refuse)
    if (is_odd := np.isnan(values)).any():
        good, odd = values[~is_odd], np.flatnonzero(is_odd)
        is_rare = np.isin(codes, present[odd]).sum() == len(odd) and len(good) > 10
        is_measured = (good != np.round(good)).any() or (strict and len(good) > 2 * len(odd) + 2)
        is_error = texts[odd[0]].startswith("#") and texts[odd[0]].endswith(("!", "?"))
        if len(good) > len(odd) and (is_measured or is_rare or is_error):
            raise refuse(odd[0], f"is among the numbers of {cells.name!r}; write a number or NA")
        return tidy(cells, GAPS)
    return _narrowed(numbers[codes], cells)


def _narrowed(column: np.ndarray, cells: pd.Series) -> pd.Series:
    """Return the numbers of some cells, as integers if they are all whole."""
    is_whole = (np.abs(column) < 2**53).all() and (column == np.round(column)).all()
    return pd.Series(column.astype(np.int64) if is_whole else column, cells.index, name=cells.name)


def _plain_numbers(texts: list[Any]) -> np.ndarray | None:
    """Return the values at once if every text is a number as programs write it."""
    try:
        return None if _UNUSUAL.search("".join(texts)) else np.array(texts, float)
    except (TypeError, ValueError):
        return None


def _numbers(texts: list[str], decimal: str, refuse: Callable[..., ValueError]) -> np.ndarray:
    """Return each text's value under the decimal mark that suits most of them, or else NaN."""
    if decimal == "." and (values := _plain_numbers(texts)) is not None:
        return values
    plain = [normalize("NFKC", text).replace("\u2212", "-") for text in texts]
    fits = {point: list(map(pattern.fullmatch, plain)) for point, pattern in _NUMBER.items()}
    counts = {point: sum(map(bool, found)) for point, found in fits.items()}
    other = "," if decimal == "." else "."
    point = other if counts[other] > counts[decimal] else decimal
    # The file's usual mark for decimals must be beyond doubt before it can mark thousands instead.
    is_tie = counts[other] == counts[decimal] == len(texts)
    is_mixed = point == other and not any("." in text and "," in text for text in plain)
    mark = other if is_tie else decimal
    for position, text in enumerate(plain if is_tie or is_mixed else ()):
        if mark in text and _EITHER.fullmatch(text):
            raise refuse(
                position,
                f"has a {mark!r} that could mark thousands or decimals; save with commas between "
                "cells, a dot for decimals and no mark for thousands",
            )
    return np.array([m[0].translate(_PLAIN[point]) if m else "nan" for m in fits[point]], float)


def times(cells: pd.Series, format: str | None, decimal: str, where: Where) -> pd.Series:
    """Return texts as numbers or dates. Whether days or months come first must show in them."""
    if not (is_filled := cells.notna()).any():
        return cells
    first = cells.iloc[is_filled.argmax()]
    is_number = format is None and any(p.fullmatch(first) for p in _NUMBER.values())
    if is_number and not is_text(numbers := typed(cells, decimal, where)):
        return numbers
    readings = [_parsed(cells, one) for one in ([format] if format else _formats(first))]
    whole = [dates for dates in readings if dates.count() == is_filled.sum()]
    if not whole:
        best = max(readings, key=pd.Series.count)
        line = (best.isna() & is_filled).idxmax()
        raise ValueError(
            f"{where(line)}: cannot read the time {cells[line]!r}; use numbers or dates such as "
            "2024-03-31, or set time_format"
        )
    if (differs := (whole[0] != whole[-1]) & is_filled).any():
        raise ValueError(
            f"{where(line := differs.idxmax())}: {cells[line]!r} could start with the day or the "
            "month; set time_format, such as to '%d/%m/%Y' or '%m/%d/%Y'"
        )
    return whole[0]


def _formats(first: str) -> list[str]:
    if re.match(r"\d{4}-\d", first):
        return ["ISO8601"]
    if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", first):
        return ["%H:%M" if first.count(":") == 1 else "%H:%M:%S"]
    is_dotted, starts_with_year = re.match(r"\d\d?\.\d", first), re.match(r"\d{4}", first)
    orders = [True] if is_dotted else [False] if starts_with_year else [True, False]
    with warnings.catch_warnings(action="ignore"):  # that the order is not the one asked for
        guesses = [guess_datetime_format(first, dayfirst=order) for order in orders]
    found = list(dict.fromkeys(filter(None, guesses)))
    # "May" is its own abbreviation, so a first date in May fits either spelling of months.
    return [*found, *(one.replace("%B", "%b") for one in found if "%B" in one)] or ["ISO8601"]


def _parsed(cells: pd.Series, format: str) -> pd.Series:
    try:
        with warnings.catch_warnings(action="error"):  # pandas 2 only warns of mixed offsets
            return pd.to_datetime(cells, format=format)
    except (ValueError, FutureWarning):  # offsets that differ, as when clocks change, or a bad cell
        return pd.to_datetime(cells, format=format, errors="coerce", utc=True)
