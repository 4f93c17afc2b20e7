import bz2
import csv
import gzip
import io
import json
import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from latentzoo import Corpus, read_corpus

TEXTS = ("Cats, café cats", "NA", "Dogs; bark")
CSV = 'id,text\na,"Cats, café cats"\nb,NA\nc,Dogs; bark\n'
JSONL = "\n".join(json.dumps({"id": i, "text": t}) for i, t in zip("abc", TEXTS, strict=True))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")

    def read(name, content, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(folder / name, **options)

    return read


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


def test_ldac_ids_name_words_when_there_is_no_vocabulary(read):
    assert read("a.ldac", "2 1:1 5:1").encode(read("b.ldac", "1 1:2")).words.tolist() == [1, 1]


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


@given(st.lists(st.text('ab ,;"\n'), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_csv_round_trip(read, texts, delimiter):
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    found = read("any.csv", content.getvalue()).texts
    assert [text.strip() for text in found] == [text.strip() for text in texts]


@given(arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 4)))
def test_ldac_round_trip(read, counts):
    pairs = [[f"{w}:{row[w]}" for w in np.flatnonzero(row)[::-1]] for row in counts]
    content = "\n".join(" ".join([str(len(row)), *row]) for row in pairs)
    vocabulary = [f"w{w}" for w in range(counts.shape[1])]
    assert np.array_equal(
        read("any.ldac", content, vocabulary=vocabulary).to_matrix().toarray(), counts
    )


def test_ldac_finds_its_vocabulary(tmp_path):
    (tmp_path / "news.dat").write_text("2 0:1.0 1:2\n0\n")
    (tmp_path / "vocab.txt").write_text("cat\r\ndog\r\nunused\r\n")
    assert read_corpus(tmp_path / "news.dat").vocabulary == ["cat", "dog", "unused"]
    assert read_corpus(tmp_path / "news.dat", min_df=1).vocabulary == ["cat", "dog"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,body\n1,x\n", "set text_column to one of 'id', 'body'"),
        ("a.csv", "id,text\n1,x\n2,cats, dogs\n", "line 3: 3 cells"),
        ("a.csv", 'id,text\n1,"open\n2,x\n', "line 2"),
        ("a.csv", "kind,body\ntext,cats\ntext,dogs\n", "one of 'kind', 'body'"),
        ("a.csv", "text,text\nx,y\n", "more than one"),
        ("a.csv", "id,text\n", "no documents"),
        ("a.txt", "café".encode("cp1252"), "set encoding"),
        ("a.txt", "cats".encode("utf-16-le"), "set encoding"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2"),
        ("a.jsonl", '{"text": ["a"]}', "holds a list"),
        ("a.jsonl.xz", lzma.compress(JSONL.encode())[:-20], "cut short"),
        ("a.ldac", "1 0:1\n2 0:1\n", "line 2"),
        ("a.ldac", "1 -1:1\n", "word id -1"),
        ("a.ldac", "1 0:0.5\n", "TF-IDF"),
        ("a.ldac", "1 0:3000000000\n", "limit"),
        ("a.docx", "x", "set format"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_files_name_the_cause(read, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(name, content)


def test_real_corpora_have_their_published_sizes(real_text):
    for file, size in [
        ("ap/ap.dat.xz", (2246, 435_838, 10_473)),
        ("formats/lee.ldac", (300, 36_770, 3502)),
    ]:
        corpus = read_corpus(real_text / file)
        assert (len(corpus), corpus.num_tokens, len(corpus.vocabulary)) == size
