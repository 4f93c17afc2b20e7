"""How often `compare` calls two correct fits different, and how often it catches a wrong prior."""

import dataclasses
from collections import Counter

from common import print_row, print_setting

import latentzoo as lz

SEEDS = range(100)
VERDICTS = ("agree", "inconclusive", "disagree")


def main() -> None:
    """Print the verdicts over many simulated corpora."""
    print_setting("arviz")
    engine = lz.Gibbs(draws=400, thin=10)
    counts = {"The same model": Counter(), "alpha 0.75 against 0.5": Counter()}
    for seed in SEEDS:
        model, simulation = lz.LDA(3, alpha=0.5).checking_case(seed)
        models = model, model, dataclasses.replace(model, alpha=0.75)
        first, *others = (
            one.fit(simulation.data, engine, seed=3 * seed + i) for i, one in enumerate(models)
        )
        for count, other in zip(counts.values(), others, strict=True):
            count[lz.compare(first, other).verdict] += 1
    print_row("Pair", *VERDICTS)
    for name, count in counts.items():
        print_row(name, *(count[verdict] for verdict in VERDICTS))


if __name__ == "__main__":
    main()
