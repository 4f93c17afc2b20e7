import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer

import latentzoo as lz


@given(seed=st.integers(0, 1000), size=st.integers(1, 12), shape=st.integers(0, 3))
def test_lsa_is_the_dense_svd_of_tf_idf(seed, size, shape):
    counts = np.random.default_rng(seed).poisson(
        0.8, [(14, 30), (30, 14), (60, 1700), (1700, 60)][shape]
    )
    fit, weighted = lz.LSA(size).fit(counts), TfidfTransformer().fit_transform(counts).toarray()
    left, values, right = np.linalg.svd(weighted, full_matrices=False)
    vectors, scores = fit.params["topic_word"].values, fit.params["doc_topic"].values
    np.testing.assert_allclose(fit.params["singular_values"], values[:size])
    np.testing.assert_allclose(
        scores @ vectors, left[:, :size] * values[:size] @ right[:size], atol=1e-9
    )
    assert (vectors.max(axis=1) >= -vectors.min(axis=1)).all()
    np.testing.assert_allclose(fit.transform(counts), scores, atol=1e-12)


def test_a_synonym_is_found_by_lsa_but_not_by_tf_idf():
    texts = [
        "car automobile engine",
        "car engine wheel",
        "automobile automobile",
        "cats purr",
        "cats nap purr",
    ]
    found = lz.LSA(2).fit(texts).similar("car").set_index("doc")["similarity"]
    assert found[2] > 0.9 > 0.1 > found[[3, 4]].max()
    assert lz.TFIDF().fit(texts).similar("car").set_index("doc")["similarity"][2] == 0


def test_weights_are_taken_as_they_are_by_lsa_alone(tmp_path):
    weights = np.random.default_rng(0).normal(size=(8, 6)) * (np.arange(48).reshape(8, 6) % 5 > 0)
    lz.LSA(2).fit(weights).save(tmp_path / "fit.nc")
    fit = lz.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(fit.params["singular_values"], np.linalg.svd(weights)[1][:2])
    np.testing.assert_allclose(fit.transform(weights[3:]), fit.params["doc_topic"][3:])
    np.testing.assert_array_equal(fit.data.take([5, 1]).to_matrix().toarray(), weights[[5, 1]])
    for call in (
        lambda: lz.LDA(2).fit(fit.data),
        lambda: lz.LSA(2).fit(np.ones((3, 6))).transform(abs(weights)),
    ):
        with pytest.raises(ValueError, match="TF-IDF"):
            call()


def test_rounding_error_is_not_taken_for_a_direction():
    fit = lz.LSA(1).fit(["car engine", "automobile engine", "automobile wheel", "cats purr"])
    for request in ({"query": "cats"}, {"doc": 3}, {"word": "purr"}):
        with pytest.raises(ValueError, match="cover none"):
            fit.similar(**request)
