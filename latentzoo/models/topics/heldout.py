"""Topic proportions and document-completion scores for new documents.

All randomness is keyed by a document's words and the seed. So a document gets the same result
whatever order its words come in, and whatever other documents come with it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from latentzoo.data import Corpus
from latentzoo.inference.chains import chain_key
from latentzoo.inference.kernels.fold_in import fold_in
from latentzoo.inference.kernels.streams import fold
from latentzoo.inference.protocols import Arrays
from latentzoo.models.topics import admixture

_CHUNK_NUMBERS = 2**20


class Perplexity(float):
    """A perplexity that also says what it was measured on.

    Attributes
    ----------
    num_scored : int
        The tokens in the scored halves of the documents.
    num_unknown : int
        The tokens left out because the training corpus lacks their word.
    """

    num_scored: int
    num_unknown: int


class _Bags(NamedTuple):
    words: np.ndarray  # sorted within each document
    offsets: np.ndarray
    keys: np.ndarray


def _bags(corpus: Corpus, seed: int) -> _Bags:
    base = corpus.docs.astype(np.int64) * len(corpus.vocabulary)
    words = np.sort(base + corpus.words) - base
    running = np.zeros(len(words) + 1, np.uint64)
    key = np.uint64(chain_key(seed, 0))
    np.cumsum(fold(key, words), out=running[1:])  # wraps round, harmlessly
    return _Bags(words, corpus.offsets, fold(key, np.diff(running[corpus.offsets])))


def proportions(corpus: Corpus, params: Arrays, seed: int) -> np.ndarray:
    """Return the posterior mean of `doc_topic` given `topic_word` and `alpha`."""
    return fold_in(params["topic_word"], params["alpha"], *_bags(corpus, seed))


def perplexity(corpus: Corpus, candidates: Iterable[Arrays], seed: int) -> Perplexity:
    """Infer proportions from a random half of each document, and score the other half.

    A token's probability is its mean over `candidates`, each with a `topic_word` and an `alpha`.
    """
    if not corpus.num_tokens:
        raise ValueError(
            f"there is nothing to score: none of the {corpus.num_unknown.sum():,} tokens in these "
            "documents is a word of the training corpus"
        )
    words, offsets, keys = _bags(corpus, seed)
    docs, halves = corpus.docs, corpus.lengths // 2
    position = np.arange(len(words)) - offsets[docs]
    shuffled = np.lexsort((fold(~keys[docs], position), docs))
    seen = np.zeros(len(words), bool)
    seen[shuffled] = position < halves[docs]
    given = _Bags(words[seen], np.concatenate([[0], np.cumsum(halves)]), keys)
    docs, words = docs[~seen], words[~seen]

    total, count = np.full(len(words), -np.inf), 0
    for params in candidates:
        tables = fold_in(params["topic_word"], params["alpha"], *given), params["topic_word"]
        step = max(1, _CHUNK_NUMBERS // len(params["alpha"]))
        for part in (slice(start, start + step) for start in range(0, len(words), step)):
            logs = admixture.log_probabilities(np, *tables, docs[part], words[part], dense=False)
            total[part] = np.logaddexp(total[part], logs)
        count += 1
    result = Perplexity(count * np.exp(-total.mean()))
    result.num_scored, result.num_unknown = len(words), int(corpus.num_unknown.sum())
    return result
