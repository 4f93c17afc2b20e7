"""Time every verb, command and engine: the first call in a new process, then a second, warm one.

Each case runs in a process of its own, and each row has its peak memory so far. Rows are printed as
they come, and then those slower than their peer, worst first.
"""

import argparse
import logging
import multiprocessing
import re
import resource
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from common import print_row, print_setting, timed
from workloads import CASES


def measure(name: str) -> list[tuple[Any, ...]]:
    """Return each step's first and warm seconds, the peak gigabytes so far, and the peer's time."""
    rows, peers = [], []
    with tempfile.TemporaryDirectory() as folder:
        for step, ours, peer in CASES[name](Path(folder)):
            first = timed(ours)[0]
            warm = min(timed(ours)[0] for _ in range(5 if first < 0.5 else 1))
            peak = max(
                resource.getrusage(x).ru_maxrss
                for x in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
            )
            rows.append((name, step, first, warm, peak / 2**20))
            peers.append(peer)
        warnings.simplefilter("ignore")  # that ten iterations have not converged
        logging.disable()
        theirs = [peer and _best(peer) for peer in peers]  # last, so that their memory is not ours
    return [(*row, seconds) for row, seconds in zip(rows, theirs, strict=True)]


def _best(peer: Any) -> float:
    first = timed(peer)[0]
    return min([first, *(timed(peer)[0] for _ in range(5 if first < 0.5 else first < 5))])


def show(name: str, step: str, first: float, warm: float, peak: float, peer: Any) -> None:
    """Print one row."""
    beside = (f"{peer:.3g}", f"{peer / warm:.2f}") if peer else ("", "")
    print_row(name, step, f"{first:.3g}", f"{warm:.3g}", f"{peak:.2f}", *beside)


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help=f"a pattern for any of {[*CASES]}")
    pattern, rows = parser.parse_args().cases, []
    print_setting("tomotopy", "hmmlearn", "scikit-learn")
    print_row("Case", "Step", "First, s", "Warm, s", "Peak, GB", "Peer, s", "Peer / warm")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in filter(re.compile(pattern).search, CASES):
            for row in pool.submit(measure, name).result():
                show(*row)
                rows.append(row)
    print("\nSlower than the peer when warm:")
    for row in sorted((x for x in rows if x[5] and x[5] < x[3]), key=lambda x: x[5] / x[3]):
        show(*row)


if __name__ == "__main__":
    main()
