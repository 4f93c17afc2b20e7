"""One chain on the grid: its work, its gain from two threads, time to a perplexity, and memory.

With no options it runs everything, which takes hours. No time includes reading or scoring.

speed    After a burn-in, the blocks take turns, and each one's fastest window counts. Work is
         processor time on one thread. The estimate for 16 cores is 16 over the work, times the
         efficiency that was measured on two threads.
quality  The target is the held-out perplexity of the serial chain's state after a fixed number of
         sweeps from a random start. Every sampler's last state is scored by one rule, and the time
         at which it passes the target is interpolated. Ours include compilation.
memory   The peak of a new process that holds the corpus and makes a default fit of one chain, just
         long enough to hold as many snapshots as it ever does.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import peers
import synthetic
from common import ALPHA, ETA, load, perplexity, print_row, print_setting, timed, token_lists
from scipy import sparse

import latentzoo as lz
from latentzoo.kernels.topics.grid import Grid, usual_blocks

SWEEPS = {"large_mix": 100, "synthetic": 30}
WINDOW_TOKENS, WINDOWS = 20_000_000, 3
Stages = Iterator[tuple[float, np.ndarray]]
"""For each of some rising numbers of sweeps, the seconds in all and the (topic, word) weights."""


def corpora(name: str, num_docs: int) -> tuple[lz.Corpus, lz.Corpus]:
    """Return the training documents, and about 1,000 others."""
    if name == "synthetic":
        train, test = (synthetic.corpus(n, 117, 44_867, seed=n) for n in (num_docs, 1000))
    else:
        train, test = load(name).split(0.02, seed=0)
    return train, train.encode(test)


def _grid(corpus: lz.Corpus, size: int, blocks: int | None) -> Grid:
    blocks = blocks or usual_blocks(corpus.num_tokens, len(corpus))
    return Grid(corpus.words, corpus.offsets, len(corpus.vocabulary), size, blocks=blocks)


def _random_start(grid: Grid, corpus: lz.Corpus, size: int) -> Any:
    return grid.stock(np.random.default_rng(1).integers(size, size=corpus.num_tokens, dtype="u2"))


def speed(corpus: lz.Corpus, size: int, burn_in: int) -> Iterator[list[str]]:
    """Yield each number of blocks' work, and its speed on two threads and on 16."""
    priors, grids = (np.full(size, ALPHA), ETA), {n: _grid(corpus, size, n) for n in (1, 4, 16)}
    os.environ["LATENTZOO_THREADS"] = "2"
    state, _ = grids[4].sweeps(_random_start(grids[4], corpus, size), *priors, 0, 1, range(burn_in))
    topics = grids[4].topics(state, np.arange(size, dtype=np.uint16))
    count, best = max(1, WINDOW_TOKENS // corpus.num_tokens), {}
    for _ in range(WINDOWS):
        for blocks, grid in grids.items():
            state, _ = grid.sweeps(grid.stock(topics), *priors, 0, 2, range(1))
            for threads in "1" if blocks == 1 else "12":
                os.environ["LATENTZOO_THREADS"], began = threads, time.process_time()
                wall, (state, _) = timed(grid.sweeps, state, *priors, 0, int(threads), range(count))
                times = np.array([time.process_time() - began, wall]) / count / corpus.num_tokens
                best[blocks, threads] = np.minimum(best.get((blocks, threads), np.inf), 1e9 * times)
    serial = best[1, "1"]
    yield ["1", f"{serial[0]:.0f}", "1", "", "", ""]
    for blocks in (4, 16):
        (processor, one), two = best[blocks, "1"], best[blocks, "2"][1]
        work, efficiency = processor / serial[0], min(1, one / two / 2)
        gains = f"{serial[1] / two:.2f}", f"{16 / work * efficiency:.1f}"
        yield [str(blocks), f"{processor:.0f}", f"{work:.2f}", f"{two:.0f}", *gains]


def from_random(blocks: int | None, corpus: lz.Corpus, size: int, stops: list[int]) -> Stages:
    """Run our sampler from a random start, as the peers do."""
    jax.clear_caches()
    laying_out, grid = timed(_grid, corpus, size, blocks)
    counting, state = timed(_random_start, grid, corpus, size)
    total, shape = laying_out + counting, (len(corpus.vocabulary), size)
    for sweeps in map(range, [0, *stops], stops):
        seconds, (state, _) = timed(grid.sweeps, state, np.full(size, ALPHA), ETA, 0, 1, sweeps)
        total += seconds
        yield total, sparse.csr_array(grid.counts(state)[1], shape).toarray().T + ETA


def whole_fits(corpus: lz.Corpus, size: int, stops: list[int]) -> Stages:
    """Make a default fit of one chain and one draw, afresh for each length."""
    for stop in stops:
        jax.clear_caches()
        engine = lz.Gibbs(warmup=stop - 1, draws=1, chains=1)
        seconds, fit = timed(lz.LDA(size, alpha=ALPHA, eta=ETA).fit, corpus, engine, seed=1)
        yield seconds, fit.params["topic_word"].to_numpy()


def tomotopy(corpus: lz.Corpus, size: int, stops: list[int]) -> Stages:
    """Run tomotopy with two workers."""
    model, total = peers.tomotopy_model(corpus, size, seed=1), 0.0
    for sweeps in np.diff([0, *stops]).tolist():
        total += timed(model.train, sweeps, workers=2)[0]
        yield total, peers.tomotopy_counts(model, len(corpus.vocabulary)) + ETA


def mallet(corpus: lz.Corpus, size: int, stops: list[int]) -> Stages:
    """Run MALLET with two threads, each stage from the model that the last one saved."""
    with tempfile.TemporaryDirectory() as folder:
        source, total = {"--input": peers.mallet_import(corpus, Path(folder))}, 0.0
        model, table = Path(folder, "model"), Path(folder, "counts")
        for number, sweeps in enumerate(np.diff([0, *stops]).tolist()):
            outputs = {"--output-model": model, "--word-topic-counts-file": table}
            run = {"--num-threads": 2, "--random-seed": number + 1}
            times = peers.mallet_train(corpus, size, sweeps, source | outputs | run)
            source, counts = {"--input-model": model}, np.zeros((size, len(corpus.vocabulary)))
            for _, word, *pairs in map(str.split, table.read_text().splitlines()):
                for topic, count in (pair.split(":") for pair in pairs):
                    counts[int(topic), int(word)] = int(count)
            assert round(counts.sum()) == corpus.num_tokens
            total += (times[sweeps] - times[10]) * sweeps / (sweeps - 10)
            yield total, counts + ETA


def topica(corpus: lz.Corpus, size: int, stops: list[int]) -> Stages:
    """Run topica with two threads, afresh for each length, by the times of its progress reports."""
    from topica import LDA

    documents, times = token_lists(corpus), {}
    for stop in stops:
        model = LDA(size, alpha_sum=ALPHA * size, beta=ETA, optimize_interval=0, num_threads=2)
        model.fit(
            documents,
            iters=stop,
            num_samples=1,
            sample_interval=1,
            keep_theta_draws=False,
            check_every=10**6,
            progress=lambda sweep, *_: times.update({sweep: time.perf_counter()}),
            progress_interval=1,
        )
        weights = np.asarray(model.topic_word)
        table = np.tile(weights.min(axis=1, keepdims=True), len(corpus.vocabulary))  # unseen words
        table[:, [int(word) for word in model.vocabulary]] = weights
        yield (times[stop] - times[1]) * stop / (stop - 1), table


SAMPLERS: dict[str, Any] = {
    "serial": partial(from_random, 1),
    "grid": partial(from_random, None),
    "fit": whole_fits,
    "tomotopy": tomotopy,
    "mallet": mallet,
    "topica": topica,
}


def quality(
    train: lz.Corpus, test: lz.Corpus, size: int, usual: int, options: Any
) -> Iterator[list[str]]:
    """Yield each sampler's sweeps and seconds to the target."""
    os.environ["LATENTZOO_THREADS"], target = "2", options.target
    for name in dict.fromkeys(["serial"] * (not target) + options.samplers):
        stops = list(range(max(20, usual // 10 * 10 - 20), 3 * usual + 21, 20))
        stops = [round(30 * 1.5**n) for n in range(8)] if name == "fit" else stops
        stops, points = stops if target else [usual], []
        for stop, (seconds, weights) in zip(stops, SAMPLERS[name](train, size, stops), strict=True):
            topics = weights / weights.sum(axis=1, keepdims=True)
            points.insert(0, (perplexity(topics, np.full(size, ALPHA), test), stop, seconds))
            if points[0][0] <= (target := target or points[0][0]):
                break
        scores, *columns = zip(*points[:2], strict=True)
        is_early = len(scores) == 1 and scores[0] < target
        mark = "over " if scores[0] > target else "under " * is_early
        yield [
            f"{target:.0f}",
            name,
            *(f"{mark}{np.interp(target, scores, x):.0f}" for x in columns),
        ]


def _peak_of_fit(corpus_file: Path, size: int) -> float:
    with np.load(corpus_file) as arrays:
        corpus = synthetic.numbered(arrays["words"], arrays["offsets"], int(arrays["vocab_size"]))
    lz.LDA(size).fit(corpus, lz.Gibbs(warmup=30, draws=16, chains=1), seed=0)
    # Unlike `getrusage`, this figure leaves out the process that started this one.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024.0


def memory(corpus: lz.Corpus, size: int) -> Iterator[list[str]]:
    """Yield the peak memory of one chain, on Linux."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as process:
        file, vocab_size = Path(folder, "corpus.npz"), len(corpus.vocabulary)
        np.savez(file, words=corpus.words, offsets=corpus.offsets, vocab_size=vocab_size)
        peak = process.submit(_peak_of_fit, file, size).result()
    yield [f"{corpus.num_tokens:,}", f"{peak / 1e9:.2f}"]


COLUMNS = {
    "speed": ["Blocks", "ns a token", "Work", "ns on two threads", "Gain", "Estimate, 16 cores"],
    "quality": ["Target", "Sampler", "Sweeps", "Seconds"],
    "memory": ["Tokens", "Peak, GB"],
}


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", default=list(COLUMNS), choices=COLUMNS)
    parser.add_argument("--corpora", nargs="+", default=list(SWEEPS), choices=SWEEPS)
    parser.add_argument("--topics", nargs="+", default=[100, 1000], type=int)
    parser.add_argument("--samplers", nargs="+", default=list(SAMPLERS), choices=SAMPLERS)
    parser.add_argument("--sweeps", type=int, help="of burn-in, and to the target")
    parser.add_argument("--target", type=float, help="a perplexity that an earlier run printed")
    parser.add_argument("--documents", type=int, default=554_210, help="in the synthetic corpus")
    options = parser.parse_args()
    is_compared = "quality" in options.parts
    print_setting(
        *(name for name in ("tomotopy", "topica") if is_compared and name in options.samplers)
    )
    data = {name: corpora(name, options.documents) for name in options.corpora}
    for part in options.parts:
        print_row("Corpus", "K", *COLUMNS[part])
        for name, (train, test) in data.items():
            sweeps = options.sweeps or SWEEPS[name]
            for size in options.topics:
                rows = {
                    "speed": speed(train, size, sweeps),
                    "quality": quality(train, test, size, sweeps, options),
                    "memory": memory(train, size),
                }
                for row in rows[part]:
                    print_row(name, size, *row)


if __name__ == "__main__":
    main()
