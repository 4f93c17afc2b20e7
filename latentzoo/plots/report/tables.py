"""Parameters, and lists of the strongest words or features, cut down to fit a page."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.inference.results.fit import Fit
from latentzoo.inference.results.intervals import tails

PROB = 0.9
MOST_SHOWN = 20  # labels along each side of a table
MOST_LISTS, LIST_LENGTH = 100, 10
_SHOWN_ELSEWHERE = {"topic_word", "doc_topic", "topic_weights", "idf", "coef"}


class Lists(NamedTuple):
    """Headed lists of (name, value, lower end, upper end), each with its colour's number."""

    title: str
    note: str
    groups: list[tuple[Any, int | None, list[tuple[Any, ...]]]]


def figure(value: float, width: float = np.nan) -> str:
    """Write a number with three significant digits, or as many as an interval's `width` needs.

    Examples
    --------
    >>> [figure(value) for value in (0.04567, 1097.2, 12.0, 3e-9)]
    ['0.0457', '1,097', '12', '3e-09']
    >>> figure(0.998123, width=0.0002)
    '0.99812'
    """
    needed = int(np.log10(abs(value) / width) + 2) if 0 < width < abs(value) < np.inf else 3
    whole = len(f"{abs(value):.0f}") if abs(value) < 1e9 else 0
    return f"{value:,.{max(3, whole, min(needed, 9))}g}"


def has_intervals(fit: Fit, name: str) -> bool:
    """Tell whether a parameter has draws, rather than one value."""
    return name in fit.draws.names and fit.draws.count * len(fit.chains) > 1


def interval(fit: Fit, name: str, select: dict[str, Any], size: int) -> Any:
    """Return the ends for `size` selected numbers, or None for a point estimate."""
    if not has_intervals(fit, name):
        return None
    return fit.quantiles(name, tails(PROB), 2 * size, **select)  # a page makes do with half


def _table(fit: Fit, name: str, values: xr.DataArray) -> dict[str, Any]:
    most = [MOST_SHOWN] + [MOST_SHOWN if values.ndim < 3 else 6] * (values.ndim - 1)
    select = {
        str(dim): xr.DataArray(np.arange(min(size, limit)), dims=[dim])
        for (dim, size), limit in zip(values.sizes.items(), most, strict=False)
    }
    shown = values.isel(select)
    ends = interval(fit, name, select, shown.size)
    cells = np.stack(
        [shown.values, *(np.full((2, *shown.shape), np.nan) if ends is None else ends)]
    )
    labels = [shown[dim].values.tolist() for dim in shown.dims]
    rows = pd.MultiIndex.from_product(labels[:-1]) if shown.ndim > 1 else [()]
    return {
        "name": name,
        "sides": [str(dim).replace("_", " ") for dim in shown.dims],
        "columns": labels[-1] if labels else [],
        "rows": list(zip(rows, cells.reshape(3, len(rows), -1).transpose(1, 2, 0), strict=True)),
        "has_intervals": ends is not None,
        "shaded": shown.ndim == 2 and bool(np.allclose(values.values.sum(axis=1), 1)),
        "whole": None if shown.shape == values.shape else (shown.shape, values.shape),
    }


def parameters(fit: Fit) -> list[dict[str, Any]]:
    """Return a table for each parameter that no other part of the page shows."""
    return [
        _table(fit, str(name), values)
        for name, values in fit.params.items()
        if name not in _SHOWN_ELSEWHERE and "doc" not in values.dims and values.size
        if values.sizes.get("symbol", 0) <= MOST_SHOWN
    ]


def _largest(names: Any, values: np.ndarray, count: int = LIST_LENGTH) -> list[tuple[Any, ...]]:
    best = np.argsort(-values, kind="stable")[:count]
    return [(names[i], values[i], np.nan, np.nan) for i in best]


def _first_of(count: int, what: str) -> str:
    return f" These are the first {MOST_LISTS} of {count:,} {what}." * (count > MOST_LISTS)


def likeliest_symbols(fit: Any) -> Lists | None:
    """List each state's likeliest symbols or next states, if a table of all would be too wide."""
    if fit.params.sizes.get("symbol", 0) > MOST_SHOWN:
        table = fit.params["symbol_probs"].to_pandas()
        title, note = "Symbols", "Each state's likeliest." + _first_of(len(table), "states")
        numbers: Any = range(min(len(table), MOST_LISTS))
    elif fit.has_data and getattr(fit.model, "order", 0) == 1 and fit.model.states[MOST_SHOWN:]:
        codes = fit.data.codes(fit.model.states)
        numbers = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_SHOWN].tolist()
        rows = {fit.model.states[n]: fit.forecast([fit.model.states[n]]).iloc[0] for n in numbers}
        table = pd.DataFrame(rows).T
        title, note = "Moves", "The likeliest next states after each of the commonest."
    else:
        return None
    groups = [
        (state, number, _largest(table.columns, row))
        for state, number, row in zip(table.index, numbers, table.to_numpy(), strict=False)
    ]
    return Lists(title, note, groups)


def strongest_features(fit: Any) -> Lists:
    """List the features that speak most for each label."""
    top = fit.top_features(LIST_LENGTH, prob=PROB)
    columns = top.reindex(columns=["feature", "coef", "lower", "upper"])
    groups: Any = [
        (label, number, list(columns[top["label"] == label].itertuples(False)))
        for number, label in enumerate(fit.classes[:MOST_LISTS])
    ]
    note = (
        "The features that speak most for each label, with their coefficients. Measured features "
        "are ranked by coefficient times spread."
    )
    if fit.has_data:
        note += (
            f" On its training data, which flatter it, it has an accuracy of {fit.accuracy():.1%}."
        )
    return Lists("Features", note + _first_of(len(fit.classes), "labels"), groups)


def weightiest_words(fit: Any) -> Lists | None:
    """List the words that carry most of a TF-IDF matrix."""
    if not (fit.has_data and hasattr(fit, "weigh")):
        return None
    words = _largest(fit.data.vocabulary, fit.weigh().mean(axis=0), 3 * LIST_LENGTH)
    note = "The words with the largest mean TF-IDF weight. This model has no topics."
    return Lists("Words", note, [("Mean weight", None, words)])
