"""A grammar's steps on banded blocks, as the arrays of runtime/block_plan.h."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from gramc.adp import WeightedGrammar
from gramc.alphabet import Floats, Integers
from gramc.compiler.circuit import Kind
from gramc.compiler.gauge import gauge
from gramc.compiler.hints import Hints
from gramc.compiler.lowering import Lowered
from gramc.compiler.plan import Fields, Parameters, label_fields, records, side_labels
from gramc.compiler.productions import EMPTY
from gramc.compiler.schedule import ParameterOrder
from gramc.compiler.shapes import Instance, Operation, Shape, instance, places
from gramc.errors import GrammarError

_RUN = np.dtype([("first", "f8"), ("each", "f8"), ("ratio", "f8"), ("label", "i4")], align=True)
_SPLIT = Shape(2, (Operation(Kind.SPLIT, (0, 1), (), False),), (2,))


@dataclass(frozen=True)
class BlockPlan:
    """Holds only arrays and shapes, so that it is quick to store and load."""

    shapes: list[Shape]
    fields: Fields
    parameters: Parameters
    edge_bits: Floats
    codes: int
    modes: list[int]  # for each of the root's inputs, which of the axiom's rules it is
    marks: Integers  # pairs of an edge and a rule that it applies
    rules: int


def block_plan(weighted: WeightedGrammar, hints: Hints) -> BlockPlan:
    """`hints` must give labels, a start, and a layer of its own for the axiom."""
    return _Scheduler(Lowered(weighted, hints), hints).plan


class _Scheduler:
    def __init__(self, lowered: Lowered, hints: Hints) -> None:
        self.flow = flow = lowered.flow
        # Each step finds its own scale as it runs.
        self.gauged, self.circuit = gauge(flow, lowered.weighted, bounded=False), flow.circuit
        self.runs = {
            part: k
            for k, part in enumerate(
                x for x, note in flow.circuit.notes.items() if note.run or x == EMPTY
            )
        }
        self.order, self.shapes = ParameterOrder(), dict[Shape, int]()
        self.steps: list[list[int]] = []
        self.slots: list[list[int]] = []
        self.slot_of: dict[int, int] = {}
        self.edges: list[tuple[int, int, int]] = []  # a node, its edge's place, and the operand

        groups = [
            kept
            for phase in lowered.phases
            for group in [[split] for split in phase.splits] + phase.groups
            if (kept := [part for part in group if part not in self.runs])
        ]
        wanted = {
            x for group in groups for part in group for x in flow.reads[part] if x not in group
        }
        wanted.update(part for part, note in self.circuit.notes.items() if note.marks_band)
        wanted.add(root := self.circuit.root.child)
        for group in groups:
            if self.circuit.nodes[group[0]].kind == Kind.SPLIT:
                if not self.runs.keys().isdisjoint(flow.children[group[0]]):
                    raise GrammarError("a run cannot be one side of a split")
                self._step(group, Instance(_SPLIT, flow.children[group[0]], group, group))
            else:
                self._step(group, instance(flow, group, wanted))
        assert groups[-1] == [root]

        first_rule = lowered.weighted.grammar.numbers[lowered.weighted.grammar.axiom].start
        marks = [
            (number, rule)
            for number, (node, place, _) in enumerate(self.edges)
            for rule in chain(*self.circuit.nodes[node].edges[place][1:])
        ]
        self.plan = BlockPlan(
            list(self.shapes),
            self._fields(hints),
            Parameters.gather(flow, self.order, self.gauged, lowered.codes),
            np.array([self.gauged.edges[node][place] for node, place, _ in self.edges]),
            lowered.codes,
            [edge.before[0] - first_rule for edge in self.circuit.nodes[root].edges],
            np.array(marks, np.int64).reshape(-1, 2),
            len(lowered.weighted.weights),
        )

    def _step(self, group: list[int], own: Instance) -> None:
        flow, shape, order = self.flow, own.shape, self.order
        notes = [self.circuit.notes[part] for part in group]
        lefts, rights = [note.left for note in notes], [note.right for note in notes]
        number = len(self.steps)
        self.steps.append(
            [
                -1 if shape is _SPLIT else self.shapes.setdefault(shape, len(self.shapes)),
                *(min(lefts), max(lefts), min(rights), max(rights)),
                not flow.free_start.isdisjoint(group),
                not flow.free_end.isdisjoint(group),
                shape.how_many(Kind.LEFT) + shape.how_many(Kind.PAIR) > 0,
                shape.how_many(Kind.ADVANCE) > 0,
                *(len(self.slots), shape.inputs, shape.inputs + len(own.nodes), len(own.outputs)),
                *(len(order.weights), len(order.singles), len(order.pairs)),
                max([note.right for note in notes if note.marks_band], default=-1),
            ]
        )
        order.add(own)
        place = iter(places(shape))
        for node in own.inputs:
            source = ~self.runs[node] if node in self.runs else self.slot_of[node]
            self.slots.append([-1, next(place), len(self.edges), 0, -1, -1, 0, number, source])
        for node, operation in zip(own.nodes, shape.operations, strict=True):
            marked = node in self.circuit.notes and self.circuit.notes[node].marks_band
            self.slot_of[node] = len(self.slots)
            self.slots.append(
                [
                    operation.kind,
                    next(place),
                    len(self.edges),
                    0,
                    *side_labels(flow, node),
                    marked,
                    number,
                    0,
                ]
            )
            self.edges += [(node, k, operand) for k, operand in enumerate(operation.operands)]

    def _run(self, part: int) -> tuple[float, float, float, int]:
        if part == EMPTY:
            return 0.0, -np.inf, 0.0, -1
        bits = dict(zip(self.flow.children[part], self.gauged.edges[part], strict=True))
        first = bits.pop(EMPTY)
        ((residue, each),) = bits.items()
        each += self.gauged.edges[residue][0]
        return first, each, 2**each, side_labels(self.flow, residue)[0]

    def _fields(self, hints: Hints) -> Fields:
        slots = records([*self.slots, [0, 0, len(self.edges), 0, 0, 0, 0, 0, 0]])
        readers = np.flatnonzero((slots[:, 0] < 0) & (slots[:, 8] >= 0))
        readers = readers[np.argsort(slots[readers, 8], kind="stable")]
        slots[:, 3] = np.searchsorted(slots[readers, 8], np.arange(len(slots)))
        return label_fields(self.flow, self.order) | {
            "steps": records(self.steps),
            "slots": slots,
            "operands": np.array([operand for _, _, operand in self.edges], np.int32),
            "readers": readers.astype(np.int32),
            "runs": np.array(list(map(self._run, self.runs)), _RUN),
            "step_count": len(self.steps),
            "gaps": max(note.right for note in hints.notes.values()) + 1,
            "labels": int(slots[:, 4:6].max(initial=0)) + 1,
            "best_mode": hints.start == "best",
            "offset": self.gauged.offset,
        }
