"""The topic models' likelihood as a NumPyro distribution."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from numpyro.distributions import Distribution, constraints

from latentzoo.models.topics import admixture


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
