"""The topic models' likelihood: word w has probability ``doc_topic[d] @ topic_word[:, w]``."""

from typing import Any

import numpy as np

from latentzoo.models.dirichlet import choose


def log_probabilities(
    xp: Any, doc_topic: Any, topic_word: Any, docs: Any, words: Any, dense: bool
) -> Any:
    """Return the log probability of each token, in NumPy, JAX or PyTensor as `xp` says."""
    if dense:
        index = docs * topic_word.shape[1] + words
        probability = (doc_topic @ topic_word).ravel()[index]
    else:
        probability = (doc_topic[docs] * topic_word.T[words]).sum(axis=-1)
    return xp.log(probability + np.finfo(probability.dtype).tiny)


def is_dense(num_docs: int, vocab_size: int, num_tokens: int) -> bool:
    """Tell whether one matrix product is cheaper than gathering two rows for each token."""
    return num_docs * vocab_size <= 4 * num_tokens


def token_topics(
    doc_topic: np.ndarray, topic_word: np.ndarray, docs: np.ndarray, words: np.ndarray
) -> np.ndarray:
    """Return each token's distribution over topics given the parameters, shape (token, topic)."""
    weights = doc_topic[docs] * topic_word.T[words] + 1e-300
    return weights / weights.sum(axis=-1, keepdims=True)


def draw_topics(
    rng: np.random.Generator,
    doc_topic: np.ndarray,
    topic_word: np.ndarray,
    docs: np.ndarray,
    words: np.ndarray,
) -> np.ndarray:
    """Draw each token's topic given its word and the parameters."""
    step, topics = max(1, 2**18 // len(topic_word)), []
    for part in (slice(start, start + step) for start in range(0, len(words), step)):
        sums = np.cumsum(doc_topic[docs[part]] * topic_word.T[words[part]] + 1e-300, axis=1)
        topics.append((sums[:, :-1] <= rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1))
    return np.concatenate(topics)


def draw_words(
    rng: np.random.Generator, doc_topic: np.ndarray, topic_word: np.ndarray, docs: np.ndarray
) -> np.ndarray:
    """Draw a topic and then a word for each token."""
    return choose(rng, topic_word, choose(rng, doc_topic, docs))
