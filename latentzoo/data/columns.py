"""Turn what users pass as observations into an array of numbers, or of codes for symbols."""

import datetime
import functools
import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data.checks import check_storable
from latentzoo.data.tables import frames, numerals

Symbols = tuple[Any, ...]

_NUMBERS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}


def plain(label: Any) -> Any:
    """Return a label as a Python string, integer or float, which a saved fit can hold."""
    if type(label) is str or type(label) is int:
        return label
    if isinstance(label, Real | np.bool_):
        return int(label) if float(label).is_integer() else float(label)  # type: ignore[arg-type]
    return str(label)


def as_symbols(name: str, declared: Any) -> Symbols | None:
    """Check declared labels: None, distinct values, or a number n that stands for 0 to n - 1."""
    if declared is None:
        return None
    labels = range(declared) if isinstance(declared, int | np.integer) else declared
    if not isinstance(labels, Iterable) or not (symbols := tuple(map(plain, labels))):
        raise ValueError(f"{name} must be a positive number or a list, not {declared!r}")
    if any(isinstance(symbol, str) for symbol in symbols):
        symbols = tuple(map(str, symbols))
        check_storable("label", symbols)
    if len(set(symbols)) < len(symbols):
        raise ValueError(f"{name} must be distinct")
    return symbols


