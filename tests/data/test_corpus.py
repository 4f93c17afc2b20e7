from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from latentzoo import Corpus

TOKEN_LISTS = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=8), min_size=2, max_size=8)


def spelled(corpus):
    return [[corpus.vocabulary[w] for w in corpus.take([d]).words] for d in range(len(corpus))]


@given(TOKEN_LISTS)
def test_tokens_keep_their_order(documents):
    assert spelled(Corpus.from_tokens(documents)) == documents


@given(arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 4)))
def test_matrices_keep_every_column(counts):
    for form in (counts, counts.astype(np.float32), sparse.coo_matrix(counts), counts.tolist()):
        matrix = Corpus.from_matrix(form).to_matrix()
        assert matrix.format == "csr"
        assert np.array_equal(matrix.toarray(), counts)


@given(TOKEN_LISTS, st.floats(0.01, 0.99), st.integers(0, 99))
def test_split_parts_the_documents(documents, share, seed):
    corpus = Corpus.from_tokens(documents)
    train, test = corpus.split(share, seed=seed)
    assert min(len(train), len(test)) > 0
    assert sorted(train.ids + test.ids) == corpus.ids
    assert spelled(train) + spelled(test) == [documents[i] for i in train.ids + test.ids]
    assert train.vocabulary == test.vocabulary == corpus.vocabulary


@given(TOKEN_LISTS, st.integers(1, 2))
def test_pruning_keeps_just_the_frequent_words(documents, least):
    documents = [*documents, ["a"], ["a"]]
    in_docs = Counter(word for tokens in documents for word in set(tokens))
    expected = [[word for word in tokens if in_docs[word] >= least] for tokens in documents]
    assert spelled(Corpus.from_tokens(documents).prune(min_df=least)) == expected


@given(TOKEN_LISTS)
def test_new_tokens_are_matched_or_counted(documents):
    new = Corpus.from_tokens([["c", "a", "b"]]).encode(documents)
    assert spelled(new) == [[word for word in tokens if word in "abc"] for tokens in documents]
    assert (new.lengths + new.num_unknown).tolist() == list(map(len, documents))


@given(st.lists(st.text(), min_size=1, max_size=4), st.sampled_from([None, "porter", "snowball"]))
def test_training_texts_encode_to_themselves(texts, stemmer):
    corpus = Corpus.from_texts(texts, stemmer=stemmer)
    again = corpus.encode(texts)
    assert spelled(again) == spelled(corpus)
    assert not again.num_unknown.any()


def test_english_preparation():
    text = (
        "The BBC\N{RIGHT SINGLE QUOTATION MARK}s e-mail_list isn't 3D: 42 mp3 cafe\u0301s, "
        "O'Neill's \ufb01rm and we're com\u00adputer research"
    )
    words = ["bbc", "mail", "list", "mp3", "caf\u00e9s", "o'neill", "firm", "computer", "research"]
    assert spelled(Corpus.from_texts([text])) == [words]
    assert spelled(Corpus.from_texts(["The Cat sat"], stop_words=["CAT"])) == [["the", "sat"]]


@pytest.mark.parametrize("stemmer", ["porter", "snowball"])
def test_a_stem_is_shown_by_its_commonest_form(stemmer):
    corpus = Corpus.from_texts(["companies company companies", "running"], stemmer=stemmer)
    assert corpus.vocabulary == ["companies", "running"]
    for new in (["The COMPANY runs"], [["The", "COMPANY", "runs"]], "The COMPANY runs"):
        assert spelled(corpus.encode(new)) == [["companies", "running"]]


def test_a_new_corpus_is_prepared_again_from_its_texts():
    corpus = Corpus.from_texts(["the cats", "dogs"], stop_words=[], stemmer="porter")
    new = Corpus.from_texts(["the cat bird", "bird dog"], min_df=2, ids=["x", "y"])
    encoded = corpus.encode(new)
    assert spelled(encoded) == [["the", "cats"], ["dogs"]]
    assert (encoded.ids, encoded.num_unknown.tolist()) == (["x", "y"], [1, 1])


def test_shares_and_the_word_limit():
    texts = ["common rare", "common usual usual", "common usual", "common fifth fifth fifth fifth"]
    assert Corpus.from_texts(texts, max_df=0.5, min_df=0.5).vocabulary == ["usual"]
    assert Corpus.from_texts(texts, max_words=2).vocabulary == ["common", "fifth"]


