"""Short example strings: of a form, around a nonterminal, or with two given neighbours."""

import heapq
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Generic, TypeVar

from gramc.ambiguity.cfg import Cfg, Form
from gramc.ambiguity.facts import Facts

Node = TypeVar("Node", bound=Hashable)

# A grammar of n rules can have a shortest string of 2^n letters.
MAX_LETTERS = 200_000


class TooLong(Exception):
    """An example is too large to write down."""


class Shortest(Generic[Node]):
    """The shortest text of each node, given recipes that join texts and other nodes' texts.

    This is Knuth's generalisation of Dijkstra's algorithm. Ties go to the earlier recipe.
    """

    def __init__(self, recipes: Sequence[tuple[Node, Sequence[Node | str]]]) -> None:
        self.lengths: dict[Node, int] = {}
        self._best: dict[Node, Sequence[Node | str]] = {}
        lengths, missing = [0] * len(recipes), [0] * len(recipes)
        users: dict[Node, list[int]] = {}
        for k, (_, parts) in enumerate(recipes):
            for part in parts:
                if isinstance(part, str):
                    lengths[k] += len(part)
                else:
                    missing[k] += 1
                    users.setdefault(part, []).append(k)
        ready = sorted((lengths[k], k) for k in range(len(recipes)) if not missing[k])
        while ready:
            length, best = heapq.heappop(ready)
            node, parts = recipes[best]
            if node in self.lengths:
                continue
            self.lengths[node], self._best[node] = length, parts
            for k in users.get(node, ()):
                lengths[k] += length
                missing[k] -= 1
                if not missing[k]:
                    heapq.heappush(ready, (lengths[k], k))

    def text(self, parts: Sequence[Node | str]) -> str:
        if sum(len(x) if isinstance(x, str) else self.lengths[x] for x in parts) > MAX_LETTERS:
            raise TooLong
        written, pending = [], list(reversed(parts))
        while pending:
            if isinstance(part := pending.pop(), str):
                written.append(part)
            elif self.lengths[part]:
                pending += reversed(self._best[part])
        return "".join(written)


class Examples:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.cfg = facts.cfg

    @cached_property
    def _shortest(self) -> Shortest[int]:
        return Shortest([(head, self._parts(body)) for head, body, _ in self.cfg.productions])

    def _parts(self, form: Form) -> list[int | str]:
        return [x if x >= 0 else self.cfg.alphabet[(~x).bit_length() - 1] for x in form]

    def shortest(self, form: Form) -> str:
        return self._shortest.text(self._parts(form))

    def least(self, form: Form) -> int:
        """Return the length of a form's shortest string."""
        return sum([1 if symbol < 0 else self._shortest.lengths[symbol] for symbol in form])

    def surroundings(self, head: int) -> tuple[str, str]:
        """Return the least that the axiom derives before and after a nonterminal."""
        before, after = self._from_axiom.around(head)
        return self.shortest(before), self.shortest(after)

    @cached_property
    def _from_axiom(self) -> "_Descent":
        return _Descent(self, (Cfg.AXIOM,), lambda body: range(len(body)))

    def neighbours(self, left: int, right: int) -> Iterator[tuple[str, str]]:
        """Yield strings of the language, cut between a letter of `left` and one of `right`."""
        nullable = self.facts.nullable

        def closing(body: Form) -> list[int]:
            return [k for k in range(len(body)) if nullable(body[k + 1 :])]

        def opening(body: Form) -> list[int]:
            return [k for k in range(len(body)) if nullable(body[:k])]

        for (head, body, _), place in self.facts.junctions(left, right):
            before, after = self.surroundings(head)
            yield (
                before + self._through(body[:place], left, closing),
                self._through(body[place:], right, opening) + after,
            )

    def _through(self, form: Form, letters: int, places: Callable[[Form], Sequence[int]]) -> str:
        descent = _Descent(self, form, places)
        terminal = next(x for x in descent.steps if x < 0 and ~x & letters)
        before, after = descent.around(terminal)
        return self.shortest((*before, ~(~terminal & letters), *after))


class _Descent:
    """The way from a form to each symbol, through allowed places, that adds the fewest letters."""

    def __init__(
        self, examples: Examples, form: Form, places: Callable[[Form], Sequence[int]]
    ) -> None:
        self.steps: dict[int, tuple[int | None, Form, int]] = {}
        frontier: list[tuple[int, int, int | None, Form, int]] = []
        arrivals = count()

        def enter(added: int, head: int | None, body: Form) -> None:
            added += examples.least(body)
            for place in places(body):
                if body[place] not in self.steps:
                    around = added - examples.least(body[place : place + 1])
                    heapq.heappush(frontier, (around, next(arrivals), head, body, place))

        enter(0, None, form)
        while frontier:
            added, _, head, body, place = heapq.heappop(frontier)
            if (symbol := body[place]) not in self.steps:
                self.steps[symbol] = head, body, place
                for production in examples.cfg.alternatives[symbol] if symbol >= 0 else ():
                    enter(added, symbol, production.body)

    def around(self, symbol: int) -> tuple[Form, Form]:
        before: list[int] = []
        after: list[int] = []
        current: int | None = symbol
        while current is not None:
            current, body, place = self.steps[current]
            before += reversed(body[:place])
            after += body[place + 1 :]
        return tuple(reversed(before)), tuple(after)
