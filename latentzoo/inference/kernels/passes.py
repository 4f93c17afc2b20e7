"""Run the message passes over data of any length, a block at a time, from NumPy.

Blocks come in a few sizes, so a new length rarely compiles anything, and scoring takes the memory
of one block. A block that plain arithmetic cannot do exactly is repeated in logs, alone.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from latentzoo.inference.kernels import blocks
from latentzoo.inference.kernels.arithmetic import BEST, LOGS, PLAIN, Arithmetic
from latentzoo.inference.kernels.blocks import Packed
from latentzoo.inference.kernels.messages import WITHOUT_OWN, Forward, Links

SHARED_ROWS = 256
"""The most rows that a table may have if steps are to share them."""

Table = Callable[[slice], np.ndarray]
"""Gives the (state, row) log-likelihoods of a range of rows. The passes do not change them."""

_BLOCK_NUMBERS = 2**16
# Plain arithmetic is exact with no log weight above the first, and none reached below the second.
_LARGEST_LOG, _LEAST_WEIGHT = 10.0, 1e-270


class Impossible(ValueError):
    """No path has any weight."""


class Counts(NamedTuple):
    """How often each state meets each row of the table and each link, in a path or on average."""

    log_likelihood: float
    weights: np.ndarray  # (state, row)
    links: Links


def _block_length(num_steps: int, num_states: int) -> int:
    longest = max(256, _BLOCK_NUMBERS // num_states // 8 * 8)
    length = (
        256
        if num_steps <= 256
        else 2048
        if num_steps <= 2048
        else 8192
        if num_steps <= 8192
        else longest
    )
    return min(length, longest) + 8  # rows a power of two apart would share cache lines


def _scratch(*shape: int) -> np.ndarray:
    """Return memory that JAX reads without a copy, and that the system maps in large pages."""
    raw = np.empty(math.prod(shape) + 8)
    return raw[-raw.ctypes.data % 64 // 8 :][: len(raw) - 8].reshape(shape)


def _prepare(ring: Arithmetic, logs: np.ndarray, table: np.ndarray) -> Any:
    """Fill the front of a table, in the arithmetic's form. Returns any shift of its logs."""
    shift = None
    top = logs.max(axis=0)
    if not -10 * _LARGEST_LOG < top.min() <= top.max() < _LARGEST_LOG:
        shift = np.where(np.isfinite(top), top, 0)
        logs = logs - shift
    (np.exp if ring is PLAIN else np.positive)(logs, out=table[:, : logs.shape[1]])
    return shift


def _on_host(array: Any) -> Any:
    return None if array is None else np.asarray(array)


def _fill(target: np.ndarray, span: slice, result: np.ndarray, _: Any = None) -> None:
    target[span] = result[: span.stop - span.start]


