"""The command that writes a fit's report."""

from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import option, with_options
from latentzoo.cli.reading import reading_options


@with_options(reading=reading_options)
def report(
    file: Annotated[Path, typer.Argument(help="A saved fit.")],
    out: Annotated[Path, option("Where to write the page.")],
    corpus: Annotated[Path | None, option("The fitted corpus, to quote from.")] = None,
    excerpts: Annotated[bool, option("Show typical documents, or the observations.")] = True,
    title: Annotated[str | None, option("The page's heading.")] = None,
    overwrite: Annotated[bool, option("Replace --out if it exists.")] = False,
    *,
    reading: Any,
) -> None:
    """Write one HTML page about a saved fit, which works offline."""
    from latentzoo.data.outputs import check_writable
    from latentzoo.inference.storage import stamp_of

    if out.is_file() and (stamp_of(out) or (corpus is not None and out.samefile(corpus))):
        raise ValueError(f"--out would overwrite {out}, which is the corpus or a saved fit")
    check_writable(out, overwrite=overwrite)
    fit = lz.load(file)
    documents = lz.read_corpus(corpus, **reading) if corpus is not None and excerpts else None
    fit.report(documents, excerpts=excerpts, title=title).save(out, overwrite=overwrite)
    print(f"Wrote {out}")
    if excerpts and corpus is None and hasattr(fit, "topics"):
        print("A saved fit holds no raw text. To quote the documents, add --corpus PATH.")
