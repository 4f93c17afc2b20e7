"""PLSA's EM: plain, with a prior, tempered, and for folding in new documents."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.gpu.shares import cells_for
from latentzoo.kernels.topics import shares
from latentzoo.kernels.topics.shares import Cells, Shares, table
from latentzoo.models.topics.shared.heldout import Bags
from latentzoo.models.topics.shared.tables import normalised, random_start

_PSEUDO_TOKENS = 1.0  # spread over a new document's topics, so that no known word is impossible
_FOLD_ROUNDS, _FOLD_SETTLED = 200, 1e-3
_HELD_OUT, _HOTTEST = 0.1, 2.0
_COOLING, _PATIENCE, _GAIN, _LEAST_STEPS, _LAST_STEPS = 1.05, 3, 2e-4, 15, 10


class AspectEM:
    """A `Climber` for the likelihood, or for the posterior density."""

    has_local_optima = True

    def __init__(self, model: Any, corpus: Corpus, map: bool, init: Arrays | None) -> None:
        self._cells, self._init = cells_for(corpus.to_matrix()), init
        self.num_observations, self._size = corpus.num_tokens, model.num_topics
        self._shapes = [(items, self._size) for items in self._cells.shape]
        self._priors = (np.full(self._size, model.alpha), model.eta) if map else None

    def start(self, rng: np.random.Generator, number: int) -> Arrays:
        """Return random topics, as tables of `docs` and `words`."""
        docs, words = random_start(self._cells.shape, self._size, self._init, rng)
        return {"docs": docs, "words": words}

    def _log_prior(self, params: Arrays) -> float:
        total = 0.0
        for name, (items, size), prior in zip(
            params, self._shapes, self._priors or (), strict=False
        ):
            rows = params[name][:items, :size] if name == "docs" else params[name][:items, :size].T
            prior = np.broadcast_to(prior, rows.shape[1])
            total += len(rows) * (gammaln(prior.sum()) - gammaln(prior).sum())
            total += xlogy(prior - 1, rows).sum() if (prior > 1).any() else 0
        return total

    def expect(self, params: Arrays) -> tuple[float, Shares]:
        """Return the objective, and the expected counts."""
        counts = self._cells.share(params["docs"], params["words"])
        return counts.log_total + self._log_prior(params), counts

    def objective(self, params: Arrays) -> float:
        """Return the objective."""
        return self.expect(params)[0]

    def maximise(self, params: Arrays, counts: Shares) -> Arrays | None:
        """Normalise the counts."""
        alpha, eta = self._priors or (1, 1)
        return {
            "docs": normalised(counts.by_doc, self._shapes[0], alpha - 1, 1),
            "words": normalised(counts.by_word, self._shapes[1], eta - 1, 0),
        }


class TemperedEM(AspectEM):
    """Hofmann's (1999) schedule, with the held-out tokens' log-likelihood as the objective.

    It iterates at one temperature until that stops improving, then goes back to its best and raises
    the temperature. When a new temperature brings nothing, it takes a few steps on all the tokens.
    """

    def __init__(self, model: Any, corpus: Corpus, init: Arrays | None, seed: int) -> None:
        super().__init__(model, corpus, False, init)
        everything = corpus.to_matrix()
        held = everything.copy()
        held.data = np.random.default_rng(seed).binomial(held.data, _HELD_OUT)
        # A document or word that would be left with no tokens keeps them all.
        rest, docs = everything - held, np.repeat(np.arange(len(corpus)), np.diff(held.indptr))
        held.data *= (rest.sum(axis=1) > 0)[docs] & (rest.sum(axis=0) > 0)[held.indices]
        held.eliminate_zeros()
        self._fitted, self._held = (
            cells_for(everything - held),
            cells_for(held if held.nnz else everything),
        )
        self._lengths = (everything - held).sum(axis=1)[:, None]

    def start(self, rng: np.random.Generator, number: int) -> Arrays:
        """Return random topics, and the schedule's own state."""
        tables = super().start(rng, number)
        best = {f"best_{name}": value for name, value in tables.items()}
        counters: Any = {"steps": 0, "stalled": 0, "last_steps": 0}
        heats: Any = {"temperature": 1.0, "best_temperature": 1.0, "best_score": -np.inf}
        return tables | best | counters | heats

    def expect(self, params: Arrays) -> tuple[float, Any]:
        """Return the held-out score. Once those tokens are fitted too, it stays at its best."""
        if params["last_steps"]:
            return float(params["best_score"]), None
        smoothing = _PSEUDO_TOKENS / self._size / np.maximum(self._lengths, 1)
        docs = normalised(params["docs"], self._shapes[0], smoothing, 1)
        score = self._held.share(docs, params["words"], by_word=False).log_total
        return score, score

    def _step(self, cells: Any, params: Arrays) -> Any:
        exponent = 1 / float(params["temperature"])
        words = shares.weights(shares.power, params["words"], exponent)
        counts = cells.share(params["docs"], words, shares.Update(shares.power, exponent))
        return params | (super().maximise(params, counts) or {})

    def maximise(self, params: Any, score: Any) -> Arrays | None:
        """Take a tempered step, or move on in the schedule."""
        if params["last_steps"]:
            following = params | {"last_steps": params["last_steps"] + 1}
            return (
                None if params["last_steps"] > _LAST_STEPS else self._step(self._cells, following)
            )
        names, params = ("docs", "words", "temperature"), params | {"steps": params["steps"] + 1}
        # Short documents overfit at once. Going back to the start would leave them with no topics.
        gained = params["steps"] <= _LEAST_STEPS
        gained |= score > params["best_score"] + _GAIN * self._held.num_tokens
        if gained:
            params |= {f"best_{name}": params[name] for name in names} | {"best_score": score}
        params["stalled"] = 0 if gained else params["stalled"] + 1
        if params["stalled"] < _PATIENCE:
            return self._step(self._fitted, params)
        tried = params["temperature"]
        params |= {name: params[f"best_{name}"] for name in names} | {"stalled": 0}
        # Until heat has helped, one rise may be too small to stop the overfitting, so try more.
        if tried == params["temperature"] or (params["temperature"] < 1.2 and tried < _HOTTEST):
            return self._step(self._fitted, params | {"temperature": tried * _COOLING})
        # EM cannot raise a probability from zero, which the held-out tokens may need it to.
        for axis, name, shape in zip((1, 0), names, self._shapes, strict=False):
            params[name] = normalised(params[name], shape, 1e-3 / shape[axis], axis)
        return self._step(self._cells, params | {"last_steps": 1})


def parameters(corpus: Corpus, size: int, tables: Arrays) -> Arrays:
    """Return the parameters, as one draw, that a climber's tables hold."""
    doc_topic = tables["docs"][:, : len(corpus), :size].copy()
    return {
        "topic_word": tables["words"][:, : len(corpus.vocabulary), :size].swapaxes(1, 2).copy(),
        "doc_topic": doc_topic,
        "topic_weights": corpus.lengths @ doc_topic / corpus.num_tokens,
    }


def fold_in(topic_word: np.ndarray, temperature: float, bags: Bags) -> np.ndarray:
    """Return new documents' proportions by EM, with the topics fixed."""
    (matrix, used), size = bags.used(), len(topic_word)
    prior = np.full(size, _PSEUDO_TOKENS / size)
    update = shares.Update(shares.power, 1 / temperature, prior, _FOLD_ROUNDS, _FOLD_SETTLED)
    docs, words = np.zeros((matrix.shape[0], size)), topic_word[:, used].T ** (1 / temperature)
    counts = Cells(matrix).share(table(docs), table(words), update, by_word=False)
    totals = counts.by_doc[: matrix.shape[0], :size] + prior
    return totals / totals.sum(axis=1, keepdims=True)
