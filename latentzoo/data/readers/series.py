"""Read sequences, and tables of independent rows."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentzoo.data.checks import check_choice
from latentzoo.data.readers import cells, files, grids, symbols, tabular
from latentzoo.data.sequences import Sequences, Table
from latentzoo.data.tables import non_data, numerals, times

FORMATS = (*tabular.FORMATS, "lines", "fasta")
_EXTENSIONS = {
    **dict.fromkeys([".txt", ".seq"], "lines"),
    **dict.fromkeys([".fa", ".fasta", ".fna", ".faa", ".fas", ".ffn"], "fasta"),
}


class Columns(NamedTuple):
    """The columns that were asked of a table."""

    frame: pd.DataFrame  # indexed by the numbers of the rows in the file
    observed: list[str]
    roles: dict[str, str]
    grid: grids.Grid


def sequence_format(path: Path, format: str | None, *, has_columns: bool) -> str:
    """Return the format that is asked for, or else the extension's, or else "csv"."""
    if format is not None:
        check_choice("format", format, FORMATS)
        return format
    format = tabular.format_of(path) or _EXTENSIONS.get(files.extension(path), "csv")
    return "csv" if format == "lines" and has_columns else format


def read_sequences(
    path: files.PathLike,
    columns: str | Sequence[str] | None = None,
    *,
    format: str | None = None,
    sequence_column: str | None = None,
    time_column: str | None = None,
    state_column: str | None = None,
    time_format: str | None = None,
    time_step: Any = None,
    header: bool = True,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8-sig",
) -> Sequences:
    """Read a table with a row for each step, a sequence a line, or FASTA; plain or compressed.

    Parameters
    ----------
    path : path
    columns : str or list of str, optional
        A table's observations. It may be left out if only one column has no other role.
    format : {"csv", "tsv", "excel", "parquet", "lines", "fasta"}, optional
        By default taken from the extension. A ``.txt`` file is "lines" unless a column is named.
    sequence_column : str, optional
        Tells which sequence a row belongs to. By default the table is one sequence.
    time_column : str, optional
        Numbers or dates to sort each sequence by. By default the rows are in order.
    state_column : str, optional
        Known states, with an empty cell where the state is not known.
    time_format : str, optional
        Such as ``"%d/%m/%Y"``, where the dates themselves do not show it.
    time_step : str or number, optional
        The time from one step to the next, such as 1, "D" or "2h", or "row" to take each row as one
        step. By default the grid that the times show, on which an absent row is a gap.
    header : bool
        Without one, a table's columns are called "1", "2" and so on.
    sheet : str, optional
        For Excel. By default the one that has the columns.
    separator : str, optional
        What parts the steps of a line: by default tabs, semicolons, commas or spaces. With ``""``
        each character is a step.
    encoding : str

    Examples
    --------
    >>> path = getfixture("tmp_path") / "visits.csv"
    >>> _ = path.write_text("day,visits\\n2,7\\n1,3\\n3,NA\\n")
    >>> read_sequences(path, time_column="day").to_pandas()["visits"].tolist()
    [3.0, 7.0, nan]
    """
    path, is_guess = files.existing(path), format is None and separator is None
    roles = {
        "sequence_column": sequence_column,
        "time_column": time_column,
        "state_column": state_column,
    }
    named = {"columns": columns, **roles, "sheet": sheet, "header": None if header else False}
    for_tables = [name for name, value in named.items() if value is not None]
    format = format or (None if separator is None else "lines")
    format = sequence_format(path, format, has_columns=bool(for_tables))
    if for_tables and format not in tabular.FORMATS:
        raise ValueError(f"{for_tables[0]} applies only to tables, and {path} is read as {format}")
    if separator is not None and format != "lines":
        raise ValueError(f"separator applies only to lines, and {path} is read as {format}")
    for name, value in (("time_format", time_format), ("time_step", time_step)):
        if value is not None and time_column is None and format != "parquet":
            raise ValueError(f"{name} needs a time_column")
    if format == "fasta":
        return symbols.read_fasta(path, encoding)
    if format == "lines":
        return symbols.read_lines(path, encoding, separator, is_guess=is_guess)

    frame, chosen, found, grid = read_columns(
        path, columns, roles, format=format, encoding=encoding, sheet=sheet, header=header
    )
    if columns is None and len(chosen) > 1:
        raise ValueError(
            f"{path} has the columns {', '.join(map(repr, chosen[:20]))}; say which to model"
            + grid.advice * any(map(numerals.is_number, chosen))
        )
    is_all_values = len(chosen) == len(list(filter(None, grid.header)))
    if is_all_values and len(gaps := np.unique(np.diff(frame.index))) > 1:
        before = frame.index[np.argmax(np.diff(frame.index) > gaps[0])]
        raise ValueError(
            f"{grid.where(before + 1)}: a blank row could be a missing step or nothing; write NA "
            "in it, or delete it"
        )
    if columns is None and grid.has_header and frame[chosen[0]].isin(chosen).any():
        raise ValueError(
            f"{path} starts with {chosen[0]!r}, which is also one of its values; set header to "
            "false, or if that is the column's name give it as the column to model"
        )
    _check_numbers(frame[chosen], grid)
    spelling: Any = {"time_format": time_format, "decimal": grid.decimal, "where": grid.where}
    data = Sequences._from_table(frame, chosen, **found, **spelling)
    if data.roles == (None, None):
        data = dataclasses.replace(data, index=pd.RangeIndex(len(frame)), source_order=None)
    return data.with_time_step(time_step)


