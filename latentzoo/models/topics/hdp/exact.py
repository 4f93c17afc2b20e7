"""The prior probability of an HDP's assignments, summed over table counts and base weights.

This is for checking the samplers on small corpora, and shares no code with them.
"""

from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from scipy.special import betaln, gammaln

from latentzoo.data import Corpus

MAX_TOKENS = 100


def log_prior(
    corpus: Corpus, topics: np.ndarray, alpha: float, gamma: float, size: int | None
) -> float:
    """Return the log probability of topics in stick order, or with no `size` of their partition."""
    if corpus.num_tokens > MAX_TOKENS:
        raise ValueError(f"HDP's exact log joint is for at most {MAX_TOKENS} tokens")
    # Given the weights b, topic k contributes a rising factorial of alpha b[k] from each document.
    # That is a polynomial, whose power counts tables. `later[m]` sums over sticks with m in all.
    later = np.ones(1)
    for topic in reversed(range(size) if size else np.unique(topics)):
        own: Any = np.ones(1)
        for count in np.bincount(corpus.docs[topics == topic]):
            for earlier in range(count):
                own = polynomial.polymul(own, [earlier, alpha])
        mine, others = np.ix_(np.arange(len(own)), np.arange(len(later)))
        if size is None:
            moments = gamma * np.exp(gammaln(np.maximum(mine, 1)))
        else:
            moments = 1 if topic == size - 1 else gamma * np.exp(betaln(1 + mine, gamma + others))
        later = np.bincount((mine + others).ravel(), (own[mine] * later[others] * moments).ravel())
    if size is None:
        later *= np.exp(gammaln(gamma) - gammaln(gamma + np.arange(len(later))))
    return float(np.log(later.sum()) + (gammaln(alpha) - gammaln(alpha + corpus.lengths)).sum())
