"""CSV and TSV files, as people really save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from latentzoo.data.readers import files, grids
from latentzoo.data.readers.grids import Batch, Grid, Row


def open_csv(
    path: Path, encoding: str, column: str | None, marks: str, *, header: bool, short_cells: bool
) -> Grid:
    """Find which of `marks` is the delimiter, and the header that names `column`.

    With `short_cells`, which are numbers or symbols and not text, a file of one column may have
    decimal commas, and a title right above its header.
    """
    csv.field_size_limit(max(csv.field_size_limit(), files.MAX_LINE))  # a cell can be a whole book
    rest, start = files.blocks(path, encoding), ""
    while start.count("\n") < grids.HEADER_SEARCH and (block := next(rest, None)):
        start += block[1]
    opening = list(itertools.islice(io.StringIO(start), grids.HEADER_SEARCH))
    if not "".join(opening).strip():
        raise ValueError(f"{path} holds no rows")
    marks = marks if header else "\t;,|"  # with no names to go by, commas may be decimal ones
    readings = {mark: _first_rows(opening, mark) for mark in marks}
    found = {
        mark: grids.find_header([cells for _, cells in rows], column if header else None)
        for mark, rows in readings.items()
    }
    delimiter = min(marks, key=lambda mark: found[mark] if header else found[mark][:-1])
    skipped, names = readings[delimiter][found[delimiter].position]
    decimal = "," if delimiter == ";" else "."
    if not header:
        skipped, names = 0, grids.numbered(len(names))
    elif short_cells and len(names) == 1:
        delimiter = ";"
        if column and (named := grids.matches(opening, column)):
            skipped, names = opening.index(named[0]) + 1, [column]

    body = itertools.chain([(skipped + 1, start[sum(map(len, opening[:skipped])) :])], rest)
    return Grid(path, names, partial(_batches, path, body, delimiter, len(names)), decimal=decimal)


def _batches(
    path: Path, blocks: Iterator[tuple[int, str]], delimiter: str, width: int, least: int
) -> Iterator[Batch]:
    """Split whole blocks at once, for as long as they have no quotes and no blank or odd rows."""
    blank = re.compile(rf"\n[ \t{delimiter}]*+\n")
    for first, block in blocks:
        if '"' not in block and not blank.search(f"\n{block}"):
            size = block.count("\n")
            cells = block.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)[:-1]
            if len(cells) == size * (width + 1) and cells[width :: width + 1].count("\n") == size:
                yield range(first, first + size), [cells[at :: width + 1] for at in range(width)]
                continue
        texts = itertools.chain([block], (text for _, text in blocks))
        lines = itertools.chain.from_iterable(map(io.StringIO, texts))
        yield from grids.batched(_rows(path, lines, first, delimiter, width, least))


def _rows(
    path: Path, lines: Iterable[str], first: int, delimiter: str, width: int, least: int
) -> Iterator[Row]:
    """Yield the rows that are not blank, each with a cell for each column."""
    for number, row in _parse(path, lines, first, delimiter, width):
        # With one column, a row of one empty cell is an empty value, not a blank row.
        if any(map(str.strip, row)) or len(row) == width == 1:
            if len(row) != width:
                if len(row) < least or "".join(row[width:]).strip():
                    raise ValueError(
                        f"{path}, line {number}: {len(row)} cell{'s' * (len(row) > 1)}, but the "
                        f"header has {width}; check its quotation marks"
                    )
                row = (row + [""] * width)[:width]
            yield number, row


def _first_rows(opening: list[str], delimiter: str) -> list[Row]:
    """Return the rows of these lines, each with the line that it ends on."""
    reader = csv.reader(opening, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, cells) for cells in reader]
    is_cut = len(opening) == grids.HEADER_SEARCH and len(rows) > 1
    return rows[:-1] if is_cut else rows


def _parse(
    path: Path, lines: Iterable[str], number: int, delimiter: str, width: int
) -> Iterator[Row]:
    """Yield rows with the line that each starts on.

    Many programs write tab-separated text with no quoting, so that a quotation mark is only a
    character. That shows when the marks make no sense, or join lines that are whole rows.
    """
    held: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line if len(held) > 1 or line.strip(" \n") else "\n"

    def is_whole(line: str) -> bool:
        return delimiter == "\t" and line.count("\t") + 1 == width

    try:
        for row in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
            if len(held) > 1 and width > 1 and all(map(is_whole, held)):
                break
            yield number, row
            number += len(held)
            held.clear()
    except csv.Error as error:
        if not is_whole(held[0]):
            cause = str(error).replace("\t", "\\t")
            raise ValueError(
                f"{path}, line {number}: {cause}; check its quotation marks"
            ) from error
    for place, line in enumerate(itertools.chain(held, lines), number):
        yield place, line[:-1].split("\t") if line.strip() else []