def _check_numbers(observed: pd.DataFrame, grid: grids.Grid) -> None:
    """Refuse symbols among several columns, and in any column what is neither them nor numbers."""
    for name, column in observed.items():
        is_several = observed.shape[1] > 1
        if column.dtype.kind in "mM" or (
            is_several and numerals.is_text(column) and column.count()
        ):
            texts = column.dropna().astype(str)
            line = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").isna().idxmax()
            raise ValueError(
                f"{grid.where(line)}: {texts[line]!r} in the column {name!r} is not a number; "
                "name only the columns to model, and symbols as a single column"
            )


def read_table(
    path: files.PathLike,
    columns: str | Sequence[str] | None = None,
    *,
    format: str | None = None,
    header: bool = True,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> Table:
    """Read independent rows from CSV, Excel or Parquet: the given columns, or all with a name.

    The options are those of `read_sequences`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "sizes.csv"
    >>> _ = path.write_text("height;weight\\n1,82;80\\n1,65;61,5\\n")
    >>> read_table(path).values.tolist()
    [[1.82, 80.0], [1.65, 61.5]]
    """
    frame, chosen, _, grid = read_columns(
        files.existing(path),
        columns,
        {},
        format=format,
        encoding=encoding,
        sheet=sheet,
        header=header,
    )
    _check_numbers(frame[chosen], grid)
    return Table.of(frame[chosen].reset_index(drop=True))


def _own_time(grid: grids.Grid, wanted: list[str], roles: dict[str, str]) -> str | None:
    """Return the name of the index that pandas saved with a table, if that holds its times."""
    if not grid.labels or grids.matches([*wanted, *roles.values()], name := grid.labels[-1]):
        return None
    return None if times.of_index(pd.Index(grid.frame([name])[name])) is None else name


def read_columns(
    path: Path,
    columns: Any,
    roles: dict[str, Any],
    *,
    format: str | None = None,
    as_text: Sequence[str] = (),
    strict: bool = False,
    **options: Any,
) -> Columns:
    """Read the observed columns, by default all that have no role, and those that have one.

    Columns of ids, labels and times, and those in `as_text`, stay text: "NA" and "007" are fine
    names. With `strict`, for a classifier, any column may hold codes, and a minority of words in a
    column of numbers is always refused.
    """
    format = format or tabular.format_of(path) or "csv"
    check_choice("format", format, tabular.FORMATS)
    listed = columns if pd.api.types.is_list_like(columns) else [columns]
    wanted = [] if columns is None else list(map(str, listed))
    wants_time = "time_column" in roles
    roles = {option: str(name) for option, name in roles.items() if name is not None}
    first = next(iter([*wanted, *roles.values()]), None)
    grid = tabular.open_grid(path, format, first, short_cells=not as_text, **options)
    if not (named := list(filter(None, grid.header))):
        raise ValueError(f"{path} holds no rows")
    if wants_time and "time_column" not in roles and (name := _own_time(grid, wanted, roles)):
        roles["time_column"] = name
    found = {role: grid.find(name, role) for role, name in roles.items()}
    is_found = options.get("header", True) and format != "parquet" and not wanted
    if is_found and pd.to_numeric(pd.Series(named), errors="coerce").notna().all():
        raise ValueError(
            f"{path} starts with numbers; add a line that names its columns, or set header to false"
        )
    others = *found.values(), *grid.labels
    rest = wanted or [x for x in named if x not in others and not non_data.is_row_numbers(x)]
    chosen = [grid.find(name, "the column") for name in rest]
    if not chosen or (frame := grid.frame([*found.values(), *chosen])).empty:
        raise ValueError(f"{path} holds no observations")
    texts = [found.get(role) for role in ("sequence_column", "label_column", "time_column")]
    for name, column in frame.items():
        if not numerals.is_text(column):
            continue
        if name in texts or grids.matches(as_text, name):
            frame[name] = cells.tidy(column)
            continue
        keep_codes = name != found.get("weight_column") and (
            strict or len(chosen) == 1 or name not in chosen
        )
        typed = cells.typed(column, grid.decimal, grid.where, strict=strict, keep_codes=keep_codes)
        # A state such as 1.10 is a name, and not a measurement.
        is_name = (
            name == found.get("state_column")
            and typed.dtype.kind == "f"
            and (typed > typed // 1).any()
        )
        frame[name] = cells.tidy(column).where(typed.notna()) if is_name else typed
    # Columns take the spelling that was asked for, so that a fit's names match a new file's.
    asked = dict(zip([*found.values(), *chosen], [*roles.values(), *rest], strict=True))
    found = {role: asked[name] for role, name in found.items()}
    return Columns(frame.rename(columns=asked), [asked[name] for name in chosen], found, grid)
