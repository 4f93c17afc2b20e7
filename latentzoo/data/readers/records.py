"""JSON and JSON Lines, read a value at a time."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from latentzoo.data.readers import files, grids

_BETWEEN = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder()
_LONGEST_TOKEN = 16  # an error this near the end of the text may be only that more is to come


class _Values:
    """The values of a file: those of its one array, or else those that follow each other."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.pieces = path, files.pieces(path, encoding)
        self.text, self.at, self.line = "", 0, 1

    def _fail(self, cause: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.line}: {cause}")

    def _read_more(self) -> bool:
        """Double what is held, so that a long value is parsed only a few times."""
        held, size = [self.text[self.at :]], 0
        if len(held[0]) > files.MAX_LINE:
            raise self._fail(f"a value is over the limit of {files.MAX_LINE:,} characters")
        for _, piece in self.pieces:
            held.append(piece)
            if (size := size + len(piece)) > len(held[0]):
                break
        self.text, self.at = "".join(held), 0
        return len(held) > 1

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _peek(self) -> str:
        """Move to the next value and return its first character, or "" at the end."""
        while True:
            self._move(_BETWEEN.match(self.text, self.at).end())  # type: ignore[union-attr]
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def _take(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                line = self.line + self.text.count("\n", self.at, error.pos)
                is_near_end = error.pos > len(self.text) - _LONGEST_TOKEN
                if (is_near_end or "Unterminated" in error.msg) and self._read_more():
                    continue
                cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                place = f" on line {line}" * (line != self.line)
                raise self._fail(f"not valid JSON: {cause}{place}") from error
            except (RecursionError, ValueError) as error:
                raise self._fail("a value is nested too deeply, or a number is too long") from error
            self._move(end)
            return value

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        closing = "]" if self._peek() == "[" else ""
        self.at += len(closing)
        while (first := self._peek()) != closing:
            if not first:
                raise self._fail("the file ends before its array is closed")
            yield self.line, self._take()
        self.at += len(closing)
        if closing and self._peek():
            raise self._fail("expected one array of documents, or an object on each line")


def records(
    path: Path, encoding: str, text_key: str, *, is_lines: bool
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each document as an object, with the line that it starts on. A string is its text."""
    values = iter(_Values(path, encoding))
    opening = list(itertools.islice(values, 2))
    if not is_lines and len(opening) == 1 and isinstance(opening[0][1], dict):
        line, whole = opening[0]
        opening = [(line, value) for value in _unwrapped(path, whole, text_key)]
    for line, value in itertools.chain(opening, values):
        if not isinstance(value, dict | str):
            raise ValueError(f"{path}, line {line}: expected a JSON object with a {text_key!r} key")
        yield line, {text_key: value} if isinstance(value, str) else value


def _unwrapped(path: Path, whole: dict[str, Any], text_key: str) -> list[Any]:
    """Return the documents of an object that holds columns, a list of records, or one by id."""
    found = grids.matches(list(whole), text_key)
    if found and isinstance(texts := whole[found[0]], list):
        columns = {name: column for name, column in whole.items() if isinstance(column, list)}
        if any(len(column) != len(texts) for column in columns.values()):
            raise ValueError(f"{path}: its columns are not all as long as {found[0]!r}")
        return [dict(zip(columns, row)) for row in zip(*columns.values())]  # noqa: B905
    if found and isinstance(texts, dict):  # as pandas writes by default
        labelled = {name: column for name, column in whole.items() if isinstance(column, dict)}
        return [{name: column.get(row) for name, column in labelled.items()} for row in texts]
    lists = [v for v in whole.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if not found and len(lists) == 1:
        return lists[0]
    if all(isinstance(v, dict) and grids.matches(list(v), text_key) for v in whole.values()):
        return [v if grids.matches(list(v), "id") else v | {"id": k} for k, v in whole.items()]
    return [whole]
