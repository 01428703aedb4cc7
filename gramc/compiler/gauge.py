"""The gauge: a constant for each node, in bits, that its stored values leave out.

Choosing it well does two things. It makes one weight of most sums, and all other edges, equal to
one, which saves their multiplications. And it divides each value by about the most that it can be
on any query, so that sums of odds cannot overflow: see runtime/scaling.h.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gramc.adp import WeightedGrammar
from gramc.alphabet import Floats
from gramc.compiler.circuit import Edge
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.productions import EMPTY, UNSCORED, Table
from gramc.compiler.shapes import Kind

Weight = TypeVar("Weight", float, Floats)
CONSTANT = -1


@dataclass(frozen=True)
class Gauged:
    """A circuit's parameters, in bits, for values that leave out the gauge."""

    edges: list[list[float]]  # by node and place; an emission's belongs in its table
    tables: dict[int, Floats]  # by axes: the emission tables, stacked
    table_row: list[int]  # each table's place in its stack
    offset: float  # to add to the root's value
    # How far above one each node's value can be, if the splits that read tables stay below one.
    # None if a loop can grow without bound.
    slack: list[float] | None


def gauge(flow: Dataflow, weighted: WeightedGrammar, bounded: bool = True) -> Gauged:
    """Unless `bounded`, the gauge only saves multiplications, and values stay near true odds."""
    circuit = flow.circuit
    rule_bits = weighted.weights.tolist()

    def bits(edge: Edge) -> float:
        return sum([rule_bits[rule] for rule in edge.before + edge.after])

    weights = [[bits(edge) for edge in node.edges] for node in circuit.nodes]
    stacks, rows, peaks = _stack_tables(circuit.tables, weighted)
    bounds: list[float] | None = [0.0] * len(weights)
    gauges = (
        _choose(flow, weights, peaks, bounds) if bounded and not flow.recursive_splits else None
    )
    if gauges is None:
        bounds = None
        gauges = _choose(flow, weights, peaks, None)
    assert gauges is not None

    edges = [
        [bits + gauges[child] - own for child, bits in zip(children, row, strict=True)]
        for own, children, row in zip(gauges, flow.children, weights, strict=True)
    ]
    slack = bounds and [bound - own for bound, own in zip(bounds, gauges, strict=True)]
    return Gauged(edges, stacks, rows, bits(circuit.root) + gauges[circuit.root.child], slack)


def no_gauge(flow: Dataflow) -> Gauged:
    """Return parameters that are all one, for a circuit with no emission tables."""
    tables = {axes: np.zeros((0,) * (axes + 1)) for axes in (1, 2)}
    return Gauged([[0.0] * len(each) for each in flow.children], tables, [], 0.0, None)


def _stack_tables(
    tables: list[Table], weighted: WeightedGrammar
) -> tuple[dict[int, Floats], list[int], list[float]]:
    """Extend the tables to all codes. Return them stacked, with each one's row and best score."""
    alphabet = weighted.alphabet
    stacks, rows, peaks = {}, [0] * len(tables), [0.0] * len(tables)
    for axes in (1, 2):
        numbers = [k for k, table in enumerate(tables) if len(table.ends) == axes]
        plain = np.zeros((len(alphabet.residues),) * axes)
        own = [plain if (r := tables[k].rule) is None else weighted.emissions[r] for k in numbers]
        stack = stacks[axes] = alphabet.extend(np.array(own).reshape(-1, *plain.shape), axes)
        for row, number in enumerate(numbers):
            rows[number] = row
            for axis, (letters, _) in enumerate(tables[number].ends):
                if letters is not None:
                    refused = [letter not in letters for letter in alphabet.letters]
                    np.moveaxis(stack[row], axis, 0)[refused] = -np.inf
        best = stack.max(axis=tuple(range(1, axes + 1)))
        for number, peak in zip(
            numbers, np.where(np.isfinite(best), best, 0).tolist(), strict=True
        ):
            peaks[number] = peak
    return stacks, rows, peaks


