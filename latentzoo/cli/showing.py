"""Print a fit of any model."""

import math
from collections.abc import Iterator
from typing import Any

import latentzoo as lz
from latentzoo.cli.output import as_json

_MOST_SHOWN = 30


def print_fit(fit: Any, json: bool, count: int = 10) -> None:
    """Print whether to trust a fit, and its top words or features, or else its parameters."""
    print(as_json(_result(fit, count)) if json else "\n".join([repr(fit), *_lines(fit, count)]))


def _result(fit: Any, count: int) -> dict[str, Any]:
    from latentzoo.inference.results.storage import options_of

    result = {
        "model": type(fit.model).__name__,
        "engine": options_of(fit.engine),
        "seed": fit.seed,
        "ended": fit.ended,
        "converged": fit.converged,
        "summary": repr(fit),
    }
    if hasattr(fit, "topics"):
        table, words = fit.topics(count), fit.top_words(count).groupby("topic")["word"].agg(list)
        return result | {"topics": table.assign(words=words)}
    if hasattr(fit, "top_features"):
        return result | {"top_features": fit.top_features(count)}
    if isinstance(fit.outline, lz.Corpus):
        return result
    if isinstance(fit.engine, lz.EM):
        result |= {name: getattr(fit, name) for name in ("log_likelihood", "aic", "bic")}
    params = {name: {"dims": x.dims, "values": x.values} for name, x in fit.params.items()}
    return result | {"params": params, "coords": dict(fit.params.indexes)}


def _lines(fit: Any, count: int) -> Iterator[str]:
    from latentzoo.inference.results.modes import STABLE

    if hasattr(fit, "topics"):
        yield "\ntopic  weight  stability  words"
        for topic, weight, stability, words, *_ in fit.topics(count).itertuples():
            shown = "-" if math.isnan(stability) else f"{stability:.2f}"
            mark = "*" if stability < STABLE else " "
            yield f"{topic:5}  {weight:6.1%}  {shown:>9}{mark} {words}"
        if (fit.stability < STABLE).any():
            yield "* does not recur across chains"
    elif hasattr(fit, "top_features"):
        yield ""
        for label, features in fit.top_features(count).groupby("label", sort=False)["feature"]:
            yield f"{label}: {'  '.join(map(str, features))}"
    elif not isinstance(fit.outline, lz.Corpus):
        if isinstance(fit.engine, lz.EM):
            yield f"AIC {fit.aic:,.2f}, BIC {fit.bic:,.2f}"
        for name, values in fit.params.items():
            yield f"\n{name}\n{_table(values) if values.ndim else format(values.item(), '.5g')}"


def _table(values: Any) -> str:
    series = values.to_series()
    table = series.unstack(sort=False) if values.ndim > 1 else series.to_frame("").T
    return table.to_string(float_format="{:.5g}".format, max_rows=_MOST_SHOWN, max_cols=_MOST_SHOWN)
