import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zipfile
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latentzoo import Corpus, read_corpus
from latentzoo.data.readers import files

TEXTS = ("Cats, café cats", "NA", "Dogs; bark")
CSV = 'id,text\na,"Cats, café cats"\nb,NA\nc,Dogs; bark\n'
FRAME = pd.DataFrame({"id": list("abc"), "text": TEXTS})
JSONL = "\n".join(json.dumps({"id": i, "text": t}) for i, t in zip("abc", TEXTS, strict=True))


@pytest.fixture(scope="module")
def read(write):
    return lambda name, content, **options: read_corpus(write(name, content), **options)


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CSV),
        ("windows.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("titled.csv", "Export of 2020,\n\n" + CSV.replace("id,text", "ID, Text ") + ",\n\n"),
        ("semi.csv", 'text;id\nCats, café cats;a\n\nNA;b\n"Dogs; bark";c'),
        ("tabs.tsv", "id\ttext\na\tCats, café cats\nb\tNA\nc\tDogs; bark\n"),
        ("packed.csv.gz", gzip.compress(CSV.encode())),
        ("packed.csv.bz2", bz2.compress(CSV.encode())),
        ("packed.csv.zip", zipped(**{"a.csv": CSV, "__MACOSX/._a.csv": "x"})),
        ("details.csv", "Exported by,script\n\n" + CSV.replace("\n", "\r")),
        ("plain.parquet", FRAME.to_parquet()),
        ("indexed.parquet.gz", gzip.compress(FRAME.set_index("id").to_parquet())),
        ("records.json", FRAME.to_json(orient="records", indent=2)),
        ("columns.json", FRAME.to_json()),
        ("lists.json", json.dumps(FRAME.to_dict("list"))),
        ("wrapped.json", FRAME.to_json(orient="table", index=False)),
        ("by-id.json", FRAME.set_index("id").to_json(orient="index")),
        ("lines.json", JSONL),
        ("array.jsonl", FRAME.to_json(orient="records")),
        ("plain.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
        ("packed.jsonl.xz", lzma.compress(JSONL.encode())),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_files_as_people_save_them(read, name, content):
    corpus = read(name, content)
    assert (corpus.texts, corpus.ids) == (TEXTS, ["a", "b", "c"])
    assert corpus.same_as(Corpus.from_texts(TEXTS))


def test_an_empty_cell_of_a_single_column_is_a_document(read):
    assert read("one.csv", 'text\ncats\n""\n\ndogs\n').texts == ("cats", "", "dogs")


def test_lines_are_labelled_by_number(read):
    corpus = read("lines.txt", "cats\n\ndogs\u2028bark\n")
    assert (corpus.ids, corpus.lengths.tolist()) == ([1, 3], [1, 2])


def test_folders_are_read_in_order_without_hidden_files(tmp_path):
    for name in ("b/one.txt", "a.TXT", ".git/x.txt", "._a.txt", "photo.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("cats\nand dogs")
    corpus = read_corpus(tmp_path, stemmer="porter")
    assert (corpus.ids, corpus.lengths.tolist()) == (["a.TXT", "b/one.txt"], [2, 2])


def test_other_columns_and_encodings(read):
    content = "key,body,id\nx,café,1\ny,,1\n".encode("cp1252")
    assert read("a.csv", content, text_column="body", encoding="cp1252").ids == [0, 1]
    corpus = read("a.csv", content, text_column="body", id_column="key", encoding="cp1252")
    assert (corpus.ids, corpus.texts) == (["x", "y"], ("café", ""))


@given(
    texts=st.lists(st.text('ab ,;"\n') | st.text("ab "), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    chunk=st.integers(1, 40),
)
def test_csv_round_trip_however_the_file_is_cut(read, texts, delimiter, chunk):
    content, texts = io.StringIO(), ["cats"] * 30 + texts
    csv.writer(content, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_CHUNK", chunk)
        found = read("any.csv", content.getvalue()).texts
    assert [text.strip() for text in found] == [text.strip() for text in texts]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,body\n1,x\n", "set text_column to one of 'id', 'body'"),
        ("a.csv", "id,text\n1,x\n2,cats, dogs\n", "line 3: 3 cells"),
        ("a.csv", 'id,text\n1,"open\n2,x\n', "line 2"),
        ("a.csv", "kind,body\ntext,cats\ntext,dogs\n", "one of 'kind', 'body'"),
        ("a.csv", "id,text\n" + "1,x\n" * 40_000 + "2\n3,x,y\n", "line 40002: 1 cell"),
        ("a.csv", "text,text\nx,y\n", "more than one"),
        ("a.csv", "id,text\n", "no documents"),
        ("a.txt", "café".encode("cp1252"), "set encoding"),
        ("a.txt", "cats".encode("utf-16-le"), "set encoding"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2"),
        ("a.jsonl", '{"text": ["a"]}', "holds a list"),
        ("a.jsonl.xz", lzma.compress(JSONL.encode())[:-20], "cut short"),
        ("a.txt", b"cats\n" * 40_000 + b"caf\xe9\n", "line 40001: not utf-8"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2: the file ends"),
        ("a.json", '[{"text": "a"},\n{"body": "b"}]', "line 2: no column is called 'text'"),
        ("a.json", "[" * 10**6, "nested too deeply"),
        ("a.jsonl", '["cats", "purr"]\n["dogs"]', "line 2: expected one array"),
        ("a.csv.zip", zipped(a=CSV, b=CSV), "2 files"),
        ("a.xlsx", CSV, "as an Excel workbook"),
        ("a.xlsx", zipped(a=CSV), "not an Excel workbook"),
        ("a.parquet", CSV, "as Parquet"),
        ("a.parquet", pd.DataFrame({"text": [1.5]}).to_parquet(), "row 1: 'text' holds a float"),
        ("a.mallet", "a x cats\nalone\n", "line 2: expected a name, a label"),
        ("a.mallet", b"\xac\xed\x00\x05", "made by MALLET"),
        ("a.docx", "x", "set format"),
    ],
    ids=lambda value: (
        value if isinstance(value, str) and "\n" not in value and len(value) < 50 else ""
    ),
)
def test_bad_files_name_the_cause(read, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(name, content)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"id_column": "kind"}, "line 3: the id 'x' appears more than once"),
        ({"id_column": "note"}, "line 2: the document has no id"),
        ({"keep_columns": ["kinds"]}, "set keep_columns to one of 'kind'"),
        ({"sheet": "News"}, "sheet applies only to excel"),
        ({"encoding": "hex"}, "unknown encoding"),
    ],
)
def test_bad_options_name_the_cause(read, options, cause):
    with pytest.raises(ValueError, match=cause):
        read("a.csv", "kind,note,text\nx,,cats\nx,b,dogs\n", **options)


COLUMNS = pd.DataFrame(
    {
        "id": ["007", "008"],
        "country": ["NA", "New Zealand"],
        "zip": ["01234", "99999"],
        "score": [1.5, None],
        "day": [datetime(2024, 1, 31), datetime(2024, 2, 1)],
        "summary": ["Short", "A second text that must not be saved"],
        "html": ["<p>Hello</p>", "x" * 300],
        "text": ["cats", "dogs"],
    }
)


@pytest.mark.parametrize("kind", ["csv", "semicolons.csv", "jsonl", "parquet", "xlsx"])
def test_labels_follow_the_documents_and_free_text_only_on_request(read, workbook, kind):
    content = {
        "csv": lambda: COLUMNS.to_csv(index=False),
        "semicolons.csv": lambda: COLUMNS.to_csv(sep=";", decimal=","),
        "jsonl": lambda: COLUMNS.to_json(orient="records", lines=True, date_format="iso"),
        "parquet": COLUMNS.to_parquet,
        "xlsx": lambda: workbook(News=[["Title"], [], list(COLUMNS), *COLUMNS.to_numpy().tolist()]),
    }[kind]()
    corpus = read(f"a.{kind}", content)
    assert (corpus.ids, corpus.texts) == (["007", "008"], ("cats", "dogs"))
    expected = COLUMNS[["country", "zip", "score", "day"]].set_axis(corpus.metadata.index)
    pd.testing.assert_frame_equal(corpus.metadata, expected, check_dtype=False)
    chosen = read(f"a.{kind}", content, keep_columns=["Summary"]).metadata
    assert chosen.to_dict("list") == {"summary": COLUMNS["summary"].tolist()}
    assert not len(read(f"a.{kind}", content, keep_columns=[]).metadata.columns)


def test_a_long_name_that_many_rows_share_is_a_label(read):
    name = "Department of Health and Human Services"
    assert set(read("a.csv", "by,text\n" + f"{name},cats\n" * 10).metadata["by"]) == {name}


def test_keys_may_differ_between_records(read):
    corpus = read("a.jsonl", '{"text": "a"}\n{"Text": "b", "n": 1, "tags": []}\n{"text": null}')
    assert corpus.metadata.fillna(0).to_dict("list") == {"n": [0, 1, 0]}


def test_ids_that_repeat_become_metadata(read):
    corpus = read("a.csv", "id,text\nx,cats\nx,dogs\n")
    assert (corpus.ids, corpus.metadata["id"].tolist()) == ([0, 1], ["x", "x"])


@pytest.mark.parametrize(
    "texts",
    [
        ["plain", '"Hello," she said', "last"],
        ['"It opens here', 'and closes here"', "last"],
        ['"It never closes', "last"],
    ],
)
def test_tabs_need_no_quoting(read, texts):
    rows = "".join(f"x\t{text}\n" for text in texts)
    assert list(read("a.tsv", "label\ttext\n" + rows).texts) == texts
    assert list(read("a.tsv", rows, header=False, text_column="2").texts) == texts


def test_a_header_may_hold_a_line_break(read):
    corpus = read("a.csv", 'id,"Full\ntext"\na,cats\n', text_column="full text")
    assert corpus.texts == ("cats",)


def test_the_sheet_with_the_column_is_read_unless_there_are_two(read, workbook):
    about, pets, money = [["Made in 2020"]], [["text"], ["cats"], [2024]], [["text"], ["bonds"]]
    assert read("a.xlsx", workbook(About=about, Pets=pets)).texts == ("cats", "2024")
    both = workbook(Pets=pets, Money=money)
    assert read("a.xlsx", both, sheet="money").texts == ("bonds",)
    with pytest.raises(ValueError, match="set sheet to one of 'Pets', 'Money'"):
        read("a.xlsx", both)


def test_mallet_takes_tokens_as_they_are_and_prepares_raw_text(read):
    content = "a pets the cats of new_york\nb, money, 401k\nc\tnone\tu.s. end\nd empty\n"
    corpus = read("a.mallet", content)
    assert (corpus.ids, corpus.lengths.tolist()) == (["a", "b", "c", "d"], [4, 1, 2, 0])
    assert {"the", "new_york", "401k", "u.s."} < set(corpus.vocabulary)
    assert corpus.metadata["label"].tolist() == ["pets", "money", "none", "empty"]
    assert "the" not in read("a.mallet", content, language="en").vocabulary
    assert read("a.mallet", "a pets The cats, a dog.\n").vocabulary == ["cats", "dog"]


def test_subfolders_label_their_files(tmp_path):
    for name in ("pets/101", "money/102"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("cats")
    assert read_corpus(tmp_path).metadata["folder"].tolist() == ["money", "pets"]


@given(
    texts=st.lists(st.text('aé😀 "\\\n,]'), min_size=1, max_size=4),
    layout=st.sampled_from([{}, {"indent": 1}, {"ensure_ascii": False}]),
    is_array=st.booleans(),
    chunk=st.integers(1, 40),
)
def test_json_round_trip_however_the_file_is_cut(read, texts, layout, is_array, chunk):
    records = [{"text": text, "n": -1.5e10, "ok": False} for text in texts]
    content = "\r\n".join(json.dumps(one, **layout) for one in ([records] if is_array else records))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_CHUNK", chunk)
        assert list(read("any.json", content).texts) == texts


@pytest.mark.parametrize(("name", "module"), [("a.xlsx", "python_calamine"), ("a.pq", "pyarrow")])
def test_a_missing_extra_names_its_install_command(read, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {module.replace('_', '-')}"):
        read(name, "")
