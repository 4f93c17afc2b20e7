"""Seed words, which raise a topic's prior as if tokens of them had been seen in it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from latentzoo.data import Corpus
from latentzoo.data.checks import whole_number
from latentzoo.data.coding import Word, as_words, check_size

Seeds = tuple[tuple[Word, ...], ...]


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
    """Put the words through the corpus's preparation, or name those that it lacks."""
    known = set(corpus.vocabulary)
    if isinstance(corpus.vocabulary[0], int):  # as they come from a command line
        seeds = tuple(tuple(int(w) if str(w).isdecimal() else w for w in words) for words in seeds)
    others = [word for words in seeds for word in words if word not in known]
    found = dict(zip(others, corpus.positions(others).tolist(), strict=True))
    if missing := [word for word, position in found.items() if position < 0]:
        raise ValueError(f"the corpus lacks the seed words {', '.join(map(repr, missing))}")
    return tuple(
        tuple(corpus.vocabulary[found[word]] if word in found else word for word in words)
        for words in seeds
    )


def tokens(seeds: Seeds, weight: int, corpus: Corpus) -> np.ndarray:
    """Return (2, token) words and topics, with `weight` tokens for each seed word of each topic."""
    index = {word: position for position, word in enumerate(corpus.vocabulary)} if seeds else {}
    lists = in_vocabulary(seeds, corpus) if seeds else ()
    pairs = [(index[word], topic) for topic, words in enumerate(lists) for word in words]
    check_size(weight * len(pairs), 0)
    return np.array(pairs, np.int32).reshape(-1, 2).repeat(weight, axis=0).T
