"""What a topic model's fit hands to ArviZ, where that differs from any other fit's."""

from typing import Any

import numpy as np
import xarray as xr

from latentzoo.models.dirichlet import dirichlet_draws
from latentzoo.models.topics.shared import admixture

_MOST_PANELS = 40  # ArviZ 1's plot_trace gives each number a panel, and refuses to draw more


def headline_draws(fit: Any, max_draws: int | None) -> xr.Dataset:
    """Return the scalars, the shares, and as many top words as a trace plot has room for."""
    size, variables = len(fit.stability), fit.model.variables
    names = [name for name, dims in variables.items() if not dims or name == "topic_weights"]
    totalled = ["alpha"] * (variables.get("alpha") == ("topic",))
    room = _MOST_PANELS - size - (len(names) - 1) - len(totalled)
    count = min(room, 10 * size) if room > 0 else size
    positions = fit._top_word_positions(-(-count // size), slice(None))
    select = {"word": xr.DataArray(positions, dims=("topic", "rank"))}
    most = max(1, 2**25 // (select["word"].size * len(fit.chains)))
    draws = fit.draws.get([*names, *totalled, "topic_word"], select, max_draws=max_draws or most)
    draws = fit._only_shown(draws)
    # Every topic gets its first word before any gets a second.
    ranks, topics = np.indices(draws["word"].shape[::-1]).reshape(2, -1)[:, :count]
    topics, ranks = np.array(sorted(zip(topics, ranks, strict=True))).T
    words = draws["word"].values[topics, ranks]
    labels = [f"{topic}: {word}" for topic, word in zip(topics, words, strict=True)]
    summary = draws[names].assign({f"{name}_sum": draws[name].sum("topic") for name in totalled})
    probs = ("chain", "draw", "top_word"), draws["topic_word"].values[..., topics, ranks]
    return summary.assign_coords(top_word=labels).assign(top_word_probs=probs)


def without_unrelated(fit: Any, posterior: xr.Dataset) -> xr.Dataset:
    """Blank the draws in which a chain has another topic in place of the fit's."""
    if fit.consensus.is_pooled or fit.consensus.found.all():
        return posterior
    found = xr.DataArray(fit.consensus.found[:, fit._shown], dims=("chain", "topic"))
    for name, draws in posterior.data_vars.items():
        if "topic" in draws.dims:
            posterior[name] = draws.where(found)
        elif "top_word" in draws.dims:
            topics = [int(label.partition(":")[0]) for label in draws["top_word"].values]
            posterior[name] = draws.where(found[:, xr.DataArray(topics, dims="top_word")])
    return posterior


def distinct_words(fit: Any, draws: xr.Dataset) -> dict[str, xr.Dataset]:
    """Count the distinct words in each document, and in new documents of its length."""
    data, rng, shape = fit.data, np.random.default_rng(fit.seed), draws["doc_topic"].shape

    def distinct(words: np.ndarray) -> np.ndarray:
        return np.bincount(np.unique([data.docs, words], axis=1)[0], minlength=len(data))

    def replicate(index: tuple[int, ...]) -> np.ndarray:
        values = fit._fixed | {name: draws[name].values[index] for name in fit.model.variables}
        shares = dirichlet_draws(rng, fit.model.doc_prior(values), len(data))
        return distinct(admixture.draw_words(rng, shares, values["topic_word"], data.docs))

    counts = np.reshape([*map(replicate, np.ndindex(shape[:2]))], shape[:3])
    coords = {dim: draws[dim] for dim in ("chain", "draw", "doc")}
    return {
        "observed_data": xr.Dataset(
            {"words": ("doc", distinct(data.words))}, {"doc": draws["doc"]}
        ),
        "posterior_predictive": xr.Dataset({"words": (list(coords), counts)}, coords),
    }
