"""Recognise the rows and columns of an exported table that are not data."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from latentzoo.data.tables import numerals

_TOTAL = re.compile(
    r"\s*((grand |sub-?)?totals?|sum|total général|totale|totaal|summe|gesamt|合計|合计|총계|합계)"
    r"\s*:?\s*",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d")
_VALUE = re.compile(r"[-+\u2212<>~.$€£ ]*\d|#|[-+]?inf", re.IGNORECASE)  # well written or not
_FEWEST_BELOW = 3  # the rows it takes to show that a column holds numbers


def is_row_numbers(name: Any) -> bool:
    """Tell whether a column's name is that of row labels which were saved without one."""
    return isinstance(name, str) and (name == "" or bool(re.fullmatch(r"Unnamed: 0(\.\d+)?", name)))


def _texts(row: Sequence[Any]) -> list[str]:
    return [
        cell.strip() if isinstance(cell, str) else "" if pd.isna(cell) is True else str(cell)
        for cell in row
    ]


def is_totals(row: Sequence[Any], neighbour: Sequence[Any]) -> bool:
    """Tell whether a row is a word such as "Total" and then numbers, unlike the one next to it."""
    texts = _texts(row)
    at = next((at for at, text in enumerate(texts) if _TOTAL.fullmatch(text)), None)
    if at is None or any(texts[:at]) or _texts(neighbour)[at] == texts[at]:
        return False
    rest = [text for text in texts[at + 1 :] if text]
    return bool(rest) and not any(re.match(r"[^\W\d]{3}", text) for text in rest)


def count_headers(rows: Sequence[Sequence[Any]], *, are_observations: bool = False) -> int:
    """Return how many of the first rows under a header only say more about the columns.

    Those are Qualtrics's questions and import ids, and units in brackets. A first row that has
    only words above columns of numbers is refused. One such column is enough if the
    rest of the row is empty, or if the rows `are_observations`.
    """
    rows = list(map(_texts, rows))
    for count, row in enumerate(rows[:2], 1):
        if any(text.startswith('{"ImportId"') for text in row):
            return count
    if len(rows) < 2:
        return 0
    first, above = rows[0], []
    for text, *below in zip(*rows, strict=True):
        below = [cell for cell in below if cell not in numerals.GAPS]
        if below and all(_DATE.match(cell) or numerals.is_number(cell) for cell in below):
            if _VALUE.match(text):
                return 0
            above.append(text)
    if not (words := [text for text in above if text not in numerals.GAPS and text.strip(".")]):
        return 0
    if all(_BRACKETED.fullmatch(word) for word in words):
        return 1
    recurs = any(word in row for word in words for row in rows[1:])
    is_evident = are_observations or len(words) > 1 or sum(map(bool, first)) == 1
    if len(rows) > _FEWEST_BELOW and is_evident and not recurs:
        shown = ", ".join(repr(text[:30]) for text in [*filter(None, first)][:5])
        raise ValueError(
            f"the first row has words where the others have numbers ({shown}); if they are units "
            "or a second header, delete the row, and otherwise write NA for a gap"
        )
    return 0


def checked_frame(data: Any) -> Any:
    """Return pandas data without a column of old row numbers, and refuse a row of totals."""
    if data.index.dtype.kind == "O" and len(data) > 1:
        last, before = data.index[-1], data.index[-2]
        if isinstance(last, str) and last != before and _TOTAL.fullmatch(last):
            raise ValueError(f"the row {last!r} holds totals, which are not data; drop it")
    if data.ndim == 1 or data.shape[1] < 2 or not is_row_numbers(data.columns[0]):
        return data
    return data.iloc[:, 1:]


def without_headers(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table in memory without the rows that a reader would leave out or refuse."""
    if not any(kind.kind == "O" for kind in frame.dtypes) or len(frame) < 2:
        return frame
    before, last = frame.iloc[-2:].to_numpy(object)
    if is_totals(last, before):
        raise ValueError(f"row {frame.index[-1]} holds totals, which are not data; drop it")
    return frame.iloc[count_headers(frame.iloc[:20].to_numpy(object).tolist()) :]
