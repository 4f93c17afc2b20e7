"""Turn documents and count matrices into integer codes, refusing what is not counts of words."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data.checks import check_storable
from latentzoo.data.tables.frames import is_column, to_pandas

MAX_TOKENS = 500_000_000
MAX_WORDS = 10_000_000
MAX_DOCUMENTS = 100_000_000
_BLOCK = 2**16

Word = str | int


class Coded(NamedTuple):
    """Documents as one run of codes: ``types[codes[i]]`` is token ``i``."""

    codes: np.ndarray
    offsets: np.ndarray
    types: list[Any]


def check_size(num_tokens: float, num_words: int, num_docs: int = 0) -> None:
    """Refuse a corpus past the stated limits."""
    if num_tokens > MAX_TOKENS:
        raise ValueError(f"the corpus has {num_tokens:,.0f} tokens; the limit is {MAX_TOKENS:,}")
    if num_words > MAX_WORDS:
        raise ValueError(f"the vocabulary has {num_words:,} words; the limit is {MAX_WORDS:,}")
    if num_docs > MAX_DOCUMENTS:
        raise ValueError(f"there are {num_docs:,} documents; the limit is {MAX_DOCUMENTS:,}")


def is_small_integer(value: Any) -> bool:
    """Tell whether a value is a whole number that 64 bits can hold."""
    return isinstance(value, int | Integral) and -(2**63) <= int(value) < 2**63


def in_order(items: Any) -> Any:
    """Return a set sorted, since its own order changes from run to run, and a column as a list."""
    if isinstance(items, set | frozenset):
        return sorted(items, key=str)
    return to_pandas(items).tolist() if is_column(items) else items


def as_words(values: Iterable[Any]) -> list[Word]:
    """Return plain strings or plain ints, refusing anything else and a mixture."""
    values = list(in_order(values))
    if all(isinstance(value, str) for value in values):
        check_storable("word", values)
        return [str(value) for value in values]
    if all(map(is_small_integer, values)):
        return [int(value) for value in values]
    odd = next(
        (v for v in values if not isinstance(v, str) and not is_small_integer(v)), "a mixture"
    )
    raise ValueError(f"words must be all strings or all whole numbers; found {odd!r}")


def as_texts(texts: Iterable[Any]) -> tuple[str, ...]:
    """Return the texts, with a missing one as an empty one."""
    if isinstance(texts, str | bytes | Mapping | pd.DataFrame) or not isinstance(texts, Iterable):
        raise ValueError(f"expected a list or column of texts, not a {type(texts).__name__}")
    listed = tuple(in_order(texts))
    if set(map(type, listed)) == {str}:
        return listed
    checked = []
    for position, text in enumerate(listed):
        if not isinstance(text, str) and pd.isna(text) is not True:
            raise ValueError(f"document {position} is a {type(text).__name__}, not a text")
        checked.append(text if isinstance(text, str) else "")
    return tuple(checked)


def number_tokens(documents: Iterable[Sequence[Any]]) -> Coded:
    """Number the distinct tokens, of any hashable kind, in order of appearance."""
    index: dict[Any, int] = defaultdict(itertools.count().__next__)
    codes, offsets = array("I"), array("q", [0])  # unsigned numbers are appended sooner
    for position, tokens in enumerate(documents):
        size = len(codes) + len(tokens)
        if size > MAX_TOKENS or len(index) > MAX_WORDS or position >= MAX_DOCUMENTS:
            check_size(size, len(index), position + 1)
        try:
            codes.fromlist(list(map(index.__getitem__, tokens)))
        except TypeError as error:
            raise ValueError(f"document {position} is not a flat list of tokens") from error
        offsets.append(size)
    check_size(len(codes), len(index))
    return Coded(np.asarray(codes).view(np.int32), np.asarray(offsets), list(index))


def code_tokens(documents: Iterable[Iterable[Any]]) -> Coded:
    """Number a user's tokens, all strings or all whole numbers. A missing list is an empty one."""

    def checked(position: int, tokens: Any) -> Sequence[Any]:
        if tokens is None or tokens is pd.NA or (isinstance(tokens, float) and np.isnan(tokens)):
            return []
        if isinstance(tokens, str | bytes | Mapping) or not isinstance(tokens, Iterable):
            raise ValueError(
                f"document {position} is a {type(tokens).__name__}, not a list of tokens; "
                "use Corpus.from_texts for raw text, or a 2-D array for counts"
            )
        return tokens if isinstance(tokens, Sequence) else list(in_order(tokens))

    coded = number_tokens(itertools.starmap(checked, enumerate(in_order(documents))))
    return coded._replace(types=as_words(coded.types))


def expand(coded: Coded, words: list[Any], lengths: list[int]) -> Coded:
    """Replace the types in turn by that many of `words` each. None is left out."""
    index: dict[Any, int] = defaultdict(itertools.count().__next__, {None: -1})
    new_codes = np.array(list(map(index.__getitem__, words)), np.int32)
    del index[None]
    ends = np.concatenate([[0], np.cumsum(new_codes >= 0)])[np.cumsum(lengths, dtype=int)]
    new_codes, sizes = new_codes[new_codes >= 0], np.diff(ends, prepend=0)
    blocks, offsets, total = [new_codes[:0]], np.zeros_like(coded.offsets), 0
    for start in range(0, len(coded.codes), _BLOCK):  # a block's temporaries stay in the cache
        old = coded.codes[start : start + _BLOCK].astype(np.intp)
        after = np.cumsum(own := sizes.take(old))
        check_size(total + after[-1], len(index))
        blocks.append(new_codes.take(np.repeat(ends.take(old) - after, own) + np.arange(after[-1])))
        docs = slice(*coded.offsets.searchsorted([start, start + len(old)], "right"))
        offsets[docs] = total + after[coded.offsets[docs] - start - 1]
        total += after[-1]
    return Coded(np.concatenate(blocks), offsets, list(index))


