"""Where work runs: on threads, on any ``concurrent.futures`` executor, or on a Dask cluster."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from typing import Any

from latentzoo.data.cluster import is_client, sending, task
from latentzoo.inference.runtime.abandon import thread_pool
from latentzoo.inference.runtime.monitor import monitor
from latentzoo.kernels.isolation import call_isolated
from latentzoo.kernels.threads import num_cores

TURN_SECONDS = 0.25
"""How long a chain or restart runs before it reports, and so how soon a run can be stopped."""

_REMOTE_TURN_SECONDS = 3.0  # its state travels at every turn


def _same(value: Any) -> Any:
    return value


class ThisThread(Executor):
    """Makes each call at once, so that an error is raised by `submit`."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Future:
        """Return a future that is already done."""
        future: Future = Future()
        future.set_result(function(*args, **options))
        return future


class Workers:
    """Calls functions whose last argument is the same large object, which a cluster gets once."""

    def __init__(self, executor: Any, shared: Any) -> None:
        self.turn_seconds = (
            TURN_SECONDS
            if isinstance(executor, ThreadPoolExecutor | ThisThread)
            else _REMOTE_TURN_SECONDS
        )
        self._executor, self._shared = as_executor(executor), shared
        self._sending = sending if is_client(executor) else nullcontext
        if is_client(executor):  # unlike scattered data, a result is made again if a worker dies
            self._shared = task(executor, functools.partial(_same, shared))

    def submit(self, function: Callable[..., Any], *args: Any) -> Future:
        """Start ``function(*args, shared)``."""
        # Dask would search bare arguments for tasks, and rebuild them.
        call = functools.partial(call_isolated, function, *args)
        with self._sending():
            return self._executor.submit(call, self._shared)


def as_executor(executor: Any) -> Executor:
    """Take a ``concurrent.futures`` executor or a Dask client."""
    if is_client(executor):
        return executor.get_executor(pure=False)
    if not callable(getattr(executor, "submit", None)):
        raise ValueError(
            f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}"
        )
    return executor


@contextmanager
def workers(executor: Any, shared: Any, threads: int | None = None) -> Iterator[Workers]:
    """Use the caller's executor, or else this many threads, by default one for each core."""
    if executor is not None:
        yield Workers(executor, shared)
    else:
        with thread_pool(threads or num_cores()) as own:
            yield Workers(own, shared)


def results(futures: Sequence[Future], title: str, unit: str, progress: bool | None) -> list[Any]:
    """Wait for each result, showing progress. An error or Ctrl-C cancels what has not begun."""
    try:
        with monitor(title, len(futures), unit, progress) as watch:
            for future in futures:
                while not (watch.interrupted or wait([future], TURN_SECONDS).done):
                    pass
                if watch.interrupted:
                    raise KeyboardInterrupt
                future.result()
                watch.bar.update()
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]
