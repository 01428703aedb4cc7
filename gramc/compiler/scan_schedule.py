"""A grammar's steps for scanning, as the arrays of `gramc_scan` in runtime/search_plan.h."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.adp import WeightedGrammar
from gramc.compiler.fusion import unroll
from gramc.compiler.gauge import gauge, run_bits
from gramc.compiler.hints import Hints
from gramc.compiler.instances import instance
from gramc.compiler.lengths import Lengths
from gramc.compiler.lowering import Lowered
from gramc.compiler.plan import parameters_of, records
from gramc.compiler.productions import EMPTY
from gramc.compiler.schedule import ParameterOrder, Pool, Step
from gramc.compiler.shapes import Kind, Shape
from gramc.compiler.stored import Limits, ScanPlan
from gramc.compiler.structs import Fields
from gramc.errors import GrammarError

_SPLIT, _ENTRY = -1, -2
_UNLIMITED = 1 << 24
_LONGEST = (
    1e-2  # a loose bound on the share of the grammar's weight beyond its longest expected span
)

# How much of a node's weight may lie beyond them. The loose ones come close to Infernal's.
_SHARES: dict[Limits, float] = {"tight": 1e-5, "loose": 2e-14, "thorough": 1e-12}
# With runs, what lies within the limits of a long span still scores by itself.
_WITH_RUNS: dict[Limits, float] = {"tight": 2e-3}


def scan_plan(weighted: WeightedGrammar, hints: Hints) -> ScanPlan:
    """`hints` must give a start. The axiom and its entries take their best rule."""
    return _Scheduler(Lowered(weighted, hints)).plan


class _Entry(NamedTuple):
    mode: int
    bits: float


class _Scheduler:
    def __init__(self, lowered: Lowered) -> None:
        self.flow = flow = lowered.flow
        if flow.recursive_splits:
            raise GrammarError("a grammar whose splits are recursive cannot scan")
        self.circuit, self.gauged = flow.circuit, gauge(flow, lowered.weighted, bounded=False)
        runs = {x: run_bits(flow, self.gauged, x) for x in flow.runs}
        distinct = list(dict.fromkeys(runs.values()))
        self.live = {part: distinct.index(bits) for part, bits in runs.items()}
        self.columns = Pool(True, len(distinct))
        grammar = lowered.weighted.grammar
        self.entries, passed = self._entries(grammar.numbers[grammar.axiom].start)
        self.order, self.shapes = ParameterOrder(), dict[Shape, int]()
        self.steps: list[Step] = []
        self.details: list[tuple[int, ...]] = []
        self.nodes: list[list[int]] = []
        self.slots: list[int] = []
        self.entry_bits: list[float] = []
        self.carries = 0

        groups = []
        for phase in lowered.phases:
            kept = ([x for x in each if x not in runs and x not in passed] for each in phase.groups)
            groups += [[x] for x in phase.splits] + unroll(flow, list(filter(None, kept)))
        self.readers = Counter(x for group in groups for x in self._inputs(group))
        for group in groups:
            self._step(group)

        plain, whole = Lengths(flow, self.gauged, runs), Lengths(flow, self.gauged)
        limits = {
            name: self._by_step((whole if name == "thorough" else plain).limits(share, _UNLIMITED))
            for name, share in (_SHARES | _WITH_RUNS if len(runs) > 1 else _SHARES).items()
        }
        limits["thorough"][:, 0] = 0
        fields: Fields = {
            "steps": records(self.steps),
            "details": records(self.details),
            "slots": np.array(self.slots, np.int32),
            "runs": np.array(distinct),
            "step_count": len(self.steps),
            "columns": self.columns.size,
            "carries": self.carries,
            "run_count": len(distinct),
            "splits": sum(step.action == _SPLIT for step in self.steps),
            "gaps": max(note.right for note in self.circuit.notes.values()) + 1,
        }
        self.plan = ScanPlan(
            list(self.shapes),
            fields,
            parameters_of(flow, self.order, self.gauged, lowered.codes),
            np.array(self.entry_bits),
            lowered.codes,
            limits,
            int(plain.limits(_LONGEST, _UNLIMITED)[self.circuit.root.child, 1]),
        )

    def _entries(self, first_rule: int) -> tuple[dict[int, list[_Entry]], set[int]]:
        """Return the ways in which the root reads each entry, and the sums on those ways."""
        nodes, root = self.circuit.nodes, self.circuit.root.child
        pending = [
            (edge.child, _Entry(edge.before[0] - first_rule, self.gauged.offset + bits))
            for edge, bits in zip(nodes[root].edges, self.gauged.edges[root], strict=True)
        ]
        entries: dict[int, list[_Entry]] = {}
        passed = {root}
        for node, (mode, bits) in pending:
            if nodes[node].kind == Kind.SUM and self.circuit.notes[node].entry:
                passed.add(node)
                edges = zip(self.flow.children[node], self.gauged.edges[node], strict=True)
                pending += [(child, _Entry(mode, bits + more)) for child, more in edges]
            elif node != EMPTY:
                entries.setdefault(node, []).append(_Entry(mode, bits))
        return entries, passed

    def _inputs(self, group: list[int]) -> set[int]:
        return {x for part in group for x in self.flow.reads[part]}.difference(group)

    def _step(self, group: list[int]) -> None:
        action, carries, first_parameters = _SPLIT, 0, self.order.sizes
        inputs, nodes, outputs = self.flow.children[group[0]], group, group
        if self.circuit.nodes[group[0]].kind != Kind.SPLIT:
            wanted = {x for x in group if self.readers[x] or x in self.entries}
            shape, inputs, nodes, outputs = own = instance(self.flow, group, wanted)
            action = self.shapes.setdefault(shape, len(self.shapes))
            carries = shape.how_many(Kind.ADVANCE)
            self.order.add(own)
        slots = [self.live[node] for node in inputs]
        # A step reads a length's inputs before it writes its outputs, so it may work in place.
        for node in set(inputs):
            self.readers[node] -= 1
            self._release(node)
        self.live.update((node, self.columns.take()) for node in outputs)
        step = Step(action, 0, nodes[0], len(self.slots), *first_parameters, self.carries, 0)
        self._add(step, group, nodes, len(inputs), len(outputs), carries)
        self.slots += slots + [self.live[node] for node in outputs]
        self.carries += carries
        for node in outputs:
            for mode, bits in self.entries.get(node, ()):
                step = Step(_ENTRY, 0, node, len(self.slots), len(self.entry_bits), 0, 0, 0, 0)
                self._add(step, [node], [node], 1, 0, 0, mode=mode)
                self.slots.append(self.live[node])
                self.entry_bits.append(bits)
            self._release(node)

    def _add(
        self, step: Step, parts: list[int], nodes: list[int], *counts: int, mode: int = 0
    ) -> None:
        lefts, rights = zip(*(self.circuit.notes[part][:2] for part in parts), strict=True)
        self.steps.append(step)
        self.details.append((*counts, min(lefts), max(lefts), min(rights), max(rights), mode))
        self.nodes.append(nodes)

    def _release(self, node: int) -> None:
        if not self.readers[node] and node not in self.flow.runs:
            self.columns.give_back(self.live[node])

    def _by_step(self, limits: NDArray[np.int32]) -> NDArray[np.int32]:
        firsts = np.cumsum([0, *map(len, self.nodes[:-1])])
        shortest, longest = limits[np.concatenate(self.nodes)].T
        hull = np.minimum.reduceat(shortest, firsts), np.maximum.reduceat(longest, firsts)
        return np.stack(hull, axis=1)
