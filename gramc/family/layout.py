"""Layouts: a prototype specialised to a consensus, with what training must know of its rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramc.adp import Grammar
from gramc.alphabet import Floats, Integers
from gramc.family.seed import Rows
from gramc.formats.family import Semantics


@dataclass(frozen=True)
class Layout:
    """`kinds` and `sites` say for each rule which prior it has, and in whose context."""

    prototype: str
    semantics: Semantics
    structure: str
    grammar: Grammar
    kinds: list[str]
    sites: Integers
    counter: Callable[[Rows], Floats]

    @property
    def prior(self) -> str:
        return f"{self.prototype} {self.semantics}"

    @cached_property
    def heads(self) -> Integers:
        sizes = list(map(len, self.grammar.rules.values()))
        return np.repeat(np.arange(len(sizes)), sizes)

    def counts(self, pieces: Iterable[Rows]) -> Floats:
        """Return the weight with which the rows' parses use each rule."""
        return sum(map(self.counter, pieces), np.zeros(len(self.kinds)))

    def normalised(self, counts: Floats) -> Floats:
        return np.asarray(counts / np.bincount(self.heads, counts)[self.heads])
