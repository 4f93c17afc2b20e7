"""The ``latentzoo`` command. Results go to standard output, progress to standard error."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz

app = typer.Typer(
    help="Fit topic models, and check that their samplers are right.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
fit_app = typer.Typer(help="Fit a model to a corpus and save the fit.", no_args_is_help=True)
app.add_typer(fit_app, name="fit")

_INTERRUPTED = 130


def _option(help: str, panel: str | None = None) -> Any:
    return typer.Option(help=help, rich_help_panel=panel)


CorpusPath = Annotated[
    Path, typer.Argument(help="A folder of text files, or a lines, CSV, JSON Lines or LDA-C file.")
]
FitPath = Annotated[Path, typer.Argument(help="A saved fit.")]
Format = Annotated[str | None, _option("folder, lines, csv, jsonl or ldac.", "Reading")]
TextColumn = Annotated[str, _option("The column or key that holds the text.", "Reading")]
IdColumn = Annotated[str | None, _option("The column or key that labels documents.", "Reading")]
Vocabulary = Annotated[Path | None, _option("The word list of an LDA-C file.", "Reading")]
Encoding = Annotated[str, _option("The text encoding.", "Reading")]
Seed = Annotated[int, _option("The same seed gives the same result.")]


@app.command()
def demo(seed: Seed = 0) -> None:
    """Draw a corpus from LDA, fit it by Gibbs and by NUTS, and check that they agree."""
    model, simulation = lz.LDA(3, alpha=0.5, eta=0.5).checking_case(seed)
    print(f"Drew {simulation.data!r} from {model!r}.")
    fits = {
        "Gibbs": model.fit(simulation.data, lz.Gibbs(thin=10), seed=seed),
        "NUTS": model.fit(simulation.data, lz.NUTS(), seed=seed),
    }
    recoveries = {name: lz.recover(fit, simulation) for name, fit in fits.items()}
    true_topics = simulation.params["topic_word"]
    print("\nThe most probable words of each topic:")
    for topic in true_topics["topic"].values:
        print(f"\ntopic {topic}  truth  {_top_words(true_topics[topic])}")
        for name, fit in fits.items():
            found = recoveries[name].matches.tolist().index(topic)
            print(f"{'':9}{name:7}{_top_words(fit.params['topic_word'][found])}")
    for name, recovery in recoveries.items():
        print(f"\n{name}: {recovery.reason}", end="")
    comparison = lz.compare(fits["Gibbs"], fits["NUTS"])
    print(f"\n\nGibbs in JAX against NUTS in NumPyro.\n{comparison!r}")
    if comparison.verdict != "agree":
        raise typer.Exit(1)


def _top_words(topic: Any) -> str:
    return "  ".join(f"w{word:02} {p:.2f}" for word, p in topic.to_series().nlargest(6).items())


@fit_app.command("lda")
def fit_lda(
    path: CorpusPath,
    out: Annotated[Path, _option("Where to save the fit, as netCDF.")],
    topics: Annotated[int, _option("The number of topics.")] = 20,
    alpha: Annotated[float | None, _option("Fix alpha; by default it is sampled.")] = None,
    eta: Annotated[float, _option("The topics' concentration.")] = 0.01,
    seed: Seed = 0,
    draws: Annotated[int | None, _option("Draws a chain; 1000 by default.", "Sampling")] = None,
    warmup: Annotated[int | None, _option("Sweeps of warm-up; 500 by default.", "Sampling")] = None,
    thin: Annotated[int | None, _option("Sweeps a draw.", "Sampling")] = None,
    chains: Annotated[int | None, _option("4 by default.", "Sampling")] = None,
    format: Format = None,
    text_column: TextColumn = "text",
    id_column: IdColumn = None,
    vocabulary: Vocabulary = None,
    encoding: Encoding = "utf-8-sig",
    language: Annotated[str | None, _option("en, the default.", "Words")] = None,
    stemmer: Annotated[str | None, _option("porter or snowball.", "Words")] = None,
    stop_words: Annotated[Path | None, _option("A file to replace the stop list.", "Words")] = None,
    min_df: Annotated[int | None, _option("Drop words in fewer documents.", "Words")] = None,
    max_df: Annotated[float | None, _option("Drop words in a larger share.", "Words")] = None,
    max_words: Annotated[int | None, _option("Keep only the commonest words.", "Words")] = None,
) -> None:
    """Fit latent Dirichlet allocation by Gibbs sampling. Ctrl-C saves what has been sampled."""
    from dataclasses import replace

    from latentzoo.inference.storage import check_writable, is_saved_fit

    model = lz.LDA(topics, alpha=alpha, eta=eta)
    target = check_writable(out)
    if target.exists() and target.stat().st_size and not is_saved_fit(target):
        raise ValueError(f"{out} exists and is not a saved fit; choose another --out")
    preparation = _given(
        language=language,
        stemmer=stemmer,
        stop_words=stop_words and stop_words.read_text("utf-8-sig").split(),
        min_df=min_df,
        max_df=max_df,
        max_words=max_words,
    )
    corpus = lz.read_corpus(
        path,
        format=format,
        text_column=text_column,
        id_column=id_column,
        vocabulary=vocabulary,
        encoding=encoding,
        **preparation,
    )
    sampling = _given(draws=draws, warmup=warmup, thin=thin, chains=chains)
    fit = model.fit(corpus, replace(model.default_engine(corpus), **sampling), seed=seed)
    fit.save(out)
    _print_fit(fit, 10)
    if fit.ended == "interrupted":
        raise typer.Exit(_INTERRUPTED)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@app.command()
def show(file: FitPath, words: Annotated[int, _option("Words to show a topic.")] = 10) -> None:
    """Print a saved fit's topics, and whether to trust them."""
    _print_fit(lz.load(file), words)


def _print_fit(fit: Any, num_words: int) -> None:
    rows = fit.topics(num_words).itertuples()
    print(f"{fit!r}\n\ntopic  weight  stability  words")
    for topic, weight, stability, words in rows:
        shown = f"{stability:.2f}" if len(fit.chains) > 1 else "-"
        print(f"{topic:5}  {weight:6.1%}  {shown:>9}  {words}")


@app.command()
def predict(
    file: FitPath,
    path: CorpusPath,
    out: Annotated[Path | None, _option("Write the CSV here instead of printing it.")] = None,
    seed: Seed = 0,
    format: Format = None,
    text_column: TextColumn = "text",
    id_column: IdColumn = None,
    vocabulary: Vocabulary = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Write the topic proportions of new documents as CSV."""
    from latentzoo.inference.storage import is_saved_fit

    if out is not None and out.is_file() and (out.samefile(path) or is_saved_fit(out)):
        raise ValueError(f"--out would overwrite {out}, which is the input or a saved fit")
    fit = lz.load(file)
    corpus = fit.data.encode(
        lz.read_corpus(
            path,
            format=format,
            text_column=text_column,
            id_column=id_column,
            vocabulary=vocabulary,
            encoding=encoding,
        )
    )
    table = fit.transform(corpus, seed=seed).add_prefix("topic_")
    table = table.assign(num_tokens=corpus.lengths, num_unknown=corpus.num_unknown)
    table.rename(index=_as_text).to_csv(out or sys.stdout, float_format="%.6g")


def _as_text(label: Any) -> Any:
    """Keep a spreadsheet from running a document id as a formula."""
    risky = isinstance(label, str) and label.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{label}" if risky else label


def main() -> None:
    """Run the command line, reporting a user's mistake in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"latentzoo: {error}")
