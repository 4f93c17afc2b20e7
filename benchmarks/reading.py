"""Files to counts: our readers against their peers, and the cost of ten times the input."""

import csv
import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import load, print_row, print_setting, text_folder
from gensim.corpora import BleiCorpus, MmCorpus, SvmLightCorpus, UciCorpus
from sklearn.feature_extraction.text import CountVectorizer

import latentzoo as lz

ROUNDS = 5
WRITERS = {"ldac": BleiCorpus, "svmlight": SvmLightCorpus, "mm": MmCorpus, "uci": UciCorpus}


def best_seconds(*calls: Callable[[], Any]) -> list[float]:
    """Return each call's least processor time, over rounds in which the calls take turns."""
    seconds = np.zeros((ROUNDS, len(calls)))
    for turn in np.ndindex(seconds.shape):
        began = time.process_time()
        calls[turn[1]]()
        seconds[turn] = time.process_time() - began
    return seconds.min(axis=0).tolist()


def peak_megabytes(call: Callable[[], Any]) -> float:
    """Return the most memory that Python and NumPy hold during a call."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def write_texts(path: Path, texts: list[str]) -> Path:
    """Write texts in the format that the extension names."""
    frame = pd.DataFrame({"id": range(len(texts)), "label": "news", "text": texts})
    if path.suffix == ".txt":
        path.write_text("".join(" ".join(text.split()) + "\n" for text in texts), "utf-8")
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return path


def write_counts(path: Path, corpus: lz.Corpus, copies: int = 1) -> Path:
    """Write counts with gensim, in the format that the extension names."""
    counts = corpus.to_matrix()
    pairs = list(zip(counts.indices.tolist(), counts.data.tolist(), strict=True))
    documents = [pairs[a:b] for a, b in zip(counts.indptr, counts.indptr[1:], strict=False)]
    words = dict(enumerate(corpus.vocabulary))
    WRITERS[path.suffix[1:]].save_corpus(str(path), documents * copies, words)
    return path


def write_series(path: Path, steps: int) -> Path:
    """Write a shuffled long table of a hundred sequences with a time to the minute."""
    rng, step = np.random.default_rng(0), np.arange(steps)
    times = pd.Timestamp("2020") + pd.to_timedelta(step // 100, "min")
    frame = pd.DataFrame({"site": step % 100, "time": times, "level": rng.normal(size=steps)})
    frame.sample(frac=1, random_state=0).to_csv(path, index=False, float_format="%.4f")
    return path


def vectorise(path: Path) -> Any:
    """Count a file's words with scikit-learn, without stop words as we do."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = map(json.loads, file) if path.suffix == ".jsonl" else csv.DictReader(file)
        texts = file if path.suffix == ".txt" else (row["text"] for row in rows)
        return CountVectorizer(stop_words="english").fit_transform(texts)


def stream(path: Path) -> None:
    """Pass once over a file with gensim's reader, which keeps nothing."""
    for _ in WRITERS[path.suffix[1:]](str(path)):
        pass


def compare(name: str, path: Path, peer: Callable[[Path], Any], peer_name: str) -> None:
    """Print our time and a peer's on one file."""
    ours, theirs = best_seconds(partial(lz.read_corpus, path), partial(peer, path))
    print_row(name, f"{ours:.3f} s", f"{peer_name} {theirs:.3f} s", f"{theirs / ours:.1f}")


def scale(name: str, read: Callable[[Path], Any], small: Path, large: Path) -> None:
    """Print the time and memory of reading a file, and one of ten times its size."""
    calls = partial(read, small), partial(read, large)
    seconds, sizes = best_seconds(*calls), list(map(peak_megabytes, calls))
    print_row(
        name,
        "{:.3f} s, {:.2f} s".format(*seconds),
        f"{seconds[1] / seconds[0]:.1f}",
        "{:.0f} MB, {:.0f} MB".format(*sizes),
        f"{sizes[1] / sizes[0]:.1f}",
    )


def main() -> None:
    """Print the figures."""
    print_setting("gensim", "scikit-learn")
    texts, ap = list(lz.read_corpus(text_folder() / "bbc/raw.jsonl.xz").texts), load("ap")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_row("File", "latentzoo", "Peer", "Times as fast")
        print_row(*["---"] * 4)
        for kind in ("txt", "csv", "jsonl"):
            path = write_texts(folder / f"bbc.{kind}", texts)
            compare(f"BBC, `.{kind}`", path, vectorise, "CountVectorizer")
        for kind in WRITERS:
            compare(f"AP, `.{kind}`", write_counts(folder / f"ap.{kind}", ap), stream, "gensim")
        path = write_counts(folder / "mix.ldac", load("large_mix"))
        compare("large_mix, `.ldac`", path, stream, "gensim")

        print()
        print_row("File, and ten times it", "Time", "Ratio", "Peak memory", "Ratio")
        print_row(*["---"] * 5)
        for kind in ("csv", "jsonl", "parquet"):
            paths = (write_texts(folder / f"{n}.{kind}", texts * n) for n in (1, 10))
            scale(f"BBC, `.{kind}`", lz.read_corpus, *paths)
        for kind in WRITERS:
            large = write_counts(folder / f"ten.{kind}", ap, 10)
            scale(f"AP, `.{kind}`", lz.read_corpus, folder / f"ap.{kind}", large)
        read = partial(lz.read_sequences, sequence_column="site", time_column="time")
        paths = (write_series(folder / f"{n}.csv", n) for n in (10**5, 10**6))
        scale("100,000 steps, `.csv`", read, *paths)


if __name__ == "__main__":
    main()
