"""EM for a model of hidden states, and the starting points that every engine uses."""

from functools import cached_property
from typing import Any

import numpy as np

from latentzoo.inference.protocols import Arrays
from latentzoo.inference.runtime import restarts
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Counts
from latentzoo.models.sequences.emissions import Emission
from latentzoo.models.sequences.emissions.clusters import ordinary_range
from latentzoo.models.sequences.shared.dynamics import Dynamics
from latentzoo.models.sequences.shared.observations import Observations

_SAMPLE = 2048  # steps that a start is guessed from, and 32 more for each state
_MAJOR = 0.25  # a value with this share of the data, such as a dry day's zero, is a state indeed
_BRIEF_CELLS = 2**14  # with fewer, an iteration is mostly Python


class BaumWelch:
    """The E-step is forward-backward; the dynamics and the emission each take their own M-step."""

    ignores_prior = False  # whether the caller chose a prior, but asked for maximum likelihood

    def __init__(
        self, dynamics: Dynamics, observations: Observations, map: bool, init: Arrays | None
    ) -> None:
        self._dynamics, self._data, self._map, self._init = dynamics, observations, map, init or {}
        self._emission, known = observations.emission, observations.known
        self._fit_emission = self._emission.mode if map else self._emission.estimate
        self.num_observations = observations.num_seen
        self.is_brief = observations.each.size * observations.steps.num_states < _BRIEF_CELLS
        self.has_local_optima = observations.steps.num_states > 1 and bool(
            known is None or (known < 0).any()
        )

    def start(self, rng: np.random.Generator, number: int) -> Arrays:
        """Even restarts group the steps by value. Odd ones give each state a stretch of time."""
        steps, by_time = self._data.steps, self._dynamics.linked and number % 2 == 1
        stay = 1 - 10 ** rng.uniform(-3, -0.5) if by_time else rng.uniform(0, 0.9)
        params = self._dynamics.start(
            stay if not self._init else 0.5, (len(steps.offsets) - 1) / steps.count
        )
        if not self._emission.variables.keys() <= self._init.keys():
            weights = self._guess(rng, by_time)
            params |= self._fit_emission(self._data.values, weights, None)
            has_zeros = not all(prior.allowed.all() for prior in self._dynamics.priors)
            if has_zeros and self._dynamics.linked and self._data.known is None:
                order = self._fitting_order(params, rng)
                params |= self._fit_emission(self._data.values, weights[order], None)
        return params | self._init

    def _guess(self, rng: np.random.Generator, by_time: bool) -> np.ndarray:
        data, size = self._data, self._data.steps.num_states
        seen = data.seen_steps()
        weights = np.zeros((size, data.steps.num_rows))
        if by_time:
            length = max(2, int(len(seen) / size * 10 ** rng.uniform(-1, 0)))
            for row, first in zip(
                weights, np.sort(rng.integers(len(seen), size=size)), strict=True
            ):
                np.add.at(row, data.rows_of(seen[max(0, first - length) : first + length]), 1)
        else:
            most = _SAMPLE + 32 * size
            picked = rng.choice(seen, most, replace=False) if len(seen) > most else seen
            shares = self._emission.guess(data.each[picked], size, rng)
            np.add.at(weights.T, data.rows_of(picked), shares.T)
        if data.known is not None:
            labelled = seen[data.known[seen] >= 0]
            weights[:, labelled] = weights[np.unique(data.known[labelled])] = 0
            weights[data.known[labelled], labelled] = 1
        # A little of everything, so that no state starts with no spread or an impossible value.
        blur = (0.2 if by_time else 0.002) * weights.sum(axis=1, keepdims=True) + 0.01
        return weights + blur * self._everything

    @cached_property
    def _everything(self) -> np.ndarray:
        """Each row's share of the data, without outliers that would make every state alike."""
        data = self._data
        seen = data.seen_steps()
        if not self._emission.discrete:
            low, high = ordinary_range(data.each[seen[:: -(-len(seen) // _SAMPLE)]])
            ordinary = seen[~((data.each < low) | (data.each > high)).any(axis=1)[seen]]
            seen = ordinary if len(ordinary) else seen
        return np.bincount(data.rows_of(seen), minlength=data.steps.num_rows) / len(seen)

    def _fitting_order(self, params: Arrays, rng: np.random.Generator) -> np.ndarray:
        """Assign guessed emissions to states so that the data move the way the zeros allow."""
        from scipy.optimize import quadratic_assignment  # slow to import

        size = self._data.steps.num_states
        anywhere = Weights.of(Links(np.zeros(size), 3 * np.eye(size), np.zeros(size)))
        counts = self._data.steps.expected_counts(anywhere, self._data.table(params)).links
        # One more node, matched to itself, stands for the start.
        allowed, taken = np.zeros((2, size + 1, size + 1))
        allowed[:, :-1] = np.vstack([params["transition"], params["initial"]]) > 0
        taken[:, :-1] = np.vstack([counts.transition * (1 - np.eye(size)), counts.initial])
        options = {
            "maximize": True,
            "partial_match": [[size, size]],
            "P0": "randomized",
            "rng": rng,
        }
        tries = (quadratic_assignment(allowed, taken, options=options) for _ in range(5))
        return max(tries, key=lambda found: found.fun).col_ind[:-1]

    def _log_prior(self, params: Arrays) -> float:
        return (
            self._dynamics.log_prior(params) + self._emission.log_prior(params) if self._map else 0
        )

    def expect(self, params: Arrays) -> tuple[float, Counts]:
        """Return the objective at these parameters, and the expected counts."""
        links, table = self._dynamics.links(params), self._data.table(params)
        counts = self._data.steps.expected_counts(links, table)
        return counts.log_likelihood + self._log_prior(params), counts

    def objective(self, params: Arrays) -> float:
        """Return the objective alone."""
        links, table = self._dynamics.links(params), self._data.table(params)
        return self._data.steps.log_likelihood(links, table) + self._log_prior(params)

    def discount(self, params: Arrays, height: float) -> float:
        """Return the objective without what it owes to states that have collapsed inside others.

        Ties or chance let such a state outbid any sound solution, so it is judged as if wide.
        """
        if not self._emission.collapsed(params).any():
            return height
        held = self._data.without_gaps(self.expect(params)[1].weights).sum(axis=1)
        wider = self._emission.uncollapsed(params, held < _MAJOR * self.num_observations)
        return min(height, self.objective(params | wider))

    def maximise(self, params: Arrays, counts: Any) -> Arrays:
        """Return parameters whose objective is no lower."""
        weights = self._data.without_gaps(counts.weights)
        emission = self._fit_emission(self._data.values, weights, params)
        return self._dynamics.estimate(counts.links, params, self._map) | emission


def has_mode(dynamics: Dynamics, emission: Emission) -> bool:
    """Tell whether the posterior density has a maximum that EM can find."""
    return emission.has_mode and all(prior.has_mode for prior in dynamics.priors)


def settled_start(
    dynamics: Dynamics, observations: Observations, init: Arrays | None, rng: np.random.Generator
) -> Arrays:
    """Return where a chain or VI begins: at `init`, or after the best of a few short runs of EM.

    From a random point they would often stay in a mode of negligible mass.
    """
    # The prior keeps a state from collapsing onto one value, where a maximum exists to be found.
    climber = BaumWelch(dynamics, observations, has_mode(dynamics, observations.emission), init)
    if init is not None:
        return climber.start(rng, 0)
    gain, tries = 1e-6 * climber.num_observations, 6 if climber.has_local_optima else 1
    runs = [
        restarts.advance(climber, restarts.begin(climber, rng, n), 20, gain) for n in range(tries)
    ]
    best = max(runs, key=lambda run: restarts.standing(climber, run)).params
    return restarts.advance(climber, restarts.Run(best, [], best), 100, gain).params
