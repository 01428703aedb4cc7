"""genCM and genCFG: algebras over a consensus's parse that specialise a prototype to it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gramc.adp import Algebra, Call, Grammar, Nonterminal, Rule, Term, interpret
from gramc.adp.analysis import useful_rules
from gramc.adp.grammar import leaves
from gramc.errors import GrammarError
from gramc.family import consensus
from gramc.family.signature import COLUMNS

_SITES = {">": "nil", "*": "open", "<": "pair"}


class RuleSet(NamedTuple):
    """Some rules, united with other such sets in constant time."""

    own: list[Rule]
    others: tuple["RuleSet", ...] = ()

    def rules(self) -> Iterator[Rule]:
        pending = [self]
        while pending:
            own, others = pending.pop()
            yield from own
            pending += reversed(others)


def site_of(body: Term) -> str | None:
    """Name the function of G5 at whose columns a prototype's rule applies; None means all."""
    if not isinstance(body, Call) or body.function == "ins":
        return None
    return ("nil", "open", "pair")[len(COLUMNS[body.function].replace("_", ""))]


def gen_cm(prototype: Grammar) -> Algebra:
    """Return genCM, whose values are sets of tree grammar rules (equations 9 to 17)."""
    return _generator(prototype, lambda body: body)


def gen_cfg(prototype: Grammar) -> Algebra:
    """Return genCFG, whose rules only concatenate their symbols (equations 1 to 8)."""
    return _generator(prototype, lambda body: Call("concatenate", leaves(body)))


def specialise(
    prototype: Grammar, structure: str, generator: Callable[[Grammar], Algebra] = gen_cm
) -> Grammar:
    """Return the paper's G5(genCM, C): the rules of `prototype` that spell out one consensus."""
    return specialised(prototype, structure, generator)[0]


def specialised(
    prototype: Grammar, structure: str, generator: Callable[[Grammar], Algebra] = gen_cm
) -> tuple[Grammar, list[int], list[int]]:
    """Return that grammar, each rule's site from zero, and the prototype's rule that it copies.

    Rules that no derivation uses are left out: a nonterminal need not suit every kind of column.
    """
    consensus.check_size(len(structure))
    generated: RuleSet = interpret(generator(prototype), consensus.parse(structure))
    fitting = {
        site: [k for k, (_, body) in enumerate(prototype.numbered) if site_of(body) in (None, site)]
        for site in _SITES.values()
    }
    marks = consensus.normalise(structure) + ">"
    origins = [(i, k) for i, mark in enumerate(marks) for k in fitting[_SITES[mark]]]
    rules, axiom = list(generated.rules()), prototype.axiom.at(1)
    bodies: dict[Nonterminal, list[Term]] = {
        head.at(i + 1): [] for i in range(len(marks)) for head in prototype.rules
    }
    for head, body in rules:
        bodies[head].append(body)
    if not (kept := useful_rules(Grammar(axiom, bodies))):
        raise GrammarError("the prototype derives nothing for this consensus")
    sites, sources = zip(*(origins[k] for k in kept), strict=True)
    return Grammar.from_rules(axiom, (rules[k] for k in kept)), list(sites), list(sources)


def _generator(prototype: Grammar, finish: Callable[[Term], Term]) -> Algebra:
    sites = [(rule, site_of(rule.body)) for rule in prototype.numbered]

    def copies(site: str, *columns: int) -> list[Rule]:
        i = columns[0]
        return [
            Rule(head.at(i), finish(_copy(body, columns, 1) if own else _copy(body, (i,), 0)))
            for (head, body), own in sites
            if own in (None, site)
        ]

    return Algebra(
        positional=True,
        nil=lambda i: RuleSet(copies("nil", i)),
        open=lambda i, _, x: RuleSet(copies("open", i), (x,)),
        pair=lambda i, j, _a, x, _b, y: RuleSet(copies("pair", i, j), (x, y)),
    )


def _copy(body: Term, columns: tuple[int, ...], step: int) -> Term:
    """Subscript a body's k-th nonterminal with ``columns[k] + step``."""
    if isinstance(body, Nonterminal):
        return body.at(columns[0])
    assert isinstance(body, Call)
    following = iter(columns)
    arguments = [
        each.at(next(following) + step) if isinstance(each, Nonterminal) else each
        for each in body.arguments
    ]
    return Call(body.function, tuple(arguments), columns)
