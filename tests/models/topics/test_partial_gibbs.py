import numpy as np
import pytest

import latentzoo as lz
from latentzoo.kernels import gpu
from latentzoo.kernels.topics import token_kernels


@pytest.fixture(params=["threads", "gpu"])
def form(request, monkeypatch):
    monkeypatch.setattr(gpu, "is_present", lambda: request.param == "gpu")


@pytest.fixture
def three_blocks(monkeypatch):
    """The tiny checking cases then have a word a block, so that many cells are empty."""
    monkeypatch.setattr(token_kernels, "usual_blocks", lambda *_, **__: 3)


def test_it_matches_enumeration(form):
    model, data = lz.LDA(3, alpha=(0.2, 0.5, 1), eta=0.1), [[0, 0, 1], [1, 2], [], [2, 2]]
    assert lz.check_exact(model, data, method="partial", draws=1500, seed=0).verdict == "agree"


def test_hdp_matches_enumeration():
    model = lz.HDP(4, alpha=1, gamma=1, eta=1)
    assert lz.check_exact(model, method="partial", draws=700, seed=0).verdict == "agree"


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [lz.LDA(3, eta=None), lz.LDA(3, seed_words=[[0]]), lz.HDP(4, eta=None)]
)
def test_blocks_pass_gewekes_test_with_sampled_priors(model, three_blocks):
    assert lz.geweke(model, rounds=1500, seed=0).verdict == "agree"


@pytest.mark.slow
def test_blocks_are_calibrated():
    """Over half of these documents' cells are empty, and many corpora are mostly one word."""
    model, engine = lz.LDA(2, eta=0.3), lz.Gibbs(warmup=50, draws=200, thin=2, blocks=4)
    shape = {"num_docs": 6, "doc_length": [5, 0, 2, 1, 9, 3], "vocab_size": 5}
    assert lz.calibrate(model, engine, replicates=60, seed=0, **shape).verdict == "calibrated"


@pytest.mark.slow
def test_it_agrees_with_collapsed_gibbs(toy, toy_gibbs):
    engine = lz.Gibbs(draws=500, thin=5, chains=2, method="partial")
    assert lz.compare(toy_gibbs, toy[0].fit(toy[1].data, engine, seed=2)).verdict == "agree"


@pytest.mark.parametrize("model", [lz.LDA(8, eta=None), lz.LDA(8, seed_words=[[3]]), lz.HDP()])
def test_draws_depend_neither_on_threads_nor_on_a_break(model, large, monkeypatch):
    def run(threads, draws):
        monkeypatch.setenv("LATENTZOO_THREADS", threads)
        engine = lz.Gibbs(warmup=9, draws=draws, chains=1, blocks=3)
        return model.fit(large.data, engine, seed=0)

    (one,), (other,) = run("1", 13).chains, run("3", 4).resume(draws=9).chains
    for part in ("trace", "stats", "means", "snapshots"):
        np.testing.assert_equal(getattr(one, part), getattr(other, part))


def test_a_large_corpus_has_blocks_by_default_whatever_the_cores(monkeypatch):
    monkeypatch.setenv("LATENTZOO_THREADS", "1")
    model = lz.LDA(2)
    corpus = model.simulate(num_docs=3000, doc_length=100, vocab_size=50, seed=0).data
    usual, two, one = (
        model.fit(corpus, lz.Gibbs(warmup=0, draws=1, chains=1, blocks=blocks), seed=0).chains[0]
        for blocks in (None, 2, 1)
    )
    assert usual.stats["lp"] == two.stats["lp"] != one.stats["lp"]


def test_blocks_are_saved_with_a_fit(tiny, tmp_path):
    def run(draws):
        return lz.LDA(2).fit(tiny, lz.Gibbs(warmup=3, draws=draws, chains=1, blocks=9), seed=0)

    run(4).save(tmp_path / "fit.nc")
    resumed = lz.load(tmp_path / "fit.nc").resume(draws=16)
    np.testing.assert_equal(resumed.chains[0].stats, run(20).chains[0].stats)


def test_blocks_are_refused_where_they_mean_nothing(tiny):
    for blocks in (0, 257, 2.5, "4"):
        with pytest.raises(ValueError, match="blocks"):
            lz.Gibbs(blocks=blocks)
    for model, method in ((lz.HDP(), "franchise"), (lz.UnigramMixture(2), None)):
        with pytest.raises(ValueError, match="no blocks"):
            model.fit(tiny, lz.Gibbs(method=method, blocks=2))
