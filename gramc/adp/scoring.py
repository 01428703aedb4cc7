"""What a scoring algebra and a labelling algebra make of each rule, whatever the query."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np

from gramc.adp.algebra import Algebra
from gramc.adp.analysis import span_order, useful_rules
from gramc.adp.grammar import Call, Grammar, Term, Terminal
from gramc.adp.weights import Distribution, Entry, Input, Letter, Table, Weight, Weights
from gramc.alphabet import Alphabet, Integers
from gramc.errors import GrammarError

RULES = "rules"
"""The name of the table that gives each nonterminal's alternatives their probabilities."""

_MOST_ENTRIES = 1 << 24  # of a table that gramc makes up


@dataclass(frozen=True)
class Scoring:
    """A grammar with, by rule, its weight and the label of the terminal at each place."""

    grammar: Grammar
    alphabet: Alphabet
    weights: list[Weight]
    labels: list[dict[int, int]]
    label_names: tuple[str, ...]
    tables: dict[str, Table]
    inputs: dict[str, Input]


def scoring(
    grammar: Grammar,
    alphabet: Alphabet,
    scores: Algebra | None,
    labels: Algebra | None,
    rule_probabilities: bool,
) -> Scoring:
    """Evaluate both algebras on every rule. A GrammarError names the rule that caused it."""
    if not useful_rules(grammar):
        raise GrammarError(f"{grammar.axiom} derives no sequence: no derivation from it ends")
    span_order(grammar)
    scores = scores or _Emissions(len(alphabet.residues))
    choices = _Choices(grammar) if rule_probabilities else None
    named: dict[str, Table | Input] = {RULES: choices} if choices else {}
    weights, labelled, names = [], [], dict[str, int]()
    for number, rule in enumerate(grammar.numbered):
        try:
            _check_terminals(grammar.symbols[number], alphabet)
            weight = _weight(grammar, number, scores)
            for entry in weight.entries:
                _check_entry(entry, alphabet, named)
            own = _labels(grammar, number, labels, alphabet) if labels else _symbols(rule.body)
        except GrammarError as error:
            raise GrammarError(f"{rule}: {error}") from error.__cause__
        weights.append(weight * choices[number] if choices else weight)
        places = [k for k, x in enumerate(grammar.symbols[number]) if isinstance(x, Terminal)]
        labelled.append(
            {k: names.setdefault(x, len(names)) for k, x in zip(places, own, strict=True)}
        )
    return Scoring(
        grammar,
        alphabet,
        weights,
        labelled,
        tuple(names),
        {name: each for name, each in named.items() if isinstance(each, Table)},
        {name: each for name, each in named.items() if isinstance(each, Input)},
    )


class _Choices(Distribution):
    def __init__(self, grammar: Grammar) -> None:
        sizes = list(map(len, grammar.rules.values()))
        self._heads = np.repeat(np.arange(len(sizes)), sizes)
        super().__init__(RULES, np.ones(len(self._heads)))

    def groups(self) -> Integers:
        return self._heads


def _name(call: Call) -> str:
    return call.function + (str(list(call.columns)) if call.columns else "")


class _Emissions(Algebra):
    """Gives each function symbol, with its indices, one distribution over all its letters."""

    def __init__(self, residues: int) -> None:
        super().__init__()
        self.residues, self.tables = residues, dict[str, Weights]()

    def function(self, call: Call) -> Callable[..., Weight]:
        def product(*arguments: Letter | Weight) -> Weight:
            factors = [each for each in arguments if isinstance(each, Weight)]
            if letters := tuple([each for each in arguments if isinstance(each, Letter)]):
                if (name := _name(call)) not in self.tables:
                    if self.residues ** len(letters) > _MOST_ENTRIES:
                        raise GrammarError("too many letters for one table; give an algebra")
                    uniform = np.ones((self.residues,) * len(letters))
                    self.tables[name] = Distribution(name, uniform, len(letters))
                factors.append(self.tables[name][letters])
            return reduce(Weight.__mul__, factors, Weight())

        return product


