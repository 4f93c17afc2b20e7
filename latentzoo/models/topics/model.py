"""The part of a model's description that is the same for every topic model."""

import dataclasses
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data.corpus import Corpus, as_corpus
from latentzoo.inference.protocols import Arrays, Labels, Selection
from latentzoo.models.base import Model
from latentzoo.models.dirichlet import choose
from latentzoo.models.priors import Gamma
from latentzoo.models.topics import admixture
from latentzoo.models.topics.fit import TopicFit

_PROBE_DOCS, _PROBE_WORDS = 8, 16


def _overlap(one: Arrays, other: Arrays) -> np.ndarray:
    return np.minimum(one["topic_word"], other["topic_word"]).sum(axis=-1, dtype=float)


class TopicModel(Model[TopicFit]):
    """A model in which each document mixes a set of word distributions."""

    data_type: ClassVar[type] = Corpus
    fit_type: ClassVar[type] = TopicFit

    @abstractmethod
    def topic_groups(self) -> np.ndarray:
        """Return a group number for each topic; only topics of one group are exchangeable."""

    @abstractmethod
    def _hyperparameters(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        """Return each hyperparameter's fixed value or prior, and its dimensions."""

    def check_data(self, data: Any) -> Corpus:
        """Return the data as a Corpus that has some words in it."""
        corpus = as_corpus(data)
        if not corpus.num_tokens:
            raise ValueError("the corpus has no tokens; were they all stop words, or pruned?")
        return corpus

    def coords(self, data: Corpus) -> dict[str, Any]:
        """Return the topic numbers, the vocabulary and the document ids."""
        topics = np.arange(len(self.topic_groups()))
        return {"topic": topics, "word": pd.Index(data.vocabulary), "doc": pd.Index(data.ids)}

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each parameter that has a posterior."""
        hyper = self._hyperparameters().items()
        return {
            "topic_word": ("topic", "word"),
            "doc_topic": ("doc", "topic"),
            "topic_weights": ("topic",),
            **{name: dims for name, (prior, dims) in hyper if isinstance(prior, Gamma)},
        }

    @property
    def monitored(self) -> list[str]:
        """The parameters that have at most a number for each topic."""
        return [name for name, dims in self.variables.items() if set(dims) <= {"topic"}]

    def constants(self) -> xr.Dataset:
        """Return the hyperparameters that are fixed."""
        size = len(self.topic_groups())
        return xr.Dataset(
            {
                name: (dims, np.full((size,) * len(dims), value))
                for name, (value, dims) in self._hyperparameters().items()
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

    def gradient_cost(self, data: Corpus) -> int:
        """Return the number of tokens times the number of topics."""
        return data.num_tokens * len(self.topic_groups())

    def first_values(self, data: Corpus, init: Arrays | None, rng: np.random.Generator) -> Arrays:
        """Start at random."""
        return {}

    def derive(self, data: Corpus, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Draw `topic_weights`, by drawing the assignments that the declarations sum out."""
        counts = data.to_matrix().tocoo()
        totals = [
            rng.multinomial(counts.data, admixture.token_topics(*pair, *counts.coords)).sum(axis=0)
            for pair in zip(draws["doc_topic"], draws["topic_word"], strict=True)
        ]
        return {"topic_weights": np.array(totals) / data.num_tokens}

    def probe(self, data: Corpus) -> Selection:
        """Pick documents from across the corpus, and its commonest words, for `label_free`."""
        docs = np.unique(np.linspace(0, len(data) - 1, _PROBE_DOCS).astype(int))
        frequency = np.bincount(data.words, minlength=len(data.vocabulary))
        words = np.sort(np.argsort(-frequency, kind="stable")[:_PROBE_WORDS])
        return {"doc": xr.DataArray(docs, dims="doc"), "word": xr.DataArray(words, dims="word")}

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """Return quantities that do not depend on how the topics are numbered."""
        doc_topic, topic_word = draws["doc_topic"], draws["topic_word"]
        quantities = {
            "word_probability": xr.dot(doc_topic, topic_word, dim="topic"),
            "same_topic_probability": (doc_topic**2).sum("topic"),
            "word_concentration": (topic_word**2).sum("topic"),
            "weight_concentration": (draws["topic_weights"] ** 2).sum("topic"),
        }
        if "alpha" in draws:
            quantities["alpha_sum"] = draws["alpha"].sum("topic")
        if "eta" in draws:
            quantities["eta"] = draws["eta"]
        return xr.Dataset(quantities)

    def redraw(self, data: Corpus, state: Arrays, rng: np.random.Generator) -> Corpus:
        """Draw new words given `topic_word` and the assignments."""
        words = choose(rng, state["topic_word"], state["assignments"])
        return dataclasses.replace(data, words=words, texts=None)
