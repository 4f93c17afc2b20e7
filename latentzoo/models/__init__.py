"""The zoo. Importing a model's module is what lets `load` find it."""

from latentzoo.models.base import Model, Simulation, load
from latentzoo.models.emissions import Categorical, Emission, Gaussian, Multinomial, Poisson
from latentzoo.models.hmm import HMM
from latentzoo.models.lda import LDA
from latentzoo.models.markov.model import MarkovChain
from latentzoo.models.mixture import GaussianMixture
from latentzoo.models.priors import Gamma

__all__ = [
    "HMM",
    "LDA",
    "Categorical",
    "Emission",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "MarkovChain",
    "Model",
    "Multinomial",
    "Poisson",
    "Simulation",
    "load",
]
