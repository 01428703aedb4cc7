"""cm2adp: an Infernal covariance model as a tree grammar, with a nonterminal for each state."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramc.adp import BASE, Call, Grammar, Nonterminal, Term, WeightedGrammar
from gramc.alphabet import Floats
from gramc.errors import InputError
from gramc.family.consensus import check_size
from gramc.family.signature import SORTS
from gramc.formats import cm, cm_binary
from gramc.formats.cm import CovarianceModel, Node, State
from gramc.formats.family import CUTOFFS, Annotation, Family

PROTOTYPE = "infernal"

_FUNCTIONS = {
    "MATP": {"MP": "pair", "ML": "pairL", "MR": "pairR", "D": "gap"},
    "MATL": {"ML": "mat", "D": "del"},
    "MATR": {"MR": "matR", "D": "delR"},
    "BIF": {"B": "bif"},
    "END": {"E": "nil"},
}
_INSERTS = {"IL": "ins", "IR": "insR"}
_TAKES_LEFT = ("MATP", "MATL")
_TAKES_RIGHT = ("MATP", "MATR")


class _Span(NamedTuple):
    """The consensus columns of a node's subtree: zero-based, half-open."""

    start: int
    end: int


def cm2adp(record: cm.Record | cm_binary.Record) -> Family:
    model = record.parse()
    spans = spans_of(model.nodes, record.source)
    if [length := spans[0].end] != model.numbers["CLEN"]:
        raise InputError(f"the nodes have {length} columns, which is not CLEN").at(
            record.source, record.line
        )
    check_size(length)
    states = [state for node in model.nodes for state in node.states]
    grammar = grammar_of(model.nodes, spans)

    null = np.array([model.numbers.get("NULL", [0.0] * 4)])
    background = np.exp2(_normalised(null)[0])
    tables = _emissions(states, background, record.source)
    emissions = [tables.get(k) for k, bodies in enumerate(grammar.rules.values()) for _ in bodies]
    weighted = WeightedGrammar(grammar, _weights(states, record.source), emissions)
    labels = _column_labels(model.nodes, spans)
    consensus = "".join(label[0] for label in labels)
    annotation = _annotation(model, labels)
    return Family(consensus, "alignment", PROTOTYPE, weighted, background, annotation)


def grammar_of(nodes: list[Node], spans: Sequence[tuple[int, int]]) -> Grammar:
    """Each state has a rule for each transition that is possible."""
    names = [Nonterminal(state.kind, state.number) for node in nodes for state in node.states]
    rules = {
        names[state.number]: _bodies(node, _Span(*span), state, names)
        for node, span in zip(nodes, spans, strict=True)
        for state in node.states
    }
    return Grammar(names[0], rules)


def spans_of(nodes: list[Node], source: str) -> list[_Span]:
    """Place each node on the consensus, checking that the states are wired as Infernal's are."""
    starting = {node.states[0].number: place for place, node in enumerate(nodes)}
    children = []
    for place, node in enumerate(nodes):
        try:
            children.append(_children(nodes, place, starting))
        except InputError as error:
            raise error.at(source, node.line) from None
    if sorted(child for each in children for child in each) != list(range(1, len(nodes))):
        raise InputError("the nodes do not form a tree").at(source, nodes[0].line)
    own = [(node.kind in _TAKES_LEFT) + (node.kind in _TAKES_RIGHT) for node in nodes]
    widths = own.copy()
    for place in reversed(range(len(nodes))):
        widths[place] += sum([widths[child] for child in children[place]])
    starts = [0] * len(nodes)
    for place, node in enumerate(nodes):
        start = starts[place] + (node.kind in _TAKES_LEFT)
        for child in children[place]:
            starts[child] = start
            start += widths[child]
    return [_Span(start, start + width) for start, width in zip(starts, widths, strict=True)]


def _children(nodes: list[Node], place: int, starting: dict[int, int]) -> list[int]:
    node = nodes[place]
    if (node.kind == "ROOT") != (place == 0):
        raise InputError("the first node, and no other, must be ROOT")
    if node.kind == "END":
        return []
    if node.kind == "BIF":
        halves = [starting.get(child, 0) for child in node.states[0].children]
        if [nodes[half].kind for half in halves] != ["BEGL", "BEGR"] or min(halves) < place:
            raise InputError("a B state must lead to a later BEGL and BEGR")
        return halves
    if place + 1 == len(nodes) or nodes[place + 1].kind in ("BEGL", "BEGR"):
        raise InputError("this branch has no END node")
    inserts = [state.number for state in node.states if state.kind in _INSERTS]
    onward = [state.number for state in nodes[place + 1].states if state.kind not in _INSERTS]
    for state in node.states:
        if list(state.children) != [each for each in inserts if each >= state.number] + onward:
            raise InputError(f"state {state.number} has the wrong children")
    return [place + 1]


