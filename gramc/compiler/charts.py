"""The layout of any grammar with lookups: a whole table for each node (runtime/chart.h)."""

from functools import partial

import numpy as np

from gramc.adp import Terminal
from gramc.adp.graphs import components, reachable
from gramc.compiler.circuit import build_circuit
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.hints import Note
from gramc.compiler.lookups import Lookup, Lookups, Site
from gramc.compiler.parser_plan import ParserPlan, table
from gramc.compiler.productions import (
    EMPTY,
    UNSCORED,
    Emission,
    Production,
    Productions,
    trim,
)
from gramc.compiler.shapes import Kind
from gramc.compiler.splits import remove_splits

# What an emission scores: its one or two terminals, and their joint lookups.
_Table = tuple[tuple[Site, ...], tuple[Lookup, ...]]


def _productions(lookups: Lookups) -> tuple[Productions, list[_Table]]:
    """Cut rules so that terminals that are scored together are the ends of one production."""
    grammar = lookups.grammar
    numbers = {head: number for number, head in enumerate(grammar.rules, start=1)}
    of: list[list[Production]] = [[] for _ in range(len(numbers) + 1)]
    tables: dict[_Table, int] = {}

    def helper(rule: int, first: int, end: int) -> int:
        if first == end:
            return EMPTY
        if end - first == 1 and not isinstance(only := grammar.symbols[rule][first], Terminal):
            return numbers[only]
        of.append([cut(rule, first, end)])
        return len(of) - 1

    def emitting(left: bool, right: bool, *ends: Site) -> Emission:
        key = tuple([Site(x.label, x.own) for x in ends]), ends[0].joint
        return Emission(left, right, tables.setdefault(key, len(tables)))

    def cut(rule: int, first: int, end: int) -> Production:
        """Return the production of a rule's leaves from `first` up to `end`."""
        sites, part = lookups.sites[rule], partial(helper, rule)
        left, right = sites.get(first), sites.get(end - 1)
        if left and right and left.partner == end - 1:
            return Production((part(first + 1, end - 1),), emitting(True, True, left, right))
        if left and left.partner is None:
            return Production((part(first + 1, end),), emitting(True, False, left))
        if right and all(site.partner != end - 1 for site in sites.values()):
            return Production((part(first, end - 1),), emitting(False, True, right))
        if end - first <= 1:
            return Production((part(first, end),))
        middle = (left.partner if left and left.partner else first) + 1
        return Production((part(first, middle), part(middle, end)))

    for rule, symbols in enumerate(grammar.symbols):
        production = cut(rule, 0, len(symbols))._replace(before=(rule,))
        of[numbers[grammar.numbered[rule].head]].append(production)
    return Productions(numbers[grammar.axiom], of, [], [Note()] * len(of)), list(tables)


def chart_plan(lookups: Lookups) -> ParserPlan:
    productions, tables = _productions(lookups)
    circuit = build_circuit(trim(remove_splits(trim(productions))), None)
    flow = Dataflow(circuit)
    used = reachable([circuit.root.child], flow.children.__getitem__)
    order = [node for (node,) in components(used, flow.same_span)]
    place = {node: k for k, node in enumerate(order)}

    readers: dict[int, list[tuple[int, int, int]]] = {node: [] for node in order}
    for node in order:
        if circuit.nodes[node].kind == Kind.SPLIT:
            left, right = flow.children[node]
            readers[left].append((place[node], place[right], 0))
            readers[right].append((place[node], place[left], 1))

    sites: dict[Site, int] = {}
    nodes, edges, joint, read = [], [circuit.root], list[Lookup](), list[tuple[int, int, int]]()
    for node in order:
        kind, own, number = circuit.nodes[node]
        ends, together = ((), ()) if number == UNSCORED else tables[number]
        sides = [-1] * (kind == Kind.PEEK) + [sites.setdefault(x, len(sites)) for x in ends]
        nullable = node in flow.nullable
        nodes.append((kind, nullable, *[*sides, -1, -1][:2], len(edges), len(joint), len(read)))
        edges += own
        joint += together
        read += readers[node]
    nodes.append((0, False, -1, -1, len(edges), len(joint), len(read)))

    marks: list[tuple[int, int]] = []
    described = []
    for slot, (child, before, after) in enumerate(edges):
        start = len(marks)
        marks += [(slot, rule) for rule in before + after]
        described.append((place[child], start, start + len(before), len(marks)))
    firsts = np.cumsum([len(joint), *[len(site.own) for site in sites]]).tolist()
    fields = {
        "nodes": table(nodes, 7),
        "edges": table(described, 4),
        "marks": np.array([rule for _, rule in marks], np.int32),
        "readers": table(read, 3),
        "sites": table(list(zip([*(x.label for x in sites), -1], firsts, strict=True)), 2),
        "lookups": table(joint + [lookup for site in sites for lookup in site.own], 2),
        "node_count": len(order),
        "site_count": len(sites),
        "labels": len(lookups.scoring.label_names),
    }
    work = len(edges), len(edges) / 4, len(read) / 64
    return ParserPlan("chart", {}, fields, np.zeros(len(edges)), table(marks, 2), work)
