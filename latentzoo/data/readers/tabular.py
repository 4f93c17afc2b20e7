"""Open a file of rows and columns, whatever its format."""

from pathlib import Path

from latentzoo.data.readers import files, parquet
from latentzoo.data.readers.delimited import open_csv
from latentzoo.data.readers.excel import open_excel
from latentzoo.data.readers.grids import Grid

FORMATS = ("csv", "tsv", "excel", "parquet")
EXTENSIONS = {
    ".csv": "csv",
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], "excel"),
    **dict.fromkeys(parquet.EXTENSIONS, "parquet"),
}
_UTF_8 = ("utf-8-sig", "utf-8", "utf8")


def format_of(path: Path) -> str | None:
    """Return the format that a file's extension shows, or "parquet" for a folder of its parts."""
    if path.is_dir():
        return "parquet" if parquet.parts_of(path) else None
    return EXTENSIONS.get(files.extension(path))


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
    if format in ("excel", "parquet") and encoding.lower() not in _UTF_8:
        raise ValueError(f"encoding applies only to text files, and {path} is read as {format}")
    if format == "excel":
        return open_excel(path, sheet, column, header=header)
    if sheet is not None:
        raise ValueError(f"sheet applies only to Excel files, and {path} is read as {format}")
    if format == "parquet":
        if not header:
            raise ValueError(f"header cannot be false for {path}: Parquet names its columns")
        return parquet.ParquetGrid(path)
    marks = "\t,;|" if format == "tsv" else ",;\t|"
    return open_csv(path, encoding, column, marks, header=header, short_cells=short_cells)
