"""A cross-check from start to finish."""

from typing import Any

import typer

import latentzoo as lz
from latentzoo.cli.common import Seed
from latentzoo.cli.output import Json, print_report


def demo(seed: Seed = 0, json: Json = False) -> None:
    """Draw a corpus from LDA, fit it by Gibbs and by NUTS, and check that they agree."""
    model, simulation = lz.LDA(3, alpha=0.5, eta=0.5).checking_case(seed)
    if not json:
        print(f"Drew {simulation.data!r} from {model!r}.")
    fits = {
        "Gibbs": model.fit(simulation.data, lz.Gibbs(draws=1000, thin=10), seed=seed),
        "NUTS": model.fit(simulation.data, lz.NUTS(), seed=seed),
    }
    recoveries = {name: lz.recover(fit, simulation) for name, fit in fits.items()}
    comparison = lz.compare(fits["Gibbs"], fits["NUTS"])
    if not json:
        _print_topics(simulation.params["topic_word"], fits, recoveries)
    verdicts = {name: recovery.verdict for name, recovery in recoveries.items()}
    print_report(comparison, json, seed=seed, recovery=verdicts)
    if comparison.verdict != "agree":
        raise typer.Exit(1)


def _print_topics(true_topics: Any, fits: dict[str, Any], recoveries: dict[str, Any]) -> None:
    print("\nThe most probable words of each topic:")
    for topic in true_topics["topic"].values:
        print(f"\ntopic {topic}  truth  {_top_words(true_topics[topic])}")
        for name, fit in fits.items():
            found = recoveries[name].matches.tolist().index(topic)
            print(f"{'':9}{name:7}{_top_words(fit.params['topic_word'][found])}")
    for name, recovery in recoveries.items():
        print(f"\n{name}: {recovery.reason}", end="")
    print("\n\nGibbs in JAX against NUTS in NumPyro.")


def _top_words(topic: Any) -> str:
    return "  ".join(f"w{word:02} {p:.2f}" for word, p in topic.to_series().nlargest(6).items())
