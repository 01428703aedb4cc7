"""The build cache: shared libraries and plans, named by a hash of all that goes into them.

Nothing is locked. A build happens in a folder of its own and is then renamed into place, so a
reader sees a whole file or none, and processes that race merely build the same thing twice. Each
file ends in its checksum, and one that is damaged counts as missing.
"""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from gramc.compiler.cache_folder import choose_folder, is_private, private_folder
from gramc.compiler.toolchain import compile_libraries, find_compiler, identity, resource_folder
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


def files_digest(paths: Iterable[str | Path]) -> str:
    content = hashlib.sha256()
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            content.update(file.read())
    return content.hexdigest()


class Cache:
    """The libraries of one user, one compiler, one kind of machine and one version of gramc's C."""

    def __init__(self, root: Path) -> None:
        self.compiler = find_compiler()
        here = Path(__file__).parent
        sources = [*sorted(here.glob("*codegen.py")), here / "toolchain.py", here / "cache.py"]
        for name in ("runtime", "templates"):
            sources += sorted(resource_folder(name).glob("*.*"))
        key = digest(os.geteuid(), identity(self.compiler), files_digest(sources))
        self.folder = choose_folder(root, f"kernels-{key}")
        self.ffi = self._load_declarations()
        self._libraries: dict[str, Any] = {}
        self._files: dict[str, Any] = {}

    def has(self, name: str) -> bool:
        """Tell whether a library is usable. If so it is now loaded, whatever befalls its file."""
        if name not in self._libraries:
            with suppress(OSError):
                self._libraries[name] = self._open(os.readlink(self.folder / f"{name}.so"))
        return name in self._libraries

    def load(self, name: str) -> Any:
        """Return a library that `has` has found or `build` has made."""
        return self._libraries[name]

    def runtime(self, name: str) -> Any:
        """Return the library of one of the runtime's own C files."""
        if not self.has(name):
            self.build({(name,): (resource_folder("runtime") / f"{name}.c").read_text()}, ())
        return self.load(name)

    def build(self, sources: Mapping[tuple[str, ...], str], flags: Sequence[str]) -> None:
        """Compile each source into a library that loads under any of its names."""
        with self._workshop() as workshop:
            paths = [workshop / f"{digest(*names)}.c" for names in sources]
            for path, text in zip(paths, sources.values(), strict=True):
                path.write_text(text)
            compile_libraries(self.compiler, flags, paths)
            for names, path in zip(sources, paths, strict=True):
                library = path.with_suffix(".so")
                self._libraries.update(dict.fromkeys(names, self._install(library)))
                links = [workshop / f"{name}.so" for name in names]
                for link in links:
                    link.symlink_to(library.name)
                self._publish(path, *links)

    def remembered(self, key: str, make: Callable[[], Value]) -> Value:
        """Return what `make` returns, from this folder if it has been made before."""
        import pickle

        with suppress(OSError):
            value: Value = pickle.loads(_read(self.folder / f"{key}.pickle"))
            return value
        value = make()
        self._keep(f"{key}.pickle", pickle.dumps(value, protocol=4))  # alike in every Python
        return value

    def _open(self, file: str) -> Any:
        if file not in self._files:
            _read(self.folder / file)  # The loader crashes on a library that is cut short.
            # A library closes with its last reference, so threads must agree on one.
            self._files.setdefault(file, self.ffi.dlopen(str(self.folder / file)))
        return self._files[file]

    def _install(self, library: Path) -> Any:
        # A quicker process keeps its file: over NFS, replacing that could crash it.
        with suppress(OSError):
            return self._open(library.name)
        _seal(library)
        self._publish(library)
        try:
            return self._open(library.name)
        except OSError as error:
            raise ToolchainError(f"cannot load what {self.compiler[0]} compiled: {error}") from None

    def _keep(self, name: str, data: bytes) -> None:
        with suppress(_Unwritable), self._workshop() as workshop:  # A full disk only costs time.
            (workshop / name).write_bytes(data)
            _seal(workshop / name)
            self._publish(workshop / name)

    def _publish(self, *paths: Path) -> None:
        from gramc.compiler.cache_pruning import note_growth, size_limit

        limit, size = size_limit(), sum(path.lstat().st_size for path in paths)
        for path in paths:
            path.replace(self.folder / path.name)
        note_growth(self.folder, size, limit)

    @contextmanager
    def _workshop(self) -> Iterator[Path]:
        try:
            private_folder(self.folder, any_owner=True)  # It may have been deleted.
            with tempfile.TemporaryDirectory(
                prefix="build-", dir=self.folder, ignore_cleanup_errors=True
            ) as name:
                yield Path(name)
        except OSError as error:
            raise _Unwritable(
                f"cannot build in {self.folder} ({error.strerror or error}); "
                "name another cache folder in $GRAMC_CACHE"
            ) from None

    def _load_declarations(self) -> Any:
        """Parsing C declarations is slow, so cffi's parse of them is cached too."""
        import _cffi_backend

        name = f"declarations_{digest(_cffi_backend.__version__)}.py"
        try:
            source = _read(self.folder / name)
        except OSError:
            self._keep(name, source := _declarations())
        module: dict[str, Any] = {}
        exec(source, module)
        return module["ffi"]


class _Unwritable(ToolchainError):
    pass


def _declarations() -> bytes:
    """Return a Python module that defines `ffi`."""
    import io

    import cffi.recompiler

    builder, runtime, module = cffi.FFI(), resource_folder("runtime"), io.StringIO()
    headers = [runtime / "plan.h", *sorted(runtime.glob("*_plan.h"))]
    builder.cdef("".join(header.read_text() for header in headers) + _EXPORTS)
    cffi.recompiler.make_py_source(builder, "declarations", module)
    return module.getvalue().encode()


def _checksum(data: bytes | memoryview) -> bytes:
    """Return ten bytes that the loader, pickle and Python all ignore at the end of a file."""
    return b"\n#%08x" % zlib.crc32(data)


def _seal(path: Path) -> None:
    with open(path, "r+b") as file:
        file.write(_checksum(file.read()))
    path.chmod(0o600)


def _read(path: Path) -> bytes:
    """Return a sealed file, or raise OSError."""
    with open(path, "rb") as file:
        data = file.read() if is_private(os.fstat(file.fileno())) else b""
    if data[-10:] != _checksum(memoryview(data)[:-10]):
        raise OSError(f"{path} is damaged, or open to other users")
    return data


def default_cache() -> Cache:
    return _cache_for(os.environ.get("GRAMC_CACHE"), os.environ.get("CC"), os.environ.get("PATH"))


@cache
def _cache_for(root: str | None, _compiler: str | None, _path: str | None) -> Cache:
    if not root:
        from platformdirs import user_cache_dir

        root = user_cache_dir("gramc")
    return Cache(Path(root))
