import numpy as np
import pytest

import latentzoo as lz
from latentzoo.validation.bands import ecdf_band


def test_the_band_holds_at_its_level():
    lower, upper = ecdf_band(100, 20, 0.05)
    below = np.random.default_rng(0).multinomial(100, np.full(20, 0.05), 40_000).cumsum(axis=1)
    missed, error = (
        ((below < lower) | (below > upper)).any(axis=1).mean(),
        np.sqrt(0.05 * 0.95 / 40_000),
    )
    assert 0.04 < missed < 0.05 + 4 * error  # counts are whole, so it cannot be exactly 5%


def test_ties_are_broken_at_random():
    # With three tokens the topic weights take two values, so nearly every draw ties with the truth.
    model, engine = lz.LDA(2, alpha=0.5, eta=0.5), lz.Gibbs(draws=60, warmup=20)
    report = lz.calibrate(
        model, engine, replicates=60, seed=0, num_docs=1, doc_length=3, vocab_size=2
    )
    assert report.verdict == "calibrated", report
    assert report.ranks["weight_concentration", ""].nunique() > 10


def test_priors_that_would_scale_with_the_data_are_held_fixed():
    engine = lz.Gibbs(draws=99, warmup=10)
    report = lz.calibrate(lz.GaussianMixture(1), engine, replicates=40, seed=0, num_rows=3)
    assert report.verdict == "calibrated", report


def test_failures_are_counted_and_prevent_a_pass(monkeypatch):
    posterior = lz.MarkovChain.posterior

    def fragile(self, data, draws, rng):
        if data.values[0, 0] == data.values[1, 0] == 0:
            raise FloatingPointError("overflow")
        return posterior(self, data, draws, rng)

    monkeypatch.setattr(lz.MarkovChain, "posterior", fragile)
    report = lz.calibrate(lz.MarkovChain(), replicates=40, seed=0)
    assert report.verdict == "inconclusive"
    assert (
        report.ranks.index[report.ranks.isna().all(axis=1)].tolist() == list(report.failures) != []
    )
    assert f"{len(report.failures)} of 40 replicates failed" in report.reason


def test_correlated_draws_are_not_mistaken_for_a_fault():
    report = lz.calibrate(
        lz.LDA(3, alpha=0.5), lz.Gibbs(draws=20, warmup=100), replicates=10, seed=0
    )
    assert (report.verdict, "correlated" in report.reason) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lz.calibrate(lz.HMM(2), lz.EM()), "one point"),
        (lambda: lz.calibrate(lz.LSA(2)), "lacks checking_case"),
        (lambda: lz.geweke(lz.MaxEnt()), "not by Gibbs"),
        (lambda: lz.geweke(lz.HMM(2, stop=True)), "vary in shape"),
        (lambda: lz.check_exact(lz.LDA(2)), "cannot be enumerated"),
        (lambda: lz.enumerate_posterior(lz.PLSA(3), [["a"] * 11]), "over 100,000"),
        (lambda: lz.cross_check(lz.PLSA(2), [lz.Gibbs(), lz.EM()]), "two exact"),
        (lambda: lz.check_zoo("lsa"), "'lda'"),
    ],
)
def test_a_check_that_cannot_apply_says_why(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
