"""Compile scalar JAX loops to single native functions.

Everything that leans on undocumented XLA behaviour is in this module. Results do not depend on
it, only speed does, and ``tests/kernels/test_xla.py`` fails if the speed is lost.

XLA copies a whole array on every pass of a loop when it cannot prove that a read comes before a
write. Kernels avoid that by one rule: within a loop body, a value read from an array before that
array is written must either feed that write or come out of an inner loop or ``lax.cond``.
"""

import functools
import math
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.typing import ArrayLike
from jaxlib import xla_client
from numpy.typing import DTypeLike

from latentzoo.kernels.forks import note_own_client, refuse_after_fork
from latentzoo.kernels.isolation import is_isolated, jax_defaults

T = TypeVar("T")

IS_FRAGILE = jax.__version_info__ < (0, 12)
"""Whether XLA can abort on a `whole` function inside a loop, or one that ignores some inputs."""

WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
"""Compiler options that allow 512-bit instructions on a processor that has them."""

_client_lock = threading.Lock()


@functools.cache
def _private_device() -> Any:
    # JAX 0.12 compiles a call whole only for a client with one thread, and then runs it on the
    # caller's thread. JAX 0.10 does so for any client, but would queue all callers on one thread.
    note_own_client()
    before = os.environ.get("PJRT_NPROC")
    if jax.__version_info__ >= (0, 11):
        os.environ["PJRT_NPROC"] = "1"
    try:
        client: Any = xla_client.make_cpu_client(asynchronous=False)
        return client.devices()[0]
    finally:
        os.environ.pop("PJRT_NPROC", None)
        if before is not None:
            os.environ["PJRT_NPROC"] = before


def device() -> Any:
    """Return the CPU device that native kernels run on, whatever JAX's default device is."""
    refuse_after_fork()
    with _client_lock:
        return _private_device()


def to_device(tree: T) -> T:
    """Move arrays to the kernels' device, so that repeated calls do not copy them."""
    with jax_defaults(), jax.enable_x64(True):
        return jax.device_put(tree, device())


def whole(function: Callable[..., T]) -> Callable[..., T]:
    """Mark a function to be compiled whole, loops included, wherever it is traced.

    Without this XLA dispatches each operation in a loop separately, at tens of nanoseconds each.
    The function cannot hold a scatter, a sort or a reduction over more than 32 elements.
    """

    def call(*args: Any) -> T:
        result = jax.jit(function)(*args)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return call


def is_safe_to_embed(largest: int) -> bool:
    """Tell whether a `whole` function, whose largest array has this size, suits any CPU program.

    On an ordinary device it is kept whole only up to 256 KiB.
    """
    return not IS_FRAGILE and largest < 32_000


class Compiled:
    """A function that is compiled for, and run in 64-bit mode on, the kernels' device."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function, self._options = function, options

    @functools.cached_property
    def _jitted(self) -> Any:
        place = jax.device_put(0, device()).sharding
        return jax.jit(self._function, in_shardings=place, out_shardings=place, **self._options)

    def __call__(self, *args: Any) -> Any:
        refuse_after_fork()
        # PyMC, XLA's callbacks and Dask's workers call kernels from outside any of our verbs.
        with nullcontext() if is_isolated() else jax_defaults(), jax.enable_x64(True):
            return self._jitted(*args)

    def compile(self, *args: Any) -> jax.stages.Compiled:
        """Return the program that would run for these arguments."""
        with jax.enable_x64(True):
            return self._jitted.lower(*args).compile()


def scratch(*shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return unfilled memory to pass to a kernel.

    JAX reads an aligned array in place. It copies any other, and one of over 100 kB on a thread
    pool, which is slower and in a forked process never finishes.
    """
    if (size := math.prod(shape)) < 2**12:
        return np.empty(shape, dtype)
    raw = np.empty(size + 64, dtype)
    return raw[-raw.ctypes.data % 64 // raw.itemsize :][:size].reshape(shape)


def aligned(vector: np.ndarray) -> np.ndarray:
    """Return a vector as `scratch`, copying it only if it is not, as after being unpickled."""
    if not vector.ctypes.data % 64:
        return vector
    copy = scratch(len(vector), dtype=vector.dtype)
    copy[:] = vector
    return copy


class Memory(dict[tuple[Any, ...], np.ndarray]):
    """``memory[name, *shape]`` is `scratch` that is made once and then kept."""

    def __missing__(self, key: tuple[Any, ...]) -> np.ndarray:
        return self.setdefault(key, scratch(*key[1:]))


def get(array: Array, index: ArrayLike, axis: int = 0) -> Array:
    """Return ``array[index]`` for a non-negative index."""
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)


def get_run(array: Array, start: ArrayLike, size: int) -> Array:
    """Return ``array[start : start + size]``, which must lie inside the array."""
    return lax.dynamic_slice_in_dim(array, start, size, allow_negative_indices=False)


def put(array: Array, index: ArrayLike, value: ArrayLike, axis: int = 0) -> Array:
    """Return the array with one element replaced."""
    value = jax.numpy.asarray(value, array.dtype)
    return lax.dynamic_update_index_in_dim(array, value, index, axis, allow_negative_indices=False)


def put_run(array: Array, start: ArrayLike, values: Array) -> Array:
    """Return a vector with `values` written from `start` on, which must lie inside it."""
    return lax.dynamic_update_slice_in_dim(array, values, start, 0, allow_negative_indices=False)


def add(array: Array, index: ArrayLike, value: ArrayLike, axis: int = 0) -> Array:
    """Return the array with `value` added to one element."""
    return put(array, index, get(array, index, axis) + value, axis)


def padded_size(size: int) -> int:
    """Round a length up to one of a few sizes, so that similar inputs share a compilation.

    >>> [padded_size(size) for size in (3, 5000, 5_000_000)]
    [4096, 8192, 5242880]
    """
    ceiling = max(4096, 1 << (size - 1).bit_length())
    step = ceiling if ceiling <= 1 << 20 else ceiling // 8
    return max(1, -(-size // step)) * step


def pad(values: np.ndarray, dtype: DTypeLike = np.uint32) -> np.ndarray:
    """Copy `values` into the front of a zero array of a padded length."""
    padded = scratch(padded_size(len(values)), dtype=dtype)
    padded[: len(values)], padded[len(values) :] = values, 0
    return padded
