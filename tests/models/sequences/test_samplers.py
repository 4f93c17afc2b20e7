import dataclasses
import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, softmax

import latentzoo as lz
from latentzoo.inference.results.diagnostics import ess
from latentzoo.models.sequences.shared import stationary_start
from latentzoo.models.sequences.shared.simplex import Simplex


def assert_mean(draws, exact, exact_error=0):
    """`draws` is (draw, quantity) from one chain."""
    draws, exact = np.asarray(draws, float), np.asarray(exact)
    error = np.hypot(draws.std(axis=0) / np.sqrt(ess(draws[None])), exact_error)
    assert (error < 0.12 * draws.std(axis=0)).all()
    assert (abs(draws.mean(axis=0) - exact) < 4.2 * error).all()


@pytest.mark.parametrize("stop", [False, True])
@pytest.mark.parametrize("method", ["blocked", "collapsed"])
def test_states_match_enumeration(method, stop):
    symbols, known, starts = [0, 0, -1, 1, 2, 0, 1], [-1, -1, -1, -1, -1, 1, -1], [0, 4, 5]
    model = lz.HMM(
        2,
        lz.Categorical(concentration=0.4),
        initial_prior=[0.5, 2],
        transition_prior=0.6,
        sticky=1,
        stop=stop,
    )

    def polya(counts, prior):
        prior = np.broadcast_to(prior, counts.shape)
        rows = gammaln(prior.sum(-1)) - gammaln((prior + counts).sum(-1))
        return (gammaln(prior + counts) - gammaln(prior)).sum() + rows.sum()

    def log_joint(path):
        first, moves, emitted = np.zeros(2), np.zeros((2, 3)), np.zeros((2, 4))
        for t, state in enumerate(path):
            first[state] += t in starts
            moves[state, 2 if t + 1 in (*starts, 7) else path[t + 1]] += 1
            emitted[state, symbols[t]] += 1
        width = 2 + stop
        chain = polya(first, [0.5, 2]) + polya(moves[:, :width], 0.6 + np.eye(2, width))
        return chain + polya(emitted[:, :3], 0.4) if path[5] == 1 else -np.inf

    def features(paths):
        free = np.delete(paths, 5, axis=1)
        return np.column_stack([free, free[:, 1:] == free[:, :-1]])

    paths = np.array(list(itertools.product([0, 1], repeat=7)))
    exact = softmax([log_joint(path) for path in paths]) @ features(paths)
    data = np.split(np.where(np.array(symbols) < 0, np.nan, symbols), starts[1:])
    model, data, _ = model.prepare(data, known, None)
    sampler = model.gibbs_sampler(data, method, None)
    state = sampler.init(0, None)
    drawn = np.array([sampler.step(state, 0, range(n, n + 1)).states for n in range(4000)])
    assert (drawn[:, 5] == 1).all()
    assert_mean(features(drawn), exact)


def test_geweke(case, with_gaps):
    """Alternating the sampler with new data must leave the prior as it is."""
    model = case[0]
    if isinstance(model.emission, lz.Gaussian):  # a tighter prior lets this chain mix
        emission = dataclasses.replace(
            model.emission, centre=(1, -2), spread=(1, 2), variance=(1, 3)
        )
    elif isinstance(model.emission, lz.Poisson):
        emission = lz.Poisson(prior=lz.Gamma(2, 2), features=2)
    else:
        emission = (
            model.emission if getattr(model, "stop", False) else lz.Multinomial(symbols=3, total=2)
        )
    if isinstance(model, lz.HMM):
        model = lz.HMM(2, emission, sticky=1, stationary=model.stationary)
    else:
        model = lz.GaussianMixture(2, emission=emission)

    def quantities(params):
        values = np.concatenate([params[name].ravel() for name in model.variables])
        return np.concatenate([np.arctan(values), np.arctan(values) ** 2])

    data = with_gaps(model.simulate(5, seed=0).data, 3)
    assert data.gaps.any()
    model, data, _ = model.prepare(data, None, None)
    emission = model.emission
    rng, nothing = np.random.default_rng(0), (np.zeros((0, data.values.shape[1])), np.zeros((2, 0)))
    prior = [
        model.dynamics.draw(None, {}, rng) | emission.draw(*nothing, None, rng) for _ in range(2500)
    ]
    prior = np.array(list(map(quantities, prior)))
    state, chain = model.gibbs_sampler(data, None, None).init(0, None), []
    for sweep in range(2500):
        data = model.redraw(
            data, model.shapes.shown(state.params) | {f"{model.label}s": state.states}, rng
        )
        state = model.gibbs_sampler(data, None, None).step(state, 0, range(sweep, sweep + 1))
        chain.append(quantities(state.params))
    assert_mean(chain[50:], prior.mean(axis=0), prior.std(axis=0) / np.sqrt(len(prior)))


