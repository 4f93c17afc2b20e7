import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import latentzoo as lz
from latentzoo.sklearn import TopicTransformer

LABELS = ["pets", "pets", "money", "money"] * 10
TOPICS = TopicTransformer(lz.LDA(2, alpha=0.1), lz.Gibbs(draws=10, warmup=40, chains=1))


@pytest.mark.parametrize(
    "first", [[], [CountVectorizer(stop_words="english")]], ids=["texts", "counts"]
)
def test_a_search_over_a_pipeline_finds_the_topics_it_needs(first, texts):
    pipeline = make_pipeline(*first, TOPICS, LogisticRegression())
    grid = {"topictransformer__model__num_topics": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(texts, LABELS)
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(copy.predict_proba(texts), search.predict_proba(texts))
    assert TOPICS.model.num_topics == 2


def test_it_gives_what_the_fit_does(texts):
    series = pd.Series(texts, range(100, 140))
    topics = clone(TOPICS).set_params(text_options={"stemmer": "porter"}, engine__draws=5, seed=3)
    table = topics.set_output(transform="pandas").fit_transform(series)
    corpus = lz.Corpus.from_texts(series, stemmer="porter")
    fit = TOPICS.model.fit(corpus, lz.Gibbs(draws=5, warmup=40, chains=1), seed=3)
    assert (table.index[0], table.columns.tolist()) == (100, ["topic_0", "topic_1"])
    np.testing.assert_array_equal(table, fit.transform(series, seed=3))
    assert topics.score(texts) == pytest.approx(-fit.cross_entropy(texts, seed=3))
    with pytest.raises(NotFittedError):
        clone(topics).transform(texts)


@pytest.mark.parametrize("model", [lz.LDA, lz.PLSA, lz.UnigramMixture])
def test_changing_the_number_of_topics_is_like_starting_with_it(model):
    assert TopicTransformer(model(2)).set_params(model__num_topics=7).model == model(7)


@pytest.mark.parametrize(
    "topics",
    [
        TopicTransformer(lz.LDA(2), lz.Gibbs(draws=4, warmup=4, chains=1)),
        TopicTransformer(lz.LSA(1)),
    ],
    ids=["LDA", "LSA"],
)
def test_it_passes_the_estimator_checks(topics):
    results = check_estimator(topics, on_fail=None, on_skip=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    # Before version 1.10 this check passes nested lists of integers, which could be word numbers.
    if refusal := failed.pop("check_transformer_data_not_an_array", None):
        assert "word numbers or rows of counts" in str(refusal)
    assert not failed
    assert sum(one["status"] == "passed" for one in results) >= 40


def test_counts_are_matched_by_name_and_nested_lists_are_not_guessed_at():
    counts = pd.DataFrame({"cats": [3, 0, 1], "bonds": [0, 4, 1], "purr": [2, 0, 0]})
    topics = TopicTransformer(lz.LSA(2)).fit(counts)
    assert topics.feature_names_in_.tolist() == ["cats", "bonds", "purr"]
    reordered = pl.DataFrame(counts[["purr", "cats", "bonds"]].to_dict("list"))
    np.testing.assert_allclose(topics.transform(reordered), topics.transform(counts))
    with pytest.raises(ValueError, match="word numbers or rows of counts"):
        topics.fit(counts.to_numpy().tolist())
    assert not hasattr(topics.fit(["cats purr", "bonds fall"]), "n_features_in_")


def test_texts_may_come_in_any_container(texts):
    topics = TopicTransformer(lz.LSA(2), text_options={"stemmer": "porter"})
    expected = topics.fit_transform(texts)
    column = np.array(texts, object)[:, None]
    for form in (iter(texts), np.array(texts), column, pl.DataFrame({"body": texts})):
        np.testing.assert_allclose(topics.fit_transform(form), expected)
    with pytest.raises(ValueError, match="text_options apply only to raw texts"):
        topics.fit(np.eye(2))


def test_the_default_model_has_parameters_too():
    assert TopicTransformer().set_params(model__num_topics=3).model == lz.LDA(3)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="'model__num_topics'"):
        clone(TOPICS).set_params(model__topics=3)
    with pytest.raises(ValueError, match="must be a topic model"):
        TopicTransformer(lz.HMM(2)).fit([[1, 2]])
