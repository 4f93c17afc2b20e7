"""What engines and fits ask of a model. They know nothing else about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import xarray as xr

Arrays = dict[str, np.ndarray]
Selection = Mapping[str, xr.DataArray]
"""Positions to keep along some dimensions, as for ``Dataset.isel``."""

State = TypeVar("State")


class Draw(NamedTuple):
    """What a sampler reports of its state."""

    values: Arrays  # parameters that are cheap enough to keep for every draw
    stats: Arrays  # "lp", the log joint, and whatever else describes the sampling
    snapshot: Arrays  # the discrete latent state, if asked for


class Sampler(Protocol[State]):
    """A Markov chain for one model and data set. `step` and `draw` may consume their state.

    `key` is a 64-bit number that identifies the seed and the chain. All randomness derives from
    it and the sweep number, so results do not depend on how sweeps are grouped into calls.
    """

    @property
    def snapshot_bytes(self) -> int:
        """The size of one snapshot, or 0 if `Draw.values` holds every parameter."""

    def init(self, key: int, saved: Arrays | None) -> State:
        """Start a chain, or continue one from what `save` returned."""

    def step(self, state: State, key: int, sweeps: range) -> State:
        """Run the sweeps with these numbers."""

    def draw(self, state: State, snapshot: bool) -> tuple[State, Draw]:
        """Report the state, and add it to the running means."""

    def means(self, state: State) -> Arrays:
        """Return the running means of the parameters that `Draw.values` leaves out."""

    def save(self, state: State) -> Arrays:
        """Return the state as plain arrays."""


class Searching(Protocol):
    """A sampler that can spend its warm-up looking for a better start than a random one."""

    def with_search(self, warmup: int) -> Sampler:
        """Return a sampler whose sweeps may be inexact until `warmup`, and are exact from there."""


@dataclass(frozen=True)
class Labels:
    """How a model's topics or states may be renumbered, and how to recognise each."""

    dim: str
    groups: np.ndarray  # (label,) only labels of one group are exchangeable
    signature: Callable[[Arrays], np.ndarray]  # (..., label, feature), matched by distance
    overlap: Callable[[Arrays, Arrays], np.ndarray]  # (label,) from 0, unrelated, to 1, the same
    sort_key: Callable[[Arrays], np.ndarray]  # (label,) the canonical order is ascending
    other_dims: tuple[str, ...] = ()  # that are renumbered with `dim`, such as "next_state"
    shares: str | None = None  # if labels may go unused, the parameter that holds their shares

    @classmethod
    def fixed(cls, dim: str, size: int) -> "Labels":
        """Return labels that are never renumbered, and that all chains mean the same by."""
        numbers, ones = np.arange(size), np.ones(size)
        return cls(dim, numbers, lambda _: np.eye(size), lambda *_: ones, lambda _: numbers)

    @property
    def dims(self) -> tuple[str, ...]:
        """All the dimensions that carry the label."""
        return self.dim, *self.other_dims


class Model(Protocol):
    """What every fit needs."""

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each parameter that has a posterior."""

    @property
    def labels(self) -> Labels:
        """Which labels are exchangeable."""

    @property
    def monitored(self) -> list[str]:
        """The parameters that are small enough to be always traced and diagnosed."""

    def constants(self) -> xr.Dataset:
        """Return the hyperparameters that are fixed."""

    def coords(self, data: Any) -> dict[str, Any]:
        """Return the labels along each dimension."""


class SupportsGibbs(Model, Protocol):
    """A model with a hand-written sampler."""

    def gibbs_sampler(self, data: Any, method: str | None, init: Arrays | None) -> Sampler:
        """Build the sampler. `method` is None for the model's default.

        If it leaves parameters out of `Draw.values`, the model also has a method
        ``conditional(data, name, select)``. That returns ``function(values, rng, n)``, which draws
        the parameter n times given a draw's values and its snapshot, an array of labels.
        """


class Divisible(Protocol):
    """A sampler that can spread one chain over several threads."""

    def with_blocks(self, blocks: int) -> Sampler:
        """Return the sampler with its sweeps cut into blocks for this many threads."""


class Climber(Protocol):
    """Expectation-maximisation for one model and data set."""

    num_observations: int
    has_local_optima: bool

    def start(self, rng: np.random.Generator, number: int) -> Arrays:
        """Return the parameters from which the restart with this number begins."""

    def expect(self, params: Arrays) -> tuple[float, Any]:
        """Return the objective at these parameters, and the expected counts."""

    def objective(self, params: Arrays) -> float:
        """Return the objective alone."""

    def maximise(self, params: Arrays, counts: Any) -> Arrays | None:
        """Return parameters whose objective is no lower, or None if it has finished."""


class SupportsEM(Model, Protocol):
    """A model whose likelihood or posterior density can be maximised."""

    def climber(self, data: Any, map: bool, init: Arrays | None) -> Climber:
        """Build the EM steps. With `map` the objective includes the log prior."""

    def derive(self, data: Any, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Return the parameters that the climber leaves out, given the others as one draw."""


