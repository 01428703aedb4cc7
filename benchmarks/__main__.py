"""Time every feature on one core, by command and in Python, beside Infernal where it has one."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

import gramc
from benchmarks.harness import (
    GRAMC,
    Data,
    Family,
    Row,
    call,
    forecast,
    model_columns,
    output,
    print_machine,
    print_table,
    process,
    seed_members,
    write_fasta,
)
from benchmarks.score import CMALIGN
from gramc.alphabet import RNA
from gramc.formats.fasta import read_fasta

Command = tuple[object, ...]


class Job(NamedTuple):
    """`peer` is Infernal's command, or a function that returns its seconds."""

    name: str
    command: Command
    python: Callable[[], object]
    peer: Command | Callable[[], float] | None = None


class Size(NamedTuple):
    columns: int
    sequences: int
    bases: int
    models: int


SIZES = Size(70, 10, 200_000, 5), Size(220, 1000, 4_000_000, 20)


def building(family: Family, scratch: Path) -> Iterator[Job]:
    seed, out, cm = family.seed, scratch / "out.gramc", scratch / "out.cm"
    cmbuild = "cmbuild", "-F", scratch / "peer.cm", seed
    yield Job("build", ("build", seed, "-o", out), lambda: gramc.build(seed), cmbuild)
    yield Job(
        "build -o X.cm",
        ("build", seed, "-o", cm),
        lambda: gramc.build(seed, prototype="infernal").save(cm),
        cmbuild,
    )
    yield Job(
        "build --refine",
        ("build", seed, "--refine", "--cpu", 1),
        lambda: gramc.refine(seed, cpu=1),
        ("cmbuild", "--refine", os.devnull, *cmbuild[1:]),
    )
    yield Job(
        "build X.cm --semantics trace",
        ("build", family.model, "--semantics", "trace"),
        lambda: gramc.build(family.model, semantics="trace"),
    )
    yield Job(
        "calibrate, built model",
        ("calibrate", out, "--cpu", 1),
        lambda: gramc.build(seed).calibrated(cpu=1),
        lambda: forecast(scratch / "peer.cm"),
    )


def using(family: Family, size: Size, scratch: Path) -> Iterator[Job]:
    path, model, count = family.model, gramc.load(family.model), size.sequences
    members = (seed_members(family.seed) * count)[:count]
    some = members[: max(count // 20, 10)]
    many, few = write_fasta(scratch / "many.fa", members), write_fasta(scratch / "few.fa", some)
    one = "--cpu", 1
    yield Job("show", ("show", path), lambda: gramc.load(path).summary(), ("cmstat", path))
    yield Job("show --svg", ("show", path, "--svg"), model.draw)
    yield Job("check", ("check", path, "--semantics", "trace"), lambda: model.check("trace"))
    yield Job(
        "count",
        ("count", path, "--length", size.columns, *one),
        lambda: model.count(size.columns, cpu=1),
    )
    yield Job(
        f"emit {count * 50:,}",
        ("emit", path, "-N", count * 50),
        lambda: model.emit(count * 50),
        ("cmemit", "-N", count * 50, path),
    )
    yield Job(
        f"score {len(some)}",
        ("score", path, few, *one),
        lambda: model.score(some, cpu=1),
        (*CMALIGN, path, few),
    )
    yield Job(f"fold {len(some)}", ("fold", path, few, *one), lambda: model.fold(some, cpu=1))
    yield Job(
        f"align {count:,}",
        ("align", path, many, *one),
        lambda: model.align(members, cpu=1).text(),
        ("cmalign", "--cpu", 0, path, many),
    )


def searching(family: Family, others: list[Family], text: str, scratch: Path) -> Iterator[Job]:
    genome, library = write_fasta(scratch / "genome.fa", [text]), scratch / "library.cm"
    built = Path(shutil.copy(scratch / "out.gramc", scratch / "built.gramc"))
    library.write_text("".join(each.model.read_text() for each in others))
    output("cmpress", "-F", library)
    bases, cmsearch = f"{len(text) / 1e6:g} Mb", ("cmsearch", "--cpu", 0, family.model, genome)
    for name, path in ("", family.model), (", built model", built):
        model = gramc.load(path)
        yield Job(
            f"search {bases}{name}",
            ("search", path, genome, "--cpu", 1),
            lambda: model.search(text, cpu=1),  # noqa: B023 (it runs before the next is made)
            cmsearch,
        )
    yield Job(
        f"scan --rfam {bases}, {len(others)} models",
        ("scan", "--rfam", library, genome, "--cpu", 1),
        lambda: list(gramc.scan(library, text, filters="rfam", cpu=1)),
        ("cmscan", "--rfam", "--cpu", 0, library, genome),
    )
    yield Job(
        f"background {bases}, order 6",
        ("background", genome, "--order", 6),
        lambda: gramc.background(text, order=6).summary(),
    )


def timed(job: Job) -> Row:
    """A first run fills the cache, and stands for all if it is long."""
    command = process(GRAMC, *job.command).seconds
    if command < 10:
        command = min(command, process(GRAMC, *job.command, repeats=1 + 2 * (command < 1)).seconds)
    python = call(job.python, 3 if command < 1 else 1)
    ours = f"{command:.2f} s", f"{python:.{max(2, 1 - math.floor(math.log10(python)))}f} s"
    if job.peer is None:
        return job.name, *ours, "", "", ""
    peer = job.peer() if callable(job.peer) else process(*job.peer).seconds
    return job.name, *ours, f"{peer:,.2f} s", *(f"{peer / x:,.1f}x" for x in (command, python))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("genome", type=click.Path(exists=True, path_type=Path))
@click.option("--shuffle", default=7, help="Draws the families.")
@click.option("--only", default="", help="Time only the jobs whose names start so.")
def main(folder: Path, genome: Path, shuffle: int, only: str) -> None:
    print_machine()
    text = RNA.decode(next(read_fasta(genome)).sequences[0])
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            data = Data(folder, scratch := Path(name))
            (family,), others = data.by_size([size.columns], shuffle), data.families(shuffle)
            gramc.build(family.seed).save(scratch / "out.gramc")
            output("cmbuild", scratch / "peer.cm", family.seed)
            kinds = (
                building(family, scratch),
                using(family, size, scratch),
                searching(family, others[: size.models], text[: size.bases], scratch),
            )
            title = f"{family.seed.stem}, {model_columns(family.model)} columns"
            print_table(
                [title, "Command", "Python", "Infernal", "Ratio, command", "Ratio, Python"],
                (timed(job) for jobs in kinds for job in jobs if job.name.startswith(only)),
            )


if __name__ == "__main__":
    main()
