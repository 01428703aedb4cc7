"""Aligning sequences to a model: bands, posteriors, then the parse that is wanted."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Batch, Floats, Integers
from gramc.compiler.banded import DOUBLE, SINGLE, Banded, Job, Precision, Task, Worker, least_bytes
from gramc.compiler.semirings import INSIDE
from gramc.compiler.threads import available_memory, fitting_threads
from gramc.errors import InputError, option
from gramc.family.bands import joined, missing_ends
from gramc.formats.hits import INSERTED, label
from gramc.tasks.plans import AlignmentPlans
from gramc.tasks.workers import Workers

Method = Literal["optacc", "cyk", "sample"]

_MEGABYTE = 1_000_000
# Keeping more than this saves little time, and leaves the caches.
_BLOCK_BYTES, PROFILE_BYTES = 96 * _MEGABYTE, 12 * _MEGABYTE
# Blocks hold every node, and so take about this many times Infernal's matrices.
_BYTES_PER_INFERNAL_BYTE = 2
_SINGLE_BYTES = 2_000 * _MEGABYTE
_TAU_STEP = 16
_CELLS_AT_ONCE = 1_500_000  # columns times residues, in one thread's share of the work
_POOR_FIT = 15  # bits
_PAIRS_ALONE = 0.4  # bits for each residue that the wrong strand can get, since it pairs too
_CHEAP_CELLS = 2_000_000  # columns times the length squared: milliseconds without bands


@dataclass(frozen=True)
class AlignOptions:
    """The defaults are cmalign's. `mxsize` is in megabytes, and a `seed` of 0 is arbitrary."""

    local: bool = True
    trunc: bool = True
    method: Method = "optacc"
    seed: int = 181
    banded: bool = True
    tau: float = 1e-7
    fixedtau: bool = False
    maxtau: float = 0.05
    mxsize: float = 1028.0
    confidence: bool = True
    check_strand: bool = True

    def __post_init__(self) -> None:
        option("method", self.method, dict.fromkeys(["optacc", "cyk", "sample"]))
        for name, top in ("tau", 1.0), ("maxtau", 0.5), ("mxsize", 1e12):
            if not 0 < getattr(self, name) < top:
                raise InputError(f"{name} must be above 0 and below {top:g}")


@dataclass(frozen=True)
class Aligned:
    """A batch's results. `labels` and `confidence` lie beside its codes, the rest by sequence."""

    batch: Batch
    labels: NDArray[np.int32]
    confidence: NDArray[np.float32] | None
    bits: Floats  # minus infinity if it could not be aligned, and is then one insertion
    modes: Integers  # which ends are missing, as in TRUNCATIONS
    other_strand: NDArray[np.bool_]  # whether its reverse complement fits far better
    megabytes: Floats
    seconds: tuple[float, float]  # on bands, and on the rest, for the whole batch


