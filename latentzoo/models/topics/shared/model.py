"""The part of a model's description that is the same for every topic model."""

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr
from scipy.special import xlogy

from latentzoo.data.checks import check_choice, whole_number
from latentzoo.data.coding import check_size
from latentzoo.data.corpus import Corpus, as_corpus
from latentzoo.inference.engines import Direct, Engine, Gibbs
from latentzoo.inference.protocols import Arrays, Labels, Selection, fixed_values
from latentzoo.inference.results.modes import MINOR
from latentzoo.inference.runtime.chains import row
from latentzoo.inference.runtime.limits import Footprint
from latentzoo.inference.runtime.snapshots import held_bytes
from latentzoo.kernels.topics.fold_in import fold_in
from latentzoo.models import discrepancies, priors
from latentzoo.models.base import Model, Simulation, resolve_seed
from latentzoo.models.dirichlet import choose, dirichlet_draws, log_polya
from latentzoo.models.priors import Gamma
from latentzoo.models.topics.shared import admixture, conditionals, evidence, starts
from latentzoo.models.topics.shared.fit import TopicFit
from latentzoo.models.topics.shared.heldout import Bags
from latentzoo.models.topics.shared.sampler import SMALL_CORPUS

MAX_TOPICS = 10_000
USUAL_ROOM = 256  # for topics, in a sampler that makes its own
_CHAINS, _WARMUP, _DRAWS = 7, 350, 60
_MOST_VISITS = 10**9  # of a token, by all the chains, in sampling on
_PROBE_DOCS, _PROBE_WORDS = 8, 16


def check_corpus(data: Any, *, weights: bool = False) -> Corpus:
    """Return the data as a Corpus that has some words in it."""
    corpus = as_corpus(data, weights=weights)
    if not corpus.num_tokens:
        raise ValueError("the corpus has no tokens; were they all stop words, or pruned?")
    return corpus


def corpus_coords(corpus: Corpus, num_topics: int) -> dict[str, Any]:
    """Return the topic numbers, the vocabulary and the document ids."""
    return {"topic": np.arange(num_topics), "word": corpus.word_index, "doc": corpus.metadata.index}


def _overlap(one: Arrays, other: Arrays) -> np.ndarray:
    return np.minimum(one["topic_word"], other["topic_word"]).sum(axis=-1, dtype=float)


