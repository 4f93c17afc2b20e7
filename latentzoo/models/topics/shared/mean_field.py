"""LDA's variational updates in closed form (Blei, Ng and Jordan, 2003; Hoffman and others, 2013).

Each Dirichlet factor's concentration is its prior plus expected counts, so only those are kept.
A sampled hyperparameter is held at its best value, in logs, by Minka's (2000) fixed point.
"""

from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.gpu.shares import cells_for
from latentzoo.kernels.topics import shares
from latentzoo.kernels.topics.shares import Cells, Shares, geometric, table
from latentzoo.models.priors import Gamma
from latentzoo.models.topics.shared.tables import affordable_restarts, normalised, random_start

_START_STEPS, _START_DOCS = 40, 4096
_ROUNDS, _SETTLED = 5, 0.5  # updates of a document in a pass, until it moves by this many tokens
_BATCH_ROUNDS, _FORGETTING = 30, 0.6


class MeanField:
    """A `Climber` whose iterations are passes over the corpus."""

    has_local_optima = True

    def __init__(
        self, model: Any, corpus: Corpus, batch_size: int | None, init: Arrays | None
    ) -> None:
        self._model, self._init, self._matrix = model, init or {}, corpus.to_matrix()
        self._cells, self.num_observations = cells_for(self._matrix), corpus.num_tokens
        (self._num_docs, self._vocab_size), self._size = self._matrix.shape, model.num_topics
        self._lengths = corpus.lengths
        self.restarts = 1 if init else affordable_restarts(corpus.num_tokens, self._size)
        self._batch_size = batch_size if batch_size and batch_size < len(corpus) else None
        self._seeds: Any = model.seed_counts(corpus).T if model.seed_words else 0.0

    def start(self, rng: np.random.Generator, number: int) -> Arrays:
        """Take some steps of smoothed EM.

        From a random start the updates themselves empty most of each factor within a few passes,
        and for good, before the topics have formed.
        """
        size, (num_docs, vocab_size) = self._size, self._matrix.shape
        priors = {"alpha": np.full(size, 1 / size), "eta": np.array(0.01)}
        priors = {
            name: np.full(value.shape, self._model.hyperparameter(name, priors | self._init))
            for name, value in priors.items()
        }
        cells, docs = self._cells, np.arange(num_docs)
        if self._batch_size and num_docs > _START_DOCS:
            cells = Cells(self._matrix[docs := rng.permutation(num_docs)[:_START_DOCS]])
        left, right = random_start(cells.shape, size, self._init, rng)
        if self._model.seed_words:
            right = normalised(right, (vocab_size, size), self._seeds / self._seeds.sum(), 0)
        for _ in range(3 if "topic_word" in self._init else _START_STEPS):
            counts = cells.share(left, right)
            left = normalised(counts.by_doc, (len(docs), size), np.minimum(priors["alpha"], 0.1), 1)
            smoothing = min(priors["eta"], 0.1) + self._seeds
            right = normalised(counts.by_word, (vocab_size, size), smoothing, 0)
        by_doc = table(np.repeat(self._lengths[:, None] / size, size, axis=1))
        by_doc[docs] = counts.by_doc[: len(docs)]
        by_word = counts.by_word * (self.num_observations / max(1, cells.num_tokens))
        progress = {"steps": np.array(0), "key": rng.integers(2**63)}
        return {"by_doc": by_doc, "by_word": by_word, **priors, **progress}

    def _word_weights(self, by_word: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return the geometric means of the topics' factors."""
        factors, scale = by_word.copy(), np.zeros(by_word.shape[1])
        factors[: self._vocab_size, : self._size] += eta + self._seeds
        scale[: self._size] = np.exp(-digamma(factors.sum(axis=0)[: self._size]))
        return shares.weights(geometric, factors, scale=np.maximum(scale, 1e-100))

    def _share(self, cells: Any, by_doc: Any, right: Any, alpha: Any, rounds: int) -> Shares:
        return cells.share(by_doc, right, shares.Update(geometric, 1.0, alpha, rounds, _SETTLED))

    def expect(self, params: Arrays) -> tuple[float, Shares]:
        """Update the documents' factors and count the words. Returns the bound after that."""
        alpha, eta = params["alpha"], params["eta"]
        right = self._word_weights(params["by_word"], eta)
        rounds = 1 if self._batch_size and params["steps"] else _ROUNDS
        counts = self._share(self._cells, params["by_doc"], right, alpha, rounds)
        bound = counts.log_total
        for expected, weights, prior in (
            (self._docs(counts.by_doc), self._docs(counts.left), alpha),
            (self._words(counts.by_word), self._words(right), np.transpose(eta + self._seeds)),
        ):
            prior, used = np.broadcast_to(prior, expected.shape), expected > 1e-13
            own, part = prior[used], expected[used]
            bound += (gammaln(own + part) - gammaln(own) - part * np.log(weights[used])).sum()
            totals = prior.sum(axis=1)
            bound += (gammaln(totals) - gammaln(totals + expected.sum(axis=1))).sum()
        for name, (prior, _) in self._model.hyperparameters.items():
            if isinstance(prior, Gamma):
                bound += prior.log_density(params[name]) + np.log(params[name]).sum()
        return float(bound), counts

    def objective(self, params: Arrays) -> float:
        """Return the bound."""
        return self.expect(params)[0]

    def _docs(self, values: np.ndarray) -> np.ndarray:
        return values[: self._num_docs, : self._size]

    def _words(self, values: np.ndarray) -> np.ndarray:
        return values[: self._vocab_size, : self._size].T

    def maximise(self, params: Arrays, counts: Shares) -> Arrays:
        """Update the hyperparameters and the topics, the latter at once or batch by batch."""
        params = params | {"by_doc": counts.by_doc}
        if isinstance(prior := self._model.alpha, Gamma):
            params["alpha"] = _improved(params["alpha"], self._docs(counts.by_doc), prior)
        if isinstance(prior := self._model.eta, Gamma):
            params["eta"] = _improved(params["eta"], self._words(counts.by_word), prior)
        if not self._batch_size:
            return params | {"by_word": counts.by_word}

        by_doc, by_word, steps = counts.by_doc.copy(), params["by_word"], int(params["steps"])
        order = np.random.default_rng([int(params["key"]), steps]).permutation(self._num_docs)
        for docs in np.array_split(order, -(-self._num_docs // self._batch_size)):
            right, own = self._word_weights(by_word, params["eta"]), table(by_doc[docs])
            batch = self._share(
                Cells(self._matrix[docs]), own, right, params["alpha"], _BATCH_ROUNDS
            )
            by_doc[docs], steps = batch.by_doc[: len(docs)], steps + 1
            rate = (steps + self._num_docs / len(docs)) ** -_FORGETTING
            by_word = (1 - rate) * by_word + rate * self._num_docs / len(docs) * batch.by_word
        return params | {"by_doc": by_doc, "by_word": by_word, "steps": np.array(steps)}

    def summarise(self, params: Arrays) -> tuple[Arrays, Arrays]:
        """Return the small parameters, and the means of the factors that the last bound is of."""
        counts = self.expect(params)[1]
        by_doc = self._docs(counts.by_doc) + params["alpha"]
        by_word = self._words(counts.by_word) + np.transpose(params["eta"] + self._seeds)
        values = params | {
            "topic_weights": self._docs(counts.by_doc).sum(0) / self.num_observations
        }
        means = {"topic_word": by_word, "doc_topic": by_doc}
        return (
            {name: values[name] for name in self._model.monitored},
            {name: factors / factors.sum(axis=1, keepdims=True) for name, factors in means.items()},
        )


def _improved(values: np.ndarray, counts: np.ndarray, prior: Gamma) -> np.ndarray:
    """Take a step for concentrations that each column has, or that all share."""
    total = np.broadcast_to(values, counts.shape[1]).sum()
    gains = (digamma(counts + values) - digamma(values)).sum(axis=0 if values.ndim else None)
    cost = (digamma(counts.sum(axis=1) + total) - digamma(total)).sum()
    return (values * gains + prior.shape) / (cost * counts.shape[1] / values.size + prior.rate)
