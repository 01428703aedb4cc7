"""Finding the shape of a group of a circuit's nodes."""

from collections.abc import Container
from typing import NamedTuple

from gramc.adp.graphs import components
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.productions import UNSCORED
from gramc.compiler.shapes import Kind, Operation, Shape


class Instance(NamedTuple):
    """A shape, and the circuit's nodes that are its inputs, operations and outputs."""

    shape: Shape
    inputs: list[int]
    nodes: list[int]
    outputs: list[int]


def instance(flow: Dataflow, group: list[int], wanted: Container[int]) -> Instance:
    """Describe a group of parts whose nodes in `wanted` must be stored."""
    circuit, children = flow.circuit, flow.children
    members = [node for part in group for node in circuit.parts[part]]
    inside = set(members)
    earlier = {node: [x for x in flow.same_span(node) if x in inside] for node in members}
    order = [node for (node,) in components(members, earlier.__getitem__)]
    inputs = list(dict.fromkeys([x for node in order for x in children[node] if x not in inside]))
    number = {node: place for place, node in enumerate(inputs + order)}

    def operation(node: int) -> Operation:
        kind, _, table = circuit.nodes[node]
        if kind == Kind.SPLIT:
            flags = [child in flow.nullable for child in children[node]]
        else:
            flags = flow.weighted_edges(node)
        operands = tuple([number[child] for child in children[node]])
        nonempty = kind == Kind.SUM and node in circuit.notes and circuit.notes[node].nonempty
        best = circuit.start == "best" and node == circuit.root.child
        return Operation(kind, operands, tuple(flags), table != UNSCORED, nonempty, best)

    outputs = [node for node in order if node in wanted]
    shape = Shape(len(inputs), tuple(map(operation, order)), tuple([number[x] for x in outputs]))
    return Instance(shape, inputs, order, outputs)
