"""Weighted counts of a prototype's rules in a seed, from the one parse that each row has.

A parse passes the *sites* 0 to m of a consensus with m columns. At a site it makes one *move*: it
inserts the residues of that gap, and then applies the function that the next column calls for.
"""

from itertools import product

import numpy as np

from gramc.adp import Call, Grammar, Nonterminal
from gramc.adp.analysis import uses
from gramc.alphabet import SKIPPED, Floats, Integers
from gramc.errors import GrammarError
from gramc.family import consensus
from gramc.family.seed import Rows
from gramc.family.tally import totals
from gramc.formats.family import Semantics

# Ordered so that a site's event is its kind's offset, plus 1 and 2 for its matched columns.
_EVENTS = ("nil", "del", "mat", "bg", "Lr", "lR", "PK")


def count_rules(prototype: Grammar, semantics: Semantics, structure: str, rows: Rows) -> Floats:
    """Return counts by [site, rule of the prototype]."""
    partners = [*consensus.partners(structure), -1]
    opposite = [i if j is None or j < i else j for i, j in enumerate(partners)]
    matched, seen = (
        np.pad(each, ((0, 1), (0, 0)), constant_values=True)
        for each in (rows.residues != SKIPPED, rows.seen)
    )
    offsets = np.array([[1 if j is None else 3 * (i < j)] for i, j in enumerate(partners)])
    events = offsets + (offsets > 0) * matched + 2 * (offsets == 3) * matched[opposite]
    inserted = rows.inserted
    if semantics == "trace":
        # Insertions precede adjacent deletions: a deleted column has before it all the insertions
        # that the next matched column has.
        running = np.cumsum(inserted, axis=0)
        before = np.minimum.accumulate(np.where(matched, running, running[-1])[::-1], axis=0)
        inserted = np.diff(before[::-1], axis=0, prepend=0)
    lengths = np.flatnonzero(np.bincount(inserted.ravel()))
    moves = _Moves(prototype, lengths.tolist())
    taken = moves.taken(partners, np.searchsorted(lengths, inserted) * len(_EVENTS) + events)
    if (taken < 0).any():
        raise GrammarError(
            f"the prototype must give each {semantics} exactly one parse, and a row of the seed "
            f"has {'several' if (taken == _MANY).any() else 'none'}"
        )
    weights = rows.weights * (rows.gaps_seen & seen[opposite])
    return np.asarray(totals(taken, weights, len(moves.usage)) @ moves.usage)


_NONE, _MANY = -1, -2


class _Moves:
    """`options[nonterminal, case, :]` are the moves for a *case*: an insertion length and event.

    `usage` counts each move's rules, and `onward[k]` is the k-th nonterminal of its last one.
    """

    def __init__(self, prototype: Grammar, lengths: list[int]) -> None:
        heads = {head: number for number, head in enumerate(prototype.rules)}
        self.axiom = heads[prototype.axiom]
        found = [
            (heads[head], k * len(_EVENTS) + _EVENTS.index(event), rank, path)
            for head, (k, length) in product(heads, enumerate(lengths))
            for event, paths in _paths(prototype, head, length).items()
            for rank, path in enumerate(paths)
        ]
        most = 1 + max((rank for _, _, rank, _ in found), default=0)
        self.options = np.full((len(heads), len(lengths) * len(_EVENTS), most), _NONE, np.int32)
        self.usage = np.zeros((len(found), len(prototype.numbered)))
        self.onward = np.zeros((2, len(found) + 2), np.int32)
        for move, (head, case, rank, path) in enumerate(found):
            self.options[head, case, rank] = move
            self.usage[move] = np.bincount(path, minlength=len(prototype.numbered))
            for place, following in enumerate(uses(prototype.symbols[path[-1]])):
                self.onward[place, move] = heads[following]

    def taken(self, partners: list[int | None], cases: Integers) -> Integers:
        """Return the moves by [site, row]. A row with no parse, or several, has a negative one."""
        rows = np.arange(cases.shape[1])
        following = [
            (i + 1,) if j is None else (i + 1, j + 1) * (i < j) for i, j in enumerate(partners)
        ]
        chosen = self.options[:, cases].transpose(1, 0, 3, 2)  # [site, nonterminal, option, row]
        # Where a case has several moves, what follows decides among them.
        for site in reversed(range(len(cases) * (chosen.shape[2] > 1))):
            own = chosen[site]
            for place, later in enumerate(following[site]):
                own[chosen[later, :, 0][self.onward[place][own], rows] == _NONE] = _NONE
            own[:, 0] = np.where((own != _NONE).sum(axis=1) > 1, _MANY, own.max(axis=1))
        heads, taken = np.full(cases.shape, self.axiom), np.empty(cases.shape, np.int64)
        for site, sites in enumerate(following):
            taken[site] = chosen[site, heads[site], 0, rows]
            for place, later in enumerate(sites):
                heads[later] = self.onward[place, taken[site]]
        return taken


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
                if len(found[body.function]) > len(prototype.numbered):
                    raise GrammarError(f"{head} derives one insertion in many ways")
        elif (remaining := remaining - isinstance(body, Call)) >= 0:
            (following,) = uses(prototype.symbols[number])
            pending += [(each, remaining, depth + 1) for each in prototype.numbers[following]]
    return found
