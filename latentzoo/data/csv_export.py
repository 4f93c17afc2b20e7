"""Write tables as CSV that a spreadsheet opens without running anything."""

import sys
from collections.abc import Callable
from numbers import Number
from typing import Any

import pandas as pd

from latentzoo.data.outputs import PathLike, writing
from latentzoo.data.tables.frames import to_pandas

_FORMULA_STARTS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")  # the last four are full-width


def flat(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Return a table with one row of headings, and its index as columns if that says anything."""
    table = pd.DataFrame(table)
    if table.columns.nlevels > 1:
        table = table.set_axis([" ".join(map(str, parts)) for parts in table.columns], axis=1)
    numbered = table.index.names == [None] and table.index.equals(pd.RangeIndex(len(table)))
    return table.reset_index(drop=numbered, allow_duplicates=True)


def write_csv(
    table: Any,
    path: PathLike | None = None,
    *,
    overwrite: bool = False,
    encoding: str = "utf-8",
    float_format: str | Callable[[float], str] | None = None,
) -> None:
    """Write any table as CSV in which text stays text.

    A cell or heading that a spreadsheet would run as a formula, such as the word ``=sum``, gets a
    leading apostrophe. Numbers are left alone.

    Parameters
    ----------
    table : table or column of pandas, polars or Arrow
        Its index is written too, unless that is just the unnamed row numbers.
    path : str or Path, optional
        By default the CSV is printed.
    overwrite : bool
        Replace a file that is at `path` already.
    encoding : str
        Of the file. Excel needs "utf-8-sig" to recognise UTF-8.
    float_format : str or function, optional
        As for pandas. By default every digit is kept.

    Examples
    --------
    >>> write_csv(pd.DataFrame({"word": ["=sum", "cat"], "loading": [-0.5, 0.25]}))
    word,loading
    '=sum,-0.5
    cat,0.25
    """
    if path is None and encoding != "utf-8":
        raise ValueError("encoding applies only to a file; give a path")
    if not isinstance(table := to_pandas(table), pd.DataFrame | pd.Series):
        raise ValueError(f"expected a DataFrame or a Series, not a {type(table).__name__}")
    table = flat(table).rename(columns=_as_text)
    has_return = any("\r" in str(name) for name in table.columns)
    for position, kind in enumerate(table.dtypes):
        if kind.kind not in "iufbM":
            cells = list(map(_as_text, table.iloc[:, position].to_numpy(object)))
            table.isetitem(position, pd.Series(cells, dtype=object))
            has_return |= any(isinstance(cell, str) and "\r" in cell for cell in cells)
    # Before Python 3.13, a cell with a carriage return is quoted only if lines end with one too.
    options: Any = {"lineterminator": "\r\n" if has_return else "\n", "float_format": float_format}
    if path is None:
        table.to_csv(sys.stdout, index=False, **options)
        return
    with writing(path, overwrite=overwrite) as file:
        table.to_csv(file, index=False, mode="wb", encoding=encoding, **options)


def _as_text(label: Any) -> Any:
    if not isinstance(label, str) and (isinstance(label, Number) or pd.isna(label) is True):
        return label
    text = str(label)
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
