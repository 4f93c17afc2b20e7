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
from latentzoo.data.tables import numerals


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
    marks = " " if _is_spaced(opening, marks, column, short_cells) else marks
    readings = {mark: _first_rows(opening, mark) for mark in marks}
    found = {
        mark: grids.find_header([cells for _, cells in rows], column if header else None)
        for mark, rows in readings.items()
    }
    delimiter = min(marks, key=lambda mark: found[mark] if header else found[mark][:-1])
    skipped, names = readings[delimiter][found[delimiter].position]
    rows = readings[delimiter]
    if has_labels := header and _lacks_one_name(rows, opening[0], delimiter, short_cells):
        skipped, names = rows[0][0], ["", *rows[0][1]]
    decimal = "," if delimiter == ";" else "."
    if not header:
        skipped, names = 0, grids.numbered(len(names))
    elif short_cells and len(names) == 1:
        delimiter = ";"
        if column and (named := grids.matches(opening, column)):
            skipped, names = opening.index(named[0]) + 1, [column]

    body: Iterator[tuple[int, str]]
    body = itertools.chain([(skipped + 1, start[sum(map(len, opening[:skipped])) :])], rest)
    if delimiter == " ":
        body = ((first, _unpadded(text)) for first, text in body)
    if _is_quoted(opening[0], delimiter) and (delimiter == " " or has_labels):
        body = ((first, text.replace('\\"', '""')) for first, text in body)  # as R escapes them
    batches = partial(_batches, path, body, delimiter, len(names))
    return Grid(path, names, batches, decimal=decimal, has_header=header)


def _is_spaced(opening: list[str], marks: str, column: str | None, short_cells: bool) -> bool:
    """Tell whether spaces part the cells, as R writes them: between quoted names, or numbers."""
    lines = [line.strip() for line in opening if line.strip()]
    if re.fullmatch(r'"[^"]*"( "[^"]*")+', lines[0]):
        return True
    if re.fullmatch(r'"[^"]*"', lines[0]) and lines[1:]:
        return all(re.match(r'"[^"]*" \S', line) for line in lines[1:2])
    if not short_cells or any(mark in line for line in lines for mark in marks):
        return False
    rows = [line.split() for line in lines]
    widths = {len(row) for row in rows[1:]}
    return (
        len(rows[0]) > 1
        and not (column and grids.matches(lines, column))
        and widths in ({len(rows[0])}, {len(rows[0]) + 1})
        and all(any(map(numerals.is_number, row)) for row in rows[1:])
        and not all(re.fullmatch(r"[-+]?\d{1,3}( \d{3})+(\.\d+)?", line) for line in lines[1:])
    )


def _is_quoted(line: str, delimiter: str) -> bool:
    return bool(re.fullmatch(rf'("[^"]*"[{delimiter}\n])+', line))


def _lacks_one_name(rows: list[Row], first_line: str, delimiter: str, short_cells: bool) -> bool:
    """Tell whether each row starts with a label that has no name above it, as R writes them."""
    (_, names), *below = rows
    labelled = [cells for _, cells in below if cells]
    if not labelled or not all(names) or {len(cells) for cells in labelled} != {len(names) + 1}:
        return False
    # Otherwise the first line could be a title, or each text could hold a comma.
    is_from_r = _is_quoted(first_line, delimiter) or (short_cells and delimiter in " \t")
    has_numbers = any(map(numerals.is_number, labelled[0]))
    is_distinct = len({cells[0] for cells in labelled}) == len(labelled)
    is_filled = any(cells[-1] for cells in labelled)
    return is_from_r and is_distinct and is_filled and (has_numbers or delimiter == " ")


def _unpadded(text: str) -> str:
    """Remove the spaces at the ends of lines, and in text without quotes all but one of a run."""
    return re.sub(r"(?m)^ +| +$", "", text if '"' in text else re.sub("  +", " ", text))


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
    if delimiter == " ":
        opening = [_unpadded(line).replace('\\"', '""') for line in opening]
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