class SupportsTempering(SupportsEM, Protocol):
    """A model whose EM can be regularised by flattening the E-step."""

    def tempered_climber(self, data: Any, init: Arrays | None, seed: int) -> Climber:
        """Build steps that finish by themselves, and have a ``temperature`` among their values."""


class MeanField(Model, Protocol):
    """A model whose variational factors have updates in closed form."""

    def mean_field(self, data: Any, batch_size: int | None, init: Arrays | None) -> Any:
        """Build a `Climber` whose objective is the evidence lower bound, with its `restarts`.

        Its ``summarise(params)`` returns values of the `monitored` parameters and the means of the
        others. The model's ``conditional`` draws those, given the means in place of a snapshot.
        """


class Objective(Protocol):
    """A smooth, concave log density of one vector."""

    start: np.ndarray
    loss: Callable[[Any], tuple[Any, Any]]  # minus the objective, and its gradient, in JAX

    def params(self, point: np.ndarray) -> Arrays:
        """Return the parameters at a point."""


class SupportsMAP(Model, Protocol):
    """A model whose posterior density has one maximum, which gradients can find."""

    def objective(self, data: Any, init: Arrays | None) -> Objective:
        """Build the log posterior density."""


class Conjugate(Model, Protocol):
    """A model whose posterior has a closed form."""

    def posterior(self, data: Any, draws: int, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return independent draws of the `monitored` parameters or more, and exact means."""


class Declared(Model, Protocol):
    """A model declared in NumPyro and PyMC, with its discrete latent variables summed out."""

    def to_numpyro(self, data: Any) -> Callable[..., Any]:
        """Return a NumPyro model function that needs no arguments.

        A model that can be fitted in minibatches also takes ``batch_size=``.
        """

    def to_pymc(self, data: Any) -> Any:
        """Return a ``pm.Model``."""

    def gradient_cost(self, data: Any) -> int:
        """Return roughly how many multiplications the likelihood takes."""

    def first_values(self, data: Any, init: Arrays | None, rng: np.random.Generator) -> Arrays:
        """Return starting values for the declarations' latent variables, or none for random."""

    def derive(self, data: Any, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Return the parameters that the declarations leave out, given draws of the others."""


def lacking(model: Any, protocol: type) -> list[str]:
    """Return the protocol's members that a model lacks.

    Under Python 3.11 ``isinstance`` would evaluate properties, which may need settled options.
    """
    bases = [base for base in protocol.__mro__ if base.__module__.startswith("latentzoo")]
    names = {name for base in bases for name in vars(base) if not name.startswith("_")}
    return sorted(names - set(dir(model)))


def fixed_values(model: Model) -> Arrays:
    """Return the model's `constants` as plain arrays."""
    return {str(name): array.values for name, array in model.constants().items()}


def sizes(model: Model, data: Any) -> dict[str, int]:
    """Return how many numbers each parameter holds."""
    coords = model.coords(data)
    return {
        name: int(np.prod([len(coords[dim]) for dim in dims]))
        for name, dims in model.variables.items()
    }
