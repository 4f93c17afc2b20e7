"""Tokens a second of the partially collapsed sampler on a GPU. The target on an H100 is a billion.

It makes its own corpus. "Sweeps" is the kernel alone. "Fit" is `resume`, which also keeps a draw at
every sweep and updates the running means on the host at every tenth, less its time to set up.
"""

import argparse
import sys

import jax
import numpy as np
import synthetic
from common import ALPHA, ETA, print_row, print_setting, timed

import latentzoo as lz
from latentzoo.kernels import gpu
from latentzoo.kernels.gpu.partial import Lanes


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=int, default=500_000)
    parser.add_argument("--words", type=int, default=50_000)
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--sweeps", type=int, default=30)
    parser.add_argument("--on-cpu", action="store_true", help="try the script out without a GPU")
    options = parser.parse_args()
    if not (gpu.is_present() or options.on_cpu):
        sys.exit("JAX finds no GPU.")
    gpu.is_present = lambda: True
    print_setting()

    corpus, size, sweeps = (
        synthetic.corpus(options.docs, 200, options.words),
        options.topics,
        options.sweeps,
    )
    lanes = Lanes(corpus.words, corpus.offsets, options.words, size, np.zeros((2, 0), int))
    state = lanes.stock(np.random.default_rng(0).integers(size, size=corpus.num_tokens))
    priors = np.full(size, ALPHA), ETA, 0.0, 1
    state, _ = lanes.sweeps(state, *priors, range(sweeps))
    kernel, _ = timed(lanes.sweeps, state, *priors, range(sweeps, 2 * sweeps))

    engine = lz.Gibbs(warmup=sweeps, draws=1, chains=1, method="partial")
    fit = lz.LDA(size, alpha=ALPHA, eta=ETA).fit(corpus, engine, seed=1)
    whole = timed(fit.resume, draws=sweeps + 1)[0] - timed(fit.resume, draws=1)[0]
    print_row("Device", "Tokens", "K", "Sweeps, million tokens a second", "Fit")
    speeds = (f"{corpus.num_tokens * sweeps / x / 1e6:,.1f}" for x in (kernel, whole))
    print_row(jax.devices()[0].device_kind, f"{corpus.num_tokens:,}", size, *speeds)


if __name__ == "__main__":
    main()
