import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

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


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="'model__num_topics'"):
        clone(TOPICS).set_params(model__topics=3)
    with pytest.raises(ValueError, match="must be a topic model"):
        TopicTransformer(lz.HMM(2)).fit([[1, 2]])
