"""The two ways in which a grammar can be ambiguous, examined rule by rule.

Where two parses of a string first differ, either two rules of a nonterminal derive the same
substring, or one rule divides a substring among its symbols in two ways. Brabrand, Giegerich and
Møller call these vertical and horizontal ambiguity. A grammar with neither is unambiguous.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from gramc.ambiguity.cfg import Form
from gramc.ambiguity.examples import Examples, TooLong
from gramc.ambiguity.facts import Widths
from gramc.ambiguity.intersection import Answer, Intersections


class Conflict(NamedTuple):
    """Rules not shown to be harmless. If there is a `text`, `head` derives it in two ways."""

    head: int
    text: str | None


class Conflicts:
    def __init__(self, examples: Examples, budget: int) -> None:
        self.facts, self.cfg = examples.facts, examples.cfg
        self.widths = Widths(self.cfg, self.facts.fillers)
        self.intersections = Intersections(examples, self.widths, budget)

    def __iter__(self) -> Iterator[Conflict]:
        """Yield every conflict, the innermost first: its examples are the easiest to find."""
        for head in self.cfg.bottom_up():
            bodies = [production.body for production in self.cfg.alternatives[head]]
            for one, other in combinations(bodies, 2):
                if (answer := self._common(one, other)) is not Answer.DISJOINT:
                    yield Conflict(head, answer if isinstance(answer, str) else None)
            for body in bodies:
                for place in range(len(body) - 1):
                    symbol, rest = body[place], body[place + 1 :]
                    if symbol >= 0 and (letters := self._movable(symbol, rest)):
                        yield Conflict(head, self._moved(body, place, letters))

    def _common(self, one: Form, other: Form) -> str | Answer:
        try:
            return self.intersections.common(one, other)
        except TooLong:
            return Answer.OPEN

    @cached_property
    def _lengths(self) -> Widths:
        return Widths(self.cfg, ignored=0)

    def _movable(self, symbol: int, rest: Form) -> int:
        """Return the letters that might open a substring which either side could derive."""
        if max(rest) < 0:
            return 0
        facts, sides = self.facts, ((symbol,), rest)
        letters = facts.letters(sides[0]) & facts.letters(rest)
        if any(self.widths.of(side) is not None for side in sides):
            letters &= self.widths.ignored
        if not (letters & facts.last(sides[0]) and letters & facts.first(rest)):
            return 0
        if any(self._lengths.of(side) is not None for side in sides):
            return 0
        return letters & facts.first(rest)

    def _moved(self, body: Form, place: int, letters: int) -> str | None:
        """Look for a string of the body in which one letter can go to either side."""
        symbol, rest = body[place], body[place + 1 :]
        for letter in self.cfg.spell(letters):
            terminal = ~self.cfg.mask(letter)
            left = self._common((symbol, terminal), (symbol,))
            if isinstance(left, str):
                right = self._common((terminal, *rest), rest)
                before = self._common(body[:place], body[:place])
                if isinstance(right, str) and isinstance(before, str):
                    return before + left + right[1:]
        return None
