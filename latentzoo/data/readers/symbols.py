"""Files that hold whole sequences: one on each line, or FASTA."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from latentzoo.data import columns
from latentzoo.data.readers import cells, files
from latentzoo.data.sequences import Sequences

ROLES = ("sequence", "position")

_RESIDUES = re.compile(r"[A-Za-z*.-]*")
_BASES, _UNSURE_BASES = b"ACGTU", b"NRYSWKMBDHV"


def _labelled(values: Any, symbols: Any, names: Sequence[Any], lengths: Any) -> Sequences:
    """Index the steps by their sequence's name and their position in it, from 1."""
    offsets = np.cumsum([0, *lengths])
    codes = np.repeat(np.arange(len(names), dtype=np.int32), lengths)
    positions = np.arange(offsets[-1]) - offsets[codes]
    levels = [pd.Index(names), pd.RangeIndex(1, max(lengths) + 1)]
    index = pd.MultiIndex(levels, [codes, positions], names=ROLES, verify_integrity=False)
    return Sequences(values, offsets, symbols, index=index, roles=ROLES)


def read_lines(path: Path, encoding: str, separator: str | None, *, is_guess: bool) -> Sequences:
    """Read a sequence from each line that is not blank, and name it by the line's number."""
    lines = dict(files.filled_lines(path, encoding))
    if not lines:
        raise ValueError(f"{path} holds no sequences")
    mark = _find_separator(path, lines) if separator is None else separator
    rows = [_split(line, mark) for line in lines.values()]
    lengths = list(map(len, rows))
    if is_guess and _has_header(rows):
        raise ValueError(
            f"{path} could be a table with a header, or a sequence on each line; set format to "
            "'csv' or 'lines'"
        )
    if 0 in lengths:
        raise ValueError(f"{path}, line {list(lines)[lengths.index(0)]}: the sequence is empty")
    steps = pd.Series(
        list(itertools.chain(*rows)), np.repeat(list(lines), lengths), object, "steps"
    )
    steps = cells.typed(steps, "," if mark == ";" else ".", lambda line: f"{path}, line {line}")
    values, symbols = columns.to_columns(columns.as_array(steps), None)
    return _labelled(values, symbols, list(lines), lengths)


def _split(line: str, mark: str) -> list[str]:
    if mark == " ":
        return line.split()
    if not mark:
        return list(normalize("NFC", line.strip()))
    items = line.split(mark)
    while items and not items[-1].strip():  # a spreadsheet pads short rows
        items.pop()
    return items


def _find_separator(path: Path, lines: dict[int, str]) -> str:
    text = "\n".join(line.strip() for line in lines.values())
    if "\t" in text:
        return "\t"
    for mark in ";,":
        if mark in text and not re.search(rf"[^\s{mark}] +[^\s{mark}]", text):
            return mark
        joined = [n for n, line in lines.items() if re.search(rf"\S{mark}\S", line)]
        if 2 * len(joined) >= len(lines):
            raise ValueError(
                f"{path}, line {joined[0]}: the steps could be parted by {mark!r} or by spaces; "
                "set separator"
            )
    if " " not in text:
        raise ValueError(
            f"{path} has nothing between the steps of a line. If each character is a step, set "
            "separator to ''; if each line is, set format to 'csv', and header to false if it has "
            "none"
        )
    return " "


def _has_header(rows: list[list[str]]) -> bool:
    """Tell whether the rows are of one length, and the first has only values of its own."""
    first = set(rows[0])
    return (
        len(rows) > 1
        and all(len(row) == len(first) for row in rows)
        and pd.to_numeric(pd.Series(rows[0]), errors="coerce").isna().any()
        and all(map(first.isdisjoint, rows[1:]))
    )


def _fasta_records(path: Path, encoding: str) -> Iterator[tuple[int, str, list[str]]]:
    record: tuple[int, str, list[str]] | None = None
    for number, line in files.filled_lines(path, encoding):
        if (line := line.strip()).startswith(">"):
            if record is not None:
                yield record
            record = number, "".join(line[1:].split()[:1]), []
        elif not line.startswith(";"):
            if record is None:
                raise ValueError(f"{path}, line {number}: expected '>' and a sequence's name")
            line = "".join(line.split())
            if (end := _RESIDUES.match(line).end()) < len(line):  # type: ignore[union-attr]
                raise ValueError(f"{path}, line {number}: {line[end]!r} is no base or amino acid")
            record[2].append(line)
    if record is not None:
        yield record


def _is_nucleic(counts: np.ndarray, extension: str) -> bool:
    """Tell DNA and RNA from a protein, by the file's extension or the count of each letter.

    Every code for a base is an amino acid's too, so a protein such as silk has no other letters.
    """

    def total(letters: bytes) -> int:
        return int(counts[list(letters)].sum())

    if extension == ".faa" or total(_BASES + _UNSURE_BASES + b"X") < counts[ord("A") :].sum():
        return False
    if extension in (".fna", ".ffn"):
        return True
    rare = total(_UNSURE_BASES) - total(b"N")
    return 3 * rare <= total(_BASES + b"N") and rare <= total(b"CTU")


def read_fasta(path: Path, encoding: str) -> Sequences:
    """Read sequences in capitals. An unsure base, such as N, or a protein's X, is a gap."""
    found: dict[str, bytes] = {}
    for number, name, lines in _fasta_records(path, encoding):
        if not lines or name in found:
            problem = "appears more than once" if lines else "is empty"
            raise ValueError(f"{path}, line {number}: the sequence {name!r} {problem}")
        found[name] = "".join(lines).upper().encode()
    if not found:
        raise ValueError(f"{path} holds no sequences")
    letters = np.frombuffer(b"".join(found.values()), np.uint8)
    counts = np.bincount(letters, minlength=128)
    is_nucleic = _is_nucleic(counts, files.extension(path))
    counts[list(b"X" + _UNSURE_BASES * is_nucleic)] = 0
    if not len(present := np.flatnonzero(counts)):
        raise ValueError(f"{path} holds no known base or amino acid")
    codes = np.full(128, -1)
    codes[present] = range(len(present))
    lengths = list(map(len, found.values()))
    return _labelled(codes[letters, None], tuple(map(chr, present)), list(found), lengths)
