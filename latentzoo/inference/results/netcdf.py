"""Stream groups of arrays into an open file as netCDF, and fail cleanly if the disk does.

HDF5 does not recover from an exception in a write: it can take the whole process down.
"""

import io
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import numpy as np
import xarray as xr

from latentzoo.data.cluster import locally

_COMPRESSED = {"zlib": True, "complevel": 1, "shuffle": False}
_SAMPLE = 4096  # numbers


class _Unfailing(io.RawIOBase):
    """A file that carries on in memory after a write fails, and keeps the `error`."""

    def __init__(self, file: Any) -> None:
        self._file, self.error = file, None

    def _change(self, name: str, argument: Any) -> int:
        position = self._file.tell()
        try:
            return getattr(self._file, name)(argument)
        except OSError as error:
            self._file.seek(0)
            self._file, self.error = io.BytesIO(self._file.read()), error  # type: ignore[assignment]
            self._file.seek(position)
            return getattr(self._file, name)(argument)

    def write(self, data: Any) -> int:
        done, view = 0, memoryview(data).cast("B")
        while done < len(view):
            done += self._change("write", view[done:])
        return done

    def truncate(self, size: int | None = None) -> int:
        return self._change("truncate", size)

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(buffer)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)


def _encoding(values: np.ndarray) -> dict[str, Any]:
    """Compress only what shrinks by half: zlib is slowest on what it can do least for."""
    sample = values.flat[values.size // 2 : values.size // 2 + _SAMPLE].tobytes()
    shrinks = len(zlib.compress(sample, 1)) < len(sample) / 2
    return {"fletcher32": True} | (_COMPRESSED if shrinks else {})


def write_groups(groups: Mapping[str, xr.Dataset], file: BinaryIO) -> None:
    """Write datasets under their paths, with the large arrays checksummed."""
    encoding = {
        group: {name: _encoding(x.values) for name, x in dataset.data_vars.items() if x.size > 1024}
        for group, dataset in groups.items()
    }
    with (
        io.FileIO(file.fileno(), "r+", closefd=False) as unbuffered,
        ThreadPoolExecutor(1) as aside,
        locally(),
    ):
        tree, target = xr.DataTree.from_dict(groups), _Unfailing(unbuffered)
        # Ctrl-C is an exception too, and only the main thread gets it.
        aside.submit(tree.to_netcdf, target, engine="h5netcdf", encoding=encoding).result()
    if target.error:
        raise target.error
