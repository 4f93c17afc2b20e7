import gzip
import io

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from latentzoo import read_corpus
from latentzoo.data.readers import files

BANNER = "%%MatrixMarket matrix coordinate real general\n"


def spelt(counts, kind, number=str):
    rows = [[(w, number(row[w])) for w in np.flatnonzero(row)[::-1]] for row in counts]
    cells = [f"{d + 1} {w + 1}\t{n}" for d, row in enumerate(rows) for w, n in row]
    sizes = [*map(str, counts.shape), str(len(cells))]
    lines = {
        "ldac": [" ".join([str(len(row)), *(f"{w}:{n}" for w, n in row)]) for row in rows],
        "svm": [" ".join(["+1", *(f"{w + 1}:{n}" for w, n in row), "# a: b"]) for row in rows],
        "uci": [*sizes, *cells],
        "mm": [BANNER + "% about", " ".join(sizes), *cells],
    }
    return "\r\n".join(lines[kind]) + " "


@pytest.mark.parametrize("kind", ["ldac", "svm", "uci", "mm"])
@given(
    counts=arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 1200)),
    number=st.sampled_from(["{}", "{:.1f}", "{:e}", "{:012}"]),
    chunk=st.sampled_from([3, 50, 4096]),
)
def test_round_trip_however_the_file_is_cut(write, kind, counts, number, chunk):
    path = write(f"any.{kind}", spelt(counts, kind, number.format))
    options = {"vocabulary": [f"w{w}" for w in range(counts.shape[1])]}
    options |= {"zero_based": False} if kind == "svm" else {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_CHUNK", chunk)
        assert np.array_equal(read_corpus(path, **options).to_matrix().toarray(), counts)


def test_words_are_their_numbers_when_there_is_no_list(write):
    for kind in ("ldac", "svm"):
        fitted = read_corpus(write(f"a.{kind}", "3 0:1 1:1 5:1"))
        assert fitted.encode(read_corpus(write(f"b.{kind}", "1 1:2"))).words.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "listed", "words"),
    [
        ("news.dat", "vocab.txt", "cat\r\ndog\r\nunused\r\n"),
        ("news.mtx.gz", "news.dict.txt", "2\n1\tdog\t1\n2\tunused\t0\n0\tcat\t1\n"),
        ("docword.news.txt.gz", "vocab.news.txt", "cat\ndog\nunused"),
    ],
)
def test_the_word_list_is_found_beside_the_file(tmp_path, name, listed, words):
    kind = "ldac" if "dat" in name else "mm" if "mtx" in name else "uci"
    content = spelt(np.array([[1, 2, 0], [0, 0, 0]]), kind).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
    (tmp_path / listed).write_text(words)
    assert read_corpus(tmp_path / name).vocabulary == ["cat", "dog", "unused"]
    assert read_corpus(tmp_path / name, min_df=1).vocabulary == ["cat", "dog"]


@pytest.mark.parametrize("form", [np.array, sparse.coo_array, lambda x: sparse.coo_array(x).T])
def test_what_scipy_writes_is_read_either_way_round(write, form):
    counts, file = [[1, 0, 2], [0, 3, 0]], io.BytesIO()
    scipy.io.mmwrite(file, form(counts))
    corpus = read_corpus(write("a.mtx", file.getvalue()), vocabulary=list("abc"))
    assert corpus.to_matrix().toarray().tolist() == counts


def test_svmlight_keeps_its_labels_and_may_count_from_zero(write):
    path = write("a.svmlight", "# about\n+1 qid:3 0:1 1:2\n-1 qid:4 1:1 # note\n")
    corpus = read_corpus(path, vocabulary=["cat", "dog"])
    assert corpus.to_matrix().toarray().tolist() == [[1, 2], [0, 1]]
    assert corpus.metadata.to_dict("list") == {"label": [1, -1], "qid": [3, 4]}
    many = read_corpus(write("a.svmlight", "1,2 1:1\n 2:1\n"))
    assert (many.metadata["label"].tolist(), many.lengths.tolist()) == (["1,2", ""], [1, 1])


