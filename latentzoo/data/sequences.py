"""Sequences of observations, and tables of independent ones."""

import contextlib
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
from latentzoo.data import known_states, sequence_input
from latentzoo.data.columns import Symbols
from latentzoo.data.display import Displayed
from latentzoo.data.tables import frames, non_data, numerals, row_order, time_grid, times

_ROLES, _TIMING = ("sequence", "time"), ("time_step", "is_irregular")


def _with_times(index: pd.Index, new: pd.Index) -> pd.Index:
    """Return an index with other times as its last level."""
    if index.nlevels == 1:
        return new
    return pd.MultiIndex.from_arrays([*map(index.get_level_values, range(index.nlevels - 1)), new])


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Displayed):
    """One or more sequences, laid end to end.

    Models take arrays, lists, and pandas, polars or Arrow data directly; use `from_frame` for a
    long table.

    Attributes
    ----------
    values : array, shape (step, feature)
        Numbers, with NaN for a gap; or positions in `symbols`, with -1 for a gap.
    offsets : array
        Where each sequence starts, and then where the last one ends.
    symbols, features : tuple or None
        What the codes stand for, and the names of the columns.
    index : pandas.Index or None
        A label or a time for each step.
    many : bool
        Whether results come as a list, with an item for each sequence.
    states : array or None
        Known states as positions in `state_names`, with -1 where the state is not known.
    roles : tuple
        The names of the sequence and time columns, if the data came from a long table.
    rows : array or None
        The step that each row of a result stands for, if the data had absent rows or were not in
        time order.
    origin : pandas.Index or None
        The label that each row of a result had in the user's data, if that is not in `index`.
    source_order : array or None
        The position that each row of a result had in a long table, or in unlabelled columns.
    time_step : str or number or None
        The time from one step to the next, or "row" if each row is a step whatever its time.
    is_irregular : bool
        Whether each row is a step only because the times lie on no grid.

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
    rows: np.ndarray | None = None
    source_order: np.ndarray | None = None
    time_step: Any = None
    is_irregular: bool = False

    @classmethod
    def _split(cls, data: Any) -> tuple[Any, bool]:
        parts, many = sequence_input.one_or_many(data)
        return ([parts], False) if many and sequence_input.are_steps(parts) else (parts, many)

    @classmethod
    def of(cls, data: Any, *, time_step: Any = None) -> Self:
        """Take an array or flat list as one sequence, and a list of those as many.

        Lists of (word, tag) pairs are sequences of words whose states are known. Data with an
        index of times are put in time order, and on a grid as by `with_time_step`.
        """
        if type(data) is not cls:
            data = cls._as_given(data)._in_time_order()
        elif time_step is None:
            return data
        return data.with_time_step(time_step)

    @classmethod
    def _as_given(cls, data: Any) -> Self:
        """Take each row as a step, in turn."""
        if type(data) is np.ndarray and data.ndim < 3 and data.dtype.kind in "iuf":
            return cls(coding.to_columns(data, None)[0], np.array([0, len(data)]))
        data = data.without_absent().to_pandas() if isinstance(data, Sequences) else data
        is_foreign = sequence_input.is_foreign(data)
        parts, many = cls._split(data)
        if many and (sides := sequence_input.words_and_tags(parts)):
            return cls.of(sides[0]).with_states(sides[1])
        parts, features, index = sequence_input.labels(parts)
        array, offsets = sequence_input.join(parts)
        values, symbols = coding.to_columns(sequence_input.typed(array, parts[0]), features)
        is_unlabelled = is_foreign and index is not None and row_order.is_numbering(index)
        order = np.arange(len(values)) if is_unlabelled else None
        data = cls(values, offsets, symbols, features, index, many, source_order=order)
        if symbols is not None and (categories := sequence_input.categories(parts[0])):
            declared = tuple(dict.fromkeys([*categories, *map(str, symbols)]))
            return dataclasses.replace(data, values=data.codes(declared)[:, None], symbols=declared)
        return data

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        columns: Any = None,
        *,
        sequence_column: Any = None,
        time_column: Any = None,
        state_column: Any = None,
        time_format: str | None = None,
        time_step: Any = None,
    ) -> Self:
        """Take a long table of pandas, polars or Arrow, with a row for each step.

        Parameters
        ----------
        frame : DataFrame
        columns : str or list, optional
            The observations. By default all the columns that have no other role.
        sequence_column, time_column : str, optional
            Rows are grouped by the first, in order of first appearance, and sorted by the second.
            The two then index the results. The time is by default the index, if that holds times.
        state_column : str, optional
            Known states, with a gap where the state is not known.
        time_format : str, optional
            Such as ``"%d/%m/%Y"``, where the dates themselves do not show it.
        time_step : str or number, optional
            As for `with_time_step`.
        """
        if not frames.is_frame(frame):
            raise ValueError(f"expected a table with named columns, not a {type(frame).__name__}")
        table = non_data.without_headers(frames.to_pandas(frame))
        labels = table.index
        is_unlabelled = sequence_input.is_foreign(frame) and row_order.is_numbering(labels)
        roles = sequence_column, time_column, state_column
        table, time_column = sequence_input.with_index_columns(table, *roles)
        data = cls._from_table(
            table, columns, sequence_column, time_column, state_column, time_format
        )
        if not is_unlabelled and data.roles == (None, None):
            data = dataclasses.replace(data, source_order=None)._in_time_order()
        elif not is_unlabelled and data.source_order is not None:
            data = dataclasses.replace(data, origin=row_order.taken(labels, data.source_order))
        return data.with_time_step(time_step)

    @classmethod
    def _from_table(
        cls,
        frame: pd.DataFrame,
        columns: Any,
        sequence_column: Any = None,
        time_column: Any = None,
        state_column: Any = None,
        time_format: str | None = None,
        **spelling: Any,
    ) -> Self:
        """Sort a table from memory or from a file, whose decimal mark and lines are `spelling`."""
        roles = sequence_column, time_column
        keys = [name for name in roles if name is not None]
        chosen = sequence_input.columns_of(frame, columns, keys, state_column)
        order, offsets, keyed = row_order.of_table(frame, *roles, time_format, **spelling)
        data = cls._as_given(row_order.taken(frame[chosen], order))
        if state_column is not None:
            states = numerals.from_memory(frame[state_column], only_text=True)
            data = data.with_states(states.array[order])
        return dataclasses.replace(
            data,
            offsets=offsets,
            index=keyed.set_index(keys).index if keys else data.index,
            roles=tuple(name if name is None else coding.plain(name) for name in roles),  # type: ignore[arg-type]
            source_order=order,
        )

    # Time

    def _take(self, steps: np.ndarray, **changes: Any) -> Self:
        """Rearrange everything but the index that has a row for each step. -1 makes a gap."""
        values, is_gap = self.values[steps], steps < 0
        states = None if self.states is None else np.where(is_gap, -1, self.states[steps])
        if is_gap.any():
            if self.symbols is None and values.dtype.kind != "f":
                cells = values.astype(object if np.abs(values).max() >= numerals.EXACT else float)
                cells[is_gap] = np.nan
                values, changes["symbols"] = coding.to_columns(cells, self.features)
            else:
                values[is_gap] = np.nan if self.symbols is None else -1
        return dataclasses.replace(self, values=values, states=states, **changes)

    def _in_time_order(self) -> Self:
        """Sort by an index of times. A first level of it names sequences, if times start again."""
        index = self.index
        if index is None or (own := times.of_index(index.get_level_values(-1))) is None:
            return self
        if own.is_monotonic_increasing and own.dtype == index.dtype:
            return self
        groups = np.repeat(np.arange(len(self)), self.lengths)
        changes: dict[str, Any] = {}
        is_one_run = own.is_unique and (own.is_monotonic_increasing or own.is_monotonic_decreasing)
        if index.nlevels > 1 and not (is_one_run or self.many):
            groups = pd.factorize(index.droplevel(-1), use_na_sentinel=False)[0]
            if index.nlevels > 2:
                raise ValueError("name the sequence_column and time_column in Sequences.from_frame")
            names = (coding.plain(n or role) for n, role in zip(index.names, _ROLES, strict=True))
            changes = {"offsets": np.append(0, np.bincount(groups).cumsum()), "roles": (*names,)}
        order = row_order.of_series(own, groups)
        if index.inferred_type != "date" and own.dtype != index.get_level_values(-1).dtype:
            changes |= {"index": _with_times(index, own), "origin": index}
        data = dataclasses.replace(self, **changes)
        if row_order.is_identity(order):
            return data
        return data._take(order, index=data.index[order], rows=order.argsort())  # type: ignore[index]

    def with_time_step(self, time_step: Any = None) -> Self:
        """Return the data with a gap at each step of a regular grid that has no row.

        Results still have a row only for each row of the data.

        Parameters
        ----------
        time_step : str or number, optional
            The grid: a number, a pandas frequency such as "D", "B", "2h" or "M", or "row" to take
            each row as one step. By default the grid that the times show, or else "row".

        Examples
        --------
        >>> Sequences.of(pd.Series([3, 1, 4], pd.Index([2001, 2002, 2004], name="year")))
        Sequences(1 sequence, 4 steps, 1 feature, 1 missing)
        """
        data = self.without_absent()
        own = data._times(is_asked=time_step is not None)
        if own is None and time_step is None:
            return data
        if isinstance(time_step, str) and time_step == time_grid.EACH_ROW:
            return dataclasses.replace(data, time_step=time_step, is_irregular=False)
        if own is None:
            raise ValueError("time_step needs a time_column, or an index of numbers or dates")
        if (layout := time_grid.lay_out(own, data.offsets, time_step)) is None:
            return dataclasses.replace(data, time_step=time_grid.EACH_ROW, is_irregular=True)
        data = dataclasses.replace(data, time_step=layout.time_step, is_irregular=False)
        if layout.steps is None or layout.times is None or data.index is None:
            return data
        source = np.full(len(layout.times), -1)
        source[layout.steps] = np.arange(data.num_steps)
        is_retyped = data.origin is None and data.index.inferred_type == "date"
        return data._take(
            source,
            index=_with_times(data.index[np.maximum.accumulate(source)], layout.times),
            offsets=np.append(layout.steps[data.offsets[:-1]], len(source)),
            rows=layout.steps if data.rows is None else layout.steps[data.rows],
            origin=data.row_index if is_retyped else data.origin,
        )

    def _times(self, is_asked: bool) -> pd.Index | None:
        """Return the steps' times. Any numbers in the index will do if a grid `is_asked` for."""
        if self.index is None or (self.roles[0] is not None and self.roles[1] is None):
            return None
        labels = self.index.get_level_values(-1)
        is_asked = is_asked and not row_order.is_numbering(labels)
        if labels.dtype.kind in "iuf" and (is_asked or self.roles[1] is not None):
            return labels
        return times.of_index(labels)

    def on_grid_of(self, other: "Sequences") -> Self:
        """Return the data with the time step of `other`, if it has one and their times allow it."""
        if other.time_step not in (None, self.time_step) and self._times(False) is not None:
            with contextlib.suppress(ValueError):
                return self.with_time_step(other.time_step)
        return self

    @property
    def num_absent(self) -> int:
        """The number of steps that the data had no row for."""
        return 0 if self.rows is None else self.num_steps - len(self.rows)

    def without_absent(self) -> Self:
        """Return only the steps that the data had a row for."""
        if self.rows is None or self.index is None or not self.num_absent:
            return self
        steps = np.sort(self.rows)
        changes = {"offsets": self.row_offsets, "rows": steps.searchsorted(self.rows)}
        return self._take(steps, index=self.index[steps], **changes)

    def by_step(self) -> Self:
        """Return data whose results are arrays with a row for each step, absent or not."""
        return dataclasses.replace(
            self, index=None, many=False, rows=None, origin=None, source_order=None
        )

    @property
    def row_offsets(self) -> np.ndarray:
        """Where each sequence starts among the rows of a result."""
        return self.offsets if self.rows is None else np.sort(self.rows).searchsorted(self.offsets)

    @property
    def row_index(self) -> pd.Index | None:
        """The `index` at the rows of a result."""
        return self.index if self.index is None or self.rows is None else self.index[self.rows]

    def need_moves(self) -> None:
        """Refuse ten or more sequences of one step each, which are one nested by mistake."""
        if len(self) == self.num_steps >= 10:
            raise ValueError(
                "every sequence has one step, so there are no moves; for one, pass a flat list"
            )

    def with_states(self, states: Any) -> Self:
        """Attach known states, shaped like the data. None, NaN or -1 marks an unknown one.

        A Series is matched by its labels, and may have only some of the data's.
        """
        is_foreign = sequence_input.is_foreign(states)
        codes, names = known_states.for_rows(self, *self._split(states), is_foreign)
        if self.rows is not None:
            codes, of_rows = np.full(self.num_steps, -1), codes
            codes[self.rows] = of_rows
        return dataclasses.replace(self, states=codes, state_names=names)

    # Values and results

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
        if found.dtype.kind == "f" and np.abs(found).max(initial=0) >= numerals.EXACT:
            raise ValueError(
                f"symbols such as {found[-1]:.0f} have lost digits as floats; read them as text"
            )
        return tuple(map(int, found))

    def codes(self, symbols: Symbols, *, skip_unknown: bool = False) -> np.ndarray:
        """Return each step's position in `symbols`, or -1 for a gap."""
        return coding.encode(self._column(), self.symbols, symbols, "symbol", skip_unknown)

    def numbers(self, features: Symbols | None = None) -> np.ndarray:
        """Return (step, feature) numbers. Named columns are matched to named `features`."""
        values, own = self.values, self.features
        if self.symbols is not None:
            values = np.append(numerals.values_of(self.symbols), np.nan)[values]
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
        rows = rows if self.rows is None else rows[self.rows]
        is_own = self.origin is not None and self.roles == (None, None)
        result: Any = rows
        if (index := self.origin if is_own else self.row_index) is not None:
            frame = rows.ndim == 2
            result = (
                pd.DataFrame(rows, index, columns) if frame else pd.Series(rows, index, name=name)
            )
        if not self.many:
            return result
        if index is None and not np.ptp(self.lengths):  # twice as fast as slicing
            return list(rows.reshape(len(self), -1, *rows.shape[1:]))
        pieces, cuts = getattr(result, "iloc", result), self.row_offsets.tolist()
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
        timing = {name: getattr(self, name) for name in ("roles", *_TIMING)}
        return type(self)(*empty, self.symbols, self.features, **timing)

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
        if self.rows is not None:
            variables["rows"] = "row", self.rows
        if self.origin is not None and self.roles == (None, None):
            variables |= coding.index_to_arrays(self.origin, "origin_", "row")
        names = {
            name: getattr(self, name) for name in ("symbols", "features", "state_names", "roles")
        }
        timing = {name: getattr(self, name) for name in _TIMING}
        attrs = {"names": json.dumps(names), "many": int(self.many), "timing": json.dumps(timing)}
        return xr.Dataset(variables, attrs=attrs)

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
            rows=dataset["rows"].values if "rows" in dataset else None,
            origin=coding.index_from_arrays(dataset, "origin_"),
            **names,
            **json.loads(dataset.attrs.get("timing", "{}")),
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
        parts += ["irregular times"] * self.is_irregular
        return f"{type(self).__name__}({', '.join(parts)})"


class Table(Sequences):
    """Independent observations, with a row for each. A list of lists is a list of rows."""

    @classmethod
    def _split(cls, data: Any) -> tuple[Any, bool]:
        parts, many = sequence_input.one_or_many(data)
        return [parts] if many else parts, False

    def _in_time_order(self) -> Self:
        return self

    def _times(self, is_asked: bool) -> None:
        if is_asked:
            raise ValueError("a table's rows are independent, so it takes no time_step")

    def __len__(self) -> int:
        return self.num_steps

    def _extent(self) -> Sequence[tuple[int, str]]:
        return ((self.num_steps, "row"),)
