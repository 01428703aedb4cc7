"""Signatures and tree grammars, as plain values."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import NamedTuple, SupportsIndex, TypeAlias

from gramc.errors import GrammarError


class Nonterminal(NamedTuple):
    """A nonterminal. `subscript` tells its specialised copies apart: A_1, A_2 and so on."""

    name: str
    subscript: int | None = None

    def at(self, subscript: int) -> "Nonterminal":
        return Nonterminal(self.name, subscript)

    def __str__(self) -> str:
        return self.name if self.subscript is None else f"{self.name}_{self.subscript}"


@dataclass(frozen=True)
class Terminal:
    """One letter of the query: any of `letters`, or any letter at all if that is None."""

    letters: str | None = None

    def accepts(self, letter: str) -> bool:
        return self.letters is None or letter in self.letters


BASE = Terminal()


class Call(NamedTuple):
    """A function symbol with its arguments, and the consensus columns it belongs to, if any."""

    function: str
    arguments: tuple["Term", ...] = ()
    columns: tuple[int, ...] = ()


Symbol: TypeAlias = Nonterminal | Terminal
Term: TypeAlias = Symbol | Call


class Rule(NamedTuple):
    head: Nonterminal
    body: Term

    def __str__(self) -> str:
        names = leaf_names(self.body)

        def text(term: Term) -> str:
            if isinstance(term, Call):
                return f"{term.function}({', '.join(map(text, term.arguments))})"
            return next(names)

        return f"{self.head} -> {text(self.body)}"


def leaf_names(body: Term) -> Iterator[str]:
    """Yield the paper's text for each leaf: an arbitrary base is a if it leads, else b, c..."""
    later = cycle("bcdefgh")
    for place, symbol in enumerate(leaves(body)):
        if isinstance(symbol, Nonterminal):
            yield str(symbol)
        elif symbol.letters is None:
            yield next(later) if place else "a"
        else:
            yield f'"{symbol.letters}"' if len(symbol.letters) == 1 else f"[{symbol.letters}]"


def leaves(term: Term) -> tuple[Symbol, ...]:
    """Return the terminals and nonterminals of a rule's body, from left to right."""
    if not isinstance(term, Call):
        return (term,)
    if Call not in map(type, term.arguments):
        return term.arguments  # type: ignore[return-value]
    return tuple(leaf for argument in term.arguments for leaf in leaves(argument))


def calls(term: Term) -> Iterator[Call]:
    """Yield the calls in a rule's body, outermost first."""
    if isinstance(term, Call):
        yield term
        for argument in term.arguments:
            yield from calls(argument)


@dataclass(frozen=True)
class Grammar:
    """A tree grammar: the alternatives of each nonterminal.

    Rules are numbered from zero in the order given. A nonterminal without alternatives derives
    nothing.
    """

    axiom: Nonterminal
    rules: Mapping[Nonterminal, Sequence[Term]]

    def __post_init__(self) -> None:
        if self.axiom not in self.rules:
            raise GrammarError(f"the axiom {self.axiom} has no rules")
        for head, bodies in self.rules.items():
            if isinstance(bodies, Nonterminal | Terminal | Call):
                raise GrammarError(f"{Rule(head, bodies)}: put the alternatives in a list")
        for number, symbols in enumerate(self.symbols):
            for symbol in symbols:
                if not isinstance(symbol, Terminal) and symbol not in self.rules:
                    raise GrammarError(f"{self.numbered[number]}: {symbol} has no rules")

    @classmethod
    def from_rules(cls, axiom: Nonterminal, rules: Iterable[Rule]) -> "Grammar":
        """Group rules by their heads, in order of first appearance."""
        grouped: dict[Nonterminal, list[Term]] = {}
        for head, body in rules:
            grouped.setdefault(head, []).append(body)
        return cls(axiom, {head: tuple(bodies) for head, bodies in grouped.items()})

    @cached_property
    def numbered(self) -> tuple[Rule, ...]:
        return tuple([Rule(head, body) for head, bodies in self.rules.items() for body in bodies])

    @cached_property
    def symbols(self) -> tuple[tuple[Symbol, ...], ...]:
        """The leaves of each rule's body, by rule number."""
        return tuple([leaves(body) for bodies in self.rules.values() for body in bodies])

    @cached_property
    def numbers(self) -> dict[Nonterminal, range]:
        """The numbers of each nonterminal's rules."""
        numbers, start = {}, 0
        for head, bodies in self.rules.items():
            numbers[head] = range(start, start + len(bodies))
            start += len(bodies)
        return numbers


class Signature:
    """Function symbols with the sorts of their arguments: ``a`` a letter, ``V`` a value.

    ``Signature(mat="aV").mat(a, A)`` builds a tree and checks it. A trailing underscore is
    dropped, so that ``del_`` names the paper's *del*. An empty signature takes any symbol.
    """

    def __init__(self, **sorts: str) -> None:
        self.sorts = {name.removesuffix("_"): each for name, each in sorts.items()}

    def __getattr__(self, name: str) -> "FunctionSymbol":
        function = name.removesuffix("_")
        if name.startswith("_") or (self.sorts and function not in self.sorts):
            raise AttributeError(f"the signature has no function {function!r}")
        return FunctionSymbol(self, function)

    def checked(self, call: Call) -> Call:
        found = "".join(["a" if isinstance(each, Terminal) else "V" for each in call.arguments])
        if self.sorts and found != (expected := self.sorts[call.function]):
            raise GrammarError(
                f"{call.function} takes ({', '.join(expected)}), not ({', '.join(found)})"
            )
        return call


@dataclass(frozen=True)
class FunctionSymbol:
    """Builds calls. ``f.step[i, j](a, S)`` has indices, which a positional algebra gets first."""

    signature: Signature
    function: str
    columns: tuple[int, ...] = ()

    def __getitem__(self, index: SupportsIndex | tuple[SupportsIndex, ...]) -> "FunctionSymbol":
        indices = index if isinstance(index, tuple) else (index,)
        return FunctionSymbol(self.signature, self.function, tuple(map(operator.index, indices)))

    def __call__(self, *arguments: Term) -> Call:
        for each in arguments:
            if not isinstance(each, Nonterminal | Terminal | Call):
                raise GrammarError(
                    f"{self.function} takes terminals, nonterminals and calls, not {each!r}"
                )
        return self.signature.checked(Call(self.function, arguments, self.columns))


f = Signature()


def nonterminals(*names: str) -> tuple[Nonterminal, ...]:
    return tuple(Nonterminal(name) for name in names)
