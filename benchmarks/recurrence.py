"""Do default fits from two seeds find the same topics, and do their intervals hold each other's?

Topics are matched one to one, and a pair recurs if it shares 0.7 of its probability. The peers get
the processor time that our fit took, or ``--seconds``. To measure another version of latentzoo, put
its checkout on ``PYTHONPATH``.
"""

import argparse
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import timed_peers
from common import load, print_row, print_setting
from scipy.optimize import linear_sum_assignment

import latentzoo as lz

NUM_TOPICS = {"speeches": 25, "bbc": 20, "ap": 50, "poliblog": 20, "20ng": 20}
GROUPS = {"speeches": "year", "bbc": "label", "poliblog": "rating", "20ng": "group"}
RECURS = 0.7


def matched(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the match among `other` of each topic of `one`, and their overlap."""
    shared = np.array([np.minimum(topic, other).sum(axis=1) for topic in one])
    rows, columns = linear_sum_assignment(shared, maximize=True)
    return columns, shared[rows, columns]


def held(fit: Any, other: Any, by: Any) -> np.ndarray:
    """Return how often one fit's 90% intervals hold the other's estimates, over all the topics.

    That is for top words, shares and `prevalence`; last is a top word's median relative width.
    """
    match = matched(*(x.params["topic_word"].values for x in (fit, other)))[0]

    def inside(table: pd.DataFrame, values: np.ndarray) -> float:
        return np.mean((table["lower"] <= values) & (values <= table["upper"]))

    words, theirs = fit.top_words(10), other.params["topic_word"].to_pandas()
    columns = theirs.columns.get_indexer(words["word"])
    groups = other.prevalence(by)["share"].to_numpy().reshape(len(match), -1)
    return np.array(
        [
            inside(words, theirs.to_numpy()[match[words["topic"]], columns]),
            inside(
                fit.tidy("topic_weights", prob=0.9), other.params["topic_weights"].values[match]
            ),
            inside(fit.prevalence(by), groups[match].ravel()),
            np.median((words["upper"] - words["lower"]) / words["probability"]),
        ]
    )


def ours(name: str, train: lz.Corpus, test: lz.Corpus, seeds: list[int]) -> float:
    """Print a row for default fits, and return the processor time of one."""
    fits, began = [], time.process_time()
    for seed in seeds:
        fits.append(lz.LDA(NUM_TOPICS[name]).fit(train, seed=seed))
        repr(fits[-1]), fits[-1].params  # what a user waits for includes the summaries
    seconds = (time.process_time() - began) / len(seeds)
    perplexity = np.mean([fit.perplexity(test) for fit in fits])
    npmi = np.mean([fit.coherence()["coherence"].mean() for fit in fits])
    cells = [f"{seconds:.0f}", f"{perplexity:.0f}", f"{npmi:.3f}"]
    if len(fits) == 2:
        by = GROUPS.get(name, np.arange(len(train)) % 10)
        recurs, marked = [], np.concatenate([fit.stability >= RECURS for fit in fits])
        for pair in (fits, fits[::-1]):
            recurs += list(matched(*(x.params["topic_word"].values for x in pair))[1] >= RECURS)
        *rates, width = (held(*fits, by) + held(*fits[::-1], by)) / 2
        cells += [f"{np.mean(recurs):.0%}", *(f"{rate:.0%}" for rate in rates), f"{width:.2f}"]
        cells += [f"{np.sum(own & recurs)} of {own.sum()}" for own in (marked, ~marked)]
    print_row(name, "latentzoo", *cells)
    print(fits[0], file=sys.stderr)
    return seconds


def peer(name: str, library: str, train: lz.Corpus, seconds: float, seeds: list[int]) -> None:
    """Print a row for a peer. An ensemble may return fewer topics than were asked for."""
    run, size = timed_peers.LIBRARIES[library], NUM_TOPICS[name]
    (one, first), (other, second) = (run(train, size, seconds, seed) for seed in seeds)
    count = (matched(one, other)[1] >= RECURS).sum() if len(one) and len(other) else 0
    kept = f" (it kept {len(one)} and {len(other)} topics)" * (len(one) != size)
    print_row(name, library, f"{(first + second) / 2:.0f}", "", "", f"{count / size:.0%}{kept}")


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", choices=NUM_TOPICS, default=list(NUM_TOPICS))
    parser.add_argument("--peers", nargs="*", default=list(timed_peers.LIBRARIES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--seconds", type=float, help="run the peers only, each for this long")
    options = parser.parse_args()
    print_setting()
    heads = "Seconds", "Perplexity", "NPMI", "Recur", "Words held", "Shares held", "Prevalence held"
    print_row("Corpus", "Library", *heads, "Width", "Recur if stable", "Recur if not")
    for name in options.corpora:
        train, test = load(name).split(0.1, seed=0)
        seconds = options.seconds or ours(name, train, test, options.seeds)
        for library in options.peers:
            peer(name, library, train, seconds, options.seeds)


if __name__ == "__main__":
    main()
