"""Keep what JAX compiles, which is most of a small job, from one command to the next."""

import os
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

_FAULT = r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"


def _claim_folder() -> Path | None:
    """Point JAX at our own folder and return it, unless the user has a cache of their own."""
    # Machine code suits one kind of processor, and a home folder may be shared by several.
    folder = platformdirs.user_cache_path("latentzoo") / platform.node()
    if os.environ.get("JAX_COMPILATION_CACHE_DIR", str(folder)) != str(folder):
        return None
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        return None
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.01")
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**28))
    return folder


def _remove_unfinished(folder: Path, unreadable: str | None) -> None:
    """Remove the entries of an `unreadable` function, and any that lack their time of last use."""
    for entry in folder.glob("*-cache"):
        key = entry.name.removesuffix("-cache")
        last_use = folder / f"{key}-atime"
        if key.rpartition("-")[0] == unreadable or not last_use.exists():
            with suppress(OSError):
                entry.unlink()
                last_use.unlink()


@contextmanager
def cached_compilations() -> Iterator[None]:
    """Use our cache, and repair it if a killed command or a full disk has cut an entry short.

    JAX never replaces such an entry. It warns and then compiles, so one that is removed at the
    warning is written again at once.
    """
    folder, show = _claim_folder(), warnings.showwarning

    def repair_or_show(message: Any, *args: Any, **options: Any) -> None:
        if folder is not None and (fault := re.match(_FAULT, str(message))):
            _remove_unfinished(folder, fault[2] if fault[1] == "reading" else None)
        else:
            show(message, *args, **options)

    with warnings.catch_warnings():
        warnings.filterwarnings("default", _FAULT)
        warnings.showwarning = repair_or_show
        yield
