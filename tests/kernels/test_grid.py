import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln, softmax

from latentzoo.kernels import xla
from latentzoo.kernels.topics import token_layout
from latentzoo.kernels.topics.grid import Grid
from latentzoo.kernels.topics.token_layout import WordBlocks


def flattened(documents):
    return np.concatenate(documents).astype(np.int32), np.cumsum([0, *map(len, documents)])


def zipf_corpus(num_docs=300, vocab_size=500):
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 90, num_docs)
    return *flattened([rng.zipf(1.3, n) % vocab_size for n in lengths]), vocab_size


def run(grid, size, sweeps=3):
    start = np.arange(len(zipf_corpus()[0])) % size
    state, log_joint = grid.sweeps(grid.stock(start), np.full(size, 0.1), 0.01, 0, 7, range(sweeps))
    return grid.topics(state, np.arange(size)).tolist(), log_joint


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=200), st.integers(1, 9))
def test_every_block_has_a_word_and_like_numbers_of_tokens(frequency, blocks):
    frequency = np.array(frequency)
    dealt = WordBlocks.deal(frequency, blocks)
    assert np.array_equal(dealt.words[dealt.positions], np.arange(len(frequency)))
    assert len(dealt.sizes) == min(blocks, len(frequency))
    assert dealt.sizes.all()
    assert np.ptp([frequency[dealt.words[span]].sum() for span in dealt.spans]) <= frequency.max()


@pytest.mark.parametrize(
    ("documents", "vocab_size", "blocks", "fixed"),
    [
        ([[0, 1], [0, 0], [2, 3]], 4, 2, [[], []]),
        ([[0, 0, 0], [], [1, 2], [2]], 4, 4, [[], []]),
        ([[0, 1, 2, 0, 1]], 3, 3, [[1, 1, 2], [0, 0, 1]]),
    ],
    ids=["a word with half the tokens", "empty cells and an unused word", "fixed tokens"],
)
def test_a_sweep_leaves_the_enumerated_posterior_unchanged(documents, vocab_size, blocks, fixed):
    """Exact draws stay exact. Being independent, they make this an exact test of every state."""
    (words, offsets), fixed = flattened(documents), np.array(fixed, np.int32)
    docs, alpha, eta = np.repeat(range(len(documents)), np.diff(offsets)), np.array([0.6, 1.3]), 0.4
    states = np.array(list(itertools.product(range(2), repeat=len(words))))

    def log_joint(topics):
        by_doc, by_word = np.tile(alpha, (len(documents), 1)), np.full((vocab_size, 2), eta)
        np.add.at(by_doc, (docs, topics), 1)
        np.add.at(by_word, (np.append(words, fixed[0]), np.append(topics, fixed[1])), 1)
        return gammaln(by_doc).sum() + gammaln(by_word).sum() - gammaln(by_word.sum(axis=0)).sum()

    logs, repeats = np.array([log_joint(topics) for topics in states]), 1500
    grid, rng = Grid(words, offsets, vocab_size, 2, fixed, blocks), np.random.default_rng(0)
    starts, ends = rng.choice(len(states), repeats, p=softmax(logs)), []
    for key, start in enumerate(starts):
        state, after = grid.sweeps(
            grid.stock(states[start]), alpha, eta, logs[start], key, range(1)
        )
        ends.append(grid.topics(state, np.arange(2)) @ 2 ** np.arange(len(words))[::-1])
        assert after == pytest.approx(logs[ends[-1]], abs=1e-9)
    assert np.mean(starts != ends) > 0.5
    found = np.bincount(ends, minlength=len(states))
    assert stats.chisquare(found, repeats * softmax(logs)).pvalue > 1e-3


def test_draws_do_not_depend_on_the_threads(monkeypatch):
    grid, found = Grid(*zipf_corpus(), 9, blocks=5), []
    for threads in "123":
        monkeypatch.setenv("LATENTZOO_THREADS", threads)
        found.append(run(grid, 9))
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("blocks", [1, 3])
def test_a_grid_serves_fewer_topics_than_it_has_room_for(blocks):
    roomy, tight = (run(Grid(*zipf_corpus(), room, blocks=blocks), 9) for room in (100, 9))
    assert roomy[0] == tight[0]
    assert roomy[1] == pytest.approx(tight[1])


def test_laying_out_in_chunks_changes_nothing(monkeypatch):
    whole = run(Grid(*zipf_corpus(), 9, blocks=3), 9)
    monkeypatch.setattr(token_layout, "_CHUNK", 1)
    assert run(Grid(*zipf_corpus(), 9, blocks=3), 9) == whole


def test_a_grid_and_its_state_survive_pickling():
    words, *rest = zipf_corpus()
    grid, arguments = Grid(words, *rest, 9, blocks=3), (np.full(9, 0.1), 0.01, 0, 7, range(2))
    state = grid.stock(np.arange(len(words)) % 9)
    other, copied = pickle.loads(pickle.dumps((grid, state)))
    assert copied.lists[0].totals.device == copied.topics[0].device == xla.device()
    assert other.sweeps(copied, *arguments)[1] == grid.sweeps(state, *arguments)[1]


def test_one_huge_word_or_document_does_not_set_the_size_of_every_block():
    words = np.append(np.zeros(2**18, np.int32), np.arange(2**16) % 999 + 1)
    grid = Grid(words, np.append(0, np.arange(2**18, len(words) + 1, 64)), 1000, 2, blocks=16)
    state = grid.stock(np.zeros(len(words)))
    assert sum(len(lists.slots) for lists in state.lists) < 2 * len(words)
    assert sum(map(len, state.topics)) < 3 * len(words)
