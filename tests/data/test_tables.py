"""Codes, gaps and labels mean the same from a file, pandas, polars and Arrow."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.data.labels import typed_column

LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]
LONG = 1234567890123456789


@pytest.fixture
def write(tmp_path):
    def write(content, name="a.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("make", LIBRARIES)
def test_a_frames_rows_are_its_observations(make):
    values = np.random.default_rng(0).normal(size=(30, 2))
    table = make({"a": values[:, 0], "b": values[:, 1]})
    for kind in (lz.Sequences, lz.Table):
        data = kind.of(table)
        assert (data.features, data.values.tolist()) == (("a", "b"), values.tolist())
    assert lz.Sequences.of([table, table]).lengths.tolist() == [30, 30]
    assert np.asarray(lz.Sequences.of(table["b"])).tolist() == values[:, 1].tolist()
    assert lz.Examples.of(table).matrix.toarray().tolist() == values.tolist()
    texts = make({"text": ["cats purr", "dogs bark"]})["text"]
    assert lz.Examples.of(texts).features == ("bark", "cats", "dogs", "purr")


@pytest.mark.parametrize("make", LIBRARIES)
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["042", "0042", "042"], ["042", "0042", "042"]),
        ([str(LONG), "", str(LONG + 1)], [str(LONG), None, str(LONG + 1)]),
        (["1.1", "1.10", "1.1"], ["1.1", "1.10", "1.1"]),
        (["1.5", "\uff12.5", "3.5", "2.5", "NA"], [1.5, 2.5, 3.5, 2.5, None]),
        (["a", "NA", "."], ["a", None, "."]),
        (["1.5", ".", "2.5", "NA", "4"], [1.5, None, 2.5, None, 4]),
    ],
)
def test_text_is_typed_as_in_a_file(write, make, cells, expected):
    path = write("t,x\n" + "".join(f"{t},{cell}\n" for t, cell in enumerate(cells)))
    assert lz.read_sequences(path, "x").same_as(lz.Sequences.of(expected))
    assert lz.Sequences.of(make({"x": cells})).same_as(lz.Sequences.of(expected))


@pytest.mark.parametrize("gap", [[], [None]])
def test_long_ids_keep_every_digit(gap, tmp_path):
    ids = [LONG, LONG + 1, *gap, LONG]
    pl.DataFrame({"x": ids}).write_parquet(tmp_path / "a.parquet")
    dated = pd.Series([LONG, LONG + 1, LONG], pd.Index([1, 2, 4], name="day"))
    forms = [ids, pd.Series(ids, dtype="Int64"), pl.Series(ids), pa.array(ids), dated]
    for data in [*map(lz.Sequences.of, forms), lz.read_sequences(tmp_path / "a.parquet")]:
        assert data.alphabet() == (LONG, LONG + 1)
    assert lz.Sequences.of([0.5] * len(ids)).with_states(ids).state_names == (LONG, LONG + 1)
    with pytest.raises(ValueError, match="lost digits"):
        lz.Sequences.of(np.array([LONG, np.nan])).alphabet()


def test_codes_are_still_numbers_to_a_model_of_numbers(write):
    path = write("a,b,s\n007,1.10,1.10\n012,1.1,1.2\n003,2,\n")
    assert lz.read_sequences(path, "a").numbers().tolist() == [[7], [12], [3]]
    data = lz.read_sequences(path, ["a", "b"], state_column="s")
    assert data.values.tolist() == [[7, 1.1], [12, 1.1], [3, 2]]
    assert data.state_names == ("1.10", "1.2")


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["01234", "99999"], [1234, 99999]),
        (["True", "False"], [True, False]),
        ([True, False], ["True", "False"]),
        ([1, 2], ["1", "2"]),
        (pd.Categorical([1, 2]), ["01", "2.0"]),
    ],
)
def test_a_category_is_matched_whatever_its_type(fitted, new):
    examples = lz.Examples.of(pd.DataFrame({"x": fitted}))
    found = examples.encode(pd.DataFrame({"x": new}))
    assert found.matrix.toarray().tolist() == examples.matrix.toarray().tolist()


def test_a_value_whose_type_hides_its_meaning_is_refused():
    with pytest.raises(ValueError, match="could be '0042' or '042'"):
        lz.Examples.of(pd.DataFrame({"x": ["042", "0042"]})).encode(pd.DataFrame({"x": [42]}))
    for fitted, new in [("01234", 1234), ("True", True), (1, "1")]:
        with pytest.raises(ValueError, match="when fitting"):
            lz.Examples.of([{"x": fitted}]).encode([{"x": new}])


@pytest.fixture(scope="module")
def pets():
    frame = pd.DataFrame({"size": [1.0, 2, 8, 9, 3, 7], "coat": list("aabbba")}, list("uvwxyz"))
    labels = pd.Series(["cat", "cat", "dog", "dog", "cat", "dog"], frame.index)
    return frame, labels, lz.MaxEnt().fit(frame, y=labels)


@pytest.mark.parametrize("make", LIBRARIES)
def test_a_classifier_takes_any_library(pets, make):
    frame, labels, fit = pets
    table = make(frame.to_dict("list") | {"y": labels.tolist(), "w": [1, 2] * 3})
    np.testing.assert_array_equal(fit.predict_proba(table), fit.predict_proba(frame))
    expected = fit.score(frame, labels, sample_weight=[1, 2] * 3)
    assert fit.score(table, table["y"], sample_weight=table["w"]) == expected


@settings(max_examples=15)
@given(st.permutations(range(6)))
def test_shuffling_labelled_input_changes_nothing(pets, order):
    frame, labels, fit = pets
    shuffled = labels.iloc[order]
    assert fit.score(frame, shuffled) == fit.score(frame, labels)
    corpus = lz.Corpus.from_tokens([["a"]] * 6, ids=frame.index, metadata={"y": shuffled})
    assert corpus.metadata["y"].tolist() == labels.tolist()
    assert lz.MaxEnt().examples(corpus, shuffled).labels.tolist() == [0, 0, 1, 1, 0, 1]
    data = lz.Sequences.of(frame["size"])
    assert data.with_states(shuffled).states.tolist() == [0, 0, 1, 1, 0, 1]
    some = data.with_states(shuffled[:3])
    known = {frame.index[at]: some.state_names[k] for at, k in enumerate(some.states) if k >= 0}
    assert known == shuffled[:3].to_dict()


def test_labels_that_do_not_match_are_refused():
    data = lz.Sequences.of(pd.Series([1.0, 2.0], ["a", "b"]))
    with pytest.raises(ValueError, match="different indexes"):
        data.with_states(pd.Series([0, 1], ["b", "c"]))


def test_metadata_and_ids_go_by_label():
    documents, table = [["a"], ["b"], ["c"]], pd.DataFrame({"n": [0, 10, 20]})
    for labelled in (table.rename_axis("id"), table.set_axis(pd.Index([0, 1, 2]))):
        corpus = lz.Corpus.from_tokens(documents, ids=[2, 0, 1], metadata=labelled)
        assert corpus.metadata["n"].tolist() == [20, 0, 10]
    with pytest.raises(ValueError, match="ids or"):
        lz.Corpus.from_tokens(documents, ids=[2, 0, 1], metadata=table)
    ids = pd.Series(["z", "x", "y"], [2, 0, 1])
    assert lz.Corpus.from_texts(pd.Series(["cats", "dogs", "mice"]), ids=ids).ids == list("xyz")


@pytest.mark.parametrize("format", ["%d/%m/%Y", "%d %b %Y", "%a, %d %b %Y %H:%M:%S"])
def test_a_corpus_has_dates_from_a_file_and_from_memory(write, format):
    days = pd.to_datetime(["2024-02-13", None, "2023-12-01"])
    frame = pd.DataFrame({"day": days.strftime(format), "text": "cats"})
    for corpus in [
        lz.read_corpus(write(frame.to_csv(index=False, na_rep="NA"))),
        lz.Corpus.from_frame(frame),
        lz.Corpus.from_texts(frame["text"], metadata=pl.DataFrame(pa.table(frame[["day"]]))),
    ]:
        assert corpus.metadata["day"].tolist() == days.tolist()


def test_unclear_dates_stay_text_until_they_are_needed():
    column = pd.Series(["01/02/2024", "03/02/2024"], name="day")
    assert typed_column(column) is column
    with pytest.raises(ValueError, match="day or the month"):
        typed_column(column, strict=True)


def test_nested_lists_that_could_be_rows_are_refused():
    with pytest.raises(ValueError, match="30 steps of 2 features"):
        lz.Sequences.of([[0.5, 1.5]] * 30)
    with pytest.raises(ValueError, match="no moves"):
        lz.MarkovChain().fit([["a"], ["b"]] * 10)


ROWS = [[1, 2.5, "cats purr"], [2, 3.5, "dogs bark"], [3, 1.5, "cats hiss"], [4, 0.5, "mice"]]


def as_csv(*rows):
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows([["n", "x", "text"], *rows])
    return file.getvalue()


@pytest.mark.parametrize(
    "extra",
    [
        [["Number", "How much?", "Why?"], [f'{{"ImportId":"QID{n}"}}' for n in range(3)]],
        [["(count)", "[mm]", ""]],
    ],
    ids=["Qualtrics", "units"],
)
def test_further_headers_are_left_out(write, extra):
    path = write(as_csv(*extra, *ROWS))
    corpus = lz.read_corpus(path)
    assert (len(corpus), corpus.metadata["n"].tolist()) == (4, [1, 2, 3, 4])
    for data in (lz.read_sequences(path, "x"), lz.Sequences.from_frame(pd.read_csv(path), "x")):
        assert data.numbers()[:, 0].tolist() == [2.5, 3.5, 1.5, 0.5]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["count", "mm", "words"], *ROWS], "line 2.*units"),
        ([["", "mm", ""], *ROWS], "line 2.*units"),
        ([*ROWS, ["Total", 8, ""]], "line 6.*totals"),
        ([["Grand total", 8, ""], *ROWS], "line 2.*totals"),
    ],
)
def test_other_rows_that_are_not_data_are_refused(write, rows, cause):
    path = write(as_csv(*rows))
    for read in (lz.read_corpus, lambda path: lz.read_sequences(path, "n")):
        with pytest.raises(ValueError, match=cause):
            read(path)


def test_totals_and_old_row_numbers_in_memory():
    frame = pd.DataFrame({"Unnamed: 0": [0, 1], "a": [1.5, 2.5]})
    assert lz.Table.of(frame).features == lz.Examples.of(frame).features == ("a",)
    frame.loc["Total"] = frame.sum()
    with pytest.raises(ValueError, match="totals"):
        lz.Table.of(frame)


@pytest.mark.parametrize("mark", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("has_labels", [True, False])
def test_tables_as_r_writes_them(write, mark, has_labels):
    rows = [['"1"', "1.5", r'"cats, \"big\" ones"'], ['"2"', "NA", '"dogs bark"']]
    if not has_labels and mark != " ":
        rows[0][2] = rows[0][2].replace("\\", '"')  # as write.csv escapes them
    lines = [['"x"', '"text"'], *(row[not has_labels :] for row in rows)]
    path = write("".join(mark.join(line) + "\n" for line in lines), "a.txt")
    assert lz.read_corpus(path, text_column="text").texts == ('cats, "big" ones', "dogs bark")
    np.testing.assert_array_equal(lz.read_sequences(path, "x"), [1.5, np.nan])


def test_columns_between_spaces_need_no_quotes(write):
    path = write("a   b\n1 0.5  2\n2 1.5  3\n", "a.dat")
    assert lz.read_table(path).values.tolist() == [[0.5, 2], [1.5, 3]]


def test_a_missing_header_is_named(write):
    with pytest.raises(ValueError, match="set header to false"):
        lz.read_corpus(write("cats purr\tpets\nbonds fall\tmoney\n", "a.tsv"))
    for content in ("2024-01-01\t1.5\n2024-01-02\t2.5\n", "sun\nrain\nsun\n"):
        with pytest.raises(ValueError, match="set header to false"):
            lz.read_sequences(write(content, "a.tsv"))


def test_a_text_files_column_is_used_or_refused(write):
    path = write("TI\tAB\nOne\tcats purr\nTwo\tdogs bark\n", "a.txt")
    assert lz.read_corpus(path, text_column="AB").texts == ("cats purr", "dogs bark")
    with pytest.raises(ValueError, match="no column is called 'body'"):
        lz.read_corpus(path, text_column="body")
    with pytest.raises(ValueError, match="text_column applies only"):
        lz.read_corpus(path, text_column="AB", format="lines")
    assert lz.read_corpus(write("id\ttext\na\tcats\n", "b.txt")).ids == ["a"]


@pytest.mark.parametrize("name", ["id", "number"])
def test_parquet_keeps_an_index_of_consecutive_integers(tmp_path, name):
    frame = pd.DataFrame({"text": ["cats", "dogs"], "x": [1.5, 2]}, pd.RangeIndex(7, 9, name=name))
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert lz.read_corpus(path).ids == [7, 8]
    assert lz.read_sequences(path, "x", time_column=name).index.tolist() == [7, 8]
    for option in ({"header": False}, {"encoding": "cp1252"}):
        with pytest.raises(ValueError, match=next(iter(option))):
            lz.read_table(path, "x", **option)


def test_parquet_is_ordered_by_an_index_of_dates(tmp_path):
    days = pd.date_range("2024", periods=3, name="day")
    pd.DataFrame({"x": [1, 2, 3]}, days)[::-1].to_parquet(tmp_path / "a.parquet")
    assert np.asarray(lz.read_sequences(tmp_path / "a.parquet")).tolist() == [1, 2, 3]


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    folder = tmp_path / "x.parquet"
    for year, part, text in [(2020, 9, "cats"), (2020, 10, "dogs"), (2021, 0, "mice")]:
        (folder / f"year={year}").mkdir(parents=True, exist_ok=True)
        frame = pd.DataFrame({"text": [text], "n": [part]})
        frame.to_parquet(folder / f"year={year}" / f"part.{part}.parquet")
    (folder / "_SUCCESS").touch()
    corpus = lz.read_corpus(folder)
    assert corpus.texts == ("cats", "dogs", "mice")
    assert corpus.metadata["year"].tolist() == [2020, 2020, 2021]
    data = lz.read_sequences(folder, "n", sequence_column="year")
    assert (data.lengths.tolist(), np.asarray(data).tolist()) == ([2, 1], [9, 10, 0])


def test_a_files_own_ids_never_reorder_its_other_columns(write):
    lines = [f'{{"id": {id}, "n": {n}, "text": "cats"}}' for n, id in enumerate([2, 0, 1])]
    assert lz.read_corpus(write("\n".join(lines), "a.jsonl")).metadata["n"].tolist() == [0, 1, 2]
