"""A compiled grammar, and its scores for batches of sequences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gramc.adp import WeightedGrammar
from gramc.alphabet import Batch, Floats, Integers
from gramc.compiler.compiled import MAX_LENGTH, Compiled
from gramc.compiler.hints import NO_HINTS, Hints
from gramc.compiler.lowering import Lowered
from gramc.compiler.plan import label_fields, scaling_fields, schedule_fields
from gramc.compiler.schedule import Keep
from gramc.compiler.semirings import Semiring, unsettled
from gramc.compiler.structs import Fields, Loaded, Struct
from gramc.compiler.targets import Target, Task
from gramc.compiler.threads import fitting_threads, run_threads, thread_count
from gramc.errors import LimitError

# Beyond this length, a sequence in each lane no longer fits the second-level cache.
WIDE_LENGTH = 128
# This many sequences of a batch show whether the others should try the same semiring.
_PROBES = 16


@dataclass(frozen=True)
class Constrained(Batch):
    """Sequences whose residues must take labels from `lowest` to `highest`, beside the codes."""

    lowest: NDArray[np.int32]
    highest: NDArray[np.int32]


class Program(Compiled):
    """Results are exact, and do not depend on the number of threads."""

    def __init__(
        self,
        weighted: WeightedGrammar,
        instructions: str | None = None,
        hints: Hints = NO_HINTS,
        lengths_only: bool = False,
    ) -> None:
        self.lowered = Lowered(weighted, hints, lengths_only)
        super().__init__(instructions)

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
        usable = self.usable(semirings)
        for semiring, order in unsettled(usable, bits, longest_first(batch)):
            target = self.target(semiring, batch)
            long = order[batch.lengths[order] > WIDE_LENGTH]
            if semiring != usable[-1] and len(long) > 2 * _PROBES:
                probes = long[:: len(long) // _PROBES]
                self.run(target, batch, probes, bits, cpu)
                hopeless = np.isnan(bits[probes]).mean() > 0.6
                order = order[~np.isin(order, long if hopeless else probes)]
            fits = _suits_wide(batch.lengths[order], target.lanes)
            if wide is not None:
                fits[:] = wide
            for layout, numbers in (False, order[~fits]), (True, order[fits]):
                if len(numbers):
                    self.run(target._replace(wide=layout), batch, numbers, bits, cpu)
        return bits

    def check_size(self, length: int, semirings: Sequence[Semiring]) -> None:
        """Refuse now what scoring would refuse on reaching a sequence of this length."""
        _check_length(length)
        if length > WIDE_LENGTH:
            driver, plan = self.load(self.target(self.usable(semirings)[0]), "score")
            fitting_threads(
                1, driver.workspace(plan.pointer, self.ffi.NULL, length), _job_text(length)
            )

    def usable(self, semirings: Sequence[Semiring], scaled: bool = True) -> list[Semiring]:
        """Scaled scores account for parameters that vanish, such as a large model's local ends."""
        parameters, bounded = self.lowered.scheduled()[1], self.lowered.gauged.slack is not None
        return [each for each in semirings if parameters.fit(each, scaled and bounded)]

    def target(self, semiring: Semiring, batch: Batch | None = None) -> Target:
        constrained = isinstance(batch, Constrained)
        return Target(semiring, self.instructions, False, self.lowered.codes, constrained)

    def load(self, target: Target, task: Task, keep: Keep = Keep.NOTHING) -> Loaded:
        schedule, parameters = self.lowered.scheduled(keep)

        def fields() -> Fields:
            flow, gauged, semiring = self.lowered.flow, self.lowered.gauged, target.semiring
            found = schedule_fields(flow, schedule, gauged.offset) | parameters.fields(semiring)
            if semiring.scaled and task == "score":
                vanishing = 0 if parameters.fit(semiring) else semiring.widest + 28
                found |= scaling_fields(flow, gauged, vanishing)
            return found | (label_fields(flow, schedule) if target.constrained else {})

        return self.loaded(target, task, list(schedule.shapes), fields, keep)

    def run(
        self,
        target: Target,
        batch: Batch,
        order: Integers,
        bits: Floats,
        cpu: int | None,
        tracing: tuple[Loaded, Struct] | None = None,
    ) -> None:
        """Fill in the bits of the sequences in `order`; with `tracing`, find derivations too."""
        ffi = self.ffi
        driver, plan = tracing[0] if tracing else self.load(target, "score")
        options = tracing[1].pointer if tracing else ffi.NULL
        fields: Fields = {**vars(batch), "order": order, "count": len(order), "bits": bits}
        job = Struct(ffi, "gramc_job", fields)
        length = len(batch[order[0]])

        def work(address: int) -> None:
            if tracing:
                driver.trace(plan.pointer, options, job.pointer, ffi.cast("void *", address))
            else:
                driver.score(plan.pointer, job.pointer, ffi.cast("void *", address))

        threads = min(thread_count(cpu), -(-len(order) // (target.lanes if target.wide else 1)))
        size = driver.workspace(plan.pointer, options, length)
        run_threads(work, job.pointer, threads, size, _job_text(length))


def _job_text(length: int) -> str:
    return f"a sequence of {length:,} residues"


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise LimitError(
            f"{_job_text(length)} is too long to parse as a whole; the limit is {MAX_LENGTH:,}"
        )


def longest_first(batch: Batch) -> Integers:
    lengths = batch.lengths
    _check_length(longest := int(lengths.max(initial=0)))
    # NumPy sorts small integer types by radix.
    keys = (longest - lengths).astype(np.min_scalar_type(longest))
    return np.argsort(keys, kind="stable")


def _suits_wide(lengths: Integers, lanes: int) -> NDArray[np.bool_]:
    """Tell which sequences, given longest first, should share vectors with their neighbours."""
    first = np.count_nonzero(lengths > WIDE_LENGTH)
    suits = np.zeros(len(lengths), bool)
    if first < len(lengths):
        starts = np.arange(0, len(lengths) - first, lanes)
        together = (lengths[first:][starts] + 1) ** 2
        apart = np.add.reduceat((lengths[first:] + lanes) ** 2, starts) / lanes
        # A few badly filled groups cost less than loading, or compiling, a second layout.
        better = (together < apart) | (together.sum() < apart.sum() and len(starts) > 8)
        suits[first:] = np.repeat(better, lanes)[: len(lengths) - first]
    return suits
