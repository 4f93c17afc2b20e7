from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.plots.colours import colour
from latentzoo.validation.report import ShortReport

TAG = "<script>&"
TAGS = {
    "div",
    "b",
    "p",
    "span",
    "details",
    "summary",
    "pre",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
}
MOVES = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.3, 0.7]]}


def shown(value):
    """Return a display's text, which must be well formed and hold only our own tags."""
    root = ElementTree.fromstring(value._repr_html_().replace("&nbsp;", " "))
    assert {node.tag for node in root.iter()} <= TAGS
    assert "mathjax_ignore" in root.get("class")
    return " ".join(root.itertext())


@pytest.mark.parametrize(
    "make",
    [
        lambda: lz.Corpus.from_tokens([[TAG], []], ids=[TAG, "b"], metadata={TAG: [TAG, None]}),
        lambda: lz.Corpus.from_texts([f"{TAG} cats"], metadata={"tokens": [1]}),
        lambda: lz.Sequences.of([TAG, None, "a"]).with_states([TAG, None, "b"]),
        lambda: lz.Table.of(pd.DataFrame({TAG: [1.5, 2]}, [TAG, "b"])),
        lambda: lz.Examples.of([{TAG: 1}, {"b": 1}]).labelled([TAG, "b"], None),
        lambda: lz.HMM(2, states=[TAG, "b"]),
        lambda: lz.HMM(2, states=[TAG, "b"]).with_params(**MOVES, means=[0, 1], covariances=[1, 1]),
        lambda: lz.MarkovChain(states=[TAG, "b"]).simulate(5, seed=0),
        lambda: lz.MarkovChain().fit([TAG, "b", TAG]),
        lambda: lz.LSA(1).fit([[TAG, "b"], [TAG]]),
        lambda: lz.MaxEnt().fit([{TAG: 1}, {"b": 1}], y=[TAG, "b"]),
        lambda: ShortReport(TAG, TAG, pd.DataFrame({TAG: [TAG]}, [TAG])),
    ],
)
def test_users_words_stay_text(make):
    assert TAG in shown(make())


@given(st.text("<>&;#{}/\"'$a한", min_size=1, max_size=30))
def test_any_word_is_shown_as_it_is(word):
    assert word in shown(lz.Corpus.from_tokens([[word]]))


def test_a_fit_shows_its_advice_and_topics(dated_fit):
    text = shown(dated_fit)
    assert " ".join(repr(dated_fit).split("draws\n", 1)[1].split()) in text
    assert dated_fit.topics(1)["words"][1] in text
    assert f"{dated_fit.params['topic_weights'].values[1].round(3):.4g}" in text
    assert colour(1) in dated_fit._repr_html_()


def test_a_model_shows_its_story_and_engines():
    text = shown(lz.LDA(3))
    assert "Gibbs, NUTS, VI" in text
    assert "~ Dirichlet" in text
    assert "Parameters" not in text


def test_a_long_table_is_cut_and_says_so():
    assert "The first 5 of 3,000 rows." in shown(lz.Corpus.from_tokens([["a"]] * 3000))
