"""The verbs that fitted HMMs and mixtures share."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from latentzoo.data import Sequences
from latentzoo.data.checks import whole_number
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.relabel import reorder
from latentzoo.inference.runtime.chains import row
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.models.base import Simulation, resolve_seed
from latentzoo.models.sequences.shared import cautions, disclosure
from latentzoo.models.sequences.shared.endings import Endings
from latentzoo.models.sequences.shared.observations import Observations
from latentzoo.models.sequences.shared.replicas import prior_path
from latentzoo.models.sequences.shared.series_fit import SeriesFit, observations

MAX_DRAWS = 1000


class Point(NamedTuple):
    """One value of the parameters, in inner form."""

    params: Arrays
    links: Weights


class StateFit(SeriesFit):
    """A fitted model of hidden states.

    Verbs take data as ``fit`` does, and use the training data if given none. Those of a Bayesian
    fit average over at most `max_draws` evenly spaced draws.
    """

    _units: ClassVar[tuple[str, ...]] = ("observation", "feature")

    def _point(self, shown: Arrays) -> Point:
        params = self.model.shapes.inner(shown)
        return Point(params, self.model.dynamics.links(params))

    @cached_property
    def _summary(self) -> Point:
        if len(self.chains) == 1:
            return self._point(self.chain_means(0))
        return self._point({name: self.params[name].values for name in self.model.variables})

    def _points(self, max_draws: int, *, by_state: bool) -> list[Point]:
        """Return draws to average over. Results `by_state` use only chains that share a mode."""
        whole_number("max_draws", max_draws)
        if self.draws.count == len(self.chains) == 1:
            return [self._summary]
        chains = self.summarised_chains if by_state else range(len(self.chains))
        each = min(self.draws.count, max(1, max_draws // len(chains)))
        taken = np.linspace(self.draws.count - 1, 0, each).astype(int)
        traces = (
            reorder(self.model, row(self.chains[c].trace, taken), self.orders[c]) for c in chains
        )
        return [self._point(row(trace, i)) for trace in traces for i in range(each)]

    def _observe(
        self, data: Any, y: Any = None, *, for_states: bool = False
    ) -> tuple[Sequences, Observations]:
        data = self._checked(data) if y is None else self._checked(data).with_states(y)
        known = self.model.emission.without_unknown(data) if for_states else data
        seen = self.model.observe(known, labelled=y is not None)
        if known is not data and self._endings and data.symbols:
            unknown = np.flatnonzero(known.gaps[:, 0] & ~data.gaps[:, 0])
            words = [str(data.symbols[code]) for code in data.values[unknown, 0]]
            seen = seen.with_evidence(unknown, self._endings.log_weights(words))
        return known, seen

    @cached_property
    def _emitted(self) -> np.ndarray | None:
        """How often each symbol came from each known state, if unknown symbols are allowed."""
        if not self.has_data:
            return self.summaries.get("emitted")
        if not (self.data.num_steps and getattr(self.model.emission, "open", False)):
            return None
        if (seen := self.model.observe(self.data)).known is None:
            return None
        return seen.labelled_symbols(len(self.model.emission.symbols)).T

    @cached_property
    def _endings(self) -> Endings | None:
        if self._emitted is None:
            return None
        return Endings(list(map(str, self.model.emission.symbols)), self._emitted)

    def _summarise(self) -> Arrays:
        return super()._summarise() | ({} if self._emitted is None else {"emitted": self._emitted})

    def without_data(self) -> Self:
        """Return the fit for sharing, or raise a ValueError if a state gives observations away."""
        if not (self.has_data and self.data.num_steps):
            return super().without_data()
        model = disclosure.shareable(self.model, self.model.observe(self.data), *self._summary)
        return super().without_data()._with_model(model)

    @cached_property
    def collapsed(self) -> pd.DataFrame:
        """The states that have shrunk on to one value, with that ``feature`` and ``value``."""
        return cautions.collapsed_states(self, self._summary.params)

    def _criteria_caution(self) -> str:
        return cautions.about_collapse(self)

    def _note(self) -> str:
        return f"{cautions.note(self)} {super()._note()}".strip()

    def _fault(self) -> str:
        return "" if self.collapsed.empty else f"a {self.model.label} has collapsed"

    @cached_property
    def _state_names(self) -> pd.Index:
        return self.model.coords()[self.model.label].rename(self.model.label)

    def score(self, data: Any = None, *, y: Any = None, max_draws: int = MAX_DRAWS) -> float:
        """Return the sum, over sequences or a mixture's rows, of each one's log predictive density.

        With known states `y`, it is the joint density of the data and those states.
        """
        seen, points = self._observe(data, y)[1], self._points(max_draws, by_state=False)
        if len(points) == 1:
            return seen.steps.log_likelihood(points[0].links, seen.table(points[0].params))
        each = (seen.steps.log_likelihoods(p.links, seen.table(p.params)) for p in points)
        total = next(each)
        for logs in each:
            total = np.logaddexp(total, logs)
        return float(total.sum() - len(total) * np.log(len(points)))

    def _best_states(self, data: Any, y: Any) -> Any:
        data, seen = self._observe(data, y, for_states=True)
        states = seen.steps.path(self._summary.links, seen.table(self._summary.params))[1]
        names = self.model.states
        return data.like(
            states if names is None else np.array(names)[states], name=self.model.label
        )

    def _mean_marginals(self, seen: Observations, want: str, max_draws: int) -> np.ndarray:
        points = self._points(max_draws, by_state=True)
        each = (seen.steps.marginals(p.links, seen.table(p.params), want) for p in points)
        total = next(each)
        for weights in each:
            total += weights
        return total if len(points) == 1 else total / len(points)

    def _state_probabilities(self, data: Any, y: Any, want: str, max_draws: int) -> Any:
        data, seen = self._observe(data, y, for_states=True)
        return data.like(self._mean_marginals(seen, want, max_draws), self._state_names)

    def _sample(self, lengths: list[int], seed: int | None) -> Simulation:
        rng = np.random.default_rng(resolve_seed(seed))
        return self.model.simulate_from(self._summary.params, lengths, rng)

    @property
    def num_parameters(self) -> int:
        """The number of free parameters."""
        return self.model.dynamics.num_free + self.model.emission.num_free(self._summary.params)

    def _maximised(self) -> tuple[float, int]:
        seen, (params, links) = self.model.observe(self.data), self._summary
        return seen.steps.log_likelihood(links, seen.table(params)), seen.num_seen

    # ArviZ

    def to_arviz(
        self,
        var_names: str | Sequence[str] | None = None,
        *,
        log_likelihood: bool | str = False,
        posterior_predictive: bool = False,
        max_draws: int | None = None,
    ) -> Any:
        """Return aligned draws as ArviZ takes them; see `Fit.to_arviz`.

        ``log_likelihood="observation"`` scores whole rows, and ``"feature"`` each of their values
        given all the others. True is the first, or with `posterior_predictive` the second, so that
        the groups have one shape, as ``az.loo_pit`` needs.
        """
        unit = "feature" if log_likelihood is True and posterior_predictive else log_likelihood
        return super().to_arviz(
            var_names,
            log_likelihood=unit,
            posterior_predictive=posterior_predictive,
            max_draws=max_draws,
        )

    @property
    def _step_dim(self) -> str:
        return "time" if self.model.dynamics.linked else "row"

    def _by_step(self, values: np.ndarray, draws: xr.Dataset | None = None) -> xr.Dataset:
        """Label an array of ([chain, draw,] step [, feature]), and leave out the gaps."""
        index, dim = self.data.index, self._step_dim
        usable = index is not None and index.nlevels == 1 and index.is_unique
        coords = {dim: index.rename(dim) if usable else np.arange(self.data.num_steps)}
        if values.ndim > (1 if draws is None else 3) and values.shape[-1] > 1:
            across, labels = next(iter(self.model.emission.coords.items()))
            coords[across] = pd.Index(list(labels))
        return observations(values, coords, draws).isel({dim: self._observe(None)[1].seen_steps()})

    def _each_draw(self, draws: xr.Dataset) -> Iterator[Point]:
        arrays = {name: draws[name].values for name in self.model.variables}
        shape = draws.sizes["chain"], draws.sizes["draw"]
        return (self._point(row(arrays, index)) for index in np.ndindex(shape))

    def _gathered(self, draws: xr.Dataset, function: Any) -> np.ndarray:
        values = np.array([function(point) for point in self._each_draw(draws)])
        return values.reshape(draws.sizes["chain"], draws.sizes["draw"], *values.shape[1:])

    def _observed(self) -> xr.Dataset:
        return self._by_step(self._observe(None)[1].each)

    def _log_likelihood(self, draws: xr.Dataset, unit: bool | str) -> xr.Dataset:
        seen = self.model.observe(self.data)
        steps, everything = seen.steps, slice(seen.steps.num_rows)
        width = seen.each.shape[1]
        masked = [seen.without(j) for j in range(width)] if unit == "feature" and width > 1 else []

        def whole(point: Point) -> np.ndarray:
            return steps.log_likelihoods(point.links, seen.table(point.params))

        def given_the_others(point: Point) -> np.ndarray:
            weights = steps.marginals(point.links, seen.table(point.params), "others").T
            weights = weights + seen.ruled_out(slice(None))
            own = seen.evidence(point.params, everything)[:, seen.rows_of(np.arange(steps.count))]
            joint = logsumexp(weights + own, axis=0)
            if not masked:
                return joint - logsumexp(weights, axis=0)
            rests = (weights + rest.evidence(point.params, everything) for rest in masked)
            return np.column_stack([joint - logsumexp(rest, axis=0) for rest in rests])

        if unit != "sequence":
            return self._by_step(self._gathered(draws, given_the_others), draws)
        return observations(
            self._gathered(draws, whole), {"sequence": range(len(self.data))}, draws
        )

    def _posterior_predictive(self, draws: xr.Dataset) -> xr.Dataset:
        seen, rng = self.model.observe(self.data), np.random.default_rng(self.seed)

        def replicate(point: Point) -> np.ndarray:
            key = int(rng.bit_generator.random_raw())
            states = prior_path(seen, point.links, key, labelled=True)
            return self.model.emission.sample(point.params, states, rng, seen.each)

        return self._by_step(self._gathered(draws, replicate), draws)
