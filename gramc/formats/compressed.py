"""Decompressing input, and the signs of a cut file that decompressors let pass."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

from xopen import xopen

_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
_LONGEST_MAGIC = 6
# The SAM specification, section 4.1: a gzip member whose header gives its size, less one.
_BGZF_BLOCK = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00(..)", re.DOTALL)
_LARGEST_BGZF_BLOCK = 1 << 16


class _Tapped(io.RawIOBase):
    """A stream that remembers its end. It has no name, so xopen goes by its content."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.tail = stream, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(len(buffer))
        buffer[: len(data)] = data
        self.tail = (self.tail + data[-_LARGEST_BGZF_BLOCK:])[-_LARGEST_BGZF_BLOCK:]
        return len(data)


@contextmanager
def decompressed(stream: BinaryIO, name: str) -> Iterator[BinaryIO]:
    """Open a stream that will be read to its end. EOFError means that it is cut short."""
    tapped = _Tapped(stream)
    buffered = io.BufferedReader(tapped)
    if name.endswith(_SUFFIXES) and len(buffered.peek(_LONGEST_MAGIC)) < _LONGEST_MAGIC:
        raise EOFError
    with xopen(cast(BinaryIO, buffered), "rb", threads=0) as plain:
        yield plain
        # bz2 and lzma stop without a word at a later stream that they cannot read.
        if plain is not buffered and stream.read(1):
            raise ValueError("part of it cannot be read")
    if _lacks_last_block(tapped.tail):
        raise EOFError


def _lacks_last_block(tail: bytes) -> bool:
    """bgzip writes whole gzip members, so only its empty last one shows that it finished."""
    return any(tail[-4:]) and any(
        block.start() + int.from_bytes(block[1], "little") + 1 == len(tail)
        for block in _BGZF_BLOCK.finditer(tail)
    )
