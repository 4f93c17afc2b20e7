import numpy as np
import pytest

import latentzoo as lz


@pytest.fixture(scope="module")
def fit(texts):
    about = {"year": range(2000, 2040), "topic": ["pets", "pets", "money", "money"] * 10}
    corpus = lz.Corpus.from_texts(texts, ids=[f"d{n}" for n in range(40)], metadata=about)
    return lz.LDA(2, alpha=0.1).fit(corpus, lz.Gibbs(draws=20, warmup=40, chains=2), seed=0)


def test_metadata_follow_the_documents(fit):
    for table in (
        fit.top_documents(1),
        fit.similar("cats"),
        fit.tidy("doc_topic"),
        fit.documents().reset_index(),
        fit.documents(fit.data.take([7, 3])).reset_index(),
    ):
        assert (table["year"] == 2000 + table["doc"].str[1:].astype(int)).all()
    long = fit.tidy("doc_topic")
    assert list(long) == [
        "doc",
        "topic",
        "doc_topic",
        "recurs",
        "year",
        "metadata_topic",
    ]
    assert long.query("doc_topic > 0.5").groupby("topic")["metadata_topic"].nunique().max() == 1
    np.testing.assert_array_equal(fit.documents(["cats"]).iloc[:, :2], fit.transform(["cats"]))


def test_a_long_table_holds_every_number_with_its_interval(fit):
    long = fit.tidy("topic_word", prob=0.9).set_index(["topic", "word"])
    assert long["topic_word"].equals(fit.params["topic_word"].to_series())
    top = fit.top_words(3).set_index(["topic", "word"])
    assert (long.loc[top.index, "lower"] < top["probability"]).all()
    assert (long.loc[top.index, "upper"] > top["probability"]).all()
    assert fit.tidy("eta", prob=0.9).isna().to_numpy().tolist() == [[False, True, True]]
    with pytest.raises(ValueError, match="'topic_word'"):
        fit.tidy("words")


def test_a_large_parameters_intervals_are_put_together_in_order(fit, monkeypatch):
    whole = {name: fit.tidy(name, prob=0.8) for name in ("topic_word", "doc_topic")}
    monkeypatch.setattr("latentzoo.inference.results.tidy._PIECE", 10)
    for name, table in whole.items():
        pieces = fit.tidy(name, prob=0.8)
        # Each end is a decile of 1,000 draws, whose error is under 0.015 for any of these shares.
        np.testing.assert_allclose(pieces[["lower", "upper"]], table[["lower", "upper"]], atol=0.09)


def test_pyldavis_gets_the_fits_own_numbering(fit):
    arrays = fit.to_pyldavis()
    best = [arrays["vocab"][word] for word in arrays["topic_term_dists"].argmax(axis=1)]
    assert best == fit.top_words(1)["word"].tolist()
    assert (arrays["sort_topics"], arrays["start_index"]) == (False, 0)
    one, other = arrays["mds"](np.eye(2))  # with no word in common, the divergence is log 2
    assert np.linalg.norm(one - other) == pytest.approx(np.log(2))
    np.testing.assert_allclose(arrays["doc_topic_dists"].sum(axis=1), 1)
    np.testing.assert_array_equal(arrays["doc_lengths"], fit.data.to_matrix().sum(axis=1))
    np.testing.assert_array_equal(arrays["term_frequency"], fit.data.to_matrix().sum(axis=0))
