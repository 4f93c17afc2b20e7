"""Find the sequences in what a user passes, and lay them end to end."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data import columns as coding
from latentzoo.data.columns import Symbols
from latentzoo.data.tables import frames, non_data, numerals, times

PANDAS = pd.Series, pd.DataFrame

_MOST_FEATURES = 5  # in nested lists that are taken for rows, given ten times as many of them


def _are_all(items: Iterable[Any], kinds: Any) -> bool:
    return all(issubclass(kind, kinds) for kind in set(map(type, items)))


def one_or_many(data: Any) -> tuple[Any, bool]:
    """Return the sequences in what a user passed, and whether it was a list of them."""
    data = frames.to_pandas(data)
    if getattr(data, "ndim", 0) == 3:
        return data if type(data) is np.ndarray and data.size else list(data), True
    if hasattr(data, "ndim") or isinstance(data, str):
        nested = isinstance(data, pd.Series | np.ndarray) and data.dtype == object
        if not (nested and data.ndim == 1 and len(data) and np.ndim(next(iter(data)))):
            return [data], False
    if not isinstance(data, Iterable) or isinstance(data, Mapping | set):
        raise ValueError(
            f"expected an array, a list or pandas data, not a {type(data).__name__}; "
            "to read a file, use read_sequences or read_table"
        )
    items = list(data)
    if items and is_foreign(items[0]):
        return list(map(frames.to_pandas, items)), True
    if items and not isinstance(items[0], str) and np.ndim(items[0]):
        return items, True
    return [items], False


def is_foreign(data: Any) -> bool:
    """Tell whether data are a table or a column whose rows have no labels, as in polars."""
    return not isinstance(data, PANDAS) and (frames.is_frame(data) or frames.is_column(data))


def are_steps(parts: Any) -> bool:
    """Tell whether nested lists are the steps of one sequence, ``[[x], [x], ...]``, and not many.

    Many short lists of measurements could be either, and are refused.
    """
    if isinstance(parts, np.ndarray) or len(parts) < 2 or isinstance(parts[0], PANDAS):
        return False
    width = len(first := parts[0])
    if not (width == 1 or 1 < width <= min(_MOST_FEATURES, len(parts) // 10)):
        return False
    if np.asarray(first, object).ndim != 1:
        return False
    if width > 1 and (isinstance(parts[0], np.ndarray) or isinstance(first[0], str)):
        return False
    if not _are_all(parts, list | tuple | np.ndarray) or set(map(len, parts)) != {width}:
        return False
    cells = pd.Series(list(itertools.chain.from_iterable(parts)), dtype=object).dropna()
    kind = pd.api.types.infer_dtype(cells)
    is_measured = kind in ("floating", "mixed-integer-float")
    if width == 1:
        return is_measured or kind in ("integer", "boolean")
    if is_measured:
        raise ValueError(
            f"these lists could be {len(parts):,} steps of {width} features, or as many short "
            "sequences; pass np.array(data) for one sequence, or a list of arrays for many"
        )
    return False


def words_and_tags(parts: Any) -> list[list[list[Any]]] | None:
    """Return both sides of lists of (word, tag) pairs, as NLTK has them; or None for other data."""

    def is_tagged(some: Any) -> bool:
        if not (_are_all(some, list | tuple) and all(some)):
            return False
        pairs = list(itertools.chain.from_iterable(some))
        are_pairs = _are_all(pairs, list | tuple) and set(map(len, pairs)) == {2}
        return are_pairs and _are_all((word for word, _ in pairs), str)

    if not (is_tagged(parts[:1]) and is_tagged(parts)):
        return None
    return [[[pair[side] for pair in part] for part in parts] for side in (0, 1)]


def labels(parts: Any) -> tuple[Any, Symbols | None, pd.Index | None]:
    """Return the sequences with their columns in one order, the columns' names, and the index."""
    head = parts[0]
    if isinstance(head, pd.DataFrame) or (
        isinstance(head, pd.Series) and head.index.dtype.kind == "O"
    ):
        parts = [non_data.checked_frame(p) if isinstance(p, PANDAS) else p for p in parts]
    first, features, index = parts[0], None, None
    if isinstance(first, pd.DataFrame):
        features = coding.as_symbols("column names", first.columns)
        if len(parts) > 1 and _are_all(parts, pd.DataFrame):
            if any(set(part.columns) != set(first.columns) for part in parts):
                raise ValueError("every sequence needs the same columns")
            parts = [p if p.columns.equals(first.columns) else p[first.columns] for p in parts]
    elif isinstance(first, pd.Series) and first.name is not None:
        features = (coding.plain(first.name),)
    if isinstance(first, PANDAS) and _are_all(parts, PANDAS):
        rest = [part.index for part in parts[1:]]
        index = first.index.append(rest) if rest else first.index
    return parts, features, index


