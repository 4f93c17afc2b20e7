"""Read sequences and tables from CSV files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from latentzoo.data import files
from latentzoo.data.sequences import Sequences, Table

GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL")

_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


def read_sequences(
    path: str | os.PathLike[str],
    columns: str | Sequence[str] | None = None,
    *,
    sequence_column: str | None = None,
    time_column: str | None = None,
    state_column: str | None = None,
    encoding: str = "utf-8-sig",
) -> Sequences:
    """Read a CSV file, plain or compressed, that has a row for each step.

    Parameters
    ----------
    path : path
    columns : str or list of str, optional
        The observations. It may be left out if only one column has no other role.
    sequence_column : str, optional
        Tells which sequence a row belongs to. By default the file is one sequence.
    time_column : str, optional
        Numbers or ISO 8601 dates to sort each sequence by. By default the rows are in order.
    state_column : str, optional
        Known states, with an empty cell where the state is not known.
    encoding : str

    Examples
    --------
    >>> path = getfixture("tmp_path") / "visits.csv"
    >>> _ = path.write_text("day,visits\\n2,7\\n1,3\\n3,NA\\n")
    >>> read_sequences(path, time_column="day").to_pandas()["visits"].tolist()
    [3.0, 7.0, nan]
    """
    roles = {
        "sequence_column": sequence_column,
        "time_column": time_column,
        "state_column": state_column,
    }
    frame, chosen, found = read_columns(Path(path).expanduser(), columns, roles, encoding)
    if columns is None and len(chosen) > 1:
        raise ValueError(
            f"{path} has the columns {', '.join(map(repr, chosen[:20]))}; say which to model"
        )
    if frame.attrs["is_all_values"] and len(gaps := np.unique(np.diff(frame.index))) > 1:
        raise ValueError(
            f"{path}, line {frame.index[np.argmax(np.diff(frame.index) > gaps[0])] + 1}: a blank "
            "row could be a missing step or nothing; write NA in it, or delete it"
        )
    if (time := found.get("time_column")) is not None and frame[time].dtype.kind not in "iuf":
        try:
            dates = pd.to_datetime(frame[time], format="ISO8601")
        except ValueError:  # offsets that differ, as over a change of the clocks, or a bad cell
            dates = pd.to_datetime(frame[time], format="ISO8601", errors="coerce", utc=True)
        if (bad := dates.isna() & frame[time].notna()).any():
            raise ValueError(
                f"{path}, line {bad.idxmax()}: cannot order the time {frame[time][bad].iloc[0]!r}; "
                "use numbers or dates such as 2024-03-31, or sort the rows and name no time_column"
            )
        frame[time] = dates
    return Sequences.from_frame(frame.reset_index(drop=True), chosen, **found)


def read_table(
    path: str | os.PathLike[str],
    columns: str | Sequence[str] | None = None,
    *,
    encoding: str = "utf-8-sig",
) -> Table:
    """Read independent rows from a CSV file: the given columns, or else all that have a name."""
    frame, chosen, _ = read_columns(Path(path).expanduser(), columns, {}, encoding)
    return Table.of(frame[chosen].reset_index(drop=True))


def read_columns(
    path: Path, columns: Any, roles: dict[str, Any], encoding: str, as_text: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """Return the needed columns by line number, the names of the observed ones, and the roles."""
    wanted = [columns] if isinstance(columns, str) else list(map(str, columns or ()))
    roles = {option: name for option, name in roles.items() if name is not None}
    first = next(iter([*wanted, *roles.values()]), None)
    header, delimiter, read_rows = files.read_csv(path, encoding, first, short_cells=not as_text)
    header = [name.strip() for name in header]
    if not (named := list(filter(None, header))):
        raise ValueError(f"{path} holds no rows")
    found = {role: files.find_column(named, name, role, str(path)) for role, name in roles.items()}
    if not wanted and pd.to_numeric(pd.Series(named), errors="coerce").notna().all():
        raise ValueError(f"{path} starts with numbers; add a header line that names its columns")
    rest = wanted or [name for name in named if name not in found.values()]
    chosen = [files.find_column(named, name, "the column", str(path)) for name in rest]
    positions = {name: header.index(name) for name in [*found.values(), *chosen]}

    rows = dict(read_rows(max(positions.values()) + 1))
    if not rows or not chosen:
        raise ValueError(f"{path} holds no observations")
    frame = {}
    for name, position in positions.items():
        cells = pd.Series(
            [normalize("NFC", row[position].strip()) for row in rows.values()], list(rows), object
        )
        # "NA" and "007" are fine names
        is_id = name in map(found.get, ("sequence_column", "label_column")) or bool(
            files.matches(as_text, name)
        )
        frame[name] = cells.where(cells != "") if is_id else _typed(cells, delimiter, path)
    table = pd.DataFrame(frame)
    table.attrs["is_all_values"] = len(chosen) == len(header)
    return table, chosen, found


def _typed(cells: pd.Series, delimiter: str, path: Path) -> pd.Series:
    """Return a column as numbers if all its cells are numbers or gaps, and otherwise as text."""
    cells = cells.where(~cells.isin(GAPS))
    codes, texts = pd.factorize(cells)
    # Where semicolons part the cells, a comma usually marks decimals and a dot thousands.
    mark = "." if delimiter == ";" else ","
    if (marked := [text for text in texts if mark in text]) and all(
        map(_THOUSANDS.fullmatch, marked)
    ):
        raise ValueError(
            f"{path}, line {(cells == marked[0]).idxmax()}: the {mark!r} in {marked[0]!r} could "
            "mark thousands or decimals; save with commas between cells, a dot for decimals and "
            "no mark for thousands"
        )
    if commas := [text for text in texts if "," in text]:
        if not all(map(_DECIMAL_COMMA.fullmatch, commas)) or any("." in text for text in texts):
            return cells
        texts = [text.replace(",", ".") for text in texts]
    try:
        numbers = np.array([*map(float, texts), np.nan])[codes]
    except ValueError:
        return cells
    whole = (np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all()
    return pd.Series(numbers.astype(np.int64) if whole else numbers, cells.index)
