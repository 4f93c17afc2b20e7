"""The commands' work on classifiers and taggers."""

from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import Columns, Encoding, engine_options, given, option, with_options
from latentzoo.cli.fitting import fit_options
from latentzoo.cli.reading import refuse_unused, table_options, table_part

Tag = Annotated[
    str | None,
    option(
        "In CoNLL-U upos (default), xpos or deprel; else pos, chunk, ner or a number.", "Reading"
    ),
]
LabelColumn = Annotated[str, option("The column of labels.", "Reading")]
WeightColumn = Annotated[str | None, option("How many times each row counts.", "Reading")]
PriorScale = Annotated[float | None, option("The weights' prior standard deviation, or inf.")]

TAGGED_OPTIONS = ("format", "encoding")


def _read_rows(
    path: Path, columns: Any, table: Any, text: str | None, categories: Any = (), **roles: Any
) -> Any:
    """Return a table's features, then its columns that have each role."""
    from latentzoo.data.readers.series import read_columns

    wanted = [] if text is None else [text]
    # Unless strict, a column of measurements with a stray cell would quietly become categories.
    frame, chosen, found, _ = read_columns(
        path, columns or wanted, roles, as_text=[*wanted, *categories], strict=True, **table
    )
    features = frame[chosen] if text is None else frame[chosen[0]].fillna("").tolist()
    return features, *(frame[found[role]].to_numpy() if role in found else None for role in roles)


@with_options(fit=fit_options, engine=engine_options, table=table_options)
def fit_maxent(
    path: Annotated[Path, typer.Argument(help="A table with a row for each example.")],
    label_column: LabelColumn = "label",
    column: Columns = None,
    text_column: Annotated[
        str | None, option("Take the words of this column instead.", "Reading")
    ] = None,
    weight_column: WeightColumn = None,
    prior_scale: PriorScale = None,
    *,
    fit: Any,
    engine: Any,
    table: Any,
) -> None:
    """Fit a maximum-entropy classifier, by default to every other column."""
    if column and text_column:
        raise ValueError("give --column or --text-column, not both")
    model = lz.MaxEnt(**given(prior_scale=prior_scale))
    roles = {"label_column": label_column, "weight_column": weight_column}
    rows, labels, weights = _read_rows(path, column, table, text_column, **roles)
    fit(model, model.examples(rows, labels).weighted(weights), engine)


@with_options(fit=fit_options, engine=engine_options)
def fit_memm(
    path: Annotated[Path, typer.Argument(help="CoNLL-U, or a word and its tag on each line.")],
    normalise: Annotated[str, option("step, or sequence for a conditional random field.")] = "step",
    prior_scale: PriorScale = None,
    format: Annotated[str | None, option("conllu or columns.", "Reading")] = None,
    tag: Tag = None,
    encoding: Encoding = "utf-8-sig",
    *,
    fit: Any,
    engine: Any,
) -> None:
    """Fit a maximum-entropy Markov model to tagged sentences."""
    model = lz.MEMM(normalise=normalise, **given(prior_scale=prior_scale))
    fit(model, read_training(path, format, tag, encoding), engine)


def read_training(path: Path, format: str | None, tag: str | None, encoding: str) -> Any:
    """Read sentences in which every word has a tag."""
    data = lz.read_tagged(path, format=format, tag=tag, encoding=encoding)
    if data.states is None or data.states.min() < 0:
        step = 0 if data.states is None else data.states.argmin()
        number = data.offsets.searchsorted(step, "right")
        word = data.symbols[data.values[step, 0]]  # type: ignore[index]
        raise ValueError(f"{path}: {word!r} in sentence {number} has no tag")
    return data


def is_tagger(fit: Any) -> bool:
    """Tell whether a fit was made from tagged sentences."""
    if isinstance(fit.model, lz.HMM):
        return getattr(fit.model.emission, "open", False) and fit.outline.features is None
    return isinstance(fit.model, lz.MEMM)


def _rows_for(fit: Any, path: Path, reading: dict[str, Any], **roles: Any) -> Any:
    data = fit.outline
    used = [*table_options(), *["text_column"] * (data.kind == "corpus")]
    refuse_unused(reading, used, "this classifier")
    if data.kind == "corpus":
        text = reading["text_column"] or "text"
        return _read_rows(path, None, table_part(reading), text, **roles)
    if data.kind != "table":
        raise ValueError(f"this fit's features came from a {data.kind}, so not from CSV columns")
    columns = [*data.numbers, *data.categories]
    rows, *rest = _read_rows(path, columns, table_part(reading), None, data.categories, **roles)
    return rows.set_axis(columns, axis=1), *rest


def predict(fit: Any, path: Path, reading: dict[str, Any]) -> Any:
    """Return each row's label and probabilities, or each word's tag and its probability."""
    import numpy as np
    import pandas as pd

    if not is_tagger(fit):
        examples = fit.outline.encode(_rows_for(fit, path, reading)[0])
        table = pd.DataFrame(fit.predict_proba(examples), columns=fit.classes).add_prefix("label_")
        table.insert(0, "label", fit.classes[table.to_numpy().argmax(axis=1)])
        return table.rename_axis("row")
    refuse_unused(reading, TAGGED_OPTIONS, "a tagger")
    data = lz.read_tagged(path, format=reading["format"], encoding=reading["encoding"])
    tags, shares = np.concatenate(fit.predict(data)), np.concatenate(fit.predict_proba(data))
    own = fit.params.indexes[fit.model.labels.dim].get_indexer(tags)
    sentence = np.repeat(np.arange(len(data)), data.lengths)
    position = np.arange(data.num_steps) - data.offsets[sentence]
    index = pd.MultiIndex.from_arrays([sentence + 1, position + 1], names=["sentence", "position"])
    columns = {"word": np.asarray(data, object), "tag": tags}
    return pd.DataFrame(columns | {"probability": shares[np.arange(len(tags)), own]}, index)


def score(
    fit: Any, path: Path, reading: dict[str, Any], tag: str | None, **roles: Any
) -> dict[str, float]:
    """Return the accuracy on a labelled file, and for a classifier the cross entropy."""
    import numpy as np

    if not is_tagger(fit):
        rows, labels, weights = _rows_for(fit, path, reading, **roles)
        scores = {"accuracy": fit.accuracy(rows, labels, sample_weight=weights)}
        if unseen := int((~np.isin(labels.astype(str), fit.classes.astype(str))).sum()):
            return scores | {"unseen_labels": unseen}
        return scores | {"cross_entropy": fit.cross_entropy(rows, labels, sample_weight=weights)}
    refuse_unused(reading, TAGGED_OPTIONS, "a tagger")
    data = read_training(path, reading["format"], tag, reading["encoding"])
    truth, known = (
        np.array(data.state_names, str)[data.states],
        fit.params.indexes[fit.model.labels.dim],
    )
    if np.isin(truth, known.astype(str)).mean() < 0.5:
        raise ValueError(f"most tags in {path} are not the fit's, such as {known[0]!r}; set --tag")
    return {"accuracy": fit.accuracy(data), "num_tokens": len(truth)}
