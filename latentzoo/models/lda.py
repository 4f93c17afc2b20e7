"""Latent Dirichlet allocation."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import gammaln

from latentzoo.data import Corpus
from latentzoo.data.checks import check_choice, whole_number
from latentzoo.data.coding import check_size
from latentzoo.inference.engines import Engine, Gibbs
from latentzoo.inference.protocols import Arrays, Selection
from latentzoo.models import priors
from latentzoo.models.base import Simulation, resolve_seed
from latentzoo.models.dirichlet import choose, dirichlet_draws
from latentzoo.models.lda_gibbs import SMALL_CORPUS, CollapsedSampler
from latentzoo.models.priors import Gamma
from latentzoo.models.topics import conditionals
from latentzoo.models.topics.model import TopicModel

MAX_TOPICS = 10_000


@dataclass(frozen=True)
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
        Each topic's concentration. A Gamma is a prior under which each one is sampled, which
        Gibbs starts from ``50 / num_topics``. None stands for ``Gamma(1, 1)``.
    eta : float, Gamma or None
        Each word's concentration, likewise fixed or sampled.

    Examples
    --------
    >>> model = LDA(2, alpha=0.1, eta=0.1)
    >>> texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    >>> fit = model.fit(texts, Gibbs(draws=100, warmup=100), seed=0)
    >>> fit.top_words(1)["word"].tolist()[1]
    'cats'
    """

    num_topics: int
    _: KW_ONLY
    alpha: Any = None
    eta: Any = 0.01

    def __post_init__(self) -> None:
        size = whole_number("num_topics", self.num_topics, most=MAX_TOPICS)
        object.__setattr__(self, "num_topics", size)
        object.__setattr__(self, "alpha", priors.as_concentration("alpha", self.alpha, size))
        object.__setattr__(self, "eta", priors.as_concentration("eta", self.eta))

    def simulate(
        self, *, num_docs: int, doc_length: Any, vocab_size: int, seed: int | None = None
    ) -> Simulation:
        """Draw parameters from their priors, hyperpriors included, and a corpus from them.

        `doc_length` is one length, or one for each document. Words are numbered from 0.
        """
        whole_number("num_docs", num_docs)
        if np.ndim(doc_length) and np.shape(doc_length) != (num_docs,):
            raise ValueError(f"doc_length must be one number, or {num_docs} of them")
        lengths = [whole_number("doc_length", n, least=0) for n in np.ravel(doc_length).tolist()]
        check_size(sum(lengths) * num_docs / len(lengths), whole_number("vocab_size", vocab_size))
        offsets = np.concatenate([[0], np.cumsum(np.broadcast_to(lengths, num_docs))])
        docs = np.repeat(np.arange(num_docs), np.diff(offsets))
        rng, size = np.random.default_rng(resolve_seed(seed)), self.num_topics

        alpha = priors.in_numpy(self.alpha, (size,), rng)
        eta = priors.in_numpy(self.eta, (), rng)
        topic_word = dirichlet_draws(rng, np.full((size, vocab_size), eta))
        doc_topic = dirichlet_draws(rng, np.tile(alpha, (num_docs, 1)))
        assignments = choose(rng, doc_topic, docs)
        words = choose(rng, topic_word, assignments)

        vocabulary: list[Any] = list(range(vocab_size))
        ids: list[Any] = list(range(num_docs))
        corpus = Corpus(
            words, offsets, vocabulary, ids, np.zeros(num_docs, int), num_columns=vocab_size
        )
        params = {
            "topic_word": (("topic", "word"), topic_word),
            "doc_topic": (("doc", "topic"), doc_topic),
            "topic_weights": (
                "topic",
                np.bincount(assignments, minlength=size) / max(1, len(docs)),
            ),
            "alpha": ("topic", alpha),
            "eta": eta,
        }
        latents = xr.Dataset({"assignments": ("token", assignments)})
        return Simulation(corpus, xr.Dataset(params, self.coords(corpus)), latents)

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function, with the assignments summed out.

        The function returns its variables, so that a larger model can call it and build on them.
        Call it with ``words=None`` to sample the words instead of observing them. Wrap your model
        in `latentzoo.reparameterise` before running NUTS on it, as ``NUTS()`` does.
        """
        import numpyro
        from numpyro.distributions import Dirichlet

        from latentzoo.models.topics.numpyro_words import Words

        corpus = self.check_data(data)
        docs, ones = corpus.docs, np.ones(len(corpus.vocabulary))

        def lda(words: Any = corpus.words) -> dict[str, Any]:
            alpha = priors.in_numpyro("alpha", self.alpha, (self.num_topics,))
            eta = priors.in_numpyro("eta", self.eta)
            with numpyro.plate("topic", self.num_topics):
                topic_word = numpyro.sample("topic_word", Dirichlet(eta * ones))
            with numpyro.plate("doc", len(corpus)):
                doc_topic = numpyro.sample("doc_topic", Dirichlet(alpha))
            with numpyro.plate("token", len(docs)):
                numpyro.sample("words", Words(doc_topic, topic_word, docs), obs=words)
            return {"alpha": alpha, "eta": eta, "topic_word": topic_word, "doc_topic": doc_topic}

        return lda

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the assignments summed out."""
        import pymc as pm

        from latentzoo.inference.pymc_dirichlet import LogGamma
        from latentzoo.models.topics.pymc_words import words

        corpus = self.check_data(data)
        ones = np.ones(len(corpus.vocabulary))
        with pm.Model(coords={**self.coords(corpus), "token": range(corpus.num_tokens)}) as lda:
            alpha = priors.in_pymc("alpha", self.alpha, ("topic",))
            eta = priors.in_pymc("eta", self.eta)
            topic_word = pm.Dirichlet(
                "topic_word", eta * ones, dims=("topic", "word"), default_transform=LogGamma()
            )
            doc_topic = pm.Dirichlet(
                "doc_topic", alpha, dims=("doc", "topic"), default_transform=LogGamma()
            )
            words("words", doc_topic, topic_word, corpus)
        return lda

    def default_engine(self, data: Corpus) -> Engine:
        """Return `Gibbs`, thinned on a small corpus, where sweeps cost less than keeping draws."""
        return Gibbs(thin=5 if data.num_tokens <= SMALL_CORPUS else 1)

    def gibbs_sampler(self, data: Corpus, method: str | None, init: None) -> CollapsedSampler:
        """Build the collapsed sampler."""
        check_choice("method", method, (None, "collapsed"))
        return CollapsedSampler(data, self.num_topics, self.alpha, self.eta, self.topic_groups())

    def conditional(self, data: Corpus, name: str, select: Selection) -> conditionals.Conditional:
        """Return a function that draws `topic_word` or `doc_topic` given the assignments."""
        if name == "topic_word":
            draw = conditionals.topic_word(data, self.num_topics, select.get("word"))
        else:
            draw = conditionals.doc_topic(data, self.num_topics, select.get("doc"))
        fixed = {"alpha": np.asarray(self.alpha), "eta": np.asarray(self.eta)}
        return lambda values, rng, size: draw(fixed | values, rng, size)

    def _hyperparameters(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        return {"alpha": (self.alpha, ("topic",)), "eta": (self.eta, ())}

    def topic_groups(self) -> np.ndarray:
        """Topics are exchangeable unless a fixed alpha tells them apart."""
        if isinstance(self.alpha, tuple):
            return np.unique(self.alpha, return_inverse=True)[1]
        return np.zeros(self.num_topics, int)

    def collapsed_log_joint(self, data: Corpus, state: Arrays) -> float:
        """Return the log probability of the words, the assignments and any sampled hyperparameters.

        This is the textbook formula on dense counts. It shares no code with the sampler.
        """
        size, topics = self.num_topics, state["assignments"]
        total = 0.0
        for name, rows, columns, shape in (
            ("alpha", data.docs, topics, (len(data), size)),
            ("eta", topics, data.words, (size, len(data.vocabulary))),
        ):
            prior = getattr(self, name)
            if isinstance(prior, Gamma):
                total += prior.log_density(state[name])
            before = np.full(shape, state[name] if isinstance(prior, Gamma) else prior)
            after = before.copy()
            np.add.at(after, (rows, columns), 1)
            total += (gammaln(after) - gammaln(before)).sum()
            total -= (gammaln(after.sum(axis=1)) - gammaln(before.sum(axis=1))).sum()
        return total

    def checking_case(self, seed: int) -> tuple["LDA", Simulation]:
        """Return a small problem with this model's kind of priors, mild enough for NUTS."""
        alpha = Gamma(8, 16) if isinstance(self.alpha, Gamma) else 0.5
        model = LDA(3, alpha=alpha, eta=Gamma(8, 16) if isinstance(self.eta, Gamma) else 0.5)
        return model, model.simulate(num_docs=40, doc_length=50, vocab_size=20, seed=seed)
