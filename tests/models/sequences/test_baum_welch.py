import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import latentzoo as lz
from latentzoo.inference.runtime import monitor

NORMALS = np.random.default_rng(0).normal(size=60)


@settings(max_examples=6, suppress_health_check=[HealthCheck.differing_executors])
@given(seed=st.integers(0, 10**6), map=st.booleans(), steps=st.sampled_from([6, 60]))
def test_the_objective_never_falls(case, with_gaps, seed, map, steps):
    model = case[0]
    size = {"num_sequences": steps // 3} if getattr(model, "stop", False) else {}
    data = model.simulate(None if size else steps, seed=seed, **size).data
    data = with_gaps(data, seed) if steps > 6 else data
    engine = lz.EM(restarts=2, max_iterations=25, tolerance=0, map=map)
    history = model.fit(data, engine, seed=seed).history
    assert len(history) == 26
    assert (np.diff(history) >= -1e-9 * (1 + abs(history[1:]))).all()


@pytest.mark.parametrize("map", [False, True])
def test_no_nearby_emission_is_better(case, map):
    """EM could be monotone and still stop short, if an M-step were wrong."""
    model, data = case
    fit = model.fit(data, lz.EM(restarts=2, map=map, tolerance=1e-13), seed=0)
    climber = fit.model.climber(fit.data, map, None)
    top = fit.model.shapes.inner({name: value.values for name, value in fit.params.items()})
    rng = np.random.default_rng(0)
    for name in [*model.emission.variables] * 10:
        nudge = 1e-3 * rng.normal(size=top[name].shape)
        if name == "covariances" and "other_feature" in model.emission.variables[name]:
            nudge += nudge.swapaxes(-1, -2)
        moved = top[name] * (1 + nudge)
        moved /= moved.sum(axis=1, keepdims=True) if name == "symbol_probs" else 1
        assert climber.objective(top | {name: moved}) < fit.history[-1] + 1e-7


def test_a_stationary_start_finds_the_direct_maximum():
    model = lz.HMM(2, "poisson", stationary=True)
    truth = model.with_params(transition=[[0.9, 0.1], [0.3, 0.7]], rates=[1, 8])
    data = truth.sample(3, num_sequences=60, seed=0).data

    def loss(x):
        rows = [[1 - x[0], x[0]], [x[1], 1 - x[1]]]
        return -model.with_params(transition=rows, rates=x[2:]).score(data)

    direct = minimize(loss, [0.1, 0.3, 1, 8], bounds=[(1e-6, 1)] * 2 + [(0.1, 20)] * 2)
    fit = model.fit(data, lz.EM(restarts=2), seed=0)
    assert fit.log_likelihood == pytest.approx(-direct.fun, abs=1e-5)
    initial = fit.params["initial"].values
    np.testing.assert_allclose(initial @ fit.params["transition"].values, initial, atol=1e-10)


def test_an_outlier_gets_a_state_with_a_proper_row():
    data = np.append(NORMALS[:50], 100)
    fit = lz.HMM(2).fit(data, seed=0)
    np.testing.assert_allclose(fit.params["transition"].sum("next_state"), 1)
    assert fit.decode(data).tolist() == [0] * 50 + [1]
    far = lz.HMM(2).fit(np.append(NORMALS[:50], 1e12), seed=0)
    assert far.params["covariances"][0] == pytest.approx(NORMALS[:50].var())


@pytest.mark.parametrize("model", [lz.HMM(2), lz.GaussianMixture(2)])
def test_exact_zeros_leave_everything_finite(model):
    data = np.random.default_rng(0).permutation(np.append(np.zeros(40), 5 + NORMALS))
    fit = model.fit(data, seed=0)
    assert np.isfinite(fit.log_likelihood)
    assert 0 < fit.params["covariances"][0] < 1e-3
    assert fit.params["covariances"][1] == pytest.approx(NORMALS.var(), rel=1e-3)


@pytest.mark.parametrize("engine", [lz.EM(restarts=2), lz.Gibbs(draws=20, warmup=5, chains=1)])
@pytest.mark.parametrize(
    "data", [[3.0], [2.0] * 9, np.column_stack([NORMALS, 2 * NORMALS, np.ones(60)])], ids=len
)
def test_degenerate_data_give_finite_answers(data, engine):
    fit = lz.HMM(3).fit(data, engine, seed=0)
    assert np.isfinite(fit.score())
    assert all(np.isfinite(values).all() for values in fit.params.values())


@pytest.mark.parametrize("engine", [lz.EM(restarts=1), lz.Gibbs(draws=30, warmup=10, chains=1)])
def test_units_do_not_matter(engine):
    data = np.column_stack([NORMALS + 4 * (np.arange(60) % 20 > 8), NORMALS[::-1]])
    unit = np.array([1e-3, 1e5])
    one, other = (lz.HMM(2).fit(x, engine, seed=0) for x in (data, data * unit))
    assert np.array_equal(one.decode(), other.decode())
    np.testing.assert_allclose(one.params["means"] * unit, other.params["means"], rtol=1e-6)
    scaled = one.params["covariances"] * np.outer(unit, unit)
    np.testing.assert_allclose(scaled, other.params["covariances"], rtol=1e-6)


@pytest.mark.parametrize("engine", [lz.EM(), lz.Gibbs(draws=50, warmup=20, chains=2)])
def test_structural_zeros_stay_and_fix_the_order(engine):
    allowed = np.eye(3, dtype=bool) | np.eye(3, k=1, dtype=bool)
    data = NORMALS + np.repeat([20, 0, 10], 20)
    fit = lz.HMM(3, transition_prior=allowed, initial_prior=[1, 0, 0]).fit(data, engine, seed=0)
    assert not fit.params["transition"].values[~allowed].any()
    assert fit.decode().tolist() == np.repeat([0, 1, 2], 20).tolist()


def test_fully_labelled_states_are_counted():
    words, tags = [["the", "dog"], ["the", "cat"], ["dog"]], [["D", "N"], ["D", "N"], ["N"]]
    fit = lz.HMM(2, "categorical", stop=True).fit(words, lz.EM(), y=tags)
    assert fit.params["initial"].sel(state="D") == pytest.approx(2 / 3)
    assert fit.params["symbol_probs"].sel(state="N", symbol="dog") == pytest.approx(2 / 3)
    assert fit.params["stop"].values.tolist() == [0, 1]
    assert fit.decode(["the", "cat"]).tolist() == ["D", "N"]
    assert fit.log_likelihood == pytest.approx(fit.score(words, y=tags))


@pytest.mark.parametrize("engine", [lz.EM(), lz.Gibbs(draws=50, warmup=20, chains=2)])
def test_one_label_anchors_its_state(engine):
    data, y = NORMALS + np.repeat([20, 0, 10], 20), np.full(60, -1)
    y[3] = 0
    fit = lz.HMM(3).fit(data, engine, y=y, seed=0)
    assert fit.params["means"].values == pytest.approx([20, 0, 10], abs=1)


def test_named_starting_values_keep_their_names():
    data, init = NORMALS + np.repeat([20, 0], 30), {"means": [15, 5]}
    named = lz.HMM(2, states=["high", "low"]).fit(data, init=init, seed=0)
    assert named.params["means"].sel(state="high") == pytest.approx(20, abs=1)
    assert lz.HMM(2).fit(data, init=init, seed=0).params["means"][0] == pytest.approx(0, abs=1)


def test_restarts_do_not_depend_on_the_threads():
    with ThreadPoolExecutor(1) as one:
        fits = [lz.HMM(3).fit(NORMALS, lz.EM(restarts=4), seed=1, executor=e) for e in (one, None)]
    assert fits[0].params.equals(fits[1].params)


@pytest.mark.usefixtures("ctrl_c_works")
def test_ctrl_c_returns_the_best_so_far(monkeypatch):
    presses = iter([True])
    press = lambda *_: next(presses, False) and signal.raise_signal(signal.SIGINT)  # noqa: E731
    monkeypatch.setattr(monitor.tqdm, "update", press)
    fit = lz.HMM(3).fit(NORMALS, lz.EM(restarts=500), seed=0)
    assert fit.ended == "interrupted"
    assert fit.score() == pytest.approx(fit.history[-1])


@pytest.mark.parametrize("engine", [lz.EM(), lz.Gibbs(draws=100, warmup=10, chains=1)])
@pytest.mark.parametrize("distance", [30, 1e3, 1e7])
def test_far_apart_states_keep_their_own_variance(distance, engine):
    fit = lz.HMM(2).fit(NORMALS + np.repeat([0, distance], 30), engine, seed=0)
    assert fit.params["covariances"].values == pytest.approx(
        NORMALS.reshape(2, -1).var(axis=1), rel=0.15
    )


def test_known_states_find_their_place_in_an_earlier_fit():
    data = NORMALS + np.repeat([0, 9], 30)
    y = ["low", *[-1] * 58, "high"]
    fit = lz.HMM(2).fit(data, y=y, init=lz.HMM(2).fit(data, seed=0))
    assert fit.params["means"].sel(state=["low", "high"]).values == pytest.approx([0, 9], abs=1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_cycle", [False, True])
def test_restarts_respect_the_allowed_moves(is_cycle, seed):
    allowed = np.eye(6) + np.eye(6, k=1) + is_cycle * np.eye(6, k=-5)
    model = lz.HMM(6, transition_prior=allowed, initial_prior=np.eye(6)[0])
    rows = (allowed + 5 * np.eye(6)) / (allowed + 5 * np.eye(6)).sum(axis=1, keepdims=True)
    truth = model.with_params(
        initial=np.eye(6)[0], transition=rows, means=[12, 0, 30, 6, 24, 18], covariances=1
    )
    data = truth.sample(50, num_sequences=5, seed=0).data
    assert model.fit(data, lz.EM(restarts=6), seed=seed).score() > truth.score(data)
