import shutil

import numpy as np
import pytest

import latentzoo as lz

CHAIN = lz.MarkovChain(states=2)


def test_a_comparison_marks_what_differs(readable):
    steps = [0, 0, 0, 1, 1, 0, 0, 0, 0, 1]
    report = lz.compare(*(lz.MarkovChain(concentration=c).fit(steps, seed=0) for c in (1, 1.5)))
    readable(figure := report.plot())
    assert 0 < report.table["differs"].mean() < 1
    for axes, column in zip(figure.axes, ["bias", "spread_ratio"], strict=True):
        for marker, differs in ("x", True), ("o", False):
            drawn = [
                x for line in axes.lines if line.get_marker() == marker for x in line.get_xdata()
            ]
            assert sorted(drawn) == sorted(report.table[column][report.table["differs"] == differs])


def test_a_cross_check_has_a_row_for_each_other_engine(readable):
    engines = {"first": lz.Direct(draws=500), "_again": lz.Direct(draws=600), "EM": lz.EM()}
    texts = readable(lz.cross_check(CHAIN, engines=engines, seed=0).plot())
    assert {"_again", "EM", "too few draws to test"} <= set(texts)


def test_recovery_sets_estimates_against_the_truth(readable):
    sim = CHAIN.simulate(50, num_sequences=5, seed=0)
    report = lz.recover(fit := CHAIN.fit(sim.data, seed=0), sim)
    readable(figure := report.plot())
    for axes, name in zip(figure.axes, report.table.index, strict=True):
        truth, estimate = axes.collections[1].get_offsets().T
        np.testing.assert_allclose(truth, sim.params[name].values.ravel())
        np.testing.assert_allclose(estimate, fit.params[name].values.ravel())
        lower, upper = np.array(axes.collections[0].get_segments())[..., 1].T
        assert np.mean((lower <= truth) & (truth <= upper)) == report.table.loc[name, "coverage"]


def test_calibration_draws_each_ecdf_inside_its_band(readable):
    report = lz.calibrate(CHAIN, replicates=12, seed=0)
    readable(figure := report.plot())
    lines = [line for axes in figure.axes for line in axes.lines]
    assert report.passed
    for line, quantity in zip(lines, report.table.index, strict=True):
        ecdf = line.get_xydata().sum(axis=1)[1:]
        expected = [(report.ranks[quantity] <= rank).mean() for rank in report.band.index]
        np.testing.assert_allclose(ecdf, expected, atol=1e-12)
    outline = figure.axes[0].collections[0].get_paths()[0].vertices.sum(axis=1)
    assert set(outline.round(9)) == {0, *report.band.round(9).to_numpy().ravel()}


def test_a_choice_joins_each_models_sizes(texts, readable):
    report = lz.choose([lz.Unigram, lz.PLSA], texts, lz.EM(restarts=1), num_topics=[3, 2], seed=0)
    figure = report.plot()
    assert f"chosen: {report.verdict}" in readable(figure)
    expected = report.table.loc[["PLSA, K=2", "PLSA, K=3"], ["num_topics", "perplexity"]]
    np.testing.assert_allclose(figure.axes[0].lines[1].get_xydata(), expected)


def test_a_choice_shows_long_names_whole(texts, readable):
    names = [f"one distribution for all the words, with eta at {eta}" for eta in (1, 2, 3)]
    report = lz.choose({name: lz.Unigram(eta=int(name[-1])) for name in names}, texts, seed=0)
    assert {*names, f"chosen: {report.verdict}"} <= set(readable(report.plot()))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("backend", ["numpyro", "pymc"])
@pytest.mark.parametrize(
    ("model", "edge"),
    [(lz.HDP(), "doc_topic -> words"), (lz.MarkovChain(), "transition -> observations")],
)
def test_a_plate_diagram_comes_from_the_declaration(model, edge, backend):
    graph = model.plate_diagram(backend=backend)
    assert edge in graph.source
    assert b"<svg" in graph.pipe(format="svg")


def test_a_plate_diagram_says_what_it_lacks(monkeypatch):
    with pytest.raises(ValueError, match="not a probability model"):
        lz.LSA(2).plate_diagram()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RuntimeError, match="install graphviz"):
        lz.LDA(2).plate_diagram()
