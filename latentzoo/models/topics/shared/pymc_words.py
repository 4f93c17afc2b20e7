"""The topic models' likelihoods as PyMC distributions."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from latentzoo.data import Corpus
from latentzoo.models.topics.shared import admixture


def _matrix(table: Any) -> Any:
    """Drop the axes that PyMC adds to broadcast a parameter against the tokens."""
    return table[(0,) * (table.ndim - 2)]


def _draw(doc_topic: Any, topic_word: Any, docs: Any, size: Any) -> Any:
    return _draw_words(_matrix(topic_word), pm.Categorical.dist(p=_matrix(doc_topic)[docs]))


def _draw_words(table: Any, topics: Any) -> Any:
    # Topic k's words share out the interval from k to k + 1, so one search serves all topics.
    ends = pt.cumsum(table, axis=1) + pt.arange(table.shape[0])[:, None]
    found = pt.searchsorted(
        ends.ravel(), topics + pm.Uniform.dist(shape=topics.shape), side="right"
    )
    return pt.clip(found - topics * table.shape[1], 0, table.shape[1] - 1)


def words(name: str, doc_topic: Any, topic_word: Any, corpus: Corpus) -> Any:
    """Declare the observed word of each token, with its topic summed out."""
    dense = admixture.is_dense(len(corpus), len(corpus.vocabulary), corpus.num_tokens)

    def logp(value: Any, doc_topic: Any, topic_word: Any, docs: Any) -> Any:
        tables = _matrix(doc_topic), _matrix(topic_word)
        return admixture.log_probabilities(pt, *tables, docs, value, dense)

    return pm.CustomDist(
        name,
        doc_topic,
        topic_word,
        corpus.docs.astype(np.int64),
        logp=logp,
        dist=_draw,
        signature="(d,k),(k,v),()->()",
        dtype="int64",
        observed=corpus.words.astype(np.int64),
        dims="token",
    )


def documents(name: str, weights: Any, topic_word: Any, corpus: Corpus) -> Any:
    """Declare the observed words, where each document has one topic, which is summed out."""

    def logp(value: Any, weights: Any, topic_word: Any, docs: Any) -> Any:
        logs = pt.log(topic_word.T + np.finfo(float).tiny)[value]
        joints = pt.zeros((len(corpus), weights.shape[0]))[docs].inc(logs) + pt.log(weights)
        return pt.logsumexp(joints, axis=1).sum()

    def draw(weights: Any, topic_word: Any, docs: Any, size: Any) -> Any:
        return _draw_words(topic_word, pm.Categorical.dist(p=weights, shape=len(corpus))[docs])

    return pm.CustomDist(
        name,
        weights,
        topic_word,
        corpus.docs.astype(np.int64),
        logp=logp,
        dist=draw,
        signature="(k),(k,v),(n)->(n)",
        dtype="int64",
        observed=corpus.words.astype(np.int64),
        dims="token",
    )
