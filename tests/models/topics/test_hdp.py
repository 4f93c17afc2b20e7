import dataclasses
import itertools

import numpy as np
import pytest

import latentzoo as lz
from latentzoo.kernels.topics import franchise
from latentzoo.models.topics.hdp import exact
from latentzoo.models.topics.hdp.samplers import DirectSampler
from latentzoo.validation.enumeration import _partitions

DOCS = [[0, 0, 1], [], [1, 2], [0]]
FIXED = {"alpha": 1.5, "gamma": 2.0, "eta": 0.3}
LEVEL = 0.01 / 5  # 1% over this file's statistical tests


@pytest.mark.parametrize("size", [None, 2, 3])
def test_the_exact_prior_is_a_distribution(size):
    corpus = lz.Corpus.from_tokens([[0, 0, 1], [1]])
    states = _partitions(4) if size is None else itertools.product(range(size), repeat=4)
    logs = [exact.log_prior(corpus, np.array(topics), 1.5, 2.0, size) for topics in states]
    assert np.exp(logs).sum() == pytest.approx(1)


@pytest.mark.parametrize(("size", "method"), [(2, "direct"), (None, "direct"), (None, "franchise")])
def test_the_samplers_match_enumeration(size, method):
    report = lz.check_exact(
        lz.HDP(size, **FIXED), DOCS, method=method, draws=800, seed=0, level=LEVEL
    )
    assert report.verdict == "agree", report


def test_splits_and_merges_alone_match_enumeration(monkeypatch):
    monkeypatch.setattr(DirectSampler, "_sweep", lambda *_: None)
    report = lz.check_exact(
        lz.HDP(5, **FIXED | {"gamma": 1}), DOCS, draws=2000, seed=0, level=LEVEL
    )
    assert report.verdict == "agree", report


def test_sampled_concentrations_keep_their_prior():
    report = lz.geweke(lz.HDP(4), rounds=1000, seed=0, level=LEVEL)
    assert report.verdict == "agree", report


@pytest.mark.parametrize("start", [2, 50])
def test_eight_topics_are_found_from_any_number(start):
    simulation = lz.LDA(8, alpha=0.1, eta=0.05).simulate(
        num_docs=300, doc_length=80, vocab_size=500, seed=0
    )
    fit = lz.HDP().fit(
        simulation.data, lz.Gibbs(draws=50, chains=2), init={"num_topics": start}, seed=0
    )
    assert 7 <= (fit.params["topic_weights"] > 0.01).sum() <= 9
    assert fit.num_topics(min_share=0.01).loc[7:9].sum() > 0.9
    for axes, share in zip(fit.plot_num_topics().axes, [0, 0.01], strict=True):
        bars = {round(bar.get_center()[0]): bar.get_height() for bar in axes.patches}
        assert bars == fit.num_topics(share).to_dict()
    assert len(fit.topics()) < 16 < len(fit.model.topic_groups())
    assert lz.recover(fit, simulation).verdict == "recovered"
    assert "truncation" not in repr(fit)


def test_the_truncation_grows_in_the_warmup_and_a_tight_one_is_reported():
    corpus = lz.Corpus.from_matrix(20 * np.eye(60).repeat(2, axis=0))
    engine = lz.Gibbs(draws=10, warmup=400, chains=1)
    fit = lz.HDP(eta=0.01).fit(corpus, engine, init={"num_topics": 2}, seed=0)
    assert fit.num_topics(min_share=0.01).idxmax() > 50
    assert fit.resume(draws=40).model.room == fit.model.room >= 128
    assert "larger max_topics" in " ".join(repr(lz.HDP(8).fit(corpus, engine, seed=0)).split())


def test_chains_with_different_room_are_aligned_and_saved(tmp_path):
    texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    engine, model = lz.Gibbs(draws=20, warmup=15, chains=1), lz.HDP(eta=0.3)
    fits = [model.fit(texts, engine, init={"num_topics": n}, seed=n) for n in (2, 20)]
    assert fits[0].model.room < fits[1].model.room
    chains = [fit.resume(draws=200).chains[0] for fit in fits]
    both = type(fits[0])(
        model, fits[0].data, dataclasses.replace(engine, chains=2), 0, chains, "completed"
    )
    assert (both.stability[:2] > 0.8).all()
    both.save(tmp_path / "fit.nc")
    assert lz.load(tmp_path / "fit.nc").params.identical(both.params)


def test_the_franchise_does_not_depend_on_its_room():
    words, offsets = np.arange(40) % 30, np.arange(0, 41, 4)
    documents, start = (
        franchise.Documents.of(words, offsets, 30),
        (offsets[:-1].repeat(4), 0 * words),
    )
    small, large = (
        franchise.franchise_sweep(documents, *start, size, (50.0, 50.0, 0.1, 30), 0, 1)
        for size in (16, 32)
    )
    assert len(set(small.dishes)) > 16
    assert np.array_equal(small.dishes, large.dishes)
