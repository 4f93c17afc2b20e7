import itertools

import numpy as np
import pytest
from scipy.special import gammaln

from latentzoo.kernels.topics.fold_in import fold_in


@pytest.mark.parametrize("num_topics", [2, 3, 16, 20])
def test_mean_proportions_match_enumeration(num_topics):
    rng = np.random.default_rng(0)
    topic_word, alpha = rng.dirichlet(np.ones(4), num_topics), rng.uniform(0.2, 1, num_topics)
    words, copies = np.array([0, 0, 3]), 5000  # more than one batch

    topics = np.array(list(itertools.product(range(num_topics), repeat=len(words))))
    counts = np.eye(num_topics)[topics].sum(axis=1) + alpha
    weights = topic_word[topics, words].prod(axis=1) * np.exp(gammaln(counts).sum(axis=1))
    exact = weights @ counts / (weights.sum() * counts[0].sum())

    keys = rng.integers(2**64, size=copies, dtype=np.uint64)
    found = fold_in(topic_word, alpha, np.tile(words, copies), 3 * np.arange(copies + 1), keys)
    error = found.std(axis=0) / np.sqrt(copies)
    assert (np.abs(found.mean(axis=0) - exact) < 4 * error).all()


def test_a_document_is_the_same_in_any_batch():
    rng = np.random.default_rng(0)
    topic_word, alpha = rng.dirichlet(np.ones(30), 3), np.full(3, 0.3)
    lengths = [0, 5000, 3, 0, *[1] * 300, 4096, 0]  # past a call's tokens, and its documents
    offsets, keys = np.cumsum([0, *lengths]), rng.integers(2**64, size=306, dtype=np.uint64)
    words = rng.integers(30, size=offsets[-1])
    together = fold_in(topic_word, alpha, words, offsets, keys)
    for doc in (0, 1, 2, 280, 304, 305):
        own = words[offsets[doc] : offsets[doc + 1]]
        alone = fold_in(topic_word, alpha, own, np.array([0, len(own)]), keys[doc : doc + 1])
        np.testing.assert_allclose(alone[0], together[doc], rtol=1e-12)
