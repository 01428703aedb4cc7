"""Grammars with a score for each rule, and the algebra that those scores define."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramc.adp.algebra import Evaluation, Objective, maximum
from gramc.adp.grammar import Grammar, Term
from gramc.alphabet import RNA, Alphabet, Floats


def log_total(bits: list[float]) -> list[float]:
    """The objective function that adds probabilities, given and returned as bits."""
    return [float(np.logaddexp2.reduce(bits))] if bits else []


@dataclass(frozen=True, eq=False)
class WeightedGrammar:
    """A grammar whose candidates score the sum of their rules' bits. Minus infinity forbids.

    Rule k scores ``weights[k]`` plus ``emissions[k][residue, ...]``, with an axis for each of its
    terminals. Where ``emissions[k]`` is None, all residues score zero. Rules that share a table
    should share the array, so that the compiler stores it once.
    """

    grammar: Grammar
    weights: Floats
    emissions: Sequence[Floats | None]
    alphabet: Alphabet = RNA

    @classmethod
    def unweighted(cls, grammar: Grammar, alphabet: Alphabet = RNA) -> "WeightedGrammar":
        rules = len(grammar.symbols)
        return cls(grammar, np.zeros(rules), [None] * rules, alphabet)

    def algebra(self, h: Objective = maximum) -> Evaluation:
        """Return the paper's PROB, in bits. With ``h=log_total`` it is PROB_acc."""
        return _Scores(self, h)


class _Scores(Evaluation):
    def __init__(self, weighted: WeightedGrammar, h: Objective) -> None:
        self.h = h
        self.weighted = weighted

    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> float:
        bits = [self.weighted.weights[rule], *(x for x in leaves if not isinstance(x, str))]
        if (table := self.weighted.emissions[rule]) is not None:
            alphabet = self.weighted.alphabet
            codes = [alphabet.translation[ord(x)] for x in leaves if isinstance(x, str)]
            members = [alphabet.shares[code] > 0 for code in codes]
            bits.append(table[np.ix_(*members)].mean())
        return math.fsum(bits)
