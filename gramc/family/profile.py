"""The profile HMM nearest to a model, as a linear grammar. Its posteriors give the bands.

Its transitions are the model's expected counts of neighbouring alignment columns, and its
emissions the model's marginals. It grows to the right, so that one row of spans holds a state.
"""

from dataclasses import replace

import numpy as np

from gramc.adp import Nonterminal, WeightedGrammar
from gramc.alphabet import Floats
from gramc.compiler.hints import Hints, Note
from gramc.family.configure import Configured
from gramc.family.rules import NIL, START, Base, Event, Option, Rules
from gramc.family.signature import CONSUMING
from gramc.formats.hits import INSERTED, KINDS, LOCAL_END, MATCHED, label

_STATES = M, I, D = "MID"  # noqa: E741
_Mix = tuple[float, float, float]  # over those states
_NONE: _Mix = (0.0, 0.0, 0.0)
_ONLY: dict[str, _Mix] = {M: (1.0, 0.0, 0.0), I: (0.0, 1.0, 0.0), D: (0.0, 0.0, 1.0)}
# How much less likely a fragment is to start or end in an insertion than in a match.
_INSERTED_END = 0.02


def _state(event: Event) -> str:
    return I if event.letter == I else M if event.letter in CONSUMING else D


def _mixed(one: _Mix, share: float, other: _Mix) -> _Mix:
    return one[0] + share * other[0], one[1] + share * other[1], one[2] + share * other[2]


class _Edges:
    """For each nonterminal, the chance that it is empty, and that each state is first or last."""

    def __init__(self, base: Base) -> None:
        self.empty: dict[Nonterminal, float] = {}
        self.first: dict[Nonterminal, _Mix] = {}
        self.last: dict[Nonterminal, _Mix] = {}
        for head in base.order:
            rules = [
                (base.spelling[number], option.probability)
                for number, option in zip(
                    base.grammar.numbers[head], base.options[head], strict=True
                )
            ]
            self.empty[head] = 0.0
            self.empty[head] = sum([chance * self._all_empty(spelt) for spelt, chance in rules])
            for table, direction in (self.first, 1), (self.last, -1):
                table[head] = found = _NONE
                for spelt, chance in rules:
                    for item in spelt[::direction]:
                        if isinstance(item, Event):
                            found = _mixed(found, chance, _ONLY[_state(item)])
                            break
                        found = _mixed(found, chance, table[item])
                        chance *= self.empty[item]
                # What a loop leaves open has the same proportions as the rest.
                table[head] = _mixed(_NONE, (1 - self.empty[head]) / (sum(found) or 1), found)

    def _all_empty(self, spelt: list[Event | Nonterminal]) -> float:
        chance = 1.0
        for item in spelt:
            chance *= 0.0 if isinstance(item, Event) else self.empty[item]
        return chance


def transitions(base: Base) -> Floats:
    """Return probabilities by [gap, state before, state after]. The two ends count as matches."""
    edges, columns = _Edges(base), base.columns
    gaps: list[int] = []
    befores: list[_Mix] = []
    afters: list[_Mix] = []

    def meet(spelt: list[Event | Nonterminal], count: float) -> None:
        before = _NONE
        for item in spelt:
            if isinstance(item, Event):
                gap, first, last, empty = item.left, *[_ONLY[_state(item)]] * 2, 0.0
            else:
                gap, first, last = base.spans[item][0], edges.first[item], edges.last[item]
                empty = edges.empty[item]
            if before is not _NONE:
                gaps.append(gap)
                befores.append(before)
                afters.append(first)
            before = _mixed(_mixed(_NONE, count, last), empty, before)

    meet([Event(M, 0, 0), base.grammar.axiom, Event(M, columns, columns)], 1.0)
    for head in base.order:
        for number, option in zip(base.grammar.numbers[head], base.options[head], strict=True):
            meet(base.spelling[number], base.visits[head] * option.probability)
    counts = np.zeros((columns + 1, 3, 3))
    np.add.at(counts, gaps, np.einsum("ka,kb->kab", befores, afters))
    return np.asarray(counts / np.maximum(counts.sum(axis=2, keepdims=True), 1e-300))


def match_scores(base: Base) -> Floats:
    """Return log-odds by [column from one, residue]."""
    uses: dict[tuple[int, int, int], float] = {}
    tables = {}
    for head in base.order:
        for items, probability, bits in base.options[head]:
            tables[id(bits)] = bits
            for side, item in enumerate([x for x in items if isinstance(x, int)]):
                if item % KINDS == MATCHED:
                    key = item // KINDS, id(bits), side
                    uses[key] = uses.get(key, 0.0) + base.visits[head] * probability
    odds = np.full((base.columns + 1, len(base.family.background)), 1e-30)
    for (column, table, side), count in uses.items():
        bits = tables[table]
        bits = base.marginal(bits, side) if bits is not None and bits.ndim == 2 else bits
        odds[column] += count * (1 if bits is None else np.exp2(bits))
    return np.asarray(np.log2(odds / (odds @ base.family.background)[:, None]))


