"""Spread the blocks of one sweep over the cores."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from latentzoo.kernels.isolation import call_isolated

T = TypeVar("T")


def num_cores() -> int:
    """Return how many threads to use: ``LATENTZOO_THREADS``, or the cores that may be used."""
    if wanted := os.environ.get("LATENTZOO_THREADS"):
        if not wanted.isdecimal() or not int(wanted):
            raise ValueError(f"LATENTZOO_THREADS must be a number from 1 up, not {wanted!r}")
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "latentzoo")  # a forked process needs threads of its own


def each(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Return the function's result for each item, in order. All chains share one set of threads."""
    if len(items) == 1 or (size := num_cores()) == 1:
        return list(map(function, items))
    return list(_pool(os.getpid(), size).map(functools.partial(call_isolated, function), items))
