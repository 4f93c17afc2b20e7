"""How the hidden states follow one another: independently, or as a Markov chain."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.kernels.hmm.messages import Links
from latentzoo.models.sequences.shared import graphs, stationary_start
from latentzoo.models.sequences.shared.simplex import Simplex, log

MAX_SIMULATED = 10**8


class Dynamics(ABC):
    """The parameters that are not the emissions', with their priors.

    Attributes
    ----------
    variables : dict
        The dimensions of each parameter.
    priors : list of Simplex
    """

    variables: dict[str, tuple[str, ...]]
    priors: list[Simplex]
    linked: bool

    @abstractmethod
    def logs(self, params: Arrays) -> Links:
        """Return the log weights that join the states."""

    @abstractmethod
    def pack(self, params: Arrays) -> list[np.ndarray]:
        """Return the value that each of `priors` is the prior of."""

    @abstractmethod
    def unpack(self, xp: Any, values: list[Any]) -> dict[str, Any]:
        """Undo `pack`, in any array library."""

    @abstractmethod
    def tallies(self, counts: Links) -> list[np.ndarray]:
        """Return the counts that go with each of `priors`."""

    @abstractmethod
    def simulate(self, params: Arrays, lengths: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        """Draw states, by code that shares nothing with the kernels. Returns them and `lengths`."""

    def links(self, params: Arrays) -> Weights:
        """Return `logs`, ready for the message passes."""
        return Weights.of(self.logs(params))

    @property
    def num_free(self) -> int:
        """The number of free parameters."""
        return sum(prior.num_free for prior in self.priors)

    def start(self, stay: float, end: float) -> Arrays:
        """Return a start for EM that stays in a state, and ends, with about these probabilities."""
        return self.unpack(np, [prior.allowed / prior.allowed.sum() for prior in self.priors])

    def estimate(self, counts: Links, params: Arrays, map: bool) -> Arrays:
        """Take EM's M-step."""
        pairs = zip(self.priors, self.tallies(counts), strict=True)
        return self.unpack(np, [prior.estimate(tally, map) for prior, tally in pairs])

    def draw(self, counts: Links | None, params: Arrays, rng: np.random.Generator) -> Arrays:
        """Take a Gibbs step, or with no counts draw from the prior."""
        tallies = [0] * len(self.priors) if counts is None else self.tallies(counts)
        pairs = zip(self.priors, tallies, strict=True)
        return self.unpack(np, [prior.draw(tally, rng) for prior, tally in pairs])

    def log_prior(self, params: Arrays) -> float:
        """Return the prior's log density."""
        pairs = zip(self.priors, self.pack(params), strict=True)
        return float(sum(prior.log_density(value) for prior, value in pairs))

    def check(self, params: Arrays) -> Arrays:
        """Return given parameters, or raise a ValueError if they are not probabilities."""
        pairs = zip(self.priors, self.pack(params), strict=True)
        return self.unpack(np, [prior.check(value) for prior, value in pairs])

    def sites(self, params: Arrays) -> Arrays:
        """Return the values of the declarations' latent variables that give these parameters."""
        pairs = zip(self.priors, self.pack(params), strict=True)
        return {site: v for prior, value in pairs for site, v in prior.sites(value).items()}

    def declare(self, xp: Any, sample: Callable[[Simplex], Any], name: Any) -> dict[str, Any]:
        """Declare the parameters, with a PPL's way to `sample` a prior and to `name` a result."""
        sampled = {prior.name for prior in self.priors}
        params = self.unpack(xp, [sample(prior) for prior in self.priors])
        return {k: v if k in sampled else name(k, v) for k, v in params.items()}


