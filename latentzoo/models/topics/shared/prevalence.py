"""Group documents by a column of their metadata, and average their topics' shares in each group."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Corpus
from latentzoo.data.checks import whole_number
from latentzoo.data.labels import typed_column
from latentzoo.data.tables.frames import to_pandas

_MOST_DISTINCT, _BINS = 40, 30


def _column(corpus: Corpus, by: Any) -> pd.Series:
    """Return a value for each document, in order."""
    if not pd.api.types.is_list_like(by):
        if by not in corpus.metadata.columns:
            raise ValueError(
                f"the corpus's metadata has no column {by!r}; name one of "
                f"{list(corpus.metadata.columns)}, or pass a value for each document"
            )
        return corpus.metadata[by]
    if isinstance(by, pd.Series):
        if not by.index.is_unique or not pd.Index(corpus.ids).isin(by.index).all():
            raise ValueError(
                f"a Series must have each document's id, such as {corpus.ids[0]!r}, once in its "
                "index; to take its values in turn, pass its .values"
            )
        return by.loc[corpus.ids]
    if np.shape(by) != (len(corpus),):
        raise ValueError(f"by needs a value for each of the {len(corpus):,} documents")
    return pd.Series(to_pandas(by))


def _typed(values: pd.Series) -> pd.Series:
    """Return dates, numbers or categories."""
    values = typed_column(values.infer_objects(), strict=True)
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if values.dtype.kind in "iufM":
        return values
    return values.astype("category").cat.remove_unused_categories()


def groups(corpus: Corpus, by: Any, bins: int | None) -> tuple[pd.Index, sparse.csr_array]:
    """Return the groups' labels, and the (group, doc) weights that average over each group."""
    values = _column(corpus, by)
    docs = np.flatnonzero(values.notna().to_numpy() & (corpus.lengths > 0))
    if not len(docs):
        raise ValueError("no document has both words and a value to be grouped by")
    values = _typed(values.iloc[docs])
    if isinstance(values.dtype, pd.CategoricalDtype):
        if bins is not None:
            raise ValueError("bins are for numbers and dates, not for categories")
        codes = values.cat.codes.to_numpy()
        labels = pd.CategoricalIndex(values.cat.categories, values.cat.categories)
    elif bins is None and values.nunique() <= _MOST_DISTINCT:
        codes, labels = pd.factorize(values, sort=True)
    else:
        cuts = pd.cut(values, _BINS if bins is None else whole_number("bins", bins), labels=False)
        codes = pd.factorize(cuts, sort=True)[0]
        labels = pd.Index(values.groupby(codes).mean())
    weights = 1 / np.bincount(codes)[codes], (codes, docs)
    name = "group" if values.name is None else values.name
    return labels.rename(name), sparse.csr_array(weights, (len(labels), len(corpus)))


def group_means(weights: Any, draws: Iterable[np.ndarray], num_topics: int) -> np.ndarray:
    """Average each draw of `doc_topic` over each group. An HDP's shares are of its live topics."""
    live = (draw[:, :num_topics] + 1e-300 for draw in draws)
    return np.array([weights @ (draw / draw.sum(axis=1, keepdims=True)) for draw in live])


def table(labels: pd.Index, weights: Any, estimate: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
    """Lay (group, topic) shares and their intervals out with a row for each topic and group."""
    topics, at = np.indices(estimate.shape[::-1]).reshape(2, -1)
    columns = {"topic": topics, "share": estimate[at, topics]}
    columns |= {"lower": ends[0, at, topics], "upper": ends[1, at, topics]}
    return pd.DataFrame({**columns, "num_docs": np.diff(weights.indptr)[at]}, labels[at])
