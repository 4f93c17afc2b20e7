"""What the validators ask of a model. They know nothing else about it."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import xarray as xr

from latentzoo.inference.protocols import Arrays, Model, Selection, lacking
from latentzoo.models import Simulation


class Checkable(Model, Protocol):
    """A model whose fits can be validated. `Model.labels` says which labels are exchangeable."""

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Any, Simulation]:
        """Return a model of this kind with moderate priors, and data from it on which NUTS works.

        The model must not depend on the seed. A `tiny` case has about six observations.
        """

    def probe(self, data: Any) -> Selection:
        """Pick a part of the large parameters that is small enough to check at any size."""

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """Return quantities that do not depend on the labels, given draws of the probe."""

    def log_likelihood(self, data: Any, draws: Arrays) -> np.ndarray:
        """Return the log-likelihood under each draw, by code that shares nothing with a kernel."""

    def redraw(self, data: Any, state: Arrays, rng: np.random.Generator) -> Any:
        """Draw new data of the same shape, given parameters and latents."""


class Latents(NamedTuple):
    """The discrete latent variables: the snapshot that holds them, and its possible values."""

    name: str
    num_items: int
    num_labels: int | None  # None if there is no limit, so that only partitions have probabilities


class Enumerable(Checkable, Protocol):
    """A model whose parameters can be integrated out."""

    def latents(self, data: Any) -> tuple[str, int, int | None] | None:
        """Return the fields of `Latents`, or None if this model's options rule enumeration out."""

    def collapsed_log_joint(self, data: Any, state: Arrays) -> float:
        """Return the log joint of the data and the discrete latents."""


class Criticisable(Model, Protocol):
    """A model with posterior predictive checks."""

    def discrepancies(
        self, data: Any, params: Arrays, rng: np.random.Generator
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Return statistics of the data, and of a replicate, under one draw of the parameters."""


def need(model: Any, protocol: Any, check: str) -> None:
    """Raise a ValueError that names the methods that a model lacks for a check."""
    if absent := ", ".join(lacking(model, protocol)):
        raise ValueError(f"{check} cannot be run on {type(model).__name__}, which lacks {absent}")
