"""The quantiles of top words that a fit without its data keeps, and intervals from them."""

import numpy as np

from latentzoo.inference.intervals import tails

KEPT_WORDS = 100
LEVELS = np.union1d(np.linspace(0, 1, 41), [0.005, 0.01, 0.99, 0.995])


def from_kept(kept: np.ndarray, num_words: int, prob: float) -> np.ndarray:
    """Interpolate (level, topic, rank) quantiles at `LEVELS`. Lower ranks get NaN."""
    weights = np.transpose([np.interp(tails(prob), LEVELS, one) for one in np.eye(len(LEVELS))])
    ends = np.full((2, kept.shape[1], num_words), np.nan)
    ends[..., : kept.shape[2]] = np.tensordot(weights, kept[..., :num_words], 1)
    return ends
