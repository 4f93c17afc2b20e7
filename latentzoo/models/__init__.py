"""The zoo. Importing a model's module is what lets `load` find it."""

from latentzoo.models.base import Model, Simulation, load
from latentzoo.models.classifiers.maxent import MaxEnt
from latentzoo.models.classifiers.memm import MEMM
from latentzoo.models.priors import Gamma
from latentzoo.models.sequences.emissions import (
    Categorical,
    Emission,
    Gaussian,
    Multinomial,
    Poisson,
)
from latentzoo.models.sequences.hdp_hmm import HDPHMM
from latentzoo.models.sequences.hmm import HMM
from latentzoo.models.sequences.markov.model import MarkovChain
from latentzoo.models.sequences.mixture import GaussianMixture
from latentzoo.models.topics.hdp.model import HDP
from latentzoo.models.topics.lda import LDA
from latentzoo.models.topics.lsa import LSA, TFIDF
from latentzoo.models.topics.plsa import PLSA
from latentzoo.models.topics.sharded.fit import ShardedFit
from latentzoo.models.topics.shared.coherence import coherence
from latentzoo.models.topics.unigram import Unigram, UnigramMixture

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
