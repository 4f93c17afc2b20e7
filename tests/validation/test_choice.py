import pytest

import latentzoo as lz


@pytest.mark.parametrize("size", [3, 6])
def test_the_true_number_of_topics_is_found_within_one(size):
    corpus = (
        lz.LDA(size, alpha=0.2, eta=0.1)
        .simulate(num_docs=300, doc_length=60, vocab_size=200, seed=0)
        .data
    )
    engine = lz.Gibbs(draws=50, warmup=250, chains=2)
    report = lz.choose(
        {"Unigram": lz.Unigram, "LDA": (lz.LDA, engine)}, corpus, num_topics=range(2, 10), seed=0
    )
    table = report.table
    assert abs(report.model.num_topics - size) <= 1
    assert table["perplexity"].is_monotonic_increasing
    assert table.index[-1] == "Unigram"
    assert (
        table["difference_error"].iloc[0]
        == 0
        < table["difference_error"].iloc[1]
        < table["standard_error"].iloc[1]
    )


@pytest.mark.parametrize(
    ("models", "cause"),
    [(lz.LSA(2), "probabilities"), (lz.LDA, "numbers of topics"), ([], "nothing")],
)
def test_bad_candidates_are_refused(texts, models, cause):
    with pytest.raises(ValueError, match=cause):
        lz.choose(models, texts)


def test_a_choice_at_the_edge_of_the_range_says_so():
    source = lz.LDA(6, alpha=0.1, eta=0.05)
    corpus = source.simulate(num_docs=200, doc_length=40, vocab_size=200, seed=0).data
    engine = lz.Gibbs(warmup=60, draws=10, chains=2)
    edge, inside = (
        lz.choose(lz.LDA, corpus, engine, num_topics=x, seed=0) for x in ([2, 4], [2, 6, 9])
    )
    assert edge.verdict == "LDA, K=4"
    assert all(words in edge.reason for words in ("at the edge", "most coherent", "most stable"))
    assert (inside.verdict, "edge" in inside.reason) == ("LDA, K=6", False)
    assert inside.table.loc["LDA, K=6", "stability"] == 1
