"""A model's rules in the form that grammar transforms work on, and what they need to know of it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gramc.adp import BASE, Call, Grammar, Nonterminal, Terminal, WeightedGrammar
from gramc.adp.analysis import uses
from gramc.adp.graphs import components
from gramc.alphabet import Floats
from gramc.compiler.hints import Hints, Note
from gramc.errors import InputError
from gramc.family.labels import column_labels
from gramc.family.signature import COLUMNS
from gramc.formats.family import Family
from gramc.formats.hits import LOCAL_END, Cut, label

Item = Nonterminal | int
"""A nonterminal, or the label of a residue."""

START = Nonterminal("Start")
NIL = Nonterminal("Nil")  # Before a lone residue, it makes that an emission on the right.

# Infernal's defaults, for models that do not have their own.
SETTINGS = {"PBEGIN": 0.05, "PEND": 0.05, "ELSELF": float(np.log2(0.94)), "N3OMEGA": 2**-16}


class Option(NamedTuple):
    """One rule of a nonterminal. `bits` has an axis for each residue, or is None for background."""

    items: tuple[Item, ...]
    probability: float
    bits: Floats | None = None


class Event(NamedTuple):
    """An alignment column, in the paper's letters, and the gaps before and after it."""

    letter: str
    left: int
    right: int


class Base:
    """The global model. Gap g lies after the first g columns."""

    def __init__(self, family: Family) -> None:
        self.family, self.columns = family, len(family.consensus)
        self.grammar = grammar = family.weighted.grammar
        labels = column_labels(grammar, "alignment")
        probabilities = np.exp2(family.weighted.weights).tolist()
        self.options: dict[Nonterminal, list[Option]] = {head: [] for head in grammar.rules}
        for number, (head, _) in enumerate(grammar.numbered):
            own = iter(labels[number])
            items = [next(own) if isinstance(x, Terminal) else x for x in grammar.symbols[number]]
            emissions = family.weighted.emissions[number]
            self.options[head].append(Option(tuple(items), probabilities[number], emissions))

    def setting(self, tag: str) -> float:
        value = self.family.annotation.settings.get(tag, SETTINGS[tag])
        if not (-100 < value <= 0 if tag == "ELSELF" else 0 <= value <= 1):
            raise self.unsuitable(f"its {tag} is out of range")
        return value

    def unsuitable(self, cause: str) -> InputError:
        return InputError(f"{self.family.annotation.name} cannot be used for this: {cause}")

    @cached_property
    def order(self) -> list[Nonterminal]:
        """The nonterminals that the axiom reaches, each after the others that it uses."""
        grammar = self.grammar
        cycles = components(
            [grammar.axiom],
            lambda head: [x for k in grammar.numbers[head] for x in uses(grammar.symbols[k])],
        )
        if any(len(cycle) > 1 for cycle in cycles):
            raise self.unsuitable("two of its nonterminals derive each other")
        return [head for (head,) in cycles]

    @cached_property
    def spelling(self) -> list[list[Event | Nonterminal]]:
        """Each rule's alignment columns and nonterminals, from left to right."""
        spelt: list[list[Event | Nonterminal]] = []
        for (_, body), symbols in zip(self.grammar.numbered, self.grammar.symbols, strict=True):
            children = iter(uses(symbols))
            if not isinstance(body, Call):
                spelt.append(list(children))
                continue
            columns = iter(body.columns)
            spelt.append([])
            for letter in COLUMNS[body.function]:
                if letter == "_":
                    spelt[-1].append(next(children))
                else:
                    column = next(columns)
                    spelt[-1].append(Event(letter, column - 1, column - (letter == "I")))
        return spelt

    @cached_property
    def spans(self) -> dict[Nonterminal, tuple[int, int]]:
        """The gaps at which each nonterminal's interval of the consensus starts and ends."""
        spans: dict[Nonterminal, tuple[int, int]] = {}
        for head in self.order:
            rules = [k for k in self.grammar.numbers[head] if head not in self.spelling[k]]
            if not rules:
                raise self.unsuitable(f"{head} derives nothing")
            body, spelt = self.grammar.numbered[rules[0]].body, self.spelling[rules[0]]
            ends = [x[1:] if isinstance(x, Event) else spans[x] for x in spelt]
            if not ends:
                assert isinstance(body, Call)
                ends = [(body.columns[0] - 1,) * 2]
            spans[head] = ends[0][0], ends[-1][1]
        return spans

    @cached_property
    def visits(self) -> dict[Nonterminal, float]:
        """How often a sequence from the model uses each nonterminal, on average."""
        visits = dict.fromkeys(self.grammar.rules, 0.0) | {self.grammar.axiom: 1.0}
        for head in reversed(self.order):
            options = self.options[head]
            if (staying := sum([x.probability for x in options if head in x.items])) >= 1:
                raise self.unsuitable(f"{head} never ends")
            own = visits[head] = visits[head] / (1 - staying)
            for items, probability, _ in options:
                for item in items:
                    if item != head and not isinstance(item, int):
                        visits[item] += own * probability
        return visits

    def marginal(self, bits: Floats | None, side: int) -> Floats | None:
        """Return the scores of a pair's left (0) or right (1) residue alone."""
        if bits is None:
            return None
        with np.errstate(divide="ignore"):
            return np.asarray(np.log2(np.exp2(bits.T if side else bits) @ self.family.background))


