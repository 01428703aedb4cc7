"""The compiler's second form: a graph of operations, each with a value on every span.

Only sums and splits make choices, and an emission that several productions share is applied once.
"""

from dataclasses import dataclass
from typing import NamedTuple

from gramc.compiler.hints import Note
from gramc.compiler.productions import (
    EMPTY,
    SILENT,
    UNSCORED,
    Emission,
    Marks,
    Production,
    Productions,
    Table,
)
from gramc.compiler.shapes import Kind


class Edge(NamedTuple):
    child: int
    before: Marks = ()
    after: Marks = ()


class Node(NamedTuple):
    kind: Kind
    edges: list[Edge]
    table: int = UNSCORED


@dataclass(frozen=True)
class Circuit:
    """A *part* is a split, or a nonterminal's nodes. Others read only the node that names it."""

    root: Edge
    nodes: list[Node]
    parts: dict[int, list[int]]
    tables: list[Table]
    notes: dict[int, Note]  # by part
    start: str | None  # as in Hints


def build_circuit(productions: Productions, start: str | None) -> Circuit:
    """Factor productions into nodes. Preserves derivations and their marks.

    Nonterminal k becomes node k, or an edge if its only production is a chain.
    """
    nodes = [Node(Kind.EMPTY, [])] * len(productions.of)
    parts: dict[int, list[int]] = {EMPTY: [EMPTY]}
    notes = productions.notes
    part_notes = {EMPTY: notes[EMPTY]}
    splits_of: dict[tuple[int, ...], int] = {}
    chains = {
        head: own[0]
        for head, own in enumerate(productions.of)
        if len(own) == 1
        and len(own[0].children) == 1
        and own[0].emission == SILENT
        and not (productions.notes[head].nonempty or (start and head == productions.axiom))
    }

    def edge(child: int, before: Marks = (), after: Marks = ()) -> Edge:
        while child in chains:
            (child,), _, inner_before, inner_after = chains[child]
            before, after = before + inner_before, inner_after + after
        return Edge(child, before, after)

    def add(node: Node) -> Edge:
        nodes.append(node)
        return Edge(len(nodes) - 1)

    def summed(edges: list[Edge]) -> Edge:
        return edges[0] if len(edges) == 1 else add(Node(Kind.SUM, edges))

    def operand(plain: Edge) -> Edge:
        """A split's operands need tables, which EMPTY itself never has."""
        if plain.child != EMPTY:
            return plain
        wrapped = add(Node(Kind.SUM, [plain]))
        parts[wrapped.child], part_notes[wrapped.child] = [wrapped.child], notes[EMPTY]
        return wrapped

    def split(production: Production) -> Edge:
        """Productions with the same two children share one split, the costliest kind of node."""
        children, _, before, after = production
        if children not in splits_of:
            node = add(Node(Kind.SPLIT, [operand(edge(child)) for child in children])).child
            splits_of[children], parts[node] = node, [node]
            part_notes[node] = Note(notes[children[0]].left, notes[children[1]].right)
        return Edge(splits_of[children], before, after)

    def nonterminal(own: list[Production], splits: list[Edge]) -> Node:
        alike: dict[Emission, list[Edge]] = {}
        for children, emission, before, after in own:
            if len(children) == 1:
                alike.setdefault(emission, []).append(edge(children[0], before, after))
        here = alike.pop(SILENT, []) + splits
        shifted: list[Edge] = []
        for (left, right, table), edges in alike.items():
            if left or table != UNSCORED:
                both = left and right and table != UNSCORED
                kind = Kind.PAIR if both else Kind.LEFT if left else Kind.PEEK
                edges = [add(Node(kind, [summed(edges)], table))]
            (shifted if right else here).extend(edges)
        if shifted:
            here.append(add(Node(Kind.ADVANCE, [summed(shifted)])))
        if len(here) == 1 and alike:
            return nodes.pop()
        return Node(Kind.SUM, here)

    for head, own in enumerate(productions.of):
        if head in chains or not (own or head == productions.axiom):
            continue
        part_notes[head] = notes[head]
        if len(own) == 1 and len(own[0].children) == 2 and not notes[head].nonempty:
            (left, right), _, before, after = own[0]
            operands = [operand(edge(left, before)), operand(edge(right, (), after))]
            nodes[head], parts[head] = Node(Kind.SPLIT, operands), [head]
            continue
        splits = [split(each) for each in own if len(each.children) == 2]
        first = len(nodes)
        nodes[head] = nonterminal(own, splits)
        parts[head] = [*range(first, len(nodes)), head]
    return Circuit(edge(productions.axiom), nodes, parts, productions.tables, part_notes, start)
