"""The reference evaluator: slow, obvious, and the judge of every compiled kernel."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from gramc.adp.algebra import Algebra, Evaluation
from gramc.adp.analysis import span_order
from gramc.adp.grammar import Call, Grammar, Nonterminal, Symbol, Term, Terminal
from gramc.errors import GrammarError


def evaluate(grammar: Grammar, algebra: Evaluation, query: str) -> list[Any]:
    """Return the paper's G(algebra, query): the values of the candidates that `h` keeps.

    With ``h=identity`` that is one value for each candidate.
    """
    chart: dict[tuple[Nonterminal, int, int], list[Any]] = {}

    def divisions(symbols: tuple[Symbol, ...], i: int, j: int) -> Iterator[list[list[Any]]]:
        """For each way to share query[i:j] among the symbols, yield each symbol's values."""
        if not symbols:
            if i == j:
                yield []
            return
        first, rest = symbols[0], symbols[1:]
        for k in range(i, j + 1) if rest else [j]:
            if isinstance(first, Terminal):
                values = [query[i]] if k == i + 1 and first.accepts(query[i]) else None
            else:
                values = chart.get((first, i, k))
            if values:
                yield from ([values, *others] for others in divisions(rest, k, j))

    order = span_order(grammar)
    for length in range(len(query) + 1):
        for i, head in product(range(len(query) - length + 1), order):
            found = []
            for number in grammar.numbers[head]:
                rule = grammar.numbered[number]
                try:
                    for division in divisions(grammar.symbols[number], i, i + length):
                        found += [algebra.apply(number, rule.body, x) for x in product(*division)]
                except GrammarError as error:
                    raise GrammarError(f"{rule}: {error}") from None
            chart[head, i, i + length] = algebra.h(found)
    return chart.get((grammar.axiom, 0, len(query)), [])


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
