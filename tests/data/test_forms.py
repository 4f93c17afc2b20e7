from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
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
        (pl.DataFrame({"a": [1, None], "b": [1, 2]}), "row 1, column 0 is missing"),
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


LIBRARIES = {
    "polars": (pl.DataFrame, pl.Series),
    "lazy": (pl.LazyFrame, pl.Series),
    "arrow": (pa.table, pa.array),
    "chunks": (pa.record_batch, lambda cells: pa.chunked_array([cells])),
}


def described(corpus):
    return corpus.vocabulary, corpus.words.tolist(), corpus.ids, corpus.metadata.to_dict()


@pytest.mark.parametrize("library", LIBRARIES)
@settings(max_examples=8)
@given(st.lists(st.none() | st.text("ab c", max_size=8), max_size=4))
def test_the_frame_library_changes_no_corpus(library, texts):
    texts = [*texts, "ab cc", "bb"]
    ids, years = [f"d{n}" for n in range(len(texts))], list(range(2000, 2000 + len(texts)))
    tokens = [(text or "").split() or None for text in texts]
    counts = {word: [(text or "").count(word) for text in texts] for word in "ab"}
    known = Corpus.from_texts(["ab bb"])

    def corpora(table, column):
        whole = table({"key": ids, "text": texts, "year": years})
        yield from (
            as_corpus(whole),
            known.encode(whole),
            Corpus.from_frame(whole, id_column="key"),
        )
        for documents in (column(texts), column(tokens), table({"body": tokens}), table(counts)):
            yield from (as_corpus(documents), known.encode(documents))
        labels = {"ids": column(ids), "metadata": table({"year": years})}
        yield Corpus.from_texts(column(texts), stop_words=column(["cc"]), **labels)
        yield Corpus.from_tokens(column(tokens), metadata={"year": column(years)})
        yield Corpus.from_matrix(table(counts), column(["b", "a"]), **labels)
        yield as_corpus((table(counts), column(["b", "a"])))
        yield as_corpus(texts).take(column([year % 2 == 0 for year in years]))

    expected = map(described, corpora(pd.DataFrame, pd.Series))
    assert list(map(described, corpora(*LIBRARIES[library]))) == list(expected)


@pytest.mark.parametrize("form", [list, tuple, iter, pd.Series, lambda x: list(np.array(x))])
def test_lists_that_could_be_counts_or_word_numbers_are_refused(form):
    rows = [[2, 0, 1], [0, 1, 1]]
    for use in (as_corpus, Corpus.from_matrix(rows).encode, Corpus.from_tokens(rows).encode):
        with pytest.raises(ValueError, match="word numbers or rows of counts"):
            use(form(rows))


def test_lists_that_can_be_only_one_are_read():
    assert as_corpus([[2, 0, 1], [1]]).num_tokens == 4
    assert as_corpus([[2.0, 0.0], [3.0, 4.0]]).to_matrix().toarray().tolist() == [[2, 0], [3, 4]]
    assert Corpus.from_tokens([[5, 7]]).encode([[7, 7], [5, 7]]).words.tolist() == [1, 1, 0, 1]


def test_sets_are_read_in_sorted_order():
    letters = list("abcdefghijklmnop")
    assert as_corpus([set(letters), frozenset()]).words.tolist() == list(range(16))
    assert as_corpus({2 * letter for letter in letters}).texts == tuple(2 * x for x in letters)
    corpus = Corpus.from_texts(
        [" ".join(letters)], tokenizer=lambda t: set(t.split()), stop_words=[]
    )
    assert corpus.words.tolist() == list(range(16))
    assert as_corpus([set(), {("cats", 2)}]).lengths.tolist() == [0, 2]
