"""Links: the right-linear rules of one column of a chain, such as a profile HMM.

In a link's rules, X is this column's nonterminal and X_1 the next column's. A derivation may start
at the axiom of any column.
"""

from typing import NamedTuple

# Filters take all degenerate codes alike, so that a table fits one shuffle.
ANY_RESIDUE, NO_RESIDUE = 4, 5


class Move(NamedTuple):
    """One rule: ``head -> a child``, ``head -> child`` or, with no child, ``head -> ε``."""

    head: str
    emits: bool
    child: str | None
    onward: bool  # whether the child is the next column's
    scored: bool  # whether it has an emission table, which then holds its weight too
    weighted: bool


class Link(NamedTuple):
    """All that a chain's kernel depends on."""

    axiom: str
    moves: tuple[Move, ...]
