"""The commands' work on topic models."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import (
    Chains,
    Draws,
    Encoding,
    Out,
    Seed,
    Thin,
    Warmup,
    check_out,
    finish,
    given,
    option,
)

CorpusPath = Annotated[
    Path, typer.Argument(help="A folder of text files, or a lines, CSV, JSON Lines or LDA-C file.")
]
Format = Annotated[str | None, option("folder, lines, csv, jsonl or ldac.", "Reading")]
TextColumn = Annotated[str, option("The column or key that holds the text.", "Reading")]
IdColumn = Annotated[str | None, option("The column or key that labels documents.", "Reading")]
Vocabulary = Annotated[Path | None, option("The word list of an LDA-C file.", "Reading")]


def fit_lda(
    path: CorpusPath,
    out: Out,
    topics: Annotated[int, option("The number of topics.")] = 20,
    alpha: Annotated[float | None, option("Fix alpha; by default it is sampled.")] = None,
    eta: Annotated[float, option("The topics' concentration.")] = 0.01,
    seed: Seed = 0,
    draws: Draws = None,
    warmup: Warmup = None,
    thin: Thin = None,
    chains: Chains = None,
    format: Format = None,
    text_column: TextColumn = "text",
    id_column: IdColumn = None,
    vocabulary: Vocabulary = None,
    encoding: Encoding = "utf-8-sig",
    language: Annotated[str | None, option("en, the default.", "Words")] = None,
    stemmer: Annotated[str | None, option("porter or snowball.", "Words")] = None,
    stop_words: Annotated[Path | None, option("A file to replace the stop list.", "Words")] = None,
    min_df: Annotated[int | None, option("Drop words in fewer documents.", "Words")] = None,
    max_df: Annotated[float | None, option("Drop words in a larger share.", "Words")] = None,
    max_words: Annotated[int | None, option("Keep only the commonest words.", "Words")] = None,
) -> None:
    """Fit latent Dirichlet allocation by Gibbs sampling. Ctrl-C saves what has been sampled."""
    model = lz.LDA(topics, alpha=alpha, eta=eta)
    check_out(out)
    preparation = given(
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
    sampling = given(draws=draws, warmup=warmup, thin=thin, chains=chains)
    fit = model.fit(corpus, replace(model.default_engine(corpus), **sampling), seed=seed)
    finish(fit, out, show)


def show(fit: Any, num_words: int = 10) -> None:
    """Print a fit's topics."""
    rows = fit.topics(num_words).itertuples()
    print(f"{fit!r}\n\ntopic  weight  stability  words")
    for topic, weight, stability, words in rows:
        shown = f"{stability:.2f}" if len(fit.chains) > 1 else "-"
        print(f"{topic:5}  {weight:6.1%}  {shown:>9}  {words}")


def predict(fit: Any, path: Path, seed: int, **reading: Any) -> Any:
    """Return the topic proportions of the documents in a file."""
    corpus = fit.data.encode(lz.read_corpus(path, **reading))
    table = fit.transform(corpus, seed=seed).add_prefix("topic_")
    return table.assign(num_tokens=corpus.lengths, num_unknown=corpus.num_unknown)
