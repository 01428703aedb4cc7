"""What the compiler can be told about a grammar beyond its rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gramc.adp import Nonterminal

Labels = Sequence[Sequence[int]]
"""For each rule, a number for each of its terminals: what a residue emitted there means."""


class Note(NamedTuple):
    """About one nonterminal.

    Bands are given for numbered *gaps*, such as those between consensus columns. A nonterminal's
    spans start in the band of gap `left` and end in that of gap `right`.
    """

    left: int = 0
    right: int = 0
    layer: int = 0  # Only nonterminals of one layer share a kernel.
    nonempty: bool = False  # It derives nothing for the empty query, whatever its rules say.
    run: bool = False  # Its rules are ``X -> a X`` and ``X -> ε``, and all residues score alike.
    marks_band: bool = False  # Where its spans end is where gap `right` is.
    entry: bool = False  # It only passes on the axiom's choice among chain rules.


@dataclass(frozen=True)
class Hints:
    labels: Labels | None = None
    notes: Mapping[Nonterminal, Note] = field(default_factory=dict)
    # If set, the axiom has only chain rules, and takes their sum, or the best even under Inside.
    start: Literal["sum", "best"] | None = None
    whole_layers: bool = False  # Whether each layer is one kernel.


NO_HINTS = Hints()
