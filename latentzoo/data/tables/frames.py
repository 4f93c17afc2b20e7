"""Take the tables and columns of pandas, polars and Arrow alike."""

import sys
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd


def _is_arrow(data: Any, *kinds: str) -> bool:
    arrow = sys.modules.get("pyarrow")  # nobody holds Arrow data without having imported it
    return arrow is not None and isinstance(data, tuple(getattr(arrow, kind) for kind in kinds))


def is_frame(data: Any) -> bool:
    """Tell whether `data` is a table of pandas, polars or Arrow."""
    return (
        isinstance(data, pd.DataFrame)
        or nw.dependencies.is_polars_dataframe(data)
        or nw.dependencies.is_polars_lazyframe(data)
        or _is_arrow(data, "Table", "RecordBatch")
    )


def is_column(data: Any) -> bool:
    """Tell whether `data` is a Series of pandas or polars, or an Arrow array."""
    return (
        isinstance(data, pd.Series)
        or nw.dependencies.is_polars_series(data)
        or _is_arrow(data, "Array", "ChunkedArray")
    )


def to_pandas(data: Any) -> Any:
    """Return a table as a pandas DataFrame and a column as a Series, and anything else as it is.

    Integers keep every digit beside a gap, dates become datetimes, and a cell that holds a list
    holds a Python list. The rows of polars and Arrow data are numbered from 0, unless an Arrow
    table was made from pandas data and still has their index.
    """
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    if _is_arrow(data, "Array"):
        data = sys.modules["pyarrow"].chunked_array([data])
    elif _is_arrow(data, "RecordBatch"):
        data = sys.modules["pyarrow"].Table.from_batches([data])
    if is_column(data):
        return _column(nw.from_native(data, series_only=True))
    if not is_frame(data):
        return data
    table = nw.from_native(data)
    table = table.collect() if isinstance(table, nw.LazyFrame) else table
    index = _saved_index(data) if _is_arrow(data, "Table") else None
    labels = [] if index is None else data.schema.pandas_metadata["index_columns"]
    frame = pd.DataFrame(
        {name: _column(table[name]) for name in table.columns if name not in labels},
        pd.RangeIndex(len(table)),
    )
    return frame if index is None else frame.set_axis(index)


def _saved_index(table: Any) -> pd.Index | None:
    """Return the index that pandas recorded in an Arrow table, if it recorded one."""
    if not (levels := (table.schema.pandas_metadata or {}).get("index_columns")):
        return None
    return table.select([name for name in table.column_names if name in levels]).to_pandas().index


def _column(column: nw.Series) -> pd.Series:
    kind, name = column.dtype, column.name or None
    if isinstance(kind, nw.Enum):
        return pd.Series(pd.Categorical(column.to_list(), kind.categories), name=name)
    if kind == nw.Categorical:
        if column.implementation.is_pyarrow():  # whose dictionary declares levels, in order
            return column.to_native().to_pandas().rename(name)
        return pd.Series(column.to_list(), dtype="category", name=name)
    if (kind.is_integer() or kind == nw.Boolean) and column.null_count():
        filled = column.fill_null(False if kind == nw.Boolean else 0).to_numpy()
        masked = pd.arrays.BooleanArray if kind == nw.Boolean else pd.arrays.IntegerArray
        return pd.Series(masked(filled, np.array(column.is_null().to_numpy())), name=name)
    if isinstance(kind, nw.Datetime) and kind.time_zone:
        instants = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(instants, name=name).dt.tz_localize("UTC").dt.tz_convert(kind.time_zone)
    if kind.is_decimal():
        return pd.Series(column.to_list(), dtype=float, name=name)
    if kind.is_numeric() or kind in (nw.Boolean, nw.Date, nw.Datetime, nw.Duration):
        return pd.Series(column.to_numpy(), name=name)
    return pd.Series(column.to_list(), name=name)
