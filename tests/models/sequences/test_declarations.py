"""NumPyro, PyMC and the hand-written code describe one model."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpyro import distributions as dist
from numpyro.infer.util import log_density

import latentzoo as lz
import latentzoo.numpyro
import latentzoo.pymc

LEFT_TO_RIGHT = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]])


def both_densities(model, data, y=None):
    """Return the likelihood by each of three codes, and the two declarations' log joints."""
    model, data, _ = model.prepare(data, y, None)
    sites = model.first_values(data, None, np.random.default_rng(0))
    with jax.enable_x64(True):
        joint, trace = jax.jit(lambda sites: _numpyro_density(model.to_numpyro(data), sites))(sites)
        joint, trace = float(joint), jax.device_get(trace)
    declaration = pm.model.transform.conditioning.remove_value_transforms(model.to_pymc(data))
    parts = [declaration.logp(), declaration.observedlogp]
    pymc_joint, pymc_likelihood = declaration.compile_fn(parts, mode="FAST_COMPILE")(sites)
    own = model.climber(data, False, None).objective(trace)
    return (own, trace["observations"], pymc_likelihood), (joint, pymc_joint)


def _numpyro_density(declaration, sites):
    joint, trace = log_density(declaration, (), {}, sites)
    observed = trace["observations"]
    values = {name: site["value"] for name, site in trace.items()}
    return joint, values | {"observations": observed["fn"].log_prob(observed["value"])}


def test_the_log_densities_match(case):
    likelihoods, joints = both_densities(*case)
    np.testing.assert_allclose(likelihoods, likelihoods[0], rtol=1e-9)
    np.testing.assert_allclose(*joints, rtol=1e-7)


def test_the_log_densities_match_with_zeros_and_labels():
    model = lz.HMM(3, transition_prior=[[1, 2, 3], [0, 1, 2], [0, 0, 1]], initial_prior=[1, 0, 0])
    likelihoods, joints = both_densities(model, [0, 1, 9, 8, 20, 21], [0, None, 1, None, None, 2])
    np.testing.assert_allclose(likelihoods, likelihoods[0], rtol=1e-9)
    np.testing.assert_allclose(*joints, rtol=1e-7)


@pytest.mark.parametrize(("scale", "exact"), [(1, -208.386285), (5, -5008.386285)])
def test_zeros_and_outliers_give_exact_values_and_finite_gradients(scale, exact):
    values = np.array([1.0, 0, 0]), LEFT_TO_RIGHT, scale * np.array([0.0, 10, 20])
    data = scale * np.array([20.0, 0, 10, 20])

    def in_numpyro(initial, transition, means):
        chain = latentzoo.numpyro.HiddenMarkov(initial, transition, dist.Normal(means), 4)
        return chain.log_prob(data)

    with jax.enable_x64(True):
        total, slopes = jax.device_get(jax.jit(jax.value_and_grad(in_numpyro, (0, 1, 2)))(*values))
    inputs = [pt.tensor(shape=value.shape) for value in values]
    logp = pm.logp(
        latentzoo.pymc.HiddenMarkov.dist(*inputs[:2], pm.Normal.dist(inputs[2]), 4), data
    )
    other, *others = pytensor.function(inputs, [logp, *pytensor.grad(logp, inputs)])(*values)
    assert (total, other) == pytest.approx((exact, exact), abs=1e-6)
    for slope, same in zip(slopes, others, strict=True):
        assert np.isfinite(slope).all()
        np.testing.assert_allclose(slope, same, atol=1e-9)


def test_starts_transitions_and_emissions_can_vary():
    """A hierarchy: each sequence has its own parameters, so the density is a sum of parts."""
    rng, lengths = np.random.default_rng(0), [3, 1, 4]
    initial, moves = rng.dirichlet([1, 1], 3), rng.dirichlet([1, 1], (3, 2))
    rates, owner, data = rng.gamma(5, size=(3, 2)), np.repeat([0, 1, 2], lengths), rng.poisson(5, 8)
    exact = sum(
        lz.HMM(2, "poisson")
        .with_params(initial=initial[i], transition=moves[i], rates=rates[i])
        .score(data[owner == i])
        for i in range(3)
    )
    chain = latentzoo.numpyro.HiddenMarkov(
        initial, moves[owner], dist.Poisson(rates[owner]), lengths
    )
    assert chain.log_prob(np.array([data, data])).tolist() == pytest.approx([exact] * 2, rel=1e-5)
    chain = latentzoo.pymc.HiddenMarkov.dist(
        initial, moves[owner], pm.Poisson.dist(rates[owner]), lengths
    )
    assert pm.logp(chain, data).eval(mode="FAST_COMPILE") == pytest.approx(exact)


