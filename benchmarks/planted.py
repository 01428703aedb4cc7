"""Recall of Infernal's hits on planted, worn-down seed members. The filters are tuned on this.

python -m benchmarks.planted DATA FOLDER [--shuffle N] [--families N]

Infernal's tables stay in FOLDER, so a second run repeats only gramc's.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.harness import GRAMC, Data, Family, output, print_table, seed_members, write_fasta
from benchmarks.hits import Row, agreement, read_table
from gramc.alphabet import RNA
from gramc.tasks.search.calibrate import random_genome

_MEMBERS, _SPACER = 40, 700
SETTINGS = {"default": ["-Z", "10"], "rfam": ["-Z", "10", "--rfam"], "glocal": ["-Z", "10", "-g"]}


def worn(sequence: str, random: np.random.Generator) -> str:
    """Replace up to 30 % of the residues, and put in or take out a few stretches."""
    letters, rate = np.array(list(sequence)), random.uniform(0.1, 0.3)
    changed = random.random(len(letters)) < rate * 4 / 3
    letters[changed] = random.choice(list("ACGU"), changed.sum())
    text = "".join(letters)
    for _ in range(random.poisson(len(text) / 100)):
        at, length = random.integers(len(text)), random.geometric(0.15)
        inserted = "".join(random.choice(list("ACGU"), length))
        text = text[:at] + (inserted + text[at:] if random.random() < 0.5 else text[at + length :])
    return text


def planted(family: Family) -> list[str]:
    """Return a long sequence with whole members, and short ones that end within a member."""
    random, members = np.random.default_rng(1), seed_members(family.seed)

    def member() -> str:
        return worn(members[random.integers(len(members))], random)

    def spacer(length: int) -> str:
        return RNA.decode(random_genome(1, length, random))

    def cut() -> str:
        whole = spacer(100) + member() + spacer(100)
        first, last = random.integers(len(whole) // 2), random.integers(len(whole) // 2)
        return whole[first : len(whole) - last]

    return ["".join(spacer(_SPACER) + member() for _ in range(_MEMBERS)) + spacer(_SPACER)] + [
        cut() for _ in range(_MEMBERS // 4)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shuffle", type=int, default=1)
    parser.add_argument("--families", type=int, default=60)
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    families = Data(given.data, given.folder).families(given.shuffle)[: given.families]

    def row(name: str) -> tuple[object, ...]:
        tables: dict[str, list[Row]] = {"infernal": [], "gramc": []}
        for family in families:
            fasta = write_fasta(given.folder / f"{family.seed.stem}.fa", planted(family))
            for program, command in ("infernal", ["cmsearch"]), ("gramc", [GRAMC, "search"]):
                table = fasta.with_suffix(f".{name}.{program}")
                if program == "gramc" or not table.exists():
                    flags = *SETTINGS[name], "--cpu", 0, "--noali", "--tblout", table
                    output(*command, *flags, family.model, fasta)
                tables[program] += read_table(table)
        found = agreement(tables["infernal"], tables["gramc"])
        return name, *found[:4], len(found.extra)

    header = ["Options", "Infernal's hits", "Found", "Within 0.5 bit", "Same ends", "Extra"]
    print_table(header, map(row, SETTINGS))


if __name__ == "__main__":
    main()
