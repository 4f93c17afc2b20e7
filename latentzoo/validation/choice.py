"""Choose among topic models, or numbers of topics, on held-out documents."""

import dataclasses
import functools
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentzoo.data.corpus import as_corpus
from latentzoo.inference.engines import check_supported
from latentzoo.inference.results.modes import STABLE
from latentzoo.inference.runtime.executors import results, workers
from latentzoo.kernels.isolation import isolated
from latentzoo.models import Unigram
from latentzoo.models.base import resolve_seed
from latentzoo.models.topics.shared.heldout import per_token, summarise
from latentzoo.models.topics.shared.model import TopicModel
from latentzoo.validation.report import ShortReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEAR = 2  # standard errors


@dataclass(frozen=True, repr=False, eq=False)
class Choice(ShortReport):
    """The result of `choose`.

    Attributes
    ----------
    verdict : str
        The chosen candidate's name.
    table : DataFrame
        The candidates, best first: ``num_topics``; ``perplexity`` and its ``standard_error``; its
        ``difference`` from the best and that one's ``difference_error``, from paired documents;
        mean NPMI ``coherence``; ``diversity``; ``seconds`` to fit; and ``stability``, the share of
        the topics that recur across chains, or NaN where the engine cannot show that.
    model, engine
        The chosen ones, to be fitted to all the data.
    """

    model: Any
    engine: Any

    def plot(self) -> "Figure":
        """Plot perplexity and coherence against the number of topics."""
        from latentzoo.plots import counts

        return counts.choice(self)


def _candidates(models: Any, engine: Any, num_topics: Any) -> dict[str, tuple[Any, Any]]:
    sizes = list(num_topics) if isinstance(num_topics, Iterable) else num_topics and [num_topics]
    listed = models if isinstance(models, list | tuple) else [models]
    found: list[tuple[str, Any, Any]] = []
    for name, given in models.items() if isinstance(models, Mapping) else (("", x) for x in listed):
        model, own = given if isinstance(given, tuple) else (given, engine)
        kind = model if isinstance(model, type) else type(model)
        if not issubclass(kind, TopicModel):
            raise ValueError(f"{kind.__name__} is not a topic model that gives words probabilities")
        name, own = name or kind.__name__, None if kind is Unigram and own is engine else own
        if "num_topics" not in [field.name for field in dataclasses.fields(model)]:
            found.append((name, model() if model is kind else model, own))
        elif model is kind and not sizes:
            raise ValueError(f"say which numbers of topics to try for {name}")
        else:
            make: Any = model if model is kind else functools.partial(dataclasses.replace, model)
            found += [
                (f"{name}, K={k}", make(num_topics=k), own) for k in sizes or [model.num_topics]
            ]
    if sizes and found and not any(hasattr(model, "num_topics") for _, model, _ in found):
        raise ValueError("none of these models has a number of topics; leave num_topics out")
    if not found:
        raise ValueError("there is nothing to choose from")
    for _, model, own in found:
        if own is not None:
            check_supported(model, own)
    names = [name for name, *_ in found]
    return {
        name if names.count(name) == 1 else f"{name} ({n})": (model, own)
        for n, (name, model, own) in enumerate(found)
    }


def _assess(
    model: Any, engine: Any, seed: int, progress: bool | None, parts: tuple[Any, Any]
) -> tuple[dict[str, float], pd.DataFrame]:
    """Return a candidate's row of the table, and each held-out document's score."""
    (train, test), began = parts, time.perf_counter()
    fit = model.fit(train, engine, seed=seed, progress=progress)
    if fit.ended == "interrupted":
        raise KeyboardInterrupt
    seconds, scored = time.perf_counter() - began, fit.complete(test, seed=seed)
    perplexity = summarise(scored, as_perplexity=True)
    row = {
        "num_topics": fit.params.sizes["topic"],
        "perplexity": float(perplexity),
        "standard_error": perplexity.standard_error,
        "coherence": fit.coherence()["coherence"].mean() if train.vocabulary[1:] else np.nan,
        "diversity": fit.diversity(),
        "seconds": seconds,
        "stability": (fit.stability.dropna() >= STABLE).mean(),
    }
    return row, scored


