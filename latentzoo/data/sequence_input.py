"""Find the sequences in what a user passes, and lay them end to end."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data import columns as coding
from latentzoo.data.columns import Symbols

PANDAS = pd.Series, pd.DataFrame


def _are_all(items: Iterable[Any], kinds: Any) -> bool:
    return all(issubclass(kind, kinds) for kind in set(map(type, items)))


def one_or_many(data: Any) -> tuple[Any, bool]:
    """Return the sequences in what a user passed, and whether it was a list of them."""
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
    if items and not isinstance(items[0], str) and np.ndim(items[0]):
        return items, True
    return [items], False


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


def columns_of(frame: pd.DataFrame, columns: Any, keys: list[Any], state_column: Any) -> list[Any]:
    """Check the columns that are named in a long table, and return those of the observations."""
    roles = [*keys, *([] if state_column is None else [state_column])]
    chosen = [c for c in frame.columns if c not in roles] if columns is None else columns
    chosen = list(chosen) if pd.api.types.is_list_like(chosen) else [chosen]
    for name in roles + chosen:
        if name not in frame.columns:
            raise ValueError(f"no column is called {name!r}; there are {list(frame.columns)}")
        if name in keys and frame[name].isna().any():
            raise ValueError(f"the column {name!r} has an empty cell")
    return chosen


def row_order(
    frame: pd.DataFrame, sequence_column: Any, time_column: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the order that sorts a long table by sequence and time, and the sequences' offsets."""
    groups, times = np.zeros(len(frame), int), np.arange(len(frame))
    if sequence_column is not None:
        groups = pd.factorize(frame[sequence_column])[0]
    if time_column is not None:
        times = pd.factorize(frame[time_column], sort=True)[0]
    places = groups * len(frame) + times
    order = places.argsort()
    if (repeated := order[1:][np.diff(places[order]) == 0]).size:
        raise ValueError(
            f"{time_column} {frame[time_column].iloc[repeated[0]]} comes twice in one "
            "sequence; if there are several sequences, name their sequence_column"
        )
    return order, np.append(0, np.bincount(groups).cumsum())
