"""Run the message passes over data of any length, a block at a time, from NumPy.

Blocks come in a few sizes, so a new length rarely compiles anything, and scoring takes the memory
of one block. A block that plain arithmetic cannot do exactly is repeated in logs, alone.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from latentzoo.inference.kernels import blocks
from latentzoo.inference.kernels.arithmetic import BEST, LOGS, PLAIN, Arithmetic
from latentzoo.inference.kernels.blocks import Packed, Weights
from latentzoo.inference.kernels.messages import WITHOUT_OWN, Forward, Links
from latentzoo.inference.kernels.native import Memory
from latentzoo.inference.kernels.tables import LEAST_WEIGHT, Scores, Table, Tables

_BLOCK_NUMBERS = 2**16


class Impossible(ValueError):
    """No path has any weight."""


class Counts(NamedTuple):
    """How often each state meets each row of the table and each link, in a path or on average."""

    log_likelihood: float
    weights: np.ndarray  # (state, row)
    links: Links


def _block_length(num_steps: int, num_states: int) -> int:
    longest = max(256, _BLOCK_NUMBERS // num_states // 8 * 8)
    length = 256 if num_steps <= 256 else 2048 if num_steps <= 2048 else 8192
    # Rows a power of two apart would compete for the same cache lines.
    return (longest if num_steps > 8192 else min(length, longest)) + 8


def _go_back(
    ring: Arithmetic, want: str, ends: bool, packed: Packed, past: Forward, message: Any, later: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Go back through a block, given the next one's message and results."""
    if want == "states":
        packed.control[1] = later[0]
    else:
        packed.logs[blocks.LATER] = message
    small, _, result = blocks.run(ring, want, ends, packed, past)
    return np.asarray(small), np.asarray(result)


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
        self, ring: Arithmetic, links: Weights, table: Table, want: str, key: int, memory: Memory
    ) -> Iterator[tuple[int, Scores, Any]]:
        """Yield each block's first step, its scores, and a function that goes back through it.

        The last block goes back in the same call, and yields those results instead.
        """
        logs, length, size = links.logs, self.length, self.num_states
        starts = range(0, self.count, length)
        tables = Tables(self, table, 1 if want in ("score", "states") else len(starts), memory)
        for start in starts:
            span = slice(start, min(start + length, self.count))
            count, is_last = span.stop - start, span.stop == self.count
            mode = want if is_last else blocks.to_keep(ring, want, size) or want
            logs = logs if is_last else blocks.with_message(logs, logs[blocks.MESSAGE])
            moves, marks = links.moves_in(span, length), self._marks[:, start : start + length + 1]
            control = np.array([count, 0, (key + start) % 2**64], np.uint64)
            for used, own, shift in tables.attempts(
                ring if links.moderate or ring is BEST else LOGS, span
            ):
                packed = Packed(logs, moves, own, marks, control)
                small, totals, result = blocks.run(used, mode, links.ends, packed, None)
                small, totals = np.asarray(small), np.asarray(totals)
                scores = Scores(used is PLAIN, totals[:count], shift, small[0])
                if scores.least > LEAST_WEIGHT:
                    break
            if is_last or want == "score":
                yield start, scores, (small, result)
            else:
                if mode != "choices":  # one large array is mapped far faster than many small ones
                    store = memory["kept", len(starts) - 1, length, size]
                    store[start // length], result = result, store[start // length]
                past = Forward(None, None, None if want == "states" else totals, result)
                yield (
                    start,
                    scores,
                    functools.partial(_go_back, used, want, links.ends, packed, past),
                )
            if not is_last:
                logs = blocks.with_message(logs, small[1 : 1 + size])

    def _both_ways(
        self, ring: Arithmetic, links: Weights, table: Table, want: str, key: int, take: Callable
    ) -> float:
        """Call ``take(span, result, link counts)`` for each block. Returns the log-likelihood."""
        total, done, size = 0.0, [], self.num_states
        try:
            memory = self._spare.pop()
        except IndexError:  # none yet, or other threads have it all
            memory = Memory()
        for start, scores, rest in self._forward(ring, links, table, want, key, memory):
            total += scores.total()
            if not total > -np.inf:
                step = start + int(np.argmin(scores.each() > -np.inf))
                number = int(self.offsets.searchsorted(step, "right")) - 1
                raise Impossible(
                    "the data are impossible under these parameters, from step "
                    f"{step - self.offsets[number]} of sequence {number} (counting from 0)"
                )
            done.append(rest)
        small, result = done.pop()
        take(slice(start, self.count), result := np.asarray(result), small[1 + size :])
        while done:
            small, result = done.pop()(small[1 : 1 + size], result)
            start -= self.length
            take(slice(start, start + self.length), result, small[1 + size :])
        self._spare.append(memory)
        return total

    def log_likelihood(self, links: Weights, table: Table) -> float:
        """Return the log-likelihood of all the sequences."""
        return sum(
            [block[1].total() for block in self._forward(PLAIN, links, table, "score", 0, Memory())]
        )

    def log_likelihoods(self, links: Weights, table: Table) -> np.ndarray:
        """Return the log-likelihood of each sequence."""
        totals, offsets = np.zeros(len(self.offsets) - 1), self.offsets
        for start, scores, _ in self._forward(PLAIN, links, table, "score", 0, Memory()):
            first, stop = offsets.searchsorted([start + 1, start + len(scores.totals)])
            cuts = np.maximum(offsets[first - 1 : stop] - start, 0)
            totals[first - 1 : stop] += np.add.reduceat(scores.each(), cuts)
        return totals

    def marginals(self, links: Weights, table: Table, want: str) -> np.ndarray:
        """Return (step, state) weights of the kind that `messages.backward` calls `want`."""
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
