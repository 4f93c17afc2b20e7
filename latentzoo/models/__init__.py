"""The zoo. Importing a model's module is what lets `load` find it."""

from latentzoo.models.base import Model, Simulation, load
from latentzoo.models.lda import LDA
from latentzoo.models.priors import Gamma

__all__ = ["LDA", "Gamma", "Model", "Simulation", "load"]
