"""Semantic ambiguity of a family model, judged from its rules alone."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest

import numpy as np

from gramc.adp import Algebra, WeightedGrammar
from gramc.adp.adp2cfg import translate
from gramc.ambiguity import Report
from gramc.ambiguity.checker import decide, refuted
from gramc.ambiguity.examples import Examples, TooLong
from gramc.ambiguity.facts import Facts
from gramc.ambiguity.witnesses import Witnesses
from gramc.errors import InputError
from gramc.family.canonical import (
    CAN_ALIGN,
    CAN_TRACE,
    CANONICAL,
    DELETIONS,
    INSERTION,
    Meaning,
)
from gramc.formats.family import Family

_ANY_RESIDUE = "N"
_REORDERINGS_TRIED = 200


def check(family: Family, semantics: Meaning) -> Report:
    """Check whether two parses of any query have the same structure, trace or alignment."""
    if semantics not in CANONICAL:
        raise InputError(f"unknown semantics {semantics!r}; choose from {', '.join(CANONICAL)}")
    if semantics == "trace":
        report = _check_traces(*_prepare(family.weighted, CAN_ALIGN))
    else:
        witnesses, examples = _prepare(family.weighted, CANONICAL[semantics])
        report = decide(examples, partial(witnesses.find, CANONICAL[semantics]))
    return replace(report, subject=f"{family.annotation.name} under the {semantics} semantics")


def _prepare(weighted: WeightedGrammar, algebra: Algebra) -> tuple[Witnesses, Examples]:
    possible = np.flatnonzero(~np.isneginf(weighted.weights)).tolist()
    translation = translate(weighted.grammar, algebra, rules=possible)
    witnesses = Witnesses(weighted.grammar, translation, _ANY_RESIDUE)
    return witnesses, Examples(Facts(witnesses.cfg))


def _check_traces(witnesses: Witnesses, alignments: Examples) -> Report:
    """Traces are unambiguous if alignments are, and insertions keep to one side of deletions."""
    insertion, deletion = alignments.cfg.mask(INSERTION), alignments.cfg.mask(DELETIONS)
    if not any(alignments.facts.junctions(deletion, insertion)):
        convention = "no insertion follows a deletion"
    elif not any(alignments.facts.junctions(insertion, deletion)):
        convention = "no deletion follows an insertion"
    else:
        convention = ""
        with suppress(TooLong):
            for texts in islice(_reorderings(alignments, insertion, deletion), _REORDERINGS_TRIED):
                if (witness := witnesses.find(CAN_TRACE, *texts)) is not None:
                    return refuted(witness)
    report = decide(alignments, partial(witnesses.find, CAN_TRACE))
    if report.verdict != "unambiguous":
        return report
    if convention:
        return Report("unambiguous", f"{convention}, and alignments are {report.method}")
    return Report(
        "unknown",
        "each alignment has one parse, but insertions occur on both sides of deletions; "
        "no two alignments of one trace were found",
    )


def _reorderings(alignments: Examples, insertion: int, deletion: int) -> Iterator[list[str]]:
    """Yield an alignment with an insertion next to a deletion, and others of the same trace."""
    late = ((before, after[1:]) for before, after in alignments.neighbours(deletion, insertion))
    early = ((before[:-1], after) for before, after in alignments.neighbours(insertion, deletion))
    # Taking turns soon reaches the one rule that breaks either convention.
    for before, after in filter(None, chain.from_iterable(zip_longest(late, early))):
        rest, unmatched = before + after, DELETIONS + INSERTION
        here = len(before)
        start, end = len(before.rstrip(unmatched)), len(rest) - len(after.lstrip(unmatched))
        places = [k for k in (here, here - 1, here + 1, start, end) if start <= k <= end]
        yield list(dict.fromkeys(rest[:k] + INSERTION + rest[k:] for k in places))
