"""The engines agree. ``latentzoo check`` runs every family under both back ends."""

import functools

import numpy as np
import pytest

import latentzoo as lz

CHAIN = {"initial": [0.5, 0.5], "transition": [[0.85, 0.15], [0.25, 0.75]]}
TRUTHS = {
    "poisson": {"rates": [3, 12]},
    "gaussian": {"means": [[0, 0], [3, 2]], "covariances": [[[1, 0.6], [0.6, 1]], np.eye(2)]},
}


@functools.cache
def gibbs(kind):
    data = lz.HMM(2, kind).with_params(**CHAIN, **TRUTHS[kind]).sample([150, 60, 40], seed=0).data
    return lz.HMM(2, kind, sticky=3).fit(data, lz.Gibbs(warmup=100, chains=2), seed=1)


@pytest.mark.parametrize(("kind", "backend"), [("gaussian", "numpyro"), ("poisson", "pymc")])
def test_nuts_agrees_with_gibbs(kind, backend):
    exact = gibbs(kind)
    nuts = exact.model.fit(
        exact.data, lz.NUTS(backend=backend, draws=500, warmup=200, chains=2), seed=2
    )
    report = lz.compare(exact, nuts, level=0.01 / 2)  # 1% over the cases together
    assert report.verdict == "agree", report.reason


def test_a_different_prior_would_be_noticed():
    exact = gibbs("poisson")
    other = lz.HMM(2, "poisson", sticky=30).fit(exact.data, exact.engine, seed=2)
    assert lz.compare(exact, other, level=0.01 / 8).verdict == "disagree"


def test_vi_lands_within_the_posterior():
    exact = gibbs("poisson")
    vi = exact.model.fit(exact.data, lz.VI(), seed=3)
    table = lz.compare(exact, vi).table
    assert vi.converged
    assert table["bias"].abs().max() < 0.6
    assert table["spread_ratio"].between(0.5, 1.5).all()
