"""How many held-out residues and base pairs an aligner places as the seed does."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gramc.alphabet import SKIPPED, Integers
from gramc.family.tally import pairs
from gramc.formats.family import Family
from gramc.formats.files import read_text
from gramc.formats.stockholm import Alignment, parse_stockholm


class Accuracy(NamedTuple):
    """Wrong things are missing ones plus extra ones."""

    residues: int
    misplaced: int
    pairs: int
    wrong_pairs: int


def read_alignment(path: Path) -> Alignment:
    return next(parse_stockholm(read_text(path), str(path)))


def accuracy(truth: Alignment, family: Family, stockholm: str, judged: Integers) -> Accuracy:
    """Compare an aligner's rows with `truth`, which has the columns of the model's seed.

    Only the seed's columns in `judged` count, so that models with other columns compare fairly.
    Pairs are the seed's, wherever a row has both residues.
    """
    (found,) = parse_stockholm(stockholm, "the alignment")
    is_consensus = np.array([mark not in ".~" for mark in found.columns["RF"]])
    meant = np.full(len(is_consensus), -1)
    meant[is_consensus] = np.array(family.annotation.seed_columns) - 1
    left, right = pairs(truth.columns["SS_cons"])
    totals = np.zeros(4, int)
    for true_row, own_row in zip(truth.codes, found.codes, strict=True):
        true, own = np.flatnonzero(true_row != SKIPPED), meant[own_row != SKIPPED]
        wanted, given = _paired(true, left, right), _paired(own, left, right)
        true, own = (np.where(np.isin(x, judged), x, -1) for x in (true, own))
        totals += [len(true), np.sum(true != own), len(wanted), len(wanted ^ given)]
    return Accuracy(*totals.tolist())


def _paired(columns: Integers, left: Integers, right: Integers) -> set[tuple[int, int]]:
    """Return the residues that pair, given each one's column."""
    residue = {column: k for k, column in enumerate(columns.tolist())}
    both = zip(left.tolist(), right.tolist(), strict=True)
    return {(residue[i], residue[j]) for i, j in both if i in residue and j in residue}
