"""Expected counts in bands, against finite differences of the banded Inside score."""

from dataclasses import replace

import numpy as np
import pytest
from generators import random_sequence, random_weights

import gramc
from gramc.alphabet import RNA
from gramc.compiler.banded import DOUBLE, SINGLE, Task
from gramc.compiler.block_schedule import block_plan
from gramc.family.configure import configure
from gramc.tasks.align import Aligner
from gramc.tasks.plans import AlignmentPlans


def aligner_for(family, lanes):
    configured = configure(family, False, False)
    plan = block_plan(configured.weighted, configured.hints)
    return Aligner(AlignmentPlans(plan, plan, len(family.consensus), False), lanes)


# Bands are rounded up to whole vectors, so only scalar code gives both precisions the same ones.
@pytest.mark.parametrize(("precision", "lanes"), [(SINGLE, "scalar"), (DOUBLE, None)])
def test_emission_counts_are_the_gradient_of_the_weighted_banded_score(precision, lanes):
    rng = np.random.default_rng(1)
    family = gramc.build(consensus="*<*<>><*>").family
    weighted = random_weights(rng, family.weighted.grammar, 0)
    batch = RNA.encode([random_sequence(rng, n, 0.2) for n in (9, 12, 21)])
    importance, order = np.array([0.5, 2.0, 1.0]), np.arange(3)

    def run(weighted, semirings, task, **more):
        aligner = aligner_for(replace(family, weighted=weighted), lanes)
        job = aligner.job(batch)
        middles = np.outer(batch.lengths, np.linspace(0, 1, job.bands.shape[1])).astype(int)
        job.bands[:] = (middles[..., None] + [-3, 3]).clip(0, batch.lengths[:, None, None])
        job.banded[:], job.open[:] = True, (0, job.bands.shape[1] - 1)
        return importance @ aligner.model.run(task, semirings, job, order, **more)

    model = aligner_for(replace(family, weighted=weighted), lanes).model
    counts = model.new_counts()
    sums = precision.sums + DOUBLE.sums
    run(weighted, sums, Task.OUTSIDE, counts=counts, sequence_weights=importance)
    found = model.emission_counts(counts, RNA)
    assert {x.ndim for x in found.values()} == {1, 2}

    directions = {id(weighted.emissions[k]): rng.normal(size=x.shape) for k, x in found.items()}
    slope = sum((directions[id(weighted.emissions[k])] * x).sum() for k, x in found.items())

    def moved(step):
        tables = [
            x + step * directions[id(x)] if id(x) in directions else x for x in weighted.emissions
        ]
        return run(replace(weighted, emissions=tables), DOUBLE.sums, Task.SCORE)

    assert slope == pytest.approx((moved(1e-4) - moved(-1e-4)) / 2e-4, abs=1e-4)
