"""Aligning sequences to a model: bands, posteriors, then the parse that is wanted."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Batch, Floats, Integers
from gramc.compiler.banded import BEST, SUMS, Banded, Job, Task, Worker, least_bytes
from gramc.compiler.block_schedule import BlockPlan
from gramc.compiler.cache import default_cache, digest
from gramc.compiler.threads import available_memory, thread_count
from gramc.errors import InputError, option
from gramc.family.labels import INSERTED, label
from gramc.formats.family import Family

Method = Literal["optacc", "cyk", "sample"]

_MEGABYTE = 1_000_000
# Keeping more than this saves little time, and leaves the caches.
_BLOCK_BYTES, _PROFILE_BYTES = 96 * _MEGABYTE, 6 * _MEGABYTE
# Blocks hold every node in float64, and so take about this many times Infernal's matrices.
_BYTES_PER_INFERNAL_BYTE = 3
_TAU_STEP = 16
_CELLS_AT_ONCE = 1_500_000  # columns times residues, in one thread's share of the work
_STRAND_MARGIN = 15  # bits


@dataclass(frozen=True)
class AlignOptions:
    """The defaults are cmalign's. `mxsize` is in megabytes, and a `seed` of 0 is an arbitrary one."""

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


@cache
def _source_digest() -> str:
    paths = sorted(Path(__file__).parent.parent.glob("[acf]*/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _plans(family: Family, local: bool, trunc: bool) -> tuple[BlockPlan, BlockPlan]:
    """Return the plans of the configured model and of its profile. A large one takes seconds."""

    def make() -> tuple[BlockPlan, BlockPlan]:
        from gramc.compiler.block_schedule import block_plan
        from gramc.family.configure import configure
        from gramc.family.profile import profile

        configured = configure(family, local, trunc)
        return block_plan(configured.weighted, configured.hints), block_plan(*profile(configured, local, trunc))

    weighted = family.weighted
    tables = [b"" if table is None else table.tobytes() for table in weighted.emissions]
    numbers = hashlib.sha256(b"|".join([weighted.weights.tobytes(), *tables])).hexdigest()
    described = family.consensus, family.prototype, family.background.tolist(), family.annotation.settings
    key = digest(_source_digest(), weighted.grammar, numbers, described, local, trunc)
    return default_cache().remembered(f"plans_{key}", make)


class Aligner:
    def __init__(self, family: Family, local: bool, trunc: bool, instructions: str | None = None) -> None:
        self.columns = len(family.consensus)
        self.model, self.profile = (Banded(x, instructions) for x in _plans(family, local, trunc))

    def align(self, batches: Iterable[Batch], options: AlignOptions, cpu: int | None) -> Iterator[Aligned]:
        """Yield results in order, for consecutive slices of the batches."""
        threads, worker = thread_count(cpu), Worker(np.zeros(1, np.int32))
        seed = (options.seed or int.from_bytes(os.urandom(8))) % 2**64
        pending: deque[Future[Aligned]] = deque()
        done = 0
        with ThreadPoolExecutor(threads) as pool:
            try:
                for batch in (piece for whole in batches for piece in self._slices(whole, options)):
                    work = _Work(self, batch, options, worker, threads)
                    pending.append(pool.submit(work.run, seed, done))
                    done += len(batch)
                    # One thread gets no work ahead, so that its caller does not make a second.
                    if len(pending) > 4 * (threads - 1):
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                worker.stop[0] = 1

    def _slices(self, batch: Batch, options: AlignOptions) -> Iterator[Batch]:
        sizes = (batch.lengths + 16) * (self.columns + 16) * (1 if options.banded else 50)
        shares = np.cumsum(sizes) // _CELLS_AT_ONCE
        ends = [*(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(batch)]
        return (batch.slice(a, b) for a, b in zip([0, *ends], ends, strict=False) if a < b)

    def job(self, batch: Batch, worker: Worker | None = None, budget: int = _BLOCK_BYTES) -> Job:
        return Job(batch, self.columns + 1, worker or Worker(np.zeros(1, np.int32)), budget)


class _Work:
    """One batch on one thread."""

    def __init__(self, aligner: Aligner, batch: Batch, options: AlignOptions, worker: Worker, threads: int) -> None:
        self.aligner, self.batch, self.options, self.threads = aligner, batch, options, threads
        self.job = aligner.job(batch, worker, int(min(options.mxsize * _MEGABYTE, _BLOCK_BYTES)))
        self.labels = np.full(len(batch.codes), label(0, INSERTED), np.int32)
        self.confidence = np.zeros(len(batch.codes), np.float32)
        self.bits = np.full(len(batch), -np.inf)
        self.sizes = np.zeros((len(batch), 3), np.int64)

    def run(self, seed: int, first_number: int) -> Aligned:
        job, start = self.job, time.perf_counter()
        order = np.arange(len(self.batch))
        if self.options.banded:
            self._band(order[self._worth_banding()])
        banded = time.perf_counter()
        for attempt in range(3):
            self._align(order, {"seed": seed, "first_number": first_number})
            if not len(order := order[job.banded[order] & (self.bits[order] == -np.inf)]):
                break
            # The profile can jump where the model cannot. Joined bands always hold a global path.
            job.bands[order], job.banded[order] = _joined(job.bands[order]), attempt == 0
            job.modes[order] = -1
        modes = np.array([*self.aligner.model.plan.modes, 0])[job.modes]
        return Aligned(
            self.batch,
            self.labels,
            self.confidence if self.options.confidence else None,
            self.bits,
            np.where(self.bits > -np.inf, modes, 0),
            self._other_strand(),
            np.minimum(self.sizes[:, 0], job.budget + 4 * self.sizes[:, 1]) / _MEGABYTE,
            (banded - start, time.perf_counter() - banded),
        )

    def _worth_banding(self) -> NDArray[np.bool_]:
        """Compare the vectors of a whole square of spans with those of a band and of the profile."""
        lanes = max(self.aligner.model.instructions.vector_bytes // 8, 1)
        lengths = self.batch.lengths + 1
        vectors = -(-lengths // lanes)
        return np.asarray(lengths * vectors > 8 * -(-8 // lanes) + 2 * vectors)

    def _band(self, order: Integers) -> None:
        """Find bands, and tighten those whose blocks would exceed `mxsize`."""
        job, options, tau = self.job, self.options, self.options.tau
        limit = options.mxsize * _MEGABYTE * _BYTES_PER_INFERNAL_BYTE
        while len(order):
            budget = min(job.budget, _PROFILE_BYTES)
            bits = self.aligner.profile.run(Task.BANDS, SUMS, job, order, tau=tau, budget=budget)
            job.bands[order] = _with_missing_ends(job.bands[order], self.batch.lengths[order])
            job.banded[order], job.modes[order] = bits[order] > -np.inf, -1
            if options.fixedtau or tau >= options.maxtau:
                break
            order = order[self.aligner.model.measure(job, order)[order, 0] > limit]
            tau = min(tau * _TAU_STEP, options.maxtau)

    def _align(self, order: Integers, random: dict[str, Any]) -> None:
        job, model, method = self.job, self.aligner.model, self.options.method
        self.sizes[order] = model.measure(job, order)[order]
        needs = least_bytes(self.sizes[order])
        if needs.max() > _BLOCK_BYTES:
            order = order[needs < available_memory() / self.threads]
        found: dict[str, Any] = {"labels": self.labels, "confidence": self.confidence}
        if method == "cyk" and self.options.confidence:
            # Confidence is that of the best parse's own mode.
            order = order[model.run(Task.SCORE, BEST, job, order)[order] > -np.inf]
        if method == "optacc" or self.options.confidence:
            counts = np.zeros(len(self.batch), np.int64)
            counts[order] = self.sizes[order, 2]
            found |= {"posteriors": np.empty(counts.sum()), "posterior_offsets": np.cumsum(counts) - counts}
            inside = model.run(Task.OUTSIDE, SUMS, job, order, **found)
            order = order[inside[order] > -np.inf]
        semirings = SUMS if method == "sample" else BEST
        traced = model.run(Task.TRACE, semirings, job, order, method == "optacc", **found, **random)
        self.bits[order] = (inside if method == "optacc" else traced)[order]

    def _other_strand(self) -> NDArray[np.bool_]:
        """Ask the profile about both strands of the sequences that fit poorly."""
        batch, lengths = self.batch, self.batch.lengths
        poor = np.flatnonzero((self.bits < _STRAND_MARGIN) & (lengths > _STRAND_MARGIN))
        if not len(poor):
            return np.zeros(len(batch), bool)
        turned = self.aligner.job(RNA.reverse_complement(batch), self.job.worker, _PROFILE_BYTES)
        other = self.aligner.profile.run(Task.SCORE, SUMS, turned, poor)
        return np.asarray(other > np.maximum(self.bits, 0) + _STRAND_MARGIN)


def _with_missing_ends(bands: NDArray[np.int32], lengths: Integers) -> NDArray[np.int32]:
    """Put the gaps before a possible start at position 0, and those after an end at the last."""
    first, last = bands[..., 0], bands[..., 1]
    held, ends = first <= last, lengths[:, None]
    before = np.logical_or.accumulate((held & (first <= 1))[:, ::-1], axis=1)[:, ::-1]
    after = np.logical_or.accumulate(held & (last == ends), axis=1)
    first, last = np.where(held, first, ends + 1), np.where(held, last, -1)
    first = np.where(before, 0, np.where(after, np.minimum(first, ends), first))
    last = np.where(after, ends, np.where(before, np.maximum(last, 0), last))
    return np.stack([first, last], axis=2).astype(np.int32)


def _joined(bands: NDArray[np.int32]) -> NDArray[np.int32]:
    """Widen bands until each overlaps the next."""
    first = np.minimum.accumulate(bands[:, ::-1, 0], axis=1)[:, ::-1]
    last = np.maximum.accumulate(bands[:, :, 1], axis=1)
    low, high = np.minimum(first, last), np.maximum(first, last)
    low[:, 1:] = np.minimum(low[:, 1:], last[:, :-1])
    return np.stack([low.clip(0), high.clip(None, last[:, -1:])], axis=2)
