"""Writing files, which appear only when they are complete."""

import io
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import BinaryIO, TextIO

from gramc.errors import InputError, LimitError
from gramc.formats.compressed import SUFFIXES, opened
from gramc.formats.files import TEXT_ERRORS, Path, is_stream


def refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    files = [os.path.realpath(x) for x in outputs if x != "-" and not is_stream(x)]
    if len(set(files)) < len(files):
        raise InputError("two outputs name the same file")
    for output, path in product(filter(os.path.isfile, outputs), inputs):
        with suppress(OSError):
            status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
            if os.path.samestat(status, os.stat(output)):
                raise InputError("the output would replace an input").at(os.fspath(output))


@contextmanager
def writing(path: Path | None) -> Iterator[TextIO]:
    """Open standard output (None or ``-``), a device, or a file that is replaced on success.

    A file is compressed if its name asks for it.
    """
    with _blaming(path):
        if path is None or path == "-":
            yield sys.stdout
            sys.stdout.flush()
        else:
            with (
                _output(path) as stream,
                io.TextIOWrapper(stream, encoding="utf-8", errors=TEXT_ERRORS) as text,
            ):
                yield text


def write_bytes(path: Path | None, data: bytes) -> None:
    """Write where `writing` would. A file that is replaced keeps its compression."""
    with _blaming(path):
        if path is None or path == "-":
            sys.stdout.flush()
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
        else:
            with _output(path, keep_compression=True) as stream:
                stream.write(data)


@contextmanager
def _output(path: Path, keep_compression: bool = False) -> Iterator[BinaryIO]:
    if is_stream(path):
        with open(path, "ab") as stream:
            yield stream
    elif not os.path.basename(path):
        raise InputError(f"cannot write to {os.fspath(path)!r}, which is not a file's name")
    else:
        target = os.path.realpath(path)
        compression = _compression(target) if keep_compression else None
        plain = not (compression or target.endswith(SUFFIXES))
        with (
            _replacing(target) as draft,
            open(draft, "wb") if plain else opened(draft, "wb", compression) as stream,
        ):
            yield stream


def _compression(path: str) -> str | None:
    """Return the format that opens a file: xopen detects it, but does not tell."""
    for name in "gz", "bz2", "xz", "zst":
        with (
            suppress(Exception),  # Each decompressor has error classes of its own.
            open(path, "rb") as raw,
            opened(raw, "rb", name) as stream,
        ):
            if stream.read(1):
                return name
    return None


@contextmanager
def _blaming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}").at(
            os.fspath(path or "standard output")
        ) from None


@contextmanager
def using_temporary_file() -> Iterator[None]:
    """Blame a failure in the block on the temporary folder, and not on some output."""
    try:
        yield
    except OSError as error:
        raise LimitError(
            f"cannot write a temporary file: {error.strerror}; set $TMPDIR to a folder with room"
        ) from None


def write_folder(folder: Path, texts: Mapping[str, str]) -> None:
    """Write files into a folder, which is made if need be. Other files in it stay."""
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder: {error.strerror}").at(
            os.fspath(folder)
        ) from None
    with ExitStack() as stack:
        for name, text in texts.items():
            stack.enter_context(writing(os.path.join(folder, name))).write(text)


@contextmanager
def _replacing(target: str) -> Iterator[str]:
    suffix = os.path.splitext(target)[1]
    draft = os.path.join(os.path.dirname(target), f".partial-{os.urandom(6).hex()}{suffix}")
    mode = None
    with open(draft, "x"), suppress(FileNotFoundError):
        mode = stat.S_IMODE(os.stat(target).st_mode)
        os.chmod(draft, mode | stat.S_IWUSR)
    try:
        yield draft
        if mode is not None:
            os.chmod(draft, mode)
        os.replace(draft, target)
    except BaseException:
        os.unlink(draft)
        raise
