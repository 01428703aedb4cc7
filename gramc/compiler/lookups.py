"""A scored grammar whose parameters stay outside it, so that they can change from call to call.

Every factor that depends on the query is a *lookup*: a column of a *track*, in the row that a key
at the position of one terminal picks, or two keys at those of two. Letters, their neighbours,
inputs, position weights, restricted terminals and known labels are all tracks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gramc.adp import Terminal
from gramc.adp.scoring import Scoring
from gramc.adp.weights import Entry, Input, Letter, Table, Weights
from gramc.alphabet import Floats, Integers
from gramc.errors import GrammarError

# The inputs that gramc supplies itself. No name of a user's is likely to have a null in it.
CODES, LABELS = "\0codes", "\0labels"


class Reading(NamedTuple):
    """What one axis of a table is indexed by: the query or an input, some way from a terminal."""

    source: Input | None
    offset: int


class Lookup(NamedTuple):
    track: int
    column: int


@dataclass
class Track:
    """`sides` holds the readings at one terminal or at two. Position weights have none there."""

    table: Table
    sides: tuple[tuple[Reading, ...], ...]
    axes: tuple[int, ...]  # of the table, in the order of the readings
    flipped: tuple[int, ...]
    columns: dict[int, int] = field(default_factory=dict)  # by flat index on the other axes

    def places(self) -> Integers:
        """Return the table's flat indices, by the class of each side and then by column."""
        shape = self.table.shape
        places = np.flip(np.arange(np.prod(shape)).reshape(shape), self.flipped)
        places = np.moveaxis(places, self.axes, range(len(self.axes)))
        left = len(self.sides[0])
        classes = places.shape[:left], places.shape[left : len(self.axes)]
        sizes = [int(np.prod(each)) for each in classes[: len(self.sides)]]
        return places.reshape(*sizes, -1)[..., list(self.columns)]


class Site(NamedTuple):
    """A terminal. If it is scored with a later one, `partner` is that one's place in the rule."""

    label: int
    own: tuple[Lookup, ...] = ()
    partner: int | None = None
    joint: tuple[Lookup, ...] = ()


class Lookups:
    """If `labelled`, the input LABELS holds each position's label, or their number for any."""

    def __init__(self, scoring: Scoring, labelled: bool = False) -> None:
        self.scoring, self.grammar = scoring, scoring.grammar
        self.tracks: list[Track] = []
        self.sites: list[dict[int, Site]] = []  # by rule and place
        self._numbers: dict[object, int] = {}
        constants: dict[str, list[tuple[int, int]]] = {}
        masks = self._masks(labelled)
        for number, weight in enumerate(scoring.weights):
            sites = {place: Site(label) for place, label in scoring.labels[number].items()}
            for entry in (*weight.entries, *masks[number]):
                if entry.letters:
                    self._add(entry, number, sites)
                else:
                    constants.setdefault(entry.table.name, []).append((number, _column(entry)))
            self.sites.append(sites)
        # For each table, the rules that use its entries whatever the query, and those entries.
        self.constants = {name: np.array(pairs).T for name, pairs in constants.items()}
        self._fixed = np.array([weight.constant for weight in scoring.weights])
        self.places = [x.places() if isinstance(x.table, Weights) else None for x in self.tracks]

    def rule_weights(self, log_weights: Mapping[str, Floats]) -> Floats:
        found = self._fixed.copy()
        for name, (rules, entries) in self.constants.items():
            found += np.bincount(rules, log_weights[name].ravel()[entries], len(found))
        return found

    def add_rule_counts(self, by_rule: Floats, counts: Mapping[str, Floats]) -> None:
        for name, (rules, entries) in self.constants.items():
            flat = counts[name].reshape(-1)
            flat += np.bincount(entries, by_rule[rules], len(flat))

    def _masks(self, labelled: bool) -> list[list[Entry]]:
        """Return for each rule the entries that are one where its terminals may be, else zero."""
        letters, labels = self.scoring.alphabet.letters, len(self.scoring.label_names)
        terminals = [
            (number, place, symbol.letters)
            for number, symbols in enumerate(self.grammar.symbols)
            for place, symbol in enumerate(symbols)
            if isinstance(symbol, Terminal)
        ]
        masks: list[list[Entry]] = [[] for _ in self.grammar.symbols]
        sets = list(dict.fromkeys(taken for _, _, taken in terminals if taken is not None))
        if sets:
            accepts = Weights(CODES, [[letter in each for each in sets] for letter in letters])
            for number, place, taken in terminals:
                if taken is not None:
                    code = Input(CODES, len(letters))[Letter(place)]
                    masks[number] += accepts[code, sets.index(taken)].entries
        if labelled and labels:
            agrees = Weights(LABELS, np.vstack([np.eye(labels), np.ones(labels)]))
            for number, place, _ in terminals:
                known = Input(LABELS, labels + 1)[Letter(place)]
                masks[number] += agrees[known, self.scoring.labels[number][place]].entries
        return masks

    def _add(self, entry: Entry, number: int, sites: dict[int, Site]) -> None:
        """Adjacent terminals are a fixed distance apart, so one of them can read them all."""
        rule, symbols = self.grammar.numbered[number], self.grammar.symbols[number]
        letters = {k: x for k, x in enumerate(entry.indices) if isinstance(x, Letter)}
        first, *_, last = sorted(2 * [x.place for x in letters.values()])

        def adjacent(one: int, other: int) -> bool:
            return all(isinstance(x, Terminal) for x in symbols[one:other])

        if isinstance(entry.table, Weights):
            anchors = [last] if adjacent(first, last) else [first, last]
            sides: list[dict[int, Reading]] = [{} for _ in anchors]
            for axis, letter in letters.items():
                side = -1 if adjacent(letter.place, last) else 0
                if side == 0 and not adjacent(first, letter.place):
                    raise GrammarError(
                        f"{rule}: {entry.table.name!r} scores letters from more than two places"
                    )
                offset = letter.place + letter.offset - anchors[side]
                sides[side][axis] = Reading(letter.source, offset)
        else:
            anchors = sorted({first, last})
            sides = [{} for _ in anchors]
            if any(x.table is entry.table and len(x.sides) != len(sides) for x in self.tracks):
                raise GrammarError(
                    f"{rule}: {entry.table.name!r} is indexed by one position and by two"
                )
        key = (
            entry.table,
            tuple([tuple(side.values()) for side in sides]),
            tuple([axis for side in sides for axis in side]),
            tuple([axis for axis, letter in letters.items() if letter.complemented]),
        )
        if key not in self._numbers:
            self._numbers[key] = len(self.tracks)
            self.tracks.append(Track(*key))
        track, column = self._numbers[key], _column(entry)
        if isinstance(entry.table, Weights):
            column = self.tracks[track].columns.setdefault(column, len(self.tracks[track].columns))
        site = sites[anchors[0]]
        if len(anchors) == 1:
            sites[anchors[0]] = site._replace(own=(*site.own, Lookup(track, column)))
            return
        for place, (_, _, partner, _) in sites.items():
            if (
                partner is not None
                and (place, partner) != (first, last)
                and (place <= first <= partner <= last or first <= place <= last <= partner)
            ):
                raise GrammarError(f"{rule}: the letters that it scores in pairs are not nested")
        sites[first] = site._replace(partner=last, joint=(*site.joint, Lookup(track, column)))


def _column(entry: Entry) -> int:
    """Return an entry's flat index on the axes that numbers index."""
    column, shape = 0, entry.table.shape
    for index, size in zip(entry.indices[len(entry.indices) - len(shape) :], shape, strict=True):
        if isinstance(index, int):
            column = column * size + index
    return column
