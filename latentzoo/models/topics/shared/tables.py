"""Parameters as the padded (item, topic) tables that EM and closed-form VI work on."""

from typing import Any

import numpy as np

from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.topics.shares import table
from latentzoo.kernels.xla import scratch


def affordable_restarts(num_tokens: int, num_topics: int) -> int:
    """Return 16 for a small problem, in which poor optima are both common and cheap to avoid."""
    return min(16, max(1, 8_000_000 // (num_tokens * num_topics)))


def random_start(
    shape: tuple[int, int], size: int, init: Arrays | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return even proportions, and the topics of `init` or else random ones."""
    if init and "topic_word" in init:
        words = init["topic_word"].T
    else:
        words = rng.standard_exponential((shape[1], size))
    return table(np.full((shape[0], size), 1 / size)), table(words / words.sum(axis=0))


def normalised(counts: np.ndarray, shape: tuple[int, int], prior: Any, axis: int) -> np.ndarray:
    """Add a prior to the first `shape` of a table, and scale that to sum to 1 along an axis.

    A row or column of zeros becomes even.
    """
    result, (rows, columns) = scratch(*counts.shape), shape
    inner = counts[:rows, :columns] + prior if np.any(prior) else counts[:rows, :columns]
    totals = np.ones(rows) @ inner if axis == 0 else (inner @ np.ones(columns))[:, None]
    if not (filled := totals > 1e-290).all():
        inner, totals = np.where(filled, inner, 1.0), np.where(filled, totals, shape[axis])
    np.multiply(inner, 1 / totals, out=result[:rows, :columns])
    result[rows:], result[:, columns:] = 0, 0
    return result
