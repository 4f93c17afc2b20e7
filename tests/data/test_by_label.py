import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo import Corpus

TEXTS = ["cats purr", "dogs bark loudly", "mice", "cats chase mice daily"]
YEARS = [2000, 2001, 2002, 2003]
ORDERS = st.permutations(range(4))
IDS = st.sampled_from([[2, 0, 3, 1], [0, 1, 2, 3], [40, 10, 30, 20], list("dacb")])
BUILDERS = {
    "texts": lambda texts, **labels: Corpus.from_texts(texts, **labels),
    "tokens": lambda texts, **labels: Corpus.from_tokens(texts.str.split(), **labels),
    "bags": lambda texts, **labels: Corpus.from_bow(texts.map(lambda t: {t: 1}), **labels),
    "matrix": lambda texts, **labels: Corpus.from_matrix(texts.str.get_dummies(" "), **labels),
    "frame": lambda texts, **labels: Corpus.from_frame(texts.to_frame("text"), **labels),
}


@given(IDS, ORDERS, ORDERS)
def test_metadata_indexed_by_id_may_come_in_any_order(ids, order, other):
    table = pd.DataFrame({"year": YEARS, "text": TEXTS}, pd.Index(np.array(ids)))
    shuffled = table.iloc[order]
    for metadata in [
        shuffled,
        {"year": shuffled["year"], "text": table["text"].iloc[other]},
        shuffled.to_dict(),
        shuffled.rename_axis("id").reset_index(),
        pl.DataFrame(shuffled.rename_axis("id").reset_index().to_dict("list")),
    ]:
        found = Corpus.from_texts(TEXTS, ids=ids, metadata=metadata).metadata
        assert found[["year", "text"]].to_dict() == table.to_dict()


@pytest.mark.parametrize("form", BUILDERS)
@given(IDS, ORDERS, ORDERS)
def test_columns_of_one_table_may_each_come_in_any_order(form, ids, order, other):
    table = pd.DataFrame({"text": TEXTS, "key": ids, "year": YEARS}, list("pqrs"))
    given = {"ids": table["key"].iloc[order], "metadata": table[["year"]].iloc[other]}
    corpus = BUILDERS[form](table["text"], **given)
    assert (corpus.ids, corpus.metadata["year"].tolist()) == (ids, YEARS)


@given(IDS, ORDERS)
def test_a_table_s_own_columns_stay_together(ids, order):
    table = pd.DataFrame({"text": TEXTS, "id": ids, "year": YEARS}).iloc[order]
    for corpus in [
        Corpus.from_texts(table["text"], metadata=table),
        Corpus.from_texts(table["text"], ids=table["id"], metadata=table[["year"]]),
        Corpus.from_texts(list(table["text"]), ids=table["id"], metadata=table[["year"]]),
        Corpus.from_texts(list(table["text"]), ids=list(table["id"]), metadata=table),
        Corpus.from_texts(table["text"], metadata=pl.Series("year", list(table["year"]))),
        Corpus.from_frame(table, id_column="id"),
    ]:
        assert corpus.metadata["year"].tolist() == table["year"].tolist()


def test_a_file_s_ids_may_be_row_numbers_in_another_order(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,year,text\n2,2000,cats\n0,2001,dogs\n1,2002,mice\n")
    assert lz.read_corpus(path).metadata["year"].tolist() == [2000, 2001, 2002]


@given(IDS, ORDERS, st.lists(st.booleans(), min_size=4, max_size=4))
def test_a_mask_may_come_in_any_order(ids, order, keep):
    corpus = Corpus.from_texts(TEXTS, ids=ids, metadata={"keep": keep})
    mask, expected = corpus.metadata["keep"].iloc[order], np.array(ids)[keep].tolist()
    assert corpus.take(mask).ids == corpus.take(pl.Series(keep)).ids == expected
    assert corpus.take([0, 1]).take(mask).ids == [one for one in ids[:2] if one in expected]


def test_a_mask_from_the_original_table_goes_by_position():
    corpus = Corpus.from_texts(TEXTS, ids="abcd")
    mask = pd.Series([True, None, False, True], [0, 3, 4, 9], "boolean")
    assert corpus.take(mask).ids == ["a", "d"]
    assert corpus.take(np.nonzero([0, 1, 1, 0])).ids == ["b", "c"]
    for choice, cause in [
        (mask[::-1], "not indexed by the documents' ids"),
        ([True], "4 documents, but the mask has 1"),
        (["a"], "to choose by id"),
    ]:
        with pytest.raises(ValueError, match=cause):
            corpus.take(choice)


def test_dates_and_numbers_match_their_text():
    days = pd.date_range("2024-01-01", periods=4)
    for ids, index in [(days, days), (list("0123"), pd.Index([0, 1, 2, 3]))]:
        corpus = Corpus.from_texts(TEXTS, ids=ids, metadata=pd.Series(YEARS, index)[::-1])
        assert corpus.metadata[0].tolist() == YEARS


@pytest.mark.parametrize(
    ("ids", "metadata", "cause"),
    [
        ([2, 0, 3, 1], pd.DataFrame({"year": YEARS}), "ids or their row numbers"),
        ("abcd", pd.Series(YEARS, list("dcbx")), "no row for the document 'a'"),
        ("abcd", pd.Series([*YEARS, 1], list("abcdb")), "several rows for 'b'"),
        (None, {"a": pd.Series(YEARS, name="a"), "b": pd.Series(YEARS)[::-1]}, "different indexes"),
        (None, {"party": "left"}, "a value for each document"),
        (pl.Series([1, None, 3, 4]), None, "id of document 1 .* is missing"),
        (set("abcd"), None, "no order"),
    ],
)
def test_labels_that_leave_a_doubt_are_refused(ids, metadata, cause):
    with pytest.raises(ValueError, match=cause):
        Corpus.from_texts(TEXTS, ids=ids, metadata=metadata)


def test_from_frame_uses_or_refuses_ids_and_metadata():
    table = pd.DataFrame({"text": TEXTS, "year": YEARS})
    corpus = Corpus.from_frame(table, ids="abcd", metadata={"size": [2, 3, 1, 4]})
    assert corpus.metadata.loc["b"].to_dict() == {"year": 2001, "size": 3}
    with pytest.raises(ValueError, match="either id_column or ids"):
        Corpus.from_frame(table, ids="abcd", id_column="year")
    with pytest.raises(ValueError, match="both the table and metadata have a column 'year'"):
        Corpus.from_frame(table, metadata=table[["year"]])
