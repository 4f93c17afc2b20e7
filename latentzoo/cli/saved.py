"""The commands that take a saved fit of any model."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli import labels, sequences, topics
from latentzoo.cli.common import FitPath, Seed, given, option, with_options
from latentzoo.cli.output import Destination, Json, Overwrite, as_json, check_out
from latentzoo.cli.reading import column_options, read_like, reading_options, refuse_unused
from latentzoo.cli.showing import print_fit

DataPath = Annotated[Path, typer.Argument(help="New data, in a form that fit reads.")]
Words = Annotated[int, option("Words or features for each topic or label.")]


def show(file: FitPath, words: Words = 10, json: Json = False) -> None:
    """Print a saved fit's topics or parameters, and whether to trust them."""
    print_fit(lz.load(file), json, words)


def _refuse_other_families(fit: Any, reading: dict[str, Any], columns: dict[str, Any]) -> None:
    """Refuse the options for reading documents if the fit is of series, and the other way round."""
    is_series = not (isinstance(fit.outline, lz.Corpus | lz.Examples) or labels.is_tagger(fit))
    own, other = (columns, reading) if is_series else (reading, columns)
    refuse_unused(other, own, f"this {type(fit.model).__name__}")


@with_options(destination=Destination, reading=reading_options, columns=column_options)
def predict(
    file: FitPath,
    path: DataPath,
    steps: Annotated[int | None, option("Forecast this many steps of each sequence.")] = None,
    seed: Seed = 0,
    *,
    destination: Any,
    reading: Any,
    columns: Any,
) -> None:
    """Write new data's topic proportions, states, labels or forecasts as CSV."""
    fit = lz.load(file)
    _refuse_other_families(fit, reading, columns)
    if steps is not None and (not hasattr(fit, "forecast") or labels.is_tagger(fit)):
        raise ValueError(
            f"--steps is for models of series, not for this {type(fit.model).__name__}"
        )
    if isinstance(fit.outline, lz.Corpus):
        table = topics.predict(fit, path, seed, reading)
    elif isinstance(fit.outline, lz.Examples) or labels.is_tagger(fit):
        table = labels.predict(fit, path, reading)
    else:
        table = sequences.predict(fit, read_like(fit.outline, path, columns), steps)
    destination.write(table)


@with_options(reading=reading_options, columns=column_options)
def score(
    file: FitPath,
    path: DataPath,
    seed: Seed = 0,
    tag: labels.Tag = None,
    label_column: labels.LabelColumn = "label",
    weight_column: labels.WeightColumn = None,
    json: Json = False,
    *,
    reading: Any,
    columns: Any,
) -> None:
    """Print new data's perplexity, log predictive density, or accuracy."""
    fit = lz.load(file)
    _refuse_other_families(fit, reading, columns)
    if tag is not None and not labels.is_tagger(fit):
        raise ValueError("--tag applies only to tagged sentences")
    if not isinstance(fit.outline, lz.Examples) and (weight_column or label_column != "label"):
        raise ValueError("--label-column and --weight-column apply only to a classifier")
    if isinstance(fit.outline, lz.Corpus):
        scores = topics.score(fit, path, seed, reading)
    elif isinstance(fit.outline, lz.Examples) or labels.is_tagger(fit):
        roles = {"label_column": label_column, "weight_column": weight_column}
        scores = labels.score(fit, path, reading, tag, **roles)
    else:
        scores = {"score": fit.score(read_like(fit.outline, path, columns))}
    print(as_json(scores) if json else "\n".join(f"{k}: {x:.8g}" for k, x in scores.items()))


@with_options(destination=Destination)
def export(
    file: FitPath,
    table: Annotated[
        str,
        typer.Argument(
            help="top-words, topics, documents, top-features, a parameter's name, or for JSON "
            "pyldavis. By default the first of these that the fit has.",
        ),
    ] = "",
    words: Words = 10,
    prob: Annotated[float | None, option("The mass of the credible intervals.")] = None,
    *,
    destination: Any,
) -> None:
    """Write one of a saved fit's tables as CSV."""
    from latentzoo.data.checks import check_choice

    fit, mass = lz.load(file), given(prob=prob)
    verbs: dict[str, Any] = {
        "top-words": ("top_words", [words], mass),
        "topics": ("topics", [words], {}),
        "documents": ("documents", [], {}),
        "top-features": ("top_features", [words], mass),
        **{name: ("tidy", [name], mass) for name in fit.params},
        "pyldavis": ("to_pyldavis", [], {}),
    }
    tables = {
        name: partial(getattr(fit, verb), *arguments, **options)
        for name, (verb, arguments, options) in verbs.items()
        if hasattr(fit, verb)
    }
    check_choice("TABLE", name := table or next(iter(tables)), tables)
    destination.write(tables[name](), every_digit=True)


def share(
    context: typer.Context,
    file: FitPath,
    out: Annotated[Path, option("Where to save the copy.")],
    overwrite: Overwrite = False,
) -> None:
    """Copy a saved fit without its documents or observations."""
    check_out(out, overwrite, context)
    lz.load(file).save(out, data=False, overwrite=overwrite)
