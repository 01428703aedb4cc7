"""Links: the right-linear rules of one column of a chain, such as a profile HMM.

In a link's rules, X is this column's nonterminal and X_1 the next column's. A derivation may start
at the axiom of any column.
"""

from typing import NamedTuple

from gramc.adp import Grammar, Nonterminal, Terminal
from gramc.errors import GrammarError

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


def link_of(grammar: Grammar, scored: set[int]) -> Link:
    """A nonterminal's first rule has no weight, which the chain's gauge makes good."""
    moves = []
    for number, (rule, symbols) in enumerate(zip(grammar.numbered, grammar.symbols, strict=True)):
        match symbols:
            case [] | [Nonterminal()] | [Terminal(None), Nonterminal()]:
                child = symbols[-1] if symbols else None
            case _:
                raise GrammarError(f"{rule}: a chain's rules must be right-linear")
        assert not isinstance(child, Terminal)
        leads = rule.head != grammar.axiom and number == grammar.numbers[rule.head].start
        moves.append(
            Move(
                rule.head.name,
                len(symbols) == 2,
                child.name if child else None,
                bool(child and child.subscript),
                number in scored,
                not (leads or number in scored),
            )
        )
    return Link(grammar.axiom.name, tuple(moves))
