"""Gaussian likelihoods and moments against their definitions, across chunks, gaps and scales."""

import numpy as np
import pytest
from scipy import stats

from latentzoo.models.sequences.emissions import moments


@pytest.fixture(params=[1, 3, 20])
def problem(request):
    """Return values, weights, means and variances. Some states lie 1e9 deviations apart."""
    rng, width, count = np.random.default_rng(0), request.param, 9000
    means = rng.normal(size=(3, width)) * np.resize([1e9, 1, 30], width) + 1e4
    variances, states = rng.uniform(0.5, 2, means.shape), rng.integers(3, size=count)
    values = means[states] + rng.normal(size=(count, width))
    values[:100, 1:][rng.random((100, width - 1)) < 0.3] = np.nan
    if width > 1:
        values[100, 0] = np.nan
    return values, np.eye(3)[states].T * rng.random(count), means, variances


def test_likelihoods_keep_their_digits(problem):
    values, _, means, variances = problem
    exact = np.nansum(stats.norm.logpdf(values[:, None], means, np.sqrt(variances)), axis=-1).T
    found = moments.independent_log_density(means, variances, values)
    np.testing.assert_allclose(found, exact, rtol=1e-11)
    matrices = variances[:, None] * np.eye(means.shape[1])
    np.testing.assert_allclose(moments.joint_log_density(means, matrices, values), exact, 1e-11)


def test_moments_keep_their_digits(problem):
    values, weights, _, _ = problem
    number = weights @ ~np.isnan(values)
    mean = weights @ np.nan_to_num(values) / number
    scatter = np.nansum(weights[..., None] * (values - mean[:, None]) ** 2, axis=1)
    found = moments.independent_moments(values, weights, np.nanmean(values, axis=0))
    for part, exact in zip(found, (number, mean, scatter), strict=True):
        np.testing.assert_allclose(part, exact, rtol=1e-10)


@pytest.mark.parametrize("distance", [3, 1e9])
def test_a_tied_covariance_keeps_its_digits(distance):
    rng = np.random.default_rng(0)
    means, states = distance * rng.normal(size=(3, 4)), rng.integers(3, size=9000)
    values, weights = means[states] + rng.normal(size=(9000, 4)), np.eye(3)[states].T
    matrix = np.eye(4) + 0.5
    exact = [stats.multivariate_normal.logpdf(values - mean, cov=matrix) for mean in means]
    np.testing.assert_allclose(moments.joint_log_density(means, matrix[None], values), exact, 1e-11)
    found = moments.joint_moments(values, weights, means, matrix[None], None)
    deviations = values - found.mean[states]
    np.testing.assert_allclose(found.mean, weights @ values / weights.sum(axis=1)[:, None], 1e-12)
    np.testing.assert_allclose(found.scatter.sum(axis=0), deviations.T @ deviations, atol=1e-8)
