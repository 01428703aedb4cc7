"""Parses of a sequence, and what they mean."""

from dataclasses import dataclass, field
from typing import Any

from gramc.adp import CANDIDATES, Call, Evaluation, Grammar, replay
from gramc.alphabet import Batch
from gramc.compiler.program import Derivation, Program
from gramc.family.canonical import CAN_ALIGN, CAN_STRUCT, CAN_TRACE


@dataclass(frozen=True, eq=False)
class Parse:
    """One derivation of a sequence. `rules` are its rule numbers, in leftmost order."""

    sequence: str
    bits: float
    rules: Derivation = field(repr=False)
    grammar: Grammar = field(repr=False)

    def evaluate(self, algebra: Evaluation) -> Any:
        return replay(self.grammar, algebra, self.sequence, self.rules.tolist())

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


def best_parses(program: Program, batch: Batch, cpu: int | None) -> list[Parse | None]:
    weighted = program.lowered.weighted
    bits, derivations = program.best(batch, cpu)
    return [
        None if rules is None else Parse(text, score, rules, weighted.grammar)
        for text, score, rules in zip(
            weighted.alphabet.texts(batch), bits.tolist(), derivations, strict=True
        )
    ]
