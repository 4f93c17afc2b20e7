"""Topic proportions and document-completion scores for new documents.

All randomness is keyed by a document's words and the seed. So a document gets the same result
whatever order its words come in, and whatever other documents come with it.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Corpus
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.runtime.chains import chain_key
from latentzoo.kernels.streams import fold
from latentzoo.models.topics.shared import admixture

_CHUNK_NUMBERS = 2**20


class Score(float):
    """A held-out score that also says how sure it is, and what it was measured on.

    Attributes
    ----------
    standard_error : float
        From the variation between documents; NaN for one document.
    num_scored : int
        The tokens in the scored halves of the documents.
    num_unknown : int
        The tokens left out because the training corpus lacks their word.
    """

    standard_error: float
    num_scored: int
    num_unknown: int


class Bags(NamedTuple):
    """Documents with no word order, and a random key for each."""

    words: np.ndarray  # sorted within each document
    offsets: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, seed: int) -> "Bags":
        """Key each document by its words and the seed."""
        base = corpus.docs.astype(np.int64) * len(corpus.vocabulary)
        words = np.sort(base + corpus.words) - base
        running = np.zeros(len(words) + 1, np.uint64)
        key = np.uint64(chain_key(seed, 0))
        np.cumsum(fold(key, words), out=running[1:])  # wraps round, harmlessly
        return cls(words, corpus.offsets, fold(key, np.diff(running[corpus.offsets])))

    def used(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the counts of just the words that occur, and those words."""
        used, columns = np.unique(self.words, return_inverse=True)
        entries = np.ones(len(columns)), columns, self.offsets.copy()
        matrix = sparse.csr_array(entries, (len(self.keys), len(used)))
        matrix.sum_duplicates()
        return matrix, used


def complete(
    corpus: Corpus,
    candidates: Iterable[Arrays],
    proportions: Callable[[Arrays, Bags], np.ndarray],
    seed: int,
) -> pd.DataFrame:
    """Infer proportions from a random half of each document, and score the other half.

    A token's probability is its mean over `candidates`, each of which has a `topic_word`.
    """
    words, offsets, keys = Bags.of(corpus, seed)
    docs, halves = corpus.docs, corpus.lengths // 2
    position = np.arange(len(words)) - offsets[docs]
    shuffled = np.lexsort((fold(~keys[docs], position), docs))
    seen = np.zeros(len(words), bool)
    seen[shuffled] = position < halves[docs]
    given = Bags(words[seen], np.concatenate([[0], np.cumsum(halves)]), keys)
    docs, words = docs[~seen], words[~seen]

    total, count = np.full(len(words), -np.inf), 0
    for params in candidates:
        tables = proportions(params, given), params["topic_word"]
        step = max(1, _CHUNK_NUMBERS // len(tables[1]))
        for part in (slice(start, start + step) for start in range(0, len(words), step)):
            logs = admixture.log_probabilities(np, *tables, docs[part], words[part], dense=False)
            total[part] = np.logaddexp(total[part], logs)
        count += 1
    columns = {
        "log_probability": np.bincount(docs, total - np.log(count), len(corpus)),
        "num_scored": corpus.lengths - halves,
        "num_unknown": corpus.num_unknown,
    }
    return pd.DataFrame(columns, pd.Index(corpus.ids, name="doc"))


def per_token(totals: pd.Series, counts: pd.Series) -> tuple[float, float]:
    """Return the mean over tokens of the documents' `totals`, and its standard error."""
    mean, size = totals.sum() / counts.sum(), np.count_nonzero(counts)
    variance = ((totals - mean * counts) ** 2).sum() * size / (size - 1) if size > 1 else np.nan
    return float(mean), float(np.sqrt(variance) / counts.sum())


def summarise(table: pd.DataFrame, *, as_perplexity: bool) -> Score:
    """Return the cross entropy of what `complete` returned, or its exponential."""
    scored, unknown = int(table["num_scored"].sum()), int(table["num_unknown"].sum())
    if not scored:
        raise ValueError(
            f"there is nothing to score: none of the {unknown:,} tokens in these documents is a "
            "word of the training corpus"
        )
    entropy, error = per_token(-table["log_probability"], table["num_scored"])
    score = Score(np.exp(entropy) if as_perplexity else entropy)
    score.standard_error = error * score if as_perplexity else error
    score.num_scored, score.num_unknown = scored, unknown
    return score
