"""The commands' work on topic models."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import Scheduler, Seed, cluster, engine_options, option, with_options
from latentzoo.cli.fitting import fit_options
from latentzoo.cli.output import Destination, Json, print_report
from latentzoo.cli.reading import CorpusPath, read_documents, reading_options
from latentzoo.cli.words import word_options

Sharded = Annotated[
    bool,
    option("PATH is a quoted pattern, whose files stay on the workers of --scheduler.", "Run"),
]
Topics = Annotated[int, option("The number of topics.")]
Concentration = Annotated[float | None, option("Fix this concentration; by default it is sampled.")]


def lda(
    topics: Topics = 20,
    alpha: Concentration = None,
    eta: Annotated[float, option("The topics' concentration.")] = 0.01,
    seed_words: Annotated[
        list[str] | None, option("Words, parted by commas, that anchor the next topic; repeatable.")
    ] = None,
) -> Any:
    """Fit latent Dirichlet allocation. Ctrl-C saves what has been sampled."""
    seeds = [words.replace(",", " ").split() for words in seed_words or ()]
    return lz.LDA(topics, alpha=alpha, eta=eta, seed_words=seeds)


def hdp(
    max_topics: Annotated[int | None, option("Truncate it; by default Gibbs makes room.")] = None,
    alpha: Concentration = None,
    gamma: Concentration = None,
    eta: Concentration = None,
) -> Any:
    """Fit a hierarchical Dirichlet process, which finds the number of topics."""
    return lz.HDP(max_topics, alpha=alpha, gamma=gamma, eta=eta)


def plsa(topics: Topics = 20) -> Any:
    """Fit probabilistic latent semantic analysis, by tempered EM."""
    return lz.PLSA(topics)


def unigram() -> Any:
    """Fit one distribution to all the words, as a baseline."""
    return lz.Unigram()


def unigram_mixture(topics: Topics = 20) -> Any:
    """Fit a mixture of unigrams, which gives each document one topic."""
    return lz.UnigramMixture(topics)


def lsa(components: Annotated[int, option("The number of components.")] = 100) -> Any:
    """Fit latent semantic analysis: a truncated SVD of the TF-IDF matrix."""
    return lz.LSA(components)


def tfidf() -> Any:
    """Index a corpus by TF-IDF, for the command similar."""
    return lz.TFIDF()


_USUAL_SIZES = "5,10,20,40"
MODELS: dict[str, Callable[..., Any]] = {
    build.__name__.replace("_", "-"): build
    for build in (lda, hdp, plsa, unigram, unigram_mixture, lsa, tfidf)
}


def fit_command(build: Callable[..., Any]) -> Callable[..., None]:
    """Return the command that fits the model that `build` makes from its options."""

    def command(
        path: CorpusPath,
        shards: Sharded = False,
        *,
        model: Any,
        fit: Any,
        engine: Any,
        reading: Any,
        words: Any,
    ) -> None:
        read = partial(lz.read_shards if shards else lz.read_corpus, path, **reading, **words)
        fit(model, read if shards else read(), engine)

    command.__doc__ = build.__doc__
    return with_options(
        model=build,
        fit=fit_options,
        engine=engine_options,
        reading=reading_options,
        words=word_options,
    )(command)


@with_options(engine=engine_options, reading=reading_options, words=word_options)
def choose(
    path: CorpusPath,
    model: Annotated[
        list[str] | None, option("A model to try, lda by default; repeatable.")
    ] = None,
    topics: Annotated[str, option("Numbers of topics, such as 10,20,50 or 2-8.")] = _USUAL_SIZES,
    test_share: Annotated[float, option("The share of the documents to hold out.")] = 0.2,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    json: Json = False,
    *,
    engine: Any,
    reading: Any,
    words: Any,
) -> None:
    """Rank topic models, and numbers of topics, by held-out perplexity."""
    from latentzoo.data.checks import check_choice

    try:
        ranges = [[int(end) for end in part.split("-", 1)] for part in topics.split(",")]
    except ValueError:
        raise ValueError(f"--topics must look like 10,20,50 or 2-8, not {topics!r}") from None
    sizes = [size for ends in ranges for size in range(ends[0], min(ends[-1], 10**5) + 1)]
    for name in (names := [name.lower() for name in model or ["lda"]]):
        check_choice("--model", name, [name for name in MODELS if name not in ("lsa", "tfidf")])
    corpus, models = lz.read_corpus(path, **reading, **words), {n: MODELS[n]() for n in names}
    candidates = {
        name: (one, None if name == "unigram" else engine(one, corpus, strict=False))
        for name, one in models.items()
    }
    with cluster(scheduler) as client:
        options: Any = {"test_share": test_share, "seed": seed, "executor": client}
        if topics != _USUAL_SIZES or any(hasattr(one, "num_topics") for one in models.values()):
            options["num_topics"] = sizes
        print_report(lz.choose(candidates, corpus, **options), json)


@with_options(destination=Destination)
def similar(
    file: Annotated[Path, typer.Argument(help="A saved fit of a corpus.")],
    query: Annotated[str | None, typer.Argument(help="Text to find documents like.")] = None,
    doc: Annotated[str | None, option("Find documents like the one with this id.")] = None,
    word: Annotated[str | None, option("Find words like this one.")] = None,
    count: Annotated[int, option("The number of rows.")] = 10,
    scheduler: Scheduler = None,
    *,
    destination: Any,
) -> None:
    """Write, as CSV, the documents most like a query or document, or words most like a word."""
    fit = lz.load(file)
    if not isinstance(fit.outline, lz.Corpus):
        raise ValueError(f"similar is for fits of a corpus, not for {type(fit.model).__name__}")
    ids, words = (
        {str(name): name for name in x} for x in (fit.outline.ids, fit.outline.vocabulary)
    )
    tokens = (
        query
        if query is None or fit.outline.preparation
        else [words.get(w, w) for w in query.split()]
    )
    with cluster(scheduler) as client:
        fit = fit.on(client) if client and isinstance(fit, lz.ShardedFit) else fit
        table = fit.similar(tokens, count, doc=ids.get(doc, doc), word=words.get(word, word))  # type: ignore[arg-type]
    destination.write(table)


def predict(fit: Any, path: Path, seed: int, reading: dict[str, Any]) -> Any:
    """Return the topic proportions of the documents in a file."""
    if not hasattr(fit, "documents"):
        raise ValueError("a TF-IDF space has no topics to predict; use the command similar")
    return fit.documents(read_documents(fit.outline, path, reading), seed=seed)


def score(fit: Any, path: Path, seed: int, reading: dict[str, Any]) -> dict[str, float]:
    """Return the perplexity of the documents in a file, and the topics' coherence in them."""
    if not hasattr(fit, "topics"):
        raise ValueError("a TF-IDF space has nothing to score")
    corpus, scores = read_documents(fit.outline, path, reading), {}
    if hasattr(fit, "complete"):
        perplexity = fit.perplexity(corpus, seed=seed)
        scores = {"perplexity": float(perplexity), **vars(perplexity)}
    each = fit.coherence(corpus if corpus.texts is None else corpus.texts).mean()
    return scores | each.to_dict() | {"diversity": fit.diversity()}
