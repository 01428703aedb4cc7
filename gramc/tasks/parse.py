"""Parses of a sequence, and what they mean."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gramc.adp import CANDIDATES, Call, Evaluation, WeightedGrammar, replay
from gramc.alphabet import Batch
from gramc.compiler.derivations import Derivation, Deriver, Request
from gramc.family.canonical import CAN_ALIGN, CAN_STRUCT, CAN_TRACE


@dataclass(frozen=True, eq=False)
class Parse:
    """One derivation of a sequence. `rules` are its rule numbers, in leftmost order."""

    sequence: str
    rules: Derivation = field(repr=False)
    weighted: WeightedGrammar = field(repr=False)

    def evaluate(self, algebra: Evaluation) -> Any:
        return replay(self.weighted.grammar, algebra, self.sequence, self.rules.tolist())

    @cached_property
    def bits(self) -> float:
        """The parse's score, added up without rounding."""
        return float(self.evaluate(self.weighted.algebra()))

    @property
    def candidate(self) -> Call:
        candidate: Call = self.evaluate(CANDIDATES)
        return candidate

    @property
    def structure(self) -> str:
        """The sequence's structure, in dot-bracket notation."""
        return str(self.evaluate(CAN_STRUCT))

    @property
    def alignment(self) -> str:
        """The alignment to the consensus, a letter for each column: see family/signature.py."""
        return str(self.evaluate(CAN_ALIGN))

    @property
    def trace(self) -> str:
        """The alignment with insertions moved before adjacent deletions."""
        return str(self.evaluate(CAN_TRACE))


def parses(deriver: Deriver, batch: Batch, request: Request, cpu: int | None) -> list[list[Parse]]:
    weighted = deriver.program.lowered.weighted
    _, derivations = deriver.rules(batch, request, cpu)
    return [
        [Parse(text, rules, weighted) for rules in each]
        for text, each in zip(weighted.alphabet.texts(batch), derivations, strict=True)
    ]
