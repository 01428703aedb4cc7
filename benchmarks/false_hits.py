"""Whether a Markov background cuts false hits on targets of skewed composition.

GENOME is an AT-rich one. It is read backwards, so that it holds no real member, and its GC-rich
twin has A and G, and C and T, exchanged.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import gramc
from benchmarks.harness import Data, Family, Row, model_columns, print_table, seed_members
from benchmarks.planted import worn
from gramc.alphabet import RNA
from gramc.formats.fasta import read_fasta

_BASES, _MEMBERS = 2_000_000, 30


def counted(target: str, families: list[Family], order: int | None) -> list[int]:
    chain = None if order is None else gramc.background(target, order=order, symmetric=True)
    totals = np.zeros(4, int)
    for family in families:
        random, members = np.random.default_rng(1), seed_members(family.seed)
        planted = {
            f"member{k}": target[:100] + worn(members[k % len(members)], random) + target[100:200]
            for k in range(_MEMBERS)
        }
        sequences = {"target": target, **planted}
        hits = gramc.search(family.model, sequences, background=chain, profile_only=False, cpu=1)
        false = np.array([x.evalue for x in hits if x.sequence.name == "target"])
        best = {x.sequence.name: x.evalue for x in reversed(hits) if x.sequence.name != "target"}
        found = np.array(list(best.values()))
        above = np.sum(found < false.min(initial=10))
        totals += np.sum(false <= 0.01), np.sum(false <= 1), np.sum(found <= 0.01), above
    return list(totals)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("genome", type=click.Path(exists=True, path_type=Path))
@click.option("--families", "count", default=12, help="How many, of up to 120 columns.")
def main(folder: Path, genome: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        drawn = Data(folder, Path(scratch)).families(3)
    families = [x for x in drawn if model_columns(x.model) <= 120][:count]
    rich = RNA.decode(next(read_fasta(genome)).sequences[0][:_BASES][::-1])

    def rows() -> Iterator[Row]:
        for target in rich, rich.translate(str.maketrans("ACGU", "GUAC")):
            share = f"{(target.count('G') + target.count('C')) / len(target):.0%} GC"
            for order in None, 3:
                yield (
                    share,
                    "none" if order is None else f"order {order}",
                    *counted(target, families, order),
                )

    members = [f"Members of {count * _MEMBERS}, E <= 0.01", "Above the best false hit"]
    print_table(["Target", "Background", "False, E <= 0.01", "False, E <= 1", *members], rows())


if __name__ == "__main__":
    main()
