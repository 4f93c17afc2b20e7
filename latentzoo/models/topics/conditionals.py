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


def _counter(
    items: np.ndarray, num_items: int, wanted: np.ndarray, num_topics: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from assignments to the (wanted item, topic) counts."""
    position = np.full(num_items, -1)
    position[wanted] = np.arange(len(wanted))
    tokens = np.flatnonzero((position >= 0)[items])
    base, size = position[items[tokens]] * num_topics, len(wanted) * num_topics
    return lambda topics: np.bincount(base + topics[tokens], minlength=size).reshape(-1, num_topics)


def _draws(rng: np.random.Generator, concentration: np.ndarray, size: int) -> np.ndarray:
    return dirichlet_draws(rng, np.broadcast_to(concentration, (size, *concentration.shape)))


def doc_topic(model: Any, corpus: Corpus, docs: Any) -> Conditional:
    """Draw the proportions of these distinct documents, or of all if `docs` is None."""
    docs = np.arange(len(corpus)) if docs is None else np.asarray(docs)
    count = _counter(corpus.docs, len(corpus), docs, len(model.topic_groups()))
    lengths = corpus.lengths[docs, None]

    def draw(values: Arrays, rng: np.random.Generator, size: int) -> np.ndarray:
        prior = model.doc_prior(values)
        if "assignments" in values:
            return _draws(rng, count(values["assignments"]) + prior, size)
        return _draws(rng, values["doc_topic"][docs] * (lengths + prior.sum()), size)

    return draw


def topic_word(model: Any, corpus: Corpus, words: Any) -> Conditional:
    """Draw the probabilities of these distinct words: (word,), (topic, word) or None for all."""
    vocab_size, num_topics = len(corpus.vocabulary), len(model.topic_groups())
    words = np.atleast_2d(np.arange(vocab_size) if words is None else words)
    wanted, rows = np.unique(words, return_inverse=True)
    rows, topics = rows.reshape(words.shape), np.arange(num_topics)[:, None]
    count = _counter(corpus.words, vocab_size, wanted, num_topics)
    seed_words, seed_topics = model.seed_tokens(corpus)
    seeds = _counter(seed_words, vocab_size, wanted, num_topics)(seed_topics)[rows, topics]
    num_seeds = np.bincount(seed_topics, minlength=num_topics)

    def draw(values: Arrays, rng: np.random.Generator, size: int) -> np.ndarray:
        eta, totals = values["eta"], values["topic_weights"] * corpus.num_tokens + num_seeds
        if "assignments" in values:
            counts, totals = count(values["assignments"])[rows, topics] + seeds, np.rint(totals)
        else:
            whole = totals[:, None] + eta * vocab_size
            counts = np.maximum(values["topic_word"][topics, words] * whole - eta, 0)
        left_out = vocab_size - words.shape[1]
        others = np.maximum(totals - counts.sum(axis=1), 0) * bool(left_out) + eta * left_out
        return _draws(rng, np.column_stack([counts + eta, others]), size)[..., :-1]

    return draw
