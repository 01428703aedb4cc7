"""Algebraic dynamic programming: tree grammars, algebras and a reference evaluator."""

from gramc.adp.algebra import (
    CANDIDATES,
    COUNT,
    PRODUCT_BUDGET,
    Algebra,
    Evaluation,
    Product,
    identity,
    maximum,
    total,
)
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
from gramc.adp.weighted import WeightedGrammar, log_total
from gramc.adp.weights import Distribution, Input, Letter, PositionWeights, Weight, Weights

__all__ = [
    "BASE",
    "CANDIDATES",
    "COUNT",
    "PRODUCT_BUDGET",
    "Algebra",
    "Call",
    "Distribution",
    "Evaluation",
    "Grammar",
    "Input",
    "Letter",
    "Nonterminal",
    "PositionWeights",
    "Product",
    "Rule",
    "Signature",
    "Term",
    "Terminal",
    "Weight",
    "WeightedGrammar",
    "Weights",
    "evaluate",
    "f",
    "identity",
    "interpret",
    "log_total",
    "maximum",
    "nonterminals",
    "replay",
    "total",
]
