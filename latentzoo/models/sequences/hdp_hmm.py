"""The sticky HDP-HMM. ``docs/adding-a-model.md`` goes through this file as an example."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaln

from latentzoo.data import Sequences
from latentzoo.data.checks import sequence_lengths, settle, whole_number
from latentzoo.inference.engines import EM, Engine, Gibbs
from latentzoo.inference.protocols import Arrays, Labels
from latentzoo.inference.runtime.chains import row
from latentzoo.kernels.hmm.messages import Links
from latentzoo.models.base import Simulation
from latentzoo.models.dirichlet import Urns, dirichlet_draws
from latentzoo.models.priors import positive
from latentzoo.models.sequences.emissions import as_emission
from latentzoo.models.sequences.emissions.scales import num_groups
from latentzoo.models.sequences.shared.dynamics import Markov
from latentzoo.models.sequences.shared.model import MAX_STATES, StateModel
from latentzoo.models.sequences.shared.sequence_fit import SequenceFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLOOR = 1e-100  # of a probability, which keeps the passes in plain arithmetic


class SharedRows(Markov):
    """A Markov chain whose rows are drawn around shared weights. EM's starts ignore those."""

    def __init__(self, size: int, alpha: float, gamma: float, sticky: float) -> None:
        super().__init__(np.ones(size), 1 + sticky * np.eye(size))
        self.variables |= {"base_weights": ("state",), "occupancy": ("state",), "num_states": ()}
        self.alpha, self.top = alpha, np.full(size, gamma / size)
        self.extra = sticky * np.eye(size + 1, size)  # the last row is that of the first state

    def draw(self, counts: Links | None, params: Arrays, rng: np.random.Generator) -> Arrays:
        """Draw the base weights with the rows integrated out, then the rows."""
        moves, tables = np.zeros((2, *self.extra.shape), int)
        if counts is not None:
            moves = np.vstack([counts.transition, counts.initial])
            shared = self.alpha * params.get("base_weights", self.top / self.top.sum())
            prior, cells = shared + self.extra, np.flatnonzero(moves)
            urns = Urns.tally(moves.take(cells), cells, moves.sum(axis=1))
            opened = urns.tables(prior.ravel(), rng).reshape(moves.shape).astype(int)
            tables = rng.binomial(opened, shared / prior)  # the others were opened by stickiness
        weights = np.maximum(dirichlet_draws(rng, self.top + tables.sum(axis=0)), _FLOOR)
        rows = np.maximum(dirichlet_draws(rng, self.alpha * weights + self.extra + moves), _FLOOR)
        drawn = {"initial": rows[-1], "transition": rows[:-1], "base_weights": weights}
        return drawn | _occupancy(moves.sum(axis=0))

    def log_prior(self, params: Arrays) -> float:
        """Return the density of the probabilities' logs, which unlike theirs is bounded."""
        if (weights := params.get("base_weights")) is None:  # at one of EM's starts
            return super().log_prior(params)
        prior = np.vstack([self.alpha * weights + self.extra, self.top])
        logs = np.log(np.vstack([params["transition"], params["initial"], weights]))
        return float((prior * logs - gammaln(prior)).sum() + gammaln(prior.sum(axis=1)).sum())


def _occupancy(visits: np.ndarray) -> Arrays:
    shares = visits / np.maximum(visits.sum(axis=-1, keepdims=True), 1)
    return {"occupancy": shares, "num_states": np.asarray(np.count_nonzero(visits, axis=-1), float)}


class HDPHMMFit(SequenceFit):
    """A fitted sticky HDP-HMM."""

    def num_states(self, min_share: float = 0.0) -> pd.Series:
        """Return the posterior probability of each number of states, over all the chains.

        A state counts in a draw if it holds more than `min_share` of the steps: by default, any.
        """
        return self._count_labels(min_share)

    def plot_num_states(self) -> "Figure":
        """Plot `num_states`, both of all occupied states and of those with over 1% of the steps."""
        from latentzoo.plots import counts

        return counts.num_labels(self)

    def _note(self) -> str:
        if (full := self.num_states().get(self.model.size, 0)) < 0.05:
            return super()._note()
        own = f"Every state is occupied in {full:.0%} of draws, so try a larger max_states."
        return f"{super()._note()} {own}".strip()


