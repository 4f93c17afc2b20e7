"""The verbs of any fit that places documents and words in a space, and of one with topics."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Corpus
from latentzoo.data.checks import printable, whole_number
from latentzoo.inference.results.modes import STABLE
from latentzoo.models.text_fit import TextFit
from latentzoo.models.topics.shared.coherence import coherence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXCERPT_LENGTH = 80


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the largest values in falling order, with ties by position."""
    count = min(whole_number("the number of rows", count), len(values))
    if not count:
        return np.zeros(0, int)
    # A bound from the maxima of runs. `np.partition` is a hundred times slower where most are tied.
    peaks = np.maximum.reduceat(
        values, np.arange(0, len(values), max(1, len(values) // (8 * count)))
    )
    least = np.sort(peaks)[-count]
    candidates = np.flatnonzero(values >= least)
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def unit_rows(vectors: Any) -> Any:
    """Scale the rows of a dense or CSR array to length 1. Rows of zeros stay as they are."""
    lengths = np.sqrt((vectors**2).sum(axis=1))
    scale = 1 / np.where(lengths > 0, lengths, np.inf)
    if not sparse.issparse(vectors):
        return scale[:, None] * vectors
    data = vectors.data * scale.repeat(np.diff(vectors.indptr))
    return sparse.csr_array((data, vectors.indices, vectors.indptr), vectors.shape)


def with_metadata(table: pd.DataFrame, metadata: pd.DataFrame) -> pd.DataFrame:
    """Add columns row for row. One whose name is taken gets ``metadata_`` before it."""
    taken = {*table.columns, *table.index.names}
    names = []
    for name in metadata.columns:
        while name in taken:
            name = f"metadata_{name}"
        taken.add(name)
        names.append(name)
    if not names:
        return table
    joined = pd.concat([table, metadata.set_axis(names, axis=1).set_axis(table.index)], axis=1)
    joined.attrs = table.attrs
    return joined


def about(corpus: Corpus, docs: np.ndarray, **columns: Any) -> pd.DataFrame:
    """Return a row for each of these documents, with these columns and what is known of it."""
    table = {"doc": [corpus.ids[d] for d in docs], **columns, "num_tokens": corpus.lengths[docs]}
    if corpus.texts is not None:
        starts = (" ".join(corpus.texts[d].split())[:_EXCERPT_LENGTH] for d in docs)
        table["excerpt"] = [*map(printable, starts)]
    return with_metadata(pd.DataFrame(table), corpus.metadata.iloc[docs])


def document_table(corpus: Corpus, shares: np.ndarray, **columns: Any) -> pd.DataFrame:
    """Return every document's topic shares, length, these columns and metadata."""
    table = pd.DataFrame(shares, corpus.metadata.index, copy=True).add_prefix("topic_")
    return with_metadata(table.assign(num_tokens=corpus.lengths, **columns), corpus.metadata)


class DocumentFit(TextFit, ABC):
    """A fit of a corpus."""

    outline: Corpus
    _private: ClassVar[tuple[str, ...]] = ("doc",)

    def _without_observations(self) -> Corpus:
        return self.data.without_documents()

    def tidy(self, name: str, *, prob: float | None = None) -> pd.DataFrame:
        """Return one of `params` as a long table, with any documents' metadata; see `Fit.tidy`."""
        table = super().tidy(name, prob=prob)
        if "doc" not in table:
            return table
        return with_metadata(table, self.data.metadata.loc[table["doc"]])

    @abstractmethod
    def _doc_vectors(self, corpus: Corpus | None, seed: int = 0) -> Any:
        """Return a row for each of these encoded documents, or for each training document."""

    @abstractmethod
    def _word_vectors(self) -> Any:
        """Return a row for each word."""

    @cached_property
    def _unit_docs(self) -> Any:
        return unit_rows(self._doc_vectors(None))

    @cached_property
    def _unit_words(self) -> Any:
        return unit_rows(self._word_vectors())

    def _position(self, doc: Any) -> int:
        if doc not in self.data.ids:
            raise ValueError(f"no document has the id {doc!r}; ids look like {self.data.ids[0]!r}")
        return self.data.ids.index(doc)

    def similar(
        self, query: Any = None, count: int = 10, *, doc: Any = None, word: Any = None
    ) -> pd.DataFrame:
        """Rank the training documents by likeness to a query or a document, or words to a word.

        Similarity is a cosine. A topic model takes it between the square roots of two documents'
        proportions, or of two words' distributions over the topics.

        Parameters
        ----------
        query : str or list of tokens, optional
        count : int
            The number of rows.
        doc : optional
            A training document's id.
        word : optional

        Returns
        -------
        DataFrame
            The ``doc`` or ``word`` and its ``similarity``, leaving out the one asked about.
            Documents also have the last columns of ``top_documents``, and are never empty.
        """
        if sum(given is not None for given in (query, doc, word)) != 1:
            raise ValueError("give one of a query, doc= and word=")
        if word is not None:
            (own,), vectors = self.outline.positions([word]), self._unit_words
            sizes = np.ones(len(self.outline.vocabulary), int)
            sizes[self.outline.without_documents().absent] = 0
            if own < 0:
                raise ValueError(f"{word!r} is not a word of the training corpus")
        else:
            own = -1 if doc is None else self._position(doc)
            sizes, vectors = self.data.lengths, self._unit_docs
            if doc is not None and not sizes[own]:
                raise ValueError(f"document {doc!r} has no words")
        target = vectors[[own]] if query is None else unit_rows(self._query_vector(query))
        if not abs(target).sum():
            raise ValueError("the components cover none of these words; fit more of them")
        cosines = vectors @ (target.toarray() if sparse.issparse(target) else target)[0]
        others = np.flatnonzero((sizes > 0) & (np.arange(len(sizes)) != own))
        best = others[_largest(cosines[others].round(12), count)]
        if word is None:
            return about(self.data, best, similarity=cosines[best])
        words = [self.outline.vocabulary[i] for i in best]
        return pd.DataFrame({"word": words, "similarity": cosines[best]})

    def _query_vector(self, query: Any) -> Any:
        if (
            self.outline.num_columns
            and isinstance(query, np.ndarray)
            and query.shape == (self.outline.num_columns,)
        ):
            query = query[None]  # a row of the matrix, not word numbers
        whole = isinstance(query, str | Corpus) or getattr(query, "ndim", 1) == 2
        corpus = self.outline.encode(query if whole else Corpus.from_tokens([query]))
        if len(corpus) != 1:
            raise ValueError(f"a query is one document, not {len(corpus):,}")
        if not corpus.num_tokens:
            raise ValueError("no word of the query is a word of the training corpus")
        return self._doc_vectors(corpus)


class TopicTables(DocumentFit):
    """A fit with topics, which are numbered from the largest down, the same way everywhere."""

    _word_column: ClassVar[str] = "probability"
    _doc_column: ClassVar[str] = "share"

    @abstractmethod
    def _coordinates(self, corpus: Corpus, seed: int) -> np.ndarray:
        """Return what `doc_topic` would hold for these encoded documents."""

    def _no_intervals(self, prob: float) -> dict[str, np.ndarray]:
        if prob != 0.9:
            raise ValueError(f"{type(self.model).__name__} has no intervals, so leave prob out")
        return {}

    def _word_intervals(self, num_words: int, prob: float) -> dict[str, np.ndarray]:
        return self._no_intervals(prob)

    def _doc_intervals(self, docs: np.ndarray, topic: int, prob: float) -> dict[str, np.ndarray]:
        return self._no_intervals(prob)

    @property
    def _word_table(self) -> np.ndarray:
        """The (topic, word) values by which words are ranked and shown, unused topics' included."""
        return self._all_params["topic_word"].values

    def _top_word_positions(self, num_words: int, topics: slice | None = None) -> np.ndarray:
        """Return (topic, rank) word numbers, by default for the topics that are shown."""
        return np.array(
            [_largest(row, num_words) for row in self._word_table[topics or self._shown]]
        )

    def _word_lists(self, num_words: int) -> list[list[Any]]:
        positions = self._top_word_positions(num_words)
        return [[self.outline.vocabulary[i] for i in row] for row in positions]

    def top_words(self, num_words: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """Return each topic's most probable words.

        Parameters
        ----------
        num_words : int
        prob : float
            The mass of the equal-tailed credible intervals.

        Returns
        -------
        DataFrame
            A row for each ``topic`` and ``rank``, with the ``word``, its ``probability``, the
            interval's ``lower`` and ``upper`` ends, and the topic's ``stability`` across chains.
            With several chains, ``recurs`` tells whether that is 0.7 or more. A seeded topic's
            probabilities leave out what its seeds add. LSA gives a ``loading``, with no interval.
        """
        words = self._top_word_positions(num_words)
        topics, ranks = np.indices(words.shape).reshape(2, -1)
        table = {
            "topic": topics,
            "rank": ranks + 1,
            "word": self._all_params["word"].values[words.ravel()],
            self._word_column: self._word_table[topics, words.ravel()],
            **self._word_intervals(num_words, prob),
            "stability": self.stability.to_numpy()[topics],
        }
        return self._marked(pd.DataFrame(table))

    def topics(self, num_words: int = 10) -> pd.DataFrame:
        """Return a row for each topic: its ``weight`` in the corpus, ``stability`` and ``words``.

        With several chains, ``recurs`` tells whether the stability is 0.7 or more.
        """
        table = {
            "weight": self._all_params["topic_weights"].values[self._shown],
            "stability": self.stability,
            "words": [" ".join(map(str, words)) for words in self._word_lists(num_words)],
        }
        return self._marked(pd.DataFrame(table))

    def top_documents(self, topic: int, num_docs: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """Return the training documents with the largest share of a topic.

        Returns
        -------
        DataFrame
            The ``doc`` id, its ``share`` with ``lower`` and ``upper`` ends, its ``num_tokens``
            and, while the corpus holds its raw texts, an ``excerpt``; then the corpus's metadata.
            Empty documents are left out. LSA gives a ``score``, with no interval.
        """
        filled, shares = np.flatnonzero(self.data.lengths), self.params["doc_topic"].values
        topic = whole_number("topic", topic, least=0, most=shares.shape[1] - 1)
        docs = filled[_largest(shares[filled, topic], num_docs)]
        columns = {self._doc_column: shares[docs, topic], **self._doc_intervals(docs, topic, prob)}
        return about(self.data, docs, **columns, **self._marks(topic))

    def _marks(self, topics: Any) -> dict[str, Any]:
        """Return the column that tells whether these topics recur, if the chains can show that."""
        stability = self.stability.to_numpy()
        return {} if np.isnan(stability).all() else {"recurs": stability[topics] >= STABLE}

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add ``recurs`` to a table in which each row is about a topic."""
        if "topic" in table or table.index.name == "topic":
            return table.assign(**self._marks(table.get("topic", table.index)))
        return table

    def _noted(self, table: pd.DataFrame) -> pd.DataFrame:
        """List the topics that do not recur in the `attrs` of a table with a column for each."""
        table.attrs["unstable_topics"] = np.flatnonzero(self.stability < STABLE).tolist()
        return table

    def documents(self, documents: Any = None, *, seed: int = 0) -> pd.DataFrame:
        """Return a row for each training document, or each new one, to analyse or export.

        Returns
        -------
        DataFrame
            Indexed by id: ``topic_N`` for each topic, ``num_tokens``, for new documents
            ``num_unknown``, and then the documents' metadata. ``attrs["unstable_topics"]`` lists
            the topics that do not recur across chains.

        Examples
        --------
        >>> import latentzoo as lz
        >>> corpus = lz.Corpus.from_texts(["cats purr", "cats nap"], metadata={"year": [1, 2]})
        >>> lz.Unigram().fit(corpus).documents().columns.tolist()
        ['topic_0', 'num_tokens', 'year']
        """
        if documents is None:
            return self._noted(document_table(self.data, self.params["doc_topic"].values))
        corpus = self.outline.encode(documents)
        shares = self._coordinates(corpus, whole_number("seed", seed, least=0))
        return self._noted(document_table(corpus, shares, num_unknown=corpus.num_unknown))

    def transform(self, documents: Any, *, seed: int = 0) -> pd.DataFrame:
        """Return the topic proportions of new documents, given the topics in `params`.

        Parameters
        ----------
        documents : str, texts, token lists, count matrix or Corpus
            They are prepared as the training documents were; see `Corpus.encode`.
        seed : int

        Returns
        -------
        DataFrame
            Documents by topics, under pandas input's own index. A document with no known words
            gets the prior mean. ``attrs["num_unknown"]`` counts the tokens that were left out.
            `documents` gives the same numbers beside the documents' metadata.
        """
        corpus = self.outline.encode(documents)
        shares = self._coordinates(corpus, whole_number("seed", seed, least=0))
        labelled = isinstance(documents, pd.Series | pd.DataFrame)
        index = documents.index if labelled else pd.Index(corpus.ids, name="doc")
        table = pd.DataFrame(shares, index, self.stability.index)
        table.attrs["num_unknown"] = int(corpus.num_unknown.sum())
        return self._noted(table)

    def coherence(
        self,
        reference: Any = None,
        *,
        num_words: int = 10,
        measure: str = "npmi",
        window: int | str | None = None,
    ) -> pd.DataFrame:
        """Return `latentzoo.coherence` of the top words, by default in the training corpus."""
        reference = self.data if reference is None else self.outline.prepare(reference)
        words = self._word_lists(num_words)
        return self._marked(coherence(words, reference, measure=measure, window=window))

    def diversity(self, num_words: int = 25) -> float:
        """Return the number of distinct top words, as a share of all the topics' top words."""
        positions = self._top_word_positions(num_words)
        return len(np.unique(positions)) / positions.size

    def plot_top_words(
        self, num_words: int = 10, *, topics: Any = None, prob: float = 0.9
    ) -> "Figure":
        """Plot `top_words` with their intervals, for the listed `topics` or else all up to 100."""
        from latentzoo.plots import topics as plots

        return plots.top_words(self, num_words, topics, prob)
