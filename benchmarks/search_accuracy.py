"""Whether searches find Infernal's hits, and whether E-values are right.

Infernal's tables are kept in WORK, so that a second run repeats only gramc's part.
"""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np

import gramc
from benchmarks import hits
from benchmarks.harness import (
    GRAMC,
    Data,
    Family,
    Row,
    model_columns,
    output,
    print_table,
    write_fasta,
)
from benchmarks.homology import peer
from benchmarks.planted import planted
from gramc.alphabet import RNA
from gramc.formats.fasta import read_fasta
from gramc.tasks.search.calibrate import random_genome

Search = tuple[Path, Path]  # a model file, and sequences

_HEADER = ["Search", "Infernal's hits", "Found", "Within 0.5 bit", "Same ends"]
_HEADER += ["Higher", "Extra", "Of these, checked", "Confirmed"]
_LONGEST_CHECKED = 700


def compared(work: Path, name: str, searches: Sequence[Search], *flags: object) -> Row:
    """Hits that score higher than Infernal's, or that it lacks, are checked with its --max.

    That finds no truncated hits, and takes many minutes on a long one.
    """
    totals = np.zeros(8, int)
    for model, sequences in searches:
        stem = work / "-".join([re.sub(r"\W", "", name), model.stem, sequences.stem])
        tables = []
        for suffix, command in (".infernal", ["cmsearch"]), (".gramc", [GRAMC, "search"]):
            if not (table := stem.with_suffix(suffix)).exists() or suffix == ".gramc":
                draft = stem.with_suffix(".draft")
                output(*command, *flags, "--cpu", 0, "--noali", "--tblout", draft, model, sequences)
                draft.replace(table)
            tables.append(hits.read_table(table))
        found = hits.agreement(tables[0], tables[1])
        whole = [row for row in found.higher + found.extra if row.search_pass == 1]
        whole = [row for row in whole if row.high - row.low < _LONGEST_CHECKED]
        confirmed = sum(_confirmed(row, model, sequences, work, flags) for row in whole)
        totals += [*found[:4], len(found.higher), len(found.extra), len(whole), confirmed]
    return name, *totals


def _confirmed(
    hit: hits.Row, model: Path, fasta: Path, work: Path, flags: Sequence[object]
) -> bool:
    block = next(x for x in read_fasta(fasta) if hit.sequence in x.names)
    codes = block.sequences[block.names.index(hit.sequence)]
    near = write_fasta(work / "near.fa", [RNA.decode(codes[hit.low - 1 : hit.high])])
    strand = "--toponly" if hit.strand == "+" else "--bottomonly"
    longest = max((hit.high - hit.low + 2) / model_columns(model), 1.25)
    options = "--max", "-T", 0, "--cpu", 0, strand, *(x for x in flags if x == "-g")
    limits = "--wcx", longest, "--smxsize", 8000, "--mxsize", 8000
    output("cmsearch", *options, *limits, "--tblout", table := work / "near.tbl", model, near)
    return any(x.score > hit.score - 0.55 for x in hits.read_table(table))


def rmark_searches(rmark: Path, trna: Path, work: Path) -> list[Search]:
    return [(peer.built(x, trna, work), rmark / "genome.fa") for x in sorted(rmark.glob("train/*"))]


def against_rfam(families: Sequence[Family]) -> Iterator[Row]:
    """Compare the scores that have E = 0.01 in 10 Mb."""

    def score(line: list[float]) -> float:
        slope, location, _, residues, count, _ = line
        return location + math.log(1e7 * count / residues / 0.01) / slope

    models = [gramc.load(family.model) for family in families]
    fitted = [model.calibrated().annotation.calibration for model in models]
    for tag in "ECMLI", "ECMLC", "ECMGI", "ECMGC":
        stored = [score(model.annotation.calibration[tag]) for model in models]
        differences = np.array([score(own[tag]) for own in fitted]) - stored
        within = f"{np.sum(abs(differences) <= 1.5)} / {len(models)}"
        yield tag, within, f"{differences.mean():+.2f}", f"{differences.std():.2f}"


def false_hits(families: Sequence[Family], limits: Sequence[float]) -> Iterator[Row]:
    """Count the hits of --max on fresh genomes, as a mean over the families."""
    for kind in "imported", "trace":
        counts = []
        for number, family in enumerate(families):
            model = gramc.load(family.model) if kind == "imported" else gramc.build(family.seed)
            codes = random_genome(40, 10_000, np.random.default_rng([7, number])).reshape(40, -1)
            model = model.calibrated() if kind == "imported" else model
            found = model.search(list(map(RNA.decode, codes)), filters="max", evalue=max(limits))
            counts.append([sum(hit.evalue <= x for hit in found) for x in limits])
        yield kind, *(f"{x.mean():.1f} ({x.min()} to {x.max()})" for x in np.transpose(counts))


PARTS = ("planted", "genomes", "rmark", "calibration", "evalues")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("genome", type=click.Path(exists=True, path_type=Path))
@click.argument("trna", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--shuffle", default=2, help="Draws the families. The filters were tuned with 1.")
@click.option("--families", "count", default=40)
@click.option("--only", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(
    folder: Path, genome: Path, trna: Path, work: Path, shuffle: int, count: int, only: list[str]
) -> None:
    work.mkdir(exist_ok=True)
    families, rmark = Data(folder, work).families(shuffle)[:count], folder / "rmark2"

    def searches() -> Iterator[Row]:
        if "planted" in only:
            own = [(x.model, write_fasta(work / f"{x.seed.stem}.fa", planted(x))) for x in families]
            for flags in (), ("--rfam",), ("-g",):
                yield compared(work, " ".join(["Planted", *flags]), own, "-Z", 10, *flags)
        if "genomes" in only:
            models = [trna, *(family.model for family in families)]
            yield compared(work, "Rfam on E. coli", [(x, genome) for x in models])
        if "rmark" in only:
            usual = "--noF6", *peer.FLAGS
            yield compared(work, "rmark-2", rmark_searches(rmark, trna, work), *usual)

    if {"planted", "genomes", "rmark"}.intersection(only):
        print_table(_HEADER, searches())
    if "calibration" in only:
        header = ["Line", "Within 1.5 bit", "Mean difference", "Its deviation"]
        print_table(header, against_rfam(families))
    if "evalues" in only:
        limits = (1, 10, 100)
        print_table(["Models", *(f"E <= {x}" for x in limits)], false_hits(families[:8], limits))


if __name__ == "__main__":
    main()
