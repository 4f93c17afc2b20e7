"""The progress bar and Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm


@dataclass
class Monitor:
    """A running engine counts its work here, and stops soon after `interrupted` turns true."""

    bar: Any
    interrupted: bool = False


@contextmanager
def monitor(title: str, total: int, unit: str, progress: bool | None) -> Iterator[Monitor]:
    """Show progress on standard error, and turn the first Ctrl-C into a flag.

    With `progress` None the bar appears in terminals and notebooks, but not in logs and pipes.
    """
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with tqdm(desc=title, total=total, unit=unit, disable=not progress, smoothing=0.05) as bar:
        current = Monitor(bar)
        previous = signal.getsignal(signal.SIGINT)
        ours = threading.current_thread() is threading.main_thread() and callable(previous)

        def interrupt(*_: Any) -> None:
            current.interrupted = True
            signal.signal(signal.SIGINT, previous)  # a second Ctrl-C acts as usual

        if ours:
            signal.signal(signal.SIGINT, interrupt)
        try:
            yield current
        finally:
            if ours:
                signal.signal(signal.SIGINT, previous)
