"""A compiled grammar: scores and derivations for batches of sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramc.adp import WeightedGrammar
from gramc.alphabet import Batch, Floats, Integers
from gramc.compiler.cache import default_cache
from gramc.compiler.lowering import Lowered
from gramc.compiler.plan import Fields, Struct, circuit_fields, scaling_fields, schedule_fields
from gramc.compiler.schedule import Keep
from gramc.compiler.semirings import LOG_SUM, MAX_PLUS, ODDS_64, Semiring
from gramc.compiler.targets import Target, Task, instruction_set, load
from gramc.compiler.threads import fitting_threads, run_threads, thread_count
from gramc.errors import LimitError

MAX_LENGTH = 100_000

# Beyond this length, a sequence in each lane no longer fits the second-level cache.
_WIDE_LENGTH = 128

Derivation = NDArray[np.int32]
"""Rule numbers in leftmost order, as `gramc.adp.replay` takes them."""


@dataclass(frozen=True)
class Loaded:
    """A driver with the structs that it runs on."""

    driver: Any
    plan: Struct
    keeping: Struct | None = None
    circuit: Fields | None = None


def load_plan(
    lowered: Lowered, target: Target, task: Task, keep: Keep, more: Fields
) -> tuple[Any, Struct]:
    """Return a task's driver, and a `gramc_plan` whose kernels are compiled and loaded."""
    ffi = default_cache().ffi
    schedule, parameters = lowered.scheduled(keep)
    driver, kernels = load(target, task, schedule.shapes)
    fields = schedule_fields(lowered.flow, schedule, lowered.gauged.offset)
    fields |= parameters.fields(target.semiring) | more
    return driver, Struct(
        ffi, "gramc_plan", fields, kernels=ffi.new("gramc_kernel[]", list(kernels.values()))
    )


