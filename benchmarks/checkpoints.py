"""The share of a run that its checkpoints take, and the time to save and load a fit."""

import tempfile
import time
from pathlib import Path
from typing import Any

from common import load, print_row, print_setting, timed

import latentzoo as lz


class Timed(lz.Checkpoint):
    """A checkpoint that keeps the time of each save."""

    seconds: tuple[float, ...] = ()

    def save(self, make_fit: Any) -> None:
        """Save, on the clock."""
        began = time.perf_counter()
        super().save(make_fit)
        self.seconds += (time.perf_counter() - began,)


def main() -> None:
    """Print the figures."""
    print_setting()
    print_row("Run", "Seconds", "Checkpoints", "Their share", "Last save", "Load", "File")
    corpus = load("ap")
    for num_topics in (20, 100):
        with tempfile.TemporaryDirectory() as folder:
            saver = Timed(path := Path(folder, "fit.nc"))
            whole = timed(lz.LDA(num_topics).fit, corpus, seed=0, checkpoint=saver)[0]
            *early, last = saver.seconds
            times = f"{whole:.0f}", len(early), f"{sum(early) / whole:.1%}", f"{last:.1f} s"
            loading, size = timed(lz.load, path)[0], path.stat().st_size / 1e6
            print_row(f"AP, K={num_topics}", *times, f"{loading:.1f} s", f"{size:.0f} MB")


if __name__ == "__main__":
    main()
