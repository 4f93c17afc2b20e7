"""Rows of features with their labels, which classifiers and taggers are fitted to."""

import dataclasses
import itertools
import json
import re
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from latentzoo.data import columns as coding
from latentzoo.data.columns import Symbols
from latentzoo.data.corpus import Corpus, as_corpus
from latentzoo.data.display import Displayed
from latentzoo.data.labels import in_order_of
from latentzoo.data.tables import frames, non_data, numerals
from latentzoo.data.tables.row_order import is_numbering
from latentzoo.data.text.preparation import Preparation, Tokenizer, with_tokenizer

_LARGEST = 1e100
_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True, eq=False, repr=False)
class Examples(Displayed):
    """A row of features for each example. Models take tables, mappings and texts directly.

    Attributes
    ----------
    matrix : SciPy CSR array, shape (row, feature)
    features : tuple
        Their names. A value of a column of categories is the indicator ``"column=value"``.
    kind : {"matrix", "table", "mappings", "corpus"}
        What they were made from, which says how new data are matched to them.
    labels : array or None
        Each row's position in `classes`.
    weights : array or None
        How many times each row counts.
    offsets : array or None
        For sequences, where each starts, and then where the last one ends.
    categories : tuple
        The columns of a table that held categories.
    factors : tuple
        Sparser matrices whose product is `matrix`, if they are known. They are not saved.

    Examples
    --------
    >>> Examples.of([{"colour": "red", "size": 2.5}, {"colour": "blue"}]).features
    ('colour=blue', 'colour=red', 'size')
    """

    matrix: sparse.csr_array
    features: Symbols
    kind: str = "matrix"
    labels: np.ndarray | None = None
    classes: Symbols = ()
    weights: np.ndarray | None = None
    offsets: np.ndarray | None = None
    categories: Symbols = ()
    preparation: Preparation | None = None
    factors: tuple[sparse.csr_array, ...] = ()

    def __post_init__(self) -> None:
        self.matrix.check_format()  # products do not check indices, and data can come from a file
        if not (usable := abs(self.matrix.data) < _LARGEST).all():
            row = self.matrix.indptr.searchsorted(cell := usable.argmin(), "right") - 1
            raise ValueError(
                f"the feature {self.features[self.matrix.indices[cell]]!r} is missing or infinite "
                f"in row {row} (counting from 0); fill it in, or drop the row"
            )

    @classmethod
    def of(cls, data: Any) -> "Examples":
        """Take a DataFrame, mappings, a dense or sparse matrix, or a Corpus, texts or tokens."""
        if isinstance(data, Examples):
            return data
        data = frames.to_pandas(data)
        if isinstance(data, pd.Series) and data.dtype.kind in "iufb":
            data = data.to_frame()
        if isinstance(data, pd.DataFrame):
            return _from_table(data, None)
        if not isinstance(data, Corpus) and not sparse.issparse(data):
            data = _listed(data)
            first: Any = next(
                (row for row in data if isinstance(row, Real | str | Mapping) or _size(row)), 0
            )
            if isinstance(first, Mapping):
                return cls.from_mappings(data)
            if isinstance(first, str) or (np.ndim(first) and isinstance(next(iter(first)), str)):
                data = as_corpus(list(data))
        if isinstance(data, Corpus):
            matrix, words = data.to_matrix().astype(float), tuple(data.vocabulary)
            return cls(matrix, words, "corpus", preparation=data.preparation)
        try:
            table = (
                data if sparse.issparse(data) else np.asarray(data, float).reshape(len(data), -1)
            )
        except (TypeError, ValueError):
            raise ValueError(
                "expected rows of numbers; pass mixed columns as a DataFrame"
            ) from None
        matrix = sparse.csr_array(table, dtype=float, copy=True)
        matrix.sum_duplicates()
        return cls(matrix, tuple(range(matrix.shape[1])))

    @classmethod
    def from_mappings(cls, rows: Iterable[Any]) -> "Examples":
        """Take, for each row, the names of its indicators, or a mapping to numbers and strings."""
        index: dict[str, int] = {}
        columns, values, offsets = array("i"), array("d"), [0]
        for number, row in enumerate(rows):
            if isinstance(row, str) or not isinstance(row, Iterable):
                raise ValueError(f"row {number} must be a mapping or a list of names, not {row!r}")
            for name, value in row.items() if isinstance(row, Mapping) else ((n, 1) for n in row):
                if isinstance(value, str):
                    name, value = f"{name}={value}", 1
                elif not isinstance(value, Real | np.bool_):
                    raise ValueError(f"{name!r} in row {number} is not a number or a string")
                columns.append(index.setdefault(str(name), len(index)))
                values.append(float(value))
            offsets.append(len(columns))
        names = sorted(index)
        place = np.argsort([index[name] for name in names]).astype(np.int32)
        entries = np.asarray(values), place[np.asarray(columns, np.intp)], offsets
        matrix = sparse.csr_array(entries, shape=(len(offsets) - 1, len(names)))
        matrix.sum_duplicates()
        return cls(matrix, tuple(names), "mappings")

    @property
    def numbers(self) -> list[str]:
        """The columns of a table that held numbers."""
        prefixes = tuple(f"{name}=" for name in self.categories)
        return [name for name in self.features if not name.startswith(prefixes)]

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __repr__(self) -> str:
        runs = "" if self.offsets is None else f"{len(self.offsets) - 1:,} sequences, "
        return (
            f"Examples({runs}{len(self):,} rows, {len(self.features):,} features, "
            f"{len(self.classes):,} labels)"
        )

    def labelled(self, labels: Any, classes: Symbols | None, weights: Any = None) -> "Examples":
        """Attach a label to each row, from `classes` if given, and any weights."""
        values = coding.as_array(list(labels) if isinstance(labels, range | map) else labels)
        if values.size != len(self) or values.ndim not in (1, 2):
            raise ValueError(f"there are {len(self):,} rows, but {values.size:,} labels")
        codes, names = pd.factorize(values.ravel())
        if (codes < 0).any():
            raise ValueError(f"the label of row {codes.argmin()} is missing")
        classes = classes or tuple(sorted(as_classes(names)))
        own, known = (tuple(map(coding.plain, x)) for x in (as_classes(names), classes))
        codes = coding.encode(codes, own, known, "label")
        return dataclasses.replace(self, labels=codes, classes=classes).weighted(weights)

    def weighted(self, weights: Any) -> "Examples":
        """Attach weights, unless they are None."""
        if weights is None:
            return self
        weights = np.array(frames.to_pandas(weights))
        if weights.shape != (len(self),) or weights.dtype.kind not in "iufb":
            raise ValueError(f"sample_weight must be {len(self):,} numbers, one for each row")
        if not (((weights >= 0) & (weights < _LARGEST)).all() and weights.any()):
            raise ValueError("sample weights must be finite, not negative, and not all zero")
        return dataclasses.replace(self, weights=weights.astype(float))

    def with_tokenizer(self, tokenizer: Tokenizer) -> "Examples":
        """Return loaded examples with your tokeniser, which a file cannot hold, given again."""
        return dataclasses.replace(self, preparation=with_tokenizer(self.preparation, tokenizer))

    @cached_property
    def _words(self) -> Corpus:
        """One document of all the features, if they are words, to match new documents to."""
        size = len(self.features)
        rest: Any = list(self.features), [0], np.zeros(1, int), self.preparation
        return Corpus(np.arange(size), np.array([0, size]), *rest)

    def encode(self, data: Any) -> "Examples":
        """Return new data with these features, matched by name. Unknown indicators are dropped."""
        data = frames.to_pandas(data)
        if self.kind == "corpus" and not isinstance(data, Examples):
            counts = self._words.encode(data).to_matrix().astype(float)
            return Examples(counts, self.features, self.kind)
        data = [data] if isinstance(data, Mapping) else data
        if (
            self.kind == "table"
            and isinstance(data, list)
            and data
            and isinstance(data[0], Mapping)
        ):
            data = pd.DataFrame(data)
        if self.kind == "table" and isinstance(data, pd.Series) and data.dtype.kind in "iufb":
            if len(self.features) > 1:
                raise ValueError("a Series could be a row or a column; pass a DataFrame")
            data = data.to_frame(self.features[0])
        is_table = self.kind == "table" and isinstance(data, pd.DataFrame)
        new = _from_table(data, self) if is_table else Examples.of(data)
        if "corpus" in (new.kind, self.kind) and new.kind != self.kind:
            raise ValueError(f"a {new.kind} cannot be matched to features from a {self.kind}")
        if new.features == self.features:
            return new
        if "matrix" in (new.kind, self.kind):
            in_order = self.kind == "matrix" or (self.kind == "table" and not self.categories)
            if not in_order or new.kind not in ("matrix", "table") or new.categories:
                raise ValueError(f"a {new.kind} cannot be matched to features from a {self.kind}")
            if len(new.features) != len(self.features):
                raise ValueError(
                    f"expected {len(self.features):,} columns, not {len(new.features):,}"
                )
            return dataclasses.replace(new, features=self.features)
        places = pd.Index(self.features).get_indexer(pd.Index(new.features))
        if self.kind == "mappings" and new.offsets is None:
            _refuse_retyped(itertools.compress(new.features, places < 0), self.features)
        found = np.flatnonzero(places >= 0)
        shape = len(new.features), len(self.features)
        moves = sparse.csr_array((np.ones(len(found)), (found, places[found])), shape)
        return dataclasses.replace(
            new, matrix=new.matrix @ moves, features=self.features, factors=()
        )

    def same_as(self, other: object) -> bool:
        """Tell whether other examples have the same features, labels and weights."""
        return (
            isinstance(other, Examples)
            and (len(self), self.features, self.classes)
            == (len(other), other.features, other.classes)
            and not (self.matrix != other.matrix).nnz
            and all(np.array_equal(getattr(self, n), getattr(other, n)) for n in _OPTIONAL)
        )

    def to_dataset(self) -> xr.Dataset:
        """Return everything, in a form that netCDF can hold."""
        arrays = {name: getattr(self.matrix, name) for name in ("data", "indices", "indptr")}
        arrays |= {name: getattr(self, name) for name in _OPTIONAL}
        names = {name: getattr(self, name) for name in ("kind", "classes", "categories")}
        names["preparation"] = self.preparation and self.preparation.to_saved()
        return xr.Dataset(
            {name: (f"{name}_0", values) for name, values in arrays.items() if values is not None},
            {"feature": pd.Index(self.features)},
            {"names": json.dumps(names)},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Examples":
        """Undo `to_dataset`."""
        names, features = json.loads(dataset.attrs["names"]), dataset["feature"].values.tolist()
        entries = tuple(dataset[name].values for name in ("data", "indices", "indptr"))
        optional: Any = {name: dataset[name].values for name in _OPTIONAL if name in dataset}
        return cls(
            sparse.csr_array(entries, shape=(len(entries[2]) - 1, len(features))),
            tuple(features),
            names["kind"],
            classes=tuple(names["classes"]),
            categories=tuple(names["categories"]),
            preparation=names["preparation"] and Preparation.from_saved(names["preparation"]),
            **optional,
        )


_OPTIONAL = "labels", "weights", "offsets"


def in_order_of_rows(data: Any, column: Any, name: str) -> Any:
    """Put labels or weights in the order of the data's rows, which for a corpus go by their ids."""
    if not (isinstance(data, Corpus) and isinstance(column, pd.Series)):
        return in_order_of(data, column, name)
    ids = pd.Index(data.ids)
    has_no_labels = is_numbering(column.index) and not ids.isin(column.index).all()
    if len(column) == len(data) and (has_no_labels or is_numbering(ids)):
        return column
    return in_order_of(data.metadata, column, name)


def as_classes(labels: Any) -> Any:
    """Check declared labels as `as_symbols` does, but keep True and False as they are."""
    classes = coding.as_symbols("classes", labels)
    is_boolean = isinstance(labels, Iterable) and all(
        isinstance(x, bool | np.bool_) for x in labels
    )
    return tuple(map(bool, classes or ())) if is_boolean else classes


def _size(row: Any) -> int:
    return len(row) if hasattr(row, "__len__") else 0


def _listed(data: Any) -> Any:
    if isinstance(data, str | Mapping) or not isinstance(data, Iterable):
        raise ValueError(
            f"expected a table, a matrix or a list of rows, not a {type(data).__name__}"
        )
    data = data if isinstance(data, np.ndarray) else list(data)
    if not len(data):
        raise ValueError("there are no rows")
    return data


def _refuse_stray_words(name: str, levels: np.ndarray) -> None:
    """One cell such as "n/a" would turn a column of measurements into an indicator for each."""
    numbers = pd.to_numeric(levels.astype(object), errors="coerce").astype(float)
    words, good = levels[np.isnan(numbers)], numbers[~np.isnan(numbers)]
    if len(words) and len(good) > 2 * len(words) + 2 and (good != good.round()).any():
        raise ValueError(
            f"the column {name!r} has {str(words[0])!r} among its numbers; correct it, or if "
            'they are all codes convert the column with astype("category")'
        )


def _refuse_retyped(unseen: Iterable[str], features: Symbols) -> None:
    """Refuse a number under a name that held text when fitting, or such text under a number's."""
    known: Any = None
    for feature in unseen:
        if known is None:
            pairs = (str(one).partition("=") for one in features)
            known = set(features), {name for name, _, value in pairs if _is_spelt(value)}
        name, mark, value = feature.partition("=")
        was_number, was_text = name in known[0], name in known[1]
        if (was_number and not was_text and _is_spelt(value)) or (was_text and not mark):
            was, now = ("a number", "text") if mark else ("text", "a number")
            raise ValueError(f"{name!r} was {was} when fitting, but is {now} here; convert it")


def _is_spelt(text: str) -> bool:
    """Tell whether a text spells a number or a truth value."""
    return numerals.is_number(text) or text.lower() in _TRUTHS


def _known_spellings(name: str, levels: list[Any], spelt: list[str], like: Examples) -> list[str]:
    """Respell a column's levels as they were when fitting, where only their type has changed."""
    prefix = f"{name}="
    known = tuple(one.removeprefix(prefix) for one in like.features if one.startswith(prefix))
    # Features are saved as text, so a level in a number's own spelling may have been that number.
    typed = tuple(int(x) if re.fullmatch(r"0|-?[1-9][0-9]{0,30}", x) else x for x in known)
    places = coding.match(levels, typed, f"value of {name!r}")
    return [own if place < 0 else known[place] for own, place in zip(spelt, places, strict=True)]


def _as_numbers(column: pd.Series) -> pd.Series:
    """Return a column that held numbers when fitting, and may now spell them or truth values."""
    if column.dtype.kind != "O" or not numerals.is_text(column):
        return column
    texts = column.astype(object).map(lambda x: _TRUTHS.get(x.lower(), x), na_action="ignore")
    return numerals.from_memory(texts, only_numbers=True)


def _from_table(frame: pd.DataFrame, like: Examples | None) -> Examples:
    """Keep columns of numbers, and make indicators of the others, or of those that `like` did."""
    frame = frame if like is not None else non_data.checked_frame(frame)
    frame = frame.set_axis(coding.as_symbols("column names", map(str, frame.columns)), axis=1)
    if like is None:
        if len(non_data.without_headers(frame)) < len(frame):
            raise ValueError(
                "the table's first rows describe its columns; drop them, and their labels"
            )
        frame = frame.infer_objects()
        for name, column in list(frame.items()):
            if (typed := numerals.from_memory(column)) is not column:
                frame[name] = typed.array
        categories = tuple(name for name in frame if frame[name].dtype.kind not in "iufb")
        numbers = [name for name in frame if name not in categories]
    else:
        categories, numbers = like.categories, like.numbers
    if absent := [name for name in (*numbers, *categories) if name not in frame]:
        raise ValueError(f"the table lacks the columns {', '.join(map(repr, absent))}")
    for name in numbers if like is not None else ():
        if frame[name].dtype.kind == "O":
            frame[name] = _as_numbers(frame[name]).array
    try:
        parts, names = [sparse.csr_array(frame[numbers].to_numpy(float, na_value=np.nan))], numbers
    except (TypeError, ValueError) as error:
        raise ValueError(f"the columns {numbers} must hold numbers: {error}") from None
    for name in categories:
        if frame[name].dtype.kind in "mM":
            raise ValueError(f"the column {name!r} holds times; turn it into numbers or categories")
        codes, found = pd.factorize(frame[name].astype(object))
        spelt = [str(coding.plain(level)) for level in found]
        if like is not None:
            spelt = _known_spellings(name, list(found), spelt, like)
        levels, order = np.unique(spelt, return_inverse=True)
        if like is None and not isinstance(frame[name].dtype, pd.CategoricalDtype):
            _refuse_stray_words(name, levels)
        rows = np.flatnonzero(codes >= 0)
        cells = np.ones(len(rows)), (rows, order[codes[rows]])
        parts.append(sparse.csr_array(cells, shape=(len(frame), len(levels))))
        names = [*names, *(f"{name}={level}" for level in levels)]
    return Examples(
        sparse.hstack(parts, format="csr"), tuple(names), "table", categories=categories
    )
