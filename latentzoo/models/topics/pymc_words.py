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


def words(name: str, doc_topic: Any, topic_word: Any, corpus: Corpus) -> Any:
    """Declare the observed word of each token, with its topic summed out."""
    dense = admixture.is_dense(len(corpus), len(corpus.vocabulary), corpus.num_tokens)

    def logp(value: Any, doc_topic: Any, topic_word: Any, docs: Any) -> Any:
        tables = _matrix(doc_topic), _matrix(topic_word)
        return admixture.log_probabilities(pt, *tables, docs, value, dense)

    def random(
        doc_topic: Any, topic_word: Any, docs: Any, rng: Any = None, size: Any = None
    ) -> Any:
        return admixture.draw_words(rng, _matrix(doc_topic), _matrix(topic_word), docs)

    return pm.CustomDist(
        name,
        doc_topic,
        topic_word,
        corpus.docs.astype(np.int64),
        logp=logp,
        random=random,
        signature="(d,k),(k,v),()->()",
        dtype="int64",
        observed=corpus.words.astype(np.int64),
        dims="token",
    )