def _at_the_edge(table: pd.DataFrame, chosen: str, candidates: dict[str, Any]) -> str:
    """Say so if the choice is the most or the fewest topics that were tried for its model."""
    kind = type(candidates[chosen][0])
    tried = table.loc[[name for name, (model, _) in candidates.items() if type(model) is kind]]
    sizes, size = tried["num_topics"], table.loc[chosen, "num_topics"]
    if not hasattr(candidates[chosen][0], "num_topics") or sizes.nunique() == 1:
        return ""
    if size == sizes.min() > 1:
        return " That is at the edge of the range: fewer topics may do as well, so try some."
    if size < sizes.max():
        return ""
    measures = {"coherent": tried["coherence"], "stable": tried["stability"]}
    best = [f"the most {name} is {x.idxmax()}" for name, x in measures.items() if x.notna().any()]
    return (
        " That is at the edge of the range, so the best number is not known: perplexity often "
        f"falls long after topics stop being useful. Of those tried, {' and '.join(best)}."
    )


@isolated
def choose(
    models: Any,
    data: Any,
    engine: Any = None,
    *,
    num_topics: Iterable[int] | None = None,
    test_share: float = 0.2,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Choice:
    """Fit each candidate to most of a corpus, and rank them by perplexity on the rest.

    Past the true number of topics, perplexity is nearly flat. So the choice is the candidate with
    the fewest topics that is within two standard errors of the best. Those errors are of the
    held-out documents alone: another seed's fit can differ by more. If the choice is the most or
    the fewest topics tried, the report says so.

    Parameters
    ----------
    models : model, model class, a list of those, or a mapping from names
        Either may also hold ``(model, engine)`` pairs.
    data : Corpus, texts, token lists or a count matrix
    engine : optional
        By default each model's own, which `Unigram` always has.
    num_topics : list of int, optional
        Try each of these for every model that takes one.
    executor : concurrent.futures.Executor or Dask client, optional
        Where the candidates are fitted, side by side. By default they take turns.
    test_share, seed, progress

    Examples
    --------
    >>> import latentzoo as lz
    >>> source = lz.LDA(3, alpha=0.1, eta=0.1)
    >>> sim = source.simulate(num_docs=99, doc_length=40, vocab_size=50, seed=0)
    >>> lz.choose([lz.Unigram, lz.PLSA], sim.data, num_topics=[2, 3], seed=0).verdict
    'PLSA, K=3'
    """
    candidates, seed = _candidates(models, engine, num_topics), resolve_seed(seed)
    train, test = as_corpus(data).split(test_share, seed=seed)
    if executor is None:
        found = [_assess(*pair, seed, progress, (train, test)) for pair in candidates.values()]
    else:
        with workers(executor, (train, test)) as pool:
            futures = [pool.submit(_assess, *pair, seed, False) for pair in candidates.values()]
            found = results(futures, "Choosing", "fit", progress)
    rows = {name: row for name, (row, _) in zip(candidates, found, strict=True)}
    logs = {name: x["log_probability"] for name, (_, x) in zip(candidates, found, strict=True)}
    scored = found[0][1]
    table = pd.DataFrame.from_dict(rows, orient="index").sort_values("perplexity", kind="stable")
    best, least = table.index[0], table["perplexity"].iloc[0]
    errors = [per_token(logs[best] - logs[name], scored["num_scored"])[1] for name in table.index]
    table.insert(3, "difference", table["perplexity"] - least)
    table.insert(4, "difference_error", np.sqrt(least * table["perplexity"]) * errors)
    near = ~(table["difference"] > _NEAR * table["difference_error"].fillna(0))
    chosen = table.loc[near, "num_topics"].idxmin()
    reason = f"{best} has the lowest perplexity on {len(test):,} held-out documents"
    reason += (
        "." if chosen == best else f", but {chosen} is simpler and within {_NEAR} standard errors."
    )
    reason += _at_the_edge(table, chosen, candidates)
    return Choice(chosen, reason, table, *candidates[chosen])
