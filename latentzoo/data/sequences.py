"""Sequences of observations, and tables of independent ones."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import columns as coding
from latentzoo.data import sequence_input
from latentzoo.data.columns import Symbols
from latentzoo.data.display import Displayed


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Displayed):
    """One or more sequences, laid end to end.

    Models take arrays, lists and pandas data directly; use `from_frame` for a long table.

    Attributes
    ----------
    values : array, shape (step, feature)
        Numbers, with NaN for a gap; or positions in `symbols`, with -1 for a gap.
    offsets : array
        Where each sequence starts, and then where the last one ends.
    symbols, features : tuple or None
        What the codes stand for, and the names of the columns.
    index : pandas.Index or None
        A label for each step, which results keep.
    many : bool
        Whether results come as a list, with an item for each sequence.
    states : array or None
        Known states as positions in `state_names`, with -1 where the state is not known.
    roles : tuple
        The names of the sequence and time columns, if the data came from a long table.
    origin : pandas.Index or None
        Each step's label in that table, if its rows had to be put in another order.

    Examples
    --------
    >>> Sequences.of([["a", "b", None, "a"], ["b"]])
    Sequences(2 sequences, 5 steps, 2 symbols, 1 missing)
    """

    values: np.ndarray
    offsets: np.ndarray
    symbols: Symbols | None = None
    features: Symbols | None = None
    index: pd.Index | None = None
    many: bool = False
    states: np.ndarray | None = None
    state_names: Symbols = ()
    roles: tuple[Any, Any] = (None, None)
    origin: pd.Index | None = None

    @classmethod
    def _split(cls, data: Any) -> tuple[Any, bool]:
        return sequence_input.one_or_many(data)

    @classmethod
    def of(cls, data: Any) -> Self:
        """Take an array or flat list as one sequence, and a list of those as many.

        Lists of (word, tag) pairs are sequences of words whose states are known.
        """
        if type(data) is cls:
            return data
        if type(data) is np.ndarray and data.ndim < 3 and data.dtype.kind in "iuf":
            return cls(coding.to_columns(data, None)[0], np.array([0, len(data)]))
        parts, many = cls._split(data.to_pandas() if isinstance(data, Sequences) else data)
        if many and (sides := sequence_input.words_and_tags(parts)):
            return cls.of(sides[0]).with_states(sides[1])
        parts, features, index = sequence_input.labels(parts)
        array, offsets = sequence_input.join(parts)
        values, symbols = coding.to_columns(array, features)
        data = cls(values, offsets, symbols, features, index, many)
        if symbols is not None and (categories := sequence_input.categories(parts[0])):
            declared = tuple(dict.fromkeys([*categories, *symbols]))
            return dataclasses.replace(data, values=data.codes(declared)[:, None], symbols=declared)
        return data

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        columns: Any = None,
        *,
        sequence_column: Any = None,
        time_column: Any = None,
        state_column: Any = None,
    ) -> Self:
        """Take a long table, with a row for each step.

        Rows are grouped by `sequence_column`, in order of first appearance, and sorted by
        `time_column`; the two then index the results. `columns` holds the observations, by default
        all that remain, and `state_column` any known states.
        """
        keys = [name for name in (sequence_column, time_column) if name is not None]
        chosen = sequence_input.columns_of(frame, columns, keys, state_column)
        order, offsets = sequence_input.row_order(frame, sequence_column, time_column)
        frame = frame.iloc[order]
        origin = frame.index if (np.diff(order) < 0).any() else None
        data = dataclasses.replace(cls.of(frame[chosen]), offsets=offsets)
        if keys:
            names: Any = tuple(
                n if n is None else coding.plain(n) for n in (sequence_column, time_column)
            )
            data = dataclasses.replace(data, index=frame[keys].set_index(keys).index, roles=names)
        data = data if state_column is None else data.with_states(frame[state_column].array)
        return dataclasses.replace(data, origin=origin)

    def with_states(self, states: Any) -> Self:
        """Attach known states, shaped like the data. None, NaN or -1 marks an unknown one."""
        parts, many = self._split(states)
        array, offsets = sequence_input.join(parts)
        if array.size != self.num_steps or (many and not np.array_equal(offsets, self.offsets)):
            raise ValueError("the known states must have the same lengths as the data")
        if self.index is not None or self.origin is not None:
            array = array.copy()
            for part, start, stop in zip(parts, offsets, offsets[1:], strict=False):
                if (order := self._order_of(part, slice(start, stop))) is not None:
                    array[start:stop] = array[start:stop][order]
        values, names = coding.to_columns(array.ravel(), None)
        if names is None:
            codes, found = pd.factorize(values[:, 0], sort=True)
            values, names = codes[:, None], tuple(map(coding.plain, found))
        kept = tuple(name for name in names if str(name) != "-1")
        codes = coding.encode(values[:, 0], names, kept, "state", skip_unknown=True)
        return dataclasses.replace(self, states=codes, state_names=kept)

    def _order_of(self, labels: Any, span: slice) -> np.ndarray | None:
        """Return where each step's label is among pandas `labels`, or None to take them in turn."""
        own = labels.index if isinstance(labels, sequence_input.PANDAS) else None
        for index in (self.origin, self.index):
            if own is not None and index is not None and own.nlevels == index.nlevels:
                if own.equals(index[span]) and (index.is_unique or self.origin is None):
                    return None
                if own.is_unique and index[span].is_unique and own.isin(index[span]).all():
                    return own.get_indexer(index[span])
        if self.origin is not None:
            raise ValueError(
                "the table's rows were sorted, so known states cannot be taken in turn; "
                "name their state_column, or pass them as a Series with the table's index"
            )
        return None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def num_steps(self) -> int:
        """The number of steps in all the sequences."""
        return len(self.values)

    @property
    def lengths(self) -> np.ndarray:
        """The number of steps in each sequence."""
        return np.diff(self.offsets)

    @property
    def gaps(self) -> np.ndarray:
        """Which values are missing, shape (step, feature)."""
        return np.isnan(self.values) if self.symbols is None else self.values < 0

    def _column(self) -> np.ndarray:
        if self.values.shape[1] > 1:
            raise ValueError(
                f"symbols must be one column, not {self.values.shape[1]}; "
                "pass several sequences as a list"
            )
        return self.values[:, 0]

    def alphabet(self) -> Symbols:
        """Return the distinct symbols or numbers, in order."""
        if self.symbols is not None:
            return self.symbols
        found = np.sort(pd.unique(self._column()))
        found = found[~np.isnan(found)]
        if (odd := found[~np.isfinite(found) | (found != np.round(found))]).size:
            raise ValueError(f"symbols must be strings or whole numbers, not {odd[0]}")
        return tuple(map(int, found))

    def codes(self, symbols: Symbols, *, skip_unknown: bool = False) -> np.ndarray:
        """Return each step's position in `symbols`, or -1 for a gap."""
        return coding.encode(self._column(), self.symbols, symbols, "symbol", skip_unknown)

    def numbers(self, features: Symbols | None = None) -> np.ndarray:
        """Return (step, feature) numbers. Named columns are matched to named `features`."""
        values, own = self.values, self.features
        if self.symbols is not None:
            if any(isinstance(symbol, str) for symbol in self.symbols):
                text = min(self.symbols, key=lambda s: s.strip("+-.0123456789") == "")
                raise ValueError(
                    f"expected numbers, but found {text!r}; for symbols, use emission='categorical'"
                )
            values = np.append(self.symbols, np.nan)[values]
        if features is None or own == features:
            return values
        numbered = features == tuple(range(len(features)))
        unnamed = own is None or (numbered and set(own) != set(features))
        if values.shape[1] == len(features) and (unnamed or len(features) == 1):
            return values
        if own is None or not set(features) <= set(own):
            found = f"{values.shape[1]}" if own is None else list(own)
            raise ValueError(f"expected the {len(features)} columns {list(features)}, not {found}")
        return values[:, [own.index(feature) for feature in features]]

    def like(self, rows: np.ndarray, columns: Any = None, name: str | None = None) -> Any:
        """Return results that have a row for each step in the form that the data came in."""
        result: Any = rows
        if self.index is not None:
            frame = rows.ndim == 2
            result = (
                pd.DataFrame(rows, self.index, columns)
                if frame
                else pd.Series(rows, self.index, name=name)
            )
        if not self.many:
            return result
        if self.index is None and not np.ptp(self.lengths):  # twice as fast as slicing
            return list(rows.reshape(len(self), -1, *rows.shape[1:]))
        pieces, cuts = getattr(result, "iloc", result), self.offsets.tolist()
        return [pieces[start:stop] for start, stop in itertools.pairwise(cuts)]

    def per_sequence(self, make: Callable[[int, Any], pd.DataFrame]) -> Any:
        """Gather a table ``make(number, times)`` for each sequence, as the data were gathered.

        `times` is the sequence's own index, or None.
        """
        timed = self.index is not None and (self.roles[0] is None or self.roles[1] is not None)
        spans = map(slice, self.offsets[:-1], self.offsets[1:])
        tables = [make(n, self.index[span] if timed else None) for n, span in enumerate(spans)]  # type: ignore[index]
        if self.roles[0] is None:
            return tables if self.many or len(tables) > 1 else tables[0]
        return pd.concat(tables, keys=self.index.get_level_values(0)[self.offsets[:-1]])  # type: ignore[union-attr]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Return all the steps, time first, with symbols spelt out."""
        values = self.values
        if self.symbols is not None:
            gap = [None] * bool((values < 0).any())
            values = np.array([*self.symbols, *gap])[values]
        return np.array(values[:, 0] if values.shape[1] == 1 else values, dtype)

    def to_pandas(self) -> pd.DataFrame:
        """Return all the steps as one table."""
        return pd.DataFrame(np.asarray(self), self.index, self.features)

    def copy(self) -> Self:
        """Return data that later changes to the user's own arrays cannot reach."""
        return dataclasses.replace(self, values=self.values.copy())

    def without_steps(self) -> Self:
        """Return no sequences, but the names of the features, symbols and columns."""
        empty = self.values[:0].copy(), np.zeros(1, int)
        return type(self)(*empty, self.symbols, self.features, roles=self.roles)

    def same_as(self, other: object) -> bool:
        """Tell whether other data have the same sequences of the same values."""
        return (
            isinstance(other, Sequences)
            and np.array_equal(self.offsets, other.offsets)
            and pd.DataFrame(np.asarray(self, object)).equals(
                pd.DataFrame(np.asarray(other, object))
            )
        )

    def to_dataset(self) -> xr.Dataset:
        """Return everything, in a form that netCDF can hold."""
        variables: dict[str, Any] = {
            "values": (("step", "column"), self.values),
            "lengths": ("sequence", self.lengths),
        }
        if self.states is not None:
            variables["states"] = "step", self.states
        if self.index is not None:
            variables |= coding.index_to_arrays(self.index)
        names = {
            name: getattr(self, name) for name in ("symbols", "features", "state_names", "roles")
        }
        return xr.Dataset(variables, attrs={"names": json.dumps(names), "many": int(self.many)})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """Undo `to_dataset`."""
        names: dict[str, Any] = json.loads(dataset.attrs["names"])
        names = {
            name: labels if labels is None else tuple(labels) for name, labels in names.items()
        }
        return cls(
            values=dataset["values"].values,
            offsets=np.append(0, dataset["lengths"].values.cumsum()),
            index=coding.index_from_arrays(dataset),
            many=bool(dataset.attrs["many"]),
            states=dataset["states"].values if "states" in dataset else None,
            **names,
        )

    def _extent(self) -> Sequence[tuple[int, str]]:
        return (len(self), "sequence"), (self.num_steps, "step")

    def __repr__(self) -> str:
        kind = (
            (self.values.shape[1], "feature")
            if self.symbols is None
            else (len(self.symbols), "symbol")
        )
        parts = [f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in (*self._extent(), kind)]
        labelled = 0 if self.states is None else (self.states >= 0).sum()
        extras = (self.gaps.sum(), "missing"), (labelled, "labelled")
        parts += [f"{n:,} {word}" for n, word in extras if n]
        return f"{type(self).__name__}({', '.join(parts)})"


class Table(Sequences):
    """Independent observations, with a row for each. A list of lists is a list of rows."""

    @classmethod
    def _split(cls, data: Any) -> tuple[Any, bool]:
        parts, many = sequence_input.one_or_many(data)
        return [parts] if many else parts, False

    def __len__(self) -> int:
        return self.num_steps

    def _extent(self) -> Sequence[tuple[int, str]]:
        return ((self.num_steps, "row"),)
