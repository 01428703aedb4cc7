"""A scheduled circuit with its parameters, as the arrays of runtime/plan.h."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Alphabet, Floats
from gramc.compiler.circuit import Kind
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.gauge import Gauged
from gramc.compiler.productions import UNSCORED
from gramc.compiler.schedule import ParameterOrder, Schedule
from gramc.compiler.semirings import Semiring

_COMMON = 4  # as in runtime/strip.h

Fields = dict[str, NDArray[Any] | int | float]


def code_count(alphabet: Alphabet) -> int:
    """Return the width of emission tables: the alphabet's codes, in whole vectors."""
    return -(-len(alphabet.letters) // 16) * 16


def records(rows: Sequence[Sequence[int]]) -> NDArray[np.int32]:
    return np.fromiter(chain.from_iterable(rows), np.int32).reshape(len(rows), -1)


@dataclass(frozen=True)
class Parameters:
    """In bits, in the order of a schedule's steps."""

    weights: Floats
    singles: Floats
    pairs: Floats

    @classmethod
    def gather(
        cls, flow: Dataflow, schedule: ParameterOrder, gauged: Gauged, codes: int
    ) -> "Parameters":
        def tables(nodes: list[int], axes: int) -> Floats:
            rows = [gauged.table_row[flow.circuit.nodes[node].table] for node in nodes]
            shifts = np.array([gauged.edges[node][0] for node in nodes]).reshape(-1, *[1] * axes)
            stack = gauged.tables[axes][rows] + shifts
            padding = [(0, 0)] + [(0, codes - stack.shape[1])] * axes
            return np.pad(stack, padding, constant_values=-np.inf)

        by_right = tables(schedule.pairs, 2).transpose(0, 2, 1)
        common = by_right[:, :_COMMON, :_COMMON].reshape(-1, _COMMON**2)
        return cls(
            np.array([gauged.edges[node][place] for node, place in schedule.weights]),
            tables(schedule.singles, 1),
            np.hstack([common, by_right.reshape(-1, codes**2)]),
        )

    @cached_property
    def extremes(self) -> tuple[float, float]:
        bits = np.concatenate([x.ravel() for x in (self.weights, self.singles, self.pairs)])
        return float(bits[bits > -np.inf].min(initial=0)), float(bits.max(initial=0))

    def fit(self, semiring: Semiring, may_vanish: bool = False) -> bool:
        """Tell whether all keep their precision, or if `may_vanish`, whether none is too large."""
        least, most = self.extremes
        return semiring.logarithmic or max(most, 0 if may_vanish else -least) < semiring.widest

    def fields(self, semiring: Semiring) -> Fields:
        arrays = {"weights": self.weights, "singles": self.singles, "pairs": self.pairs}
        return {name: semiring.values(bits) for name, bits in arrays.items()}


def schedule_fields(flow: Dataflow, schedule: Schedule, offset: float) -> Fields:
    return {
        "phases": records(schedule.phases),
        "steps": records(schedule.steps),
        "slots": np.array(schedule.slots, np.int32),
        "phase_count": len(schedule.phases),
        "columns": schedule.columns,
        "tables": schedule.tables,
        "root": flow.circuit.root.child,
        "root_column": schedule.root_column,
        "offset": offset,
    }


def scaling_fields(flow: Dataflow, gauged: Gauged, vanishing: float = 0) -> Fields:
    """If a parameter is flushed to zero, its products lose up to `vanishing` bits more."""
    if gauged.slack is None:
        return {}
    # On its way up, a value meets each edge at most once, but for loops, whose every round takes a
    # residue. A product and a sum can each be flushed there. A private emission's error goes
    # straight into its sum, so its own small bound does not magnify it.
    least = min(bits for node, bits in enumerate(gauged.slack) if node not in flow.private)
    return {
        "slack": np.array(gauged.slack),
        "most_slack": max(gauged.slack),
        "flushes": math.log2(2 * sum(map(len, flow.children)) + 2) - least + vanishing,
    }


def _labels(flow: Dataflow, node: int) -> list[int]:
    table = flow.circuit.nodes[node].table
    ends = () if table == UNSCORED else flow.circuit.tables[table].ends
    return [-1 if end.label is None else end.label for end in ends]


def side_labels(flow: Dataflow, node: int) -> list[int]:
    """Return the labels of the residues that a node scores on its left and right, or -1."""
    return ([-1] * (flow.circuit.nodes[node].kind == Kind.PEEK) + _labels(flow, node) + [-1, -1])[
        :2
    ]


def label_fields(flow: Dataflow, schedule: ParameterOrder) -> Fields:
    return {
        key: np.array([label for node in nodes for label in _labels(flow, node)], np.int32)
        for key, nodes in (("single_labels", schedule.singles), ("pair_labels", schedule.pairs))
    }


def circuit_fields(
    flow: Dataflow, schedule: Schedule, gauged: Gauged, semiring: Semiring
) -> Fields:
    """Return the parts of a `gramc_tracing` that describe the circuit."""
    circuit = flow.circuit
    nodes, edges, marks = [], [], list[int]()
    first_edge = 1
    for number, node in enumerate(circuit.nodes):
        places = (schedule.column_of, schedule.table_of, schedule.rows_of)
        where = [each.get(number, -1) for each in places]
        sides = side_labels(flow, number)
        nodes.append((node.kind, first_edge, schedule.phase_of.get(number, 0), *where, *sides))
        first_edge += len(node.edges)
    for child, before, after in [circuit.root, *(e for node in circuit.nodes for e in node.edges)]:
        start = len(marks)
        marks += before + after
        edges.append((child, start, start + len(before), len(marks)))
    return {
        "nodes": records([*nodes, (0, first_edge, 0, 0, 0, 0, 0, 0)]),
        "edges": records(edges),
        "weights": semiring.values(np.array([0.0, *chain.from_iterable(gauged.edges)])),
        "marks": np.array(marks, np.int32),
    }


class Struct:
    """A C struct that keeps alive the arrays that it points to."""

    def __init__(self, ffi: Any, name: str, fields: Fields, **pointers: Any) -> None:
        self.pointer = ffi.new(f"{name} *")
        self._owned: list[object] = [pointers, fields]
        for key, value in (fields | pointers).items():
            if isinstance(value, np.ndarray):
                array = value if value.flags.c_contiguous else np.ascontiguousarray(value)
                self.keep(array)
                value = ffi.cast("void *", array.ctypes.data)
            setattr(self.pointer, key, value)

    def keep(self, value: object) -> None:
        self._owned.append(value)


class Loaded(NamedTuple):
    """A task's driver, and a plan whose kernels are compiled and loaded."""

    driver: Any
    plan: Struct