def as_array(data: Any) -> np.ndarray:
    """Return one sequence as an array, without making strings of its missing values."""
    data = frames.to_pandas(data)
    if isinstance(data, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        array = data.to_numpy()
        if array.dtype.kind in "iufb" and not _has_rounded(array):
            return array
        return np.asarray(data.astype(object))
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), None, data.data)  # type: ignore[call-overload]
    if isinstance(data, str):
        if not data.isalpha():
            raise ValueError(
                "expected observations, not a string; read a file with read_sequences or "
                "read_table, or split text with list(text) or text.split()"
            )
        data = list(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError("every step needs the same number of values") from None
    is_lossy = array.dtype.kind == "U" or (array is not data and _has_rounded(array))
    return np.asarray(data, object) if is_lossy else array


def _has_rounded(array: np.ndarray) -> bool:
    """Tell whether floats are so large that whole numbers would have lost digits to become them."""
    if array.dtype != np.float64 or not array.size:
        return False
    return max(np.fmax.reduce(array, None), -np.fmin.reduce(array, None)) >= numerals.EXACT


def to_columns(array: np.ndarray, names: Sequence[Any] | None) -> tuple[np.ndarray, Symbols | None]:
    """Return (step, feature) numbers with NaN for gaps, or codes with -1 and their symbols."""
    if array.ndim not in (1, 2):
        raise ValueError(f"expected steps, or steps by features, not {array.ndim} dimensions")
    if not array.size:
        raise ValueError("there are no observations")
    array = array.reshape(len(array), -1)
    if array.dtype.kind in "iuf":
        return array.astype(float, copy=False) if array.dtype.kind == "f" else array, None
    if array.dtype.kind == "b":
        return array.view(np.uint8), None
    if array.dtype.kind != "O":
        raise ValueError(f"observations must be numbers or strings, not {array.dtype}")
    kinds = [pd.api.types.infer_dtype(column[~pd.isna(column)]) for column in array.T]
    if set(kinds) <= _NUMBERS:
        numbers = np.where(pd.isna(array), np.nan, array).astype(float)
        if kinds != ["integer"] or not _has_rounded(numbers):
            return numbers, None
        codes, found = pd.factorize(array[:, 0], sort=True)  # long ids, with a gap among them
        return codes[:, None], tuple(map(int, found))
    if len(kinds) > 1:
        column = next(i for i, kind in enumerate(kinds) if kind not in _NUMBERS)
        raise ValueError(
            f"column {names[column] if names else column!r} does not hold numbers; "
            "pass only the columns to model, and symbols as a single column"
        )
    try:
        codes, found = pd.factorize(array[:, 0])
    except TypeError:
        raise ValueError("each step must be a number or a string, or a row of numbers") from None
    symbols, order = np.unique(np.array(list(map(str, found)), object), return_inverse=True)
    return np.append(order, -1)[codes][:, None], tuple(symbols)


def _by_value(label: Any) -> str:
    """Spell a number or a truth value in one way, so that "01", 1.0 and "True" are all "1"."""
    text = str(plain(label)).strip()
    if whole := re.fullmatch(r"(-?)0*([0-9]+)(\.0*)?", text):
        return whole[1] + whole[2]
    if re.fullmatch(r"-?[0-9]*\.[0-9]+", text):
        return str(float(text))
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def match(labels: Sequence[Any], known: Symbols, what: str) -> list[int]:
    """Return each label's position in `known`, or -1.

    Labels match by spelling, so that the 0 of one file is the "0" of another that also has "1-5".
    Failing that a number matches the text that it was read from, as 1234 does "01234".
    """
    position = _positions(known)
    places = [position.get(str(plain(label)), -1) for label in labels]
    if -1 not in places:
        return places
    spellings, taken = _spellings(known), set(places)
    for at in (at for at, place in enumerate(places) if place < 0):
        label = labels[at]
        same = [
            place
            for place in spellings.get(_by_value(label), ())
            if not (isinstance(label, str) and isinstance(known[place], str))
        ]
        if len(same) > 1:
            raise ValueError(
                f"the {what} {label!r} could be {known[same[0]]!r} or {known[same[1]]!r}; "
                "read it as text"
            )
        # Of "42" and "042" side by side, only the first can be the number 42.
        places[at] = same[0] if same and same[0] not in taken else -1
    return places


@functools.lru_cache(4)
def _spellings(symbols: Symbols) -> dict[str, list[int]]:
    spellings: dict[str, list[int]] = {}
    for number, symbol in enumerate(symbols):
        spellings.setdefault(_by_value(symbol), []).append(number)
    return spellings


@functools.lru_cache(4)
def _positions(symbols: Symbols) -> dict[str, int]:
    return {str(symbol): number for number, symbol in enumerate(symbols)}


def encode(
    values: np.ndarray, own: Symbols | None, symbols: Symbols, what: str, skip_unknown: bool = False
) -> np.ndarray:
    """Return each value's position in `symbols`, or -1 for a gap. With `own`, values are codes."""
    if own == symbols:
        return values
    if own is None and values.dtype.kind in "iu" and isinstance(low := symbols[0], int):
        run = len(symbols) <= 4096 and symbols == tuple(range(low, low + len(symbols)))
        if run and low <= values.min() and values.max() <= symbols[-1]:
            return values.astype(np.intp, copy=False) - low if low else values
    if own is None:
        values, found = pd.factorize(values)
        own = tuple(map(plain, found))
    codes = np.array([*(-2 if place < 0 else place for place in match(own, symbols, what)), -1])
    codes = codes[values]
    if not skip_unknown and codes.min() == -2:
        shown = ", ".join(map(repr, symbols[:8])) + ", ..." * (len(symbols) > 8)
        unknown = own[values[codes.argmin()]]
        raise ValueError(
            f"the {what} {unknown!r} is not one of the {len(symbols):,} known: {shown}"
        )
    return np.maximum(codes, -1)


def _portable_kind(times: Any) -> str:
    """Return the name of an index's type, in UTC if its own time zone has no name."""
    try:
        return str(pd.api.types.pandas_dtype(str(times.dtype)))
    except TypeError:
        return str(times.tz_convert("UTC").dtype)


def index_to_arrays(index: pd.Index, prefix: str = "", dim: str = "step") -> dict[str, Any]:
    """Return an index's levels as variables that netCDF can hold, whose names have a `prefix`."""
    variables: dict[str, Any] = {}
    for number, name in enumerate(index.names):
        level = index.get_level_values(number)
        attrs = {} if name is None else {"label": str(name)}
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
            array, attrs["kind"] = level.asi8, _portable_kind(level)
        elif level.inferred_type == "date":
            array, attrs["kind"] = np.array([day.toordinal() for day in level]), "date"
        elif (array := level.to_numpy()).dtype.kind not in "iufb":
            array, names = pd.factorize(
                array, use_na_sentinel=False
            )  # a name can recur millions of times
            variables[f"{prefix}names_{number}"] = (
                f"{prefix}name_{number}",
                np.array(list(map(str, names)), object),
                {},
            )
        variables[f"{prefix}index_{number}"] = dim, array, attrs
    return variables


def index_from_arrays(variables: Any, prefix: str = "") -> pd.Index | None:
    """Undo `index_to_arrays`."""
    levels: list[pd.Index] = []
    while (variable := variables.get(f"{prefix}index_{len(levels)}")) is not None:
        values, kind = variable.values, variable.attrs.get("kind")
        if (names := variables.get(f"{prefix}names_{len(levels)}")) is not None:
            values = names.values.astype(object)[values]
        elif kind == "date":
            values, kind = list(map(datetime.date.fromordinal, values.tolist())), None
        elif kind is not None and kind.startswith("period"):
            values = pd.arrays.PeriodArray(values, pd.api.types.pandas_dtype(kind))
        levels.append(pd.Index(values, dtype=kind, name=variable.attrs.get("label")))
    return pd.MultiIndex.from_arrays(levels) if levels[1:] else next(iter(levels), None)
