"""The sampler of the mixture of unigrams, in which each document is a table with one dish."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln, softmax

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.topics import franchise
from latentzoo.models.dirichlet import choose, dirichlet_draws
from latentzoo.models.topics.shared.sampler import CollapsedSampler, State


def log_joints(counts: Any, weights: np.ndarray, topic_word: np.ndarray) -> np.ndarray:
    """Return the (doc, topic) log probabilities of a document's words and its topic."""
    tiny = np.finfo(topic_word.dtype).tiny
    return counts @ np.log(topic_word.T + tiny) + np.log(weights + tiny)


class ClusterSampler(CollapsedSampler):
    """Samples each document's topic, with the weights and topics integrated out."""

    _has_blocks, _settling_interval = False, None

    def __init__(self, model: Any, corpus: Corpus, init: Arrays | None) -> None:
        super().__init__(model, corpus, init)
        self._interval, self._seats = 1, corpus.offsets[corpus.docs]
        self._documents = franchise.Documents.of(corpus.words, corpus.offsets, self._vocab_size)

    def _start(self, rng: np.random.Generator) -> State:
        size, corpus = len(self._groups), self._corpus
        odds = np.ones((len(corpus), size))
        if "topic_word" in self._init:
            logs = log_joints(corpus.to_matrix(), odds[0] / size, self._init["topic_word"])
            odds = softmax(logs, axis=1)
        return self._clustered(choose(rng, odds, np.arange(len(corpus))))

    def _searched_state(self, topics: np.ndarray, rng: np.random.Generator) -> State:
        """Give each document the topic that has most of its tokens."""
        shape = len(self._corpus), len(self._groups)
        counts = sparse.csr_array((np.ones(len(topics)), (self._corpus.docs, topics)), shape)
        return self._clustered(counts.argmax(axis=1))

    def _clustered(self, topics: np.ndarray) -> State:
        """Return the state in which the documents have these topics."""
        size, corpus = len(self._groups), self._corpus
        # Long documents seldom move under a sparse prior, so a sampled eta starts high.
        values = self._first_values(alpha=np.ones(size), eta=np.ones(1))
        values["weights"] = np.full(size, 1 / size)
        values["tables"] = np.bincount(topics[corpus.lengths > 0], minlength=size) * 1.0
        return self._state(topics[corpus.docs], size, values)

    def _sweep(self, state: State, key: int, stop: int) -> None:
        priors = state.values["alpha"], (state.values["eta"][0], self._vocab_size)
        _, topics, state.values["tables"] = franchise.mixture_sweep(
            self._documents, self._seats, self._assignments(state), *priors, key, stop
        )
        self._restock(state, topics)

    def _update(self, state: State, rng: np.random.Generator) -> None:
        self._update_eta(state, rng)
        state.values["weights"] = dirichlet_draws(
            rng, state.values["alpha"] + state.values["tables"]
        )

    def _log_prior_of_topics(self, state: State) -> float:
        before, after = state.values["alpha"], state.values["alpha"] + state.values["tables"]
        return (
            (gammaln(after) - gammaln(before)).sum() + gammaln(before.sum()) - gammaln(after.sum())
        )
