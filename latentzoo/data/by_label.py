"""Match ids, metadata and masks to documents by their labels, and only failing that by position."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data import labels
from latentzoo.data.checks import printable
from latentzoo.data.coding import Word
from latentzoo.data.tables.frames import is_column, is_frame, to_pandas


def label_documents(
    source: Any, size: int, ids: Any, metadata: Any, own_columns: pd.DataFrame | None = None
) -> tuple[list[Word], pd.DataFrame | None]:
    """Return the documents' ids, and their metadata in the same order.

    Parameters
    ----------
    source
        The documents. If they are a pandas object, its index labels their rows.
    size : int
        Their number.
    ids, metadata
        As for `Corpus.from_texts`.
    own_columns : DataFrame, optional
        Columns of the documents' own table, which go before those of `metadata`.
    """
    for name, given in {"documents": source, "ids": ids}.items():
        if isinstance(given, set | frozenset) and (ids is not None or metadata is not None):
            raise ValueError(f"the {name} are a set, which has no order; pass a list")
    if is_frame(ids):
        raise ValueError("ids must be a list or a column, not a table")
    rows = source.index if _is_pandas(source) else None
    if isinstance(ids, pd.Series):
        ids = labels.in_order_of(source, ids, "ids")
        rows = ids.index
    if isinstance(ids := to_pandas(ids), pd.Series) and ids.isna().any():
        raise ValueError(f"the id of document {ids.isna().argmax()} (counting from 0) is missing")
    names = labels.document_ids(ids, source, size)
    if metadata is None and own_columns is None:
        return names, None

    index = pd.Index(names)
    if ids is not None:
        known = index.rename(getattr(ids, "name", None) or "id")
    else:
        known = index.rename(rows.name) if rows is not None and rows.is_unique else None
    parts = [] if own_columns is None else [own_columns]
    parts += [] if metadata is None else _in_order(metadata, known, rows)
    if odd := [len(part) for part in parts if len(part) != size and len(part.columns)]:
        raise ValueError(f"{size} documents, but {odd[0]} rows of metadata")
    if not (parts := [part.set_axis(index) for part in parts if len(part.columns)]):
        return names, None
    table = pd.concat(parts, axis=1)
    if own_columns is not None:
        added = table.columns[len(own_columns.columns) :]
        if len(twice := added.intersection(own_columns.columns)):
            raise ValueError(f"both the table and metadata have a column {twice[0]!r}; rename one")
    return names, table


def _is_pandas(data: Any) -> bool:
    return isinstance(data, pd.Series | pd.DataFrame)


def _is_default(index: pd.Index) -> bool:
    """Tell whether an index is only the row numbers that pandas gives to unlabelled data."""
    is_range = isinstance(index, pd.RangeIndex) and index.name is None
    return is_range and index.equals(pd.RangeIndex(len(index)))


def _own_index(given: Any, converted: Any) -> pd.Index | None:
    """Return the index of pandas data, or the one that an Arrow table keeps from pandas."""
    return converted.index if _is_pandas(given) or not _is_default(converted.index) else None


def _in_order(metadata: Any, ids: pd.Index | None, rows: pd.Index | None) -> list[pd.DataFrame]:
    """Return the columns of `metadata` as tables, each in the documents' order."""
    if isinstance(metadata, Mapping):
        parts = [_column(name, column) for name, column in metadata.items()]
    elif is_frame(metadata) or is_column(metadata):
        table = pd.DataFrame(to_pandas(metadata))
        parts = [(table, _own_index(metadata, table))]
    else:
        raise ValueError(
            "metadata must be a DataFrame with a row for each document, or a dict of columns, "
            f"not a {type(metadata).__name__}"
        )
    tables, by_position = [], []
    for table, index in parts:
        if ids is not None and not (rows is not None and rows.identical(index)):
            index = _id_column(table, ids, index)
        found = None if index is None else _find_rows(index, ids, rows, "metadata")
        tables.append(table if found is None else table.iloc[found])
        if index is not None and found is None:
            by_position.append(index)
    if not all(index.equals(by_position[0]) for index in by_position):
        raise ValueError(
            "the Series in metadata have different indexes, and the documents have none of their "
            "labels; give ids, or pass arrays or lists to go by position"
        )
    return tables


def _column(name: Any, column: Any) -> tuple[pd.DataFrame, pd.Index | None]:
    """Return one entry of a dict of columns as a table, with its labels if it has any."""
    # A Series with neither a name nor labels comes from no table, so it is only a list.
    is_list = isinstance(column, pd.Series) and column.name is None and _is_default(column.index)
    if isinstance(column, Mapping):
        column = pd.Series([*map(printable, column.values())], pd.Index(list(column), name="id"))
    if is_column(column):
        series = to_pandas(column)
        series = series.map(printable) if series.dtype == object else series
        return pd.DataFrame({name: series}), None if is_list else _own_index(column, series)
    if isinstance(column, str | set | frozenset) or not isinstance(column, Iterable):
        raise ValueError(f"the metadata {name!r} must list a value for each document")
    return pd.DataFrame({name: [*map(printable, column)]}), None


