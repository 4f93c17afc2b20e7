"""The partially collapsed sampler, with each sweep as tasks on a cluster.

One task draws the topics, one for each shard moves its tokens, and a tree of tasks adds up the
counts. Dask makes a lost result again by repeating the tasks behind it, so from time to time the
shards' states are written to files, and the chain goes on from those.
"""

import dataclasses
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse

from latentzoo.data import Shards
from latentzoo.data.cluster import task
from latentzoo.inference.kernels.partial import sweep_keys
from latentzoo.inference.kernels.topic_lists import Counts
from latentzoo.inference.protocols import Arrays
from latentzoo.models.dirichlet import Urns
from latentzoo.models.hdp.samplers import DirectSampler
from latentzoo.models.sharded import tasks
from latentzoo.models.topics.means import RunningMeans
from latentzoo.models.topics.model import USUAL_ROOM
from latentzoo.models.topics.sampler import CollapsedSampler, State

_FAN_IN = 8
STORE_INTERVAL = 50  # the most sweeps that the loss of a worker can cost


@dataclass
class Remote:
    """The assignment of tokens to topics, as futures."""

    parts: list[Any]
    tally: Any
    totals: np.ndarray
    stored: int | None = None  # the name of the files that `parts` rests on, unless a fit has them


class ShardedSampler(CollapsedSampler):
    """LDA's sampler on shards. In its own tables, the whole corpus is one document."""

    def __init__(self, model: Any, shards: Shards, init: Arrays | None) -> None:
        super().__init__(model, shards.whole, init)
        self._shards, self._client, self._corpora = shards, shards.client, shards.corpora
        self._homes = shards.homes()
        self._fixed = np.vstack(np.unique(self._seeds, axis=1, return_counts=True), dtype=np.int32)
        size = len(model.topic_groups()) or USUAL_ROOM
        self.snapshot_bytes = 4 * self._vocab_size * size

    def _each(self, function: Any, *futures: Sequence[Any]) -> list[Any]:
        """Start a task for each shard. `function` may also be a list, of one for each."""
        functions = function if isinstance(function, list) else [function] * len(self._homes)
        rows = zip(functions, *futures, strict=True)
        return [
            task(self._client, *row, worker=home)
            for row, home in zip(rows, self._homes, strict=True)
        ]

    def _shelf(self, size: int) -> list[Any]:
        if size not in self._shelves:
            self._shelves[size] = self._each(partial(tasks.lay_out, size), self._corpora)
        return self._shelves[size]

    def _tally(self, parts: list[Any]) -> Any:
        level, nothing = self._each(partial(tasks.tally), parts), self._fixed[:, :0]
        while len(level) > _FAN_IN:
            groups = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
            level = [task(self._client, partial(tasks.add_up, nothing), *some) for some in groups]
        return task(self._client, partial(tasks.add_up, self._fixed), *level)

    def _ask(self, tally: Any, name: str) -> Any:
        return task(self._client, partial(attrgetter(name)), tally).result()

    def _remote(self, parts: list[Any]) -> Remote:
        tally = self._tally(parts)
        return Remote(parts, tally, self._ask(tally, "words.totals"))

    def _paths(self, name: int) -> list[Any]:
        return [tasks.beside(path, name, ".npz") for path in self._shards.paths]

    def _restored(self, name: int, size: int) -> Remote:
        readers = [partial(tasks.restore, path, size) for path in self._paths(name)]
        return self._remote(self._each(readers, self._shelf(size), self._corpora))

    def _store(self, state: State, keep: bool) -> int:
        """Write the shards' states, go on from the files, and remove those no longer needed."""
        name, before = secrets.randbits(48), state.lists
        writers = [partial(tasks.store, path) for path in self._paths(name)]
        self._client.gather(self._each(writers, before.parts, self._shelf(state.size)))
        state.lists = self._restored(name, state.size)
        state.lists.stored = None if keep else name
        self.remove([before.stored] if before.stored else [])
        return name

    def remove(self, names: Sequence[int]) -> None:
        """Delete the stored states that have these names."""
        paths = [path for name in names for path in self._paths(name)]
        task(self._client, partial(tasks.remove, paths)).result()

    def _first_topics(self, size: int, rng: np.random.Generator) -> Any:
        table = None
        if "topic_word" in self._init:
            table = self._init["topic_word"].T + 1e-100
        elif self._seeds.size:
            table = self._model.seed_counts(self._corpus).T + 1e-100
        seed = int(rng.integers(2**63))
        return [partial(tasks.start, [seed, n], size, table) for n in range(len(self._homes))]

    def _stock(self, topics: Any, size: int) -> Remote:
        """Start the chain by a task for each shard, or from the files that have this name."""
        if isinstance(topics, int):
            return self._restored(topics, size)
        return self._remote(self._each(topics, self._corpora, self._shelf(size)))

    def _start(self, rng: np.random.Generator) -> State:
        self._store(state := super()._start(rng), keep=False)  # a bad folder shows at once
        return state

    def _assignments(self, state: State) -> Any:
        return self._store(state, keep=True)

    def _sweep(self, state: State, key: int, stop: int) -> None:
        alpha, eta = self._model.doc_prior(state.values), state.values["eta"][0]
        for number in range(state.sweeps, stop):
            remote, (for_topics, for_tokens) = state.lists, sweep_keys(key, number)
            drawn = task(self._client, partial(tasks.draw, eta, for_topics), remote.tally)
            count = len(remote.parts)
            keys = np.random.SeedSequence(for_tokens).generate_state(count, np.uint64).tolist()
            movers = [partial(tasks.move, alpha, own) for own in keys]
            parts = self._each(movers, remote.parts, self._shelf(state.size), [drawn] * count)
            tally = self._tally(parts)
            report = task(self._client, partial(tasks.report, eta), remote.tally, tally)
            totals, change = report.result()
            state.lists = dataclasses.replace(remote, parts=parts, tally=tally, totals=totals)
            state.log_joint += change
            if not (number + 1) % STORE_INTERVAL:
                self._store(state, keep=False)

    def _counts(self, state: State) -> tuple[Counts, Counts]:
        if state.counts is None:
            whole = Counts(state.totals, np.arange(state.size), np.array([0, state.size]))
            state.counts = whole, self._ask(state.lists.tally, "words.counts")
        return state.counts

    def _doc_urns(self, state: State) -> Urns:
        inputs = state.lists.parts, self._shelf(state.size), self._corpora
        return Urns.pooled(self._client.gather(self._each(partial(tasks.urns), *inputs)))

    def _renumber(self, state: State, names: np.ndarray, size: int) -> None:
        inputs = state.lists.parts, self._shelf(state.size), self._shelf(size)
        moved = self._remote(self._each(partial(tasks.renumber, names), *inputs))
        state.lists = dataclasses.replace(moved, stored=state.lists.stored)
        state.means, state.counts = RunningMeans.blank(size, self._vocab_size, self._lengths), None

    def _add_to_means(self, state: State) -> None:
        super()._add_to_means(state)
        add = partial(tasks.add_to_means, self._model.doc_prior(state.values), state.means.order)
        state.lists.parts = self._each(add, state.lists.parts, self._shelf(state.size))

    def _snapshot(self, state: State) -> Arrays:
        eta, shape = state.values["eta"][0], (self._vocab_size, state.size)
        counts = sparse.csr_array(self._counts(state)[1], shape).toarray()
        means = (counts + eta) / (state.totals + self._vocab_size * eta)
        return {
            "topic_word": means.T[state.means.order].astype(np.float32),
            "num_tokens": np.array(float(self._corpus.num_tokens)),
        }

    def means(self, state: State) -> Arrays:
        """Return the mean of `topic_word`. That of `doc_topic` stays with the shards."""
        return {"topic_word": super().means(state)["topic_word"]}


class ShardedDirectSampler(ShardedSampler, DirectSampler):
    """HDP's sampler on shards."""

    def _split_merge(self, state: State, tables: np.ndarray, rng: np.random.Generator) -> None:
        """Leave these moves out: each deals a topic's tokens one by one, across all the shards."""
