"""Read sentences whose words carry tags."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from latentzoo.data.checks import check_choice
from latentzoo.data.readers import files
from latentzoo.data.sequences import Sequences

_CONLLU_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_CONLLU_TAGS = ("upos", "xpos", "deprel")
_SHARED_TASK_TAGS = ("pos", "chunk", "ner")  # the columns after the word in CoNLL-2000 and 2003
_NEW_DOCUMENT = "-DOCSTART-"

Line = tuple[int, str]


FORMATS = ("conllu", "columns")


def is_tagged(path: Path, format: str | None) -> bool:
    """Tell whether a format, or failing that a file's name, is one of tagged sentences."""
    return format in FORMATS if format else files.extension(path) == ".conllu"


def read_tagged(
    path: files.PathLike,
    *,
    format: str | None = None,
    tag: str | int | None = None,
    encoding: str = "utf-8-sig",
) -> Sequences:
    """Read sentences, plain or compressed, with their tags as known states.

    Parameters
    ----------
    path : path
    format : {"conllu", "columns"}, optional
        By default CoNLL-U for a ``.conllu`` file. Its syntactic words are read, and its multiword
        tokens and empty nodes passed over. "columns" has a word and its tags on each line, parted
        by tabs or spaces. In both, blank lines part the sentences, and a tag may be missing.
        A line that starts with ``#`` is a comment if it cannot be a word and its tags.
    tag : str or int, optional
        The column to take. In CoNLL-U it is "upos", the default, or "xpos" or "deprel". Otherwise
        it is by default the last. Give its number, where the word's is 1, or for the columns of
        CoNLL-2003, "pos", "chunk" or "ner".
    encoding : str

    Examples
    --------
    >>> path = getfixture("tmp_path") / "tagged.txt"
    >>> _ = path.write_text("Cats NOUN\\npurr VERB\\n\\nHush VERB\\n")
    >>> read_tagged(path)
    Sequences(2 sequences, 3 steps, 3 symbols, 3 labelled)
    """
    path = files.existing(path)
    format = format or ("conllu" if is_tagged(path, None) else "columns")
    check_choice("format", format, FORMATS)
    numbered: Iterable[Line] = enumerate(files.lines(path, encoding), 1)
    if format == "conllu":
        check_choice("tag", name := "upos" if tag is None else tag, _CONLLU_TAGS)
        read = functools.partial(_conllu, path, tag=str(name))
    else:
        numbered = [(n, "" if line.startswith(_NEW_DOCUMENT) else line) for n, line in numbered]
        width = _num_columns(numbered)
        read = functools.partial(_columns, path, width=width, column=_tag_column(path, tag, width))
        numbered = _without_comments(path, numbered, width)
    blocks = itertools.groupby(numbered, lambda line: bool(line[1].strip(" \t")))
    sentences = [list(read(list(lines))) for is_filled, lines in blocks if is_filled]
    if not (sentences := list(filter(None, sentences))):
        raise ValueError(f"{path} holds no sentences")
    data = Sequences.of([[word for word, _ in sentence] for sentence in sentences])
    tags = [[label for _, label in sentence] for sentence in sentences]
    return data.with_states(tags) if any(map(any, tags)) else data


def _conllu(path: Path, lines: list[Line], tag: str) -> Iterator[tuple[str, Any]]:
    from conllu.exceptions import ParseException
    from conllu.parser import parse_id_value

    expected, column = 1, _CONLLU_FIELDS.index(tag)
    for number, line in lines:
        if line.startswith("#"):
            continue
        cells = line.rstrip("\t ").split("\t")
        if len(cells) != len(_CONLLU_FIELDS):
            raise ValueError(f"{path}, line {number}: {len(cells)} tab-separated fields, not 10")
        try:
            place = expected if cells[0] == str(expected) else parse_id_value(cells[0])
        except ParseException:
            place = None
        if place == expected:
            expected += 1
            yield cells[1], None if cells[column] == "_" else cells[column]
        elif not isinstance(place, tuple):  # which is a range or an empty node
            raise ValueError(
                f"{path}, line {number}: expected word {expected}, not {cells[0]!r}; "
                "a blank line must end each sentence"
            )


def _fields(line: str) -> list[str]:
    cells = line.split("\t" if "\t" in line.strip(" \t") else " ")
    return list(filter(None, (cell.strip(" \t") for cell in cells)))


def _num_columns(lines: list[Line]) -> int:
    """Return how many fields most of the opening lines have, or 2 unless words come first."""
    filled = (_fields(line) for _, line in lines if not line.startswith("#"))
    rows = list(itertools.islice(filter(None, filled), 1000))
    if all(cells[0][0].isdigit() and len(cells) > 4 for cells in rows):
        return 2  # the words are numbered, as in CoNLL-U
    ((width, _),) = Counter(map(len, rows)).most_common(1)
    return max(width, 2)


def _tag_column(path: Path, tag: str | int | None, width: int) -> int:
    """Return the position of the tag among a line's fields."""
    if tag is None or (tag, width) == ("upos", 2):
        return width - 1
    names = _SHARED_TASK_TAGS[: width - 1] if width in (3, 4) else ()
    choices = {str(column + 1): column for column in range(1, width)}
    choices |= {name: column for column, name in enumerate(names, 1)}
    if str(tag) not in choices:
        raise ValueError(
            f"{path} has {width} columns, so tag must be one of {', '.join(choices)}, not {tag!r}"
        )
    return choices[str(tag)]


def _without_comments(path: Path, lines: list[Line], width: int) -> Iterator[Line]:
    """Drop comments, but keep the word "#" and hashtags."""
    words = [line for _, line in lines if line.strip(" \t") and not line.startswith("#")]
    is_tabbed = any("\t" in line.strip(" \t") for line in words)
    tags = {cells[-1] for cells in map(_fields, words) if cells[1:]}
    for number, line in lines:
        if line.startswith("#") and len(cells := _fields(line)) > 1:
            is_unlike_words = "\t" not in line.strip(" \t") and words and (is_tabbed or not tags)
            if len(cells) != width or is_unlike_words:
                continue
            if "\t" not in line and cells[-1] not in tags and not _is_tag(cells[-1]):
                if width > 2:
                    continue
                raise ValueError(
                    f"{path}, line {number}: {line!r} could be a comment, or a word and its tag; "
                    "part words from their tags with tabs"
                )
        yield number, line


def _is_tag(cell: str) -> bool:
    return cell == cell.upper() or cell.startswith(("B-", "I-"))


def _columns(path: Path, lines: list[Line], width: int, column: int) -> Iterator[tuple[str, Any]]:
    for number, line in lines:
        if len(cells := _fields(line)) not in (1, width):
            tags = "its tag" if width == 2 else f"{width - 1} tags"
            raise ValueError(
                f"{path}, line {number}: expected a word and {tags}, not {len(cells)} fields; "
                "if a word holds a space, part the fields with tabs, and for CoNLL-U, set format"
            )
        yield cells[0], cells[column] if cells[1:] else None
