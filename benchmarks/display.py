"""Time figures, notebook displays and ArviZ on a default fit of AP, in CPU seconds."""

import argparse
import io
import time
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from common import load, print_row, print_setting

import latentzoo as lz
from latentzoo.inference.results.compat import arviz
from latentzoo.models.topics.shared import evidence


def show(name: str, function: Callable[[], Any]) -> Any:
    """Print the time of a call, and of drawing any figure that it makes."""
    from matplotlib import pyplot

    began, result = time.process_time(), function()
    for figure in (
        [result] if hasattr(result, "canvas") else map(pyplot.figure, pyplot.get_fignums())
    ):
        figure.savefig(io.BytesIO())
    pyplot.close("all")
    print_row(name, f"{time.process_time() - began:.1f}")
    return result


def likelihood_noise(fit: Any, repeats: int = 24) -> float:
    """Return the spread of eight documents' estimated log-likelihoods, at one draw."""
    draws = fit.draws.get(["topic_word", "alpha"], chains=[0], max_draws=1)
    arrays = (draws[name].values[0].repeat(repeats, axis=0) for name in ("topic_word", "alpha"))
    logs = evidence.log_probabilities(fit.data.take(range(8)), *arrays, np.random.default_rng(0))
    return logs.std(axis=0).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, default=20)
    parser.add_argument("--fit", help="a saved fit to use instead")
    options = parser.parse_args()
    matplotlib.use("agg")
    print_setting("arviz", "matplotlib")
    fit = lz.load(options.fit) if options.fit else lz.LDA(options.topics).fit(load("ap"), seed=0)
    az = arviz()
    show("the notebook display", fit._repr_html_)
    show("plot_top_words", fit.plot_top_words)
    show("plot_prevalence", lambda: fit.plot_prevalence(range(len(fit.data))))
    data = show("to_arviz", fit.to_arviz)
    show("az.summary", lambda: az.summary(data))
    with az.rc_context({"plot.max_subplots": 1000}):
        show("az.plot_trace", lambda: az.plot_trace(data))
    print_row("standard deviation of a document's log-likelihood", f"{likelihood_noise(fit):.2f}")


if __name__ == "__main__":
    main()
