"""Open a file of rows and columns, whatever its format."""

from pathlib import Path

from latentzoo.data.readers.delimited import open_csv
from latentzoo.data.readers.excel import open_excel
from latentzoo.data.readers.grids import Grid
from latentzoo.data.readers.parquet import ParquetGrid

FORMATS = ("csv", "tsv", "excel", "parquet")
EXTENSIONS = {
    ".csv": "csv",
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}


def open_grid(
    path: Path,
    format: str,
    column: str | None,
    *,
    encoding: str,
    sheet: str | None = None,
    header: bool = True,
    short_cells: bool = False,
) -> Grid:
    """Open a table whose header should name `column`."""
    if format == "excel":
        return open_excel(path, sheet, column, header=header)
    if sheet is not None:
        raise ValueError(f"sheet applies only to Excel files, and {path} is read as {format}")
    if format == "parquet":
        return ParquetGrid(path)
    marks = "\t,;|" if format == "tsv" else ",;\t|"
    return open_csv(path, encoding, column, marks, header=header, short_cells=short_cells)
