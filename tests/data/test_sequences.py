import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st

import latentzoo as lz

VALUES = st.sampled_from([[0, 1, 7, None], [0.5, -3.25, np.nan], ["a", "NA", "é", "", None]])


@given(st.data())
def test_sequences_come_back_as_they_went_in(data):
    values = st.sampled_from(data.draw(VALUES))
    parts = data.draw(st.lists(st.lists(values, min_size=1, max_size=5), min_size=1, max_size=4))
    assume(len(parts) == 1 or max(map(len, parts)) > 1)  # or else they are the steps of one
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
        ([[0.5], [1.5], [None]], [3], 1),
        (list(np.arange(3)[:, None]), [3], 1),
        ([[[1]], [[2]]], [1, 1], 1),
        ([["yes"], ["no"]], [1, 1], 1),
        (list(np.full((30, 2), 0.5)), [2] * 30, 1),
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


def test_word_and_tag_pairs_are_words_with_known_states():
    sentences = [[("the", "D"), ("dog", "N")], [("dogs", "N"), ("run", None)]]
    data = lz.Sequences.of(sentences)
    assert data.same_as(lz.Sequences.of([["the", "dog"], ["dogs", "run"]]))
    assert (data.state_names, data.states.tolist()) == (("D", "N"), [0, 1, 1, -1])
    assert lz.Sequences.of([("a", "b"), ("b", "c")]).states is None  # two short sequences


def test_sequences_of_one_length_come_back_as_a_list():
    values = np.arange(24.0).reshape(3, 4, 2)
    for given_as in (values, list(values), values.tolist()):
        data = lz.Sequences.of(given_as)
        assert [part.tolist() for part in data.like(data.values)] == values.tolist()
    with pytest.raises(ValueError, match="same features"):
        lz.Sequences.of([[[1, 2]], [[1, 2, 3]]])
