"""Summaries of chains that do not agree."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.inference.results.intervals import quantiles_across_chains
from latentzoo.models.topics.shared import consensus

THEMES = np.kron(np.eye(7), np.full(10, 0.1))  # each has ten words of its own


@pytest.fixture(scope="module")
def corpus():
    rng, themes = np.random.default_rng(0), np.repeat(np.arange(7), [60, 50, 10, 10, 10, 10, 10])
    documents = [rng.choice(70, 40, p=THEMES[theme]).tolist() for theme in themes]
    return lz.Corpus.from_tokens(documents, metadata={"theme": themes})


@pytest.fixture(scope="module")
def blend(corpus):
    """Five chains share two topics. Three have one third topic, and two have others."""

    def chain(seed, third):
        topics = np.array([THEMES[0], THEMES[1], THEMES[third], THEMES[2:].sum(0) - THEMES[third]])
        start = {"topic_word": pd.DataFrame(np.roll(topics, seed, axis=0))}
        engine = lz.Gibbs(warmup=20, draws=40, chains=1)
        (one,) = model.fit(corpus, engine, init=start, seed=seed).chains
        return dataclasses.replace(one, has_shared_start=False)

    model, engine = lz.LDA(4, alpha=0.05), lz.Gibbs(warmup=20, draws=40, chains=5)
    chains = [chain(seed, third) for seed, third in enumerate([3, 2, 2, 4, 2])]
    return model.fit_type(model, corpus, engine, 0, chains, "completed")


def text_of(fit):
    return " ".join(repr(fit).split())


@given(st.integers(0, 2**32), st.integers(0, 4))
def test_the_consensus_is_the_majority_whichever_chain_it_starts_from(seed, first):
    rng = np.random.default_rng(seed)
    tables = [THEMES[rng.permutation([0, 1, third])] for third in (3, 2, 2, 4, 2)]
    orders, found = consensus.match_to_consensus(tables, np.zeros(3, int), first)
    themes = np.array(
        [x[order].argmax(axis=1) // 10 for x, order in zip(tables, orders, strict=True)]
    )
    assert sorted(found.sum(axis=0)) == [3, 5, 5]
    assert set(themes[found]) == {0, 1, 2}


def test_a_topic_is_the_mean_of_the_chains_that_found_it(blend):
    assert blend.consensus.found[:, 3].tolist() == [False, True, True, False, True]
    expected = np.mean([blend.chain_means(c)["topic_word"][3] for c in (1, 2, 4)], axis=0)
    np.testing.assert_allclose(blend.params["topic_word"][3], expected)
    assert blend.params["topic_word"].sel(word=range(20, 30))[3].sum() > 0.95
    np.testing.assert_allclose(blend.params["topic_weights"].sum(), 1)
    assert blend.topics()["weight"].is_monotonic_decreasing


def test_documents_and_transform_agree_with_the_reported_topics(blend, corpus):
    np.testing.assert_allclose(blend.params["doc_topic"], blend.transform(corpus))
    assert (blend.top_documents(3)["theme"] == 2).all()
    assert (blend.token_topics(110)[3] > 0.95).all()


def test_arviz_never_pools_unrelated_topics_but_the_checks_get_raw_draws(blend):
    posterior = blend.to_arviz().posterior
    blank = posterior["topic_word"].isnull().all(["draw", "word"])
    assert np.array_equal(blank, ~blend.consensus.found)
    mean = posterior["topic_word"].mean(["chain", "draw"])
    assert np.minimum(mean, blend.params["topic_word"]).sum("word").min() > 0.97
    headline = blend._for_arviz(blend._headline_draws(None))["top_word_probs"]
    assert headline.isnull().any("draw").sel(chain=0).values.tolist() == [
        label.startswith("3:") for label in headline["top_word"].values
    ]
    assert blend.draws.get(["topic_word"])["topic_word"].notnull().all()


def test_every_table_and_figure_marks_the_topic_that_does_not_recur(blend):
    tables = [
        blend.topics().reset_index(),
        blend.coherence().reset_index(),
        blend.top_words(3),
        blend.prevalence("theme"),
        blend.tidy("topic_weights", prob=0.9),
        blend.tidy("doc_topic"),
        blend.top_documents(3).assign(topic=3),
    ]
    assert all(table["recurs"].equals(table["topic"] != 3) for table in tables)
    wide = blend.documents(), blend.transform([[1, 2]]), blend.token_topics(0)
    assert all(table.attrs["unstable_topics"] == [3] for table in wide)
    for figure in blend.plot_top_words(), blend.plot_prevalence("theme"), blend.plot_documents():
        texts = [text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text"))]
        assert any("3\N{DAGGER}" in text for text in texts)
        assert not any("0\N{DAGGER}" in text for text in texts)
    assert "rely on 3 of the 4 topics" in text_of(blend)
    assert "Another seed may not find topic 3." in text_of(blend)


def test_intervals_span_the_chains_that_found_a_topic(blend):
    # The chains' catch-all topics share three themes, and differ in a fourth.
    table = blend.tidy("topic_word", prob=0.9).query("topic == 2")
    each = np.array([blend.chain_means(chain)["topic_word"][2] for chain in range(5)])
    inside = (table["lower"].values <= each) & (each <= table["upper"].values)
    assert inside.mean() > 0.9
    assert table["upper"].max() < 0.1
    groups = blend.prevalence("theme").query("topic == 2")
    assert groups.loc[3, "upper"] - groups.loc[3, "lower"] > 0.5
    assert groups.loc[6, "upper"] - groups.loc[6, "lower"] < 0.05


def test_it_is_the_same_after_saving_and_sharing(blend, tmp_path):
    blend.save(tmp_path / "whole.nc")
    loaded = lz.load(tmp_path / "whole.nc")
    assert loaded.params.identical(blend.params)
    assert repr(loaded) == repr(blend)
    for other in loaded, loaded.without_data():
        pd.testing.assert_frame_equal(other.top_words(), blend.top_words())


def test_rubins_intervals_hold_a_new_chains_draw_as_often_as_stated():
    rng, count = np.random.default_rng(0), 4000
    draws = 3 * rng.normal(size=(5, 1, count)) + rng.normal(size=(5, 50, count))
    own, found = draws[:4], np.ones((4, count), bool)
    lower, upper = quantiles_across_chains(own, found, own.mean(axis=(0, 1)), [0.05, 0.95])
    # Rubin's degrees of freedom are an approximation, which with four chains loses two points.
    rate = np.mean((lower < draws[4, 0]) & (draws[4, 0] < upper))
    assert 0.88 - 3 * np.sqrt(0.09 / count) < rate < 0.9 + 3 * np.sqrt(0.09 / count)


def test_chains_that_agree_give_the_posterior_interval(toy_gibbs):
    draws = toy_gibbs.to_arviz("topic_weights").posterior["topic_weights"]
    table = toy_gibbs.tidy("topic_weights", prob=0.8)
    np.testing.assert_allclose(table[["lower", "upper"]].T, np.quantile(draws, [0.1, 0.9], (0, 1)))


def test_a_shared_start_is_no_evidence_of_stability(blend, corpus, tmp_path):
    fit = lz.LDA(4).fit(corpus, lz.Gibbs(warmup=30, draws=20), init=blend, seed=0)
    fit.save(tmp_path / "fit.nc")
    for one in fit, lz.load(tmp_path / "fit.nc").resume(draws=5), fit.without_data():
        assert one.stability.isna().all()
        assert "all began at init" in text_of(one)
    hyper = lz.LDA(4).fit(corpus, lz.Gibbs(warmup=30, draws=20), init={"alpha": 0.1}, seed=0)
    assert hyper.stability.notna().all()


def test_the_prior_earns_an_hdp_no_stability(corpus):
    fit = lz.HDP(20, eta=0.5, gamma=5).fit(corpus, lz.Gibbs(warmup=100, draws=50), seed=0)
    tokens = fit._all_params["topic_weights"].values * corpus.num_tokens
    assert (tokens < 3).any()
    assert (fit.consensus.stability[tokens < 3] < 0.1).all()
    assert (fit.consensus.stability[:7] > 0.9).all()


def test_seeds_that_the_corpus_hardly_uses_are_flagged_and_not_ranked_first(corpus):
    documents = [x.tolist() for x in np.split(corpus.words, corpus.offsets[1:-1])[:110]]
    documents[0].append(99)
    model = lz.LDA(2, seed_words=[[99, 100], [10]], seed_weight=500)
    with pytest.warns(UserWarning, match="lacks the seed words 100, which are left out"):
        fit = model.fit(documents, lz.Gibbs(warmup=50, draws=20, chains=2), seed=0)
    assert fit.params["topic_word"][0].idxmax() == 99
    words = fit.top_words(10)
    assert set(words["word"]) == set(range(20))
    assert (words["lower"] < words["probability"]).all()
    assert (words["probability"] < words["upper"]).all()
    assert words["probability"].max() < 0.13
    assert fit.topics()["failed_seeds"].tolist() == [True, False]
    assert "The seeds failed for topic 0" in text_of(fit)
    pd.testing.assert_frame_equal(fit.without_data().topics(), fit.topics())


def test_an_empty_topic_does_not_recur():
    documents = lz.Corpus.from_tokens([[0, 1] * 30, [2, 3] * 30] * 10)
    fit = lz.UnigramMixture(4, eta=0.1).fit(documents, lz.Gibbs(warmup=50, draws=20), seed=0)
    assert fit.topics()["recurs"].tolist() == [True, True, False, False]
