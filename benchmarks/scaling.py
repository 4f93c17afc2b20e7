"""One chain on two cores, with 100 topics: the gain from a second thread, and time to a perplexity.

The target is the held-out perplexity of the collapsed sampler's state after a fixed number of
sweeps. Every sampler's last state is scored by one rule each 20 sweeps, off the clock, and the time
at which it passes the target is interpolated. Ours includes compilation, and none includes reading.
"""

import argparse
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import peers
import synthetic
from common import ALPHA, ETA, load, perplexity, print_row, print_setting, timed

import latentzoo as lz

SIZE, STAGE = 100, 20
SWEEPS = {"large_mix": 100, "synthetic": 30}
MODEL = lz.LDA(SIZE, alpha=ALPHA, eta=ETA)
Stages = Iterator[tuple[float, np.ndarray]]
"""The seconds of each stage, and the (topic, word) counts after it."""


def corpora(name: str) -> tuple[lz.Corpus, lz.Corpus]:
    """Return the training documents, and about 1,000 others."""
    if name == "synthetic":
        train, test = (synthetic.corpus(n, 117, 44_867, seed=n) for n in (554_210, 1000))
    else:
        train, test = load(name).split(0.02, seed=0)
    return train, train.encode(test)


def ours(corpus: lz.Corpus, method: str, stages: Iterator[int]) -> Stages:
    """Run one of our samplers. The partial one ends by timing one thread against two."""
    os.environ["LATENTZOO_THREADS"] = "2"
    sampler, done = MODEL.gibbs_sampler(corpus, method, None), 0
    setting_up, state = timed(sampler.init, 1, None)
    try:
        for sweeps in stages:
            seconds, state = timed(sampler.step, state, 1, range(done, done + sweeps))
            cells = sampler.save(state)["assignments"].astype(np.int32) * len(corpus.vocabulary)
            counts = np.bincount(cells + corpus.words, minlength=SIZE * len(corpus.vocabulary))
            first, done = not done, done + sweeps
            yield seconds + setting_up * first, counts.reshape(SIZE, -1)
    finally:
        if method == "partial":
            count, best = max(1, 30_000_000 // corpus.num_tokens), {}
            for threads in "121212":
                os.environ["LATENTZOO_THREADS"] = threads
                seconds, state = timed(sampler.step, state, 1, range(done, done := done + count))
                best[threads] = min(best.get(threads, np.inf), seconds / count / corpus.num_tokens)
            one, two = best["1"] * 1e9, best["2"] * 1e9
            print(f"ns a token: {one:.0f} on one thread, {two:.0f} on two; gain {one / two:.2f}")


def tomotopy(corpus: lz.Corpus, stages: Iterator[int]) -> Stages:
    """Run tomotopy with two workers."""
    model = peers.tomotopy_model(corpus, SIZE, seed=1)
    for sweeps in stages:
        seconds, _ = timed(model.train, sweeps, workers=2)
        yield seconds, peers.tomotopy_counts(model, len(corpus.vocabulary))


def mallet(corpus: lz.Corpus, stages: Iterator[int]) -> Stages:
    """Run MALLET with two threads, each stage from the model that the last one saved."""
    with tempfile.TemporaryDirectory() as folder:
        source = {"--input": peers.mallet_import(corpus, Path(folder))}
        model, table = Path(folder, "model"), Path(folder, "counts")
        for number, sweeps in enumerate(stages):
            outputs = {"--output-model": model, "--word-topic-counts-file": table}
            run = {"--num-threads": 2, "--random-seed": number + 1}
            times = peers.mallet_train(corpus, SIZE, sweeps, source | outputs | run)
            source, counts = {"--input-model": model}, np.zeros((SIZE, len(corpus.vocabulary)))
            for _, word, *pairs in map(str.split, table.read_text().splitlines()):
                for topic, count in (pair.split(":") for pair in pairs):
                    counts[int(topic), int(word)] = int(count)
            yield (times[sweeps] - times[10]) * sweeps / (sweeps - 10), counts


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", default=list(SWEEPS), choices=SWEEPS)
    parser.add_argument("--peers", nargs="*", default=["tomotopy", "mallet"])
    options = parser.parse_args()
    print_setting(*{"tomotopy"} & set(options.peers))
    print_row("Corpus", "Target", "Sampler", "Sweeps", "Seconds")
    for name in options.corpora:
        (train, test), target, usual = corpora(name), 0.0, SWEEPS[name]
        for sampler in ("collapsed", "partial", *options.peers):
            lengths = (
                [usual]
                if not target
                else [max(STAGE, usual - STAGE), *[STAGE] * (2 * usual // STAGE + 1)]
            )
            peer = {"tomotopy": tomotopy, "mallet": mallet}.get(sampler)
            run = peer(train, iter(lengths)) if peer else ours(train, sampler, iter(lengths))
            points = [(np.inf, 0, 0.0)]
            for sweeps, (seconds, counts) in zip(itertools.accumulate(lengths), run, strict=True):
                assert round(counts.sum()) == train.num_tokens
                topics = (counts + ETA) / (counts + ETA).sum(axis=1, keepdims=True)
                points.append(
                    (
                        perplexity(topics, np.full(SIZE, ALPHA), test),
                        sweeps,
                        points[-1][2] + seconds,
                    )
                )
                if points[-1][0] <= (target := target or points[-1][0]):
                    break
            scores, *rest = zip(*points[:0:-1][:2], strict=True)
            mark = (
                "over "
                if scores[0] > target
                else "under " * (len(scores) == 1 and scores[0] < target)
            )
            cells = (f"{mark}{np.interp(target, scores, column):.0f}" for column in rest)
            print_row(name, f"{target:.0f}", sampler, *cells)
            run.close()


if __name__ == "__main__":
    main()
