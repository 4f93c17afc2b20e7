"""Choose the kernel that moves a topic model's tokens."""

import numpy as np

from latentzoo.kernels import gpu
from latentzoo.kernels.gpu.partial import Lanes
from latentzoo.kernels.topics.grid import Grid, usual_blocks


def token_kernel(
    words: np.ndarray,
    offsets: np.ndarray,
    vocab_size: int,
    num_topics: int,
    fixed: np.ndarray,
    blocks: int | None = None,
    *,
    parallel: bool = False,
) -> Grid | Lanes:
    """Lay a corpus out on a grid of this many `blocks`, or by default of as many as suit it.

    With `parallel`, the default is a GPU if there is one, and otherwise at least two blocks.
    """
    if blocks is None and parallel and gpu.is_present():
        return Lanes(words, offsets, vocab_size, num_topics, fixed)
    blocks = blocks or usual_blocks(len(words), len(offsets) - 1, eager=parallel)
    return Grid(words, offsets, vocab_size, num_topics, fixed, blocks)