def _symbols(body: Term) -> list[str]:
    """Label each terminal by its function symbol, and if that has several, by its number too."""
    if not isinstance(body, Call):
        return ["letter"] * isinstance(body, Terminal)
    several = sum(isinstance(each, Terminal) for each in body.arguments) > 1
    labels, seen = [], 0
    for argument in body.arguments:
        if isinstance(argument, Terminal):
            labels.append(_name(body) + f".{seen}" * several)
            seen += 1
        else:
            labels += _symbols(argument)
    return labels


def _applied(grammar: Grammar, number: int, algebra: Algebra, leaves: Sequence[Any]) -> Any:
    try:
        return algebra.apply(number, grammar.numbered[number].body, leaves)
    except GrammarError:
        raise
    except (TypeError, LookupError, AttributeError) as error:
        body = grammar.numbered[number].body
        indexed = isinstance(body, Call) and body.columns and not algebra.positional
        hint = "; its functions get their indices only if positional=True" if indexed else ""
        raise GrammarError(f"the algebra failed: {error}{hint}") from error


def _weight(grammar: Grammar, number: int, scores: Algebra) -> Weight:
    symbols = grammar.symbols[number]
    if isinstance(grammar.numbered[number].body, Terminal):
        return Weight()
    leaves = [
        Letter(k) if isinstance(x, Terminal) else Weight(places=(k,)) for k, x in enumerate(symbols)
    ]
    weight = Weight.of(_applied(grammar, number, scores, leaves))
    for place, symbol in enumerate(symbols):
        if not isinstance(symbol, Terminal) and (uses := weight.places.count(place)) != 1:
            raise GrammarError(
                f"its score {'repeats' if uses else 'drops'} the value of {symbol}, "
                "and must be multiplied by it once"
            )
    return weight


def _labels(grammar: Grammar, number: int, algebra: Algebra, alphabet: Alphabet) -> list[str]:
    symbols = grammar.symbols[number]
    written = {
        str(_applied(grammar, number, algebra, leaves))
        for letter in {alphabet.residues[0], alphabet.residues[-1]}
        for leaves in [[letter if isinstance(x, Terminal) else f"\0{x}\0" for x in symbols]]
    }
    parts = min(written).split("\0")
    if len(written) > 1:
        raise GrammarError("its labels depend on its letters")
    if parts[1::2] != [str(x) for x in symbols if not isinstance(x, Terminal)]:
        raise GrammarError("its labels must hold the value of each nonterminal once, in order")
    runs = [0]
    for terminal, group in groupby(symbols, lambda x: isinstance(x, Terminal)):
        size = len(list(group))
        runs[-1:] = [size] if terminal else [runs[-1]] + [0] * size
    labels: list[str] = []
    for text, size in zip(parts[::2], runs, strict=True):
        if len(text) != size and not (size == 1 and text):
            raise GrammarError(f"it writes the labels {text!r} for {size} letters in a row")
        labels += [text] if size == 1 else text
    return labels


def _check_terminals(symbols: Sequence[object], alphabet: Alphabet) -> None:
    for symbol in symbols:
        for letter in symbol.letters or "" if isinstance(symbol, Terminal) else "":
            if letter not in alphabet.letters:
                raise GrammarError(
                    f"{letter!r} is not among the {alphabet.name} letters {alphabet.letters}"
                )


def _check_entry(entry: Entry, alphabet: Alphabet, named: dict[str, Table | Input]) -> None:
    table, letters = entry.table, entry.letters
    used: list[Table | Input] = [table, *(x.source for x in letters if x.source)]
    for each in used:
        if named.setdefault(each.name, each) != each:
            raise GrammarError(f"two different tables or inputs have the name {each.name!r}")
    if not isinstance(table, Weights):
        return
    for letter, size in zip(entry.indices, table.shape, strict=True):
        if isinstance(letter, Letter):
            values = letter.source.size if letter.source else len(alphabet.residues)
            if size != values:
                what = letter.source.name if letter.source else alphabet.name
                raise GrammarError(
                    f"{table.name!r} has the shape {table.shape}, but {what} needs an axis of "
                    f"{values}"
                )
            if letter.complemented and (letter.source or alphabet.residues not in ("ACGT", "ACGU")):
                raise GrammarError("only the letters of DNA and RNA have complements")
    if math.prod([len(alphabet.letters) + 1 for _ in letters]) >= 1 << 62:
        raise GrammarError(f"{table.name!r} is indexed by too many letters")
