"""HDP, PLSA, coherence, LSA and closed-form VI beside their peers, on AP and 20ng.

Name some of the comparisons as arguments to run only those. Times to a perplexity are taken in a
new process, so they include compilation. One scorer takes every library's topics.
"""

import multiprocessing
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from common import ALPHA, ETA, load, perplexity, print_row, print_setting, timed, token_lists

import latentzoo as lz

Rows = Iterator[tuple[str, float, float, str]]
NUM_TOPICS = 50


def split(name: str) -> tuple[lz.Corpus, lz.Corpus]:
    """Return the training documents, and the encoded tenth that is held out."""
    train, test = load(name).split(0.1, seed=0)
    return train, train.encode(test)


def _fit_and_score(name: str, model: Any, engine: Any) -> tuple[float, float]:
    train, test = split(name)
    seconds, fit = timed(model.fit, train, engine, seed=1)
    return seconds, float(fit.perplexity(test))


def first_to_reach(name: str, model: Any, engines: list[Any], goal: float) -> tuple[float, str]:
    """Return the seconds of the first of these ever longer runs whose perplexity is that low."""
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for engine in engines:
            seconds, score = pool.submit(_fit_and_score, name, model, engine).result()
            if score <= goal:
                break
    return seconds, f"perplexity {score:.0f} against {goal:.0f}{', NOT REACHED' * (score > goal)}"


def in_turn(*functions: Callable[[], Any], repeats: int = 3) -> list[float]:
    """Return each function's best time."""
    return np.min([[timed(f)[0] for f in functions] for _ in range(repeats)], axis=0).tolist()


def hdp(name: str) -> Rows:
    """Time to the perplexity of tomotopy's HDP after 1,000 sweeps; both have their defaults."""
    import tomotopy

    (train, test), model = split(name), tomotopy.HDPModel(seed=1)
    for words in token_lists(train):
        model.add_doc(words)
    seconds, _ = timed(model.train, 1000, workers=1)
    live = [k for k in range(model.k) if model.is_live_topic(k)]
    topics = np.full((len(live), len(train.vocabulary)), model.eta)
    topics[:, [int(w) for w in model.used_vocabs]] = [
        model.get_topic_word_dist(k, False) for k in live
    ]
    shares = np.array(model.get_count_by_topics())[live] / train.num_tokens
    # tomotopy does not report the base weights, so it gets the best of several concentrations.
    goal = min(
        perplexity(topics / topics.sum(1)[:, None], a * shares, test) for a in (0.3, 1, 3, 10)
    )
    engines = [lz.Gibbs(warmup=n, draws=n, chains=1, blocks=1) for n in (25, 50, 100, 200, 400)]
    ours, note = first_to_reach(name, lz.HDP(), engines, goal)
    yield "HDP against tomotopy", ours, seconds, f"{note}, which has {len(live)} topics"


def plsa(name: str) -> Rows:
    """One EM step against one of KL-NMF, each as the difference between two lengths of run."""
    from sklearn.decomposition import NMF

    corpus = load(name)
    counts = corpus.to_matrix().astype(float)
    for size in (20, 100):

        def ours(steps: int, size: int = size) -> Any:
            engine = lz.EM(restarts=1, max_iterations=steps, tolerance=0)
            return lambda: lz.PLSA(size).fit(corpus, engine, seed=0)

        def peer(steps: int, size: int = size) -> Any:
            options = {"solver": "mu", "beta_loss": "kullback-leibler", "init": "random", "tol": 0}
            return lambda: NMF(size, max_iter=steps, **options).fit(counts)

        a, b, c, d = in_turn(ours(1), ours(31), peer(1), peer(5))
        yield f"PLSA step, K={size}, against scikit-learn", (b - a) / 30, (d - c) / 4, ""


