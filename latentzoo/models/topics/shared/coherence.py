"""How often a topic's top words occur together in a reference corpus."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentzoo.data import Corpus
from latentzoo.data.checks import check_choice, whole_number
from latentzoo.data.coding import Word, in_order
from latentzoo.data.corpus import as_corpus
from latentzoo.data.tables.frames import is_frame

_WINDOW, _MOST_BITS = 10, 2**27
_RISES_BY_CHANCE = 15  # from word to word with no fall, in text that keeps its order
_EPSILON = 1e-12  # UMass's smoothing, as gensim has it


def coherence(
    topics: Iterable[Sequence[Word]],
    reference: Any,
    *,
    measure: str = "npmi",
    window: int | str | None = None,
) -> pd.DataFrame:
    """Score lists of words, most probable first, by how often they occur together.

    A score is the mean over the list's pairs of words. Pairs with a word that the reference lacks
    are left out, and a list with no pair left gets the lowest score there is.

    Parameters
    ----------
    topics : lists of words
        The keys of a mapping or the index of a Series label the result.
    reference : Corpus, texts, token lists or a count matrix
    measure : {"npmi", "umass"}
        Normalised pointwise mutual information, from -1 to 1 (Bouma, 2009); or the log probability
        of each word given each earlier one, which is at most 0 (Mimno and others, 2011).
    window : int or "document", optional
        The run of tokens in which words count as together. By default 10 for NPMI if the reference
        keeps its word order, and otherwise the document. Counts have no runs of tokens.

    Returns
    -------
    DataFrame
        Each topic's ``coherence``, and its ``coverage``: the share of its words in the reference.

    Examples
    --------
    >>> texts = ["cats purr", "bonds fall"]
    >>> coherence([["cats", "purr"], ["cats", "bonds"]], texts).to_dict("list")
    {'coherence': [1.0, -1.0], 'coverage': [1.0, 1.0]}
    """
    check_choice("measure", measure, ("npmi", "umass"))
    (lists, index), corpus = _word_lists(topics, measure), as_corpus(reference, weights=True)
    if not corpus.num_tokens:
        raise ValueError("the reference corpus has no tokens")
    if window is None:
        window = _WINDOW if measure == "npmi" and _has_word_order(corpus) else "document"
    width = None if window == "document" else whole_number("window", window, least=2)
    if width is not None and width < corpus.lengths.max() and _was_counts(corpus):
        raise ValueError(
            f"window={width} needs the order of the words, and the reference holds only their "
            "counts; use window='document', or pass the texts"
        )

    positions = corpus.positions([word for words in lists for word in words])
    owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    found = positions >= 0
    wanted, codes = np.unique(positions[found], return_inverse=True)
    sizes = np.bincount(owners[found], minlength=len(lists))
    pairs = [
        np.add(np.triu_indices(n, 1), at)
        for n, at in zip(sizes, np.cumsum(sizes) - sizes, strict=True)
    ]
    earlier, later = np.concatenate(pairs, axis=1)

    tokens = _Tokens.of(corpus, wanted)
    few = width is None and max(len(wanted), len(earlier)) * len(corpus) <= _MOST_BITS
    windows = _Bits(tokens) if few else _Spans(tokens, corpus, width)
    both = windows.shared(codes[earlier], codes[later]) / windows.count
    first, second = (windows.each[codes[side]] / windows.count for side in (earlier, later))
    if measure == "umass":
        scores, lowest = np.log((both + _EPSILON) / first), np.log(_EPSILON)
    else:
        with np.errstate(divide="ignore", invalid="ignore"):
            scores, lowest = np.log(first * second) / np.log(both) - 1, -1.0
        scores[both == 1] = 1
    means = pd.Series(scores).groupby(owners[found][earlier]).mean()
    means = means.reindex(range(len(lists)), fill_value=lowest).to_numpy()
    return pd.DataFrame({"coherence": means, "coverage": sizes / np.bincount(owners)}, index)


def _word_lists(topics: Any, measure: str) -> tuple[list[Any], pd.Index]:
    """Return each topic's words, and the topics' labels."""
    if is_frame(topics):
        raise ValueError(
            "coherence needs lists of words, not a table; from top_words, pass "
            "table.groupby('topic')['word'].agg(list)"
        )
    if isinstance(topics, Mapping):
        topics = pd.Series(list(topics.values()), list(topics), object)
    lists = list(in_order(topics))
    if not lists or any(
        isinstance(words, str) or not isinstance(words, Sized) or len(words) < 2 for words in lists
    ):
        raise ValueError("coherence needs lists of at least two words")
    if measure == "umass" and any(isinstance(words, set | frozenset) for words in lists):
        raise ValueError("UMass depends on the order of the words, which a set lacks; pass lists")
    index = topics.index if isinstance(topics, pd.Series) else pd.RangeIndex(len(lists))
    return list(map(in_order, lists)), index if any(index.names) else index.to_flat_index().rename(
        "topic"
    )


def _was_counts(corpus: Corpus) -> bool:
    """Tell whether a corpus was plainly made from counts, and is not in order just by chance."""
    if corpus.texts is not None or _has_word_order(corpus):
        return False
    rises = corpus.to_matrix().nnz - np.count_nonzero(corpus.lengths)
    return bool(corpus.num_columns) or corpus.weights is not None or rises > _RISES_BY_CHANCE


def _has_word_order(corpus: Corpus) -> bool:
    """A corpus that was made from counts lists each document's words in vocabulary order."""
    falls = np.flatnonzero(corpus.words[1:] < corpus.words[:-1]) + 1
    return not np.isin(falls[: len(corpus)], corpus.offsets).all()


