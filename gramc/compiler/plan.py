"""A scheduled circuit with its parameters, as the arrays of runtime/plan.h."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Alphabet, Floats
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.gauge import Gauged
from gramc.compiler.productions import UNSCORED
from gramc.compiler.schedule import ParameterOrder, Schedule
from gramc.compiler.semirings import Semiring
from gramc.compiler.shapes import Kind
from gramc.compiler.stored import Parameters
from gramc.compiler.structs import Fields

_COMMON = 4  # as in runtime/scores.h


def code_count(alphabet: Alphabet) -> int:
    """Return the width of emission tables: the alphabet's codes, in whole vectors."""
    return -(-len(alphabet.letters) // 16) * 16


def records(rows: Sequence[Sequence[int]]) -> NDArray[np.int32]:
    return np.fromiter(chain.from_iterable(rows), np.int32).reshape(len(rows), -1)


def parameters_of(
    flow: Dataflow, schedule: ParameterOrder, gauged: Gauged, codes: int
) -> Parameters:
    def tables(nodes: list[int], axes: int) -> Floats:
        rows = [gauged.table_row[flow.circuit.nodes[node].table] for node in nodes]
        shifts = np.array([gauged.edges[node][0] for node in nodes]).reshape(-1, *[1] * axes)
        stack = gauged.tables[axes][rows] + shifts
        padding = [(0, 0)] + [(0, codes - stack.shape[1])] * axes
        return np.pad(stack, padding, constant_values=-np.inf)

    by_right = tables(schedule.pairs, 2).transpose(0, 2, 1)
    common = by_right[:, :_COMMON, :_COMMON].reshape(-1, _COMMON**2)
    arrays = (
        np.array([gauged.edges[node][place] for node, place in schedule.weights]),
        tables(schedule.singles, 1),
        np.hstack([common, by_right.reshape(-1, codes**2)]),
    )
    bits = np.concatenate([x.ravel() for x in arrays])
    least, most = bits[bits > -np.inf].min(initial=0), bits.max(initial=0)
    return Parameters(*arrays, float(least), float(most))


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
