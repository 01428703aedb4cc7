"""Cutting a circuit into phases, and each phase into groups that one kernel computes.

A phase runs over all spans before the next starts, so only what crosses phases needs a table.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from gramc.adp.graphs import components
from gramc.compiler.circuit import Kind
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.productions import EMPTY

# Parts that share a child are fused up to this many edges; vector registers run out soon after.
_FUSED_EDGES = 48
# A small group waits on its own insertion loop, so like neighbours are unrolled up to this size.
_UNROLLED_EDGES = 26


@dataclass(frozen=True)
class Phase:
    """`splits` run first, on the tables of earlier phases. Groups are lists of parts, in order."""

    splits: list[int]
    groups: list[list[int]]

    @property
    def parts(self) -> list[int]:
        return self.splits + [part for group in self.groups for part in group]


class _Sets:
    """Disjoint sets of integers, each named by one member."""

    def __init__(self, members: Iterable[int]) -> None:
        self.parent = {member: member for member in members}

    def find(self, member: int) -> int:
        parent = self.parent
        while parent[member] != member:
            parent[member] = member = parent[parent[member]]
        return member

    def join(self, one: int, other: int) -> None:
        self.parent[self.find(other)] = self.find(one)

    def classes(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for member in self.parent:
            found.setdefault(self.find(member), []).append(member)
        return found


def fuse(flow: Dataflow, tabled_splits: set[int]) -> list[Phase]:
    """Return the phases, in an order that keeps few tables alive."""
    depth = {EMPTY: 0}
    sets = _Sets(part for cycle in flow.cycles for part in cycle if part != EMPTY)
    for cycle in flow.cycles:
        below = [depth.get(child, 0) for part in cycle for child in flow.reads[part]]
        level = max(below, default=0) + (cycle[0] in tabled_splits)
        depth.update(dict.fromkeys(cycle, level))
        for part in cycle:
            for child in flow.reads[part]:
                if child != EMPTY and depth[child] == level:
                    sets.join(child, part)

    members = sets.classes()
    needs: dict[int, list[int]] = {}
    tables: dict[int, int] = {}
    for name in sorted(members, key=depth.__getitem__):
        read = {child for part in members[name] for child in flow.reads[part]} - {EMPTY}
        needs[name] = sorted({sets.find(x) for x in read} - {name}, key=lambda x: (-tables[x], x))
        # Sethi and Ullman: the hungriest input goes first, while no other is being held.
        tables[name] = max((held + tables[x] for held, x in enumerate(needs[name])), default=1)
    if (root := flow.circuit.root.child) == EMPTY:
        return [Phase([], [])]
    return [
        Phase(
            [part for part in members[name] if part in tabled_splits],
            _unroll(flow, _groups(flow, [x for x in members[name] if x not in tabled_splits])),
        )
        for (name,) in components([sets.find(root)], needs.__getitem__)
    ]


def _edges(flow: Dataflow, part: int) -> int:
    return sum([len(flow.children[node]) for node in flow.circuit.parts[part]])


def _groups(flow: Dataflow, parts: list[int]) -> list[list[int]]:
    """Fuse the parts that read the same child, such as the states of one Infernal node."""
    sets = _Sets(parts)
    size = {part: _edges(flow, part) for part in parts}
    first_reader: dict[int, int] = {}
    for part in parts:
        for child in flow.reads[part]:
            if child != part:
                one, other = sets.find(first_reader.setdefault(child, part)), sets.find(part)
                if one != other and size[one] + size[other] <= _FUSED_EDGES:
                    sets.join(one, other)
                    size[one] += size[other]
    members = sets.classes()

    def needs(name: int) -> list[int]:
        return [sets.find(x) for part in members[name] for x in flow.reads[part] if x in size]

    return [
        sorted(part for name in cycle for part in members[name])
        for cycle in components(members, needs)
    ]


def _unroll(flow: Dataflow, groups: list[list[int]]) -> list[list[int]]:
    """Merge runs of like groups in fours and twos, which adds only two shapes for each."""

    def outline(group: list[int]) -> list[tuple[Kind, int]]:
        return [(flow.circuit.nodes[part].kind, _edges(flow, part)) for part in group]

    merged = []
    for like, members in groupby(groups, outline):
        run, edges = list(members), sum(count for _, count in like)
        while run:
            count = next(
                k for k in (4, 2, 1) if k == 1 or k <= min(len(run), _UNROLLED_EDGES / (edges or 1))
            )
            merged.append([part for group in run[:count] for part in group])
            del run[:count]
    return merged
