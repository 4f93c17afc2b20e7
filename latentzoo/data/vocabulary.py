"""Choose a vocabulary."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import coding
from latentzoo.data.checks import whole_number
from latentzoo.data.coding import Coded


def in_sorted_order(coded: Coded, stems: list[Any] | None = None) -> Coded:
    """Sort the vocabulary. Types that share one of `stems` merge into the commonest of them."""
    shown = coded.types
    if stems is not None and stems != shown:
        counts = np.bincount(coded.codes, minlength=len(shown)).tolist()
        ranked = sorted(zip((-count for count in counts), shown, stems, strict=True), reverse=True)
        commonest = {stem: word for _, word, stem in ranked}
        shown = [commonest[stem] for stem in stems]
        vocabulary = sorted(set(shown))
        return coding.recode(coded, pd.Index(vocabulary).get_indexer(shown), vocabulary)
    order = sorted(range(len(shown)), key=shown.__getitem__)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return coding.recode(coded, ranks, [shown[position] for position in order])


class Usage(NamedTuple):
    """How much each word is used."""

    tokens: np.ndarray
    docs: np.ndarray
    num_docs: int

    @classmethod
    def of(cls, counts: sparse.csr_array) -> "Usage":
        """Sum a documents-by-words matrix."""
        num_docs, num_words = counts.shape
        return cls(counts.sum(axis=0), np.bincount(counts.indices, minlength=num_words), num_docs)


def frequent_words(
    usage: Usage, min_df: float = 1, max_df: float = 1.0, max_words: int | None = None
) -> np.ndarray:
    """Return the columns that `Corpus.prune` keeps."""
    tokens, in_docs, num_docs = usage
    keep = np.flatnonzero(
        (in_docs >= _num_docs("min_df", min_df, num_docs) - 1e-9)
        & (in_docs <= _num_docs("max_df", max_df, num_docs) + 1e-9)
    )
    if max_words is not None:
        by_frequency = np.argsort(-tokens[keep], kind="stable")
        keep = np.sort(keep[by_frequency[: whole_number("max_words", max_words)]])
    if in_docs.any() and not len(keep):
        raise ValueError(f"min_df={min_df} and max_df={max_df} leave no words")
    return keep


def _num_docs(name: str, value: float, total: int) -> float:
    if isinstance(value, Integral):
        return whole_number(name, value, least=0)
    if not isinstance(value, Real) or not 0 <= value <= 1:
        raise ValueError(f"{name} must be a number of documents or a share from 0 to 1")
    return value * total
