"""The verbs of fitted HMMs and mixtures."""

import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import latentzoo as lz
from latentzoo.inference.results.compat import arviz
from latentzoo.models.sequences.shared import forecasts

CHAIN = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]]}
KNOWN = lz.HMM(2).with_params(**CHAIN, means=[0, 3], covariances=[1, 1])
COUNTS = lz.HMM(2, "poisson").with_params(**CHAIN, rates=[2, 9])
DICE = lz.HMM(2, "categorical").with_params(**CHAIN, symbol_probs=[[0.8, 0.2, 0], [0.1, 0.3, 0.6]])
SERIES = np.asarray(KNOWN.sample(206, seed=0).data)


@pytest.fixture(scope="module")
def bayesian():
    data = [np.asarray(COUNTS.sample(12, seed=seed).data) for seed in (0, 1)]
    return lz.HMM(2, "poisson").fit(data, lz.Gibbs(draws=10, warmup=50, chains=2), seed=0)


def each_draw(fit):
    draws = fit.draws.get(list(fit.model.variables), chains=None).stack(each=["chain", "draw"])
    for i in range(draws.sizes["each"]):
        yield fit.model.with_params(**{k: v.values for k, v in draws.isel(each=i).items()})


@pytest.mark.parametrize(("scale", "exact"), [(1, -208.386285), (5, -5008.386285)])
def test_the_only_reachable_state_is_far_from_the_best(scale, exact):
    rows = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]
    means, data = scale * np.array([0, 10, 20]), scale * np.array([20, 0, 10, 20])
    fit = lz.HMM(3).with_params(initial=[1, 0, 0], transition=rows, means=means, covariances=1)
    assert fit.score(data) == pytest.approx(exact, abs=1e-6)
    assert fit.decode(data).tolist() == fit.smooth(data).argmax(axis=1).tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    "data",
    [
        [0.1, None, 2.9],
        np.array([[0.1], [np.nan], [2.9]]),
        pd.Series([0.1, pd.NA, 2.9], dtype="Float64"),
        np.ma.array([0.1, 7, 2.9], mask=[0, 1, 0]),
    ],
)
def test_a_gap_is_summed_out(data):
    assert KNOWN.score(data) == pytest.approx(-4.189100, abs=1e-6)


def test_part_of_a_vector_is_scored_by_its_marginal():
    covariance, point = np.array([[2, 1, 0.5], [1, 3, 0], [0.5, 0, 1]]), [1.0, np.nan, -1.0]
    fit = lz.GaussianMixture(1).with_params(
        weights=[1], means=[[0, 1, 2]], covariances=[covariance]
    )
    exact = stats.multivariate_normal([0, 2], covariance[::2, ::2]).logpdf([1, -1])
    assert fit.score([point]) == pytest.approx(exact)
    bags = lz.HMM(1, "multinomial").with_params(
        initial=[1], transition=[[1]], symbol_probs=[[0.2, 0.5, 0.3]]
    )
    assert bags.score(np.array([[1, np.nan, 3]])) == pytest.approx(stats.binom(4, 0.4).logpmf(1))


def test_ragged_sequences_are_independent():
    parts = np.split(SERIES, [1, 6])
    for order in ([0, 1, 2], [2, 0, 1]):
        data = [parts[i] for i in order]
        assert KNOWN.score(data) == pytest.approx(sum(map(KNOWN.score, parts)))
        for together, part in zip(KNOWN.smooth(data), data, strict=True):
            np.testing.assert_allclose(together, KNOWN.smooth(part))


def test_pandas_keeps_its_index_and_columns_are_matched_by_name():
    index = pd.date_range("2024-01-31", periods=206, freq="ME", name="month")
    frame = pd.DataFrame({"a": SERIES, "b": 100 + SERIES[::-1]}, index)
    fit = lz.HMM(2).fit(frame, lz.EM(restarts=1), seed=0)
    assert fit.params["means"].sel(feature="b").min() > 90
    assert fit.decode(frame).index.equals(index)
    assert fit.smooth(frame[["b", "a"]].assign(c=0)).equals(fit.smooth())
    assert fit.residuals([frame[:4], frame[4:]])[1].index.equals(index[4:])
    assert fit.forecast(steps=2)["b"].index.tolist() == list(
        pd.to_datetime(["2041-03-31", "2041-04-30"])
    )
    with pytest.raises(ValueError, match=r"\['a', 'b'\]"):
        fit.score(frame.rename(columns={"b": "c"}))


def test_filtering_never_looks_ahead(bayesian):
    data = [3, None, 9, 11]
    for fit in (COUNTS, bayesian):
        whole, tracker = fit.filter(data), fit.online()
        np.testing.assert_array_equal(fit.filter(data[:3]), whole[:3])
        np.testing.assert_allclose([tracker.update(value) for value in data], whole)