def coherence(name: str) -> Rows:
    """Fifty topics of ten words. gensim's dictionary and bags of words are made beforehand."""
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    corpus = load(name)
    fit = lz.LDA(NUM_TOPICS).fit(corpus, lz.Gibbs(warmup=50, draws=10, chains=1), seed=0)
    order = np.argsort(-fit.params["topic_word"].values)[:, :10].tolist()
    ours, theirs = (
        [[corpus.vocabulary[i] for i in row] for row in order],
        [list(map(str, row)) for row in order],
    )
    texts = token_lists(corpus)
    dictionary = Dictionary(texts)
    bags = [dictionary.doc2bow(text) for text in texts]
    for measure, window, options in (
        ("npmi", 10, {"texts": texts, "coherence": "c_npmi", "processes": 1}),
        ("umass", None, {"corpus": bags, "coherence": "u_mass"}),
    ):
        times = in_turn(
            lambda m=measure, w=window: lz.coherence(ours, corpus, measure=m, window=w),
            lambda o=options: CoherenceModel(
                topics=theirs, dictionary=dictionary, **o
            ).get_coherence(),
            repeats=1 if window else 5,
        )
        yield f"Coherence, {measure}, against gensim", times[0], times[1], ""


def lsa(name: str) -> Rows:
    """From counts to 100 components, against ARPACK, scikit-learn's solver of equal accuracy."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfTransformer

    corpus = load(name)
    counts = corpus.to_matrix()

    def ours() -> np.ndarray:
        return lz.LSA(100).fit(corpus).params["singular_values"].values

    def peer(algorithm: str = "arpack") -> np.ndarray:
        solver = TruncatedSVD(100, algorithm=algorithm, random_state=0)
        return solver.fit(TfidfTransformer().fit_transform(counts)).singular_values_

    exact, (seconds, rough) = peer(), timed(peer, "randomized")
    errors = [abs(values / exact - 1).max() for values in (ours(), rough)]
    note = (
        f"error {errors[0]:.0e}; its randomized solver takes {seconds:.2f} s, error {errors[1]:.0e}"
    )
    yield "LSA against scikit-learn", *in_turn(ours, peer), note


def vi(name: str) -> Rows:
    """Time to the better perplexity of the two peers after ten passes, against the faster one."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel
    from sklearn.decomposition import LatentDirichletAllocation

    train, test = split(name)
    counts, alpha = train.to_matrix(), np.full(NUM_TOPICS, ALPHA)
    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": ETA, "random_state": 1}
    one, sklearn = timed(LatentDirichletAllocation(NUM_TOPICS, **priors).fit, counts)
    bags, words = list(Sparse2Corpus(counts, False)), dict(enumerate(train.vocabulary))
    options = {"alpha": ALPHA, "eta": ETA, "passes": 10, "eval_every": None, "random_state": 1}
    other, gensim = timed(LdaModel, bags, NUM_TOPICS, words, **options)
    tables = sklearn.components_, gensim.get_topics().astype(float)
    goal = min(perplexity(x / x.sum(axis=1, keepdims=True), alpha, test) for x in tables)
    model, engines = (
        lz.LDA(NUM_TOPICS, alpha=ALPHA, eta=ETA),
        [lz.VI(backend="jax", max_steps=n) for n in (1, 5, 100)],
    )
    ours, note = first_to_reach(name, model, engines, goal)
    yield (
        "VI against the faster peer",
        ours,
        min(one, other),
        f"{note}; scikit-learn {one:.0f} s, gensim {other:.0f} s",
    )


def main() -> None:
    """Print the table."""
    warnings.filterwarnings("ignore", "Maximum number of iterations")
    print_setting("tomotopy", "scikit-learn", "gensim")
    print_row("Work", "Corpus", "Ours, s", "Peer, s", "Speed-up", "Notes")
    for compare in (hdp, plsa, coherence, lsa, vi):
        for name in (
            ("ap", "20ng") if compare.__name__ in (sys.argv[1:] or [compare.__name__]) else ()
        ):
            for work, ours, peer, note in compare(name):
                print_row(work, name, f"{ours:.3g}", f"{peer:.3g}", f"{peer / ours:.1f}", note)


if __name__ == "__main__":
    main()
