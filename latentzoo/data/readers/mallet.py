"""MALLET's import format: a name, a label and a text on each line."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from latentzoo.data.readers import documents, files

# MALLET ends the name and the label at any white space, so either may hold a comma.
_SPACED = re.compile(r"\s*+(\S++)[\s,]++(\S++)[\s,]*+(.*)", re.ASCII)
_TABBED = re.compile(r"([^\t]*)\t([^\t]*)\t(.*)")
_COMMAS = re.compile(r"([^\s,]+),([^\s,]+),(.*)")
_OPENING = 100  # lines that show how a file parts its fields
_PUNCTUATED = re.compile(r"\w[.,;:!?](?:\s|$)|[\u3001\u3002\uff0c]")
_JAVA_OBJECT = b"\xac\xed"


def read_mallet(path: Path, encoding: str) -> documents.Documents:
    """Read the lines as MALLET does, unless the file plainly has tabs or commas between fields."""
    if next(files.chunks(path), b"").startswith(_JAVA_OBJECT):
        raise ValueError(f"{path} was made by MALLET's import; read the text that it was made from")

    def where(number: int) -> str:
        return f"{path}, line {number}"

    def records() -> Iterator[documents.Record]:
        lines = files.filled_lines(path, encoding)
        opening = list(itertools.islice(lines, _OPENING))
        layout = _layout([line for _, line in opening])
        for number, line in itertools.chain(opening, lines):
            if not (fields := layout.fullmatch(line) or _SPACED.fullmatch(line)):
                raise ValueError(f"{where(number)}: expected a name, a label and then the text")
            name, label, text = fields.groups()
            yield number, {"id": name.rstrip(","), "label": label.rstrip(","), "text": text}

    return documents.gather(records(), where, "text", None, ["label"])


def _layout(lines: list[str]) -> re.Pattern[str]:
    """Tell whether tabs or commas part the fields, or only occur within them."""
    tabbed = [found for line in lines if (found := _TABBED.fullmatch(line))]
    if 2 * len(tabbed) > len(lines):
        # Names and labels may then hold spaces, unless MALLET's reading fits as well.
        names = [found[1].split() for found in tabbed]
        if min(map(len, names)) < 2 or _repeat(name[0] for name in names):
            return _TABBED
        if _repeat(found[2] for found in tabbed) and not _repeat(name[1] for name in names):
            return _TABBED
    parted = [found for line in lines if (found := _COMMAS.fullmatch(line))]
    if len(parted) < len(lines) or _repeat(found[1] for found in parted):
        return _SPACED
    has_labels = _repeat(found[2] for found in parted)
    return _COMMAS if has_labels or not all(map(_SPACED.fullmatch, lines)) else _SPACED


def _repeat(values: Iterable[str]) -> bool:
    """Tell whether any value occurs twice, as labels do and names do not."""
    listed = list(values)
    return len(set(listed)) < len(listed)


def is_prepared(texts: Sequence[str]) -> bool:
    """Tell whether most texts are lists of tokens already, with no capitals or punctuation."""
    filled = [text[:1000] for text in texts if text]
    raw = sum(text != text.lower() or bool(_PUNCTUATED.search(text)) for text in filled)
    return 2 * raw < len(filled)