def test_the_covariance_prior_is_inverse_wishart():
    emission = lz.Gaussian(features=3, variance=[1, 4, 9], strength=5).with_priors(None, 1)
    law = stats.invwishart(7, np.diag([5, 20, 45]))
    params = emission.draw(np.zeros((0, 3)), np.zeros((3000, 0)), None, np.random.default_rng(0))
    exact = np.arctan(law.rvs(50_000, random_state=0)).reshape(-1, 9) ** 2
    assert_mean(
        np.arctan(params["covariances"]).reshape(-1, 9) ** 2, exact.mean(0), exact.std(0) / 223
    )
    few = {name: value[:2] for name, value in params.items()}
    total = stats.norm(0, 5).logpdf(few["means"]).sum() + sum(map(law.logpdf, few["covariances"]))
    assert emission.log_prior(few) == pytest.approx(total)


def test_the_metropolis_step_holds_when_starts_and_moves_disagree():
    prior, moves, starts = (
        Simplex("transition", np.ones((2, 2))),
        np.array([[40, 4], [20, 20]]),
        np.array([3, 30]),
    )
    a, b = np.meshgrid(*[(np.arange(400) + 0.5) / 400] * 2)
    logs = 40 * np.log(1 - a) + 4 * np.log(a) + 20 * np.log(b * (1 - b))
    weights = softmax(logs + 3 * np.log(b / (a + b)) + 30 * np.log(a / (a + b)))
    rng, current, drawn = np.random.default_rng(0), np.full((2, 2), 0.5), []
    for _ in range(8000):
        current = stationary_start.update(prior, current, moves, starts, rng)
        drawn.append([current[0, 1], current[1, 0]])
    assert_mean(drawn[200:], [(weights * a).sum(), (weights * b).sum()])


@pytest.mark.parametrize("method", ["blocked", "collapsed"])
def test_a_resumed_run_equals_an_unbroken_one(method, tmp_path):
    model, simulation = lz.HMM(2, "categorical").checking_case(0)
    engine = lz.Gibbs(draws=30, warmup=7, thin=3, chains=2, method=method)
    whole = model.fit(simulation.data, engine, seed=5)
    model.fit(simulation.data, dataclasses.replace(engine, draws=12), seed=5).save(
        tmp_path / "a.nc"
    )
    resumed = lz.load(tmp_path / "a.nc").resume(draws=18)
    assert (
        resumed.to_arviz().posterior["transition"].equals(whole.to_arviz().posterior["transition"])
    )


def test_states_are_aligned_within_and_across_chains():
    truth = lz.HMM(3).with_params(
        initial=[0.2, 0.3, 0.5],
        transition=[[0.8, 0.2, 0], [0, 0.7, 0.3], [0.1, 0, 0.9]],
        means=[9, -4, 2],
        covariances=[1, 2, 0.5],
    )
    simulation = truth.sample(600, seed=0)
    fit = lz.HMM(3).fit(simulation.data, lz.Gibbs(draws=200, max_draws=800, warmup=20), seed=0)
    assert fit.converged
    assert len({tuple(order) for order in fit.orders}) > 1
    recovery = lz.recover(fit, simulation)
    assert (recovery.verdict, recovery.matches.tolist()) == ("recovered", [1, 2, 0])
    np.testing.assert_allclose(fit.params["transition"], recovery.truth["transition"], atol=0.12)


@pytest.mark.parametrize(
    "model", [lz.HMM(2, "poisson"), lz.HMM(2, "categorical", transition_prior=[[1, 1], [0, 1]])]
)
def test_the_collapsed_sampler_says_what_it_needs(model):
    with pytest.raises(ValueError, match="method='blocked'"):
        model.fit([0, 1, 1], lz.Gibbs(method="collapsed"))
