"""Engines, the protocols they ask of a model, and the fit they return."""

from latentzoo.inference.engines import NUTS, VI, Gibbs
from latentzoo.inference.fit import Fit

__all__ = ["NUTS", "VI", "Fit", "Gibbs"]