@dataclass(frozen=True, repr=False)
class HDPHMM(StateModel[HDPHMMFit]):
    """The sticky HDP-HMM in its weak limit (Fox, Sudderth, Jordan and Willsky, 2011).

    With L for `max_states`, for each state k and each step t of each sequence::

        base_weights  ~ Dirichlet(gamma / L, ..., gamma / L)
        initial       ~ Dirichlet(alpha * base_weights)
        transition[k] ~ Dirichlet(alpha * base_weights + sticky at k)
        state[0]      ~ Categorical(initial)
        state[t]      ~ Categorical(transition[state[t - 1]])
        value[t]      ~ emission(state[t])

    ``occupancy[k]`` is state k's share of the steps, and ``num_states`` counts those with any.

    Parameters
    ----------
    max_states : int
        Choose more than the data need. States that they do not need stay empty.
    emission
        As for `HMM`.
    alpha, gamma, sticky : float

    Examples
    --------
    >>> counts = [2, 1, 3, 2, 1, 2, 40, 44, 39, 42, 38, 41] * 10
    >>> fit = HDPHMM(6, "poisson").fit(counts, Gibbs(draws=200, warmup=200, chains=2), seed=0)
    >>> int(fit.num_states(min_share=0.05).idxmax())
    2
    """

    max_states: int = 20
    emission: Any = "gaussian"
    _: KW_ONLY
    alpha: float = 1.0
    gamma: float = 1.0
    sticky: float = 10.0
    states: Any = None
    anchored: tuple[int, ...] = dataclasses.field(default=(), repr=False)

    fit_type: ClassVar[type] = HDPHMMFit
    stop: ClassVar[bool] = False

    def __post_init__(self) -> None:
        settle(
            self, max_states=whole_number("max_states", self.max_states, least=2, most=MAX_STATES)
        )
        for name, least in (("alpha", 1e-8), ("gamma", 1e-8), ("sticky", 0)):
            settle(self, **{name: positive(name, getattr(self, name), least).item()})
        settle(self, emission=as_emission(self.emission), **self._checked_names())

    @property
    def size(self) -> int:
        """The number of states."""
        return self.max_states

    def expected_states(self, values: np.ndarray) -> int:
        """Return the number of well-separated groups in the data, whatever `max_states` is."""
        return max(2, *map(num_groups, values.T)) if not self.emission.discrete else 2

    @cached_property
    def dynamics(self) -> SharedRows:
        """The Markov chain and its priors. Blocked Gibbs asks it to `draw` them."""
        return SharedRows(self.size, self.alpha, self.gamma, self.sticky)

    def simulate(
        self,
        num_steps: Any,
        *,
        num_sequences: int | None = None,
        num_features: int | None = None,
        num_symbols: int | None = None,
        seed: int | None = None,
    ) -> Simulation:
        """Draw parameters from their priors, and sequences from them; see `HMM.simulate`."""
        sizes = {"feature": num_features, "symbol": num_symbols}
        simulation = self._simulate(sequence_lengths(num_steps, num_sequences), sizes, seed)
        visits = np.bincount(simulation.latents["states"], minlength=self.size)
        for name, value in _occupancy(visits).items():
            simulation.params[name].values = value
        return simulation

    # Declarations

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function, with the states summed out."""
        import numpyro
        from numpyro.distributions import Dirichlet

        from latentzoo.models.sequences.shared.numpyro_hmm import HiddenMarkov, over_features

        model, seen = self._for_declaring(data)
        known: Any = {
            "lengths": np.diff(seen.steps.offsets),
            "states": seen.known,
            "validate_args": False,
        }

        def hdp_hmm(observations: Any = seen.modelled) -> dict[str, Any]:
            weights = numpyro.sample("base_weights", Dirichlet(self.dynamics.top))
            prior = self.alpha * weights + self.dynamics.extra + _FLOOR
            initial = numpyro.sample("initial", Dirichlet(prior[-1]))
            transition = numpyro.sample("transition", Dirichlet(prior[:-1]).to_event())
            emission = over_features(model.emission.to_numpyro(self.size, seen.each))
            chain = HiddenMarkov(initial, transition, emission, **known)
            numpyro.sample("observations", chain, obs=observations)
            return {"base_weights": weights, "transition": transition, "emission": emission}

        return hdp_hmm

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the states summed out."""
        import pymc as pm

        from latentzoo.inference.backends.pymc_dirichlet import dirichlet
        from latentzoo.models.sequences.shared.pymc_hmm import HiddenMarkov

        model, seen = self._for_declaring(data)
        known = {
            "lengths": np.diff(seen.steps.offsets),
            "states": seen.known,
            "validate_args": False,
        }
        with pm.Model() as hdp_hmm:
            prior = self.alpha * dirichlet("base_weights", self.dynamics.top) + self.dynamics.extra
            chain = dirichlet("initial", prior[-1]), dirichlet("transition", prior[:-1])
            emission = model.emission.to_pymc(self.size, seen.each)
            HiddenMarkov("observations", *chain, emission, **known, observed=seen.modelled)
        return hdp_hmm

    def derive(self, data: Sequences, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Draw the states, which the declarations sum out, to count their visits."""
        seen, visits = self.observe(data), []
        for params in (row(draws, i) for i in range(len(draws["initial"]))):
            key = int(rng.integers(2**63))
            states = seen.steps.path(self.dynamics.links(params), seen.table(params), key)[1]
            visits.append(np.bincount(states, minlength=self.size))
        return self.shapes.shown(draws | _occupancy(np.array(visits)))

    def first_values(
        self, data: Sequences, init: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        """Start at random."""
        if init is not None:
            raise ValueError("for an HDP-HMM, init applies only to Gibbs")
        return {}

    # Engines and labels

    @property
    def lacks(self) -> tuple[type, ...]:
        """EM would use every state."""
        return (EM, *super().lacks)

    def default_engine(self, data: Sequences) -> Engine:
        """Return `Gibbs`, with a warm-up long enough for the spare states to empty."""
        return Gibbs(warmup=2000)

    def with_params(self, **params: Any) -> Any:
        """Raise a ValueError: with its parameters given, this model is an `HMM`."""
        raise ValueError("with its parameters given this is an HMM; use HMM.with_params")

    def signature(self, params: Arrays) -> np.ndarray:
        """An empty state's emission is a draw from the prior, so it counts for little."""
        own = self.emission.signature(params)
        shares = params.get("occupancy", 1 / own.shape[-2]) + 0.01 * params.get("base_weights", 0)
        own = np.concatenate([own, np.ones_like(own[..., :1])], axis=-1)
        return own * np.sqrt(np.broadcast_to(shares, own.shape[:-1]))[..., None]

    @cached_property
    def labels(self) -> Labels:
        """States are numbered from the most visited down."""
        return dataclasses.replace(
            super().labels, sort_key=lambda values: -values["occupancy"], shares="occupancy"
        )

    # Validation

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """Return summaries in which each state counts by its occupancy."""
        shares, moves = draws["occupancy"], draws["transition"]
        staying = moves.where(moves["state"] == moves["next_state"]).sum("next_state")
        each = {name: draws[name] for name in self.emission.variables} | {"staying": staying}
        each |= {name: draws[name] for name in ("occupancy", "base_weights", "initial")}
        weighted = {f"{name}_weighted": (shares * x).sum("state") for name, x in each.items()}
        return xr.Dataset(weighted | {"num_states": draws["num_states"]})

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a problem with data so weak that NUTS can move between numbers of states."""
        emission = self.emission.for_checking(tiny=True)
        model = self._replace(
            max_states=3, emission=emission, alpha=4, gamma=4.5, sticky=3, states=None, anchored=()
        )
        return model, model.simulate([3, 2] if tiny else [12, 8], seed=seed)
