"""Probabilistic latent semantic analysis."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from latentzoo.data import Corpus
from latentzoo.inference.engines import EM, Engine, Gibbs
from latentzoo.inference.protocols import Arrays
from latentzoo.models.base import Simulation
from latentzoo.models.priors import Gamma
from latentzoo.models.topics.lda import LDA
from latentzoo.models.topics.shared import aspects
from latentzoo.models.topics.shared.fit import TopicFit
from latentzoo.models.topics.shared.heldout import Bags
from latentzoo.models.topics.shared.model import TopicModel
from latentzoo.models.topics.shared.tables import affordable_restarts


class PLSAFit(TopicFit):
    """A fitted PLSA model. After EM, new documents are folded in by EM too."""

    @property
    def temperature(self) -> float:
        """What tempered EM chose, or else 1. Each E-step's weights have its inverse as a power."""
        return float(self.chains[0].state.get("temperature", 1))

    def _proportions(self, params: Arrays, bags: Bags) -> np.ndarray:
        if isinstance(self.engine, EM):
            return aspects.fold_in(params["topic_word"], self.temperature, bags)
        return super()._proportions(params, bags)


@dataclass(frozen=True, repr=False)
class PLSA(LDA):
    """Probabilistic latent semantic analysis (Hofmann, 1999).

    For each token i of each document d::

        assignment[i] ~ Categorical(doc_topic[d])
        word[i]       ~ Categorical(topic_word[assignment[i]])

    `EM` treats both tables as free parameters. The other engines put flat priors on them, which
    makes the model LDA with both concentrations at 1, and its mode the maximum-likelihood one.

    Parameters
    ----------
    num_topics : int
    alpha, eta : float
        The concentrations of `doc_topic` and `topic_word`, for ``EM(map=True)`` and the Bayesian
        engines.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    >>> PLSA(2).fit(texts, seed=0).top_words(1)["word"].tolist()[1]
    'cats'
    """

    num_topics: int
    _: KW_ONLY
    alpha: Any = 1.0
    eta: Any = 1.0

    seed_words: ClassVar[Any] = ()  # type: ignore[misc]
    seed_weight: ClassVar[Any] = None  # type: ignore[misc]
    fit_type: ClassVar[type] = PLSAFit

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.alpha, Gamma) or isinstance(self.eta, Gamma):
            raise ValueError("PLSA's alpha and eta are fixed numbers; to sample them, use LDA")

    def default_engine(self, data: Corpus) -> Engine:
        """Return tempered `EM`, because the plain maximum overfits badly."""
        return EM(
            tempered=True, restarts=max(2, affordable_restarts(data.num_tokens, self.num_topics))
        )

    def climber(self, data: Corpus, map: bool, init: Arrays | None) -> aspects.AspectEM:
        """Build the EM steps."""
        if map and min(np.min(self.alpha), self.eta) < 1:
            raise ValueError("with a concentration below 1 the posterior density has no maximum")
        return aspects.AspectEM(self, data, map, init)

    def tempered_climber(self, data: Corpus, init: Arrays | None, seed: int) -> aspects.TemperedEM:
        """Build the tempered EM steps, with the tokens that `seed` holds out."""
        return aspects.TemperedEM(self, data, init, seed)

    def derive(self, data: Corpus, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Take the parameters from EM's tables, or draw `topic_weights` for another engine."""
        if "docs" in draws:
            return aspects.parameters(data, self.num_topics, draws)
        return super().derive(data, draws, rng)

    def checking_engines(self) -> dict[str, Any]:
        """Return the engines that fit the declared model."""
        own = {
            "Gibbs partial": Gibbs(thin=5, method="partial"),
            "EM": EM(restarts=4, tolerance=1e-8),
        }
        return TopicModel.checking_engines(self) | own

    def checking_case(self, seed: int, tiny: bool = False) -> tuple["PLSA", Simulation]:
        """Return a small problem under flat priors."""
        model = type(self)(2)
        shape = self._checking_shape(tiny, num_docs=15, doc_length=20, vocab_size=8)
        return model, model.simulate(**shape, seed=seed)
