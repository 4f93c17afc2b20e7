"""Slow mixing against separate modes, drift, and runs that sample on."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import latentzoo as lz
from latentzoo.inference.results import storage
from latentzoo.inference.runtime.chains import Chain

COUNTS = [2, 1, 3, 2, 20, 24, 19, 22, 1, 2, 3, 21, 18] * 4


def text_of(fit):
    return " ".join(repr(fit).split())


def fit_of(rates, log_joint):
    """Return a fit of one Poisson state whose chains have these draws."""
    template = lz.HMM(1, "poisson").fit(COUNTS, lz.Gibbs(draws=1, warmup=0, chains=1), seed=0)
    count, chains = rates.shape[1], []
    for own, heights in zip(rates, log_joint, strict=True):
        trace = {name: x.repeat(count, axis=0) for name, x in template.chains[0].trace.items()}
        trace["rates"] = own.reshape(trace["rates"].shape)
        chains.append(Chain(trace, {"lp": heights}, {}, sweeps=count))
    engine = lz.Gibbs(draws=count, warmup=0, chains=len(chains))
    return type(template)(template.model, template.data, engine, 0, chains, "completed")


def autoregressive(correlation, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, 2000)) * np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise)[:, 1000:]


def test_trust_needs_what_arviz_needs():
    quick, middling = (fit_of(20 + autoregressive(x), autoregressive(0)) for x in (0, 0.9))
    assert quick.converged
    assert "You can trust this fit" in text_of(quick)
    assert middling.diagnostics["r_hat"].max() < 1.05
    assert 100 < middling.diagnostics["ess"].min() < 400
    assert not middling.converged


def test_slow_mixing_is_told_from_separate_modes():
    wandering = 100 + 20 * autoregressive(0.99)
    slow = fit_of(wandering, autoregressive(0))
    assert slow.stability.item() < 0.9
    assert slow.summarised_chains == [0, 1, 2, 3]
    assert "share one mode" in text_of(slow)
    apart = fit_of(wandering.mean(axis=1, keepdims=True) + autoregressive(0), autoregressive(0))
    assert apart.summarised_chains == [apart.best_chain]
    assert "separate modes" in text_of(apart)


def test_drift_is_judged_against_the_noise_and_not_the_height():
    rates = 20 + autoregressive(0)
    climbing = fit_of(rates, autoregressive(0) + np.linspace(0, 10, 1000) - 1e7)
    assert "still drifting" in text_of(climbing)
    assert not climbing.converged
    assert "drifting" not in text_of(fit_of(rates, autoregressive(0.99)))


@pytest.fixture(scope="module")
def extended():
    engine = lz.Gibbs(draws=25, warmup=20, chains=2, max_draws=800)
    return lz.HMM(2, "poisson").fit(COUNTS, engine, seed=0)


def test_a_slow_run_samples_on_until_it_has_converged(extended):
    assert extended.converged
    assert extended.draws.count in (100, 200, 400)
    for draws, converged in (extended.draws.count, True), (extended.draws.count // 2, False):
        fixed = extended.model.fit(COUNTS, lz.Gibbs(draws=draws, warmup=20, chains=2), seed=0)
        assert (fixed.draws.count, fixed.converged) == (draws, converged)
        assert fixed.params.identical(extended.params) == converged


def test_only_a_run_with_no_draws_given_may_sample_on(extended):
    assert (lz.Gibbs().draws, lz.Gibbs().max_draws) == (1000, 16_000)
    assert lz.Gibbs(draws=1000).max_draws is None
    short = extended.model.fit(COUNTS, dataclasses.replace(extended.engine, max_draws=50), seed=0)
    assert short.resume(draws=1).draws.count == short.draws.count + 1


def test_a_run_that_samples_on_resumes_to_the_unbroken_one(extended, tmp_path, monkeypatch):
    fits = []

    def keep_some(fit, path, **options):
        if fit.chains[0].sweeps - 20 in (10, 25, 26, 50, 70):
            fits.append(fit)

    monkeypatch.setattr("latentzoo.inference.runtime.executors.TURN_SECONDS", 0)
    monkeypatch.setattr(storage, "write", keep_some)
    checkpoint = lz.Checkpoint(tmp_path / "fit.nc", every=0)
    extended.model.fit(COUNTS, extended.engine, seed=0, checkpoint=checkpoint)
    monkeypatch.undo()
    assert len(fits) >= 3
    assert all(fit.resume().params.identical(extended.params) for fit in fits)


def test_the_advice_to_resume_works(extended):
    fit = extended.model.fit(COUNTS, lz.Gibbs(draws=40, warmup=20, chains=2), seed=0)
    advised = int(re.search(r"resume\(draws=(\d+)\)", text_of(fit))[1])
    assert fit.resume(draws=advised).converged


def test_states_without_data_are_not_counted():
    fit = lz.HDPHMM(8, "poisson").fit(COUNTS, lz.Gibbs(draws=100, warmup=100, chains=2), seed=0)
    occupancy = fit.chain_means(fit.best_chain)["occupancy"]
    assert (occupancy < 0.01).any()
    assert np.array_equal(fit.stability.isna(), occupancy < 0.01)


@pytest.mark.slow
def test_hamiltons_gnp_is_one_slow_mode(real_data):
    growth = pd.read_csv(real_data / "sequences/hamilton_gnp.csv")["rgnp"]
    fit = lz.HMM(2).fit(growth, lz.Gibbs(), seed=0)
    assert fit.summarised_chains == [0, 1, 2, 3]
    assert fit.draws.count > 1000
    assert fit.converged
    error = fit.draws.get(["means"])["means"].std(["chain", "draw"]).values[0] / np.sqrt(400)
    assert fit.params["means"].values[0] == pytest.approx(-0.218, abs=3 * error)
