"""Keep single observations out of a fit of hidden states that is to be shared."""

import dataclasses
from typing import Any

import numpy as np

from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.models.sequences.emissions import Categorical
from latentzoo.models.sequences.shared.observations import Observations

_TOO_FEW = 2.5  # a mean gives away one observation, and with a variance, two
_SURE = 0.9


def shareable(model: Any, seen: Observations, params: Arrays, links: Weights) -> Any:
    """Return the model with priors that tell nothing of any one observation.

    Raises a ValueError if a state's own parameters would. Symbols are names, which are kept anyway.
    """
    if isinstance(model.emission, Categorical):
        return model
    weights = seen.steps.marginals(links, seen.table(params), "smoothed").T
    present = ~np.isnan(seen.each)
    lone = ((weights @ present < _TOO_FEW) & ((weights > _SURE) @ present)).any(axis=1)
    if lone.any():
        state = lone.argmax()
        raise ValueError(
            f"{model.label} {model.coords()[model.label][state]} rests on one or two observations, "
            "which its parameters would give away. Fit again without them (one is at position "
            f"{weights[state].argmax()}, counting from 0) or with fewer {model.label}s, then share"
        )
    return dataclasses.replace(model, emission=model.emission.for_sharing(seen.each))
