"""Time, traffic and held-out perplexity of large_mix in shards, on two workers of one thread each.

Bytes are all that crosses Linux's loopback interface. The driver's processor time includes the
scheduler's. The first stage includes compilation, and no stage includes reading or scoring.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from common import ALPHA, ETA, load, perplexity, print_row, print_setting, timed
from distributed import Client, LocalCluster
from scipy.io import mmwrite

import latentzoo as lz
from latentzoo.models.topics.sharded.sampler import ShardedSampler


def _meters(client: Client) -> np.ndarray:
    """Return the processor seconds of the workers and of the driver, and the megabytes sent."""
    workers = sum(client.run(time.process_time).values())
    sent = psutil.net_io_counters(pernic=True)["lo"].bytes_recv / 1e6
    return np.array([workers, time.process_time(), sent])


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--shards", type=int, default=8)
    parser.add_argument("--blocks", type=int, nargs="+", default=[0], help="0 is the default")
    parser.add_argument("--sweeps", type=int, default=100)
    parser.add_argument("--stage", type=int, default=20, help="sweeps between scores")
    options = parser.parse_args()
    print_setting("distributed")
    os.environ["LATENTZOO_THREADS"] = "1"
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **local) as cluster,
        Client(cluster) as client,
    ):
        train, test = load("large_mix").split(0.02, seed=0)
        matrix, test = train.to_matrix(), train.encode(test)
        for number in range(options.shards):
            mmwrite(Path(folder, f"{number}.mtx"), matrix[number :: options.shards])
        shards = lz.read_shards(Path(folder, "*.mtx"), client)
        model = lz.LDA(options.topics, alpha=ALPHA, eta=ETA)
        each_sweep = "Seconds a sweep", "Workers' processor", "Driver's processor", "MB a sweep"
        print_row("Blocks", "Sweeps", "Seconds", "Perplexity", *each_sweep)
        for blocks in options.blocks:
            sampler = ShardedSampler(model, shards, None, blocks or None)
            total, state = timed(sampler.init, 1, None)
            for done in range(0, options.sweeps, options.stage):
                before, sweeps = _meters(client), range(done, done + options.stage)
                seconds, state = timed(sampler.step, state, 1, sweeps)
                used, total = np.append(seconds, _meters(client) - before), total + seconds
                topics = sampler.draw(state, True)[1].snapshot["topic_word"]
                score = perplexity(topics, np.full(options.topics, ALPHA), test)
                figures = f"{total:.1f}", f"{score:.0f}", *np.round(used / len(sweeps), 3)
                print_row(blocks or "default", sweeps.stop, *figures)


if __name__ == "__main__":
    main()
