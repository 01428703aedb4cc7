"""What a model would gain if each pair's residues depended on those of the pair around it.

One table of bonuses, for all stacks, is fitted on the priors part and judged on the tuning part.
"""

from pathlib import Path

import click
import numpy as np

from benchmarks.homology.splits import families, split
from gramc.alphabet import Floats, Integers
from gramc.family.emissions import emissions_of
from gramc.family.options import BuildOptions
from gramc.family.rules import Base
from gramc.family.tally import pairs
from gramc.family.training import Trainer


def stacks(data: Path, part: str) -> tuple[Integers, Integers, Floats, int]:
    """Return the held-out stacks' two pairs, the inner's chances, and the number of rows."""
    found, rows = [], 0
    for own in filter(None, map(split, families(data, part))):
        trainer = Trainer.of(own.rows(own.trained), own.accession, BuildOptions())
        chances = np.exp2(emissions_of(Base(trainer.family())).paired).reshape(-1, 16) / 16
        codes = own.rows(own.tested).codes[:, trainer.seed.columns].astype(int)
        left, right = pairs(trainer.layout.structure)
        rows += len(codes)
        for k in np.flatnonzero((np.diff(left) == 1) & (np.diff(right) == -1)):
            four = codes[:, [left[k], right[k], left[k + 1], right[k + 1]]]
            for a, b, c, d in four[(four < 4).all(axis=1)]:
                found.append((4 * a + b, 4 * c + d, chances[left[k + 1]]))
    outer, inner, predicted = map(np.array, zip(*found, strict=True))
    return outer, inner, predicted, rows


def _with_bonus(chances: Floats, bonus: Floats) -> Floats:
    return np.asarray(chances * bonus / (chances * bonus).sum(axis=1, keepdims=True))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    outer, inner, chances, _ = stacks(data, "priors")
    bonus, hot = np.ones((16, 16)), np.eye(16)
    for _ in range(30):  # Iterative scaling, with five imagined stacks of each kind.
        expected = hot[outer].T @ _with_bonus(chances, bonus[outer])
        bonus *= (hot[outer].T @ hot[inner] + 5) / (expected + 5 * bonus)
    outer, inner, chances, rows = stacks(data, "tuning")
    gain = np.log2(_with_bonus(chances, bonus[outer]) / chances)[np.arange(len(inner)), inner].sum()
    print(f"{gain / len(inner):.3f} bit for each of {len(inner):,} stacks; {gain / rows:.2f} a row")


if __name__ == "__main__":
    main()
