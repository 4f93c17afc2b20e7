"""What the validators ask of a model. They know nothing else about it."""

from typing import Any, Protocol

import numpy as np
import xarray as xr

from latentzoo.inference.protocols import Arrays, Model, Selection
from latentzoo.models import Simulation


class Checkable(Model, Protocol):
    """A model whose fits can be validated. `Model.labels` says which labels are exchangeable."""

    def probe(self, data: Any) -> Selection:
        """Pick a part of the large parameters that is small enough to check at any size."""

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """Return quantities that do not depend on the labels, given draws of the probe."""

    def collapsed_log_joint(self, data: Any, state: Arrays) -> float:
        """Return the log joint of the data, the discrete latents and sampled hyperparameters."""

    def redraw(self, data: Any, state: Arrays, rng: np.random.Generator) -> Any:
        """Draw new data of the same shape, given parameters and latents."""

    def checking_case(self, seed: int) -> tuple[Any, Simulation]:
        """Return a model of this kind with moderate priors, and small data on which NUTS works."""
