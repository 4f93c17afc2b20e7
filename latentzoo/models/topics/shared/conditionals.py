"""Draw the large parameters from their Dirichlet distributions, for engines that leave them out.

The concentrations come from the tokens' topics, or else from the Dirichlets' own means. Only the
rows and columns asked for are drawn. The other words of a topic are lumped into one component,
which leaves the distribution of those asked for exact.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays
from latentzoo.models.dirichlet import dirichlet_draws

Conditional = Callable[[Arrays, np.random.Generator, int], np.ndarray]


def _counter(items: np.ndarray, num_items: int, wanted: np.ndarray) -> Callable[..., np.ndarray]:
    """Return a function from assignments and a number of topics to (wanted item, topic) counts."""
    position = np.full(num_items, -1)
    position[wanted] = np.arange(len(wanted))
    tokens = np.flatnonzero((position >= 0)[items])
    rows = position[items[tokens]]

    def count(topics: np.ndarray, size: int) -> np.ndarray:
        return np.bincount(rows * size + topics[tokens], minlength=len(wanted) * size).reshape(
            -1, size
        )

    return count


def doc_topic(model: Any, corpus: Corpus, docs: Any) -> Conditional:
    """Draw the proportions of these distinct documents, or of all if `docs` is None."""
    docs = np.arange(len(corpus)) if docs is None else np.asarray(docs)
    count = _counter(corpus.docs, len(corpus), docs)
    lengths = corpus.lengths[docs, None]

    def draw(values: Arrays, rng: np.random.Generator, size: int) -> np.ndarray:
        prior = model.doc_prior(values)
        if "assignments" in values:
            return dirichlet_draws(rng, count(values["assignments"], len(prior)) + prior, size)
        return dirichlet_draws(rng, values["doc_topic"][docs] * (lengths + prior.sum()), size)

    return draw


def topic_word(model: Any, corpus: Corpus, words: Any) -> Conditional:
    """Draw the probabilities of these distinct words: (word,), (topic, word) or None for all."""
    vocab_size = len(corpus.vocabulary)
    words = np.atleast_2d(np.arange(vocab_size) if words is None else words)
    wanted, rows = np.unique(words, return_inverse=True)
    rows, (seed_words, seed_topics) = rows.reshape(words.shape), model.seed_tokens(corpus)
    count, count_seeds = (_counter(x, vocab_size, wanted) for x in (corpus.words, seed_words))

    def draw(values: Arrays, rng: np.random.Generator, size: int) -> np.ndarray:
        eta = values["eta"]
        totals = values["topic_weights"] * values.get("num_tokens", corpus.num_tokens)
        totals += np.bincount(seed_topics, minlength=len(totals))
        topics = np.arange(len(totals))[:, None]
        if "assignments" in values:
            counts = count(values["assignments"], len(totals)) + count_seeds(
                seed_topics, len(totals)
            )
            counts, totals = counts[rows, topics], np.rint(totals)
        else:
            whole = totals[:, None] + eta * vocab_size
            counts = np.maximum(values["topic_word"][topics, words] * whole - eta, 0)
        left_out = vocab_size - words.shape[1]
        others = np.maximum(totals - counts.sum(axis=1), 0) * bool(left_out) + eta * left_out
        return dirichlet_draws(rng, np.column_stack([counts + eta, others]), size)[..., :-1]

    return draw
