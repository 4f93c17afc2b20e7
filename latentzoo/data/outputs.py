"""Write a file whole or not at all, and never over another unless told to."""

import glob
import os
import secrets
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


def _taken(path: PathLike) -> FileExistsError:
    return FileExistsError(f"{path} exists; choose another name, or replace it with overwrite=True")


def check_writable(path: PathLike, *, overwrite: bool = False) -> Path:
    """Return where a file at `path` would go, or raise an OSError that says why it cannot."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"expected a file name, not {path!r}")
    target = Path(path).expanduser().resolve()
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise IsADirectoryError(f"{path} is a folder; give a file name")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not an ordinary file")
    if target.exists() and not overwrite:
        raise _taken(path)
    try:
        with _partial(target):
            return target
    except OSError as error:
        raise type(error)(f"cannot write in {target.parent}: {error.strerror}") from None


def _lock(file: BinaryIO) -> None:
    """Mark a file as in use until it is closed or the process dies. Windows does so itself."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def _partial(target: Path) -> Iterator[BinaryIO]:
    """Open a hidden file beside the target, having removed any that a killed writer left."""
    stem = f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}."  # names have a limit
    for stale in target.parent.glob(f"{glob.escape(stem)}{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            with stale.open("r+b") as file:
                _lock(file)
            stale.unlink()
    partial = target.with_name(f"{stem}{secrets.token_hex(4)}.partial")
    try:
        with partial.open("x+b") as file:
            with suppress(OSError):  # some network drives have no locks
                _lock(file)
            yield file
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: PathLike, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file, which takes the name `path` once it is whole and on the disk.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with writing(path := Path(folder, "note.txt")) as file:
    ...         file.write(b"half"), path.exists()
    ...     path.read_text()
    (4, False)
    'half'
    """
    target = check_writable(path, overwrite=overwrite)
    with _partial(target) as file:
        partial = Path(file.name)
        with suppress(OSError):  # a private file stays private
            partial.chmod(target.stat().st_mode | 0o600)
        yield file
        file.flush()
        os.fsync(file.fileno())
        if sys.platform == "win32":  # which cannot rename an open file
            file.close()
        if overwrite:
            partial.replace(target)
        else:
            _name_if_free(partial, target)
    with suppress(OSError):  # not every system can flush a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _name_if_free(partial: Path, target: Path) -> None:
    try:
        target.hardlink_to(partial)  # unlike a rename, this fails if the name has been taken
    except OSError:  # as it also does on a drive that has no links
        if target.exists():
            raise _taken(target) from None
        partial.rename(target)
