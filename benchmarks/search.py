"""Searches, scans and calibration against Infernal: speed, memory and threads."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np

import gramc
from benchmarks.harness import (
    GRAMC,
    Data,
    Family,
    Row,
    call,
    forecast,
    output,
    print_machine,
    print_table,
    process,
    write_fasta,
)
from benchmarks.hits import agreement, read_table
from gramc.alphabet import RNA
from gramc.formats.fasta import read_fasta

NAMED = {"RF00059": "TPP riboswitch", "RF00010": "RNase P", "RF00177": "SSU", "RF02541": "LSU"}
RECIPE = ("--cut_ga", "--rfam", "--nohmmonly", "--fmt", 2)
_CELLS = (
    4.5e8  # columns, times the longest hit, times residues, that Infernal scans with no filters
)


class Bench:
    def __init__(self, data: Data, genome: Path, trna: Path, shuffle: int) -> None:
        self.data, self.genome, self.scratch = data, genome, data.scratch
        self.text = RNA.decode(next(read_fasta(genome)).sequences[0])
        self.named = [("tRNA", Family(trna, data.folder / "seeds" / "RF00005.sto"))]
        self.named += [(name, data.family(accession)) for accession, name in NAMED.items()]
        self.drawn = [(x.seed.stem, x) for x in data.by_size([35, 60, 120, 220, 500], shuffle)]

    def side_by_side(self, mode: str, *arguments: object, repeats: int = 3) -> Row:
        """Return Infernal's time, gramc's cold and warm, the ratio, memory and agreement."""
        theirs, ours = self.scratch / "infernal.tbl", self.scratch / "gramc.tbl"
        peer = process(f"cm{mode}", "--cpu", 0, "--tblout", theirs, *arguments)
        command = GRAMC, mode, "--cpu", 1, "--tblout", ours, *arguments
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (
                process(*command, repeats=n, env={"GRAMC_CACHE": cache}) for n in (1, repeats)
            )
        found = agreement(read_table(theirs), read_table(ours))
        return (
            f"{peer.seconds:.2f} s",
            f"{cold.seconds:.1f} s",
            f"{warm.seconds:.2f} s",
            f"{peer.seconds / warm.seconds:.1f}x",
            f"{warm.megabytes:.0f} / {peer.megabytes:.0f}",
            f"{found.found} / {found.hits}",
        )

    def recipe(self) -> Iterator[Row]:
        library, clans = self.data.library()
        output("cmpress", "-F", library)
        arguments = *RECIPE, "--clanin", clans, library
        yield "Rfam's recipe", *self.side_by_side("scan", *arguments, self.genome, repeats=1)
        query = write_fasta(self.scratch / "query.fa", [self.text[3_268_200:3_268_700]])
        yield "Default scan of 500 bases", *self.side_by_side("scan", library, query)

    def single(self) -> Iterator[Row]:
        for name, family in self.named + self.drawn:
            timed = self.side_by_side("search", family.model, self.genome)
            model, seconds = gramc.load(family.model), float(str(timed[0]).split()[0])
            in_python = call(partial(model.search, self.text, cpu=1), 2)
            yield f"{name} ({len(model.consensus):,})", *timed, f"{seconds / in_python:.1f}x"

    def unfiltered(self) -> Iterator[Row]:
        for name, family in self.named[:3] + self.drawn[:3]:
            model = gramc.load(family.model)
            length = _CELLS / (len(model.consensus) * model.annotation.settings["W"])
            for flag, more in ("--max", 1), ("--nohmm", 12):
                stretch = self.text[: int(length) * more]
                fasta = write_fasta(self.scratch / "stretch.fa", [stretch])
                timed = self.side_by_side("search", flag, family.model, fasta, repeats=2)
                yield f"{name}, {flag}, {len(stretch):,} bases", *timed

    def calibration(self, full: bool) -> Iterator[Row]:
        for name, family in self.named[:3] + self.drawn[:3]:
            shutil.copy(family.model, copy := self.scratch / "calibrated.cm")
            if full and name == "tRNA":
                peer = process("cmcalibrate", "--cpu", 0, copy).seconds
            else:
                peer = forecast(copy)
            ours = process(GRAMC, "calibrate", "--cpu", 1, copy).seconds
            yield name, f"{peer:,.0f} s", f"{ours:.1f} s", f"{peer / ours:.0f}x"

    def scale(self) -> Iterator[Row]:
        trna, rnase = self.named[0][1].model, self.named[2][1].model
        starts = np.random.default_rng(0).integers(len(self.text) - 150, size=1_000_000).tolist()
        reads = write_fasta(self.scratch / "reads.fa", (self.text[k : k + 150] for k in starts))
        copies = math.ceil(250e6 / len(self.text))
        tenth = write_fasta(self.scratch / "tenth.fa", [self.text * math.ceil(copies / 10)] * 4)
        gigabase = write_fasta(self.scratch / "gigabase.fa", [self.text * copies] * 4)
        library, _ = self.data.library()
        jobs = {
            "tRNA, the genome": ("search", trna, self.genome),
            "RNase P, 100 Mb in four records": ("search", rnase, tenth),
            "tRNA, 100 Mb in four records": ("search", "-Z", 2000, trna, tenth),
            "tRNA, 1 Gb in four records": ("search", "-Z", 2000, trna, gigabase),
            "tRNA, a million reads of 150 bases": ("search", trna, reads),
            "Rfam's recipe": ("scan", *RECIPE, "--tblout", os.devnull, library, self.genome),
        }
        for name, (mode, *arguments) in jobs.items():
            process(GRAMC, mode, *arguments)
            one, two = (process(GRAMC, mode, "--cpu", n, *arguments) for n in (1, 2))
            ratio = f"{one.seconds / two.seconds:.2f}x"
            yield (
                name,
                f"{one.seconds:.2f} s",
                ratio,
                f"{one.megabytes:.0f}",
                f"{two.megabytes:.0f}",
            )


PARTS = ("recipe", "single", "unfiltered", "calibration", "scale")


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("genome", type=click.Path(exists=True, path_type=Path))
@click.argument("trna", type=click.Path(exists=True, path_type=Path))
@click.option("--shuffle", default=0, help="Draws the families that are not named.")
@click.option("--only", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--full", is_flag=True, help="Run cmcalibrate on tRNA, and not just its forecast.")
def main(folder: Path, genome: Path, trna: Path, shuffle: int, only: list[str], full: bool) -> None:
    """GENOME is E. coli K-12 as plain FASTA, and TRNA a calibrated tRNA model."""
    print_machine()
    header = ["Infernal", "gramc, cold", "Warm", "Ratio", "MB, gramc / Infernal", "Hits found"]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Data(folder, Path(scratch)), genome, trna, shuffle)
        tables: dict[str, tuple[list[str], Callable[[], Iterator[Row]]]] = {
            "recipe": (["Scan", *header], bench.recipe),
            "single": (["Model (columns)", *header, "Python"], bench.single),
            "unfiltered": (["Search", *header], bench.unfiltered),
            "calibration": (
                ["Model", "cmcalibrate", "gramc", "Ratio"],
                partial(bench.calibration, full),
            ),
            "scale": (["Job", "One thread", "Two threads", "MB, one", "MB, two"], bench.scale),
        }
        for part in only:
            print_table(tables[part][0], tables[part][1]())


if __name__ == "__main__":
    main()