@pytest.mark.parametrize("backend", ["numpyro", "pymc"])
def test_samples_follow_the_chain(backend):
    initial, means, count = np.array([0.7, 0.3, 0]), np.array([0.0, 100, 200]), 2000
    if backend == "numpyro":
        chain = latentzoo.numpyro.HiddenMarkov(initial, LEFT_TO_RIGHT, dist.Normal(means), [5] * 20)
        drawn = np.asarray(chain.sample(jax.random.key(0), (count // 20,)))
        assert np.array_equal(
            chain.sample_states(jax.random.key(1), drawn[0]), (drawn[0] / 100).round()
        )
    else:
        chain = latentzoo.pymc.HiddenMarkov.dist(
            initial, LEFT_TO_RIGHT, pm.Normal.dist(means), [5] * 20
        )
        drawn = pm.draw(chain, count // 20, random_seed=0)
    states = (drawn.reshape(count, 5) / 100).round().astype(int)
    assert (LEFT_TO_RIGHT[states[:, :-1], states[:, 1:]] > 0).all()
    exact = initial @ np.linalg.matrix_power(LEFT_TO_RIGHT, 4)
    assert (
        abs(np.bincount(states[:, 4]) / count - exact) < 4 * np.sqrt(exact * (1 - exact) / count)
    ).all()


def test_the_declarations_can_be_sampled():
    model, data = lz.HMM(2), np.random.default_rng(0).normal(size=(6, 2))
    predictive = numpyro.infer.Predictive(model.to_numpyro(data), num_samples=3)
    drawn = predictive(jax.random.key(0), observations=None)["observations"]
    other = pm.draw(model.to_pymc(data)["observations"], 3, random_seed=0, mode="FAST_COMPILE")
    assert drawn.shape == other.shape == (3, 6, 2)
    assert len(np.unique(drawn)) == len(np.unique(other)) == 36


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones(2) / 2, np.eye(3), dist.Normal(jnp.zeros(2)), 4), "transition must have shape"),
        ((np.ones(2) / 2, np.eye(2), dist.Normal(jnp.zeros((2, 3))), 4), "to_event"),
        ((np.ones(2) / 2, np.eye(2), dist.Normal(jnp.zeros(2)), [2, 0]), "lengths"),
    ],
)
def test_wrong_shapes_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        latentzoo.numpyro.HiddenMarkov(*arguments)


