"""The context of each site, on which its priors depend: the structure, and how the seed varies.

Site s is gap s and the column after it. Every feature is bounded, so that a seed unlike any that
the priors were estimated from still gets sane ones.
"""

import numpy as np

from gramc.alphabet import Floats
from gramc.family import consensus
from gramc.family.tally import Tally, pairs

_NEAR, _AROUND = np.array([1, 0, 1]), np.array([1, 2, 3, 4, 4, 0, 4, 4, 3, 2, 1])


def contexts(structure: str, seen: Tally, sequences: int) -> dict[str, Floats]:
    """Return each feature's values by site."""
    features = _structural(structure) | _variation(structure, seen, sequences)
    sites = len(structure) + 1
    return {name: np.broadcast_to(np.asarray(x, float), sites) for name, x in features.items()}


def _structural(structure: str) -> dict[str, Floats | float]:
    marks = np.array(list(consensus.wuss(structure) + ":"))
    before, sites = np.roll(marks, 1), np.arange(len(marks))
    left, right = pairs(structure)
    partner = np.full(len(marks) + 1, -9)
    partner[left], partner[right] = right, left
    stacked = (partner[sites - 1] == partner[sites] + 1) & (partner[sites] != sites - 1)
    paired, hairpin = partner[:-1] >= 0, (marks == "_") | (before == "_")
    loops = np.cumsum(before != "_")
    return {
        "constant": 1.0,
        "paired": 1.0 * paired,
        "after a paired column": 1.0 * np.roll(paired, 1),
        "stacked on the column before": 1.0 * stacked,
        "stacked on the column after": 1.0 * np.roll(stacked, -1),
        "in a hairpin": 1.0 * hairpin,
        "in a long hairpin": hairpin * np.log(np.bincount(loops)[loops].clip(5, 30) / 5),
        "in an interior loop": 1.0 * ((marks == "-") | (before == "-")),
        "between helices": 1.0 * ((marks == ",") | (before == ",")),
        "a flank": 1.0 * ((sites == 0) | (sites == sites[-1])),
        "near the start": np.exp(-sites / 4),
        "near the end": np.exp(-sites[::-1] / 4),
        "share of paired columns": float(paired.mean()) - 0.5,
        "length": float(np.log(np.clip(len(structure), 40, 500) / 100)),
    }


def _variation(structure: str, seen: Tally, sequences: int) -> dict[str, Floats | float]:
    left, right = pairs(structure)
    residues = np.maximum(seen.single.sum(axis=1), 1e-9)
    varied = np.append(1 - np.sum(seen.single**2, axis=1) / residues**2, 0) * 4 / 3
    varied[:-1] *= residues > 1e-9
    deleted = np.append(seen.deleted / np.maximum(seen.seen, 1e-9), 0)
    opened = seen.opened / np.maximum(seen.gaps_seen, 1e-9)
    extended = ((seen.inserted - seen.opened) / np.maximum(seen.gaps_seen, 1e-9)).clip(0, 20)
    # Copies of one sequence say no more than it does.
    distinct = min(sequences, 1 + (sequences - 1) * 5 * varied.mean(), 300)
    depth = float(np.log1p(distinct)) / 3

    def opposite(values: Floats) -> Floats:
        mirrored = values.copy()
        mirrored[left], mirrored[right] = values[right], values[left]
        return mirrored

    def near(values: Floats, window: Floats) -> Floats:
        padded = np.pad(values, len(window) // 2, mode="edge")
        return np.asarray(np.convolve(padded, window / window.sum(), "valid"))

    def rate(values: Floats | float) -> Floats:
        return np.asarray(np.log1p(np.maximum(values, 0) * 50) / 3)

    conserved = np.exp(-8 * varied) * depth
    return {
        "depth": depth,
        "no sequences": float(not sequences),
        "varied": varied,
        "partner varied": opposite(varied),
        "conserved": conserved,
        "partner conserved": opposite(conserved),
        "varied nearby": near(varied, _NEAR),
        "varied around": near(varied, _AROUND),
        "conserved around": near(conserved, _AROUND),
        "varied overall": float(varied.mean()),
        "deleted": rate(deleted),
        "partner deleted": rate(opposite(deleted)),
        "deleted before": rate(np.roll(deleted, 1)),
        "deleted around": rate(near(deleted, _AROUND)),
        "deleted overall": rate(deleted.mean()),
        "inserted": rate(opened),
        "inserted nearby": rate(near(opened, _NEAR)),
        "inserted around": rate(near(opened, _AROUND)),
        "inserted overall": rate(opened.mean()),
        "extended": rate(extended / 4),
        "extended around": rate(near(extended, _AROUND)),
    }
