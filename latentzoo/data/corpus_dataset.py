"""A corpus's saved form, which holds everything but its raw texts and a user's tokeniser."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import labels
from latentzoo.data.text.preparation import Preparation

_DIMS = {"words": "token", "num_unknown": "doc", "weights": "token", "absent": "absent_word"}


def to_dataset(corpus: Any) -> xr.Dataset:
    """Return a corpus in a form that netCDF can hold."""
    arrays = {name: (dim, getattr(corpus, name)) for name, dim in _DIMS.items()}
    arrays = {name: entry for name, entry in arrays.items() if entry[1] is not None}
    return xr.Dataset(
        {**arrays, "lengths": ("doc", corpus.lengths), **labels.to_variables(corpus.metadata)},
        coords={
            "doc": pd.Index(corpus.ids or np.zeros(0, int)),
            "word": corpus.word_index,
        },
        attrs={
            "preparation": json.dumps(corpus.preparation and corpus.preparation.to_saved()),
            "num_columns": corpus.num_columns,
        },
    )


def fields(dataset: xr.Dataset) -> dict[str, Any]:
    """Return the fields of the corpus that `to_dataset` was given."""
    options = json.loads(dataset.attrs["preparation"])
    return {
        **{name: dataset[name].values for name in _DIMS if name in dataset},
        "offsets": np.concatenate([[0], np.cumsum(dataset["lengths"].values)]),
        "vocabulary": dataset["word"].values.tolist(),
        "ids": dataset["doc"].values.tolist(),
        "preparation": options and Preparation.from_saved(options),
        "num_columns": int(dataset.attrs["num_columns"]),
        "metadata": labels.from_variables(dataset),
    }
