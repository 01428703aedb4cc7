"""The schedule: which kernel runs when, and where its values and parameters are.

A phase is a list of steps that runs once for each *strip* of span ends. A step turns *columns*,
which hold one value for each span length in the strip, into others. Columns and tables are
recycled as soon as their last reader has run.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from gramc.compiler.dataflow import Dataflow
from gramc.compiler.fusion import Phase
from gramc.compiler.instances import Instance, instance
from gramc.compiler.productions import EMPTY
from gramc.compiler.shapes import Kind, Shape


class Action(IntEnum):
    """Steps that the runtime provides, and the slots they take. Kernels count from zero."""

    EMPTY = -1  # column
    LOAD = -2  # column, table
    SPLIT = -3  # column, left table, right table
    STORE = -4  # column, table


class Step(NamedTuple):
    """As `gramc_step` in runtime/plan.h."""

    action: int
    anchored: int
    node: int
    slots: int
    weights: int
    singles: int
    pairs: int
    carries: int
    rows: int


class PhaseRange(NamedTuple):
    """As `gramc_phase` in runtime/plan.h."""

    first_step: int
    end_step: int
    carries: int
    rows: int


@dataclass
class ParameterOrder:
    """Parameters, in the order that steps use them."""

    weights: list[tuple[int, int]] = field(default_factory=list)  # a sum, and its edge's place
    singles: list[int] = field(default_factory=list)
    pairs: list[int] = field(default_factory=list)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return len(self.weights), len(self.singles), len(self.pairs)

    def add(self, instance: Instance) -> None:
        for node, operation in zip(instance.nodes, instance.shape.operations, strict=True):
            if operation.kind == Kind.SUM:
                self.weights += [(node, k) for k, flag in enumerate(operation.flags) if flag]
            elif operation.scored:
                (self.pairs if operation.kind == Kind.PAIR else self.singles).append(node)


@dataclass
class Schedule(ParameterOrder):
    shapes: dict[Shape, int] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    phases: list[PhaseRange] = field(default_factory=list)
    nodes: list[list[int]] = field(default_factory=list)  # of each step
    slots: list[int] = field(default_factory=list)
    # Where each node is, in the phase that computes it.
    phase_of: dict[int, int] = field(default_factory=dict)
    column_of: dict[int, int] = field(default_factory=dict)
    table_of: dict[int, int] = field(default_factory=dict)
    rows_of: dict[int, int] = field(default_factory=dict)
    columns: int = 0
    tables: int = 0
    root_column: int = 0


class Pool:
    """Slots that are handed out again once returned, the most recent, and so cached, first."""

    def __init__(self, recycling: bool, reserved: int = 0) -> None:
        self.recycling = recycling
        self.free: list[int] = []
        self.size = reserved

    def take(self) -> int:
        if self.free:
            return self.free.pop()
        self.size += 1
        return self.size - 1

    def give_back(self, slot: int) -> None:
        if self.recycling:
            self.free.append(slot)


class Keep(IntEnum):
    """Which values remain once they have been read."""

    NOTHING = 0
    STRIP = 1  # every node of the strip that a phase ran last
    EVERYTHING = 2


def schedule(flow: Dataflow, phases: list[Phase], keep: Keep, by_length: bool) -> Schedule:
    """Lay out the phases. Every choice of `keep` numbers the carries alike."""
    return _Scheduler(flow, phases, keep, by_length).result


class _Scheduler:
    def __init__(self, flow: Dataflow, phases: list[Phase], keep: Keep, by_length: bool) -> None:
        self.flow, self.keep, self.by_length = flow, keep, by_length
        self.result = result = Schedule()
        self.columns = Pool(keep == Keep.NOTHING)
        self.tables = Pool(keep != Keep.EVERYTHING)
        self.carries = self.rows = 0
        parts = flow.circuit.parts
        for number, phase in enumerate(phases):
            result.phase_of.update((node, number) for part in phase.parts for node in parts[part])

        imports = [self._imports(number, phase) for number, phase in enumerate(phases)]
        self.table_readers = Counter(node for each in imports for node in each)
        for phase, imported in zip(phases, imports, strict=True):
            self._phase(phase, imported)
        result.tables = self.tables.size

    def _imports(self, number: int, phase: Phase) -> list[int]:
        """Return the nodes whose tables a phase reads."""
        phase_of, reads = self.result.phase_of, self.flow.reads
        read = dict.fromkeys(child for part in phase.parts for child in reads[part])
        return [node for node in read if node != EMPTY and phase_of[node] != number]

    def _phase(self, phase: Phase, imported: list[int]) -> None:
        flow, result = self.flow, self.result
        first_step, root = len(result.steps), flow.circuit.root.child
        if self.keep != Keep.EVERYTHING:
            self.columns = Pool(self.keep == Keep.NOTHING)
            self.rows = 0
        self.carries = 0

        self.readers = Counter([root])
        for group in phase.groups:
            self.readers.update({x for part in group for x in flow.reads[part]}.difference(group))
        self.live: dict[int, int] = {}
        for node in (EMPTY, *imported):
            if self.readers[node]:
                tables = [result.table_of[node]] if node != EMPTY else []
                self._source(Action.LOAD if tables else Action.EMPTY, node, tables)
        for split in phase.splits:
            self._source(Action.SPLIT, split, [result.table_of[x] for x in flow.children[split]])
            self._finish(split)
        for group in phase.groups:
            if self.keep == Keep.NOTHING:
                wanted = {x for x in group if self.readers[x] or x in self.table_readers}
            else:
                wanted = {node for part in group for node in flow.circuit.parts[part]}
            self._kernel(instance(flow, group, wanted))

        result.root_column = self.live.get(root, 0)
        result.columns = max(result.columns, self.columns.size)
        result.phases.append(PhaseRange(first_step, len(result.steps), self.carries, self.rows))
        for node in imported:
            self.table_readers[node] -= 1
            if not self.table_readers[node]:
                self.tables.give_back(result.table_of[node])

    def _step(self, action: int, nodes: list[int], slots: list[int]) -> None:
        result = self.result
        anchored = self.by_length or self.flow.floating.isdisjoint(nodes)
        starts = len(result.slots), *result.sizes
        result.steps.append(Step(action, int(anchored), nodes[0], *starts, self.carries, self.rows))
        result.nodes.append(nodes)
        result.slots += slots

    def _source(self, action: Action, node: int, tables: list[int]) -> None:
        self.live[node] = self.columns.take()
        self._step(action, [node], [self.live[node], *tables])

    def _kernel(self, instance: Instance) -> None:
        result, shape = self.result, instance.shape
        # Each split in a kernel keeps its right operand in a column, and its left one in rows.
        scratch = [self.columns.take() for _ in range(shape.how_many(Kind.SPLIT))]
        inputs = [self.live[node] for node in instance.inputs]
        # A kernel reads a cell's inputs before it writes its outputs, so it may work in place.
        for node in instance.inputs:
            self.readers[node] -= 1
            self._release(node)
        self.live.update((node, self.columns.take()) for node in instance.outputs)
        slots = inputs + [self.live[node] for node in instance.outputs] + scratch
        self._step(result.shapes.setdefault(shape, len(result.shapes)), instance.nodes, slots)

        result.add(instance)
        self.carries += shape.how_many(Kind.ADVANCE)
        for node, operation in zip(instance.nodes, shape.operations, strict=True):
            if operation.kind == Kind.SPLIT:
                result.rows_of[node] = self.rows
                self.rows += 1
        for slot in scratch:
            self.columns.give_back(slot)
        for node in instance.outputs:
            self._finish(node)

    def _finish(self, node: int) -> None:
        """Deal with a column that has just been computed."""
        self.result.column_of[node] = self.live[node]
        if node in self.table_readers:
            self.result.table_of[node] = self.tables.take()
            self._step(Action.STORE, [node], [self.live[node], self.result.table_of[node]])
        self._release(node)

    def _release(self, node: int) -> None:
        if not self.readers[node]:
            self.columns.give_back(self.live[node])
