"""The cases of everything.py. Each yields steps: a name, our call, and any peers' calls."""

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
from latentzoo.kernels.threads import num_cores
from latentzoo.validation.matrix import CASES as MODELS

Steps = Iterator[tuple[Any, ...]]
SWEEPS, ITERATIONS = 50, 10


def _results(fit: Any, folder: Path, **peer: Callable[[], Any]) -> Steps:
    """The verbs that need no new data, each with the peer's of that name if there is one."""
    path = folder / "fit.nc"
    for name, call in {
        "top_words": getattr(fit, "top_words", None),
        "to_arviz": fit.to_arviz,
        "save": lambda: fit.save(path, overwrite=True),
        "load": lambda: lz.load(path),
        "report": fit.report,
    }.items():
        if call:
            yield name, call, *([peer[name]] if name in peer else [])


def _as_texts(corpus: lz.Corpus, path: Path) -> None:
    letters = str.maketrans("0123456789", "bcdfgklmpq")
    texts = [f"x{' x'.join(words).translate(letters)}" for words in token_lists(corpus)]
    pd.DataFrame({"text": texts}).to_csv(path)


def _vectorise(path: Path) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(stop_words="english").fit_transform(pd.read_csv(path)["text"])


def lda(docs: int, length: int, words: int, size: int, folder: Path) -> Steps:
    """LDA by one chain, beside the peers with one worker and as many sweeps, in inference too."""
    corpus = synthetic.corpus(docs, length, words)
    test = corpus.encode(synthetic.corpus(max(2, docs // 20), length, words, seed=1))
    _as_texts(corpus, path := folder / "texts.csv")
    yield "read", lambda: lz.read_corpus(path), lambda: _vectorise(path)

    model, kept = lz.LDA(size, alpha=ALPHA, eta=ETA), {}
    engine = lz.Gibbs(warmup=SWEEPS - 30, draws=10, thin=3, chains=1, blocks=1)  # with no search

    def train() -> None:
        kept["peer"] = peers.tomotopy_model(corpus, size, seed=0)
        kept["peer"].train(SWEEPS, workers=1)

    def infer(documents: lz.Corpus) -> list[Callable[[], Any]]:
        def call(workers: int, lists: list[list[str]]) -> Any:
            return kept["peer"].infer(list(map(kept["peer"].make_doc, lists)), 60, workers=workers)

        return [functools.partial(call, n, token_lists(documents)) for n in (1, num_cores())]

    def train_topica() -> Any:
        return peers.topica_windows(corpus, size, SWEEPS // 2, [SWEEPS // 2])

    trainers = [train, train_topica] if size >= 500 else [train]
    yield "fit", lambda: kept.update(fit=model.fit(corpus, engine, seed=0)), *trainers
    fit, one, saved = kept["fit"], test.take([int(test.lengths.argmax())]), str(folder / "peer")
    yield "transform", lambda: fit.transform(test), *infer(test)
    yield "transform one", lambda: fit.transform(one), *infer(one)
    yield "perplexity", lambda: fit.perplexity(test)
    yield from _results(
        fit,
        folder,
        top_words=lambda: [kept["peer"].get_topic_words(topic) for topic in range(size)],
        save=lambda: kept["peer"].save(saved),
        load=lambda: type(kept["peer"]).load(saved),
    )


def other_topics(docs: int, folder: Path) -> Steps:
    """Fits of the other models of a corpus."""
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
    for name, model, engine, *peer in [
        ("HDP", lz.HDP(), gibbs),
        ("LDA, partial", lz.LDA(20), dataclasses.replace(gibbs, method="partial")),
        ("LDA, VI", lz.LDA(20), lz.VI(backend="jax", max_steps=ITERATIONS)),
        ("PLSA", lz.PLSA(20), em, lambda: nmf.fit(counts)),
        ("UnigramMixture", lz.UnigramMixture(20), gibbs),
        ("Unigram", lz.Unigram(), None),
        ("TFIDF", lz.TFIDF(), None, lambda: tfidf.fit_transform(counts)),
        ("LSA", lz.LSA(20), None, lambda: svd.fit_transform(tfidf.fit_transform(counts))),
    ]:
        yield name, functools.partial(model.fit, corpus, engine, seed=0), *peer
    yield (
        "MaxEnt",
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
    yield "fit, Gibbs", lambda: model.fit(data, gibbs, init=fit, seed=0)
    mixture = lz.GaussianMixture(4, covariance="diagonal")
    theirs = GaussianMixture(4, covariance_type="diag", max_iter=ITERATIONS, tol=0, random_state=0)
    yield "fit mixture", lambda: mixture.fit(values, engine, seed=0), lambda: theirs.fit(values)
    symbols = states if count == 1 else np.split(states, count)
    yield "fit MarkovChain", lambda: lz.MarkovChain().fit(symbols, seed=0)
    yield from _results(fit, folder)


def engines(kind: Any, folder: Path) -> Steps:
    """Every engine of a model on its checking case: 200 sweeps of one chain, or 200 steps of VI."""
    model, simulation = kind.checking_case(0)
    short, fits = {"warmup": 100, "draws": 100, "thin": 1, "chains": 1, "max_steps": 200}, {}
    for name, engine in model.checking_engines().items():
        own = dataclasses.replace(engine, **{k: x for k, x in short.items() if hasattr(engine, k)})
        yield (
            name,
            lambda n=name, e=own: fits.update({n: model.fit(simulation.data, e, seed=0)}),
        )
    yield "compare", lambda: lz.compare(*list(fits.values())[:2])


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
        yield " ".join(line.split()[:2]).removesuffix(".nc"), run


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
