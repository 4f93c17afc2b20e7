"""The grid sampler, with each sweep as tasks on a cluster.

The shards are dealt into bands, each of which stays on a worker, and the blocks of the vocabulary
into as many parcels. In a sweep every parcel of counts goes round all the bands, and a band moves
its tokens of the words that it has in hand. Dask makes a lost result again by repeating the tasks
behind it, so from time to time the shards' states are written to files, and the chain goes on from
those.
"""

import dataclasses
import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter, itemgetter
from typing import Any, Self

import numpy as np
from scipy import sparse

from latentzoo.data import Shards
from latentzoo.data.cluster import task
from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.topics.grid import Shares, sweep_generator, usual_blocks
from latentzoo.kernels.topics.token_layout import WordBlocks
from latentzoo.kernels.topics.topic_lists import Counts, joined, take_items
from latentzoo.models.dirichlet import Urns
from latentzoo.models.topics.hdp.samplers import DirectSampler
from latentzoo.models.topics.sharded import tasks
from latentzoo.models.topics.shared import search
from latentzoo.models.topics.shared.means import RunningMeans
from latentzoo.models.topics.shared.model import USUAL_ROOM
from latentzoo.models.topics.shared.sampler import CollapsedSampler, State

_FAN_IN = 8
_LEAST_TASK = 2**18  # tokens; fewer would not repay scheduling a task and sending its parcel
_MOST_BANDS = 32  # a sweep has twice its square of tasks
STORE_INTERVAL = 50  # the most sweeps that the loss of a worker can cost


