"""HDP's samplers: direct assignment in the truncated model, and the untruncated franchise."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.topics import franchise
from latentzoo.kernels.topics.split_merge import Tokens, split_merge
from latentzoo.kernels.topics.topic_lists import Room, width_for
from latentzoo.kernels.xla import pad, padded_size
from latentzoo.models.dirichlet import Urns, dirichlet_draws, rescale
from latentzoo.models.topics.hdp import sticks
from latentzoo.models.topics.shared import search
from latentzoo.models.topics.shared.sampler import CollapsedSampler, State

_RESIZE_INTERVAL, _MARGIN = 20, 1.25
_MOST_MOVES, _FIRST_SWEEPS = 24, 100


class _Unbounded(CollapsedSampler):
    """What both samplers share: topics that come and go."""

    _search_share = 0.5  # the number of topics has yet to settle after it
    _settling_interval = None

    def _first_size(self, occupied: int) -> int:
        wanted = width_for(max(32, 2 * occupied))
        return self._model.max_topics or min(wanted, self._model.most_topics)

    @property
    def _usual_size(self) -> int:
        return min(100, max(4, round(self._corpus.num_tokens**0.5 / 8)), self._model.most_topics)

    @property
    def _searched_size(self) -> int:
        return 0 if self._init.keys() & {"topic_word", "num_topics"} else self._usual_size

    def _start(self, rng: np.random.Generator) -> State:
        given = len(self._init.get("topic_word", ())) or int(self._init.get("num_topics", 0))
        occupied = given or self._usual_size
        return self._occupied(self._first_topics(occupied, rng), occupied, alpha=10, eta=0.01)

    def _searched_state(self, topics: np.ndarray, rng: np.random.Generator) -> State:
        size = self._usual_size
        return self._occupied(topics, size, alpha=search.ALPHA * size, eta=search.ETA)

    def _occupied(self, topics: Any, occupied: int, alpha: float, eta: float) -> State:
        """Return the state in which the tokens have these topics, the first `occupied`."""
        size, one = self._first_size(occupied), np.ones(1)
        values = self._first_values(alpha=alpha * one, gamma=one, eta=eta * one)
        values["base_weights"] = np.where(np.arange(size) < occupied, 1 / occupied, 1e-12)
        values["stick_order"] = np.arange(size)
        return self._state(topics, size, values)

    def _order(self, state: State) -> np.ndarray:
        """Match by counts, not probabilities, so that a tiny topic displaces no large one."""
        from scipy.optimize import linear_sum_assignment

        means, occupied = state.means, np.flatnonzero(state.totals)
        affinity = means.affinity(self._counts(state)[1], np.ones(state.size))[:, occupied]
        reported, own = linear_sum_assignment(affinity * means.doc_sum.sum(0)[:, None], True)
        order = np.full(state.size, -1)
        order[reported] = occupied[own]
        empty = np.flatnonzero(state.totals == 0)
        order[order < 0] = empty[np.argsort(-state.values["base_weights"][empty], kind="stable")]
        return order

    def _rescale(self, state: State, name: str, likelihood: Any, rng: np.random.Generator) -> None:
        if prior := self._sampled.get(name):
            state.values[name] = rescale(
                lambda x: likelihood(x[0]) + prior.log_density(x), state.values[name], rng
            )


class DirectSampler(_Unbounded):
    """LDA's sweep with ``alpha * base_weights`` as its prior, and exact updates of all the rest.

    ``stick_order`` lists the topics in the order of their sticks, so that no token has to move
    when that changes.
    """

    def __init__(
        self, model: Any, corpus: Corpus, init: Arrays | None, partial: bool = False
    ) -> None:
        super().__init__(model, corpus, init, partial)
        self._interval = 5 if self._is_small else 10

    @cached_property
    def _tokens(self) -> Tokens:
        corpus, room = self._corpus, Room(padded_size(self._vocab_size))
        return Tokens(pad(corpus.words), pad(corpus.docs), np.uint32(corpus.num_tokens), room)

    @cached_property
    def _by_word(self) -> tuple[np.ndarray, np.ndarray]:
        """The tokens in order of their words, and where each word's begin."""
        tokens = np.argsort(self._corpus.words, kind="stable").astype(np.int32)
        return tokens, np.append(0, np.cumsum(np.bincount(self._corpus.words)))

    def _update(self, state: State, rng: np.random.Generator) -> None:
        values, urns = state.values, self._doc_urns(state)
        self._rescale(
            state, "alpha", lambda x: urns.log_likelihood(x * values["base_weights"]), rng
        )
        self._update_eta(state, rng)
        tables = urns.tables(self._model.doc_prior(values), rng)
        may_resize = self._model.max_topics is None and not state.means.num_summed
        if may_resize and state.sweeps % _RESIZE_INTERVAL == 0:
            tables = self._resize(state, tables)

        tables = self._rearrange(state, tables, rng)
        order = sticks.swap(tables, values["stick_order"], values["gamma"][0], rng)
        values["stick_order"], tables = order, tables[order]
        # Many empty sticks pin gamma down, so it first moves with the sticks integrated out.
        self._rescale(state, "gamma", lambda x: sticks.log_probability(tables, x), rng)
        weights, log_left = sticks.draw(tables, values["gamma"][0], rng)
        values["base_weights"] = weights[np.argsort(order)]
        if prior := self._sampled.get("gamma"):
            values["gamma"] = rng.gamma(
                prior.shape + state.size - 1, 1 / (prior.rate - log_left), 1
            )

    def _resize(self, state: State, tables: np.ndarray) -> np.ndarray:
        """In the warm-up, change the truncation if it is too tight or far too loose."""
        wanted = _MARGIN * sticks.enough(int(np.count_nonzero(tables)), state.values["gamma"][0])
        size = min(width_for(max(32, int(wanted))), self._model.most_topics)
        if size <= state.size < max(2 * size, 3 * wanted):
            return tables
        kept = np.argsort(-tables, kind="stable")
        self._renumber(state, np.argsort(kept), size)
        state.values["stick_order"] = np.arange(size)
        return np.append(tables[kept], np.zeros(size))[:size]

    def _anchors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw pairs of tokens, whatever their topics. Two of one word often find twin topics."""
        first, second, start = rng.integers(self._corpus.num_tokens, size=(3, count))
        word, (tokens, offsets) = self._corpus.words[first], self._by_word
        same = tokens[rng.integers(offsets[word], offsets[word + 1])]
        second = np.where(rng.random(count) < 0.5, same, second)
        return np.column_stack([first, second, self._corpus.offsets[self._tokens.docs[start]]])

    def _split_merge(self, state: State, tables: np.ndarray, rng: np.random.Generator) -> Any:
        """Return new topics for the tokens and new base weights, or None if every move fails."""
        alpha, gamma, eta = (state.values[name][0] for name in ("alpha", "gamma", "eta"))
        weights = dirichlet_draws(rng, np.append(tables, gamma))[:-1]
        anchors = self._anchors(min(_MOST_MOVES, state.size // 4 + 4), rng)
        priors, key = (alpha, gamma, eta, eta * self._vocab_size), int(rng.integers(2**63))
        return split_merge(self._tokens, self._assignments(state), weights, anchors, priors, key)

    def _rearrange(self, state: State, tables: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Split and merge topics, and reorder the sticks. Returns the topics' new table counts.

        The moves are those of the untruncated model, in which they are simple and reversible. One
        Metropolis step on them all then corrects for the truncation.
        """
        alpha, gamma = (state.values[name][0] for name in ("alpha", "gamma"))
        moved, after = self._split_merge(state, tables, rng), tables
        if moved is not None:
            lists = self._shelf(state.size).stock(moved[0])
            counts = self._shelf(state.size).counts(lists)
            urns = Urns.tally(counts[0].counts, counts[0].topics, self._lengths.each)
            after = urns.tables(alpha * moved[1], rng)

        if (order := sticks.untruncated_order(after, gamma, rng)) is None:
            return tables
        before = sticks.log_truncation(tables[state.values["stick_order"]], gamma)
        if sticks.log_truncation(after[order], gamma) - before < -rng.standard_exponential():
            return tables
        state.values["stick_order"] = order
        if moved is not None:
            state.lists, state.counts = lists, counts
        return after


