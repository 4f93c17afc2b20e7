"""The little that the package needs of Dask, which is an extra."""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from latentzoo.data.extras import import_extra

_lock = threading.RLock()


def is_client(executor: Any) -> bool:
    """Tell whether an executor is a Dask client."""
    return "distributed" in sys.modules and isinstance(executor, sys.modules["distributed"].Client)


def connect(address: str) -> Any:
    """Return a client of the scheduler at this address."""
    distributed = import_extra("distributed", extra="dask", purpose="A cluster")
    return distributed.Client(address, set_as_default=False)


@contextmanager
def _configured(options: dict[str, str]) -> Iterator[None]:
    import dask

    with _lock, dask.config.set(options):
        yield


def sending() -> AbstractContextManager[None]:
    """Submit large arguments without Dask's advice to scatter them, which a worker could lose."""
    return _configured({"distributed.admin.large-graph-warning-threshold": "1PB"})


def locally() -> AbstractContextManager[None]:
    """Hide any default client from xarray, which would ask its cluster for a lock on a file."""
    is_loaded = "distributed" in sys.modules
    return _configured({"scheduler": "synchronous"}) if is_loaded else nullcontext()


def task(client: Any, function: functools.partial, *futures: Any, worker: Any = None) -> Any:
    """Start ``function(*results of the futures)``, if possible on this worker."""
    place = {} if worker is None else {"workers": [worker], "allow_other_workers": True}
    with sending():
        return client.submit(function, *futures, pure=False, **place)
