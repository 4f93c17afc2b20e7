"""Held-out perplexity against time on AP with 50 topics and fixed priors, beside tomotopy.

One scorer, on the same halves of the same documents, takes each library's topics: our posterior
mean and tomotopy's last state, which is what each hands its users. Each of our runs is a new
process, so its time includes compilation.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import peers
from common import ALPHA, ETA, load, perplexity, print_row, print_setting, timed

import latentzoo as lz

NUM_TOPICS = 50
SEEDS = (1, 2, 3)


def score(topic_word: np.ndarray, test: lz.Corpus) -> float:
    """Return the document-completion perplexity of these topics."""
    return perplexity(topic_word, np.full(NUM_TOPICS, ALPHA), test)


def ours(sweeps: int, seed: int) -> tuple[float, float]:
    """Return the seconds and the perplexity of one chain that averages its second half."""
    train, test = load("ap").split(0.1, seed=0)
    model = lz.LDA(NUM_TOPICS, alpha=ALPHA, eta=ETA)
    engine = lz.Gibbs(warmup=sweeps // 2, draws=sweeps // 2, chains=1, blocks=1)
    seconds, params = timed(lambda: model.fit(train, engine, seed=seed).params)
    return seconds, score(params["topic_word"].values, train.encode(test))


def tomotopy(sweeps: int, seed: int) -> tuple[float, float]:
    """Return the seconds and the perplexity of tomotopy's last state."""
    train, test = load("ap").split(0.1, seed=0)
    model = peers.tomotopy_model(train, NUM_TOPICS, seed)
    seconds, _ = timed(model.train, sweeps, workers=1)
    topic_word = peers.tomotopy_counts(model, len(train.vocabulary)) + ETA
    assert np.allclose(topic_word.sum() - topic_word.size * ETA, train.num_tokens, rtol=1e-4)
    return seconds, score(topic_word / topic_word.sum(axis=1, keepdims=True), train.encode(test))


def main() -> None:
    """Print the table."""
    print_setting("tomotopy")
    print_row("Sampler", "Sweeps", "Seconds", "Perplexity", "Range over seeds")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for name, run, sweeps in (
            ("tomotopy", tomotopy, 1000),
            ("latentzoo", ours, 250),
            ("latentzoo", ours, 1000),
        ):
            seconds, scores = np.transpose([pool.submit(run, sweeps, s).result() for s in SEEDS])
            spread = f"{scores.min():.0f} to {scores.max():.0f}"
            print_row(name, sweeps, f"{seconds.mean():.1f}", f"{scores.mean():.0f}", spread)


if __name__ == "__main__":
    main()
