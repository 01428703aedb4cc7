"""Grammars with a score for each rule, and the algebra that those scores define."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramc.adp.algebra import Evaluation, Objective, maximum
from gramc.adp.grammar import Grammar, Term
from gramc.alphabet import INVALID, RNA, Alphabet, Floats
from gramc.errors import InputError


def log_total(bits: list[float]) -> list[float]:
    """The objective function that adds probabilities, given and returned as bits."""
    if not bits or (top := max(bits)) == -math.inf:
        return bits[:1]
    return [top + math.log2(math.fsum([math.exp2(each - top) for each in bits]))]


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
        """Return the paper's PROB, in bits. With ``h=log_total`` it is PROB_acc.

        Scores add up without rounding, so their order never breaks a tie.
        """
        return _Scores(self, h)


class _Sum(float):
    """A sum, rounded once. It adds to other sums and compares with them as if unrounded."""

    __slots__ = ("units",)
    units: int

    @staticmethod
    def of(terms: list[float]) -> float:
        if -math.inf in terms:
            return -math.inf
        units = sum(map(_units, terms))
        result = _Sum(units / _UNITS_PER_BIT)
        result.units = units
        return result

    @staticmethod
    def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[["_Sum", object], bool]:
        return lambda x, y: compare(x.units, y.units) if isinstance(y, _Sum) else compare(+x, y)

    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __hash__ = float.__hash__


# Every finite float is a whole number of these units.
_UNITS_PER_BIT = 1 << 1074


def _units(bits: float) -> int:
    if isinstance(bits, _Sum):
        return bits.units
    numerator, denominator = bits.as_integer_ratio()
    return numerator << (_UNITS_PER_BIT.bit_length() - denominator.bit_length())


class _Scores(Evaluation):
    def __init__(self, weighted: WeightedGrammar, h: Objective) -> None:
        self.h = h
        self.weighted = weighted
        self.own_scores: dict[tuple[int, str], float] = {}

    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> float:
        key = rule, "".join([x for x in leaves if isinstance(x, str)])
        if key not in self.own_scores:
            self.own_scores[key] = _Sum.of([float(self.weighted.weights[rule]), self.emitted(*key)])
        return _Sum.of([self.own_scores[key], *[x for x in leaves if not isinstance(x, str)]])

    def possible(self, value: float) -> bool:
        return math.isfinite(value)

    def emitted(self, rule: int, letters: str) -> float:
        """A degenerate letter scores the mean of its members' bits."""
        if (table := self.weighted.emissions[rule]) is None:
            return 0.0
        alphabet = self.weighted.alphabet
        members = []
        for letter in letters:
            code = alphabet.translation[ord(letter)] if letter.isascii() else INVALID
            if code >= len(alphabet.letters):
                raise InputError(f"{letter!r} is not in the {alphabet.name} alphabet")
            members.append(alphabet.shares[code] > 0)
        bits = table[np.ix_(*members)].ravel()
        return math.fsum(bits) / len(bits)
