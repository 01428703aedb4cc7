"""What the scheduler and the gauge need to know about a circuit's edges."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from gramc.adp.graphs import components, derivable, reachable
from gramc.compiler.circuit import Circuit
from gramc.compiler.productions import EMPTY, UNSCORED
from gramc.compiler.shapes import Kind

_MOST_INHERITED = 3


@dataclass(frozen=True)
class Dataflow:
    circuit: Circuit

    @cached_property
    def children(self) -> list[list[int]]:
        return [[edge.child for edge in node.edges] for node in self.circuit.nodes]

    @cached_property
    def reads(self) -> dict[int, list[int]]:
        """The parts that each part reads, itself included if it loops."""
        parts, children = self.circuit.parts, self.children
        return {
            part: [child for node in members for child in children[node] if child in parts]
            for part, members in parts.items()
        }

    @cached_property
    def cycles(self) -> list[list[int]]:
        """The strongly connected sets of parts, each after all that it reads."""
        return components([self.circuit.root.child], self.reads.__getitem__)

    @cached_property
    def recursive_splits(self) -> set[int]:
        nodes = self.circuit.nodes
        return {
            part
            for cycle in self.cycles
            if len(cycle) > 1
            for part in cycle
            if nodes[part].kind == Kind.SPLIT
        }

    @cached_property
    def runs(self) -> dict[int, int]:
        """Number the parts whose value depends on the length alone."""
        runs = [part for part, note in self.circuit.notes.items() if note.run or part == EMPTY]
        return {part: number for number, part in enumerate(runs)}

    @cached_property
    def nullable(self) -> set[int]:
        """The nodes that can be other than zero on an empty span."""
        clauses: list[tuple[int, list[int]]] = [(EMPTY, [])]
        for number, (kind, _, _) in enumerate(self.circuit.nodes):
            if kind in (Kind.SUM, Kind.PEEK):
                clauses += [(number, [child]) for child in self.children[number]]
            elif kind == Kind.SPLIT:
                clauses.append((number, self.children[number]))
        return derivable(clauses)

    def same_span(self, node: int) -> list[int]:
        """Return the children whose value on a span is needed for the node's value on it."""
        kind, children = self.circuit.nodes[node].kind, self.children[node]
        if kind == Kind.SPLIT:
            return [one for one, other in (children, children[::-1]) if other in self.nullable]
        return children if kind in (Kind.SUM, Kind.PEEK) else []

    def _below(self, kinds: tuple[Kind, ...], side: int) -> set[int]:
        nodes, children = self.circuit.nodes, self.children
        starts = [children[k][side] for k, node in enumerate(nodes) if node.kind in kinds]
        return set(reachable(starts, children.__getitem__))

    @cached_property
    def free_end(self) -> set[int]:
        """The nodes that are needed on spans that end before the query does."""
        return self._below((Kind.ADVANCE, Kind.SPLIT), 0)

    @cached_property
    def free_start(self) -> set[int]:
        """The nodes that are needed on spans that start after the query does."""
        return self._below((Kind.LEFT, Kind.PAIR, Kind.SPLIT), -1)

    @cached_property
    def floating(self) -> set[int]:
        """The nodes that must run on every strip: also those that keep values for the next one."""
        nodes = self.circuit.nodes
        advances = {k for k, node in enumerate(nodes) if node.kind == Kind.ADVANCE}
        return self.free_end | advances | self.recursive_splits

    @cached_property
    def private(self) -> set[int]:
        """The scored emissions that one sum alone reads. Their tables can hold its weight."""
        nodes = self.circuit.nodes
        readers = Counter([child for children in self.children for child in children])
        readers[self.circuit.root.child] += 1
        return {
            child
            for node, children in zip(nodes, self.children, strict=True)
            if node.kind == Kind.SUM
            for child in children
            if readers[child] == 1 and nodes[child].table != UNSCORED
        }

    @cached_property
    def leading(self) -> dict[int, int]:
        """For most sums without private children, the place of an edge whose weight becomes one.

        Such a sum takes its gauge from that child, and strays from its bound by that weight. So
        the edge is the one with the shortest way to a node that sets its own gauge, and never
        leads back to the sum. Where there are modes to choose from, the terms of a sum can be
        thousands of bits apart, so no edge is safe.
        """
        if self.circuit.start:
            return {}
        nodes, children, private = self.circuit.nodes, self.children, self.private
        leading: dict[int, int] = {}
        distance: dict[int, int] = {}

        def distance_of(node: int) -> int:
            while nodes[node].kind in (Kind.LEFT, Kind.ADVANCE) and nodes[node].table == UNSCORED:
                (node,) = children[node]
            return distance.get(node, 0)

        for cycle in self.cycles:
            inside = {node for part in cycle for node in self.circuit.parts[part]}
            for node in inside:
                if nodes[node].kind == Kind.SUM and private.isdisjoint(children[node]):
                    ways = [
                        (distance_of(x), k) for k, x in enumerate(children[node]) if x not in inside
                    ]
                    if ways and (nearest := min(ways))[0] < _MOST_INHERITED:
                        distance[node], leading[node] = nearest[0] + 1, nearest[1]
        return leading

    def weighted_edges(self, node: int) -> list[bool]:
        """Tell which of a node's edges need a multiplication at run time."""
        children = self.children[node]
        if self.circuit.nodes[node].kind != Kind.SUM:
            return [False] * len(children)
        leading, private = self.leading.get(node), self.private
        return [k != leading and child not in private for k, child in enumerate(children)]
