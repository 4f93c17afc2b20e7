"""Lines and CSV rows of a text file, as people really save them."""

import bz2
import csv
import gzip
import itertools
import lzma
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_HEADER_SEARCH = 20  # lines that may stand above a CSV header


def uncompressed(path: Path) -> Path:
    """Return the name without any extension for compression."""
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield the lines of a plain or compressed file."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise ValueError(
                        f"{path}, line {number}: not {encoding} text; for UTF-16, set encoding"
                    )
                yield line
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text; set encoding, such as to 'cp1252' or 'utf-16'"
        ) from error
    except LookupError as error:
        raise ValueError(f"unknown encoding {encoding!r}") from error
    except (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from error


def matches(names: Sequence[str], wanted: str) -> list[str]:
    """Return the names equal to `wanted`, or failing that equal but for case and outer spaces."""
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if name.strip().casefold() == wanted.strip().casefold()]


def find_column(names: Sequence[str], wanted: str, option: str, where: str) -> str:
    """Return the one name that matches, or raise a ValueError that names the `option` to set."""
    found = matches(names, wanted)
    if len(found) != 1:
        listed = ", ".join(repr(name[:30]) for name in names[:20])
        problem = "more than one column is" if found else "no column is"
        raise ValueError(f"{where}: {problem} called {wanted!r}; set {option} to one of {listed}")
    return found[0]


def _find_header(opening: list[str], column: str | None) -> tuple[list[str], int, str]:
    """Return the header's cells, the number of lines above it, and its delimiter.

    The header is the first line to name the column that is fuller than all lines above it,
    as a row of data would not be. Failing that it is the first of the fullest lines.
    """
    candidates = []
    for delimiter in ",;\t|":
        fullest = -1
        for skipped, line in enumerate(opening):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            filled = sum(bool(cell.strip()) for cell in cells)
            filled += 0 < filled == len(cells) - 1 and not cells[0].strip()  # over row labels
            if filled > fullest:
                fullest = filled
                rank = (
                    (0, skipped, -filled) if column and matches(cells, column) else (1, -filled, 0)
                )
                candidates.append((rank, (cells, skipped, delimiter)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def read_csv(
    path: Path, encoding: str, column: str | None, *, short_cells: bool = False
) -> tuple[list[str], str, Callable[[int], Iterator[tuple[int, list[str]]]]]:
    """Find the header that names `column`. Returns its cells, the delimiter, and a row reader.

    ``rows(least)`` yields line numbers and rows, of at least that many cells, but no blank rows.
    With `short_cells`, which are numbers or symbols and not text, a file of one column may have
    decimal commas, and a title above its header.
    """
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # a cell can be a whole book
    rest = lines(path, encoding)
    opening = list(itertools.islice(rest, _HEADER_SEARCH + 1))
    header, skipped, delimiter = _find_header(opening, column) if opening else ([], 0, ",")
    separator = delimiter
    if short_cells and len(header) == 1:
        separator = ";"
        if column and (named := matches(opening, column)):
            header, skipped = [column], opening.index(named[0])

    def rows(least: int) -> Iterator[tuple[int, list[str]]]:
        body = itertools.chain(opening[skipped + 1 :], rest)
        reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
        start = skipped + 2
        try:
            for row in reader:
                # With one column, a row of one empty cell is an empty value, not a blank row.
                if "".join(row).strip() or len(row) == len(header) == 1:
                    if any(row[len(header) :]) or len(row) < least:
                        raise csv.Error(f"{len(row)} cells, but the header has {len(header)}")
                    yield start, row
                start = skipped + 2 + reader.line_num
        except csv.Error as error:
            raise ValueError(f"{path}, line {start}: {error}; check its quotation marks") from error

    return header, delimiter, rows
