"""A model's emissions by column, and the tables that its rules take from them."""

from typing import NamedTuple

import numpy as np

from gramc.adp import Grammar
from gramc.alphabet import Floats
from gramc.family.labels import column_labels
from gramc.family.rules import Base
from gramc.formats.hits import KINDS, MATCHED


class Emissions(NamedTuple):
    """Log-odds by column from zero. Insertions emit the background."""

    single: Floats  # In a paired column, these are for a residue whose partner is deleted.
    paired: Floats  # at a pair's left column

    def tables(self, grammar: Grammar) -> list[Floats | None]:
        """Return each rule's table. The rules of one column share theirs."""
        single, paired = list(self.single), list(self.paired)
        return [
            (paired if len(own) == 2 else single)[own[0]] if own else None
            for own in matched_columns(grammar)
        ]


def matched_columns(grammar: Grammar) -> list[list[int]]:
    """Return the columns from zero in which each rule puts a residue."""
    return [
        [label // KINDS - 1 for label in labels if label % KINDS == MATCHED]
        for labels in column_labels(grammar, "trace")
    ]


def emissions_of(base: Base) -> Emissions:
    """Where several rules emit into a column, each counts by how often the model uses it."""
    background = base.family.background
    single, paired = np.full((base.columns, 4), 1e-30), np.full((base.columns, 4, 4), 1e-30)
    columns = matched_columns(base.grammar)
    for head in base.order:
        for number, option in zip(base.grammar.numbers[head], base.options[head], strict=True):
            if own := columns[number]:
                odds = 1 if option.bits is None else np.exp2(option.bits)
                share = base.visits[head] * option.probability
                (paired if len(own) == 2 else single)[own[0]] += share * odds
    single /= (single @ background)[:, None]
    paired /= (paired @ background @ background)[:, None, None]
    return Emissions(np.log2(single), np.log2(paired))
