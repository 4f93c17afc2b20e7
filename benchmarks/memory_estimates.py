"""The memory that a fit is expected to need, beside the peak that it reaches (on Linux).

Each case runs in a process of its own. Arguments choose the cases whose names contain them.
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from common import print_row, print_setting

import latentzoo as lz


def corpus(num_docs: int, length: int, vocab_size: int) -> lz.Corpus:
    """Return documents whose words follow Zipf's law."""
    odds = 1 / np.arange(1, vocab_size + 1)
    words = np.random.default_rng(0).choice(vocab_size, num_docs * length, p=odds / odds.sum())
    names: Any = list(range(vocab_size)), list(range(num_docs)), np.zeros(num_docs, int)
    return lz.Corpus(words.astype(np.int32), np.arange(num_docs + 1) * length, *names)


def series(*shape: int) -> np.ndarray:
    """Return standard normal values."""
    return np.random.default_rng(0).normal(size=shape)


def symbols(num_steps: int, num_symbols: int) -> np.ndarray:
    """Return symbols that are equally likely."""
    return np.random.default_rng(0).integers(num_symbols, size=num_steps)


def examples(num_rows: int, num_features: int, num_labels: int) -> lz.Examples:
    """Return rows of ten words each, with random labels."""
    return lz.MaxEnt().examples(corpus(num_rows, 10, num_features), symbols(num_rows, num_labels))


GIBBS, EM = lz.Gibbs(warmup=1, draws=2), lz.EM(restarts=3, max_iterations=2)
TEMPERED, VI = lz.EM(restarts=3, max_iterations=2, tempered=True), lz.VI(backend="jax", max_steps=1)
LONG, WIDE = (corpus, 10_000, 400, 5000), (corpus, 20_000, 5, 30_000)
CASES = {
    "LDA, many tokens": (lz.LDA(20), GIBBS, LONG),
    "LDA, many parameters": (lz.LDA(300), GIBBS, WIDE),
    "HDP, many tokens": (lz.HDP(), GIBBS, LONG),
    "Unigram mixture, many tokens": (lz.UnigramMixture(20), GIBBS, LONG),
    "PLSA, many tokens": (lz.PLSA(20), TEMPERED, LONG),
    "PLSA, many parameters": (lz.PLSA(200), EM, WIDE),
    "PLSA tempered, many parameters": (lz.PLSA(200), TEMPERED, WIDE),
    "LDA by VI, many parameters": (lz.LDA(200), VI, WIDE),
    "LDA by NumPyro's VI": (lz.LDA(20), lz.VI(max_steps=2, draws=2), (corpus, 2000, 200, 8000)),
    "LSA, many parameters": (lz.LSA(100), None, WIDE),
    "HMM by EM": (lz.HMM(20), EM, (series, 10**6)),
    "HMM by Gibbs": (lz.HMM(20), GIBBS, (series, 10**6)),
    "Poisson HMM by EM": (lz.HMM(20, "poisson"), EM, (symbols, 10**6, 30)),
    "Mixture by EM": (lz.GaussianMixture(4), EM, (series, 500_000, 20)),
    "Markov chain": (lz.MarkovChain(4), None, (symbols, 2 * 10**6, 100)),
    "MaxEnt, many weights": (lz.MaxEnt(), lz.MAP(max_iterations=2), (examples, 5000, 10**5, 40)),
    "MaxEnt, many rows": (lz.MaxEnt(), lz.MAP(max_iterations=2), (examples, 400_000, 100, 50)),
}


def status(name: str) -> int:
    """Return one of the process's figures of memory, in bytes."""
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str) -> tuple[float, int]:
    """Return the estimate, and how far the fit raised the process's memory."""
    model, engine, (make, *shape) = CASES[name]
    model, data, _ = model.prepare(make(*shape), None, None)
    engine = engine or model.default_engine(data)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = status("VmRSS")
    # Without starting values, an HMM's chains spend minutes looking for some.
    init = {"means": np.linspace(-2, 2, 20)} if name == "HMM by Gibbs" else None
    model.fit(data, engine, init=init, seed=0).params  # noqa: B018
    return model.memory_needed(data, engine), status("VmHWM") - before


def main() -> None:
    """Print the figures."""
    print_setting()
    print_row("Case", "Estimate, MB", "Peak, MB", "Ratio")
    spawn = multiprocessing.get_context("spawn")
    for name in (name for name in CASES if any(word in name for word in sys.argv[1:] or [""])):
        with ProcessPoolExecutor(1, spawn) as executor:
            estimate, peak = executor.submit(measure, name).result()
        print_row(name, f"{estimate / 1e6:,.0f}", f"{peak / 1e6:,.0f}", f"{estimate / peak:.2f}")


if __name__ == "__main__":
    main()
