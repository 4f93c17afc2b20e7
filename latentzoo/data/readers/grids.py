"""What files of rows and columns share: a header to find, and rows to hand on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import pandas as pd

HEADER_SEARCH = 30  # rows among which the header is looked for

Row = tuple[int, list[Any]]

_TOTALS = ("total", "totals", "grand total", "sum")


def _folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


def matches(names: Sequence[str], wanted: str) -> list[str]:
    """Return the names equal to `wanted`, or failing that equal but for case and spacing."""
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if _folded(name) == _folded(wanted)]


def find_column(names: Sequence[str], wanted: str, option: str, where: str) -> str:
    """Return the one name that matches, or raise a ValueError that names the `option` to set."""
    found = matches(names, wanted)
    if len(found) != 1:
        listed = ", ".join(repr(name[:30]) for name in list(filter(None, names))[:20])
        problem = "more than one column is" if found else "no column is"
        raise ValueError(f"{where}: {problem} called {wanted!r}; set {option} to one of {listed}")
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


@dataclass
class Grid:
    """An open table.

    Attributes
    ----------
    path : Path
    header : list of str
        Without outer spaces. A column may have an empty name.
    rows : function
        ``rows(least)`` yields each row that is not blank, with its number and at least that many
        cells. Only one pass is possible.
    unit : {"line", "row"}
        What those numbers count.
    decimal : {".", ","}
        The mark for decimals that is usual in such a file.
    """

    path: Path
    header: list[str]
    rows: Callable[[int], Iterator[Row]]
    unit: str = "line"
    decimal: str = "."

    def __post_init__(self) -> None:
        self.header = [normalize("NFC", name.strip()) for name in self.header]

    def where(self, number: Any) -> str:
        """Name a row for a message."""
        return f"{self.path}, {self.unit} {number}"

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these columns of a table of observations, indexed by the rows' numbers."""
        columns: dict[int, list[str]] = {self.header.index(name): [] for name in names}
        keepers = [(position, cells.append) for position, cells in columns.items()]
        numbers, row, before = [], [""], [""]
        for number, following in self.rows(max(columns) + 1):
            numbers.append(number)
            before, row = row, following
            for position, keep in keepers:
                keep(row[position])
        label = _folded(row[0]).rstrip(":")
        if len(row) > 1 and label in _TOTALS and row[0] != before[0]:
            raise ValueError(f"{self.where(numbers[-1])}: a row of totals is not data; delete it")
        cells = {self.header[position]: column for position, column in columns.items()}
        return pd.DataFrame(cells, pd.Index(numbers), dtype=object)
