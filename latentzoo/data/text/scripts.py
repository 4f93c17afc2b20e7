"""Notice text in a script that the chosen language's rules cannot split into words."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import regex

from latentzoo.data import notices

_KANA = r"\p{Hiragana}\p{Katakana}\u30fc"
_SOUTHEAST_ASIAN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# Longer than the words of text that has been segmented already. Katakana words are often long.
_CLAUSE = regex.compile(rf"(?=[{_KANA}]{{0,30}}[\p{{Han}}\p{{Hiragana}}])[\p{{Han}}{_KANA}]{{5,}}")
_SOUTHEAST_ASIAN_CLAUSE = regex.compile(rf"{_SOUTHEAST_ASIAN}{{16,}}")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_HANGUL = regex.compile(r"\p{Hangul}+")
_HIRAGANA_OR_KATAKANA = regex.compile(f"[{_KANA}]+")
_MAY_BE_ASIAN = re.compile("[\u0e00-\u11ff\u1780-\u17ff\u3040-\ud7ff\uff66-\uff9f]")

_MOST_OF_A_TEXT = 0.4
_MANY_DOCUMENTS = 0.1
_LONGEST_WITHOUT_KANA = 30
_ADVICE = {
    "ko": 'are Korean; set language="ko" (--language ko), or "none" if they are segmented already',
    "zh": 'are Chinese; set language="zh" (--language zh)',
    "ja": 'are Japanese; set language="ja" (--language ja)',
    "other": "are in Thai, Lao, Khmer or Burmese script, which has no spaces between words; pass "
    "a segmenter as tokenizer=, or put spaces in first",
}


def is_clause(token: str) -> bool:
    """Tell whether a token is a stretch of unsegmented text, not a word."""
    return bool(_MAY_BE_ASIAN.search(token)) and any(
        pattern.search(token) for pattern in (_CLAUSE, _SOUTHEAST_ASIAN_CLAUSE)
    )


def _count(pattern: regex.Pattern, text: str) -> int:
    return sum(map(len, pattern.findall(text)))


def _other_language(text: str, language: str) -> str | None:
    """Return the key in `_ADVICE` of the segmenter that a text needs, if `language` has another."""
    if not _MAY_BE_ASIAN.search(text):
        return None
    most = _MOST_OF_A_TEXT * _count(_LETTERS, text)
    if _count(_HANGUL, text) > most:
        return None if language in ("ko", "none") else "ko"
    if (size := _count(_CLAUSE, text)) > most:
        found = "ja" if _count(_HIRAGANA_OR_KATAKANA, text) > size / 10 else "zh"
        is_headline = language == "ja" and size <= _LONGEST_WITHOUT_KANA
        return None if found == language or is_headline else found
    return "other" if _count(_SOUTHEAST_ASIAN_CLAUSE, text) > most else None


def check_scripts(texts: Sequence[str], language: str, *, refuse: bool) -> None:
    """Warn of texts that need another segmenter, or if they are many perhaps `refuse` them."""
    beyond_ascii = itertools.filterfalse(str.isascii, texts)
    found = Counter(filter(None, (_other_language(text, language) for text in beyond_ascii)))
    if not found:
        return
    ((commonest, count),) = found.most_common(1)
    message = (
        f"language is {language!r}, but {count:,} of the {len(texts):,} documents "
        f"{_ADVICE[commonest]}"
    )
    if refuse and found.total() > _MANY_DOCUMENTS * sum(map(bool, texts)):
        raise ValueError(message)
    notices.warn(f"{message}. As it is, their words are mostly lost")
