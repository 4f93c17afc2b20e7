"""Seconds and bytes for each sweep of large_mix in eight shards, on two workers of one thread each.

Bytes a sweep are all that crosses Linux's loopback interface. The sizes of a draw of the topics and
of the counts, from which the cost on a larger cluster follows, are those of their pickles.
"""

import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import psutil
from common import ALPHA, ETA, load, print_row, print_setting, timed
from distributed import Client, LocalCluster
from scipy.io import mmwrite

import latentzoo as lz
from latentzoo.models.sharded import tasks
from latentzoo.models.sharded.sampler import ShardedSampler

SHARDS, BURN_IN, WINDOW = 8, 100, 50


def _loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_recv


def main() -> None:
    """Print the table."""
    print_setting("distributed")
    os.environ["LATENTZOO_THREADS"] = "1"
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        matrix = load("large_mix").to_matrix()
        for number in range(SHARDS):
            mmwrite(Path(folder, f"{number}.mtx"), matrix[number::SHARDS])
        shards = lz.read_shards(Path(folder, "*.mtx"), client)
        sampler = ShardedSampler(lz.LDA(100, alpha=ALPHA, eta=ETA), shards, None)
        state = sampler.step(sampler.init(1, None), 1, range(BURN_IN))
        before = _loopback_bytes()
        seconds, state = timed(sampler.step, state, 1, range(BURN_IN, BURN_IN + WINDOW))
        moved = (_loopback_bytes() - before) / WINDOW

        whole = state.lists.tally.result()
        own = client.submit(tasks.tally, state.lists.parts[0]).result()
        sizes = [len(pickle.dumps(x, 5)) for x in (tasks.draw(ETA, 0, whole), own, whole)]
        drawing = min(timed(tasks.draw, ETA, key, whole)[0] for key in range(3))
    print_row(
        "Seconds a sweep",
        "Of which drawing",
        "MB a sweep",
        "Topics",
        "A shard's counts",
        "All counts",
    )
    print_row(
        f"{seconds / WINDOW:.2f}", f"{drawing:.2f}", *np.round(np.array([moved, *sizes]) / 1e6, 1)
    )


if __name__ == "__main__":
    main()
