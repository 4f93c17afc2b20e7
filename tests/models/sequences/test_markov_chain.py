import collections
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.inference.results.diagnostics import ess
from latentzoo.models.sequences.markov import model as markov

SEQUENCES = st.lists(
    st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=9), min_size=1, max_size=3
)


def moves(sequence, order):
    for t, state in enumerate(sequence):
        if state is not None and None not in (context := tuple(sequence[max(0, t - order) : t])):
            yield context, state


@given(train=SEQUENCES, test=SEQUENCES, order=st.sampled_from([0, 1, 2, 3, 40]))
def test_the_score_is_polyas_urn_at_any_order(train, test, order):
    train, exact = [["a"], *train], 0
    for sequence in test:
        counts = collections.Counter(move for one in train for move in moves(one, order))
        for context, state in moves(sequence, order):
            total = sum(counts[context, other] for other in "abc")
            exact += np.log((counts[context, state] + 0.5) / (total + 1.5))
            counts[context, state] += 1
    fit = lz.MarkovChain(order, states="abc", concentration=0.5).fit(train, lz.Direct(draws=2))
    assert fit.score(test) == pytest.approx(exact)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_gap_is_never_a_state(gap):
    fit = lz.MarkovChain().fit(["a", "b", gap, "a"], lz.EM())
    assert fit.transition_matrix().to_dict("index") == {
        "a": {"a": 0, "b": 1},
        "b": {"a": 0.5, "b": 0.5},
    }


def test_journeys_that_all_end_in_one_state():
    fit = lz.MarkovChain().fit([["home", "cart", "paid"], ["home", "paid"]], lz.EM())
    np.testing.assert_allclose(fit.params["transition"].sum("next_state"), 1)
    assert fit.probability(["home", "paid"]) == pytest.approx(0.5)
    assert fit.probability("home") == 1
    assert fit.cross_entropy(["home", "paid"]) == pytest.approx(0.5)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_looking_ahead_sums_over_the_states_between(order):
    model, simulation = lz.MarkovChain(order).checking_case(0)
    fit = model.with_params(**simulation.params)
    paths = list(itertools.product(range(3), repeat=2))
    exact = [
        sum(fit.probability([2, 1, *path, end]) for path in paths) / fit.probability([2, 1])
        for end in range(3)
    ]
    np.testing.assert_allclose(fit.forecast([2, 1], steps=3).iloc[-1], exact)
    np.testing.assert_allclose(fit.transition_matrix(3).loc["2 1" if order == 2 else 1], exact)
    np.testing.assert_allclose(fit.transition_matrix(10**9).iloc[0], fit.stationary())
    drawn = np.asarray(fit.sample(3, num_sequences=4000, after=[2, 1], seed=0).data)[2::3]
    assert (abs(np.bincount(drawn) / 4000 - exact) < 4 * np.sqrt(np.array(exact) / 4000)).all()


def test_n_steps_carry_the_uncertainty():
    fit = lz.MarkovChain().fit(["a", "b"], seed=0)
    # The rows are Dirichlet(1, 2) and Dirichlet(1, 1): E[p ** 2] = 1/6, not 1/9.
    assert fit.transition_matrix(2).loc["a", "a"] == pytest.approx(
        1 / 6 + 1 / 3, abs=4 * 0.2 / 1000**0.5
    )
    assert fit.params["transition"].sel(state="a").values == pytest.approx([1 / 3, 2 / 3])


