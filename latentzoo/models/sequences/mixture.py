"""The Gaussian mixture."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, InitVar, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from latentzoo.data import Sequences, Table
from latentzoo.data.checks import settle, whole_number
from latentzoo.models.base import Simulation
from latentzoo.models.sequences.emissions import Gaussian
from latentzoo.models.sequences.shared.dynamics import Independent
from latentzoo.models.sequences.shared.fit import MAX_DRAWS, StateFit
from latentzoo.models.sequences.shared.model import MAX_STATES, StateModel
from latentzoo.models.sequences.shared.simplex import Simplex, as_prior


class MixtureFit(StateFit):
    """A fitted mixture. Results are arrays, or for pandas input keep its index."""

    def predict(self, data: Any = None) -> Any:
        """Return each row's most probable component under `params`."""
        return self._best_states(data, None)

    def predict_proba(self, data: Any = None, *, max_draws: int = MAX_DRAWS) -> Any:
        """Return each row's probability of each component."""
        return self._state_probabilities(data, None, "smoothed", max_draws)

    def sample(self, num_rows: int, *, seed: int | None = None) -> Simulation:
        """Draw rows from `params`."""
        return self._sample([whole_number("num_rows", num_rows)], seed)


@dataclass(frozen=True, repr=False)
class GaussianMixture(StateModel[MixtureFit]):
    """A mixture of normal distributions.

    For each row i::

        weights      ~ Dirichlet(weight_prior)
        component[i] ~ Categorical(weights)
        value[i]     ~ Normal(means[component[i]], covariances[component[i]])

    Parameters
    ----------
    num_components : int
    covariance : {"full", "tied", "diagonal", "spherical"}, optional
        Short for ``emission=Gaussian(covariance=...)``.
    emission : Gaussian
        Sets the priors of the means and covariances.
    weight_prior : float or array
    states : list, optional
        Names for the components.

    Examples
    --------
    >>> fit = GaussianMixture(2).fit([1.0, 1.2, 0.8, 9.0, 9.4, 8.6], seed=0)
    >>> fit.params["means"].values.round(2), fit.predict([2, 8])
    (array([1., 9.]), array([0, 1]))
    """

    num_components: int
    _: KW_ONLY
    covariance: InitVar[str | None] = None
    emission: Any = Gaussian()  # noqa: RUF009
    weight_prior: Any = 1.0
    states: Any = None
    anchored: tuple[int, ...] = dataclasses.field(default=(), repr=False)

    data_type: ClassVar[type[Sequences]] = Table
    fit_type: ClassVar[type] = MixtureFit
    label: ClassVar[str] = "component"

    def __post_init__(self, covariance: str | None) -> None:
        size = whole_number("num_components", self.num_components, most=MAX_STATES)
        if not isinstance(self.emission, Gaussian):
            raise ValueError(f"emission must be a Gaussian, not {self.emission!r}")
        if covariance is not None:
            settle(self, emission=dataclasses.replace(self.emission, covariance=covariance))
        weight_prior = as_prior("weight_prior", self.weight_prior, (size,))
        settle(self, num_components=size, weight_prior=weight_prior, **self._checked_names())

    @property
    def size(self) -> int:
        """The number of components."""
        return self.num_components

    @cached_property
    def dynamics(self) -> Independent:
        """The weights and their prior."""
        return Independent(np.full(self.size, self.weight_prior))

    def simulate(
        self, num_rows: int, *, num_features: int | None = None, seed: int | None = None
    ) -> Simulation:
        """Draw parameters from their priors, and rows from them."""
        return self._simulate([whole_number("num_rows", num_rows)], {"feature": num_features}, seed)

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function, with the components summed out.

        Call it with ``observations=None`` to sample them instead of observing them.
        """
        import numpyro

        from latentzoo.models.sequences.shared.numpyro_hmm import HiddenMarkov, over_features

        model, seen = self._for_declaring(data)
        singles = np.ones(len(seen.each), int)

        def mixture(observations: Any = seen.modelled) -> dict[str, Any]:
            weights = Simplex.in_numpyro(*model.dynamics.priors)
            emission = over_features(model.emission.to_numpyro(self.size, seen.each))
            likelihood = HiddenMarkov(
                weights, None, emission, singles, states=seen.known, validate_args=False
            )
            numpyro.sample("observations", likelihood, obs=observations)
            return {"weights": weights, "emission": emission}

        return mixture

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the components summed out."""
        import pymc as pm

        from latentzoo.models.sequences.shared.pymc_hmm import HiddenMarkov

        model, seen = self._for_declaring(data)
        known = {
            "lengths": np.ones(len(seen.each), int),
            "states": seen.known,
            "validate_args": False,
        }
        with pm.Model() as mixture:
            weights = Simplex.in_pymc(*model.dynamics.priors)
            emission = model.emission.to_pymc(self.size, seen.each)
            HiddenMarkov("observations", weights, None, emission, **known, observed=seen.modelled)
        return mixture

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem with this model's kind of covariances, mild enough for NUTS."""
        model = type(self)(2, emission=self.emission.for_checking(tiny), weight_prior=5)
        return model, model.simulate(5 if tiny else 120, seed=seed)
