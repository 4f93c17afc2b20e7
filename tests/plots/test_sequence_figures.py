import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.colors import to_hex

import latentzoo as lz
from latentzoo.plots.colours import colour

MOVES = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.3, 0.7]]}
COUNTS = pd.Series([2, 1, 3, 14, None, 17, 2, 9], pd.date_range("2020", periods=8), name="$n$")


@pytest.fixture(scope="module")
def fit():
    return lz.HMM(2, emission="poisson", states=["_calm", "$busy$"]).with_params(
        **MOVES, rates=[2, 15]
    )


def test_states_and_forecast_are_the_fits(fit, readable):
    figure = fit.plot_states([COUNTS[:3], COUNTS], sequence=1, steps=3, prob=0.8)
    assert {"_calm", "$busy$"} <= set(readable(figure))
    upper, lower = figure.axes
    path, ahead = fit.decode(COUNTS), fit.forecast(COUNTS, steps=3, prob=0.8)
    lines = {to_hex(line.get_color()): line.get_xydata() for line in upper.lines[:-1]}
    for number, name in enumerate(fit.model.states):
        own = COUNTS[path == name]
        np.testing.assert_allclose(lines[colour(number)].T, [dates.date2num(own.index), own])
    np.testing.assert_allclose(lines["#222222"].T, [dates.date2num(ahead.index), ahead["mean"]])
    assert set(upper.collections[0].get_paths()[0].vertices[:, 1]) == {
        *ahead["lower"],
        *ahead["upper"],
    }

    first = pd.concat([fit.smooth(COUNTS), fit.forecast_states(COUNTS, steps=3)])["_calm"]
    area = lower.collections[0]
    assert to_hex(area.get_facecolor()[0]) == colour(0)
    for day, share in zip(dates.date2num(first.index), first, strict=True):
        assert not area.get_paths()[0].contains_point((day, share + 1e-6))
        assert share < 1e-6 or area.get_paths()[0].contains_point((day, share - 1e-6))


def test_a_long_sequence_of_symbols_is_averaged(readable):
    probs = pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], columns=["a", "b"])
    fit = lz.HMM(2, emission="categorical").with_params(**MOVES, symbol_probs=probs)
    symbols = list("aab" * 600)
    readable(figure := fit.plot_states(symbols, steps=40))
    past, future = (mesh.get_array() for mesh in figure.axes[0].collections)
    np.testing.assert_allclose(past, np.tile([[2 / 3], [1 / 3]], 600))
    np.testing.assert_allclose(future.T, fit.forecast(symbols, steps=40))


def test_transitions_are_the_fits(fit, readable):
    figure = fit.plot_transitions()
    assert {"0.90", "0.30", "$busy$"} <= set(readable(figure))
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), MOVES["transition"])

    chain = lz.MarkovChain(2).fit(list("abcabbacca"))
    readable(figure := chain.plot_transitions(states=["c", "a"]))
    rows = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    assert rows == ["^ a", "^ c", "a a", "a c", "c a", "c c"]
    expected = chain.transition_matrix().loc[rows, ["c", "a"]]
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.plot_states(), "no data of its own"),
        (lambda fit: fit.plot_states(COUNTS, sequence=1), "sequence"),
        (lambda fit: fit.plot_states(COUNTS, steps=-1), "steps"),
        (lambda fit: fit.plot_transitions(states=["idle"]), "some of the model's"),
        (lambda _: lz.MarkovChain().fit(range(120)).plot_transitions(), "choose some states"),
    ],
)
def test_bad_arguments_are_refused(fit, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(fit)


def test_both_counts_of_states_have_one_readable_scale(readable):
    model = lz.HDPHMM(4, "poisson")
    figure = model.fit(COUNTS, lz.Gibbs(draws=20, warmup=20, chains=1), seed=0).plot_num_states()
    assert {"Occupied states", "20%", "40%"} <= set(readable(figure))
    assert figure.axes[0].get_ylim() == figure.axes[1].get_ylim()
