"""Run the message passes over data of any length, a block at a time, from NumPy.

Blocks come in a few sizes, so a new length rarely compiles anything, and scoring takes the memory
of one block. A block that plain arithmetic cannot do exactly is repeated in logs, alone.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from latentzoo.kernels.hmm import blocks
from latentzoo.kernels.hmm.arithmetic import BEST, LOGS, PLAIN, Arithmetic
from latentzoo.kernels.hmm.blocks import Packed, Weights
from latentzoo.kernels.hmm.messages import WITHOUT_OWN, Forward, Links
from latentzoo.kernels.hmm.tables import LEAST_WEIGHT, Scores, Table, Tables
from latentzoo.kernels.xla import Memory, scratch

_BLOCK_NUMBERS, _BLOCK_STEPS = 2**17, 2**15


class Impossible(ValueError):
    """No path has any weight."""


class Counts(NamedTuple):
    """How often each state meets each row of the table and each link, in a path or on average."""

    log_likelihood: float
    weights: np.ndarray  # (state, row)
    links: Links


def _block_length(num_steps: int, num_states: int) -> int:
    longest = min(max(256, _BLOCK_NUMBERS // num_states // 8 * 8), _BLOCK_STEPS)
    length = 256 if num_steps <= 256 else 2048 if num_steps <= 2048 else 8192
    # Rows a power of two apart would compete for the same cache lines.
    return (longest if num_steps > 8192 else min(length, longest)) + 8


class _Block(NamedTuple):
    """A block that has been gone forward through."""

    span: slice
    scores: Scores
    ring: Arithmetic
    packed: Packed
    small: np.ndarray  # these three are what `blocks.run` returned
    totals: np.ndarray
    result: Any


def _fill(target: np.ndarray, span: slice, result: np.ndarray, _: Any = None) -> None:
    target[span] = result[: span.stop - span.start]


class Steps:
    """Sequences laid end to end, and the passes over them.

    Parameters
    ----------
    offsets : array
        Where each sequence starts, and then where the last one ends. None is empty.
    num_states : int
    rows : array, optional
        Each step's row in a table of at most `SHARED_ROWS`. By default step t has row t.
    num_rows : int
        How many rows the steps share, if they do.
    """

    def __init__(
        self, offsets: np.ndarray, num_states: int, rows: Any = None, num_rows: int = 0
    ) -> None:
        self.offsets, self.num_states, self.rows = offsets, num_states, rows
        self.count = int(offsets[-1])
        self.num_rows = self.count if rows is None else num_rows
        self.length = length = _block_length(self.count, num_states)
        padded = -(-self.count // length) * length + 1
        self._marks = np.zeros((1 if rows is None else 2, padded), np.uint8)
        self._marks.put(offsets, 1)
        self._spare: list[Memory] = []  # fresh pages can cost as much as a pass, so it is reused
        if rows is not None:
            self._marks[1, : self.count] = rows

    @property
    def edges(self) -> np.ndarray:
        """Whether a sequence starts at each step, or just after the last."""
        return self._marks[0, : self.count + 1]

    @property
    def on_cpu(self) -> "Steps":
        """The same sequences, with passes that never use a GPU."""
        return self

    def _forward(
        self, ring: Arithmetic, links: Weights, tables: Tables, want: str, key: int = 0
    ) -> Iterator[_Block]:
        """Make one call for each block, in the fastest arithmetic that is exact there."""
        logs, length = links.logs, self.length
        if self.count > length:  # the messages are written into it
            logs = scratch(*logs.shape)
            logs[:] = links.logs
        ring = ring if links.moderate or ring is BEST else LOGS
        for start in range(0, self.count, length):
            span = slice(start, min(start + length, self.count))
            moves, marks = links.moves_in(span, length), self._marks[:, start : start + length + 1]
            control = np.array([count := span.stop - start, 0, (key + start) % 2**64], np.uint64)
            for used, own, shift in tables.attempts(ring, span):
                packed = Packed(logs, moves, own, marks, control)
                small, totals, result = blocks.run(used, want, links.ends, packed, None)
                small, totals = np.asarray(small), np.asarray(totals)
                scores = Scores(used is PLAIN, totals[:count], shift, small[0])
                if scores.least > LEAST_WEIGHT:
                    break
            yield _Block(span, scores, used, packed, small, totals, result)
            if span.stop < self.count:
                logs[blocks.MESSAGE] = small[1 : 1 + self.num_states]

    def _impossible(self, block: _Block) -> Impossible:
        step = block.span.start + int(np.argmin(block.scores.each() > -np.inf))
        number = int(self.offsets.searchsorted(step, "right")) - 1
        return Impossible(
            "the data are impossible under these parameters, from step "
            f"{step - self.offsets[number]} of sequence {number} (counting from 0)"
        )

    def _both_ways(
        self, ring: Arithmetic, links: Weights, table: Table, want: str, key: int, take: Callable
    ) -> float:
        """Call ``take(span, result, link counts)`` for each block. Returns the log-likelihood."""
        size, count = self.num_states, -(-self.count // self.length)
        # A block that needs no message from the next one is finished in a single call.
        at_once = count == 1 or want in blocks.FORWARD_ONLY or not links.linked
        first = want if at_once else blocks.to_keep(ring, want, size)
        try:
            memory = self._spare.pop()
        except IndexError:  # none yet, or other threads have it all
            memory = Memory()
        tables = Tables(self, table, 1 if at_once or want == "states" else count, memory)
        total, waiting = 0.0, list[_Block]()
        for block in self._forward(ring, links, tables, first, key):
            total += block.scores.total()
            if not total > -np.inf:
                raise self._impossible(block)
            if at_once:
                take(block.span, np.asarray(block.result), block.small[1 + size :])
            elif first == "choices":
                waiting.append(block)
            else:  # one large array is mapped far faster than many small ones
                kept = memory["kept", count, self.length, size][len(waiting)]
                kept[:] = block.result
                waiting.append(block._replace(result=kept))
        for span, _, used, packed, _, totals, kept in reversed(waiting):
            past = Forward(None, None, None if want == "states" else totals, kept)
            small, _, result = blocks.run(used, want, links.ends, packed, past)
            small, result = np.asarray(small), np.asarray(result)
            take(span, result, small[1 + size :])
            packed.logs[blocks.LATER] = small[1 : 1 + size]
            if want == "states" and span.start:
                waiting[span.start // self.length - 1].packed.control[1] = result[0]
        self._spare.append(memory)
        return total

    def _scored(self, links: Weights, table: Table) -> Iterator[_Block]:
        return self._forward(PLAIN, links, Tables(self, table, 1, Memory()), "score")

    def log_likelihood(self, links: Weights, table: Table) -> float:
        """Return the log-likelihood of all the sequences."""
        return sum([block.scores.total() for block in self._scored(links, table)])

    def log_likelihoods(self, links: Weights, table: Table) -> np.ndarray:
        """Return the log-likelihood of each sequence."""
        totals, offsets = np.zeros(len(self.offsets) - 1), self.offsets
        for span, scores, *_ in self._scored(links, table):
            first, stop = offsets.searchsorted([span.start + 1, span.stop])
            cuts = np.maximum(offsets[first - 1 : stop] - span.start, 0)
            totals[first - 1 : stop] += np.add.reduceat(scores.each(), cuts)
        return totals

    def marginals(self, links: Weights, table: Table, want: str) -> np.ndarray:
        """Return (step, state) weights of a kind that `messages` makes going forward or back."""
        if want in ("filtered", "predicted"):  # neither knows that the sequence will end
            links = links._replace(ends=False)
        # Weights that leave out a step's evidence can matter however small they are.
        ring = LOGS if want in WITHOUT_OWN else PLAIN
        weights = np.empty((self.count, self.num_states))
        self._both_ways(ring, links, table, want, 0, functools.partial(_fill, weights))
        return weights

    def expected_counts(self, links: Weights, table: Table) -> Counts:
        """Return the E-step's counts. Transitions given for each step are counted at each."""
        size, weights = self.num_states, np.zeros((self.num_states, self.num_rows))
        stepwise = None if links.stepwise is None else np.empty(links.stepwise.shape)
        sums: Any = 0

        def take(span: slice, result: np.ndarray, counts: np.ndarray) -> None:
            nonlocal weights, sums
            if self.rows is None:
                weights[:, span] = result[:, : span.stop - span.start]
            else:
                weights += result[:, : self.num_rows]
            sums = sums + counts
            if stepwise is not None:
                _fill(stepwise, span, counts[size:-size].reshape(-1, size, size))

        total = self._both_ways(PLAIN, links, table, "counts", 0, take)
        moves = stepwise
        if stepwise is None and len(sums) > 2 * size:
            moves = sums[size:-size].reshape(size, size)
        return Counts(total, weights, Links(sums[:size], moves, sums[-size:]))

    def path(
        self, links: Weights, table: Table, key: int | None = None
    ) -> tuple[float, np.ndarray]:
        """Return the log joint of the most probable states, and those states.

        Given a random `key`, return the log-likelihood, and states drawn from their posterior.
        """
        ring, states = BEST if key is None else PLAIN, np.empty(self.count, np.intp)
        take = functools.partial(_fill, states)
        return self._both_ways(ring, links, table, "states", key or 0, take), states

    def path_counts(self, states: np.ndarray, linked: bool) -> tuple[np.ndarray, Links]:
        """Return a path's (state, row) and link counts; `linked` asks for its transitions too."""
        size, starts, ends = self.num_states, self.offsets[:-1], self.offsets[1:] - 1
        if self.rows is None:
            weights = (states == np.arange(size)[:, None]).astype(float)
        else:
            cells = np.bincount(states * self.num_rows + self.rows, minlength=size * self.num_rows)
            weights = cells.reshape(size, -1).astype(float)
        moves = None
        if linked:
            pairs = states[:-1] * size + states[1:]
            pairs[ends[:-1]] = size * size  # no move joins one sequence to the next
            moves = np.bincount(pairs, minlength=size * size + 1)[:-1].reshape(size, size)
        initial, final = (np.bincount(states[at], minlength=size) for at in (starts, ends))
        return weights, Links(initial, moves, final)
