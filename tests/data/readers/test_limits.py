import gzip
import io
import tracemalloc
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.data.readers import files

CSV = b'id,t,n,text\na,2024-01-02,1.5,"cats, dogs"\nb,2024-01-01,2,mice\n'
FRAME = pd.DataFrame({"t": [2, 1], "n": [1.5, 2], "text": ["cats", "mice"]})
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def read_series(path):
    return lz.read_sequences(path, "n", time_column="t")


SAMPLES = [
    (lz.read_corpus, "a.txt", b"cats\nmice\n"),
    (lz.read_corpus, "a.csv", CSV),
    (lz.read_corpus, "a.tsv", CSV.replace(b",", b"\t")),
    (lz.read_corpus, "a.csv.gz", gzip.compress(CSV, mtime=0)),
    (lz.read_corpus, "a.json", FRAME.to_json().encode()),
    (lz.read_corpus, "a.jsonl", FRAME.to_json(orient="records", lines=True).encode()),
    (lz.read_corpus, "a.mallet", b"a x cats\nb y mice\n"),
    (lz.read_corpus, "a.ldac", b"2 0:1 3:2\n1 1:1\n"),
    (lz.read_corpus, "a.svm", b"1 qid:1 1:1 3:2 # a\n-1 2:1\n"),
    (lz.read_corpus, "a.uci", b"2\n3\n2\n1 1 1\n2 3 2\n"),
    (lz.read_corpus, "a.mm", f"{BANNER}2 3 2\n1 1 1\n2 3 2\n".encode()),
    (lz.read_corpus, "a.parquet", FRAME.to_parquet()),
    (lz.read_corpus, "a.xlsx", None),
    (read_series, "b.csv", CSV),
    (lz.read_table, "c.csv", b"a;b\n1,5;2\n3;4\n"),
    (lz.read_sequences, "b.txt", b"a b a\nb NA\n"),
    (lz.read_sequences, "a.fa", b">a\nACGT\n>b\nAN\n"),
    (lz.read_tagged, "c.txt", b"# a b c\ncats N\npurr V\n\nhush V\n"),
    (lz.read_tagged, "a.conllu", b"1\tcats\t_\tN\t_\t_\t_\t_\t_\t_\n"),
]
NOISE = st.binary(max_size=30) | st.text(' \t\n,;:"#>[]{}-.019ae', max_size=4).map(str.encode)


@pytest.mark.parametrize(("read", "name", "sample"), SAMPLES, ids=[one[1] for one in SAMPLES])
def test_random_bytes_give_data_or_an_error_that_names_the_file(
    write, workbook, read, name, sample
):
    sample = sample or workbook(A=[list(FRAME), *FRAME.to_numpy().tolist()])
    assert len(read(write(name, sample)))
    places = st.integers(0, len(sample))

    @given(places, st.sampled_from([0, 1, 2, len(sample)]), NOISE)
    def check(start, dropped, noise):
        try:
            outcome = len(read(write(name, sample[:start] + noise + sample[start + dropped :])))
        except ValueError as error:
            outcome = name in str(error) and "\n" not in str(error)
        assert outcome

    check()


def refused(path, cause):
    """Check that a file is refused, and return the most memory that was held."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            lz.read_corpus(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.txt.gz", "a.json.gz", "a.parquet.gz"])
def test_a_file_that_unpacks_past_the_limit_is_never_held(write, monkeypatch, name):
    monkeypatch.setattr(files, "MAX_BYTES", 2**24)
    monkeypatch.setattr(files, "_UNMEASURED", 2**18)
    path = write(name, gzip.compress(b'"' + b"a" * 2**20) + gzip.compress(b"a" * 2**20) * 16)
    assert refused(path, "unpacks to more than the limit") < 2**22


def with_shared_text(content, text):
    """Make every number of a workbook stand for one text, stored once as Excel stores it."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w", 8) as new:
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            new.writestr(name, old.read(name).replace(b't="n"', b't="s"'))
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t>{text}</t></si></sst>")
    return file.getvalue()


def test_workbooks_and_parquet_are_measured_unpacked(write, workbook, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 50_000)
    long = pd.DataFrame({"text": ["a" * 30_000, "b" * 30_000]})
    repeated = pd.DataFrame({"text": ["a" * 1000] * 60})  # which both formats store once
    for name, content in [
        ("a.xlsx", workbook(A=[["text"], *long.to_numpy().tolist()])),
        ("a.xlsx", with_shared_text(workbook(A=[["text"], *[[0]] * 60]), "a" * 1000)),
        ("a.parquet", long.to_parquet(compression="gzip")),
        ("a.parquet", repeated.to_parquet()),
    ]:
        assert len(content) < 10_000
        refused(write(name, content), "unpacks to more than the limit")


def test_a_stray_cell_cannot_make_a_sheet_fill_the_memory(write, workbook):
    content = workbook(A={"A1": "text", "A2": "cats", "XFD1048576": "x"})
    refused(write("a.xlsx", content), "1,048,576 rows and 16,384 columns")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mm", f"{BANNER}9000000000 3 1\n1 1 1\n", "9,000,000,000 documents"),
        ("a.mm", f"{BANNER}1 3 400000000\n1 1 1\n", "cut short"),
        ("a.mm", "%%MatrixMarket matrix array real general\n90000 90000\n1\n", "counts; the limit"),
        ("a.uci", "1\n9000000000\n1\n1 1 1\n", "9,000,000,000 words"),
        ("a.svm", "1 9000000000:1\n", "word id 9000000000"),
    ],
)
def test_sizes_that_a_file_declares_are_checked_first(write, name, content, cause):
    import scipy.io  # noqa: F401, so that loading it is not counted

    assert refused(write(name, content), cause) < 2**21


def test_a_line_has_a_limit(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE", 2**17)
    refused(write("a.txt", "cats\n" + "a" * 2**19), "line 2: over the limit")
    refused(write("a.json", '["' + "a" * 2**19), "line 1: a value is over the limit")
