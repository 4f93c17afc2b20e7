"""The topic models' likelihoods as NumPyro distributions."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Distribution, constraints

from latentzoo.data import Corpus
from latentzoo.data.checks import whole_number
from latentzoo.models.topics.shared import admixture


class Words(Distribution):
    """The word of each token, with its topic summed out.

    Parameters
    ----------
    doc_topic : array, shape (doc, topic)
    topic_word : array, shape (topic, word)
    docs : array, shape (token,)
        The document of each token.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    pytree_data_fields = ("doc_topic", "topic_word", "docs")

    def __init__(self, doc_topic: Any, topic_word: Any, docs: Any) -> None:
        self.doc_topic, self.topic_word = jnp.asarray(doc_topic), jnp.asarray(topic_word)
        self.docs = docs
        super().__init__(batch_shape=jnp.shape(docs))

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Any:
        return constraints.integer_interval(0, self.topic_word.shape[1] - 1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        topic_key, word_key = jax.random.split(key)
        shape, vocab_size = sample_shape + self.batch_shape, self.topic_word.shape[1]
        topics = jax.random.categorical(topic_key, jnp.log(self.doc_topic[self.docs]), shape=shape)
        # A word from every topic for each token is far less than a row of words for each token.
        offers = jax.vmap(lambda p: jax.random.choice(word_key, vocab_size, shape, p=p))
        return jnp.take_along_axis(offers(self.topic_word), topics[None], axis=0)[0]

    def log_prob(self, value: Any) -> Any:
        dense = admixture.is_dense(len(self.doc_topic), self.topic_word.shape[1], len(self.docs))
        return admixture.log_probabilities(
            jnp, self.doc_topic, self.topic_word, self.docs, value, dense
        )


class Documents(Distribution):
    """The words of all the tokens, where each document has one topic, which is summed out."""

    arg_constraints: ClassVar[dict[str, Any]] = {}
    pytree_data_fields = ("weights", "topic_word", "docs")
    pytree_aux_fields = ("num_docs",)

    def __init__(self, weights: Any, topic_word: Any, docs: Any, num_docs: int) -> None:
        self.weights, self.topic_word = jnp.asarray(weights), jnp.asarray(topic_word)
        self.docs, self.num_docs = docs, num_docs
        super().__init__(event_shape=jnp.shape(docs))

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Any:
        return constraints.independent(
            constraints.integer_interval(0, self.topic_word.shape[1] - 1), 1
        )

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        def one(key: Any) -> Any:
            topic_key, word_key = jax.random.split(key)
            topics = jax.random.categorical(
                topic_key, jnp.log(self.weights), shape=(self.num_docs,)
            )
            marks = jax.nn.one_hot(topics, len(self.weights))
            return Words(marks, self.topic_word, self.docs).sample(word_key)

        keys = jax.random.split(key, int(np.prod(sample_shape)))
        return jax.vmap(one)(keys).reshape(sample_shape + self.event_shape)

    def log_prob(self, value: Any) -> Any:
        def one(words: Any) -> Any:
            logs = jnp.log(self.topic_word.T + jnp.finfo(self.topic_word.dtype).tiny)[words]
            joints = jax.ops.segment_sum(logs, self.docs, self.num_docs) + jnp.log(self.weights)
            return jax.nn.logsumexp(joints, axis=1).sum()

        return jnp.vectorize(one, signature="(n)->()")(value)


class Observer:
    """Declares the words of a corpus, or of a subsample of `batch_size` of its documents."""

    def __init__(self, corpus: Corpus, batch_size: int | None = None) -> None:
        self._docs, self._num_docs, self.batch_size = corpus.docs, len(corpus), None
        if batch_size is not None and whole_number("batch_size", batch_size) < len(corpus):
            self.batch_size, self._counts = batch_size, corpus.to_matrix()
            self._room = int(np.sort(np.diff(self._counts.indptr))[-batch_size:].sum())

    def __call__(self, words: Any, docs: Any, doc_topic: Any, topic_word: Any) -> None:
        """Observe or sample `words`, given the subsample's positions `docs` and its proportions."""
        if self.batch_size is None:
            with numpyro.plate("token", len(self._docs)):
                numpyro.sample("words", Words(doc_topic, topic_word, self._docs), obs=words)
            return
        if words is None:
            raise ValueError("words cannot be sampled in batches; leave batch_size out")
        # The batch's non-zero counts, end to end, in room enough for those of any batch.
        offsets, place = jnp.asarray(self._counts.indptr), jnp.arange(self._room)
        sizes = offsets[docs + 1] - offsets[docs]
        rows = jnp.repeat(jnp.arange(len(sizes)), sizes, total_repeat_length=self._room)
        cells = jnp.where(
            place < sizes.sum(), place + (offsets[docs + 1] - sizes.cumsum())[rows], 0
        )
        counts = jnp.where(place < sizes.sum(), jnp.asarray(self._counts.data)[cells], 0)
        logs = Words(doc_topic, topic_word, rows).log_prob(jnp.asarray(self._counts.indices)[cells])
        numpyro.factor("words", counts @ logs * (self._num_docs / self.batch_size))