class Steps:
    """Sequences laid end to end, and the passes over them. All weights are given as logs.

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
        self._length = length = _block_length(self.count, num_states)
        self._marks = np.zeros(
            (1 + (rows is not None), -(-self.count // length) * length + 1), np.uint8
        )
        self._marks[0, offsets] = 1
        if rows is not None:
            self._marks[1, : self.count] = rows

    def _forward(
        self, ring: Arithmetic, links: Links, table: Table, want: str, key: int = 0
    ) -> Iterator[tuple[int, np.ndarray, Any]]:
        """Yield each block's first step, its steps' log probabilities, and what going back needs.

        The last block goes back in the same call, and yields those results instead.
        """
        (logs, stepwise), length, size = blocks.pack_links(links), self._length, self.num_states
        if (
            ring is PLAIN
            and (logs if stepwise is None else np.append(logs, stepwise)).max() > _LARGEST_LOG
        ):
            ring = LOGS
        starts, shared = range(0, self.count, length), {}
        keeps_table = self.rows is None and want not in ("score", "states")
        if len(starts) > 1:
            tables = _scratch(len(starts) if keeps_table else 1, size, length)
            kept = _scratch(len(starts) * (want != "score"), (size + 1) * length)
        else:
            tables = np.empty((1, size, length))

        for number, start in enumerate(starts):
            count = min(length, self.count - start)
            span, marks = slice(start, start + count), self._marks[:, start : start + length + 1]
            is_last = span.stop == self.count
            mode = want if is_last else blocks.to_keep(want) or want
            moves = None if stepwise is None else np.resize(stepwise[span], (length, size, size))
            control = np.array([count, 0, (key + start) % 2**64], np.uint64)
            for used in (ring, LOGS):
                if self.rows is None:
                    own = tables[number * keeps_table]
                    shift = _prepare(used, table(span), own)
                else:
                    if used not in shared:
                        own = np.empty((size, SHARED_ROWS + 8))
                        shared[used] = own, _prepare(used, table(slice(self.num_rows)), own)
                    own, shift = shared[used]
                    shift = None if shift is None else shift.take(self.rows[span])
                packed = Packed(logs, moves, own, marks, control)
                small, totals, result = map(_on_host, blocks.run(used, mode, packed, None))
                if small[0] > _LEAST_WEIGHT:
                    break
            log_steps = np.log(totals[:count]) if used is PLAIN else totals[:count]
            log_steps = log_steps if shift is None else log_steps + shift
            if is_last or want == "score":
                yield start, log_steps, (small, result)
            else:
                past = Forward(
                    None, None, kept[number, :length], kept[number, length:].reshape(-1, size)
                )
                past.totals[:], past.kept[:] = totals, result
                yield start, log_steps, (used, packed, past)
            if not is_last:
                logs = logs.copy()
                logs[blocks.MESSAGE] = small[1 : 1 + size]

    def _both_ways(
        self, ring: Arithmetic, links: Links, table: Table, want: str, key: int, take: Any
    ) -> float:
        """Call ``take(span, result, link counts)`` for each block. Returns the log-likelihood."""
        total, done, size = 0.0, [], self.num_states
        for start, log_steps, rest in self._forward(ring, links, table, want, key):
            total += float(log_steps.sum())
            if not total > -np.inf:
                step = start + int(np.argmin(log_steps > -np.inf))
                number = int(self.offsets.searchsorted(step, "right")) - 1
                raise Impossible(
                    "the data are impossible under these parameters, from step "
                    f"{step - self.offsets[number]} of sequence {number} (counting from 0)"
                )
            done.append(rest)
        small, result = done.pop()
        take(slice(start, self.count), result, small[1 + size :])
        while done:
            used, packed, past = done.pop()
            if want == "states":
                packed.control[1] = result[0]
            else:
                packed.logs[blocks.LATER] = small[1 : 1 + size]
            small, _, result = map(_on_host, blocks.run(used, want, packed, past))
            start -= self._length
            take(slice(start, start + self._length), result, small[1 + size :])
        return total

    def log_likelihoods(self, links: Links, table: Table) -> np.ndarray:
        """Return the log-likelihood of each sequence."""
        totals, offsets = np.zeros(len(self.offsets) - 1), self.offsets
        for start, log_steps, _ in self._forward(PLAIN, links, table, "score"):
            if len(totals) == 1:
                totals += log_steps.sum()
            else:
                first, stop = offsets.searchsorted([start + 1, start + len(log_steps)])
                cuts = np.maximum(offsets[first - 1 : stop] - start, 0)
                totals[first - 1 : stop] += np.add.reduceat(log_steps, cuts)
        return totals

    def marginals(self, links: Links, table: Table, want: str) -> np.ndarray:
        """Return (step, state) weights of the kind that `messages.backward` calls `want`."""
        if want in ("filtered", "predicted"):  # neither knows that the sequence will end
            links = links._replace(final=np.zeros(self.num_states))
        # Weights that leave out a step's evidence can matter however small they are.
        ring = LOGS if want in WITHOUT_OWN else PLAIN
        weights = np.empty((self.count, self.num_states))
        self._both_ways(ring, links, table, want, 0, functools.partial(_fill, weights))
        return weights

    def expected_counts(self, links: Links, table: Table) -> Counts:
        """Return the E-step's counts. Transitions given for each step are counted at each."""
        size, weights = self.num_states, np.zeros((self.num_states, self.num_rows))
        moves = None if links.transition is None else np.zeros(links.transition.shape)
        starts, ends = np.zeros(size), np.zeros(size)

        def take(span: slice, result: np.ndarray, counts: np.ndarray) -> None:
            nonlocal weights, starts, ends
            if self.rows is None:
                _fill(weights.T, span, result.T)
            else:
                weights += result[:, : self.num_rows]
            starts += counts[:size]
            ends += counts[-size:]
            if moves is not None:
                own = counts[size:-size].reshape(-1, size, size)[: span.stop - span.start]
                moves[span if moves.ndim == 3 else None] += own

        total = self._both_ways(PLAIN, links, table, "counts", 0, take)
        return Counts(total, weights, Links(starts, moves, ends))

    def path(self, links: Links, table: Table, key: int | None = None) -> tuple[float, np.ndarray]:
        """Return the log joint of the most probable states, and those states.

        Given a random `key`, return the log-likelihood, and states drawn from their posterior.
        """
        ring, states = BEST if key is None else PLAIN, np.empty(self.count, np.intp)
        return self._both_ways(
            ring, links, table, "states", key or 0, functools.partial(_fill, states)
        ), states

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
