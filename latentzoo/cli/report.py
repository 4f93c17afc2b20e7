"""The command that writes a fit's report."""

from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import option, with_options
from latentzoo.cli.output import Overwrite, check_result, note
from latentzoo.cli.reading import read_documents, reading_options


@with_options(reading=reading_options)
def report(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A saved fit.")],
    out: Annotated[Path, option("Where to write the page.")],
    corpus: Annotated[Path | None, option("The fitted corpus, to quote from.")] = None,
    excerpts: Annotated[bool, option("Show typical documents, or the observations.")] = True,
    title: Annotated[str | None, option("The page's heading.")] = None,
    overwrite: Overwrite = False,
    *,
    reading: Any,
) -> None:
    """Write one HTML page about a saved fit, which works offline."""
    check_result(out, overwrite, context)
    fit = lz.load(file)
    documents = (
        read_documents(fit.outline, corpus, reading) if corpus is not None and excerpts else None
    )
    fit.report(documents, excerpts=excerpts, title=title).save(out, overwrite=overwrite)
    note(f"wrote {out}")
    if excerpts and corpus is None and fit.has_data and hasattr(fit, "topics"):
        note("a saved fit holds no raw text; to quote the documents, add --corpus PATH")
