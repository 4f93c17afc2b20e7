"""Excel workbooks, read by calamine. Their cells come out spelt as a CSV file would have them."""

import datetime
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from latentzoo.data.extras import import_extra
from latentzoo.data.readers import files, grids
from latentzoo.data.readers.grids import Batch, Grid, Row

MAX_CELLS = 100_000_000

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,9})(\d{1,12})[^<>]*(?<!/)>""")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})""")
_SHARED_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")


def open_excel(path: Path, sheet: str | None, column: str | None, *, header: bool) -> Grid:
    """Open the named sheet, or else the one visible sheet that has the column, or any cells."""
    calamine = import_extra(
        "python_calamine", extra="excel", purpose="reading Excel", package="python-calamine"
    )
    with files.seekable(path) as file:
        try:
            _check_size(path, file)
            file.seek(0)
            with calamine.CalamineWorkbook.from_filelike(file) as book:
                sheets = {
                    name: book.get_sheet_by_name(name, load_merged_cells=False)
                    for name in _sheet_names(path, book, sheet, calamine)
                }
        except (calamine.CalamineError, *files.DAMAGE) as error:
            raise ValueError(f"{path} cannot be read as an Excel workbook: {error}") from error

    sheets = {name: cells for name, cells in sheets.items() if cells.start is not None}
    if not sheets:
        raise ValueError(f"{path} holds no rows")
    openings = {
        name: [row for _, row in itertools.islice(_rows(cells), grids.HEADER_SEARCH)]
        for name, cells in sheets.items()
    }
    found = {name: grids.find_header(rows, column) for name, rows in openings.items()}
    fitting = [name for name in found if not found[name].is_guess] or list(found)
    if len(fitting) > 1:
        listed = ", ".join(map(repr, fitting))
        raise ValueError(f"{path} has several sheets of data; set sheet to one of {listed}")
    name = fitting[0]
    names, skipped = openings[name][found[name].position], found[name].position + 1
    if not header:
        names, skipped = grids.numbered(len(names)), 0

    def batches(_: int) -> Iterator[Batch]:
        body = itertools.islice(_rows(sheets[name]), skipped, None)
        return grids.batched(row for row in body if any(map(str.strip, row[1])))

    return Grid(path, names, batches, unit="row", has_header=header)


def _sheet_names(path: Path, book: Any, wanted: str | None, calamine: Any) -> list[str]:
    about = [one for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [one.name for one in about if one.visible == calamine.SheetVisibleEnum.Visible]
    names = [one.name for one in about]
    if not (found := grids.matches(names, str(wanted))):
        listed = ", ".join(map(repr, names))
        raise ValueError(f"{path}: no sheet is called {wanted!r}; set sheet to one of {listed}")
    return found[:1]


def _rows(sheet: Any) -> Iterator[Row]:
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        yield number, [cell if type(cell) is str else _spelt(cell) for cell in row]


def _spelt(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**63 else repr(cell)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(getattr(cell, "value", cell))  # an error, such as #DIV/0!, has a value


def _check_size(path: Path, file: Any) -> None:
    """Measure a zipped workbook, of which calamine holds every cell between the outermost ones.

    The older binary format is not compressed, and its sheets are small.
    """
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise ValueError(f"{path} is not an Excel workbook; save it as .xlsx")
        files.check_bytes(path, size := sum(member.file_size for member in archive.infolist()))
        shared, total = _shared_sizes(archive), 0
        for name in (name for name in archive.namelist() if "worksheets/" in name.lower()):
            height = width = 0
            for text in _runs(archive, name, b"c>"):
                if cells := _FILLED_CELL.findall(text):
                    letters, numbers = map(set, zip(*cells, strict=True))
                    height = max(height, *map(int, numbers))
                    width = max(width, *map(_column_number, letters))
                used = list(map(int, _SHARED_CELL.findall(text)))
                files.check_bytes(path, size := size + int(shared.take(used, mode="clip").sum()))
            if (total := total + height * width) > MAX_CELLS:
                raise ValueError(
                    f"{path} has a sheet that spans {height:,} rows and {width:,} columns; the "
                    f"limit is {MAX_CELLS:,} cells in all. Delete any stray cell far from the table"
                )


def _runs(archive: zipfile.ZipFile, name: str, ending: bytes) -> Iterator[bytes]:
    """Yield a part of a workbook in pieces that are cut just after `ending`, where there is one."""
    with archive.open(name) as part:
        rest = b""
        while chunk := part.read(2**20):
            text, mark, rest = (rest + chunk).rpartition(ending)
            text, rest = (text + mark, rest) if mark else (rest, b"")
            yield text
        yield rest


def _shared_sizes(archive: zipfile.ZipFile) -> np.ndarray:
    """Return the size of each text that is stored once, and copied into every cell that has it."""
    ends, start = [0], 0
    for name in (name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")):
        for text in _runs(archive, name, b"si>"):
            ends += [start + found.end() for found in _SHARED_END.finditer(text)]
            start += len(text)
    return np.diff([*ends, start])


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
