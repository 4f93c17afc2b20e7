"""A parameter as a long table."""

from typing import Any

import numpy as np
import pandas as pd

from latentzoo.data.checks import check_choice, check_probability
from latentzoo.inference.limits import refuse_beyond_memory


def long_table(fit: Any, name: str, prob: float | None) -> pd.DataFrame:
    """Return a column for each of a parameter's dimensions, its value and perhaps an interval."""
    check_choice("name", name, list(map(str, fit.params)))
    value = fit.params[name]
    refuse_beyond_memory(8 * value.size * (2 * value.ndim + 3), f"a long table of {name}")
    places = np.indices(value.shape, np.int32).reshape(value.ndim, value.size)
    columns = {dim: value.get_index(dim)[at] for dim, at in zip(value.dims, places, strict=True)}
    columns[name] = value.values.ravel()
    if prob is not None:
        check_probability("prob", prob)
        ends = np.full((2, value.size), np.nan)
        if name in fit.model.variables and fit.draws.count > 1:
            draws = fit.interval_draws(name, value.size).values
            ends = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=(0, 1)).reshape(2, -1)
        columns["lower"], columns["upper"] = ends
    return pd.DataFrame(columns)
