"""Run the peers' LDA samplers with one worker, on the same tokens and priors as ours."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import ALPHA, ETA, timed, token_lists

import latentzoo as lz


def tomotopy_model(corpus: lz.Corpus, num_topics: int, seed: int, fixed: bool = True) -> Any:
    """Return an untrained model, with our fixed priors or else with tomotopy's defaults."""
    import tomotopy

    priors = {"alpha": ALPHA, "eta": ETA} if fixed else {}
    model = tomotopy.LDAModel(k=num_topics, seed=seed, **priors)
    if fixed:
        model.optim_interval = 0
    for words in token_lists(corpus):
        model.add_doc(words)
    return model


def tomotopy_counts(model: Any, vocab_size: int) -> np.ndarray:
    """Return a trained model's (topic, word) counts."""
    counts, columns = np.zeros((model.k, vocab_size)), [int(word) for word in model.used_vocabs]
    for topic, row in enumerate(counts):
        row[columns] = np.rint(model.get_topic_word_dist(topic, normalize=False) - model.eta)
    return counts


def tomotopy_windows(corpus: lz.Corpus, num_topics: int, burn_in: int, windows: list[int]) -> Any:
    """Return the seconds that each window of sweeps takes, after the burn-in."""
    model = tomotopy_model(corpus, num_topics, seed=1)
    model.train(burn_in, workers=1)
    return [timed(model.train, sweeps, workers=1)[0] for sweeps in windows]


def _between(times: dict[int, float], burn_in: int, windows: list[int]) -> Any:
    return np.diff([times[sweep] for sweep in np.cumsum([burn_in, *windows])])


def topica_windows(corpus: lz.Corpus, num_topics: int, burn_in: int, windows: list[int]) -> Any:
    """As `tomotopy_windows`, from the times of topica's progress reports."""
    import topica

    times: dict[int, float] = {}
    model = topica.LDA(
        num_topics, alpha_sum=ALPHA * num_topics, beta=ETA, optimize_interval=0, num_threads=1
    )
    model.fit(
        token_lists(corpus),
        iters=burn_in + sum(windows),
        num_samples=1,
        sample_interval=1,
        keep_theta_draws=False,
        check_every=10**6,
        progress=lambda sweep, *_: times.setdefault(sweep, time.perf_counter()),
        progress_interval=int(np.gcd.reduce([burn_in, *windows])),
    )
    return _between(times, burn_in, windows)


def mallet_import(corpus: lz.Corpus, folder: Path) -> Path:
    """Write a corpus in MALLET's own form, and return the file."""
    text, imported = folder / "corpus.txt", folder / "corpus.mallet"
    with text.open("w") as file:
        file.writelines(f"{d} x {' '.join(words)}\n" for d, words in enumerate(token_lists(corpus)))
    reading = ["--input", text, "--output", imported, "--keep-sequence", "--token-regex", r"\d+"]
    subprocess.run(["mallet", "import-file", *reading], check=True)
    return imported


def mallet_train(corpus: lz.Corpus, num_topics: int, sweeps: int, more: dict[str, Any]) -> Any:
    """Run MALLET with `more` options. Returns the times of its log lines, each ten sweeps."""
    options = {
        "--num-topics": num_topics,
        "--alpha": ALPHA * num_topics,
        "--beta": ETA,
        "--optimize-interval": 0,
        "--num-threads": 1,
        "--num-iterations": sweeps,
        "--show-topics-interval": 0,
        "--random-seed": 1,
    } | more
    command = ["mallet", "train-topics", *(str(x) for pair in options.items() for x in pair)]
    times = {}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():
            if sweep := re.match(r"<(\d+)>", line):
                times[int(sweep[1])] = time.perf_counter()
            if tokens := re.match(r"total tokens: (\d+)", line):
                assert int(tokens[1]) == corpus.num_tokens, "MALLET read other tokens"
    return times


def mallet_windows(corpus: lz.Corpus, num_topics: int, burn_in: int, windows: list[int]) -> Any:
    """As `tomotopy_windows`, from the times of MALLET's log lines."""
    with tempfile.TemporaryDirectory() as folder:
        source = {"--input": mallet_import(corpus, Path(folder))}
        times = mallet_train(corpus, num_topics, burn_in + sum(windows), source)
    return _between(times, burn_in, windows)


WINDOWS = {"tomotopy": tomotopy_windows, "MALLET": mallet_windows, "topica": topica_windows}
