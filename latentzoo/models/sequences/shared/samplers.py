"""Gibbs samplers for a model of hidden states."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentzoo.inference.protocols import Arrays, Draw
from latentzoo.inference.results.relabel import best_order, reorder
from latentzoo.kernels.hmm import collapsed_states
from latentzoo.models.sequences.shared.baum_welch import settled_start
from latentzoo.models.sequences.shared.observations import Observations


@dataclass
class _State:
    params: Arrays
    states: np.ndarray
    log_likelihood: float
    reference: (
        np.ndarray
    )  # the summed signatures of the start and the draws so far, in reported states
    bits: np.random.Philox = field(default_factory=np.random.Philox)

    def stream(self, key: int, sweep: int) -> np.random.Generator:
        """Return a sweep's own random stream. Seeding a new generator would take a tenth of it."""
        words = np.array([key, sweep, 0, 0, 0, 0], np.uint64)
        state: Any = {"bit_generator": "Philox", "state": {"key": words[:2], "counter": words[2:]}}
        self.bits.state = state | {
            "buffer": words[2:],
            "buffer_pos": 4,
            "has_uint32": 0,
            "uinteger": 0,
        }
        return np.random.Generator(self.bits)


class BlockedSampler:
    """Draws the parameters given the states, then all the states at once given the parameters."""

    snapshot_bytes = 0

    def __init__(self, model: Any, observations: Observations, init: Arrays | None) -> None:
        self._model, self._data, self._init = model, observations, init
        self._dynamics, self._emission = model.dynamics, model.emission

    def init(self, key: int, saved: Arrays | None) -> _State:
        """Draw states at `settled_start`, or restore `saved`."""
        if saved is not None:
            params = {name: saved[name] for name in self._model.variables}
            states, reference = saved["_states"].astype(np.intp), saved["_reference"]
            return _State(params, states, float(saved["_log_likelihood"]), reference)
        rng = np.random.default_rng(key)
        params = settled_start(self._dynamics, self._data, self._init, rng)
        reference = self._model.signature(params)
        return self._draw_states(_State(params, np.zeros(0), 0.0, reference), rng)

    def _draw_states(self, state: _State, rng: np.random.Generator) -> _State:
        links, table = self._dynamics.links(state.params), self._data.table(state.params)
        key = int(rng.bit_generator.random_raw())
        state.log_likelihood, state.states = self._data.steps.path(links, table, key)
        return state

    def _draw_params(self, state: _State, rng: np.random.Generator) -> None:
        weights, counts = self._data.steps.path_counts(state.states, self._dynamics.linked)
        weights = self._data.without_gaps(weights)
        emission = self._emission.draw(self._data.values, weights, state.params, rng)
        state.params = self._dynamics.draw(counts, state.params, rng) | emission

    def step(self, state: _State, key: int, sweeps: range) -> _State:
        """Run the sweeps."""
        for sweep in sweeps:
            rng = state.stream(key, sweep)
            self._draw_params(state, rng)
            self._draw_states(state, rng)
        return state

    def draw(self, state: _State, snapshot: bool) -> tuple[_State, Draw]:
        """Report the parameters, with their states matched to those of the earlier draws."""
        signature = self._model.signature(state.params)
        order = best_order(state.reference @ signature.T, self._model.labels.groups)
        state.reference = state.reference + signature[order]
        values = self._model.shapes.shown(state.params)
        if order.tolist() != list(range(len(order))):
            values = reorder(self._model, values, order)
        log_prior = self._dynamics.log_prior(state.params) + self._emission.log_prior(state.params)
        latent = {f"{self._model.label}s": np.argsort(order)[state.states]} if snapshot else {}
        return state, Draw(values, {"lp": np.array(state.log_likelihood + log_prior)}, latent)

    def means(self, state: _State) -> Arrays:
        """Every parameter is traced, so there are no running means."""
        return {}

    def save(self, state: _State) -> Arrays:
        """Return the state as plain arrays."""
        return state.params | {
            "_states": state.states.astype(np.min_scalar_type(len(state.reference))),
            "_log_likelihood": np.array(state.log_likelihood),
            "_reference": state.reference,
        }


class CollapsedSampler(BlockedSampler):
    """Draws one state at a time, with the parameters of a categorical HMM integrated out."""

    def __init__(self, model: Any, observations: Observations, init: Arrays | None) -> None:
        super().__init__(model, observations, init)
        dynamics, steps = self._dynamics, observations.steps
        self._symbols = np.nan_to_num(
            observations.each[:, 0], nan=len(self._emission.symbols)
        ).astype(np.intp)
        prior = np.zeros((dynamics.size + 1,) * 2)
        prior[:-1, : dynamics.size + dynamics.stops] = dynamics.moves.concentration
        prior[-1, :-1] = dynamics.priors[1].concentration
        free = np.ones(steps.count, bool) if observations.known is None else observations.known < 0
        self._chain = collapsed_states.prepare(
            self._symbols, steps.offsets, free, prior, self._emission.concentration
        )

    def step(self, state: _State, key: int, sweeps: range) -> _State:
        """Run the sweeps, then draw parameters to report. They do not affect later sweeps."""
        size, steps = self._dynamics.size, self._data.steps
        counts = steps.path_counts(state.states, linked=True)[1]
        stops = counts.final[:, None] * self._dynamics.stops
        moves = np.block([[counts.transition, stops], [counts.initial, 0]])
        cells = (len(self._emission.symbols) + 1) * size
        emitted = np.bincount(self._symbols * size + state.states, minlength=cells).reshape(
            -1, size
        )
        state.states = collapsed_states.sweeps(
            self._chain, state.states, moves, emitted, key, sweeps
        )
        self._draw_params(state, state.stream(key, sweeps.stop))
        links, table = self._dynamics.links(state.params), self._data.table(state.params)
        state.log_likelihood = steps.log_likelihood(links, table)
        return state
