import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz

VALUES = st.sampled_from([[0, 1, 7, None], [0.5, -3.25, np.nan], ["a", "NA", "é", "", None]])


@given(st.data())
def test_sequences_come_back_as_they_went_in(data):
    values = st.sampled_from(data.draw(VALUES))
    parts = data.draw(st.lists(st.lists(values, min_size=1, max_size=5), min_size=1, max_size=4))
    sequences = lz.Sequences.from_dataset(lz.Sequences.of(parts).to_dataset())
    for found, part in zip(sequences.like(np.asarray(sequences, object)), parts, strict=True):
        assert [None if pd.isna(x) else x for x in found] == [
            None if pd.isna(x) else x for x in part
        ]


@pytest.mark.parametrize(
    ("data", "lengths", "width"),
    [
        ([1, 2, 3], [3], 1),
        ([[1, 2], [3, 4]], [2, 2], 1),
        (np.zeros((3, 2)), [3], 2),
        (np.zeros((2, 3, 4)), [3, 3], 4),
        (pd.Series([[1, 2], [3]]), [2, 1], 1),
        ((iter([1, 2]) for _ in ()), None, None),
        ("ACGT", [4], 1),
    ],
)
def test_what_counts_as_one_sequence(data, lengths, width):
    if lengths is None:
        with pytest.raises(ValueError, match="no observations"):
            lz.Sequences.of(data)
        return
    sequences = lz.Sequences.of(data)
    assert (sequences.lengths.tolist(), sequences.values.shape[1]) == (lengths, width)


def test_a_table_takes_lists_as_rows():
    assert lz.Table.of([[1, 2], [3, None], [5, 6]]).values.shape == (3, 2)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-03-30", periods=3, tz="Europe/Paris", name="when"),
        pd.period_range("2024-01", periods=3, freq="M"),
        pd.date_range("2024-03-30", periods=3, tz="dateutil/Europe/London"),
        pd.Index(pd.date_range("2024-03-30", periods=3).date),
        pd.Index(["x", "y", "x"]),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [0.5, 1.5, 0.5]], names=["id", "t"]),
    ],
)
def test_an_index_survives_a_file(index, tmp_path):
    lz.Sequences.of(pd.Series([1, 2, 3], index)).to_dataset().to_netcdf(tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc") as saved:
        found = lz.Sequences.from_dataset(saved).index
    assert (found.tolist(), found.names) == (index.tolist(), index.names)


def test_labels_follow_the_index():
    data = lz.Sequences.of(pd.Series([1.0, 2.0], ["a", "b"]))
    labelled = data.with_states(pd.Series(["high", "low"], ["b", "a"]))
    assert [labelled.state_names[n] for n in labelled.states] == ["low", "high"]


def test_a_fit_keeps_its_own_copy():
    values = np.array([1.0, 2.0, 4.0])
    fit = lz.HMM(1).fit(values)
    values[:] = 0
    assert np.asarray(fit.data).tolist() == [1, 2, 4]


CLEAN = "id,day,level\nNA,1,1.5\nNA,2,\nNA,10,-2.25\n007,1,4\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "id;day;level\nNA;1;1,5\nNA;2;NA\nNA;10;-2,25\n007;1;4\n",
        "River levels\n\n ID , Day,Level \nNA,10, -2.25\n,,\n007,1,4\n\nNA,1,1.5\nNA,2,NaN\n",
        ',id,day,level\n0,NA,1,"1.5"\n1,NA,2,\n2,NA,10,-2.25\n3,007,1,4\n',
        CLEAN.replace(",", "\t"),
    ],
)
def test_files_as_people_save_them(text, tmp_path):
    (path := tmp_path / "levels.csv.gz").write_bytes(gzip.compress(text.encode()))
    data = lz.read_sequences(path, sequence_column="id", time_column="day")
    assert data.index.tolist() == [("NA", 1), ("NA", 2), ("NA", 10), ("007", 1)]
    assert data.lengths.tolist() == [3, 1]
    np.testing.assert_array_equal(data, [1.5, np.nan, -2.25, 4])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("state\na\nb\nNA\na\n", ["a", "b", None, "a"]),
        ('state\na\n""\nb\n\n', ["a", None, "b"]),
        ("level\n1,5\n2,25\n", [1.5, 2.25]),
        ("River levels\nlevel\n1\n2\n", [1, 2]),
    ],
)
def test_a_single_column(text, expected, tmp_path):
    (path := tmp_path / "one.csv").write_text(text)
    assert (
        np.asarray(lz.read_sequences(path, text.split("\n")[text[0] == "R"])).tolist() == expected
    )


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("year,count\n1900,3\n", {}, "'year', 'count'; say which"),
        ("1\n2\n", {}, "header"),
        ("", {}, "no rows"),
        ("n\n1\n2\n\n4\n", {}, "line 4: a blank row"),
        ("n\n", {}, "no observations"),
        ("t,n\n1,2\n", {"columns": "m"}, "no column is called 'm'"),
        ("t,n\n1,2\n1,3\n", {"time_column": "t"}, "twice.*sequence_column"),
        ("t,n\n03/04/2024,2\n", {"time_column": "t"}, "line 2.*03/04/2024"),
        ('t,n\n1,5\n2,"1,200"\n', {"time_column": "t"}, "line 3.*thousands"),
        ("t;n\n1;963\n2;1.120\n", {"time_column": "t"}, "line 3.*thousands"),
        ("t,n\n1,2\n2,3,4\n", {"time_column": "t"}, "line 3"),
    ],
)
def test_an_ambiguous_file_names_the_cause(text, options, cause, tmp_path):
    (path := tmp_path / "odd.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        lz.read_sequences(path, **options)


def test_labels_are_never_taken_in_turn_from_a_table_that_was_sorted():
    frame = pd.DataFrame({"id": list("abab"), "v": [1, 2, 3, 4], "s": list("wxyz")})
    data = lz.Sequences.from_frame(frame, "v", sequence_column="id")
    assert data.with_states(frame["s"]).states.tolist() == [0, 2, 1, 3]
    with pytest.raises(ValueError, match="state_column"):
        data.with_states(list("wxyz"))
    parts = lz.Sequences.of([frame["v"][:2], frame["v"][2:]])
    assert parts.with_states([frame["s"][1::-1], frame["s"][2:]]).states.tolist() == [0, 1, 2, 3]


def test_categories_and_numbered_columns_keep_their_meaning():
    levels = ("low", "high", "never")
    data = lz.Sequences.of(pd.Series(pd.Categorical(["high", None, "low"], levels)))
    assert (data.symbols, data.values[:, 0].tolist()) == (levels, [1, -1, 0])
    assert lz.Sequences.of(pd.DataFrame({1: [5], 0: [7]})).numbers((0, 1)).tolist() == [[7, 5]]


def test_row_labels_without_a_name_are_not_data(tmp_path):
    pd.DataFrame({"a": [1.5, 2], "b": [3, 4]}).to_csv(tmp_path / "table.csv")
    assert np.asarray(lz.read_table(tmp_path / "table.csv")).tolist() == [[1.5, 3], [2, 4]]
