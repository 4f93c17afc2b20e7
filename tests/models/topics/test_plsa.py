import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density

import latentzoo as lz


@pytest.mark.parametrize(
    ("model", "map"), [(lz.PLSA(3), False), (lz.PLSA(3, alpha=1.5, eta=3), True)]
)
def test_em_climbs_to_a_maximum_of_the_declared_density(toy, model, map):
    fit = model.fit(
        toy[1].data, lz.EM(restarts=2, map=map, max_iterations=9000, tolerance=1e-13), seed=0
    )
    assert (np.diff(fit.history) > -1e-9).all()
    point = {
        name: np.maximum(fit.params[name].values, 1e-200) for name in ("topic_word", "doc_topic")
    }
    declaration = model.to_numpyro(fit.data)
    with jax.enable_x64(True):
        value, slopes = jax.device_get(
            jax.jit(jax.value_and_grad(lambda x: log_density(declaration, (), {}, x)[0]))(point)
        )
    flat = 40 * np.log(2) + 3 * np.log(np.arange(1, 20.0)).sum()  # the flat priors' own density
    assert fit.history[-1] + flat * (not map) == pytest.approx(value, rel=1e-10)
    for name, values in point.items():  # on the simplex, no move uphill is left
        pull = values * (slopes[name] - (values * slopes[name]).sum(axis=1, keepdims=True))
        assert abs(pull).max() < 1e-3


def test_tempering_stops_the_overfitting():
    source = lz.LDA(5, alpha=0.3, eta=0.1)
    train, test = source.simulate(num_docs=300, doc_length=40, vocab_size=400, seed=0).data.split(
        0.3
    )
    plain = lz.PLSA(20).fit(train, lz.EM(restarts=1, max_iterations=500), seed=0)
    tempered = lz.PLSA(20).fit(train, seed=0)
    assert plain.temperature == 1 < tempered.temperature
    assert plain.perplexity(train) < tempered.perplexity(train)
    assert tempered.perplexity(test) < min(
        plain.perplexity(test), lz.Unigram().fit(train).perplexity(test)
    )


def test_tempering_goes_on_where_em_overfits_from_its_first_step():
    noise = lz.LDA(1, eta=1).simulate(num_docs=300, doc_length=20, vocab_size=400, seed=0).data
    train, test = noise.split(0.2)
    fit = lz.PLSA(5).fit(train, lz.EM(restarts=1, tempered=True), seed=0)
    assert fit.temperature > 1.2
    assert fit.perplexity(test) < 1.03 * lz.Unigram().fit(train).perplexity(test)


def test_no_known_word_is_impossible():
    fit = lz.PLSA(2).fit([["a", "b"] * 50, ["c", "d"] * 50] * 5 + [["a", "rare"]], seed=0)
    assert fit.perplexity([["a"] * 20 + ["c"], ["c"] * 9 + ["rare"], ["a", "d"]]) < 20


def test_folding_in_a_training_document_gives_its_own_proportions():
    simulation = lz.LDA(3, alpha=1, eta=0.1).simulate(
        num_docs=30, doc_length=2000, vocab_size=30, seed=0
    )
    fit = lz.PLSA(3).fit(simulation.data, lz.EM(restarts=2), seed=0)
    np.testing.assert_allclose(fit.transform(simulation.data), fit.params["doc_topic"], atol=0.005)


def test_gibbs_agrees_with_nuts():
    report = lz.cross_check(
        lz.PLSA(2), [lz.Gibbs(thin=5, chains=2), lz.NUTS(chains=2), lz.EM(restarts=2)], seed=0
    )
    assert report.verdict == "agree", report
    assert report.table.index.tolist() == [("0: Gibbs", "1: NUTS")]
    assert report.engines["spread_ratio"].tolist() == pytest.approx([1, 1, 0], abs=0.1)