class Independent(Dynamics):
    """Each observation has a component of its own, drawn from `weights`."""

    linked = False

    def __init__(self, concentration: np.ndarray) -> None:
        self.variables = {"weights": ("component",)}
        self.priors = [Simplex("weights", concentration)]

    def logs(self, params: Arrays) -> Links:
        return Links(log(params["weights"]), None, np.zeros(len(params["weights"])))

    def pack(self, params: Arrays) -> list[np.ndarray]:
        return [params["weights"]]

    def unpack(self, xp: Any, values: list[Any]) -> dict[str, Any]:
        return {"weights": values[0]}

    def tallies(self, counts: Links) -> list[np.ndarray]:
        return [counts.initial]

    def simulate(self, params: Arrays, lengths: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        return rng.choice(len(params["weights"]), sum(lengths), p=params["weights"]), lengths


class Markov(Dynamics):
    """A Markov chain, stationary if `initial` is None. `moves` may have a column for stopping."""

    linked = True

    def __init__(self, initial: np.ndarray | None, moves: np.ndarray) -> None:
        self.size = size = len(moves)
        self.stops, self.is_stationary = moves.shape[1] > size, initial is None
        self.variables = {"initial": ("state",), "transition": ("state", "next_state")}
        self.variables |= {"stop": ("state",)} if self.stops else {}
        self.moves = Simplex("transition_or_stop" if self.stops else "transition", moves)
        self.priors = [self.moves, *([] if initial is None else [Simplex("initial", initial)])]

    def logs(self, params: Arrays) -> Links:
        final = log(params["stop"]) if self.stops else np.zeros(self.size)
        return Links(log(params["initial"]), log(params["transition"]), final)

    def _in_order(self, initial: Any, transition: Any, stop: Any) -> list[np.ndarray]:
        moves = np.column_stack([transition, stop]) if self.stops else transition
        return [moves] if self.is_stationary else [moves, initial]

    def pack(self, params: Arrays) -> list[np.ndarray]:
        return self._in_order(params.get("initial"), params["transition"], params.get("stop"))

    def unpack(self, xp: Any, values: list[Any]) -> dict[str, Any]:
        moves = values[0]
        if self.is_stationary:
            return {"initial": stationary_start.initial(xp, moves, self.moves), "transition": moves}
        if self.stops:
            return {"initial": values[1], "transition": moves[..., :-1], "stop": moves[..., -1]}
        return {"initial": values[1], "transition": moves}

    def tallies(self, counts: Links) -> list[np.ndarray]:
        return self._in_order(*counts)

    def start(self, stay: float, end: float) -> Arrays:
        odds = (1 - stay) / self.size + stay * np.eye(*self.moves.allowed.shape)
        odds[:, self.size :] = end
        values: Any = [odds * self.moves.allowed, *(prior.allowed for prior in self.priors[1:])]
        return self.unpack(np, [value / value.sum(axis=-1, keepdims=True) for value in values])

    def estimate(self, counts: Links, params: Arrays, map: bool) -> Arrays:
        if not self.is_stationary:
            return super().estimate(counts, params, map)
        moves = self.moves.pseudo_counts(counts.transition, map)
        best = stationary_start.maximise(self.moves, params["transition"], moves, counts.initial)
        return self.unpack(np, [best])

    def draw(self, counts: Links | None, params: Arrays, rng: np.random.Generator) -> Arrays:
        if not self.is_stationary or counts is None:
            return super().draw(counts, params, rng)
        moves = stationary_start.update(self.moves, params["transition"], *counts[1::-1], rng)
        return self.unpack(np, [moves])

    def check(self, params: Arrays) -> Arrays:
        if self.is_stationary and len(graphs.closed_classes(params["transition"])) > 1:
            raise ValueError("transition has several closed classes, so no one stationary start")
        return super().check(params)

    def simulate(self, params: Arrays, lengths: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        """With a stop state, only the number of `lengths` counts."""
        moves = self.pack(params)[0]
        if self.stops:
            leaky = np.vstack([moves, np.append(params["initial"], 0)])
            if any(self.size not in members for members in graphs.closed_classes(leaky)):
                raise ValueError("some states can never reach the stop, so cannot be simulated")
        rows = [*np.cumsum(moves, axis=1).tolist(), np.cumsum(params["initial"]).tolist()]
        states: list[int] = []
        drawn, uniforms = [], _uniforms(rng)
        for length in lengths:
            state, first = self.size, len(states)
            for _ in range(MAX_SIMULATED - first if self.stops else length):
                state = bisect_right(rows[state], next(uniforms) * rows[state][-1])
                if state == self.size:
                    break
                states.append(state)
            drawn.append(len(states) - first)
        if len(states) >= MAX_SIMULATED:
            raise ValueError(f"the sequences did not stop within {MAX_SIMULATED:,} steps")
        return np.array(states), drawn


def _uniforms(rng: np.random.Generator) -> Any:
    while True:
        yield from rng.random(1024).tolist()