def _id_column(table: pd.DataFrame, ids: pd.Index, index: pd.Index | None) -> pd.Index | None:
    """Return the column that has the ids' name and holds them all, or else the table's `index`."""
    if ids.name is None or list(table.columns).count(ids.name) != 1:
        return index
    column = pd.Index(table[ids.name])
    return column if column.is_unique and (_lookup(column, ids) >= 0).all() else index


def _lookup(index: pd.Index, wanted: pd.Index) -> np.ndarray:
    """Return where each wanted label first is, or -1. Labels of two types are compared as text."""
    if index.dtype != wanted.dtype and not {index.dtype.kind, wanted.dtype.kind} <= set("iuf"):
        index, wanted = (pd.Index(list(map(str, side))) for side in (index, wanted))
    firsts = np.flatnonzero(~index.duplicated())
    return np.append(firsts, -1)[index[firsts].get_indexer(wanted)]


def _find_rows(
    index: pd.Index, ids: pd.Index | None, rows: pd.Index | None, what: str
) -> np.ndarray | None:
    """Return each document's position in an index, or None if they are to go by position.

    An index may hold the documents' `ids`, or the labels that their `rows` had in a table.
    """
    if rows is not None and index.identical(rows):
        return None  # they are parts of one table
    found = None if ids is None else _lookup(index, ids)
    by_row = _same_rows(index, rows)
    if found is not None and (found >= 0).all() and index.is_unique:
        if by_row is None or len(by_row) != len(found) or np.array_equal(found, by_row):
            return found
        if index.name is None:
            raise ValueError(
                f"the index of {what} could hold the documents' ids or their row numbers, and the "
                "two differ; for ids, name it, as with .rename_axis('id'), and to go by position, "
                "pass arrays or lists"
            )
        return by_row if rows is not None and index.name == rows.name else found
    if by_row is not None:
        return None if rows is None else by_row
    could_be_row_numbers = index.name is None and index.dtype.kind in "iu"
    if ids is not None and found is not None and (found >= 0).any() and not could_be_row_numbers:
        if (found >= 0).all():
            raise ValueError(f"{what} has several rows for {index[index.duplicated()][0]!r}")
        raise ValueError(f"{what} has no row for the document {ids.tolist()[found.argmin()]!r}")
    if rows is not None:
        raise ValueError(
            f"{what} and the data have different indexes; pass arrays or lists to go by position"
        )
    return None


def _same_rows(index: pd.Index, rows: pd.Index | None) -> np.ndarray | None:
    """Return where an index has the labels of the documents' rows, if it has them all."""
    if _is_default(index) if rows is None else index.equals(rows):
        return np.arange(len(index))
    if rows is not None and rows.is_unique and index.is_unique and rows.isin(index).all():
        return index.get_indexer(rows)
    return None


def chosen_positions(choice: Any, ids: pd.Index) -> np.ndarray:
    """Return the positions of the documents that a mask, a slice or some positions choose."""
    if isinstance(choice, slice):
        return np.arange(len(ids))[choice]
    if is_column(choice):
        column = to_pandas(choice)
        index, choice = _own_index(choice, column), column.to_numpy()
        if pd.api.types.infer_dtype(column) == "boolean":
            choice = column.to_numpy(bool, na_value=False)
            choice = choice if index is None else _mask_in_order(choice, index, ids)
    choice = np.atleast_1d(sorted(choice) if isinstance(choice, set | frozenset) else choice)
    choice = choice[0] if choice.shape[:-1] == (1,) else choice  # as np.nonzero returns them
    if not choice.size:
        return np.zeros(0, int)
    if choice.dtype.kind not in "iub" or choice.ndim > 1:
        raise ValueError(
            "take needs positions or a mask; to choose by id, pass corpus.metadata.index.isin(ids)"
        )
    if choice.dtype == bool and len(choice) != len(ids):
        raise ValueError(f"{len(ids)} documents, but the mask has {len(choice)} values")
    return np.arange(len(ids))[choice]


def _mask_in_order(mask: np.ndarray, index: pd.Index, ids: pd.Index) -> np.ndarray:
    if (found := _find_rows(index, ids, None, "the mask")) is not None:
        return mask[found]
    # Rising row numbers show that the mask is still in the order of the table that it came from.
    if index.dtype.kind in "iu" and index.is_monotonic_increasing:
        return mask
    raise ValueError(
        "the mask is not indexed by the documents' ids; make it from corpus.metadata, or pass "
        "mask.to_numpy() to go by position"
    )
