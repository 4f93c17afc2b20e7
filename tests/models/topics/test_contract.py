"""Every topic model has the same verbs under each of its own engines."""

import functools

import numpy as np
import pytest

import latentzoo as lz

PETS = ["Cats purr and kittens nap.", "Kittens purr, cats nap, kittens purr."]
MONEY = ["Stocks rise as bonds fall.", "Bonds rise, stocks fall, bonds rise, stocks rise."]
TEXTS = [*(PETS + MONEY) * 10, "It is."]
SHORT = lz.Gibbs(draws=60, warmup=60, chains=2)
CASES = {
    "seeded": (lz.LDA(2, alpha=0.1, eta=0.1, seed_words={1: ["Cats"]}), SHORT),
    "closed form": (lz.LDA(2, eta=None), lz.VI(backend="jax")),
    "stochastic": (lz.LDA(2, alpha=0.1), lz.VI(backend="jax", batch_size=8)),
    "hdp": (lz.HDP(eta=0.5), SHORT),
    "franchise": (lz.HDP(eta=0.5), lz.Gibbs(draws=30, warmup=30, chains=2, method="franchise")),
    "tempered": (lz.PLSA(2), None),
    "em": (lz.PLSA(2), lz.EM(restarts=3)),
    "plsa gibbs": (lz.PLSA(2), SHORT),
    "mixture": (lz.UnigramMixture(2), SHORT),
    "unigram": (lz.Unigram(), None),
    "lsa": (lz.LSA(2), None),
    "tfidf": (lz.TFIDF(), None),
}
WITH_TOPICS = [name for name in CASES if name != "tfidf"]
PROBABILISTIC = [name for name in WITH_TOPICS if name != "lsa"]


@functools.cache
def fitted(name):
    model, engine = CASES[name]
    return model.fit(TEXTS, engine, seed=0)


