"""Plans as the cache keeps them: only arrays and shapes, which load without the passes."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats, Integers
from gramc.compiler.semirings import Semiring
from gramc.compiler.shapes import Shape
from gramc.compiler.structs import Fields

Limits = Literal["tight", "loose", "thorough"]
"""Tight and loose limits on lengths leave out runs. Thorough ones count them, and start at zero."""


class Parameters(NamedTuple):
    """In bits, in the order of a schedule's steps."""

    weights: Floats
    singles: Floats
    pairs: Floats
    least: float  # of the finite ones, and zero
    most: float

    def fit(self, semiring: Semiring, may_vanish: bool = False) -> bool:
        """Tell whether all keep their precision, or if `may_vanish`, whether none is too large."""
        farthest = max(self.most, 0 if may_vanish else -self.least)
        return semiring.logarithmic or farthest < semiring.widest

    def fields(self, semiring: Semiring) -> Fields:
        arrays = {"weights": self.weights, "singles": self.singles, "pairs": self.pairs}
        return {name: semiring.values(bits) for name, bits in arrays.items()}


class BlockPlan(NamedTuple):
    shapes: list[Shape]
    fields: Fields
    parameters: Parameters
    edge_bits: Floats
    codes: int
    modes: list[int]  # for each of the root's inputs, which of the axiom's rules it is
    marks: Integers  # pairs of an edge and a rule that it applies
    rules: int
    tables: Integers  # for each emission table: its first rule, its axes, and its first count


class ScanPlan(NamedTuple):
    shapes: list[Shape]
    fields: Fields
    parameters: Parameters
    entries: Floats
    codes: int
    limits: dict[Limits, NDArray[np.int32]]  # by step, the shortest and longest span
    longest: int  # the longest span that the grammar is expected to derive
