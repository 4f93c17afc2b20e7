import dataclasses

import numpy as np
import pytest

import latentzoo as lz


def test_recovery_does_not_depend_on_the_true_labels(toy, toy_gibbs):
    simulation = toy[1]
    report = lz.recover(toy_gibbs, simulation)
    assert report.verdict == "recovered"
    error = report.truth["topic_word"] - toy_gibbs.params["topic_word"]
    assert report.table.loc["topic_word", "max_error"] == abs(error).max()

    params = simulation.params.isel(topic=[2, 0, 1]).assign_coords(topic=[0, 1, 2])
    again = lz.recover(toy_gibbs, dataclasses.replace(simulation, params=params))
    assert again.table.equals(report.table)
    assert again.matches.tolist() == [[1, 2, 0][k] for k in report.matches]


def test_intervals_cover_at_their_stated_rate():
    model, engine = lz.LDA(2, alpha=0.3, eta=0.3), lz.Gibbs(draws=200, warmup=200, thin=3, chains=1)
    coverage = []
    for seed in range(20):
        simulation = model.simulate(num_docs=30, doc_length=40, vocab_size=15, seed=seed)
        table = lz.recover(model.fit(simulation.data, engine, seed=seed), simulation).table
        coverage.append(table["coverage"][["topic_word", "doc_topic"]])
    error = np.std(coverage, axis=0, ddof=1) / np.sqrt(20)
    assert (abs(np.mean(coverage, axis=0) - 0.9) < 4 * error).all()


def test_a_chain_that_has_not_run_recovers_nothing(toy):
    fit = toy[0].fit(toy[1].data, lz.Gibbs(draws=1, warmup=0), seed=0)
    assert lz.recover(fit, toy[1]).verdict == "not recovered"


def test_a_large_fit_is_measured_too(large, large_fit):
    report = lz.recover(large_fit, large)
    assert report.table.index.tolist() == ["topic_word", "doc_topic", "topic_weights", "alpha"]
    assert report.overlap.median() > 0.8


def test_mismatches_are_refused(toy, toy_gibbs, large):
    with pytest.raises(ValueError, match="not of this simulation"):
        lz.recover(toy_gibbs, large)
    with pytest.raises(ValueError, match="2 topics"):
        lz.recover(lz.LDA(2).fit(toy[1].data, lz.Gibbs(draws=1, warmup=0)), toy[1])


def test_errors_fall_as_the_data_grow():
    model, engine = lz.LDA(2, alpha=0.3, eta=0.3), lz.Gibbs(draws=100, warmup=200, chains=1)
    report = lz.recovery_curve(
        model, engine, num_docs=[10, 250], doc_length=40, vocab_size=15, seed=0
    )
    assert report.verdict == "improves"
    assert (
        report.table.loc[(250, "topic_word"), "rmse"]
        < report.table.loc[(10, "topic_word"), "rmse"] / 2
    )
    assert report.table["coverage"].notna().all()
