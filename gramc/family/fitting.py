"""The model of another prototype that is closest to a given one.

Maximum likelihood on a model's own alignments minimises the relative entropy from it. Emissions
carry over exactly. Rules are counted in a fixed sample, since a trace's events are not local.
"""

from dataclasses import replace

import numpy as np

from gramc.adp import Nonterminal, WeightedGrammar
from gramc.alphabet import SKIPPED, Floats, Integers
from gramc.family.emissions import emissions_of
from gramc.family.layout import Layout
from gramc.family.rules import Base
from gramc.family.seed import Rows
from gramc.formats.family import Family
from gramc.formats.hits import KINDS, MATCHED

_FEWEST, _MOST, _CELLS = 2_000, 40_000, 2e7  # rows of the sample, and columns times rows
_UNSEEN = 0.3  # what is added to each rule's count
_LONGEST_INSERTION = 5_000


def fitted(family: Family, layout: Layout) -> Family:
    base, notes = Base(family), family.annotation
    tables = emissions_of(base).tables(layout.grammar)
    weighted = WeightedGrammar(layout.grammar, np.log2(rule_chances(base, layout)), tables)
    kept = {tag: line for tag, line in notes.calibration.items() if tag == "EFP7GF"}
    return replace(
        family,
        semantics=layout.semantics,
        prototype=layout.prototype,
        weighted=weighted,
        annotation=replace(notes, calibration=kept),
    )


def rule_chances(base: Base, layout: Layout) -> Floats:
    count = int(np.clip(_CELLS / (base.columns + 1), _FEWEST, _MOST))
    return layout.normalised(layout.counts(_alignments(base, count).pieces()) + _UNSEEN)


def _alignments(base: Base, count: int) -> Rows:
    """Draw alignments without their residues, taking all rows through one nonterminal at a time."""
    random = np.random.default_rng(181)
    residues = np.full((base.columns, count), SKIPPED, np.uint8)
    inserted = np.zeros((base.columns + 1, count), np.int32)
    waiting: dict[Nonterminal, list[Integers]] = {base.grammar.axiom: [np.arange(count)]}
    for head in reversed(base.order):
        options = base.options[head]
        chances = np.array([option.probability for option in options])
        for _ in range(_LONGEST_INSERTION):
            if head not in waiting:
                break
            rows = np.concatenate(waiting.pop(head))
            choices = np.searchsorted(chances.cumsum(), random.random(len(rows)) * chances.sum())
            for choice in np.flatnonzero(np.bincount(choices)):
                own = rows[choices == choice]
                for item in options[choice].items:
                    if not isinstance(item, int):
                        waiting.setdefault(item, []).append(own)
                    elif item % KINDS == MATCHED:
                        residues[item // KINDS - 1, own] = 0
                    else:
                        inserted[item // KINDS, own] += 1
    return Rows(residues, inserted, np.ones(residues.shape, bool), np.ones(count))
