"""The build cache: shared libraries, named by a hash of all that goes into them.

Nothing is locked. A build happens in a folder of its own and is then renamed into place, so a
reader sees a whole file or none, and processes that race merely build the same thing twice.
"""

import atexit
import hashlib
import importlib.util
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from gramc.compiler.toolchain import compile_libraries, find_compiler, resource_folder
from gramc.errors import ToolchainError

Value = TypeVar("Value")

_EXPORTS = """
extern const gramc_driver gramc_entry;
extern const char *const gramc_names[];
extern const gramc_kernel gramc_kernels[];
int gramc_cpu(void);
"""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class Cache:
    """The libraries of one compiler, one kind of machine and one version of gramc's C."""

    def __init__(self, root: Path) -> None:
        self.compiler = find_compiler()
        program = os.stat(self.compiler[0])
        here = Path(__file__).parent
        sources = [*sorted(here.glob("*codegen.py")), here / "toolchain.py", here / "cache.py"]
        for name in ("runtime", "templates"):
            sources += sorted(resource_folder(name).glob("*.*"))
        content = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
        machine = os.uname().machine, sys.platform
        key = digest(self.compiler, program.st_size, program.st_mtime_ns, machine, content)
        self.folder = _private_folder(root / key)
        self.ffi = self._load_declarations()
        self._libraries: dict[str, Any] = {}

    def has(self, name: str) -> bool:
        return name in self._libraries or (self.folder / f"{name}.so").exists()

    def load(self, name: str) -> Any:
        if name not in self._libraries:
            try:
                self._libraries[name] = self.ffi.dlopen(str(self.folder / f"{name}.so"))
            except OSError as error:
                raise ToolchainError(
                    f"cannot load a kernel ({error}); delete {self.folder}, "
                    "or name another cache folder in $GRAMC_CACHE"
                ) from None
        return self._libraries[name]

    def build(self, sources: Mapping[tuple[str, ...], str], flags: Sequence[str]) -> None:
        """Compile each source into a library that loads under any of its names."""
        with self._workshop() as workshop:
            paths = [workshop / f"{digest(*names)}.c" for names in sources]
            for path, text in zip(paths, sources.values(), strict=True):
                path.write_text(text)
            compile_libraries(self.compiler, flags, paths)
            for names, path in zip(sources, paths, strict=True):
                library = path.with_suffix(".so")
                self._publish(path)
                self._publish(library)
                for name in names:
                    with suppress(FileExistsError):
                        (self.folder / f"{name}.so").symlink_to(library.name)

    def remembers(self, key: str) -> bool:
        return (self.folder / f"{key}.pickle").exists()

    def remembered(self, key: str, make: Callable[[], Value]) -> Value:
        """Return what `make` returns, from this folder if it has been made before."""
        import pickle

        path = self.folder / f"{key}.pickle"
        with suppress(FileNotFoundError):
            value: Value = pickle.loads(path.read_bytes())
            return value
        value = make()
        with suppress(ToolchainError), self._workshop() as workshop:  # A full disk only costs time.
            (workshop / path.name).write_bytes(pickle.dumps(value))
            self._publish(workshop / path.name)
        return value

    def _publish(self, path: Path) -> None:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
        path.chmod(0o600 if path.suffix != ".so" else 0o700)
        path.replace(self.folder / path.name)

    @contextmanager
    def _workshop(self) -> Iterator[Path]:
        try:
            with tempfile.TemporaryDirectory(prefix="build-", dir=self.folder) as name:
                yield Path(name)
        except OSError as error:
            raise ToolchainError(
                f"cannot build in {self.folder} ({error.strerror}); "
                "name another cache folder in $GRAMC_CACHE"
            ) from None

    def _load_declarations(self) -> Any:
        """Parsing C declarations is slow, so cffi's parse of them is cached too."""
        import _cffi_backend

        path = self.folder / f"declarations_{digest(_cffi_backend.__version__)}.py"
        if not path.exists():
            import cffi.recompiler

            builder = cffi.FFI()
            runtime = resource_folder("runtime")
            headers = [runtime / "plan.h", *sorted(runtime.glob("*_plan.h"))]
            builder.cdef("".join(header.read_text() for header in headers) + _EXPORTS)
            builder.set_source(path.stem, None)
            with self._workshop() as workshop:
                self._publish(Path(builder.compile(tmpdir=str(workshop))))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.ffi


def default_cache() -> Cache:
    return _cache_for(os.environ.get("GRAMC_CACHE"), os.environ.get("CC"), os.environ.get("PATH"))


@cache
def _cache_for(root: str | None, _compiler: str | None, _path: str | None) -> Cache:
    if not root:
        from platformdirs import user_cache_dir

        root = user_cache_dir("gramc")
    return Cache(Path(root))


def _private_folder(wanted: Path) -> Path:
    """Return `wanted` if only this user can change it, or else a folder that lasts for this run."""
    with suppress(OSError):
        for folder in (wanted.parent, wanted):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        real = wanted.resolve()
        if _is_private(real) and os.access(real, os.W_OK):
            return real
    temporary = tempfile.mkdtemp(prefix="gramc-")
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # A forked child must leave its parent's folder alone.
            shutil.rmtree(temporary, ignore_errors=True)

    return Path(temporary)


def _is_private(folder: Path) -> bool:
    for each in (folder, *folder.parents):
        status = each.stat()
        # A parent such as /tmp is open to all, but its sticky bit protects what is ours in it.
        sticky = each != folder and status.st_mode & stat.S_ISVTX
        others = stat.S_IWOTH | (
            stat.S_IWGRP if each == folder or status.st_gid != os.getgid() else 0
        )
        if status.st_uid not in (0, os.getuid()) or (status.st_mode & others and not sticky):
            return False
    return True