def test_periodic_and_reducible_chains_get_clear_answers():
    cycle = lz.MarkovChain().with_params(transition=np.roll(np.eye(3), 1, axis=1)).stationary()
    assert (cycle.tolist(), cycle.attrs["period"]) == (pytest.approx([1 / 3] * 3), 3)
    rows = [[1, 0, 0, 0], [0.2, 0.3, 0.5, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    fit = lz.MarkovChain(states="wxyz").with_params(transition=rows)
    with pytest.raises(ValueError, match=r"2 closed classes \(\['w'\]; \['y', 'z'\]\)"):
        fit.stationary()
    classes = fit.closed_classes()
    assert classes["period"].tolist() == [1, 2]
    assert classes["stationary"][1].tolist() == pytest.approx([0, 0, 0.5, 0.5])


@pytest.mark.parametrize("engine", [lz.Direct(draws=1), lz.EM()])
def test_a_sparse_chain_gives_the_dense_answers(engine, monkeypatch):
    data = np.random.default_rng(0).zipf(1.5, 300) % 40

    def answers():
        fit = lz.MarkovChain().fit(data, engine, seed=0)
        results = (
            fit.score(data[::-1]),
            fit.stationary(),
            fit.forecast(1, steps=3),
            fit.sample(9, seed=0).data,
        )
        return "transition" in fit.params, np.concatenate([np.ravel(x) for x in results])

    dense = answers()
    monkeypatch.setattr(markov, "MAX_DENSE", 10)
    monkeypatch.setattr("latentzoo.models.sequences.markov.rows._MOST_DENSE", 10)
    sparse = answers()
    assert (dense[0], sparse[0]) == (True, False)
    np.testing.assert_allclose(sparse[1], dense[1], atol=1e-10)


def test_a_word_bigram_model(tmp_path):
    words = [f"w{n}" for n in np.random.default_rng(0).zipf(1.1, 200_000) % 60_000]
    fit = lz.MarkovChain().fit(words, lz.Direct(draws=3), seed=0)
    assert len(fit.model.states) > 40_000
    assert fit.stationary().idxmax() == fit.forecast("w1").iloc[0].idxmax() == "w1"
    fit.save(tmp_path / "words.nc")
    loaded = lz.load(tmp_path / "words.nc")
    assert loaded.cross_entropy(["w1", "w2", "new"], skip_unknown=True) == fit.cross_entropy(
        ["w1", "w2"]
    )
    with pytest.raises(ValueError, match="'new' is not one of"):
        fit.score(["w1", "new"])
    with pytest.raises(ValueError, match="probabilities"):
        fit.transition_matrix()


def test_a_long_cycle_has_its_stationary_distribution():
    shares = lz.MarkovChain().fit([*range(3000), 0, 1500], lz.EM()).stationary()
    assert shares[0] == pytest.approx(2 * shares[1]) == shares[2000]


@pytest.mark.parametrize("backend", ["numpyro", "pymc"])
def test_nuts_agrees_with_the_closed_form(backend):
    model, simulation = lz.MarkovChain().checking_case(0)
    exact = model.fit(simulation.data, lz.Direct(draws=20_000), seed=0)
    nuts = model.fit(
        simulation.data, lz.NUTS(backend=backend, draws=500, warmup=200, chains=2), seed=1
    )
    assert lz.compare(exact, nuts, level=0.01 / 2).verdict == "agree"  # 1% over both back ends
    assert lz.recover(exact, simulation).verdict == "recovered"
    draws = nuts.to_arviz().posterior
    moves = draws["transition"].values
    each = draws["initial"].values[..., 0] * moves[..., 0, 1] * moves[..., 1, 1]
    assert nuts.probability([0, 1, 1]) == pytest.approx(each.mean())
    error = each.std() / np.sqrt(ess(each[..., None])[0])
    assert abs(each.mean() - exact.probability([0, 1, 1])) < 4 * error


def test_pointwise_log_likelihoods_are_given_all_the_others(works_in_arviz):
    data = [[0, 1, 1, 2, 0], [2, 1]]
    fit = lz.MarkovChain(2).fit(data, lz.Direct(draws=2), seed=0)
    groups = {"log_likelihood": True, "posterior_predictive": True}
    result = fit.to_arviz(**groups)
    works_in_arviz(lz.MarkovChain().fit([*"abcab"] * 6, seed=0).to_arviz(**groups, max_draws=60))
    point = fit.model.with_params(
        **{name: result.posterior[name].values[0, 1] for name in fit.params}
    )
    for t, state in enumerate(data[0]):
        odds = [point.probability([*data[0][:t], other, *data[0][t + 1 :]]) for other in range(3)]
        assert result.log_likelihood["observations"][0, 1, t] == pytest.approx(
            np.log(odds[state] / sum(odds))
        )
    whole = fit.to_arviz(log_likelihood="sequence").log_likelihood["observations"]
    assert whole[0, 1].values == pytest.approx(list(map(point.score, data)))


def test_bic_finds_the_order():
    data = lz.MarkovChain(2).simulate(3000, num_states=3, seed=0).data
    assert np.argmin([lz.MarkovChain(order).fit(data, lz.EM()).bic for order in range(5)]) == 2
