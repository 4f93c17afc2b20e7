"""One contract for every engine, and the exact answer for those that are exact."""

import functools
import signal

import numpy as np
import pytest
import xarray as xr

import latentzoo as lz
from latentzoo.inference.results.compat import arviz
from latentzoo.inference.results.diagnostics import ess
from latentzoo.inference.runtime import monitor

MODEL = lz.LDA(2, alpha=0.5, eta=0.5)
EXACT = [lz.Gibbs(draws=2000), lz.NUTS(), lz.NUTS(backend="pymc")]
ENGINES = [*EXACT, lz.VI(), lz.VI(backend="pymc")]


def name(engine):
    return f"{type(engine).__name__}-{getattr(engine, 'backend', 'jax')}"


@functools.cache
def fitted(engine):
    return MODEL.fit([[0, 0, 1], [1, 2], [2, 2, 0]], engine, seed=0)


@pytest.mark.parametrize("engine", EXACT, ids=name)
def test_the_tiny_posterior_matches_enumeration(engine):
    posterior = fitted(engine).to_arviz().posterior
    words = xr.dot(posterior["doc_topic"].sel(doc=0), posterior["topic_word"], dim="topic")
    mean = np.array([0.433326, 0.297305, 0.269369])
    deviation = np.array([0.184091, 0.166393, 0.167430])
    for draws, exact in [(words.values, mean), ((words.values - mean) ** 2, deviation**2)]:
        error = draws.std(axis=(0, 1)) / np.sqrt(ess(draws))
        assert (error < 0.04 * exact).all()
        assert (abs(draws.mean(axis=(0, 1)) - exact) < 4 * error).all()


@pytest.mark.parametrize("engine", ENGINES, ids=name)
def test_every_engine_gives_the_same_kind_of_fit(engine, tmp_path):
    fit = fitted(engine)
    assert fit.converged
    assert ("approximation only" if isinstance(engine, lz.VI) else "You can trust") in repr(fit)
    assert fit.params["topic_word"].dims == ("topic", "word")
    np.testing.assert_allclose(fit.params["topic_word"].sum("word"), 1)
    np.testing.assert_allclose(fit.params["doc_topic"].sum("topic"), 1)
    assert fit.params["topic_weights"][0] >= fit.params["topic_weights"][1] - 0.05

    data = fit.to_arviz(log_likelihood=True, posterior_predictive=True)
    assert set(data.posterior.data_vars) == {"topic_word", "doc_topic", "topic_weights"}
    assert data.posterior.sizes["draw"] == engine.draws
    assert len(arviz().summary(data)) == 6 + 6 + 2
    words = fit.top_words(3)
    assert ((words["lower"] < words["probability"]) & (words["probability"] < words["upper"])).all()
    assert len(fit.top_documents(1)) == 3
    np.testing.assert_allclose(fit.token_topics(0).sum(axis=1), 1)

    fit.save(tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    assert loaded.top_words(3).equals(words)
    assert loaded.perplexity(fit.data) == fit.perplexity(fit.data)


@pytest.mark.parametrize("backend", ["numpyro", "pymc"])
def test_vi_bounds_the_evidence_from_below(backend):
    fit = fitted(lz.VI(backend=backend))
    states = ({"assignments": np.array(z)} for z in np.ndindex(*[2] * 8))
    evidence = np.logaddexp.reduce([MODEL.collapsed_log_joint(fit.data, z) for z in states])
    last = fit.elbo[-200:]
    assert last.mean() < evidence - 4 * last.std() / np.sqrt(len(last))
    assert last.mean() > evidence - 3


@pytest.mark.parametrize("backend", ["numpyro", "pymc"])
def test_vi_climbs_from_a_poor_start(backend):
    engine = lz.VI(backend=backend, draws=1, max_steps=1000)
    elbo = lz.Unigram(eta=0.5).fit(np.array([[300, 9, 1]]), engine, seed=0).elbo
    first, last = elbo[:20], elbo[-200:]
    error = last.std() * np.sqrt(1 / len(first) + 1 / len(last))  # were there no climb
    assert last.mean() - first.mean() > 4 * error


def test_vi_says_when_it_ran_out_of_steps(tiny):
    fit = MODEL.fit(tiny, lz.VI(backend="pymc", max_steps=5, draws=5), seed=0)
    assert (fit.ended, fit.converged) == ("ran out of iterations", False)
    assert "Do not trust" in repr(fit)


@pytest.mark.parametrize(
    "engine", [lz.NUTS(backend="pymc", warmup=20), lz.VI(backend="pymc")], ids=name
)
@pytest.mark.usefixtures("ctrl_c_works")
def test_ctrl_c_stops_the_other_engines_too(tiny, engine, monkeypatch):
    calls = iter(range(10**6))
    press = lambda *_: next(calls) == 50 and signal.raise_signal(signal.SIGINT)  # noqa: E731
    monkeypatch.setattr(monitor.tqdm, "update", press)
    fit = MODEL.fit(tiny, engine, seed=0)
    assert fit.ended == "interrupted"
    assert len(fit.top_words(1)) == 2


@pytest.mark.parametrize("engine", [lz.NUTS(), lz.NUTS(backend="pymc"), lz.VI()], ids=name)
def test_a_large_problem_is_sent_to_gibbs(large, engine):
    with pytest.raises(ValueError, match=r"too large.*Gibbs\(\)"):
        lz.LDA(20).fit(large.data, engine)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lz.Gibbs(draws=0), "draws"),
        (lambda: lz.Gibbs(thin=1.5), "thin"),
        (lambda: lz.NUTS(backend="stan"), "'numpyro', 'pymc'"),
        (lambda: lz.NUTS(target_accept=1), "target_accept"),
        (lambda: MODEL.fit([["a"]], "gibbs"), r"Gibbs\(\), NUTS\(\), VI\(\)"),
        (lambda: MODEL.fit([["a"]], seed=-1), "seed"),
        (lambda: MODEL.fit([["a"]], lz.NUTS(draws=10**8)), "1 GiB"),
        (lambda: MODEL.fit("speeches.csv"), "read_corpus"),
        (lambda: MODEL.fit(["the and of"]), "no tokens"),
        (lambda: fitted(lz.VI()).resume(draws=1), "only a Gibbs fit"),
    ],
)
def test_bad_options_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_vi_finds_a_posterior_that_is_a_dirichlet():
    fit = lz.Unigram(eta=0.5).fit(np.array([[30, 9, 1]]), lz.VI(draws=2000), seed=0)
    draws, mean = fit.chains[0].trace["topic_word"][:, 0], np.array([30.5, 9.5, 1.5]) / 41.5
    spread = np.sqrt(mean * (1 - mean) / 42.5)
    assert (abs(draws.mean(axis=0) - mean) < 0.25 * spread).all()
    np.testing.assert_allclose(draws.std(axis=0), spread, rtol=0.15)
