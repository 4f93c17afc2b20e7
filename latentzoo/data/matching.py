"""Match new tokens and documents to a corpus's vocabulary."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from latentzoo.data import coding
from latentzoo.data.coding import Coded, Word
from latentzoo.data.text.preparation import Preparation

DROPPED, UNKNOWN = -1, -2


class Matcher:
    """Finds words in a vocabulary, by their stems if there is a stemmer. `absent` ones are not."""

    def __init__(
        self, vocabulary: list[Any], preparation: Preparation | None, absent: Any = ()
    ) -> None:
        self._vocabulary, self._preparation = vocabulary, preparation
        keys = vocabulary if preparation is None else preparation.stems(vocabulary)
        self._index = dict(zip(keys, range(len(keys)), strict=True))
        self._index.update((keys[position], UNKNOWN) for position in absent)

    def find(self, words: list[Any]) -> np.ndarray:
        """Return each prepared word's position, or `UNKNOWN`."""
        keys = words if self._preparation is None else self._preparation.stems(words)
        return np.array([self._index.get(key, UNKNOWN) for key in keys], np.int32)

    def find_tokens(self, tokens: list[Any]) -> np.ndarray:
        """Prepare tokens and find them. Stop words and the like are `DROPPED`."""
        if self._preparation is None:
            return self.find(tokens)
        words = self._preparation.words(tokens)
        codes = self.find([word or "" for word in words])
        return np.where([word is None for word in words], DROPPED, codes)

    def positions(self, words: Sequence[Word]) -> np.ndarray:
        """Return the position of each of a user's words, or -1."""
        if isinstance(words, str):
            raise ValueError(f"expected a list of words, such as [{words!r}], not one string")
        words = coding.as_words(words)
        if words and not isinstance(words[0], type(self._vocabulary[0])):
            return np.full(len(words), -1)
        return np.maximum(self.find_tokens(words), -1)

    @cached_property
    def _own_codes(self) -> np.ndarray:
        return self.find_tokens(self._vocabulary)

    def match(self, corpus: Any) -> tuple[Coded, np.ndarray, np.ndarray]:
        """Return a corpus's tokens, the code of each type, and each document's unknown tokens.

        Texts are prepared again, unless that would change nothing.
        """
        same_words = corpus.vocabulary == self._vocabulary
        is_ready = same_words and corpus.preparation == self._preparation
        if corpus.texts is not None and self._preparation is not None and not is_ready:
            coded, missed = self._preparation.code(corpus.texts), 0
            codes = self.find(coded.types)
        else:
            coded, missed = corpus.coded, corpus.num_unknown
            codes = self._own_codes if same_words else self.find_tokens(coded.types)
        unknown = coding.count_by_doc((codes == UNKNOWN)[coded.codes], coded.offsets)
        return coded, codes, missed + unknown


def check_comparable(known: Any, new: Any) -> None:
    """Raise a ValueError if the words of a new corpus cannot be looked for in a known one."""
    if new.num_columns not in (0, known.num_columns) and new.vocabulary != known.vocabulary:
        raise ValueError(
            "the matrix's columns have no names, so they cannot be matched to the fitted "
            "vocabulary; use Corpus.from_matrix(counts, vocabulary)"
        )
    if len({type(word) for word in (*new.vocabulary[:1], *known.vocabulary[:1])}) > 1:
        raise ValueError(
            f"words such as {new.vocabulary[0]!r} cannot be matched to a vocabulary of words "
            f"such as {known.vocabulary[0]!r}; if they are ids, pass (documents, dictionary)"
        )
