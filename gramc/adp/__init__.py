"""Algebraic dynamic programming: tree grammars, algebras and a reference evaluator."""

from gramc.adp.algebra import CANDIDATES, COUNT, Algebra, Evaluation, identity, maximum, total
from gramc.adp.evaluate import evaluate, interpret, replay
from gramc.adp.grammar import (
    BASE,
    Call,
    Grammar,
    Nonterminal,
    Rule,
    Signature,
    Term,
    Terminal,
    f,
    nonterminals,
)
from gramc.adp.weighted import WeightedGrammar

__all__ = [
    "BASE",
    "CANDIDATES",
    "COUNT",
    "Algebra",
    "Call",
    "Evaluation",
    "Grammar",
    "Nonterminal",
    "Rule",
    "Signature",
    "Term",
    "Terminal",
    "WeightedGrammar",
    "evaluate",
    "f",
    "identity",
    "interpret",
    "maximum",
    "nonterminals",
    "replay",
    "total",
]
