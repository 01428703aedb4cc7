"""What all the strings of a form have in common: their end letters, and their width."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from gramc.ambiguity.cfg import Cfg, Form, Production


class Facts:
    """Exact sets of first, last and occurring letters, as masks."""

    def __init__(self, cfg: Cfg) -> None:
        self.cfg = cfg
        size = len(cfg.alternatives)
        self._nullable = [False] * size
        self._first, self._last, self._letters = [0] * size, [0] * size, [0] * size
        cfg.solve(self._update)

    def _update(self, head: int) -> bool:
        before = self._nullable[head], self._first[head], self._last[head], self._letters[head]
        nullable, first, last, letters = before
        for _, body, _ in self.cfg.alternatives[head]:
            nullable |= self.nullable(body)
            first |= self.first(body)
            last |= self.last(body)
            letters |= self.letters(body)
        after = nullable, first, last, letters
        self._nullable[head], self._first[head], self._last[head], self._letters[head] = after
        return after != before

    def nullable(self, form: Form) -> bool:
        return all(symbol >= 0 and self._nullable[symbol] for symbol in form)

    def first(self, form: Form) -> int:
        return self._end(form, self._first)

    def last(self, form: Form) -> int:
        return self._end(reversed(form), self._last)

    def _end(self, inwards: Iterable[int], ends: list[int]) -> int:
        mask = 0
        for symbol in inwards:
            if symbol < 0:
                return mask | ~symbol
            mask |= ends[symbol]
            if not self._nullable[symbol]:
                break
        return mask

    def letters(self, form: Form) -> int:
        mask = 0
        for symbol in form:
            mask |= ~symbol if symbol < 0 else self._letters[symbol]
        return mask

    def junctions(self, left: int, right: int) -> Iterator[tuple[Production, int]]:
        """Yield the rules and places at which a letter of `right` can follow one of `left`.

        There is none if and only if no string of the language has two such neighbours.
        """
        for production in self.cfg.productions:
            body = production.body
            for place in range(1, len(body)):
                if self.last(body[place - 1 : place]) & left and self.first(body[place:]) & right:
                    yield production, place

    @cached_property
    def fillers(self) -> int:
        """The letters that recursion can repeat. In a position-indexed grammar these are few."""
        mask = 0
        for component in map(set, self.cfg.components):
            for head in component:
                for _, body, _ in self.cfg.alternatives[head]:
                    for place, symbol in enumerate(body):
                        if symbol in component:
                            mask |= self.letters(body[:place] + body[place + 1 :])
        return mask


class Widths:
    """How many letters outside the mask `ignored` a form derives, if that is always the same."""

    def __init__(self, cfg: Cfg, ignored: int) -> None:
        self.cfg = cfg
        self.ignored = ignored
        self._widths: dict[int, int | None] = {}
        cfg.solve(self._update)

    def _update(self, head: int) -> bool:
        found = set()
        for _, body, _ in self.cfg.alternatives[head]:
            # Inside a recursive group, a rule waits until its nonterminals have a first estimate.
            if all(symbol < 0 or symbol in self._widths for symbol in body):
                found.add(self.of(body))
        if not found:
            return False
        width = found.pop() if len(found) == 1 else None
        changed = head not in self._widths or self._widths[head] != width
        self._widths[head] = width
        return changed

    def of(self, form: Form) -> int | None:
        total = 0
        for symbol in form:
            if symbol >= 0:
                if (width := self._widths[symbol]) is None:
                    return None
                total += width
            elif not ~symbol & self.ignored:
                total += 1
            elif ~symbol & ~self.ignored:
                return None
        return total
