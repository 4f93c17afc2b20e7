"""The Markov chain."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import xlogy

from latentzoo.data import Sequences
from latentzoo.data.checks import sequence_lengths, settle, whole_number
from latentzoo.data.columns import as_symbols
from latentzoo.inference.engines import Direct, Engine
from latentzoo.inference.protocols import Arrays, Labels, Selection
from latentzoo.inference.runtime.limits import Footprint
from latentzoo.inference.runtime.restarts import AtTheTop
from latentzoo.models import discrepancies
from latentzoo.models.base import Model, Simulation, brief_repr, resolve_seed
from latentzoo.models.dirichlet import dirichlet_draws
from latentzoo.models.priors import positive
from latentzoo.models.sequences.markov import contexts as histories
from latentzoo.models.sequences.markov.contexts import Contexts, Tally
from latentzoo.models.sequences.markov.fit import MarkovFit
from latentzoo.models.sequences.markov.rows import Rows
from latentzoo.models.sequences.shared import given
from latentzoo.models.sequences.shared.simplex import Simplex, log

MAX_ORDER = 64
MAX_DENSE = 2**20  # probabilities


@dataclass(frozen=True, repr=False)
class MarkovChain(Model[MarkovFit]):
    """A Markov chain whose states are observed.

    For each context c, which is the last `order` states or all of them so far, and each step t::

        initial       ~ Dirichlet(concentration, ..., concentration)
        transition[c] ~ Dirichlet(concentration, ..., concentration)
        state[0]      ~ Categorical(initial)
        state[t]      ~ Categorical(transition[context before t])

    Past 2 ** 20 probabilities the chain is held as sparse counts, and ``transition`` is not among
    its ``params``.

    Parameters
    ----------
    order : int
    states : int or list, optional
        The states, or a number n for 0 to n - 1. By default those in the data, in order.
    concentration : float, optional
        By default 1, or for over 50 states, 50 shared among them.

    Examples
    --------
    >>> from latentzoo import EM
    >>> fit = MarkovChain().fit(["sun", "sun", "rain", "sun", "rain", "rain", "sun"], EM())
    >>> fit.stationary().round(2).to_dict()
    {'rain': 0.5, 'sun': 0.5}
    """

    order: int = 1
    _: KW_ONLY
    states: Any = None
    concentration: Any = None

    data_type: ClassVar[type] = Sequences
    fit_type: ClassVar[type] = MarkovFit

    def __post_init__(self) -> None:
        order = whole_number("order", self.order, least=0, most=MAX_ORDER)
        settle(self, order=order, states=as_symbols("states", self.states))
        if self.concentration is not None:
            settle(self, concentration=positive("concentration", self.concentration).item())

    def __repr__(self) -> str:
        return brief_repr(self)

    def _with_states(self, states: Any) -> Self:
        states = self.states or as_symbols("states", states)
        if states is None:
            raise ValueError(
                "say how many states there are, with num_states or MarkovChain(states=)"
            )
        concentration = self.concentration or min(1.0, 50 / len(states))
        return dataclasses.replace(self, states=states, concentration=concentration)

    def check_data(self, data: Any) -> Sequences:
        """Return the data as Sequences."""
        return Sequences.of(data)

    def prepare(self, data: Any, y: Any, init: Any) -> tuple[Self, Sequences, None]:
        """Check the data, and take from them the states and the prior that are left open."""
        data = super().prepare(data, y, init)[1].copy()
        if data.gaps.all():
            raise ValueError("every observation is missing")
        if self.order:
            data.need_moves()
        model = self._with_states(self.states or data.alphabet())
        data.codes(model.states)
        return model, data, None

    @cached_property
    def is_dense(self) -> bool:
        """Whether every context's probabilities are held."""
        return histories.count_all(len(self.states), self.order) * len(self.states) <= MAX_DENSE

    def need_dense(self, what: str) -> None:
        """Raise a ValueError if the chain is too large to be held in full."""
        if not self.is_dense:
            raise ValueError(
                f"{what} needs a chain of at most {MAX_DENSE:,} probabilities; "
                f"{len(self.states):,} states at order {self.order} have more"
            )

    @cached_property
    def _all(self) -> np.ndarray:
        return histories.list_all(len(self.states), self.order)

    @cached_property
    def successors(self) -> np.ndarray:
        """The context that follows each (context, state)."""
        self.need_dense("looking more than one step ahead")
        return histories.successors(self._all, len(self.states))

    def tally(self, data: Sequences) -> Tally:
        """Count the moves in the data."""
        codes = data.codes(self.states) if data.num_steps else np.zeros(0, int)
        moves, size = histories.moves_of(codes, data.offsets, self.order), len(self.states)
        contexts = Contexts(self._all if self.is_dense or self.order < 2 else moves.histories, size)
        cells = contexts.find(moves.histories), moves.targets
        counts = sparse.csr_array((np.ones(len(moves.steps)), cells), (contexts.count + 1, size))
        return Tally(moves, contexts, counts)

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each parameter."""
        rows = {"transition": ("state" if self.order == 1 else "context", "next_state")}
        return {"initial": ("state",), **(rows if self.order and self.is_dense else {})}

    @property
    def monitored(self) -> list[str]:
        """Every parameter."""
        return list(self.variables)

    def constants(self) -> xr.Dataset:
        """The prior is the model's attribute, so this is empty."""
        return xr.Dataset()

    @cached_property
    def _coords(self) -> dict[str, pd.Index]:
        dims = {dim for dims in self.variables.values() for dim in dims}
        coords: Any = {dim: pd.Index(self.states) for dim in ("state", "next_state") if dim in dims}
        if "context" in dims:
            coords["context"] = pd.Index(histories.spelt(self._all[1:], self.states))
        return coords

    def coords(self, data: Any = None) -> dict[str, Any]:
        """Return the states, and the contexts, in which ``^`` is a place before the start."""
        return dict(self._coords)

    @cached_property
    def labels(self) -> Labels:
        """No two states are exchangeable. A state's overlap is that of the rows that follow it."""
        numbers = np.arange(len(self.states))

        def overlap(one: Arrays, other: Arrays) -> np.ndarray:
            if "transition" not in one:
                return 1 - abs(one["initial"] - other["initial"])
            shared = np.minimum(one["transition"], other["transition"]).sum(axis=-1)
            return shared.reshape(-1, len(numbers)).mean(axis=0)

        def signature(values: Arrays) -> np.ndarray:
            return np.broadcast_to(np.eye(len(numbers)), (*values["initial"].shape, len(numbers)))

        return Labels("state", numbers, signature, overlap, lambda _: numbers)

    def joined(self, params: Arrays) -> np.ndarray:
        """Return (..., context, state) probabilities, with `initial` as the first row."""
        rows = [params["initial"][..., None, :], *([params["transition"]] if self.order else [])]
        return np.concatenate(rows, axis=-2)

    def _parted(self, table: np.ndarray) -> Arrays:
        parts = {"initial": table[..., 0, :], "transition": table[..., 1:, :]}
        return {name: parts[name] for name in self.variables}

    def _held(self, rows: Rows) -> Arrays:
        return self._parted(rows.table(slice(-1 if self.is_dense else 1)))

    def _priors(self) -> list[Simplex]:
        self.need_dense("this")
        prior = np.full((len(self._all), len(self.states)), self.concentration)
        return [Simplex(name, part) for name, part in self._parted(prior).items()]

    def sequences(self, states: np.ndarray, lengths: list[int]) -> Sequences:
        """Return sequences of states that are given by position."""
        return Sequences(
            states[:, None], np.cumsum([0, *lengths]), self.states, many=len(lengths) > 1
        )

    def with_params(self, **params: Any) -> MarkovFit:
        """Return a fit of the given `transition` and `initial`, which is uniform by default."""
        if not set(params) <= {"initial", "transition"} or not params.keys() >= {
            "transition" if self.order else "initial"
        }:
            raise ValueError(
                "a Markov chain takes transition and initial; at order 0, initial alone"
            )
        dims = {"transition": ("state" if self.order == 1 else "context", "next_state")}
        coords = given.coords_of(params, dims | {"initial": ("state",)})
        model = self._with_states(coords.get("next_state", coords.get("state")))
        values = {}
        for prior in model._priors():
            along = {dim: model._coords[dim] for dim in model.variables[prior.name]}
            value = given.as_array(prior.name, params.get(prior.name, prior.mean), along)
            values[prior.name] = prior.check(value)
        return MarkovFit._of_params(model, values)

    def simulate(
        self,
        num_steps: Any,
        *,
        num_sequences: int | None = None,
        num_states: int | None = None,
        seed: int | None = None,
    ) -> Simulation:
        """Draw the probabilities from their prior, and sequences of `num_steps` from them."""
        model, rng = self._with_states(num_states), np.random.default_rng(resolve_seed(seed))
        params = {prior.name: prior.draw(0, rng) for prior in model._priors()}
        data = model._walk(params, sequence_lengths(num_steps, num_sequences), rng)
        named = {name: (model.variables[name], value) for name, value in params.items()}
        return Simulation(data, xr.Dataset(named, model.coords()), xr.Dataset(), model)

    def _walk(self, params: Arrays, lengths: list[int], rng: np.random.Generator) -> Sequences:
        rows, contexts = Rows.from_table(self.joined(params)), Contexts(self._all, len(self.states))
        return self.sequences(rows.walk(contexts, (0,) * self.order, lengths, rng), lengths)

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a NumPyro function, with each state given its observed context."""
        import jax.numpy as jnp
        import numpyro

        model, data, _ = self.prepare(data, None, None)
        priors, (moves, contexts, _) = model._priors(), model.tally(data)

        def chain(observations: Any = moves.targets) -> dict[str, Any]:
            params = {prior.name: prior.in_numpyro() for prior in priors}
            rows = jnp.vstack(list(params.values()))[contexts.find(moves.histories)]
            with numpyro.plate("time", len(rows)):
                numpyro.sample(
                    "observations", numpyro.distributions.Categorical(rows), obs=observations
                )
            return params

        return chain

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with each state given its observed context."""
        import pymc as pm
        import pytensor.tensor as pt

        model, data, _ = self.prepare(data, None, None)
        priors, (moves, contexts, _) = model._priors(), model.tally(data)
        with pm.Model() as chain:
            table = pt.concatenate([pt.atleast_2d(prior.in_pymc()) for prior in priors])
            pm.Categorical(
                "observations", table[contexts.find(moves.histories)], observed=moves.targets
            )
        return chain

    def default_engine(self, data: Sequences) -> Engine:
        """Return `Direct`, with as many draws as fit in 32 MiB."""
        size = len(self.states) * (len(self._all) if self.is_dense else 1)
        return Direct(draws=min(Direct.draws, max(1, 2**22 // size)))

    def footprint(self, data: Sequences, engine: Any) -> Footprint:
        """Return the memory for each step's history, and for numbering those."""
        return Footprint(data.num_steps * (100 + 12 * self.order))

    def posterior(
        self, data: Sequences, draws: int, rng: np.random.Generator
    ) -> tuple[Arrays, Arrays]:
        """Return independent draws from the Dirichlet posterior, and its exact means."""
        counts = self.tally(data).counts
        shape = counts[: -1 if self.is_dense else 1].toarray() + self.concentration
        drawn = dirichlet_draws(rng, shape, draws)
        return self._parted(drawn), self._held(Rows.from_counts(counts, self.concentration))

    def maximum(self, counts: Any, map: bool) -> Rows:
        """Return the maximum of the likelihood, or of the posterior density."""
        if map and self.concentration < 1:
            raise ValueError("with a concentration below 1 the posterior density has no maximum")
        return Rows.from_counts(counts, (self.concentration - 1) * map)

    def climber(self, data: Sequences, map: bool, init: None) -> AtTheTop:
        """Nothing is hidden, so EM starts at its answer."""
        moves, contexts, counts = self.tally(data)
        rows = self.maximum(counts, map)
        params, height = (
            self._held(rows),
            log(rows.at(contexts.find(moves.histories), moves.targets)).sum(),
        )
        if map:
            height += sum(prior.log_density(params[prior.name]) for prior in self._priors())
        return AtTheTop(params, float(height), max(1, len(moves.steps)))

    def gradient_cost(self, data: Sequences) -> int:
        """Return the number of steps times the number of states."""
        return data.num_steps * len(self.states)

    def first_values(self, data: Sequences, init: None, rng: np.random.Generator) -> Arrays:
        """Start at random."""
        return {}

    def derive(self, data: Sequences, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """The declarations leave nothing out."""
        return {}

    def probe(self, data: Sequences) -> Selection:
        """Pick the first few states and contexts."""
        return {
            d: xr.DataArray(np.arange(min(12, len(v))), dims=d) for d, v in self._coords.items()
        }

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """The states are observed, so every parameter is free of arbitrary labels."""
        return draws

    def redraw(self, data: Sequences, state: Arrays, rng: np.random.Generator) -> Sequences:
        """Draw new sequences of the same lengths."""
        return self._walk(state, data.lengths.tolist(), rng)

    def log_likelihood(self, data: Sequences, draws: Arrays) -> np.ndarray:
        """Return the log-likelihood under each draw."""
        self.need_dense("this check")
        return xlogy(self.tally(data).counts[:-1].toarray(), self.joined(draws)).sum(axis=(1, 2))

    def discrepancies(
        self, data: Sequences, params: Arrays, rng: np.random.Generator
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Return how long the chain stays in each state, and how often states recur."""
        self.need_dense("this check")

        def measure(sequences: Sequences) -> dict[str, float]:
            codes = np.where(data.gaps[:, 0], -1, sequences.codes(self.states))
            values = np.where(codes < 0, np.nan, codes)[:, None]
            found = discrepancies.dwell_times(codes, data.offsets, self.states)
            return found | discrepancies.autocorrelations(values, data.offsets, symbolic=True)

        return measure(data), measure(self.redraw(data, params, rng))

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem of at most second order."""
        model = type(self)(min(self.order, 2), states=3, concentration=1)
        return model, model.simulate([4, 2] if tiny else [30] * 10, seed=seed)
