"""Weighted counts of a prototype's rules in a seed, from the one parse that each row has.

A parse passes the *sites* 1 to m + 1 of a consensus with m columns. At site i it inserts the
residues of the gap before column i, and then applies the function that column i calls for.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from gramc.adp import Call, Grammar, Nonterminal
from gramc.adp.analysis import uses
from gramc.alphabet import RNA, SKIPPED, Bytes, Floats, Integers
from gramc.errors import GrammarError
from gramc.family import consensus
from gramc.family.seed import Seed
from gramc.family.signature import SORTS
from gramc.formats.family import Semantics

# Ordered so that a site's event is its kind's offset, plus 1 and 2 for its matched columns.
_EVENTS = ("nil", "del", "mat", "bg", "Lr", "lR", "PK")
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Counts:
    """`rules[site - 1, r]` counts the prototype's rule r; `emissions[r][site - 1]` its residues.

    Insertions emit the background, so they have no emission counts.
    """

    rules: Floats
    emissions: dict[int, Floats]

    @classmethod
    def zero(cls, prototype: Grammar, columns: int) -> "Counts":
        emissions = {
            number: np.zeros((columns + 1, *[len(RNA.residues)] * axes))
            for number, (_, body) in enumerate(prototype.numbered)
            if isinstance(body, Call) and body.function != "ins"
            if (axes := SORTS[body.function].count("a"))
        }
        return cls(np.zeros((columns + 1, len(prototype.numbered))), emissions)


def count_rules(prototype: Grammar, semantics: Semantics, seed: Seed) -> Counts:
    counts = Counts.zero(prototype, len(seed.columns))
    partners = consensus.partners(seed.structure)
    rows = max(1, _CELLS_AT_ONCE // seed.codes.shape[1])
    for first in range(0, len(seed.codes), rows):
        codes, weights = seed.codes[first : first + rows].T, seed.weights[first : first + rows]
        inserted = _insertions(codes, seed.columns, semantics)
        _add_rows(counts, prototype, partners, codes[seed.columns], inserted, weights)
    return counts


def _insertions(codes: Bytes, columns: Integers, semantics: Semantics) -> Integers:
    """Return how many residues each row inserts at each site. `codes` is [column, row]."""
    present = codes != SKIPPED
    matched = present[columns]
    present[columns] = False
    running = np.cumsum(present, axis=0, dtype=np.int32)
    before, total = running[columns], running[-1:]
    if semantics == "trace":
        # Insertions precede adjacent deletions: a deleted column has before it all the insertions
        # that the next matched column has.
        before = np.minimum.accumulate(np.where(matched, before, total)[::-1], axis=0)[::-1]
    return np.diff(before, axis=0, prepend=0, append=total).astype(np.int64)


def _add_rows(
    counts: Counts,
    prototype: Grammar,
    partners: list[int | None],
    left: Bytes,
    inserted: Integers,
    weights: Floats,
) -> None:
    right = left[[i if j is None else j for i, j in enumerate(partners)]]
    offsets = np.array([[1 if j is None else 3 * (i < j)] for i, j in enumerate(partners)])
    events = offsets + (offsets > 0) * (left != SKIPPED) + 2 * (offsets == 3) * (right != SKIPPED)
    events = np.vstack([events, np.zeros_like(events[:1])])

    lengths = np.flatnonzero(np.bincount(inserted.ravel()))
    moves = _Moves(prototype, lengths.tolist())
    # A move is numbered by its nonterminal, insertion length and event. The last two are known.
    taken = np.searchsorted(lengths, inserted) * len(_EVENTS) + events
    taken[0] += moves.first[prototype.axiom]
    for i, j in enumerate(partners):
        if j is None or i < j:
            taken[i + 1] += moves.onward[0][taken[i]]
            if j is not None:
                taken[j + 1] += moves.onward[1][taken[i]]
    last = moves.last[taken]
    if (last < 0).any():
        raise GrammarError("the prototype must give each row of the seed exactly one parse")

    sites = np.broadcast_to(np.arange(len(taken))[:, None], taken.shape)
    weight = np.broadcast_to(weights, taken.shape)

    def tally(where: Integers, amounts: Floats, size: int) -> Floats:
        totals = np.bincount(where.ravel(), amounts.ravel(), len(taken) * size)
        return np.asarray(totals, dtype=float).reshape(len(taken), size)

    counts.rules[:] += tally(sites * len(moves.last) + taken, weight, len(moves.last)) @ moves.usage
    letters = len(RNA.letters)
    for number, table in counts.emissions.items():
        site, row = np.nonzero(last == number)
        body = prototype.numbered[number].body
        assert isinstance(body, Call)
        where = site
        shares: Floats = np.ones((1, 1))
        for side in {"PK": (left, right), "lR": (right,)}.get(body.function, (left,)):
            where, shares = (
                where * letters + side[site, row],
                np.asarray(np.kron(shares, RNA.shares)),
            )
        table += (tally(where, weights[row], len(shares)) @ shares).reshape(table.shape)


class _Moves:
    """What a prototype does at a site, for each nonterminal, insertion length and event.

    `usage` counts each move's rules and `last` is its final rule, or -1 unless it has exactly one
    path. `onward[k]` is the first move of that rule's k-th nonterminal.
    """

    def __init__(self, prototype: Grammar, lengths: list[int]) -> None:
        stride = len(lengths) * len(_EVENTS)
        self.first = {head: k * stride for k, head in enumerate(prototype.rules)}
        self.usage = np.zeros((len(self.first) * stride, len(prototype.numbered)))
        self.last = np.full(len(self.usage), -1)
        self.onward = np.zeros((2, len(self.usage)), np.int64)
        for head, (k, length) in product(prototype.rules, enumerate(lengths)):
            paths = _paths(prototype, head, length)
            for offset, event in enumerate(_EVENTS):
                if len(paths.get(event, ())) != 1:
                    continue
                move, (path,) = self.first[head] + k * len(_EVENTS) + offset, paths[event]
                self.usage[move] = np.bincount(path, minlength=len(prototype.numbered))
                self.last[move] = path[-1]
                for place, following in enumerate(uses(prototype.symbols[path[-1]])):
                    self.onward[place, move] = self.first[following]


def _paths(prototype: Grammar, head: Nonterminal, length: int) -> dict[str, list[list[int]]]:
    """Return the ways to insert `length` residues and then leave the site, by function."""
    found: dict[str, list[list[int]]] = {}
    path: list[int] = []
    pending = [(number, length, 0) for number in prototype.numbers[head]]
    while pending:
        number, remaining, depth = pending.pop()
        path[depth:] = [number]
        body = prototype.numbered[number].body
        if isinstance(body, Call) and body.function != "ins":
            if not remaining:
                found.setdefault(body.function, []).append(path.copy())
        elif (remaining := remaining - isinstance(body, Call)) >= 0:
            (following,) = uses(prototype.symbols[number])
            pending += [(each, remaining, depth + 1) for each in prototype.numbers[following]]
    return found
