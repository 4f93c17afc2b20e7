"""The corpus that topic models are fitted to."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from latentzoo.data import by_label, coding, corpus_dataset, count_tables, forms, labels
from latentzoo.data.checks import settle
from latentzoo.data.coding import Coded, Word
from latentzoo.data.display import Displayed
from latentzoo.data.free_text import without_free_text
from latentzoo.data.matching import DROPPED, Matcher, check_comparable
from latentzoo.data.tables.frames import is_frame
from latentzoo.data.tables.non_data import without_headers
from latentzoo.data.text.preparation import LATEST_RULES, Preparation, Tokenizer, with_tokenizer
from latentzoo.data.vocabulary import Usage, frequent_words, in_sorted_order


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(Displayed):
    """Documents as word ids. Build one with `from_texts` or another ``from_`` method.

    Attributes
    ----------
    words : ndarray, shape (token,)
        Index into `vocabulary` of every token, document after document, in reading order.
    offsets : ndarray, shape (doc + 1,)
        Document ``d`` is ``words[offsets[d]:offsets[d + 1]]``.
    vocabulary : list of str or of int
    ids : list of str or of int
        A distinct label for each document.
    num_unknown : ndarray, shape (doc,)
        Tokens that `encode` left out because the training corpus lacks their word.
    preparation : Preparation or None
        How text became words, if the corpus was made from text.
    texts : tuple of str or None
        The raw texts. They are held in memory only, and never saved with a fit.
    num_columns : int
        If the words are only the column numbers of a matrix, its width; otherwise 0.
    weights : ndarray or None
        For a matrix of weights rather than counts, which has a token for each non-zero cell.
    metadata : DataFrame
        Whatever else is known about each document, indexed by id. It may have no columns.
    absent : ndarray or None
        After `without_documents`, the positions of the words that no document held.

    Examples
    --------
    >>> corpus = Corpus.from_texts(["Cats chase mice.", "It is.", "Mice, mice!"])
    >>> corpus
    Corpus(3 documents, 5 tokens, 3 words)
    >>> corpus.vocabulary
    ['cats', 'chase', 'mice']
    >>> corpus.to_matrix().toarray().tolist()
    [[1, 1, 1], [0, 0, 0], [0, 0, 2]]
    """

    words: np.ndarray
    offsets: np.ndarray
    vocabulary: list[Word]
    ids: list[Word]
    num_unknown: np.ndarray
    preparation: Preparation | None = None
    texts: tuple[str, ...] | None = None
    num_columns: int = 0
    weights: np.ndarray | None = None
    metadata: pd.DataFrame = None
    absent: np.ndarray | None = None

    def __post_init__(self) -> None:
        # Kernels do not check indices, and a corpus can come from a file.
        lengths = np.diff(self.offsets)
        if not (
            len(self.ids) == len(lengths) == len(self.num_unknown)
            and (self.offsets[0], self.offsets[-1]) == (0, len(self.words))
            and (lengths >= 0).all()
            and (self.weights is None or len(self.weights) == len(self.words))
            and self.words.min(initial=0) >= 0
            and self.words.max(initial=-1) < len(self.vocabulary)
        ):
            raise ValueError("the corpus's words, offsets, vocabulary and ids do not fit together")
        self.words.flags.writeable = self.offsets.flags.writeable = False
        settle(self, metadata=labels.indexed(self.metadata, self.ids))

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        *,
        ids: Iterable[Any] | None = None,
        metadata: Any = None,
        language: str = "en",
        stop_words: Iterable[str] | None = None,
        extra_stop_words: Iterable[str] = (),
        stemmer: str | None = None,
        min_length: int | None = None,
        phrases: Iterable[str] = (),
        tokenizer: Tokenizer | None = None,
        min_df: float = 1,
        max_df: float = 1.0,
        max_words: int | None = None,
        rules: int = LATEST_RULES,
    ) -> "Corpus":
        """Tokenise raw texts: lower case, without stop words, numbers, punctuation or addresses.

        Parameters
        ----------
        texts : iterable of str
            It is read once, before `ids`. A missing text counts as an empty document.
        ids : iterable, optional
            Distinct document labels. By default a Series' index, or else positions. A Series of
            ids is matched to a Series of texts by index.
        metadata : DataFrame or dict of columns, optional
            A row for each document: by label if it is indexed by the ids or like a Series of
            texts or ids, and otherwise by position.
        language : str
            A two-letter ISO code, or "none". "ko", "zh" and "ja" need the extra of that name.
        stop_words : iterable of str, optional
            Replaces the language's built-in list; ``[]`` keeps every word.
        extra_stop_words : iterable of str
            Adds to the stop list.
        stemmer : {None, "porter", "snowball"}
            Merge words that share a stem. The vocabulary shows each stem's commonest form.
        min_length : int, optional
            Drop words with fewer characters. 2 by default, or 1 with a segmenter or `tokenizer`.
        phrases : iterable of str
            Keep each as one word, with underscores for spaces.
        tokenizer : callable, optional
            Your own function from a text to its tokens. It is never saved with a fit.
        min_df, max_df, max_words
            As for `prune`. By default nothing is pruned.
        rules : {2, 1}
            The edition of the built-in rules. Under 1, web addresses and HTML are cut into words,
            and letters that look alike are not merged.
        """
        preparation = Preparation.create(
            language=language,
            stop_words=stop_words,
            extra_stop_words=extra_stop_words,
            stemmer=stemmer,
            min_length=min_length,
            phrases=phrases,
            tokenizer=tokenizer,
            rules=rules,
        )
        texts = forms.as_pandas(texts)
        checked = coding.as_texts(texts)
        coded = preparation.code(checked, training=True)
        coded = in_sorted_order(coded, preparation.stems(coded.types))
        corpus = _assemble(coded, ids, texts, metadata, preparation=preparation, texts=checked)
        is_default = type(min_df) is int and type(max_df) is float and min_df == max_df == 1
        if is_default and max_words is None:
            return corpus
        return corpus.prune(min_df=min_df, max_df=max_df, max_words=max_words)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        text_column: Any = "text",
        id_column: Any = None,
        keep_columns: Any = None,
        **options: Any,
    ) -> "Corpus":
        """Take a table with a column of texts or of token lists.

        Parameters
        ----------
        frame : table of pandas, polars or Arrow
        text_column : str
        id_column : str, optional
            The column of distinct labels. By default the index, if it is distinct.
        keep_columns : str or list, optional
            The columns to keep as `metadata`, which is saved with a fit. By default those of
            numbers, dates and short labels, but none of free text.
        **options
            Those of `from_texts`, or for token lists `ids`, `metadata` and those of `prune`. The
            columns of `metadata` follow the table's own.
        """
        frame = forms.as_pandas(frame)
        frame = without_headers(frame) if is_frame(frame) else frame
        documents, ids, columns = forms.split_frame(frame, text_column, id_column)
        columns = (
            without_free_text(columns)
            if keep_columns is None
            else forms.named_columns(frame, keep_columns)
        )
        given_ids, metadata = options.pop("ids", None), options.pop("metadata", None)
        if ids is not None and given_ids is not None:
            raise ValueError("give either id_column or ids, not both")
        ids = given_ids if ids is None else ids
        if forms.recognise(documents).kind == "texts":
            corpus = cls.from_texts(documents, ids=ids, **options)
        elif misplaced := options.keys() - {"min_df", "max_df", "max_words"}:
            raise ValueError(f"{min(misplaced)} cannot apply to {text_column!r}, which is not text")
        else:
            corpus = cls.from_tokens(documents, ids=ids).prune(**options)
        _, metadata = by_label.label_documents(frame, len(frame), ids, metadata, columns)
        return dataclasses.replace(corpus, metadata=metadata)

    @classmethod
    def from_tokens(
        cls,
        documents: Iterable[Iterable[Word]],
        *,
        ids: Iterable[Any] | None = None,
        metadata: Any = None,
    ) -> "Corpus":
        """Take lists of tokens, strings or ints, exactly as they are. The vocabulary is sorted.

        A missing list counts as an empty document, and a set as its tokens in sorted order.
        """
        if is_frame(documents := forms.as_pandas(documents)):
            raise ValueError("expected lists of tokens, not a table; use Corpus.from_frame")
        return _assemble(in_sorted_order(coding.code_tokens(documents)), ids, documents, metadata)

    @classmethod
    def from_bow(cls, documents: Iterable[Any], vocabulary: Any = None, **options: Any) -> "Corpus":
        """Take bags of words, as gensim holds them: (id, count) pairs for each document.

        Parameters
        ----------
        documents : iterable
            It is read once. A document may also be (word, count) pairs, or a mapping to counts.
        vocabulary : gensim Dictionary, mapping or list, optional
            The word of each id. By default the corpus's own dictionary, or else the ids.
        **options
            Those of `from_matrix`.

        Examples
        --------
        >>> Corpus.from_bow([[(0, 2)], [(0, 1), (1, 3)]], {0: "cats", 1: "mice"})
        Corpus(2 documents, 6 tokens, 2 words)
        """
        vocabulary = forms.own_dictionary(documents) if vocabulary is None else vocabulary
        documents = forms.as_pandas(documents)
        ids, metadata = options.pop("ids", None), options.pop("metadata", None)
        corpus = cls.from_matrix(*forms.bags_to_matrix(documents, vocabulary), **options)
        names, metadata = by_label.label_documents(documents, len(corpus), ids, metadata)
        return dataclasses.replace(corpus, ids=names, metadata=metadata)

    @classmethod
    def from_matrix(
        cls,
        counts: Any,
        vocabulary: Any = None,
        *,
        ids: Iterable[Any] | None = None,
        metadata: Any = None,
        weights: bool = False,
    ) -> "Corpus":
        """Take a documents-by-words matrix of counts, keeping every column, in order.

        Parameters
        ----------
        counts : array, sparse matrix or table
            Whole, non-negative numbers. A table's labels serve as `vocabulary` and `ids`, and its
            row or column of totals is left out.
        vocabulary : sequence, mapping or fitted vectoriser, optional
            The word of each column, or a mapping such as scikit-learn's ``vocabulary_``. By
            default the column numbers. A table whose columns are these words is put in their order.
        ids, metadata : optional
            As for `from_texts`.
        weights : bool
            Accept other numbers too, such as TF-IDF weights. Only `LSA` can be fitted to them.
        """
        vocabulary = None if vocabulary is None else forms.column_words(vocabulary)
        if isinstance(counts := forms.as_pandas(counts), pd.DataFrame):
            counts, vocabulary = count_tables.tidy(counts, vocabulary)
        rows = counts.tolist() if isinstance(counts, pd.Series) else counts
        coded, values = coding.code_matrix(rows, vocabulary, weights)
        width = len(coded.types) if vocabulary is None else 0
        return _assemble(coded, ids, counts, metadata, num_columns=width, weights=values)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return (
            f"Corpus({len(self):,} documents, {self.num_tokens:,} tokens, "
            f"{len(self.vocabulary):,} words)"
        )

    @property
    def num_tokens(self) -> int:
        """The number of tokens in all documents."""
        return len(self.words)

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each document."""
        return np.diff(self.offsets)

    @property
    def docs(self) -> np.ndarray:
        """The position of every token's document."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @property
    def coded(self) -> Coded:
        """The words, offsets and vocabulary."""
        return Coded(self.words, self.offsets, self.vocabulary)

    def to_matrix(self) -> sparse.csr_array:
        """Return the documents-by-words counts as a SciPy CSR array."""
        if self.weights is None:
            return coding.count_matrix(self.coded)
        entries = self.weights, self.words, self.offsets
        matrix = sparse.csr_array(entries, shape=(len(self), len(self.vocabulary)), copy=True)
        matrix.sum_duplicates()
        return matrix

    def same_as(self, other: object) -> bool:
        """Tell whether another corpus has the same words, and the same counts of them."""
        return (
            isinstance(other, Corpus)
            and (len(self), self.vocabulary) == (len(other), other.vocabulary)
            and not (self.to_matrix() != other.to_matrix()).nnz
        )

    def prune(
        self, *, min_df: float = 1, max_df: float = 1.0, max_words: int | None = None
    ) -> "Corpus":
        """Drop rare and ubiquitous words. Every document keeps its place, even if emptied.

        Parameters
        ----------
        min_df, max_df : int or float
            The fewest and most documents a word may occur in: a number of documents if an int,
            a share of them if a float.
        max_words : int, optional
            Then keep only this many words, those with the most tokens.
        """
        keep = frequent_words(Usage.of(self.to_matrix()), min_df, max_df, max_words)
        new_codes = np.full(len(self.vocabulary), DROPPED)
        new_codes[keep] = np.arange(len(keep))
        words, offsets, vocabulary = coding.recode(
            self.coded, new_codes, [self.vocabulary[i] for i in keep]
        )
        weights = self._weights_of(new_codes)
        return dataclasses.replace(
            self, words=words, offsets=offsets, vocabulary=vocabulary, weights=weights
        )

    def _weights_of(self, new_codes: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[new_codes[self.words] >= 0]

    def take(self, positions: Any) -> "Corpus":
        """Return some documents, with the whole vocabulary.

        Parameters
        ----------
        positions : int, slice, list of distinct ints, or mask
            A mask has a truth value for each document. A Series of them is matched by id.
        """
        positions = by_label.chosen_positions(positions, self.metadata.index)
        coding.check_distinct("position", positions.tolist())
        lengths = self.lengths[positions]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        tokens = np.arange(offsets[-1]) + np.repeat(self.offsets[positions] - offsets[:-1], lengths)
        return dataclasses.replace(
            self,
            words=self.words[tokens],
            offsets=offsets,
            ids=[self.ids[i] for i in positions],
            num_unknown=self.num_unknown[positions],
            texts=self.texts and tuple(self.texts[i] for i in positions),
            weights=None if self.weights is None else self.weights[tokens],
            metadata=self.metadata.iloc[positions],
        )

    def without_documents(self) -> "Corpus":
        """Return a corpus of no documents, ids or metadata that still encodes as this one does."""
        emptied = self.take(slice(0))
        return dataclasses.replace(emptied, texts=None, metadata=None, absent=self._absent)

    def with_tokenizer(self, tokenizer: Tokenizer) -> "Corpus":
        """Return a loaded corpus with your tokeniser, which a file cannot hold, given again."""
        preparation = with_tokenizer(self.preparation, tokenizer)
        return dataclasses.replace(self, preparation=preparation)

    def split(self, test_share: float = 0.1, *, seed: int = 0) -> tuple["Corpus", "Corpus"]:
        """Hold out a random share of the documents. Returns (train, test), with one vocabulary."""
        if not isinstance(test_share, Real) or not 0 < test_share < 1 or len(self) < 2:
            raise ValueError("split needs two or more documents and a share between 0 and 1")
        size = min(max(1, round(test_share * len(self))), len(self) - 1)
        held_out = np.random.default_rng(seed).permutation(len(self)) < size
        return self.take(~held_out), self.take(held_out)

    def encode(self, documents: Any) -> "Corpus":
        """Prepare new documents exactly as this corpus's were, and match them to its vocabulary.

        Parameters
        ----------
        documents : str, Corpus, or anything else that `as_corpus` takes
            A Corpus made from texts is prepared again from them, whatever its own options were.

        Returns
        -------
        Corpus
            Its `num_unknown` counts, for each document, the tokens whose word never occurs in this
            corpus, even if it is in the vocabulary, as after `split`.
        """
        new = _comparable(self, documents)
        if self.weights is None:
            new.need_counts()
        coded, codes, unknown = self._matcher.match(new)
        words, offsets, _ = coding.recode(coded, codes, self.vocabulary)
        own: Any = {"ids": new.ids, "texts": new.texts, "weights": new._weights_of(codes)}
        own |= {"metadata": new.metadata, "absent": None}
        return dataclasses.replace(self, words=words, offsets=offsets, num_unknown=unknown, **own)

    def prepare(self, documents: Any) -> "Corpus":
        """Return other documents with all their own words, any texts prepared as these were."""
        new = _comparable(self, documents)
        if new.texts is None or self.preparation is None or self.preparation == new.preparation:
            return new
        options = {
            f.name: getattr(self.preparation, f.name) for f in dataclasses.fields(Preparation)
        }
        return Corpus.from_texts(new.texts, ids=new.ids, metadata=new.metadata, **options)

    def need_counts(self) -> None:
        """Raise a ValueError if the corpus holds weights."""
        if self.weights is not None:
            raise ValueError(
                "this corpus holds weights, such as TF-IDF; raw word counts are needed"
            )

    def positions(self, words: Sequence[Word]) -> np.ndarray:
        """Return each word's place in the vocabulary, once prepared, or -1 if it never occurs."""
        return self._matcher.positions(words)

    @cached_property
    def word_index(self) -> pd.Index:
        """The vocabulary as a pandas index."""
        return pd.Index(self.vocabulary)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.vocabulary, self.preparation, self._absent)

    @cached_property
    def _absent(self) -> np.ndarray:
        if self.absent is not None:
            return self.absent
        return np.flatnonzero(np.bincount(self.words, minlength=len(self.vocabulary)) == 0)

    def to_dataset(self) -> xr.Dataset:
        """Return everything but the raw texts, in a form that netCDF can hold."""
        return corpus_dataset.to_dataset(self)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Corpus":
        """Undo `to_dataset`."""
        return cls(**corpus_dataset.fields(dataset))


