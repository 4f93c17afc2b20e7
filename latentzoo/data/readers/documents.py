"""Gather the texts, ids and other columns of a stream of records."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from latentzoo.data import labels
from latentzoo.data.free_text import holds_labels, is_long
from latentzoo.data.readers import cells, grids
from latentzoo.data.readers.grids import Grid
from latentzoo.data.tables import non_data, numerals

_CODE = re.compile(
    r"\s*(\+|0\d|\d{16})"
)  # as a number it would lose its sign, zeros or last digits

Record = tuple[int, dict[str, Any]]


class Documents(NamedTuple):
    """The arguments of `Corpus.from_texts` that a file gives."""

    texts: list[str]
    ids: list[Any] | None = None
    metadata: dict[str, Any] | None = None


def grid_records(
    grid: Grid, text_column: str, id_column: str | None, keep_columns: Sequence[str] | None
) -> Iterable[Record]:
    """Return a table's rows by name. A column with no name, or one that repeats, is left out."""
    asked = [("text_column", text_column), ("id_column", id_column)]
    text, *others = (
        grid.find(name, option)
        for option, name in [*asked, *(("keep_columns", name) for name in keep_columns or ())]
        if name is not None
    )
    grid.narrow(
        [text, *others, *grids.matches(grid.header, "id"), *grid.labels], keep_columns is None
    )
    own = {
        name: at
        for at, name in enumerate(grid.header)
        if grid.header.count(name) == 1
        and (name in (text, *others) or not non_data.is_row_numbers(name))
    }
    return (
        (number, dict(zip(own, row, strict=True)))
        for numbers, columns in grid.data(own[text] + 1)
        for number, *row in zip(numbers, *map(columns.__getitem__, own.values()), strict=True)
    )


def gather(
    records: Iterable[Record],
    where: Callable[[int], str],
    text_column: str,
    id_column: str | None,
    keep_columns: Sequence[str] | None,
    decimal: str = ".",
    usual_id: str = "id",
) -> Documents:
    """Take each record's text, and by default those other columns that hold no free text.

    A column is let go at its first long value, so a second text is never held in memory.
    """
    texts: list[str] = []
    ids: list[Any] = []
    numbers: list[int] = []
    columns: dict[str, list[Any]] = {}
    dropped: set[str] = set()
    names: list[str] | None = None
    for number, record in records:
        if names != list(record):
            names = list(record)
            text = grids.find_column(names, text_column, "text_column", where(number))
            label = next(iter(grids.matches(names, usual_id)), None)
            if id_column is not None:
                label = grids.find_column(names, id_column, "id_column", where(number))
            others = [name for name in names if name not in (text, label)]
            if keep_columns is not None:
                others = [name for one in keep_columns for name in grids.matches(names, one)[:1]]
        if not isinstance(record[text], str | None):
            kind = type(record[text]).__name__
            raise ValueError(f"{where(number)}: {text!r} holds a {kind}, not text")
        for name in others:
            if name in dropped:
                continue
            if keep_columns is None and is_long(record[name]):
                dropped.add(name)
                columns.pop(name, None)
                continue
            column = columns.setdefault(name, [])
            column[len(column) :] = [None] * (len(texts) - len(column))
            column[len(texts) :] = [record[name]]
        texts.append(record[text] or "")
        ids.append(None if label is None else record[label])
        numbers.append(number)

    for wanted in keep_columns or () if texts else ():
        if not grids.matches(list(columns), wanted):
            grids.find_column(names or [], wanted, "keep_columns", where(numbers[0]))
    ids = [one.strip() or None if isinstance(one, str) else one for one in ids]
    if (fault := _id_fault(ids)) is not None:
        if id_column is not None:
            raise ValueError(f"{where(numbers[fault[0]])}: {fault[1]}")
        if keep_columns is None and any(ids) and not any(map(is_long, ids)):
            columns = {usual_id: ids} | columns
    metadata = {
        name: as_column(values + [None] * (len(texts) - len(values)), decimal)
        for name, values in columns.items()
        if keep_columns is not None or holds_labels(values)
    }
    return Documents(texts, None if fault else ids, metadata)


def _id_fault(ids: list[Any]) -> tuple[int, str] | None:
    """Return the position of the first id that is missing or repeats, and say which it does."""
    seen = set()
    for position, one in enumerate(ids):
        if one is None:
            return position, "the document has no id"
        if str(one) in seen:
            return position, f"the id {one!r} appears more than once"
        seen.add(str(one))
    return None


def as_column(values: list[Any], decimal: str = ".") -> Any:
    """Return metadata as an array: of numbers or dates, where it plainly is that."""
    return _typed(pd.Series(values, dtype=object), decimal).array


def _typed(column: pd.Series, decimal: str) -> pd.Series:
    if not numerals.is_text(column):
        return labels.typed_column(column.infer_objects())
    column = cells.tidy(column)
    with contextlib.suppress(ValueError):  # ambiguous, and so left as it was written
        if not any(map(_CODE.match, column.dropna().unique())):
            numbers = numerals.to_numbers(column, decimal)
            if numbers is not None and numbers.count():
                return numbers
    return labels.typed_column(column)
