"""Exact scoring and building, against cmalign and cmbuild."""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

import gramc
from benchmarks.harness import (
    GRAMC,
    Data,
    Family,
    Row,
    call,
    model_columns,
    print_machine,
    print_table,
    process,
    write_fasta,
)

CMALIGN = ("cmalign", "--cpu", 0, "-g", "--notrunc", "--cyk", "--noprob", "--nonbanded")


def against_cmalign(family: Family, seconds: float, scratch: Path) -> Row:
    columns = model_columns(family.model)
    peer = (*CMALIGN, *(["--small"] if columns > 500 else []), family.model)
    # cmalign takes about 20 ns for each cubed column.
    sequences = family.members(max(2, round(seconds / (2e-8 * columns**3))))
    fasta = write_fasta(scratch / "batch.fa", sequences)
    peers = process(*peer, fasta).seconds
    cyk, inside = (
        process(GRAMC, "score", family.model, fasta, "--algebra", x, "--cpu", 1, repeats=4).seconds
        for x in ("cyk", "inside")
    )
    model = gramc.load(family.model)
    warm = call(partial(model.score, sequences, cpu=1))
    warm_inside = call(partial(model.score, sequences, algebra="inside", cpu=1))
    traced = call(partial(model.parse, sequences, cpu=1), repeats=2)
    ratios = (f"{peers / ours:.0f}x" for ours in (cyk, warm, traced))
    return (
        family.label,
        f"{len(sequences):,}",
        f"{peers:.1f} s",
        *ratios,
        f"{inside / cyk:.2f}",
        f"{warm_inside / warm:.2f}",
    )


def busy_batch(family: Family, seconds: float, path: Path) -> tuple[list[str], Path]:
    """Return members that keep gramc busy for about this long on one core."""
    model, sample = gramc.load(family.model), family.members(2)
    pool = family.members(max(4, min(2000, round(1e9 / model_columns(family.model) ** 3))))
    model.score(sample)
    sequences = pool * max(1, round(seconds / call(partial(model.score, pool, cpu=1))))
    return sequences, write_fasta(path, sequences)


def threads(family: Family, scratch: Path) -> Row:
    sequences, fasta = busy_batch(family, 4, scratch / "batch.fa")
    model = gramc.load(family.model)
    command = [process(GRAMC, "score", family.model, fasta, "--cpu", n, repeats=2) for n in (1, 2)]
    python = [call(partial(model.score, sequences, cpu=n), repeats=2) for n in (1, 2)]
    ratios = command[0].seconds / command[1].seconds, python[0] / python[1]
    return family.label, f"{len(sequences):,}", *(f"{ratio:.2f}x" for ratio in ratios)


def g5m_speedups(family: Family, scratch: Path) -> tuple[float, float, float]:
    sequences, fasta = busy_batch(family, 2, scratch / "batch.fa")
    models = gramc.load(family.model), gramc.build(family.seed, prototype="g5")
    models[1].save(scratch / "g5m.gramc")
    imported, own = (
        process(GRAMC, "score", path, fasta, "--cpu", 1, repeats=2).seconds
        for path in (family.model, scratch / "g5m.gramc")
    )
    some = sequences[: len(sequences) // 4 + 1]
    cyk = [call(partial(model.score, some, cpu=1), repeats=2) for model in models]
    inside = call(partial(models[1].score, some, algebra="inside", cpu=1), repeats=2)
    return imported / own, cyk[0] / cyk[1], inside / cyk[1]


def g5m(families: list[Family], scratch: Path) -> Iterator[Row]:
    labels = (
        "G5M's speed over the imported model's, command",
        "The same, Python",
        "G5M's Inside time over its CYK time, Python",
    )
    measured = zip(*(g5m_speedups(family, scratch) for family in families), strict=True)
    for label, ratios in zip(labels, measured, strict=True):
        yield label, *(f"{pick(ratios):.2f}" for pick in (min, statistics.median, max))


def fixed_costs(data: Data) -> Iterator[Row]:
    trna, ssu, scratch = data.family("RF00005"), data.family("RF00177"), data.scratch
    fasta = write_fasta(scratch / "one.fa", trna.members(1))
    cold = partial(process, GRAMC, "score", env={"GRAMC_CACHE": str(scratch / "cache")})
    yield "Scoring one tRNA with an empty cache", f"{cold(trna.model, fasta).seconds:.2f} s"
    yield "The same, warm", f"{cold(trna.model, fasta, repeats=9).seconds:.3f} s"
    fasta = write_fasta(scratch / "one.fa", ssu.members(1))
    for algebra in "cyk", "inside":
        usage = process(GRAMC, "score", ssu.model, fasta, "--algebra", algebra, repeats=2)
        yield f"One SSU rRNA, {algebra}", f"{usage.seconds:.2f} s, {usage.megabytes:.0f} MB"
    for seed in ssu.seed, data.family("RF02541").seed:
        peers = process("cmbuild", "-F", scratch / "built.cm", seed).seconds
        ours = process(GRAMC, "build", seed, "-o", scratch / "built.gramc", repeats=3).seconds
        python = call(partial(gramc.build, seed))
        yield (
            f"Building {seed.stem}; `cmbuild` takes {peers:.1f} s",
            f"{ours:.2f} s, {peers / ours:.0f}x; in Python {python:.2f} s",
        )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seconds", default=40.0, help="About how long cmalign takes for each family.")
@click.option("--shuffle", default=0, help="The seed that picks families.")
@click.option("--only", type=click.Choice(["cmalign", "threads", "g5m", "fixed"]), multiple=True)
def main(folder: Path, seconds: float, shuffle: int, only: tuple[str, ...]) -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data = Data(folder, scratch)
        named = [data.family(accession) for accession in ("RF00005", "RF00010", "RF00177")]
        families = data.by_size([21, 45, 130, 220, 650], shuffle) + named
        families.sort(key=lambda family: model_columns(family.model))
        speed = ["Command", "Python", "Python, with traceback"]
        inside = ["Inside / CYK, command", "Inside / CYK, Python"]
        tables = {
            "cmalign": (
                ["Family (columns)", "Sequences", "`cmalign`", *speed, *inside],
                (against_cmalign(family, seconds, scratch) for family in families),
            ),
            "threads": (
                ["Family (columns)", "Sequences", "Two threads, command", "Python"],
                (threads(family, scratch) for family in families),
            ),
            "g5m": (
                ["15 random families", "Least", "Median", "Most"],
                g5m(data.families(shuffle)[:15], scratch),
            ),
            "fixed": (["Whole process", "Result"], fixed_costs(data)),
        }
        for key in only or tables:
            print_table(*tables[key])


if __name__ == "__main__":
    main()
