"""Do two forms derive a common string? Undecidable in general, so the answer may stay open.

A pair of forms is reduced to simpler pairs by steps that keep the answer exactly: dropping equal
end letters, cutting both forms where their widths force a common boundary, and unfolding a
nonterminal. If the steps lead to finitely many pairs, the answer is their least solution.
"""

from collections import deque
from enum import Enum, auto
from typing import TypeAlias

from gramc.adp.graphs import derivable
from gramc.ambiguity.cfg import Form
from gramc.ambiguity.examples import Examples, Shortest
from gramc.ambiguity.facts import Widths

_Pair: TypeAlias = tuple[Form, Form]
# The parts of a common string: letters, and pairs that must each have a common string.
_Recipe: TypeAlias = list[_Pair | str]

_FIRST_ROUND = 16
_GROWTH = 8  # symbols by which unfolding may lengthen the longest rule


class Answer(Enum):
    DISJOINT = auto()
    OPEN = auto()


class Intersections:
    """Answers for one grammar. Each question may examine `budget` pairs."""

    def __init__(self, examples: Examples, widths: Widths, budget: int) -> None:
        self.examples, self.facts, self.cfg = examples, examples.facts, examples.cfg
        self.widths = widths
        self.budget = budget
        self._longest = max((len(x.body) for x in self.cfg.productions), default=0) + _GROWTH
        self._disjoint: set[_Pair] = set()

    def common(self, one: Form, other: Form) -> str | Answer:
        """Return a string that both forms derive, or say that there is none or it is open."""
        start = self._trimmed(one, other)
        if start is None:
            return Answer.DISJOINT
        recipes: list[tuple[_Pair, _Recipe]] = []
        seen = set(_pairs(start))
        waiting = deque(seen)
        overlong: list[_Pair] = []
        examined, limit = 0, _FIRST_ROUND
        while True:
            while waiting and examined < limit:
                examined += 1
                pair = waiting.popleft()
                if max(map(len, pair)) > self._longest:
                    overlong.append(pair)
                    continue
                for recipe in self._steps(*pair):
                    recipes.append((pair, recipe))
                    fresh = [each for each in _pairs(recipe) if each not in seen]
                    seen.update(fresh)
                    waiting += fresh
            clauses = [(pair, _pairs(recipe)) for pair, recipe in recipes]
            if derivable(clauses).issuperset(_pairs(start)):
                return Shortest(recipes).text(start)
            # Whatever fails even if all unexamined pairs succeed is disjoint.
            possible = derivable(clauses + [(pair, []) for pair in (*waiting, *overlong)])
            self._disjoint |= seen - possible
            if not possible.issuperset(_pairs(start)):
                return Answer.DISJOINT
            if not waiting or examined >= self.budget:
                return Answer.OPEN
            limit = min(4 * limit, self.budget)

    def _trimmed(self, one: Form, other: Form) -> _Recipe | None:
        """Drop the letters that both forms begin or end with. None means plainly disjoint."""
        before = after = ""
        while one and other and one[0] < 0 and other[0] < 0:
            if not (shared := ~one[0] & ~other[0]):
                return None
            before += self.cfg.alphabet[shared.bit_length() - 1]
            one, other = one[1:], other[1:]
        while one and other and one[-1] < 0 and other[-1] < 0:
            if not (shared := ~one[-1] & ~other[-1]):
                return None
            after = self.cfg.alphabet[shared.bit_length() - 1] + after
            one, other = one[:-1], other[:-1]
        if (pair := (one, other)) in self._disjoint:
            return None
        facts = self.facts
        if facts.nullable(one) and facts.nullable(other):
            return [before + after]
        if facts.first(one) & facts.first(other) and facts.last(one) & facts.last(other):
            widths = {self.widths.of(one), self.widths.of(other)}
            if len(widths) == 1 or None in widths:
                return [before, pair, after]
        self._disjoint.add(pair)
        return None

    def _steps(self, one: Form, other: Form) -> list[_Recipe]:
        """Return recipes, one of which succeeds if and only if the forms have a common string."""
        if one == other:
            return [[self.examples.shortest(one)]]
        if (cut := self._cut(one, other)) is not None:
            i, j = cut
            left, right = self._trimmed(one[:i], other[:j]), self._trimmed(one[i:], other[j:])
            return [] if left is None or right is None else [left + right]
        # Unfolding the widest nonterminal, and else the shorter form, keeps the two in step.
        ends = [
            (form, place, rival)
            for form, rival in ((one, other), (other, one))
            for place in (0, len(form) - 1)
            if form[place] >= 0
        ]
        form, place, rival = max(
            ends, key=lambda end: (self.widths.of((end[0][end[1]],)) or 0, -len(end[0]))
        )
        unfolded = [
            self._trimmed(form[:place] + body + form[place + 1 :], rival)
            for _, body, _ in self.cfg.alternatives[form[place]]
        ]
        return [recipe for recipe in unfolded if recipe is not None]

    def _cut(self, one: Form, other: Form) -> tuple[int, int] | None:
        """Find a place in each form that falls at the same point of any common string.

        Prefixes of equal width can differ only by fillers at their end. They do not, if no filler
        can end either prefix, or none can begin either remainder.
        """
        facts, fillers = self.facts, self.widths.ignored
        places: dict[int | None, list[int]] = {}
        for j in range(len(other) + 1):
            places.setdefault(self.widths.of(other[:j]), []).append(j)
        for i in range(len(one) + 1):
            if (width := self.widths.of(one[:i])) is None:
                break
            for j in places.get(width, ()):
                if 0 < i + j < len(one) + len(other) and not (
                    (facts.last(one[:i]) | facts.last(other[:j])) & fillers
                    and (facts.first(one[i:]) | facts.first(other[j:])) & fillers
                ):
                    return i, j
        return None


def _pairs(recipe: _Recipe) -> list[_Pair]:
    return [part for part in recipe if not isinstance(part, str)]