class _Tokens(NamedTuple):
    """The tokens of the wanted words."""

    positions: np.ndarray
    codes: np.ndarray  # among the wanted words
    docs: np.ndarray
    shape: tuple[int, int]  # the numbers of wanted words and of documents

    @classmethod
    def of(cls, corpus: Corpus, wanted: np.ndarray) -> "_Tokens":
        code = np.full(len(corpus.vocabulary), len(wanted), np.min_scalar_type(len(wanted)))
        code[wanted] = np.arange(len(wanted))
        tokens = np.flatnonzero((codes := code.take(corpus.words)) < len(wanted))
        docs = np.repeat(np.arange(len(corpus)), np.diff(tokens.searchsorted(corpus.offsets)))
        return cls(tokens, codes[tokens], docs, (len(wanted), len(corpus)))


class _Bits:
    """The documents that hold each wanted word, a bit each: the quicker way while they are few."""

    def __init__(self, tokens: _Tokens) -> None:
        size, self.count = tokens.shape
        holds = np.zeros((size, -(-self.count // 64) * 64), bool)
        holds[tokens.codes, tokens.docs] = True
        self._bits = np.packbits(holds, axis=1).view(np.uint64)
        self.each = np.bitwise_count(self._bits).sum(axis=1)

    def shared(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return the number of documents that hold both words of each pair."""
        return np.bitwise_count(self._bits[one] & self._bits[other]).sum(axis=1)


class _Spans:
    """The windows that hold each wanted word, as disjoint runs of window numbers.

    A document shorter than the `width` is one window, and an empty one is none.
    """

    def __init__(self, found: _Tokens, corpus: Corpus, width: int | None) -> None:
        (tokens, codes, docs, (size, _)), lengths = found, corpus.lengths
        if width is None:
            self.count, starts, stops = len(corpus), docs, docs + 1
        else:
            windows = np.where(lengths, np.maximum(lengths - width + 1, 1), 0)
            self.count, ends = windows.sum(), np.cumsum(windows)[docs]
            begins = ends - windows[docs]
            own = begins + tokens - corpus.offsets[docs]
            starts, stops = np.maximum(own - width + 1, begins), np.minimum(own + 1, ends)

        # The words' windows are laid end to end, so that one sorted array serves them all.
        order = np.argsort(codes, kind="stable")
        self._stride = int(self.count) + 1
        shift = codes[order].astype(np.int64) * self._stride
        starts, stops = starts[order] + shift, stops[order] + shift
        apart = np.flatnonzero(starts[1:] > stops[:-1])
        firsts, lasts = np.append(0, apart + 1)[: len(starts)], np.append(apart, -1)[: len(starts)]
        self._edges = np.column_stack([starts[firsts], stops[lasts]]).ravel().astype(float)
        steps = np.diff(self._edges, prepend=0.0)
        steps[::2] = 0
        self._covered = np.cumsum(steps)  # how many windows lie in runs, up to each edge
        self._cuts = self._edges.searchsorted(np.arange(size + 1) * self._stride)
        self.each = np.diff(np.append(0, self._covered)[self._cuts])

    def shared(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return the number of windows that hold both words of each pair."""
        sizes, counts = np.diff(self._cuts), np.empty(len(one))
        swap = sizes[one] > sizes[other]
        rare, common = np.where(swap, other, one), np.where(swap, one, other)
        for word, at in pd.Series(common).groupby(common).indices.items():
            partners, own = rare[at], slice(*self._cuts[word : word + 2])
            edges = np.concatenate([self._edges[slice(*self._cuts[p : p + 2])] for p in partners])
            edges += np.repeat((word - partners) * self._stride, sizes[partners])
            covered = np.interp(edges, self._edges[own], self._covered[own])
            begins = (np.cumsum(sizes[partners]) - sizes[partners]) // 2
            counts[at] = np.add.reduceat(covered[1::2] - covered[::2], begins)
        return counts
