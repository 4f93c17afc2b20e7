import dataclasses

import numpy as np
import pytest
import xarray as xr

import latentzoo as lz
from latentzoo.inference.results.compat import inference_data


@pytest.fixture(scope="module")
def nuts(toy):
    return toy[0].fit(toy[1].data, lz.NUTS(draws=500), seed=2)


def test_gibbs_and_nuts_agree(toy_gibbs, nuts):
    report = lz.compare(toy_gibbs, nuts)
    assert report.verdict == "agree", report
    assert 0 < report.resolution < 0.5
    assert {"word_probability", "topic_word", "doc_topic"} <= set(report.table.index.unique(0))
    assert f"{report.resolution:.2f}" in repr(report)


@pytest.mark.parametrize("wrong", [{"alpha": 1.0}, {"eta": 1.0}, {"num_topics": 2}], ids=str)
def test_a_wrong_prior_disagrees(toy, nuts, wrong):
    fit = dataclasses.replace(toy[0], **wrong).fit(toy[1].data, lz.Gibbs(draws=500, thin=5), seed=3)
    assert lz.compare(fit, nuts).verdict == "disagree"


@pytest.mark.parametrize(("draws", "warmup"), [(1, 0), (20, 0), (50, 200)])
def test_short_chains_are_inconclusive(toy, nuts, draws, warmup):
    fit = toy[0].fit(toy[1].data, lz.Gibbs(draws=draws, warmup=warmup), seed=4)
    assert lz.compare(fit, nuts).verdict == "inconclusive"
    assert not fit.converged
    assert "You can trust" not in repr(fit)


def test_a_chain_still_leaving_its_start_does_not_disagree():
    source, model = lz.LDA(3, alpha=0.3, eta=0.1), lz.LDA(3)
    corpus = source.simulate(num_docs=30, doc_length=40, vocab_size=30, seed=0).data
    long, short = (
        model.fit(corpus, seed=0),
        model.fit(corpus, lz.Gibbs(draws=50, warmup=10), seed=1),
    )
    assert lz.compare(long, short).verdict == "inconclusive"


def test_a_single_draw_is_inconclusive_even_against_itself(tiny):
    fit = lz.LDA(2).fit(tiny, lz.Gibbs(draws=1, warmup=0, chains=1), seed=0)
    assert lz.compare(fit, fit).verdict == "inconclusive"


def test_too_little_spread_disagrees_though_the_means_match(toy_gibbs, nuts):
    def shrink(chain):
        trace = {name: 0.7 * x + 0.3 * x.mean(axis=0) for name, x in chain.trace.items()}
        return dataclasses.replace(chain, trace=trace)

    narrow = type(nuts)(
        nuts.model, nuts.data, nuts.engine, 0, list(map(shrink, nuts.chains)), "completed"
    )
    report = lz.compare(toy_gibbs, narrow)
    assert report.verdict == "disagree"
    assert report.table["spread_ratio"].median() == pytest.approx(0.7, abs=0.03)


def test_divergences_prevent_agreement(toy_gibbs, nuts):
    chains = [
        dataclasses.replace(c, stats=c.stats | {"diverging": ~c.stats["diverging"]})
        for c in nuts.chains
    ]
    diverged = type(nuts)(nuts.model, nuts.data, nuts.engine, 0, chains, "completed")
    assert lz.compare(toy_gibbs, diverged).verdict == "inconclusive"
    assert "diverged" in repr(diverged)


def test_large_fits_are_compared_on_label_free_quantities(large_fit):
    report = lz.compare(large_fit, large_fit)
    assert report.verdict != "disagree"
    assert "topic_word" not in report.table.index.unique(0)


def test_fits_of_different_data_are_refused(toy_gibbs, text_fit):
    with pytest.raises(ValueError, match="different data"):
        lz.compare(toy_gibbs, text_fit)


def test_a_plain_result_with_switched_labels_agrees(toy_gibbs, nuts):
    draws = nuts.to_arviz().posterior
    order = np.random.default_rng(0).permuted(np.tile([0, 1, 2], (4, 500, 1)), axis=2)
    switched = xr.Dataset(
        {
            "topic_word": (
                ("chain", "draw", "a", "b"),
                np.take_along_axis(draws["topic_word"].values, order[..., None], 2),
            ),
            "doc_topic": (
                ("chain", "draw", "c", "d"),
                np.take_along_axis(draws["doc_topic"].values, order[:, :, None], 3),
            ),
        }
    )
    assert lz.compare(toy_gibbs, inference_data({"posterior": switched})).verdict == "agree"
    assert (
        lz.compare(switched, toy_gibbs.to_arviz(), model=nuts.model, data=nuts.data).verdict
        == "agree"
    )
    assert lz.compare(nuts.to_arviz(), switched).verdict == "disagree"  # with no model to align by
    with pytest.raises(ValueError, match="no draws of 'doc_topic'"):
        lz.compare(toy_gibbs, switched[["topic_word"]])


def test_drifting_chains_are_not_said_to_be_in_different_modes():
    noise = np.random.default_rng(0).normal(size=(4, 400))
    apart, drifting = (
        xr.Dataset({"x": (("chain", "draw"), noise + shift)})
        for shift in (5 * np.arange(4)[:, None], np.linspace(0, 9, 400))
    )
    reason = lz.compare(apart, drifting).reason
    assert "first fit's chains have settled in different modes" in reason
    assert "second fit is too short, or still drifting" in reason


def test_chains_in_different_modes_are_reported_as_such():
    # Two topics for three subjects: each chain joins two of them, and never changes its mind.
    corpus = lz.Corpus.from_matrix(np.eye(3).repeat(3, axis=1).repeat([8, 10, 12], axis=0) * 10)
    engine = lz.Gibbs(draws=200, warmup=20, chains=8)  # too short to search for the best pair
    fit = lz.LDA(2, alpha=0.1, eta=0.1).fit(corpus, engine, seed=0)
    report = lz.compare(fit, fit)
    assert (report.verdict, "different modes" in report.reason) == ("inconclusive", True)


def test_vi_is_found_too_narrow_only_where_it_is(toy, toy_gibbs, tiny):
    report = lz.assess(toy[0].fit(toy[1].data, lz.VI(backend="jax"), seed=0), toy_gibbs)
    assert "too narrow" in report.verdict
    assert report.table.loc["topic_word", "spread_ratio"] < 0.8
    assert (
        lz.assess(lz.LDA(1, alpha=1, eta=1).fit(tiny, lz.VI(backend="jax"), seed=0)).verdict
        == "close"
    )
