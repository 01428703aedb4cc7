"""How long each node's spans can be, short of a given share of its weight.

A node's weight by length has a generating function, and the circuit computes it as it would any
other sum. Its values at a few points give Chernoff's bounds on both tails.
"""

from collections.abc import Container

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.gauge import CONSTANT, Gauged, eliminate
from gramc.compiler.productions import EMPTY
from gramc.compiler.shapes import Kind

_TILTS = np.geomspace(0.002, 12, 56)  # in bits for each residue
_POINTS = np.exp2(np.concatenate([[0], _TILTS, -_TILTS]))
_CONSUMING = (Kind.LEFT, Kind.PAIR, Kind.ADVANCE)


class Lengths:
    """Emissions count as one, as they do on average over the background."""

    def __init__(self, flow: Dataflow, gauged: Gauged, without: Container[int] = ()) -> None:
        """Parts in `without` derive nothing."""
        nodes = flow.circuit.nodes
        values = np.zeros((len(nodes), len(_POINTS)))
        values[EMPTY] = 1
        with np.errstate(all="ignore"):
            for cycle in flow.cycles:
                if nodes[cycle[0]].kind == Kind.SPLIT:
                    left, right = flow.children[cycle[0]]
                    values[cycle[0]] = values[left] * values[right]
                elif cycle[0] != EMPTY and cycle[0] not in without:
                    _solve(flow, gauged, cycle, values)
            self.derives = values[:, 0] > 0
            self._logs = np.log2(values[:, 1:] / values[:, :1])

    def limits(self, share: float, longest: int) -> NDArray[np.int32]:
        """Return by node a shortest and a longest length, each with at most `share` beyond it."""
        usable = np.where(np.isfinite(self._logs), self._logs, np.inf) - np.log2(share)
        above, below = (np.min(half / _TILTS, axis=1) for half in np.hsplit(usable, 2))
        limits = np.stack([np.floor(-below), np.ceil(above)], axis=1).clip(0, longest)
        return np.where(self.derives[:, None], limits, [longest, 0]).astype(np.int32)


def _solve(flow: Dataflow, gauged: Gauged, cycle: list[int], values: Floats) -> None:
    rows: dict[int, dict[int, Floats]] = {
        node: {} for part in cycle for node in flow.circuit.parts[part]
    }
    for node, row in rows.items():
        step = _POINTS if flow.circuit.nodes[node].kind in _CONSUMING else 1.0
        for child, bits in zip(flow.children[node], gauged.edges[node], strict=True):
            key, term = child, np.asarray(2.0**bits * step)
            if child not in rows:
                key, term = CONSTANT, term * values[child]
            row[key] = row[key] + term if key in row else term
    for node, value in eliminate(rows, lambda x: 1 / np.maximum(1 - x, 0)).items():
        values[node] = value
