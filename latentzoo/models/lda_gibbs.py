"""LDA's collapsed Gibbs sampler: the kernel's sweeps, hyperparameter updates and running means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from latentzoo.data import Corpus
from latentzoo.inference.kernels import collapsed
from latentzoo.inference.kernels.topic_lists import Counts, Lists, Shelf
from latentzoo.inference.protocols import Arrays, Draw
from latentzoo.inference.relabel import best_order
from latentzoo.models.dirichlet import Urns
from latentzoo.models.priors import Concentration, Gamma

SMALL_CORPUS = 20_000  # tokens


@dataclass
class _State:
    lists: Lists
    alpha: np.ndarray
    eta: np.ndarray  # shape (1,)
    log_joint: float
    sweeps: int
    order: np.ndarray  # the sampler's topic for each reported topic
    # Sums of conditional means, in reported topics: the sparse part from counts, then the prior's.
    word_sum: np.ndarray  # (word, topic); also the reference that `order` is matched to
    word_prior_sum: np.ndarray  # (topic,)
    doc_sum: np.ndarray  # (doc, topic)
    doc_prior_sum: np.ndarray  # (distinct document length, topic)
    num_summed: int = 0
    last_summed: int = 0  # the sweep
    counts: tuple[Counts, Counts] | None = None  # cached until the next sweep


class CollapsedSampler:
    """Samples each token's topic, with the topics and proportions integrated out."""

    def __init__(
        self,
        corpus: Corpus,
        num_topics: int,
        alpha: Concentration,
        eta: Concentration,
        groups: np.ndarray,
    ) -> None:
        self._num_topics, self._groups = num_topics, groups
        self._priors = {"alpha": alpha, "eta": eta}
        self._sampled = {name: p for name, p in self._priors.items() if isinstance(p, Gamma)}
        self._lengths, self._vocab_size = corpus.lengths, len(corpus.vocabulary)
        self._distinct_lengths, self._length_of = np.unique(self._lengths, return_inverse=True)
        self._num_tokens = corpus.num_tokens
        self._shelf = Shelf(corpus.words, corpus.offsets, self._vocab_size, num_topics)
        # Work that needs all the counts costs a fraction of a sweep, so it is not done every sweep.
        small = corpus.num_tokens <= SMALL_CORPUS
        self._prior_interval, self._mean_interval = (5, 1) if small else (10, 10)
        self._label_type = np.min_scalar_type(num_topics - 1)
        self.snapshot_bytes = corpus.num_tokens * self._label_type.itemsize

    def init(self, key: int, saved: Arrays | None) -> _State:
        """Assign the tokens to topics at random, or restore `saved`."""
        if saved is not None:
            fields: Any = {name: a.copy() if a.ndim else a.item() for name, a in saved.items()}
            return _State(self._shelf.stock(fields.pop("assignments")), **fields)

        size, (alpha, eta) = self._num_topics, self._priors.values()
        large = size * (self._vocab_size + len(self._lengths)) > 2**20
        dtype = np.float32 if large else np.float64
        topics = np.random.default_rng(key).integers(size, size=self._num_tokens, dtype=np.uint16)
        state = _State(
            lists=self._shelf.stock(topics),
            alpha=np.full(size, 50 / size if isinstance(alpha, Gamma) else alpha),
            eta=np.full(1, 0.01 if isinstance(eta, Gamma) else eta),
            log_joint=0.0,
            sweeps=0,
            order=np.arange(size),
            word_sum=np.zeros((self._vocab_size, size), dtype),
            word_prior_sum=np.zeros(size),
            doc_sum=np.zeros((len(self._lengths), size), dtype),
            doc_prior_sum=np.zeros((len(self._distinct_lengths), size)),
        )
        state.log_joint = sum(
            self._urns(state, name).log_joint(getattr(state, name), self._sampled.get(name))
            for name in self._priors
        )
        return state

    def step(self, state: _State, key: int, sweeps: range) -> _State:
        """Run the sweeps, and between them update the hyperparameters that are sampled."""
        while state.sweeps < sweeps.stop:
            due = (state.sweeps // self._prior_interval + 1) * self._prior_interval
            stop = min(due, sweeps.stop) if self._sampled else sweeps.stop
            priors = state.alpha, state.eta[0]
            state.lists, state.log_joint = collapsed.sweeps(
                state.lists, self._shelf.layout, *priors, state.log_joint, key, state.sweeps, stop
            )
            state.sweeps, state.counts = stop, None
            if stop == due:
                self._resample_priors(state, np.random.default_rng([key, stop]))
        return state

    def _counts(self, state: _State) -> tuple[Counts, Counts]:
        state.counts = state.counts or self._shelf.counts(state.lists)
        return state.counts

    def _totals(self, state: _State) -> np.ndarray:
        return np.array(state.lists.totals)[: self._num_topics]

    def _urns(self, state: _State, name: str) -> Urns:
        by_doc, by_word = self._counts(state)
        if name == "alpha":
            return Urns.tally(by_doc.counts, by_doc.topics, self._lengths)
        shared = np.zeros_like(by_word.topics)
        return Urns.tally(by_word.counts, shared, self._totals(state), self._vocab_size)

    def _resample_priors(self, state: _State, rng: np.random.Generator) -> None:
        for name, prior in self._sampled.items():
            urns, before = self._urns(state, name), getattr(state, name)
            after = urns.resample(before, prior, rng)
            setattr(state, name, after)
            state.log_joint += urns.log_joint(after, prior) - urns.log_joint(before, prior)

    def draw(self, state: _State, snapshot: bool) -> tuple[_State, Draw]:
        """Report the topic shares, the sampled hyperparameters and, if asked, the assignments."""
        totals = self._totals(state)
        is_due = state.sweeps // self._mean_interval > state.last_summed // self._mean_interval
        if is_due or not state.num_summed:
            self._add_to_means(state, totals)
        values = {"topic_weights": totals[state.order] / self._num_tokens}
        current = {"alpha": state.alpha[state.order], "eta": state.eta[0]}
        values |= {name: current[name] for name in self._sampled}
        latent = {}
        if snapshot:
            reported = np.argsort(state.order).astype(self._label_type)
            latent["assignments"] = self._shelf.topics(state.lists, reported)
        return state, Draw(values, {"lp": np.array(state.log_joint)}, latent)

    def _add_to_means(self, state: _State, totals: np.ndarray) -> None:
        by_doc, by_word = self._counts(state)
        size, dtype = self._num_topics, state.word_sum.dtype
        word_scale = 1 / (totals + self._vocab_size * state.eta)
        word_part = (by_word.counts * word_scale.take(by_word.topics)).astype(dtype)
        if state.num_summed:
            current = sparse.csc_array((word_part, *by_word[1:]), shape=(size, self._vocab_size))
            state.order = best_order((current @ state.word_sum).T, self._groups)
        reported = np.argsort(state.order)

        doc_scale = 1 / (self._distinct_lengths + state.alpha.sum())
        doc_part = by_doc.counts * np.repeat(doc_scale[self._length_of], np.diff(by_doc.offsets))
        for total, table, part in (
            (state.word_sum, by_word, word_part),
            (state.doc_sum, by_doc, doc_part.astype(dtype)),
        ):
            rows = np.repeat(np.arange(0, total.size, size), np.diff(table.offsets))
            np.add.at(total.reshape(-1), rows + reported.take(table.topics), part)
        state.word_prior_sum += state.eta * word_scale[state.order]
        state.doc_prior_sum += doc_scale[:, None] * state.alpha[state.order]
        state.num_summed, state.last_summed = state.num_summed + 1, state.sweeps

    def means(self, state: _State) -> Arrays:
        """Return the means of `topic_word` and `doc_topic` given the counts, over the draws."""
        dtype = state.word_sum.dtype
        topic_word = state.word_sum + state.word_prior_sum.astype(dtype)
        doc_topic = state.doc_sum + state.doc_prior_sum.astype(dtype)[self._length_of]
        topic_word /= state.num_summed
        doc_topic /= state.num_summed
        return {"topic_word": topic_word.T, "doc_topic": doc_topic}

    def save(self, state: _State) -> Arrays:
        """Return the state, with the kernel's lists reduced to each token's topic."""
        plain = {k: np.asarray(v) for k, v in vars(state).items() if k not in ("lists", "counts")}
        own = np.arange(self._num_topics, dtype=self._label_type)
        return plain | {"assignments": self._shelf.topics(state.lists, own)}
