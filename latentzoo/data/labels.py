"""What is known about documents besides their words: ids and metadata, and their saved form."""

import datetime
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import coding
from latentzoo.data.checks import check_storable, printable
from latentzoo.data.coding import Word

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
    labels: list[Any] = list(ids)
    convert = int if all(map(coding.is_small_integer, labels)) else str
    labels = list(map(convert, labels))
    if len(labels) != size:
        raise ValueError(f"{size} documents, but {len(labels)} ids")
    check_storable("document id", labels)
    coding.check_distinct("document id", labels)
    return labels


def in_order_of(data: Any, column: Any, name: str) -> Any:
    """Put a pandas column in the order of pandas data's rows."""
    if not all(isinstance(x, pd.Series | pd.DataFrame) for x in (data, column)):
        return column
    if column.index.equals(data.index):
        return column
    if column.index.is_unique and data.index.is_unique and data.index.isin(column.index).all():
        return column.loc[data.index]
    raise ValueError(f"{name} and the data have different indexes; pass an array to go by position")


def match_metadata(metadata: Any, ids: list[Word], source: Any) -> pd.DataFrame | None:
    """Put the rows of `metadata` in the documents' order.

    Rows go by label if they are labelled with the ids, or if the documents are a pandas object
    too, and otherwise by position.
    """
    if metadata is None:
        return None
    if isinstance(metadata, dict):
        return pd.DataFrame({name: [*map(printable, column)] for name, column in metadata.items()})
    if not isinstance(metadata, pd.Series | pd.DataFrame):
        raise ValueError(
            "metadata must be a DataFrame with a row for each document, or a dict of columns, "
            f"not a {type(metadata).__name__}"
        )
    metadata, wanted = pd.DataFrame(metadata), pd.Index(ids)
    only_positions = wanted.isin(range(len(ids))).all()
    if not only_positions and metadata.index.is_unique and wanted.isin(metadata.index).all():
        return metadata.loc[wanted]
    return in_order_of(source, metadata, "metadata")


def indexed(metadata: pd.DataFrame | None, ids: list[Word]) -> pd.DataFrame:
    """Return metadata, perhaps with no columns, under the documents' ids."""
    index = pd.Index(ids, name="doc")
    if metadata is None or not len(metadata.columns):
        return pd.DataFrame(index=index)
    if len(metadata) != len(ids):
        raise ValueError(f"{len(ids)} documents, but {len(metadata)} rows of metadata")
    return metadata.set_axis(index)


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
