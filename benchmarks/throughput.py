"""Nanoseconds a token for one chain after burn-in, beside the peers with one worker each.

Every sampler burns in, then runs three windows of sweeps; its fastest window counts. Ours runs
through ``resume``, keeping a draw at every sweep, less the time of a ``resume`` of one sweep.
"""

import argparse

import peers
from common import ALPHA, ETA, load, print_row, print_setting, timed

import latentzoo as lz

CASES = [(name, k) for name in ("ap", "20ng") for k in (20, 100, 500)] + [("large_mix", 100)]
BURN_IN = 150


def our_windows(
    corpus: lz.Corpus, num_topics: int, burn_in: int, windows: list[int]
) -> list[float]:
    """Return the seconds that each window of sweeps takes, after the burn-in."""
    model = lz.LDA(num_topics, alpha=ALPHA, eta=ETA)
    # Like the peers, it has one thread and burns in from a random start, with no search.
    fit = model.fit(corpus, lz.Gibbs(warmup=0, draws=burn_in, chains=1, blocks=1), seed=1)
    seconds = []
    for sweeps in windows:
        setting_up = min(timed(fit.resume, draws=1)[0] for _ in range(2))
        whole, fit = timed(fit.resume, draws=sweeps + 1)
        seconds.append(whole - setting_up)
    return seconds


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", default=list(peers.WINDOWS), choices=peers.WINDOWS)
    parser.add_argument("--corpora", nargs="+", default=["ap", "20ng", "large_mix"])
    options = parser.parse_args()
    samplers = {"latentzoo": our_windows} | {name: peers.WINDOWS[name] for name in options.peers}
    print_setting(*(name for name in options.peers if name != "MALLET"))
    print_row("Corpus", "K", *samplers, "Speed-up over the fastest")
    for name, num_topics in CASES:
        if name in options.corpora:
            corpus = load(name)
            window = 50 if name == "ap" else 30
            ours, *others = (
                min(run(corpus, num_topics, BURN_IN, [window] * 3)) / window / corpus.num_tokens
                for run in samplers.values()
            )
            ratio = f"{min(others) / ours:.2f}" if others else ""
            print_row(name, num_topics, *(f"{t * 1e9:.0f}" for t in (ours, *others)), ratio)


if __name__ == "__main__":
    main()
