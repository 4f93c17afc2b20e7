"""LDA-C and SVMlight, which give each document a line of ``word:count`` pairs."""

import itertools
import re
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latentzoo.data.coding import MAX_WORDS, check_size
from latentzoo.data.readers import files

_MOST_DIGITS = 9  # which 32 bits hold
_OPENING = 200  # lines that show whether a file has words or their numbers
_WORD = re.compile(r"(?<!\S)\S+(?=:)")  # which runs to the last colon, so it may hold one


class Pairs(NamedTuple):
    """The pairs of many documents, laid end to end."""

    words: np.ndarray
    counts: np.ndarray
    lengths: np.ndarray


def _values(text: bytes, starts: np.ndarray, ends: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the value of each field. `others` are the places of all but digits within fields."""
    digits, sizes = np.frombuffer(text, np.uint8) - np.uint8(ord("0")), ends - starts
    whole = digits.take(ends - 1).astype(np.int32)
    for place in range(1, min(sizes.max(initial=0), _MOST_DIGITS)):
        whole += digits.take(ends - 1 - place, mode="clip") * (sizes > place) * np.int32(10**place)
    values = whole.astype(np.float64)
    is_odd = sizes > _MOST_DIGITS
    is_odd[starts.searchsorted(others, "right") - 1] = True
    if is_odd.any():
        spans = map(slice, starts[is_odd].tolist(), ends[is_odd].tolist())
        values[is_odd] = list(map(float, map(text.__getitem__, spans)))
    return values


def _parse(block: str, shape: str) -> Pairs:
    """Parse lines of a number N and then N pairs, all at once."""
    text = b"\n" + block.encode(errors="replace")
    codes = np.frombuffer(text, np.uint8)
    is_colon = codes == ord(":")
    is_field = (codes > ord(" ")) & ~is_colon
    edges = np.flatnonzero(is_field[1:] != is_field[:-1]) + 1
    starts, ends = edges[::2], edges[1::2]
    others = np.flatnonzero(is_field & (codes - np.uint8(ord("0")) > 9))
    try:
        values = _values(text, starts, ends, others)
    except ValueError:
        raise ValueError(f"expected {shape}") from None
    heads = np.unique(starts.searchsorted(np.flatnonzero(codes == ord("\n"))))
    sizes, heads = np.diff(heads), heads[:-1]
    in_pair = np.ones(len(values), bool)
    in_pair[heads] = False
    words = np.flatnonzero(in_pair)[::2]
    if not (
        b"_" not in text
        and np.array_equal(2 * values[heads] + 1, sizes)
        and (sizes % 2).all()
        and np.array_equal(colons := np.flatnonzero(is_colon), ends.take(words))
        and np.array_equal(colons + 1, starts.take(words + 1))
    ):
        raise ValueError(f"expected {shape}")
    return Pairs(values.take(words), values.take(words + 1), sizes // 2)


def _checked(pairs: Pairs, highest: int, weights: bool) -> Pairs:
    words, counts, lengths = pairs
    if (bad := ~((words >= 0) & (words <= highest) & (words == np.floor(words)))).any():
        raise ValueError(f"word id {words[bad][0]:.15g} is not from 0 to {highest}")
    if (bad := ~np.isfinite(counts)).any():
        raise ValueError(f"the count {counts[bad][0]:g} is not a finite number")
    if not weights and (bad := (counts < 0) | (counts != np.floor(counts))).any():
        raise ValueError(
            f"the count {counts[bad][0]:g} is negative or not whole (TF-IDF weights?); topic "
            "models need raw word counts, and for LSA you can set weights"
        )
    return Pairs(words.astype(np.int32), counts, lengths)


def _read(
    path: Path,
    encoding: str,
    shape: str,
    rewrite: Callable[[str], str],
    highest: int,
    weights: bool,
) -> Pairs:
    # Arrays that grow in place spare a second copy of everything at the end.
    columns, total = [array(kind) for kind in "idq"], 0.0
    for first, block in files.blocks(path, encoding):
        block = rewrite(block)
        try:
            pairs = _checked(_parse(block, shape), highest, weights)
            check_size(total + (size := len(pairs.counts) if weights else pairs.counts.sum()), 0)
        except ValueError:
            for number, line in enumerate(block.split("\n"), first):
                try:
                    pairs = _checked(_parse(f"{line}\n", shape), highest, weights)
                    total += len(pairs.counts) if weights else pairs.counts.sum()
                    check_size(total, 0)
                except ValueError as error:
                    raise ValueError(f"{path}, line {number}: {error}") from None
            raise
        total += size
        for column, values in zip(columns, pairs, strict=True):
            column.frombytes(values.astype(column.typecode, copy=False).tobytes())
    if not columns[2]:
        raise ValueError(f"{path} holds no documents")
    return Pairs(*map(np.asarray, columns))


def read_ldac(path: Path, encoding: str, highest: int, weights: bool) -> Pairs:
    """Read lines of ``N word:count ...``, whose words are at most `highest`."""
    return _read(path, encoding, "a number N, then N word:count pairs", str, highest, weights)


def names_words(path: Path, encoding: str) -> bool:
    """Tell whether an SVMlight file spells out its words, as MALLET allows."""
    opening = itertools.islice(files.filled_lines(path, encoding), _OPENING)
    found = (word for _, line in opening for word in _WORD.findall(line[:2000].partition("#")[0]))
    is_number = [word.lstrip("+-").isdecimal() for word in found if word != "qid"]
    return 2 * sum(is_number) < len(is_number)


def read_svmlight_words(
    path: Path, encoding: str, weights: bool
) -> tuple[Pairs, dict[str, list[str]], list[str]]:
    """Read an SVMlight file that spells out its words. Returns them too, in order of appearance."""
    numbers: dict[str, str] = {}

    def numbered(text: str) -> str:
        return _WORD.sub(lambda word: numbers.setdefault(word[0], str(len(numbers))), text)

    return *read_svmlight(path, encoding, MAX_WORDS, weights, numbered), list(numbers)


def read_svmlight(
    path: Path, encoding: str, highest: int, weights: bool, numbered: Callable[[str], str] = str
) -> tuple[Pairs, dict[str, list[str]]]:
    """Read lines of ``label [qid:N] word:count ... [# comment]``. Returns labels and qids too."""
    labels: list[str] = []
    queries: list[str] = []

    def as_ldac(line: str) -> str:
        if not (line := line.partition("#")[0].strip()):
            return ""
        first, *rest = line.split(None, 1)
        labels.append("" if ":" in first else first)
        line = line if ":" in first else "".join(rest)
        first, *rest = line.split(None, 1) or [""]
        queries.append(first[4:] if first.startswith("qid:") else "")
        line = numbered("".join(rest) if queries[-1] else line)
        return f"{line.count(':')} {line}"

    def rewrite(block: str) -> str:
        return "\n".join(map(as_ldac, block.split("\n")))

    pairs = _read(path, encoding, "a label, then word:count pairs", rewrite, highest, weights)
    return pairs, {name: all for name, all in (("label", labels), ("qid", queries)) if any(all)}