def test_plain_pm_sample_works_in_forked_workers():
    script = """if True:
        import numpy as np, pymc as pm, latentzoo as lz
        from latentzoo.pymc import HiddenMarkov
        data = np.repeat([0.0, 9.0], 5000)
        quick = {"max_treedepth": 4, "mp_ctx": "fork"}
        with pm.Model():
            # The start needs plain arithmetic only; the posterior needs logs too.
            means = pm.Normal("means", [0, 9], 1, initval=[4, 5])
            rows = [[0.9, 0.1], [1e-280, 1]]
            HiddenMarkov("y", [0.5, 0.5], rows, pm.Normal.dist(means, 0.2), observed=data)
            result = pm.sample(5, tune=25, chains=2, cores=2, random_seed=0, **quick)
        print(result.posterior["means"].values[:, -1].round().ravel().astype(int).tolist())
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.endswith("[0, 9, 0, 9]\n"), done.stderr[-2000:]


def test_awkward_emissions_and_values():
    chain, both = (np.ones(2) / 2, np.ones((2, 2)) / 2), np.array([1.0, 2])
    bounded = latentzoo.numpyro.HiddenMarkov(*chain, dist.Uniform(0, both), 2)
    assert bounded.log_prob(np.array([0.5, np.nan])) == pytest.approx(np.log(0.75))
    assert latentzoo.numpyro.HiddenMarkov(*chain, dist.Poisson(both), 1).log_prob([2.7]) == -np.inf
    with pm.Model():
        with pytest.raises(ValueError, match=r"\(state, feature\)"):
            latentzoo.pymc.HiddenMarkov("x", *chain, pm.Normal.dist(both), observed=np.ones((5, 2)))
        with pytest.raises(ValueError, match="whole numbers"):
            latentzoo.pymc.HiddenMarkov("x", *chain, pm.Poisson.dist(both), observed=[2.7])


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_the_log_densities_match_with_a_constant_column(covariance):
    data = np.insert(np.random.default_rng(0).normal(size=(12, 2)), 1, 9.81, axis=1)
    likelihoods, joints = both_densities(lz.HMM(2, lz.Gaussian(covariance=covariance)), data)
    np.testing.assert_allclose(likelihoods, likelihoods[0], rtol=1e-9)
    np.testing.assert_allclose(*joints, rtol=1e-7)


@pytest.mark.parametrize(
    ("initial", "transition", "stop"),
    [
        ([0.5, 0.5], [[2.0, 1], [1, 2]], None),
        ([1.0, 1], [[0.5, 0.5]] * 2, None),
        ([0.5, 0.5], [[1.5, -0.5], [0.5, 0.5]], None),
        ([0.5, 0.5], [[0.9, 0.2], [0.1, 0.8]], None),
        ([0.5, 0.5], [[0.5, 0.5]] * 2, [0.1, 0.1]),
    ],
    ids=["rows of 3", "start", "negative", "transposed", "stop"],
)
def test_probabilities_must_sum_to_one(initial, transition, stop):
    means, data = np.array([0.0, 3]), np.zeros(3)

    def in_numpyro(rows):
        chain = latentzoo.numpyro.HiddenMarkov(initial, rows, dist.Normal(means), 3, stop=stop)
        return chain.log_prob(data)

    def in_pymc(rows):
        return latentzoo.pymc.HiddenMarkov.dist(initial, rows, pm.Normal.dist(means), 3, stop=stop)

    for declare in (in_numpyro, in_pymc, lambda rows: jax.jit(lambda: in_numpyro(rows))()):
        with pytest.raises(ValueError, match="sum to 1"):
            declare(transition)
    assert np.isnan(jax.jit(in_numpyro)(np.array(transition)))
    rows = pt.tensor(shape=(2, 2))
    with pytest.raises(ValueError, match="sum to 1"):
        pm.logp(in_pymc(rows), data).eval({rows: transition}, mode="FAST_COMPILE")


@pytest.mark.parametrize(
    ("subjects", "varying"),
    [(5, ""), (5, "means"), (5, "transition"), (5, "initial transition means"), (3, "means")],
)
def test_a_plate_gives_each_subject_its_own_density(subjects, varying):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(subjects, 5))
    each = {
        "initial": rng.dirichlet([1, 1], subjects),
        "transition": rng.dirichlet([1, 1], (subjects, 2)),
        "means": rng.normal(size=(subjects, 2)),
    }
    own = [{k: v[i * (k in varying)] for k, v in each.items()} for i in range(subjects)]
    exact = [
        lz.HMM(2).with_params(**p, covariances=1).score(x) for p, x in zip(own, data, strict=True)
    ]
    initial, transition, means = (v if k in varying else v[0] for k, v in each.items())
    with numpyro.handlers.trace() as trace, numpyro.plate("subjects", subjects):
        chain = latentzoo.numpyro.HiddenMarkov(initial, transition, dist.Normal(means), 5)
        numpyro.sample("values", chain, obs=data)
    assert trace["values"]["fn"].log_prob(data).tolist() == pytest.approx(exact, rel=1e-5)
    if not varying:
        chain = latentzoo.pymc.HiddenMarkov.dist(initial, transition, pm.Normal.dist(means), 5)
        assert pm.logp(chain, data).eval(mode="FAST_COMPILE") == pytest.approx(exact)
    elif varying == "means":
        law = pm.Normal.dist(means)
        with pm.Model(), pytest.raises(ValueError, match="end to end"):
            latentzoo.pymc.HiddenMarkov("values", initial, transition, law, observed=data)


def test_a_plate_samples_by_subject_or_by_step():
    levels, chain = 100.0 * np.arange(5), ([0.5, 0.5], [[0.5, 0.5]] * 2)
    means = levels[:, None] + np.array([0, 1])
    for given, expected in ((means, levels[:, None]), (means[None], levels)):
        with numpyro.handlers.seed(rng_seed=0), numpyro.plate("subjects", 5):
            drawn = numpyro.sample(
                "x", latentzoo.numpyro.HiddenMarkov(*chain, dist.Normal(given), 5)
            )
        assert drawn.shape == (5, 5)
        assert abs(drawn - expected).max() < 10
    one_short = latentzoo.numpyro.HiddenMarkov(*chain, dist.Normal(means[:4]), 5)
    with pytest.raises(ValueError, match="by step need 5 rows"):
        one_short.log_prob(levels)
