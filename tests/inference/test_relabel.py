import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.inference.results.relabel import align_draws, align_traces, reorder


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_switched_draws_are_put_back_in_every_variable(seed, size):
    rng, model = np.random.default_rng(seed), lz.LDA(size, eta=None)
    draws = {
        "topic_word": rng.dirichlet(np.ones(50), size) + rng.uniform(0, 1e-4, (20, size, 50)),
        "doc_topic": rng.random((20, size, size)),
        "alpha": rng.random((20, size)),
        "eta": rng.random(20),
    }
    orders = rng.permuted(np.tile(np.arange(size), (20, 1)), axis=1)
    aligned = align_draws(model, reorder(model, draws, orders), model.labels.groups)
    last = orders[-1]
    np.testing.assert_equal(aligned["topic_word"], draws["topic_word"][:, last])
    np.testing.assert_equal(aligned["doc_topic"], draws["doc_topic"][:, :, last])
    np.testing.assert_equal(aligned["alpha"], draws["alpha"][:, last])
    np.testing.assert_equal(aligned["eta"], draws["eta"])


def test_chains_of_one_posterior_share_a_labelling_and_other_modes_keep_theirs():
    rng, model = np.random.default_rng(0), lz.LDA(2)

    def means(traces):
        aligned = np.array([own["topic_word"].mean(axis=0) for own in align_traces(model, traces)])
        return np.array([own[np.argsort(own[:, 0])] for own in aligned])

    # With no structure, any direction divides the topics as well, and a chain would pick its own.
    flat = [{"topic_word": rng.dirichlet(np.full(3, 20), (2000, 2))} for _ in range(4)]
    error = np.sqrt(2 / 9 / 61 / 2000)
    assert abs(means(flat) - means(flat).mean(axis=0)).max() < 4 * error

    # Each of these is equally far from both labellings of the other.
    modes = np.array([[[45, 45, 5, 5], [5, 5, 45, 45]], [[45, 5, 45, 5], [5, 45, 5, 45]]])
    draws = [rng.gamma(mode, size=(500, 2, 4)) / 100 for mode in modes]
    switched = [{"topic_word": np.concatenate([x[:250], x[250:, ::-1]])} for x in draws]
    np.testing.assert_allclose(means(switched), modes[:, ::-1] / 100, atol=4 * 0.07 / np.sqrt(500))


def test_gibbs_undoes_switching_within_a_chain():
    # With 12 tokens the labels swap every few hundred sweeps; unaligned means would be all 0.5.
    model, engine = lz.LDA(2, alpha=0.5, eta=0.5), lz.Gibbs(draws=300, thin=100, chains=2)
    fit = model.fit(lz.Corpus.from_tokens([[0] * 6, [1] * 6]), engine, seed=0)
    assert fit.params["topic_word"].max("word").min() > 0.75
    assert fit.converged


def test_topics_that_the_prior_tells_apart_keep_their_numbers(tiny):
    fit = lz.LDA(3, alpha=[0.1, 20, 0.1], eta=0.5).fit(tiny, lz.Gibbs(draws=200), seed=0)
    assert fit.params["alpha"].values.tolist() == [0.1, 20, 0.1]
    assert fit.params["topic_weights"].argmax("topic") == 1
    assert (fit.orders[:, 1] == 1).all()


def test_a_topic_found_under_another_number_is_still_stable(toy_gibbs):
    model, one = lz.LDA(3, alpha=[0.5, 0.51, 0.52], eta=0.5), toy_gibbs.chains[0]
    moved = {x: reorder(model, getattr(one, x), np.array([1, 2, 0])) for x in ("means", "trace")}
    other = dataclasses.replace(one, **moved)
    fit = type(toy_gibbs)(model, toy_gibbs.data, toy_gibbs.engine, 0, [one, other], "completed")
    np.testing.assert_allclose(fit.stability, 1, rtol=1e-6)  # in single precision
    assert fit.summarised_chains == [0]


def test_unrelated_topics_are_not_averaged(toy_gibbs):
    assert toy_gibbs.summarised_chains == [0, 1, 2, 3]
    good, other = toy_gibbs.chains[:2]
    opposite = 1 / other.means["topic_word"]  # whose likely words are the topics' unlikely ones
    elsewhere = dataclasses.replace(
        other,
        means=other.means | {"topic_word": opposite / opposite.sum(axis=1, keepdims=True)},
        stats={"lp": other.stats["lp"] - 100},
    )
    same = toy_gibbs.model, toy_gibbs.data, toy_gibbs.engine, 0
    fit, alone = (type(toy_gibbs)(*same, c, "completed") for c in ([elsewhere, good], [good]))
    assert fit.summarised_chains == [1]
    assert fit.params.identical(alone.params)
    widths = (x.top_words(3).eval("upper - lower") for x in (fit, alone))
    assert (next(widths) > 2 * next(widths)).all()
    assert fit.stability.max() < 0.7
    assert not fit.converged
    assert "Do not trust this fit's topics" in repr(fit)
    assert fit.perplexity(fit.data) != pytest.approx(alone.perplexity(fit.data), rel=0.01)
