"""LDA's simulator, declarations and sampler all describe one distribution."""

import dataclasses

import jax
import numpy as np
import numpyro
import pymc as pm
import pytest
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import stats

import latentzoo as lz
from latentzoo.inference.results.diagnostics import ess
from latentzoo.models.dirichlet import dirichlet_draws

SAMPLED = lz.LDA(3, alpha=lz.Gamma(3, 4), eta=lz.Gamma(5, 6))


def assert_means(draws, exact):
    """Check (chain, draw, quantity) draws against exact means, within Monte Carlo error."""
    error = draws.std(axis=(0, 1)) / np.sqrt(ess(draws))
    assert (np.abs(draws.mean(axis=(0, 1)) - exact) < 4 * error).all()


@pytest.mark.parametrize(
    "model", [lz.LDA(2, alpha=[0.3, 2], eta=0.2), lz.LDA(3, alpha=[0.2, 0.5, 1], eta=1.5)], ids=str
)
def test_gibbs_visits_each_state_as_often_as_it_should(model):
    corpus, size = lz.Corpus.from_tokens([[0, 0, 1], [], [1]]), model.num_topics
    states = [{"assignments": np.array(z)} for z in np.ndindex(*[size] * 4)]
    exact = np.exp([model.collapsed_log_joint(corpus, state) for state in states])
    fit = model.fit(corpus, lz.Gibbs(draws=6000, warmup=50, thin=30, chains=1), seed=0)
    visited = np.ravel_multi_index(fit.chains[0].snapshots["assignments"].T, [size] * 4)
    counts = np.bincount(visited, minlength=len(states))
    assert stats.chisquare(counts, 6000 * exact / exact.sum()).pvalue > 1e-3


@pytest.mark.slow
def test_sweeps_and_redrawn_data_together_keep_the_prior():
    """Geweke's test: a sampler with any wrong conditional drifts away from the prior."""
    simulation = SAMPLED.simulate(num_docs=3, doc_length=[6, 0, 4], vocab_size=4, seed=0)
    corpus, rng, rows = simulation.data, np.random.default_rng(0), []
    sampler = SAMPLED.gibbs_sampler(corpus, None, None)
    saved = sampler.save(sampler.init(0, None))
    for round in range(4000):
        sampler = SAMPLED.gibbs_sampler(corpus, None, None)
        saved = sampler.save(
            sampler.step(sampler.init(0, saved), 0, range(5 * round, 5 * round + 5))
        )
        topics, alpha, eta = saved["assignments"], saved["alpha"], saved["eta"][0]
        counts = np.bincount(topics * 4 + corpus.words, minlength=12).reshape(3, 4)
        state = {"assignments": topics, "topic_word": dirichlet_draws(rng, counts + eta)}
        corpus = SAMPLED.redraw(corpus, state, rng)
        together = (alpha * (alpha + 1)).sum() / (alpha.sum() * (alpha.sum() + 1))
        rows.append([alpha[0], alpha[2] ** 2, eta, eta**2, (topics[0] == topics[1]) - together])
    assert_means(np.array(rows)[None, 100:], [3 / 4, 12 / 16, 5 / 6, 30 / 36, 0])


def test_the_reported_log_joint_is_the_textbook_one(toy):
    corpus = toy[1].data
    chain = SAMPLED.fit(corpus, lz.Gibbs(draws=12, warmup=3, chains=1), seed=0).chains[0]
    for draw in range(12):
        state = {name: values[draw] for name, values in (chain.trace | chain.snapshots).items()}
        assert chain.stats["lp"][draw] == pytest.approx(SAMPLED.collapsed_log_joint(corpus, state))


@pytest.mark.parametrize("vocab_size", [5, 200], ids=["dense", "sparse"])
def test_both_declarations_have_the_textbook_density(vocab_size):
    simulation = SAMPLED.simulate(
        num_docs=4, doc_length=[5, 0, 9, 1], vocab_size=vocab_size, seed=1
    )
    corpus = simulation.data
    point = {
        name: simulation.params[name].values for name in ("alpha", "eta", "topic_word", "doc_topic")
    }
    alpha, eta, topic_word, doc_topic = point.values()
    textbook = (
        stats.gamma(3, scale=1 / 4).logpdf(alpha).sum()
        + stats.gamma(5, scale=1 / 6).logpdf(eta)
        + stats.dirichlet(np.full(vocab_size, eta)).logpdf(topic_word.T).sum()
        + stats.dirichlet(alpha).logpdf(doc_topic.T).sum()
        + (corpus.to_matrix().toarray() * np.log(doc_topic @ topic_word)).sum()
    )
    with jax.enable_x64(True):
        assert float(log_density(SAMPLED.to_numpyro(corpus), (), {}, point)[0]) == pytest.approx(
            textbook
        )
    plain = pm.model.transform.conditioning.remove_value_transforms(SAMPLED.to_pymc(corpus))
    assert plain.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(textbook)


def test_both_back_ends_give_nuts_the_same_density(tiny):
    declaration, rng = SAMPLED.to_pymc(tiny), np.random.default_rng(0)
    free = {"alpha": rng.normal(size=3), "eta": rng.normal(size=())}
    free |= {name: rng.normal(size=(3, 3)) for name in ("topic_word_free", "doc_topic_free")}
    point = dict(zip((value.name for value in declaration.value_vars), free.values(), strict=True))
    with jax.enable_x64(True):
        model = lz.reparameterise(SAMPLED.to_numpyro(tiny))
        energy = float(numpyro.infer.util.potential_energy(model, (), {}, free))
    assert declaration.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(-energy)


