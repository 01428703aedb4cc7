"""Time Markov backgrounds on a genome, and score them on the half that they have not seen.

python -m benchmarks.background GENOME.fa
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks.harness import GRAMC, Row, call, print_machine, print_table, process
from gramc.alphabet import Batch
from gramc.backgrounds import background
from gramc.formats.fasta import read_fasta


def rows(genome: Path, saved: Path) -> Iterator[Row]:
    codes = np.concatenate([block.sequences.codes for block in read_fasta(genome)])
    seen, unseen = np.array_split(codes, 2)
    for order in 0, 2, 4, 6, 8:
        usage = process(GRAMC, "background", genome, "--order", order, "-o", saved, repeats=5)
        chain = background(Batch(seen, np.array([0, len(seen)])), order=order)
        yield (
            order,
            f"{usage.seconds:.2f} s",
            f"{usage.megabytes:.0f} MB",
            f"{len(codes) / call(partial(chain.residue_bits, codes)) / 1e6:.0f}",
            f"{len(codes) / call(partial(chain.draw, len(codes))) / 1e6:.0f}",
            f"{-chain.residue_bits(unseen)[unseen < 4].mean():.4f}",
        )


@click.command(help=__doc__)
@click.argument("genome", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(genome: Path) -> None:
    print_machine()
    header = ["Order", "Whole process", "Peak memory", "Scored, Mb/s", "Drawn, Mb/s"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table([*header, "Held-out bits per base"], rows(genome, Path(scratch, "background")))


if __name__ == "__main__":
    main()