class FranchiseSampler(_Unbounded):
    """Samples each token's table and each table's topic, with no truncation.

    The base weights play no part. They are drawn only to be reported, with what belongs to unused
    topics broken among the free ones.
    """

    _has_blocks = False

    def __init__(self, model: Any, corpus: Corpus, init: Arrays | None) -> None:
        super().__init__(model, corpus, init)
        self._interval = 1
        self._documents = franchise.Documents.of(corpus.words, corpus.offsets, self._vocab_size)
        self._rows = np.unique(corpus.lengths[corpus.lengths > 0], return_counts=True)

    def _start(self, rng: np.random.Generator) -> State:
        state = super()._start(rng)
        # From random topics, nearly every table would open one of its own.
        if "topic_word" not in self._init:
            super()._sweep(state, int(rng.integers(2**63)), _FIRST_SWEEPS)
        return self._seated(state)

    def _searched_state(self, topics: np.ndarray, rng: np.random.Generator) -> State:
        return self._seated(super()._searched_state(topics, rng))

    def _seated(self, state: State) -> State:
        """Give each document a table for each of its topics."""
        cells = self._corpus.docs.astype(np.int64) * state.size + self._assignments(state)
        _, firsts, tables = np.unique(cells, return_index=True, return_inverse=True)
        docs = self._corpus.docs[firsts]
        seats = self._corpus.offsets[docs] + np.arange(len(docs)) - docs.searchsorted(docs)
        del state.values["stick_order"]
        state.values["seats"] = seats[tables].astype(np.uint32)
        return state

    def _sweep(self, state: State, key: int, stop: int) -> None:
        values = state.values
        priors: Any = *(values[name][0] for name in ("alpha", "gamma", "eta")), self._vocab_size
        values["seats"], topics, tables = franchise.franchise_sweep(
            self._documents,
            values["seats"],
            self._assignments(state),
            state.size,
            priors,
            key,
            stop,
        )
        wanted = width_for(sticks.enough(int(np.count_nonzero(tables)), priors[1]))
        if (size := max(len(tables), wanted)) > self._model.most_topics:
            raise ValueError(f"HDP needs room for over {self._model.most_topics:,} topics here")
        state.means = state.means.widened(size) if size > state.size else state.means
        values["tables"] = np.pad(tables, (0, size - len(tables)))
        self._restock(state, topics)

    def _update(self, state: State, rng: np.random.Generator) -> None:
        tables, (lengths, rows) = state.values["tables"], self._rows
        total, empty = tables.sum(), tables == 0

        def of_tables(alpha: float) -> float:
            return total * np.log(alpha) + rows @ (gammaln(alpha) - gammaln(alpha + lengths))

        def of_dishes(gamma: float) -> float:
            return (~empty).sum() * np.log(gamma) + gammaln(gamma) - gammaln(gamma + total)

        self._rescale(state, "alpha", of_tables, rng)
        self._rescale(state, "gamma", of_dishes, rng)
        self._update_eta(state, rng)
        gamma = state.values["gamma"][0]
        drawn = dirichlet_draws(rng, np.append(tables, gamma))
        drawn[:-1][empty] = drawn[-1] * sticks.draw(tables[empty], gamma, rng)[0]
        state.values["base_weights"] = drawn[:-1]
