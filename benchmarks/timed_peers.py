"""Fit each peer's LDA, with its own defaults and one worker, for about a given processor time.

Each function returns the (topic, word) probabilities and the seconds that the fit took. Where the
number of passes must be given in advance, a short run that is not counted sets it.
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import peers
from common import token_lists

import latentzoo as lz

Result = tuple[np.ndarray, float]


def _used() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


def _for_about(seconds: float, fit: Callable[[int], np.ndarray], trial: int) -> Result:
    """Call ``fit(passes)`` with more passes each time, until it takes 85% of the seconds."""
    passes = trial
    while True:
        began, topics = _used(), fit(passes)
        if (taken := _used() - began) >= 0.85 * seconds:
            return topics, taken
        passes = max(passes + 1, round(1.15 * passes * seconds / taken))


def _normalised(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True)


def tomotopy(corpus: lz.Corpus, num_topics: int, seconds: float, seed: int) -> Result:
    """Return its last state, which is what it hands its users."""
    model, began = peers.tomotopy_model(corpus, num_topics, seed, fixed=False), _used()
    while _used() - began < seconds:
        model.train(50, workers=1)
    taken, counts = _used() - began, peers.tomotopy_counts(model, len(corpus.vocabulary))
    return _normalised(counts + model.eta), taken


def mallet(corpus: lz.Corpus, num_topics: int, seconds: float, seed: int) -> Result:
    """Return its last state, with hyperparameters optimised every ten sweeps."""
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder) / "weights.tsv"
        options = {"--input": peers.mallet_import(corpus, Path(folder)), "--random-seed": seed}
        options |= {"--optimize-interval": 10, "--topic-word-weights-file": weights}

        def fit(sweeps: int) -> np.ndarray:
            peers.mallet_train(corpus, num_topics, sweeps, options)
            topics, words, values = np.loadtxt(weights, unpack=True)
            table = np.zeros((num_topics, len(corpus.vocabulary)))
            table[topics.astype(int), words.astype(int)] = values
            return _normalised(table)

        return _for_about(seconds, fit, 400)


def topica(corpus: lz.Corpus, num_topics: int, seconds: float, seed: int) -> Result:
    """Return its mean over its last few states."""
    from topica import LDA

    documents = token_lists(corpus)

    def fit(sweeps: int) -> np.ndarray:
        model = LDA(num_topics, seed=seed, num_threads=1)
        model.fit(documents, iters=sweeps, keep_theta_draws=False, progress=False)
        table = np.zeros((num_topics, len(corpus.vocabulary)))
        table[:, [int(word) for word in model.vocabulary]] = model.topic_word
        return table

    return _for_about(seconds, fit, 400)


def gensim_ensemble(corpus: lz.Corpus, num_topics: int, seconds: float, seed: int) -> Result:
    """Return the topics that are stable across an ensemble of eight, which may be few."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import EnsembleLda

    bags = list(Sparse2Corpus(corpus.to_matrix(), documents_columns=False))
    options: Any = {"id2word": dict(enumerate(map(str, corpus.vocabulary))), "random_state": seed}
    options |= {"num_topics": num_topics, "num_models": 8, "topic_model_class": "lda"}
    return _for_about(
        seconds, lambda n: EnsembleLda(corpus=bags, passes=n, **options).get_topics(), 1
    )


LIBRARIES = {"tomotopy": tomotopy, "MALLET": mallet, "topica": topica, "gensim": gensim_ensemble}
