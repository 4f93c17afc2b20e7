"""The message passes over many sequences at once: the same passes, mapped over lanes, in logs."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from latentzoo.kernels import gpu, streams
from latentzoo.kernels.hmm import blocks, messages
from latentzoo.kernels.hmm.arithmetic import BEST, LOGS, Arithmetic, finite
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.kernels.hmm.messages import Block, Links
from latentzoo.kernels.hmm.passes import Steps
from latentzoo.kernels.hmm.tables import Table

# With fewer states or lanes, the CPU's pass costs no more than moving its table to a GPU.
LEAST_STATES, LEAST_LANES = 8, 1024
_MOST_LANES, _MOST_NUMBERS = 2**14, 2**27


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run(ring: Arithmetic, want: str, layout: Any, logs: Array, table: Array, key: Array) -> Any:
    """Return each step's log total, the (step, state) results and the summed link counts."""
    rows, edges, places = layout
    size, length = len(table), rows.shape[1]
    links, nothing = Links(logs[0], logs[4:], logs[1]), jnp.zeros(size)
    shift = finite(table.max(axis=0))
    table = jnp.pad(table - shift, [(0, 0), (0, 1)], constant_values=-np.inf)  # for the padding

    def lane(rows: Array, edges: Array, number: Array) -> Any:
        block = Block(links, table[:, rows], None, edges, np.uint32(length))
        past = messages.forward(ring, block, nothing, blocks.to_keep(ring, want, size))
        totals = past.totals + shift[rows]
        if want in blocks.FORWARD_ONLY:
            return totals, past.kept, None
        if want == "states":
            stream = streams.fold(key, number)
            return totals, messages.trace_back(ring, block, past, jnp.uint32(0), stream), None
        _, weights, counts = messages.backward(ring, block, past, nothing, want)
        return (totals, weights.T, counts) if want == "counts" else (totals, weights, None)

    *each, counts = jax.vmap(lane)(rows, edges, jnp.arange(len(rows)))
    each = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[places], each)
    return *each, jax.tree.map(lambda x: x.sum(axis=0), counts)


class LaneSteps(Steps):
    """`Steps` whose passes run on the device, unless the transitions are missing or vary."""

    def __init__(self, offsets: np.ndarray, *rest: Any) -> None:
        super().__init__(offsets, *rest)
        self._on_cpu, lanes = Steps(offsets, *rest), gpu.lanes(offsets, _MOST_LANES)
        steps = lanes[:-1, None] + np.arange(np.diff(lanes).max() + 1)
        real, steps = steps < lanes[1:, None], np.minimum(steps, self.count - 1)
        rows = steps if self.rows is None else self.rows[steps].astype(int)
        rows, edges = np.where(real, rows, self.num_rows)[:, :-1], (self.edges[steps] > 0) | ~real
        places = np.flatnonzero(real[:, :-1])
        self._layout = jax.device_put((rows.astype(np.int32), edges, places.astype(np.int32)))

    @property
    def on_cpu(self) -> Steps:
        """The same sequences, for a callback, which must not wait for the device."""
        return self._on_cpu

    def _run(self, ring: Arithmetic, want: str, links: Weights, table: Table, key: int = 0) -> Any:
        """Return the passes' results, or None if the CPU's are needed, if only for their error."""
        if len(links.logs) == 4:
            return None
        logs = links.logs.copy()
        logs[1] = logs[1] if links.ends else 0
        with jax.enable_x64(True):
            inputs = logs, table(slice(0, self.num_rows)), np.uint64(key)
            results = jax.device_get(_run(ring, want, self._layout, *inputs))
        return results if results[0].sum() > -np.inf else None

    def log_likelihood(self, links: Weights, table: Table) -> float:
        """Return the log-likelihood of all the sequences."""
        return float(self.log_likelihoods(links, table).sum())

    def log_likelihoods(self, links: Weights, table: Table) -> np.ndarray:
        """Return the log-likelihood of each sequence."""
        if (found := self._run(LOGS, "score", links, table)) is None:
            return super().log_likelihoods(links, table)
        return np.add.reduceat(found[0], self.offsets[:-1])

    def _both_ways(
        self, ring: Arithmetic, links: Weights, table: Table, want: str, key: int, take: Any
    ) -> float:
        if (found := self._run(BEST if ring is BEST else LOGS, want, links, table, key)) is None:
            return super()._both_ways(ring, links, table, want, key, take)
        totals, result, counts = found
        if want == "counts":
            counts, result = np.concatenate([part.ravel() for part in counts]), result.T
            if self.rows is not None:
                result = np.array([np.bincount(self.rows, x, self.num_rows) for x in result])
        take(slice(0, self.count), result, counts)
        return float(totals.sum())


def steps_for(offsets: np.ndarray, num_states: int, rows: Any = None, num_rows: int = 0) -> Steps:
    """Lay sequences out: on a GPU, if there is one and they are many, and fit on it."""
    suits = (
        num_states >= LEAST_STATES
        and len(offsets) > LEAST_LANES
        and offsets[-1] * num_states <= _MOST_NUMBERS
        and gpu.is_present()
        and offsets[-1] >= LEAST_LANES * np.diff(offsets).max()
    )
    return (LaneSteps if suits else Steps)(offsets, num_states, rows, num_rows)
