"""Parquet files and folders of parts, read by pyarrow a batch at a time. Cells keep their types."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from latentzoo.data.extras import import_extra
from latentzoo.data.readers import files
from latentzoo.data.readers.grids import Batch, Grid
from latentzoo.data.tables import frames

EXTENSIONS = (".parquet", ".pq")

_BATCH = 1024
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parts_of(folder: Path) -> list[Path]:
    """Return a folder's Parquet files, with part 9 before part 10 and without Spark's markers."""

    def place(name: Path) -> list[Any]:
        pieces = re.split(r"([0-9]+)", name.as_posix())
        return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]

    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [
        folder / name
        for name in sorted(names, key=place)
        if files.extension(name) in EXTENSIONS
        and not any(part.startswith((".", "_")) for part in name.parts)
    ]


class ParquetGrid(Grid):
    """A Parquet file, or a folder of them. Row labels that have no name are no column of it.

    Some columns are not among a file's own: a pandas index of consecutive integers, of which it
    holds only the ends, and those that subfolders such as ``year=2020`` stand for.
    """

    def __init__(self, path: Path) -> None:
        self._parts = parts_of(path) if path.is_dir() else [path]
        if not self._parts:
            raise ValueError(f"{path} holds no Parquet files")
        self.path = path
        with self._open(self._parts[0]) as file:
            schema = file.schema_arrow
            fields = [f for f in schema if not f.name.startswith("__index_level_")]
            self._names = [*(field.name for field in fields), *self._implied(self._parts[0], file)]
            self._bulky = {f.name for f in fields if f.type.num_fields or "binary" in str(f.type)}
            levels = _index_levels(schema)
        labels = [name for name in levels if name in self._names]
        super().__init__(path, self._names, self._batches, unit="row", labels=labels)

    @contextmanager
    def _open(self, part: Path) -> Iterator[Any]:
        self._arrow, parquet = (
            import_extra(module, extra="parquet", purpose="reading Parquet")
            for module in ("pyarrow", "pyarrow.parquet")
        )
        with files.seekable(part) as file:
            try:
                yield parquet.ParquetFile(file)
            except (self._arrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
                cause = " ".join(str(error).split())
                raise ValueError(f"{part} cannot be read as Parquet: {cause}") from error

    def _implied(self, part: Path, file: Any) -> dict[str, Any]:
        """Return the columns that a part does not store, each as a range or as its one value."""
        pairs = (name.partition("=") for name in part.relative_to(self.path).parent.parts)
        implied: dict[str, Any] = {
            unquote(name): None if value == _NO_PARTITION else unquote(value)
            for name, mark, value in pairs
            if mark
        }
        for name, labels in _index_levels(file.schema_arrow).items():
            # The lengths differ if rows have been dropped since.
            if isinstance(name, str) and labels and len(labels) == file.metadata.num_rows:
                implied[name] = labels
        return {name: x for name, x in implied.items() if name not in file.schema_arrow.names}

    def narrow(self, names: Sequence[str], and_plain: bool) -> None:
        """Read only these columns, and with `and_plain` all others but lists, records and bytes."""
        kept = [
            (name, own)
            for name, own in zip(self.header, self._names, strict=True)
            if name in names or (and_plain and own not in self._bulky)
        ]
        self.header, self._names = map(list, zip(*kept, strict=True))

    def _check_parts(self, names: list[str]) -> None:
        """Check the sizes that the parts declare, and then those that repeated values grow to."""
        declared = size = 0
        for part in self._parts:
            with self._open(part) as file:
                about, kinds = file.metadata, file.schema_arrow
                if absent := set(names) - {*kinds.names, *self._implied(part, file)}:
                    raise ValueError(f"{part} lacks the column {min(absent)!r} of the other parts")
                groups = map(about.row_group, range(about.num_row_groups))
                files.check_bytes(
                    self.path, declared := declared + sum(one.total_byte_size for one in groups)
                )
                files.check_bytes(self.path, size := size + 8 * about.num_rows * len(names))
                varying = [f.name for f in kinds if f.name in names and _is_varying(f.type)]
                for batch in file.iter_batches(_BATCH, columns=varying) if varying else ():
                    files.check_bytes(self.path, size := size + batch.nbytes)

    def _batches(self, _: int) -> Iterator[Batch]:
        self._check_parts(self._names)
        first = 1
        for part in self._parts:
            with self._open(part) as file:
                implied, start = self._implied(part, file), 0
                stored = [name for name in self._names if name not in implied]
                for batch in file.iter_batches(_BATCH, columns=stored):
                    span = slice(start, start := start + len(batch))
                    columns = [
                        _cells(implied[name], span) if name in implied else batch[name].to_pylist()
                        for name in self._names
                    ]
                    yield range(first, first := first + len(batch)), columns

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these columns, indexed by the rows' numbers."""
        names = list(dict.fromkeys(names))
        own = [self._names[self.header.index(name)] for name in names]
        self._check_parts(own)
        pieces = []
        for part in self._parts:
            with self._open(part) as file:
                implied = self._implied(part, file)
                table = file.read([name for name in own if name not in implied])
                for field in table.schema:
                    if field.type.num_fields:
                        raise ValueError(
                            f"{part}: the column {field.name!r} holds a {field.type} in each row, "
                            "not one number or symbol"
                        )
                piece = frames.to_pandas(table.replace_schema_metadata())
                if implied:
                    piece = piece.reindex(range(file.metadata.num_rows)).assign(**implied)
                pieces.append(piece[own])
        frame = pd.concat(pieces) if pieces[1:] else pieces[0]
        return frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _index_levels(schema: Any) -> dict[Any, range | None]:
    """Return the name of each level of a pandas index, with its labels if they are not stored."""
    levels: dict[Any, range | None] = {}
    try:
        for level in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(level, dict):
                name = tuple(level["name"]) if isinstance(level["name"], list) else level["name"]
                levels[name] = range(level["start"], level["stop"], level["step"])
            else:
                levels[level] = None
    except (ValueError, KeyError, TypeError) as error:
        raise OSError("what it says of its pandas index is damaged") from error
    return levels


def _cells(implied: Any, span: slice) -> Sequence[Any]:
    return implied[span] if isinstance(implied, range) else [implied] * (span.stop - span.start)


def _is_varying(kind: Any) -> bool:
    """Tell whether values of an Arrow type can take more than eight bytes."""
    try:
        return bool(kind.bit_width > 64)
    except ValueError:
        return True
