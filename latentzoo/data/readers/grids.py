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

HEADER_SEARCH = 30  # rows among which the header is looked for

Row = tuple[int, list[Any]]
Batch = tuple[Sequence[int], Sequence[Sequence[Any]]]  # the numbers of some rows, and their columns

_SHARED = 2**15  # distinct values of a column that are held only once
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


def batched(rows: Iterator[Row]) -> Iterator[Batch]:
    """Turn rows of one length into columns, a few at a time."""
    while some := list(itertools.islice(rows, 256)):
        numbers, cells = zip(*some, strict=True)
        yield numbers, list(zip(*cells, strict=True))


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
    """

    path: Path
    header: list[str]
    batches: Callable[[int], Iterator[Batch]]
    unit: str = "line"
    decimal: str = "."

    def __post_init__(self) -> None:
        self.header = [normalize("NFC", name.strip()) for name in self.header]

    def where(self, number: Any) -> str:
        """Name a row for a message."""
        return f"{self.path}, {self.unit} {number}"

    def narrow(self, names: Sequence[str], and_plain: bool) -> None:
        """Leave out, if the format saves work by it, all but these columns and any plain ones."""

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these columns of a table of observations, indexed by the rows' numbers."""
        columns: dict[str, list[str]] = {name: [] for name in names}
        places, numbers, labels = list(map(self.header.index, columns)), array("q"), ["", ""]
        seen: list[dict[str, str]] = [{} for _ in places]
        for more, cells in self.batches(max(places) + 1):
            numbers.extend(more)
            labels = [*labels, *cells[0][-2:]][-2:]
            for place, column, known in zip(places, columns.values(), seen, strict=True):
                # Ids and times repeat, and sharing their strings halves the memory.
                new = cells[place]
                column.extend(map(known.setdefault, new, new) if len(known) < _SHARED else new)
        is_total = _folded(labels[1]).rstrip(":") in _TOTALS and labels[0] != labels[1]
        if is_total and len(self.header) > 1:
            raise ValueError(f"{self.where(numbers[-1])}: a row of totals is not data; delete it")
        arrays = {name: np.fromiter(cells, object, len(cells)) for name, cells in columns.items()}
        return pd.DataFrame(arrays, pd.Index(np.asarray(numbers)), dtype=object)
