"""Collapsed Gibbs for topic models: the kernel's sweeps, hyperparameter updates and reports."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays, Draw
from latentzoo.inference.results.relabel import best_order
from latentzoo.kernels.topics.token_kernels import token_kernel
from latentzoo.kernels.topics.topic_lists import Counts
from latentzoo.models.dirichlet import Urns, choose
from latentzoo.models.priors import Gamma
from latentzoo.models.topics.shared import search
from latentzoo.models.topics.shared.means import Lengths, RunningMeans

SMALL_CORPUS = 20_000  # tokens


@dataclass
class State:
    """A chain between sweeps."""

    lists: Any  # each token's topic, as the kernel holds it
    values: Arrays  # "alpha", "eta" of shape (1,), and whatever else a model samples
    means: RunningMeans
    log_joint: float = 0.0
    sweeps: int = 0
    counts: tuple[Counts, Counts] | None = None  # cached until the tokens move

    @property
    def size(self) -> int:
        """The number of topics."""
        return len(self.means.order)

    @property
    def totals(self) -> np.ndarray:
        """The number of tokens in each topic, fixed ones included."""
        return np.array(self.lists.totals)[: self.size]


class CollapsedSampler:
    """Samples each token's topic, with the topics and proportions integrated out.

    This is LDA's sampler. Other models replace `_start`, `_sweep` or `_update`. Whatever a kernel
    draws in order to run in parallel is forgotten after each sweep, so nothing here depends on it.
    """

    _search_share = 0.7  # of the warm-up
    _settling_interval: int | None = 4  # sweeps between updates in the rest of it
    _has_blocks = True  # unless `_sweep` is replaced by one that does not use the grid

    def __init__(
        self, model: Any, corpus: Corpus, init: Arrays | None, partial: bool = False
    ) -> None:
        self._kernel = functools.partial(token_kernel, parallel=partial)
        self._blocks: int | None = None
        self._warmup = 0
        if corpus.texts is not None:  # a sampler may travel to other processes
            corpus = dataclasses.replace(corpus, texts=None, metadata=None)
        self._model, self._corpus, self._init = model, corpus, dict(init or {})
        self._priors = {name: prior for name, (prior, _) in model.hyperparameters.items()}
        self._sampled = {name: p for name, p in self._priors.items() if isinstance(p, Gamma)}
        self._lengths, self._vocab_size = Lengths(corpus.lengths), len(corpus.vocabulary)
        self._seeds, self._groups = model.seed_tokens(corpus), model.topic_groups()
        self._shelves: dict[int, Any] = {}
        # Work that needs all the counts costs a fraction of a sweep, so it is not done every sweep.
        self._is_small = corpus.num_tokens <= SMALL_CORPUS
        self._interval: int | None = (5 if self._is_small else 10) if self._sampled else None
        self._label_type = np.min_scalar_type(model.most_topics - 1)
        self.snapshot_bytes = corpus.num_tokens * self._label_type.itemsize

    def with_blocks(self, blocks: int) -> Self:
        """Have the sampler, which must be unused, sweep a grid of this many blocks."""
        if not self._has_blocks:
            raise ValueError("this model's or method's sampler has no blocks; leave them out")
        self._blocks = blocks
        return self

    def _shelf(self, size: int) -> Any:
        if size not in self._shelves:
            words, offsets = self._corpus.words, self._corpus.offsets
            self._shelves[size] = self._kernel(
                words, offsets, self._vocab_size, size, self._seeds, self._blocks
            )
        return self._shelves[size]

    def init(self, key: int, saved: Arrays | None) -> State:
        """Start a chain, or restore `saved`."""
        if saved is None:
            state = self._start(np.random.default_rng(key))
            state.log_joint = self._log_joint(state)
            return state
        rest: Any = {name: a.copy() if a.ndim else a.item() for name, a in saved.items()}
        means = RunningMeans(*(rest.pop(field.name) for field in dataclasses.fields(RunningMeans)))
        lists = self._stock(rest.pop("assignments"), len(means.order))
        return State(lists, rest, means, rest.pop("log_joint"), rest.pop("sweeps"))

    def _first_topics(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Assign the tokens at random, by any starting topics, or to the topics that they seed."""
        words = self._corpus.words
        if "topic_word" in self._init:
            return choose(rng, self._init["topic_word"].T + 1e-100, words)
        return search.random_topics(words, size, self._seeds, rng)

    def _first_values(self, **defaults: np.ndarray) -> Arrays:
        """Return the hyperparameters: fixed, or else as `init` has them, or else these defaults."""
        return {
            name: np.full(
                default.shape,
                self._init.get(name, default) if name in self._sampled else self._priors[name],
                float,
            )
            for name, default in defaults.items()
        }

    def _state(self, topics: np.ndarray, size: int, values: Arrays) -> State:
        means = RunningMeans.blank(size, self._vocab_size, self._lengths)
        return State(self._stock(topics, size), values, means)

    def _start(self, rng: np.random.Generator) -> State:
        size = len(self._groups)
        values = self._first_values(alpha=np.full(size, 50 / size), eta=np.full(1, 0.01))
        return self._state(self._first_topics(size, rng), size, values)

    @property
    def _searched_size(self) -> int:
        """The number of topics that a search should end with, or 0 if `init` leaves it no part."""
        return 0 if "topic_word" in self._init else len(self._groups)

    def with_search(self, warmup: int) -> Any:
        """Return the sampler that spends most of this warm-up on a `search.Search`."""
        if self._searched_size < 2 or warmup < search.LEAST_WARMUP:
            return self
        self._warmup, eta = warmup, search.ETA if "eta" in self._sampled else self._priors["eta"]
        return self._searching(eta, int(self._search_share * warmup))

    def _searching(self, eta: float, sweeps: int) -> Any:
        problem = self._corpus, self._seeds, self._searched_size, eta
        own = search.Search(*problem, sweeps, self._blocks)
        return search.AfterSearch(own, self, self._init)

    def start_from(self, topics: Any, key: int, sweeps: int) -> State:
        """Return the state that a search leaves after this many sweeps, given its topics."""
        state = self._searched_state(topics, np.random.default_rng([key, 3, sweeps]))
        state.sweeps, state.log_joint = sweeps, self._log_joint(state)
        if self._interval and self._settling_interval:
            state.values["settling"] = np.array(self._warmup)  # it is saved with the rest
        return state

    def _searched_state(self, topics: np.ndarray, rng: np.random.Generator) -> State:
        size = len(self._groups)
        values = self._first_values(alpha=np.full(size, search.ALPHA), eta=np.full(1, search.ETA))
        state = self._state(topics, size, values)
        if "alpha" not in self._sampled:  # the larger topics take the larger concentrations
            free = np.setdiff1d(np.arange(size), self._seeds[1])
            by_size = free[np.argsort(state.totals[free], kind="stable")]
            names = np.arange(size, dtype=np.uint16)
            names[by_size] = free[np.argsort(values["alpha"][free], kind="stable")]
            self._renumber(state, names, size)
        return state

    def _next_update(self, state: State) -> int | None:
        """Return the sweep after which to update the hyperparameters next, if any are sampled."""
        sweeps, settling = state.sweeps, int(state.values.get("settling", 0))
        if sweeps < settling and (often := self._settling_interval):
            return min((sweeps // often + 1) * often, settling)
        return self._interval and (sweeps // self._interval + 1) * self._interval

    def step(self, state: State, key: int, sweeps: range) -> State:
        """Run the sweeps, and between them update whatever else is sampled."""
        while state.sweeps < sweeps.stop:
            due = self._next_update(state)
            stop = min(due or sweeps.stop, sweeps.stop)
            self._sweep(state, key, stop)
            state.sweeps, state.counts = stop, None
            if stop == due:
                self._update(state, np.random.default_rng([key, stop]))
                state.log_joint = self._log_joint(state)
        return state

    def _sweep(self, state: State, key: int, stop: int) -> None:
        priors = self._model.doc_prior(state.values), state.values["eta"][0]
        state.lists, state.log_joint = self._shelf(state.size).sweeps(
            state.lists, *priors, state.log_joint, key, range(state.sweeps, stop)
        )

    def _update(self, state: State, rng: np.random.Generator) -> None:
        if prior := self._sampled.get("alpha"):
            state.values["alpha"] = self._doc_urns(state).resample(
                state.values["alpha"], prior, rng
            )
        self._update_eta(state, rng)

    def _update_eta(self, state: State, rng: np.random.Generator) -> None:
        if prior := self._sampled.get("eta"):
            state.values["eta"] = self._word_urns(state).resample(state.values["eta"], prior, rng)

    def _counts(self, state: State) -> tuple[Counts, Counts]:
        state.counts = state.counts or self._shelf(state.size).counts(state.lists)
        return state.counts

    def _assignments(self, state: State) -> np.ndarray:
        own = np.arange(state.size, dtype=self._label_type)
        return self._shelf(state.size).topics(state.lists, own)

    def _stock(self, topics: Any, size: int) -> Any:
        return self._shelf(size).stock(topics)

    def _restock(self, state: State, topics: np.ndarray) -> None:
        state.lists, state.counts = self._stock(topics, state.size), None

    def _renumber(self, state: State, names: np.ndarray, size: int) -> None:
        """Give the tokens of each topic its new name, among `size` topics, and forget the means."""
        topics = names[self._assignments(state)]
        state.means = RunningMeans.blank(size, self._vocab_size, self._lengths)
        self._restock(state, topics)

    def _doc_urns(self, state: State) -> Urns:
        by_doc = self._counts(state)[0]
        return Urns.tally(by_doc.counts, by_doc.topics, self._lengths.each)

    def _word_urns(self, state: State) -> Urns:
        by_word = self._counts(state)[1]
        return Urns.tally(by_word.counts, 0 * by_word.topics, state.totals, self._vocab_size)

    def _log_prior_of_topics(self, state: State) -> float:
        return self._doc_urns(state).log_likelihood(self._model.doc_prior(state.values))

    def _log_joint(self, state: State) -> float:
        eta = state.values["eta"]
        total = self._log_prior_of_topics(state) + self._word_urns(state).log_likelihood(eta)
        if self._seeds.size:  # the words are conditional on the fixed tokens
            counts = np.unique(self._seeds, axis=1, return_counts=True)[1]
            seeds = Urns.tally(counts, 0 * counts, np.bincount(self._seeds[1]), self._vocab_size)
            total -= seeds.log_likelihood(eta)
        return total + sum(p.log_density(state.values[name]) for name, p in self._sampled.items())

    def _order(self, state: State) -> np.ndarray:
        """Match the sampler's topics to those that it has reported so far."""
        scale = 1 / (state.totals + self._vocab_size * state.values["eta"])
        return best_order(state.means.affinity(self._counts(state)[1], scale), self._groups)

    def draw(self, state: State, snapshot: bool) -> tuple[State, Draw]:
        """Report the topic shares, the other small parameters and, if asked, the assignments."""
        means, totals, interval = state.means, state.totals, 1 if self._is_small else 10
        if not means.num_summed or state.sweeps // interval > means.last_summed // interval:
            means.order = self._order(state) if means.num_summed else means.order
            self._add_to_means(state)
            means.last_summed = state.sweeps
        totals -= np.bincount(self._seeds[1], minlength=state.size)
        current = state.values | {
            "topic_weights": totals / self._corpus.num_tokens,
            "num_topics": np.full(1, np.count_nonzero(totals), float),
        }
        values = {
            name: current[name][means.order if self._model.variables[name] else 0]
            for name in self._model.monitored
        }
        latent = self._snapshot(state) if snapshot else {}
        return state, Draw(values, {"lp": np.array(state.log_joint)}, latent)

    def _add_to_means(self, state: State) -> None:
        priors = self._model.doc_prior(state.values), state.values["eta"][0]
        state.means.add(self._counts(state), state.totals, *priors, self._lengths)

    def _snapshot(self, state: State) -> Arrays:
        reported = np.argsort(state.means.order).astype(self._label_type)
        return {"assignments": self._shelf(state.size).topics(state.lists, reported)}

    def means(self, state: State) -> Arrays:
        """Return the means of `topic_word` and `doc_topic` given the counts, over the draws."""
        return state.means.result(self._lengths)

    def save(self, state: State) -> Arrays:
        """Return the state, with the kernel's lists reduced to each token's topic."""
        plain = state.values | vars(state.means) | {"log_joint": state.log_joint}
        plain |= {"sweeps": state.sweeps, "assignments": self._assignments(state)}
        return {name: np.asarray(value) for name, value in plain.items()}
