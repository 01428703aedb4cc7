"""The useful rules of a context-free grammar, coded as integers for the checker's inner loops.

A set of letters is a bit mask. A symbol is a nonterminal's index or, if negative, the complement
``~mask`` of the letters that a terminal accepts. A *form* is a tuple of symbols.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple, TypeAlias

from gramc.adp import Grammar, Terminal
from gramc.adp.analysis import useful_rules
from gramc.adp.graphs import components

Form: TypeAlias = tuple[int, ...]


class Production(NamedTuple):
    head: int
    body: Form
    number: int  # of the rule in the grammar


class Cfg:
    """Every nonterminal is reachable and productive, except an axiom that derives nothing."""

    AXIOM = 0

    def __init__(self, grammar: Grammar) -> None:
        useful = useful_rules(grammar)
        heads = [grammar.numbered[number].head for number in useful]
        index = {head: k for k, head in enumerate(dict.fromkeys([grammar.axiom, *heads]))}
        classes = {x.letters for n in useful for x in grammar.symbols[n] if isinstance(x, Terminal)}
        self.alphabet = "".join(sorted({x for letters in classes for x in letters or ""}))
        if None in classes:
            # One letter stands for all those that no rule names.
            self.alphabet += next(x for x in map(chr, count(ord("a"))) if x not in self.alphabet)
        codes = {x: ~self.mask(self.alphabet if x is None else x) for x in classes}
        self.productions: list[Production] = []
        self.alternatives: list[list[Production]] = [[] for _ in index]
        for number, head in zip(useful, heads, strict=True):
            body = [
                codes[each.letters] if isinstance(each, Terminal) else index[each]
                for each in grammar.symbols[number]
            ]
            self.productions.append(production := Production(index[head], tuple(body), number))
            self.alternatives[production.head].append(production)

    def mask(self, letters: str) -> int:
        return sum(1 << k for k, letter in enumerate(self.alphabet) if letter in letters)

    def spell(self, mask: int) -> str:
        return "".join([letter for k, letter in enumerate(self.alphabet) if mask >> k & 1])

    def uses(self, head: int) -> list[int]:
        return [x for production in self.alternatives[head] for x in production.body if x >= 0]

    @cached_property
    def components(self) -> list[list[int]]:
        """The groups of mutually recursive nonterminals, each after all that it uses."""
        return components([self.AXIOM], self.uses)

    def bottom_up(self) -> Iterator[int]:
        return (head for component in self.components for head in component)

    def solve(self, update: Callable[[int], bool]) -> None:
        """Update each nonterminal, from the bottom up, until no update reports a change."""
        for component in self.components:
            recursive = len(component) > 1 or component[0] in self.uses(component[0])
            while sum(map(update, reversed(component))) and recursive:
                pass
