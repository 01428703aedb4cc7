"""A grammar compiled for banded blocks: inside, outside, posteriors and labelled derivations."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Alphabet, Batch, Floats, Integers
from gramc.compiler.compiled import Compiled
from gramc.compiler.semirings import (
    LOG_SUM,
    MAX_PLUS,
    MAX_PLUS_64,
    ODDS_32,
    ODDS_64,
    Semiring,
    unsettled,
)
from gramc.compiler.stored import BlockPlan
from gramc.compiler.structs import Fields, Loaded, Struct
from gramc.compiler.targets import Target


class Precision(NamedTuple):
    """Semirings of one float type, whose blocks lie alike and which can share posteriors."""

    sums: tuple[Semiring, ...]
    best: tuple[Semiring, ...]


# Single precision is twice as fast, and says so when its range is too small. Double always serves.
SINGLE = Precision((ODDS_32,), (MAX_PLUS,))
DOUBLE = Precision((ODDS_64, LOG_SUM), (MAX_PLUS_64,))

_SHARED_WITH_C = ("bands", "open", "banded", "modes", "sizes", "ranges", "budget", "ceiling")


class Task(IntEnum):
    """As `gramc_block_task` in runtime/block_plan.h."""

    MEASURE = 0
    SCORE = 1
    BANDS = 2
    OUTSIDE = 3
    TRACE = 4


def least_bytes(sizes: Integers) -> Integers:
    """Return what a measured sequence needs if it recomputes: some steps, and its posteriors."""
    return np.asarray(8 * sizes[:, 1] + 8 * sizes[:, 2])


class Worker(threading.local):
    """Each thread's pool of memory, and a flag that stops all their jobs."""

    def __init__(self, stop: NDArray[np.int32]) -> None:
        self.stop = stop
        self.pool: Any = None


@dataclass
class Job:
    """The arrays of a `gramc_block_job` that last from one task to the next."""

    batch: Batch
    plan: BlockPlan
    worker: Worker
    budget: int
    ceiling: int
    bands: NDArray[np.int32] = field(init=False)
    open: NDArray[np.int32] = field(init=False)
    banded: NDArray[np.bool_] = field(init=False)
    modes: NDArray[np.int32] = field(init=False)
    # From `measure`: the bytes of all blocks and of the largest, the posteriors, and their layout.
    sizes: Integers = field(init=False)
    ranges: NDArray[np.int32] = field(init=False)

    def __post_init__(self) -> None:
        self.bands = np.zeros((len(self.batch), int(self.plan.fields["gaps"]), 2), np.int32)
        self.ranges = np.zeros((len(self.batch), int(self.plan.fields["labels"]), 2), np.int32)
        self.sizes = np.zeros((len(self.batch), 3), np.int64)
        self.open = np.zeros((len(self.batch), 2), np.int32)
        self.banded = np.zeros(len(self.batch), bool)
        self.modes = np.full(len(self.batch), -1, np.int32)


class Banded(Compiled):
    def __init__(self, plan: BlockPlan, instructions: str | None = None) -> None:
        super().__init__(instructions)
        self.plan = plan

    def run(
        self,
        task: Task,
        semirings: Sequence[Semiring],
        job: Job,
        order: Integers,
        positional: bool = False,
        **more: Any,
    ) -> Floats:
        """Do a task for the sequences in `order`, each in the first semiring that can vouch for it.

        Return bits by sequence. If `positional`, only residues score, by their posteriors.
        """
        bits, modes = np.full(len(job.batch), np.nan), job.modes.copy()
        any_serves = positional or task == Task.MEASURE
        usable = [x for x in semirings if any_serves or self.plan.parameters.fit(x)]
        for semiring, left in unsettled(usable, bits, order):
            driver, plan = self._load(semiring, positional)
            if job.worker.pool is None:
                job.worker.pool = self.ffi.gc(self.ffi.new("gramc_pool *"), driver.release)
            # A semiring that gave up may have left some results.
            job.modes[left] = modes[left]
            fields: Fields = {
                **{key: vars(job)[key] for key in _SHARED_WITH_C},
                **vars(job.batch),
                "task": task,
                "order": left,
                "count": len(left),
                "bits": bits,
                "stop": job.worker.stop,
                **more,
            }
            described = Struct(self.ffi, "gramc_block_job", fields)
            if not driver.blocks(plan.pointer, described.pointer, job.worker.pool):
                raise MemoryError
        return bits

    def measure(self, precision: Precision, job: Job, order: Integers) -> None:
        """Fill in the job's sizes and ranges, under its present bands."""
        self.run(Task.MEASURE, precision.sums[:1], job, order)

    def new_counts(self) -> Floats:
        """Return the `counts` that OUTSIDE adds to, each sequence's times `sequence_weights`."""
        return np.zeros(int(self.plan.fields["tallies"]))

    def rule_counts(self, counts: Floats) -> Floats:
        edges, rules = self.plan.marks.T
        return np.asarray(np.bincount(rules, counts[edges], self.plan.rules), dtype=float)

    def emission_counts(self, counts: Floats, alphabet: Alphabet) -> dict[int, Floats]:
        """Return the counts of each emission table, under the first rule that has that array.

        A degenerate letter counts equally for its members. The residues of runs are left out.
        """
        codes, found = self.plan.codes, {}
        shares = np.pad(alphabet.shares, [(0, codes - len(alphabet.shares)), (0, 0)])
        for rule, axes, start in self.plan.tables.tolist():
            by_right = counts[start : start + codes**axes].reshape((codes,) * axes) @ shares
            found[rule] = by_right if axes == 1 else shares.T @ by_right
        return found

    def _load(self, semiring: Semiring, positional: bool) -> Loaded:
        plan = self.plan
        target = Target(semiring, self.instructions, False, plan.codes, False, "blocks", positional)
        # Only sums have outside values.
        shapes = [y for x in plan.shapes for y in (x, x._replace(reversed=bool(semiring.share)))]

        def fields() -> Fields:
            weights = semiring.values(plan.edge_bits * (not positional))
            return plan.fields | plan.parameters.fields(semiring) | {"edge_weights": weights}

        return self.loaded(target, "blocks", shapes, fields)
