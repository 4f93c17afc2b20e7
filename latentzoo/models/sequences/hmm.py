"""The hidden Markov model."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from latentzoo.data import Sequences
from latentzoo.data.checks import check_choice, sequence_lengths, settle, whole_number
from latentzoo.inference.engines import Direct, Engine, Gibbs
from latentzoo.inference.protocols import Arrays, Sampler, sizes
from latentzoo.inference.runtime.limits import refuse_many_draws
from latentzoo.models.base import Simulation
from latentzoo.models.dirichlet import dirichlet_draws
from latentzoo.models.priors import positive
from latentzoo.models.sequences.emissions import Categorical, as_emission
from latentzoo.models.sequences.shared import graphs, textbook
from latentzoo.models.sequences.shared.dynamics import Markov
from latentzoo.models.sequences.shared.model import MAX_STATES, StateModel
from latentzoo.models.sequences.shared.samplers import CollapsedSampler
from latentzoo.models.sequences.shared.sequence_fit import SequenceFit
from latentzoo.models.sequences.shared.simplex import Simplex, as_prior


@dataclass(frozen=True, repr=False)
class HMM(StateModel[SequenceFit]):
    """A hidden Markov model (Rabiner, 1989).

    For each state k, and each step t of each sequence::

        initial       ~ Dirichlet(initial_prior)
        transition[k] ~ Dirichlet(transition_prior[k] + sticky at k)
        state[0]      ~ Categorical(initial)
        state[t]      ~ Categorical(transition[state[t - 1]])
        value[t]      ~ emission(state[t])

    Parameters
    ----------
    num_states : int
    emission : {"gaussian", "poisson", "categorical", "multinomial"} or Emission
        An object, such as ``Gaussian(covariance="tied")``, sets options and priors.
    initial_prior, transition_prior : float or array
        Dirichlet concentrations. A zero, or False, is a structural zero under every engine.
    sticky : float
        Added to the concentration of staying in a state, where that is allowed.
    stationary : bool
        Start each sequence from the chain's stationary distribution.
    stop : bool
        Model where sequences end. Each row of ``transition`` then sums to 1 with its entry of
        ``stop``, and an array for `transition_prior` has a last column for stopping.
    states : list, optional
        Names for the states. Known states that are not numbers from 0 name them too.

    Examples
    --------
    >>> counts = [2, 1, 3, 2, 20, 24, 19, 22, 1, 2]
    >>> fit = HMM(2, "poisson").fit(counts, seed=0)
    >>> fit.decode(counts)
    array([0, 0, 0, 0, 1, 1, 1, 1, 0, 0])
    """

    num_states: int
    emission: Any = "gaussian"
    _: KW_ONLY
    initial_prior: Any = 1.0
    transition_prior: Any = 1.0
    sticky: float = 0.0
    stationary: bool = False
    stop: bool = False
    states: Any = None
    anchored: tuple[int, ...] = dataclasses.field(default=(), repr=False)

    fit_type: ClassVar[type] = SequenceFit

    def __post_init__(self) -> None:
        size = whole_number("num_states", self.num_states, most=MAX_STATES)
        for name in ("stationary", "stop"):
            check_choice(name, getattr(self, name), (False, True))
        settle(self, num_states=size, stationary=bool(self.stationary), stop=bool(self.stop))
        shape = size, size + self.stop
        settle(
            self,
            emission=as_emission(self.emission),
            initial_prior=as_prior("initial_prior", self.initial_prior, (size,)),
            transition_prior=as_prior("transition_prior", self.transition_prior, shape),
            sticky=positive("sticky", self.sticky, least=0).item(),
            **self._checked_names(),
        )
        if self.stationary and (self.stop or self.initial_prior != 1):
            raise ValueError("a stationary start allows neither a stop state nor an initial_prior")
        if self.stationary and len(graphs.closed_classes(self.dynamics.moves.allowed)) > 1:
            raise ValueError(
                "transition_prior has several closed classes, so no one stationary start"
            )

    @property
    def size(self) -> int:
        """The number of states."""
        return self.num_states

    @cached_property
    def dynamics(self) -> Markov:
        """The Markov chain and its priors."""
        moves = np.full((self.size, self.size + self.stop), self.transition_prior)
        moves += self.sticky * np.eye(*moves.shape) * (moves > 0)
        return Markov(None if self.stationary else np.full(self.size, self.initial_prior), moves)

    def simulate(
        self,
        num_steps: Any = None,
        *,
        num_sequences: int | None = None,
        num_features: int | None = None,
        num_symbols: int | None = None,
        seed: int | None = None,
    ) -> Simulation:
        """Draw parameters from their priors, and sequences from them.

        `num_steps` is one length, or one for each sequence; with a stop state, leave it out.
        `num_features` or `num_symbols` applies if the emission does not say.
        """
        lengths = sequence_lengths(num_steps, num_sequences, self.stop)
        return self._simulate(lengths, {"feature": num_features, "symbol": num_symbols}, seed)

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function, with the states summed out.

        Call it with ``observations=None`` to sample them instead of observing them.
        """
        import jax.numpy as jnp
        import numpyro

        from latentzoo.models.sequences.shared.numpyro_hmm import HiddenMarkov, over_features

        model, seen = self._for_declaring(data)
        lengths = np.diff(seen.steps.offsets)

        def hmm(observations: Any = seen.modelled) -> dict[str, Any]:
            chain = model.dynamics.declare(jnp, Simplex.in_numpyro, numpyro.deterministic)
            emission = over_features(model.emission.to_numpyro(self.size, seen.each))
            likelihood = HiddenMarkov(
                **chain, emission=emission, lengths=lengths, states=seen.known, validate_args=False
            )
            numpyro.sample("observations", likelihood, obs=observations)
            return {**chain, "emission": emission}

        return hmm

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the states summed out."""
        import pymc as pm
        import pytensor.tensor as pt

        from latentzoo.models.sequences.shared.pymc_hmm import HiddenMarkov

        model, seen = self._for_declaring(data)
        known = {
            "lengths": np.diff(seen.steps.offsets),
            "states": seen.known,
            "validate_args": False,
        }
        with pm.Model() as hmm:
            chain = model.dynamics.declare(pt, Simplex.in_pymc, pm.Deterministic)
            emission = model.emission.to_pymc(self.size, seen.each)
            HiddenMarkov(
                "observations", **chain, emission=emission, **known, observed=seen.modelled
            )
        return hmm

    def gibbs_sampler(self, data: Sequences, method: str | None, init: Arrays | None) -> Sampler:
        """Build the blocked sampler, or for categorical emissions the collapsed one."""
        check_choice("method", method, (None, "blocked", "collapsed"))
        if method != "collapsed":
            return super().gibbs_sampler(data, method, init)
        if not self._can_collapse:
            raise ValueError(
                "the collapsed sampler needs categorical emissions, a free start and no "
                "structural zeros among the transitions; use method='blocked'"
            )
        return CollapsedSampler(self, self.observe(data), init)

    @property
    def _is_conjugate(self) -> bool:
        return isinstance(self.emission, Categorical) and not self.stationary

    @property
    def _can_collapse(self) -> bool:
        # Changing one state at a time, it could not always get from one allowed path to another.
        return self._is_conjugate and bool(self.dynamics.moves.allowed[:, : self.size].all())

    @property
    def lacks(self) -> tuple[type, ...]:
        """The engines that this emission family and start do not allow."""
        return super().lacks + (Direct,) * (not self._is_conjugate)

    def default_engine(self, data: Sequences) -> Engine:
        """A tagger has `Direct`, whose prior smooths the counts."""
        known = self._known(data)
        if not (
            self._is_conjugate and self.emission.open and known is not None and known.min() >= 0
        ):
            return super().default_engine(data)
        return Direct(draws=min(Direct.draws, max(1, 2**22 // sum(sizes(self, data).values()))))

    def posterior(
        self, data: Sequences, draws: int, rng: np.random.Generator
    ) -> tuple[Arrays, Arrays]:
        """With every state known, return draws from the Dirichlet posterior, and its means."""
        if (seen := self.observe(data)).known is None or seen.known.min() < 0:
            raise ValueError("Direct() needs every state to be known; use Gibbs()")
        refuse_many_draws(sum(sizes(self, data).values()), draws)
        emitted = seen.labelled_symbols(len(self.emission.symbols)) + self.emission.concentration
        tallies = self.dynamics.tallies(seen.steps.path_counts(seen.known, linked=True)[1])
        shapes = [p.concentration + n for p, n in zip(self.dynamics.priors, tallies, strict=True)]
        if any(n[~p.allowed].any() for p, n in zip(self.dynamics.priors, tallies, strict=True)):
            raise ValueError("the known states make a move that the prior rules out")

        def params(rows: Callable[[np.ndarray], np.ndarray]) -> Arrays:
            return self.dynamics.unpack(np, list(map(rows, shapes))) | {
                "symbol_probs": rows(emitted)
            }

        drawn = params(lambda x: dirichlet_draws(rng, x, draws))
        return drawn, params(lambda x: x / x.sum(axis=-1, keepdims=True))

    @property
    def skipped_checks(self) -> tuple[str, ...]:
        """With a stop state, new data given the states could not change their lengths."""
        return ("geweke",) * self.stop

    def latents(self, data: Sequences) -> tuple[str, int, int] | None:
        """Each step has a state. They can be enumerated if the emissions are categorical."""
        return ("states", data.num_steps, self.size) if self._is_conjugate else None

    def collapsed_log_joint(self, data: Sequences, state: Arrays) -> float:
        """Return the log probability of a categorical HMM's symbols and states."""
        return textbook.collapsed_log_joint(self, self.observe(data), state["states"])

    def checking_engines(self) -> dict[str, Any]:
        """Return the engines for unknown states, with both samplers if both apply."""
        engines = {name: x for name, x in super().checking_engines().items() if name != "Direct"}
        if not self._can_collapse:
            return engines
        return {
            "Gibbs": engines["Gibbs"],
            "Gibbs collapsed": Gibbs(thin=50, method="collapsed"),
        } | engines

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem with this kind of emission and start, mild enough for NUTS."""
        moves = [[2, 2, 6], [2, 2, 6]] if tiny and self.stop else 2
        options: Any = {"stationary": self.stationary, "stop": self.stop, "transition_prior": moves}
        model = type(self)(2, self.emission.for_checking(tiny), sticky=2 if tiny else 12, **options)
        if self.stop:
            return model, model.simulate(num_sequences=3 if tiny else 20, seed=seed)
        return model, model.simulate([4, 2] if tiny else [40] * 4, seed=seed)
