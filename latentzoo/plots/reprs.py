"""What a notebook shows for data, models, fits and reports. It needs no matplotlib."""

import dataclasses
import inspect
from functools import singledispatch
from typing import Any, get_args

import numpy as np
import pandas as pd
from markupsafe import Markup

from latentzoo.data import Corpus, Examples, Sequences
from latentzoo.inference import Fit
from latentzoo.inference.engines import Engine, Given, supports
from latentzoo.inference.results.trust import facts_and_advice
from latentzoo.models.base import Model, Simulation
from latentzoo.models.classifiers.shared.fit import ClassifierFit
from latentzoo.models.sequences.markov.fit import MarkovFit
from latentzoo.models.sequences.shared.fit import StateFit
from latentzoo.models.topics.shared.documents import TopicTables
from latentzoo.plots.markup import MOST_COLUMNS, MOST_ROWS, card, facts, folded, paragraph, table
from latentzoo.validation.calibration import Calibration
from latentzoo.validation.cross import CrossCheck
from latentzoo.validation.differences import Comparison
from latentzoo.validation.matrix import Matrix
from latentzoo.validation.report import Report

_FEW = 5


def _top(names: Any, values: np.ndarray, count: int = 8) -> str:
    """Return the names that have the largest values."""
    return " ".join(str(names[i]) for i in np.argsort(-values, kind="stable")[:count])


@singledispatch
def to_html(value: Any) -> str:
    """Return the HTML that a notebook shows.

    Examples
    --------
    >>> "&lt;b&gt;" in to_html(Corpus.from_tokens([["<b>"]]))
    True
    """
    return card(repr(value))


@to_html.register
def _(corpus: Corpus) -> str:
    head = corpus.take(range(min(len(corpus), _FEW)))
    words = np.split(head.words, head.offsets[1:-1])[: len(head)]
    texts = head.texts or [" ".join(str(corpus.vocabulary[i]) for i in x[:30]) for x in words]
    own = {"tokens": head.lengths, "text" if head.texts else "words": list(texts)}
    rows = pd.concat([pd.DataFrame(own, head.metadata.index), head.metadata], axis=1)
    known = {"commonest words": _top(corpus.vocabulary, np.bincount(corpus.words), 12)}
    if empty := int((corpus.lengths == 0).sum()):
        known["empty documents"] = f"{empty:,}"
    return card(repr(corpus), facts(known), table(rows.rename_axis("doc"), len(corpus)))


@to_html.register
def _(data: Sequences) -> str:
    index = None if data.index is None else data.index[:_FEW]
    rows = dataclasses.replace(data, values=data.values[:_FEW], index=index).to_pandas()
    rows = rows.set_axis(["value"], axis=1) if list(rows) == [0] else rows
    if data.states is not None:
        names = np.array([*data.state_names, None], object)
        rows.insert(rows.shape[1], "known state", names[data.states[:_FEW]], allow_duplicates=True)
    return card(repr(data), table(rows, data.num_steps))


@to_html.register
def _(data: Examples) -> str:
    known = {"features": ", ".join(map(str, data.features[:50]))}
    if data.labels is None:
        return card(repr(data), facts(known))
    counts = np.bincount(data.labels[data.labels >= 0], minlength=len(data.classes))
    rows = pd.DataFrame({"rows": counts}, pd.Index(data.classes, name="label"))
    return card(repr(data), facts(known), table(rows))


@to_html.register
def _(simulation: Simulation) -> str:
    known: dict[str, Any] = {"data": simulation.data}
    known |= {
        name: ", ".join(getattr(simulation, name)) or "none" for name in ("params", "latents")
    }
    return card(f"Simulation from {simulation.model or 'a fit'}", facts(known))


@to_html.register(Model)
def _(model: Model[Any]) -> str:
    summary, _, rest = (inspect.getdoc(type(model)) or "").partition("\n\n")
    story = rest.split("\n---")[0].rpartition("\n\n")[0] if "\n---" in rest else rest
    engines = [x.__name__ for x in get_args(Engine) if supports(model, x)]
    parts = paragraph(summary.replace("`", "")), facts({"engines": ", ".join(engines)})
    story = story.replace("::", ":").replace("`", "")
    return card(repr(model), *parts, folded("The model", story) if story else Markup(""))


@to_html.register
def _(fit: Fit) -> str:
    if isinstance(fit.engine, Given):
        return card(repr(fit), _results(fit))
    known, advice = facts_and_advice(fit)
    notes = map(paragraph, (advice, fit._note()))
    return card(repr(fit.model), facts(known), *notes, _results(fit))


@singledispatch
def _results(fit: Fit) -> Markup:
    return Markup("")


@_results.register
def _(fit: TopicTables) -> Markup:
    return table(fit.topics(8).dropna(axis=1, how="all").round(3), coloured=True)


@_results.register
def _(fit: StateFit) -> Markup:
    columns: dict[str, Any] = {}
    for name, values in fit.params.items():
        if values.dims[:1] != (fit.model.label,):
            continue
        if "symbol" in values.dims:
            symbols = values["symbol"].values
            columns["likeliest symbols"] = [_top(symbols, row) for row in values.values[:MOST_ROWS]]
        elif name == "transition":
            columns["stays"] = np.diagonal(values)
        elif values.size == len(values):
            columns[str(name)] = values.values.ravel()
        elif values.ndim == 2:
            features = values[values.dims[1]].values[:MOST_COLUMNS]
            columns |= {f"{name}[{x}]": values.values[:, n] for n, x in enumerate(features)}
    names = fit._state_names
    rows = pd.DataFrame({name: x[:MOST_ROWS] for name, x in columns.items()}, names[:MOST_ROWS])
    return table(rows, len(names), coloured=True)


@_results.register
def _(fit: MarkovFit) -> Markup:
    is_small = len(fit.model.states) ** (fit.model.order + 1) <= 10_000
    return table(fit.transition_matrix().round(3)) if is_small else Markup("")


@_results.register
def _(fit: ClassifierFit) -> Markup:
    best = fit.top_features(6).groupby("label", sort=False)["feature"]
    return table(best.agg(lambda x: ", ".join(map(str, x))).to_frame("strongest features"))


@to_html.register
def _(report: Report) -> str:
    rows, parts = report.table, [paragraph(report.reason)]
    if isinstance(report, Matrix):
        grid = report.grid()
        parts += [table(grid[n : n + MOST_ROWS]) for n in range(0, len(grid), MOST_ROWS)]
    elif isinstance(report, Comparison | Calibration) and len(rows):
        worry = rows.filter(["z_mean", "z_spread", "excess"]).abs().max(axis=1).to_numpy()
        rows = rows.iloc[np.argsort(-worry, kind="stable")[:_FEW]]
        parts += [paragraph(f"The worst of {len(worry):,} quantities:"), table(rows)]
    else:
        parts += [table(rows), *([table(report.engines)] if isinstance(report, CrossCheck) else [])]
    return card(f"Verdict: {report.verdict}", *parts)
