"""Tell a column of labels from one of free text, which must not be saved with a fit unasked."""

from typing import Any

import pandas as pd

from latentzoo.data.tables import times

# A label is at most this many words and UTF-8 bytes, or else is a category that many rows share.
_LABEL_WORDS, _LABEL_BYTES = 4, 60
_CATEGORY_BYTES, _CATEGORY_ROWS = 200, 10


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def is_long(value: Any) -> bool:
    """Tell whether one value is enough to show that its column holds no labels."""
    if isinstance(value, str):
        return len(value) > _CATEGORY_BYTES // 4 and _size(value) > _CATEGORY_BYTES
    return isinstance(value, list | dict | bytes)


def holds_labels(values: list[Any]) -> bool:
    """Tell whether any strings among values that are not long are short, much repeated or dates."""
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    distinct = set(texts)
    if len(distinct) * _CATEGORY_ROWS <= len(texts) or all(
        len(text.split()) <= _LABEL_WORDS and _size(text.strip()) <= _LABEL_BYTES
        for text in distinct
    ):
        return True
    try:  # a date with its time can have more words than a label
        return times.as_dates(pd.Series(list(distinct), dtype=object)) is not None
    except times.AmbiguousDates:
        return True


def without_free_text(table: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of numbers, dates and labels."""
    columns: Any = (
        [] if column.dtype.kind in "iufbmM" else column.tolist() for _, column in table.items()
    )
    return table.loc[:, [not any(map(is_long, x)) and holds_labels(x) for x in columns]]