@pytest.mark.parametrize("name", CASES)
def test_a_saved_fit_is_the_same_fit(name, tmp_path):
    fit = fitted(name)
    fit.save(tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    assert loaded.model == fit.model
    assert loaded.params.identical(fit.params)
    assert loaded.similar("A kitten naps, cats too").equals(
        fit.similar("cats").drop(columns="excerpt")
    )


@pytest.mark.parametrize("name", [name for name in CASES if name != "unigram"])
def test_similar_finds_the_same_subject(name):
    fit = fitted(name)
    assert set(fit.similar("Cats purr", 20)["excerpt"]) == set(PETS)
    found = fit.similar(doc=2, count=100)
    assert (len(found), set(found["excerpt"][:19])) == (39, set(MONEY))
    assert set(fit.similar(word="Bonds", count=3)["word"]) == {"stocks", "rise", "fall"}


@pytest.mark.parametrize("name", WITH_TOPICS)
def test_tables_number_the_topics_alike(name):
    fit = fitted(name)
    size = fit.params.sizes["topic"]
    assert (
        len(fit.topics()) == len(fit.coherence()) == fit.to_arviz().posterior.sizes["topic"] == size
    )
    assert fit.top_words(3)["topic"].tolist() == np.repeat(range(size), 3).tolist()
    best = fit.transform(MONEY[1]).idxmax(axis=1).item()
    assert {"rise", "bonds", "stocks"} & set(fit.topics(1)["words"][best].split())
    assert name == "unigram" or fit.top_documents(best, 1)["excerpt"].item() in MONEY
    assert 0 < fit.diversity(4) <= 1


@pytest.mark.parametrize("name", PROBABILISTIC)
def test_probabilities_are_proper_and_beat_the_baseline(name):
    fit, new = fitted(name), [*PETS, *MONEY, "cats buy bonds", "zebra"]
    for table in (
        fit.params["topic_word"],
        fit.params["doc_topic"],
        fit.transform(new),
        fit.token_topics(0),
    ):
        np.testing.assert_allclose(np.sum(np.asarray(table), axis=1), 1)
    words = fit.top_words(2).query("topic == 0")
    inside = words["probability"].between(words["lower"], words["upper"])
    assert (words["lower"].isna() if isinstance(fit.engine, lz.EM) else inside).all()
    assert np.isfinite(fit.perplexity(new))
    assert name == "unigram" or fit.perplexity(TEXTS) < fitted("unigram").perplexity(TEXTS)
    assert fit.transform(new).loc[1].equals(fit.transform(new[1:]).loc[0].rename(1))
    data = fit.to_arviz(log_likelihood=True, posterior_predictive=True, max_draws=5)
    assert np.isfinite(data.log_likelihood["words"]).all()


@pytest.mark.parametrize("name", ["seeded", "hdp", "franchise", "mixture"])
def test_a_resumed_run_equals_an_unbroken_one(name, tmp_path):
    fit = fitted(name)
    fit.save(tmp_path / "fit.nc")
    resumed = lz.load(tmp_path / "fit.nc").resume(draws=13)
    assert resumed.params.identical(CASES[name][0].fit(TEXTS, resumed.engine, seed=0).params)


@pytest.mark.parametrize("name", ["seeded", "closed form", "hdp", "em", "mixture"])
def test_an_earlier_fit_is_a_start_even_for_another_vocabulary(name):
    (model, engine), start = CASES[name], fitted("seeded")
    brief = lz.Gibbs(draws=1, warmup=0, chains=1) if isinstance(engine, lz.Gibbs) else engine
    fit = model.fit([*TEXTS, "Aardvarks nap"], brief, init=start, seed=1)
    assert {frozenset(words.split()) for words in fit.topics(4)["words"][:2]} == {
        frozenset(words.split()) for words in start.topics(4)["words"]
    }


def test_scores_have_the_standard_error_of_resampled_documents():
    model = lz.LDA(3, alpha=0.3, eta=0.1)
    lengths = np.random.default_rng(0).integers(2, 80, 400)
    train, test = model.simulate(
        num_docs=400, doc_length=lengths, vocab_size=40, seed=0
    ).data.split(0.5)
    fit = model.fit(train, lz.VI(backend="jax"), seed=0)
    table, entropy, perplexity = fit.complete(test), fit.cross_entropy(test), fit.perplexity(test)
    picks = np.random.default_rng(0).integers(len(table), size=(4000, len(table)))
    again = -table["log_probability"].values[picks].sum(1) / table["num_scored"].values[picks].sum(
        1
    )
    assert perplexity == pytest.approx(np.exp(entropy))
    assert entropy.standard_error == pytest.approx(again.std(), rel=4 / np.sqrt(2 * 4000))
    assert perplexity.standard_error == pytest.approx(
        np.exp(again).std(), rel=4 / np.sqrt(2 * 4000)
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fitted("lsa").similar(), "one of"),
        (lambda: fitted("lsa").similar("zebra"), "no word of the query"),
        (lambda: fitted("lsa").similar(doc=40), "no words"),
        (lambda: fitted("lsa").similar(word="zebra"), "'zebra'"),
        (lambda: fitted("lsa").perplexity(TEXTS), "no probabilities"),
        (lambda: lz.LSA(2).fit(TEXTS, lz.Gibbs()), r"by Direct\(\)"),
        (lambda: lz.LSA(9).fit(TEXTS), "at most 8"),
        (lambda: lz.HDP(3).fit(TEXTS, lz.VI(backend="jax")), "no closed-form"),
        (lambda: lz.HDP(3).fit(TEXTS, lz.VI(batch_size=4)), "in batches"),
        (lambda: lz.HDP().fit(TEXTS, lz.NUTS()), "max_topics"),
        (lambda: lz.HDP(3).fit(TEXTS, CASES["franchise"][1]), "no truncation"),
        (lambda: lz.HMM(2).fit([0.0, 1], lz.EM(tempered=True)), "no tempered"),
        (lambda: lz.PLSA(2, alpha=0.5).fit(TEXTS, lz.EM(map=True)), "no maximum"),
        (lambda: lz.LDA(3).fit(TEXTS, init=fitted("em")), "2 topics"),
        (lambda: lz.LDA(2).fit(TEXTS, lz.NUTS(), init=fitted("em")), "init applies"),
        (lambda: lz.LDA(2, seed_words=[["zebra"]]).fit(TEXTS), "'zebra'"),
        (lambda: lz.LDA(2, seed_words=["cats"]), "must be a list"),
        (lambda: lz.LDA(2, seed_words={2: ["cats"]}), "from 0 to 1"),
    ],
)
def test_bad_requests_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
