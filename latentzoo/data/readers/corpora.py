"""Read a corpus from a file or a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from latentzoo.data.checks import check_choice
from latentzoo.data.corpus import Corpus
from latentzoo.data.readers import counts, documents, files, grids, mallet, records, tabular
from latentzoo.data.readers.documents import Documents

_WITH_COLUMNS = (*tabular.FORMATS, "json", "jsonl")
FORMATS = ("folder", "lines", *_WITH_COLUMNS, "mallet", *counts.FORMATS)
_EXTENSIONS = {
    **tabular.EXTENSIONS,
    **dict.fromkeys([".txt", ".text", ".cor"], "lines"),
    ".json": "json",
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    ".mallet": "mallet",
    **dict.fromkeys([".ldac", ".lda-c", ".blei", ".dat"], "ldac"),
    ".uci": "uci",
    **dict.fromkeys([".mm", ".mtx"], "mm"),
    **dict.fromkeys([".svmlight", ".svm", ".libsvm"], "svmlight"),
}
_TEXT_FILES = (".txt", ".text", ".md")


def read_corpus(
    path: files.PathLike,
    *,
    format: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    keep_columns: str | Sequence[str] | None = None,
    header: bool = True,
    sheet: str | None = None,
    vocabulary: files.PathLike | Sequence[str] | None = None,
    zero_based: bool | None = None,
    encoding: str = "utf-8-sig",
    **options: Any,
) -> Corpus:
    """Read a corpus from a folder or a file, plain or compressed with gzip, bzip2, xz or zip.

    Parameters
    ----------
    path : path
    format : str, optional
        For text, "folder", "lines", "csv", "tsv", "excel", "parquet", "json", "jsonl" or "mallet";
        for counts, "ldac", "uci", "mm" or "svmlight". By default taken from the extension.
    text_column : str, optional
        The column or JSON key that holds the text, by default "text". Case and outer spaces are
        ignored. A ``.txt`` file is a table if a column is named.
    id_column : str, optional
        The column or key that labels documents. By default "id", or else the index that
        pandas saved in Parquet, if its values are distinct.
    keep_columns : str or list of str, optional
        The other columns to keep as ``corpus.metadata``, which is saved with a fit. By default
        those of numbers, dates and short labels, but none of free text.
    header : bool
        Without one, a table's columns are called "1", "2" and so on.
    sheet : str, optional
        For Excel. By default the one that has the text column.
    vocabulary : path or list of str, optional
        For counts, a word a line. By default ``<file>.vocab`` or ``vocab.txt`` beside the file.
    zero_based : bool, optional
        For SVMlight, whether words count from 0. It is needed only if the file does not show it.
    encoding : str
        UTF-8 by default, with or without a byte-order mark.
    **options
        For text, the options of `Corpus.from_texts`. For counts, those of `Corpus.prune`, and the
        `ids`, `metadata` and `weights` of `Corpus.from_matrix`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "notes.csv"
    >>> _ = path.write_text("id,year,text\\nfirst,2020,Cats chase mice\\nsecond,2021,Mice hide\\n")
    >>> read_corpus(path).metadata["year"].to_dict()
    {'first': 2020, 'second': 2021}
    """
    path = files.existing(path)
    is_guess, format = format is None, corpus_format(path, format)
    keep = [keep_columns] if isinstance(keep_columns, str) else keep_columns
    keep = keep if keep is None else list(map(str, keep))
    has_columns = text_column is not None or id_column is not None or keep or not header
    if is_guess and format == "lines" and (has_columns or _starts_with_header(path, encoding)):
        format = "tsv"
    for name, option, value in [
        ("ids", "id_column", id_column),
        ("metadata", "keep_columns", keep),
    ]:
        if value not in (None, []) and options.get(name) is not None:
            raise ValueError(f"give {name} or {option}, not both")
    for name, is_set, formats in [
        ("text_column", text_column is not None, _WITH_COLUMNS),
        ("id_column", id_column is not None, _WITH_COLUMNS),
        ("keep_columns", keep, _WITH_COLUMNS),
        ("header", not header, ("csv", "tsv", "excel")),
        ("sheet", sheet is not None, ("excel",)),
        ("vocabulary", vocabulary is not None, counts.FORMATS),
        ("zero_based", zero_based is not None, ("svmlight",)),
        ("weights", "weights" in options, counts.FORMATS),
    ]:
        if is_set and format not in formats:
            raise ValueError(
                f"{name} applies only to {', '.join(formats)}, and {path} is read as {format}"
            )
    if keep == []:
        options.setdefault("metadata", {})
    if format in counts.FORMATS:
        return counts.read_counts(
            path, format, vocabulary, encoding, zero_based=zero_based, **options
        )

    text_column = "text" if text_column is None else str(text_column)
    roles = text_column, None if id_column is None else str(id_column), keep
    if format == "folder":
        found = _read_folder(path, encoding)
    elif format == "lines":
        lines = dict(files.filled_lines(path, encoding))
        found = Documents(list(lines.values()), list(lines))
    elif format in tabular.FORMATS:
        grid = tabular.open_grid(
            path, format, text_column, encoding=encoding, sheet=sheet, header=header
        )
        has_own_ids = len(grid.labels) == 1 and not grids.matches(grid.header, "id")
        usual_id = grid.labels[0] if has_own_ids else "id"
        rows = documents.grid_records(grid, *roles)
        found = documents.gather(rows, grid.where, *roles, grid.decimal, usual_id)
    elif format == "mallet":
        found = mallet.read_mallet(path, encoding)
    else:
        rows = records.records(path, encoding, text_column, is_lines=format == "jsonl")
        found = documents.gather(rows, lambda number: f"{path}, line {number}", *roles)
    if not found.texts:
        raise ValueError(f"{path} holds no documents")
    options = {"ids": found.ids, "metadata": found.metadata} | options
    pruning = {name: options.pop(name) for name in counts.PRUNING if name in options}
    if format == "mallet" and len(options) == 2 and mallet.is_prepared(found.texts):
        corpus = Corpus.from_tokens(map(str.split, found.texts), **options)
        return corpus.prune(**pruning) if pruning else corpus
    return Corpus.from_texts(found.texts, **options, **pruning)


def corpus_format(path: Path, format: str | None) -> str:
    """Return the format that is asked for, or else the one that the name shows."""
    if format is not None:
        check_choice("format", format, FORMATS)
        return format
    if path.is_dir():
        is_parts = files.extension(path) in tabular.EXTENSIONS or not _has_text_files(path)
        return (is_parts and tabular.format_of(path)) or "folder"
    if path.name.startswith("docword."):
        return "uci"
    if (format := _EXTENSIONS.get(files.extension(path))) is None:
        raise ValueError(
            f"cannot tell the format of {path}; set format to one of {', '.join(FORMATS)}"
        )
    return format


def _has_text_files(folder: Path) -> bool:
    return any(files.extension(path) in _TEXT_FILES for path in folder.rglob("*"))


def _starts_with_header(path: Path, encoding: str) -> bool:
    """Tell whether a text file's first line is names between tabs, of which one is "text"."""
    names = next(files.lines(path, encoding), "").split("\t")
    return len(names) > 1 and bool(grids.matches([name.strip('"') for name in names], "text"))


def _read_folder(folder: Path, encoding: str) -> Documents:
    """Read the text files, or if there are none the files that have no extension."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = list(filter(files.is_visible, names))
    chosen = [name for name in visible if files.extension(name) in _TEXT_FILES]
    if not (chosen := chosen or [name for name in visible if not files.extension(name)]):
        raise ValueError(f"{folder} holds no {', '.join(_TEXT_FILES)} files")
    texts, unpacked = [], 0
    for name in chosen:
        texts.append("".join(text for _, text in files.pieces(folder / name, encoding)))
        if files.uncompressed(name) != name:
            files.check_bytes(folder, unpacked := unpacked + len(texts[-1]))
    parents = [name.parent.as_posix() if name.parent.parts else None for name in chosen]
    metadata = {"folder": parents} if any(parents) else None
    return Documents(texts, [name.as_posix() for name in chosen], metadata)
