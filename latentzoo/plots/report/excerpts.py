"""Find the fitted documents' texts, and mark the topic of each word in a passage of one."""

import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from latentzoo.data import Corpus
from latentzoo.data.text.preparation import Preparation

LENGTH = 400  # characters
_SEARCHED = 10_000  # characters at the start of a document, in which to look for a passage
_REACH = 200  # characters from one token within which the next must start
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


class Source(NamedTuple):
    """The `fitted` corpus, and for each of its documents a position in `given`, or -1."""

    fitted: Corpus
    given: Corpus
    positions: np.ndarray
    preparation: Preparation | None


def _bags(corpus: Corpus) -> list[bytes]:
    parts = np.split(corpus.words.astype(np.int32, copy=False), corpus.offsets[1:-1])
    return [np.sort(words).tobytes() for words in parts]


def find_texts(fitted: Corpus, documents: Any) -> Source | None:
    """Match each fitted document to one of `documents` that has just the same fitted words.

    Where several have, the id decides, and if that fails and their texts differ, none is quoted.
    """
    if documents is None:
        own = np.arange(len(fitted))
        return None if fitted.texts is None else Source(fitted, fitted, own, fitted.preparation)
    given, alike = fitted.encode(documents), defaultdict(list)
    for position, bag in enumerate(_bags(given)):
        alike[bag].append(position)
    by_id = {(str(given.ids[p]), bag): p for bag, group in alike.items() for p in group}
    texts = given.texts
    only = {
        bag: -1 if texts and len({texts[p].strip() for p in group}) > 1 else group[0]
        for bag, group in alike.items()
    }
    keys = list(zip(map(str, fitted.ids), _bags(fitted), strict=True))
    if missing := [name for name, bag in keys if bag and bag not in alike]:
        raise ValueError(
            f"this is not the fitted corpus: {len(missing):,} of the fit's {len(fitted):,} "
            f"documents are not in it, such as the one with the id {missing[0]!r}"
        )
    positions = np.array([by_id.get(key, only.get(key[1], -1)) for key in keys])
    preparation = fitted.preparation or getattr(documents, "preparation", None)
    return Source(fitted, given, positions, preparation)


def locate(text: str, preparation: Preparation) -> list[tuple[int, int, str]]:
    """Return the start and end in a text of each of its tokens that can be found as written.

    Examples
    --------
    >>> locate("The \\ufb01rst New York", Preparation.create(phrases=["new york"]))
    [(0, 3, 'the'), (4, 8, 'first'), (9, 17, 'new_york')]
    """

    @functools.cache
    def fold(part: str) -> str:
        return re.sub(r"[\s_]", " ", preparation.normalise(part))

    pieces = list(map(fold, text))
    folded, ends = "".join(pieces), np.cumsum(list(map(len, pieces)))
    found, cursor = [], 0
    for token in next(preparation.tokens([text])):
        size = len(fold(token))
        if size and (start := folded.find(fold(token), cursor, cursor + _REACH + size)) >= 0:
            first, last = ends.searchsorted([start, start + size - 1], "right").tolist()
            found.append((first, last + 1, token))
            cursor = int(ends[last])
    return found


def _words(source: Source, position: int) -> tuple[str, list[tuple[int, int, int]]]:
    """Return the start of a document, and where in it each fitted word lies."""
    given = source.given
    if given.texts is None or source.preparation is None:
        codes = given.take([position]).words[: _SEARCHED // 5].tolist()
        words = [str(given.vocabulary[code]) for code in codes]
        starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
        return " ".join(words), list(zip(starts, [s - 1 for s in starts[1:]], codes, strict=False))
    text = unicodedata.normalize("NFC", given.texts[position][:_SEARCHED])
    text = "\n".join(filter(None, map(str.strip, text.splitlines())))
    found = locate(text, source.preparation)
    codes = source.fitted.positions([token for *_, token in found]).tolist()
    return text, [(a, b, code) for (a, b, _), code in zip(found, codes, strict=True) if code >= 0]


def quote(
    source: Source, doc: int, topic: int, topics_of: Callable[[np.ndarray], np.ndarray]
) -> list[Any]:
    """Return a passage as plain text and ``[word, topic]`` pairs.

    It is the document's opening, unless a later passage has twice as many words of the topic.
    """
    if source.positions[doc] < 0:
        return []
    text, words = _words(source, source.positions[doc])
    if not words:
        return [text[:LENGTH]]
    starts, ends, codes = np.array(words).T
    topics = topics_of(codes)
    last = np.maximum(ends.searchsorted(starts + LENGTH, "right"), np.arange(len(ends)) + 1)
    so_far = np.append(0, np.cumsum(topics == topic))
    held = so_far[last] - so_far[:-1]
    first = int(held.argmax()) if held.max() > 2 * held[0] else 0

    cursor = starts[first] if first or starts[0] > LENGTH else 0
    parts: list[Any] = [f"{_ELLIPSIS} " if cursor else ""]
    for start, end, own in itertools.islice(
        zip(starts, ends, topics, strict=True), first, last[first]
    ):
        parts += [text[cursor:start], [text[start:end], int(own)]]
        cursor = end
    whole = last[first] == len(ends) and len(text) - cursor < _REACH
    return list(filter(None, [*parts, text[cursor:] if whole else f" {_ELLIPSIS}"]))
