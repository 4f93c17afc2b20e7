"""MALLET's import format: a name, a label and a text on each line."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from latentzoo.data.readers import documents, files

_TABBED = re.compile(r"([^\t]*)\t([^\t]*)\t(.*)")
_SPACED = re.compile(r"\s*([^\s,]+)[\s,]+([^\s,]+)[\s,]*(.*)")
_PUNCTUATED = re.compile(r"\w[.,;:!?](?:\s|$)|[\u3001\u3002\uff0c]")
_JAVA_OBJECT = b"\xac\xed"


def read_mallet(path: Path, encoding: str) -> documents.Documents:
    """Read the lines. Tabs part their fields, or failing that spaces or commas."""
    if next(files.chunks(path), b"").startswith(_JAVA_OBJECT):
        raise ValueError(f"{path} was made by MALLET's import; read the text that it was made from")

    def where(number: int) -> str:
        return f"{path}, line {number}"

    def records() -> Iterator[documents.Record]:
        for number, line in files.filled_lines(path, encoding):
            if not (fields := _TABBED.fullmatch(line) or _SPACED.fullmatch(line)):
                raise ValueError(f"{where(number)}: expected a name, a label and then the text")
            yield number, dict(zip(("id", "label", "text"), fields.groups(), strict=True))

    return documents.gather(records(), where, "text", None, ["label"])


def is_prepared(texts: Sequence[str]) -> bool:
    """Tell whether most texts are lists of tokens already, with no capitals or punctuation."""
    filled = [text[:1000] for text in texts if text]
    raw = sum(text != text.lower() or bool(_PUNCTUATED.search(text)) for text in filled)
    return 2 * raw < len(filled)
