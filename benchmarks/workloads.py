"""The cases of everything.py. Each yields steps: a name, our call, and the peer's call or None."""

import dataclasses
import functools
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
import synthetic
from common import ALPHA, ETA, token_lists

import latentzoo as lz
from latentzoo.validation.matrix import CASES as MODELS

Steps = Iterator[tuple[str, Callable[[], Any], Callable[[], Any] | None]]
SWEEPS, ITERATIONS = 50, 10


def _stored(fit: Any, folder: Path) -> Steps:
    yield "save", lambda: fit.save(folder / "fit.nc", overwrite=True), None
    yield "load", lambda: lz.load(folder / "fit.nc"), None
    yield "report", fit.report, None


def _as_texts(corpus: lz.Corpus, path: Path) -> None:
    letters = str.maketrans("0123456789", "bcdfgklmpq")
    texts = [f"x{' x'.join(words).translate(letters)}" for words in token_lists(corpus)]
    pd.DataFrame({"text": texts}).to_csv(path)


def _vectorise(path: Path) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(stop_words="english").fit_transform(pd.read_csv(path)["text"])


def lda(docs: int, length: int, words: int, size: int, folder: Path) -> Steps:
    """LDA by one chain, beside tomotopy with one worker and as many sweeps, in inference too."""
    corpus = synthetic.corpus(docs, length, words)
    test = corpus.encode(synthetic.corpus(max(2, docs // 20), length, words, seed=1))
    _as_texts(corpus, path := folder / "texts.csv")
    yield "read", lambda: lz.read_corpus(path), lambda: _vectorise(path)

    model, kept = lz.LDA(size, alpha=ALPHA, eta=ETA), {}
    engine = lz.Gibbs(warmup=SWEEPS - 10, draws=10, chains=1)

    def train() -> None:
        kept["peer"] = peers.tomotopy_model(corpus, size, seed=0)
        kept["peer"].train(SWEEPS, workers=1)

    def infer(lists: list[list[str]]) -> Any:
        return kept["peer"].infer(list(map(kept["peer"].make_doc, lists)), 60, workers=1)

    yield "fit", lambda: kept.update(fit=model.fit(corpus, engine, seed=0)), train
    fit, lists, one = kept["fit"], token_lists(test), test.take([int(test.lengths.argmax())])
    yield "transform", lambda: fit.transform(test), lambda: infer(lists)
    yield "transform one", lambda: fit.transform(one), functools.partial(infer, token_lists(one))
    yield "perplexity", lambda: fit.perplexity(test), None
    yield "top_words", fit.top_words, None
    yield "to_arviz", fit.to_arviz, None
    yield from _stored(fit, folder)


def other_topics(docs: int, folder: Path) -> Steps:
    """The other models of a corpus."""
    from sklearn import decomposition, feature_extraction, linear_model

    corpus = synthetic.corpus(docs, 200, 10_000)
    counts, labels = corpus.to_matrix().astype(float), corpus.words[corpus.offsets[:-1]] % 5
    gibbs, em = (
        lz.Gibbs(warmup=SWEEPS - 10, draws=10, chains=1),
        lz.EM(restarts=1, max_iterations=ITERATIONS),
    )
    nmf = decomposition.NMF(20, init="random", solver="mu", beta_loss=1, max_iter=ITERATIONS, tol=0)
    svd, tfidf = (
        decomposition.TruncatedSVD(20, algorithm="arpack"),
        feature_extraction.text.TfidfTransformer(),
    )
    regression = linear_model.LogisticRegression(max_iter=1000)
    for name, model, engine, peer in [
        ("HDP", lz.HDP(), gibbs, None),
        ("LDA, partial", lz.LDA(20), dataclasses.replace(gibbs, method="partial"), None),
        ("LDA, VI", lz.LDA(20), lz.VI(backend="jax", max_steps=ITERATIONS), None),
        ("PLSA", lz.PLSA(20), em, lambda: nmf.fit(counts)),
        ("UnigramMixture", lz.UnigramMixture(20), gibbs, None),
        ("Unigram", lz.Unigram(), None, None),
        ("TFIDF", lz.TFIDF(), None, lambda: tfidf.fit_transform(counts)),
        ("LSA", lz.LSA(20), None, lambda: svd.fit_transform(tfidf.fit_transform(counts))),
    ]:
        yield f"fit {name}", functools.partial(model.fit, corpus, engine, seed=0), peer
    yield (
        "fit MaxEnt",
        lambda: lz.MaxEnt().fit(corpus, y=labels),
        lambda: regression.fit(counts, labels),
    )


def hmm(count: int, length: int, features: int, folder: Path) -> Steps:
    """A Gaussian HMM with four states, beside hmmlearn's faster implementation; and the mixture."""
    from hmmlearn.hmm import GaussianHMM
    from sklearn.mixture import GaussianMixture

    rng, lengths, kept = np.random.default_rng(0), [length] * count, {}
    states = np.cumsum(rng.random(count * length) < 0.1) % 4
    values = rng.normal(size=(len(states), features)) + rng.normal(0, 2, (4, features))[states]
    data = values if count == 1 else np.split(values, count)
    model = lz.HMM(4, lz.Gaussian(covariance="diagonal"))
    engine = lz.EM(restarts=1, max_iterations=ITERATIONS, tolerance=0)
    peer = GaussianHMM(4, n_iter=ITERATIONS, tol=-np.inf, implementation="scaling", random_state=0)
    yield (
        "fit",
        lambda: kept.update(fit=model.fit(data, engine, seed=0)),
        lambda: peer.fit(values, lengths),
    )
    fit = kept["fit"]
    for ours, theirs in [("score", "score"), ("decode", "predict"), ("smooth", "predict_proba")]:
        call = functools.partial(getattr(peer, theirs), values, lengths)
        yield ours, functools.partial(getattr(fit, ours), data), call
    gibbs = lz.Gibbs(warmup=10, draws=10, chains=1)
    yield "fit, Gibbs", lambda: model.fit(data, gibbs, init=fit, seed=0), None
    mixture = lz.GaussianMixture(4, covariance="diagonal")
    theirs = GaussianMixture(4, covariance_type="diag", max_iter=ITERATIONS, tol=0, random_state=0)
    yield "fit mixture", lambda: mixture.fit(values, engine, seed=0), lambda: theirs.fit(values)
    symbols = states if count == 1 else np.split(states, count)
    yield "fit MarkovChain", lambda: lz.MarkovChain().fit(symbols, seed=0), None
    yield from _stored(fit, folder)


def engines(kind: Any, folder: Path) -> Steps:
    """Every engine of a model on its checking case: 200 sweeps of one chain, or 200 steps of VI."""
    model, simulation = kind.checking_case(0)
    short, fits = {"warmup": 100, "draws": 100, "thin": 1, "chains": 1, "max_steps": 200}, {}
    for name, engine in model.checking_engines().items():
        own = dataclasses.replace(engine, **{k: x for k, x in short.items() if hasattr(engine, k)})
        yield (
            name,
            lambda n=name, e=own: fits.update({n: model.fit(simulation.data, e, seed=0)}),
            None,
        )
    yield "compare", lambda: lz.compare(*list(fits.values())[:2]), None


def commands(docs: int, folder: Path) -> Steps:
    """The command line. Every call is a new process, so "warm" has only what is cached on disk."""
    _as_texts(synthetic.corpus(docs, 200, 10_000), folder / "texts.csv")
    pd.DataFrame({"count": np.random.default_rng(0).poisson(5, docs)}).to_csv(folder / "counts.csv")
    for line in [
        "--help",
        f"fit lda texts.csv --warmup {SWEEPS - 10} --draws 10 --chains 1 --out lda.nc --overwrite",
        "show lda.nc",
        "predict lda.nc texts.csv",
        "score lda.nc texts.csv",
        "report lda.nc --out lda.html --overwrite",
        "fit hmm counts.csv --column count --emission poisson --out hmm.nc --overwrite",
        "predict hmm.nc counts.csv",
    ]:
        command = [Path(sys.executable).with_name("latentzoo"), *line.split()]
        run = functools.partial(
            subprocess.run, command, cwd=folder, check=True, capture_output=True
        )
        yield " ".join(line.split()[:2]), run, None


def _cases(function: Callable[..., Steps], shapes: dict[str, tuple[Any, ...]]) -> dict[str, Any]:
    prefix = function.__name__.replace("_", " ")
    return {f"{prefix}, {name}": functools.partial(function, *x) for name, x in shapes.items()}


CASES = {
    **_cases(
        lda,
        {
            "tiny": (100, 50, 500, 5),
            "usual": (2000, 200, 10_000, 50),
            "ten times": (20_000, 200, 10_000, 50),
            "five-word documents": (50_000, 5, 10_000, 50),
            "twenty books": (20, 100_000, 10_000, 50),
            "200,000 words": (5000, 200, 200_000, 50),
            "K=2": (2000, 200, 10_000, 2),
            "K=1,000": (2000, 200, 10_000, 1000),
        },
    ),
    **_cases(other_topics, {"tiny": (100,), "usual": (2000,), "ten times": (20_000,)}),
    **_cases(
        hmm,
        {
            "tiny": (1, 100, 1),
            "usual": (1, 100_000, 1),
            "ten times": (1, 1_000_000, 1),
            "three-step sequences": (100_000, 3, 1),
            "50 features": (1, 100_000, 50),
        },
    ),
    **_cases(commands, {"tiny": (100,), "usual": (2000,)}),
    **_cases(engines, {name: (next(iter(kinds.values())),) for name, kinds in MODELS.items()}),
}
