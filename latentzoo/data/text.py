"""Turn raw text into words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import Stemmer

from latentzoo.data.checks import check_choice, whole_number
from latentzoo.data.stop_words import ENGLISH

_STOP_WORDS = {"en": ENGLISH}
_STEMMERS = {None: None, "porter": "porter", "snowball": "english"}
_TOKEN = re.compile(r"\w+(?:'\w+)*")
_CLITIC = re.compile(r"(?:'(?:s|d|m|ll|re|ve))+$")
_SEPARATORS = {"\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{SOFT HYPHEN}": "", "_": " "}


def _normalise(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower()
    for character, replacement in _SEPARATORS.items():
        text = text.replace(character, replacement)
    return text


@dataclass(frozen=True)
class Preparation:
    """How text becomes words. A corpus keeps its own, and applies it to new documents.

    Examples
    --------
    >>> english = Preparation.create(stemmer="snowball")
    >>> words = [english.word(token) for token in english.tokens("The BBC's 2 runners, running")]
    >>> words
    [None, 'bbc', None, 'runners', 'running']
    >>> english.stems(["runners", "running"])
    ['runner', 'run']
    """

    language: str
    stop_words: frozenset[str]
    stemmer: str | None
    min_length: int

    @classmethod
    def create(
        cls,
        *,
        language: str = "en",
        stop_words: Iterable[str] | None = None,
        stemmer: str | None = None,
        min_length: int = 2,
    ) -> "Preparation":
        """Check the options, which `Corpus.from_texts` describes, and fill in defaults."""
        check_choice("language", language, _STOP_WORDS)
        check_choice("stemmer", stemmer, _STEMMERS)
        if isinstance(stop_words, str):
            raise ValueError("stop_words must be a list of words, or None for the built-in list")
        chosen = _STOP_WORDS[language] if stop_words is None else map(_normalise, stop_words)
        return cls(language, frozenset(chosen), stemmer, whole_number("min_length", min_length))

    def tokens(self, text: str) -> list[str]:
        """Split a text into runs of letters and digits."""
        return _TOKEN.findall(_normalise(text))

    def word(self, token: str) -> str | None:
        """Return the word that a token stands for, or None if it is to be dropped."""
        token = _normalise(token)
        word = _CLITIC.sub("", token)
        if token in self.stop_words or word in self.stop_words:
            return None
        return word if len(word) >= self.min_length and word[0].isalpha() else None

    def stems(self, words: Sequence[str]) -> list[str]:
        """Return what identifies each word: its stem, or without a stemmer the word itself."""
        algorithm = _STEMMERS[self.stemmer]
        return list(words) if algorithm is None else Stemmer.Stemmer(algorithm).stemWords(words)
