"""A warm-up that searches for a good mode, by starting with too many topics and merging them.

From a random start, collapsed Gibbs settles on whichever topics form first, and another seed finds
mostly others. Given three times the topics it finds nearly all the themes, and which of them to
merge is then decided by the data. A search has three parts:

1. Sweep with the extra topics, then merge the pairs that lose the least log joint, a few at a time
   with sweeps between, until the wanted number remain.
2. Split half of the topics and merge back again, then the other half, and so on.
3. Lower the search's own mild eta to the model's.

All topics have the same alpha throughout, because a search that learns theirs finds fewer topics
that recur. None of this is exact, and none needs to be: it ends before the warm-up does. A search
sees the words only, so every topic model can use it.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays, Draw
from latentzoo.inference.runtime.chains import prefixed, unprefixed
from latentzoo.kernels.topics.grid import Grid, usual_blocks
from latentzoo.kernels.topics.pooling import pooling_gains
from latentzoo.models.dirichlet import choose

ALPHA, ETA = 0.25, 0.1  # mild enough for tokens to move, and sparse enough for topics to form
LEAST_WARMUP = 25
MOST_MERGED = 1000  # topics; the table of pairs grows with their square
_MOST_EXTRA, _KEPT_A_MERGE = 300, 0.88
_SWEEPS_FOR_ROUNDS = 150, 600, 900  # from each, two more rounds of splitting
_SAMPLE_TOKENS, _SAMPLE_TOKENS_A_TOPIC = 1_500_000, 4000
_MOST_BLOCKS = 16  # a sample's cells would otherwise be too small for threads
_PIECE = 2**20  # tokens


class Stage(NamedTuple):
    """Merge or split to `num_topics`, and then sweep with this `eta` up to the sweep `stop`."""

    stop: int
    num_topics: int
    eta: float = ETA
    turn: int = 0  # which round of splitting it begins


def _falling(start: int, end: int, most_steps: int) -> list[int]:
    """Return the numbers of topics after each stage of merging, which halves them at most."""
    steps = math.log(start / end) / -math.log(_KEPT_A_MERGE)
    count = max(min(math.ceil(steps), most_steps), math.ceil(math.log2(start / end)))
    sizes = np.ceil(np.geomspace(start, end, count + 1)[1:] - 1e-9).astype(int)
    return list(dict.fromkeys(sizes[sizes < start].tolist()))


def plan(num_topics: int, eta: float, sweeps: int) -> list[Stage]:
    """Share this many sweeps among the parts of a search for a model with this `eta`.

    >>> [stage[:2] for stage in plan(2, 0.1, 100)]
    [(38, 6), (69, 4), (100, 2)]
    """
    parts: list[tuple[Any, ...]] = []  # a stage's weight, and then its fields
    extra = min(2 * num_topics, _MOST_EXTRA) * (1 < num_topics <= MOST_MERGED)
    merges = _falling(num_topics + extra, num_topics, sweeps // 40)
    parts += [(80, num_topics + extra, ETA), *((130 / len(merges), n, ETA) for n in merges)]
    num_rounds = 2 * int(np.searchsorted(_SWEEPS_FOR_ROUNDS, sweeps, "right")) if extra else 0
    for turn in range(num_rounds):
        larger = num_topics + min(-(-num_topics // 2), extra)
        merges = _falling(larger, num_topics, 4)
        parts += [(30, larger, ETA, turn)] + [(32 / len(merges), n, ETA) for n in merges]
    if eta < ETA:
        parts += [(5, num_topics, lower) for lower in np.geomspace(ETA, eta, 4)[1:].tolist()]
    weights = np.cumsum([weight for weight, *_ in parts])
    stops = np.rint(weights * sweeps / weights[-1]).astype(int).tolist()
    return [Stage(stop, *rest) for stop, (_, *rest) in zip(stops, parts, strict=True)]


def sample_share(num_tokens: int, num_topics: int) -> float:
    """Return the share of a corpus's documents that is enough to show this many topics."""
    share = (_SAMPLE_TOKENS + _SAMPLE_TOKENS_A_TOPIC * num_topics) / num_tokens
    return 1 if share > 0.75 else share


def sample(corpus: Corpus, share: float, seed: list[int]) -> Corpus:
    """Return this share of the documents that have tokens, at random and in their order."""
    docs = np.random.default_rng(seed).permutation(np.flatnonzero(corpus.lengths))
    return corpus.take(np.sort(docs[: math.ceil(share * len(docs))]))


@dataclass
class Position:
    """How far a chain's search has got."""

    corpus: Corpus  # all of it, or the chain's sample
    kernel: Any
    lists: Any
    num_topics: int
    sweeps: int
    key: int


