import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import latentzoo as lz
from latentzoo.inference.results.compat import arviz
from latentzoo.inference.results.diagnostics import ess

NEW = ["Kittens nap, dogs purr", "Banks sell bonds", "cats buy stocks", "bond", "nap nap rise fall"]


def test_topics_are_readable_and_numbered_alike_everywhere(text_fit):
    words = text_fit.top_words(2).groupby("topic")["word"].apply(set).tolist()
    pets = words.index({"kittens", "cats"})
    assert set(text_fit.topics(2)["words"][pets].split()) == words[pets]
    assert text_fit.transform("A kitten!").idxmax(axis=1).item() == pets
    assert text_fit.top_documents(pets, 1)["excerpt"].item().startswith("Kittens chase")
    tokens = text_fit.token_topics(0)
    assert tokens.index.tolist() == ["cats", "purr", "kittens", "nap"]
    assert (tokens[pets] > 0.95).all()
    draws = text_fit.to_arviz().posterior["topic_word"].sel(word="cats")
    assert (draws.mean("draw").argmax("topic") == pets).all()


def test_intervals_are_those_of_the_exact_posterior():
    # With one topic the posterior is a Dirichlet, and each word's probability a beta.
    counts = np.array([30, 10, 5, 0])
    fit = lz.LDA(1, alpha=1, eta=0.5).fit(counts[None], lz.Gibbs(draws=5, warmup=0), seed=0)
    words, exact = fit.top_words(2, prob=0.8), stats.beta(counts[:2] + 0.5, 46.5 - counts[:2])
    np.testing.assert_allclose(words["probability"], exact.mean())
    error = np.sqrt(0.1 * 0.9 / 1000)
    np.testing.assert_allclose(exact.cdf(words["lower"]), 0.1, atol=4 * error)
    np.testing.assert_allclose(exact.cdf(words["upper"]), 0.9, atol=4 * error)


def test_params_and_token_topics_are_means_of_the_draws(toy_gibbs):
    posterior = toy_gibbs.to_arviz().posterior
    for name in ("topic_word", "doc_topic"):
        draws = posterior[name].values.reshape(4, 500, -1)
        error = draws.std(axis=(0, 1)) / np.sqrt(2000)  # both share the counts, so no ESS is lost
        assert (
            abs(draws.mean(axis=(0, 1)) - toy_gibbs.params[name].values.ravel()) < 4.5 * error
        ).all()

    pairs = zip(toy_gibbs.chains, toy_gibbs.orders, strict=True)
    assigned = np.array(
        [chain.snapshots["assignments"][:, :50, None] == order for chain, order in pairs]
    )
    expected = toy_gibbs.token_topics(0).values
    events = assigned.reshape(4, 500, -1).astype(float)
    error = np.sqrt(expected * (1 - expected) / np.minimum(ess(events), 2000).reshape(50, 3))
    assert (abs(assigned.mean(axis=(0, 1)) - expected) < 4.5 * error + 1 / 2000).all()


@pytest.mark.parametrize("alpha", [0.3, [1, 3]])
def test_an_emptied_document_keeps_its_row_and_gets_the_prior_mean(alpha):
    texts, prior = ["cats purr", "It is what it is.", "bonds fall"], np.ones(2) * alpha
    fit = lz.LDA(2, alpha=alpha).fit(texts, lz.Gibbs(draws=50, warmup=50), seed=0)
    assert fit.params["doc_topic"].shape == (3, 2)
    np.testing.assert_allclose(fit.params["doc_topic"][1], prior / prior.sum())
    np.testing.assert_allclose(fit.transform(texts).loc[1], prior / prior.sum())
    assert 1 not in fit.top_documents(0)["doc"].tolist()
    assert fit.token_topics(1).shape == (0, 2)


def test_unknown_words_are_counted_and_never_score_well(text_fit):
    known, mixed = text_fit.transform("cats nap"), text_fit.transform("zebra cats okapi nap")
    assert mixed.equals(known)
    assert (known.attrs["num_unknown"], mixed.attrs["num_unknown"]) == (0, 2)
    np.testing.assert_allclose(text_fit.transform("zebra"), 0.5)

    score = text_fit.perplexity(["cats zebra nap purr", "okapi"])
    assert score == text_fit.perplexity(["cats nap purr"]) > 2
    assert (score.num_scored, score.num_unknown) == (2, 2)
    with pytest.raises(ValueError, match="none of the 2 tokens"):
        text_fit.perplexity(["zebra okapi"])


def test_a_split_is_scored_like_the_same_texts(texts):
    train, test = lz.Corpus.from_texts([f"{text} rare{i}" for i, text in enumerate(texts)]).split()
    fit = lz.LDA(2).fit(train, lz.Gibbs(draws=5, warmup=20), seed=0)
    assert fit.perplexity(test) == fit.perplexity(list(test.texts))
    assert fit.perplexity(test).num_unknown == len(test)


@pytest.mark.parametrize(
    "index", [[2, 2, 0], pd.date_range("2020", periods=3)], ids=["repeats", "dates"]
)
def test_transform_keeps_a_pandas_index(text_fit, index):
    column = pd.Series(["cats", None, "bonds"], index)
    assert text_fit.transform(column).index.equals(column.index)


def test_a_fit_that_is_still_climbing_says_so(large):
    fit = lz.LDA(8).fit(large.data, lz.Gibbs(draws=20, warmup=0, chains=2), seed=0)
    assert repr(fit).endswith("longer warmup, such as 500.")