def code_matrix(
    counts: Any, vocabulary: Sequence[Any] | None, weights: bool
) -> tuple[Coded, np.ndarray | None]:
    """Spell out a documents-by-words matrix as tokens, in column order.

    With `weights`, numbers that are not counts give a token a cell, and are returned too.
    """
    if isinstance(counts, pd.DataFrame) and hasattr(counts, "sparse") and counts.size:
        is_zero = all(kind.fill_value == 0 or pd.isna(kind.fill_value) for kind in counts.dtypes)
        counts = counts.sparse.to_coo() if is_zero else counts
    if isinstance(counts, pd.DataFrame) and is_nullable(counts):
        counts = counts.to_numpy(float, na_value=np.nan)
    if getattr(counts, "ndim", None) == 2:
        check_size(0, counts.shape[1], counts.shape[0])
    try:
        matrix = sparse.csr_array(
            counts if sparse.issparse(counts) else np.asarray(counts), dtype=np.float64, copy=True
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            "counts must be a documents-by-words matrix of numbers; from a table of texts, pass "
            "just the text column, or use Corpus.from_frame"
        ) from error
    if matrix.ndim != 2:
        raise ValueError(f"counts must be a documents-by-words matrix, not {matrix.ndim}-D")
    matrix.sum_duplicates()
    values = None
    if weights and np.isfinite(matrix.data).all() and (matrix.data != abs(matrix.data) // 1).any():
        matrix.eliminate_zeros()
        values, matrix.data = matrix.data, np.ones(matrix.nnz)
    for wrong, cause in [
        (~np.isfinite(matrix.data), "missing or infinite"),
        (matrix.data < 0, "negative"),
        (matrix.data != np.floor(matrix.data), "not a whole number (TF-IDF weights?)"),
    ]:
        if wrong.any():
            entry = wrong.argmax()
            row = np.searchsorted(matrix.indptr, entry, side="right") - 1
            raise ValueError(
                f"the count in row {row}, column {matrix.indices[entry]} is {cause}: "
                f"{matrix.data[entry]:g}. Topic models need raw word counts"
            )
    check_size(matrix.data.sum(), matrix.shape[1])

    types = as_words(range(matrix.shape[1]) if vocabulary is None else vocabulary)
    if len(types) != matrix.shape[1]:
        raise ValueError(f"{matrix.shape[1]} columns, but {len(types)} words in the vocabulary")
    check_distinct("word", types)
    repeats = matrix.data.astype(np.int64)
    offsets = np.concatenate([[0], np.cumsum(repeats)])[matrix.indptr]
    return Coded(np.repeat(matrix.indices.astype(np.int32), repeats), offsets, types), values


def is_nullable(table: pd.DataFrame) -> bool:
    """Tell whether a table holds only numbers, some in a type that NumPy lacks."""
    kinds = set(table.dtypes)
    is_numpy = all(isinstance(kind, np.dtype) for kind in kinds)
    return not is_numpy and all(kind.kind in "iufb" for kind in kinds)


def count_matrix(coded: Coded) -> sparse.csr_array:
    """Count the tokens of each type in each document.

    A block of documents is sorted as 32-bit (document, type) keys, which NumPy does with vector
    instructions: ten times as fast as SciPy's ``sum_duplicates``.
    """
    codes, offsets, types = coded
    size, bits = len(offsets) - 1, len(types).bit_length()
    by_tokens = offsets.searchsorted(np.arange(0, len(codes), _BLOCK // 2))
    cuts = np.union1d(by_tokens, [*range(0, size, 2 ** (31 - bits)), size]).tolist()
    counts, columns = np.empty(len(codes), np.int64), np.empty(len(codes), np.int32)
    ends, total = np.zeros(size + 1, np.int32), 0
    for first, last in itertools.pairwise(cuts):
        own = offsets[first : last + 1]
        keys = np.repeat(np.arange(last - first, dtype=np.int32) << bits, np.diff(own))
        keys |= codes[own[0] : own[-1]]
        keys.sort()
        is_edge = np.ones(len(keys) + 1, bool)
        np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        ends[first : last + 1] = total + edges.searchsorted(own - own[0])
        cells = slice(total, total := total + len(edges) - 1)
        np.subtract(edges[1:], edges[:-1], out=counts[cells])
        np.bitwise_and(keys.take(edges[:-1]), 2**bits - 1, out=columns[cells])
    matrix = sparse.csr_array((counts[:total], columns[:total], ends), shape=(size, len(types)))
    matrix.has_canonical_format = True
    return matrix


def check_distinct(what: str, labels: Sequence[Any]) -> None:
    """Refuse labels that would not identify one thing each."""
    repeated = pd.Index(labels).duplicated()
    if repeated.any():
        raise ValueError(f"the {what} {labels[repeated.argmax()]!r} appears more than once")


def count_by_doc(flags: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Count the flagged tokens of each document."""
    return np.diff(np.searchsorted(np.flatnonzero(flags), offsets))


def recode(coded: Coded, new_codes: np.ndarray, types: list[Any]) -> Coded:
    """Replace each code by ``new_codes[code]``, dropping tokens whose new code is negative."""
    codes = new_codes.astype(np.int32)[coded.codes]
    if new_codes.min(initial=0) >= 0:
        return Coded(codes, coded.offsets, types)
    dropped = np.searchsorted(np.flatnonzero(codes < 0), coded.offsets)
    return Coded(codes[codes >= 0], coded.offsets - dropped, types)
