"""Decompressing input, and the signs of a cut file that decompressors let pass."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO, Literal, cast

SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
_LONGEST_MAGIC = 6
_PLAIN_STARTS = (b">", b"#", b"I", b"{")  # of FASTA, Stockholm, .cm and .gramc files
# The SAM specification, section 4.1: a gzip member whose header gives its size, less one.
_BGZF_BLOCK = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00(..)", re.DOTALL)
_LARGEST_BGZF_BLOCK = 1 << 16
_DECOMPRESSORS: dict[type, Callable[[], Any]] = {
    bz2.BZ2File: bz2.BZ2Decompressor,
    lzma.LZMAFile: lzma.LZMADecompressor,
}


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


class _Streams(io.RawIOBase):
    """Joined bzip2 or xz streams. Python's own readers take a damaged later one for the end."""

    def __init__(self, stream: BinaryIO, start: Callable[[], Any]) -> None:
        self.stream, self.start, self.current = stream, start, start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            data = b""
            if self.current.eof:
                # Zeros may pad a stream.
                rest = chain([self.current.unused_data], iter(self._more, b""))
                if not (data := next(filter(None, (x.lstrip(b"\0") for x in rest)), b"")):
                    return 0
                self.current = self.start()
            elif self.current.needs_input and not (data := self._more()):
                raise EOFError
            if plain := self.current.decompress(data, len(buffer)):
                buffer[: len(plain)] = plain
                return len(plain)

    def _more(self) -> bytes:
        return self.stream.read(io.DEFAULT_BUFFER_SIZE)


def opened(file: str | BinaryIO, mode: Literal["rb", "wb"], format: str | None = None) -> BinaryIO:
    from xopen import xopen  # It takes a tenth of a small search to import, so plain files skip it.

    return xopen(file, mode, threads=0, format=format)


@contextmanager
def decompressed(stream: BinaryIO, name: str) -> Iterator[BinaryIO]:
    """Open a stream that will be read to its end. EOFError means that it is cut short."""
    tapped = _Tapped(stream)
    buffered = io.BufferedReader(tapped)
    if name.endswith(SUFFIXES) and len(buffered.peek(_LONGEST_MAGIC)) < _LONGEST_MAGIC:
        raise EOFError
    if buffered.peek(1)[:1] in _PLAIN_STARTS:
        yield buffered
        return
    with opened(cast(BinaryIO, buffered), "rb") as plain:
        start = _DECOMPRESSORS.get(type(plain))
        yield io.BufferedReader(_Streams(buffered, start)) if start else plain
    if _lacks_last_block(tapped.tail):
        raise EOFError


def _lacks_last_block(tail: bytes) -> bool:
    """bgzip writes whole gzip members, so only its empty last one shows that it finished."""
    return any(tail[-4:]) and any(
        block.start() + int.from_bytes(block[1], "little") + 1 == len(tail)
        for block in _BGZF_BLOCK.finditer(tail)
    )
