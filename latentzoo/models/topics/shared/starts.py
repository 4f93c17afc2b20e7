"""Check the starting values that a user gives a topic model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import Corpus
from latentzoo.data.checks import whole_number
from latentzoo.inference.protocols import Arrays
from latentzoo.models.priors import positive


def comparable(params: xr.Dataset, variables: Any, hyperparameters: Any) -> dict[str, Any]:
    """Return a fit's topics, and its hyperparameters that this model samples in the same sense."""
    shared = (name for name in hyperparameters if name in params)
    names = [name for name in shared if params[name].dims == variables.get(name)]
    return {name: params[name] for name in ("topic_word", *names)}


def check(model: Any, corpus: Corpus, init: Mapping[str, Any]) -> Arrays:
    """Return starting values as arrays, with `topic_word` in the corpus's vocabulary."""
    checked = {}
    for name, value in init.items():
        if name == "topic_word":
            checked[name] = _topics(corpus, value)
            model.check_start_size(len(checked[name]))
        elif name == "num_topics":
            checked[name] = np.array(whole_number(name, value))
            model.check_start_size(value)
        else:
            checked[name] = positive(name, value)
            if np.shape(value) not in ((), (model.most_topics,) * len(model.variables[name])):
                raise ValueError(f"init's {name} cannot have the shape {np.shape(value)}")
    return checked


def _topics(corpus: Corpus, given: Any) -> np.ndarray:
    if isinstance(given, xr.DataArray) and set(given.dims) == {"topic", "word"}:
        given = given.transpose("topic", "word").to_pandas()
    table, size = np.asarray(given), len(corpus.vocabulary)
    if (
        table.ndim != 2
        or table.dtype.kind not in "iuf"
        or not ((table >= 0) & (table < np.inf)).all()
    ):
        raise ValueError("init's topic_word must be a topics-by-words table of probabilities")
    if isinstance(given, pd.DataFrame):
        table = given.reindex(columns=corpus.vocabulary, fill_value=0).to_numpy()
    if table.shape[1] != size:
        raise ValueError(f"init's topic_word has {table.shape[1]:,} words, but the corpus {size:,}")
    if not table.any(axis=1).all():
        raise ValueError("a topic in init gives no probability to any word of the corpus")
    table = np.where(table.any(axis=0), table / table.sum(axis=1, keepdims=True), 1 / size)
    return table / table.sum(axis=1, keepdims=True)
