"""Published figures for HMMs, Markov chains and mixtures, under default settings."""

import numpy as np
import pandas as pd
import pytest

import latentzoo as lz


@pytest.fixture(scope="module")
def quakes(real_data):
    return pd.read_csv(real_data / "sequences/earthquakes.csv", index_col="year")["count"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("loss", "rates"), [(341.87870, [15.421, 26.018]), (328.52748, [13.134, 19.713, 29.710])]
)
def test_earthquakes_from_any_seed(quakes, loss, rates, seed):
    fit = lz.HMM(len(rates), "poisson").fit(quakes, seed=seed)
    assert fit.score(quakes) == pytest.approx(-loss, abs=1e-5)
    assert fit.params["rates"].values == pytest.approx(rates, abs=1e-3)


@pytest.mark.parametrize(("size", "loss"), [(2, 342.31827), (3, 329.46028)])
def test_earthquakes_with_a_stationary_start(quakes, size, loss):
    fit = lz.HMM(size, "poisson", stationary=True).fit(quakes, seed=0)
    assert fit.log_likelihood == pytest.approx(-loss, abs=1e-5)
    assert fit.aic == pytest.approx(2 * loss + 2 * size**2, abs=1e-4)
    assert fit.bic == pytest.approx(2 * loss + np.log(107) * size**2, abs=1e-4)


def test_earthquakes_iteration_by_iteration(quakes):
    init = {"rates": [10, 30], "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.1, 0.9]]}
    fit = lz.HMM(2, "poisson").fit(quakes, lz.EM(max_iterations=2), init=init)
    assert fit.history == pytest.approx([-413.27542, -343.76023, -343.13618], abs=1e-5)
    assert (fit.ended, fit.converged) == ("ran out of iterations", False)


def test_eisners_ice_creams(real_data):
    diary = pd.read_csv(real_data / "sequences/ice_cream.csv")
    rows = pd.read_csv(real_data / "sequences/ice_cream_em.csv")
    model = lz.HMM(2, lz.Categorical(symbols=[1, 2, 3]), stop=True, states=["C", "H"])

    def params(row):
        def table(outcomes):
            return np.array([[row[f"p_{x}_given_{state}"] for x in outcomes] for state in "CH"])

        return {
            "initial": np.array([row["p_C_given_START"], row["p_H_given_START"]]),
            "transition": table("CH"),
            "stop": table(["STOP"])[:, 0],
            "symbol_probs": table("123"),
        }

    start, days = model.with_params(**params(rows.iloc[0])), diary["ice_creams"]
    np.testing.assert_allclose(start.smooth(days)["H"], diary["p_hot_iteration0"], rtol=1e-10)
    for _, row in rows.iterrows():
        engine = lz.EM(max_iterations=int(row["iteration"]), tolerance=0)
        fit = model.fit(days, engine, init=start)
        if pd.notna(row["p_data"]):  # the last row has none
            assert np.exp(fit.score(days)) == pytest.approx(row["p_data"], rel=1e-9, abs=0)
        for name, value in params(row).items():
            np.testing.assert_allclose(fit.params[name], value, rtol=1e-8)


def test_the_nile_drops_once(real_data):
    flow = lz.read_sequences(real_data / "sequences/nile.csv", time_column="year")
    fit = lz.HMM(2, "gaussian").fit(flow, seed=0)
    assert fit.log_likelihood == pytest.approx(-629.8045, abs=1e-4)
    states = fit.decode(flow)
    assert states.index[states == 0].tolist() == list(range(1899, 1971))


def test_lambda_phage(real_data):
    genome = "".join((real_data / "sequences/lambda.fa").read_text().split("\n")[1:])
    assert lz.HMM(2, "categorical").fit(genome, seed=0).score() == pytest.approx(
        -66678.0713, abs=1e-4
    )


def test_rain_on_alofi(real_data):
    fit = lz.MarkovChain().fit(lz.read_sequences(real_data / "sequences/rain.csv", "rain"), lz.EM())
    row = fit.params["transition"].sel(state="0").values
    assert row == pytest.approx([0.6605839, 0.2299270, 0.1094891], abs=1e-7)
    assert fit.stationary().values == pytest.approx([0.5008871, 0.2693656, 0.2297473], abs=1e-7)


def test_old_faithful(real_data):
    waiting = lz.read_table(real_data / "tables/faithful.csv", "waiting")
    fit = lz.GaussianMixture(2, covariance="tied").fit(waiting, seed=0)
    assert fit.log_likelihood == pytest.approx(-1034.002, abs=1e-3)
    assert fit.params["means"].values == pytest.approx([54.614, 80.090], abs=1e-3)
