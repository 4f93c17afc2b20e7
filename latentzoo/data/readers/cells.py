"""Give a file's column of text its type."""

import contextlib
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from latentzoo.data.tables import numerals


def tidy(cells: pd.Series, gaps: Sequence[str] = ("",)) -> pd.Series:
    """Return texts without outer spaces, with accents composed, and with None for the gaps."""
    texts = cells.tolist()
    with contextlib.suppress(TypeError):  # a gap that is not text
        is_plain = all(map(str.isascii, texts)) and list(map(str.strip, texts)) == texts
        if is_plain and cells.dtype == object and not any(gap in texts for gap in gaps):
            return cells
    # A dict is several times as fast as pandas' table for date strings.
    clean = {text: normalize("NFC", text.strip()) for text in set(texts) if isinstance(text, str)}
    clean = {text: tidied for text, tidied in clean.items() if tidied not in gaps}
    values = np.fromiter(map(clean.get, texts), object, len(texts))
    return pd.Series(values, cells.index, object, cells.name)


def typed(cells: pd.Series, decimal: str, where: numerals.Where, **options: Any) -> pd.Series:
    """Return a column as numbers if `numerals.to_numbers` can, and otherwise as tidy text."""
    numbers = numerals.to_numbers(cells, decimal, where, **options)
    return tidy(cells, numerals.GAPS) if numbers is None else numbers
