"""Hold BLAS to one thread while our code runs.

BLAS rounds differently for each number of threads, which a sampler turns into other draws. Its idle
threads also spin, on the cores that the chains need.
"""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

Counts = list[tuple[Any, int]]  # libraries, each with its number of threads


@functools.cache
def _libraries(per_thread: bool) -> list[Any]:
    """Return the libraries in which each thread has its own limit, or else those with just one."""
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own

    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if per_thread
        == (library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp")
    ]


def _set(counts: Counts) -> None:
    for library, count in counts:
        # For OpenBLAS, newer threadpoolctl ignores every thread but the first that set a limit. Our
        # limit is lifted by whichever thread finishes last.
        getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _limit(libraries: list[Any]) -> Counts:
    """Give these libraries one thread, and return the counts that this changed."""
    before = [(library, count) for library in libraries if (count := library.num_threads) != 1]
    _set([(library, 1) for library, _ in before])
    return before


class _SharedLimit:
    """The limit on process-wide pools, which lasts until the last thread has finished with it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[int] = set()
        self._before: Counts = []

    def take(self) -> None:
        with self._lock:
            self._holders.add(threading.get_ident())
            self._before += _limit(_libraries(per_thread=False))

    def release(self) -> None:
        with self._lock:
            self._holders.discard(threading.get_ident())
            if not self._holders:
                _set(self._before)
                self._before = []

    def forget_other_threads(self) -> None:
        self._lock = threading.Lock()
        self._holders &= {threading.get_ident()}


_shared = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.forget_other_threads)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS, and restore it afterwards. Threads may overlap, but one must not nest this."""
    own = _limit(_libraries(per_thread=True))
    try:
        _shared.take()
        yield
    finally:
        _shared.release()
        _set(own)
