"""Recognise the forms in which other libraries hold documents and vocabularies."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from latentzoo.data import coding
from latentzoo.data.checks import check_choice
from latentzoo.data.tables.frames import is_column, is_frame, to_pandas

_COLLECTIONS = (list, tuple, set, frozenset)


class Form(NamedTuple):
    """Documents, what kind they are, and any vocabulary that came with them.

    The kind "numbers" is lists that could be either "tokens" or the rows of a "matrix".
    """

    kind: Literal["texts", "tokens", "bags", "matrix", "frame", "numbers"]
    documents: Any
    vocabulary: Any = None


def as_pandas(data: Any) -> Any:
    """Return any library's table, column or labelled array as pandas', and the rest as it is."""
    return data.to_pandas() if isinstance(data, xr.DataArray) else to_pandas(data)


def recognise(documents: Any) -> Form:
    """Tell texts, token lists, bags of words, a matrix and a table of texts apart.

    Examples
    --------
    >>> [recognise(some).kind for some in (["a b"], [["a", "b"]], [[], [(0, 2)]], np.eye(2))]
    ['texts', 'tokens', 'bags', 'matrix']
    """
    documents = as_pandas(documents)
    if isinstance(documents, tuple) and len(documents) == 2:
        counts, vocabulary = documents
        names_words = isinstance(vocabulary, Mapping) and not isinstance(counts, Mapping)
        if _is_matrix(counts) or names_words:
            return Form("matrix" if _is_matrix(counts) else "bags", counts, vocabulary)
    if isinstance(documents, pd.DataFrame):
        if documents.shape[1] == 1 and documents.dtypes.iloc[0].kind in "OU":
            documents = documents.set_axis(["text"], axis=1)
        if list(documents.columns).count("text") == 1 and documents["text"].dtype.kind in "OU":
            return Form("frame", documents)
    if _is_matrix(documents):
        return Form("matrix", documents)
    if isinstance(documents, str | bytes | Mapping) or not isinstance(documents, Iterable):
        raise ValueError(
            "expected a Corpus, a list of texts, token lists or a count matrix, "
            f"not a {type(documents).__name__}; to read a file, use read_corpus"
        )
    listed = documents if hasattr(documents, "ndim") else list(coding.in_order(documents))
    present = (doc for doc in listed if isinstance(doc, list) or pd.isna(doc) is not True)
    first: Any = next((doc for doc in present if not isinstance(doc, _COLLECTIONS) or doc), None)
    if isinstance(first, str) or (first is None and all(np.ndim(doc) == 0 for doc in listed)):
        return Form("texts", listed)
    if _is_bag(first):
        return Form("bags", listed, own_dictionary(documents))
    return Form(_kind_of_lists(listed), listed)


def _is_bag(document: Any) -> bool:
    """Tell whether a document that is not empty pairs words with their counts."""
    if isinstance(document, pd.Series):
        return document.index.inferred_type == "string" and document.dtype.kind in "iuf"
    if isinstance(document, _COLLECTIONS):
        return isinstance(next(iter(document)), list | tuple)
    return isinstance(document, Mapping)


def _kind_of_lists(lists: Any) -> Literal["tokens", "matrix", "numbers"]:
    """Tell token lists from a matrix's rows. Whole numbers in lists of one length fit both."""
    rows = (isinstance(row, Sequence | pd.Series) or np.ndim(row) == 1 for row in lists)
    if not all(rows) or len(set(map(len, lists))) != 1:
        return "tokens"
    if not isinstance(next(iter(next(iter(lists))), None), Real):
        return "tokens"
    kinds = {kind for row in lists for kind in _types(row)}
    if not all(issubclass(kind, Real) for kind in kinds):
        return "tokens"
    return "numbers" if all(issubclass(kind, Integral) for kind in kinds) else "matrix"


def _types(row: Any) -> set[type]:
    return {row.dtype.type} if isinstance(row, np.ndarray) else set(map(type, row))


def _is_matrix(value: Any) -> bool:
    return sparse.issparse(value) or is_frame(value) or getattr(value, "ndim", 1) != 1


def own_dictionary(documents: Any) -> Any:
    """Return the mapping from ids to words that some of gensim's corpora carry, or None."""
    found = (getattr(documents, name, None) for name in ("dictionary", "id2word"))
    return next((words for words in found if isinstance(words, Mapping) and words), None)


