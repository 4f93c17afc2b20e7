"""Normalise text, and split text that has spaces into tokens."""

import re
import unicodedata
from collections.abc import Callable

import regex

_SAME_AS = str.maketrans(
    dict.fromkeys("\u2019\u02bc\u00b4", "'")  # what keyboards give for an apostrophe
    | dict.fromkeys("\u2122\u2120", " ")  # NFKC would add the trade-mark signs to their word
    # Soft hyphens, tatweel, direction marks, word joiners and variation selectors say nothing.
    | dict.fromkeys("\u00ad\u0640\u061c\u200e\u200f\u2060\ufeff\ufe0e\ufe0f")
)
_needs_replacing = re.compile(f"[{''.join(map(chr, _SAME_AS))}]").search  # quicker than translate
_LETTERS = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*"
# Inside a word: an apostrophe, Hebrew's abbreviation marks, Catalan's l·l, and the zero-width
# joiners of Persian and the Indic scripts.
_TOKEN = rf"{_LETTERS}(?:(?:['\u05f3\u05f4]|(?<=l)·(?=l)|[\u200c\u200d]+\p{{M}}*){_LETTERS})*"

find_tokens = regex.compile(_TOKEN).findall
find_tokens_and_marks = regex.compile(rf"{_TOKEN}|[^\s\p{{Pd}}_'\p{{C}}]").findall

_CUT = bytes(b if b > 127 or chr(b).isalnum() or chr(b) == "'" else 32 for b in range(256))
_CUT_AND_LOWER = _CUT.lower()


def tidy(text: str) -> str:
    """Give each character one spelling (NFKC), and remove the invisible ones."""
    if text.isascii():
        return text
    return unicodedata.normalize(
        "NFKC", text.translate(_SAME_AS) if _needs_replacing(text) else text
    )


def normalise(text: str, dotless_i: bool = False) -> str:
    """Tidy a text and put it in lower case, by Turkish rules if there is a `dotless_i`.

    Examples
    --------
    >>> normalise("CAFE\\u0301"), normalise("\\u0130ZM\\u0130R", dotless_i=True)
    ('café', 'izmir')
    """
    text = tidy(text)
    if dotless_i:
        text = text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}")
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.replace("\u0130", "i").lower())


def chunks(text: str, dotless_i: bool = False) -> list[bytes]:
    """Cut a text at ASCII spaces and punctuation, which no token spans.

    This is several times as fast as a regular expression, which `chunk_tokens` then applies only
    once to each distinct chunk.
    """
    table = _CUT if dotless_i else _CUT_AND_LOWER
    return text.encode("utf-8", "surrogatepass").translate(table).split()


def chunk_tokens(
    distinct: list[bytes], normalised: Callable[[str], str], dotless_i: bool
) -> tuple[list[str], list[int]]:
    """Return the `normalised` tokens of `chunks`, end to end, and how many each chunk has."""
    tokens, sizes = [], [1] * len(distinct)
    for position, chunk in enumerate(distinct):
        if chunk.isalnum() and not dotless_i:
            tokens.append(chunk.decode())
        else:
            found = find_tokens(normalised(chunk.decode("utf-8", "surrogatepass")))
            tokens += found
            sizes[position] = len(found)
    return tokens, sizes
