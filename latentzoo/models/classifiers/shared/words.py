"""The default features of a word in its sentence. Nothing in them is particular to one language."""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Examples

_EDGE = ""  # what lies beyond a sentence
_PLACES = (-2, -1, 0, 1, 2)


@functools.cache
def _kind(character: str) -> str:
    category = unicodedata.category(character)
    return {"Lu": "X", "Ll": "x", "Lo": "o", "Nd": "d", "Mn": "", "Mc": ""}.get(category, character)


def shape(word: str) -> str:
    """Return a word's runs of capitals, small letters, caseless letters, digits and other signs.

    >>> shape("McIntyre's"), shape("1,250"), shape("서울")
    ("XxXx'x", 'd,d', 'o')
    """
    return "".join(kind for kind, _ in itertools.groupby(filter(None, map(_kind, word))))


_VIEWS: dict[str, tuple[Callable[[str], str], tuple[int, ...]]] = {
    "form": (str, (0,)),
    "word": (str.casefold, (0, -1, 1, -2, 2)),
    "shape": (shape, (0, -1, 1)),
    **{f"prefix{n}": (lambda word, n=n: word[:n].casefold(), (0,)) for n in (1, 2, 3)},
    **{
        f"suffix{n}": (lambda word, n=n: word[-n:].casefold(), (0, -1, 1) if n == 2 else (0,))
        for n in (1, 2, 3, 4)
    },
}
"""Each way of looking at a word, and the places from which it is looked at."""


def word_features(
    types: Sequence[str], codes: np.ndarray, offsets: np.ndarray, least: int
) -> Examples:
    """Return the indicators, such as ``word[-1]=the``, that `least` tokens ``types[codes]`` have.

    They are the product of which word stands in each place, and what that word gives from there.
    """
    lengths, size = np.diff(offsets), len(types) + 1
    position = np.arange(len(codes)) - np.repeat(offsets[:-1], lengths)
    left = np.repeat(lengths, lengths) - position
    neighbours = {
        place: np.where((position + place >= 0) & (place < left), np.roll(codes, -place), size - 1)
        for place in _PLACES
    }
    counts = {place: np.bincount(words, minlength=size) for place, words in neighbours.items()}
    rows, columns = [], []
    names: list[str] = []
    for view, (function, places) in _VIEWS.items():
        own, values = pd.factorize(np.array([*map(function, types), _EDGE], object))
        for place in places:
            used = np.bincount(own, counts[place]) >= least
            rows.append(np.flatnonzero(used[own]) + _PLACES.index(place) * size)
            columns.append((np.cumsum(used) + (len(names) - 1))[own[used[own]]])
            prefix = f"{view}[{place:+}]=" if place else f"{view}="
            names += [prefix + value for value in values[used]]

    standing = np.column_stack([*neighbours.values()]) + size * np.arange(len(_PLACES))
    first = _indicators(np.indices(standing.shape)[0], standing, (len(codes), size * len(_PLACES)))
    second = _indicators(
        np.concatenate(rows), np.concatenate(columns), (first.shape[1], len(names))
    )
    return Examples(
        first @ second, tuple(names), "mappings", offsets=offsets, factors=(first, second)
    )


def _indicators(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    cells = rows.ravel().astype(np.int32), columns.ravel().astype(np.int32)
    return sparse.csr_array((np.ones(rows.size), cells), shape)
