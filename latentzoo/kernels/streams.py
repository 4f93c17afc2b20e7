"""Counter-based random numbers that cost a few instructions inside a scalar loop.

A key names a stream, and a counter a position in it: this is SplitMix64 (Steele, Lea and Flood,
2014). The integer functions take NumPy or JAX ``uint64`` arrays alike.
"""

from typing import Any

import numpy as np
from jax import Array

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def fold(key: Any, counter: Any) -> Any:
    """Return the 64 bits at position `counter` of a stream, which also serve as a new key.

    >>> fold(np.uint64(0), np.arange(1, 3)).tolist()
    [16294208416658607535, 7960286522194355700]
    """
    bits = key + counter.astype(np.uint64) * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def uniform(key: Array, counter: Array) -> Array:
    """Return a uniform number in [0, 1) with 53 random bits."""
    return (fold(key, counter) >> np.uint64(11)).astype(np.int64).astype(np.float64) * 2.0**-53


def halves(bits: Array) -> tuple[Array, Array]:
    """Return two single-precision uniform numbers in (0, 1), each from 32 of the 64 bits."""
    parts = bits >> np.uint64(33), bits >> np.uint64(1) & np.uint64(2**31 - 1)
    high, low = ((part.astype(np.int32).astype(np.float32) + 0.5) * 2.0**-31 for part in parts)
    return high.clip(2.0**-25, 1 - 2.0**-24), low.clip(max=1 - 2.0**-24)
