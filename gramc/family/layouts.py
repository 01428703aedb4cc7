"""Choosing a prototype, and specialising it to a consensus."""

import numpy as np

from gramc.adp import Call, Grammar, Nonterminal, Terminal
from gramc.adp.graphs import components
from gramc.alphabet import Floats
from gramc.errors import GrammarError, InputError, option
from gramc.family import cm2adp, consensus
from gramc.family.counts import count_rules
from gramc.family.generate import specialised
from gramc.family.guide_tree import infernal_layout
from gramc.family.layout import Layout
from gramc.family.prototypes import DEFAULT_PROTOTYPE, PROTOTYPES
from gramc.family.seed import Rows
from gramc.family.signature import FAMILY
from gramc.formats.family import Semantics

CUSTOM = "custom"
_FUNCTIONS = ("nil", "ins", "mat", "del", "PK", "Lr", "lR", "bg")


def layout_of(
    structure: str, prototype: str | Grammar | None = None, semantics: Semantics | None = None
) -> Layout:
    structure = consensus.normalise(structure)
    if isinstance(prototype, Grammar):
        return _specialised(CUSTOM, _checked(prototype), semantics or "trace", structure)
    name = prototype or DEFAULT_PROTOTYPE
    if variants := option("prototype", name, PROTOTYPES | {cm2adp.PROTOTYPE: {}}):
        return _specialised(name, variants[semantics or "trace"], semantics or "trace", structure)
    if semantics == "trace":
        raise InputError("the infernal prototype has the alignment semantics")
    if not structure:
        raise InputError("the infernal prototype needs at least one column")
    return infernal_layout(structure)


def _specialised(name: str, prototype: Grammar, semantics: Semantics, structure: str) -> Layout:
    grammar, sites, sources = specialised(prototype, structure)
    rules = [str(rule).replace("->", ">") for rule in prototype.numbered]
    marks = structure + ">"
    where = {"*": "unpaired", "<": "pair", ">": "end"}
    kinds = [f"{where[marks[site]]} {rules[k]}" for site, k in zip(sites, sources, strict=True)]

    def counter(rows: Rows) -> Floats:
        return np.asarray(count_rules(prototype, semantics, structure, rows)[sites, sources])

    return Layout(name, semantics, structure, grammar, kinds, np.array(sites), counter)


def _checked(prototype: Grammar) -> Grammar:
    for rule, symbols in zip(prototype.numbered, prototype.symbols, strict=True):
        named = [rule.head, *(x for x in symbols if isinstance(x, Nonterminal))]
        try:
            if not all(
                x.name.isascii() and x.name.isalnum() and x.name[0].isalpha() for x in named
            ):
                raise GrammarError("a nonterminal's name must be letters and digits")
            if any(x.subscript is not None for x in named):
                raise GrammarError("subscripts are kept for the columns")
            if isinstance(rule.body, Call):
                if rule.body.function not in _FUNCTIONS:
                    raise GrammarError(f"a prototype's functions are {', '.join(_FUNCTIONS)}")
                if rule.body.arguments != symbols:
                    raise GrammarError("calls cannot nest in a prototype")
                FAMILY.checked(rule.body)
            if isinstance(rule.body, Terminal) or any(getattr(x, "letters", None) for x in symbols):
                raise GrammarError("a letter must be any base, and the argument of a function")
        except GrammarError as error:
            raise GrammarError(f"{rule}: {error}") from None

    def staying(head: Nonterminal) -> list[Nonterminal]:
        if head in (bodies := prototype.rules[head]):
            raise GrammarError(f"{head} -> {head}: this rule is a cycle that consumes nothing")
        inserts = [x.arguments[1] for x in bodies if isinstance(x, Call) and x.function == "ins"]
        return [x for x in (*bodies, *inserts) if isinstance(x, Nonterminal)]

    for cycle in components(prototype.rules, staying):
        if len(cycle) > 1:
            names = " and ".join(map(str, cycle))
            raise GrammarError(
                f"{names} derive each other in one gap; only X -> ins(a, X) may loop"
            )
    return prototype