def _choose(
    flow: Dataflow, weights: list[list[float]], peaks: list[float], bounds: list[float] | None
) -> list[float] | None:
    """Return each node's gauge, and fill in `bounds` if given. Return None if they diverge."""
    nodes, children, private = flow.circuit.nodes, flow.children, flow.private
    gauges: dict[int, float] = {EMPTY: 0.0}
    for cycle in flow.cycles:
        members = [node for part in cycle for node in flow.circuit.parts[part] if node != EMPTY]
        is_split = nodes[cycle[0]].kind == Kind.SPLIT
        if bounds and not is_split and not _bound(flow, members, weights, peaks, bounds):
            return None
        for node in members:  # This list grows by the nodes that must wait for others.
            kind, _, table = nodes[node]
            if node in private:
                continue
            if table != UNSCORED or (kind == Kind.SUM and node not in flow.leading):
                gauges[node] = bounds[node] if bounds else 0.0
                for child, bits in zip(children[node], weights[node], strict=True):
                    if child in private:
                        gauges[child] = gauges[node] - bits
                continue
            places = [flow.leading[node]] if kind == Kind.SUM else range(len(children[node]))
            if all(children[node][k] in gauges for k in places):
                gauges[node] = sum([gauges[children[node][k]] + weights[node][k] for k in places])
            else:
                members.append(node)
        if bounds and is_split:
            bounds[cycle[0]] = gauges[cycle[0]]
    return [gauges.get(node, 0.0) for node in range(len(nodes))]


def _bound(
    flow: Dataflow,
    members: list[int],
    weights: list[list[float]],
    peaks: list[float],
    bounds: list[float],
) -> bool:
    """Bound a cycle's nodes by their total over all lengths, with the best emission everywhere.

    That is a small linear system. Return whether it has a finite solution.
    """
    inside = set(members)
    outside = [bounds[x] for node in members for x in flow.children[node] if x not in inside]
    unit = max(outside, default=0.0)
    rows: dict[int, dict[int, float]] = {}
    try:
        for node in members:
            table = flow.circuit.nodes[node].table
            peak = 0.0 if table == UNSCORED else peaks[table]
            row = rows[node] = {CONSTANT: 1e-300}
            for child, bits in zip(flow.children[node], weights[node], strict=True):
                if child in inside:
                    row[child] = row.get(child, 0.0) + 2.0 ** (bits + peak)
                else:
                    row[CONSTANT] += 2.0 ** (bits + peak + bounds[child] - unit)
    except OverflowError:
        return False
    solution = eliminate(rows, lambda x: 1 / (1 - x) if 1 - x >= 1e-6 else math.inf)
    for node, value in solution.items():
        bounds[node] = unit + math.log2(value)
    return all(math.isfinite(bounds[node]) for node in members)


def eliminate(
    rows: dict[int, dict[int, Weight]], repeated: Callable[[Weight], Weight]
) -> dict[int, Weight]:
    """Solve for unknowns that are each a weighted sum of unknowns and of `CONSTANT`, which is one.

    `repeated` gives the weight of going round a loop any number of times.
    """
    for node, row in rows.items():
        if node in row:
            factor = repeated(row.pop(node))
            for key in row:
                row[key] = row[key] * factor
        for other in rows.values():
            if node in other:
                share = other.pop(node)
                for key, value in row.items():
                    other[key] = other[key] + share * value if key in other else share * value
    return {node: row[CONSTANT] for node, row in rows.items() if row}


def run_bits(flow: Dataflow, gauged: Gauged, part: int) -> tuple[float, float]:
    """Return the bits of a run's empty span, and those of each residue."""
    if part == EMPTY:
        return 0.0, -math.inf
    bits = dict(zip(flow.children[part], gauged.edges[part], strict=True))
    first = bits.pop(EMPTY)
    ((residue, each),) = bits.items()
    return first, each + gauged.edges[residue][0]
