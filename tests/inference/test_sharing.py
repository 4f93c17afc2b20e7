import numpy as np
import pandas as pd
import pytest
import xarray as xr

import latentzoo as lz

NUM_DOCS, NUM_STEPS = 37, 41  # sizes that nothing else has
WORDS, TAGS = [["the", "dog", "runs"], ["a", "cat", "naps"]] * 2, [["D", "N", "V"]] * 4
SHORT = lz.Gibbs(draws=20, warmup=20, chains=2)


def shared(fit, tmp_path, *sizes):
    """Save without data, and check that nothing in the file is secret or has one of these sizes."""
    fit.save(tmp_path / "shared.nc", data=False)
    with xr.open_datatree(tmp_path / "shared.nc") as tree:
        for node in tree.subtree:
            assert not set(node.sizes.values()) & set(sizes), node.path
            assert "secret" not in str(node.to_dataset().to_dict()).lower(), node.path
    return lz.load(tmp_path / "shared.nc")


@pytest.fixture(scope="module")
def corpus(texts):
    ids = [f"secret {n}" for n in range(NUM_DOCS + 1)]
    whole = lz.Corpus.from_texts([*texts[:NUM_DOCS], "zebras"], ids=ids, metadata={"Secret": ids})
    return whole.take(slice(NUM_DOCS))


@pytest.mark.parametrize(
    ("model", "engine"),
    [(lz.LDA(2), SHORT), (lz.PLSA(2), None), (lz.Unigram(), None), (lz.LSA(2), None)],
    ids=["LDA", "PLSA", "Unigram", "LSA"],
)
def test_a_topic_model_needs_no_documents(model, engine, corpus, tmp_path):
    fit, new = model.fit(corpus, engine, seed=0), ["Cats chase zebras and bonds", "Banks nap"]
    bare = shared(fit, tmp_path, NUM_DOCS, corpus.num_tokens)
    pd.testing.assert_frame_equal(bare.top_words(), fit.top_words())
    assert bare.documents(new).equals(fit.documents(new))
    assert bare.documents(new)["num_unknown"].tolist() == [1, 0]
    assert bare.coherence(new).equals(fit.coherence(new))
    assert set(fit.params) - set(bare.params) == {"doc_topic"}
    assert "left out" in repr(bare)
    assert "left out" in bare._repr_html_()
    if not isinstance(model, lz.LSA):
        assert bare.perplexity(new) == fit.perplexity(new)
        assert bare.similar(word="cats").equals(fit.similar(word="cats"))
    for verb in (
        lambda: bare.top_documents(0),
        lambda: bare.similar("cats"),
        lambda: bare.tidy("doc_topic"),
        lambda: bare.draws.get(["doc_topic"]),
        bare.documents,
        bare.coherence,
        bare.resume,
    ):
        with pytest.raises(ValueError, match="needs the training data"):
            verb()


def test_intervals_of_any_mass_are_kept_for_a_hundred_words():
    fit = lz.Unigram(eta=1).fit(lz.Corpus.from_tokens([list(range(120)) * 5]), seed=0)
    exact, kept = (one.top_words(120, prob=0.83) for one in (fit, fit.without_data()))
    # Both estimate quantiles of Beta(6, 714) from 2,000 draws, each to within about 0.00018.
    for end in ("lower", "upper"):
        np.testing.assert_allclose(kept[end][:100], exact[end][:100], atol=4.5 * 0.00026)
        assert kept[end][100:].isna().all()


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (lz.HMM(2, "poisson"), SHORT),
        (lz.GaussianMixture(2), lz.EM(restarts=1)),
        (lz.MarkovChain(), None),
        (lz.MarkovChain(9), lz.Direct(draws=2)),
    ],
    ids=["HMM", "mixture", "chain", "sparse chain"],
)
def test_a_sequence_model_needs_no_observations(model, engine, tmp_path):
    values = np.resize([1, 2, 1, 9, 8, 9, 9, 3], NUM_STEPS)
    fit = model.fit(pd.Series(values, [f"secret {n}" for n in values]), engine, seed=0)
    bare, new = shared(fit, tmp_path, NUM_STEPS), values[:12]
    assert bare.score(new) == fit.score(new)
    assert "left out" in bare._repr_html_()
    for verb in ("predict", "forecast"):
        if hasattr(fit, verb):
            np.testing.assert_array_equal(getattr(bare, verb)(new), getattr(fit, verb)(new))
    assert getattr(bare, "bic", None) == getattr(fit, "bic", None)
    with pytest.raises(ValueError, match="needs the training data"):
        bare.score()


@pytest.mark.parametrize(
    "model", [lz.MEMM(), lz.HMM(3, lz.Categorical(open=True))], ids=["MEMM", "HMM"]
)
def test_a_tagger_needs_no_sentences(model, tmp_path):
    fit, new = model.fit(WORDS, y=TAGS, seed=0), ["a", "frog", "hops"]
    bare = shared(fit, tmp_path, 12)
    np.testing.assert_array_equal(bare.predict_proba(new), fit.predict_proba(new))
    assert bare.accuracy([new, new], y=[["D", "N", "V"], ["D", "N", "N"]]) == 5 / 6


def test_a_classifier_needs_no_rows(tmp_path):
    rows = pd.DataFrame({"kilos": np.arange(NUM_STEPS) + 0.5, "sound": "purr"})
    fit = lz.MaxEnt().fit(rows, y=rows["kilos"] % 7 > 2)
    bare = shared(fit, tmp_path, NUM_STEPS)
    assert bare.top_features().equals(fit.top_features())
    assert bare.predict_proba(rows).equals(fit.predict_proba(rows))
    with pytest.raises(ValueError, match="needs the training data"):
        bare.accuracy()


def test_a_classifier_keeps_no_lone_value(tmp_path):
    rows = pd.DataFrame({"kilos": np.arange(NUM_STEPS) + 0.5, "bonus": 0.0})
    rows.loc[3, "bonus"] = 81_234.5
    bare = shared(lz.MaxEnt().fit(rows, y=rows["kilos"] % 7 > 2), tmp_path, NUM_STEPS)
    assert bare.summaries["spread"][1] == 2**16.5


def test_a_report_without_excerpts_shows_no_lone_observation():
    fit = lz.HMM(2).fit(np.append(np.sin(np.arange(40)), 81_234.5), lz.EM(restarts=2), seed=0)
    with pytest.raises(ValueError, match="one or two observations"):
        fit.report(excerpts=False)
