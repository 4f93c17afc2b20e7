"""Turn raw text into words."""

import dataclasses
import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from latentzoo.data import coding, languages
from latentzoo.data.checks import UNSTORABLE, whole_number
from latentzoo.data.coding import Coded
from latentzoo.data.tables.frames import is_frame, to_pandas
from latentzoo.data.text import markup, scripts, spelling, splitting
from latentzoo.data.text.phrases import Phrases
from latentzoo.data.text.segmenters import SEGMENTERS, Piece, segment

Tokenizer = Callable[[str], Iterable[str]]

LATEST_RULES = 2
"""The edition of the built-in rules. A fit saves its own, so a change to the words that any text
gives needs a new one. Edition 2 adds `markup` and `spelling`."""

_MARKS = regex.compile(r"\p{Mn}")
_is_punctuation = regex.compile(r"[\p{P}\s]*").fullmatch


def _unsaved(text: str) -> list[str]:
    raise ValueError(
        "this fit was made with your own tokenizer, which a file cannot hold; give it again with "
        "fit = fit.with_tokenizer(function), or pass lists of tokens"
    )


@dataclass(frozen=True)
class Preparation:
    """How text becomes words. A corpus keeps its own, and applies it to new documents.

    Examples
    --------
    >>> english = Preparation.create(stemmer="snowball", phrases=["New York"])
    >>> english.code(["The BBC's 2 runners, running in New York"]).types
    ['bbc', 'runners', 'running', 'new_york']
    >>> english.stems(["runners", "running"])
    ['runner', 'run']
    """

    language: str
    stop_words: frozenset[str]
    stemmer: str | None
    min_length: int
    phrases: frozenset[str] = frozenset()
    tokenizer: Tokenizer | None = None
    rules: int = 1

    @classmethod
    def create(
        cls,
        *,
        language: str = "en",
        stop_words: Iterable[str] | None = None,
        extra_stop_words: Iterable[str] = (),
        stemmer: str | None = None,
        min_length: int | None = None,
        phrases: Iterable[str] = (),
        tokenizer: Tokenizer | None = None,
        rules: int = LATEST_RULES,
    ) -> "Preparation":
        """Check the options, which `Corpus.from_texts` describes, and fill in defaults."""
        languages.check_language(language)
        languages.stemmer_for(language, stemmer)
        if tokenizer is not None and not callable(tokenizer):
            raise ValueError(f"tokenizer must be a function of a text, not {tokenizer!r}")
        if min_length is None:
            min_length = 2 if tokenizer is None and language not in SEGMENTERS else 1
        min_length = whole_number("min_length", min_length)
        rules = whole_number("rules", rules, most=LATEST_RULES)
        bare = cls(language, frozenset(), stemmer, min_length, frozenset(), tokenizer, rules)
        stop_words = languages.stop_list(language) if stop_words is None else stop_words
        dropped = bare._listed("stop_words", stop_words)
        dropped |= bare._listed("extra_stop_words", extra_stop_words)
        joined = bare._listed("phrases", phrases)
        return dataclasses.replace(bare, stop_words=dropped, phrases=joined)

    def _listed(self, name: str, words: Any) -> frozenset[str]:
        """Check and normalise an option that lists words."""
        if is_frame(words := to_pandas(words)):
            raise ValueError(f"{name} must be a list of words; pass one column of the table")
        if isinstance(words, Iterable) and not isinstance(words, str):
            words = list(words)
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise ValueError(f"{name} must be a list of words, each a string, not {words!r:.60}")
        return frozenset(self.normalise(word).strip() for word in words) - {""}

    def __getstate__(self) -> dict[str, Any]:
        # A lambda must not keep a corpus from worker processes, which need no tokeniser.
        try:
            pickle.dumps(self.tokenizer)
        except (pickle.PicklingError, AttributeError, TypeError):
            return vars(self) | {"tokenizer": _unsaved}
        return vars(self)

    def __deepcopy__(self, memo: Any) -> "Preparation":
        return self

    def to_saved(self) -> dict[str, Any]:
        """Return the options as plain values. Of a user's tokeniser, only the fact is kept."""
        options = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        lists = {"stop_words": sorted(self.stop_words), "phrases": sorted(self.phrases)}
        if self.rules == 1:  # which files leave unsaid
            del options["rules"]
        return options | lists | {"tokenizer": self.tokenizer is not None}

    @classmethod
    def from_saved(cls, options: dict[str, Any]) -> "Preparation":
        """Undo `to_saved`. Options that name no edition of the rules were saved under the first."""
        options = {
            "rules": 1,
            **options,
            "tokenizer": _unsaved if options.get("tokenizer") else None,
        }
        return cls.create(**options)

    def code(self, texts: Sequence[str], *, training: bool = False) -> Coded:
        """Return the texts' words. Texts in the wrong language are refused for `training`."""
        if self.tokenizer is None:
            scripts.check_scripts(texts, self.language, refuse=training)
        if self.tokenizer is not None or self.phrases or self.language in SEGMENTERS:
            coded = coding.number_tokens(self.tokens(texts))
            return coding.expand(coded, self.words(coded.types), [1] * len(coded.types))
        dotless_i = self.language in languages.DOTLESS_I
        chunks = map(splitting.chunks, map(self._plain, texts), itertools.repeat(dotless_i))
        coded = coding.number_tokens(chunks)
        tokens, sizes = splitting.chunk_tokens(coded.types, self.normalise, dotless_i)
        return coding.expand(coded, self._filter(tokens), sizes)

    def _plain(self, text: str) -> str:
        """Return a text without HTML and addresses, ready to be cut at its punctuation."""
        if self.rules == 1:
            return text
        text = markup.without_html(text)
        if self.language in SEGMENTERS:  # which find where an address ends without a space
            return text
        text = markup.without_addresses(text, self._dotted_phrases)
        return text if text.isascii() else spelling.with_gershayim(text)

    def words(self, tokens: Iterable[str]) -> list[str | None]:
        """Return the word that each token stands for, or None if it is to be dropped."""
        normal = [self.normalise(UNSTORABLE.sub("", token)).strip() for token in tokens]
        words = self._filter(normal)
        if not self.phrases:
            return words
        pairs = zip(map(_as_word, normal), words, strict=True)
        return [phrase if phrase in self._phrase_words else word for phrase, word in pairs]

    def _filter(self, tokens: list[str]) -> list[str | None]:
        language, stop, least = self.language, self.stop_words, self.min_length
        bare = [languages.without_clitics(t, language) if "'" in t else t for t in tokens]
        words = [
            None if token in stop or word in stop or len(word) < least else word
            for token, word in zip(tokens, bare, strict=True)
        ]
        if language in languages.OPTIONAL_VOWELS:
            words = [w if w and _MARKS.sub("", w) not in stop else None for w in words]
        if self.tokenizer is not None:
            return [w if w and not _is_punctuation(w) else None for w in words]
        if language in SEGMENTERS:
            return [w if w and w[0].isalpha() else None for w in words]
        return [
            w if w and w[0].isalpha() and (w.isascii() or not scripts.is_clause(w)) else None
            for w in words
        ]

    def stems(self, words: list[str]) -> list[str]:
        """Return what identifies each word: its stem if there is a stemmer, in one spelling."""
        stems = languages.stemmer_for(self.language, self.stemmer)(words)
        return stems if self.rules == 1 else spelling.skeletons(stems, self.language)

    def normalise(self, text: str) -> str:
        """Give each character one spelling, in lower case."""
        text = splitting.normalise(text, self.language in languages.DOTLESS_I)
        return text if self.rules == 1 else spelling.respell(text, self.language)

    @cached_property
    def _dotted_phrases(self) -> list[str]:
        """The phrases that could be taken for addresses, such as "booking.com"."""
        return [word for phrase in self.phrases for word in phrase.split() if "." in word[1:-2]]

    @cached_property
    def _phrase_words(self) -> frozenset[str]:
        return frozenset(map(_as_word, self.phrases))

    def _pieces(self, texts: Sequence[str]) -> Iterator[list[Piece]]:
        if self.tokenizer is not None:
            split = (_call(self.tokenizer, text) for text in texts)
        elif self.language in SEGMENTERS:
            return segment(self.language, map(self._plain, texts))
        else:
            normal = (self.normalise(self._plain(text)) for text in texts)
            split = (splitting.find_tokens_and_marks(text) for text in normal)
        return ([(token, True) for token in tokens] for tokens in split)

    def tokens(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """Cut each text into tokens, with phrases joined and stop words still in place."""
        if not self.phrases:
            return ([form for form, content in some if content] for some in self._pieces(texts))
        # A segmenter may cut a phrase differently in each context, so only its characters count.
        gap = "" if self.language in SEGMENTERS else " "

        @functools.cache
        def key(form: str) -> str:
            bare = languages.without_clitics(self.normalise(form), self.language)
            return "".join(part + gap for part in bare.split())

        listed = sorted(self.phrases)
        spelled = [[(phrase, True)] for phrase in listed] if not gap else self._pieces(listed)
        keys = ("".join(key(form) for form, _ in pieces) for pieces in spelled)
        phrases = Phrases(dict(zip(keys, map(_as_word, listed), strict=True)), key)
        return map(phrases.join, self._pieces(texts))


def with_tokenizer(preparation: Preparation | None, tokenizer: Tokenizer) -> Preparation:
    """Return a preparation with the user's tokeniser given again."""
    if preparation is None or preparation.tokenizer is None:
        raise ValueError("these data were not prepared with a tokenizer of your own")
    if not callable(tokenizer):
        raise ValueError(f"tokenizer must be a function of a text, not {tokenizer!r}")
    return dataclasses.replace(preparation, tokenizer=tokenizer)


def _as_word(phrase: str) -> str:
    return "_".join(phrase.split())


def _call(tokenizer: Tokenizer, text: str) -> list[str]:
    found: Any = tokenizer(text)
    if isinstance(found, Iterable) and not isinstance(found, str):
        found = list(coding.in_order(found))
        if all(isinstance(token, str) for token in found):
            return found
    raise ValueError(f"the tokenizer must return a list of strings, not {found!r:.60}")
