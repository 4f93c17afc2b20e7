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


def word_features(types: Sequence[str], codes: np.ndarray, offsets: np.ndarray) -> Examples:
    """Return the indicators of the tokens ``types[codes]``, with names such as ``word[-1]=the``."""
    lengths = np.diff(offsets)
    position = np.arange(len(codes)) - np.repeat(offsets[:-1], lengths)
    left = np.repeat(lengths, lengths) - position
    neighbours = {
        place: np.where(
            (position + place >= 0) & (place < left), np.roll(codes, -place), len(types)
        )
        for place in range(-2, 3)
    }
    columns: list[np.ndarray] = []
    names: list[str] = []
    for view, (function, places) in _VIEWS.items():
        own, values = pd.factorize(np.array([*map(function, types), _EDGE], object))
        for place in places:
            used = np.bincount(seen := own[neighbours[place]], minlength=len(values)) > 0
            columns.append((np.cumsum(used, dtype=np.int32) + (len(names) - 1))[seen])
            prefix = f"{view}[{place:+}]=" if place else f"{view}="
            names += [prefix + value for value in values[used]]
    indices = np.column_stack(columns).ravel()
    starts = np.arange(
        0, len(indices) + 1, len(columns), dtype=sparse.get_index_dtype(maxval=len(indices))
    )
    matrix = sparse.csr_array((np.ones(len(indices)), indices, starts), (len(codes), len(names)))
    return Examples(matrix, tuple(names), "mappings", offsets=offsets)
