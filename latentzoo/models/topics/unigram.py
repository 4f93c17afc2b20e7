"""The unigram baseline, and the mixture of unigrams."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp, softmax, xlogy

from latentzoo.data import Corpus
from latentzoo.data.checks import check_choice, settle, whole_number
from latentzoo.inference.engines import Direct, Engine, Gibbs
from latentzoo.inference.protocols import Arrays
from latentzoo.models import priors
from latentzoo.models.base import Simulation
from latentzoo.models.dirichlet import choose, dirichlet_draws, log_polya
from latentzoo.models.priors import Gamma
from latentzoo.models.topics.shared import clusters
from latentzoo.models.topics.shared.heldout import Bags
from latentzoo.models.topics.shared.model import MAX_TOPICS, TopicModel

_VANISHING = 1e-200


@dataclass(frozen=True)
class UnigramMixture(TopicModel):
    """A mixture of unigrams (Nigam and others, 2000): one topic for each document.

    For each topic k, document d, and token i of that document::

        weights       ~ Dirichlet(alpha, ..., alpha)
        topic_word[k] ~ Dirichlet(eta, ..., eta)
        topic[d]      ~ Categorical(weights)
        word[i]       ~ Categorical(topic_word[topic[d]])

    A draw of ``doc_topic[d]`` marks the document's topic, so its mean holds each one's probability.

    Parameters
    ----------
    num_topics : int
    alpha : float
    eta : float, Gamma or None
        Fixed, or sampled under this prior. None stands for ``Gamma(1, 1)``.

    Examples
    --------
    >>> from latentzoo import Gibbs
    >>> texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    >>> fit = UnigramMixture(2).fit(texts, Gibbs(draws=50, warmup=50), seed=0)
    >>> fit.topics(1)["words"][fit.transform("A nap").idxmax(axis=1)].item()
    'cats'
    """

    num_topics: int
    _: KW_ONLY
    alpha: float = 1.0
    eta: Any = None

    token_bytes: ClassVar[int] = 80
    own_variables: ClassVar[dict[str, tuple[str, ...]]] = {"weights": ("topic",)}

    def __post_init__(self) -> None:
        size = whole_number("num_topics", self.num_topics, most=MAX_TOPICS)
        if not isinstance(alpha := priors.as_concentration("alpha", self.alpha), float):
            raise ValueError("a mixture's alpha is a fixed number")
        settle(self, num_topics=size, alpha=alpha, eta=priors.as_concentration("eta", self.eta))

    @property
    def hyperparameters(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        """Each hyperparameter's fixed value or prior, and its dimensions."""
        return {"alpha": (self.alpha, ("topic",)), "eta": (self.eta, ())}

    def topic_groups(self) -> np.ndarray:
        """All topics are exchangeable."""
        return np.zeros(self.num_topics, int)

    def doc_prior(self, values: Arrays) -> np.ndarray:
        """As its concentrations vanish, a Dirichlet picks one topic in proportion to them."""
        return _VANISHING * np.maximum(values["weights"], 1e-100)

    def _draw_own(self, values: Arrays, rng: np.random.Generator) -> Arrays:
        return {"weights": dirichlet_draws(rng, values["alpha"])}

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function; see `LDA.to_numpyro`."""
        import numpyro
        from numpyro.distributions import Dirichlet

        from latentzoo.models.topics.shared.numpyro_words import Documents

        corpus = self.check_data(data)
        docs, ones = corpus.docs, np.ones(len(corpus.vocabulary))

        def mixture(words: Any = corpus.words) -> dict[str, Any]:
            eta = priors.in_numpyro("eta", self.eta)
            weights = numpyro.sample("weights", Dirichlet(np.full(self.num_topics, self.alpha)))
            with numpyro.plate("topic", self.num_topics):
                topic_word = numpyro.sample("topic_word", Dirichlet(eta * ones))
            numpyro.sample("words", Documents(weights, topic_word, docs, len(corpus)), obs=words)
            return {"eta": eta, "weights": weights, "topic_word": topic_word}

        return mixture

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the documents' topics summed out."""
        import pymc as pm

        from latentzoo.inference.backends.pymc_dirichlet import dirichlet
        from latentzoo.models.topics.shared.pymc_words import documents

        corpus = self.check_data(data)
        ones = np.ones(len(corpus.vocabulary))
        with pm.Model(coords={**self.coords(corpus), "token": range(corpus.num_tokens)}) as mixture:
            eta = priors.in_pymc("eta", self.eta)
            weights = dirichlet("weights", np.full(self.num_topics, self.alpha), dims="topic")
            topic_word = dirichlet("topic_word", eta * ones, dims=("topic", "word"))
            documents("words", weights, topic_word, corpus)
        return mixture

    def gibbs_sampler(self, data: Corpus, method: str | None, init: Arrays | None) -> Any:
        """Build the collapsed sampler."""
        check_choice("method", method, (None, "collapsed"))
        return clusters.ClusterSampler(self, data, init)

    def proportions(self, params: Arrays, bags: Bags) -> np.ndarray:
        """Return each document's probability of each topic."""
        matrix, used = bags.used()
        return softmax(
            clusters.log_joints(matrix, params["weights"], params["topic_word"][:, used]), 1
        )

    def doc_log_likelihoods(
        self, data: Corpus, draws: Arrays, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (draw, doc) log probabilities of the words, with the topic summed out exactly."""
        matrix, pairs = data.to_matrix(), zip(draws["weights"], draws["topic_word"], strict=True)
        return np.array([logsumexp(clusters.log_joints(matrix, *pair), axis=1) for pair in pairs])

    def derive(self, data: Corpus, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Draw the documents' topics, which the declarations sum out."""
        matrix, docs = data.to_matrix(), np.arange(len(data))
        pairs = zip(draws["weights"], draws["topic_word"], strict=True)
        topics = [choose(rng, softmax(clusters.log_joints(matrix, *p), 1), docs) for p in pairs]
        marks = np.eye(self.num_topics)[np.array(topics)]
        return {"doc_topic": marks, **self._of_totals(data.lengths @ marks)}

    def collapsed_log_joint(self, data: Corpus, state: Arrays) -> float:
        """Return the log probability of the words, assignments and any sampled hyperparameters."""
        topics, filled = state["assignments"], data.lengths > 0
        own = topics[data.offsets[:-1][filled]]
        if not np.array_equal(topics, own.repeat(data.lengths[filled])):
            return -np.inf
        chosen = log_polya(np.full((1, self.num_topics), self.alpha), 0 * own, own)
        return chosen + self._log_joint_of_words(data, state)

    def checking_engines(self) -> dict[str, Any]:
        """Return every engine. Gibbs moves whole documents, so it needs little thinning."""
        return super().checking_engines() | {"Gibbs": Gibbs(warmup=100, thin=2)}

    def log_likelihood(self, data: Corpus, draws: Arrays) -> np.ndarray:
        """Return the log-likelihood under each draw, with the documents' topics summed out."""
        each = xlogy(data.to_matrix().toarray()[:, None], draws["topic_word"][:, None]).sum(axis=-1)
        return logsumexp(each, axis=-1, b=draws["weights"][:, None]).sum(axis=-1)

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem with this model's kind of priors, mild enough for NUTS."""
        eta = Gamma(8, 10) if isinstance(self.eta, Gamma) else 0.8
        model = dataclasses.replace(self, num_topics=2, alpha=2, eta=eta)
        shape = self._checking_shape(tiny, num_docs=30, doc_length=5, vocab_size=8)
        shape |= {"num_docs": 5, "doc_length": [2, 1, 0, 2, 2]} if tiny else {}
        return model, model.simulate(**shape, seed=seed)


@dataclass(frozen=True)
class Unigram(TopicModel):
    """One distribution for all the words: the baseline that a topic model has to beat.

    For each token i::

        topic_word[0] ~ Dirichlet(eta, ..., eta)
        word[i]       ~ Categorical(topic_word[0])

    Examples
    --------
    >>> Unigram(eta=1).fit([["a", "a", "b"]]).params["topic_word"].values
    array([[0.6, 0.4]])
    """

    _: KW_ONLY
    eta: float = 0.01

    def __post_init__(self) -> None:
        if not isinstance(eta := priors.as_concentration("eta", self.eta), float):
            raise ValueError("Unigram's eta is a fixed number; to sample it, use UnigramMixture(1)")
        settle(self, eta=eta)

    @property
    def hyperparameters(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        """The fixed value of eta, which has no dimensions."""
        return {"eta": (self.eta, ())}

    def topic_groups(self) -> np.ndarray:
        """There is one topic."""
        return np.zeros(1, int)

    def doc_prior(self, values: Arrays) -> np.ndarray:
        """Any concentration gives the one topic all of a document."""
        return np.ones(1)

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function; see `LDA.to_numpyro`."""
        import numpyro
        from numpyro.distributions import Categorical, Dirichlet

        corpus = self.check_data(data)
        prior = Dirichlet(np.full((1, len(corpus.vocabulary)), self.eta)).to_event()

        def unigram(words: Any = corpus.words) -> dict[str, Any]:
            topic_word = numpyro.sample("topic_word", prior)
            with numpyro.plate("token", corpus.num_tokens):
                numpyro.sample("words", Categorical(topic_word[0]), obs=words)
            return {"topic_word": topic_word}

        return unigram

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``."""
        import pymc as pm

        from latentzoo.inference.backends.pymc_dirichlet import dirichlet

        corpus = self.check_data(data)
        prior = np.full(len(corpus.vocabulary), self.eta)
        with pm.Model(coords={**self.coords(corpus), "token": range(corpus.num_tokens)}) as unigram:
            topic_word = dirichlet("topic_word", prior, dims=("topic", "word"))
            pm.Categorical("words", topic_word[0], observed=corpus.words, dims="token")
        return unigram

    def default_engine(self, data: Corpus) -> Engine:
        """Return `Direct`."""
        return Direct()

    def posterior(
        self, data: Corpus, draws: int, rng: np.random.Generator
    ) -> tuple[Arrays, Arrays]:
        """Return the Dirichlet posterior's mean. Its draws are made when they are asked for."""
        counts = np.bincount(data.words, minlength=len(data.vocabulary))[None] + self.eta
        means = {"topic_word": counts / counts.sum(), "doc_topic": np.ones((len(data), 1))}
        return {"topic_weights": np.ones((draws, 1))}, means

    def proportions(self, params: Arrays, bags: Bags) -> np.ndarray:
        """Return ones."""
        return np.ones((len(bags.keys), 1))

    def derive(self, data: Corpus, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Give the one topic all of every document."""
        ones = np.ones((len(draws["topic_word"]), len(data), 1))
        return {"doc_topic": ones, "topic_weights": ones[:, 0]}

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem with a prior that is mild enough for NUTS."""
        model = dataclasses.replace(self, eta=0.5)
        shape = self._checking_shape(tiny, num_docs=4, doc_length=10, vocab_size=8)
        return model, model.simulate(**shape, seed=seed)
