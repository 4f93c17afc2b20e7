"""Constant, binary, rounded and extreme columns give the right fit, or an error that names them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import latentzoo as lz
from latentzoo.inference.results import diagnostics

RNG = np.random.default_rng(0)
STATES = np.arange(120) // 15 % 2
SERIES, OTHER = RNG.normal(5 * STATES), RNG.normal(size=120)
SHORT = lz.Gibbs(draws=15, warmup=5, chains=1)
ENGINES = [lz.EM(restarts=2), lz.EM(restarts=2, map=True), SHORT]
COVARIANCES = ["full", "tied", "diagonal", "spherical"]


def said(fit):
    return " ".join(repr(fit).split())


@pytest.fixture(scope="module")
def sequences(real_data):
    return lambda name: pd.read_csv(real_data / f"sequences/{name}.csv")


@settings(max_examples=20)
@given(
    constant=st.sampled_from([0, 9.81, 0.2, -0.7, 1e-170, 1e30]),
    place=st.integers(0, 1),
    width=st.integers(1, 2),
    covariance=st.sampled_from(COVARIANCES),
    engine=st.sampled_from(ENGINES),
    has_gaps=st.booleans(),
)
def test_a_constant_column_changes_nothing(constant, place, width, covariance, engine, has_gaps):
    data = np.column_stack([SERIES / 3 + OTHER / 2, OTHER[::-1]])[:, :width]
    wider = np.insert(data, place, constant, axis=1)
    if has_gaps:
        wider[3::17, place] = data[::11] = np.nan
        wider[::11, np.arange(width + 1) != place] = np.nan
    model = lz.HMM(2, lz.Gaussian(covariance=covariance))
    plain, fit = (model.fit(x, engine, seed=0) for x in (data, wider))
    if has_gaps:  # a row that holds only the constant moves the random starts
        plain, fit = (model.fit(x, lz.EM(restarts=4), seed=0) for x in (data, wider))
    np.testing.assert_allclose(fit.smooth(), plain.smooth(), atol=1e-3 if has_gaps else 1e-9)
    assert fit.score() == pytest.approx(plain.score())
    assert fit.num_parameters == plain.num_parameters
    np.testing.assert_allclose(fit.params["means"][:, place], constant)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_column_in_other_units_changes_nothing(engine, tmp_path):
    frame = pd.DataFrame({"celsius": SERIES, "fahrenheit": 1.8 * SERIES + 32, "site": 7.0})
    plain = lz.HMM(2).fit(frame[["celsius"]], engine, seed=0)
    lz.HMM(2).fit(frame, engine, seed=0).save(tmp_path / "fit.nc")
    fit = lz.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(fit.smooth(), plain.smooth(), atol=1e-9)
    ahead = fit.forecast()
    np.testing.assert_allclose(ahead["fahrenheit"], 1.8 * ahead["celsius"] + 32)
    assert "'fahrenheit', the column 'site'" in said(fit)
    with pytest.raises(ValueError, match="leaves out the column 'site'"):
        fit.model.fit(frame.assign(site=OTHER))


@pytest.mark.parametrize("constant", [9.81, 0.2, 0.7])
def test_the_nile_with_a_constant_column(sequences, constant):
    fit = lz.HMM(2).fit(sequences("nile")[["volume"]].assign(g=constant), seed=0)
    assert fit.decode().tolist() == [1] * 28 + [0] * 72
    assert fit.log_likelihood == pytest.approx(-629.8045, abs=1e-4)


@settings(max_examples=20)
@given(
    unit=st.sampled_from([1e-90, 1e-3, 0.3, 7, 1e90]),
    origin=st.sampled_from([0, -273.15, 1e8]),
    digits=st.sampled_from([0, 1, 15]),
    engine=st.sampled_from(ENGINES),
)
def test_units_and_origin_change_no_state(unit, origin, digits, engine):
    data = np.column_stack([SERIES / 2, OTHER]).round(digits)
    plain, moved = (lz.HMM(2).fit(x, engine, seed=0) for x in (data, (data + origin) * unit))
    np.testing.assert_allclose(moved.smooth(), plain.smooth(), atol=1e-3)
    assert moved.collapsed["state"].tolist() == plain.collapsed["state"].tolist()


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    kind=st.sampled_from(["constant", "rounded", "heaped", "outlier", "copy"]),
    covariance=st.sampled_from(COVARIANCES),
    map=st.booleans(),
)
def test_the_objective_never_falls_on_awkward_columns(seed, kind, covariance, map):
    noise = np.random.default_rng(seed).normal(size=120)
    column = {
        "constant": np.full(120, 0.1 * seed),
        "rounded": noise.round(),
        "heaped": np.maximum(noise, 0),
        "outlier": np.append(noise[1:], 1e9),
        "copy": 3 * SERIES + seed,
    }[kind]
    engine = lz.EM(restarts=2, max_iterations=15, tolerance=0, map=map)
    model = lz.HMM(3, lz.Gaussian(covariance=covariance))
    history = model.fit(np.column_stack([SERIES, column]), engine, seed=seed).history
    assert (np.diff(history) >= -1e-7 * (1 + abs(history[1:]))).all()


@pytest.mark.parametrize("model", [lz.HMM(2), lz.GaussianMixture(2), lz.HDPHMM()], ids=repr)
def test_a_binary_column_is_refused(model):
    frame = pd.DataFrame({"size": SERIES, "coin": (OTHER > 0) * 1.0})
    frame.loc[3, "coin"] = np.nan
    with pytest.raises(ValueError, match=r"'coin' takes only .* 0 and 1.*'categorical'"):
        model.fit(frame)


def test_a_floor_lets_a_binary_column_in():
    data = np.column_stack([SERIES, OTHER > 0])
    fit = lz.GaussianMixture(2, emission=lz.Gaussian(floor=[1e-6, 0.16])).fit(data, seed=0)
    assert np.mean(fit.predict() == STATES) > 0.97


def test_correct_answers_are_no_gaussian_column(sequences):
    speed = sequences("speed")
    with pytest.raises(ValueError, match="'corr' takes only"):
        lz.HMM(2).fit(speed[["rt"]].assign(corr=1 * (speed["corr"] == "cor")))


@pytest.mark.parametrize("engine", [lz.EM(), lz.Gibbs(draws=50, warmup=50, chains=2)])
def test_a_coarse_column_does_not_take_over(engine):
    data = np.column_stack([SERIES, np.random.default_rng(1).integers(3, size=120)])
    fit = lz.GaussianMixture(2).fit(data, engine, seed=0)
    assert np.mean(fit.predict() == STATES) > 0.97


@pytest.mark.parametrize("blemish", [0, 1e-15, 0.314], ids=["none", "noise", "imputed"])
def test_no_rounded_value_is_more_likely_than_certain(blemish):
    data = 0.5 * OTHER.round()
    data[:3] += blemish
    fit = lz.GaussianMixture(5).fit(data, lz.EM(restarts=2, max_iterations=50), seed=0)
    assert 0.5 / np.sqrt(2 * np.pi * fit.params["covariances"].min()) <= 1 + 1e-9


def test_a_heap_inside_a_state_loses_to_a_sound_maximum():
    data = np.concatenate([OTHER, SERIES[STATES == 1], 3 + SERIES[STATES == 1][::-1], [0.25] * 10])
    model, start = lz.GaussianMixture(3), {"means": [0, 0.25, 6], "covariances": [1, 1e-4, 3]}
    spike, fit = model.fit(data, init=start), model.fit(data, seed=0)
    assert spike.collapsed["value"].tolist() == pytest.approx([0.25], abs=1e-3)
    assert spike.log_likelihood > fit.log_likelihood
    assert fit.collapsed.empty
    climber = fit.model.climber(fit.data, False, None)
    inner = fit.model.shapes.inner(spike.chain_means(0))
    assert climber.discount(inner, spike.log_likelihood) < fit.log_likelihood


@pytest.mark.parametrize("engine", [lz.EM(), lz.EM(map=True), lz.Gibbs(draws=50, chains=1)])
def test_a_collapsed_state_that_wins_is_announced(engine):
    rain = pd.DataFrame({"rain": np.where(OTHER > 0, np.exp(SERIES / 5), 0)})
    fit = lz.HMM(2).fit(rain, engine, seed=0)
    assert fit.decode().tolist() == (OTHER > 0).tolist()
    assert fit.collapsed[["state", "feature"]].values.tolist() == [[0, "rain"]]
    assert "has collapsed: state 0" in said(fit)
    if isinstance(engine, lz.EM):
        with pytest.warns(UserWarning, match="Do not compare"):
            assert np.isfinite(fit.bic)


@pytest.mark.parametrize("seed", range(2))
def test_the_geysers_night_durations_never_win_unannounced(sequences, seed):
    fit = lz.HMM(4).fit(sequences("geyser")["duration"], seed=seed)
    assert fit.log_likelihood > -170  # three states reach -195
    assert ("has collapsed" in said(fit)) == (fit.params["covariances"].min() < 0.01)


@pytest.mark.parametrize("data", [SERIES, (3 * SERIES).round(), OTHER + 1e3 * (np.arange(120) % 5)])
def test_priors_do_not_shrink_with_max_states(data):
    few, many = (lz.HDPHMM(size).prepare(data, None, None)[0].emission for size in (6, 200))
    assert few == many
    assert 0.01 < few.variance < 10


@pytest.mark.slow
def test_the_geyser_has_three_or_four_states(sequences):
    fit = lz.HDPHMM().fit(sequences("geyser")["waiting"], seed=0)
    assert fit.num_states().reindex([3, 4]).sum() > 0.9


def test_an_offset_changes_no_diagnostic():
    engine = lz.Gibbs(draws=40, warmup=5, chains=2)
    plain, moved = (lz.HMM(2).fit(SERIES + offset, engine, seed=0) for offset in (0, 1e8))
    pd.testing.assert_frame_equal(moved.diagnostics, plain.diagnostics, rtol=1e-2)


@pytest.mark.parametrize(("unit", "origin"), [(1e-60, 0), (1e60, 0), (1, 1e10)])
def test_r_hat_ignores_units_and_origin(unit, origin):
    draws = OTHER.reshape(2, 60, 1) + np.array([0, 1])[:, None, None]
    assert diagnostics.rhat(draws * unit + origin) == pytest.approx(diagnostics.rhat(draws), 1e-3)


def test_r_hat_ignores_rounding_noise_in_a_discrete_quantity():
    draws = 0.1 * OTHER.round().reshape(2, 60, 1) + 0.7
    noisy = draws * np.array([1, 1 + 4e-16])[:, None, None]
    assert diagnostics.rhat(noisy) == pytest.approx(diagnostics.rhat(draws), abs=0.005)


@pytest.mark.parametrize(
    ("family", "column", "cause"),
    [
        ("gaussian", np.append(SERIES, 9.97e36), r"'x' holds 9.97e\+36.*NaN"),
        ("gaussian", np.append(SERIES, [-1e20] * 90), r"'x' holds -1e\+20.*NaN"),
        ("gaussian", np.append(SERIES, 1e300), "'x' is too large"),
        ("gaussian", SERIES * 1e-170, "'x' varies by under.*multiply"),
        ("poisson", 1e13 + 1e7 * SERIES.round(), "'x' holds.*'gaussian'"),
    ],
    ids=["fill value", "many fill values", "huge", "tiny", "counts"],
)
def test_values_beyond_floating_point_are_refused(family, column, cause):
    with pytest.raises(ValueError, match=cause):
        lz.HMM(2, family).fit(pd.DataFrame({"x": column}), SHORT)


@pytest.mark.parametrize("engine", [lz.EM(restarts=4), SHORT])
@pytest.mark.parametrize("row", [[-9999], [1e12], [1e12, 0], [1e6, 1e6]], ids=str)
def test_an_outlier_within_the_limit_spoils_no_other_state(row, engine):
    data = np.column_stack([SERIES, OTHER])[:, : len(row)]
    states = lz.HMM(3).fit(np.vstack([data, row]), engine, seed=0).decode()
    assert np.mean(states[:-1] - (row[0] < 0) == STATES) > 0.97


def test_a_row_of_huge_values_needs_diagonal_covariances():
    data = np.vstack([np.column_stack([SERIES, OTHER]), [1e12, 1e12]])
    with pytest.raises(ValueError, match=r"column 0 and the column 1 .*1e\+12.*'diagonal'"):
        lz.HMM(3).fit(data)
    fit = lz.HMM(3, lz.Gaussian(covariance="diagonal")).fit(data, SHORT, seed=0)
    assert np.mean(fit.decode()[:-1] == STATES) > 0.97


def test_large_counts_keep_their_digits():
    rates = 9e9 + np.array([0, 5e5])
    counts = np.random.default_rng(0).poisson(rates[STATES])
    fit = lz.HMM(2, "poisson").fit(counts, lz.EM(restarts=2), seed=0)
    assert np.mean(fit.decode() == STATES) > 0.97
    assert np.isfinite(fit.forecast().values).all()
    # At its mean, a Poisson probability is the normal's peak density to within 1 / (12 rate).
    one = lz.HMM(1, "poisson").with_params(initial=[1], transition=[[1]], rates=[9e9])
    assert one.score([9e9]) == pytest.approx(-0.5 * np.log(2 * np.pi * 9e9), abs=1e-9)


def test_both_forms_of_the_poisson_density_agree():
    family, counts = lz.Poisson(features=2), np.array([[0, 3], [2000, np.nan], [1, 0]])
    rates = np.array([[0.5, 0], [1900, 4], [2e6, 1]])
    small, large = (family.log_density({"rates": r}, counts) for r in (rates[:2], rates))
    np.testing.assert_allclose(large[:2], small, rtol=1e-10)


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("poisson", {"rates": [0.1, 0.8]}),
        ("categorical", {"symbol_probs": [[0.9, 0.1], [0.6, 0.4]]}),
        (lz.Multinomial(total=2), {"symbol_probs": [[0.9, 0.1], [0.6, 0.4]]}),
    ],
)
def test_residuals_of_small_counts_are_standard_normal(family, params):
    chain = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]]}
    truth = lz.HMM(2, family).with_params(**chain, **params)
    data = truth.sample(4000, seed=0).data
    residuals = truth.residuals(data).reshape(4000, -1)[:, 0]
    assert abs(residuals.std() - 1) < 4 / np.sqrt(2 * 4000)
    assert stats.kstest(residuals, "norm").pvalue > 0.001
    assert abs(np.corrcoef(residuals[1:], residuals[:-1])[0, 1]) < 4 / np.sqrt(4000)
    assert np.array_equal(truth.residuals(data), truth.residuals(data))


@pytest.mark.parametrize(
    "model",
    [
        lz.HMM(2, sticky=50),
        lz.HMM(2, lz.Gaussian(variance=20)),
        lz.HMM(2, lz.Poisson(prior=lz.Gamma(50, 1))),
        lz.HMM(2, lz.Categorical(concentration=9)),
    ],
    ids=repr,
)
def test_a_chosen_prior_is_used_or_said_to_be_unused(model):
    data = abs(SERIES).round()
    fit, plain = model.fit(data, seed=0), model.fit(data, lz.EM(), seed=0)
    assert fit.engine.map
    assert fit.log_likelihood < plain.log_likelihood - 0.1
    assert "played no part" in said(plain)
    assert "played no part" not in said(fit)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "categorical"])
def test_default_priors_are_not_taken_for_chosen_ones(family):
    data = abs(SERIES).round()
    fit = lz.HMM(2, family).fit(data, lz.EM(restarts=1), seed=0)
    assert "played no part" not in said(fit)
    model, checked, _ = fit.model.prepare(data[::2], None, None)
    assert model.default_engine(checked) == lz.EM()


@pytest.mark.parametrize("model", [lz.HMM(2), lz.HDPHMM()], ids=repr)
def test_an_empty_column_is_named(model):
    with pytest.raises(ValueError, match="'depth' has no values"):
        model.fit(pd.DataFrame({"size": SERIES, "depth": np.nan}))
