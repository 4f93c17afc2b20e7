"""The verbs of a fitted classifier or tagger."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from latentzoo.data import Examples
from latentzoo.data.checks import check_probability, whole_number
from latentzoo.data.columns import match, plain
from latentzoo.data.examples import in_order_of_rows
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.runtime.chains import row
from latentzoo.models.classifiers.shared.scales import Scales

MAX_DRAWS = 1000


class ClassifierFit(Fit, ABC):
    """A fitted log-linear model.

    Verbs take data as ``fit`` does, and use the training data if given none. Those of a Bayesian
    fit average over at most `max_draws` evenly spaced draws.
    """

    outline: Examples

    def _without_observations(self) -> Examples:
        data = self.data
        names: Any = {n: getattr(data, n) for n in ("kind", "classes", "categories", "preparation")}
        return Examples(data.matrix[:0], data.features, **names)

    def _summarise(self) -> Arrays:
        spread, matrix = Scales.of(self.data, self.model.scale_columns).spread, self.data.matrix
        # A column with one value that is not zero has that very value as its spread.
        lone = np.bincount(matrix.indices[matrix.data != 0], minlength=len(spread)) == 1
        return {"spread": np.where(lone & (spread != 1), 2 ** (np.log2(spread) // 1 + 0.5), spread)}

    @property
    def classes(self) -> pd.Index:
        """The labels, in the order of `predict_proba`'s columns."""
        return pd.Index(self.model.classes, name="label")

    def _examples(self, data: Any) -> Examples:
        return (
            self.data
            if data is None
            else self.model.examples(data, None, self.outline, any_label=True)
        )

    def _labelled(self, data: Any, y: Any, weights: Any, *, any_label: bool = False) -> Any:
        if data is None and y is not None:
            raise ValueError("y needs the data that it labels")
        examples = (
            self.data
            if data is None
            else self.model.examples(data, y, self.outline, any_label=any_label)
        )
        if examples.labels is None:
            raise ValueError("this needs the true labels, as y")
        if weights is not None and examples.offsets is not None:
            raise ValueError("a tagger takes no sample_weight")
        return examples.weighted(in_order_of_rows(data, weights, "sample_weight"))

    def _points(self, max_draws: int) -> list[Arrays]:
        each = max(1, whole_number("max_draws", max_draws) // len(self.chains))
        taken = np.linspace(self.draws.count - 1, 0, min(self.draws.count, each)).astype(int)
        return [row(chain.trace, i) for chain in self.chains for i in taken]

    @abstractmethod
    def _probabilities(self, examples: Examples, params: Arrays) -> np.ndarray:
        """Return the (row, label) probabilities."""

    @abstractmethod
    def _best(self, examples: Examples, max_draws: int) -> np.ndarray:
        """Return the positions of the predicted labels."""

    @abstractmethod
    def _like(self, data: Any, examples: Examples, rows: np.ndarray) -> Any:
        """Return results that have a row for each example in the form that the data came in."""

    def _mean_probabilities(self, examples: Examples, max_draws: int) -> np.ndarray:
        points = self._points(max_draws)
        return sum(self._probabilities(examples, point) for point in points) / len(points)  # type: ignore[return-value]

    def predict(self, data: Any = None, *, max_draws: int = MAX_DRAWS) -> Any:
        """Return each row's most probable label, or for a tagger the best path under `params`."""
        examples = self._examples(data)
        return self._like(
            data, examples, np.array(self.model.classes)[self._best(examples, max_draws)]
        )

    def predict_proba(self, data: Any = None, *, max_draws: int = MAX_DRAWS) -> Any:
        """Return each row's probability of each of `classes`; for a tagger, given its sequence."""
        examples = self._examples(data)
        return self._like(data, examples, self._mean_probabilities(examples, max_draws))

    def _scored(self, data: Any, y: Any, weights: Any, max_draws: int) -> tuple[float, float]:
        examples, points = self._labelled(data, y, weights), self._points(max_draws)
        total = self.model.unit_log_likelihoods(examples, points[0])
        for point in points[1:]:
            total = logsumexp([total, self.model.unit_log_likelihoods(examples, point)], axis=0)
        total -= np.log(len(points))
        if examples.weights is None:
            return total.sum(), len(examples)
        return total @ examples.weights, examples.weights.sum()

    def score(
        self,
        data: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        max_draws: int = MAX_DRAWS,
    ) -> float:
        """Return the sum, over rows or sequences, of the labels' log predictive probability."""
        return float(self._scored(data, y, sample_weight, max_draws)[0])

    def cross_entropy(
        self,
        data: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        max_draws: int = MAX_DRAWS,
    ) -> float:
        """Return minus `score`, in nats a label."""
        total, count = self._scored(data, y, sample_weight, max_draws)
        return float(-total / count)

    def accuracy(self, data: Any = None, y: Any = None, *, sample_weight: Any = None) -> float:
        """Return the share of the labels that `predict` gets right. An unseen label is a miss."""
        truth = self._labelled(data, y, sample_weight, any_label=True)
        own = tuple(map(plain, self.model.classes))
        right = (
            self._best(truth, MAX_DRAWS)
            == np.array(match(truth.classes, own, "label"))[truth.labels]
        )
        return float(np.average(right, weights=truth.weights))

    def top_features(self, num_features: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """Return the features that speak most for each label, and none that speaks against it.

        They are ranked by ``strength``, which is ``coef`` times a measured column's spread. A fit
        with draws also gives the ``lower`` and ``upper`` ends of an interval for ``coef``.
        """
        check_probability("prob", prob)
        coef = self.params["coef"].values
        strength = coef * (self.summaries or self._summarise())["spread"][:, None]
        count = whole_number("num_features", num_features)
        best = np.argsort(-strength, axis=0, kind="stable")[:count]
        labels, ranks = np.nonzero(np.take_along_axis(strength, best, axis=0).T > 0)
        at = best[ranks, labels], labels
        table = {
            "label": self.classes[labels],
            "rank": ranks + 1,
            "feature": [self.outline.features[i] for i in at[0]],
            "coef": coef[at],
            "strength": strength[at],
        }
        if self.draws.count > 1:
            draws = np.concatenate([chain.trace["coef"][:, *at] for chain in self.chains])
            table["lower"], table["upper"] = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], 0)
        return pd.DataFrame(table)

    def _observed(self) -> xr.Dataset:
        return xr.Dataset({"labels": ("row", self.data.labels)}, {"row": np.arange(len(self.data))})

    def _each_draw(self, draws: xr.Dataset, dim: str, function: Any) -> xr.Dataset:
        arrays = {name: draws[name].values for name in self.model.variables}
        shape = draws.sizes["chain"], draws.sizes["draw"]
        values = np.reshape([function(row(arrays, at)) for at in np.ndindex(shape)], (*shape, -1))
        coords = {"chain": draws["chain"], "draw": draws["draw"], dim: np.arange(values.shape[2])}
        return xr.Dataset({"labels": (list(coords), values)}, coords)

    def _log_likelihood(self, draws: xr.Dataset, unit: bool | str) -> xr.Dataset:
        dim, weights = "row" if self.data.offsets is None else "sequence", self.data.weights
        logs = self._each_draw(draws, dim, lambda p: self.model.unit_log_likelihoods(self.data, p))
        return logs if weights is None else logs * xr.DataArray(weights, dims=dim)

    def _posterior_predictive(self, draws: xr.Dataset) -> xr.Dataset:
        rng = np.random.default_rng(self.seed)
        return self._each_draw(draws, "row", lambda p: self.model.redraw(self.data, p, rng).labels)
