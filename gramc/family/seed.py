"""A seed alignment seen from its consensus: row weights, consensus columns and structure."""

from dataclasses import dataclass

import numpy as np

from gramc.alphabet import RNA, SKIPPED, Bytes, Floats, Integers
from gramc.errors import InputError
from gramc.family import consensus
from gramc.formats.stockholm import Alignment


@dataclass(frozen=True)
class Seed:
    codes: Bytes  # a row for each sequence, with SKIPPED in gaps
    weights: Floats
    columns: Integers  # the alignment's consensus columns, from zero
    structure: str  # of those columns, as the alignment writes it


def read_seed(alignment: Alignment) -> Seed:
    if "SS_cons" not in alignment.columns:
        raise InputError(
            "the alignment has no '#=GC SS_cons' line; add one, with all dots if nothing pairs"
        ).at(alignment.source, alignment.first_line)
    weights = position_based_weights(alignment.codes)
    gaps = np.einsum("r,rc->c", weights, alignment.codes == SKIPPED)
    # The margin keeps rounding from deciding a column that is exactly half gaps.
    columns = np.flatnonzero(gaps <= (0.5 + 1e-9) * weights.sum())
    if not len(columns):
        raise InputError("every column is mostly gaps; leave out the fragments").at(
            alignment.source, alignment.first_line
        )
    consensus.check_size(len(columns))
    try:
        structure = restrict(alignment.columns["SS_cons"], columns.tolist())
    except InputError as error:
        raise error.at(alignment.source, alignment.lines.get("SS_cons")) from None
    return Seed(alignment.codes, weights, columns, structure)


def position_based_weights(codes: Bytes) -> Floats:
    """Return Henikoff's row weights, from the columns with under half gaps, with a mean of one."""
    kept = codes[:, 2 * (codes == SKIPPED).sum(axis=0) < len(codes)]
    holds = [kept == residue for residue in range(len(RNA.residues))]
    copies = np.array([each.sum(axis=0) for each in holds])
    shares = 1 / np.maximum((copies > 0).sum(axis=0) * copies, 1)
    totals = sum(np.einsum("rc,c->r", *each) for each in zip(holds, shares, strict=True))
    weights = totals / np.maximum((kept < len(RNA.residues)).sum(axis=1), 1)
    return np.asarray(weights / weights.mean() if weights.any() else np.ones(len(codes)))


def restrict(structure: str, columns: list[int]) -> str:
    """Keep some columns of a structure. A pair or pseudoknot pair that loses a side dissolves."""
    partners = consensus.partners(structure)
    opened: dict[str, list[int]] = {}
    for column, mark in enumerate(structure):
        if mark.isupper():
            opened.setdefault(mark, []).append(column)
        elif mark.islower() and opened.get(mark.upper()):
            left = opened[mark.upper()].pop()
            partners[left], partners[column] = column, left
    intact = {None, *columns}
    return "".join(structure[k] if partners[k] in intact else "." for k in columns)
