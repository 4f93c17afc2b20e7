"""A corpus of any size, drawn from LDA with word frequencies like those of real text."""

import numpy as np

import latentzoo as lz


def corpus(
    num_docs: int, length: int, vocab_size: int, *, num_topics: int = 100, seed: int = 0
) -> lz.Corpus:
    """Draw documents of `length` tokens on average. All seeds share the same topics."""
    shared, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    zipf = 1 / (np.arange(vocab_size) + 20.0)
    topics = shared.standard_gamma(0.05, (num_topics, vocab_size)) * zipf + 1e-300
    topics /= topics.sum(axis=1, keepdims=True)
    lengths = rng.poisson(rng.gamma(3, length / 3, num_docs))
    counts = rng.multinomial(lengths, rng.dirichlet(np.full(num_topics, 0.1), num_docs))
    assignments = np.repeat(
        np.tile(np.arange(num_topics, dtype=np.int16), num_docs), counts.ravel()
    )
    words = np.empty(len(assignments), np.int32)
    parts = np.split(np.argsort(assignments, kind="stable"), np.cumsum(counts.sum(axis=0))[:-1])
    for tokens, topic in zip(parts, topics, strict=True):
        drawn = np.repeat(np.arange(vocab_size), rng.multinomial(len(tokens), topic))
        words[tokens] = rng.permutation(drawn)
    return numbered(words, np.append(0, np.cumsum(lengths)), vocab_size)


def numbered(words: np.ndarray, offsets: np.ndarray, vocab_size: int) -> lz.Corpus:
    """Return the corpus of these tokens, whose words and documents are named by their numbers."""
    num_docs = len(offsets) - 1
    names = list(range(vocab_size)), list(range(num_docs)), np.zeros(num_docs, int)
    return lz.Corpus(words, offsets, *names)
