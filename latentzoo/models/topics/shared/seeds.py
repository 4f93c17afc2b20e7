"""Seed words, which raise a topic's prior as if tokens of them had been seen in it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from latentzoo.data import Corpus, notices
from latentzoo.data.checks import whole_number
from latentzoo.data.coding import Word, as_words, check_size

Seeds = tuple[tuple[Word, ...], ...]
_TOP_DOCS, _LEAST_SHARE = 20, 0.25


def as_lists(given: Any, num_topics: int) -> Seeds:
    """Return the seed words of every topic, or no lists at all if there are none."""
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError("seed_words must hold a list of words for each seeded topic")
    lists: list[tuple[Word, ...]] = [()] * num_topics
    for topic, words in given.items() if isinstance(given, Mapping) else enumerate(given):
        whole_number("the number of a seeded topic", topic, least=0, most=num_topics - 1)
        if isinstance(words, str) or not isinstance(words, Iterable):
            raise ValueError(f"the seed words of topic {topic} must be a list, not {words!r}")
        lists[topic] = tuple(sorted(set(as_words(words))))
    return tuple(lists) if any(lists) else ()


def default_weight(corpus: Corpus, num_topics: int) -> int:
    """Return 1% of an average topic's tokens, but at least 10."""
    return max(10, round(corpus.num_tokens / num_topics / 100))


def in_vocabulary(seeds: Seeds, corpus: Corpus) -> Seeds:
    """Put the words through the corpus's preparation, and drop with a warning those that it lacks.

    A topic that would be left with none is an error.
    """
    known = set(corpus.vocabulary)
    if isinstance(corpus.vocabulary[0], int):  # as they come from a command line
        seeds = tuple(tuple(int(w) if str(w).isdecimal() else w for w in words) for words in seeds)
    others = [word for words in seeds for word in words if word not in known]
    found = dict(zip(others, corpus.positions(others).tolist(), strict=True))
    missing = [word for word, position in found.items() if position < 0]
    for topic, words in enumerate(seeds):
        if words and set(words) <= set(missing):
            listed = ", ".join(map(repr, words))
            raise ValueError(f"the corpus lacks the seed words {listed}, so topic {topic} has none")
    if missing:
        listed = ", ".join(map(repr, missing))
        notices.warn(f"the corpus lacks the seed words {listed}, which are left out")
    return tuple(
        tuple(corpus.vocabulary[found[w]] if w in found else w for w in words if w not in missing)
        for words in seeds
    )


def tokens(seeds: Seeds, weight: int, corpus: Corpus) -> np.ndarray:
    """Return (2, token) words and topics, with `weight` tokens for each seed word of each topic."""
    index = {word: position for position, word in enumerate(corpus.vocabulary)} if seeds else {}
    lists = in_vocabulary(seeds, corpus) if seeds else ()
    pairs = [(index[word], topic) for topic, words in enumerate(lists) for word in words]
    check_size(weight * len(pairs), 0)
    return np.array(pairs, np.int32).reshape(-1, 2).repeat(weight, axis=0).T


def failed(
    seed_tokens: np.ndarray, top_words: np.ndarray, corpus: Corpus, doc_topic: np.ndarray | None
) -> np.ndarray:
    """Return the seeded topics that turned out to be about something else.

    Such a topic has no seed among its `top_words`, and one in under a quarter of its 20 top
    documents. Without `doc_topic`, the words alone decide.
    """
    result = []
    for topic in np.unique(seed_tokens[1]):
        words = np.unique(seed_tokens[0, seed_tokens[1] == topic])
        holds = np.isin(words, top_words[topic]).any()
        if not holds and doc_topic is not None:
            docs = np.argsort(-doc_topic[:, topic] * (corpus.lengths > 0))[:_TOP_DOCS]
            using = corpus.docs[np.isin(corpus.words, words)]
            holds = np.isin(docs, using).mean() >= _LEAST_SHARE
        result += [topic] * (not holds)
    return np.array(result, int)
