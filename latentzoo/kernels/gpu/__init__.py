"""Forms of the kernels that are vectorised over documents or sequences, as a GPU needs.

They run on JAX's default device, and give the same result every time: no floating-point numbers are
added by a scatter, whose order a GPU leaves open. The scalar kernels always run on the CPU.
"""

import jax
import numpy as np


def is_present() -> bool:
    """Tell whether JAX's default device is a GPU. ``JAX_PLATFORMS=cpu`` hides one."""
    return jax.default_backend() == "gpu"


def lanes(offsets: np.ndarray, most: int) -> np.ndarray:
    """Cut items that lie end to end into at most `most` runs of like length. Returns their offsets.

    >>> lanes(np.array([0, 2, 3, 3, 6, 7, 9]), 8)
    array([0, 3, 6, 9])
    """
    length = max(1, int(np.diff(offsets).max()), -(-int(offsets[-1]) // most))
    cuts = offsets[offsets.searchsorted(np.arange(0, offsets[-1], length))]
    return np.unique([*cuts, offsets[-1]])
