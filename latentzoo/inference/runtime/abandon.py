"""Stop threads whose results nobody is waiting for any longer, as after a second Ctrl-C."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

_this_thread = threading.local()


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool whose tasks, once the block is left, end at their next `raise_if_abandoned`."""
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_this_thread, "abandoned", abandoned)
    )
    try:
        yield pool
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def raise_if_abandoned() -> None:
    """Raise CancelledError if this thread belongs to a `thread_pool` that has been left."""
    if (abandoned := getattr(_this_thread, "abandoned", None)) and abandoned.is_set():
        raise CancelledError
