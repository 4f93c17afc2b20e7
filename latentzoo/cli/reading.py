"""The options that say how to read a corpus."""

from pathlib import Path
from typing import Annotated, Any

import typer

from latentzoo.cli.common import Encoding, option

CorpusPath = Annotated[
    Path, typer.Argument(help="A folder of text files, or a lines, CSV, JSON Lines or LDA-C file.")
]
Format = Annotated[
    str | None, option("folder, lines, csv, jsonl or ldac; for tags, conllu or columns.", "Reading")
]


def reading_options(
    format: Format = None,
    text_column: Annotated[
        str, option("The column or key that holds the text.", "Reading")
    ] = "text",
    id_column: Annotated[
        str | None, option("The column or key that labels documents.", "Reading")
    ] = None,
    vocabulary: Annotated[Path | None, option("The word list of an LDA-C file.", "Reading")] = None,
    encoding: Encoding = "utf-8-sig",
) -> dict[str, Any]:
    """Return the options of `read_corpus` that say how to read a file."""
    return dict(locals())
