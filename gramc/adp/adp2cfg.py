"""adp2cfg: a tree grammar and a string algebra, partially evaluated into a string grammar.

A string grammar is a `Grammar` whose rules only concatenate their leaves, as genCFG's do.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple, NoReturn

from gramc.adp.algebra import Algebra
from gramc.adp.grammar import Call, Grammar, Nonterminal, Term, Terminal, leaves
from gramc.alphabet import RNA
from gramc.errors import GrammarError

# What a rule writes: single letters, and the places of the leaves whose values go between them.
_Template = tuple[str | int, ...]


class Source(NamedTuple):
    """A tree rule, with its terminals narrowed to the letters for which it writes one string."""

    rule: int
    terminals: tuple[Terminal, ...]


class Origin(NamedTuple):
    """The tree rules behind a string rule. They have the same leaves, except for their letters.

    `places` gives, for each nonterminal of the string rule, its place among those leaves.
    """

    sources: list[Source]
    places: tuple[int, ...]


@dataclass(frozen=True)
class Translation:
    """A string grammar, and the origin of each of its rules."""

    grammar: Grammar
    origins: Sequence[Origin]


def adp2cfg(grammar: Grammar, algebra: Algebra, alphabet: str = RNA.residues) -> Grammar:
    """Return the grammar of the strings that `algebra` gives to the candidates of `grammar`.

    Each function must join constants and its value arguments with ``+``, using each value once,
    in any order. It may treat letters as it likes; `BASE` then stands for those of `alphabet`.
    Rules that write the same string and can never read the same letters become one rule.
    """
    return translate(grammar, algebra, alphabet).grammar


def translate(
    grammar: Grammar,
    algebra: Algebra,
    alphabet: str = RNA.residues,
    rules: Iterable[int] | None = None,
) -> Translation:
    """Do what `adp2cfg` does and keep the origins. `rules` restricts it to some rule numbers."""
    evaluated: dict[object, list[tuple[tuple[Terminal, ...], _Template, tuple[int, ...]]]] = {}
    bodies: dict[Nonterminal, list[Term]] = {head: [] for head in grammar.rules}
    origins: list[Origin] = []
    alike: dict[object, list[Origin]] = {}
    terminal = cache(Terminal)
    for number in range(len(grammar.symbols)) if rules is None else sorted(rules):
        (head, body), symbols = grammar.numbered[number], grammar.symbols[number]
        if (shape := _shape(body, algebra.positional)) not in evaluated:
            try:
                evaluated[shape] = [
                    (terminals, template, tuple(x for x in template if isinstance(x, int)))
                    for terminals, template in _templates(algebra, number, body, alphabet)
                ]
            except GrammarError as error:
                raise GrammarError(f"{grammar.numbered[number]}: {error}") from None
        skeleton = tuple([None if isinstance(each, Terminal) else each for each in symbols])
        for terminals, template, places in evaluated[shape]:
            rivals = alike.setdefault((head, skeleton, template), [])
            for origin in rivals:
                if all(_exclusive(terminals, other.terminals) for other in origin.sources):
                    break
            else:
                rivals.append(origin := Origin([], places))
                origins.append(origin)
                written = [terminal(x) if isinstance(x, str) else symbols[x] for x in template]
                bodies[head].append(Call("concatenate", tuple(written)))
            origin.sources.append(Source(number, terminals))
    strings = Grammar(grammar.axiom, {head: tuple(each) for head, each in bodies.items()})
    return Translation(strings, origins)


def _shape(term: Term, positional: bool) -> object:
    """Return all of a body that an algebra can see: a model has few shapes and many rules."""
    if isinstance(term, Call):
        arguments = [_shape(each, positional) for each in term.arguments]
        return (term.function, positional and term.columns, *arguments)
    return term.letters if isinstance(term, Terminal) else 0


def _exclusive(these: Sequence[Terminal], those: Sequence[Terminal]) -> bool:
    return any(meet(*pair).letters == "" for pair in zip(these, those, strict=True))


def meet(this: Terminal, that: Terminal) -> Terminal:
    """Return the terminal that accepts the letters which both do."""
    return that if this.letters is None else Terminal("".join(filter(that.accepts, this.letters)))


class _Opaque:
    """An unknown string that can be concatenated. Every other use is recorded and refused."""

    def __init__(self, parts: _Template, inspected: list[bool]) -> None:
        self.parts = parts
        self.inspected = inspected

    def __add__(self, other: object) -> "_Opaque":
        return _Opaque(self.parts + _parts(other), self.inspected)

    def __radd__(self, other: object) -> "_Opaque":
        return _Opaque(_parts(other) + self.parts, self.inspected)

    def _refuse(self, *_: object) -> NoReturn:
        # Recorded, because the algebra may catch the exception and carry on.
        self.inspected.append(True)
        raise TypeError("only + applies to this string")

    __bool__ = __len__ = __hash__ = __iter__ = __getitem__ = __contains__ = _refuse
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __mul__ = __rmul__ = _refuse
    __str__ = __repr__ = __format__ = __getattr__ = _refuse


def _parts(value: object) -> _Template:
    if isinstance(value, _Opaque):
        return value.parts
    if isinstance(value, str):
        return tuple(value)
    raise _not_concatenation(f"it computes a value of type {type(value).__name__}")


def _not_concatenation(cause: str) -> GrammarError:
    return GrammarError(f"the algebra is not plain concatenation: {cause}")


def _templates(
    algebra: Algebra, rule: int, body: Term, alphabet: str
) -> list[tuple[tuple[Terminal, ...], _Template]]:
    """Evaluate a body once if the algebra ignores its letters, else for each choice of them."""
    symbols = leaves(body)
    terminals = {k: each for k, each in enumerate(symbols) if isinstance(each, Terminal)}
    choices = [
        dict.fromkeys(alphabet if each.letters is None else each.letters)
        for each in terminals.values()
    ]
    spellings = (dict(zip(terminals, letters, strict=True)) for letters in product(*choices))
    template = _run(algebra, rule, body, {})
    if template is not None and terminals.keys().isdisjoint(template):
        if (letters := next(spellings, None)) is not None:
            _verify(algebra, rule, body, letters, template)
        return [(tuple(terminals.values()), template)] if letters is not None else []
    found = []
    for letters in spellings:
        if (template := _run(algebra, rule, body, letters)) is None:
            raise _not_concatenation("it inspects an argument, or joins it by other means than +")
        _verify(algebra, rule, body, letters, template)
        found.append((tuple(map(Terminal, letters.values())), template))
    return found


def _run(algebra: Algebra, rule: int, body: Term, letters: dict[int, str]) -> _Template | None:
    """Evaluate with every leaf opaque but those in `letters`. None means that one was inspected."""
    inspected: list[bool] = []
    values = [letters.get(k) or _Opaque((k,), inspected) for k in range(len(leaves(body)))]
    try:
        result = algebra.apply(rule, body, values)
    except GrammarError:
        raise
    except Exception:  # An algebra is foreign code, and may fail on an opaque string in any way.
        return None
    return None if inspected else _parts(result)


def _verify(
    algebra: Algebra, rule: int, body: Term, letters: dict[int, str], template: _Template
) -> None:
    symbols = leaves(body)
    for place, symbol in enumerate(symbols):
        if place not in letters and (uses := template.count(place)) != 1:
            raise _not_concatenation(f"it {'repeats' if uses else 'drops'} the value of {symbol}")
    # An opaque value cannot notice a test of its type; real strings show the difference.
    for sample in "", "<{}>":
        values = [letters.get(k, sample.format(k)) for k in range(len(symbols))]
        expected = "".join([x if isinstance(x, str) else values[x] for x in template])
        if algebra.apply(rule, body, values) != expected:
            raise _not_concatenation("it inspects an argument")
