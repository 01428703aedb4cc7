"""Infernal's guide tree for a consensus, as a layout."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gramc.alphabet import SKIPPED, Floats, Integers
from gramc.family import cm2adp, consensus
from gramc.family.layout import Layout
from gramc.family.seed import Rows
from gramc.family.tally import totals
from gramc.formats.cm import INSERTS, STATES_OF, Node, State

_WIDEST = 6  # a node's states, and a state's children


@dataclass(eq=False)
class GuideNode:
    """`start` and `end` bound its subtree's columns."""

    kind: str
    start: int
    end: int
    first_state: int = 0
    children: list["GuideNode"] = field(default_factory=list)

    @property
    def main_states(self) -> int:
        return sum(kind not in INSERTS for kind in STATES_OF[self.kind])

    def inserts(self) -> dict[str, int]:
        """Return the gap of each insert state but the one before an END, whose gap is another's."""
        if not self.children:
            return {}
        child = self.children[0]
        own = [kind for kind in STATES_OF[self.kind] if kind in INSERTS]
        kept = own[: len(own) - (child.kind == "END")]
        return {kind: child.start if kind == "IL" else child.end for kind in kept}


def guide_tree(structure: str) -> list[GuideNode]:
    """Return the nodes in the order that Infernal stores them."""
    partners = consensus.partners(structure)
    nodes, pending = list[GuideNode](), [GuideNode("ROOT", 0, len(structure))]
    while pending:
        nodes.append(node := pending.pop())
        node.children = _children(node, partners)
        pending += reversed(node.children)
    # The half that needs fewer matrices at once comes first.
    ranks: dict[GuideNode, int] = {}
    for node in reversed(nodes):
        ranks[node] = min([ranks[x] for x in node.children], default=1) + (node.kind == "BIF")
    stored, pending, states = [], nodes[:1], 0
    while pending:
        stored.append(node := pending.pop())
        node.first_state, states = states, states + len(STATES_OF[node.kind])
        pending += sorted(node.children, key=ranks.__getitem__)[::-1]
    return stored


def _children(node: GuideNode, partners: list[int | None]) -> list[GuideNode]:
    start, end = node.start, node.end
    if node.kind == "END":
        return []
    if node.kind == "BIF":
        cuts, column = [], start
        while (partner := partners[column]) != end - 1:
            column = 1 + (column if partner is None else partner)
            cuts += [column] * (partner is not None)
        cut = min(cuts, key=lambda x: abs(start + end - 2 * x))
        return [GuideNode("BEGL", start, cut), GuideNode("BEGR", cut, end)]
    start, end = start + (node.kind in ("MATP", "MATL")), end - (node.kind in ("MATP", "MATR"))
    if start == end:
        kind = "END"
    elif partners[start] is None or partners[end - 1] is None:
        kind = "MATL" if partners[start] is None else "MATR"
    else:
        kind = "MATP" if partners[start] == end - 1 else "BIF"
    return [GuideNode(kind, start, end)]


def cm_nodes(tree: list[GuideNode]) -> list[Node]:
    """Return the nodes with their states wired, and every allowed transition at zero bits."""
    nodes = []
    for node in tree:
        kinds, first, states = STATES_OF[node.kind], node.first_state, []
        for number, kind in enumerate(kinds, start=first):
            children, bits = tuple(x.first_state for x in node.children), list[float]()
            if kind not in "BE":
                inserts = range(max(number, first + node.main_states), first + len(kinds))
                children = (
                    *inserts,
                    *range(children[0], children[0] + node.children[0].main_states),
                )
                detached = [
                    x for x in inserts if x != number and kinds[x - first] not in node.inserts()
                ]
                bits = [-np.inf if x in detached else 0.0 for x in children]
            states.append(State(kind, number, children, bits, [], None))
        nodes.append(Node(node.kind, [], states, None))
    return nodes


def infernal_layout(structure: str) -> Layout:
    tree = guide_tree(structure)
    nodes = cm_nodes(tree)
    kinds, sites, places = [], [], []
    for number, (node, wired) in enumerate(zip(tree, nodes, strict=True)):
        child = node.children[0] if node.children else node
        reachable = STATES_OF[node.kind] + STATES_OF[child.kind]
        for state in wired.states:
            onward = [
                x for x, bits in zip(state.children, state.transitions, strict=False) if not bits
            ]
            for target in [x - node.first_state for x in onward] or [0]:
                own = target < len(STATES_OF[node.kind])
                name = reachable[target] if own else f"{child.kind} {reachable[target]}"
                gap = node.inserts().get(reachable[target]) if own else None
                column = child.end - 1 if child.kind == "MATR" else child.start
                kinds.append(f"{node.kind} {state.kind} > {name}")
                sites.append(column if gap is None else gap)
                places.append((number, state.number - node.first_state, target))
    grammar = cm2adp.grammar_of(nodes, [(x.start, x.end) for x in tree])
    counter = partial(_count, tree, np.array(places))
    return Layout(
        cm2adp.PROTOTYPE, "alignment", structure, grammar, kinds, np.array(sites), counter
    )


def _count(tree: list[GuideNode], places: Integers, rows: Rows) -> Floats:
    """`places` has each rule's node, state and target. A target counts on into the next node."""
    deleted, gaps_seen = rows.residues == SKIPPED, rows.gaps_seen
    main, seen = {}, {}
    for node in tree:
        columns = {"MATP": [node.end - 1, node.start], "MATL": [node.start], "MATR": [node.end - 1]}
        sides = columns.get(node.kind, [])
        main[node], seen[node] = (
            np.array([1, 2])[: len(sides)] @ deleted[sides],
            rows.seen[sides].all(axis=0),
        )
    counts = np.zeros((len(tree), _WIDEST, 2 * _WIDEST))
    for node, own in zip(tree, counts, strict=True):
        if len(node.children) != 1:
            continue
        kinds, child, at = STATES_OF[node.kind], node.children[0], main[node]
        inserts = node.inserts()
        weights = rows.weights * (
            seen[node] & seen[child] & gaps_seen[list(inserts.values())].all(axis=0)
        )
        steps = []
        for kind, gap in inserts.items():
            state, lengths = kinds.index(kind), rows.inserted[gap]
            own[state, state] = weights @ np.maximum(lengths - 1, 0)
            steps.append((at, state, weights * (lengths > 0)))
            at = np.where(lengths, state, at)
        for before, after, amounts in (*steps, (at, len(kinds) + main[child], weights)):
            own += totals((before * own.shape[1] + after)[None], amounts, own.size).reshape(
                own.shape
            )
    return np.asarray(counts[tuple(places.T)])
