"""The verbs of a fitted hidden Markov model."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax

from latentzoo.data.checks import check_choice, check_probability, sequence_lengths, whole_number
from latentzoo.inference.runtime.chains import stack
from latentzoo.models.base import Simulation
from latentzoo.models.sequences.emissions.symbols import Symbolic
from latentzoo.models.sequences.shared import forecasts
from latentzoo.models.sequences.shared.fit import MAX_DRAWS, Point, StateFit
from latentzoo.models.sequences.shared.online import OnlineFilter

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_HORIZON = 100_000


class SequenceFit(StateFit):
    """A fitted hidden Markov model.

    Results come in the form of the data: an array with time first, pandas data under the same
    index, or a list of those. `y` holds any known states, as for ``fit``.
    """

    _units: ClassVar[tuple[str, ...]] = ("observation", "feature", "sequence")

    def decode(self, data: Any = None, *, y: Any = None) -> Any:
        """Return the most probable path of states (Viterbi) under `params`."""
        return self._best_states(data, y)

    def smooth(self, data: Any = None, *, y: Any = None, max_draws: int = MAX_DRAWS) -> Any:
        """Return each step's state probabilities given its whole sequence."""
        return self._state_probabilities(data, y, "smoothed", max_draws)

    def filter(self, data: Any = None, *, y: Any = None, max_draws: int = MAX_DRAWS) -> Any:
        """Return each step's state probabilities given the observations up to it."""
        return self._state_probabilities(data, y, "filtered", max_draws)

    def predict(self, data: Any = None) -> Any:
        """Return `decode`, under the name that the other taggers use."""
        return self.decode(data)

    def predict_proba(self, data: Any = None, *, max_draws: int = MAX_DRAWS) -> Any:
        """Return `smooth`, under the name that the other taggers use."""
        return self.smooth(data, max_draws=max_draws)

    def accuracy(self, data: Any = None, y: Any = None) -> float:
        """Return the share of the known states that `predict` gets right without seeing them."""
        truth = self._checked(data)
        truth = truth if y is None else truth.with_states(y)
        if truth.states is None or not (known := truth.states >= 0).any():
            raise ValueError("this needs the true states, as y")
        found = self.decode(truth.by_step()).astype(str)
        return float(np.mean(found[known] == np.array(truth.state_names, str)[truth.states[known]]))

    def online(self, *, max_draws: int = MAX_DRAWS) -> OnlineFilter:
        """Return a filter that takes one observation at a time."""
        return OnlineFilter(self.model, self._points(max_draws, by_state=True), self._state_names)

    def sample(
        self, num_steps: Any = None, *, num_sequences: int | None = None, seed: int | None = None
    ) -> Simulation:
        """Draw sequences from `params`, with the arguments of the model's ``simulate``."""
        return self._sample(sequence_lengths(num_steps, num_sequences, self.model.stop), seed)

    def _ahead(
        self, data: Any, steps: int, points: list[Point], summarise: Any, columns: pd.Index
    ) -> Any:
        """Return a table of `forecasts.summaries` for each sequence."""
        whole_number("steps", steps, most=MAX_HORIZON)
        data, seen = self._observe(data)
        ends = data.offsets[1:] - 1
        last = [
            seen.steps.marginals(p.links, seen.table(p.params), "filtered")[ends] for p in points
        ]
        moves = np.array([point.params["transition"] for point in points])
        rows = forecasts.summaries(np.array(last), moves, steps, summarise)
        return forecasts.tables(data, rows, columns)

    def forecast_states(
        self, data: Any = None, *, steps: int = 1, max_draws: int = MAX_DRAWS
    ) -> Any:
        """Return a DataFrame of the state probabilities at each of the next `steps` steps."""
        points = self._points(max_draws, by_state=True)
        return self._ahead(data, steps, points, lambda x: x.sum(axis=1), self._state_names)

    def forecast(
        self, data: Any = None, *, steps: int = 1, prob: float = 0.9, max_draws: int = MAX_DRAWS
    ) -> Any:
        """Return the predictive distribution of the next `steps` observations.

        With a stop state, it is given that the sequence goes on that long.

        Returns
        -------
        DataFrame
            A row for each step, which continues an evenly spaced index. The columns are the
            ``mean`` and the ``lower`` and ``upper`` ends of an equal-tailed interval of mass
            `prob`, under each feature if there are several. For symbols, they are each one's
            probability.
        """
        check_probability("prob", prob)
        points, emission = self._points(max_draws, by_state=False), self.model.emission
        params = stack([point.params for point in points])

        if isinstance(emission, Symbolic):
            probs, symbols = params["symbol_probs"], pd.Index(emission.symbols, name="symbol")
            return self._ahead(data, steps, points, lambda x: np.tensordot(x, probs, 2), symbols)
        law, levels = emission.distribution(params), ((1 - prob) / 2, (1 + prob) / 2)
        columns = pd.MultiIndex.from_product([emission.features, ["mean", "lower", "upper"]])

        def numbers(weights: np.ndarray) -> np.ndarray:
            ends = (forecasts.quantile(law, weights, p, emission.discrete) for p in levels)
            return np.stack([np.tensordot(weights, law.mean(), 2), *ends], axis=-1)

        return self._ahead(
            data, steps, points, numbers, columns if len(columns) > 3 else columns.droplevel(0)
        )

    def residuals(
        self,
        data: Any = None,
        *,
        given: str = "past",
        seed: int | None = 0,
        max_draws: int = MAX_DRAWS,
    ) -> Any:
        """Return normal pseudo-residuals (Zucchini, MacDonald and Langrock, 2016, chapter 6).

        Each is the normal quantile of a value's place in its predictive distribution. If that is
        discrete, the place is uniform within the value's jump (Dunn and Smyth, 1996), so a right
        model's residuals are standard normal even for small counts. Gaps give NaN.

        Parameters
        ----------
        given : {"past", "others"}
            What each step is predicted from. Given the past, a right model's residuals are also
            independent. Given all the others, outliers stand out more.
        seed : int or None
            For the places within jumps. None takes the middle of each, which varies too little.
        """
        check_choice("given", given, ("past", "others"))
        (data, seen), points = self._observe(data), self._points(max_draws, by_state=False)
        rows, tails = seen.rows_of(np.arange(data.num_steps)), 0
        shifts = None
        if self.model.emission.discrete and seed is not None:
            # A stream of its own, or it would repeat the one that simulated data with this seed.
            rng = np.random.default_rng(whole_number("seed", seed, least=0)).spawn(1)[0]
            shifts = np.multiply.outer([1, -1], rng.random(seen.each.shape) - 0.5)[:, :, None]
        for params, links in points:
            want = "predicted" if given == "past" else "others"
            weights = softmax(seen.steps.marginals(links, seen.table(params), want), axis=1)
            each = self.model.emission.tails(params, seen.values)[:, rows]
            if shifts is not None:
                each = each + shifts * self.model.emission.mass(params, seen.values)[rows]
            tails = tails + np.einsum("tk,stkf->stf", weights, each) / len(points)
        below, above = np.maximum(tails, 1e-300)
        scores = np.where(below < above, ndtri(below), -ndtri(above))
        scores[np.isnan(seen.each)] = np.nan
        if scores.shape[1] == 1:
            return data.like(scores[:, 0], name="residual")
        return data.like(scores, next(iter(self.model.emission.coords.values())))

    def plot_states(
        self, data: Any = None, *, sequence: int = 0, steps: int = 0, prob: float = 0.9
    ) -> "Figure":
        """Plot a sequence, coloured by `decode`, above the state probabilities of `smooth`.

        Parameters
        ----------
        data : optional
        sequence : int
            Which one to plot, counting from 0, if there are several.
        steps, prob
            Also plot this much of `forecast` and `forecast_states`.
        """
        from latentzoo.plots import sequences

        return sequences.states(self, data, sequence, steps, prob)

    def plot_transitions(self, *, states: Any = None) -> "Figure":
        """Plot the transition matrix of `params`, or its part for the listed `states`."""
        from latentzoo.plots import transitions

        table = pd.DataFrame(self.params["transition"].values, self._state_names, self._state_names)
        if "stop" in self.params:
            table["(stop)"] = self.params["stop"].values
        return transitions.matrix(table, states)