class TopicModel(Model[TopicFit]):
    """A model in which ``doc_topic[d] ~ Dirichlet(doc_prior)`` mixes word distributions."""

    data_type: ClassVar[type] = Corpus
    fit_type: ClassVar[type] = TopicFit
    token_bytes: ClassVar[int] = 28  # that its Gibbs chains share
    own_variables: ClassVar[dict[str, tuple[str, ...]]] = {}

    @abstractmethod
    def topic_groups(self) -> np.ndarray:
        """Return a group number for each topic; only topics of one group are exchangeable."""

    @property
    @abstractmethod
    def hyperparameters(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        """Each hyperparameter's fixed value or prior, and its dimensions."""

    def doc_prior(self, values: Arrays) -> np.ndarray:
        """Return the concentrations of `doc_topic`, given the parameters above it."""
        return values["alpha"]

    def _draw_own(self, values: Arrays, rng: np.random.Generator) -> Arrays:
        """Draw `own_variables` from their prior, given the hyperparameters."""
        return {}

    @property
    def most_topics(self) -> int:
        """The most topics that a sampler can come to use."""
        return len(self.topic_groups())

    def seed_tokens(self, corpus: Corpus) -> np.ndarray:
        """Return the words and topics of pseudo-tokens, each of which adds 1 to the prior."""
        return np.zeros((2, 0), np.int32)

    def seed_counts(self, corpus: Corpus) -> np.ndarray:
        """Return the (topic, word) counts of `seed_tokens`."""
        counts = np.zeros((len(self.topic_groups()), len(corpus.vocabulary)))
        np.add.at(counts, tuple(self.seed_tokens(corpus)[::-1]), 1)
        return counts

    # Data

    def check_data(self, data: Any) -> Corpus:
        """Return the data as a Corpus that has some words in it."""
        return check_corpus(data)

    def prepare(self, data: Any, y: Any, init: Any) -> tuple[Self, Corpus, Arrays | None]:
        """Check the arguments of `fit`. Starting topics are matched to the corpus by word."""
        corpus = super().prepare(data, y, None)[1]
        if init is None:
            return self, corpus, None
        if isinstance(init, TopicFit):
            init = starts.comparable(init.params, self.variables, self.hyperparameters)
        if not isinstance(init, Mapping):
            raise ValueError(
                f"init must be a topic model's fit or a mapping, not a {type(init).__name__}"
            )
        for name in init:
            check_choice("each parameter of init", name, self._startable)
        return self, corpus, starts.check(self, corpus, init)

    def is_a_start(self, init: Arrays) -> bool:
        """Tell whether `init` holds topics. With hyperparameters alone, chains start at random."""
        return "topic_word" in init

    @property
    def _startable(self) -> list[str]:
        return ["topic_word", *(name for name in self.hyperparameters if name in self.variables)]

    def check_start_size(self, size: int) -> None:
        """Raise a ValueError unless a run can start from this many topics."""
        if size != self.most_topics:
            raise ValueError(f"init has {size} topics, but the model has {self.most_topics}")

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
        names: Any = list(range(vocab_size)), list(range(num_docs)), np.zeros(num_docs, int)
        corpus = Corpus(np.zeros(offsets[-1], np.int32), offsets, *names)
        rng, hyper = np.random.default_rng(resolve_seed(seed)), self.hyperparameters

        values = {
            name: priors.in_numpy(prior, (self.most_topics,) * len(dims), rng)
            for name, (prior, dims) in hyper.items()
        }
        values |= self._draw_own(values, rng)
        size = len(prior := self.doc_prior(values))
        word_prior = np.full((size, vocab_size), values["eta"])
        np.add.at(word_prior, tuple(self.seed_tokens(corpus)[::-1]), 1)
        values["topic_word"] = dirichlet_draws(rng, word_prior)
        values["doc_topic"] = dirichlet_draws(rng, np.tile(prior, (num_docs, 1)))
        assignments = choose(rng, values["doc_topic"], corpus.docs)
        words = choose(rng, values["topic_word"], assignments)
        corpus = dataclasses.replace(corpus, words=words, num_columns=vocab_size)

        values |= self._of_totals(np.bincount(assignments, minlength=size))
        dims = self.variables | {name: dims for name, (_, dims) in hyper.items()}
        params = {name: (dims[name], values[name]) for name in dims}
        latents = xr.Dataset({"assignments": ("token", assignments)})
        return Simulation(corpus, xr.Dataset(params, corpus_coords(corpus, size)), latents, self)

    def _of_totals(self, totals: np.ndarray) -> Arrays:
        """Return the parameters that follow from the (..., topic) numbers of tokens."""
        return {
            "topic_weights": totals / np.maximum(totals.sum(axis=-1, keepdims=True), 1),
            "num_topics": np.count_nonzero(totals, axis=-1) * 1.0,
        }

    # Dimensions

    def coords(self, data: Corpus) -> dict[str, Any]:
        """Return the topic numbers, the vocabulary and the document ids."""
        return corpus_coords(data, len(self.topic_groups()))

    @cached_property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each parameter that has a posterior."""
        hyper = self.hyperparameters.items()
        return {
            "topic_word": ("topic", "word"),
            "doc_topic": ("doc", "topic"),
            "topic_weights": ("topic",),
            **self.own_variables,
            **{name: dims for name, (prior, dims) in hyper if isinstance(prior, Gamma)},
        }

    @cached_property
    def monitored(self) -> list[str]:
        """The parameters that have at most a number for each topic."""
        return [name for name, dims in self.variables.items() if set(dims) <= {"topic"}]

    def constants(self) -> xr.Dataset:
        """Return the hyperparameters that are fixed."""
        size = len(self.topic_groups())
        return xr.Dataset(
            {
                name: (dims, np.full((size,) * len(dims), value))
                for name, (value, dims) in self.hyperparameters.items()
                if not isinstance(value, Gamma)
            }
        )

    @property
    def labels(self) -> Labels:
        """Topics are matched by Hellinger distance, and numbered from the largest down."""
        return Labels(
            dim="topic",
            groups=self.topic_groups(),
            signature=lambda values: np.sqrt(values["topic_word"]),
            overlap=_overlap,
            sort_key=lambda values: -values["topic_weights"],
        )

    # Engines

    def default_engine(self, data: Corpus) -> Engine:
        """Return `Gibbs`, with its sweeps spent where they help a corpus of this size.

        On a small corpus, sweeps cost less than keeping draws, and chains can converge. On a larger
        one they never leave their modes, so many short chains tell more than a few long ones.
        """
        if data.num_tokens <= SMALL_CORPUS:
            return Gibbs(thin=5, max_draws=4000)
        affordable = _MOST_VISITS // (_CHAINS * data.num_tokens)
        most = int(np.clip(affordable, _DRAWS, 64 * _DRAWS))
        return Gibbs(chains=_CHAINS, warmup=_WARMUP, draws=_DRAWS, max_draws=most)

    def _drawn(self, engine: Any) -> list[str]:
        return self.monitored

    def footprint(self, data: Corpus, engine: Any) -> Footprint:
        """Return the memory for the tokens, and for tables of documents and words by topics."""
        tokens, items = data.num_tokens, len(data) + len(data.vocabulary)
        if isinstance(engine, Direct):
            return Footprint(8 * tokens)
        if not isinstance(engine, Gibbs):
            table, tempered = 8 * items * self.most_topics, getattr(engine, "tempered", False)
            tables = 4.5 if tempered else 3 if hasattr(engine, "restarts") else 5
            return Footprint((105 if tempered else 50) * tokens, each_worker=tables * table)
        size = len(self.topic_groups()) or USUAL_ROOM
        visits = 8 * len(data) * (engine.blocks or 4)  # where each block has each document
        snapshots = held_bytes(engine.draws, tokens * (1 + (self.most_topics > 256)))
        own = 8 * (tokens + items * size) + snapshots
        return Footprint(self.token_bytes * tokens + visits, own, 18 * tokens)

    def conditional(self, data: Corpus, name: str, select: Selection) -> conditionals.Conditional:
        """Return a function that draws `topic_word` or `doc_topic`."""
        if name == "topic_word":
            draw = conditionals.topic_word(self, data, select.get("word"))
        else:
            draw = conditionals.doc_topic(self, data, select.get("doc"))
        fixed = fixed_values(self)
        return lambda values, rng, size: draw(fixed | values, rng, size)

    def proportions(self, params: Arrays, bags: Bags) -> np.ndarray:
        """Return the posterior mean of `doc_topic` for new documents, given the rest."""
        return fold_in(params["topic_word"], self.doc_prior(params), *bags)

    def doc_log_likelihoods(
        self, data: Corpus, draws: Arrays, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (draw, doc) log probabilities of the words, with `doc_topic` integrated out."""
        fixed = fixed_values(self)
        prior = [self.doc_prior(fixed | row(draws, n)) for n in range(len(draws["topic_word"]))]
        return evidence.log_probabilities(data, draws["topic_word"], np.array(prior, float), rng)

    def gradient_cost(self, data: Corpus) -> int:
        """Return the number of tokens times the number of topics."""
        return data.num_tokens * len(self.topic_groups())

    def first_values(self, data: Corpus, init: Arrays | None, rng: np.random.Generator) -> Arrays:
        """Start at random."""
        if init is not None:
            raise ValueError('for a topic model, init applies to Gibbs, EM and VI(backend="jax")')
        return {}

    def derive(self, data: Corpus, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Draw `topic_weights`, by drawing the assignments that the declarations sum out."""
        pairs = zip(draws["doc_topic"], draws["topic_word"], strict=True)
        topics = (admixture.draw_topics(rng, *pair, data.docs, data.words) for pair in pairs)
        size = len(self.topic_groups())
        return self._of_totals(np.array([np.bincount(one, minlength=size) for one in topics]))

    # Validation

    def probe(self, data: Corpus) -> Selection:
        """Pick documents from across the corpus, and its commonest words, for `label_free`."""
        docs = np.unique(np.linspace(0, len(data) - 1, _PROBE_DOCS).astype(int))
        frequency = np.bincount(data.words, minlength=len(data.vocabulary))
        words = np.sort(np.argsort(-frequency, kind="stable")[:_PROBE_WORDS])
        return {"doc": xr.DataArray(docs, dims="doc"), "word": xr.DataArray(words, dims="word")}

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """Return quantities that depend neither on the topics' numbers nor on unused topics."""
        doc_topic, topic_word, weights = (
            draws[name] for name in ("doc_topic", "topic_word", "topic_weights")
        )
        quantities = {
            "word_probability": xr.dot(doc_topic, topic_word, dim="topic"),
            "same_topic_probability": (doc_topic**2).sum("topic"),
            "word_concentration": xr.dot(weights, topic_word**2, dim="topic"),
            "weight_concentration": (weights**2).sum("topic"),
        }
        for name in (name for name in self.monitored if name != "topic_weights"):
            if "topic" not in draws[name].dims:
                quantities[name] = draws[name]
            elif name in self.hyperparameters:
                quantities[f"{name}_sum"] = draws[name].sum("topic")
            else:
                quantities[f"{name}_concentration"] = (draws[name] ** 2).sum("topic")
        return xr.Dataset(quantities)

    def _checking_shape(self, tiny: bool, **usual: Any) -> dict[str, Any]:
        return {"num_docs": 3, "doc_length": [3, 0, 3], "vocab_size": 3} if tiny else usual

    def log_likelihood(self, data: Corpus, draws: Arrays) -> np.ndarray:
        """Return the log-likelihood under each draw, with the assignments summed out."""
        counts = data.to_matrix().toarray()
        return xlogy(counts, draws["doc_topic"] @ draws["topic_word"]).sum(axis=(1, 2))

    def latents(self, data: Corpus) -> tuple[str, int, int | None] | None:
        """Each token has a topic. They can be enumerated if the hyperparameters are fixed."""
        if self.hyperparameters.keys() & self.variables.keys():
            return None
        return "assignments", data.num_tokens, len(self.topic_groups()) or None

    def discrepancies(
        self, data: Corpus, params: Arrays, rng: np.random.Generator
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Return burstiness, and how far each large topic's words depend on the document."""
        docs, topic_word = data.docs, params["topic_word"]
        topics = admixture.draw_topics(rng, params["doc_topic"], topic_word, docs, data.words)
        shares = np.bincount(topics) / len(topics)

        def measure(words: np.ndarray) -> dict[str, float]:
            each = discrepancies.dependence(topics, docs, words)
            found = {"burstiness": discrepancies.burstiness(docs, words)}
            found["dependence"] = np.nansum(shares * each)
            return found | {f"dependence[{k}]": each[k] for k in np.flatnonzero(shares >= MINOR)}

        return measure(data.words), measure(choose(rng, topic_word, topics))

    def redraw(self, data: Corpus, state: Arrays, rng: np.random.Generator) -> Corpus:
        """Draw new words given `topic_word` and the assignments."""
        words = choose(rng, state["topic_word"], state["assignments"])
        return dataclasses.replace(data, words=words, texts=None)

    def _log_joint_of_words(self, data: Corpus, state: Arrays) -> float:
        """Return the words' log probability given the assignments, plus any hyperpriors' density.

        This is the textbook formula on dense counts. It shares no code with the samplers.
        """
        sampled = {n: p for n, (p, _) in self.hyperparameters.items() if isinstance(p, Gamma)}
        eta, topics = self.hyperparameter("eta", state), state["assignments"]
        prior = self.seed_counts(data) if self.seed_tokens(data).size else 0
        shape = max(len(self.topic_groups()), topics.max() + 1), len(data.vocabulary)
        total = log_polya(np.full(shape, eta) + prior, topics, data.words)
        return total + sum(prior.log_density(state[name]) for name, prior in sampled.items())

    def hyperparameter(self, name: str, state: Arrays) -> Any:
        """Return a hyperparameter's fixed value, or else its value in `state`."""
        prior = self.hyperparameters[name][0]
        return state[name] if isinstance(prior, Gamma) else prior