@given(st.permutations(range(len(NEW))), st.randoms(use_true_random=False))
def test_a_document_is_judged_by_its_words_alone(text_fit, order, random):
    shuffled = [" ".join(random.sample(NEW[i].split(), len(NEW[i].split()))) for i in order]
    batch = text_fit.transform(NEW).values
    assert np.array_equal(text_fit.transform(shuffled).values, batch[order])
    assert np.array_equal(text_fit.transform(shuffled[0]).values[0], batch[order[0]])
    assert text_fit.perplexity(shuffled * 9) == pytest.approx(text_fit.perplexity(NEW), rel=1e-12)


def test_perplexity_scores_only_words_it_has_not_seen():
    # Each word has a topic to itself, so a leak from the scored half would be plain.
    model, engine = lz.LDA(2, alpha=0.01, eta=0.01), lz.Gibbs(draws=20, warmup=50)
    fit = model.fit([["a"] * 200, ["b"] * 200], engine, seed=0)
    assert fit.perplexity([["a"]]) == pytest.approx(2, rel=1e-3)
    assert fit.perplexity([["a", "a"]]) == pytest.approx(1.02 / 1.01, rel=1e-3)
    assert fit.perplexity([["a", "b"]]) == pytest.approx(1.02 / 0.01, rel=0.03)


def test_pointwise_groups_belong_to_the_posterior_draws(toy_gibbs):
    data = toy_gibbs.to_arviz(log_likelihood="token", posterior_predictive=True, max_draws=250)
    corpus, posterior = toy_gibbs.data, data.posterior
    probabilities = posterior["doc_topic"].values @ posterior["topic_word"].values
    expected = np.log(probabilities[..., corpus.docs, corpus.words])
    np.testing.assert_allclose(data.log_likelihood["words"], expected)
    assert np.array_equal(data.observed_data["words"], corpus.words)

    replicated, mean = (
        data.posterior_predictive["words"].values[..., :50],
        probabilities[:, :, 0].mean((0, 1)),
    )
    frequency = np.bincount(replicated.ravel(), minlength=20) / replicated.size
    assert (abs(frequency - mean) < 4 * np.sqrt(mean / replicated.size)).all()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")  # for a few rare words
        loo = arviz().loo(data, pointwise=True)
    assert loo.pareto_k.shape == (2000,)
    assert np.median(loo.pareto_k) < 0.5


def test_a_large_fit_hands_over_summaries_and_the_rest_on_request(large_fit):
    posterior = large_fit.to_arviz().posterior
    assert set(posterior.data_vars) == {"alpha_sum", "topic_weights", "top_word_probs"}
    top = large_fit.top_words(4)[:-1]
    labels = [f"{topic}: {word}" for topic, word in zip(top["topic"], top["word"], strict=True)]
    assert posterior["top_word"].values.tolist() == labels
    assert posterior.sizes["draw"] == 110
    assert len(arviz().summary(large_fit.to_arviz())) == 1 + 8 + 31
    assert large_fit.to_arviz("alpha").posterior.sizes["draw"] == 220
    np.testing.assert_allclose(
        large_fit.to_arviz("topic_word", max_draws=2).posterior["topic_word"].sum("word"), 1
    )

    words = large_fit.top_words()
    assert ((words["lower"] < words["probability"]) & (words["probability"] < words["upper"])).all()
    documents = large_fit.top_documents(0)
    assert (documents["lower"] < documents["share"]).all()
    assert documents["share"].is_monotonic_decreasing


def test_requests_too_large_for_memory_say_what_to_change(large_fit, monkeypatch):
    monkeypatch.setattr("latentzoo.inference.results.draws.MAX_DRAW_BYTES", 2**24)
    with pytest.raises(ValueError, match="set max_draws to 2 or less"):
        large_fit.to_arviz(log_likelihood=True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.top_documents(2), "from 0 to 1"),
        (lambda fit: fit.top_words(0), "at least 1"),
        (lambda fit: fit.top_words(prob=95), "between 0 and 1"),
        (lambda fit: fit.token_topics("x"), "no document"),
        (lambda fit: fit.to_arviz(["beta"]), "'topic_word'"),
        (lambda fit: fit.transform(np.ones((1, 3))), "no names"),
    ],
)
def test_bad_requests_are_refused(text_fit, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(text_fit)


@pytest.mark.slow
def test_five_topics_of_raw_news_are_its_five_sections(real_text):
    path = real_text / "bbc" / "raw.jsonl.xz"
    fit = lz.LDA(5).fit(lz.read_corpus(path), lz.Gibbs(draws=50, warmup=250, chains=2), seed=0)
    sections = pd.read_json(path, lines=True)["label"]
    table = pd.crosstab(fit.params["doc_topic"].argmax("topic").values, sections)
    assert table.idxmax(axis=1).nunique() == 5
    assert table.max(axis=1).sum() > 0.85 * len(sections)


def test_loo_pit_checks_each_documents_distinct_words(toy_gibbs):
    data = toy_gibbs.to_arviz(log_likelihood=True, posterior_predictive=True, max_draws=50)
    counts = np.diff(toy_gibbs.data.to_matrix().indptr)
    assert np.array_equal(data.observed_data["words"], counts)
    az = arviz()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")
        warnings.filterwarnings("ignore", "DataTree.ds is deprecated")  # within ArviZ
        pit = az.loo_pit(data, y="words") if az.__version__ < "1" else az.loo_pit(data)["words"]
    assert np.shape(pit) == (40,)
    assert abs(np.mean(pit) - 0.5) < 0.1 + 3 / np.sqrt(12 * 40)  # ties move it by up to 0.1
