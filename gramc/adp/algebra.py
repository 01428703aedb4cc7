"""Evaluation algebras: what the function symbols of a grammar compute."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from gramc.adp.grammar import Call, Term, Terminal
from gramc.errors import GrammarError

Objective = Callable[[list[Any]], list[Any]]

PRODUCT_BUDGET = 250_000


def identity(values: list[Any]) -> list[Any]:
    return values


def maximum(values: list[Any]) -> list[Any]:
    return [max(values)] if values else []


def total(values: list[Any]) -> list[Any]:
    return [sum(values)] if values else []


class Evaluation(ABC):
    """A way to give values to candidates, with an objective function `h` to choose among them."""

    h: Objective

    budget: int | None = None
    """How many values `evaluate` may compute beyond one for each rule, span and split point."""

    @abstractmethod
    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> Any:
        """Return the value of rule number `rule`, given a letter or value for each leaf."""

    def possible(self, value: Any) -> bool:
        """Say whether a candidate with this value can be an answer of a product."""
        return True

    def __mul__(self, other: "Evaluation") -> "Product":
        return Product(self, other) if isinstance(other, Evaluation) else NotImplemented


class Product(Evaluation):
    """Steffen and Giegerich's lexicographic product, ``first * second``. Values are pairs.

    `first` chooses among the left values. Then, for each distinct one that it keeps, `second`
    chooses among the right values that came with it.
    """

    def __init__(
        self, first: Evaluation, second: Evaluation, *, budget: int | None = PRODUCT_BUDGET
    ) -> None:
        self.first = first
        self.second = second
        self.budget = budget
        self.h = self._choose

    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> tuple[Any, Any]:
        return (
            self.first.apply(rule, body, [x if isinstance(x, str) else x[0] for x in leaves]),
            self.second.apply(rule, body, [x if isinstance(x, str) else x[1] for x in leaves]),
        )

    def possible(self, value: tuple[Any, Any]) -> bool:
        return self.first.possible(value[0]) and self.second.possible(value[1])

    def _choose(self, values: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        values = list(filter(self.possible, values))
        if not values:
            return []
        classes: dict[Hashable, list[Any]] = {}
        for left, right in values:
            classes.setdefault(_key(left), []).append(right)
        chosen = {_key(left): left for left in self.first.h([left for left, _ in values])}
        if not chosen.keys() <= classes.keys():
            raise GrammarError(
                "the left algebra of a product must choose among its values, not combine them; "
                "put the one that counts or sums on the right"
            )
        return [(left, x) for key, left in chosen.items() for x in self.second.h(classes[key])]


@dataclass
class _Unhashable:
    """Lets a list or the like key a dictionary, which then compares it with each of its kind."""

    value: Any

    def __hash__(self) -> int:
        return 0


def _key(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return _Unhashable(value)
    return cast(Hashable, value)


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

    def replace(self, **functions: Callable[..., Any]) -> "Algebra":
        """Return this algebra with some functions replaced or added."""
        return Algebra(self.h, positional=self.positional, **(self.functions | functions))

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
