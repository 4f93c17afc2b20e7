"""The hierarchical Dirichlet process."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from latentzoo.data import Corpus
from latentzoo.data.checks import check_choice, settle, whole_number
from latentzoo.inference.engines import BACKENDS, NUTS, Gibbs
from latentzoo.inference.protocols import Arrays, Labels
from latentzoo.models import priors
from latentzoo.models.base import Simulation
from latentzoo.models.priors import Gamma
from latentzoo.models.topics.hdp import exact, sticks
from latentzoo.models.topics.hdp.fit import HDPFit
from latentzoo.models.topics.hdp.samplers import DirectSampler, FranchiseSampler
from latentzoo.models.topics.shared.model import MAX_TOPICS, TopicModel

_MOST_ROOM = 8192


@dataclass(frozen=True)
class HDP(TopicModel):
    """The hierarchical Dirichlet process (Teh, Jordan, Beal and Blei, 2006), by stick-breaking.

    For each topic k, document d, and token i of that document::

        v[k]            ~ Beta(1, gamma), and 1 for the last topic
        base_weights[k] = v[k] (1 - v[1]) ... (1 - v[k - 1])
        topic_word[k]   ~ Dirichlet(eta, ..., eta)
        doc_topic[d]    ~ Dirichlet(alpha * base_weights)
        assignment[i]   ~ Categorical(doc_topic[d])
        word[i]         ~ Categorical(topic_word[assignment[i]])

    ``topic_weights[k]`` is topic k's share of the tokens, and ``num_topics`` counts the topics that
    have any. ``fit(..., init={"num_topics": n})`` starts Gibbs from n random topics.

    Parameters
    ----------
    max_topics : int, optional
        The truncation. By default Gibbs moves it during the warm-up until it no longer matters.
        NUTS and VI need a number, and ``Gibbs(method="franchise")`` has none.
    alpha, gamma, eta : float, Gamma or None
        A document's total concentration, that of the sticks, and each word's. A Gamma is a prior
        under which it is sampled, and None stands for ``Gamma(1, 1)``.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    >>> fit = HDP().fit(texts, Gibbs(draws=200, warmup=200), seed=0)
    >>> int(fit.num_topics(min_share=0.05).idxmax())
    2
    """

    max_topics: int | None = None
    _: KW_ONLY
    alpha: Any = None
    gamma: Any = None
    eta: Any = None
    room: int = dataclasses.field(default=0, repr=False, compare=False)  # in a fit's arrays

    token_bytes: ClassVar[int] = 70
    fit_type: ClassVar[type] = HDPFit
    own_variables: ClassVar[dict[str, tuple[str, ...]]] = {
        "base_weights": ("topic",),
        "num_topics": (),
    }

    def __post_init__(self) -> None:
        if self.max_topics is not None:
            size = whole_number("max_topics", self.max_topics, least=2, most=MAX_TOPICS)
            settle(self, max_topics=size)
        for name in ("alpha", "gamma", "eta"):
            settle(self, **{name: priors.as_concentration(name, getattr(self, name))})

    @property
    def hyperparameters(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        """Each hyperparameter's fixed value or prior, and its dimensions."""
        return {name: (getattr(self, name), ()) for name in ("alpha", "gamma", "eta")}

    def doc_prior(self, values: Arrays) -> np.ndarray:
        """Return ``alpha * base_weights``."""
        return values["alpha"] * values["base_weights"]

    def _draw_own(self, values: Arrays, rng: np.random.Generator) -> Arrays:
        gamma = float(values["gamma"])
        size = self.max_topics or min(int(25 * (1 + gamma)), MAX_TOPICS)  # leaves about 1e-11
        return {"base_weights": sticks.draw(np.zeros(size), gamma, rng)[0]}

    @property
    def most_topics(self) -> int:
        """The most topics that a sampler can come to use."""
        return self.max_topics or _MOST_ROOM

    def topic_groups(self) -> np.ndarray:
        """Once they carry their base weights, all topics are exchangeable."""
        return np.zeros(self.max_topics or self.room, int)

    @property
    def labels(self) -> Labels:
        """Topics are matched by their share of each word's tokens, so small ones count little."""

        def signature(values: Arrays) -> np.ndarray:
            # The base weights tell empty topics apart.
            sizes = values["topic_weights"] + 0.01 * values.get("base_weights", 0)
            topics = values["topic_word"]
            return np.sqrt(sizes[..., None].astype(topics.dtype) * topics)

        return dataclasses.replace(super().labels, signature=signature, shares="topic_weights")

    @property
    def _startable(self) -> list[str]:
        return [*super()._startable, "num_topics"]

    def check_start_size(self, size: int) -> None:
        """Raise a ValueError unless a run can start from this many topics."""
        if size > self.most_topics:
            raise ValueError(f"init has {size} topics, but there is room for {self.most_topics}")

    def _declarable(self) -> Self:
        return self if self.max_topics else dataclasses.replace(self, max_topics=20, room=0)

    def _truncation(self) -> int:
        if self.max_topics is None:
            raise ValueError("NumPyro and PyMC need a truncation: HDP(max_topics=...)")
        return self.max_topics

    def to_numpyro(self, data: Any) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function; see `LDA.to_numpyro`."""
        import jax.numpy as jnp
        import numpyro
        from jax.scipy.special import log_ndtr
        from numpyro.distributions import Dirichlet, Normal

        from latentzoo.models.topics.shared.numpyro_words import Observer

        corpus, size = self.check_data(data), self._truncation()
        observe, ones = Observer(corpus), np.ones(len(corpus.vocabulary))

        def hdp(words: Any = corpus.words) -> dict[str, Any]:
            hyper = {
                name: priors.in_numpyro(name, p) for name, (p, _) in self.hyperparameters.items()
            }
            normals = numpyro.sample("stick_normals", Normal().expand([size - 1]).to_event())
            weights = sticks.from_normals(jnp, log_ndtr, normals, hyper["gamma"])
            numpyro.deterministic("base_weights", weights)
            with numpyro.plate("topic", size):
                topic_word = numpyro.sample("topic_word", Dirichlet(hyper["eta"] * ones))
            with numpyro.plate("doc", len(corpus)) as docs:
                doc_topic = numpyro.sample("doc_topic", Dirichlet(hyper["alpha"] * weights))
            observe(words, docs, doc_topic, topic_word)
            return hyper | {
                "base_weights": weights,
                "topic_word": topic_word,
                "doc_topic": doc_topic,
            }

        return hdp

    def to_pymc(self, data: Any) -> Any:
        """Return the model as a ``pm.Model``, with the assignments summed out."""
        import pymc as pm
        import pytensor.tensor as pt

        from latentzoo.inference.backends.pymc_dirichlet import dirichlet
        from latentzoo.models.topics.shared.pymc_words import words

        corpus, size = self.check_data(data), self._truncation()
        ones = np.ones(len(corpus.vocabulary))
        with pm.Model(coords={**self.coords(corpus), "token": range(corpus.num_tokens)}) as hdp:
            alpha, gamma, eta = (priors.in_pymc(n, p) for n, (p, _) in self.hyperparameters.items())
            normals = pm.Normal("stick_normals", shape=size - 1)
            weights = sticks.from_normals(
                pt, lambda x: pm.logcdf(pm.Normal.dist(), x), normals, gamma
            )
            weights = pm.Deterministic("base_weights", weights, dims="topic")
            topic_word = dirichlet("topic_word", eta * ones, dims=("topic", "word"))
            doc_topic = dirichlet("doc_topic", alpha * weights, dims=("doc", "topic"))
            words("words", doc_topic, topic_word, corpus)
        return hdp

    def default_engine(self, data: Corpus) -> Any:
        """Return `Gibbs`, with a warm-up long enough for the number of topics to settle."""
        usual: Any = super().default_engine(data)
        return dataclasses.replace(usual, warmup=600, chains=min(usual.chains, 6))

    def gibbs_sampler(self, data: Corpus, method: str | None, init: Arrays | None) -> Any:
        """Build the direct-assignment sampler, its partially collapsed form, or the franchise."""
        check_choice("method", method, (None, "direct", "partial", "franchise"))
        if method == "franchise" and self.max_topics is not None:
            raise ValueError("the franchise sampler has no truncation; leave max_topics out")
        if method == "franchise":
            return FranchiseSampler(self, data, init)
        return DirectSampler(self, data, init, method == "partial")

    def collapsed_log_joint(self, data: Corpus, state: Arrays) -> float:
        """Return the log probability of the words, assignments and any sampled hyperparameters.

        With a truncation, topics are numbered in stick order. With none, it is the probability of
        the partition of the tokens. It sums over table counts, so it is for small corpora.
        """
        alpha, gamma = (float(self.hyperparameter(name, state)) for name in ("alpha", "gamma"))
        topics = exact.log_prior(data, state["assignments"], alpha, gamma, self.max_topics)
        return topics + self._log_joint_of_words(data, state)

    def latents(self, data: Corpus) -> tuple[str, int, int | None] | None:
        """With no truncation, only partitions of the tokens have probabilities."""
        return (latents := super().latents(data)) and (*latents[:2], self.max_topics)

    def checking_engines(self) -> dict[str, Any]:
        """With a truncation, Gibbs and the declarations; with none, the two Gibbs samplers."""
        if self.max_topics:
            nuts = {f"NUTS {b}": NUTS(backend=b, target_accept=0.95) for b in BACKENDS}
            return (
                super().checking_engines()
                | nuts
                | {"Gibbs partial": Gibbs(thin=5, method="partial")}
            )
        return {
            "Gibbs direct": Gibbs(thin=5),
            "Gibbs franchise": Gibbs(warmup=100, method="franchise"),
        }

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem with this model's kind of priors, mild enough for NUTS."""
        mild = {"alpha": Gamma(12, 3), "gamma": Gamma(12, 6), "eta": Gamma(12, 16)}
        hyper: Any = {
            name: prior if isinstance(getattr(self, name), Gamma) else prior.shape / prior.rate
            for name, prior in mild.items()
        }
        model = dataclasses.replace(self, max_topics=self.max_topics and 4, room=0, **hyper)
        shape = self._checking_shape(tiny, num_docs=10, doc_length=8, vocab_size=6)
        return model, model.simulate(**shape, seed=seed)
