import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.special import gammaln

from latentzoo.models.dirichlet import Urns, choose, dirichlet_draws

TABLES = arrays(np.int32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 9))


@given(TABLES.filter(np.any), st.floats(0.01, 10))
def test_urns_give_the_dirichlet_multinomial(counts, scale):
    weights = scale * np.arange(1, counts.shape[1] + 1)
    urns = Urns.tally(counts[counts > 0], np.nonzero(counts)[1], counts.sum(axis=1))
    expected = (gammaln(counts + weights) - gammaln(weights)).sum() - (
        gammaln(counts.sum(axis=1) + weights.sum()) - gammaln(weights.sum())
    ).sum()
    assert urns.log_likelihood(weights) == pytest.approx(expected, abs=1e-9)


def test_tiny_concentrations_still_give_distributions():
    draws = dirichlet_draws(np.random.default_rng(0), np.full((1000, 3), 1e-6))
    np.testing.assert_allclose(draws.sum(axis=1), 1)


@given(TABLES.filter(lambda table: table.any(axis=1).all()))
def test_choose_inverts_each_cumulative_distribution(table):
    rows = np.arange(200) % len(table)
    targets = np.random.default_rng(0).random(200) * table.sum(axis=1)[rows]
    expected = (table.cumsum(axis=1)[rows] <= targets[:, None]).sum(axis=1)
    assert np.array_equal(choose(np.random.default_rng(0), table, rows), expected)
