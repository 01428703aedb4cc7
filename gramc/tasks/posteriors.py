"""What Outside gives: exact posteriors of residues, and expected counts of rules."""

from collections.abc import Iterator

import numpy as np

from gramc.alphabet import Batch, Floats
from gramc.compiler.banded import DOUBLE, Job, Task, least_bytes
from gramc.compiler.threads import fitting_threads
from gramc.formats.hits import KINDS, MATCHED
from gramc.tasks.align import Aligner

_ONLY = np.zeros(1, np.int64)  # the number, and the offset, of a job's one sequence


def _jobs(aligner: Aligner, batch: Batch) -> Iterator[Job]:
    """Yield an unbanded job for each sequence, measured and known to fit in memory."""
    for number in range(len(batch)):
        job = aligner.job(batch.slice(number, number + 1))
        aligner.model.measure(DOUBLE, job, _ONLY)
        fitting_threads(1, int(least_bytes(job.sizes)[0]), "this sequence")
        yield job


def column_posteriors(aligner: Aligner, batch: Batch) -> list[Floats]:
    model, found = aligner.model, []
    for job, length in zip(_jobs(aligner, batch), batch.lengths.tolist(), strict=True):
        flat, (ranges,) = np.zeros(job.sizes[0, 2]), job.ranges
        model.run(Task.OUTSIDE, DOUBLE.sums, job, _ONLY, posteriors=flat, posterior_offsets=_ONLY)
        first, count = ranges.T
        labels = np.repeat(np.arange(len(ranges)), count)
        positions = np.arange(len(flat)) - np.repeat(np.cumsum(count) - count - first, count)
        columns = np.where(labels % KINDS == MATCHED, labels // KINDS, 0)
        real = (positions >= 0) & (positions < length)
        width = aligner.columns + 1
        totals = np.bincount((positions * width + columns)[real], flat[real], length * width)
        found.append(np.asarray(totals, dtype=float).reshape(length, width))
    return found


def expected_counts(aligner: Aligner, batch: Batch, rules: int) -> Floats:
    """For a global model, whose own `rules` come before those that configuring added."""
    model, counts = aligner.model, np.zeros((len(batch), rules))
    for number, job in enumerate(_jobs(aligner, batch)):
        own = model.new_counts()
        model.run(Task.OUTSIDE, DOUBLE.sums, job, _ONLY, counts=own)
        counts[number] = model.rule_counts(own)[:rules]
    return counts