class Rules:
    """A grammar under construction."""

    def __init__(self) -> None:
        self.options: dict[Nonterminal, list[Option]] = {}
        self.notes: dict[Nonterminal, Note] = {}

    def add(self, head: Nonterminal, note: Note, options: Iterable[Option]) -> Nonterminal:
        self.options[head], self.notes[head] = list(options), note
        return head

    def local_end(self, head: Nonterminal, note: Note, gap: int, base: Base) -> Nonterminal:
        """Add a nonterminal for any residues in place of the interval of `note`, shown at `gap`."""
        residue = Option((label(gap, LOCAL_END), head), 2 ** base.setting("ELSELF"))
        return self.add(head, note._replace(run=True, nonempty=False), [residue, Option((), 1.0)])

    def compile_form(
        self, start: Literal["sum", "best"], whole_layers: bool
    ) -> tuple[WeightedGrammar, Hints]:
        """Rules keep their order. Nonterminals that were never added derive nothing."""
        self.options.setdefault(NIL, [Option((), 1.0)])
        options = [option for own in self.options.values() for option in own]
        rules = {
            head: [
                Call("join", tuple([BASE if isinstance(x, int) else x for x in o.items]))
                for o in own
            ]
            for head, own in self.options.items()
        }
        for option in options:
            for item in option.items:
                if not isinstance(item, int) and item not in rules:
                    rules[item] = []
        with np.errstate(divide="ignore"):
            weights = np.log2([option.probability for option in options])
        labels = [[x for x in option.items if isinstance(x, int)] for option in options]
        weighted = WeightedGrammar(Grammar(START, rules), weights, [x.bits for x in options])
        return weighted, Hints(labels, self.notes, start, whole_layers)


def fragment_chance(columns: int, only: Cut | None) -> float:
    """Return the probability of one fragment of so many columns, all being equally likely."""
    return 1 / max(columns if only else columns * (columns + 1) / 2, 1)


def variant(head: Nonterminal, suffix: str) -> Nonterminal:
    return Nonterminal(f"{head.name}.{suffix}", head.subscript)


def merged(options: Iterable[Option]) -> list[Option]:
    """Add up the options that have the same items, so that what they differ in stays hidden."""
    alike: dict[tuple[Item, ...], list[Option]] = {}
    for option in options:
        if option.probability:
            alike.setdefault(option.items, []).append(option)
    found = []
    for items, group in alike.items():
        total, bits = sum([x.probability for x in group]), group[0].bits
        if any(x.bits is not bits for x in group):
            odds = sum(x.probability * (1 if x.bits is None else np.exp2(x.bits)) for x in group)
            with np.errstate(divide="ignore"):
                bits = np.log2(odds / total)
        found.append(Option(items, total, bits))
    return found
