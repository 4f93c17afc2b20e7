"""Parquet files, read by pyarrow a batch at a time. Their cells keep their types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from latentzoo.data.extras import import_extra
from latentzoo.data.readers import files
from latentzoo.data.readers.grids import Batch, Grid

_BATCH = 1024


class ParquetGrid(Grid):
    """A Parquet file. Row labels that pandas saved without a name are no column of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
            self._names = [field.name for field in fields]
            self._bulky = {f.name for f in fields if f.type.num_fields or "binary" in str(f.type)}
        super().__init__(path, self._names, self._batches, unit="row")

    @contextmanager
    def _open(self) -> Iterator[Any]:
        arrow, parquet = (
            import_extra(module, extra="parquet", purpose="reading Parquet")
            for module in ("pyarrow", "pyarrow.parquet")
        )
        with files.seekable(self.path) as file:
            try:
                yield parquet.ParquetFile(file)
            except (arrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
                cause = " ".join(str(error).split())
                raise ValueError(f"{self.path} cannot be read as Parquet: {cause}") from error

    def narrow(self, names: Sequence[str], and_plain: bool) -> None:
        """Read only these columns, and with `and_plain` all others but lists, records and bytes."""
        kept = [
            (name, own)
            for name, own in zip(self.header, self._names, strict=True)
            if name in names or (and_plain and own not in self._bulky)
        ]
        self.header, self._names = map(list, zip(*kept, strict=True))

    def _check_size(self, file: Any, names: list[str]) -> None:
        """Check the sizes that the file declares, and then those that repeated values grow to."""
        about = file.metadata
        groups = map(about.row_group, range(about.num_row_groups))
        files.check_bytes(self.path, sum(group.total_byte_size for group in groups))
        files.check_bytes(self.path, size := 8 * about.num_rows * len(names))
        kinds = file.schema_arrow
        varying = [f.name for f in kinds if f.name in names and _is_varying(f.type)]
        for batch in file.iter_batches(_BATCH, columns=varying) if varying else ():
            files.check_bytes(self.path, size := size + batch.nbytes)

    def _batches(self, _: int) -> Iterator[Batch]:
        with self._open() as file:
            self._check_size(file, self._names)
            first = 1
            for batch in file.iter_batches(_BATCH, columns=self._names):
                columns = [column.to_pylist() for column in batch.columns]
                yield range(first, first + len(batch)), columns
                first += len(batch)

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these columns, indexed by the rows' numbers."""
        names = list(dict.fromkeys(names))
        own = [self._names[self.header.index(name)] for name in names]
        with self._open() as file:
            self._check_size(file, own)
            table = file.read(own).select(own)
            for field in table.schema:
                if field.type.num_fields:
                    raise ValueError(
                        f"{self.path}: the column {field.name!r} holds a {field.type} in each row, "
                        "not one number or symbol"
                    )
            frame = table.replace_schema_metadata().to_pandas(date_as_object=False)
        return frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _is_varying(kind: Any) -> bool:
    """Tell whether values of an Arrow type can take more than eight bytes."""
    try:
        return bool(kind.bit_width > 64)
    except ValueError:
        return True
