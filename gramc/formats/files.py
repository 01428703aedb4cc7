"""Reading files, which may be compressed or piped."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, BinaryIO, Literal, TextIO

from gramc.errors import GramcError, InputError, LimitError
from gramc.formats.compressed import decompressed

Path = str | os.PathLike[str]
Source = Path | BinaryIO | TextIO
Format = Literal["cm", "binary", "gramc"]
Located = tuple[str, str, int, int, int]
"""A model's name and accession, the half-open span of its bytes in a file, and its first line."""

# Bytes that are not UTF-8 pass through names and descriptions unchanged.
TEXT_ERRORS = "surrogateescape"

MAX_FILE_BYTES = 2_000_000_000  # of a file that is read whole, once decompressed
_PIECE_BYTES = 1 << 22


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "input"))


def is_regular(source: Source) -> bool:
    """Tell whether a source is a file that can be read twice."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return False
    return os.path.isfile(source) and not is_stream(source)


def model_place(source: str, number: int) -> str:
    """Name a model in a message, where a line would not do. Models count from one."""
    return f"{source}, model {number}"


@contextmanager
def _reading(source: Source) -> Iterator[BinaryIO]:
    """Open a plain or compressed file, or ``-``. Any error in the block is blamed on the file."""
    try:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer if source == "-" else source
            if isinstance(raw, str | os.PathLike):
                raw = stack.enter_context(open(raw, "rb"))
            elif isinstance(raw, io.TextIOBase):
                raw = io.BytesIO(raw.read().encode(errors=TEXT_ERRORS))
            yield stack.enter_context(decompressed(raw, source_name(source)))
    except EOFError:
        raise InputError("the compressed data is cut short").at(source_name(source)) from None
    except MemoryError:
        raise LimitError(f"{source_name(source)}: the file does not fit in memory") from None
    except GramcError:
        raise
    except Exception as error:  # Each decompressor has error classes of its own.
        cause = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise InputError(cause).at(source_name(source)) from None


def _decoding(stream: BinaryIO) -> TextIO:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors=TEXT_ERRORS)


def read_bytes(source: Source) -> bytes:
    """Return the content of a plain or compressed file, or of ``-``."""
    name, content = source_name(source), io.BytesIO()
    with _reading(source) as stream:
        while piece := stream.read(_PIECE_BYTES):
            if content.tell() == _PIECE_BYTES and as_text(content.getvalue()[:9]).startswith(">"):
                cause = "this is a large FASTA file; are the arguments in the wrong order?"
                raise InputError(cause).at(name)
            if content.tell() + len(piece) > MAX_FILE_BYTES:
                raise LimitError(
                    f"{name}: the file is too large; the limit for any but FASTA is "
                    f"{MAX_FILE_BYTES / 1e9:g} GB, once decompressed"
                )
            content.write(piece)
    return content.getvalue()


def read_blocks(source: Source, size: int) -> Iterator[str]:
    """Yield what `read_text` returns, `size` characters at a time."""
    with _reading(source) as stream, _decoding(stream) as text:
        yield from iter(partial(text.read, size), "")


def read_text(source: Source) -> str:
    return as_text(read_bytes(source))


def as_text(data: bytes) -> str:
    """Decode a file's content, with no byte-order mark and every line end as \\n."""
    return _decoding(io.BytesIO(data)).read()


def plain_lines(data: bytes) -> bytes:
    """Blank a byte-order mark and make every line end \\n, leaving each byte in its place."""
    if data.startswith(codecs.BOM_UTF8):
        data = data.replace(codecs.BOM_UTF8, b"   ", 1)
    return data.replace(b"\r\n", b" \n").replace(b"\r", b"\n") if b"\r" in data else data


def excerpt(text: str) -> str:
    """Quote the start of unexpected text for a message."""
    if "\0" in text[:100]:
        return "binary data or UTF-16 text"
    return repr(text.lstrip().partition("\n")[0][:40])


def is_stream(path: Path) -> bool:
    # /dev/stdout looks like a regular file when the shell has redirected it to one.
    name = os.path.abspath(path)
    if name in ("/dev/stdin", "/dev/stdout", "/dev/stderr") or name.startswith(
        ("/dev/fd/", "/proc/")
    ):
        return True
    return os.path.exists(path) and not os.path.isfile(path)