@pytest.mark.parametrize("source", ["simulate", "numpyro", "reparameterised", "pymc"])
@pytest.mark.slow
def test_prior_predictive_words_have_the_exact_moments(source):
    model, corpus = lz.LDA(2, alpha=[0.2, 0.6], eta=0.25), lz.Corpus.from_tokens([[0, 1], [2]])
    if source == "simulate":
        shape = {"num_docs": 2, "doc_length": [2, 1], "vocab_size": 3}
        words = np.array([model.simulate(**shape, seed=seed).data.words for seed in range(3000)])
    elif source == "pymc":
        prior = pm.sample_prior_predictive(3000, model=model.to_pymc(corpus), random_seed=0)
        words = prior.prior_predictive["words"].values[0]
    else:
        wrap = lz.reparameterise if source == "reparameterised" else lambda model: model
        predictive = Predictive(wrap(model.to_numpyro(corpus)), num_samples=3000)
        words = np.asarray(predictive(jax.random.key(0), words=None)["words"])

    same_topic = np.array([(0.2 * 1.2 + 0.6 * 1.6) / (0.8 * 1.8), (0.2**2 + 0.6**2) / 0.8**2])
    same_word = same_topic * 1.25 / 1.75 + (1 - same_topic) / 3
    events = np.c_[words[:, 0] == words[:, 1], words[:, 0] == words[:, 2], words[:, 2] == 2]
    assert_means(events[None].astype(float), [*same_word, 1 / 3])


def test_the_pymc_density_is_finite_under_sparse_priors(tiny):
    declaration, rng = lz.LDA(2).to_pymc(tiny), np.random.default_rng(0)
    logp, start = declaration.compile_logp(), declaration.initial_point()
    points = ({name: rng.normal(size=x.shape) for name, x in start.items()} for _ in range(2000))
    assert np.isfinite([logp(point) for point in points]).all()


def test_alpha_settles_within_the_default_warmup_on_short_documents():
    source = lz.LDA(10, alpha=0.1, eta=0.05)
    corpus = source.simulate(num_docs=6000, doc_length=5, vocab_size=1000, seed=0).data
    fit = lz.LDA(10, eta=0.05).fit(corpus, lz.Gibbs(draws=10, chains=1), seed=0)
    assert 0.7 < fit.params["alpha"].sum() < 1.5  # it starts at 50, and the truth is 1


def test_defaults_and_where_alpha_starts(tiny):
    model = lz.LDA(10)
    assert (model.alpha, model.eta) == (lz.Gamma(1, 1), 0.05)
    alpha = model.fit(tiny, lz.Gibbs(draws=20, warmup=0, chains=1), seed=0).chains[0].trace["alpha"]
    assert (alpha[0] == 5).all()
    assert len(set(alpha[-1])) == 10
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.eta = 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lz.LDA(0), "num_topics"),
        (lambda: lz.LDA(10**6), "10,000"),
        (lambda: lz.LDA(2, alpha=0), "positive"),
        (lambda: lz.LDA(2, alpha="auto"), "positive"),
        (lambda: lz.LDA(2, eta=np.nan), "positive"),
        (lambda: lz.LDA(2, alpha=[1, 2, 3]), "2 of them"),
        (lambda: lz.LDA(2, eta=[1, 2]), "one number"),
        (lambda: lz.Gamma(1, -1), "rate"),
        (lambda: SAMPLED.simulate(num_docs=2, doc_length=[1], vocab_size=2), "2 of them"),
        (lambda: SAMPLED.simulate(num_docs=10**6, doc_length=10**6, vocab_size=2), "limit"),
    ],
)
def test_bad_options_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_seed_words_are_part_of_the_prior():
    model, docs = (
        lz.LDA(3, alpha=0.5, eta=0.3, seed_words={2: [0, 1]}, seed_weight=2),
        [[0, 2, 1], [2, 0]],
    )
    report = lz.check_exact(model, docs, draws=2000, seed=0)
    assert report.verdict == "agree", report
    assert "in_group" in report.table.index
    fit = model.fit(docs, lz.Gibbs(draws=3, warmup=2, chains=1), seed=0)
    state = {"assignments": fit.chains[0].snapshots["assignments"][-1]}
    assert fit.chains[0].stats["lp"][-1] == pytest.approx(
        model.collapsed_log_joint(fit.data, state)
    )


@pytest.mark.parametrize(
    "engine", [lz.Gibbs(draws=20, warmup=200, chains=1), lz.VI(backend="jax")], ids=["gibbs", "vi"]
)
@pytest.mark.parametrize("order", [[3, 0, 2], [1, 2, 0]])
def test_seed_words_choose_the_topics_numbers(engine, order):
    simulation = lz.LDA(4, alpha=0.2, eta=0.05).simulate(
        num_docs=200, doc_length=50, vocab_size=200, seed=0
    )
    seeds = np.argsort(-simulation.params["topic_word"].values)[order, :2].tolist()
    fit = lz.LDA(4, alpha=0.2, eta=0.05, seed_words=seeds).fit(simulation.data, engine, seed=0)
    assert lz.recover(fit, simulation).matches.tolist()[:3] == order
