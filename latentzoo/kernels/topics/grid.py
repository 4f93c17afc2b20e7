"""Exact collapsed Gibbs on many threads, over a grid of documents by vocabulary.

Cut the vocabulary into blocks. A topic's Dirichlet is then a Dirichlet over the blocks, times an
independent one within each. A sweep draws only the first, each topic's *shares* of the blocks, and
keeps the rest integrated out, so tokens of different blocks have no word or topic count in common.
Cut the documents into as many runs. The cells on a diagonal of that grid have no count in common at
all, so they move at once, and nothing is stale. The shares are forgotten after the sweep, which
therefore leaves the collapsed posterior unchanged. With one block this is the serial sampler.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from latentzoo.kernels.streams import fold
from latentzoo.kernels.topics.collapsed import sweep_cell
from latentzoo.kernels.topics.gammas import log_gamma_draws
from latentzoo.kernels.topics.grid_axes import Blocks, Runs
from latentzoo.kernels.topics.token_layout import (
    WordBlocks,
    word_frequency,
)
from latentzoo.kernels.topics.topic_lists import (
    Counts,
    Layout,
    Lists,
    joined,
    pickle_for_device,
    take_items,
)
from latentzoo.kernels.xla import pad, to_device

_LEAST_CELL = 2**16  # tokens; fewer would not repay handing them to a thread
_LEAST_VISIT = 12  # tokens of a document in a block; fewer would not repay setting it up


def usual_blocks(num_tokens: int, num_docs: int, *, eager: bool = False) -> int:
    """Return 4, 2 or 1: as many blocks as add little work or, if `eager`, as shorten a sweep.

    >>> usual_blocks(10**7, 10**5), usual_blocks(10**7, 10**6), usual_blocks(9, 3, eager=True)
    (4, 1, 2)
    """
    for blocks in (4, 2):
        has_long_visits = eager or num_tokens >= _LEAST_VISIT * blocks * num_docs
        if has_long_visits and num_tokens >= _LEAST_CELL * blocks**2:
            return blocks
    return 2 if eager else 1


class Shares(NamedTuple):
    """Each topic's probability of each block of words, drawn for one sweep."""

    logs: np.ndarray  # (block, topic)
    priors: np.ndarray  # (block, 1) eta times the number of words
    totals: np.ndarray  # (block, topic) the numbers of tokens that they were drawn from

    @classmethod
    def draw(cls, totals: np.ndarray, priors: np.ndarray, rng: np.random.Generator) -> "Shares":
        """Draw from the Dirichlet given each block's tokens in each topic, and its prior count."""
        logs = log_gamma_draws(rng, totals + priors[:, None])
        logs -= logs.max(axis=0)
        return cls(logs - np.log(np.exp(logs).sum(axis=0)), priors[:, None], totals)

    def correction(self, totals: np.ndarray) -> float:
        """Return the change in the collapsed log joint less that given the shares.

        `totals` are those after the sweep.
        """
        before, after = self.totals + self.priors, totals + self.priors
        within = gammaln(after) - gammaln(before) - (totals - self.totals) * self.logs
        return float(within.sum() - (gammaln(after.sum(0)) - gammaln(before.sum(0))).sum())


def sweep_generator(key: int, number: int) -> np.random.Generator:
    """Return the source of one sweep's shares, and of its cells' keys."""
    return np.random.default_rng(fold(np.uint64(key), np.array([number])))


class Assigned(NamedTuple):
    """The assignment of tokens to topics. The arrays are padded, and on the kernels' device."""

    lists: list[Lists]  # for each block of words
    topics: list[Any]  # for each run of documents, its tokens' topics in corpus order

    @property
    def block_totals(self) -> np.ndarray:
        """The (block, topic) numbers of tokens."""
        return np.array([np.asarray(lists.totals) for lists in self.lists])

    @property
    def totals(self) -> np.ndarray:
        """The number of tokens in each topic."""
        return self.block_totals.sum(axis=0)


pickle_for_device(Assigned)


