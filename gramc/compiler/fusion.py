"""Cutting a circuit into phases, and each phase into groups that one kernel computes.

A phase runs over all spans before the next starts, so only what crosses phases needs a table.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from gramc.adp.graphs import components
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.productions import EMPTY
from gramc.compiler.shapes import Kind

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


def fuse(flow: Dataflow, tabled_splits: set[int], whole_layers: bool) -> list[Phase]:
    """Return the phases, in an order that keeps few tables alive."""
    depth = _depths(flow, tabled_splits)
    sets = _Sets(part for cycle in flow.cycles for part in cycle if part != EMPTY)
    for part in sets.parent:
        for child in flow.reads[part]:
            if child != EMPTY and depth[child] == depth[part]:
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
            _groups(flow, [x for x in members[name] if x not in tabled_splits], whole_layers),
        )
        for (name,) in components([sets.find(root)], needs.__getitem__)
    ]


def _depths(flow: Dataflow, tabled_splits: set[int]) -> dict[int, int]:
    """Count the splits below each part. A run needs nothing, so it waits for its first reader."""
    depth = {EMPTY: 0}
    runs: dict[int, list[int]] = {}
    for cycle in flow.cycles:
        read = [child for part in cycle for child in flow.reads[part]]
        level = max([depth.get(child, 0) for child in read], default=0) + (
            cycle[0] in tabled_splits
        )
        depth.update(dict.fromkeys(cycle, level))
        for child in read:
            if flow.circuit.notes[child].run and child not in cycle:
                runs.setdefault(child, []).append(level - (cycle[0] in tabled_splits))
    return depth | {run: min(levels) for run, levels in runs.items()}


def _edges(flow: Dataflow, part: int) -> int:
    return sum([len(flow.children[node]) for node in flow.circuit.parts[part]])


def _groups(flow: Dataflow, parts: list[int], whole_layers: bool) -> list[list[int]]:
    """Fuse the parts that read the same child, such as the states of one Infernal node."""
    notes, sets = flow.circuit.notes, _Sets(parts)
    size = {part: 0 if whole_layers else _edges(flow, part) for part in parts}
    first_reader: dict[tuple[int, int, int], int] = {}
    for part in parts:
        read = [child for child in flow.reads[part] if child not in (part, EMPTY)]
        for child in [EMPTY] if whole_layers or not read else read:
            if whole_layers or not notes[part].run:
                # Parts that end in different gaps would take in all that lies between them.
                end = 0 if whole_layers else notes[part].right
                first = first_reader.setdefault((child, notes[part].layer, end), part)
                one, other = sets.find(first), sets.find(part)
                if one != other and size[one] + size[other] <= _FUSED_EDGES:
                    sets.join(one, other)
                    size[one] += size[other]
    members = sets.classes()

    def needs(name: int) -> list[int]:
        return [sets.find(x) for part in members[name] for x in flow.reads[part] if x in size]

    def width(name: int) -> int:
        """Going by width keeps the layers of a truncated model in step, with few columns alive."""
        return notes[name].right - notes[name].left

    return [
        sorted(part for name in cycle for part in members[name])
        for cycle in components(sorted(members, key=width), needs)
    ]


def unroll(flow: Dataflow, groups: list[list[int]]) -> list[list[int]]:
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
