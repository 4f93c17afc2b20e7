import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo import Corpus
from latentzoo.data.corpus import as_corpus

WORDS = ["cats", "purr", "bonds", "fall"]
COUNTS = pd.DataFrame([[2, 1, 0, 0], [0, 0, 3, 1], [1, 0, 1, 2]], list("abc"), WORDS)
CORPUS = Corpus.from_matrix(COUNTS.to_numpy(), WORDS, ids="abc")
ORDERS = st.permutations(range(4))


def is_the_corpus(found):
    return found.same_as(CORPUS) and found.ids == CORPUS.ids


@given(ORDERS, ORDERS)
def test_columns_and_vocabulary_are_matched_by_label(order, other):
    named, numbered = COUNTS.iloc[:, order], COUNTS.set_axis(range(4), axis=1).iloc[:, order]
    by_number, by_word = pd.Series(WORDS).iloc[other], pd.Series(range(4), WORDS).iloc[other]
    for table in (named, numbered, xr.DataArray(named), named.astype("Int64")):
        for vocabulary in (WORDS, by_number, by_word, by_word.to_dict(), pl.Series(WORDS)):
            assert is_the_corpus(Corpus.from_matrix(table, vocabulary))


def test_the_order_of_new_columns_changes_no_result(text_fit):
    counts = COUNTS * 5
    pd.testing.assert_frame_equal(
        text_fit.transform(counts.iloc[:, ::-1]), text_fit.transform(counts)
    )
    assert text_fit.perplexity(counts.iloc[:, ::-1]) == text_fit.perplexity(counts)


def test_a_vocabulary_may_name_or_extend_the_columns_but_not_miss_one():
    assert is_the_corpus(Corpus.from_matrix(COUNTS.add_prefix("V"), WORDS))
    assert is_the_corpus(Corpus.from_matrix(COUNTS, pd.Series(WORDS, [1, 4, 5, 9])))
    assert Corpus.from_matrix(COUNTS, ["mice", *WORDS]).prune().same_as(CORPUS)
    with pytest.raises(ValueError, match="column 'fall' is not in the vocabulary"):
        Corpus.from_matrix(COUNTS, [*WORDS[:3], "rise"])


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("heading", [None, "doc_id", "id"])
@pytest.mark.parametrize("ids", [list("abc"), [0, 1, 2], [7, 8, 9]])
def test_a_saved_index_labels_the_documents(read, heading, ids):
    saved = COUNTS.set_axis(ids).to_csv(index_label=heading)
    corpus = as_corpus(read(io.StringIO(saved)))
    assert corpus.same_as(CORPUS)
    assert corpus.ids == ids


def test_an_index_saved_twice_is_no_word_but_a_word_called_id_is():
    twice = pd.read_csv(io.StringIO(pd.read_csv(io.StringIO(COUNTS.to_csv())).to_csv()))
    assert is_the_corpus(as_corpus(twice))
    assert as_corpus(COUNTS.rename(columns={"cats": "id"})).vocabulary[0] == "id"


@given(ORDERS, st.sampled_from(["Total", "All", "Grand total", "sum:"]))
def test_totals_are_left_out(order, label):
    table = COUNTS.assign(**{label: COUNTS.sum(axis=1)})
    table.loc[label] = table.sum()
    for form in (table.iloc[order], pl.read_csv(io.StringIO(table.iloc[order].to_csv()))):
        corpus = as_corpus(form)
        assert is_the_corpus(corpus.take(np.argsort(corpus.ids)))


def test_a_total_of_rows_since_dropped_is_left_out_but_a_word_called_total_is_not():
    table = COUNTS.rename(columns={"fall": "total"})
    table.loc["Total"] = table.sum() + 1
    corpus = as_corpus(table)
    assert (corpus.ids, corpus.vocabulary[-1]) == (CORPUS.ids, "total")


def test_totals_with_no_such_label_or_among_new_documents_are_refused():
    table = pd.concat([COUNTS, COUNTS.sum().to_frame("Total").T])
    with pytest.raises(ValueError, match="the row 3 is the sum of the others"):
        as_corpus(table.reset_index(drop=True))
    with pytest.raises(ValueError, match="the column 'length' is the sum of the others"):
        as_corpus(COUNTS.assign(length=COUNTS.sum(axis=1)))
    with pytest.raises(ValueError, match="total of the others"):
        lz.LSA(1).fit(table).transform(table)
