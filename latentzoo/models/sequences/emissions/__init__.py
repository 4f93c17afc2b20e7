"""The distributions that a hidden state can emit."""

from typing import Any

from latentzoo.models.sequences.emissions.base import Emission
from latentzoo.models.sequences.emissions.gaussian import Gaussian
from latentzoo.models.sequences.emissions.poisson import Poisson
from latentzoo.models.sequences.emissions.redundant import ReducedGaussian
from latentzoo.models.sequences.emissions.symbols import Categorical, Multinomial

__all__ = [
    "Categorical",
    "Emission",
    "Gaussian",
    "Multinomial",
    "Poisson",
    "ReducedGaussian",
    "as_emission",
]

_BY_NAME = {kind.__name__.lower(): kind for kind in (Categorical, Gaussian, Multinomial, Poisson)}


def as_emission(value: Any) -> Emission:
    """Take an emission, or the name of a built-in one with its default priors."""
    if isinstance(value, Emission):
        return value
    if not isinstance(value, str) or value not in _BY_NAME:
        names = ", ".join(map(repr, _BY_NAME))
        raise ValueError(f"emission must be one of {names} or an Emission object, not {value!r}")
    return _BY_NAME[value]()
