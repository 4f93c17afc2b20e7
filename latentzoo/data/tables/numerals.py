"""Tell numbers from codes and words in a column of text, from a file or from memory."""

import re
from collections.abc import Callable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL")
EXACT = 2**53  # from here on, a float cannot tell one whole number from the next

Where = Callable[[Any], str]

_GAPS_AMONG_NUMBERS = frozenset([*GAPS, ".", ".."])  # as FRED, Stata and the World Bank write them
_MOST_LEVELS = 20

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


def in_row(label: Any) -> str:
    """Name a row of a table in memory, for a message."""
    return f"row {label}"


def is_text(cells: pd.Series | pd.Index) -> bool:
    """Tell whether a column holds only strings and gaps, and is not a pandas Categorical."""
    return pd.api.types.infer_dtype(cells) in ("string", "empty")


def is_number(text: str) -> bool:
    """Tell whether a text spells a number, with either mark for decimals."""
    return any(pattern.fullmatch(_in_ascii(text)) for pattern in _NUMBER.values())


def _in_ascii(text: str) -> str:
    return normalize("NFKC", text).replace("\u2212", "-")


def first_text(cells: pd.Series) -> str:
    """Return the first string in a column that is no gap, or "" if something else comes first."""
    for cell in cells:
        if isinstance(cell, str):
            if cell.strip() not in _GAPS_AMONG_NUMBERS:
                return cell.strip()
        elif pd.isna(cell) is not True:
            break
    return ""


def to_numbers(
    cells: pd.Series,
    decimal: str = ".",
    where: Where = in_row,
    *,
    strict: bool = False,
    keep_codes: bool = True,
) -> pd.Series | None:
    """Return a column of text as numbers, or None if it holds words.

    `decimal` is the mark that is usual in the file. A few words among measurements are refused,
    and with `strict` any minority of words among numbers. With `keep_codes`, digits that would lose
    something as numbers count as words: ``042``, a 19-digit id, or ``1.10`` beside ``1.1``.
    """
    if decimal == "." and (column := _plain_numbers(texts := cells.tolist())) is not None:
        return None if keep_codes and _are_codes(texts, column) else _narrowed(column, cells)
    codes, found = pd.factorize(cells)
    texts = [text.strip() for text in found.tolist()]
    present = np.flatnonzero([text not in _GAPS_AMONG_NUMBERS for text in texts])
    if not len(present) and not set(texts) <= set(GAPS):
        return None
    numbers = np.full(len(texts) + 1, np.nan)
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
        return None
    return None if keep_codes and _are_codes(texts, values) else _narrowed(numbers[codes], cells)


def from_memory(
    cells: pd.Series, *, only_numbers: bool = False, only_text: bool = False
) -> pd.Series:
    """Return a column of text with the gaps and measurements that it would have in a file.

    Text in memory may be text on purpose, so whole numbers and a few recurring levels stay as they
    are, unless a mark such as ``NA`` shows why they were not read as numbers. `only_numbers` and
    `only_text` settle it for a column that could be either.
    """
    if cells.dtype.kind != "O" or not is_text(cells):
        return cells
    codes, found = pd.factorize(cells)
    distinct = pd.Series(found, dtype=object)
    try:
        numbers = to_numbers(distinct, keep_codes=not only_numbers)
    except ValueError:  # whatever needs numbers names the cell
        numbers = None
    is_gap = distinct.isin(GAPS) if numbers is None else numbers.isna()
    if numbers is not None and (count := numbers.count()) and not only_text:
        is_measured = (numbers > np.floor(numbers)).any() and (
            count > min(_MOST_LEVELS, len(cells) / 2 + 1)
        )
        if only_numbers or is_measured or (count > 2 and is_gap.any()):
            return _narrowed(np.append(numbers, np.nan)[codes], cells)
    return cells.mask(np.append(is_gap, False)[codes]) if is_gap.any() else cells


def values_of(symbols: tuple[Any, ...]) -> np.ndarray:
    """Return the numbers that symbols spell, for a model that needs numbers."""
    texts = pd.Series(list(map(str, symbols)), dtype=object)
    words = [text for text in texts if not is_number(text.strip())]
    if odd := next((word for word in words if word.strip() not in _GAPS_AMONG_NUMBERS), None):
        raise ValueError(
            f"expected numbers, but found {odd!r}; for symbols, use emission='categorical'"
        )
    numbers = to_numbers(texts, where=lambda _: "among the observations", keep_codes=False)
    if numbers is None:
        raise ValueError(f"expected numbers, but found {symbols[0]!r}")
    return numbers.to_numpy(float)


def _are_codes(texts: list[str], values: np.ndarray) -> bool:
    """Tell whether texts that spell these values say more than the values do."""
    if (values == np.round(values)).all():
        is_lossy = np.abs(values).max(initial=0) >= EXACT or re.search(
            r"\n0\d", "\n" + "\n".join(texts)
        )
        return bool(is_lossy) and all(text.lstrip("-").isdigit() for text in texts)
    if len(set(texts[:1000])) > _MOST_LEVELS or len(set(texts)) > _MOST_LEVELS:
        return False
    spelt = dict(zip(texts, values.tolist(), strict=True))
    fractions = [text.rstrip("0") for text, value in spelt.items() if not value.is_integer()]
    return len(set(fractions)) < len(fractions)


def _narrowed(column: np.ndarray, cells: pd.Series) -> pd.Series:
    """Return the numbers of some cells, as integers if they are all whole."""
    is_whole = (np.abs(column) < EXACT).all() and (column == np.round(column)).all()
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
    plain = list(map(_in_ascii, texts))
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
