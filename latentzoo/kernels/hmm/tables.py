"""Bring each block's log-likelihoods into range for the kernels, and take its scores back out."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from latentzoo.kernels.hmm.arithmetic import BEST, LOGS, PLAIN, Arithmetic
from latentzoo.kernels.xla import Memory, scratch

SHARED_ROWS = 256
"""The most rows that a table may have if steps are to share them."""

LARGEST_LOG, LEAST_WEIGHT = 10.0, 1e-270
"""The bounds on log weights, and on `Forward.least`, within which plain arithmetic is exact."""

Table = Callable[[slice], np.ndarray]
"""Gives the (state, row) log-likelihoods of a range of rows. The passes do not change them."""

_UNDERFLOW = -700.0
_LEAST_LOG = -1e6  # adding anything lower would round away the rest of a path's weight


def ruled_out(known: np.ndarray, num_states: int) -> np.ndarray:
    """Return the (state, step) log weights that hold steps to their states; -1 is unknown."""
    return np.where((known < 0) | (known == np.arange(num_states)[:, None]), 0, -np.inf)


class Scores(NamedTuple):
    """A factor for each of a block's steps. A sequence's likelihood is their product."""

    plain: bool
    totals: np.ndarray
    shift: Any  # what was taken off each step's log-likelihoods, or None
    least: float

    def each(self) -> np.ndarray:
        """Return their logs."""
        logs = np.log(self.totals) if self.plain else self.totals
        return logs if self.shift is None else logs + self.shift

    def total(self) -> float:
        """Return the sum of their logs."""
        totals = self.totals
        if self.plain and self.least > 1e-36 and len(totals) > 4096 and not len(totals) % 8:
            totals = totals.reshape(8, -1).prod(axis=0)  # a product is cheaper than a log
        total = float(np.add.reduce(np.log(totals) if self.plain else totals))
        return total if self.shift is None else total + float(self.shift.sum())


class Tables:
    """Makes each block's table for one pass over `steps`. The last `count` tables stay valid."""

    def __init__(self, steps: Any, table: Table, count: int, memory: Memory) -> None:
        self._steps, self._table, self._count = steps, table, count
        self._shifts = False
        self._shared: dict[Any, Any] = {}
        if steps.rows is None:
            self._own = memory["tables", count, steps.num_states, steps.length]

    def attempts(
        self, ring: Arithmetic, span: slice
    ) -> Iterator[tuple[Arithmetic, np.ndarray, Any]]:
        """Yield an arithmetic, a table in its form and its shifts, from fastest to surest."""
        if ring is not LOGS and not self._shifts:
            yield ring, *self._made(ring, span, False)
            self._shifts = True  # later blocks are likely to need it too
        yield ring, *self._made(ring, span, True)
        yield LOGS, *self._made(LOGS, span, True)

    def _made(self, ring: Arithmetic, span: slice, shifted: bool) -> tuple[np.ndarray, Any]:
        steps = self._steps
        if steps.rows is None:
            own = self._own[span.start // steps.length % self._count]
            return own, _convert(ring, self._table(span), shifted, own)
        if (ring, shifted) not in self._shared:
            own, logs = (
                scratch(steps.num_states, SHARED_ROWS + 8),
                self._table(slice(steps.num_rows)),
            )
            self._shared[ring, shifted] = own, _convert(ring, logs, shifted, own)
        own, shift = self._shared[ring, shifted]
        return own, None if shift is None else shift.take(steps.rows[span])


def _convert(ring: Arithmetic, logs: np.ndarray, shifted: bool, table: np.ndarray) -> Any:
    """Fill the front of a table. If `shifted`, or if need be, take off each row's largest log."""
    if ring is BEST:
        shifted = shifted or np.minimum.reduce(logs, None) < _LEAST_LOG
    shift = None
    if shifted or (ring is PLAIN and not np.maximum.reduce(logs, None) < LARGEST_LOG):
        shift = logs.max(axis=0)
        shift[~np.isfinite(shift)] = 0
        logs = logs - shift
    front = table[:, : logs.shape[1]]
    if ring is PLAIN and logs.size > 2**14 and np.minimum.reduce(logs, None) < _UNDERFLOW:
        np.exp(np.maximum(logs, _UNDERFLOW, out=front), front)  # four times as fast as underflowing
        front *= logs > _UNDERFLOW
    else:
        (np.exp if ring is PLAIN else np.positive)(logs, front)
    return shift
