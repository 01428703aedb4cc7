"""The compiler's first form: productions that emit only at their ends and split at most once.

A production carries the numbers of the rules that it stands for, as *marks* before and after its
children. Read from left to right, a derivation's marks are the original rules in leftmost order,
and its weight is theirs. A pass may rewrite productions freely if it preserves that sequence.
"""

import math
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

from gramc.adp import Terminal, WeightedGrammar
from gramc.adp.graphs import components, derivable, reachable
from gramc.compiler.hints import Hints, Note
from gramc.errors import GrammarError

EMPTY = 0  # the nonterminal that derives the empty query alone
UNSCORED = -1

Marks = tuple[int, ...]


class Letter(NamedTuple):
    """A terminal: the letters that it takes, or None for any, and its label, if it has one."""

    letters: str | None
    label: int | None


class Table(NamedTuple):
    """Where emission scores come from: a rule's table, if any, and the terminals themselves."""

    rule: int | None
    ends: tuple[Letter, ...]


class Emission(NamedTuple):
    left: bool = False
    right: bool = False
    table: int = UNSCORED


SILENT = Emission()


class Production(NamedTuple):
    """One child, with or without an emission around it; or two children and none."""

    children: tuple[int, ...]
    emission: Emission = SILENT
    before: Marks = ()
    after: Marks = ()


@dataclass(frozen=True)
class Productions:
    axiom: int
    of: list[list[Production]]  # by nonterminal
    tables: list[Table]
    notes: list[Note]  # by nonterminal


def flatten(weighted: WeightedGrammar, hints: Hints) -> Productions:
    """Drop function symbols and forbidden rules, and cut long rules into productions."""
    grammar = weighted.grammar
    numbers = {head: number for number, head in enumerate(grammar.rules, start=1)}
    of: list[list[Production]] = [[] for _ in range(len(numbers) + 1)]
    notes = [Note(), *(hints.notes.get(head, Note()) for head in numbers)]
    labels = hints.labels
    tables: dict[Table, int] = {}
    emissions: dict[tuple[bool, bool, Table], Emission] = {}
    first_user: dict[int, int] = {}

    def emission(left: bool, right: bool, rule: int | None, *ends: Letter) -> Emission:
        key = left, right, (table := Table(rule, ends))
        if key not in emissions:
            scored = rule is not None or any(end != (None, None) for end in ends)
            number = tables.setdefault(table, len(tables)) if scored else UNSCORED
            emissions[key] = Emission(left, right, number)
        return emissions[key]

    def helper(symbols: list[int | Letter], rule: int | None, until: int | None = None) -> int:
        """`until` is the nonterminal that follows the symbols, if any."""
        if not symbols:
            return EMPTY
        if len(symbols) == 1 and isinstance(symbols[0], int):
            return symbols[0]
        of.append([cut(symbols, rule, ())])
        notes.append(
            Note(note.left, note.right if until is None else notes[until].left, note.layer)
        )
        return len(of) - 1

    def cut(symbols: list[int | Letter], rule: int | None, marks: Marks) -> Production:
        """`rule` is the rule whose table scores the terminals among `symbols`, if any."""
        first, last = (symbols[0], symbols[-1]) if symbols else (EMPTY, EMPTY)
        if isinstance(first, Letter) and isinstance(last, Letter) and len(symbols) > 1:
            middle = helper(symbols[1:-1], None)
            return Production((middle,), emission(True, True, rule, first, last), marks)
        if isinstance(last, int) and any(isinstance(each, int) for each in symbols[:-1]):
            return Production((helper(symbols[:-1], rule, last), last), SILENT, marks)
        if rule is not None and sum(isinstance(each, Letter) for each in symbols) == 2:
            # Two terminals that are scored together must end up as the ends of one production.
            if isinstance(first, int):
                return Production((first, helper(symbols[1:], rule)), SILENT, marks)
            assert isinstance(last, int)
            return Production((helper(symbols[:-1], rule, last), last), SILENT, marks)
        if isinstance(first, Letter):
            rest = helper(symbols[1:], None)
            return Production((rest,), emission(True, False, rule, first), marks)
        if isinstance(last, Letter):
            rest = helper(symbols[:-1], None)
            return Production((rest,), emission(False, True, rule, last), marks)
        return Production((first,), SILENT, marks)

    weights = weighted.weights.tolist()
    for head, rules in grammar.numbers.items():
        own, note = of[numbers[head]], notes[numbers[head]]
        for rule in rules:
            if weights[rule] == -math.inf:
                continue
            table = weighted.emissions[rule]
            if table is not None and table.ndim not in (1, 2):
                raise GrammarError(
                    f"{grammar.numbered[rule]}: a compiled rule scores one or two letters together"
                )
            label = repeat(None) if labels is None else iter(labels[rule])
            symbols = [
                Letter(x.letters, next(label)) if isinstance(x, Terminal) else numbers[x]
                for x in grammar.symbols[rule]
            ]
            scorer = None if table is None else first_user.setdefault(id(table), rule)
            own.append(cut(symbols, scorer, (rule,)))
    return Productions(numbers[grammar.axiom], of, list(tables), notes)


def trim(productions: Productions) -> Productions:
    """Keep the productions that occur in some complete derivation. Preserves all derivations."""
    productive = derivable(
        [(head, each.children) for head, own in enumerate(productions.of) for each in own]
        + [(EMPTY, ())]
    )
    complete = [[p for p in own if productive.issuperset(p.children)] for own in productions.of]
    kept: list[list[Production]] = [[] for _ in complete]
    for head in reachable(
        [productions.axiom], lambda x: [c for p in complete[x] for c in p.children]
    ):
        kept[head] = complete[head]
    return replace(productions, of=kept)


def has_empty_cycle(productions: Productions) -> bool:
    """Tell whether some nonterminal derives itself and nothing else."""
    silent = [[p.children for p in own if p.emission == SILENT] for own in productions.of]
    empty = derivable([(head, x) for head, own in enumerate(silent) for x in own] + [(EMPTY, ())])

    def alone(head: int) -> list[int]:
        return [
            x[k] for x in silent[head] for k in range(len(x)) if len(x) == 1 or x[1 - k] in empty
        ]

    starts = [head for head, own in enumerate(silent) if own]
    return any(len(cycle) > 1 or cycle[0] in alone(cycle[0]) for cycle in components(starts, alone))


def by_length(productions: Productions) -> Productions:
    """Emit every letter on the left, unscored. Preserves the derivations of each query length."""
    if any(end.letters is not None for table in productions.tables for end in table.ends):
        raise GrammarError("counts depend on the length alone only if rules take any letter")
    one = Emission(left=True)
    of = [own.copy() for own in productions.of]
    for own in of[:]:
        for place, (children, emission, before, after) in enumerate(own):
            if emission.left and emission.right:
                of.append([Production(children, one)])
                children = (len(of) - 1,)
            own[place] = Production(children, SILENT if emission == SILENT else one, before, after)
    return Productions(productions.axiom, of, [], [Note()] * len(of))
