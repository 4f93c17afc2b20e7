import gzip
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz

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
        ("t,n\n03/04/2024,2\n", {"time_column": "t"}, "line 2.*03/04/2024.*time_format"),
        ("t,n\n2024-01-01,2\nsoon,3\n", {"time_column": "t"}, "line 3.*'soon'"),
        ("t,n\n1,2\n,3\n", {"time_column": "t"}, "line 3.*'t' is empty"),
        ("t,n\n1,2\n2,3\nTotal,5\n", {"columns": "n"}, "line 4.*totals"),
        ("t,n\n1,2.5\n2,3\n3,about 4\n", {"columns": "n"}, "line 4.*among the numbers"),
        ("t,n\n1,2\n2,3\n3,#DIV/0!\n", {"columns": "n"}, "line 4.*among the numbers"),
        ('t,n\n1,1.234\n2,"2,5"\n', {"columns": "n"}, "line 2.*thousands"),
        ("a b\nb a\n", {"format": "lines", "columns": "a"}, "columns applies only to tables"),
        ('t,n\n1,5\n2,"1,200"\n', {"time_column": "t"}, "line 3.*thousands"),
        ("t;n\n1;963\n2;1.120\n", {"time_column": "t"}, "line 3.*thousands"),
        ("t,n\n1,2\n2,3,4\n", {"time_column": "t"}, "line 3"),
    ],
)
def test_an_ambiguous_file_names_the_cause(text, options, cause, tmp_path):
    (path := tmp_path / "odd.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        lz.read_sequences(path, **options)


def test_row_labels_without_a_name_are_not_data(tmp_path):
    pd.DataFrame({"a": [1.5, 2], "b": [3, 4]}).to_csv(tmp_path / "table.csv")
    assert np.asarray(lz.read_table(tmp_path / "table.csv")).tolist() == [[1.5, 3], [2, 4]]


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_excel_and_parquet_give_what_csv_gives(write, workbook, kind):
    rows = [["b", date(2024, 2, 1), 1.5], ["a", date(2024, 1, 9), None], ["b", date(2024, 1, 3), 4]]
    frame = pd.DataFrame(rows, [7, 3, 5], ["Site", "day", "level"])
    content = frame.to_parquet() if kind == "parquet" else workbook(A=[[], list(frame), *rows])
    roles = {"sequence_column": "site", "time_column": "day"}
    data = lz.read_sequences(write(f"a.{kind}", content), **roles)
    clean = lz.read_sequences(write("a.csv", frame.to_csv()), **roles)
    assert data.same_as(clean)
    assert data.index.tolist() == clean.index.tolist()
    np.testing.assert_array_equal(data, [4, 1.5, np.nan])
    table = lz.read_table(write(f"a.{kind}", content), "LEVEL")
    assert (table.features, len(table)) == (("LEVEL",), 3)


def test_an_error_in_a_spreadsheet_is_not_a_gap(write, workbook):
    content = workbook(A={"C3": "n", "C4": 1, "C5": 2, "C6": "#DIV/0!"})
    with pytest.raises(ValueError, match="row 6: '#DIV/0!'"):
        lz.read_sequences(write("a.xlsx", content))


@given(
    values=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    marks=st.sampled_from(["., ", ".,,", ",;.", ",;\u00a0", ".;'", ",\t "]),
    minus=st.sampled_from("-\u2212"),
)
def test_numbers_round_trip_in_every_countrys_spelling(write, values, marks, minus):
    point, delimiter, group = marks
    spelling = str.maketrans(".,-", point + group + minus)
    cells = [f'"{value / 100:,.2f}"'.translate(spelling) for value in values]
    content = "\n".join(f"{cell}{delimiter}{cell}" for cell in cells)
    found = lz.read_table(write("any.csv", f"a{delimiter}b\n{content}")).values
    assert found.tolist() == [[value / 100] * 2 for value in values]


@pytest.mark.parametrize(
    "format", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%y"]
)
def test_dates_are_read_where_they_show_their_order(write, format):
    days = pd.to_datetime(["2024-05-02", "2024-01-31", "2023-12-01"])
    content = pd.DataFrame({"t": days.strftime(format), "n": [3, 2, 1]}).to_csv(index=False)
    given = format if "%y" in format else None
    data = lz.read_sequences(write("a.csv", content), time_column="t", time_format=given)
    assert (data.index.tolist(), np.asarray(data).tolist()) == (days[::-1].tolist(), [1, 2, 3])


def test_symbols_that_look_like_numbers_stay_symbols(write):
    for symbols in (["0", "1-5", "6+"], ["1_2", "12"], ["1", "2", "3", "4", "5+"]):
        assert lz.read_sequences(write("a.csv", "\n".join(["s", *symbols]))).symbols == tuple(
            sorted(symbols)
        )


def test_a_table_needs_no_header(write):
    assert np.asarray(lz.read_sequences(write("a.txt", "1\n2\n"), header=False)).tolist() == [1, 2]
    table = lz.read_table(write("a.csv", "1,5;2\n3;4,5\n"), header=False)
    assert table.values.tolist() == [[1.5, 2], [3, 4.5]]


@given(st.data(), st.sampled_from([" ", "\t", ",", "; "]))
def test_a_sequence_a_line_round_trip(write, data, separator):
    steps = st.sampled_from(data.draw(st.sampled_from([["a", "é", "b_2"], [0, 7, -2.5]])))
    rows = data.draw(st.lists(st.lists(steps, min_size=2, max_size=4), min_size=1, max_size=4))
    content = "\r\n\r\n".join(separator.join(map(str, row)) for row in rows)
    found = lz.read_sequences(write("any.seq", content), format="lines")
    assert found.same_as(lz.Sequences.of(rows))
    assert found.index[-1] == (2 * len(rows) - 1, len(rows[-1]))


def test_lines_may_have_gaps_padding_or_no_separator(write):
    padded = lz.read_sequences(write("a.txt", "new york,NA,rome\nrome,,\n"), separator=",")
    assert padded.same_as(lz.Sequences.of([["new york", None, "rome"], ["rome"]]))
    letters = lz.read_sequences(write("a.txt", "HTH\nT\n"), separator="")
    assert letters.same_as(lz.Sequences.of([list("HTH"), ["T"]]))


@given(st.lists(st.text("ACGTacgt", min_size=1), min_size=1, max_size=3), st.integers(1, 9))
def test_fasta_round_trip(write, sequences, width):
    lines = []
    for number, bases in enumerate(sequences):
        lines += [f">s{number} about", ";old comment"]
        lines += [bases[start : start + width] for start in range(0, len(bases), width)]
    found = lz.read_sequences(write("any.fa", "\r\n".join(lines)))
    assert found.same_as(lz.Sequences.of([list(bases.upper()) for bases in sequences]))
    saved = lz.Sequences.from_dataset(found.to_dataset())
    assert saved.index[-1] == (f"s{len(sequences) - 1}", len(sequences[-1]))


def test_n_is_a_gap_in_dna_and_an_amino_acid_in_a_protein(write):
    dna, protein = (lz.read_sequences(write("a.fa", f">a\n{s}")) for s in ("ACNNGTRA", "MNLXK"))
    assert (dna.symbols, dna.gaps.sum()) == (tuple("ACGT"), 3)
    assert (protein.symbols, protein.gaps.sum()) == (tuple("KLMN"), 1)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "year\tcount\n1900\t3\n", "table with a header"),
        ("a.txt", "sun\nrain\n", "set separator to ''"),
        ("a.txt", "1,5 2,5\n", "line 1.*set separator"),
        ("a.txt", "a,b\n,,\n", "line 2: the sequence is empty"),
        ("a.fa", "ACGT\n", "line 1: expected '>'"),
        ("a.fa", ">a\nAC\nG7\n", "line 3: '7'"),
        ("a.fa", ">a\n>b\nAC\n", "line 1.*'a' is empty"),
        ("a.fa", ">a\nAC\n>a\nAC\n", "line 3.*more than once"),
    ],
)
def test_an_unclear_file_of_sequences_names_the_cause(write, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        lz.read_sequences(write(name, text))


def test_the_lambda_genome_has_its_published_length(real_data):
    genome = lz.read_sequences(real_data / "sequences/lambda.fa")
    assert (genome.lengths.tolist(), genome.symbols) == ([48_502], tuple("ACGT"))