def test_a_refused_observation_leaves_the_online_filter_as_it_was():
    tracker = DICE.online()
    with pytest.raises(ValueError, match="symbol 7"):
        tracker.update(7)
    np.testing.assert_allclose(tracker.update(2), [0, 1])


def test_a_bayesian_fit_averages_over_its_draws(bayesian):
    data, points = [[1, 12, 7], [4]], list(each_draw(bayesian))
    scores = [[point.score(part) for part in data] for point in points]
    assert bayesian.score(data) == pytest.approx((logsumexp(scores, axis=0) - np.log(20)).sum())
    means = np.mean([point.forecast(data[0], steps=2)["mean"] for point in points], axis=0)
    np.testing.assert_allclose(bayesian.forecast(data[0], steps=2)["mean"], means)
    places = np.mean([stats.norm.cdf(point.residuals(data[0])) for point in points], axis=0)
    np.testing.assert_allclose(stats.norm.cdf(bayesian.residuals(data[0])), places)


def test_forecasts_are_the_predictive_distribution():
    history = [2, 9, 10]
    grid = np.exp([COUNTS.score([*history, None, n]) - COUNTS.score(history) for n in range(45)])
    row = COUNTS.forecast(history, steps=2, prob=0.8).iloc[1]
    assert row["mean"] == pytest.approx(grid @ np.arange(45))
    assert [row["lower"], row["upper"]] == grid.cumsum().searchsorted([0.1, 0.9]).tolist()

    weights, row = KNOWN.forecast_states(history).iloc[0], KNOWN.forecast(history).iloc[0]
    assert weights @ stats.norm([0, 3]).cdf(row["upper"]) == pytest.approx(0.95)
    assert DICE.forecast([2]).iloc[0].tolist() == pytest.approx([0.24, 0.28, 0.48])


@pytest.mark.parametrize("numbers", [4, 12, 2**16])
def test_forecasts_do_not_depend_on_their_batch(numbers, monkeypatch):
    parts = np.split(SERIES[:20], [1, 5, 6, 12])
    alone = [KNOWN.forecast(part, steps=7) for part in parts]
    monkeypatch.setattr(forecasts, "_BATCH_NUMBERS", numbers)
    for found, expected in zip(KNOWN.forecast(parts, steps=7), alone, strict=True):
        pd.testing.assert_frame_equal(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (lz.HMM(2, transition_prior=[[1, 1], [0, 1]]), lz.EM()),
        (lz.HMM(2, sticky=5), lz.EM(map=True)),
        (lz.GaussianMixture(2, weight_prior=[9, 1]), lz.EM(map=True)),
        (lz.HMM(2, transition_prior=0.5), lz.Gibbs()),
        (lz.HMM(2, lz.Categorical(concentration=0.5), sticky=5), lz.Gibbs()),
    ],
)
def test_the_default_engine_uses_a_prior_on_the_states(model, engine):
    model, data, _ = model.prepare([0, 1, 1, 2], None, None)
    assert model.default_engine(data) == engine


def test_residuals_are_standard_normal_under_the_model():
    residuals = KNOWN.residuals(np.asarray(KNOWN.sample(2000, seed=1).data))
    assert stats.kstest(residuals, "norm").pvalue > 0.001
    assert abs(np.corrcoef(residuals[1:], residuals[:-1])[0, 1]) < 4 / np.sqrt(2000)
    assert 25 < KNOWN.residuals([0, 30, 0], given="others")[1] < 30

    grid = np.exp([COUNTS.score([2, n, 8]) - COUNTS.score([2, None, 8]) for n in range(6)])
    found = COUNTS.residuals([2, 5, 8, None], given="others", seed=None)
    assert stats.norm.cdf(found[1]) == pytest.approx(grid.sum() - grid[5] / 2)
    assert np.isnan(found[3])


def test_pointwise_log_likelihoods_are_given_all_the_others(bayesian, works_in_arviz):
    parts, point = np.split(np.asarray(bayesian.data, float), 2), next(each_draw(bayesian))
    result = bayesian.to_arviz(log_likelihood=True, posterior_predictive=True)
    longer = bayesian.resume(draws=30)
    works_in_arviz(longer.to_arviz(log_likelihood=True, posterior_predictive=True))
    without = np.where(np.arange(12) == 4, np.nan, parts[1])
    exact = point.score(parts[1]) - point.score(without)
    assert result.log_likelihood["observations"][0, 0, 16] == pytest.approx(exact)
    assert result.posterior_predictive["observations"].shape == (2, 10, 24)
    whole = bayesian.to_arviz(log_likelihood="sequence").log_likelihood["observations"]
    assert whole[0, 0].values == pytest.approx([point.score(part) for part in parts])


