"""Held-out perplexity on AP for each topic model, with one chain or restart each."""

from common import load, print_row, print_setting

import latentzoo as lz

SIZES = (10, 50, 200)
CHAIN = lz.Gibbs(warmup=300, draws=200, chains=1)


def main() -> None:
    """Print the table. In brackets is the same score on as many training documents."""
    print_setting()
    train, test = load("ap").split(0.1, seed=0)
    seen = train.take(slice(len(test)))

    def cell(model: lz.Model, engine: object = None) -> str:
        fit = model.fit(train, engine, seed=0)
        held_out, size = fit.perplexity(test), fit.params.sizes["topic"]
        found = f", {size} topics" * isinstance(model, lz.HDP)
        return f"{held_out:.0f} ± {held_out.standard_error:.0f} ({fit.perplexity(seen):.0f}){found}"

    print_row("Model", *(f"K={size}" for size in SIZES))
    print_row("Unigram", cell(lz.Unigram()), "", "")
    for name, kind, engine in (
        ("Mixture of unigrams", lz.UnigramMixture, lz.Gibbs(warmup=30, draws=20, chains=1)),
        ("PLSA, 500 steps of plain EM", lz.PLSA, lz.EM(restarts=1, max_iterations=500)),
        ("PLSA, tempered", lz.PLSA, lz.EM(restarts=1, tempered=True)),
        ("LDA, closed-form VI", lz.LDA, lz.VI(backend="jax")),
        ("LDA, Gibbs", lz.LDA, CHAIN),
    ):
        print_row(name, *(cell(kind(size), engine) for size in SIZES))
    print_row("HDP", "", "", cell(lz.HDP(), CHAIN))


if __name__ == "__main__":
    main()
