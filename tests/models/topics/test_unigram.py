import numpy as np
import pytest
from scipy import stats

import latentzoo as lz


def test_the_unigram_posterior_is_the_dirichlet():
    fit = lz.Unigram(eta=0.5).fit(np.array([[5, 1, 0], [2, 2, 0]]), seed=0)
    draws = fit.to_arviz().posterior["topic_word"].values[0, :, 0]
    for column, shape in zip(draws.T, [7.5, 3.5, 0.5], strict=True):
        assert stats.kstest(column, stats.beta(shape, 11.5 - shape).cdf).pvalue > 1e-3
    assert fit.perplexity([[0, 0]]) == pytest.approx(11.5 / 7.5)


def test_the_mixture_matches_enumeration():
    model, docs = lz.UnigramMixture(3, alpha=0.7, eta=0.4), [[0, 0], [0], [], [1, 2], [1]]
    report = lz.check_exact(model, docs, draws=500, seed=0)
    assert report.verdict == "agree", report


def test_a_document_has_one_topic_and_the_mixture_recovers_them():
    model = lz.UnigramMixture(3, alpha=5, eta=0.3)
    simulation = model.simulate(num_docs=200, doc_length=[8] * 199 + [0], vocab_size=30, seed=0)
    assert set(np.unique(simulation.params["doc_topic"])) == {0, 1}
    fit = model.fit(simulation.data, lz.Gibbs(draws=60, warmup=60, chains=2), seed=0)
    assert lz.recover(fit, simulation).verdict == "recovered"
    assert set(np.unique(fit.to_arviz().posterior["doc_topic"])) == {0, 1}
    np.testing.assert_allclose(fit.params["doc_topic"][-1], fit.params["weights"])