def usual_shape(num_shards: int, num_tokens: int) -> tuple[int, int]:
    """Return how many bands and blocks suit some shards.

    >>> usual_shape(8, 6_500_000), usual_shape(1000, 2 * 10**9), usual_shape(1, 10**7)
    ((4, 8), (32, 128), (1, 4))
    """
    most = min(max(2, math.isqrt(num_tokens // _LEAST_TASK)), _MOST_BANDS)
    bands = math.ceil(num_shards / math.ceil(num_shards / most))  # with like numbers of shards
    return bands, bands * usual_blocks(num_tokens // bands**2, 0)


@dataclass
class Remote:
    """The assignment of tokens to topics, as futures."""

    parts: list[Any]  # for each band
    parcels: list[Any]
    block_totals: np.ndarray  # (block, topic)
    stored: int | None = None  # the name of the files that `parts` rests on, unless a fit has them

    @property
    def totals(self) -> np.ndarray:
        """The number of tokens in each topic."""
        return self.block_totals.sum(axis=0)


class ShardedSampler(CollapsedSampler):
    """LDA's sampler on shards. In its own tables, the whole corpus is one document."""

    def __init__(
        self, model: Any, shards: Shards, init: Arrays | None, blocks: int | None = None
    ) -> None:
        super().__init__(model, shards.whole, init)
        self._shards, self._client, count = shards, shards.client, len(shards.paths)
        bands, blocks = (count, blocks) if blocks else usual_shape(count, shards.num_tokens)
        self._num_blocks = min(blocks, self._vocab_size)
        bands = min(bands, self._num_blocks)
        groups = np.array_split(np.arange(self._num_blocks), bands)
        self._groups_of_blocks = [group.tolist() for group in groups]  # one for each parcel
        self._search: dict[str, Any] = {}  # the options of a search, if there is to be one
        self._homes = shards.homes()[:bands]
        self._corpora = self._by_band(shards.corpora)
        size = len(model.topic_groups()) or USUAL_ROOM
        self.snapshot_bytes = 4 * self._vocab_size * size

    def _by_band(self, items: list[Any]) -> list[list[Any]]:
        """Deal out a list that has an item for each shard."""
        return [items[band :: len(self._homes)] for band in range(len(self._homes))]

    def _each(self, function: Any, *futures: Sequence[Any], corpora: bool = False) -> list[Any]:
        """Start a task for each band, whose last arguments are its shards if `corpora` is set.

        `function` may also be a list, of one for each band.
        """
        functions = function if isinstance(function, list) else [function] * len(self._homes)
        rows = zip(self._homes, self._corpora, functions, *futures, strict=True)
        return [
            task(self._client, *row, *(own if corpora else ()), worker=home)
            for home, own, *row in rows
        ]

    def _add_up(self, first: Any, level: list[Any]) -> Any:
        """Return a future of an array plus those of some futures, which are summed in a tree."""
        while len(level) > _FAN_IN:
            groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = [task(self._client, partial(tasks.add_up), *some) for some in groups]
        return task(self._client, partial(tasks.add_up, first), *level)

    @cached_property
    def _dealing(self) -> Any:
        """A future of the blocks of the vocabulary."""
        seeds = np.bincount(self._seeds[0], minlength=self._vocab_size)
        frequency = self._add_up(seeds, self._each(partial(tasks.frequency), corpora=True))
        return task(self._client, partial(WordBlocks.deal, blocks=self._num_blocks), frequency)

    @cached_property
    def _dealt(self) -> WordBlocks:
        return self._dealing.result()

    def _shelf(self, size: int) -> list[Any]:
        if size not in self._shelves:
            lay_out = partial(tasks.Band, size, len(self._groups_of_blocks[0]))
            dealt = [self._dealing] * len(self._homes)
            self._shelves[size] = self._each(lay_out, dealt, corpora=True)
        return self._shelves[size]

    def _ask(self, parcels: list[Any], *names: str) -> list[Any]:
        """Fetch these fields of each parcel, and not the rest of it."""
        getter = partial(attrgetter(*names))
        return self._client.gather([task(self._client, getter, parcel) for parcel in parcels])

    def _remote(self, parts: list[Any], size: int) -> Remote:
        seeds = tasks.count_pairs(self._seeds[0], self._seeds[1], (self._vocab_size, size))
        own = self._each(partial(tasks.tally), parts, self._shelf(size), corpora=True)
        counts = self._add_up(seeds, own)
        parcels = [
            task(self._client, partial(tasks.pack, blocks), self._dealing, counts)
            for blocks in self._groups_of_blocks
        ]
        return Remote(parts, parcels, np.concatenate(self._ask(parcels, "totals")))

    def _paths(self, name: int) -> list[Any]:
        return [tasks.beside(path, name, ".npz") for path in self._shards.paths]

    def _restored(self, name: int, size: int) -> Remote:
        readers = [partial(tasks.restore, paths) for paths in self._by_band(self._paths(name))]
        return self._remote(self._each(readers, self._shelf(size)), size)

    def _store(self, state: State, keep: bool) -> int:
        """Write the shards' states, go on from the files, and remove those no longer needed."""
        name, before = secrets.randbits(48), state.lists
        writers = [partial(tasks.store, paths) for paths in self._by_band(self._paths(name))]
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
        return self._starters(size, table, int(rng.integers(2**63)))

    def _starters(self, size: int, table: np.ndarray | None, seed: int) -> list[Any]:
        """Return the tasks that give each band's tokens their first topics."""
        return [partial(tasks.start, [seed, 2, n], size, table) for n in range(len(self._homes))]

    def _searching(self, eta: float, sweeps: int) -> Self:
        self._search = {"num_topics": self._searched_size, "eta": eta, "sweeps": sweeps}
        return self

    def init(self, key: int, saved: Arrays | None) -> State:
        """Start a chain, or restore `saved`.

        A search is one task, on a sample from every shard. The chain starts with its sweeps done,
        so `step` passes over them.
        """
        if saved is not None or not self._search:
            return super().init(key, saved)
        size, bands = self._searched_size, range(len(self._homes))
        # A folder that cannot be written to shows now, and not after the search.
        paths = self._by_band(self._paths(secrets.randbits(48)))
        self._client.gather(self._each([partial(tasks.try_writing, own) for own in paths]))
        share = search.sample_share(self._corpus.num_tokens, size)
        samples = self._each(
            [partial(tasks.sample, share, [key, 0, n]) for n in bands], corpora=True
        )
        make = partial(search.Search, seeds=self._seeds, **self._search)
        table = task(self._client, partial(tasks.run_search, make, key), *samples).result()
        state = self.start_from(self._starters(size, table, key), key, self._search["sweeps"])
        self._store(state, keep=False)
        return state

    def _stock(self, topics: Any, size: int) -> Remote:
        """Start the chain by a task for each band, or from the files that have this name."""
        if isinstance(topics, int):
            return self._restored(topics, size)
        return self._remote(self._each(topics, self._shelf(size), corpora=True), size)

    def _start(self, rng: np.random.Generator) -> State:
        self._store(state := super()._start(rng), keep=False)  # a bad folder shows at once
        return state

    def _assignments(self, state: State) -> Any:
        return self._store(state, keep=True)

    def _sweep(self, state: State, key: int, stop: int) -> None:
        priors = self._model.doc_prior(state.values), state.values["eta"][0]
        for number in range(state.sweeps, stop):
            rng = sweep_generator(key, number)
            shares = Shares.draw(state.lists.block_totals, priors[1] * self._dealt.sizes, rng)
            parts, parcels = self._go_round(state, priors, shares, rng)
            totals, gains = zip(*self._ask(parcels, "totals", "gain"), strict=True)
            state.lists = Remote(parts, parcels, np.concatenate(totals), state.lists.stored)
            state.log_joint += sum(gains) + shares.correction(state.lists.block_totals)
            if not (number + 1) % STORE_INTERVAL:
                self._store(state, keep=False)

    def _go_round(
        self, state: State, priors: Any, shares: Shares, rng: np.random.Generator
    ) -> tuple[list[Any], list[Any]]:
        """Start the tasks of one sweep. Returns futures of the bands' parts and of the parcels."""
        moved, groups = state.lists.parts, self._groups_of_blocks
        parcels = state.lists.parcels
        for step in range(len(groups)):
            keys = rng.integers(2**63, size=self._num_blocks)
            orders = [
                tasks.Order(own, priors, shares.logs[own], keys[own].tolist(), is_first=not step)
                for own in groups
            ]
            movers = [partial(tasks.move, order) for order in orders]
            moved = self._each(movers, parcels, moved, self._shelf(state.size))
            parcels = self._each(partial(itemgetter(1)), moved)
            # Each band hands its parcel on. After the last step all are back where they began.
            parcels, groups = parcels[1:] + parcels[:1], groups[1:] + groups[:1]
        return self._each(partial(itemgetter(0)), moved), parcels

    def _counts(self, state: State) -> tuple[Counts, Counts]:
        if state.counts is None:
            whole = Counts(state.totals, np.arange(state.size), np.array([0, state.size]))
            parcels = self._client.gather(state.lists.parcels)
            by_block = joined([table for parcel in parcels for table in parcel.tables])
            state.counts = whole, take_items(by_block, self._dealt.positions)
        return state.counts

    def _doc_urns(self, state: State) -> Urns:
        inputs = state.lists.parts, self._shelf(state.size)
        return Urns.pooled(self._client.gather(self._each(partial(tasks.urns), *inputs)))

    def _renumber(self, state: State, names: np.ndarray, size: int) -> None:
        inputs = state.lists.parts, self._shelf(state.size), self._shelf(size)
        moved = self._remote(self._each(partial(tasks.renumber, names), *inputs), size)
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
