"""The checker's results, and their text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gramc.adp import Call, Grammar, Nonterminal, Term

Verdict = Literal["unambiguous", "ambiguous", "unknown"]

_SHOWN = 400  # characters of a parse
_SHOWN_BEFORE_FORK = 60


@dataclass(frozen=True)
class Parse:
    """A derivation, as rule numbers in leftmost order and as text such as ``S:open(a, S:nil())``.

    The text marks, as in ``S#2``, the number of the first rule in which it differs from its rival.
    """

    rules: tuple[int, ...]
    text: str


@dataclass(frozen=True)
class Witness:
    """Two different parses of one query that have the same meaning."""

    query: str
    meaning: str
    parses: tuple[Parse, Parse]

    @classmethod
    def of(
        cls, grammar: Grammar, query: str, meaning: str, one: Sequence[int], other: Sequence[int]
    ) -> "Witness":
        # No complete derivation is a prefix of another.
        fork = next(k for k, rule in enumerate(one) if rule != other[k])
        first, second = (Parse(tuple(x), _text(grammar, query, x, fork)) for x in (one, other))
        return cls(query, meaning, (first, second))


@dataclass(frozen=True)
class Report:
    """`method` says how the verdict was reached. Only `ambiguous` has a witness, and always."""

    verdict: Verdict
    method: str
    witness: Witness | None = None
    subject: str = ""

    def text(self) -> str:
        """Return a line that starts with the verdict and, indented, the method or the witness."""
        details = [self.method]
        if (witness := self.witness) is not None:
            first, second = _abridged(*(parse.text for parse in witness.parses))
            details = [
                f"query:   {witness.query or '(empty)'}",
                f"meaning: {witness.meaning or '(empty)'}",
                f"parse 1: {first}",
                f"parse 2: {second}",
            ]
        heading = f"{self.verdict} {self.subject}".rstrip()
        return heading + "\n" + "".join(f"  {line}\n" for line in details)


def _text(grammar: Grammar, query: str, rules: Sequence[int], fork: int) -> str:
    letters, steps = iter(query), enumerate(rules)
    written = []
    pending: list[Term | str] = [grammar.axiom]
    while pending:
        term = pending.pop()
        if isinstance(term, str):
            written.append(term)
        elif isinstance(term, Nonterminal):
            step, rule = next(steps)
            written.append(f"{term}#{rule}:" if step == fork else f"{term}:")
            pending.append(grammar.numbered[rule].body)
        elif isinstance(term, Call):
            written.append(f"{term.function}(")
            separated = [x for argument in reversed(term.arguments) for x in (", ", argument)]
            pending += [")", *separated[1:]]
        else:
            letter = next(letters)
            written.append(letter if letter.isalnum() else repr(letter))
    return "".join(written)


def _abridged(one: str, other: str) -> list[str]:
    """Cut long parses down to the stretch in which they part."""
    if max(len(one), len(other)) <= _SHOWN:
        return [one, other]
    fork = next(k for k, character in enumerate(one) if character != other[k])
    start = max(0, fork - _SHOWN_BEFORE_FORK)
    end = start + _SHOWN
    return ["..." * (start > 0) + x[start:end] + "..." * (end < len(x)) for x in (one, other)]
