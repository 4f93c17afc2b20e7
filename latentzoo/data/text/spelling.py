"""Give one spelling to letters and marks that keyboards type in several ways."""

import re

_ARABIC = "\N{ARABIC LETTER KAF}\N{ARABIC LETTER YEH}"
_PERSIAN = "\N{ARABIC LETTER KEHEH}\N{ARABIC LETTER FARSI YEH}"
_CEDILLAS, _COMMAS = "\u015f\u0163", "\u0219\u021b"  # under s and t

# The letters that stand in for a language's own, and those own letters.
_STAND_INS = {
    "ar": (_PERSIAN, _ARABIC),
    "fa": (_ARABIC + "\N{ARABIC LETTER ALEF MAKSURA}", _PERSIAN + _PERSIAN[1]),
    "ur": (_ARABIC + "\N{ARABIC LETTER ALEF MAKSURA}", _PERSIAN + _PERSIAN[1]),
    "ro": (_CEDILLAS, _COMMAS),
    "tr": (_COMMAS[0], _CEDILLAS[0]),
    "az": (_COMMAS[0], _CEDILLAS[0]),
}
_LOOK_ALIKES = _ARABIC + _CEDILLAS, _PERSIAN + _COMMAS
_OPTIONAL_DOTS = {"ru": ("\N{CYRILLIC SMALL LETTER IO}", "\N{CYRILLIC SMALL LETTER IE}")}

_GERESH, _GERSHAYIM = "\u05f3", "\u05f4"
_HEBREW = "[\u05d0-\u05ea]"
_INFLECTION = "\u05d9[\u05dd\u05ea\u05d5\u05d4]?|\u05d5\u05ea"  # -i, -im, -it, -av, -iya and -ot
# An abbreviation has its mark before its last letter. A quotation that opens after a prefix has
# more letters after the mark, or a second mark.
_ABBREVIATION_MARKS = {
    mark: re.compile(
        rf"{mark}(?<={_HEBREW}{mark})(?={_HEBREW}(?!{_HEBREW})|{_HEBREW}(?:{_INFLECTION})\b(?!{mark}))"
    )
    for mark in ('"', "''", "\u201c", "\u201d")
}
_find_hebrew_mark = re.compile("|".join([*_ABBREVIATION_MARKS, _GERESH])).search


def _replace(text: str, letters: str, replacements: str) -> str:
    for letter, replacement in zip(letters, replacements, strict=True):
        text = text.replace(letter, replacement)
    return text


def with_gershayim(text: str, mark: str = '"') -> str:
    """Put Hebrew's own mark where a quotation `mark` stands inside an abbreviation."""
    return _ABBREVIATION_MARKS[mark].sub(_GERSHAYIM, text) if mark in text else text


def respell(text: str, language: str) -> str:
    """Write a text, which is in lower case, with the language's own letters and marks.

    Examples
    --------
    >>> respell("\\u0163ar\\u0103", "ro") == "\\u021bar\\u0103"
    True
    """
    if text.isascii():
        return text
    if _find_hebrew_mark(text):
        for mark in _ABBREVIATION_MARKS:
            text = with_gershayim(text, mark)
        text = text.replace(_GERESH, "'")
    return _replace(text, *_STAND_INS[language]) if language in _STAND_INS else text


def skeletons(words: list[str], language: str) -> list[str]:
    """Return keys that are equal for words that differ only in letters that look alike.

    This serves where the language does not say which letter is right. If no word changes, the
    result is `words` itself.
    """
    letters, replacements = _OPTIONAL_DOTS.get(language, _LOOK_ALIKES)
    joined = "" if language in _STAND_INS else "".join(words)
    if not any(letter in joined for letter in letters):
        return words
    return [word if word.isascii() else _replace(word, letters, replacements) for word in words]
