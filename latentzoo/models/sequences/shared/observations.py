"""Data as the message passes and the emission families take them."""

import math

import numpy as np

from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.gpu.passes import steps_for
from latentzoo.kernels.hmm.tables import SHARED_ROWS, Table, ruled_out
from latentzoo.models.sequences.emissions import Emission


class Observations:
    """Checked values, with their gaps and known states.

    Steps with the same small whole number share a row of the table of log-likelihoods, so an
    emission family sees each distinct value once. Otherwise every step has a row of its own.

    Attributes
    ----------
    each : array, shape (step, feature)
    known : array or None
        Each step's state, or -1.
    values : array, shape (row, feature)
        A row that stands for a gap holds some other row's values, and never has any weight.
    """

    def __init__(
        self,
        emission: Emission,
        each: np.ndarray,
        offsets: np.ndarray,
        num_states: int,
        known: np.ndarray | None = None,
        extra: np.ndarray | None = None,
    ) -> None:
        self.emission, self.each, self.known = emission, each, known
        self._extra = extra
        gaps = None
        if each.dtype.kind == "f" and math.isnan(np.minimum.reduce(each[:, 0])):
            gaps = np.isnan(each).all(axis=1)
        self.step_gaps = self._gaps = gaps
        self.num_seen = len(each) - (0 if gaps is None else int(gaps.sum()))
        self.values = each
        if gaps is not None:
            filler = each[gaps.argmin()] if self.num_seen else 0
            self.values = np.where(gaps[:, None], filler, each)

        can_share = emission.discrete and each.shape[1] == 1 and known is None and extra is None
        if not can_share or (count := int(self.values.max()) + 1) >= SHARED_ROWS:
            self.steps = steps_for(offsets, num_states)
            return
        rows = self.values[:, 0].astype(np.uint8)
        self.values = np.arange(count + 1)[:, None] % count
        self._gaps = np.arange(count + 1) == count
        if gaps is not None:
            rows[gaps] = count
        self.steps = steps_for(offsets, num_states, rows, count + 1)

    @property
    def modelled(self) -> np.ndarray:
        """The columns of `each` that the declarations observe."""
        return self.emission.modelled(self.each)

    def evidence(self, params: Arrays, span: slice) -> np.ndarray:
        """Return the (state, row) log-likelihoods of some rows, whatever their known states."""
        logs = self.emission.log_density(params, self.values[span])
        if self._gaps is not None:
            logs[:, self._gaps[span]] = 0
        return logs if self._extra is None else logs + self._extra[:, span]

    def with_evidence(self, steps: np.ndarray, logs: np.ndarray) -> "Observations":
        """Return the same data, with (step, state) log-likelihoods added at some of the steps."""
        if not len(steps):
            return self
        extra = np.zeros((self.steps.num_states, self.steps.count))
        extra[:, steps] = logs.T
        return Observations(
            self.emission, self.each, self.steps.offsets, len(extra), self.known, extra
        )

    def without(self, feature: int) -> "Observations":
        """Return the same data, with gaps in place of one feature."""
        each = np.where(np.arange(self.each.shape[1]) == feature, np.nan, self.each)
        return Observations(self.emission, each, self.steps.offsets, self.steps.num_states)

    def ruled_out(self, span: slice) -> np.ndarray:
        """Return the (state, step) log weights that hold steps to their known states."""
        known = np.full(1, -1) if self.known is None else self.known[span]
        return ruled_out(known, self.steps.num_states)

    def table(self, params: Arrays) -> Table:
        """Return the table for the message passes."""
        if self.known is None:
            return lambda span: self.evidence(params, span)
        return lambda span: self.evidence(params, span) + self.ruled_out(span)

    def without_gaps(self, weights: np.ndarray) -> np.ndarray:
        """Take the weight off the rows that stand for gaps, in place."""
        if self._gaps is not None:
            weights[:, self._gaps] = 0
        return weights

    def rows_of(self, steps: np.ndarray) -> np.ndarray:
        """Return the rows of these steps."""
        return steps if self.steps.rows is None else self.steps.rows[steps]

    def seen_steps(self) -> np.ndarray:
        """Return the steps that are not gaps."""
        return (
            np.arange(self.num_seen) if self.step_gaps is None else np.flatnonzero(~self.step_gaps)
        )

    def labelled_symbols(self, num_symbols: int) -> np.ndarray:
        """Return how often each (state, symbol) is seen with the state known."""
        size, steps = self.steps.num_states, self.seen_steps()
        known = np.full(len(steps), -1) if self.known is None else self.known[steps].astype(int)
        cells = (known * num_symbols + self.each[steps, 0].astype(int))[known >= 0]
        return np.bincount(cells, minlength=size * num_symbols).reshape(size, -1).astype(float)
