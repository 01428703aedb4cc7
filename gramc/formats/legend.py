"""What the outputs need to know of a model, and which of its columns a hit's path stands for."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.formats.hits import INSERTED, KINDS, LOCAL_END, Truncation

Bits = NDArray[np.float32]


class Track(NamedTuple):
    """A consensus, and the bits of a residue in each of its columns, from zero."""

    letters: str
    single: Bits  # [column, residue], if unpaired or if the partner is deleted
    paired: Bits | None = None  # [column, residue, partner's residue]; none in a profile


class Exit(NamedTuple):
    """A subtree that a local end can replace. Gap g lies after the first g columns."""

    left: int
    right: int
    shown_at: int  # the gap in its residues' labels
    # Whether the columns on its left and right are those of the node that exits.
    after_left: bool
    before_right: bool
    # Whether insertions in its first gap would come from that node.
    owns_left: bool
    beats_deletion: bool  # when it has no residues


class Skip(NamedTuple):
    """A local end: the gaps around its columns, and the range of its residues in the path."""

    left: int
    right: int
    start: int
    end: int


class Outline(NamedTuple):
    """In gaps: the columns that a hit shows, and those that it would span if it were not cut."""

    left: int
    right: int
    outer_left: int
    outer_right: int
    skips: list[Skip]


@dataclass(frozen=True, eq=False)
class Legend:
    """`family.legend.legend_of` makes one."""

    structure: str  # WUSS
    reference: str  # RF, or empty
    partners: NDArray[np.int32]  # by column from zero: the partner from one, or zero
    model: Track
    profile: Track
    subtrees: NDArray[np.int32]  # the two gaps of each place to enter, narrowest first
    exits: dict[int, list[Exit]]  # by left gap, widest first

    def extent(
        self, labels: NDArray[np.int32], truncation: Truncation, local: bool = True
    ) -> tuple[int, int]:
        """Return a hit's first and last column from one: Infernal's `mdl from` and `mdl to`."""
        outline = self.outline(labels.tolist(), truncation, local)
        return outline.left + 1, outline.right

    def outline(self, labels: Sequence[int], truncation: Truncation, local: bool) -> Outline:
        """Infer what labels leave open: where the parse entered, and what local ends replaced."""
        columns = len(self.structure)
        if not labels:
            return Outline(0, columns, 0, columns, [])
        left, right = (labels[0] - 1) // KINDS, labels[-1] // KINDS
        if truncation == "-":
            return Outline(left, right, left, right, [])
        cut_left, cut_right = truncation.startswith("5"), truncation.endswith("3'")
        outer = entry = self._entry(left, right) if local else (0, columns)
        # A cut parse enters at the root if that costs no deletions.
        if (cut_left or entry[0] == 0) and (cut_right or entry[1] == columns):
            outer = 0, columns
        left, right = left if cut_left else entry[0], right if cut_right else entry[1]
        skips = self._skips(labels, entry, cut_left, cut_right) if local else []
        if skips:
            left, right = min(left, skips[0].left), max(right, skips[-1].right)
        return Outline(left, right, min(left, outer[0]), max(right, outer[1]), skips)

    def _entry(self, left: int, right: int) -> tuple[int, int]:
        """A local parse emits at once, unless it splits, so it enters as low as it can."""
        if right - left == len(self.structure):
            return left, right
        covers = (self.subtrees[:, 0] <= left) & (right <= self.subtrees[:, 1])
        return tuple(self.subtrees[covers.argmax()].tolist())

    def _skips(
        self, labels: Sequence[int], entry: tuple[int, int], cut_left: bool, cut_right: bool
    ) -> list[Skip]:
        present, skips, reached = set(labels), list[Skip](), entry[0]

        def holds(column: int) -> bool:
            own = KINDS * column
            return own in present or (
                cut_left if own < labels[0] else own > labels[-1] and cut_right
            )

        for gap in [g for g in range(*entry) if KINDS * (g + 1) not in present]:
            for each in self.exits.get(gap, ()) if gap >= reached else ():
                if each.right > entry[1] or (each.left, each.right) == entry:
                    continue
                if (each.after_left and not holds(each.left)) or (
                    each.before_right and not holds(each.right + 1)
                ):
                    continue
                lowest = KINDS * each.left + (INSERTED if each.owns_left else KINDS)
                highest = KINDS * each.right + (INSERTED if each.before_right else LOCAL_END)
                own = KINDS * each.shown_at + LOCAL_END
                start, end = bisect_left(labels, min(lowest, own)), bisect_right(labels, highest)
                if start < end:
                    fits = labels[start] == labels[end - 1] == own
                else:
                    beyond = (cut_left and start == 0) or (cut_right and end == len(labels))
                    fits = each.beats_deletion and not beyond
                if fits:
                    skips.append(Skip(each.left, each.right, start, end))
                    reached = each.right
                    break
        return skips
