"""Put labelled rows in order: by sequence and time, or to match the labels of other rows."""

from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data.tables import numerals
from latentzoo.data.tables import times as timing


def is_numbering(index: pd.Index) -> bool:
    """Tell whether an index only counts the rows from 0, as one does that nobody set."""
    return index.names == [None] and index.equals(pd.RangeIndex(len(index)))


def _ranks(times: Any) -> np.ndarray:
    """Return numbers that sort as the times do."""
    times = pd.Index(times)
    if isinstance(times, pd.CategoricalIndex):
        return times.codes.astype(np.int64)
    return times.asi8 if hasattr(times, "asi8") else times.to_numpy()


def _sorted(groups: np.ndarray, times: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the order that sorts rows by group and time, and the rows whose time repeats."""
    ranks = np.arange(len(groups)) if times is None else _ranks(times)
    same = groups[1:] == groups[:-1]
    if np.where(same, ranks[1:] > ranks[:-1], groups[1:] > groups[:-1]).all():
        return np.arange(len(groups)), np.zeros(0, int)
    order = np.lexsort((ranks, groups))
    groups, ranks = groups[order], ranks[order]
    return order, order[1:][(groups[1:] == groups[:-1]) & (ranks[1:] == ranks[:-1])]


def of_table(
    frame: pd.DataFrame,
    sequence_column: Any,
    time_column: Any,
    time_format: str | None,
    decimal: str = ".",
    where: numerals.Where = numerals.in_row,
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Sort a long table by sequence, in order of first appearance, and by time.

    Returns
    -------
    order, offsets : array
    keys : DataFrame
        The sequence and time columns in that order, with the times read.
    """
    if time_format is not None and time_column is None:
        raise ValueError("time_format needs a time_column")
    keys = frame[[name for name in (sequence_column, time_column) if name is not None]].copy(
        deep=False
    )
    groups, times = np.zeros(len(frame), int), None
    for name, column in keys.items():
        is_empty = column.isna()
        if name == sequence_column:
            groups, names = pd.factorize(column)
            is_empty |= column.isin([""]) if "" in names else False
        if is_empty.any():
            raise ValueError(f"{where(is_empty.idxmax())}: the cell of {name!r} is empty")
    if time_column is not None:
        options: Any = {"groups": groups, "decimal": decimal, "where": where}
        times = timing.as_times(frame[time_column], time_format, **options)
        keys[time_column] = times.array
    order, repeats = _sorted(groups, times)
    if len(repeats):
        raise ValueError(
            f"{where(frame.index[at := repeats.min()])}: {time_column} "
            f"{frame[time_column].iloc[at]} comes twice in one sequence; if there are several "
            "sequences, name their sequence_column"
        )
    return order, np.append(0, np.bincount(groups).cumsum()), taken(keys, order)


def is_identity(order: np.ndarray) -> bool:
    """Tell whether an order leaves every row where it is."""
    return bool((order[1:] > order[:-1]).all())


def taken(rows: Any, order: np.ndarray) -> Any:
    """Return pandas rows in an order, without a copy if they are in it already."""
    return rows if is_identity(order) else rows.take(order)


def of_series(times: pd.Index, groups: np.ndarray) -> np.ndarray:
    """Return the order that sorts sequences by their index. Equal times keep their direction."""
    if times.hasnans:
        raise ValueError(f"the index has no time in row {times.isna().argmax()}; drop that row")
    order, repeats = _sorted(groups, times)
    if not len(repeats) or is_identity(order):
        return order
    backwards = np.lexsort((-np.arange(len(groups)), groups))
    if is_identity(_sorted(groups[backwards], times[backwards])[0]):
        return backwards
    raise ValueError(
        f"the index is out of order, and {times[repeats[0]]} comes twice in it; pass several "
        "sequences as a list, or name their sequence_column in Sequences.from_frame"
    )


def places_among(given: pd.Index, wanted: pd.Index) -> np.ndarray | None:
    """Return where each wanted label is among those given, or -1; or None if they do not match.

    They match if one set holds the other. Rows that are merely numbered must hold all the wanted.
    """
    if given.nlevels != wanted.nlevels or not (given.is_unique and wanted.is_unique):
        return None
    if is_numbering(given) and is_numbering(wanted) and len(given) != len(wanted):
        return None
    found = ((places := given.get_indexer(wanted)) >= 0).sum()
    is_part = found == len(given) and not is_numbering(given)
    return places if found == len(wanted) or is_part else None
