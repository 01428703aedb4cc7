"""The reference evaluator: slow, obvious, and the judge of every compiled kernel."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from gramc.adp.algebra import Algebra, Evaluation
from gramc.adp.analysis import span_order, uses
from gramc.adp.grammar import Call, Grammar, Nonterminal, Symbol, Term, Terminal
from gramc.adp.graphs import reachable
from gramc.errors import GrammarError, LimitError


def evaluate(grammar: Grammar, algebra: Evaluation, query: str) -> list[Any]:
    """Return the paper's G(algebra, query): the values of the candidates that `h` keeps.

    With ``h=identity`` that is one value for each candidate. Raises LimitError as soon as the
    algebra's budget, if it has one, would be exceeded.
    """
    chart: dict[tuple[Nonterminal, int, int], list[Any]] = {}
    spent = 0

    def divisions(symbols: tuple[Symbol, ...], i: int, j: int) -> Iterator[list[list[Any]]]:
        """For each way to share query[i:j] among the symbols, yield each symbol's values."""
        if not symbols:
            if i == j:
                yield []
            return
        first, rest = symbols[0], symbols[1:]
        if isinstance(first, Terminal):
            if i < j and first.accepts(query[i]):
                yield from ([[query[i]], *others] for others in divisions(rest, i + 1, j))
            return
        for k in range(i, j + 1) if uses(rest) else [j - len(rest)]:
            if values := chart.get((first, i, k)):
                yield from ([values, *others] for others in divisions(rest, k, j))

    for head, i, j in _cells(grammar, len(query)):
        found = []
        for number in grammar.numbers[head]:
            rule = grammar.numbered[number]
            for division in divisions(grammar.symbols[number], i, j):
                spent += math.prod(map(len, division)) - 1
                if algebra.budget is not None and spent > algebra.budget:
                    raise LimitError(
                        f"too many classes or ties: the budget of {algebra.budget:,} values ran "
                        f"out on a span of {j - i} of the query's {len(query)} letters; "
                        "shorten the query, or use Product(first, second, budget=...)"
                    )
                try:
                    found += [algebra.apply(number, rule.body, x) for x in product(*division)]
                except GrammarError as error:
                    raise GrammarError(f"{rule}: {error}") from None
        if found:
            chart[head, i, j] = algebra.h(found)
    return chart.get((grammar.axiom, 0, len(query)), [])


def _cells(grammar: Grammar, n: int) -> Iterator[tuple[Nonterminal, int, int]]:
    """Yield nonterminals with spans of a query of length n, each after all that it needs.

    A nonterminal that nothing can precede only gets prefixes, and likewise for suffixes.
    """

    def below(heads: Iterable[Nonterminal], part: slice) -> list[Nonterminal]:
        numbers = (number for head in heads for number in grammar.numbers[head])
        return [used for number in numbers for used in uses(grammar.symbols[number][part])]

    order = span_order(grammar)
    preceded, followed = (
        set(reachable(below(order, part), lambda head: below([head], slice(None))))
        for part in (slice(1, None), slice(-1))
    )
    # Going by ends meets long spans early, so a budget runs out as soon on a long query.
    for j in range(n + 1):
        heads = [head for head in order if j == n or head in followed]
        inner = [head for head in heads if head in preceded]
        yield from ((head, i, j) for i in range(j, 0, -1) for head in inner)
        yield from ((head, 0, j) for head in heads)


def replay(grammar: Grammar, algebra: Evaluation, query: str, rules: Sequence[int]) -> Any:
    """Return the value of one derivation of `query`, given as rule numbers in leftmost order."""
    letters = iter(query)
    unfinished: list[tuple[int, list[Any]]] = []
    for number in rules:
        unfinished.append((number, []))
        while True:
            current, values = unfinished[-1]
            symbols = grammar.symbols[current]
            while len(values) < len(symbols) and isinstance(symbols[len(values)], Terminal):
                values.append(next(letters))
            if len(values) < len(symbols):
                break
            value = algebra.apply(current, grammar.numbered[current].body, values)
            unfinished.pop()
            if not unfinished:
                return value
            unfinished[-1][1].append(value)
    raise GrammarError("the derivation is incomplete")


def interpret(algebra: Algebra, candidate: Call) -> Any:
    """Return the value of one candidate, however deep."""
    nodes: list[Term] = []
    pending: list[Term] = [candidate]
    while pending:
        nodes.append(node := pending.pop())
        if isinstance(node, Call):
            pending += node.arguments
    values: list[Any] = []
    for node in reversed(nodes):
        if isinstance(node, Call):
            start = len(values) - len(node.arguments)
            values[start:] = [algebra.function(node)(*values[start:])]
        else:
            assert isinstance(node, Terminal), "candidates hold no nonterminals"
            values.append(node.letters)
    return values[0]
