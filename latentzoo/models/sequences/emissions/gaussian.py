"""Real numbers and vectors."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import multigammaln

from latentzoo.data.checks import check_choice, settle
from latentzoo.inference.protocols import Arrays
from latentzoo.models.priors import positive
from latentzoo.models.sequences.emissions import collapse, moments, scales
from latentzoo.models.sequences.emissions.base import Emission
from latentzoo.models.sequences.emissions.moments import Moments

_DIMS = {
    "spherical": ("state",),
    "diagonal": ("state", "feature"),
    "full": ("state", "feature", "other_feature"),
    "tied": ("feature", "other_feature"),
}
_POOLED = {"tied": 0, "spherical": 1}  # the axis along which one covariance is shared
_MOST_JOINT_DEVIATIONS = 1e7  # its square nearly uses up the digits of float64
PER_FEATURE = ("centre", "spread", "variance", "floor")


def _transposed(matrices: Any) -> Any:
    return matrices.swapaxes(-1, -2)


@dataclass(frozen=True, kw_only=True, repr=False)
class Gaussian(Emission):
    """Real values: ``value ~ Normal(means[state], covariances[state])``.

    With d features, and independently::

        means[state, j] ~ Normal(centre[j], spread[j] ** 2)
        covariances     ~ InverseWishart(strength + d - 1, strength * diag(variance))

    So each variance is scaled inverse chi-squared with `strength` degrees of freedom, as it also is
    when the covariances are diagonal or spherical.

    Parameters
    ----------
    covariance : {"full", "tied", "diagonal", "spherical"}
        A matrix for each state, one matrix for all, a variance for each state and feature, or a
        variance for each state.
    centre, spread, variance : float or array, optional
        By default the data's mean; the first of 1.5, 3, 6 ... standard deviations that reaches
        every value; and 3% of their variance over ``num_states ** (2 / d)``, or if less, a tenth of
        the variance within well-separated groups. For rounded data `variance` is large enough to
        hold a state of tied values at about the `floor`. When simulating, 0, 5 and 1.
    strength : float
    floor : float or array, optional
        The least variance that maximum likelihood may find. For data rounded to steps of h it is
        by default ``h ** 2 / (2 * pi)``, at which no value is more likely than certain. It is at
        least 1e-8 of the variance within such groups.
    """

    covariance: str = "full"
    centre: Any = None
    spread: Any = None
    variance: Any = None
    strength: float = 3.0
    floor: Any = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("covariance", self.covariance, _DIMS)
        settle(self, strength=positive("strength", self.strength).item())
        for name in PER_FEATURE:
            if (value := getattr(self, name)) is None:
                continue
            array, least = np.asarray(value), -np.inf if name == "centre" else 0
            if array.dtype.kind not in "iuf" or not ((least < array) & (array < np.inf)).all():
                raise ValueError(f"{name} must be finite{' and positive' * (not least)}: {value!r}")
            if array.ndim > 1 or (self.features and array.size not in (1, len(self.features))):
                raise ValueError(f"{name} must be one number, or one for each feature")
            numbers = array.astype(float).ravel().tolist()
            settle(self, **{name: numbers[0] if array.size == 1 else tuple(numbers)})

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        return {"means": ("state", "feature"), "covariances": _DIMS[self.covariance]}

    @property
    def is_settled(self) -> bool:
        """Whether no prior is left open, as in a fit's own model."""
        return all(getattr(self, name) is not None for name in PER_FEATURE)

    @property
    def has_given_prior(self) -> bool:
        given = (self.centre, self.spread, self.variance) != (None,) * 3
        is_of_a_fit = self.is_settled and self.features is not None
        return (given or self.strength != Gaussian.strength) and not is_of_a_fit

    def with_priors(self, values: np.ndarray | None, num_states: int) -> Self:
        from latentzoo.models.sequences.emissions.redundant import (
            without_redundant,  # it is a subclass
        )

        if values is None:
            return self._with_scales(None, num_states)
        if (reduced := without_redundant(self, values)) is not self:
            return reduced.with_priors(values, num_states)  # type: ignore[return-value]
        return self._with_scales(values, num_states)

    def _with_scales(self, values: np.ndarray | None, num_states: int) -> Self:
        if self.is_settled:
            return self
        defaults: Any = 0, 5, 1, 1e-8
        if values is not None:
            is_pooled = self.covariance == "spherical" and values.shape[1] > 1
            each = []
            for j, column in enumerate(map(scales.seen_values, values.T)):
                if self.floor is None and num_states > 1 and not is_pooled:
                    scales.refuse_two_values(column, self.column_name(j))
                each.append(scales.scales_of(column, num_states, self.column_name(j)))
            centre, reach, variance, within, floor, ties = np.transpose(each)
            if self._is_joint:
                self._refuse_far_rows(values, reach > _MOST_JOINT_DEVIATIONS * np.sqrt(within))
            floor = floor if self.floor is None else np.array(self.floor)
            share = 0.03 * variance / num_states ** (2 / len(centre))
            # A state that held all the ties and nothing else would have about the floor's variance.
            least = floor * (1 + ties / self.strength)
            defaults = centre, reach, np.maximum(np.minimum(share, 0.1 * within), least), floor
        pairs = zip(PER_FEATURE, defaults, strict=True)
        return dataclasses.replace(self, **{k: v for k, v in pairs if getattr(self, k) is None})

    def _refuse_far_rows(self, values: np.ndarray, has_far: np.ndarray) -> None:
        """Values far out in two columns make covariance matrices that rounding leaves singular."""
        if len(far := np.flatnonzero(has_far)) > 1:
            one, other = map(self.column_name, far[:2])
            extreme = values[np.nanargmax(abs(values[:, far[0]])), far[0]]
            raise ValueError(
                f"{one} and {other} hold values, such as {extreme:g}, millions of standard "
                "deviations from the others. If they stand for missing values, replace them with "
                "NaN; otherwise use covariance='diagonal'"
            )

    def for_sharing(self, values: np.ndarray) -> Self:
        centre, spread = self._each["centre"], self._each["spread"].copy()
        for j, column in enumerate(map(scales.seen_values, values.T)):
            if len(column) and abs(abs(column - centre[j]).max() / spread[j] - 1) < 1e-9:
                spread[j] = scales.coarse_reach(column) if np.ptp(column) else spread[j]
        return dataclasses.replace(self, spread=spread)

    def for_checking(self, tiny: bool = False) -> Self:
        priors: Any = {"centre": 0, "spread": 1 if tiny else 4, "variance": 1, "strength": 10}
        return type(self)(covariance=self.covariance, features=2, **priors)

    # Covariances are worked on as (group, feature) variances, or as (group, feature, feature)
    # matrices if features are correlated. Tied states are one group; spherical features are one.

    @cached_property
    def _is_joint(self) -> bool:
        return self.covariance in ("full", "tied") and len(self.features) > 1

    @cached_property
    def _each(self) -> Arrays:
        """The options that have a number for each feature, or for each group of features."""
        each = {name: np.full(len(self.features), getattr(self, name)) for name in PER_FEATURE}
        pooled = ("variance", "floor") if self.covariance == "spherical" else ()
        return each | {name: each[name].mean(keepdims=True) for name in pooled}

    def _grouped(self, covariances: np.ndarray) -> np.ndarray:
        if self.covariance == "spherical":
            return covariances[..., None]
        if self.covariance == "tied":
            covariances = covariances[..., None, :, :]
        return (
            covariances if self._is_joint or self.covariance == "diagonal" else covariances[..., 0]
        )

    def _params(self, means: np.ndarray, grouped: np.ndarray) -> Arrays:
        sizes = [len(means) if dim == "state" else means.shape[1] for dim in _DIMS[self.covariance]]
        return {"means": means, "covariances": grouped.reshape(sizes)}

    def _variances(self, params: Arrays) -> np.ndarray:
        grouped = self._grouped(params["covariances"])
        own = grouped.diagonal(0, -2, -1) if self._is_joint else grouped
        return own if own.shape == params["means"].shape else own + np.zeros(params["means"].shape)

    def _matrices(self, params: Arrays) -> np.ndarray:
        return params["covariances"] + np.zeros((len(params["means"]), 1, 1))

    def distribution(self, params: Arrays) -> Any:
        from scipy import stats  # slow to import

        return stats.norm(params["means"], np.sqrt(self._variances(params)))

    def log_density(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        if self._is_joint:
            matrices = self._grouped(params["covariances"])
            return moments.joint_log_density(params["means"], matrices, values)
        return moments.independent_log_density(params["means"], self._variances(params), values)

    def sample(
        self, params: Arrays, states: np.ndarray, rng: np.random.Generator, like: Any = None
    ) -> np.ndarray:
        noise = rng.standard_normal((len(states), len(self.features)))
        if self._is_joint:
            for state, root in enumerate(np.linalg.cholesky(self._matrices(params))):
                noise[states == state] @= root.T
        else:
            noise *= np.sqrt(self._variances(params))[states]
        return params["means"][states] + noise

    def _current(self, params: Arrays | None, num_states: int) -> Arrays:
        """Return the parameters, or if there are none yet, the middle of the prior."""
        if params is not None:
            return params
        one = np.diag(self._each["variance"]) if self._is_joint else self._each["variance"]
        grouped = np.array([one] * (1 if self.covariance == "tied" else num_states))
        return self._params(np.tile(self._each["centre"], (num_states, 1)), grouped)

    def _moments(self, values: Any, weights: Any, params: Arrays, rng: Any = None) -> Moments:
        if not self._is_joint:
            return moments.independent_moments(values, weights, self._each["centre"])
        matrices = self._grouped(params["covariances"])
        return moments.joint_moments(values, weights, params["means"], matrices, rng)

    def _pooled(self, seen: Moments, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's number of observations and its scatter about `means`."""
        number, shift = seen.number, seen.mean - means
        if self._is_joint:
            number = number[:, :1, None]
        squares = shift[:, :, None] * shift[:, None] if self._is_joint else shift**2
        parts = [number, seen.scatter, number * squares]
        if (axis := _POOLED.get(self.covariance)) is not None:
            parts = [part.sum(axis, keepdims=True) for part in parts]
        return parts[0], parts[1] + parts[2]

    def estimate(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        seen = self._moments(values, weights, self._current(params, len(weights)))
        number, scatter = self._pooled(seen, seen.mean)
        found, floor = scatter / np.maximum(number, 1e-290), self._each["floor"]
        if not self._is_joint:
            return self._params(seen.mean, np.maximum(found, floor))
        # Raising the eigenvalues gives the maximum under the floor, so EM still never falls.
        units = np.outer(np.sqrt(floor), np.sqrt(floor))
        sizes, axes = np.linalg.eigh(found / units)
        lift = (axes * np.maximum(1 - sizes, 0)[:, None]) @ _transposed(axes) * units
        return self._params(seen.mean, found + (lift + _transposed(lift)) / 2)

    def _update(self, values: Any, weights: Any, params: Arrays | None, rng: Any) -> Arrays:
        """Update the means and then the covariances: to a draw, or with no `rng` to the mode."""
        params = self._current(params, len(weights))
        seen = self._moments(values, weights, params, rng)
        centre, spread = self._each["centre"], self._each["spread"]
        noise = np.zeros(seen.mean.shape) if rng is None else rng.standard_normal(seen.mean.shape)
        offset = (seen.mean - centre) / spread
        if self._is_joint:
            scaled = self._matrices(params) / np.outer(spread, spread)
            precision = seen.number[:, :1, None] * np.linalg.inv(scaled)
            root = np.linalg.cholesky(precision + np.eye(len(spread)))
            white = noise[..., None] - np.linalg.solve(root, offset[..., None])
            shift = np.linalg.solve(_transposed(root), white)[..., 0]
        else:
            precision = seen.number * spread**2 / self._variances(params)
            shift = (np.sqrt(1 + precision) * noise - offset) / (1 + precision)
        means = seen.mean + spread * shift  # from `centre`, an outlier would cost every digit

        number, scatter = self._pooled(seen, means)
        freedom, prior = self.strength + number, self.strength * self._each["variance"]
        size = len(spread) if self._is_joint else 1
        scatter = scatter + (np.diag(prior) if self._is_joint else prior)
        if rng is None:
            return self._params(means, scatter / (freedom + 2 * size))
        if not self._is_joint:
            return self._params(means, scatter / rng.chisquare(freedom))
        diagonal = np.sqrt(rng.chisquare(freedom + np.arange(size))) * np.eye(size)
        bartlett = diagonal + np.tril(rng.standard_normal(scatter.shape), -1)
        root = np.linalg.cholesky(scatter) @ np.linalg.inv(bartlett)
        return self._params(means, root @ _transposed(root))

    def mode(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        return self._update(values, weights, params, None)

    def draw(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        params: Arrays | None,
        rng: np.random.Generator,
    ) -> Arrays:
        return self._update(values, weights, params, rng)

    def log_prior(self, params: Arrays) -> float:
        spread, scale = self._each["spread"], self.strength * self._each["variance"]
        standard = (params["means"] - self._each["centre"]) / spread
        total = -(0.5 * standard**2 + np.log(np.sqrt(2 * np.pi) * spread)).sum()
        grouped, size = self._grouped(params["covariances"]), len(spread) if self._is_joint else 1
        if self._is_joint:
            log_sizes, inverse = (
                np.linalg.slogdet(grouped)[1],
                np.linalg.inv(grouped).diagonal(0, 1, 2),
            )
        else:
            log_sizes, inverse = np.log(grouped), 1 / grouped
        half = (self.strength + size - 1) / 2
        total += (half * np.log(scale / 2) - 0.5 * scale * inverse).sum()
        log_gamma = multigammaln(half, size) if self._is_joint else math.lgamma(half)
        return float(total - ((half + (size + 1) / 2) * log_sizes + log_gamma).sum())

    # The declarations sample in units of the prior's standard deviation, so that step sizes mean
    # the same whatever the data's units. A covariance's root is the inverse of Bartlett's triangle.

    def _declare(self, xp: Any, num_states: int, normal: Any, chi_squared: Any, name: Any) -> Any:
        """Return the means, and the standard deviations or the covariances' lower roots."""
        size, scale = len(self.features), np.sqrt(self.strength * self._each["variance"])
        groups = 1 if self.covariance == "tied" else num_states
        spreads = np.tile(self._each["spread"] / scale, (num_states, 1))
        means = name("means", self._each["centre"] + scale * normal("standard_means", spreads))
        freedom = self.strength + np.arange(len(scale)) * self._is_joint
        diagonal = xp.sqrt(chi_squared("bartlett_diagonal", np.tile(freedom, (groups, 1))))
        if self._is_joint:
            place = np.eye(size * size)[np.flatnonzero(np.tri(size, k=-1))]
            below = normal("bartlett_below", np.ones((groups, len(place)))) @ place
            bartlett = below.reshape((groups, size, size)) + diagonal[:, None, :] * np.eye(size)
            root = scale[:, None] * xp.linalg.inv(bartlett) * np.tri(size)
            covariances = root @ xp.swapaxes(root, -1, -2)
        else:
            root = scale / diagonal
            covariances = root**2
        shape = [num_states if dim == "state" else size for dim in _DIMS[self.covariance]]
        name("covariances", covariances.reshape(tuple(shape)))
        return means, root

    @property
    def _declares_joint(self) -> bool:
        return self._is_joint

    def to_numpyro(self, num_states: int, values: np.ndarray) -> Any:
        import jax.numpy as jnp
        import numpyro
        from numpyro import distributions as dist

        means, root = self._declare(
            jnp,
            num_states,
            lambda site, sd: numpyro.sample(site, dist.Normal(0.0, sd).to_event()),
            lambda site, freedom: numpyro.sample(site, dist.Gamma(freedom / 2, 0.5).to_event()),
            numpyro.deterministic,
        )
        if self._declares_joint:
            return dist.MultivariateNormal(means, scale_tril=root)
        return dist.Normal(means, root)

    def to_pymc(self, num_states: int, values: np.ndarray) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        means, root = self._declare(
            pt,
            num_states,
            lambda site, sd: pm.Normal(site, 0, sd),
            lambda site, freedom: pm.Gamma(site, freedom / 2, 0.5),
            pm.Deterministic,
        )
        if self._declares_joint:
            return pm.MvNormal.dist(means, chol=root)
        return pm.Normal.dist(means, root)

    def sites(self, params: Arrays) -> Arrays:
        scale = np.sqrt(self.strength * self._each["variance"])
        grouped = self._grouped(params["covariances"])
        sites = {"standard_means": (params["means"] - self._each["centre"]) / scale}
        if not self._is_joint:
            return sites | {"bartlett_diagonal": scale**2 / grouped}
        bartlett = np.linalg.inv(np.linalg.cholesky(grouped)) * scale
        below = bartlett[:, *np.tril_indices(len(scale), -1)]
        return sites | {
            "bartlett_diagonal": bartlett.diagonal(0, 1, 2) ** 2,
            "bartlett_below": below,
        }

    def check(self, name: str, value: np.ndarray) -> np.ndarray:
        if name != "covariances":
            return value
        variances = value.diagonal(0, -2, -1) if self._is_joint else value
        if not (variances > 0).all():
            raise ValueError("covariances must hold positive variances")
        if self._is_joint:
            deviations = np.sqrt(variances)
            correlations = value / (deviations[..., None] * deviations[..., None, :])
            symmetric = np.allclose(correlations, _transposed(correlations))
            if not symmetric or np.linalg.eigvalsh(correlations).min() <= 1e-14:
                raise ValueError("covariances must be symmetric and positive definite")
        return value

    def num_free(self, params: Arrays) -> int:
        size, grouped = len(self.features), self._grouped(params["covariances"])
        spreads = len(grouped) * size * (size + 1) // 2 if self._is_joint else grouped.size
        return params["means"].size + spreads

    def _at_floor(self, params: Arrays) -> np.ndarray:
        narrow = collapse.at_floor(self._variances(params), self._each["floor"])
        if self._is_joint:
            flat = collapse.flat_features(self._matrices(params), self._each["floor"])
            narrow |= flat & ~narrow.any(axis=1, keepdims=True)
        return narrow

    def collapsed(self, params: Arrays, values: np.ndarray | None = None) -> np.ndarray:
        narrow, variances = self._at_floor(params), self._variances(params)
        if values is not None:  # a prior holds a collapsed variance up, though not by much
            suspects = ~narrow & (variances < self._each["variance"])
            narrow |= collapse.on_heaps(params["means"], variances, values, suspects)
        return narrow

    def uncollapsed(self, params: Arrays, states: np.ndarray) -> Arrays:
        hosts = collapse.hosts(params["means"], self._variances(params), self._at_floor(params))
        covariances = params["covariances"].copy()
        for state, host in hosts.items():
            covariances[state] += states[state] * params["covariances"][host] / 4
        return {"covariances": covariances}

    def signature(self, params: Arrays) -> np.ndarray:
        variances = self._variances(params)
        # By default, this is about a state's share of the data.
        unit = np.minimum(np.sqrt(30 * self._each["variance"]), 2 * self._each["spread"])
        parts = [(params["means"] - self._each["centre"]) / unit, np.log(variances / unit**2) / 4]
        if self._is_joint and self.covariance == "full":
            rows, columns = np.tril_indices(len(unit), -1)
            products = np.sqrt(variances[..., rows]) * np.sqrt(variances[..., columns])
            parts.append(params["covariances"][..., rows, columns] / (2 * products))
        return np.concatenate(parts, axis=-1)

    def affinity(self, one: Arrays, other: Arrays) -> np.ndarray:
        a, b = (
            self._matrices(p)
            if self._is_joint
            else self._variances(p)[:, None] * np.eye(len(self.features))
            for p in (one, other)
        )
        shift, middle = one["means"] - other["means"], (a + b) / 2
        sizes = np.linalg.slogdet(np.array([a, b, middle]))[1]
        distance = np.vecdot(shift, np.linalg.solve(middle, shift[..., None])[..., 0])
        return np.exp((sizes[0] + sizes[1] - 2 * sizes[2]) / 4 - distance / 8)

    def sort_key(self, params: Arrays) -> np.ndarray:
        return params["means"][:, 0]
