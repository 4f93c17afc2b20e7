"""Draw the parameters that collapsed Gibbs integrates out, given the tokens' topics.

Only the rows and columns asked for are drawn. The other words of a topic are lumped into one
component, which leaves the distribution of those asked for exact.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays
from latentzoo.models.dirichlet import dirichlet_draws

Conditional = Callable[[Arrays, np.random.Generator, int], np.ndarray]


def _counter(
    items: np.ndarray, num_items: int, wanted: np.ndarray, num_topics: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from assignments to the (wanted item, topic) counts."""
    position = np.full(num_items, -1)
    position[wanted] = np.arange(len(wanted))
    tokens = np.flatnonzero((position >= 0)[items])
    base, size = position[items[tokens]] * num_topics, len(wanted) * num_topics
    return lambda topics: np.bincount(base + topics[tokens], minlength=size).reshape(-1, num_topics)


def doc_topic(corpus: Corpus, num_topics: int, docs: Any) -> Conditional:
    """Draw the proportions of these distinct documents, or of all if `docs` is None."""
    docs = np.arange(len(corpus)) if docs is None else np.asarray(docs)
    count = _counter(corpus.docs, len(corpus), docs, num_topics)

    def draw(values: Arrays, rng: np.random.Generator, size: int) -> np.ndarray:
        concentration = count(values["assignments"]) + values["alpha"]
        return dirichlet_draws(rng, np.broadcast_to(concentration, (size, *concentration.shape)))

    return draw


def topic_word(corpus: Corpus, num_topics: int, words: Any) -> Conditional:
    """Draw the probabilities of these distinct words: (word,), (topic, word) or None for all."""
    vocab_size = len(corpus.vocabulary)
    words = np.atleast_2d(np.arange(vocab_size) if words is None else words)
    wanted, rows = np.unique(words, return_inverse=True)
    rows, topics = rows.reshape(words.shape), np.arange(num_topics)[:, None]
    count = _counter(corpus.words, vocab_size, wanted, num_topics)

    def draw(values: Arrays, rng: np.random.Generator, size: int) -> np.ndarray:
        counts, eta = count(values["assignments"])[rows, topics], values["eta"]
        others = np.rint(values["topic_weights"] * corpus.num_tokens) - counts.sum(axis=1)
        concentration = np.column_stack(
            [counts + eta, others + eta * (vocab_size - words.shape[1])]
        )
        drawn = dirichlet_draws(rng, np.broadcast_to(concentration, (size, *concentration.shape)))
        return drawn[..., :-1]

    return draw
