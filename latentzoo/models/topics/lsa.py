"""Latent semantic analysis, and the TF-IDF space that it compresses."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from scipy import sparse

from latentzoo.data import Corpus
from latentzoo.data.checks import settle, whole_number
from latentzoo.inference.engines import Direct, Engine
from latentzoo.inference.protocols import Arrays, Labels
from latentzoo.inference.runtime.limits import Footprint
from latentzoo.models.base import Model
from latentzoo.models.topics.shared.documents import DocumentFit, TopicTables, unit_rows
from latentzoo.models.topics.shared.model import MAX_TOPICS, check_corpus, corpus_coords


def _weighted(counts: sparse.csr_array, idf: np.ndarray, as_given: bool) -> sparse.csr_array:
    matrix = sparse.csr_array(
        (counts.data * idf[counts.indices], counts.indices, counts.indptr), counts.shape
    )
    return matrix if as_given else unit_rows(matrix)


def _idf(counts: sparse.csr_array, as_given: bool) -> np.ndarray:
    in_docs = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.ones(len(in_docs)) if as_given else np.log((1 + counts.shape[0]) / (1 + in_docs)) + 1


def _without_noise(projected: np.ndarray, whole: Any) -> np.ndarray:
    """Make zeros of rows that are only rounding error, whose direction means nothing."""
    return projected * ((projected**2).sum(axis=1) > 1e-16 * (whole * whole).sum(axis=1))[:, None]


class TFIDFFit(DocumentFit):
    """Documents as TF-IDF vectors."""

    advice = "You can trust this fit: it is computed exactly. It is not a probability model."

    def weigh(self, documents: Any = None) -> sparse.csr_array:
        """Return the TF-IDF matrix of new documents, or of the training corpus."""
        return self._tf_idf(self.data if documents is None else self.outline.encode(documents))

    def _tf_idf(self, corpus: Corpus) -> sparse.csr_array:
        as_given = self.outline.weights is not None
        return _weighted(corpus.to_matrix(), self.params["idf"].values, as_given)

    def _doc_vectors(self, corpus: Corpus | None, seed: int = 0) -> Any:
        return self._tf_idf(self.data if corpus is None else corpus)

    def _word_vectors(self) -> Any:
        return self.weigh().T.tocsr()


class LSAFit(TopicTables, TFIDFFit):
    """A fitted LSA. Its topics are the components, and their weights shares of the squared norm."""

    _word_column: ClassVar[str] = "loading"
    _doc_column: ClassVar[str] = "score"

    def _coordinates(self, corpus: Corpus, seed: int) -> np.ndarray:
        return self._tf_idf(corpus) @ self.params["topic_word"].values.T

    def _doc_vectors(self, corpus: Corpus | None, seed: int = 0) -> np.ndarray:
        whole = self._tf_idf(self.data if corpus is None else corpus)
        return _without_noise(whole @ self.params["topic_word"].values.T, whole)

    def _word_vectors(self) -> np.ndarray:
        vectors = self.params["topic_word"].values.T * self.params["singular_values"].values
        return _without_noise(vectors, self.weigh().T)

    def perplexity(self, documents: Any, *, seed: int = 0) -> float:
        """Raise a ValueError, because LSA gives words no probabilities."""
        raise ValueError("LSA gives words no probabilities, so it has no perplexity; try coherence")


@dataclass(frozen=True)
class TFIDF(Model[Any]):
    """The vector space model, in which ``similar`` finds only documents that share words.

    A document's counts are multiplied by ``log((1 + D) / (1 + documents with the word)) + 1``, and
    scaled to length 1. A matrix that holds weights rather than counts is taken as it is.

    Examples
    --------
    >>> TFIDF().fit(["cats purr", "bonds fall", "cats nap"]).similar("purr", 1)["doc"].tolist()
    [0]
    """

    data_type: ClassVar[type] = Corpus
    fit_type: ClassVar[type] = TFIDFFit
    variables: ClassVar[dict[str, tuple[str, ...]]] = {"idf": ("word",)}
    monitored: ClassVar[list[str]] = []

    def check_data(self, data: Any) -> Corpus:
        """Return the data as a Corpus, of counts or of weights."""
        return check_corpus(data, weights=True)

    @property
    def labels(self) -> Labels:
        """There are none."""
        return Labels.fixed("topic", 0)

    def constants(self) -> xr.Dataset:
        """There are no hyperparameters."""
        return xr.Dataset()

    def coords(self, data: Corpus) -> dict[str, Any]:
        """Return the vocabulary."""
        return {"word": corpus_coords(data, 0)["word"]}

    def default_engine(self, data: Corpus) -> Engine:
        """Return `Direct`."""
        return Direct(draws=1)

    def _drawn(self, engine: Any) -> list[str]:
        return []

    def footprint(self, data: Corpus, engine: Any) -> Footprint:
        """Return the memory for the sparse matrix."""
        return Footprint(40 * data.num_tokens)

    def posterior(
        self, data: Corpus, draws: int, rng: np.random.Generator
    ) -> tuple[Arrays, Arrays]:
        """Return the parameters, as one draw."""
        return {"idf": _idf(data.to_matrix(), data.weights is not None)[None]}, {}


@dataclass(frozen=True)
class LSA(TFIDF):
    """Latent semantic analysis (Deerwester and others, 1990): a truncated SVD of `TFIDF`'s matrix.

    ``topic_word`` holds the right singular vectors, each with its largest entry positive, and
    ``doc_topic`` the left ones times ``singular_values``.

    Examples
    --------
    >>> texts = ["car engine", "automobile engine", "automobile wheel", "cats purr", "cats nap"]
    >>> LSA(2).fit(texts).similar("car", 3)["doc"].sort_values().tolist()
    [0, 1, 2]
    """

    num_components: int

    fit_type: ClassVar[type] = LSAFit
    variables: ClassVar[dict[str, tuple[str, ...]]] = {
        "topic_word": ("topic", "word"),
        "doc_topic": ("doc", "topic"),
        "topic_weights": ("topic",),
        "singular_values": ("topic",),
        "idf": ("word",),
    }
    monitored: ClassVar[list[str]] = ["topic_weights", "singular_values"]

    def __post_init__(self) -> None:
        size = whole_number("num_components", self.num_components, most=MAX_TOPICS)
        settle(self, num_components=size)

    @property
    def labels(self) -> Labels:
        """The components are in the order of their singular values."""
        return Labels.fixed("topic", self.num_components)

    def coords(self, data: Corpus) -> dict[str, Any]:
        """Return the components' numbers, the vocabulary and the document ids."""
        return corpus_coords(data, self.num_components)

    def footprint(self, data: Corpus, engine: Any) -> Footprint:
        """Return the memory for the matrix and its decomposition."""
        shape, size = (len(data), len(data.vocabulary)), self.num_components
        work = 32 * shape[0] * shape[1] if _is_dense(shape, size) else 12 * sum(shape) * size
        return Footprint(super().footprint(data, engine).shared + work)

    def posterior(
        self, data: Corpus, draws: int, rng: np.random.Generator
    ) -> tuple[Arrays, Arrays]:
        """Return the decomposition, as one draw."""
        size, counts, as_given = self.num_components, data.to_matrix(), data.weights is not None
        matrix = _weighted(counts, idf := _idf(counts, as_given), as_given)
        if size > min(matrix.shape):
            raise ValueError(f"{data!r} has at most {min(matrix.shape):,} components, not {size:,}")
        values, vectors = _decompose(matrix, size)
        for vector in vectors:  # of entries that tie to within rounding, the first counts
            sizes = abs(vector)
            vector *= np.sign(vector[np.argmax(sizes > sizes.max() - 1e-12)])
        params = {
            "topic_word": vectors,
            "doc_topic": matrix @ vectors.T,
            "topic_weights": values**2 / np.square(matrix.data).sum(),
            "singular_values": values,
            "idf": idf,
        }
        return {name: value[None] for name, value in params.items()}, {}


def _is_dense(shape: tuple[int, ...], size: int) -> bool:
    return 2 * size + 2 >= min(shape) or shape[0] * shape[1] <= 10**5


def _decompose(matrix: sparse.csr_array, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest singular values, and their right vectors. No seed affects them."""
    from scipy.sparse.linalg import svds

    if _is_dense(matrix.shape, size):
        _, values, vectors = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        start = np.random.default_rng(0).uniform(-1, 1, min(matrix.shape))
        # The tolerance is squared inside, and a basis smaller than the default is quicker.
        options = {"ncv": min(size * 3 // 2 + 20, len(start) - 1), "tol": 1e-6, "v0": start}
        _, values, vectors = svds(matrix, size, return_singular_vectors="vh", **options)
    order = np.argsort(-values, kind="stable")[:size]
    return values[order], vectors[order]
