"""The engine that fits an approximation to the posterior."""

import inspect
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from latentzoo.data.checks import check_choice
from latentzoo.inference.engines.declarations import (
    BACKENDS,
    complete,
    first_values,
    implementation,
)
from latentzoo.inference.engines.settings import check_counts
from latentzoo.inference.protocols import Declared, MeanField, lacking, sizes
from latentzoo.inference.runtime.chains import Chain, Options, row
from latentzoo.inference.runtime.limits import refuse_large, refuse_many_monitored
from latentzoo.inference.runtime.restarts import climb

_SETTLED_BOUND = 1e-3  # the gain a token, in a pass, at which closed-form VI stops


@dataclass(frozen=True, kw_only=True)
class VI:
    """Mean-field variational inference.

    This is an approximation: expect some bias, and often too little spread.

    Parameters
    ----------
    backend : {"numpyro", "pymc", "jax"}
        The first two climb the model's declaration by gradients: NumPyro gives each simplex a
        Dirichlet factor, and PyMC runs ADVI. "jax" is LDA's updates in closed form, at any size.
    draws : int
        Draws taken from the fitted approximation.
    max_steps : int
        Gradient steps, or for "jax" passes over the data.
    batch_size : int, optional
        For LDA under "numpyro" or "jax": look at this many documents in each update.
    """

    backend: str = "numpyro"
    draws: int = 500
    max_steps: int = 20_000
    batch_size: int | None = None

    requires: ClassVar[type] = Declared

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, (*BACKENDS, "jax"))
        check_counts(self, draws=1, max_steps=1)
        if self.batch_size is not None:
            check_counts(self, batch_size=1)
            check_choice("with a batch_size, backend", self.backend, ("numpyro", "jax"))

    @property
    def resumable(self) -> bool:
        """Whether a run has checkpoints, and can be finished after an interruption."""
        return self.backend == "jax"

    def _num_draws(self, model: Any, data: Any) -> int:
        if self.batch_size is None:
            return self.draws
        return min(self.draws, max(1, 2**25 // sum(sizes(model, data).values())))

    def check_size(self, model: Any, data: Any) -> None:
        """Raise a ValueError if the problem is too large for this engine on any machine."""
        if self.backend == "jax":
            return
        if self.batch_size is None:
            refuse_large("VI", model, data, self.draws, 250_000, 10_000_000)
        elif "batch_size" in inspect.signature(model.to_numpyro).parameters:
            refuse_large("VI", model, data, self._num_draws(model, data), 4_000_000, 200_000_000)
        else:
            raise ValueError(f"{type(model).__name__} cannot be fitted in batches")

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return one chain of independent draws, and how the run ended."""
        if self.backend == "jax":
            return self._in_closed_form(model, data, options)
        draws = self._num_draws(model, data)
        batches = {} if self.batch_size is None else {"batch_size": self.batch_size}
        (start,) = first_values(model, data, 1, options)
        chain, ended = implementation(self.backend, "vi")(
            model, data, start, self.max_steps, draws, options, **batches
        )
        return complete(model, data, [chain], options.seed), ended

    def _in_closed_form(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        if lacking(model, MeanField):
            raise ValueError(
                f"{type(model).__name__} has no closed-form VI; use backend 'numpyro' or 'pymc'"
            )
        refuse_many_monitored(model, data, self.draws)
        climber = model.mean_field(data, self.batch_size, options.init)

        def results(tops: list[Chain], _: str) -> list[Chain]:
            values, means = climber.summarise(row(tops[0].trace, 0))
            trace = {name: np.repeat([value], self.draws, 0) for name, value in values.items()}
            state = dict(tops[0].state)
            state["elbo"] = state.pop("history")
            return [Chain(trace, {}, means, kept=np.arange(self.draws), state=state)]

        limits = climber.restarts, self.max_steps, _SETTLED_BOUND
        top, ended = climb("VI", climber, *limits, options.through(results), rough=1)
        return results([top], ended), ended
