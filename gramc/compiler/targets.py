"""Targets, and the kernels and drivers that are built for them."""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from gramc.compiler.cache import Cache, default_cache, digest
from gramc.compiler.links import Link
from gramc.compiler.semirings import Semiring
from gramc.compiler.shapes import Shape
from gramc.errors import ToolchainError

Task = Literal["score", "trace", "count", "blocks", "scan"]


class InstructionSet(NamedTuple):
    name: str
    vector_bytes: int  # zero for scalar code
    flags: tuple[str, ...] = ()


_AVX512 = ("-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mfma")
_INSTRUCTION_SETS = (
    InstructionSet("scalar", 0, ("-fno-tree-vectorize",)),
    InstructionSet("portable", 16),  # SSE2, NEON, or whatever the compiler makes of it
    InstructionSet("avx2", 32, ("-mavx2", "-mfma")),
    InstructionSet("avx512", 64, _AVX512),
    InstructionSet("zen5", 64, (*_AVX512, "-DADD_BY_FMA")),
)


def instruction_sets() -> dict[str, InstructionSet]:
    """Return those that this machine can run, the fastest last."""
    count = 2 + default_cache().runtime("cpu").gramc_cpu()
    return {each.name: each for each in _INSTRUCTION_SETS[:count]}


def instruction_set(name: str | None = None) -> InstructionSet:
    """Return the set that is named, here or in $GRAMC_ISA, or else the fastest."""
    available = instruction_sets()
    name = name or os.environ.get("GRAMC_ISA") or next(reversed(available))
    if name not in available:
        raise ToolchainError(
            f"this machine cannot run the instruction set {name!r}; it has {', '.join(available)}"
        )
    return available[name]


class Target(NamedTuple):
    """All that a kernel's code depends on besides its shape."""

    semiring: Semiring
    instructions: InstructionSet
    wide: bool  # a sequence in each lane, or else one sequence across the lanes
    codes: int
    constrained: bool = False  # whether residues may take only some labels
    layout: Literal["strips", "blocks", "chains", "linear", "chart"] = "strips"
    positional: bool = False  # whether scores go by label and position, and not by residue

    @property
    def lanes(self) -> int:
        return self.instructions.vector_bytes // self.semiring.bytes or 1

    @property
    def context(self) -> dict[str, object]:
        """What templates/prelude.c.jinja needs."""
        vector_bytes = self.lanes * self.semiring.bytes
        return {**self._asdict(), "vector_bytes": vector_bytes}


def load(target: Target, task: Task, shapes: Iterable[Shape]) -> tuple[Any, dict[Shape, Any]]:
    """Return a task's driver and each shape's kernel, compiling those that are not cached."""
    cache = default_cache()
    driver = f"{task}_{digest(target)}"
    names = {shape: _kernel_name(target, shape) for shape in shapes}
    missing = {name: shape for shape, name in names.items() if not cache.has(name)}
    if missing or not cache.has(driver):
        _build(cache, target, missing, {} if cache.has(driver) else {driver: task})
    return cache.load(driver).gramc_entry, {s: _kernel(cache, name) for s, name in names.items()}


def chain_columns(semiring: Semiring) -> int:
    """Return how many columns' values and parameters fit the registers."""
    return 12 if semiring.units else 3


def load_chain(semiring: Semiring, link: Link) -> Any:
    """Return the driver that runs a link's chains."""
    return _chain_driver(default_cache(), os.environ.get("GRAMC_ISA"), semiring, link)


@lru_cache(maxsize=256)
def _chain_driver(cache: Cache, chosen: str | None, semiring: Semiring, link: Link) -> Any:
    instructions, columns = instruction_set(chosen), chain_columns(semiring)
    if semiring.units and not instructions.vector_bytes:
        instructions = instruction_set("portable")  # A table of bytes is one vector.
    target = Target(semiring, instructions, True, 16, layout="chains")
    if not cache.has(name := f"chain_{digest(target, link, columns)}"):
        from gramc.compiler.chain_codegen import write_chain_kernel
        from gramc.compiler.codegen import render

        kernel = write_chain_kernel(link, columns, floored=bool(semiring.units))
        source = render("chain.c", kernel=kernel, **target.context)
        cache.build({(name,): source}, instructions.flags)
    return cache.load(name).gramc_entry


def load_parser(target: Target, shape: Mapping[str, object]) -> Any:
    """Return the driver of a grammar with lookups, whose layout's template takes `shape`."""
    cache = default_cache()
    if not cache.has(name := f"{target.layout}_{digest(target, shape)}"):
        from gramc.compiler.codegen import render

        source = render(f"{target.layout}.c", **shape, **target.context)
        cache.build({(name,): source}, target.instructions.flags)
    return cache.load(name).gramc_entry


@lru_cache(maxsize=4096)
def _kernel_name(target: Target, shape: Shape) -> str:
    return f"kernel_{digest(target, shape)}"


def _kernel(cache: Cache, name: str) -> Any:
    library, place = cache.load(name), 0
    while cache.ffi.string(library.gramc_names[place]).decode() != name:
        place += 1
    return library.gramc_kernels[place]


def _build(
    cache: Cache, target: Target, shapes: dict[str, Shape], drivers: dict[str, Task]
) -> None:
    # Jinja is slow to import.
    from gramc.compiler.block_codegen import write_block_kernel
    from gramc.compiler.codegen import render, write_kernel

    def write(name: str) -> object:
        if target.layout == "blocks":
            return write_block_kernel(name, shapes[name], target.positional)
        return write_kernel(name, shapes[name], target.constrained)

    sources: dict[tuple[str, ...], str] = {
        (name,): render("driver.c", task=task, **target.context) for name, task in drivers.items()
    }
    # Two compilers share the kernels of a new model; more would spend their time starting up.
    names = sorted(shapes, key=lambda name: len(shapes[name].operations))
    for share in filter(None, (names[::2], names[1::2]) if len(names) > 8 else (names,)):
        kernels = list(map(write, share))
        sources[tuple(share)] = render("kernels.c", kernels=kernels, **target.context)
    cache.build(sources, target.instructions.flags)
