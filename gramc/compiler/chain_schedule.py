"""From one column's right-linear rules, and every column's bits, to a chain."""

from collections.abc import Mapping

import numpy as np

from gramc.adp import Grammar, Nonterminal, Terminal
from gramc.alphabet import Floats
from gramc.compiler.chains import Chain
from gramc.compiler.links import Link, Move
from gramc.errors import GrammarError


def chain_of(grammar: Grammar, weights: Floats, emissions: Mapping[int, Floats]) -> Chain:
    """Take bits by [column, rule], and for some rules by [column, residue].

    The first rule of each nonterminal but the axiom must have a finite weight.
    """
    link = _link_of(grammar, set(emissions))
    first = {move.head: number for number, move in reversed(list(enumerate(link.moves)))}

    def below(number: int) -> Floats:
        move = link.moves[number]
        inherited = gauge(move.child)
        return weights[:, number] + (np.append(inherited[1:], 0) if move.onward else inherited)

    def gauge(name: str | None) -> Floats:
        leads = name and not link.moves[first[name]].weighted and first[name] not in emissions
        return below(first[name]) if name and leads else np.zeros(len(weights))

    gauged = [below(number) - gauge(move.head) for number, move in enumerate(link.moves)]
    kept = [bits for bits, move in zip(gauged, link.moves, strict=True) if move.weighted]
    tables = [emissions[number] + gauged[number][:, None] for number in sorted(emissions)]
    return Chain(link, np.stack(kept, axis=1), np.stack(tables, axis=1))


def _link_of(grammar: Grammar, scored: set[int]) -> Link:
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