def sweep_diagonals(
    assigned: Assigned,
    layouts: Sequence[Layout],
    runs: Runs,
    priors: tuple[np.ndarray, float],
    log_shares: np.ndarray,
    keys: Sequence[int],
) -> tuple[Assigned, float]:
    """Resample every token of these blocks once. There must be at least as many runs.

    `assigned` is consumed. Returns the result, and the change in the log joint given the shares.
    """
    lists, topics, shares = list(assigned.lists), list(assigned.topics), np.exp(log_shares)

    def cell(shift: int, block: int) -> float:
        run = (block + shift) % len(topics)
        state = lists[block], topics[run], layouts[block], runs.spans[run]
        lists[block], topics[run], gain = sweep_cell(
            *state, priors, shares[block], keys[block], range(1), is_first=not shift
        )
        return gain

    diagonals = (functools.partial(cell, shift) for shift in range(len(topics)))
    gain = sum(sum(runs.each(diagonal, len(lists))) for diagonal in diagonals)
    return Assigned(lists, topics), gain


class Grid:
    """A corpus laid out for collapsed sweeps.

    Parameters
    ----------
    words : ndarray, shape (token,)
        Word ids, document after document.
    offsets : ndarray, shape (doc + 1,)
    vocab_size : int
    num_topics : int
        The most topics. A sweep has as many as its `alpha`, and costs no more for the spare room.
    fixed : ndarray, shape (2, token), optional
        The words and topics of tokens that are in no document and never move. They add whole
        numbers to the prior of some words in some topics, and are among the word-topic counts.
    blocks : int
        How many threads a sweep can use. The draws depend on this, and not on the threads.
    """

    def __init__(
        self,
        words: np.ndarray,
        offsets: np.ndarray,
        vocab_size: int,
        num_topics: int,
        fixed: np.ndarray | None = None,
        blocks: int = 1,
    ) -> None:
        pairs = np.zeros((2, 0), np.int32) if fixed is None else fixed
        extra, self._fixed = pairs[0], pairs[1]
        words = np.concatenate([words, extra], dtype=np.int32) if len(extra) else words
        dealt = WordBlocks.deal(word_frequency(words, vocab_size), blocks)
        self._sizes, self._positions = dealt.sizes, dealt.positions
        # The fixed tokens are one more document, which is in no run.
        self._blocks = Blocks(words, np.append(offsets, len(words)), dealt, num_topics)
        self._runs = Runs(offsets, len(self._sizes), num_topics)

    def stock(self, topics: np.ndarray) -> Assigned:
        """Build the state from each token's topic, given in corpus order."""
        every = np.concatenate([topics, self._fixed], dtype=np.uint16, casting="unsafe")
        stock = functools.partial(self._blocks.stock, pad(every, np.uint16))
        return Assigned(
            self._runs.each(stock, len(self._sizes)), to_device(self._runs.split(every))
        )

    def topics(self, assigned: Assigned, names: np.ndarray) -> np.ndarray:
        """Return ``names[topic]`` for each token, in corpus order."""
        return self._runs.join(assigned.topics, names)

    def counts(self, assigned: Assigned) -> tuple[Counts, Counts]:
        """Return the document-topic and the word-topic counts."""
        lists = assigned.lists
        tables = self._runs.each(lambda block: self._blocks.count(lists[block], block), len(lists))
        return self._runs.count(assigned.topics), take_items(joined(tables), self._positions)

    def sweeps(
        self,
        assigned: Assigned,
        alpha: np.ndarray,
        eta: float,
        log_joint: float,
        key: int,
        numbers: range,
    ) -> tuple[Assigned, float]:
        """Resample every token's topic once for each of these sweep numbers.

        `assigned` is consumed. Returns the new state, and `log_joint` plus its change.
        """
        layouts, size = self._blocks.layouts, len(alpha)
        if len(layouts) == 1:  # there are no shares to draw, so one call makes all the sweeps
            state = assigned.lists[0], assigned.topics[0], layouts[0], self._runs.spans[0]
            lists, topics, after = sweep_cell(
                *state, (alpha, eta), 1, key, numbers, is_first=True, log_joint=log_joint
            )
            return Assigned([lists], [topics]), after
        for number in numbers:
            rng = sweep_generator(key, number)
            shares = Shares.draw(assigned.block_totals[:, :size], eta * self._sizes, rng)
            keys = rng.integers(2**63, size=len(layouts)).tolist()
            assigned, gain = sweep_diagonals(
                assigned, layouts, self._runs, (alpha, eta), shares.logs, keys
            )
            log_joint += gain + shares.correction(assigned.block_totals[:, :size])
        return assigned, log_joint
