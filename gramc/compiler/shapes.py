"""Shapes: groups of nodes with their identities and parameters taken out. Each has one kernel."""

from enum import IntEnum
from itertools import count
from typing import NamedTuple


class Kind(IntEnum):
    """A node's value on the span i..j of a query x, from its children Y and Z.

    A residue on the right is scored and consumed in two steps, so that one ADVANCE, the only
    operation that crosses vector lanes, serves all the productions of a nonterminal.
    """

    EMPTY = 0  # one if i = j
    SUM = 1  # the sum of weight * Y(i, j)
    LEFT = 2  # score(x[i]) * Y(i + 1, j)
    PAIR = 3  # score(x[i], x[j]) * Y(i + 1, j)
    PEEK = 4  # score(x[j]) * Y(i, j)
    ADVANCE = 5  # Y(i, j - 1)
    SPLIT = 6  # the sum of Y(i, k) * Z(k, j)


class Operation(NamedTuple):
    """Values are numbered: the shape's inputs, then its operations."""

    kind: Kind
    operands: tuple[int, ...]
    # For a sum, which operands have a weight. For a split, which may be empty.
    flags: tuple[bool, ...]
    scored: bool
    nonempty: bool = False  # zero on empty spans
    best: bool = False  # a sum that takes its greatest term


class Shape(NamedTuple):
    """An operation follows those that it reads on the same span."""

    inputs: int
    operations: tuple[Operation, ...]
    outputs: tuple[int, ...]
    reversed: bool = False  # whether its data flow is turned round, to give outside values

    def how_many(self, kind: Kind) -> int:
        return sum(operation.kind == kind for operation in self.operations)


def places(shape: Shape) -> list[int]:
    """Number the values that outlast a banded step from zero up, and the others from -1 down."""
    kept = range(shape.inputs) if shape.reversed else shape.outputs
    others = count()
    values = range(shape.inputs + len(shape.operations))
    return [kept.index(k) if k in kept else ~next(others) for k in values]
