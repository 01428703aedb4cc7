"""A seed alignment seen from its consensus: row weights, consensus columns and structure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, SKIPPED, Bytes, Floats, Integers
from gramc.errors import InputError
from gramc.family import consensus
from gramc.formats.stockholm import Alignment

UNKNOWN = RNA.letters.index("N")
_CELLS_AT_ONCE = 1 << 21
_WHOLE = 0.8  # the share of all residues that lie in the columns which a whole row spans


class Rows(NamedTuple):
    """By [column, row], or for `inserted` by [gap, row]. Gap g lies after g columns.

    What a fragment lacks is not `seen`, and stands as matches of unknown residues.
    """

    residues: Bytes  # SKIPPED where deleted
    inserted: NDArray[np.int32]
    seen: NDArray[np.bool_]
    weights: Floats

    @property
    def gaps_seen(self) -> NDArray[np.bool_]:
        padded = np.pad(self.seen, ((1, 1), (0, 0)), constant_values=True)
        return np.asarray(padded[:-1] & padded[1:])

    def pieces(self) -> Iterator["Rows"]:
        step = max(1, _CELLS_AT_ONCE // len(self.inserted))
        for first in range(0, len(self.weights), step):
            yield Rows._make(each[..., first : first + step] for each in self)


@dataclass(frozen=True)
class Seed:
    codes: Bytes  # a row for each sequence, with SKIPPED in gaps
    weights: Floats  # They add up to one.
    columns: Integers  # the alignment's consensus columns, from zero
    structure: str  # of those columns, as the alignment writes it
    known: Integers  # by row, the alignment's columns that it speaks of, as a half-open span

    def rows(self) -> Iterator[Rows]:
        step = max(1, _CELLS_AT_ONCE // max(self.codes.shape[1], 1))
        for own in (slice(k, k + step) for k in range(0, len(self.codes), step)):
            codes, (first, end) = self.codes[own].T, self.known[own].T
            present = codes != SKIPPED
            present[self.columns] = False
            running = np.cumsum(present, axis=0, dtype=np.int32)
            inserted = np.diff(running[self.columns], axis=0, prepend=0, append=running[-1:])
            seen = (first <= self.columns[:, None]) & (self.columns[:, None] < end)
            residues = np.where(seen, codes[self.columns], UNKNOWN)
            yield Rows(residues, inserted, seen, self.weights[own])

    @classmethod
    def without_rows(cls, structure: str) -> "Seed":
        consensus.check_size(columns := len(structure))
        codes, known = np.zeros((0, columns), np.uint8), np.zeros((0, 2), np.int64)
        return cls(codes, np.zeros(0), np.arange(columns), structure, known)


def read_seed(alignment: Alignment, hand: bool = False, noss: bool = False) -> Seed:
    """With `hand`, the RF line marks the consensus columns. With `noss`, nothing pairs."""

    def refused(cause: str, tag: str = "") -> InputError:
        return InputError(cause).at(
            alignment.source, alignment.lines.get(tag, alignment.first_line)
        )

    codes, width = alignment.codes, alignment.codes.shape[1]
    if not (noss or "SS_cons" in alignment.columns):
        raise refused(
            "the alignment has no '#=GC SS_cons' line; add its structure, "
            "or give --noss for a model with no pairs"
        )
    if hand and "RF" not in alignment.columns:
        raise refused("--hand needs a '#=GC RF' line that marks the consensus columns")
    if not (present := codes != SKIPPED).any():
        raise refused("the alignment has no residues")
    known = _known(present)
    seen = (known[:, :1] <= np.arange(width)) & (np.arange(width) < known[:, 1:])
    weights = position_based_weights(codes, seen) * seen.any(axis=1)
    weights /= weights.sum()
    if hand:
        chosen = np.array([mark not in RNA.gaps for mark in alignment.columns["RF"]])
    else:
        filled, speaking = (np.einsum("r,rc->c", weights, each) for each in (present, seen))
        # The margin keeps rounding from deciding a column that is exactly half gaps.
        chosen = filled > (0.5 - 1e-9) * speaking
    if not len(columns := np.flatnonzero(chosen)):
        raise refused("the RF line marks no column" if hand else "every column is mostly gaps")
    consensus.check_size(len(columns))
    try:
        structure = restrict(
            "." * width if noss else alignment.columns["SS_cons"], columns.tolist()
        )
    except InputError as error:
        raise refused(str(error), "SS_cons") from None
    return Seed(codes, weights, columns, structure, known)


def _known(present: NDArray[np.bool_]) -> Integers:
    """A whole row speaks of all columns, and a fragment only of those between its two ends.

    Counting residues, and not columns, keeps one row's long flank from making the rest fragments.
    """
    width = present.shape[1]
    first = present.argmax(axis=1)
    end = np.where(present.any(axis=1), width - present[:, ::-1].argmax(axis=1), 0)
    residues = np.append(0, np.cumsum(present.sum(axis=0)))
    fragment = residues[end] - residues[first] < _WHOLE * residues[-1]
    return np.where(fragment[:, None], np.stack([first, end], axis=1), [0, width])


def position_based_weights(codes: Bytes, seen: NDArray[np.bool_]) -> Floats:
    """Return Henikoff's row weights, from the columns with under half gaps, with a mean of one."""
    kept = codes[:, 2 * (codes != SKIPPED).sum(axis=0) > seen.sum(axis=0)]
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
