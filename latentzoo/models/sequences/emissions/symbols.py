"""One symbol at each step, or a bag of them."""

import dataclasses
import functools
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import gammaln

from latentzoo.data import Sequences
from latentzoo.data.checks import settle, whole_number
from latentzoo.data.columns import as_symbols
from latentzoo.inference.protocols import Arrays
from latentzoo.models.dirichlet import choose
from latentzoo.models.priors import positive
from latentzoo.models.sequences.emissions.base import Emission, split_tails
from latentzoo.models.sequences.shared.simplex import Simplex, log


@dataclass(frozen=True, kw_only=True, repr=False)
class Symbolic(Emission):
    """A family in which ``symbol_probs[state] ~ Dirichlet(concentration, ..., concentration)``."""

    symbols: Any = None
    concentration: Any = None

    discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.features is not None:
            raise ValueError(f"{type(self).__name__} takes symbols, not features")
        if np.ndim(self.concentration):
            raise ValueError("concentration must be one number")
        if self.concentration is not None:
            settle(self, concentration=positive("concentration", self.concentration).item())
        settle(self, symbols=as_symbols("symbols", self.symbols))

    def with_priors(self, values: np.ndarray | None, num_states: int) -> Self:
        return dataclasses.replace(self, concentration=self.concentration or 1.0)

    @property
    def has_given_prior(self) -> bool:
        return self.concentration not in (None, 1)

    @abstractmethod
    def counts(
        self, values: np.ndarray, weights: np.ndarray, params: Arrays | None, rng: Any = None
    ) -> np.ndarray:
        """Return the (state, symbol) weighted counts; any that are unseen are expected or drawn."""

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        return {"symbol_probs": ("state", "symbol")}

    @property
    def coords(self) -> dict[str, Any]:
        return {"symbol": self.symbols}

    def with_coords(self, coords: dict[str, Any]) -> Self:
        if self.symbols is None and "symbol" not in coords:
            raise ValueError(f"say how many symbols there are: {type(self).__name__}(symbols=...)")
        return dataclasses.replace(self, symbols=self.symbols or coords["symbol"])

    def for_checking(self, tiny: bool = False) -> Self:
        return type(self)(symbols=3 if tiny else 5, concentration=1)

    def _prior(self, num_states: int) -> Simplex:
        return _prior(num_states, len(self.symbols), self.concentration)

    def estimate(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        return {
            "symbol_probs": self._prior(len(weights)).estimate(self.counts(values, weights, params))
        }

    @property
    def has_mode(self) -> bool:
        return self.concentration >= 1

    def mode(self, values: np.ndarray, weights: np.ndarray, params: Arrays | None) -> Arrays:
        counts = self.counts(values, weights, params)
        return {"symbol_probs": self._prior(len(weights)).estimate(counts, map=True)}

    def draw(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        params: Arrays | None,
        rng: np.random.Generator,
    ) -> Arrays:
        counts = self.counts(values, weights, params, rng)
        return {"symbol_probs": self._prior(len(weights)).draw(counts, rng)}

    def log_prior(self, params: Arrays) -> float:
        probs = params["symbol_probs"]
        return float(self._prior(len(probs)).log_density(probs))

    def sites(self, params: Arrays) -> Arrays:
        probs = params["symbol_probs"]
        return self._prior(len(probs)).sites(probs)

    def check(self, name: str, value: np.ndarray) -> np.ndarray:
        return self._prior(len(value)).check(value)

    def num_free(self, params: Arrays) -> int:
        return self._prior(len(params["symbol_probs"])).num_free

    def signature(self, params: Arrays) -> np.ndarray:
        return np.sqrt(params["symbol_probs"])

    def affinity(self, one: Arrays, other: Arrays) -> np.ndarray:
        return (self.signature(one) * self.signature(other)).sum(axis=-1)

    def sort_key(self, params: Arrays) -> np.ndarray:
        return params["symbol_probs"] @ np.arange(len(self.symbols))


@dataclass(frozen=True, kw_only=True, repr=False)
class Categorical(Symbolic):
    """One symbol: ``value ~ Categorical(symbol_probs[state])``, under a Dirichlet prior.

    Parameters
    ----------
    symbols : int or list, optional
        The symbols, or a number n for 0 to n - 1. By default those in the data, in order.
    concentration : float, optional
        The prior's concentration on each symbol. By default 1, or if `open`, 1 shared among them.
    open : bool
        Whether ``decode``, ``smooth`` and ``filter`` accept an unknown symbol, and judge it by its
        ending. It is set when strings with known states, such as tagged words, are fitted with no
        `symbols` declared.
    """

    open: bool = False

    def for_data(self, data: Sequences) -> Self:
        if self.symbols:
            return self
        is_tagger = data.symbols is not None and data.states is not None
        return dataclasses.replace(self, symbols=data.alphabet(), open=self.open or is_tagger)

    def with_priors(self, values: np.ndarray | None, num_states: int) -> Self:
        sparse = self.open and values is not None and self.concentration is None
        return dataclasses.replace(
            self, concentration=1 / len(self.symbols) if sparse else self.concentration or 1.0
        )

    @property
    def has_given_prior(self) -> bool:
        is_of_a_tagger = self.open and self.concentration == 1 / len(self.symbols or "1")
        return super().has_given_prior and not is_of_a_tagger

    def without_unknown(self, data: Sequences) -> Sequences:
        if not self.open:
            return data
        codes = data.codes(self.symbols, skip_unknown=True)
        return dataclasses.replace(data, values=codes[:, None], symbols=self.symbols)

    def encode(self, data: Sequences) -> np.ndarray:
        codes = data.codes(self.symbols)[:, None]
        return np.where(codes < 0, np.nan, codes) if codes.min() < 0 else codes

    def decode(self, values: np.ndarray, offsets: np.ndarray) -> dict[str, Any]:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        return {"values": codes, "offsets": offsets, "symbols": self.symbols}

    def counts(
        self, values: np.ndarray, weights: np.ndarray, params: Arrays | None, rng: Any = None
    ) -> np.ndarray:
        codes = values[:, 0].astype(np.intp)
        return np.array([np.bincount(codes, row, len(self.symbols)) for row in weights])

    def log_density(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        return log(params["symbol_probs"].take(values[:, 0].astype(np.intp), axis=1))

    def sample(
        self, params: Arrays, states: np.ndarray, rng: np.random.Generator, like: Any = None
    ) -> np.ndarray:
        return choose(rng, params["symbol_probs"], states)[:, None]

    def tails(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        probs = params["symbol_probs"].T
        sums = np.array([probs.cumsum(axis=0), probs[::-1].cumsum(axis=0)[::-1]]) - probs / 2
        return sums[:, values[:, 0].astype(np.intp), :, None]

    def mass(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        return params["symbol_probs"].T[values[:, 0].astype(np.intp), :, None]

    def guess(self, values: np.ndarray, num_states: int, rng: np.random.Generator) -> np.ndarray:
        shares = rng.dirichlet(np.ones(num_states), len(self.symbols))
        return shares[values[:, 0].astype(np.intp)].T

    def to_numpyro(self, num_states: int, values: np.ndarray) -> Any:
        from numpyro import distributions as dist

        return dist.Categorical(self._prior(num_states).in_numpyro()[:, None, :])

    def to_pymc(self, num_states: int, values: np.ndarray) -> Any:
        import pymc as pm

        return pm.Categorical.dist(self._prior(num_states).in_pymc()[:, None, :])


@dataclass(frozen=True, kw_only=True, repr=False)
class Multinomial(Symbolic):
    """A column of counts for each symbol: ``value ~ Multinomial(n, symbol_probs[state])``.

    Each step's total n is taken as given. If some of its counts are missing, the others are
    multinomial among themselves, given their own total.

    Parameters
    ----------
    symbols : int or list, optional
        The number or the names of the columns; by default taken from the data.
    concentration : float, optional
        The Dirichlet prior's concentration on each symbol, by default 1.
    total : int
        Each step's total when simulating.
    """

    total: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, total=whole_number("total", self.total))

    def for_checking(self, tiny: bool = False) -> Self:
        return dataclasses.replace(super().for_checking(tiny), total=2 if tiny else 20)

    def for_data(self, data: Sequences) -> Self:
        if data.values.shape[1] == 1:
            raise ValueError(
                "multinomial emissions need a column of counts for each symbol; "
                "for one symbol at each step, use emission='categorical'"
            )
        return self.with_coords({"symbol": data.features or data.values.shape[1]})

    def encode(self, data: Sequences) -> np.ndarray:
        counts = data.numbers(self.symbols)
        return super().encode(dataclasses.replace(data, values=counts, symbols=None))

    def decode(self, values: np.ndarray, offsets: np.ndarray) -> dict[str, Any]:
        named = self.symbols != tuple(range(values.shape[1]))
        return {"values": values, "offsets": offsets, "features": self.symbols if named else None}

    def counts(
        self, values: np.ndarray, weights: np.ndarray, params: Arrays | None, rng: Any = None
    ) -> np.ndarray:
        gaps = np.isnan(values)
        counts = weights @ np.where(gaps, 0.0, values)
        if params is None or not (rows := gaps.any(axis=1)).any():
            return counts
        # The missing counts are those that came up while the seen total was being reached.
        probs, trials = params["symbol_probs"], weights[:, rows] * _totals(values[rows]).T
        effort = trials if rng is None else rng.standard_gamma(trials)
        unseen = probs * (effort / np.maximum(probs @ ~gaps[rows].T, 1e-12) @ gaps[rows])
        return counts + (unseen if rng is None else rng.poisson(unseen))

    def log_density(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        probs, gaps = params["symbol_probs"], np.isnan(values.T)
        counts = np.where(gaps, 0.0, values.T)
        never, ways = probs == 0, gammaln(counts.sum(axis=0) + 1) - gammaln(counts + 1).sum(axis=0)
        logs = np.log(probs + never) @ counts + ways
        if gaps.any():
            logs -= counts.sum(axis=0) * np.log(np.maximum(probs @ ~gaps, 1e-300))
        return np.where(never @ counts > 0, -np.inf, logs) if never.any() else logs

    def sample(
        self, params: Arrays, states: np.ndarray, rng: np.random.Generator, like: Any = None
    ) -> np.ndarray:
        probs = params["symbol_probs"][states]
        if like is None:
            return rng.multinomial(self.total, probs)
        return rng.multinomial(_totals(like)[:, 0], _among_seen(probs, like))

    def tails(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        return split_tails(_binomials(params, values), values[:, None, :], discrete=True)

    def mass(self, params: Arrays, values: np.ndarray) -> np.ndarray:
        return _binomials(params, values).pmf(values[:, None, :].astype(float))

    def guess(self, values: np.ndarray, num_states: int, rng: np.random.Generator) -> np.ndarray:
        shares = values / np.maximum(_totals(values), 1)
        return super().guess(np.sqrt(shares), num_states, rng) + 0.1 / num_states

    def to_numpyro(self, num_states: int, values: np.ndarray) -> Any:
        from numpyro import distributions as dist

        totals, probs = _totals(values), self._prior(num_states).in_numpyro()
        return dist.Multinomial(totals, probs, total_count_max=int(totals.max()))

    def to_pymc(self, num_states: int, values: np.ndarray) -> Any:
        import pymc as pm

        return pm.Multinomial.dist(_totals(values), self._prior(num_states).in_pymc())


@functools.lru_cache(4)
def _prior(num_states: int, num_symbols: int, concentration: float) -> Simplex:
    return Simplex("symbol_probs", np.full((num_states, num_symbols), concentration))


def _binomials(params: Arrays, values: np.ndarray) -> Any:
    """Return the (row, state, symbol) distribution of each count, given its row's total."""
    from scipy import stats  # slow to import

    shares = _among_seen(params["symbol_probs"], values[:, None])
    return stats.binom(_totals(values)[:, None], shares)


def _among_seen(probs: np.ndarray, values: np.ndarray) -> np.ndarray:
    kept = probs * ~np.isnan(values)
    return kept / np.maximum(kept.sum(axis=-1, keepdims=True), 1e-300)


def _totals(values: np.ndarray) -> np.ndarray:
    return np.nansum(values, axis=1, keepdims=True).astype(np.int64)