class Aligner:
    def __init__(self, plans: AlignmentPlans, instructions: str | None = None) -> None:
        self.model, self.profile = (Banded(x, instructions) for x in plans[:2])
        self.columns, self.follows_cmalign = plans.columns, plans.follows_cmalign

    def align_here(self, batch: Batch, options: AlignOptions, worker: Worker) -> Iterator[Aligned]:
        """Align on the calling thread."""
        for piece in self._slices(batch, options):
            yield _Work(self, piece, options, worker, 1).run(options.seed, 0)

    def align(
        self, batches: Iterable[Batch], options: AlignOptions, cpu: int | None
    ) -> Iterator[Aligned]:
        """Yield results in order, for consecutive slices of the batches."""
        seed = (options.seed or int.from_bytes(os.urandom(8))) % 2**64
        with Workers(cpu) as workers:
            worker = Worker(workers.stop)

            def jobs() -> Iterator[Callable[[], Aligned]]:
                done = 0
                for batch in (piece for whole in batches for piece in self._slices(whole, options)):
                    yield partial(
                        _Work(self, batch, options, worker, workers.count).run, seed, done
                    )
                    done += len(batch)

            yield from workers.map(call, jobs())

    def expect(self, batch: Batch, weights: Floats) -> tuple[Floats, Floats]:
        """Return a global model's Inside scores, and its weighted tallies for `Banded`'s counts."""
        work = _Work(self, batch, AlignOptions(False, False), Worker(np.zeros(1, np.int32)), 1)
        return work.expect(weights)

    def _slices(self, batch: Batch, options: AlignOptions) -> Iterator[Batch]:
        sizes = (batch.lengths + 16) * (self.columns + 16) * (1 if options.banded else 50)
        shares = np.cumsum(sizes) // _CELLS_AT_ONCE
        ends = [*(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(batch)]
        return (batch.slice(a, b) for a, b in zip([0, *ends], ends, strict=False) if a < b)

    def job(
        self, batch: Batch, worker: Worker | None = None, mxsize: float = AlignOptions.mxsize
    ) -> Job:
        worker = worker or Worker(np.zeros(1, np.int32))
        return Job(batch, self.model.plan, worker, _BLOCK_BYTES, int(mxsize * _MEGABYTE))


class _Work:
    """One batch on one thread."""

    def __init__(
        self, aligner: Aligner, batch: Batch, options: AlignOptions, worker: Worker, threads: int
    ) -> None:
        self.aligner, self.batch, self.options, self.threads = aligner, batch, options, threads
        self.job = aligner.job(batch, worker, options.mxsize)
        self.labels = np.full(len(batch.codes), label(0, INSERTED), np.int32)
        self.confidence = np.zeros(len(batch.codes), np.float32)
        self.bits = np.full(len(batch), -np.inf)

    def run(self, seed: int, first_number: int) -> Aligned:
        job, start = self.job, time.perf_counter()
        order = np.arange(len(self.batch))
        worth = self._worth_banding() & bool(self.options.banded)
        self._band(order[worth])
        self.aligner.model.measure(SINGLE, job, order[~worth])
        banded = time.perf_counter()
        random = {"seed": seed, "first_number": first_number}
        # Bands this wide leave the range of single precision.
        self._align(SINGLE, order[job.sizes[:, 0] < _SINGLE_BYTES], random)
        if not self.aligner.follows_cmalign:
            # Pairs can outweigh all that the profile sees in a poor fit, so those are done exactly.
            cheap = self.batch.lengths**2 * self.aligner.columns < _CHEAP_CELLS
            doubtful = job.banded & cheap & (self.bits < _POOR_FIT)
            self.bits[doubtful], job.banded[doubtful] = -np.inf, False
        # Then come a wider type; bands that are joined, since the profile can jump where the model
        # cannot; and no bands at all.
        for attempt in range(3):
            failed = self.bits == -np.inf
            if not len(order := np.flatnonzero(failed & job.banded if attempt else failed)):
                break
            if attempt == 1:
                job.bands[order] = joined(job.bands[order], self.batch.lengths[order])
            job.banded[order] &= attempt < 2
            job.modes[order] = -1
            self.aligner.model.measure(DOUBLE, job, order)
            self._align(DOUBLE, order, random)
        modes = np.array([*self.aligner.model.plan.modes, 0])[job.modes]
        return Aligned(
            self.batch,
            self.labels,
            self.confidence if self.options.confidence else None,
            self.bits,
            np.where(self.bits > -np.inf, modes, 0),
            self._other_strand(),
            job.sizes[:, 0] / _MEGABYTE,
            (banded - start, time.perf_counter() - banded),
        )

    def expect(self, weights: Floats) -> tuple[Floats, Floats]:
        job, model, lengths = self.job, self.aligner.model, self.batch.lengths
        self._band(order := np.flatnonzero(self._worth_banding()))
        job.bands[order] = joined(job.bands[order], lengths[order])
        wanted = {"counts": model.new_counts(), "sequence_weights": weights}
        for _ in range(2):
            model.measure(DOUBLE, job, order := np.flatnonzero(self.bits == -np.inf))
            fitting_threads(1, int(least_bytes(job.sizes[order]).max(initial=0)), "a row")
            self.bits[order] = model.run(Task.OUTSIDE, DOUBLE.sums, job, order, False, **wanted)[
                order
            ]
            job.banded[:], job.modes[:] = False, -1
        return self.bits, wanted["counts"]

    def _worth_banding(self) -> NDArray[np.bool_]:
        """Compare the vectors in a whole square of spans with those in a band and the profile."""
        lanes = max(self.aligner.model.instructions.vector_bytes // 4, 1)
        lengths = self.batch.lengths + 1
        vectors = -(-lengths // lanes)
        return np.asarray(lengths * vectors > 8 * -(-8 // lanes) + 2 * vectors)

    def _band(self, order: Integers) -> None:
        """Find bands, and tighten those whose blocks would exceed `mxsize`."""
        job, options, tau = self.job, self.options, self.options.tau
        limit = options.mxsize * _MEGABYTE * _BYTES_PER_INFERNAL_BYTE
        while len(order):
            bits = self.aligner.profile.run(
                Task.BANDS, INSIDE, job, order, tau=tau, budget=PROFILE_BYTES
            )
            job.bands[order], job.open[order] = missing_ends(
                job.bands[order], self.batch.lengths[order], options.trunc
            )
            job.banded[order], job.modes[order] = bits[order] > -np.inf, -1
            self.aligner.model.measure(SINGLE, job, order)
            if options.fixedtau or tau >= options.maxtau:
                break
            order = order[job.sizes[order, 0] > limit]
            tau = min(tau * _TAU_STEP, options.maxtau)

    def _align(self, precision: Precision, order: Integers, random: dict[str, Any]) -> None:
        job, model, method = self.job, self.aligner.model, self.options.method
        needs = least_bytes(job.sizes[order])
        if needs.max(initial=0) > _BLOCK_BYTES:
            order = order[needs < available_memory() / self.threads]
        found: dict[str, Any] = {"labels": self.labels, "confidence": self.confidence}
        if method == "cyk" and self.options.confidence:
            # Confidence is that of the best parse's own mode.
            order = order[model.run(Task.SCORE, precision.best, job, order)[order] > -np.inf]
        # Only outside values show whether odds have lost anything.
        if method != "cyk" or self.options.confidence:
            counts = np.zeros(len(self.batch), np.int64)
            counts[order] = job.sizes[order, 2]
            found |= {
                "posteriors": np.empty(counts.sum(), f"f{precision.best[0].bytes}"),
                "posterior_offsets": np.cumsum(counts) - counts,
            }
            inside = model.run(Task.OUTSIDE, precision.sums, job, order, **found)
            order = order[inside[order] > -np.inf]
        semirings = precision.sums if method == "sample" else precision.best
        traced = model.run(Task.TRACE, semirings, job, order, method == "optacc", **found, **random)
        order = order[traced[order] > -np.inf]
        self.bits[order] = (inside if method == "optacc" else traced)[order]

    def _other_strand(self) -> NDArray[np.bool_]:
        """Ask the profile about both strands of the sequences that fit poorly."""
        batch, lengths = self.batch, self.batch.lengths
        least = np.maximum(_POOR_FIT, _PAIRS_ALONE * lengths)
        poor = np.flatnonzero((self.bits < least) & (lengths > _POOR_FIT))
        if not (len(poor) and self.options.check_strand):
            return np.zeros(len(batch), bool)
        turned = self.aligner.job(RNA.reverse_complement(batch), self.job.worker)
        other = self.aligner.profile.run(Task.SCORE, INSIDE, turned, poor, budget=PROFILE_BYTES)
        return np.asarray(other > np.maximum(self.bits, 0) + _POOR_FIT)
