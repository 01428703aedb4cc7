"""What Outside gives: exact posteriors of residues, and expected counts of rules."""

import numpy as np

from gramc.alphabet import Batch, Floats
from gramc.compiler.banded import DOUBLE, Task
from gramc.compiler.threads import fitting_threads
from gramc.family.labels import KINDS, MATCHED
from gramc.tasks.align import Aligner


def column_posteriors(aligner: Aligner, batch: Batch) -> list[Floats]:
    model, only = aligner.model, np.zeros(1, np.int64)
    found = []
    for number, length in enumerate(batch.lengths.tolist()):
        job = aligner.job(batch.slice(number, number + 1))
        fitting_threads(1, int(model.measure(DOUBLE, job, only)[0]), "this sequence")
        flat, (ranges,) = np.zeros(job.sizes[0, 2]), job.ranges
        model.run(Task.OUTSIDE, DOUBLE.sums, job, only, posteriors=flat, posterior_offsets=only)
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
    model, only = aligner.model, np.zeros(1, np.int64)
    counts = np.zeros((len(batch), rules))
    for number in range(len(batch)):
        job = aligner.job(batch.slice(number, number + 1))
        fitting_threads(1, int(model.measure(DOUBLE, job, only)[0]), "this sequence")
        by_edge = np.zeros(len(model.plan.edge_bits))
        model.run(Task.OUTSIDE, DOUBLE.sums, job, only, counts=by_edge)
        counts[number] = model.rule_counts(by_edge)[:rules]
    return counts
