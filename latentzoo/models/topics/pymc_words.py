"""The topic models' likelihood as a PyMC distribution."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from latentzoo.data import Corpus
from latentzoo.models.topics import admixture


def _matrix(table: Any) -> Any:
    """Drop the axes that PyMC adds to broadcast a parameter against the tokens."""
    return table[(0,) * (table.ndim - 2)]


def _draw(doc_topic: Any, topic_word: Any, docs: Any, size: Any) -> Any:
    topics = pm.Categorical.dist(p=_matrix(doc_topic)[docs])
    # Topic k's words share out the interval from k to k + 1, so one search serves all topics.
    table = _matrix(topic_word)
    ends = pt.cumsum(table, axis=1) + pt.arange(table.shape[0])[:, None]
    found = pt.searchsorted(ends.ravel(), topics + pm.Uniform.dist(shape=docs.shape), side="right")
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
