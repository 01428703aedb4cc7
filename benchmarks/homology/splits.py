"""Rfam's families in three parts, and each family's rows in a training and a remote test set."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gramc.alphabet import SKIPPED, Bytes, Floats, Integers
from gramc.formats.files import read_text
from gramc.formats.stockholm import Alignment, parse_stockholm

PARTS = ("priors", "tuning", "reporting")
REMOTE = 0.6  # No test row is this identical to a training row,
_ALIKE = 0.8  # or this identical to another test row.
_MOST_TESTS, _FEWEST_TRAINED = 20, 3
_SHORTEST, _LONGEST = 40, 600  # mean residues in a row
_RENAMED = {"U25": "SNORD25"}  # since rmark-2, among those that only their name ties to a clan


class Split(NamedTuple):
    whole: Alignment
    trained: Integers
    tested: Integers

    @property
    def accession(self) -> str:
        return self.whole.features["AC"]

    def rows(self, numbers: Integers) -> Alignment:
        names = [self.whole.names[k] for k in numbers]
        return replace(self.whole, codes=self.whole.codes[numbers], names=names)


def families(folder: Path, part: str) -> Iterator[Alignment]:
    """Yield a part's seeds. A clan stays together, and those of rmark-2's families are in none."""
    seeds = {
        path.stem: next(parse_stockholm(read_text(path), str(path)))
        for path in sorted(folder.glob("seeds/*.sto"))
    }
    clans = {
        name: clan
        for clan, *names in map(str.split, read_text(folder / "models/Rfam.clanin").splitlines())
        for name in names
    }

    def group(seed: Alignment) -> str:
        own = seed.features
        return own.get("CL") or clans.get(_RENAMED.get(own["ID"], own["ID"]), own["AC"])

    rmark = [next(parse_stockholm(read_text(x), str(x))) for x in folder.glob("rmark2/train/*")]
    barred = {x.features["AC"] for x in rmark}
    barred |= {group(x) for x in rmark + [seeds[x] for x in barred & seeds.keys()]}
    for accession, seed in seeds.items():
        draw = hashlib.sha256(group(seed).encode()).digest()[0] / 256
        if (
            barred.isdisjoint([accession, group(seed)])
            and PARTS[(draw > 0.4) + (draw > 0.65)] == part
        ):
            yield seed


def identities(codes: Bytes) -> Floats:
    """Identical aligned residues, as a share of the shorter of each two rows."""
    hot = (codes[:, :, None] == np.arange(4)).reshape(len(codes), -1).astype(np.float32)
    lengths = np.maximum((codes != SKIPPED).sum(axis=1), 1)
    return np.asarray(hot @ hot.T / np.minimum.outer(lengths, lengths))


def split(seed: Alignment, limit: float = REMOTE, shuffle: int = 0) -> Split | None:
    """Take test rows in random order, while a third of the rows are remote from them all."""
    lengths = (seed.codes != SKIPPED).sum(axis=1)
    if not _SHORTEST <= lengths.mean() <= _LONGEST:
        return None
    same, tested = identities(seed.codes), list[int]()
    trained = np.ones(len(lengths), bool)
    for row in np.random.default_rng(shuffle).permutation(len(lengths)).tolist():
        left = trained & (same[row] < limit)
        whole = lengths[row] >= 0.7 * lengths.mean()
        distinct = (same[row, tested] < max(_ALIKE, limit)).all()
        if whole and distinct and left.sum() >= max(_FEWEST_TRAINED, len(lengths) / 3):
            trained = left
            tested.append(row)
        if len(tested) == _MOST_TESTS:
            break
    return Split(seed, np.flatnonzero(trained), np.array(tested)) if tested else None
