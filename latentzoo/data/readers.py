"""Read a corpus from files."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from latentzoo.data import files
from latentzoo.data.checks import check_choice
from latentzoo.data.coding import MAX_WORDS
from latentzoo.data.corpus import Corpus

FORMATS = ("folder", "lines", "csv", "jsonl", "ldac")
_EXTENSIONS = {
    ".txt": "lines",
    ".cor": "lines",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".ldac": "ldac",
    ".lda-c": "ldac",
    ".blei": "ldac",
    ".dat": "ldac",
}
_TEXT_FILES = {".txt", ".text", ".md"}


class _Document(NamedTuple):
    text: str
    id: Any  # None if the file gives none


def read_corpus(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    text_column: str = "text",
    id_column: str | None = None,
    vocabulary: str | os.PathLike[str] | Sequence[str] | None = None,
    encoding: str = "utf-8-sig",
    **options: Any,
) -> Corpus:
    """Read a corpus from a folder or a file, plain or compressed with gzip, bzip2 or xz.

    Parameters
    ----------
    path : path
    format : {"folder", "lines", "csv", "jsonl", "ldac"}, optional
        By default taken from the extension.
    text_column : str
        The CSV column or JSON key that holds the text. Case and outer spaces are ignored.
    id_column : str, optional
        The column or key that labels documents. By default "id", if its values are distinct.
    vocabulary : path or list of str, optional
        For LDA-C, a word a line. By default ``<file>.vocab`` or ``vocab.txt`` beside the file.
    encoding : str
        UTF-8 by default, with or without a byte-order mark.
    **options
        For text, the options of `Corpus.from_texts`; for LDA-C, those of `Corpus.prune`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "notes.csv"
    >>> _ = path.write_text("id,text\\nfirst,Cats chase mice\\nsecond,Mice hide\\n")
    >>> read_corpus(path).ids
    ['first', 'second']
    """
    path = Path(path).expanduser()
    path.stat()  # a missing file is reported as such, whatever its name
    format = format or _guess_format(path)
    check_choice("format", format, FORMATS)
    if format == "ldac":
        return _read_ldac(path, vocabulary, encoding, options)
    if vocabulary is not None:
        raise ValueError("vocabulary applies only to LDA-C files")

    if format == "folder":
        found = _read_folder(path, encoding)
    elif format == "lines":
        found = (_Document(line, number) for number, line in _filled_lines(path, encoding))
    else:
        read = _read_csv if format == "csv" else _read_jsonl
        found = read(path, encoding, text_column, id_column)
    documents = list(found)
    if not documents:
        raise ValueError(f"{path} holds no documents")
    ids = [document.id for document in documents]
    usable = id_column is not None or (None not in ids and len(set(map(str, ids))) == len(ids))
    texts = [document.text for document in documents]
    return Corpus.from_texts(texts, **{"ids": ids if usable else None, **options})


def _guess_format(path: Path) -> str:
    format = "folder" if path.is_dir() else _EXTENSIONS.get(files.uncompressed(path).suffix.lower())
    if format is None:
        raise ValueError(f"cannot tell the format of {path}; set format to {' or '.join(FORMATS)}")
    return format


def _filled_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    return (item for item in enumerate(files.lines(path, encoding), 1) if item[1].strip())


def _read_folder(folder: Path, encoding: str) -> Iterator[_Document]:
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    texts = [name for name in visible if files.uncompressed(name).suffix.lower() in _TEXT_FILES]
    if not texts:
        raise ValueError(f"{folder} holds no {', '.join(sorted(_TEXT_FILES))} files")
    for name in texts:
        yield _Document("".join(files.lines(folder / name, encoding)), name.as_posix())


def _find_columns(
    names: Sequence[str], text_column: str, id_column: str | None, where: str
) -> tuple[str, str | None]:
    text = files.find_column(names, text_column, "text_column", where)
    if id_column is not None:
        return text, files.find_column(names, id_column, "id_column", where)
    return text, next(iter(files.matches(names, "id")), None)


def _read_csv(
    path: Path, encoding: str, text_column: str, id_column: str | None
) -> Iterator[_Document]:
    header, _, rows = files.read_csv(path, encoding, text_column)
    if not header:
        return
    text, label = _find_columns(header, text_column, id_column, str(path))
    for _, row in rows(header.index(text) + 1):
        cells = dict(zip(header, row, strict=False))
        yield _Document(cells[text], label and cells.get(label, "").strip())


def _read_jsonl(
    path: Path, encoding: str, text_column: str, id_column: str | None
) -> Iterator[_Document]:
    for number, line in _filled_lines(path, encoding):
        where = f"{path}, line {number}"
        try:
            record = json.loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{where}: not a whole JSON object") from error
        if not isinstance(record, dict):
            raise ValueError(f"{where}: expected a JSON object with a {text_column!r} key")
        text, label = _find_columns(list(record), text_column, id_column, where)
        if not isinstance(record[text], str | None):
            raise ValueError(f"{where}: {text!r} holds a {type(record[text]).__name__}, not text")
        yield _Document(record[text] or "", label and record[label])


def _read_ldac(path: Path, vocabulary: Any, encoding: str, pruning: dict[str, Any]) -> Corpus:
    if misplaced := set(pruning) - {"min_df", "max_df", "max_words"}:
        raise ValueError(
            f"{', '.join(sorted(misplaced))} cannot apply to LDA-C, which holds counts"
        )
    if vocabulary is None:
        plain = files.uncompressed(path)
        beside = Path(f"{plain}.vocab"), plain.with_suffix(".vocab"), path.with_name("vocab.txt")
        vocabulary = next((file for file in beside if file.is_file()), None)
    if isinstance(vocabulary, str | os.PathLike):
        listed = "".join(files.lines(Path(vocabulary), encoding)).rstrip().split("\n")
        vocabulary = [word.strip() for word in listed]
    limit = MAX_WORDS if vocabulary is None else len(vocabulary)

    rows = []
    for number, line in _filled_lines(path, encoding):
        try:
            numbers = np.array(line.replace(":", " ").split(), float)
        except ValueError:
            numbers = np.zeros(0)
        if not len(numbers) == 2 * line.count(":") + 1 or numbers[0] != len(numbers) // 2:
            raise ValueError(f"{path}, line {number}: expected a number N, then N word:count pairs")
        ids = numbers[1::2]
        if (bad := ~((ids >= 0) & (ids < limit) & (ids == np.floor(ids)))).any():
            raise ValueError(
                f"{path}, line {number}: word id {ids[bad][0]:g} is not from 0 to {limit - 1}"
            )
        rows.append(numbers[1:])
    if not rows:
        raise ValueError(f"{path} holds no documents")

    pairs = np.concatenate(rows)
    offsets = np.cumsum([0, *(len(row) // 2 for row in rows)])
    columns = pairs[::2].astype(np.int32)
    width = columns.max(initial=0) + 1 if vocabulary is None else limit
    counts = sparse.csr_array((pairs[1::2], columns, offsets), shape=(len(rows), width))
    corpus = Corpus.from_matrix(counts, range(width) if vocabulary is None else vocabulary)
    return corpus.prune(**pruning) if pruning else corpus
