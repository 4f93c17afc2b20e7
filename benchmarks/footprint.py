"""Import time, the cost of a second chain, and the peak memory of a large fit."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from common import load, print_row, print_setting, timed

import latentzoo as lz


def import_seconds(statement: str) -> float:
    """Return the best of seven times for a new interpreter to run a statement."""
    command = [sys.executable, "-c", statement]
    return min(timed(subprocess.run, command, check=True)[0] for _ in range(7))


def peak_gigabytes() -> str:
    """Return this process's peak resident memory so far (on Linux)."""
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"


def main() -> None:
    """Print the figures."""
    print_setting()
    for statement in ("import jax", "import latentzoo", "from latentzoo import LDA"):
        print_row(f"`{statement}`", f"{import_seconds(statement):.2f} s")

    # At 128 draws each chain holds 16 snapshots, which is the most it does at any length of run.
    engine = lz.Gibbs(warmup=10, draws=128)
    seconds, fit = timed(lz.LDA(100).fit, load("large_mix"), engine, seed=0)
    print_row("Four chains on large_mix, K=100", f"{seconds:.0f} s", peak_gigabytes())
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "fit.nc")
        for name, verb in {
            "top_words": fit.top_words,
            "to_arviz": fit.to_arviz,
            "save": lambda: fit.save(file),
        }.items():
            print_row(f"then `{name}`", f"{timed(verb)[0]:.1f} s", peak_gigabytes())
        print_row("The saved file", f"{file.stat().st_size / 1e6:.0f} MB")

    corpus, model = load("ap"), lz.LDA(100)
    engines = [lz.Gibbs(warmup=150, draws=150, chains=chains, blocks=1) for chains in (1, 2)]
    rounds = [[timed(model.fit, corpus, e, seed=0)[0] for e in engines] for _ in range(4)]
    one, two = map(min, zip(*rounds, strict=True))
    print_row("Two chains against one, AP, K=100", f"{two:.2f} s / {one:.2f} s = {two / one:.2f}")


if __name__ == "__main__":
    main()
