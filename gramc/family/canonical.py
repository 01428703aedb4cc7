"""The paper's canonical mappings: what a candidate of a family model means, as a string.

Alignments and traces use the one-letter encoding of `signature.COLUMNS`, and structures use
dot-bracket. The three algebras serve generated and imported models alike.
"""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Literal

from gramc.adp import Algebra, identity
from gramc.family.signature import COLUMNS, CONSUMING, SORTS

Meaning = Literal["structure", "trace", "alignment"]

INSERTION = "I"
DELETIONS = "".join(sorted(set("".join(COLUMNS.values())) - set("_" + CONSUMING)))

_BRACKETS = {"P": "(", "K": ")"}


def _dot_bracket(column: str) -> str:
    return _BRACKETS.get(column, ".") if column in CONSUMING else ""


def _join_traces(left: str, right: str) -> str:
    """The paper's ▷: the insertions that open `right` overtake the deletions that close `left`."""
    before, after = left.rstrip(DELETIONS), right.lstrip(INSERTION)
    return before + right[: len(right) - len(after)] + left[len(before) :] + after


def _algebra(spell: Callable[[str], str], join: Callable[[str, str], str]) -> Algebra:
    def function(name: str) -> Callable[..., str]:
        places = iter([place for place, sort in enumerate(SORTS[name]) if sort == "V"])
        parts = [next(places) if column == "_" else spell(column) for column in COLUMNS[name]]
        return lambda *arguments: reduce(
            join, [part if isinstance(part, str) else arguments[part] for part in parts], ""
        )

    return Algebra(identity, positional=False, **{name: function(name) for name in COLUMNS})


CAN_STRUCT = _algebra(_dot_bracket, add)
"""The structure that a candidate gives the query."""

CAN_ALIGN = _algebra(str, add)
"""The alignment of the query to the consensus, a letter for each column."""

CAN_TRACE = _algebra(str, _join_traces)
"""The alignment, with insertions moved in front of adjacent deletions."""

CANONICAL: dict[Meaning, Algebra] = {
    "structure": CAN_STRUCT,
    "trace": CAN_TRACE,
    "alignment": CAN_ALIGN,
}
