"""Finding and running the C compiler."""

import errno
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

from gramc.errors import ToolchainError

# Never -ffast-math: the kernels rely on infinities, and the counting ones on exact rounding.
FLAGS = ("-O2", "-std=gnu11", "-ffp-contract=fast", "-fno-math-errno", "-fno-strict-aliasing")
_LIBRARY_FLAGS = ("-shared", "-fPIC", "-pipe")
# Left alone, zig writes for the processor that it runs on, and first builds a support library.
_ZIG_FLAGS = ("cc", "-mcpu=baseline", "-nostdlib", "-g0")


def resource_folder(name: str) -> Path:
    """Return templates/ or runtime/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def find_compiler() -> list[str]:
    """Return the command in $CC, or the first usual compiler on the path, or that of ziglang."""
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise ToolchainError(f"$CC is not a command: {error}") from None
    if chosen:
        if program := shutil.which(chosen[0]):
            return [os.path.abspath(program), *chosen[1:]]
        raise ToolchainError(f"the C compiler {chosen[0]!r}, which $CC names, was not found")
    for name in ("cc", "gcc", "clang"):
        if program := shutil.which(name):
            return [os.path.abspath(program)]
    if (package := find_spec("ziglang")) and package.origin:
        return [str(Path(package.origin).with_name("zig")), *_ZIG_FLAGS]
    raise ToolchainError(
        "no C compiler was found; install gcc or clang (on Debian, 'apt install gcc'), "
        "name one in $CC, or run 'pip install ziglang'"
    )


def identity(compiler: Sequence[str]) -> tuple[object, ...]:
    """Return what two machines must have in common to share a compiler's libraries."""
    program, machine, text = os.stat(compiler[0]), os.uname(), " ".join(compiler)
    native = "=native" in text or ("zig" in text and "-mcpu=" not in text)
    host = machine.nodename if native else None
    return *compiler, program.st_size, program.st_mtime_ns, sys.platform, machine.machine, host


def compile_libraries(
    compiler: Sequence[str], flags: Sequence[str], sources: Sequence[Path]
) -> None:
    """Compile each source, all at once, into the .so file beside it. Nothing is written elsewhere.

    A full disk raises OSError.
    """
    common = [*compiler, *FLAGS, *_LIBRARY_FLAGS, *flags, "-I", str(resource_folder("runtime"))]
    with ExitStack() as stack:
        running = []
        for source in sources:
            command = [*common, str(source), "-o", str(source.with_suffix(".so")), "-lm"]
            folders = ("TMPDIR", "ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR")
            env = os.environ | dict.fromkeys(folders, str(source.parent)) | {"LC_ALL": "C"}
            try:
                process = Popen(
                    command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, errors="replace", env=env
                )
            except OSError as error:
                raise ToolchainError(
                    f"cannot run the C compiler {compiler[0]}: {error.strerror}"
                ) from None
            running.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in running:
            output = process.communicate()[0].strip()
            if process.returncode:
                for number in errno.ENOSPC, errno.EDQUOT:
                    if os.strerror(number) in output:
                        raise OSError(number, os.strerror(number))
                raise ToolchainError(f"the C compiler {compiler[0]} failed:\n{output[:2000]}")
