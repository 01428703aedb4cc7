"""Drawing sequences from a grammar of the user's own."""

import math
import random
from bisect import bisect
from collections.abc import Mapping
from typing import Any

import numpy as np

from gramc.adp import Nonterminal, Terminal, Weights
from gramc.adp.scoring import Scoring
from gramc.adp.weights import Entry, Letter
from gramc.alphabet import Floats
from gramc.errors import GrammarError, LimitError

MOST_STEPS = 10_000_000

# Running totals of the chances, and for each a rule's symbols, with residue numbers as terminals.
_Choices = tuple[list[float], list[list[Nonterminal | int]]]


class Generator:
    """Draws a rule together with its letters, given those that came before."""

    def __init__(self, scoring: Scoring, log_weights: Mapping[str, Floats], seed: int) -> None:
        self.scoring, self.log_weights, self.random = scoring, log_weights, random.Random(seed)
        self.size = len(scoring.alphabet.residues)
        read = [x for weight in scoring.weights for entry in weight.entries for x in entry.letters]
        self.context = max([0] + [-x.place - x.offset for x in read])
        self._choices: dict[tuple[Nonterminal, tuple[int, ...]], _Choices] = {}

    def sequence(self) -> str:
        written: list[int] = []
        pending: list[Nonterminal | int] = [self.scoring.grammar.axiom]
        for _ in range(MOST_STEPS):
            while pending and isinstance(letter := pending[-1], int):
                written.append(letter)
                pending.pop()
            if not pending:
                return self.scoring.alphabet.decode(np.array(written, np.uint8))
            head = pending.pop()
            assert isinstance(head, Nonterminal)
            key = head, tuple(written[max(len(written) - self.context, 0) :])
            if key not in self._choices:
                self._choices[key] = self._list(*key)
            totals, outcomes = self._choices[key]
            pending += reversed(outcomes[bisect(totals, self.random.random() * totals[-1])])
        raise LimitError(f"a derivation had not ended after {MOST_STEPS:,} rules")

    def _list(self, head: Nonterminal, before: tuple[int, ...]) -> _Choices:
        grammar, residues = self.scoring.grammar, self.scoring.alphabet.residues
        chances, outcomes = [], []
        for rule in grammar.numbers[head]:
            symbols, weight = grammar.symbols[rule], self.scoring.weights[rule]
            options = [
                [k for k, letter in enumerate(residues) if x.accepts(letter)]
                if isinstance(x, Terminal)
                else [0]
                for x in symbols
            ]
            for numbers in np.ndindex(*map(len, options)):
                letters = [each[k] for each, k in zip(options, numbers, strict=True)]
                logs = [self._entry(x, rule, letters, before) for x in weight.entries]
                chances.append(math.exp(weight.constant + sum(logs)))
                outcomes.append(
                    [
                        k if isinstance(x, Terminal) else x
                        for x, k in zip(symbols, letters, strict=True)
                    ]
                )
        total = sum(chances)
        # With part of the context missing, a mean of logarithms falls short of one.
        if not total or (len(before) == self.context and abs(total - 1) > 1e-6):
            raise GrammarError(
                f"the rules of {head} and their letters have a total weight of {total:.6g}; "
                "sequences can be drawn only if that is 1"
            )
        return np.cumsum(chances).tolist(), outcomes

    def _entry(self, entry: Entry, rule: int, letters: list[int], before: tuple[int, ...]) -> float:
        symbols = self.scoring.grammar.symbols[rule]

        def read(letter: Letter) -> int | slice:
            place = letter.place + letter.offset
            first, last = sorted([max(place, 0), letter.place])
            if (
                letter.source
                or not isinstance(entry.table, Weights)
                or last >= len(symbols)
                or not all(isinstance(x, Terminal) for x in symbols[first : last + 1])
            ):
                raise GrammarError(
                    f"{self.scoring.grammar.numbered[rule]}: {entry.table.name!r} depends on more "
                    "than the rule's letters and those before it, so sequences cannot be drawn"
                )
            if place < -len(before):
                return slice(None)
            residue = letters[place] if place >= 0 else before[place]
            return self.size - 1 - residue if letter.complemented else residue

        index: Any = tuple([read(x) if isinstance(x, Letter) else x for x in entry.indices])
        return float(np.mean(self.log_weights[entry.table.name][index]))
