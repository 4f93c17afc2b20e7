import jax
import numpy as np
import pytest
from scipy import sparse, stats

from latentzoo.inference.kernels import gammas
from latentzoo.inference.kernels.given_topics import LIGHT
from latentzoo.inference.kernels.partial import Blocks
from latentzoo.inference.kernels.topic_lists import Counts

SIZE = 2**17


def as_counts(table):
    matrix = sparse.csr_array(table)
    return Counts(matrix.data, matrix.indices, matrix.indptr)


def on_the_cpu(count, eta):
    table = np.full((SIZE // 4, 4), count, np.int32)
    return gammas.draw_topics(as_counts(table), table.sum(axis=0), eta, 1).gammas[:SIZE]


def by_attempts(count, eta, draw=jax.jit(gammas.until_accepted)):  # noqa: B008
    with jax.enable_x64(True):
        return np.asarray(draw(np.full(SIZE, count + eta, np.float32), np.uint64(1)))


@pytest.mark.parametrize("draw", [on_the_cpu, by_attempts])
@pytest.mark.parametrize(
    ("count", "eta"), [(0, 1e-3), (0, 0.01), (0, 0.7), (0, 1), (1, 0.01), (30, 0.5), (10**7, 1)]
)
def test_gammas_have_their_distribution_into_both_tails(draw, count, eta):
    truth, tail = stats.gamma(count + eta), np.array([1e-4, 1e-3, 0.01])
    edges = truth.ppf([*tail, *np.linspace(0.05, 0.95, 19), *(1 - tail[::-1]), 1])
    edges = edges[edges > 1e-36]
    found = np.bincount(edges.searchsorted(draw(count, eta)), minlength=len(edges))
    assert stats.chisquare(found, SIZE * np.diff(truth.cdf(edges), prepend=0)).pvalue > 1e-4


def test_an_empty_topic_under_a_tiny_prior_is_one_word_chosen_evenly():
    table = np.zeros((3, 600), np.int32)
    drawn = gammas.draw_topics(as_counts(table), table.sum(axis=0), 1e-9, 0)
    topics = drawn.gammas[: table.size].reshape(table.shape) * drawn.scales[:600]
    assert np.allclose(topics.max(axis=0), 1)
    assert stats.chisquare(np.bincount(topics.argmax(axis=0))).pvalue > 1e-3


@pytest.mark.parametrize("old", [0, 7])
def test_a_token_has_its_conditional_whether_its_gammas_are_listed_or_light(old):
    size, repeats, rng = 12, 60_000, np.random.default_rng(0)
    in_doc, alpha = np.array([0, 3, 0, 0, 1, 0, 0, 2, 0, 0, 0, 0]), rng.uniform(0.3, 2, size)
    drawn = gammas.draw_topics(as_counts(np.zeros((7, size), int)), np.ones(size), 0.25, 3)
    # The same draw, with one word's gammas brought down to straddle the threshold.
    row = LIGHT * np.array([0.3, 0.9, 4, 0, 1.5, 2, 0.01, 3, 1.2, 1.1, 0.5, 6], np.float32)
    (listed,) = np.nonzero(row > LIGHT)
    pairs = np.column_stack([listed, (row[listed] - np.float32(LIGHT)).view(np.uint32)]).ravel()
    drawn.gammas[:size], drawn.pairs[:16], drawn.heads[:] = row, np.append(pairs, [0, 0]), 16
    drawn.heads[0] = 0

    # Word 0 is no rarer than the others, so its token is the first of each document to move.
    blocks = Blocks(
        np.tile(np.arange(7), repeats), 7 * np.arange(repeats + 1), 7, size, np.zeros((2, 0), int)
    )
    start = np.tile([old, *np.repeat(np.arange(size), in_doc)], repeats)
    moved, _ = blocks.move(blocks.stock(start), drawn, alpha, 1)
    found = np.bincount(blocks.topics(moved, np.arange(size))[::7], minlength=size)
    weights = row * drawn.scales[:size] * (in_doc + alpha)
    assert found[3] == 0
    expected = repeats * weights[row > 0] / weights.sum()
    assert stats.chisquare(found[row > 0], expected).pvalue > 1e-3
