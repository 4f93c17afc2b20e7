from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from latentzoo import Corpus
from latentzoo.data import coding
from latentzoo.data.corpus import as_corpus

TEXTS = ["mice fear cats", "", "cats cats purr"]
CORPUS = Corpus.from_texts(TEXTS)


def test_scikit_learn_output_comes_with_its_vectoriser():
    vectoriser = pytest.importorskip("sklearn.feature_extraction.text").CountVectorizer()
    counts = vectoriser.fit_transform(TEXTS)
    for vocabulary in (vectoriser, vectoriser.vocabulary_, vectoriser.get_feature_names_out()):
        assert Corpus.from_matrix(counts, vocabulary).same_as(CORPUS)
        assert as_corpus((counts, vocabulary)).same_as(CORPUS)
        assert CORPUS.encode((counts, vocabulary)).same_as(CORPUS)


def test_gensim_bags_come_with_their_dictionary():
    dictionary = pytest.importorskip("gensim.corpora").Dictionary(map(str.split, TEXTS[::-1]))
    bags = [dictionary.doc2bow(text.split()) for text in TEXTS]

    class Stream(list):
        id2word = dictionary

    assert Corpus.from_bow(iter(bags), dictionary).vocabulary == ["cats", "purr", "fear", "mice"]
    for form in [(iter(bags), dictionary), (bags, dictionary.token2id), Stream(bags)]:
        assert CORPUS.encode(form).same_as(CORPUS)
    with pytest.raises(ValueError, match=r"pass \(documents, dictionary\)"):
        CORPUS.encode(bags)


@given(st.lists(st.lists(st.integers(0, 9), max_size=6), max_size=5))
def test_bags_count_what_token_lists_do(documents):
    documents = [*documents, [3]]
    tokens = Corpus.from_tokens(documents)
    for bags in ([Counter(d) for d in documents], ([(w, 1.0) for w in d] for d in documents)):
        assert tokens.encode(bags).same_as(tokens)


def test_tables_of_texts_and_of_counts_are_taken_as_they_are():
    frame = pd.DataFrame({"year": [1, 2, 3], "text": TEXTS}, ["a", "b", "c"])
    for corpus in (as_corpus(frame), CORPUS.encode(frame)):
        assert corpus.same_as(CORPUS)
        assert corpus.metadata["year"].to_dict() == {"a": 1, "b": 2, "c": 3}
    assert as_corpus(pd.DataFrame({"body": TEXTS})).same_as(CORPUS)
    counts = pd.DataFrame.sparse.from_spmatrix(CORPUS.to_matrix() * 1.0, columns=CORPUS.vocabulary)
    assert as_corpus(counts).same_as(CORPUS)
    assert as_corpus(pd.DataFrame({"text": [2], "word": [1]})).vocabulary == ["text", "word"]


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        ([[(0, 0.37)]], "TF-IDF"),
        ([[(-1, 1), (0, 1)]], "id -1 is not in the vocabulary"),
        ([[("cats", "NOUN")]], "document 0 is not a list of .* pairs"),
        (([[(2, 1)]], {0: "a", 1: "b"}), "id 2 is not in the vocabulary"),
        ((np.eye(2), {"a": 0, "b": 2}), "from 0 to 1"),
        ((np.eye(2), {"a": 0, "b": 0}), "more than once"),
        (pd.DataFrame({"body": TEXTS, "year": 1}), "from_frame"),
        ([[(10**12, 1)]], "words; the limit"),
        ([[(0, 3e9)]], "tokens; the limit"),
        (sparse.coo_array((10**12, 2)), "documents; the limit"),
        (sparse.coo_array((2, 10**12)), "words; the limit"),
    ],
)
def test_bad_forms_are_refused_with_their_cause(documents, cause):
    with pytest.raises(ValueError, match=cause):
        as_corpus(documents)


@pytest.mark.parametrize("limit", ["MAX_TOKENS", "MAX_WORDS", "MAX_DOCUMENTS"])
def test_a_stream_stops_at_the_limit(limit, monkeypatch):
    monkeypatch.setattr(coding, limit, 5)
    numbers = iter(range(100))
    with pytest.raises(ValueError, match="the limit is 5"):
        Corpus.from_tokens([number] for number in numbers)
    assert next(numbers) < 10
    with pytest.raises(ValueError, match="the limit is 5"):
        Corpus.from_texts(["aa\u2014bb\u2014cc\u2014dd\u2014ee\u2014ff"] + [""] * 5)