def test_pandas_labels_follow_and_missing_texts_are_empty():
    corpus = Corpus.from_texts(pd.Series(["cats", None, np.nan], index=["p", "q", "r"]))
    assert (corpus.ids, corpus.lengths.tolist()) == (["p", "q", "r"], [1, 0, 0])
    assert corpus.encode([None]).lengths.tolist() == [0]
    assert corpus.encode(pd.DataFrame({"dogs": [1], "cats": [2]}, ["s"])).ids == ["s"]


def test_matrix_columns_are_matched_by_word_or_refused():
    named, unnamed = Corpus.from_matrix([[1, 1]], ["a", "b"]), Corpus.from_matrix([[1, 1]])
    other = Corpus.from_matrix([[3, 5, 1]], ["b", "z", "a"])
    assert named.encode(other).to_matrix().toarray().tolist() == [[1, 3]]
    assert unnamed.encode(np.array([[0, 2]])).words.tolist() == [1, 1]
    assert unnamed.prune(max_words=1).encode(sparse.dok_array([[3, 2]])).words.tolist() == [0] * 3
    with pytest.raises(ValueError, match="word numbers or rows of counts"):
        unnamed.encode([[0, 1]])
    for corpus, new in [
        (named, np.array([[1, 2]])),
        (named, unnamed),
        (unnamed, sparse.csr_array([[1, 2, 3]])),
        (unnamed, other),
        (Corpus.from_tokens([[0, 5]]), np.array([[1, 2]])),
    ]:
        with pytest.raises(ValueError, match="cannot be matched"):
            corpus.encode(new)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Corpus.from_matrix([[1, 0.37]]), "row 0, column 1.*TF-IDF"),
        (lambda: Corpus.from_matrix([[0, 0], [-1, 2]]), "row 1, column 0 is negative"),
        (lambda: Corpus.from_matrix([[np.nan]]), "missing"),
        (lambda: Corpus.from_matrix([[3_000_000_000]]), "3,000,000,000 tokens; the limit"),
        (lambda: Corpus.from_matrix([1, 2]), "1-D"),
        (lambda: Corpus.from_matrix([["a"]]), "numbers"),
        (lambda: Corpus.from_matrix([[1, 2]], ["a"]), "2 columns"),
        (lambda: Corpus.from_matrix([[1, 2]], ["a", "a"]), "more than once"),
        (lambda: Corpus.from_matrix([[1, 2]], {"b", "a"}), "column order"),
        (lambda: Corpus.from_texts("one text"), "list or column"),
        (lambda: Corpus.from_texts([["a"]]), "not a text"),
        (lambda: Corpus.from_texts([]), "no documents"),
        (lambda: Corpus.from_texts(["cats"], ids=[1, 2]), "2 ids"),
        (lambda: Corpus.from_texts(["cats"], stop_words="english"), "list of words"),
        (lambda: Corpus.from_texts(["cats"], stemmer="lancaster"), "'porter', 'snowball'"),
        (lambda: Corpus.from_texts(["cats"], min_df=2), "leave no words"),
        (lambda: Corpus.from_tokens([["a"]]).take([0, 0]), "more than once"),
        (lambda: Corpus.from_tokens(["raw text"]), "from_texts"),
        (lambda: Corpus.from_tokens([["a", 1]]), "mixture"),
        (lambda: Corpus.from_tokens([[(0, 2)]]), r"\(0, 2\)"),
        (lambda: Corpus.from_tokens([["a"]]).encode(["a b"]), "not made from raw text"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


def test_a_frames_other_free_text_is_kept_only_on_request():
    summary = ["A long account of what the cats did all day", "Another, of the mice that hid"]
    frame = pd.DataFrame({"text": ["cats purr", "mice hide"], "year": [1, 2], "summary": summary})
    assert Corpus.from_frame(frame).metadata.columns.tolist() == ["year"]
    kept = Corpus.from_frame(frame, keep_columns="summary").metadata
    assert kept["summary"].tolist() == summary


@pytest.mark.parametrize(
    ("num_docs", "longest", "width"), [(3, 50_000, 8), (9000, 3, 2**20), (300, 400, 1), (4, 1, 5)]
)
def test_the_matrix_counts_tokens_across_blocks(num_docs, longest, width):
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, 0, *rng.integers(longest, size=num_docs - 2), 0])
    words = rng.integers(max(0, width - 9), width, offsets[-1])
    ids = list(range(num_docs))
    corpus = Corpus(words, offsets, list(range(width)), ids, np.zeros(num_docs, int))
    expected = sparse.csr_array((np.ones(len(words)), (corpus.docs, words)), (num_docs, width))
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(corpus.to_matrix(), part), getattr(expected, part))
