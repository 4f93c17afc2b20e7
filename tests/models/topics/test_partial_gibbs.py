import numpy as np
import pytest

import latentzoo as lz
from latentzoo.inference.kernels import gpu


@pytest.fixture(params=["threads", "gpu"])
def form(request, monkeypatch):
    monkeypatch.setattr(gpu, "is_present", lambda: request.param == "gpu")


def test_it_matches_enumeration(form):
    model, data = lz.LDA(3, alpha=(0.2, 0.5, 1), eta=0.1), [[0, 0, 1], [1, 2], [], [2, 2]]
    assert lz.check_exact(model, data, method="partial", draws=1500, seed=0).verdict == "agree"


def test_hdp_matches_enumeration():
    model = lz.HDP(4, alpha=1, gamma=1, eta=1)
    assert lz.check_exact(model, method="partial", draws=700, seed=0).verdict == "agree"


def test_it_passes_gewekes_test_with_sampled_priors():
    assert lz.geweke(lz.LDA(3, eta=None), method="partial", rounds=800, seed=0).verdict == "agree"


@pytest.mark.slow
def test_it_agrees_with_collapsed_gibbs(toy, toy_gibbs):
    engine = lz.Gibbs(draws=500, thin=5, chains=2, method="partial")
    assert lz.compare(toy_gibbs, toy[0].fit(toy[1].data, engine, seed=2)).verdict == "agree"


@pytest.mark.parametrize("model", [lz.LDA(8, eta=None), lz.LDA(8, seed_words=[[3]]), lz.HDP()])
def test_draws_depend_neither_on_threads_nor_on_a_break(model, large, monkeypatch):
    def run(threads, draws):
        monkeypatch.setenv("LATENTZOO_THREADS", threads)
        engine = lz.Gibbs(warmup=9, draws=draws, chains=1, method="partial")
        return model.fit(large.data, engine, seed=0)

    (one,), (other,) = run("1", 13).chains, run("3", 4).resume(draws=9).chains
    for part in ("trace", "stats", "means", "snapshots"):
        np.testing.assert_equal(getattr(one, part), getattr(other, part))