def test_loo_prefers_the_model_that_made_the_data():
    engine, scores = lz.Gibbs(draws=600, warmup=20, chains=2), []
    for model in (lz.HMM(2), lz.GaussianMixture(2)):
        result = model.fit(np.append(SERIES, np.nan), engine, seed=0).to_arviz(log_likelihood=True)
        assert result.log_likelihood["observations"].shape == (2, 600, 206)
        loo = arviz().loo(result)
        scores.append(loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo)
    assert scores[0] > scores[1] + 20


@pytest.mark.parametrize("engine", [lz.EM(restarts=1), lz.Gibbs(draws=10, warmup=2, chains=2)])
def test_a_saved_fit_is_the_same_fit(case, engine, tmp_path):
    fit = case[0].fit(case[1], engine, seed=0)
    fit.save(tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    assert (loaded.model, repr(loaded), loaded.score()) == (fit.model, repr(fit), fit.score())
    assert loaded.data.same_as(fit.data)
    assert loaded.params.equals(fit.params)
    assert loaded.to_arviz(posterior_predictive=True).observed_data["observations"].size


def test_given_parameters_can_be_saved(tmp_path):
    DICE.save(tmp_path / "fit.nc")
    assert lz.load(tmp_path / "fit.nc").score([0, 2]) == DICE.score([0, 2])


def test_a_mixture_predicts_by_bayes_rule():
    fit = lz.GaussianMixture(2).with_params(weights=[0.3, 0.7], means=[0, 3], covariances=[1, 4])
    rows = pd.Series([-1.0, 1.0, 5.0], ["x", "y", "z"])
    joint = [0.3, 0.7] * stats.norm([0, 3], [1, 2]).pdf(rows.values[:, None])
    np.testing.assert_allclose(fit.predict_proba(rows), joint / joint.sum(axis=1, keepdims=True))
    assert fit.predict(rows).to_dict() == {"x": 0, "y": 1, "z": 1}
    assert fit.score(rows) == pytest.approx(np.log(joint.sum(axis=1)).sum())


def test_scoring_takes_no_table_of_steps_by_states():
    size = 9
    fit = lz.HMM(size).with_params(
        initial=np.full(size, 1 / size),
        transition=np.full((size, size), 1 / size),
        means=range(size),
        covariances=1,
    )
    data = np.random.default_rng(0).normal(size=500_000)
    fit.score(data[:20_000])
    tracemalloc.start()
    fit.score(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes


@dataclasses.dataclass(frozen=True, kw_only=True)
class Waiting(lz.Emission):
    variables = {"scales": ("state", "feature")}  # noqa: RUF012

    def distribution(self, params):
        return stats.expon(scale=params["scales"])

    def estimate(self, values, weights, params):
        return {"scales": weights @ values / weights.sum(axis=1, keepdims=True)}


def test_a_small_class_adds_an_emission_family(tmp_path):
    model = lz.HMM(2, Waiting())
    simulation = model.with_params(**CHAIN, scales=[30, 1]).sample(1000, seed=0)
    fit = model.fit(simulation.data, lz.EM(restarts=2), seed=0)
    assert fit.params["scales"].values == pytest.approx([1, 30], rel=0.2)
    assert lz.recover(fit, simulation).verdict == "recovered"
    fit.save(tmp_path / "fit.nc")
    assert lz.load(tmp_path / "fit.nc").forecast(steps=2).equals(fit.forecast(steps=2))
    with pytest.raises(ValueError, match=r"fitted by EM\(\), not by Gibbs"):
        model.fit(simulation.data, lz.Gibbs())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: DICE.score([0, 7]), "symbol 7 "),
        (lambda: DICE.decode([0, -1]), "symbol -1 "),
        (lambda: DICE.score([0.5]), "symbol 0.5 "),
        (lambda: lz.HMM(2, lz.Categorical(symbols=3)).fit([0, 7]), "symbol 7 "),
        (lambda: lz.HMM(2, "categorical").fit([0.5, 1]), "whole numbers"),
        (lambda: COUNTS.score([1.5]), "whole numbers from 0 up, not 1.5"),
        (lambda: COUNTS.score([-2]), "not -2"),
        (lambda: KNOWN.score([np.inf]), "too large"),
        (lambda: KNOWN.score(["1", "b"]), "'b'.*categorical"),
        (lambda: KNOWN.score(np.zeros((4, 2))), "1 column"),
        (lambda: KNOWN.score([[1], []]), "sequence 1 is empty"),
        (lambda: KNOWN.score(), "no data of its own"),
        (lambda: KNOWN.forecast([1], steps=0), "steps"),
        (lambda: DICE.decode([0, 2], y=[0, 0]), "impossible.*step 1 of sequence 0"),
        (lambda: lz.HMM(2).fit([None, np.nan]), "every observation is missing"),
        (lambda: lz.HMM(2).fit("flow.csv"), "read_sequences"),
        (lambda: lz.HMM(2).fit([1, 2], y=[0]), "same lengths"),
        (lambda: lz.HMM(2).fit([1, 2, 3], y=list("abc")), "3 known states"),
        (lambda: lz.HMM(2).fit([1, 2], init={"mean": [0, 1]}), "'means'"),
        (lambda: lz.HMM(2).fit([1, 2], lz.Direct()), r"Gibbs\(\), NUTS\(\), VI\(\), EM\(\)"),
        (lambda: lz.HMM(2, "normal"), "'gaussian'"),
        (lambda: lz.HMM(2, transition_prior=[[1, 1], [0, 0]]), "every entry of a row"),
        (lambda: lz.HMM(2, transition_prior=np.eye(2), stationary=True), "closed classes"),
        (lambda: lz.HMM(2, transition_prior=0.5).fit([1, 2], lz.EM(map=True)), "no maximum"),
        (lambda: lz.HMM(2).with_params(**CHAIN, means=[0, 1]), "covariances"),
        (lambda: lz.HMM(2).with_params(**CHAIN, means=[0, 1], covariances=[1, 0]), "positive"),
        (
            lambda: lz.HMM(2, "poisson").with_params(**CHAIN | {"initial": [1, 1]}, rates=1),
            "sum to 1",
        ),
        (lambda: lz.HMM(1000).fit(np.zeros(10**6)), "at most"),
        (lambda: lz.LDA(2).fit([[0]], y=[1]), "neither"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_given_parameters_are_matched_by_label():
    means = pd.Series({"wet": 10.0, "dry": 0.0})
    fit = lz.HMM(2, states=["dry", "wet"]).with_params(**CHAIN, means=means, covariances=1)
    assert fit.decode([0, 10]).tolist() == ["dry", "wet"]

    rolls = [1, 2, 2, 6, 5, 6, 1]
    dice = lz.HMM(2, "categorical").fit(rolls, lz.EM(restarts=1, map=True), seed=0)
    assert lz.HMM(2, "categorical").with_params(**dice.params).score(rolls) == pytest.approx(
        dice.score()
    )
    frame = pd.DataFrame({"a": SERIES, "b": 100 + SERIES[::-1]})
    mixture = lz.GaussianMixture(1).fit(frame)
    again = lz.GaussianMixture(1).with_params(**mixture.params)
    assert again.score(frame[["b", "a"]]) == pytest.approx(mixture.score())
    chain = lz.MarkovChain().fit(rolls, lz.EM())
    assert lz.MarkovChain().with_params(**chain.params).score(rolls) == pytest.approx(chain.score())


def test_an_unknown_word_leaves_the_known_ones_their_tags():
    tagger = lz.HMM(3, "categorical").fit(["the", "dog", "runs"], y=["D", "N", "V"])
    assert tagger.decode(["the", "cat", "runs"]).tolist() == ["D", "N", "V"]
    with pytest.raises(ValueError, match="'cat'"):
        tagger.score(["the", "cat", "runs"])


def test_float32_counts_are_scored_in_float64():
    fit, counts = lz.HMM(2, "poisson").with_params(**CHAIN, rates=[1e5, 2e5]), [100_123, 199_000]
    assert fit.score(np.float32(counts)) == fit.score(counts)


def test_one_state_decodes():
    known = lz.HMM(1, "poisson").with_params(initial=[1], transition=[[1]], rates=[2])
    assert known.decode([1, 5, 0]).tolist() == [0, 0, 0]


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # inside ArviZ
@pytest.mark.parametrize("model", [lz.GaussianMixture(2), lz.HMM(2)], ids=repr)
def test_the_groups_of_several_features_line_up(model):
    data = np.column_stack([SERIES[:40], SERIES[:40] + SERIES[40:80]])
    fit, az = model.fit(data, lz.Gibbs(draws=50, warmup=10, chains=2), seed=0), arviz()
    result = fit.to_arviz(log_likelihood=True, posterior_predictive=True)
    without, point = data.copy(), next(each_draw(fit))
    without[7, 1] = np.nan
    exact = point.score(data) - point.score(without)
    assert result.log_likelihood["observations"][0, 0, 7, 1] == pytest.approx(exact)
    is_old = az.__version__.startswith("0.")
    places = az.loo_pit(result, y="observations") if is_old else az.loo_pit(result)["observations"]
    assert places.shape == (40, 2)
    assert abs(places.mean() - 0.5) < 4 / np.sqrt(12 * 40)
    assert fit.to_arviz(log_likelihood=True).log_likelihood["observations"].shape == (2, 50, 40)
