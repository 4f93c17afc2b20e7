"""The options that say how to read a file."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from latentzoo.cli.common import Columns, Encoding, given, option

CorpusPath = Annotated[
    Path, typer.Argument(help="A folder of text files, or a file of texts or of word counts.")
]
Format = Annotated[
    str | None,
    option(
        "If the extension does not tell. Tables: csv, tsv, excel, parquet. Texts: folder, lines, "
        "json, jsonl, mallet. Counts: ldac, uci, mm, svmlight. Sequences: lines, fasta. Tags: "
        "conllu, columns.",
        "Reading",
    ),
]
Header = Annotated[bool, option("Without a header, columns are 1, 2 and so on.", "Reading")]
Sheet = Annotated[str | None, option("The sheet of an Excel workbook.", "Reading")]


def table_options(
    format: Format = None,
    header: Header = True,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8-sig",
) -> dict[str, Any]:
    """Return the options that every reader of tables takes."""
    return dict(locals())


def reading_options(
    format: Format = None,
    text_column: Annotated[
        str | None, option("The column or key that holds the text: by default, text.", "Reading")
    ] = None,
    id_column: Annotated[
        str | None, option("The column or key that labels documents.", "Reading")
    ] = None,
    keep_column: Annotated[
        list[str] | None,
        option(
            'A column to keep with the fit; repeat it for several, or give "" for none. By '
            "default, all but free text.",
            "Reading",
        ),
    ] = None,
    header: Header = True,
    sheet: Sheet = None,
    vocabulary: Annotated[
        Path | None, option("The word list of a file of counts.", "Reading")
    ] = None,
    zero_based: Annotated[
        bool | None,
        typer.Option(
            "--zero-based/--one-based",
            help="Where SVMlight's words count from, if the file does not show it.",
            rich_help_panel="Reading",
        ),
    ] = None,
    weights: Annotated[
        bool, option("For LSA, accept numbers that are not counts.", "Reading")
    ] = False,
    encoding: Encoding = "utf-8-sig",
) -> dict[str, Any]:
    """Return the options of `read_corpus` that say how to read a file."""
    return table_options(format, header, sheet, encoding) | {
        "text_column": text_column,
        "id_column": id_column,
        "keep_columns": list(filter(None, keep_column)) if keep_column else None,
        "vocabulary": vocabulary,
        **given(zero_based=zero_based, weights=weights or None),
    }


def column_options(
    format: Format = None,
    column: Columns = None,
    sequence_column: Annotated[
        str | None, option("The column that tells sequences apart.", "Reading")
    ] = None,
    time_column: Annotated[
        str | None, option("The column to sort each sequence by.", "Reading")
    ] = None,
    time_format: Annotated[
        str | None, option("Such as %d/%m/%Y, if the dates do not show it.", "Reading")
    ] = None,
    time_step: Annotated[
        str | None,
        option("The time between steps, such as 1, D or 2h; or row, for a step a row.", "Reading"),
    ] = None,
    header: Header = True,
    sheet: Sheet = None,
    separator: Annotated[
        str | None, option('What parts the steps of a line; "" for characters.', "Reading")
    ] = None,
    encoding: Encoding = "utf-8-sig",
) -> dict[str, Any]:
    """Return the options of `read_sequences`."""
    return table_options(format, header, sheet, encoding) | {
        "columns": column,
        **given(sequence_column=sequence_column, time_column=time_column),
        **given(time_format=time_format, time_step=time_step, separator=separator),
    }


def table_part(options: dict[str, Any]) -> dict[str, Any]:
    """Return those of a reader's options that `table_options` gives."""
    return {name: options[name] for name in table_options()}


def refuse_unused(options: dict[str, Any], used: Collection[str], reader: str) -> None:
    """Refuse any option that is set, but is not among those `used` in reading for a `reader`."""
    defaults = reading_options() | column_options()
    for name, value in options.items():
        if name not in used and value != defaults.get(name):
            flag = name.replace("_", "-").replace("columns", "column")
            raise ValueError(f"--{flag} does not apply to {reader}")


def read_documents(data: Any, path: Path, options: dict[str, Any]) -> Any:
    """Read new documents for a fit of the corpus `data`, whatever its language."""
    from latentzoo.data.readers import corpora, counts, files

    format = corpora.corpus_format(files.existing(path), options["format"])
    if getattr(data, "preparation", None) and format not in counts.FORMATS:
        # The fit prepares the texts again in its own way, so the cheapest way will do here.
        options = options | {"tokenizer": str.split}
    return corpora.read_corpus(path, **options)


def read_like(data: Any, path: Path, options: dict[str, Any]) -> Any:
    """Read new sequences or rows. A table's columns and their roles default to those of `data`."""
    from latentzoo.data import Table, read_sequences, read_table
    from latentzoo.data.readers import series, tabular

    columns = options["columns"] or data.features
    if isinstance(data, Table):
        refuse_unused(options, [*table_options(), "columns"], "a mixture")
        return read_table(path, columns, **table_part(options))
    format = series.sequence_format(path, options["format"], has_columns=columns is not None)
    if format in tabular.FORMATS and "separator" not in options:
        own = data.roles if data.features else (None, None)
        roles = zip(("sequence_column", "time_column"), own, strict=True)
        options = options | {role: options.get(role, name) or None for role, name in roles}
        options["columns"] = columns
    new = read_sequences(path, **options)
    return new if "time_step" in options else new.on_grid_of(data)
