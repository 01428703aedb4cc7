"""The layout of right-linear grammars: one row of values for each position (runtime/linear.h)."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gramc.adp import Nonterminal, Terminal
from gramc.adp.analysis import useful_rules
from gramc.adp.graphs import components, reachable
from gramc.compiler.lookups import Lookups, Site
from gramc.compiler.parser_plan import ParserPlan, table
from gramc.errors import LimitError

_PADDING = 8  # the most lanes that a vector of doubles has
_END = 0  # the node that is one at the end of the query
_DENSE_SIDE = 4  # Fewer states are as quick in scalar registers.
_MIXED_SIDE = 7  # The same, if the rest of a row is scalar.
_UNROLLED = 300  # More operations take the C compiler too long.
_MOST_NODES = 100_000  # A row is on the stack.


class _Edge(NamedTuple):
    head: int
    child: int
    rule: int


class _Emitter(NamedTuple):
    site: Site
    child: int


def is_linear(lookups: Lookups) -> bool:
    symbols = lookups.grammar.symbols
    return all(
        all(isinstance(x, Terminal) for x in symbols[rule][:-1])
        and not any(site.joint for site in lookups.sites[rule].values())
        for rule in useful_rules(lookups.grammar)
    )


def linear_plan(lookups: Lookups) -> ParserPlan:
    """A node is a nonterminal's sum, or an *emitter*: a terminal, and all that follows it.

    Rules share their emitters, so an HMM has one for each state, and a matrix of edges to them.
    """
    grammar = lookups.grammar
    numbers: dict[Nonterminal | _Emitter | None, int] = {None: _END, grammar.axiom: 1}
    edges = []
    for rule in useful_rules(grammar):
        symbols = grammar.symbols[rule]
        last = symbols[-1] if symbols and isinstance(symbols[-1], Nonterminal) else None
        child = numbers.setdefault(last, len(numbers))
        for site in reversed(lookups.sites[rule].values()):
            child = numbers.setdefault(_Emitter(site, child), len(numbers))
        edges.append(
            _Edge(numbers.setdefault(grammar.numbered[rule].head, len(numbers)), child, rule)
        )
    if len(numbers) > _MOST_NODES:
        raise LimitError(f"a right-linear grammar may have up to {_MOST_NODES:,} states")
    # Each comes before its child, whose value from the next position it overwrites.
    emitters = {k: x for x, k in reversed(numbers.items()) if isinstance(x, _Emitter)}

    below: list[list[int]] = [[] for _ in numbers]
    for head, child, _ in edges:
        below[head].append(child)
    level = [0] * len(numbers)
    for (node,) in components(range(len(numbers)), below.__getitem__):
        level[node] = max([level[child] + 1 for child in below[node]], default=0)
    recurring = set(reachable([x.child for x in emitters.values()], below.__getitem__))
    ordered = sorted(edges, key=lambda edge: (level[edge.head], level[edge.child]))
    closing = [x for x in ordered if x.child == _END]
    opening = [x for x in ordered if x.child != _END and x.head not in recurring]
    inner = [x for x in ordered if x.child != _END and x.head in recurring]
    block = _dense_block(inner, level)
    in_block, height = set(block), level[block[0].head] if block else 0
    lower = [x for x in inner if level[x.head] < height]
    upper = [x for x in inner if level[x.head] >= height and x not in in_block]

    outputs = list(dict.fromkeys(x.head for x in block))
    inputs = sorted({x.child for x in block}, key=lambda node: (node in emitters, node))
    square = not (lower or upper) and _lines_up(inputs, outputs, emitters)
    if square:
        outputs = [emitters[node].child for node in inputs]
    elif min(len(inputs), len(outputs)) < _MIXED_SIDE:
        block, lower, upper, inputs, outputs = [], [], inner, [], []
    others = sorted(set(range(len(numbers))) - {*outputs, *inputs})
    sums = outputs + [node for node in others if node not in emitters]
    first_input = _padded(len(sums)) if block else len(sums)
    rest = inputs + [node for node in others if node in emitters]
    place = {x: k for k, x in enumerate(sums)} | {x: k for k, x in enumerate(rest, first_input)}
    width = first_input + len(rest)

    # Weights lie as the edges of each node in turn, then as the block, then as its transpose.
    edges.sort(key=lambda edge: place[edge.head])
    slot = {edge: k for k, edge in enumerate(edges)}
    matrix = _padded(len(edges))
    transposed = matrix + len(inputs) * _padded(len(outputs))
    marks = [(k, edge.rule) for edge, k in slot.items()]
    for head, child, rule in block:
        row, column = place[child] - first_input, place[head]
        marks.append((matrix + row * _padded(len(outputs)) + column, rule))
        marks.append((transposed + column * _padded(len(inputs)) + row, rule))
    base_bits = np.full(transposed + len(outputs) * _padded(len(inputs)), -np.inf)
    base_bits[[k for k, _ in marks]] = 0

    sparse = closing + lower + upper + opening
    cuts = np.cumsum([len(closing), len(lower), len(upper), len(opening)]).tolist()
    own = [lookup for each in emitters.values() for lookup in each.site.own]
    ends = np.cumsum([len(each.site.own) for each in emitters.values()]).tolist()
    last_user = {each.child: node for node, each in emitters.items()}
    emitting = [
        (place[node], place[child], site.label, end - len(site.own), end, last_user[child] == node)
        for (node, (site, child)), end in zip(emitters.items(), ends, strict=True)
    ]
    onward = np.full((width, 2), -1, np.int32)
    for node, child, label, *_ in emitting:
        onward[node] = child, label
    labels = len(lookups.scoring.label_names)
    constants = {
        "WIDTH": _padded(width) if block else width,
        "SUMS": width - len(emitters),
        "ROOT": place[1],
        "END": place[_END],
        "EMITTERS": len(emitters),
        "TRACKS": len(lookups.tracks),
        "LABELS": labels,
        **dict(zip(("LOWER", "UPPER", "OPENING", "EDGES"), cuts, strict=True)),
        "SQUARE": int(square),
        "OUTPUTS": len(outputs),
        "INPUTS": len(inputs),
        "FIRST_INPUT": first_input,
        "MATRIX": matrix,
        "TRANSPOSED": transposed,
    }
    shape = {
        "constants": constants,
        "unrolled": len(lower) + len(upper) + len(emitters) + len(own) + labels // 2 <= _UNROLLED,
        "edges": [(place[x.head], place[x.child], slot[x]) for x in sparse],
        "emitters": [tuple(map(int, each)) for each in emitting],
        "lookups": list(map(tuple, own)),
    }
    heads = [place[edge.head] for edge in edges]
    fields = {
        "first_edges": np.searchsorted(heads, np.arange(width + 1)).astype(np.int32),
        "choices": table([(place[x.child], x.rule) for x in edges], 2),
        "onward": onward,
    }
    work = len(sparse) + len(emitters) + len(block) // _PADDING
    return ParserPlan("linear", shape, fields, base_bits, table(marks, 2), (work, 0, 0))


def _padded(count: int) -> int:
    return -(-count // _PADDING) * _PADDING


def _lines_up(inputs: list[int], outputs: list[int], emitters: dict[int, _Emitter]) -> bool:
    """Tell whether the inputs are the emitters, one for each output, with consecutive columns."""
    if not inputs or inputs != sorted(emitters):
        return False
    first = emitters[inputs[0]].site.own
    return sorted(x.child for x in emitters.values()) == sorted(outputs) and all(
        emitters[node].site.own == tuple([(track, column + k) for track, column in first])
        for k, node in enumerate(inputs)
    )


def _dense_block(edges: list[_Edge], level: list[int]) -> list[_Edge]:
    """Return the most edges of one level that are better taken as a matrix, if any."""
    levels: dict[int, dict[tuple[int, int], _Edge]] = {}
    degrees = Counter(edge.head for edge in edges)
    for edge in edges:
        if degrees[edge.head] > 2:
            levels.setdefault(level[edge.head], {}).setdefault(edge[:2], edge)

    def is_dense(cells: dict[tuple[int, int], _Edge]) -> bool:
        sides = [len(set(side)) for side in zip(*cells, strict=True)]
        return min(sides) >= _DENSE_SIDE and _padded(sides[0]) * _padded(sides[1]) <= 6 * len(cells)

    return list(max(filter(is_dense, levels.values()), key=len, default={}).values())
