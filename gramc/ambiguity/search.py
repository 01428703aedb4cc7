"""Listing each nonterminal's strings by length, to find one that it derives in two ways."""

from collections import Counter
from collections.abc import Iterator

from gramc.ambiguity.cfg import Cfg, Form
from gramc.ambiguity.conflicts import Conflict


class _Exhausted(Exception):
    pass


class Search:
    """Iterating yields conflicts until `budget` steps are spent.

    Afterwards, all strings shorter than `length` have been listed.
    """

    def __init__(self, cfg: Cfg, budget: int) -> None:
        self.cfg = cfg
        self.budget = budget
        self.length = 0
        # For each nonterminal and length, the strings and their ways of division at the top.
        self._strings: list[dict[int, Counter[str]]] = [{} for _ in cfg.alternatives]

    def __iter__(self) -> Iterator[Conflict]:
        try:
            while True:
                self.cfg.solve(self._update)
                for head in self.cfg.bottom_up():
                    found = self._strings[head].get(self.length, Counter())
                    yield from (Conflict(head, text) for text, ways in found.items() if ways > 1)
                self.length += 1
        except _Exhausted:
            return

    def _update(self, head: int) -> bool:
        self._spend(1)
        found = Counter(x for _, body, _ in self.cfg.alternatives[head] for x in self._derive(body))
        changed = len(found) > len(self._strings[head].get(self.length, ()))
        if found:
            self._strings[head][self.length] = found
        return changed

    def _derive(self, body: Form) -> list[str]:
        prefixes = {0: [""]}
        for place, symbol in enumerate(body, 1):
            options = self._strings[symbol] if symbol >= 0 else {1: self.cfg.spell(~symbol)}
            least = self.length if place == len(body) else 0
            longer: dict[int, list[str]] = {}
            for used, texts in prefixes.items():
                self._spend(1 + len(options))
                for length, endings in options.items():
                    if least <= used + length <= self.length:
                        self._spend(len(texts) * len(endings))
                        joined = [text + ending for text in texts for ending in endings]
                        longer.setdefault(used + length, []).extend(joined)
            prefixes = longer
        return prefixes.get(self.length, [])

    def _spend(self, steps: int) -> None:
        self.budget -= steps
        if self.budget < 0:
            raise _Exhausted