def _bodies(node: Node, span: _Span, state: State, names: list[Nonterminal]) -> tuple[Term, ...]:
    """Calls carry columns as genCM's do: an insertion has that of the column after its gap."""
    if state.kind in ("B", "E"):
        halves = tuple([names[child] for child in state.children])
        return (Call(_FUNCTIONS[node.kind][state.kind], halves, (span.start + 1,)),)
    onward = [
        names[child]
        for child, bits in zip(state.children, state.transitions, strict=True)
        if bits > -math.inf
    ]
    if state.kind == "S":
        return tuple(onward)
    left, right = node.kind in _TAKES_LEFT, node.kind in _TAKES_RIGHT
    columns: tuple[int, ...]
    if state.kind in _INSERTS:
        function = _INSERTS[state.kind]
        columns = (span.start + 1 + left if state.kind == "IL" else span.end + 1 - right,)
    else:
        function = _FUNCTIONS[node.kind][state.kind]
        columns = (span.start + 1,) * left + (span.end,) * right
    before, after = ((BASE,) * len(side) for side in SORTS[function].split("V"))
    return tuple([Call(function, (*before, child, *after), columns) for child in onward])


def _normalised(bits: Floats) -> Floats:
    """Make each row sum to one: the file's three decimals alone shift scores by 0.02 bit."""
    shifted = bits - bits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log2(np.exp2(shifted).sum(axis=1, keepdims=True)))


def _distributions(rows: list[list[float]], states: list[State], what: str, source: str) -> Floats:
    bits = np.array(rows)
    for empty in np.flatnonzero(np.isneginf(bits).all(axis=1)):
        state = states[empty]
        raise InputError(f"all {what} of state {state.number} are '*'").at(source, state.line)
    return bits


def _weights(states: list[State], source: str) -> Floats:
    widest = max(len(state.transitions) for state in states)
    rows = [((state.transitions or [0.0]) + [-math.inf] * widest)[:widest] for state in states]
    bits = _distributions(rows, states, "transitions", source)
    return _normalised(bits)[bits > -math.inf]


def _emissions(states: list[State], background: Floats, source: str) -> dict[int, Floats]:
    """Return the log-odds table of each state that does not simply emit the background."""
    tables: dict[int, Floats] = {}
    for null in np.log2(background), np.log2(np.outer(background, background)):
        emitting = [
            state
            for state in states
            if len(state.emissions) == null.size and (any(state.emissions) or state.kind[0] == "M")
        ]
        if emitting:
            bits = _distributions([s.emissions for s in emitting], emitting, "emissions", source)
            odds = _normalised(bits + null.ravel()).reshape(-1, *null.shape) - null
            tables.update(zip((state.number for state in emitting), odds, strict=True))
    return tables


def _column_labels(nodes: list[Node], spans: list[_Span]) -> list[list[str]]:
    """Return each column's structure symbol, seed column, consensus letter and RF character."""
    labels: list[list[str]] = [[]] * spans[0].end
    for node, span in zip(nodes, spans, strict=True):
        if node.kind in _TAKES_LEFT:
            labels[span.start] = ["<" if node.kind == "MATP" else "*", *node.labels[0::2]]
        if node.kind in _TAKES_RIGHT:
            labels[span.end - 1] = [">" if node.kind == "MATP" else "*", *node.labels[1::2]]
    return labels


def _annotation(model: CovarianceModel, labels: list[list[str]]) -> Annotation:
    def track(tag: str, field: int) -> list[str]:
        if model.tracks is not None:
            return model.tracks.get(tag, [])
        return [label[field] for label in labels] if model.words.get(tag) == "yes" else []

    single = {tag: values[0] for tag, values in model.numbers.items() if len(values) == 1}
    cutoffs = {tag: single.pop(tag) for tag in CUTOFFS if tag in single}
    return Annotation(
        name=model.words["NAME"],
        accession=model.words.get("ACC", ""),
        description=model.words.get("DESC", ""),
        residues="".join(letter[0] for letter in track("CONS", 2)),
        reference="".join(letter[0] for letter in track("RF", 3)),
        seed_columns=[int(column) if column.isdecimal() else 0 for column in track("MAP", 1)],
        cutoffs=cutoffs,
        calibration={t: v for t, v in model.numbers.items() if t.startswith(("ECM", "EFP7", "BG"))},
        settings={t: v for t, v in single.items() if t not in ("STATES", "NODES", "CLEN")},
        filter_profile=model.filter_profile,
    )
