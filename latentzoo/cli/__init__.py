"""The ``latentzoo`` command. Results go to standard output, progress to standard error."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli import check, demo, labels, report, sequences, topics
from latentzoo.cli.common import Seed, option, with_options, write_csv
from latentzoo.cli.reading import column_options, read_like, reading_options

app = typer.Typer(
    help="Fit topic and sequence models, and check that their samplers are right.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
fit_app = typer.Typer(help="Fit a model to a file and save the fit.", no_args_is_help=True)
app.add_typer(fit_app, name="fit")

for command in (demo.demo, check.check, topics.choose, topics.similar, report.report):
    app.command()(command)
for name, build in topics.MODELS.items():
    fit_app.command(name)(topics.fit_command(build))
fit_app.command("hmm")(sequences.fit_hmm)
fit_app.command("hdp-hmm")(sequences.fit_hdp_hmm)
fit_app.command("markov-chain")(sequences.fit_markov_chain)
fit_app.command("gaussian-mixture")(sequences.fit_gaussian_mixture)
fit_app.command("maxent")(labels.fit_maxent)
fit_app.command("memm")(labels.fit_memm)

FitPath = Annotated[Path, typer.Argument(help="A saved fit.")]
DataPath = Annotated[Path, typer.Argument(help="New data, in a form that fit reads.")]


@app.command()
def show(file: FitPath, words: Annotated[int, option("Words or features to a line.")] = 10) -> None:
    """Print a saved fit's topics or parameters, and whether to trust them."""
    fit = lz.load(file)
    if isinstance(fit.data, lz.Corpus):
        topics.show(fit, words)
    elif isinstance(fit.data, lz.Examples):
        labels.show(fit, words)
    else:
        sequences.show(fit)


@app.command()
@with_options(reading=reading_options, columns=column_options)
def predict(
    file: FitPath,
    path: DataPath,
    out: Annotated[Path | None, option("Write the CSV here instead of printing it.")] = None,
    steps: Annotated[int | None, option("Forecast this many steps of each sequence.")] = None,
    seed: Seed = 0,
    *,
    reading: Any,
    columns: Any,
) -> None:
    """Write new data's topic proportions, states, labels or forecasts as CSV."""
    from latentzoo.inference.storage import stamp_of as is_saved_fit

    if out is not None and out.is_file() and (out.samefile(path) or is_saved_fit(out)):
        raise ValueError(f"--out would overwrite {out}, which is the input or a saved fit")
    fit = lz.load(file)
    if steps is not None and (not hasattr(fit, "forecast") or labels.is_tagger(fit)):
        raise ValueError(
            f"--steps is for models of series, not for this {type(fit.model).__name__}"
        )
    if isinstance(fit.data, lz.Corpus):
        table = topics.predict(fit, path, seed, reading)
    elif isinstance(fit.data, lz.Examples) or labels.is_tagger(fit):
        table = labels.predict(fit, path, reading)
    else:
        table = sequences.predict(fit, read_like(fit.data, path, columns), steps)
    write_csv(table, out)


@app.command()
@with_options(reading=reading_options, columns=column_options)
def score(
    file: FitPath,
    path: DataPath,
    seed: Seed = 0,
    tag: labels.Tag = "upos",
    label_column: labels.LabelColumn = "label",
    weight_column: labels.WeightColumn = None,
    *,
    reading: Any,
    columns: Any,
) -> None:
    """Print new data's perplexity, log predictive density, or accuracy."""
    fit = lz.load(file)
    if isinstance(fit.data, lz.Corpus):
        scores = topics.score(fit, path, seed, reading)
    elif isinstance(fit.data, lz.Examples) or labels.is_tagger(fit):
        roles = {"label_column": label_column, "weight_column": weight_column}
        scores = labels.score(fit, path, reading, tag, **roles)
    else:
        scores = {"score": fit.score(read_like(fit.data, path, columns))}
    for name, value in scores.items():
        print(f"{name}: {value:.8g}")


def main() -> None:
    """Run the command line, reporting a user's mistake in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"latentzoo: {error}")
