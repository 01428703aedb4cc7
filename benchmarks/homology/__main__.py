"""Sensitivity and alignment accuracy beside Infernal's. Results are kept in FOLDER/work."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.harness import Row, print_table
from benchmarks.homology import plots, variants
from benchmarks.homology.contest import Contest
from benchmarks.homology.judging import Outcome, interval
from benchmarks.homology.planting import write_benchmark
from benchmarks.homology.searches import PROGRAMS, Benchmark
from gramc.alphabet import Integers

_EXISTING = click.Path(exists=True, path_type=Path)
_DEFAULT = "affine, trace"


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("data", type=_EXISTING)
@click.argument("part", type=click.Choice(["tuning", "reporting"]))
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("genomes", type=_EXISTING, nargs=-1, required=True)
def make(data: Path, part: str, folder: Path, genomes: list[Path]) -> None:
    """Write a benchmark from Rfam's seeds, with background from real genomes."""
    write_benchmark(data, part, genomes, folder)


def _beside(values: Sequence[int] | Integers, others: Sequence[int] | Integers) -> str:
    """Return a sum over families, and the interval of its difference from another."""
    if list(values) == list(others):
        return f"{sum(values):,}"
    low, high = interval(np.subtract(values, others))
    return f"{sum(values):,} ({low:+,.0f} to {high:+,.0f})"


def _missed_and_errors(own: Sequence[Outcome], other: Sequence[Outcome]) -> list[str]:
    return [
        _beside(*([getattr(x, name) for x in each] for each in (own, other)))
        for name in ("missed", "errors")
    ]


@main.command()
@click.argument("folder", type=_EXISTING)
@click.argument("calibrated", metavar="TRNA.cm", type=_EXISTING)
@click.option("--plot", type=click.Path(path_type=Path))
def search(folder: Path, calibrated: Path, plot: Path | None) -> None:
    """Build and search with each program's defaults."""
    benchmark = Benchmark(folder, calibrated)
    found = {program: list(benchmark.outcomes(program)) for program in PROGRAMS}
    rows = (
        (name, sum(len(x.members) for x in own), *_missed_and_errors(own, found["infernal"]))
        for name, own in found.items()
    )
    print_table(["Program", "Members", "Missed", "Errors"], rows)
    pooled = Outcome.pooled(benchmark.outcomes("gramc", by_evalue=True))
    print(f"\nPooled by E-value, gramc misses {pooled.missed} and makes {pooled.errors} errors.")
    counts = (
        (x, *(np.sum(each >= -np.log10(x)) for each in pooled)) for x in (0.001, 0.01, 0.1, 1)
    )
    print_table(["E-value", "Members", "False hits"], counts)
    if plot:
        plots.sensitivity(found, plot)


@main.command()
@click.argument("folder", type=_EXISTING)
@click.argument("calibrated", metavar="TRNA.cm", type=_EXISTING)
@click.option("--only", multiple=True, help="A row's name; may be repeated.")
@click.option("--plot", type=click.Path(path_type=Path))
def compare(folder: Path, calibrated: Path, only: list[str], plot: Path | None) -> None:
    """Compare models with no filters. Intervals are of differences from the default."""
    benchmark, contest = Benchmark(folder, calibrated), Contest(folder)

    def kept(name: str, run: Callable[[], Iterator[Any]]) -> list[Any]:
        if not (path := benchmark.work("variants") / f"{name}.pickle").exists():
            path.write_bytes(pickle.dumps(list(run())))
        return list(pickle.loads(path.read_bytes()))

    def measured(name: str, maker: variants.Maker) -> Iterator[variants.Measured]:
        with_cyk = name.startswith("affine")
        return (variants.measure(benchmark, contest, x, maker, with_cyk) for x in benchmark.seeds)

    found = {
        name: kept(name, partial(measured, name, maker))
        for name, maker in variants.makers(benchmark).items()
        if name in (only or [name]) or name == _DEFAULT
    }
    usual, outcomes = found[_DEFAULT], {}
    for name, own in found.items():
        outcomes[name] = [x.inside for x in own]
        if own[0].cyk:
            outcomes[f"{name}, CYK"] = [x.cyk for x in own]

    def cost(own: list[variants.Measured], name: str) -> str:
        values, totals = (np.array([getattr(x, name) for x in each]) for each in (own, usual))
        return "{:.2f} ({:.2f} to {:.2f})".format(
            values.sum() / totals.sum(), *interval(values, totals)
        )

    def sensitivity() -> Iterator[Row]:
        for name, own in outcomes.items():
            costs = [cost(found[name], x) if name in found else "" for x in ("rules", "seconds")]
            yield name, *_missed_and_errors(own, outcomes[_DEFAULT]), *costs

    print_table(["Model", "Missed", "Errors", "Rules", "Time"], sensitivity())
    if usual[0].accuracy:
        placed = {name: np.array([x.accuracy for x in own]) for name, own in found.items()}
        placed[variants.CMALIGN] = np.array(
            kept("cmalign", partial(variants.cmalign_accuracies, benchmark))
        )
        residues, _, pairs, _ = placed[_DEFAULT].sum(axis=0)
        rows = (
            (name, *(_beside(own[:, k], placed[_DEFAULT][:, k]) for k in (1, 3)))
            for name, own in placed.items()
        )
        print_table(["Model", f"Misplaced of {residues:,}", f"Wrong pairs of {pairs:,}"], rows)
        if plot:
            plots.comparison(outcomes, placed, _DEFAULT, plot)


if __name__ == "__main__":
    main()