def as_corpus(documents: Any, *, weights: bool = False) -> Corpus:
    """Take documents in any form that `Corpus` does, and if allowed a matrix of `weights`.

    A table's texts are its column "text". Counts or bags may come as (counts, vocabulary).
    """
    if not isinstance(documents, Corpus):
        return _build(forms.recognise(documents), weights)
    if not weights:
        documents.need_counts()
    return documents


def _comparable(known: Corpus, documents: Any) -> Corpus:
    """Return new documents as a corpus that can be matched to `known`. Texts are not prepared."""
    new = documents if isinstance(documents, Corpus) else _gather(known, documents)
    check_comparable(known, new)
    return new


def _gather(known: Corpus, documents: Any) -> Corpus:
    form = forms.recognise([documents] if isinstance(documents, str) else documents)
    documents, metadata = form.documents, None
    if form.kind == "frame":
        documents, _, metadata = forms.split_frame(documents, "text", None)
    if form.kind in ("texts", "frame") and forms.recognise(documents).kind == "texts":
        if known.preparation is None:
            raise ValueError(
                "the fitted corpus was not made from raw text, so there is no preparation to "
                "repeat; pass lists of tokens, or Corpus.from_texts(texts) to match by word"
            )
        texts = coding.as_texts(documents)
        empty = Coded(np.zeros(0, np.int32), np.zeros(len(texts) + 1, int), [])
        unprepared = _assemble(empty, None, documents, None, texts=texts)
        return dataclasses.replace(unprepared, metadata=metadata)
    if form.kind == "numbers" and not _could_be_counts(known, len(next(iter(documents)))):
        form = form._replace(kind="tokens")
    corpus = _build(form, weights=known.weights is not None)
    if isinstance(documents, pd.DataFrame) and len(corpus) < len(documents):
        raise ValueError("a row of these counts is the total of the others; drop it")
    return corpus


def _could_be_counts(known: Corpus, width: int) -> bool:
    """Tell whether a matrix of this width, with no names, could be matched to a corpus."""
    if width == known.num_columns:
        return True
    return width == len(known.vocabulary) and known.vocabulary == list(range(width))


def _build(form: forms.Form, weights: bool) -> Corpus:
    if form.kind == "numbers":
        raise ValueError(
            "these lists could be word numbers or rows of counts; say which with "
            "Corpus.from_tokens or Corpus.from_matrix, or pass counts as a 2-D array"
        )
    if form.kind in ("matrix", "bags"):
        counted: Any = Corpus.from_matrix if form.kind == "matrix" else Corpus.from_bow
        return counted(form.documents, form.vocabulary, weights=weights)
    return getattr(Corpus, f"from_{form.kind}")(form.documents)


def _assemble(
    coded: Coded, ids: Iterable[Any] | None, source: Any, metadata: Any, **rest: Any
) -> Corpus:
    size = len(coded.offsets) - 1
    if not size:
        raise ValueError("there are no documents")
    names, metadata = by_label.label_documents(source, size, ids, metadata)
    return Corpus(*coded, names, np.zeros(size, np.int64), metadata=metadata, **rest)
