"""The probability of a whole document given the topics, with its proportions integrated out.

The sum over the tokens' topics has no closed form, so a particle filter estimates it. Each particle
holds the document's topic counts so far. It is weighted by Polya's urn's probability of the next
word, and then draws that word's topic. The estimate of the probability has no bias.
"""

import numpy as np

from latentzoo.data import Corpus
from latentzoo.inference.runtime.monitor import monitor

PARTICLES = 128
_RESAMPLE_EVERY = 6  # tokens
_BATCH_NUMBERS = 2**17  # few enough to stay in the processor's cache
_FLOOR = 1e-15  # beside the likeliest topic's 1, which keeps single precision from underflowing


def _resampled(counts: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Resample (topic, draw, particle) counts systematically, within each draw."""
    draws, size = weights.shape
    ends = weights.cumsum(axis=1)
    ends = np.floor(ends * (size / ends[:, -1:]) + rng.random((draws, 1))).clip(max=size)
    ends[:, -1] = size
    copies = np.diff(ends, axis=1, prepend=0).astype(int).ravel()
    return counts.reshape(len(counts), -1).repeat(copies, axis=1).reshape(counts.shape)


def _document(
    emissions: np.ndarray, prior: np.ndarray, particles: int, rng: np.random.Generator
) -> np.ndarray:
    """Take (token, topic, draw) word probabilities and a (topic, draw) prior."""
    scales = emissions.max(axis=1, keepdims=True) + np.finfo(float).tiny
    scaled = np.maximum(emissions / scales, _FLOOR).astype(np.float32)[..., None]
    totals = prior.sum(axis=0) + np.arange(len(emissions))[:, None]
    logs = np.log(scales[:, 0]).sum(axis=0) - np.log(totals).sum(axis=0)

    counts = np.repeat(np.maximum(prior, _FLOOR)[..., None].astype(np.float32), particles, axis=2)
    weights, sums = np.ones(counts.shape[1:]), np.empty_like(counts)
    for position, emission in enumerate(scaled, start=1):
        np.multiply(counts, emission, out=sums)
        for topic in range(1, len(sums)):  # far quicker than cumsum along the first axis
            sums[topic] += sums[topic - 1]
        weights *= sums[-1]
        passed = sums > rng.random(weights.shape, np.float32) * sums[-1]
        passed[-1] = True
        passed[1:] ^= passed[:-1]  # which leaves only the first topic to pass
        counts += passed
        if position % _RESAMPLE_EVERY == 0:
            logs += np.log(weights.mean(axis=1))
            counts = _resampled(counts, weights, rng)
            weights[:] = 1
    return logs + np.log(weights.mean(axis=1))


def log_probabilities(
    corpus: Corpus, topic_word: np.ndarray, prior: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return (draw, doc) log probabilities, given (draw, topic, word) and (draw, topic) arrays.

    Examples
    --------
    With a word for each topic, "a b" has the probability 1/2 * 1/3 under an even prior.

    >>> corpus, rng = Corpus.from_tokens([["a", "b"]]), np.random.default_rng(0)
    >>> np.exp(-log_probabilities(corpus, np.eye(2)[None], np.ones((1, 2)), rng)).round(4)
    array([[6.]])
    """
    draws, size = prior.shape
    particles = PARTICLES if size > 1 else 1
    step, logs = max(1, _BATCH_NUMBERS // (size * PARTICLES)), np.empty((draws, len(corpus)))
    with monitor("Likelihood", len(corpus), "document", None) as watch:
        for doc, words in enumerate(np.split(corpus.words, corpus.offsets[1:-1])):
            words = words[rng.permutation(len(words))]  # a run of one word misleads the filter
            for part in (slice(start, start + step) for start in range(0, draws, step)):
                emissions = topic_word[part][..., words].T.astype(float)
                logs[part, doc] = _document(emissions, prior[part].T, particles, rng)
            watch.bar.update()
            if watch.interrupted:
                raise KeyboardInterrupt
    return logs
