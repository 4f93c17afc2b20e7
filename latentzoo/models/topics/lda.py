"""Latent Dirichlet allocation."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from latentzoo.data import Corpus
from latentzoo.data.checks import check_choice, settle, whole_number
from latentzoo.inference.engines import VI, Gibbs
from latentzoo.inference.protocols import Arrays
from latentzoo.models import priors
from latentzoo.models.base import Simulation, brief_repr
from latentzoo.models.dirichlet import log_polya
from latentzoo.models.priors import Gamma
from latentzoo.models.topics.shared import seeds
from latentzoo.models.topics.shared.mean_field import MeanField
from latentzoo.models.topics.shared.model import MAX_TOPICS, TopicModel
from latentzoo.models.topics.shared.sampler import CollapsedSampler


@dataclass(frozen=True, repr=False)
class LDA(TopicModel):
    """Latent Dirichlet allocation (Blei, Ng and Jordan, 2003), with a prior on the topics.

    For each topic k, document d, and token i of that document::

        topic_word[k] ~ Dirichlet(eta, ..., eta)
        doc_topic[d]  ~ Dirichlet(alpha[1], ..., alpha[K])
        assignment[i] ~ Categorical(doc_topic[d])
        word[i]       ~ Categorical(topic_word[assignment[i]])

    ``topic_weights[k]`` is the share of the tokens that are assigned to topic k.

    Parameters
    ----------
    num_topics : int
    alpha : float, array, Gamma or None
        Each topic's concentration. A Gamma is a prior under which each one is sampled. None stands
        for ``Gamma(1, 1)``.
    eta : float, Gamma or None
        Each word's concentration, likewise fixed or sampled.
    seed_words : lists of words, or a mapping from topic numbers to them
        Words that anchor topics, which then keep their numbers. It needs a fixed `eta`. A word that
        the corpus lacks is left out, with a warning.
    seed_weight : int, optional
        What is added to a seed word's concentration in its topic. By default it is 1% of an
        average topic's tokens, and at least 10.

    Examples
    --------
    >>> model = LDA(2, alpha=0.1, eta=0.1, seed_words=[["purr"]])
    >>> texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    >>> fit = model.fit(texts, Gibbs(draws=100, warmup=100), seed=0)
    >>> fit.top_words(1)["word"].tolist()[0]
    'cats'
    """

    num_topics: int
    _: KW_ONLY
    alpha: Any = None
    eta: Any = 0.05
    seed_words: Any = ()
    seed_weight: Any = None

    def __post_init__(self) -> None:
        size = whole_number("num_topics", self.num_topics, most=MAX_TOPICS)
        alpha = priors.as_concentration("alpha", self.alpha, size)
        settle(self, num_topics=size, alpha=alpha, eta=priors.as_concentration("eta", self.eta))
        settle(self, seed_words=seeds.as_lists(self.seed_words, size))
        if self.seed_weight is not None:
            settle(self, seed_weight=whole_number("seed_weight", self.seed_weight, most=10**6))
        if self.seed_words and isinstance(self.eta, Gamma):
            raise ValueError("seed_words needs a fixed eta")

    def __repr__(self) -> str:
        return brief_repr(self, always=("alpha", "eta"))

    @property
    def hyperparameters(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        """Each hyperparameter's fixed value or prior, and its dimensions."""
        return {"alpha": (self.alpha, ("topic",)), "eta": (self.eta, ())}

    def topic_groups(self) -> np.ndarray:
        """Topics are exchangeable unless a fixed alpha or their seed words tell them apart."""
        alphas = self.alpha if isinstance(self.alpha, tuple) else [0] * self.num_topics
        kinds = list(zip(alphas, self.seed_words or [()] * self.num_topics, strict=True))
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        return np.array([numbers[kind] for kind in kinds])

    def prepare(self, data: Any, y: Any, init: Any) -> tuple[Self, Corpus, Arrays | None]:
        """Check the arguments of `fit`, and spell any seed words as the corpus does."""
        if self.seed_weight is not None and not self.seed_words:
            raise ValueError("seed_weight needs seed_words")
        model, corpus, init = super().prepare(data, y, init)
        if self.seed_words:
            weight = self.seed_weight or seeds.default_weight(corpus, self.num_topics)
            words = seeds.in_vocabulary(self.seed_words, corpus)
            model = dataclasses.replace(self, seed_words=words, seed_weight=weight)
        return model, corpus, init

    def seed_tokens(self, corpus: Corpus) -> np.ndarray:
        """Return the words and topics of pseudo-tokens, each of which adds 1 to the prior."""
        weight = self.seed_weight or seeds.default_weight(corpus, self.num_topics)
        return seeds.tokens(self.seed_words, weight, corpus)

    def to_numpyro(self, data: Any, *, batch_size: int | None = None) -> Callable[..., Any]:
        """Return the model as a plain NumPyro function, with the assignments summed out.

        The function returns its variables, so that a larger model can call it and build on them.
        Call it with ``words=None`` to sample the words instead of observing them. Wrap your model
        in `latentzoo.reparameterise` before running NUTS on it, as ``NUTS()`` does.

        With a `batch_size`, each call subsamples that many documents, for SVI. It also returns
        their positions as ``docs``, and their plate as ``doc_plate``.
        """
        import numpyro
        from numpyro.distributions import Dirichlet

        from latentzoo.models.topics.shared.numpyro_words import Observer

        model, corpus, _ = self.prepare(data, None, None)
        observe, ones = Observer(corpus, batch_size), np.ones(len(corpus.vocabulary))
        seeded = model.seed_counts(corpus) if self.seed_words else 0

        def lda(words: Any = corpus.words) -> dict[str, Any]:
            alpha = priors.in_numpyro("alpha", self.alpha, (self.num_topics,))
            eta = priors.in_numpyro("eta", self.eta)
            with numpyro.plate("topic", self.num_topics):
                topic_word = numpyro.sample("topic_word", Dirichlet(eta * ones + seeded))
            doc_plate = numpyro.plate("doc", len(corpus), observe.batch_size)
            with doc_plate as docs:
                doc_topic = numpyro.sample("doc_topic", Dirichlet(alpha))
            observe(words, docs, doc_topic, topic_word)
            variables = {"topic_word": topic_word, "doc_topic": doc_topic, "alpha": alpha}
            return {**variables, "eta": eta, "docs": docs, "doc_plate": doc_plate}

        return lda

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the assignments summed out."""
        import pymc as pm

        from latentzoo.inference.backends.pymc_dirichlet import dirichlet
        from latentzoo.models.topics.shared.pymc_words import words

        model, corpus, _ = self.prepare(data, None, None)
        ones = np.ones(len(corpus.vocabulary))
        seeded = model.seed_counts(corpus) if self.seed_words else 0
        with pm.Model(coords={**self.coords(corpus), "token": range(corpus.num_tokens)}) as lda:
            alpha = priors.in_pymc("alpha", self.alpha, ("topic",))
            eta = priors.in_pymc("eta", self.eta)
            topic_word = dirichlet("topic_word", eta * ones + seeded, dims=("topic", "word"))
            doc_topic = dirichlet("doc_topic", alpha, dims=("doc", "topic"))
            words("words", doc_topic, topic_word, corpus)
        return lda

    def gibbs_sampler(self, data: Corpus, method: str | None, init: Arrays | None) -> Any:
        """Build the collapsed sampler, or the partially collapsed one."""
        check_choice("method", method, (None, "collapsed", "partial"))
        return CollapsedSampler(self, data, init, method == "partial")

    def mean_field(self, data: Corpus, batch_size: int | None, init: Arrays | None) -> MeanField:
        """Build the variational updates."""
        return MeanField(self, data, batch_size, init)

    def collapsed_log_joint(self, data: Corpus, state: Arrays) -> float:
        """Return the log probability of the words, assignments and any sampled hyperparameters."""
        alpha = np.full((len(data), self.num_topics), self.hyperparameter("alpha", state))
        topics = log_polya(alpha, data.docs, state["assignments"])
        return topics + self._log_joint_of_words(data, state)

    def checking_engines(self) -> dict[str, Any]:
        """Return every engine, closed-form VI included."""
        samplers = {"Gibbs": Gibbs(thin=10), "Gibbs partial": Gibbs(thin=10, method="partial")}
        return samplers | super().checking_engines() | samplers | {"VI jax": VI(backend="jax")}

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem with this model's kind of priors, mild enough for NUTS."""
        alpha, eta = (Gamma(8, 16) if isinstance(p, Gamma) else 0.5 for p in (self.alpha, self.eta))
        anchors: Any = {"seed_words": [[0], [1, 2]], "seed_weight": 3} if self.seed_words else {}
        model = dataclasses.replace(self, num_topics=3, alpha=alpha, eta=eta, **anchors)
        shape = self._checking_shape(tiny, num_docs=40, doc_length=50, vocab_size=20)
        if self.seed_words and not tiny:  # few enough data for topics to trade their seeds
            shape = {"num_docs": 8, "doc_length": 8, "vocab_size": 8}
        return model, model.simulate(**shape, seed=seed)
