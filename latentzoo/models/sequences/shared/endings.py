"""Guess an unknown word's state from rare training words with the same ending (Brants, 2000)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

_RARE, _LONGEST, _PSEUDO_COUNT = 10, 5, 2.0


def _keys(words: Sequence[str], length: int) -> list[str]:
    """Return each word's ending, marked by whether it starts with a capital or a digit."""
    return [
        f"{word[:1].isupper():d}{word[:1].isdigit():d}{word[-length:].casefold() if length else ''}"
        for word in words
    ]


class Endings:
    """A model of unknown words, from the (word, state) counts of the known ones."""

    def __init__(self, words: Sequence[str], counts: np.ndarray) -> None:
        self._overall = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
        rare = np.flatnonzero(counts.sum(axis=1) <= _RARE)
        self._tables = [
            _summed(_keys([words[i] for i in rare.tolist()], length), counts[rare])
            for length in range(_LONGEST + 1)
        ]
        self._folded = _summed([word.casefold() for word in words], counts)

    def log_weights(self, words: Sequence[str]) -> np.ndarray:
        """Return (word, state) log-likelihoods, each up to a constant.

        Each longer ending refines the last. So, finally, does the same word in another case.
        """
        shares = np.tile(self._overall, (len(words), 1))
        steps = [(table, _keys(words, length)) for length, table in enumerate(self._tables)]
        for (index, table), keys in [*steps, (self._folded, [word.casefold() for word in words])]:
            counts = table[index.get_indexer(keys)]
            shares = (counts + _PSEUDO_COUNT * shares) / (counts.sum(1)[:, None] + _PSEUDO_COUNT)
        return np.log(shares / self._overall)


def _summed(keys: list[str], counts: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Sum the rows that share a key. A last row of zeros serves any other key."""
    codes, index = pd.Index(keys, object).factorize()
    cells = np.ones(len(keys)), (codes, np.arange(len(keys)))
    return index, sparse.csr_array(cells, (len(index) + 1, len(keys))) @ counts
