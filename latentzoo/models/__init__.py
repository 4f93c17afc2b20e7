"""The zoo. Importing a model's module is what lets `load` find it."""

from latentzoo.models.base import Model, Simulation, load
from latentzoo.models.emissions import Categorical, Emission, Gaussian, Multinomial, Poisson
from latentzoo.models.hdp.model import HDP
from latentzoo.models.hdp_hmm import HDPHMM
from latentzoo.models.hmm import HMM
from latentzoo.models.lda import LDA
from latentzoo.models.lsa import LSA, TFIDF
from latentzoo.models.markov.model import MarkovChain
from latentzoo.models.maxent import MaxEnt
from latentzoo.models.memm import MEMM
from latentzoo.models.mixture import GaussianMixture
from latentzoo.models.plsa import PLSA
from latentzoo.models.priors import Gamma
from latentzoo.models.sharded.fit import ShardedFit
from latentzoo.models.topics.coherence import coherence
from latentzoo.models.unigram import Unigram, UnigramMixture

__all__ = [
    "HDP",
    "HDPHMM",
    "HMM",
    "LDA",
    "LSA",
    "MEMM",
    "PLSA",
    "TFIDF",
    "Categorical",
    "Emission",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "MarkovChain",
    "MaxEnt",
    "Model",
    "Multinomial",
    "Poisson",
    "ShardedFit",
    "Simulation",
    "Unigram",
    "UnigramMixture",
    "coherence",
    "load",
]
