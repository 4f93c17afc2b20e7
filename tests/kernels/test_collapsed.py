from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import latentzoo as lz
from latentzoo.kernels.gpu.partial import Lanes
from latentzoo.kernels.topics.grid import Grid


def shelve(corpus, num_topics, kernel=Grid):
    fixed = np.zeros((2, 0), np.int32)
    return kernel(corpus.words, corpus.offsets, len(corpus.vocabulary), num_topics, fixed)


def assert_counts_are_exact(corpus, shelf, lists, num_topics):
    topics = shelf.topics(lists, np.arange(num_topics, dtype=np.uint16))
    totals = np.asarray(lists.totals)[:num_topics]
    assert np.array_equal(totals, np.bincount(topics, minlength=num_topics))
    for table, items in zip(shelf.counts(lists), (corpus.docs, corpus.words), strict=True):
        shape = len(table.offsets) - 1, num_topics
        expected = np.bincount(items * num_topics + topics, minlength=np.prod(shape))
        assert np.array_equal(sparse.csr_array(table, shape).toarray().ravel(), expected)
        assert table.counts.all()
    return topics


@pytest.mark.parametrize("blocks", [1, 2, 5])
@given(
    documents=st.lists(st.lists(st.integers(0, 5), max_size=60), max_size=6),
    num_topics=st.sampled_from([1, 2, 7, 16, 40]),
    alpha=st.sampled_from([1e-4, 0.1, 5.0]),
    eta=st.sampled_from([1e-3, 2.0]),
    key=st.integers(0, 2**64 - 1),
)
def test_sweeps_keep_counts_and_log_joint_exact(blocks, documents, num_topics, alpha, eta, key):
    assert_sweeps_are_exact(partial(Grid, blocks=blocks), documents, num_topics, alpha, eta, key)


@pytest.mark.parametrize("kernel", [partial(Grid, blocks=16), Lanes])
def test_sweeps_are_exact_over_many_blocks_and_lanes(kernel):
    rng = np.random.default_rng(0)
    documents = [rng.zipf(1.2, n) % 9000 for n in rng.integers(0, 200, 400)]
    assert_sweeps_are_exact(kernel, documents, 30, 0.1, 0.01, 5)


def assert_sweeps_are_exact(kernel, documents, num_topics, alpha, eta, key):
    corpus, model = (
        lz.Corpus.from_tokens([*documents, [0]]),
        lz.LDA(num_topics, alpha=alpha, eta=eta),
    )
    shelf, priors = shelve(corpus, num_topics, kernel), (np.full(num_topics, alpha), eta)
    start = np.random.default_rng(key).integers(num_topics, size=corpus.num_tokens)
    before = model.collapsed_log_joint(corpus, {"assignments": start})

    lists, after = shelf.sweeps(shelf.stock(start), *priors, before, key, range(6))
    topics = assert_counts_are_exact(corpus, shelf, lists, num_topics)
    assert after == pytest.approx(
        model.collapsed_log_joint(corpus, {"assignments": topics}), abs=1e-7
    )

    # Lists rebuilt from the topics half way lead to the very same place.
    lists, _ = shelf.sweeps(shelf.stock(start), *priors, 0, key, range(3))
    rebuilt = shelf.stock(assert_counts_are_exact(corpus, shelf, lists, num_topics))
    lists, _ = shelf.sweeps(rebuilt, *priors, 0, key, range(3, 6))
    assert np.array_equal(assert_counts_are_exact(corpus, shelf, lists, num_topics), topics)


def first_token_frequencies(in_doc, of_word, totals, old, alpha, eta, repeats=3000):
    """Resample one token many times, given its document's, its word's and all topic counts."""
    size = len(alpha)
    groups = [np.repeat(np.arange(size), n) for n in (in_doc, of_word, totals - in_doc - of_word)]
    # Word 0 is the commonest, so its token in the first document is the first to be visited.
    others = iter(range(1, 10**6))
    corpus = lz.Corpus.from_tokens(
        [
            [0] + [next(others) for _ in groups[0]],
            [0] * len(groups[1]) + [next(others) for _ in groups[2]],
        ]
    )
    shelf, start = shelve(corpus, size), np.concatenate([[old], *groups])
    names, drawn = np.arange(size, dtype=np.uint16), []
    for key in range(repeats):
        lists, _ = shelf.sweeps(shelf.stock(start), alpha, eta, 0, key, range(1))
        drawn.append(shelf.topics(lists, names)[0])
    weights = (in_doc + alpha) * (of_word + eta) / (totals + eta * len(corpus.vocabulary))
    counts = np.bincount(drawn, minlength=size)
    assert stats.chisquare(counts, repeats * weights / weights.sum()).pvalue > 1e-3
    return counts


@pytest.mark.parametrize("old", [0, 1])
def test_one_step_worked_by_hand(old):
    counts = first_token_frequencies(
        np.array([2, 0, 2]), np.array([10, 7, 1]), np.full(3, 12), old, np.full(3, 0.1), 0.01
    )
    assert counts.argmax() == 0
    assert counts[1] > 0  # possible only through alpha


def test_one_step_with_long_lists_and_several_rows_of_lanes():
    rng = np.random.default_rng(0)
    in_doc, of_word = rng.poisson(0.5, 40), rng.poisson(0.8, 40)
    totals = in_doc + of_word + rng.integers(0, 30, 40)
    first_token_frequencies(in_doc, of_word, totals, 21, rng.uniform(0.5, 2, 40), 0.7, 6000)


@pytest.mark.parametrize(
    ("counts", "num_topics", "start"),
    [
        ([[2_000_000, 3], [18_000_000, 0]], 2, lambda n: np.arange(n) % 5000 == 0),
        (np.full((3, 4), 3000), 5000, lambda n: np.arange(n) % 5000),
    ],
    ids=["20 million tokens in a topic", "5000 topics"],
)
def test_extreme_counts_stay_exact(counts, num_topics, start):
    corpus = lz.Corpus.from_matrix(counts)
    shelf, topics = shelve(corpus, num_topics), start(corpus.num_tokens)
    lists, _ = shelf.sweeps(shelf.stock(topics), np.full(num_topics, 0.1), 0.01, 0, 0, range(1))
    assert (assert_counts_are_exact(corpus, shelf, lists, num_topics) != topics).any()


def test_word_ids_beyond_16_bits():
    corpus = lz.Corpus.from_matrix(sparse.csr_array(([2, 3, 4], [1, 65_537, 70_000], [0, 2, 3])))
    shelf = shelve(corpus, 3)
    assert_counts_are_exact(corpus, shelf, shelf.stock(np.arange(9) % 3), 3)
