"""The maximum-entropy classifier."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from latentzoo.data import Examples
from latentzoo.data.checks import whole_number
from latentzoo.data.examples import in_order_of_rows
from latentzoo.data.tables import frames
from latentzoo.inference.engines import Engine
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.runtime.chains import row
from latentzoo.models.base import Simulation, resolve_seed
from latentzoo.models.classifiers.shared.fit import ClassifierFit
from latentzoo.models.classifiers.shared.model import LogLinear, scores
from latentzoo.models.dirichlet import choose
from latentzoo.models.text_fit import TextFit


class MaxEntFit(ClassifierFit, TextFit):
    """A fitted classifier. Results are arrays, or pandas data under a table's or column's index."""

    def _probabilities(self, examples: Examples, params: Arrays) -> np.ndarray:
        return softmax(scores(examples, params), axis=1)

    def _best(self, examples: Examples, max_draws: int) -> np.ndarray:
        return self._mean_probabilities(examples, max_draws).argmax(axis=1)

    def _like(self, data: Any, examples: Examples, rows: np.ndarray) -> Any:
        if not (frames.is_frame(data) or frames.is_column(data)):
            return rows
        data = frames.to_pandas(data)
        if rows.ndim == 2:
            return pd.DataFrame(rows, data.index, self.classes)
        return pd.Series(rows, data.index, name="label")


@dataclass(frozen=True, kw_only=True, repr=False)
class MaxEnt(LogLinear[MaxEntFit]):
    """The maximum-entropy classifier (Berger and others, 1996), or multinomial logistic regression.

    For each feature f and row i, with every vector summing to zero over the labels::

        coef[f]   ~ Normal(0, prior_scale / spread[f])
        intercept ~ Normal(0, intercept_scale), where the measured features are at their means
        label[i]  ~ Categorical(softmax(intercept + features[i] @ coef))

    Parameters
    ----------
    prior_scale : float
        ``np.inf`` stands for no prior.
    intercept_scale : float, optional
        By default ten times `prior_scale`, and at least 10; when simulating, `prior_scale`.
    scale_columns : bool
        Whether a measured column's spread is its standard deviation. That of an indicator or a
        count is always 1.
    classes : int or list, optional
        The labels, or a number n for 0 to n - 1. By default those in the data, in order.

    Examples
    --------
    >>> fit = MaxEnt().fit(["cats purr", "cats nap", "bonds fall"], y=["pets", "pets", "money"])
    >>> fit.predict(["A nap"]).tolist()
    ['pets']
    """

    prior_scale: float = 1.0
    intercept_scale: Any = None
    scale_columns: bool = True
    classes: Any = None

    fit_type: ClassVar[type] = MaxEntFit
    _looser: ClassVar[tuple[int, float]] = 10**4, 1e-8
    variables: ClassVar[dict[str, tuple[str, ...]]] = {
        "coef": ("feature", "label"),
        "intercept": ("label",),
    }

    def examples(
        self, data: Any, y: Any, like: Examples | None = None, *, any_label: bool = False
    ) -> Examples:
        """Return data as examples with any labels, and with the features of `like` if given."""
        examples = Examples.of(data) if like is None else like.encode(data)
        if y is None and examples.labels is not None:
            y = np.array(examples.classes)[examples.labels]
            return examples.labelled(
                y, examples.classes if any_label else self.classes or examples.classes
            )
        if y is None:
            return examples
        return examples.labelled(
            in_order_of_rows(data, y, "y"), None if any_label else self.classes
        )

    def fit(
        self, data: Any, engine: Engine | None = None, *, sample_weight: Any = None, **options: Any
    ) -> MaxEntFit:
        """Fit the model to labels `y`; see `Model.fit`. A row counts `sample_weight` times."""
        weights = in_order_of_rows(data, sample_weight, "sample_weight")
        examples = self.examples(data, options.pop("y", None)).weighted(weights)
        return super().fit(examples, engine, **options)

    def simulate(
        self, num_rows: int, *, num_features: int, num_labels: int = 3, seed: int | None = None
    ) -> Simulation:
        """Draw standard normal features, weights from their prior, and labels from both."""
        rng = np.random.default_rng(resolve_seed(seed))
        shape = whole_number("num_rows", num_rows), whole_number("num_features", num_features)
        return self._simulate(Examples.of(rng.normal(size=shape)), num_labels, rng)

    def to_numpyro(self, data: Any, y: Any = None) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function.

        Call it with ``labels=None`` to sample them instead of observing them.
        """
        import numpyro

        from latentzoo.models.classifiers.shared.products import multiplier

        model, data, _ = self.prepare(data, y, None)
        declare, times = model._numpyro_params(data), multiplier(data.matrix)

        def maxent(labels: Any = data.labels) -> dict[str, Any]:
            params = declare()
            likelihood = numpyro.distributions.CategoricalLogits(
                times(params["coef"]) + params["intercept"]
            )
            weights = 1.0 if data.weights is None else np.maximum(data.weights, 1e-30)
            with numpyro.plate("row", len(data)), numpyro.handlers.scale(scale=weights):
                numpyro.sample("labels", likelihood, obs=labels)
            return params

        return maxent

    def to_pymc(self, data: Any, y: Any = None) -> Any:
        """Return the model as a ``pm.Model``."""
        import pymc as pm

        model, data, _ = self.prepare(data, y, None)
        with pm.Model(coords=model.coords(data)) as maxent:
            logits = model._pymc_params(data)[1]
            if data.weights is None:
                pm.Categorical("labels", logit_p=logits, observed=data.labels)
            else:
                logs = pm.math.log_softmax(logits, axis=1)[np.arange(len(data)), data.labels]
                pm.Potential("labels", data.weights @ logs)
        return maxent

    def jax_log_likelihood(self, data: Examples) -> Callable[[dict[str, Any]], Any]:
        """Return the log-likelihood as a JAX function of the parameters."""
        from latentzoo.models.classifiers.shared.objective import label_log_probabilities
        from latentzoo.models.classifiers.shared.products import multiplier

        times = multiplier(data.matrix)

        def total(params: dict[str, Any]) -> Any:
            logs = label_log_probabilities(times(params["coef"]) + params["intercept"], data.labels)
            return logs.sum() if data.weights is None else data.weights @ logs

        return total

    def unit_log_likelihoods(self, data: Examples, params: Arrays) -> np.ndarray:
        """Return the log probability of each row's label."""
        return log_softmax(scores(data, params), axis=1)[np.arange(len(data)), data.labels]

    def log_likelihood(self, data: Examples, draws: Arrays) -> np.ndarray:
        """Return the log-likelihood under each draw."""
        each = [self.unit_log_likelihoods(data, row(draws, i)) for i in range(len(draws["coef"]))]
        return np.array(each) @ (np.ones(len(data)) if data.weights is None else data.weights)

    def redraw(self, data: Examples, state: Arrays, rng: np.random.Generator) -> Examples:
        """Draw new labels for the same features."""
        labels = choose(rng, softmax(scores(data, state), axis=1), np.arange(len(data)))
        return dataclasses.replace(data, labels=labels)

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem under unit priors."""
        model = self._replace(prior_scale=1, intercept_scale=1, classes=3)
        return model, model.simulate(5 if tiny else 100, num_features=3, seed=seed)
