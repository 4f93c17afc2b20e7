"""The options that say how text becomes words."""

from pathlib import Path
from typing import Annotated, Any

from latentzoo.cli.common import given, option


def word_options(
    language: Annotated[
        str | None, option("A code such as de, ko, zh or ja, or none; en by default.", "Words")
    ] = None,
    stemmer: Annotated[str | None, option("snowball, or for English porter.", "Words")] = None,
    stop_words: Annotated[Path | None, option("A file to replace the stop list.", "Words")] = None,
    extra_stop_words: Annotated[
        Path | None, option("A file to add to the stop list.", "Words")
    ] = None,
    phrases: Annotated[
        Path | None, option("A file of phrases to keep whole, one a line.", "Words")
    ] = None,
    min_length: Annotated[int | None, option("Drop words of fewer characters.", "Words")] = None,
    min_df: Annotated[int | None, option("Drop words in fewer documents.", "Words")] = None,
    max_df: Annotated[float | None, option("Drop words in a larger share.", "Words")] = None,
    max_words: Annotated[int | None, option("Keep only the commonest words.", "Words")] = None,
) -> dict[str, Any]:
    """Return the options of `read_corpus` that say how text becomes words."""
    return given(
        language=language,
        stemmer=stemmer,
        stop_words=stop_words and _read(stop_words).split(),
        extra_stop_words=extra_stop_words and _read(extra_stop_words).split(),
        phrases=phrases and _read(phrases).splitlines(),
        min_length=min_length,
        min_df=min_df,
        max_df=max_df,
        max_words=max_words,
    )


def _read(path: Path) -> str:
    try:
        return path.expanduser().read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save word lists as UTF-8") from None
