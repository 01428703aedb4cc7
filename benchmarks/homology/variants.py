"""Prototypes, semantics and algebras side by side, with the same training and no filters."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gramc
from benchmarks.harness import output, write_fasta
from benchmarks.homology.accuracy import Accuracy, accuracy, read_alignment
from benchmarks.homology.contest import Contest
from benchmarks.homology.judging import Outcome
from benchmarks.homology.searches import PROGRAMS, Benchmark
from gramc.alphabet import RNA, Batch
from gramc.family.prototypes import PROTOTYPES

Maker = Callable[[Path], gramc.Model]
CMBUILD, CMALIGN = "cmbuild's", "cmbuild's, cmalign"


class Measured(NamedTuple):
    """One model of one family."""

    inside: Outcome
    cyk: Outcome | None
    accuracy: Accuracy | None
    rules: int
    seconds: float  # of CPU, for Inside on the members and their rivals


def makers(benchmark: Benchmark) -> dict[str, Maker]:
    own: dict[str, Maker] = {
        f"{name}, {semantics}": partial(gramc.build, prototype=name, semantics=semantics)
        for name in PROTOTYPES
        for semantics in ("trace", "alignment")
    }
    return own | {
        "infernal, alignment": partial(gramc.build, prototype="infernal"),
        CMBUILD: lambda seed: gramc.load(benchmark.peer_model(seed)),
        f"{CMBUILD}, fitted": lambda seed: gramc.build(
            benchmark.peer_model(seed), semantics="trace"
        ),
    }


def measure(
    benchmark: Benchmark, contest: Contest, seed: Path, make: Maker, with_cyk: bool
) -> Measured:
    model = make(seed)
    rivals = contest.rivals(benchmark.hits(program, seed) for program in PROGRAMS)
    contest.outcome(model, seed.stem, [], "inside")  # compiles
    start = time.process_time()
    inside = contest.outcome(model, seed.stem, rivals, "inside")
    seconds = time.process_time() - start
    cyk = contest.outcome(model, seed.stem, rivals, "cyk") if with_cyk else None
    aligned = _accuracy(benchmark, seed, model, lambda rows: model.align(rows, cpu=1).text())
    return Measured(inside, cyk, aligned, model.summary()["rules"], seconds)


def cmalign_accuracies(benchmark: Benchmark) -> Iterator[Accuracy | None]:
    def aligned(model: Path, rows: list[str]) -> str:
        return output("cmalign", "--cpu", 0, model, write_fasta(model.with_suffix(".fa"), rows))

    for seed in benchmark.seeds:
        model = benchmark.peer_model(seed)
        yield _accuracy(benchmark, seed, gramc.load(model), partial(aligned, model))


def _accuracy(
    benchmark: Benchmark, seed: Path, model: gramc.Model, align: Callable[[list[str]], str]
) -> Accuracy | None:
    """The judged columns are those that both programs take as consensus."""
    if not (held_out := benchmark.folder / "test" / seed.name).exists():
        return None
    truth = read_alignment(held_out)
    theirs = gramc.load(benchmark.peer_model(seed)).annotation.seed_columns
    judged = np.intersect1d(theirs, model.annotation.seed_columns) - 1
    return accuracy(truth, model.family, align(RNA.texts(Batch.of_rows(truth.codes))), judged)
