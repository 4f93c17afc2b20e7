import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from latentzoo import Corpus

TEXTS = ["cats purr", "dogs bark", "cats hiss"]


def saved(corpus, folder):
    corpus.to_dataset().to_netcdf(folder / "corpus.nc", engine="h5netcdf")
    return Corpus.from_dataset(xr.load_dataset(folder / "corpus.nc", engine="h5netcdf"))


def test_metadata_follows_its_documents():
    corpus = Corpus.from_texts(iter(TEXTS), ids="abc", metadata={"year": [1, 2, 3]})
    assert corpus.metadata["year"].to_dict() == {"a": 1, "b": 2, "c": 3}
    assert corpus.take([2, 0]).metadata["year"].to_dict() == {"c": 3, "a": 1}
    assert corpus.prune(min_df=2).metadata.equals(corpus.metadata)
    assert pd.concat(part.metadata for part in corpus.split()).sort_index().equals(corpus.metadata)
    assert Corpus.from_texts(["cats"]).encode(corpus).metadata.equals(corpus.metadata)
    assert corpus.encode(["cats"]).metadata.shape == (1, 0)


def test_rows_go_by_label_where_they_have_one():
    table = pd.DataFrame({"year": [3, 1, 2]}, index=["c", "a", "b"])
    for corpus in [
        Corpus.from_texts(pd.Series(TEXTS, ["a", "b", "c"]), metadata=table),
        Corpus.from_tokens([["x"]] * 3, ids="abc", metadata=table),
        Corpus.from_matrix(np.eye(3), metadata=pd.DataFrame({"year": [1, 2, 3]}, [2, 0, 1])),
        Corpus.from_texts(pd.Series(TEXTS), metadata=table.set_axis([2, 0, 1])),
    ]:
        assert corpus.metadata["year"].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="3 documents, but 2 rows"):
        Corpus.from_texts(TEXTS, metadata=table[:2])


def test_a_frame_gives_texts_ids_and_metadata():
    frame = pd.DataFrame({"body": TEXTS, "key": [7, 8, 9], "year": [1, 2, 3]}, [0, 0, 1])
    corpus = Corpus.from_frame(frame, text_column="body", id_column="key", min_df=2)
    assert corpus.metadata.to_dict() == {"year": {7: 1, 8: 2, 9: 3}}
    assert corpus.vocabulary == ["cats"]
    tokens = Corpus.from_frame(frame.assign(body=frame["body"].str.split()), text_column="body")
    assert (tokens.ids, tokens.num_tokens, tokens.metadata.shape) == ([0, 1, 2], 6, (3, 2))
    with pytest.raises(ValueError, match=r"text_column.*'body', 'key', 'year'"):
        Corpus.from_frame(frame)


def test_every_kind_of_column_is_saved(tmp_path):
    times = pd.DatetimeIndex(np.array(["2020-01-01T12:00", "NaT", "1492-10-12"], "datetime64[s]"))
    table = pd.DataFrame(
        {
            "words": [1, 2, 2**62],
            "a/b": [0.5, np.nan, np.inf],
            "": ["NA", None, "\0 연도"],
            7: [True, False, True],
            "doc": times,
            "zoned": times.tz_localize("UTC").tz_convert("Asia/Seoul"),
            "offset": pd.to_datetime(["2020-01-01T00:00+05:30"] * 3),
            "wait": pd.to_timedelta([1, None, 3], "D"),
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            "count": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "size": pd.Categorical(["big", None, "small"], ["small", "big"], ordered=True),
            "mixed": [datetime.date(2020, 1, 2), ["x", 1], {"k": None}],
        }
    )
    corpus = Corpus.from_texts(TEXTS, ids="abc", metadata=table)
    pd.testing.assert_frame_equal(saved(corpus, tmp_path).metadata, corpus.metadata)


@given(st.text(), st.lists(st.none() | st.booleans() | st.integers() | st.text(), min_size=1))
def test_any_cells_survive_a_dataset(name, cells):
    table = pd.DataFrame({name: pd.Series(cells, dtype=object)})
    corpus = Corpus.from_matrix(np.ones((len(cells), 1)), metadata=table)
    assert Corpus.from_dataset(corpus.to_dataset()).metadata[name].tolist() == cells


def test_a_corpus_without_documents_still_encodes(tmp_path):
    corpus = Corpus.from_texts(TEXTS, ids="abc", metadata={"year": [1, 2, 3]}).take([0, 2])
    bare = saved(corpus.without_documents(), tmp_path)
    assert (len(bare), bare.num_tokens, bare.metadata.shape) == (0, 0, (0, 0))
    encoded = bare.encode(["The dogs and CATS"])
    assert encoded.same_as(corpus.encode(["The dogs and CATS"]))
    assert (encoded.num_tokens, encoded.num_unknown.tolist()) == (1, [1])


@pytest.mark.parametrize("cells", [[2024, "cats purr"], ["cats purr", 2024], [1.5, 2.5]])
def test_a_number_among_the_texts_is_named(cells):
    with pytest.raises(ValueError, match=r"'text' has a number in row \d"):
        Corpus.from_frame(pd.DataFrame({"text": cells}))


@pytest.mark.parametrize("odd", ["\ud83d", "\0"], ids=["surrogate", "NUL"])
def test_no_word_or_id_is_one_that_a_file_cannot_hold(odd, tmp_path):
    corpus = Corpus.from_texts([f"cats{odd} {odd} purr"], tokenizer=str.split)
    assert saved(corpus, tmp_path).vocabulary == ["cats", "purr"]
    assert corpus.encode([f"cats{odd}"]).num_tokens == 1
    with pytest.raises(ValueError, match=r"the word .* holds a NUL"):
        Corpus.from_tokens([[f"cats{odd}"]])
    with pytest.raises(ValueError, match=r"the document id .* holds a NUL"):
        Corpus.from_texts(["cats"], ids=[f"a{odd}"])
