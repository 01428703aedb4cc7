"""A grammar's steps on banded blocks, as the arrays of runtime/block_plan.h."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from gramc.adp import WeightedGrammar
from gramc.compiler.gauge import gauge, run_bits
from gramc.compiler.hints import Hints
from gramc.compiler.instances import Instance, instance
from gramc.compiler.lowering import Lowered
from gramc.compiler.plan import label_fields, parameters_of, records, side_labels
from gramc.compiler.productions import EMPTY, UNSCORED
from gramc.compiler.schedule import ParameterOrder
from gramc.compiler.shapes import Kind, Operation, Shape, places
from gramc.compiler.stored import BlockPlan
from gramc.compiler.structs import Fields
from gramc.errors import GrammarError

_INPUT = -1  # the kind of slot that is not a node
_RUN = np.dtype([("first", "f8"), ("each", "f8"), ("ratio", "f8"), ("label", "i4")], align=True)
_SPLIT = Shape(2, (Operation(Kind.SPLIT, (0, 1), (), False),), (2,))


class _Step(NamedTuple):
    """As `gramc_block_step`."""

    kernel: int
    first_start: int
    last_start: int
    first_end: int
    last_end: int
    free_start: bool
    free_end: bool
    emits_left: bool
    emits_right: bool
    first_slot: int
    inputs: int
    slots: int
    outputs: int
    weights: int
    singles: int
    pairs: int
    marked_gap: int


class _Slot(NamedTuple):
    """As `gramc_block_slot`."""

    kind: int
    place: int
    first_edge: int
    first_reader: int = 0
    left_label: int = -1
    right_label: int = -1
    marked: bool = False
    step: int = 0
    source: int = 0
    tally: int = -1


def block_plan(weighted: WeightedGrammar, hints: Hints) -> BlockPlan:
    """`hints` must give labels, a start, and a layer of its own for the axiom."""
    return _Scheduler(Lowered(weighted, hints), hints).plan


class _Scheduler:
    def __init__(self, lowered: Lowered, hints: Hints) -> None:
        self.flow = flow = lowered.flow
        # Each step finds its own scale as it runs.
        self.gauged, self.circuit = gauge(flow, lowered.weighted, bounded=False), flow.circuit
        self.runs = flow.runs
        self.order, self.shapes = ParameterOrder(), dict[Shape, int]()
        self.steps: list[_Step] = []
        self.slots: list[_Slot] = []
        self.slot_of: dict[int, int] = {}
        self.edges: list[tuple[int, int, int]] = []  # a node, its edge's place, and the operand
        self.scorers: dict[int, tuple[int, int]] = {}  # by slot, its table's rule and axes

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
        tallies, starts = len(self.edges), dict[tuple[int, int], int]()
        for slot, table in self.scorers.items():
            if table not in starts:
                starts[table] = tallies
                tallies += lowered.codes ** table[1]
            self.slots[slot] = self.slots[slot]._replace(tally=starts[table])
        self.plan = BlockPlan(
            list(self.shapes),
            self._fields(hints) | {"tallies": tallies},
            parameters_of(flow, self.order, self.gauged, lowered.codes),
            np.array([self.gauged.edges[node][place] for node, place, _ in self.edges]),
            lowered.codes,
            [edge.before[0] - first_rule for edge in self.circuit.nodes[root].edges],
            np.array(marks, np.int64).reshape(-1, 2),
            len(lowered.weighted.weights),
            np.array([(*table, start) for table, start in starts.items()], np.int64),
        )

    def _step(self, group: list[int], own: Instance) -> None:
        flow, shape, order = self.flow, own.shape, self.order
        notes = [self.circuit.notes[part] for part in group]
        lefts, rights = [note.left for note in notes], [note.right for note in notes]
        number = len(self.steps)
        self.steps.append(
            _Step(
                kernel=-1 if shape is _SPLIT else self.shapes.setdefault(shape, len(self.shapes)),
                first_start=min(lefts),
                last_start=max(lefts),
                first_end=min(rights),
                last_end=max(rights),
                free_start=not flow.free_start.isdisjoint(group),
                free_end=not flow.free_end.isdisjoint(group),
                emits_left=shape.how_many(Kind.LEFT) + shape.how_many(Kind.PAIR) > 0,
                emits_right=shape.how_many(Kind.ADVANCE) > 0,
                first_slot=len(self.slots),
                inputs=shape.inputs,
                slots=shape.inputs + len(own.nodes),
                outputs=len(own.outputs),
                weights=len(order.weights),
                singles=len(order.singles),
                pairs=len(order.pairs),
                marked_gap=max([note.right for note in notes if note.marks_band], default=-1),
            )
        )
        order.add(own)
        place = iter(places(shape))
        for node in own.inputs:
            source = ~self.runs[node] if node in self.runs else self.slot_of[node]
            self.slots.append(
                _Slot(_INPUT, next(place), len(self.edges), step=number, source=source)
            )
        for node, operation in zip(own.nodes, shape.operations, strict=True):
            marked = node in self.circuit.notes and self.circuit.notes[node].marks_band
            left, right = side_labels(flow, node)
            self.slot_of[node] = len(self.slots)
            if (table := self.circuit.nodes[node].table) != UNSCORED:
                rule, ends = self.circuit.tables[table]
                if rule is not None:
                    self.scorers[len(self.slots)] = rule, len(ends)
            self.slots.append(
                _Slot(operation.kind, next(place), len(self.edges), 0, left, right, marked, number)
            )
            self.edges += [(node, k, operand) for k, operand in enumerate(operation.operands)]

    def _run(self, part: int) -> tuple[float, float, float, int]:
        first, each = run_bits(self.flow, self.gauged, part)
        residues = [child for child in self.flow.children[part] if child != EMPTY]
        return first, each, 2**each, side_labels(self.flow, residues[0])[0] if residues else -1

    def _fields(self, hints: Hints) -> Fields:
        slots = records([*self.slots, _Slot(0, 0, len(self.edges))])
        kinds, _, _, first_readers, lefts, rights, _, _, sources, _ = slots.T
        readers = np.flatnonzero((kinds == _INPUT) & (sources >= 0))
        readers = readers[np.argsort(sources[readers], kind="stable")]
        first_readers[:] = np.searchsorted(sources[readers], np.arange(len(slots)))
        return label_fields(self.flow, self.order) | {
            "steps": records(self.steps),
            "slots": slots,
            "operands": np.array([operand for _, _, operand in self.edges], np.int32),
            "readers": readers.astype(np.int32),
            "runs": np.array(list(map(self._run, self.runs)), _RUN),
            "step_count": len(self.steps),
            "gaps": max(note.right for note in hints.notes.values()) + 1,
            "labels": int(max(lefts.max(), rights.max(), 0)) + 1,
            "best_mode": hints.start == "best",
            "offset": self.gauged.offset,
        }