def words_by_id(vocabulary: Any) -> dict[int, Any]:
    """Return words by rising id, from a list, a fitted vectoriser or a mapping either way round."""
    if hasattr(vocabulary, "get_feature_names_out"):
        vocabulary = vocabulary.get_feature_names_out()
    if is_column(vocabulary):
        vocabulary = _numbered_words(to_pandas(vocabulary))
    if not isinstance(vocabulary, Mapping):
        is_unordered = isinstance(vocabulary, str | set | frozenset) or is_frame(vocabulary)
        if is_unordered or not isinstance(vocabulary, Iterable):
            raise ValueError(
                "vocabulary must list the words in column order, or be a vectoriser or a mapping "
                f"between words and their numbers, not a {type(vocabulary).__name__}"
            )
        return dict(enumerate(vocabulary))
    coding.check_size(0, len(vocabulary))
    ids, words = list(vocabulary.values()), list(vocabulary.keys())
    if not all(map(coding.is_small_integer, ids)):
        ids, words = words, [word.decode() if isinstance(word, bytes) else word for word in ids]
    if not all(map(coding.is_small_integer, ids)):
        raise ValueError("the vocabulary must map words to whole numbers, or those to words")
    coding.check_distinct("word number", ids)
    return dict(sorted(zip(map(int, ids), words, strict=True)))


def _numbered_words(column: pd.Series) -> Any:
    """Return a Series that pairs words with their numbers as a mapping, and any other as a list."""
    is_numbered = pd.api.types.is_integer_dtype
    pairs_them = column.index.is_unique and is_numbered(column.index) != is_numbered(column)
    return column.to_dict() if pairs_them and column.index.nlevels == 1 else column.tolist()


def column_words(vocabulary: Any) -> list[Any]:
    """Return the word of each column of a matrix."""
    words = words_by_id(vocabulary)
    if list(words) != list(range(len(words))):
        if isinstance(vocabulary, pd.Series) and vocabulary.index.dtype.kind in "iu":
            return vocabulary.tolist()  # its index is left over from a longer list
        raise ValueError(f"the vocabulary must number its words from 0 to {len(words) - 1}")
    return list(words.values())


def bags_to_matrix(documents: Any, vocabulary: Any) -> tuple[sparse.csr_array, list[Any]]:
    """Return the counts and the words of documents that list (id, count) or (word, count) pairs."""
    counts = array("d")

    def keys(position: int, bag: Any) -> list[Any]:
        try:
            pairs = list(bag.items() if isinstance(bag, Mapping | pd.Series) else bag)
            counts.extend([count for _, count in pairs])
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"document {position} is not a list of (word, count) pairs") from None
        return [key for key, _ in pairs]

    coded = coding.code_tokens(
        keys(*numbered) for numbered in enumerate(coding.in_order(documents))
    )
    if vocabulary is not None:
        words = words_by_id(vocabulary)
        known, names = pd.Index(list(words)), list(words.values())
    elif coded.types and isinstance(coded.types[0], int):
        coding.check_size(0, width := int(max(coded.types)) + 1)
        known, names = pd.RangeIndex(width), list(range(width))
    else:
        known = pd.Index(names := sorted(coded.types))
    columns = known.get_indexer(coded.types)
    if (columns < 0).any():
        raise ValueError(f"the word id {coded.types[columns.argmin()]!r} is not in the vocabulary")
    entries = np.asarray(counts), columns[coded.codes], coded.offsets
    return sparse.csr_array(entries, shape=(len(coded.offsets) - 1, len(names))), names


def split_frame(
    frame: Any, text_column: Any, id_column: Any
) -> tuple[pd.Series, pd.Series | None, pd.DataFrame]:
    """Return a table's documents, their ids if a column is named, and the other columns."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"expected a DataFrame, not a {type(frame).__name__}")
    named = {"text_column": text_column} | ({} if id_column is None else {"id_column": id_column})
    for option, name in named.items():
        if list(frame.columns).count(name) != 1:
            raise ValueError(
                f"{option} must name one column, but {name!r} does not; "
                f"the columns are {', '.join(map(repr, frame.columns[:20]))}"
            )
    ids = None if id_column is None else frame[id_column]
    if ids is not None and ids.isna().any():
        raise ValueError(f"the id in row {ids.isna().argmax()} (counting from 0) is missing")
    cells = (
        [] if isinstance(frame[text_column].dtype, pd.StringDtype) else frame[text_column].tolist()
    )
    is_number = [isinstance(cell, Real) and cell == cell for cell in cells]
    if any(is_number):
        raise ValueError(
            f"the column {text_column!r} has a number in row {is_number.index(True)} (counting "
            'from 0), not a text; if it is the right column, convert it with astype("string")'
        )
    return frame[text_column], ids, frame.drop(columns=list(named.values()))


def named_columns(frame: pd.DataFrame, names: Any) -> pd.DataFrame:
    """Return the columns that ``keep_columns`` names."""
    kept = [names] if isinstance(names, str) else list(coding.in_order(names))
    for name in kept:
        check_choice("keep_columns", name, frame.columns.tolist())
    return frame[kept]
