"""From parses of a meaning back to parses of a query.

Two derivations in a string grammar show semantic ambiguity only if one query has them both. They
may need different letters, or even different numbers of letters.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gramc.adp import BASE, Algebra, Grammar, Terminal, replay
from gramc.adp.adp2cfg import Source, Translation, meet
from gramc.ambiguity.cfg import Cfg
from gramc.ambiguity.earley import parses
from gramc.ambiguity.report import Witness

_PARSES_TRIED = 12
_CHOICES_TRIED = 10_000


class _Step(NamedTuple):
    """A node of a parse: the tree rules that it may apply, and the query positions they read."""

    sources: list[Source]
    positions: list[int]


class Witnesses:
    """Finds witnesses among the parses of strings. `letter` is read where any letter would do."""

    def __init__(self, grammar: Grammar, translation: Translation, letter: str) -> None:
        self.grammar = grammar
        self.translation = translation
        self.letter = letter
        self.cfg = Cfg(translation.grammar)

    def find(self, algebra: Algebra, *texts: str) -> Witness | None:
        """Parse the texts afresh, to find two parses of one query on which `algebra` agrees."""
        earlier: list[list[_Step]] = []
        for text in texts:
            for rules in islice(parses(self.cfg, text), _PARSES_TRIED):
                steps = self._steps(rules)
                for rival in earlier:
                    if (witness := self._witness(algebra, rival, steps)) is not None:
                        return witness
                earlier.append(steps)
        return None

    def _steps(self, rules: Sequence[int]) -> list[_Step]:
        """Put the nodes of a string grammar's derivation into the tree grammar's order."""
        origins = [self.translation.origins[rule] for rule in rules]
        children: list[dict[int, int]] = [{} for _ in rules]
        finished: list[int] = []
        for node in reversed(range(len(rules))):
            children[node] = {place: finished.pop() for place in origins[node].places}
            finished.append(node)
        steps, position = [], 0
        pending: list[int | _Step] = [0]
        while pending:
            if isinstance(entry := pending.pop(), _Step):
                entry.positions.append(position)
                position += 1
                continue
            steps.append(step := _Step(origins[entry].sources, []))
            size = len(self.grammar.symbols[step.sources[0].rule])
            pending += [children[entry].get(place, step) for place in reversed(range(size))]
        return steps

    def _witness(self, algebra: Algebra, one: list[_Step], other: list[_Step]) -> Witness | None:
        length, *others = {sum(len(step.positions) for step in steps) for steps in (one, other)}
        if others or (agreed := _agree(one + other, length)) is None:
            return None
        terminals, rules = agreed
        query = "".join([(each.letters or self.letter)[0] for each in terminals])
        derivations = rules[: len(one)], rules[len(one) :]
        meaning, rival = (replay(self.grammar, algebra, query, each) for each in derivations)
        if meaning != rival or derivations[0] == derivations[1]:
            return None
        return Witness.of(self.grammar, query, meaning, *derivations)


def _agree(steps: list[_Step], length: int) -> tuple[list[Terminal], list[int]] | None:
    """Choose a source for each step such that some letter suits every position, by backtracking."""
    allowed = [BASE] * length
    rules: list[int] = []

    def choices(step: _Step) -> Iterator[int]:
        before = [allowed[position] for position in step.positions]
        for rule, terminals in step.sources:
            narrowed = list(map(meet, before, terminals))
            if all(each.letters != "" for each in narrowed):
                for position, each in zip(step.positions, narrowed, strict=True):
                    allowed[position] = each
                yield rule
        for position, each in zip(step.positions, before, strict=True):
            allowed[position] = each

    trail = [choices(steps[0])]
    for _ in range(len(steps) + _CHOICES_TRIED):
        del rules[len(trail) - 1 :]
        if (rule := next(trail[-1], None)) is None:
            trail.pop()
            if not trail:
                break
            continue
        rules.append(rule)
        if len(rules) == len(steps):
            return allowed, rules
        trail.append(choices(steps[len(rules)]))
    return None
