"""What the benchmarks share: timing whole processes, picking families, and printing tables."""

import compileall
import os
import platform
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import gramc
from gramc.alphabet import RNA, SKIPPED
from gramc.formats.fasta import fasta_text
from gramc.formats.files import read_text
from gramc.formats.stockholm import parse_stockholm

GRAMC = Path(sys.executable).with_name("gramc")

Row = tuple[object, ...]


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def process(*command: object, repeats: int = 1, env: Mapping[str, str] | None = None) -> Usage:
    """Run a command with its output discarded. Return its best wall time and its peak memory."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        # GNU time's child starts small; a child of this process would inherit its peak memory.
        result = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *map(str, command)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, **(env or {})},
        )
        if result.returncode:
            sys.exit(f"{command[0]} failed:\n{result.stderr}")
        runs.append(Usage(time.perf_counter() - start, int(result.stderr.split()[-1]) * 1.024e-3))
    return min(runs)


def call(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the best wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def output(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


def forecast(model: Path) -> float:
    """Return the seconds that cmcalibrate expects to take on one core."""
    text = output("cmcalibrate", "--forecast", "--nforecast", 1, model)
    hours, minutes, seconds = re.findall(r"^ .* (\d+):(\d+):(\d+)$", text, re.M)[0]
    return 3600 * int(hours) + 60 * int(minutes) + int(seconds)


def write_fasta(path: Path, sequences: Iterable[str]) -> Path:
    path.write_text("".join(fasta_text(f"s{k}", text) for k, text in enumerate(sequences)))
    return path


def cmemit(model: Path, count: int, seed: int = 1) -> list[str]:
    records = output("cmemit", "-N", count, "--seed", seed, model).split(">")[1:]
    return ["".join(record.split("\n")[1:]) for record in records]


def seed_members(seed: Path) -> list[str]:
    (alignment,) = parse_stockholm(read_text(seed), str(seed))
    return [RNA.decode(row[row != SKIPPED]) for row in alignment.codes]


def model_columns(model: Path) -> int:
    with model.open() as file:
        return next(int(line.split()[1]) for line in file if line.startswith("CLEN"))


@dataclass(frozen=True)
class Family:
    model: Path
    seed: Path

    @property
    def label(self) -> str:
        return f"{self.seed.stem} ({model_columns(self.model):,})"

    def members(self, count: int) -> list[str]:
        """Return seed sequences, for up to half of `count`, shuffled among emitted ones."""
        real = seed_members(self.seed)[: (count + 1) // 2]
        sequences = real + (cmemit(self.model, count - len(real)) if count > len(real) else [])
        random.Random(0).shuffle(sequences)
        return sequences


class Data:
    """A folder with Rfam's seeds/, models/ and large/bac.rRNA.cm: see docs/benchmarks.md."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch

    def family(self, accession: str) -> Family:
        seed = self.folder / "seeds" / f"{accession}.sto"
        if (model := self.folder / "models" / f"{accession}.cm").exists():
            return Family(model, seed)
        model = self.scratch / model.name
        if accession in ("RF00001", "RF00177", "RF02541"):
            model.write_text(output("cmfetch", self.folder / "large" / "bac.rRNA.cm", accession))
        elif not model.exists():
            output("cmbuild", "-F", model, seed)
        return Family(model, seed)

    def library(self) -> tuple[Path, Path]:
        """Return all the models in one file, and their clans without the names of others."""
        library, clans = self.scratch / "library.cm", self.scratch / "library.clanin"
        text = "".join(path.read_text() for path in sorted(self.folder.glob("models/*.cm")))
        library.write_text(text)
        names = set(re.findall(r"^NAME +(\S+)", text, re.M))
        rows = map(str.split, (self.folder / "models" / "Rfam.clanin").read_text().splitlines())
        kept = [[clan, *(x for x in members if x in names)] for clan, *members in rows]
        clans.write_text("".join("\t".join(row) + "\n" for row in kept if len(row) > 1))
        return library, clans

    def families(self, shuffle: int) -> list[Family]:
        """Return all that have both a model and a seed, in a seeded random order."""
        found = [
            Family(model, seed)
            for model in sorted(self.folder.glob("models/*.cm"))
            if (seed := self.folder / "seeds" / f"{model.stem}.sto").exists()
        ]
        random.Random(shuffle).shuffle(found)
        return found

    def by_size(self, sizes: Iterable[int], shuffle: int) -> list[Family]:
        """Return a random family within a tenth of each size."""
        families = self.families(shuffle)
        return [
            family
            for size in sizes
            for family in islice(
                (x for x in families if abs(model_columns(x.model) / size - 1) <= 0.1), 1
            )
        ]


def print_machine() -> None:
    # An installed package has its bytecode, which a checkout may lack.
    compileall.compile_dir(Path(gramc.__file__).parent, quiet=1)
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "")
    versions = (
        output("cmalign", "-h").splitlines()[1][2:],
        output("cc", "--version").splitlines()[0],
    )
    print(
        f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}; {'; '.join(versions)}"
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it has been measured."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
