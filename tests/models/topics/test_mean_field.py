import numpy as np
import pytest
from scipy.special import digamma

import latentzoo as lz

JAX = lz.VI(backend="jax")


@pytest.mark.parametrize(
    "seeds", [{}, {"seed_words": [[0]], "seed_weight": 2}], ids=["plain", "seeded"]
)
def test_the_bound_is_below_the_evidence_and_exact_with_one_topic(tiny, seeds):
    for size in (1, 2):
        model = lz.LDA(size, alpha=2, eta=2, **seeds)
        gap = (
            lz.enumerate_posterior(model, tiny).attrs["log_evidence"]
            - model.fit(tiny, JAX, seed=0).elbo[-1]
        )
        assert abs(gap) < 1e-6 if size == 1 else 0 < gap < 2


@pytest.mark.parametrize("model", [lz.LDA(3, alpha=0.5, eta=0.5), lz.LDA(3, eta=None)], ids=str)
def test_the_bound_rises_to_a_fixed_point_of_the_textbook_updates(toy, model, monkeypatch):
    monkeypatch.setattr("latentzoo.inference.engines.variational._SETTLED_BOUND", 1e-11)
    corpus = toy[1].data
    fit, counts = model.fit(corpus, JAX, seed=0), corpus.to_matrix().toarray()
    assert (np.diff(fit.elbo) > -1e-6).all()
    alpha, eta = fit.params["alpha"].values, float(fit.params["eta"])
    gamma = fit.params["doc_topic"].values * (corpus.lengths[:, None] + alpha.sum())
    totals = fit.params["topic_weights"].values[:, None] * corpus.num_tokens + 20 * eta
    lam = fit.params["topic_word"].values * totals
    weights = np.exp(digamma(gamma)[..., None] + digamma(lam) - digamma(totals))
    shares = counts[:, None] * weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(gamma, alpha + shares.sum(axis=2), atol=0.01)
    np.testing.assert_allclose(lam, eta + shares.sum(axis=0), atol=0.01)

    draws, mean = fit.draws.get(["topic_word"])["topic_word"].values[0], lam / totals
    error = np.sqrt(mean * (1 - mean) / (totals + 1) / len(draws))
    assert (abs(draws.mean(axis=0) - mean) < 4.5 * error).all()


@pytest.mark.parametrize(
    "engine",
    [JAX, lz.VI(backend="jax", batch_size=32), lz.VI(batch_size=32, draws=100)],
    ids=["batch", "stochastic", "numpyro"],
)
def test_each_form_recovers_the_topics(engine):
    model = lz.LDA(3, alpha=0.2, eta=0.2)
    simulation = model.simulate(num_docs=150, doc_length=40, vocab_size=30, seed=0)
    fit = model.fit(simulation.data, engine, seed=0)
    report = lz.recover(fit, simulation)
    assert (fit.converged, report.verdict) == (True, "recovered")
    assert report.table.loc["doc_topic", "rmse"] < 0.15  # the prior mean's is 0.37


def test_batches_estimate_the_whole_likelihood(toy):
    import jax
    from numpyro import handlers

    (model, simulation), lengths = toy, np.arange(40) % 9
    corpus = model.simulate(num_docs=40, doc_length=lengths, vocab_size=20, seed=0).data
    point = {name: simulation.params[name].values for name in ("topic_word", "doc_topic")}
    batched = model.to_numpyro(corpus, batch_size=10)

    @jax.jit
    def estimate(docs):
        values = point | {"doc": docs, "doc_topic": jax.numpy.asarray(point["doc_topic"])[docs]}
        return (
            handlers.trace(handlers.substitute(batched, values))
            .get_trace()["words"]["fn"]
            .log_factor
        )

    exact = model.log_likelihood(corpus, {name: x[None] for name, x in point.items()})[0]
    batches = np.random.default_rng(0).permutation(40).reshape(4, 10)
    assert np.mean([estimate(docs) for docs in batches]) == pytest.approx(exact, rel=1e-5)
