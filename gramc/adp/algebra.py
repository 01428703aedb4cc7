"""Evaluation algebras: what the function symbols of a grammar compute."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gramc.adp.grammar import Call, Term, Terminal
from gramc.errors import GrammarError

Objective = Callable[[list[Any]], list[Any]]


def identity(values: list[Any]) -> list[Any]:
    return values


def maximum(values: list[Any]) -> list[Any]:
    return [max(values)] if values else []


def total(values: list[Any]) -> list[Any]:
    return [sum(values)] if values else []


class Evaluation(ABC):
    """A way to give values to candidates, with an objective function `h` to choose among them."""

    h: Objective

    @abstractmethod
    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> Any:
        """Return the value of rule number `rule`, given a letter or value for each leaf."""


class Algebra(Evaluation):
    """A function for each symbol of a signature.

    A trailing underscore is dropped from names. If `positional`, each function takes the
    consensus columns of its call before its arguments.
    """

    def __init__(
        self, h: Objective = identity, *, positional: bool = False, **functions: Callable[..., Any]
    ) -> None:
        self.h = h
        self.positional = positional
        self.functions = {name.removesuffix("_"): each for name, each in functions.items()}

    def function(self, call: Call) -> Callable[..., Any]:
        if call.function not in self.functions:
            raise GrammarError(f"the algebra has no function {call.function!r}")
        function = self.functions[call.function]
        return partial(function, *call.columns) if self.positional else function

    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> Any:
        values = iter(leaves)

        def value(term: Term) -> Any:
            if isinstance(term, Call):
                return self.function(term)(*map(value, term.arguments))
            return next(values)

        return value(body)


class _Candidates(Algebra):
    def function(self, call: Call) -> Callable[..., Call]:
        def node(*arguments: str | Call) -> Call:
            terms = (Terminal(each) if isinstance(each, str) else each for each in arguments)
            return Call(call.function, tuple(terms), call.columns)

        return node


class _Count(Evaluation):
    h = staticmethod(total)

    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> int:
        return math.prod(leaf for leaf in leaves if not isinstance(leaf, str))


CANDIDATES: Algebra = _Candidates()
"""Each candidate itself, as a tree of calls. Suits any signature."""

COUNT: Evaluation = _Count()
"""The number of candidates. Suits any signature."""
