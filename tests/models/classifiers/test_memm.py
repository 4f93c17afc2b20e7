import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

import latentzoo as lz
from latentzoo.models.classifiers.shared.words import word_features

BOTH = pytest.mark.parametrize("normalise", ["step", "sequence"])


def word(tokens, position):
    return [tokens[position]]


def paths_of(fit, tokens):
    """Return every path of labels, and its probability, from the definition."""
    params = fit.params
    scores = params["coef"].sel(feature=tokens).values + params["intercept"].values
    rows = np.vstack([params["transition"], params["initial"]])
    logits = scores[:, None] + rows
    logits = log_softmax(logits, axis=2) if fit.model.normalise == "step" else logits
    paths = np.array(list(itertools.product(range(3), repeat=len(tokens))))
    before = np.column_stack([np.full(len(paths), 3), paths[:, :-1]])
    return paths, softmax(logits[np.arange(len(tokens)), before, paths].sum(axis=1))


@BOTH
def test_the_verbs_match_enumeration(normalise):
    model, simulation = lz.MEMM(normalise=normalise).checking_case(0)
    fit, sentences = model.fit(simulation.data), [["w0", "w2", "w1", "w1"], ["w1"], ["w2", "w0"]]
    best, shares, total = fit.predict(sentences), fit.predict_proba(sentences), 0
    for tokens, path, marginals in zip(sentences, best, shares, strict=True):
        paths, odds = paths_of(fit, tokens)
        assert path.tolist() == paths[odds.argmax()].tolist()
        np.testing.assert_allclose(marginals, np.tensordot(odds, np.eye(3)[paths], 1))
        total += np.log(odds.max())
    assert fit.score(sentences, best) == pytest.approx(total)
    standard = [fit.params[name].values for name in model.variables]
    assert fit.history[-1] == pytest.approx(fit.score() - sum((x**2).sum() for x in standard) / 2)


def test_label_bias_misleads_only_the_memm():
    # "r" leads to "rib" three times in four. Only the next letter tells, and after it the MEMM
    # cannot take back what it gave to the wrong branch.
    words = [list("rib")] * 30 + [list("rob")] * 10
    tags = [["r1", "i", "b"]] * 30 + [["r2", "o", "b"]] * 10
    local, whole = (
        lz.MEMM(normalise=way, features=word, default_features=False).fit(words, y=tags)
        for way in ("step", "sequence")
    )
    assert local.predict(list("rob")).tolist()[0] == "r1"
    assert whole.predict(list("rob")).tolist() == ["r2", "o", "b"]
    assert lz.HMM(5, "categorical").fit(words, y=tags).decode(list("rob")).tolist() == [
        "r2",
        "o",
        "b",
    ]


@given(
    st.lists(
        st.lists(st.sampled_from(["The", "a", "1,5", "서울"]), min_size=1, max_size=5),
        min_size=1,
        max_size=4,
    )
)
def test_default_features_stay_within_their_sentence(sentences):
    data = lz.Sequences.of(sentences)
    examples = word_features(data.symbols, data.values[:, 0], data.offsets, 1)
    rows = iter(examples.matrix.toarray())
    for tokens in sentences:
        padded = ["", "", *map(str.casefold, tokens), "", ""]
        for t, token in enumerate(tokens):
            names = set(itertools.compress(examples.features, next(rows)))
            neighbours = {f"word[{n:+}]={padded[t + 2 + n]}" for n in (-2, -1, 1, 2)}
            assert {name for name in names if name.startswith("word[")} == neighbours
            assert {f"form={token}", f"suffix2={token[-2:].casefold()}"} <= names


def test_a_feature_function_is_not_saved_but_asked_for_again(tmp_path):
    def length(tokens, position):
        return {"length": len(tokens[position]), "last": str(position == len(tokens) - 1)}

    fit = lz.MEMM(features=length).fit(
        [["the", "dog", "runs"], ["a", "cat"]], y=[list("DNV"), list("DN")]
    )
    fit.save(tmp_path / "fit.nc")
    loaded, new = lz.load(tmp_path / "fit.nc"), ["a", "zebra", "naps"]
    assert {"length", "last=True", "word=dog"} <= set(loaded.params["feature"].values)
    with pytest.raises(ValueError, match="with_features"):
        loaded.predict(new)
    np.testing.assert_array_equal(
        loaded.with_features(length).predict_proba(new), fit.predict_proba(new)
    )


def test_a_missing_label_is_refused():
    with pytest.raises(ValueError, match="every token"):
        lz.MEMM().fit([["a", "b"]], y=[["x", None]])
    with pytest.raises(ValueError, match="split each text"):
        lz.MEMM().fit(["a b", "c d"], y=["x", "y"])


def test_the_taggers_closed_form_agrees_with_gibbs():
    words, tags = [list("abca"), list("bb")], [list("XYYX"), list("YX")]
    model = lz.HMM(2, lz.Categorical(concentration=0.5), stop=True, sticky=1)
    direct, gibbs = (
        model.fit(words, engine, y=tags, seed=0) for engine in (None, lz.Gibbs(warmup=5, chains=2))
    )
    assert (type(direct.engine), lz.compare(direct, gibbs).verdict) == (lz.Direct, "agree")


def test_the_hmm_tagger_is_smoothed_and_reads_endings():
    words = [["walking"], ["talking"], ["quickly"], ["slowly"], ["slowly"], ["Ann"]]
    fit = lz.HMM(3, "categorical").fit(words, y=[["V"], ["V"], ["A"], ["A"], ["A"], ["N"]])
    assert (fit.params["symbol_probs"] > 0).all()
    assert fit.decode(["singing", "badly", "Bob"]).tolist() == ["V", "A", "N"]


@pytest.fixture(scope="module")
def treebank(real_data):
    folder = real_data / "sequences/ud_english_ewt"
    return [lz.read_tagged(folder / f"en_ewt-ud-{part}.conllu.xz") for part in ("train", "test")]


@pytest.mark.parametrize(
    ("model", "least"),
    [(lz.HMM(17, "categorical"), 0.905), (lz.MEMM(), 0.935), (lz.MEMM(normalise="sequence"), 0.94)],
    ids=["hmm", "memm", "crf"],
)
@pytest.mark.slow
def test_english_web_treebank(treebank, model, least):
    train, test = treebank
    fit = model.fit(train, seed=0)
    tags = np.concatenate(fit.decode(test) if isinstance(model, lz.HMM) else fit.predict(test))
    assert np.mean(tags == np.array(test.state_names)[test.states]) >= least
