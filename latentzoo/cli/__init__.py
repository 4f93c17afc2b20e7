"""The ``latentzoo`` command. Results go to standard output, progress to standard error."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

import latentzoo as lz
from latentzoo.cli import demo, sequences, topics
from latentzoo.cli.common import Encoding, Seed, option, write_csv

app = typer.Typer(
    help="Fit topic and sequence models, and check that their samplers are right.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
fit_app = typer.Typer(help="Fit a model to a file and save the fit.", no_args_is_help=True)
app.add_typer(fit_app, name="fit")

app.command()(demo.demo)
fit_app.command("lda")(topics.fit_lda)
fit_app.command("hmm")(sequences.fit_hmm)
fit_app.command("markov-chain")(sequences.fit_markov_chain)
fit_app.command("gaussian-mixture")(sequences.fit_gaussian_mixture)

FitPath = Annotated[Path, typer.Argument(help="A saved fit.")]


@app.command()
def show(file: FitPath, words: Annotated[int, option("Words to show a topic.")] = 10) -> None:
    """Print a saved fit's topics or parameters, and whether to trust them."""
    fit = lz.load(file)
    if isinstance(fit.data, lz.Corpus):
        topics.show(fit, words)
    else:
        sequences.show(fit)


@app.command()
def predict(
    file: FitPath,
    path: Annotated[Path, typer.Argument(help="New data, in a form that fit reads.")],
    out: Annotated[Path | None, option("Write the CSV here instead of printing it.")] = None,
    steps: Annotated[int | None, option("Forecast this many steps of each sequence.")] = None,
    seed: Seed = 0,
    format: topics.Format = None,
    text_column: topics.TextColumn = "text",
    id_column: topics.IdColumn = None,
    vocabulary: topics.Vocabulary = None,
    column: sequences.Columns = None,
    sequence_column: sequences.SequenceColumn = None,
    time_column: sequences.TimeColumn = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Write new data's topic proportions, states, components or forecasts as CSV."""
    from latentzoo.inference.storage import is_saved_fit

    if out is not None and out.is_file() and (out.samefile(path) or is_saved_fit(out)):
        raise ValueError(f"--out would overwrite {out}, which is the input or a saved fit")
    fit = lz.load(file)
    if steps is not None and not hasattr(fit, "forecast"):
        raise ValueError(f"--steps is for sequence models, not for {type(fit.model).__name__}")
    if isinstance(fit.data, lz.Corpus):
        reading = {"text_column": text_column, "id_column": id_column, "vocabulary": vocabulary}
        table = topics.predict(fit, path, seed, format=format, encoding=encoding, **reading)
    else:
        table = sequences.predict(fit, path, steps, column, sequence_column, time_column, encoding)
    write_csv(table, out)


def main() -> None:
    """Run the command line, reporting a user's mistake in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"latentzoo: {error}")
