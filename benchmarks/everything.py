"""Time every verb, command and engine: the first call in a new process, then warm ones.

Each case runs in a process of its own under each Python that is named. The result is a Markdown
table for each kind of case, and then the steps that are slower than their peer, worst first.
"""

import argparse
import json
import logging
import os
import re
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from common import print_row, print_setting, timed
from workloads import CASES


def _warm(call: Callable[[], Any], first: float) -> float:
    return min(timed(call)[0] for _ in range(20 if first < 0.02 else 5 if first < 0.5 else 1))


def _best(peer: Callable[[], Any]) -> float:
    first = timed(peer)[0]
    return first if first > 3 else min(first, _warm(peer, first))


def measure(name: str) -> list[dict[str, Any]]:
    """Return each step's first and warm seconds, the fastest peer's, and the case's peak memory."""
    rows, others = [], []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # so that a command's first run finds nothing cached
        for step, ours, *peers in CASES[name](Path(folder)):
            first, second = timed(ours)[0], timed(ours)[0]
            warm = min(second, _warm(ours, second)) if second < 0.5 else second
            rows.append({"step": step, "first": first, "warm": warm})
            others.append(peers)
        users = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        peak = max(resource.getrusage(user).ru_maxrss for user in users) / 2**20
        warnings.simplefilter("ignore")  # that ten iterations have not converged
        logging.disable()
        for row, peers in zip(rows, others, strict=True):  # last, so that their memory is not ours
            row["peer"] = min(map(_best, peers), default=None)
    kind, case = name.split(", ", 1)
    about = {"kind": kind, "case": case, "python": "{}.{}".format(*sys.version_info), "peak": peak}
    return [about | row for row in rows]


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.5f}".rstrip("0").rstrip(".")


def _cell(row: Any) -> str:
    beside = "" if pd.isna(row.peer) else f" ({_figure(row.peer / row.warm)}x)"
    return f"{_figure(row.first * 1000)} / {_figure(row.warm * 1000)}{beside}"


def show(results: pd.DataFrame) -> None:
    """Print the tables."""
    print("Milliseconds for the first call / a warm one (how many times as long the peer takes)")
    for kind, rows in results.groupby("kind", sort=False):
        steps = rows["step"].unique()
        print(f"\n{kind}\n")
        print_row("Case", "Python", *steps, "Peak, GB")
        print_row(*["---"] * (len(steps) + 3))
        for names, own in rows.groupby(["case", "python"], sort=False):
            cells = {row.step: _cell(row) for row in own.itertuples()}
            print_row(*names, *(cells.get(step, "") for step in steps), f"{own['peak'].max():.1f}")
    print("\nSlower than the peer when warm\n")
    results = results.assign(ratio=results["peer"].astype(float) / results["warm"])
    for row in results.query("ratio < 1").sort_values("ratio").itertuples():
        print_row(row.kind, row.case, row.python, row.step, _cell(row))


def main() -> None:
    """Run the cases."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help=f"a pattern for any of {[*CASES]}")
    parser.add_argument("--pythons", nargs="+", default=[sys.executable], metavar="PYTHON")
    parser.add_argument("--log", type=Path, help="keep results here, and skip cases that it holds")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(json.dumps(measure(options.one)))
        return
    print_setting("tomotopy", "topica", "hmmlearn", "scikit-learn")
    log, rows = options.log, []
    done = json.loads(log.read_text()) if log and log.exists() else {}
    for name in filter(re.compile(options.cases).search, CASES):
        for python in options.pythons:
            if (key := f"{python} {name}") not in done:
                print(key, file=sys.stderr)
                printed = subprocess.check_output([python, __file__, "--one", name], text=True)
                done[key] = json.loads(printed.splitlines()[-1])
                if log:
                    log.write_text(json.dumps(done))
            rows += done[key]
    show(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
