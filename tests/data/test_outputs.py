import contextlib
import csv
import io
import stat
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.data.outputs import check_writable, writing


def write(path, content, **options):
    with writing(path, **options) as file:
        file.write(content)


def test_a_file_is_replaced_only_on_request_and_stays_private(tmp_path):
    write(path := tmp_path / ("é" * 120), b"old")
    path.chmod(0o600)
    with pytest.raises(FileExistsError):
        write(path, b"new")
    assert path.read_bytes() == b"old"
    (link := tmp_path / "link").symlink_to(path)
    write(link, b"new", overwrite=True)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)
    assert set(tmp_path.iterdir()) == {path, link}


@pytest.mark.parametrize("links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept(links, tmp_path, monkeypatch):
    def no_links(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr("pathlib.Path.hardlink_to", no_links)
    with pytest.raises(FileExistsError), writing(path := tmp_path / "a"):
        write(path, b"first")
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [b"first"]


def test_a_killed_writers_file_is_removed_but_not_a_live_ones(tmp_path):
    with writing(tmp_path / "[a]") as file:
        left = Path(file.name)
    (tmp_path / "[a]").rename(left)
    with writing(path := tmp_path / "[a]", overwrite=True) as slow:
        write(path, b"quick")
        slow.write(b"slow")
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [b"slow"]


@pytest.mark.parametrize(
    ("name", "cause"), [("", "a folder"), ("new/", "a folder"), ("a/b", "exist")]
)
def test_a_bad_path_is_refused(name, cause, tmp_path):
    with pytest.raises(OSError, match=cause):
        check_writable(f"{tmp_path}/{name}", overwrite=True)


@given(st.lists(st.text("=+-@\t\r\n ,\"'a1한", min_size=1), min_size=2, max_size=6))
def test_csv_keeps_every_text_and_none_can_run(words):
    heading, *cells = words
    table = pd.DataFrame(
        {heading: pd.Categorical(cells), "number": -1.5}, pd.Index(cells, name="x")
    )
    with contextlib.redirect_stdout(io.StringIO()) as output:
        lz.write_csv(table)
    rows = list(csv.reader(io.StringIO(output.getvalue(), newline="")))
    assert [row[2] for row in rows[1:]] == ["-1.5"] * len(cells)
    texts = [rows[0][1], *(cell for row in rows[1:] for cell in row[:2])]
    for text, word in zip(texts, [heading, *(c for c in cells for _ in "ab")], strict=True):
        assert text in (word, f"'{word}")
        assert not text.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        assert text == word or word[0] not in "a1한"


def test_csv_files_keep_gaps_digits_and_the_encoding(tmp_path):
    table = pd.DataFrame({"word": ["한", None], "mixed": [-3, "-x"], "share": [1 / 3, None]})
    lz.write_csv(table, path := tmp_path / "a.csv", encoding="utf-8-sig")
    assert path.read_text("utf-8") == f"\ufeffword,mixed,share\n한,-3,{1 / 3}\n,'-x,\n"
    with pytest.raises(FileExistsError):
        lz.write_csv(table, path)


def test_csv_takes_any_library_s_table_and_an_encoding_only_for_a_file(capsys):
    table = pytest.importorskip("polars").DataFrame({"word": ["=sum"]})
    lz.write_csv(table)
    assert capsys.readouterr().out == "word\n'=sum\n"
    with pytest.raises(ValueError, match="only to a file"):
        lz.write_csv(table, encoding="utf-8-sig")