def categories(part: Any) -> list[str] | None:
    """Return the categories that a pandas sequence declares, if it does."""
    kind = part.dtypes.iloc[0] if isinstance(part, pd.DataFrame) else getattr(part, "dtype", None)
    return list(map(str, kind.categories)) if isinstance(kind, pd.CategoricalDtype) else None


def typed(array: np.ndarray, first: Any) -> np.ndarray:
    """Return the cells of tables such as `first` with the gaps and numbers that a file's have."""
    if array.dtype != object or not isinstance(first, PANDAS) or categories(first):
        return array
    columns = array.reshape(len(array), -1).T
    cells = (pd.Series(column, dtype=object) for column in columns)
    return np.column_stack(
        [numerals.from_memory(x, only_numbers=len(columns) > 1).to_numpy(object) for x in cells]
    )


def join(parts: Any) -> tuple[np.ndarray, np.ndarray]:
    """Lay sequences end to end. Returns them, and their offsets."""
    if isinstance(parts, np.ndarray):
        count, length, width = parts.shape
        return coding.as_array(parts.reshape(-1, width)), np.arange(count + 1) * length
    kinds = set(map(type, parts))
    if kinds not in ({np.ndarray}, {list}):
        parts = list(map(coding.as_array, parts))
    try:
        offsets = np.fromiter(itertools.chain([0], map(len, parts)), int, len(parts) + 1)
    except TypeError:
        raise ValueError("expected a sequence of observations, or a list of them") from None
    if not offsets[1:].all():
        empty = f"sequence {offsets[1:].argmin()} is empty"
        raise ValueError(empty if len(parts) > 1 else "there are no observations")
    if len(parts) == 1:
        return coding.as_array(parts[0]), offsets
    try:
        steps = (
            list(itertools.chain.from_iterable(parts)) if kinds == {list} else np.concatenate(parts)
        )
        return coding.as_array(steps), offsets.cumsum()
    except (ValueError, TypeError):
        raise ValueError("every sequence needs the same features at every step") from None


def with_index_columns(
    frame: pd.DataFrame, sequence_column: Any, time_column: Any, state_column: Any
) -> tuple[pd.DataFrame, Any]:
    """Return a table with columns for the levels of its index that have roles, and the time's name.

    If only a sequence column is named, the time is the index's last level, if that holds times.
    """
    last = frame.index.get_level_values(-1)
    is_free = last.name is None or last.name not in (sequence_column, *frame.columns)
    is_wanted = time_column is None and sequence_column is not None
    if is_wanted and is_free and (own := times.of_index(last)) is not None:
        time_column = "time" if last.name is None else last.name
        if time_column in frame.columns:
            time_column = "index"
        frame = frame.copy(deep=False)
        frame[time_column] = own
    for name in (sequence_column, time_column, state_column):
        if name is not None and name not in frame.columns and name in frame.index.names:
            frame = frame.copy(deep=False)
            frame[name] = frame.index.get_level_values(name)
    return frame, time_column


def columns_of(frame: pd.DataFrame, columns: Any, keys: list[Any], state_column: Any) -> list[Any]:
    """Check the columns that are named in a long table, and return those of the observations."""
    roles = [*keys, *([] if state_column is None else [state_column])]
    rest = [c for c in frame.columns if c not in roles and not non_data.is_row_numbers(c)]
    chosen = rest if columns is None else columns
    chosen = list(chosen) if pd.api.types.is_list_like(chosen) else [chosen]
    for name in roles + chosen:
        if name not in frame.columns:
            raise ValueError(f"no column is called {name!r}; there are {list(frame.columns)}")
        if not isinstance(frame.columns.get_loc(name), int):
            raise ValueError(f"more than one column is called {name!r}")
    if len(set(roles)) < len(roles):
        raise ValueError("the sequence, time and state columns must differ")
    if not chosen or not len(frame):
        raise ValueError("there are no observations")
    return chosen