class Search:
    """The search for `num_topics` topics of a corpus, in this many sweeps.

    `seeds` holds the words and topics of fixed tokens. A topic that has some keeps its number.
    """

    def __init__(
        self,
        corpus: Corpus,
        seeds: np.ndarray,
        num_topics: int,
        eta: float,
        sweeps: int,
        blocks: int | None = None,
    ) -> None:
        self.sweeps, self.num_topics, self._blocks = sweeps, num_topics, blocks
        self._corpus, self._seeds, self._vocab_size = corpus, seeds, len(corpus.vocabulary)
        self._stages = plan(num_topics, eta, self.sweeps)
        self._room = self._stages[0].num_topics
        self._whole: Grid | None = None

    def _sample(self, key: int) -> Corpus:
        """Return the corpus or, if far fewer would show its topics, a chain's own documents."""
        corpus = self._corpus
        if (share := sample_share(corpus.num_tokens, self.num_topics)) == 1:
            return corpus
        return sample(corpus, share, [key, 0])

    def _kernel(self, corpus: Corpus) -> Grid:
        """Lay a corpus out, with room for the most topics that the search has at once."""
        if corpus is self._corpus and self._whole is not None:
            return self._whole
        blocks = min(self._blocks or usual_blocks(corpus.num_tokens, len(corpus)), _MOST_BLOCKS)
        kernel = Grid(
            corpus.words, corpus.offsets, self._vocab_size, self._room, self._seeds, blocks
        )
        self._whole = kernel if corpus is self._corpus else None
        return kernel

    def start(self, key: int, saved: Arrays | None) -> Position:
        """Give the tokens random topics, or restore what `save` returned."""
        corpus = self._sample(key)
        if saved is None:
            rng, size, sweeps = np.random.default_rng(key), self._room, 0
            topics = random_topics(corpus.words, size, self._seeds, rng)
        else:
            topics, size, sweeps = saved["searched"], int(saved["size"]), int(saved["sweeps"])
        kernel = self._kernel(corpus)
        return Position(corpus, kernel, kernel.stock(topics), size, sweeps, key)

    def save(self, position: Position) -> Arrays:
        """Return a position as plain arrays."""
        counts = {"size": np.array(position.num_topics), "sweeps": np.array(position.sweeps)}
        return {"searched": self._topics(position), **counts}

    def advance(self, position: Position, stop: int) -> None:
        """Go on to the sweep `stop`."""
        while position.sweeps < min(stop, self.sweeps):
            stage = next(stage for stage in self._stages if stage.stop > position.sweeps)
            if position.num_topics < stage.num_topics:
                self._split(position, stage.num_topics, stage.turn)
            self._merge(position, stage.num_topics)
            alpha = np.full(position.num_topics, ALPHA)
            numbers = range(position.sweeps, min(stage.stop, stop))
            position.lists, _ = position.kernel.sweeps(
                position.lists, alpha, stage.eta, 0.0, position.key, numbers
            )
            position.sweeps = numbers.stop

    def result(self, position: Position) -> np.ndarray:
        """Return the topic of every token of the corpus. An unfinished search is cut short."""
        self._merge(position, self.num_topics)
        if position.corpus is self._corpus:
            return self._topics(position)
        odds, words = self.odds(position), self._corpus.words
        rng, topics = np.random.default_rng([position.key, 2]), np.empty(len(words), np.uint16)
        for first in range(0, len(words), _PIECE):
            topics[first : first + _PIECE] = choose(rng, odds, words[first : first + _PIECE])
        return topics

    def odds(self, position: Position) -> np.ndarray:
        """Return the (word, topic) weights by which tokens outside the sample take their topics."""
        by_word = tuple(position.kernel.counts(position.lists)[1])
        return sparse.csr_array(by_word, (self._vocab_size, position.num_topics)).toarray() + 0.01

    def _topics(self, position: Position) -> np.ndarray:
        return position.kernel.topics(position.lists, np.arange(self._room, dtype=np.uint16))

    def _merge_gains(self, position: Position) -> np.ndarray:
        """Return the change in the collapsed log joint if each pair of topics were one."""
        (by_doc, by_word), size = position.kernel.counts(position.lists), position.num_topics
        gains = pooling_gains(by_word, ETA, size) + pooling_gains(by_doc, ALPHA, size)
        totals, prior = np.asarray(position.lists.totals)[:size], self._vocab_size * ETA
        apart = gammaln(totals + prior)
        return gains - (gammaln(totals[:, None] + totals + prior) - apart[:, None] - apart)

    def _merge(self, position: Position, target: int) -> None:
        """Merge until `target` topics remain, a few pairs at a time: many would force bad ones."""
        while (size := position.num_topics) > target:
            num_pairs = min(size - target, max(1, size // 6))
            names = merged_names(self._merge_gains(position), num_pairs, self._seeds[1])
            position.lists = position.kernel.stock(names[self._topics(position)])
            position.num_topics = int(names.max()) + 1

    def _split(self, position: Position, target: int, turn: int) -> None:
        """Move some topics' tokens, in half of the documents, to new twins. Topics take turns."""
        size, topics = position.num_topics, self._topics(position)
        rng, count = np.random.default_rng([position.key, 1, turn]), target - size
        twins = np.arange(size, dtype=np.uint16)
        twins[np.arange(turn * count, (turn + 1) * count) % size] = range(size, target)
        moves = np.repeat(rng.random(len(position.corpus)) < 0.5, position.corpus.lengths)
        position.lists = position.kernel.stock(np.where(moves, twins[topics], topics))
        position.num_topics = target


def random_topics(
    words: np.ndarray, num_topics: int, seeds: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each token a random topic, or one of those that its word seeds."""
    topics = rng.integers(num_topics, size=len(words), dtype=np.uint16)
    if seeds.size:
        seed_words, rows = np.unique(seeds[0], return_inverse=True)
        odds, seeded = np.zeros((len(seed_words), num_topics)), np.isin(words, seed_words)
        np.add.at(odds, (rows, seeds[1]), 1)
        topics[seeded] = choose(rng, odds, seed_words.searchsorted(words[seeded]))
    return topics


def merged_names(gains: np.ndarray, most_pairs: int, anchored: np.ndarray) -> np.ndarray:
    """Pair topics greedily by their gains, and return each topic's number afterwards.

    Two `anchored` topics are never paired, and each keeps its number.

    >>> gains = np.array([[0, 1, 9, 2], [1, 0, 3, 4], [9, 3, 0, 5], [2, 4, 5, 0]])
    >>> merged_names(gains, 1, np.array([], int)), merged_names(gains, 1, np.array([0, 2]))
    (array([0, 1, 0, 2], dtype=uint16), array([0, 1, 2, 2], dtype=uint16))
    """
    size = len(gains)
    is_anchored = np.bincount(anchored, minlength=size) > 0
    kept, gone = np.triu_indices(size, 1)
    allowed = np.flatnonzero(~(is_anchored[kept] & is_anchored[gone]))
    ranked = allowed[np.argsort(-gains[kept, gone][allowed], kind="stable")]
    names, paired = np.arange(size), set[int]()
    for one, other in zip(kept[ranked].tolist(), gone[ranked].tolist(), strict=True):
        if paired.isdisjoint((one, other)):
            names[[one, other]] = other if is_anchored[other] else one
            paired |= {one, other}
            if len(paired) == 2 * most_pairs:
                break
    # The survivors with the highest numbers move into the places that have been freed.
    survivors, places = np.unique(names), np.arange(size, dtype=np.uint16)
    places[survivors[survivors >= len(survivors)]] = np.setdiff1d(range(len(survivors)), survivors)
    return places[names]


class AfterSearch:
    """A sampler whose first sweeps are a `Search`. Its state is a `Position` until that ends.

    `sampler` is the model's exact one. Its ``start_from(topics, key, sweeps)`` takes over, with
    the starting values in `init`. A saved search holds those, and restores them in that mapping.
    """

    def __init__(self, search: Search, sampler: Any, init: Arrays) -> None:
        self._init = init
        self._search, self._sampler, self.snapshot_bytes = search, sampler, sampler.snapshot_bytes

    def init(self, key: int, saved: Arrays | None) -> Any:
        """Begin a search, or go on from what `save` returned."""
        if saved is None or "searched" in saved:
            self._init.update(unprefixed("init", saved or {}))
            return self._search.start(key, saved)
        return self._sampler.init(key, saved)

    def _handed_over(self, position: Position) -> Any:
        topics = self._search.result(position)
        return self._sampler.start_from(topics, position.key, position.sweeps)

    def step(self, state: Any, key: int, sweeps: range) -> Any:
        """Run the sweeps with these numbers."""
        if isinstance(state, Position):
            self._search.advance(state, sweeps.stop)
            if state.sweeps < self._search.sweeps:
                return state
            state = self._handed_over(state)
        return self._sampler.step(state, key, range(state.sweeps, sweeps.stop))

    def draw(self, state: Any, snapshot: bool) -> tuple[Any, Draw]:
        """Report the state. That of a run stopped in its search is of the topics so far."""
        if isinstance(state, Position):
            state = self._handed_over(state)
        return self._sampler.draw(state, snapshot)

    def means(self, state: Any) -> Arrays:
        """Return the sampler's running means."""
        return self._sampler.means(state)

    def save(self, state: Any) -> Arrays:
        """Return the state as plain arrays."""
        if isinstance(state, Position):
            return self._search.save(state) | prefixed("init", self._init)
        return self._sampler.save(state)
