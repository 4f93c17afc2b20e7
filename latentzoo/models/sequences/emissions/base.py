"""What an emission family provides. Most of it follows from the family's SciPy distribution."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from latentzoo.data import Sequences
from latentzoo.data.checks import settle
from latentzoo.data.columns import as_symbols
from latentzoo.inference.protocols import Arrays
from latentzoo.models.base import Registered, brief_repr
from latentzoo.models.sequences.emissions.clusters import cluster

_LARGEST = 1e100


@dataclass(frozen=True, kw_only=True, repr=False)
class Emission(Registered, ABC):
    """A family of distributions, one for each state. Subclasses are frozen dataclasses.

    A family needs `variables`, `distribution` and `estimate` to be fitted by EM. Each further
    engine takes one or two more methods, which say so below.

    Methods are passed `values` of shape (row, feature), `weights` of shape (state, row) and
    `params` with the dimensions in `variables`. No row is wholly missing, but with several
    features a row may hold NaN.

    Parameters
    ----------
    features : int or list, optional
        The number or the names of the columns; by default taken from the data.
    """

    features: Any = None

    discrete: ClassVar[bool] = False  # whether values are whole numbers from 0 up

    def __post_init__(self) -> None:
        settle(self, features=as_symbols("features", self.features))

    def __repr__(self) -> str:
        return brief_repr(self)

    @property
    @abstractmethod
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each parameter, usually ``("state", "feature")``."""

    @abstractmethod
    def estimate(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        """Maximise the weighted likelihood. `params` are the current ones, if there are any."""

    def distribution(self, params: Arrays) -> Any:
        """Return each feature's frozen SciPy distribution, shaped (..., state, feature)."""
        raise NotImplementedError(f"{type(self).__name__} must define distribution")

    def draw(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        params: Arrays | None,
        rng: np.random.Generator,
    ) -> Arrays:
        """For Gibbs and ``simulate``: update the parameters, given weights that are counts.

        With no rows and no `params`, draw from the prior.
        """
        raise self._missing("draw", "simulating")

    def log_prior(self, params: Arrays) -> float:
        """For Gibbs and ``EM(map=True)``: return the prior's log density."""
        raise self._missing("log_prior", "Gibbs() or EM(map=True)")

    def mode(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        """For ``EM(map=True)``: like `estimate`, with the prior."""
        raise self._missing("mode", "EM(map=True)")

    @property
    def has_mode(self) -> bool:
        """Whether `mode` can be used, with this family's priors."""
        return self.defines("mode") and self.defines("log_prior")

    def to_numpyro(self, num_states: int, values: np.ndarray) -> Any:
        """For NUTS and VI: sample the parameters, and return a (state, feature) distribution.

        A distribution over whole vectors has the batch shape (state,) or (step, state).
        """
        raise self._missing("to_numpyro", "NumPyro")

    def to_pymc(self, num_states: int, values: np.ndarray) -> Any:
        """For NUTS and VI: like `to_numpyro`, returning a PyMC ``.dist()``."""
        raise self._missing("to_pymc", "PyMC")

    def _missing(self, method: str, use: str) -> ValueError:
        return ValueError(f"{type(self).__name__} needs a method {method} for {use}")

    def defines(self, method: str) -> bool:
        """Tell whether the family has its own form of an optional method."""
        return getattr(type(self), method) is not getattr(Emission, method)

    @property
    def coords(self) -> dict[str, Any]:
        """The labels along the family's own dimensions; None if they are not yet known."""
        return {"feature": self.features, "other_feature": self.features}

    def with_coords(self, coords: dict[str, Any]) -> Self:
        """Fill in labels that are not yet known, from sizes or lists of labels."""
        if self.features is not None:
            return self
        return dataclasses.replace(self, features=coords.get("feature", 1))

    def for_data(self, data: Sequences) -> Self:
        """Take labels that are not yet known from the data."""
        return self.with_coords({"feature": data.features or data.values.shape[1]})

    def with_priors(self, values: np.ndarray | None, num_states: int) -> Self:
        """Scale any priors left open to the data, or with no data give them standard values."""
        return self

    @property
    def has_given_prior(self) -> bool:
        """Whether the caller has chosen a prior, which maximum likelihood would not use."""
        return False

    @property
    def left_out(self) -> list[int]:
        """The positions of any features that are no part of the likelihood."""
        return []

    def modelled(self, values: np.ndarray) -> np.ndarray:
        """Return the columns that the declarations' distribution is over."""
        return values

    def column_name(self, position: int) -> str:
        """Return a feature as a message names it."""
        return "the series" if self.features == (0,) else f"the column {self.features[position]!r}"

    def collapsed(self, params: Arrays, values: np.ndarray | None = None) -> np.ndarray:
        """Tell which (state, feature) have shrunk on to one value. `values` can show more."""
        return np.zeros((0, 0), bool)

    def uncollapsed(self, params: Arrays, states: np.ndarray) -> Arrays:
        """Return changes that widen any of the marked states that has collapsed inside another."""
        return {}

    def for_sharing(self, values: np.ndarray) -> Self:
        """Return the family with no prior from which one of these values could be worked out."""
        return self

    def for_checking(self, tiny: bool = False) -> Self:
        """Return a small member with fixed, moderate priors; if `tiny`, one value tells little."""
        return self.with_coords({}).with_priors(None, 2)

    def encode(self, data: Sequences) -> np.ndarray:
        """Return checked (step, feature) values, with NaN for gaps."""
        values = data.numbers(self.features)
        if not self.discrete:
            values = values.astype(float, copy=False)
            if (
                np.einsum("ij,ij->", values, values) < _LARGEST**2
            ):  # one pass, where there is no gap
                return values
        low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
        if low < -_LARGEST or high > _LARGEST:
            column = int((abs(values) > _LARGEST).any(axis=0).argmax())
            where = f" in {self.column_name(column)}" if self.features else ""
            raise ValueError(
                f"the value {max(low, high, key=abs)}{where} is too large; use NaN for gaps"
            )
        if not self.discrete:
            return values
        odd = values[values % 1 > 0][:1].tolist() if values.dtype.kind == "f" else []
        if wrong := [low] * bool(low < 0) + odd + [high] * bool(high >= 2**53):
            kind = type(self).__name__
            raise ValueError(f"{kind} emissions are whole numbers from 0 up, not {wrong[0]}")
        return values

    def without_unknown(self, data: Sequences) -> Sequences:
        """Make gaps of any values that may be passed over when finding states, but not scored."""
        return data

    def decode(self, values: np.ndarray, offsets: np.ndarray) -> dict[str, Any]:
        """Undo `encode`, returning the fields of a `Sequences`."""
        named = self.features != tuple(range(values.shape[1]))
        return {"values": values, "offsets": offsets, "features": self.features if named else None}

    def check(self, name: str, value: np.ndarray) -> np.ndarray:
        """Return a given parameter, or raise a ValueError if it is out of range."""
        return value

    def num_free(self, params: Arrays) -> int:
        """Return the number of free parameters, for AIC and BIC."""
        return sum(params[name].size for name in self.variables)

    def log_density(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        """Return a new array of (state, row) log-likelihoods."""
        law, each = self.distribution(params), values[:, None, :]
        logs = law.logpmf(each) if self.discrete else law.logpdf(each)
        return np.where(np.isnan(each), 0, logs).sum(axis=-1).T

    def sample(
        self, params: Arrays, states: np.ndarray, rng: np.random.Generator, like: Any = None
    ) -> np.ndarray:
        """Draw a row of values for each state. `like` holds observed values, if there are any."""
        dims = self.variables
        own = {
            name: params[name][states] if "state" in dims[name] else params[name] for name in dims
        }
        shape = len(states), len(self.features)
        return self.distribution(own).rvs(shape, random_state=rng)

    def tails(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        """Return the (2, row, state, feature) probabilities below and above, with ties halved."""
        return split_tails(self.distribution(params), values[:, None, :], self.discrete)

    def mass(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        """For whole numbers, return the (row, state, feature) probabilities of the very values."""
        return self.distribution(params).pmf(values[:, None, :].astype(float))

    def guess(self, values: np.ndarray, num_states: int, rng: np.random.Generator) -> np.ndarray:
        """Share the rows out among the states, at random but sensibly, for a start."""
        return cluster(values, num_states, rng)

    def sites(self, params: Arrays) -> Arrays:
        """Return the values of the declarations' latent variables that give these parameters."""
        return {name: params[name] for name in self.variables}

    def signature(self, params: Arrays) -> np.ndarray:
        """Return (..., state, number) coordinates in which like states are close."""
        law = self.distribution(params)
        low, high = law.ppf(0.16), law.ppf(0.84)
        unit = np.maximum(high - low, self.discrete).mean(axis=-2, keepdims=True)
        return np.concatenate([low / unit, high / unit], axis=-1)

    def affinity(self, one: Arrays, other: Arrays) -> np.ndarray:
        """Return about the Bhattacharyya coefficient of each state's two distributions."""
        return np.exp(-0.5 * ((self.signature(one) - self.signature(other)) ** 2).sum(axis=-1))

    def sort_key(self, params: Arrays) -> np.ndarray:
        """Return what states are numbered by: the first feature's mean."""
        return self.distribution(params).mean()[:, 0]


def split_tails(law: Any, values: np.ndarray, discrete: bool) -> np.ndarray:
    """Return the probabilities below and above the values, each with half of any at them."""
    if not discrete:
        return np.array([law.cdf(values), law.sf(values)])
    values = values.astype(float)
    return np.array([law.cdf(values - 1), law.sf(values)]) + law.pmf(values) / 2
