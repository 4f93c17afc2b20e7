"""Match the states that a user knows to the rows of their sequences."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data import columns as coding
from latentzoo.data import sequence_input
from latentzoo.data.columns import Symbols
from latentzoo.data.tables import row_order

_LENGTHS = "the known states must have the same lengths as the data"


def for_rows(data: Any, parts: Any, many: bool, is_foreign: bool) -> tuple[np.ndarray, Symbols]:
    """Return a code or -1 for each row of some Sequences, and the states that the codes stand for.

    `parts` holds the states of each sequence if there are `many`, and otherwise one list of all.
    They are `is_foreign` if they came from polars or Arrow, and so have no labels of their own.
    """
    array, offsets = sequence_input.join(parts)
    values, names = coding.to_columns(array.ravel(), None)
    codes = values[:, 0]
    if names is None:
        codes, found = pd.factorize(codes, sort=True)
        names = tuple(map(coding.plain, found))
    cuts = data.row_offsets if many else data.row_offsets[[0, -1]]
    are_columns = all(isinstance(part, sequence_input.PANDAS) for part in parts)
    if are_columns and array.size == offsets[-1] and len(cuts) == len(offsets):
        indexes, places = _indexes(data), []
        for part, first, (start, stop) in zip(parts, offsets, itertools.pairwise(cuts)):  # noqa: B905
            own = None if is_foreign else _by_label(data, part.index, indexes, slice(start, stop))
            own = _by_position(data, len(part), stop - start, is_foreign) if own is None else own
            places.append(np.where(own < 0, -1, own + first))
        codes = np.append(codes, -1)[np.concatenate(places)]
    elif array.size != cuts[-1] or (many and not np.array_equal(offsets, cuts)):
        raise ValueError(_LENGTHS)
    else:
        _check_unsorted(data)
    is_used = np.bincount(codes[codes >= 0], minlength=len(names)) > 0
    is_kept = is_used & [str(name) != "-1" for name in names] if names else is_used
    renumbered = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)
    return renumbered[codes], tuple(itertools.compress(names, is_kept))


def _is_unlabelled(data: Any) -> bool:
    """Tell whether the data came from a table whose rows had only their positions."""
    return data.source_order is not None and data.origin is None


def _indexes(data: Any) -> list[pd.Index]:
    """Return the labels that the data's rows go by: the user's own, and their times."""
    if _is_unlabelled(data) and data.roles == (None, None):
        return []
    return [index for index in (data.origin, data.row_index) if index is not None]


def _by_label(data: Any, given: pd.Index, indexes: list[pd.Index], span: slice) -> Any:
    """Return where each row is among the `given` labels, or -1; or None if either has none."""
    if row_order.is_numbering(given) and data.origin is None and data.roles != (None, None):
        return None  # these count a table's rows, whatever its times are
    indexes = [index[span] for index in indexes]
    # Labels under the name of the time column are times, and not the numbers of rows.
    named = [index for index in indexes if any(given.names) and index.names == given.names]
    for index in [*named, *indexes]:
        if given.equals(index) and (index.is_unique or not _was_sorted(data)):
            return np.arange(len(index))
        if (places := row_order.places_among(given, index)) is not None:
            return places
    if row_order.is_numbering(given) or all(map(row_order.is_numbering, indexes)):
        return None
    raise ValueError(
        "the known states and the data have different indexes, or labels that repeat; name their "
        "state_column, or pass an array to go by position"
    )


def _by_position(data: Any, count: int, wanted: int, is_foreign: bool) -> np.ndarray:
    """Return where each row is in a column that has the order of the user's table."""
    if count != wanted:
        raise ValueError(_LENGTHS)
    is_whole = data.source_order is not None and count == len(data.source_order)
    if is_whole and (is_foreign or _is_unlabelled(data)):
        return data.source_order
    _check_unsorted(data)
    return np.arange(count)


def _was_sorted(data: Any) -> bool:
    return data.source_order is not None and not row_order.is_identity(data.source_order)


def _check_unsorted(data: Any) -> None:
    if _was_sorted(data):
        raise ValueError(
            "the table's rows were sorted, so known states cannot be taken in turn; "
            "name their state_column, or pass them as a Series with the table's index"
        )