def test_weights_are_read_on_request(write):
    for kind in ("ldac", "svm", "mm"):
        path = write(f"a.{kind}", spelt(np.array([[0.5, -2.25]]), kind))
        assert read_corpus(path, weights=True).to_matrix().toarray().tolist() == [[0.5, -2.25]]


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("ldac", "1 0:1\n\n2 0:1\n", "line 3: expected a number N"),
        ("ldac", ("1 0:1" + " " * 500 + "\n") * 300 + "1 0 1:\n", "line 301: expected"),
        ("ldac", "0.5 0\n", "line 1: expected"),
        ("ldac", "1 0:1_0\n", "line 1: expected"),
        ("ldac", "1 -1:1\n", "word id -1"),
        ("ldac", "1 3:1\n", "word id 3 is not from 0 to 2"),
        ("ldac", "1 0:0.5\n", "line 1.*TF-IDF"),
        ("ldac", "1 0:3000000000\n", "limit"),
        ("svm", "1 1:1\n1 cat:1\n", "line 2: expected a label"),
        ("svm", "1 1:1\n", "set zero_based"),
        ("svm", "1 0:1 3:1\n", "has word 3"),
        ("uci", "1\nthree\n1\n", "line 2: expected a size"),
        ("uci", "1\n3\n2\n1 1 1\n2 1 1\n", "line 5: Row index out of bounds"),
        ("uci", "1\n3\n2\n1 1 1\n", "Truncated"),
        ("uci", "1\n4\n1\n1 1 1\n", "4 columns, but 3 words"),
        ("mm", BANNER + "1 3 1\n1 1 3,5\n", "line 3: expected a document's number"),
        ("mm", BANNER.replace("real", "integer") + "1 3 1\n1 1 1.5\n", "not a whole number"),
        ("mm", "1 3 1\n1 1 3\n", "line 1: expected '%%MatrixMarket"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_cause(write, kind, content, cause):
    with pytest.raises(ValueError, match=f"a.{kind}.*{cause}"):
        read_corpus(write(f"a.{kind}", content), vocabulary=list("abc"))


def test_five_formats_of_one_corpus_give_the_same_counts(real_text):
    kinds = ("ldac", "uci", "mm", "svmlight", "mallet")
    first, *others = (read_corpus(real_text / f"formats/lee.{kind}") for kind in kinds)
    assert (len(first), first.num_tokens, len(first.vocabulary)) == (300, 36_770, 3502)
    for corpus in others:
        assert sorted(corpus.vocabulary) == sorted(first.vocabulary)
        order = pd.Index(corpus.vocabulary).get_indexer(first.vocabulary)
        assert not (corpus.to_matrix()[:, order] != first.to_matrix()).nnz


def test_the_ap_corpus_has_its_published_size(real_text):
    corpus = read_corpus(real_text / "ap/ap.dat.xz")
    assert (len(corpus), corpus.num_tokens, len(corpus.vocabulary)) == (2246, 435_838, 10_473)


def test_svmlight_may_spell_out_its_words(write):
    path = write("a.svmlight", "pets 2020:1\npets purr:1 cats:2 # a:b\necon 9:30:1 cats:1 café:3\n")
    corpus = read_corpus(path)
    assert corpus.vocabulary == ["2020", "9:30", "café", "cats", "purr"]
    assert corpus.to_matrix().toarray().tolist()[1:] == [[0, 0, 0, 2, 1], [0, 1, 3, 1, 0]]
    assert corpus.metadata["label"].tolist() == ["pets", "pets", "econ"]
    backwards = read_corpus(path, vocabulary=corpus.vocabulary[::-1])
    assert corpus.encode(backwards).same_as(corpus)
    with pytest.raises(ValueError, match="'2020' is not in the vocabulary"):
        read_corpus(path, vocabulary=["cats"])
    with pytest.raises(ValueError, match="zero_based cannot apply"):
        read_corpus(path, zero_based=True)
    with pytest.raises(ValueError, match="line 2: expected a label"):
        read_corpus(write("a.svmlight", "pets cats:1\npets cats:many\n"))


def test_a_matrix_of_unsigned_integers_is_read(write):
    path = write("a.mtx", BANNER.replace("real", "unsigned-integer") + "1 2 1\n1 2 3\n")
    corpus = read_corpus(path, vocabulary={"dog": 1, "cat": 0})
    assert (corpus.vocabulary, corpus.words.tolist()) == (["cat", "dog"], [1, 1, 1])