class Program:
    """Results are exact, and do not depend on the number of threads."""

    def __init__(self, weighted: WeightedGrammar, instructions: str | None = None) -> None:
        self.lowered = Lowered(weighted)
        self.instructions = instruction_set(instructions)
        self.ffi = default_cache().ffi
        self._loaded: dict[tuple[Target, Keep], Loaded] = {}

    def score(
        self,
        batch: Batch,
        semirings: Sequence[Semiring],
        cpu: int | None = None,
        wide: bool | None = None,
    ) -> Floats:
        """Return each sequence's bits, from the first semiring that can vouch for them, or NaN.

        `wide` forces one layout; otherwise each group of sequences gets the faster.
        """
        bits = np.full(len(batch), np.nan)
        for semiring in self._usable(semirings):
            order = _longest_first(batch, np.isnan(bits))
            target = self._target(semiring, False)
            fits = (
                _suits_wide(batch.lengths[order], target.lanes)
                if wide is None
                else np.full(len(order), wide)
            )
            for layout, numbers in (False, order[~fits]), (True, order[fits]):
                if len(numbers):
                    target = target._replace(wide=layout)
                    self._run(target, Keep.NOTHING, batch, numbers, bits, cpu)
        return bits

    def check_size(self, length: int, semirings: Sequence[Semiring]) -> None:
        """Refuse now what scoring would refuse on reaching a sequence of this length."""
        _check_length(length)
        if length > _WIDE_LENGTH:
            loaded = self._load(self._target(self._usable(semirings)[0], False), Keep.NOTHING)
            size = loaded.driver.workspace(loaded.plan.pointer, self.ffi.NULL, length)
            fitting_threads(1, size, _job_text(length))

    def best(self, batch: Batch, cpu: int | None = None) -> tuple[Floats, list[Derivation | None]]:
        """Return each sequence's best score, and a derivation that has it, if any does."""
        bits, drawn = self._derive(batch, [MAX_PLUS], Keep.STRIP, 1, 0, cpu)
        return bits, [each[0] if each else None for each in drawn]

    def sample(
        self, batch: Batch, draws: int, seed: int, cpu: int | None = None
    ) -> tuple[Floats, list[list[Derivation]]]:
        """Return each sequence's Inside score, and derivations drawn by their probability."""
        return self._derive(batch, [ODDS_64, LOG_SUM], Keep.EVERYTHING, draws, seed, cpu)

    def _derive(
        self,
        batch: Batch,
        semirings: list[Semiring],
        keep: Keep,
        draws: int,
        seed: int,
        cpu: int | None,
    ) -> tuple[Floats, list[list[Derivation]]]:
        bits = np.full(len(batch), np.nan)
        drawn: list[list[Derivation]] = [[] for _ in range(len(batch))]
        for semiring in self._usable(semirings):
            if not len(order := _longest_first(batch, np.isnan(bits))):
                break
            target = self._target(semiring, False)
            loaded = self._load(target, keep)
            assert loaded.keeping is not None
            assert loaded.circuit is not None
            rules, sizes = self.ffi.new("int32_t *[]", len(batch)), np.zeros(len(batch), np.int64)
            options = {"whole": keep == Keep.EVERYTHING, "draws": draws, "seed": seed % 2**64}
            tracing = Struct(
                self.ffi,
                "gramc_tracing",
                loaded.circuit | options | {"sizes": sizes},
                keeping=loaded.keeping.pointer,
                rules=rules,
            )
            try:
                self._run(target, keep, batch, order, bits, cpu, tracing)
                for number in order[bits[order] > -np.inf].tolist():
                    if draws and not sizes[number]:
                        raise LimitError("there is not enough memory for the derivations")
                    flat = np.frombuffer(
                        self.ffi.buffer(rules[number], 4 * sizes[number]), np.int32
                    ).copy()
                    ends = np.flatnonzero(flat < 0).tolist()
                    drawn[number] = [
                        flat[a + 1 : b] for a, b in zip([-1, *ends], ends, strict=False)
                    ]
            finally:
                for pointer in rules:
                    loaded.driver.release(pointer)
        return bits, drawn

    def _usable(self, semirings: Sequence[Semiring]) -> list[Semiring]:
        return list(filter(self.lowered.scheduled()[1].fit, semirings))

    def _target(self, semiring: Semiring, wide: bool) -> Target:
        return Target(semiring, self.instructions, wide, self.lowered.codes)

    def _load(self, target: Target, keep: Keep) -> Loaded:
        if (target, keep) not in self._loaded:
            lowered = self.lowered
            if keep == Keep.NOTHING:
                scaling = (
                    scaling_fields(lowered.flow, lowered.gauged) if target.semiring.scaled else {}
                )
                loaded = Loaded(*load_plan(lowered, target, "score", keep, scaling))
            else:
                driver, keeping = load_plan(lowered, target, "trace", keep, {})
                lean = keep == Keep.STRIP
                plan = load_plan(lowered, target, "trace", Keep.NOTHING, {})[1] if lean else keeping
                schedule = lowered.scheduled(keep)[0]
                circuit = circuit_fields(lowered.flow, schedule, lowered.gauged, target.semiring)
                loaded = Loaded(driver, plan, keeping, circuit)
            self._loaded[target, keep] = loaded
        return self._loaded[target, keep]

    def _run(
        self,
        target: Target,
        keep: Keep,
        batch: Batch,
        order: Integers,
        bits: Floats,
        cpu: int | None,
        tracing: Struct | None = None,
    ) -> None:
        ffi, loaded = self.ffi, self._load(target, keep)
        driver, plan = loaded.driver, loaded.plan.pointer
        fields: Fields = {**vars(batch), "order": order, "count": len(order), "bits": bits}
        job = Struct(ffi, "gramc_job", fields)
        length = len(batch[order[0]])
        size = driver.workspace(plan, tracing.pointer if tracing else ffi.NULL, length)

        def work(address: int) -> None:
            if tracing:
                driver.trace(plan, tracing.pointer, job.pointer, ffi.cast("void *", address))
            else:
                driver.score(plan, job.pointer, ffi.cast("void *", address))

        groups = -(-len(order) // (target.lanes if target.wide else 1))
        run_threads(work, job.pointer, min(thread_count(cpu), groups), size, _job_text(length))


def _job_text(length: int) -> str:
    return f"a sequence of {length:,} residues"


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise LimitError(
            f"{_job_text(length)} is too long to parse as a whole; the limit is {MAX_LENGTH:,}"
        )


def _longest_first(batch: Batch, wanted: NDArray[np.bool_]) -> Integers:
    numbers = np.flatnonzero(wanted)
    lengths = batch.lengths[numbers]
    _check_length(longest := int(lengths.max(initial=0)))
    # NumPy sorts small integer types by radix.
    keys = (longest - lengths).astype(np.min_scalar_type(longest))
    return numbers[np.argsort(keys, kind="stable")]


def _suits_wide(lengths: Integers, lanes: int) -> NDArray[np.bool_]:
    """Tell which sequences, given longest first, should share vectors with their neighbours."""
    first = np.count_nonzero(lengths > _WIDE_LENGTH)
    suits = np.zeros(len(lengths), bool)
    if first < len(lengths):
        starts = np.arange(0, len(lengths) - first, lanes)
        together = (lengths[first:][starts] + 1) ** 2
        apart = np.add.reduceat((lengths[first:] + lanes) ** 2, starts) / lanes
        # A few badly filled groups cost less than loading, or compiling, a second layout.
        better = (together < apart) | (together.sum() < apart.sum() and len(starts) > 8)
        suits[first:] = np.repeat(better, lanes)[: len(lengths) - first]
    return suits
