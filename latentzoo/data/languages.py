"""What differs between languages: stop lists, stemmers, casing and words joined by apostrophes."""

import functools
import re
from collections.abc import Callable

import Stemmer

from latentzoo.data.checks import check_choice
from latentzoo.data.text import stop_words
from latentzoo.data.text.segmenters import SEGMENTERS
from latentzoo.data.text.splitting import normalise

DOTLESS_I = {"tr", "az"}
# Vowel marks are optional in these, and stop lists mostly spell words without them.
OPTIONAL_VOWELS = {"ar", "fa", "he", "ur"}

_WITHOUT_STOP_LIST = {"az", "ne", "sr", "ta", "yi", "none"}
_CLITICS = {
    language: re.compile(pattern)
    for languages, pattern in {
        "en ko zh ja": r"(?:'(?:s|d|m|ll|re|ve)){1,3}$",
        "de nl af": r"'s$",
        "fr": r"^(?:(?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu)')+",
        "it": r"^(?:(?:[cdlmnstv]|gl|un|(?:a|co|da|de|ne|que|su)ll|quest|anch|senz|tutt)')+",
        "ca": r"^(?:[dlmnst]')+|(?:'(?:[lmnst]|ls|ns|hi|ho)){1,3}$",
        "ga": r"^[bdm]'",
        "tr az": r"'.*",
    }.items()
    for language in languages.split()
}


def check_language(language: str) -> None:
    """Raise a ValueError that lists the languages unless this is one of them."""
    if language != "en":
        import stopwordsiso

        check_choice("language", language, sorted({*stopwordsiso.langs(), *_WITHOUT_STOP_LIST}))


@functools.cache
def stop_list(language: str) -> frozenset[str]:
    """Return a language's default stop words.

    Examples
    --------
    >>> "und" in stop_list("de"), "mensch" in stop_list("de")
    (True, False)
    """
    check_language(language)
    if language == "en":
        return stop_words.ENGLISH
    import stopwordsiso

    listed = {normalise(word, language in DOTLESS_I) for word in stopwordsiso.stopwords(language)}
    listed -= set(stop_words.CONTENT.get(language, "").split())
    listed |= set(stop_words.GENERIC.get(language, "").split())
    return frozenset(listed | stop_words.ENGLISH if language in SEGMENTERS else listed)


def without_clitics(token: str, language: str) -> str:
    """Remove what an apostrophe attaches: English ``'s``, French ``l'``, Turkish endings."""
    return _CLITICS[language].sub("", token) if language in _CLITICS else token


def stemmer_for(language: str, stemmer: str | None) -> Callable[[list[str]], list[str]]:
    """Return a function from words to their stems, or say why the language has none."""
    check_choice("stemmer", stemmer, [None, "porter", "snowball"])
    if stemmer is None:
        return list
    if stemmer == "porter" and language != "en":
        raise ValueError("the stemmer 'porter' is for English only; use 'snowball'")
    try:
        return Stemmer.Stemmer("porter" if stemmer == "porter" else language, 0).stemWords
    except KeyError:
        raise ValueError(f"Snowball has no stemmer for the language {language!r}") from None
