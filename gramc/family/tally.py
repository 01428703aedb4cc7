"""What a seed's rows show at each column and gap, whatever the prototype."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, SKIPPED, Floats, Integers
from gramc.family import consensus
from gramc.family.seed import UNKNOWN, Rows

_LETTERS = len(RNA.letters)
# A degenerate or missing residue most likely completes a canonical pair.
_PAIRING = (
    np.fliplr(np.eye(4)) + 0.3 * np.array([[0] * 4, [0] * 4, [0, 0, 0, 1], [0, 0, 1, 0]]) + 0.02
)


def _shares(members: Floats) -> Floats:
    """Return for each code, or two codes, its share in each outcome. N alone says nothing."""
    shares = members / members.sum(axis=1, keepdims=True)
    return np.asarray(shares * (members == 0).any(axis=1, keepdims=True))


_SINGLE = _shares(RNA.shares)
_PAIRED = _shares(np.kron(RNA.shares, RNA.shares) * _PAIRING.ravel())


class Tally(NamedTuple):
    """Sums of row weights: by column, and for the last three by gap."""

    single: Floats  # and by residue
    paired: Floats  # and by the two residues, at a pair's left column
    deleted: Floats
    seen: Floats
    opened: Floats  # rows that insert
    inserted: Floats  # residues
    gaps_seen: Floats


def tally(structure: str, pieces: Iterable[Rows]) -> Tally:
    columns = len(structure)
    left, right = pairs(structure)
    by_column, by_gap = np.zeros((2, columns)), np.zeros((3, columns + 1))
    found = Tally(np.zeros((columns, 4)), np.zeros((columns, 16)), *by_column, *by_gap)
    for rows in pieces:
        deleted = rows.residues == SKIPPED
        codes = np.where(deleted, UNKNOWN, rows.residues).astype(np.int64)
        joint = codes[left] * _LETTERS + codes[right]
        joint[deleted[left] | deleted[right]] = UNKNOWN * _LETTERS + UNKNOWN
        found.single[:] += totals(codes, rows.weights, _LETTERS) @ _SINGLE
        found.paired[left] += totals(joint, rows.weights, _LETTERS**2) @ _PAIRED
        inserted = rows.inserted * (gaps_seen := rows.gaps_seen)
        events: list[NDArray[Any]] = [deleted, rows.seen, inserted > 0, inserted, gaps_seen]
        for sums, each in zip(found[2:], events, strict=True):
            sums += np.einsum("cr,r->c", each, rows.weights)
    return found


def pairs(structure: str) -> tuple[Integers, Integers]:
    """Return the left columns of the pairs, and their right ones."""
    found = [(i, j) for i, j in enumerate(consensus.partners(structure)) if j and i < j]
    left, right = np.array(found, np.int64).reshape(-1, 2).T
    return left, right


def totals(values: Integers, weights: Floats, size: int) -> Floats:
    """For `values` below `size` by [place, row], add up the rows' weights by [place, value]."""
    places = values + size * np.arange(len(values))[:, None]
    amounts = np.broadcast_to(weights, values.shape)
    sums = np.bincount(places.ravel(), amounts.ravel(), len(values) * size)
    return np.asarray(sums, dtype=float).reshape(len(values), size)
