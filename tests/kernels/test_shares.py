import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.special import digamma

from latentzoo.kernels.topics import shares


@given(
    counts=arrays(
        int, st.tuples(st.integers(1, 4), st.integers(1, 40)), elements=st.integers(0, 3)
    ),
    size=st.integers(1, 4),
    rounds=st.integers(1, 3),
)
def test_shares_are_those_of_the_dense_formula(counts, size, rounds):
    rng = np.random.default_rng(0)
    left, right, prior = (
        rng.random((len(counts), size)),
        rng.random((counts.shape[1], size)),
        rng.random(size),
    )
    found = shares.Cells(sparse.csr_array(counts)).share(
        shares.table(left),
        shares.table(right),
        shares.Update(shares.power, 0.7, prior, rounds),
    )
    for _ in range(rounds):
        weights = (left + prior)[:, None] ** 0.7 * right
        parts = counts[..., None] * weights / weights.sum(axis=2, keepdims=True)
        left = parts.sum(axis=1)
    np.testing.assert_allclose(found.by_doc[: len(left), :size], left)
    np.testing.assert_allclose(found.by_word[: len(right), :size], parts.sum(axis=0))
    np.testing.assert_allclose(found.log_total, (counts * np.log(weights.sum(axis=2))).sum())
    np.testing.assert_allclose([found.by_doc.sum(), found.by_word.sum()], counts.sum())


def test_the_geometric_mean_is_the_exponential_of_digamma():
    values = np.logspace(-2, 8, 200)[:, None]
    found = shares.weights(shares.geometric, shares.table(values))
    np.testing.assert_allclose(found[:200, :1], np.exp(digamma(values)), rtol=3e-7)
    assert not found[200:].any()
