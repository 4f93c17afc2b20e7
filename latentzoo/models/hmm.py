"""The hidden Markov model."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from latentzoo.data import Sequences
from latentzoo.data.checks import check_choice, sequence_lengths, settle, whole_number
from latentzoo.inference.protocols import Arrays, Sampler
from latentzoo.models.base import Simulation
from latentzoo.models.emissions import Categorical, as_emission
from latentzoo.models.priors import positive
from latentzoo.models.simplex import Simplex, as_prior
from latentzoo.models.states import graphs
from latentzoo.models.states.dynamics import Markov
from latentzoo.models.states.model import MAX_STATES, StateModel
from latentzoo.models.states.samplers import CollapsedSampler
from latentzoo.models.states.sequence_fit import SequenceFit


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

        from latentzoo.models.states.numpyro_hmm import HiddenMarkov, over_features

        model, seen = self._for_declaring(data)
        lengths = np.diff(seen.steps.offsets)

        def hmm(observations: Any = seen.each) -> dict[str, Any]:
            chain = model.dynamics.declare(jnp, Simplex.in_numpyro, numpyro.deterministic)
            emission = over_features(model.emission.to_numpyro(self.size, seen.each))
            likelihood = HiddenMarkov(
                **chain, emission=emission, lengths=lengths, states=seen.known
            )
            numpyro.sample("observations", likelihood, obs=observations)
            return {**chain, "emission": emission}

        return hmm

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the states summed out."""
        import pymc as pm
        import pytensor.tensor as pt

        from latentzoo.models.states.pymc_hmm import HiddenMarkov

        model, seen = self._for_declaring(data)
        known = {"lengths": np.diff(seen.steps.offsets), "states": seen.known}
        with pm.Model() as hmm:
            chain = model.dynamics.declare(pt, Simplex.in_pymc, pm.Deterministic)
            emission = model.emission.to_pymc(self.size, seen.each)
            HiddenMarkov("observations", **chain, emission=emission, **known, observed=seen.each)
        return hmm

    def gibbs_sampler(self, data: Sequences, method: str | None, init: Arrays | None) -> Sampler:
        """Build the blocked sampler, or for categorical emissions the collapsed one."""
        check_choice("method", method, (None, "blocked", "collapsed"))
        if method != "collapsed":
            return super().gibbs_sampler(data, method, init)
        # Changing one state at a time, it could not always get from one allowed path to another.
        dense = self.dynamics.moves.allowed[:, : self.size].all()
        if not isinstance(self.emission, Categorical) or self.stationary or not dense:
            raise ValueError(
                "the collapsed sampler needs categorical emissions, a free start and no "
                "structural zeros among the transitions; use method='blocked'"
            )
        return CollapsedSampler(self, self.observe(data), init)

    def checking_case(self, seed: int) -> tuple["HMM", Simulation]:
        """Return a small problem with this kind of emission and start, mild enough for NUTS."""
        model = HMM(
            2,
            self.emission.for_checking(),
            transition_prior=2,
            sticky=12,
            stationary=self.stationary,
            stop=self.stop,
        )
        return model, model.simulate(
            None if self.stop else 40, num_sequences=20 if self.stop else 4, seed=seed
        )
