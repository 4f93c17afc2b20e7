import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import gammaln

import latentzoo as lz
from latentzoo.inference.results import storage
from latentzoo.kernels.topics.pooling import pooling_gains
from latentzoo.kernels.topics.topic_lists import Counts
from latentzoo.models.topics.shared import search


@pytest.fixture(scope="module")
def uneven():
    """Topics of very different sizes: from a random start, large ones split and small ones join."""
    model = lz.LDA(12, alpha=np.geomspace(0.15, 0.012, 12), eta=0.03)
    return model.simulate(num_docs=500, doc_length=60, vocab_size=600, seed=0)


@given(st.integers(1, 6), st.integers(2, 5), st.integers(0, 2**32))
def test_pooling_gains_are_the_change_in_the_dense_formula(num_items, num_topics, seed):
    dense = np.random.default_rng(seed).poisson(1.5, (num_items, num_topics))
    table = sparse.csr_array(dense)
    gains = pooling_gains(Counts(table.data, table.indices, table.indptr), 0.3, num_topics)

    def rising(counts):
        return (gammaln(counts + 0.3) - gammaln(0.3)).sum(axis=0)

    expected = rising(dense[:, :, None] + dense[:, None]) - rising(dense)[:, None] - rising(dense)
    apart = ~np.eye(num_topics, dtype=bool)
    np.testing.assert_allclose(gains[apart], expected[apart], atol=1e-10)


@given(st.integers(2, 3000), st.sampled_from([1e-8, 0.05, 1.0]), st.integers(12, 10_000))
def test_a_plan_takes_its_sweeps_and_ends_with_the_wanted_topics(num_topics, eta, sweeps):
    stages = search.plan(num_topics, eta, sweeps)
    assert stages[-1][:3] == (sweeps, num_topics, pytest.approx(min(eta, search.ETA)))
    assert (np.diff([stage.stop for stage in stages]) >= 0).all()
    assert all(num_topics <= stage.num_topics <= stages[0].num_topics for stage in stages)


@given(st.integers(3, 12), st.data())
def test_merging_numbers_the_topics_densely_and_keeps_anchored_ones(size, data):
    target = data.draw(st.integers(2, size - 1))
    anchored = np.array(data.draw(st.lists(st.integers(0, target - 1))), int)
    gains = np.random.default_rng(size).random((size, size))
    names = search.merged_names(gains + gains.T, size - target, anchored)
    assert target <= names.max() + 1 == len(set(names)) < size
    assert np.bincount(names).max() == 2
    assert np.array_equal(names[anchored], anchored)


def test_a_search_finds_topics_that_a_random_start_misses(uneven, monkeypatch):
    def found():
        engine = lz.Gibbs(warmup=200, draws=20, chains=4)
        fit = lz.LDA(12).fit(uneven.data, engine, seed=0)
        topics = np.array([chain.means["topic_word"] for chain in fit.chains])
        shared = np.minimum(topics[:, :, None], uneven.params["topic_word"].values).sum(axis=-1)
        return (shared.max(axis=1) > 0.7).sum()

    searched = found()
    monkeypatch.setattr(search, "LEAST_WARMUP", 10**6)
    assert found() < searched == 48


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (lz.LDA(3, seed_words={1: [0, 1]}), None),
        (lz.PLSA(3), "partial"),
        (lz.HDP(), None),
        (lz.UnigramMixture(3), None),
    ],
    ids=["seeded", "PLSA", "HDP", "mixture"],
)
def test_a_chain_saved_at_any_sweep_of_its_search_goes_on_unchanged(model, method, toy):
    model, corpus, _ = model.prepare(toy[1].data, None, None)
    sampler, warmup = model.gibbs_sampler(corpus, method, None).with_search(200), 200
    whole = sampler.save(sampler.step(sampler.init(7, None), 7, range(warmup)))
    saved = None
    for sweep in range(warmup):
        saved = sampler.save(sampler.step(sampler.init(7, saved), 7, range(sweep, sweep + 1)))
    np.testing.assert_equal(saved, whole)


def test_a_run_stopped_in_its_search_is_a_fit_that_resumes(toy, tmp_path, monkeypatch):
    model, engine = lz.LDA(3), lz.Gibbs(warmup=60, draws=10, chains=2)
    whole, write, paths = model.fit(toy[1].data, engine, seed=0), storage.write, []

    def write_one(fit, path, **options):
        if fit.chains[0].sweeps == 4:
            write(fit, paths.append(tmp_path / "early.nc") or paths[0])

    monkeypatch.setattr("latentzoo.inference.runtime.executors.TURN_SECONDS", 0)
    monkeypatch.setattr("latentzoo.inference.results.storage.write", write_one)
    model.fit(toy[1].data, engine, seed=0, checkpoint=lz.Checkpoint(tmp_path / "x.nc", every=0))
    early = lz.load(paths[0])
    assert early.chains[0].state["size"] == 9
    assert early.params.sizes["topic"] == len(early.topics()) == 3
    assert early.resume().params.identical(whole.params)


def test_chains_search_from_their_own_starts_and_samples(monkeypatch):
    model = lz.LDA(5, alpha=0.1, eta=0.05)
    simulation = model.simulate(num_docs=800, doc_length=50, vocab_size=500, seed=0)
    monkeypatch.setattr(search, "_SAMPLE_TOKENS", 0)  # which leaves what each topic is allowed
    own = search.Search(simulation.data, np.zeros((2, 0), int), 5, 0.05, 100)
    one, other = own.start(1, None), own.start(2, None)
    assert len(one.corpus) == len(other.corpus) == 400
    assert one.corpus.ids != other.corpus.ids
    assert own.start(1, own.save(one)).corpus.ids == one.corpus.ids
    fit = model.fit(simulation.data, lz.Gibbs(warmup=100, draws=20, chains=2), seed=0)
    assert lz.recover(fit, simulation).verdict == "recovered"


def test_a_fixed_uneven_alpha_gets_the_topics_in_order_of_size(uneven):
    fit = uneven.model.fit(uneven.data, lz.Gibbs(warmup=200, draws=20, chains=1), seed=0)
    assert np.corrcoef(fit.params["alpha"], fit.params["topic_weights"])[0, 1] > 0.95


def test_even_a_short_search_merges_the_right_topics():
    rng = np.random.default_rng(0)
    corpus = lz.Corpus.from_tokens((rng.integers(8, size=(60, 20)).T + 8 * (np.arange(60) % 3)).T)
    fit = lz.LDA(3).fit(corpus, lz.Gibbs(warmup=60, draws=10, chains=10), seed=0)
    assert (fit.stability > 0.95).all()


@pytest.mark.parametrize(
    "init", [{"alpha": 2.0}, {"topic_word": np.eye(3, 20) + 0.1}], ids=["alpha", "topics"]
)
def test_a_run_from_init_resumes_to_the_unbroken_one(init, toy, tmp_path, monkeypatch):
    model, engine, fits = lz.LDA(3), lz.Gibbs(warmup=40, draws=5, chains=1), []
    monkeypatch.setattr("latentzoo.inference.runtime.executors.TURN_SECONDS", 0)
    monkeypatch.setattr(storage, "write", lambda fit, *_, **__: fits.append(copy.deepcopy(fit)))
    checkpoint = lz.Checkpoint(tmp_path / "fit.nc", every=0)
    whole = model.fit(toy[1].data, engine, init=init, seed=0, checkpoint=checkpoint)
    assert [fits[n].chains[0].sweeps for n in (4, 32)] == [5, 33]
    assert all(fits[n].resume().params.identical(whole.params) for n in (4, 32))
