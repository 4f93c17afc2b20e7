"""The bytes, text and lines of a plain or compressed file, within a limit on its size."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_BYTES = 2**32  # after decompression
MAX_LINE = 2**28  # characters

PathLike = str | os.PathLike[str]

_CHUNK = 2**17
_UNMEASURED = 2**23  # bytes that a compressed file may give before its whole size is checked
DAMAGE = (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, RuntimeError)


@contextmanager
def _open_zip(file: Any) -> Iterator[Any]:
    with zipfile.ZipFile(file) as archive:
        names = [m.filename for m in archive.infolist() if not m.is_dir()]
        if len(names := [name for name in names if is_visible(Path(name))]) != 1:
            raise ValueError(f"{file.name} holds {len(names)} files, not one; unpack it first")
        with archive.open(names[0]) as member:
            yield member


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def existing(path: PathLike) -> Path:
    """Return a path with ``~`` spelt out. A missing file is reported as such, whatever its name."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"expected the path of a file, not a {type(path).__name__}")
    path = Path(path).expanduser()
    path.stat()
    return path


def is_visible(name: Path) -> bool:
    """Tell whether no part of a relative path is hidden."""
    return not any(part.startswith(".") for part in name.parts)


def uncompressed(path: Path) -> Path:
    """Return the name without any extension for compression."""
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def extension(path: Path) -> str:
    """Return, in lower case, the extension that stands before any for compression."""
    return uncompressed(path).suffix.lower()


def check_bytes(path: Path, size: int) -> None:
    """Refuse a file that unpacks to more than the limit."""
    if size > MAX_BYTES:
        raise ValueError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes")


def _unpacked(path: Path) -> Iterator[bytes]:
    with path.open("rb") as packed:
        try:
            with _OPENERS[path.suffix.lower()](packed) as file:
                yield from iter(lambda: file.read(_CHUNK), b"")
        except DAMAGE as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from error


def chunks(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes. A large compressed file is measured first, with nothing kept."""
    if uncompressed(path) == path:
        with path.open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK), b"")
        return
    for number, chunk in enumerate(_unpacked(path)):
        if number == _UNMEASURED // _CHUNK:
            size = 0
            for piece in _unpacked(path):
                check_bytes(path, size := size + len(piece))
        yield chunk


def seekable(path: Path) -> io.BufferedIOBase:
    """Open a binary file in which a library can move about."""
    if uncompressed(path) == path:
        return path.open("rb")
    file = io.BytesIO()
    file.writelines(chunks(path))
    file.seek(0)
    return file


def pieces(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield a file's text in pieces, each with the number of the line that it starts on."""
    try:
        "a".encode(encoding)
    except LookupError as error:
        raise ValueError(f"unknown encoding {encoding!r}") from error
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    line, is_first, source = 1, True, chunks(path)
    while True:
        chunk = next(source, b"")
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += bytes(error.object[: error.start]).count(b"\n")
            raise ValueError(
                f"{path}, line {line}: not {encoding.removesuffix('-sig')} text; "
                "set encoding, such as to 'cp1252' or 'utf-16'"
            ) from error
        if (at := text.find("\0")) >= 0:
            line += text.count("\n", 0, at)
            raise ValueError(
                f"{path}, line {line}: text cannot hold a NUL character; for UTF-16, set encoding"
            )
        if text:
            yield line, text.removeprefix("\ufeff") if is_first else text
            line, is_first = line + text.count("\n"), False
        if not chunk:
            return


def blocks(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield runs of whole lines, each with the number of its first. Every line ends in ``\\n``."""
    held: list[str] = []
    size = first = 0
    for line, text in pieces(path, encoding):
        first = first if held else line
        if cut := text.rfind("\n") + 1:
            yield first, "".join([*held, text[:cut]])
            held, size, first = [], 0, line + text.count("\n")
        if cut < len(text):
            held.append(text[cut:])
        if (size := size + len(text) - cut) > MAX_LINE:
            raise ValueError(f"{path}, line {first}: over the limit of {MAX_LINE:,} characters")
    if held:
        yield first, "".join([*held, "\n"])


def lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield a file's lines, without their ends."""
    for _, block in blocks(path, encoding):
        yield from block.split("\n")[:-1]


def filled_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, with their numbers."""
    return (item for item in enumerate(lines(path, encoding), 1) if item[1].strip())
