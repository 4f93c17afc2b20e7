"""What is known about documents besides their words: ids and metadata, and their saved form."""

import datetime
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import coding
from latentzoo.data.checks import check_storable
from latentzoo.data.coding import Word
from latentzoo.data.tables import frames, numerals, times

_TIMES: dict[str, Any] = {
    "__timestamp__": datetime.datetime,
    "__date__": datetime.date,
    "__time__": datetime.time,
}


def document_ids(ids: Iterable[Any] | None, source: Any, size: int) -> list[Word]:
    """Return distinct labels: `ids`, else the index of a pandas `source`, else positions."""
    if ids is None and isinstance(source, pd.Series | pd.DataFrame) and source.index.is_unique:
        ids = source.index
    if ids is None:
        return list(range(size))
    labels: list[Any] = list(in_order_of(source, ids, "ids"))
    convert = int if all(map(coding.is_small_integer, labels)) else str
    labels = list(map(convert, labels))
    if len(labels) != size:
        raise ValueError(f"{size} documents, but {len(labels)} ids")
    check_storable("document id", labels)
    coding.check_distinct("document id", labels)
    return labels


def in_order_of(data: Any, column: Any, name: str) -> Any:
    """Put a pandas column in the order of pandas data's rows. Other columns go by position."""
    if not isinstance(column, pd.Series | pd.DataFrame):
        return frames.to_pandas(column)
    if not isinstance(data, pd.Series | pd.DataFrame):
        return column
    if column.index.equals(data.index):
        return column
    if column.index.is_unique and data.index.is_unique and data.index.isin(column.index).all():
        return column.loc[data.index]
    raise ValueError(f"{name} and the data have different indexes; pass an array to go by position")


def typed_column(column: pd.Series, *, strict: bool = False) -> pd.Series:
    """Return a column of text or of Python's dates as the dates or measurements that it holds.

    Any other column comes back as it is. So do dates that could start with the day or the month,
    unless `strict` is set, for a caller that is about to put them in order.
    """
    try:
        dates = times.as_dates(column)
    except times.AmbiguousDates:
        if strict:
            raise ValueError(
                f"the dates of {column.name!r}, such as {column.dropna().iloc[0]!r}, could start "
                "with the day or the month; convert them with pd.to_datetime(column, format=...)"
            ) from None
        return column
    if dates is not None:
        return dates
    if column.dtype.kind == "O" and numerals.is_number(numerals.first_text(column)):
        numbers = numerals.from_memory(column)
        return numbers if numbers.dtype.kind in "if" else column
    return column


def indexed(metadata: pd.DataFrame | None, ids: list[Word]) -> pd.DataFrame:
    """Return metadata, perhaps with no columns, under the documents' ids and with its types."""
    index = pd.Index(ids, name="doc")
    if metadata is None or not len(metadata.columns):
        return pd.DataFrame(index=index)
    if len(metadata) != len(ids):
        raise ValueError(f"{len(ids)} documents, but {len(metadata)} rows of metadata")
    metadata = metadata.set_axis(index)
    for number, (_, column) in enumerate(list(metadata.items())):
        if (typed := typed_column(column)) is not column:
            metadata.isetitem(number, typed.array)
    return metadata


def to_variables(metadata: pd.DataFrame) -> dict[str, Any]:
    """Return a netCDF variable for each column: numbers as they are, and the rest as JSON."""
    variables = {}
    for number, (name, column) in enumerate(metadata.items()):
        key, dtype = f"metadata_{number}", column.dtype
        about = {"name": name, "dtype": str(dtype)}
        if isinstance(dtype, pd.CategoricalDtype):
            about |= {"categories": dtype.categories.tolist(), "ordered": dtype.ordered}
            dim, values = "doc", column.cat.codes.to_numpy()
        elif isinstance(dtype, pd.DatetimeTZDtype):
            about |= {"dtype": f"datetime64[{dtype.unit}]", "zone": _zone(dtype.tz)}
            dim, values = "doc", column.dt.tz_convert(None).to_numpy().view(np.int64)
        elif isinstance(dtype, np.dtype) and dtype.kind in "iufbmM":
            values = column.to_numpy()
            stored = {"m": np.int64, "M": np.int64, "f": np.float64}.get(dtype.kind, dtype)
            dim, values = "doc", values.astype(stored)
        else:
            if not isinstance(dtype, pd.StringDtype | pd.PeriodDtype | pd.BooleanDtype):
                nullable = dtype.kind in "iuf" and not isinstance(dtype, pd.ArrowDtype)
                about["dtype"] = str(dtype) if nullable else "object"
            cells = column.astype(object).where(column.notna(), None).tolist()
            dim, values = f"{key}_byte", np.frombuffer(_dumps(cells).encode(), np.uint8)
        variables[key] = xr.Variable(dim, values, {"column": _dumps(about)})
    return variables


def from_variables(dataset: xr.Dataset) -> pd.DataFrame:
    """Undo `to_variables`."""
    names: list[Any] = []
    columns = []
    while (key := f"metadata_{len(names)}") in dataset:
        about, values = _loads(dataset[key].attrs["column"]), dataset[key].values
        if "categories" in about:
            kind = pd.CategoricalDtype(about["categories"], about["ordered"])
            column = pd.Series(pd.Categorical.from_codes(values, dtype=kind))
        elif dataset[key].dims != ("doc",):
            column = pd.Series(_loads(values.tobytes().decode()), dtype=about["dtype"])
        else:
            column = pd.Series(values.astype(about["dtype"]))
        if "zone" in about:
            column = column.dt.tz_localize("UTC").dt.tz_convert(about["zone"])
        names.append(tuple(about["name"]) if isinstance(about["name"], list) else about["name"])
        columns.append(column)
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)


def _zone(zone: datetime.tzinfo) -> str:
    """Return a time zone's name, or the offset of a fixed one, or failing those "UTC"."""
    named = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return named or (str(zone) if isinstance(zone, datetime.timezone) else "UTC")


def _dumps(value: Any) -> str:
    def plain(item: Any) -> Any:
        for tag, kind in _TIMES.items():
            if isinstance(item, kind):
                return {tag: item.isoformat()}
        listable = isinstance(item, np.ndarray | np.integer | np.bool_ | np.float32)
        return item.tolist() if listable else str(item)

    return json.dumps(value, default=plain, skipkeys=True)


def _loads(text: str) -> Any:
    def restore(item: dict[str, Any]) -> Any:
        tag = next(iter(item), "")
        return _TIMES[tag].fromisoformat(item[tag]) if tag in _TIMES else item

    return json.loads(text, object_hook=restore)
