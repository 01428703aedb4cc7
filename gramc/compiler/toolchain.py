"""Finding and running the C compiler."""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

from gramc.errors import ToolchainError

# Never -ffast-math: the kernels rely on infinities, and the counting ones on exact rounding.
FLAGS = ("-O2", "-std=gnu11", "-ffp-contract=fast", "-fno-math-errno", "-fno-strict-aliasing")
_LIBRARY_FLAGS = ("-shared", "-fPIC", "-pipe")


def resource_folder(name: str) -> Path:
    """Return templates/ or runtime/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def find_compiler() -> list[str]:
    """Return the command in $CC, or else the first usual compiler on the path."""
    if chosen := shlex.split(os.environ.get("CC", "")):
        if program := shutil.which(chosen[0]):
            return [program, *chosen[1:]]
        raise ToolchainError(f"the C compiler {chosen[0]!r}, which $CC names, was not found")
    for name in ("cc", "gcc", "clang"):
        if program := shutil.which(name):
            return [program]
    raise ToolchainError(
        "no C compiler was found; install gcc or clang (on Debian, 'apt install gcc'), "
        "or name one in $CC"
    )


def compile_libraries(
    compiler: Sequence[str], flags: Sequence[str], sources: Sequence[Path]
) -> None:
    """Compile each source, all at once, into the .so file beside it."""
    common = [*compiler, *FLAGS, *_LIBRARY_FLAGS, *flags, "-I", str(resource_folder("runtime"))]
    with ExitStack() as stack:
        running = []
        for source in sources:
            command = [*common, str(source), "-o", str(source.with_suffix(".so")), "-lm"]
            process = Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, errors="replace")
            running.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in running:
            output = process.communicate()[0].strip()
            if process.returncode:
                raise ToolchainError(f"the C compiler {compiler[0]} failed:\n{output[:2000]}")
