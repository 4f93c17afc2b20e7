import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import latentzoo as lz
from latentzoo.models.classifiers.shared.products import multiplier

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4)) * [1, 3, 0.5, 1] + [0, 2, 0, -1]
Y = (X @ RNG.normal(size=(4, 3)) / 2 + RNG.gumbel(size=(120, 3))).argmax(axis=1)
WEIGHTS = RNG.integers(0, 4, 120)
FRAME = pd.DataFrame(
    {"size": X[:, 0], "colour": np.where(X[:, 1] > 2, "red", "blue"), "old": X[:, 2] > 0},
    np.arange(120)[::-1],
)


def test_the_housing_survey(real_data):
    table = pd.read_csv(real_data / "tables/housing.csv")
    fit = lz.MaxEnt(prior_scale=np.inf).fit(
        table[["Infl", "Type", "Cont"]], y=table["Sat"], sample_weight=table["Freq"]
    )
    assert -fit.score() == pytest.approx(1735.041933, abs=1e-6)
    assert fit.cross_entropy() == pytest.approx(1735.041933 / 1681)


@pytest.mark.parametrize(
    ("labels", "factor"), [(Y, 1), (Y > 0, 2)], ids=["three labels", "two labels"]
)
def test_probabilities_are_scikit_learns_under_the_same_prior(labels, factor):
    model = lz.MaxEnt(prior_scale=0.3, intercept_scale=np.inf, scale_columns=False)
    peer = LogisticRegression(tol=1e-12, max_iter=5000).fit(X, labels, factor * 0.3**2 * WEIGHTS)
    fit = model.fit(X, y=labels, sample_weight=WEIGHTS)
    np.testing.assert_allclose(fit.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(fit.predict(X), peer.predict(X))
    np.testing.assert_allclose(fit.params["coef"].sum("label"), 0, atol=1e-12)


def test_with_no_prior_expected_feature_counts_are_the_observed_ones():
    fit = lz.MaxEnt(prior_scale=np.inf).fit(X, y=Y)
    np.testing.assert_allclose(X.T @ fit.predict_proba(), X.T @ np.eye(3)[Y], atol=1e-4)


def test_a_large_sparse_matrix_gives_scikit_learns_answer():
    counts = sparse.csr_array(np.random.default_rng(1).poisson(0.02, (120, 2000)))
    fit = lz.MaxEnt(intercept_scale=np.inf).fit(counts, y=Y)
    peer = LogisticRegression(tol=1e-12, max_iter=5000).fit(counts, Y)
    np.testing.assert_allclose(fit.predict_proba(counts), peer.predict_proba(counts), atol=1e-5)


def test_separable_data_give_finite_answers():
    fit = lz.MaxEnt().fit(X, y=X[:, 0] > 0)
    assert (fit.converged, fit.accuracy() > 0.95) == (True, True)
    assert abs(fit.params["coef"]).max() < 10
    assert fit.top_features(1)["feature"][1] == 0


def test_units_do_not_matter_and_weights_are_repeats():
    expected = lz.MaxEnt().fit(X.repeat(WEIGHTS, axis=0), y=Y.repeat(WEIGHTS)).predict_proba(X)
    other = X * [1e6, 1e-4, 1, 1] + [0, 0, 2000, 0]
    found = lz.MaxEnt().fit(other, y=Y, sample_weight=WEIGHTS).predict_proba(other)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_tables_and_mappings_are_one_model_and_match_by_name(tmp_path):
    labels = pd.Series(np.array(["a", "b", "c"])[Y], FRAME.index)
    lz.MaxEnt().fit(FRAME, y=labels.sample(frac=1, random_state=0)).save(tmp_path / "fit.nc")
    fit, records = lz.load(tmp_path / "fit.nc"), FRAME.to_dict("records")
    expected = lz.MaxEnt().fit(records, y=labels.tolist()).predict_proba(records)
    found = fit.predict_proba(FRAME.iloc[:, ::-1].assign(other="x"))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert (found.index.equals(FRAME.index), found.columns.tolist()) == (True, ["a", "b", "c"])
    np.testing.assert_allclose(fit.predict_proba(records[:1]), expected[:1], atol=1e-6)
    unseen = (fit.predict_proba(FRAME.assign(colour=colour)) for colour in ("green", None))
    np.testing.assert_array_equal(*unseen)
    assert (
        fit.accuracy(FRAME, labels)
        == (fit.predict(FRAME) == labels).mean()
        > fit.accuracy(FRAME, ["z"] * 120)
    )


def test_weights_go_by_index_and_booleans_stay_booleans(tmp_path):
    labels, weights = FRAME["size"] + X[:, 3] > -1, pd.Series(WEIGHTS, FRAME.index)
    lz.MaxEnt().fit(FRAME, y=labels).save(tmp_path / "fit.nc")
    fit = lz.load(tmp_path / "fit.nc")
    assert fit.predict(FRAME).dtype == bool
    for verb in (fit.accuracy, fit.score):
        assert verb(FRAME, labels, sample_weight=weights.sort_index()) == verb(
            FRAME, labels, sample_weight=WEIGHTS
        )


def test_texts_are_prepared_the_same_way_after_loading(texts, tmp_path):
    corpus = lz.Corpus.from_texts(texts, stemmer="snowball")
    lz.MaxEnt().fit(corpus, y=["pets", "pets", "money", "money"] * 10).save(tmp_path / "fit.nc")
    fit = lz.load(tmp_path / "fit.nc")
    assert fit.predict(["A KITTEN, a zebra", "One bank"]).tolist() == ["pets", "money"]
    assert fit.top_features(1)["feature"][1] == "kittens"


def test_the_posterior_surrounds_the_maximum_and_the_truth(works_in_arviz):
    model = lz.MaxEnt(intercept_scale=1)
    simulation = model.simulate(600, num_features=2, seed=0)
    fit = model.fit(simulation.data, lz.NUTS(draws=400, warmup=200, chains=2), seed=0)
    assert (fit.converged, lz.recover(fit, simulation).verdict) == (True, "recovered")
    assert lz.compare(fit, model.fit(simulation.data)).table["bias"].abs().max() < 0.4
    strongest = fit.top_features(1)
    assert strongest["coef"].between(strongest["lower"], strongest["upper"]).all()
    data = fit.to_arviz(log_likelihood=True, posterior_predictive=True)
    works_in_arviz(data)
    assert np.log(
        np.exp(data.log_likelihood["labels"]).mean(["chain", "draw"])
    ).sum() == pytest.approx(fit.score())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lz.MaxEnt().fit(X), "needs labels"),
        (lambda: lz.MaxEnt().fit(X, y=Y[1:]), "119 labels"),
        (lambda: lz.MaxEnt().fit(X, y=0 * Y), "two labels"),
        (lambda: lz.MaxEnt().fit(X[:2], y=["a", None]), "row 1 is missing"),
        (lambda: lz.MaxEnt().fit(X, y=Y, sample_weight=-WEIGHTS), "not negative"),
        (lambda: lz.MaxEnt().fit(FRAME.assign(size=np.nan), y=Y), "'size' is missing"),
        (lambda: lz.MaxEnt().fit(FRAME, y=pd.Series(Y, FRAME.index + 1)), "different indexes"),
        (lambda: lz.MaxEnt().fit(X, lz.Gibbs(), y=Y), r"NUTS\(\), VI\(\), MAP\(\)"),
        (lambda: lz.MaxEnt(prior_scale=np.inf).fit(X, lz.NUTS(), y=Y), "proper prior"),
        (lambda: lz.MaxEnt().fit(X, y=Y).predict(X[:, 1:]), "4 columns"),
        (lambda: lz.MaxEnt().fit(FRAME, y=Y).predict(FRAME[["size"]]), "lacks the columns"),
        (lambda: lz.MaxEnt().fit(FRAME, y=Y).predict(X), "cannot be matched"),
        (
            lambda: lz.MaxEnt().fit(FRAME, y=Y).predict({"Size": 1, "colour": "red", "old": True}),
            "'size'",
        ),
        (lambda: lz.MaxEnt().fit(FRAME, y=Y).predict(["red size"]), "cannot be matched"),
        (lambda: lz.MaxEnt().fit(FRAME.set_axis(Y), y=pd.Series(Y)), "different indexes"),
        (lambda: lz.MaxEnt(prior_scale=0), "positive"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_top_features_leave_out_those_that_speak_against_a_label():
    top = lz.MaxEnt().fit(["cats purr", "bonds"], y=["pets", "money"]).top_features()
    assert top[["label", "rank", "feature"]].values.tolist() == [
        ["money", 1, "bonds"],
        ["pets", 1, "cats"],
        ["pets", 2, "purr"],
    ]


def test_a_large_sparse_product_and_its_gradient():
    matrix = sparse.csr_array(np.random.default_rng(0).poisson(0.3, (700, 900)))
    coef, slopes = RNG.normal(size=(900, 3)), RNG.normal(size=(700, 3))
    with jax.enable_x64(True):
        product, back = jax.vjp(jax.jit(multiplier(matrix)), coef)
        np.testing.assert_allclose(product, matrix @ coef, atol=1e-10)
        np.testing.assert_allclose(back(slopes)[0], matrix.T @ slopes, atol=1e-10)


def test_a_stray_word_does_not_turn_measurements_into_categories():
    table = pd.DataFrame({"size": [*map(str, X[1:, 0]), "#DIV/0!"]})
    with pytest.raises(ValueError, match="'size' has '#DIV/0!' among its numbers"):
        lz.MaxEnt().fit(table, y=Y)
    assert len(lz.Examples.of(table.astype("category")).features) == len(X)
