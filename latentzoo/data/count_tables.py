"""Find the documents and the words in a table of counts, among its row labels and totals."""

import re
from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data import coding

# What pandas, Arrow and R's readr call a column of row labels that has no heading.
_NO_HEADING = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_\d+__|\.\.\.1")
# These could be words too. The first is polars' name for a column with no heading.
_ID_HEADINGS = ("", "id", "doc", "doc_id", "docid", "document", "index", "level_0")
_TOTAL = re.compile(r"\W*((grand|col(umn)?|row)[\s_]*)?(totals?|sum|all)\W*", re.IGNORECASE)
_MANY_ROWS = 20  # in which no word has a different count in each by chance


def tidy(table: pd.DataFrame, vocabulary: list[Any] | None) -> tuple[pd.DataFrame, list[Any]]:
    """Return just the counts of a table, and the word of each column.

    Examples
    --------
    >>> counts = {"Unnamed: 0": ["a", "b", "Total"], "mice": [1, 0, 1], "cats": [2, 3, 5]}
    >>> tidy(pd.DataFrame(counts), ["cats", "mice"])[0].T.to_dict("list")
    {'a': [2, 1], 'b': [3, 0]}
    """
    while table.shape[1] > 1 and _labels_rows(table.iloc[:, 0], vocabulary):
        first, table = table.iloc[:, 0], table.iloc[:, 1:]
        is_unlabelled = table.index.equals(pd.RangeIndex(len(table)))
        if is_unlabelled and first.is_unique and first.notna().all():
            table = table.set_axis(pd.Index(first).rename(None))
    if all(kind.kind in "iuf" for kind in set(table.dtypes)):
        table = _without_totals(table)
    if vocabulary is None:
        return table, table.columns.tolist()
    return _in_order_of(table, vocabulary), vocabulary


def _labels_rows(column: pd.Series, vocabulary: list[Any] | None) -> bool:
    """Tell whether a table's first column holds labels rather than counts."""
    if not isinstance(name := column.name, str) or name in (vocabulary or ()):
        return False
    if _NO_HEADING.fullmatch(name):
        return True
    if name.lower() not in _ID_HEADINGS or not column.is_unique:
        return False
    if name in ("", "doc_id") or column.dtype.kind not in "iuf" or len(column) >= _MANY_ROWS:
        return True
    return len(column) > 2 and bool((np.diff(column.to_numpy(float)) == 1).all())


def _without_totals(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out a row and a column that are called totals, and are."""
    is_sparse = all(isinstance(kind, pd.SparseDtype) for kind in set(table.dtypes))
    if is_sparse or min(table.shape) < 2:  # no program adds margins to a sparse table
        return table
    values = (
        table.to_numpy(float, na_value=np.nan) if coding.is_nullable(table) else table.to_numpy()
    )
    row = _total(values, table.index, "row")
    column = _total(values.T, table.columns, "column")
    if row is not None:
        table = table.iloc[np.delete(np.arange(len(table)), row)]
    return table if column is None else table.iloc[:, np.delete(np.arange(table.shape[1]), column)]


def _total(values: np.ndarray, labels: pd.Index, line: str) -> int | None:
    """Return the position of the row that is the sum of the others, if there is one.

    In a small table that can be chance, so without a label it takes a larger one to tell.
    """
    sizes, sums = values.sum(axis=1, dtype=float), values.sum(axis=0, dtype=float)
    largest = int(sizes.argmax())
    label = labels[largest : largest + 1].tolist()[0]
    others, across = np.count_nonzero(sizes) - 1, np.count_nonzero(sums)
    is_sum = np.allclose(2.0 * values[largest], sums, rtol=1e-9, atol=0)
    if isinstance(label, str) and _TOTAL.fullmatch(label) and min(others, across) >= 2:
        # A total stays above the sum of the others once some of them have been dropped.
        is_stale = line == "row" or not label.islower()
        return largest if is_sum or (is_stale and (2.0 * values[largest] >= sums).all()) else None
    if is_sum and min(others, across) >= 3:
        raise ValueError(
            f"the {line} {label!r} is the sum of the others; if it is their total, drop it, and "
            "if not, pass the counts as an array, with their vocabulary"
        )
    return None


def _in_order_of(table: pd.DataFrame, vocabulary: list[Any]) -> pd.DataFrame:
    """Put columns that are named by words, or by the words' numbers, in the vocabulary's order."""
    coding.check_distinct("word", vocabulary)
    names, words = table.columns, pd.Index(vocabulary)
    known = names.isin(words)
    numbers = pd.RangeIndex(len(words))
    if not known.any() or names.identical(numbers):
        is_numbered = names.dtype.kind in "iu" and names.sort_values().equals(numbers)
        return table.sort_index(axis=1) if is_numbered else table
    if not known.all():
        raise ValueError(
            f"the column {names.tolist()[known.argmin()]!r} is not in the vocabulary; drop it, or "
            "pass the counts as an array to name them by position"
        )
    coding.check_distinct("word", names.tolist())
    return table.reindex(columns=words, fill_value=0)
