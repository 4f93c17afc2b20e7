import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz


def counted_npmi(words, documents, width):
    windows = [
        set(doc[start : start + width])
        for doc in filter(None, documents)
        for start in range(max(1, len(doc) - width + 1))
    ]
    scores = []
    for a, b in itertools.combinations([w for w in words if any(w in one for one in windows)], 2):
        p, q, both = (np.mean([group <= one for one in windows]) for group in ({a}, {b}, {a, b}))
        scores.append(-1 if not both else 1 if both == 1 else np.log(both / p / q) / -np.log(both))
    return np.mean(scores) if scores else -1


@given(
    documents=st.lists(st.lists(st.integers(0, 6), max_size=25), max_size=5),
    topics=st.lists(st.lists(st.integers(0, 7), min_size=2, unique=True), min_size=1, max_size=3),
    width=st.integers(2, 12),
)
def test_npmi_matches_a_count_of_every_window(documents, topics, width):
    documents = [*documents, [0]]
    found = lz.coherence(topics, lz.Corpus.from_tokens(documents), window=width)["coherence"]
    expected = [counted_npmi(words, documents, width) for words in topics]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("most_bits", [0, 2**27])
def test_umass_matches_gensim(most_bits, monkeypatch):
    monkeypatch.setattr("latentzoo.models.topics.shared.coherence._MOST_BITS", most_bits)
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    rng = np.random.default_rng(0)
    documents = [[f"w{n}" for n in rng.zipf(1.3, size) % 40] for size in rng.integers(0, 20, 150)]
    dictionary = Dictionary(documents)
    topics = [rng.permutation(list(dictionary.token2id))[:8].tolist() for _ in range(5)]
    bags = [dictionary.doc2bow(document) for document in documents]
    peer = CoherenceModel(topics=topics, corpus=bags, dictionary=dictionary, coherence="u_mass")
    found = lz.coherence(topics, documents, measure="umass")["coherence"]
    np.testing.assert_allclose(found, peer.get_coherence_per_topic())


def test_a_repeated_word_stays_in_the_window():
    # The windows are "a a b" and "a b c", so a is in both, and independent of c.
    found = lz.coherence([["a", "c"], ["a", "b"]], [["a", "a", "b", "c"]], window=3)
    assert found["coherence"].tolist() == pytest.approx([0, 1])


@pytest.mark.parametrize("measure", ["npmi", "umass"])
def test_a_word_that_the_reference_lacks_is_left_out_and_counted(measure):
    topics, reference = [["a", "b"], ["a", "x", "b"], ["x", "y"]], [["a", "b"], ["a"], ["c"]]
    found = lz.coherence(topics, reference, measure=measure)
    assert found["coverage"].tolist() == pytest.approx([1, 2 / 3, 0])
    assert -30 < found["coherence"][2] < found["coherence"][0] == found["coherence"][1]


def test_counts_have_no_word_order_so_whole_documents_are_used():
    corpus = lz.Corpus.from_matrix(np.random.default_rng(0).poisson(0.7, (30, 60)))
    whole = lz.coherence([[0, 30, 59]], corpus, window="document")
    assert lz.coherence([[0, 30, 59]], corpus).equals(whole)
    assert whole["coherence"].item() > -1


def test_a_raw_reference_is_prepared_like_the_training_texts(text_fit):
    assert (
        text_fit.coherence(["A KITTEN, a cat", "One bank's bond"], num_words=2)["coverage"] > 0
    ).all()


def test_a_reference_is_never_read_by_position(text_fit):
    with pytest.raises(ValueError, match="no names"):
        text_fit.coherence(np.ones((3, len(text_fit.data.vocabulary))))


def test_a_window_of_tokens_is_refused_for_counts():
    counts = np.random.default_rng(0).poisson(0.7, (30, 60))
    for reference in (counts, (counts, list(range(60)))):
        with pytest.raises(ValueError, match="only their counts"):
            lz.coherence([[0, 30]], reference, window=5)


def test_named_topics_keep_their_names():
    topics, texts = {"mixed": ["cats", "bonds"], "pets": {"cats", "purr"}}, ["cats purr", "bonds"]
    assert lz.coherence(topics, texts)["coherence"].to_dict() == {"mixed": -1, "pets": 1}
    with pytest.raises(ValueError, match="order of the words"):
        lz.coherence(topics, texts, measure="umass")
