"""The last line of a saved fit, which holds the CRC-32 of every byte before it.

HDF5 checks neither text nor small arrays, and ignores whatever follows its own data.
"""

import io
import zlib
from typing import BinaryIO

_MARK = b"\nlatentzoo crc32 "
_LINE_BYTES = len(_MARK) + 9
_BLOCK_BYTES = 2**20


def _line(file: BinaryIO, size: int) -> bytes:
    """Return the line that belongs after a file's first `size` bytes, and stop reading there."""
    file.seek(0)
    checksum = 0
    for start in range(0, size, _BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, size - start)), checksum)
    return b"%s%08x\n" % (_MARK, checksum)


def append_checksum(file: BinaryIO) -> None:
    """End a file, which must be open for reading too, with its checksum."""
    file.write(_line(file, file.seek(0, io.SEEK_END)))


def verify_checksum(file: BinaryIO) -> bool:
    """Tell whether a file has a checksum, and rewind it. A wrong checksum is a ValueError."""
    size = file.seek(max(0, file.seek(0, io.SEEK_END) - _LINE_BYTES))
    stored = file.read()
    is_present = stored.startswith(_MARK)
    if is_present and stored != _line(file, size):
        raise ValueError("the file does not match its checksum")
    file.seek(0)
    return is_present
