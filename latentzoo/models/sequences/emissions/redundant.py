"""Gaussian features that say nothing of the state: constants, and linear functions of the others.

Such a feature has no variance of its own. Left in the likelihood, it would favour whichever state
has the most data, since that one's variance can shrink the furthest.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentzoo.data.checks import settle
from latentzoo.inference.protocols import Arrays
from latentzoo.models.sequences.emissions.gaussian import PER_FEATURE, Gaussian
from latentzoo.models.sequences.emissions.scales import is_constant

_EXACT = 1e-12  # a relation holds if it is out by no more than this share of the values' size
_NOMINAL = 1e-6  # the standard deviation that is reported, as a share of the values' size
_SAMPLE = 256  # rows in which relations are looked for, and four more for each feature


def _linear_relations(values: np.ndarray, columns: list[int]) -> dict[int, np.ndarray]:
    """Return the slopes, on all columns, of those that are linear functions of earlier ones."""
    sample = values[:: max(1, len(values) // (_SAMPLE + 4 * len(columns))), columns]
    if len(sample) < 2 * len(columns) + 2 or np.isnan(values.min()):
        return {}
    centred = sample - (origin := sample.mean(axis=0))
    sizes = np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    left = abs(np.linalg.qr(centred / sizes, mode="r").diagonal())
    found = {}
    for j in np.flatnonzero(left < 1e-6):
        basis = np.flatnonzero(left[:j] >= 1e-6)
        own = np.linalg.lstsq(centred[:, basis] / sizes[basis], centred[:, j])[0] / sizes[basis]
        sources, target = values[:, np.take(columns, basis)], values[:, columns[j]]
        errors = target - origin[j] - (sources - origin[basis]) @ own
        size = np.median(abs(target) + abs(sources) @ abs(own))
        if abs(errors).max() <= _EXACT * size:
            found[columns[j]] = np.zeros(values.shape[1])
            found[columns[j]][np.take(columns, basis)] = own
    return found


def without_redundant(emission: Gaussian, values: np.ndarray) -> Gaussian:
    """Return the family, or if only some of the columns are redundant, a `ReducedGaussian`."""
    if values.shape[1] == 1:
        return emission
    head = values[:100]  # nearly always, these show that a column varies
    suspects = np.flatnonzero(~(np.ptp(head, axis=0) > _EXACT * abs(head).max(axis=0)))
    slopes = {
        int(j): np.zeros(values.shape[1])
        for j in suspects
        if is_constant(np.fmin.reduce(values[:, j]), np.fmax.reduce(values[:, j]))
        and np.count_nonzero(~np.isnan(values[:, j])) > 1
    }
    if not (others := [j for j in range(values.shape[1]) if j not in slopes]):
        return emission
    if emission.covariance in ("full", "tied") and len(others) > 1:
        slopes |= _linear_relations(values, others)
    if not slopes:
        return emission
    kept = [j for j in others if j not in slopes]
    relations = []
    for j, own in sorted(slopes.items()):
        rest = values[:, j] - (values @ own if own.any() else 0)
        relations.append((j, np.nanmean(rest) if own.any() else np.nanmin(rest), *own[kept]))
    options = {field.name: getattr(emission, field.name) for field in dataclasses.fields(Gaussian)}
    return ReducedGaussian(**options, relations=relations)


@dataclass(frozen=True, kw_only=True, repr=False)
class ReducedGaussian(Gaussian):
    """A `Gaussian` whose likelihood leaves out the features that the others determine.

    Its parameters still cover every feature. A redundant one has the means and covariances that its
    relation implies, and a nominal variance of its own.

    Parameters
    ----------
    relations : list of lists
        For each redundant feature: its position, its intercept, and its slope on each kept feature.
    """

    relations: Any = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, relations=tuple((int(j), *map(float, rest)) for j, *rest in self.relations))

    @property
    def left_out(self) -> list[int]:
        return [relation[0] for relation in self.relations]

    @cached_property
    def _kept(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.features)), self.left_out)

    @cached_property
    def _core(self) -> Gaussian:
        """The family of the kept features."""
        options: Any = {"covariance": self.covariance, "strength": self.strength}
        for name in PER_FEATURE:
            if (value := getattr(self, name)) is not None:
                options[name] = np.full(len(self.features), value)[self._kept]
        return Gaussian(features=[self.features[j] for j in self._kept], **options)

    @cached_property
    def _map(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every feature's intercept, its slopes on the kept ones, and its nominal variance."""
        size = len(self.features)
        intercepts, slopes, nominal = np.zeros(size), np.eye(size)[:, self._kept], np.zeros(size)
        for j, intercept, *own in self.relations:
            intercepts[j], slopes[j] = intercept, own
            nominal[j] = (_NOMINAL * self._each["spread"][j]) ** 2
        return intercepts, slopes, nominal

    def _narrowed(self, params: Arrays | None) -> Any:
        """Return parameters, or draws of them, for the kept features."""
        if params is None:
            return None
        covariances = params["covariances"]
        if self.covariance != "spherical":
            covariances = covariances[..., self._kept]
        if self.covariance in ("full", "tied"):
            covariances = covariances[..., self._kept, :]
        return {"means": params["means"][..., self._kept], "covariances": covariances}

    def _widened(self, name: str, value: Any) -> Any:
        """Undo `_narrowed` for one parameter, in any array library."""
        intercepts, slopes, nominal = self._map
        if name == "means":
            return value @ slopes.T + intercepts
        if self.covariance == "spherical":
            return value
        if self.covariance == "diagonal":
            return value @ slopes.T + nominal
        return (value @ slopes.T).swapaxes(-1, -2) @ slopes.T + np.diag(nominal)

    def _of_core(self, values: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the kept features of the rows that have any, and which rows those are."""
        own = values[:, self._kept]
        rows = ~np.isnan(own).all(axis=1)
        return (own, slice(None)) if rows.all() else (own[rows], rows)

    def _refitted(self, update: Any, values: Any, weights: Any, params: Any, *rng: Any) -> Arrays:
        own, rows = self._of_core(values)
        found = update(own, weights[:, rows], self._narrowed(params), *rng)
        return {name: self._widened(name, value) for name, value in found.items()}

    def _check_relations(self, values: np.ndarray) -> None:
        intercepts, slopes, nominal = self._map
        for j in self.left_out:
            implied = intercepts[j] + (self.modelled(values) @ slopes[j] if slopes[j].any() else 0)
            if (abs(values[:, j] - implied) > np.sqrt(nominal[j]) + _EXACT * abs(implied)).any():
                raise ValueError(
                    f"this model leaves out {self.column_name(j)}, which was redundant in the data "
                    "that it was first fitted to but is not here; start from a new model"
                )

    def with_priors(self, values: np.ndarray | None, num_states: int) -> Gaussian:  # type: ignore[override]
        if values is not None and self.is_settled:
            self._check_relations(values)
        if values is None or self.is_settled:
            return self._with_scales(values, num_states)
        # The kept features have the priors that they would have alone.
        whole = self._with_scales(values, num_states)
        core = self._core._with_scales(values[:, self._kept], num_states)
        options: Any = {
            name: np.full(len(self.features), getattr(whole, name)) for name in PER_FEATURE
        }
        for name, each in options.items():
            each[self._kept] = getattr(core, name)
        return dataclasses.replace(self, **options)

    def for_checking(self, tiny: bool = False) -> Gaussian:  # type: ignore[override]
        return self._core.for_checking(tiny)

    def estimate(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        return self._refitted(self._core.estimate, values, weights, params)

    def _update(self, values: Any, weights: Any, params: Arrays | None, rng: Any) -> Arrays:
        return self._refitted(self._core._update, values, weights, params, rng)

    def log_density(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        (own, rows), logs = self._of_core(values), np.zeros((len(params["means"]), len(values)))
        logs[:, rows] = self._core.log_density(self._narrowed(params), own)
        return logs

    def log_prior(self, params: Arrays) -> float:
        return self._core.log_prior(self._narrowed(params))

    def sample(
        self, params: Arrays, states: np.ndarray, rng: np.random.Generator, like: Any = None
    ) -> np.ndarray:
        return self._widened("means", self._core.sample(self._narrowed(params), states, rng))

    def guess(self, values: np.ndarray, num_states: int, rng: np.random.Generator) -> np.ndarray:
        return self._core.guess(values[:, self._kept], num_states, rng)

    def _declare(self, xp: Any, num_states: int, normal: Any, chi_squared: Any, name: Any) -> Any:
        def name_widened(site: str, value: Any) -> Any:
            name(site, self._widened(site, value))
            return value

        return self._core._declare(xp, num_states, normal, chi_squared, name_widened)

    @property
    def _declares_joint(self) -> bool:
        return self._core._is_joint

    def modelled(self, values: np.ndarray) -> np.ndarray:
        return values[:, self._kept]

    def sites(self, params: Arrays) -> Arrays:
        return self._core.sites(self._narrowed(params))

    def check(self, name: str, value: np.ndarray) -> np.ndarray:
        if name == "covariances":
            both = {"means": np.zeros(len(self.features)), name: value}
            self._core.check(name, self._narrowed(both)[name])
        return value

    def num_free(self, params: Arrays) -> int:
        return self._core.num_free(self._narrowed(params))

    def collapsed(self, params: Arrays, values: np.ndarray | None = None) -> np.ndarray:
        own = None if values is None else values[:, self._kept]
        found = np.zeros(params["means"].shape, bool)
        found[:, self._kept] = self._core.collapsed(self._narrowed(params), own)
        return found

    def uncollapsed(self, params: Arrays, states: np.ndarray) -> Arrays:
        wider = self._core.uncollapsed(self._narrowed(params), states)
        return {name: self._widened(name, value) for name, value in wider.items()}

    def signature(self, params: Arrays) -> np.ndarray:
        return self._core.signature(self._narrowed(params))

    def affinity(self, one: Arrays, other: Arrays) -> np.ndarray:
        return self._core.affinity(self._narrowed(one), self._narrowed(other))

    def sort_key(self, params: Arrays) -> np.ndarray:
        return self._core.sort_key(self._narrowed(params))
