"""The inverse of cm2adp: a model with Infernal's grammar as nodes and states, with length bands."""

import numpy as np

from gramc.adp import Nonterminal
from gramc.adp.analysis import uses
from gramc.alphabet import Floats
from gramc.errors import InputError
from gramc.family import cm2adp
from gramc.family.legend import legend_of
from gramc.formats.cm import EMISSIONS_OF, INSERTS, STATES_OF, Node, State
from gramc.formats.family import Family

_MAX_SPAN = 100_000


def adp2cm(family: Family) -> list[Node]:
    if family.prototype != cm2adp.PROTOTYPE:
        raise InputError(
            f"{family.annotation.name} has the {family.prototype} prototype, which a .cm file "
            "cannot hold; build it with --prototype infernal"
        )
    grammar, nodes = family.weighted.grammar, _nodes(family)
    for node, following in zip(nodes, [*nodes[1:], nodes[-1]], strict=True):
        inserts = [x.number for x in node.states if x.kind in INSERTS]
        onward = [x.number for x in following.states if x.kind not in INSERTS]
        for place, state in enumerate(node.states):
            rules = grammar.numbers[head := Nonterminal(state.kind, state.number)]
            used = {k: [x.subscript or 0 for x in uses(grammar.symbols[k])] for k in rules}
            if head.name in "BE":
                node.states[place] = state._replace(children=tuple(used[rules[0]]))
                continue
            children = (*(x for x in inserts if x >= state.number), *onward)
            bits = {own[0]: float(family.weighted.weights[k]) for k, own in used.items()}
            table = family.weighted.emissions[rules[0]]
            node.states[place] = state._replace(
                children=children,
                transitions=[bits.get(child, -np.inf) for child in children],
                emissions=[0.0] * EMISSIONS_OF.get(state.kind, 0)
                if table is None
                else table.ravel().tolist(),
            )
    _label(nodes, family)
    return nodes


def _nodes(family: Family) -> list[Node]:
    """Group the states, which are in the order of the file."""
    grammar, nodes = family.weighted.grammar, list[Node]()
    halves = {
        child: kind
        for rule, symbols in zip(grammar.numbered, grammar.symbols, strict=True)
        if rule.head.name == "B"
        for child, kind in zip(symbols, ("BEGL", "BEGR"), strict=False)
    }
    kinds = {states[0]: kind for kind, states in reversed(STATES_OF.items())}
    for number, head in enumerate(grammar.rules):
        if not nodes or len(nodes[-1].states) == len(STATES_OF[nodes[-1].kind]):
            nodes.append(Node(halves.get(head) or kinds.get(head.name, "ROOT"), [], [], None))
        expected = Nonterminal(STATES_OF[nodes[-1].kind][len(nodes[-1].states)], number)
        if head != expected or not grammar.rules[head]:
            raise InputError(f"the rules of {family.annotation.name} are not Infernal's")
        nodes[-1].states.append(State(head.name, number, (), [], [], None))
    return nodes


def _label(nodes: list[Node], family: Family) -> None:
    notes = family.annotation
    tracks = list(map(str, notes.seed_columns)), legend_of(family).model.letters, notes.reference
    for node, (start, end) in zip(nodes, cm2adp.spans_of(nodes, notes.name), strict=True):
        sides = (start, node.kind in ("MATP", "MATL")), (end - 1, node.kind in ("MATP", "MATR"))
        node.labels.extend(x[column] if x and own else "-" for x in tracks for column, own in sides)


def length_limits(
    nodes: list[Node], begin: float, tails: list[float]
) -> list[list[tuple[int, int]]]:
    """Return for each state and each of `tails` the lengths that leave out so much on either side.

    The root takes the mixture of the local entries, which have `begin` between them.
    """
    size = 8 * len(nodes) + 2048
    while size < _MAX_SPAN:
        limits = _limits(nodes, begin, tails, size)
        if max(high for own in limits for _, high in own) < 0.8 * size:
            return limits
        size *= 2
    raise InputError("its insertions are too long for Infernal's length bands")


def _limits(
    nodes: list[Node], begin: float, tails: list[float], size: int
) -> list[list[tuple[int, int]]]:
    entered = [x.states[0].number for x in nodes if x.kind in ("MATP", "MATL", "MATR", "BIF")]
    shares = dict.fromkeys(entered, begin / max(len(entered) - 1, 1)) | {entered[0]: 1 - begin}
    chances: dict[int, Floats] = {}
    root, limits = np.zeros(size), []
    for node in reversed(nodes):
        for state in reversed(node.states):
            own = chances[state.number] = (
                root if state.number == 0 else _lengths(state, chances, size)
            )
            root = root + shares.get(state.number, 0) * own
            below, above = np.cumsum(own), np.cumsum(own[::-1])
            limits.append(
                [
                    (
                        int(below.searchsorted(x, "right")),
                        size - 1 - int(above.searchsorted(x, "right")),
                    )
                    for x in tails
                ]
            )
        for child in node.states[0].children:
            chances.pop(child, None)
    return limits[::-1]


def _lengths(state: State, chances: dict[int, Floats], size: int) -> Floats:
    """Return the probability of each length, given those of the state's other children."""
    found = np.zeros(size)
    if state.kind == "E":
        found[0] = 1
    elif state.kind == "B":
        left, right = (
            chances[x][: np.flatnonzero(chances[x] > 1e-30)[-1] + 1] for x in state.children
        )
        found[: len(left) + len(right) - 1] = np.convolve(left, right)[:size]
    else:
        moves = dict(zip(state.children, np.exp2(state.transitions), strict=True))
        staying, step = moves.pop(state.number, 0), 1
        emitted = {"MP": 2}.get(state.kind, int(state.kind in EMISSIONS_OF))
        for child, chance in moves.items():
            found[emitted:] += chance * chances[child][: size - emitted]
        while staying > 1e-30 and step < size:  # A geometric series, by doubling.
            found[step:] += staying * found[:-step]
            staying, step = staying**2, 2 * step
    return found
