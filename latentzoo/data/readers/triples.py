"""Matrix Market and UCI bag-of-words, which give each cell a line. SciPy reads both."""

import io
import itertools
import re
from pathlib import Path
from typing import Any

from scipy import sparse

from latentzoo.data.coding import MAX_TOKENS, MAX_WORDS
from latentzoo.data.readers import files

MAX_DOCUMENTS = 20_000_000  # that a header may declare

_BANNER = re.compile(
    r"\s*%%MatrixMarket\s+matrix\s+(coordinate|array)\s+"
    r"(real|double|(?:unsigned-)?integer|pattern)\s+(\S+)\s*",
    re.IGNORECASE,
)
_INDEX = r"\d++"
_VALUE = r"-?+(?:\d++(?:\.\d*+)?+|\.\d++)(?:[eE][+-]?+\d++)?+"
_FIELDS = {
    "a document's number, a word's number and a count": (_INDEX, _INDEX, _VALUE),
    "a document's number and a word's number": (_INDEX, _INDEX),
    "one count": (_VALUE,),
}


def read_matrix_market(path: Path, encoding: str) -> sparse.csr_array:
    """Read a matrix of real numbers, dense or sparse."""
    lines = files.filled_lines(path, encoding)
    number, line = next(lines, (1, ""))
    if not (banner := _BANNER.fullmatch(line)):
        raise ValueError(
            f"{path}, line {number}: expected '%%MatrixMarket matrix coordinate real general' or "
            "the like"
        )
    layout, field, symmetry = map(str.lower, banner.groups())
    number, line = next((item for item in lines if item[1].lstrip()[0] != "%"), (number + 1, ""))
    sizes = _sizes(path, number, line, 2 if layout == "array" else 3)
    kind = f"{layout} {field if field == 'pattern' else 'real'} {symmetry}"
    return _read_body(path, encoding, kind, number, sizes)


def read_uci(path: Path, encoding: str) -> sparse.csr_array:
    """Read the numbers of documents, words and cells, a line each, and then the cells."""
    opening = list(itertools.islice(files.filled_lines(path, encoding), 3))
    if len(opening) < 3:
        raise ValueError(f"{path} must begin with its numbers of documents, words and counts")
    sizes = [_sizes(path, number, line, 1)[0] for number, line in opening]
    return _read_body(path, encoding, "coordinate real general", opening[-1][0], sizes)


def _sizes(path: Path, number: int, line: str, count: int) -> list[int]:
    sizes = line.split()
    if len(sizes) != count or not all(re.fullmatch(r"[0-9]{1,30}", size) for size in sizes):
        expected = f"{count} sizes" if count > 1 else "a size"
        raise ValueError(f"{path}, line {number}: expected {expected}, not {line.strip()[:40]!r}")
    return list(map(int, sizes))


def _read_body(path: Path, encoding: str, kind: str, above: int, sizes: list[int]) -> Any:
    """Hand SciPy the lines under the header, once they are known to be well formed.

    SciPy itself passes over whatever follows a number, so that ``3,5`` would be read as 3.
    """
    from scipy.io import mmread

    declared = sizes[0], sizes[1], sizes[2] if sizes[2:] else sizes[0] * sizes[1]
    limits = MAX_DOCUMENTS, MAX_WORDS, MAX_TOKENS
    for size, most, what in zip(declared, limits, ("documents", "words", "counts"), strict=True):
        if size > most:
            raise ValueError(f"{path} declares {size:,} {what}; the limit is {most:,}")
    if not sizes[0] or not sizes[1]:
        raise ValueError(f"{path} holds no documents, or no words")
    if not kind.endswith("general") and sizes[0] != sizes[1]:
        raise ValueError(f"{path}: a matrix that is not square must be declared 'general'")
    shape = list(_FIELDS)[2 if "array" in kind else "pattern" in kind]
    fields = r"[ \t]++".join(_FIELDS[shape])
    well_formed = re.compile(rf"(?:[ \t]*+(?:{fields}[ \t]*+)?+\n)*+", re.ASCII)

    clean = io.BytesIO()
    comments = "%\n" * (above - 2)  # so that SciPy's line numbers are the file's
    clean.write(f"%%MatrixMarket matrix {kind}\n{comments}{' '.join(map(str, sizes))}\n".encode())
    for first, block in files.blocks(path, encoding):
        if first <= above:
            *header, block = block.split("\n", above + 1 - first)
            first += len(header)
        if (end := well_formed.match(block).end()) < len(block):  # type: ignore[union-attr]
            line = first + block.count("\n", 0, end)
            raise ValueError(f"{path}, line {line}: expected {shape}")
        clean.write(block.encode())
    if declared[2] > 2 * clean.tell():
        raise ValueError(f"{path} is cut short: it declares {declared[2]:,} counts")
    clean.seek(0)
    try:
        return sparse.csr_array(mmread(clean, spmatrix=False))
    except (ValueError, OverflowError) as error:
        cause = str(error)
        place = ", l" + cause[1:] if cause.startswith("Line ") else f": {cause}"
        raise ValueError(f"{path}{place}") from None
