"""Each program's default build and search of a benchmark's genome. Tables are kept in work/."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import GRAMC, output
from benchmarks.hits import Row, read_table
from benchmarks.homology import peer
from benchmarks.homology.judging import Outcome, Planted

PROGRAMS = ("infernal", "gramc")


class Benchmark:
    def __init__(self, folder: Path, calibrated: Path) -> None:
        self.folder, self.calibrated, self.planted = folder, calibrated, Planted(folder)
        self.seeds = sorted(folder.glob("train/*.sto"))

    def work(self, program: str) -> Path:
        (folder := self.folder / "work" / program).mkdir(parents=True, exist_ok=True)
        return folder

    def peer_model(self, seed: Path) -> Path:
        return peer.built(seed, self.calibrated, self.work("infernal"))

    def hits(self, program: str, seed: Path) -> list[Row]:
        if not (table := self.work(program) / f"{seed.stem}.tbl").exists():
            if program == "infernal":
                command, model = list(peer.CMSEARCH), self.peer_model(seed)
            else:
                command, model = [str(GRAMC), "search"], table.with_suffix(".gramc")
                output(GRAMC, "build", seed, "-o", model)
            options = (
                *peer.FLAGS,
                "--noali",
                "--cpu",
                0,
                "--tblout",
                (draft := table.with_suffix(".part")),
            )
            output(*command, *options, model, self.folder / "genome.fa")
            draft.replace(table)
        return read_table(table)

    def outcomes(self, program: str, by_evalue: bool = False) -> Iterator[Outcome]:
        return (self.planted.outcome(x.stem, self.hits(program, x), by_evalue) for x in self.seeds)
