"""The options that say how text becomes words."""

from pathlib import Path
from typing import Annotated, Any

from latentzoo.cli.common import given, option


def word_options(
    language: Annotated[str | None, option("en, the default.", "Words")] = None,
    stemmer: Annotated[str | None, option("porter or snowball.", "Words")] = None,
    stop_words: Annotated[Path | None, option("A file to replace the stop list.", "Words")] = None,
    min_df: Annotated[int | None, option("Drop words in fewer documents.", "Words")] = None,
    max_df: Annotated[float | None, option("Drop words in a larger share.", "Words")] = None,
    max_words: Annotated[int | None, option("Keep only the commonest words.", "Words")] = None,
) -> dict[str, Any]:
    """Return the options of `read_corpus` that say how text becomes words."""
    listed = stop_words and stop_words.read_text("utf-8-sig").split()
    pruning = given(min_df=min_df, max_df=max_df, max_words=max_words)
    return given(language=language, stemmer=stemmer, stop_words=listed) | pruning
