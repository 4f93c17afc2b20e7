"""What files of rows and columns share: a header to find, and rows to hand on."""

import itertools
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from latentzoo.data.tables import non_data

HEADER_SEARCH = 30  # rows among which the header is looked for

Row = tuple[int, list[Any]]
Batch = tuple[Sequence[int], Sequence[Sequence[Any]]]  # the numbers of some rows, and their columns

_SHARED = 2**15  # distinct values of a column that are held only once


def _folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


def matches(names: Sequence[str], wanted: str) -> list[str]:
    """Return the names equal to `wanted`, or failing that equal but for case and spacing."""
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if _folded(name) == _folded(wanted)]


def find_column(
    names: Sequence[str], wanted: str, option: str, where: str, advice: str = ""
) -> str:
    """Return the one name that matches, or raise a ValueError that names the `option` to set."""
    found = matches(names, wanted)
    if len(found) != 1:
        listed = ", ".join(repr(name[:30]) for name in list(filter(None, names))[:20])
        problem = "more than one column is" if found else "no column is"
        raise ValueError(
            f"{where}: {problem} called {wanted!r}; set {option} to one of {listed}{advice}"
        )
    return found[0]


class Header(NamedTuple):
    """A row that may be the header. Of two, the lesser is the likelier."""

    is_guess: bool  # it does not name the wanted column
    is_single: bool
    is_ragged: bool  # the rows under it have other lengths
    position: int
    fewer: int  # minus the number of its cells that are filled


def find_header(opening: Sequence[list[str]], column: str | None) -> Header:
    """Find the header among a file's first rows.

    It is the first row to name the column that is fuller than all rows above it, as a row of data
    would not be, or as full and under a blank one. Failing that it is the first of the fullest.
    """
    fullest, best, is_apart = 0, 0, False
    for position, cells in enumerate(opening):
        filled = sum(bool(cell.strip()) for cell in cells)
        filled += 0 < filled == len(cells) - 1 and not cells[0].strip()  # over row labels
        if column and filled + is_apart > fullest and matches(cells, column):
            return Header(False, False, False, position, -filled)
        if filled > fullest:
            fullest, best = filled, position
        is_apart = not filled
    lengths = {len(cells) for cells in opening[best:] if "".join(cells).strip()}
    return Header(True, fullest < 2, len(lengths) > 1, best, -fullest)


def numbered(width: int) -> list[str]:
    """Return names for the columns of a file that has no header."""
    return [str(number) for number in range(1, width + 1)]


def batched(rows: Iterator[Row]) -> Iterator[Batch]:
    """Turn rows of one length into columns, a few at a time."""
    while some := list(itertools.islice(rows, 256)):
        numbers, cells = zip(*some, strict=True)
        yield numbers, list(zip(*cells, strict=True))


def _rows_of(batch: Batch, span: slice) -> list[Row]:
    numbers, columns = batch
    return [(n, row) for n, *row in zip(numbers[span], *(x[span] for x in columns), strict=True)]


@dataclass
class Grid:
    """An open table.

    Attributes
    ----------
    path : Path
    header : list of str
        Without outer spaces. A column may have an empty name.
    batches : function
        ``batches(least)`` yields the rows that are not blank, and refuses one with fewer than that
        many cells. Only one pass is possible.
    unit : {"line", "row"}
        What those numbers count.
    decimal : {".", ","}
        The mark for decimals that is usual in such a file.
    labels : list of str
        The columns that the file itself marks as the labels of its rows.
    has_header : bool
        Whether the header is a row of the file that was taken for one.
    """

    path: Path
    header: list[str]
    batches: Callable[[int], Iterator[Batch]]
    unit: str = "line"
    decimal: str = "."
    labels: Sequence[str] = ()
    has_header: bool = False

    def __post_init__(self) -> None:
        self.header = [normalize("NFC", name.strip()) for name in self.header]

    def where(self, number: Any) -> str:
        """Name a row for a message."""
        return f"{self.path}, {self.unit} {number}"

    @property
    def advice(self) -> str:
        """What to add to a message about the names of the columns."""
        fix = ". If those are data, set header to false, and the columns are called 1, 2 and so on"
        return fix if self.has_header else ""

    def find(self, wanted: str, option: str) -> str:
        """Return the name of the one column that matches, as `find_column` does."""
        return find_column(
            [*filter(None, self.header)], wanted, option, str(self.path), self.advice
        )

    def data(self, least: int, *, are_observations: bool = False) -> Iterator[Batch]:
        """Yield `batches` without further rows of headers, and refuse a row of totals."""
        batches = self.batches(least)
        opening: list[Batch] = []
        while sum(len(numbers) for numbers, _ in opening) < HEADER_SEARCH:
            if (batch := next(batches, None)) is None:
                break
            opening.append(batch)
        first = [row for batch in opening for row in _rows_of(batch, slice(HEADER_SEARCH))]
        cells = [row for _, row in first[:HEADER_SEARCH]]
        try:
            count = non_data.count_headers(cells, are_observations=are_observations)
        except ValueError as error:
            if self.has_header:
                raise ValueError(f"{self.where(first[0][0])}: {error}") from None
            count = 0
        self._check_total(first[count : count + 2])
        last: list[Row] = []
        for numbers, columns in itertools.chain(opening, batches):
            if count:
                skipped, count = count, max(0, count - len(numbers))
                numbers, columns = numbers[skipped:], [column[skipped:] for column in columns]
            last = [*last, *_rows_of((numbers, columns), slice(-2, None))][-2:]
            yield numbers, columns
        self._check_total(last[::-1])

    def _check_total(self, rows: list[Row]) -> None:
        """Refuse the first of two neighbouring rows if it holds totals."""
        if len(rows) == 2 and non_data.is_totals(rows[0][1], rows[1][1]):
            raise ValueError(f"{self.where(rows[0][0])}: a row of totals is not data; delete it")

    def narrow(self, names: Sequence[str], and_plain: bool) -> None:
        """Leave out, if the format saves work by it, all but these columns and any plain ones."""

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these columns of a table of observations, indexed by the rows' numbers."""
        columns: dict[str, list[str]] = {name: [] for name in names}
        places, numbers = list(map(self.header.index, columns)), array("q")
        seen: list[dict[str, str]] = [{} for _ in places]
        for more, cells in self.data(max(places) + 1, are_observations=True):
            numbers.extend(more)
            for place, column, known in zip(places, columns.values(), seen, strict=True):
                # Ids and times repeat, and sharing their strings halves the memory.
                new = cells[place]
                column.extend(map(known.setdefault, new, new) if len(known) < _SHARED else new)
        arrays = {name: np.fromiter(cells, object, len(cells)) for name, cells in columns.items()}
        return pd.DataFrame(arrays, pd.Index(np.asarray(numbers)), dtype=object)
