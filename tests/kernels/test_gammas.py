import jax
import numpy as np
import pytest
from scipy import stats

from latentzoo.kernels.topics import gammas

SIZE = 2**17


def by_attempts(count, eta, draw=jax.jit(gammas.until_accepted)):  # noqa: B008
    with jax.enable_x64(True):
        return np.asarray(draw(np.full(SIZE, count + eta, np.float32), np.uint64(1)))


@pytest.mark.parametrize(
    ("count", "eta"), [(0, 1e-3), (0, 0.01), (0, 0.7), (0, 1), (1, 0.01), (30, 0.5), (10**7, 1)]
)
def test_gammas_have_their_distribution_into_both_tails(count, eta):
    truth, tail = stats.gamma(count + eta), np.array([1e-4, 1e-3, 0.01])
    edges = truth.ppf([*tail, *np.linspace(0.05, 0.95, 19), *(1 - tail[::-1]), 1])
    edges = edges[edges > 1e-36]
    found = np.bincount(edges.searchsorted(by_attempts(count, eta)), minlength=len(edges))
    assert stats.chisquare(found, SIZE * np.diff(truth.cdf(edges), prepend=0)).pvalue > 1e-4


def test_an_empty_topic_under_a_tiny_prior_is_one_word_chosen_evenly():
    empty, weights = gammas.empty_topics(np.zeros(600), 3, 1e-9, 0)
    assert len(empty) == 600
    assert np.allclose(weights.sum(axis=0), 1)
    assert stats.chisquare(np.bincount(weights.argmax(axis=0))).pvalue > 1e-3