def profile(
    configured: Configured,
    local: bool,
    cut: tuple[bool, bool],
    flanked: tuple[bool, bool] = (False, False),
) -> tuple[WeightedGrammar, Hints]:
    """Nonterminal X_g derives the query up to a point in gap g, whose last column is in state X.

    For the start and the end, `cut` tells whether the model's may be missing, and `flanked` whether
    any residues may lie beyond it.
    """
    base, rules = configured.base, Rules()
    columns, moves, scores = base.columns, transitions(base).tolist(), match_scores(base)
    # A fragment's two ends, or a local hit's, share its cost evenly.
    whole = (local * base.setting("PBEGIN") / (columns + 1)) ** 0.5
    late, early = (2**0.5 / (columns + 1) if missing else whole for missing in cut)
    jumps = _Jumps(configured, rules)

    def flank(name: str, gap: int, layer: int, *inner: Nonterminal) -> tuple[Nonterminal, ...]:
        head = Nonterminal(name)
        options = [Option(inner, 1.0), Option((head, label(gap, INSERTED)), 1.0)]
        return (rules.add(head, Note(0, gap, layer), options),)

    before = flank("Before", 0, -2) if flanked[0] else ()

    def into(state: str, gap: int) -> list[tuple[tuple[Nonterminal, ...], float]]:
        column = _STATES.index(state)
        return [((Nonterminal(x, gap),), moves[gap][k][column]) for k, x in enumerate(_STATES)]

    for gap in range(columns + 1):
        note = Note(0, gap, gap, marks_band=True)
        match, insert, delete, finished = (Nonterminal(x, gap) for x in (*_STATES, "End"))
        if gap:
            ways, own = [*into(M, gap - 1), (before or (NIL,), late)], scores[gap]
            rules.add(match, note, [Option((*x, label(gap, MATCHED)), p, own) for x, p in ways])
            rules.add(delete, note, [Option(*way) for way in into(D, gap - 1)] + jumps.landing(gap))
        else:
            rules.add(match, note, [Option(before, 1.0)])
        if gap or configured.flanks:
            ways = [*into(I, gap), (before or (NIL,), cut[0] * late * _INSERTED_END)]
            rules.add(insert, note, [Option((*x, label(gap, INSERTED)), p) for x, p in ways])
        jumps.leaving(gap)
        midway = [((match,), early), ((insert,), cut[1] * early * _INSERTED_END)]
        endings = into(M, gap) if gap == columns else midway
        earlier = [Option((Nonterminal("End", gap - 1),), 1.0)]
        rules.add(finished, Note(0, gap, gap), [Option(*way) for way in endings] + earlier)
    last = Nonterminal("End", columns)
    after = flank("After", columns, columns + 1, last) if flanked[1] else (last,)
    rules.add(START, Note(0, columns, -1), [Option(after, 1.0)])
    weighted, hints = rules.compile_form("sum", True)
    return weighted, replace(hints, labels=None)


class _Jumps:
    """Local ends: from a match in one gap, over any residues, to a deletion in a later one."""

    def __init__(self, configured: Configured, rules: Rules) -> None:
        self.rules, self.each = rules, 2 ** configured.base.setting("ELSELF")
        self.exits: dict[int, dict[int, float]] = {}
        for left, right, probability in configured.exits:
            self.exits.setdefault(left, {})[right] = probability
        self.waiting: dict[int, list[Option]] = {}

    def leaving(self, gap: int) -> None:
        """Exits to the same gap are summed along the way, so that no rule list is long."""
        for k, (right, chance) in enumerate(sorted(self.exits.get(gap, {}).items())):
            options = [*self.waiting.get(right, []), Option((Nonterminal(M, gap),), chance)]
            if k == 0:
                head = self.rules.add(Nonterminal("Exit", gap), Note(0, gap, gap), options)
                options = [Option((head,), 1.0)]
            self.waiting[right] = options

    def landing(self, gap: int) -> list[Option]:
        if not (options := self.waiting.pop(gap, [])):
            return []
        head = Nonterminal("EL", gap)
        loop = Option((head, label(gap, LOCAL_END)), self.each)
        return [Option((self.rules.add(head, Note(0, gap, gap), [*options, loop]),), 1.0)]
