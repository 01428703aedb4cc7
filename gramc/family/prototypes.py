"""Prototype grammars: each aligns a query to every possible consensus."""

from gramc.adp import BASE, Grammar, nonterminals
from gramc.errors import option
from gramc.family.signature import FAMILY as f
from gramc.formats.family import Semantics

A, M = nonterminals("A", "M")
a = b = BASE

# fmt: off
# Fig. 7. Only A inserts, and M follows every deletion, so each trace has one derivation.
G5M = Grammar(axiom=A, rules={
    A: (f.ins(a, A), M),
    M: (f.nil(), f.mat(a, A), f.del_(M),
        f.PK(a, A, b, A), f.Lr(a, A, M), f.lR(M, b, A), f.bg(M, M)),
})

# Insertions may also follow deletions, so each alignment has one derivation.
G5A = Grammar(axiom=A, rules={
    A: (f.ins(a, A), f.nil(), f.mat(a, A), f.del_(A),
        f.PK(a, A, b, A), f.Lr(a, A, A), f.lR(A, b, A), f.bg(A, A)),
})
# fmt: on

PROTOTYPES: dict[str, dict[str, Grammar]] = {"g5": {"trace": G5M, "alignment": G5A}}
DEFAULT_PROTOTYPE = "g5"


def prototype(name: str, semantics: Semantics) -> Grammar:
    return option("semantics", semantics, option("prototype", name, PROTOTYPES))
