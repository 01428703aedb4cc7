"""A model's hits in the windows that have passed Forward: envelopes, scores and alignments."""

from __future__ import annotations

from functools import lru_cache, reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gramc.compiler.banded import Worker
from gramc.compiler.chains import Chain
from gramc.compiler.windows import Windows
from gramc.formats.hits import KINDS, MATCHED, TRUNCATIONS, Path, Truncation
from gramc.tasks.align import Aligner, AlignOptions
from gramc.tasks.plans import missing_sides
from gramc.tasks.search import cascade
from gramc.tasks.search.found import Aligned, Candidates, Passed, Task, split_paths
from gramc.tasks.search.judge import Judge
from gramc.tasks.search.passes import ANYWHERE, PASSES, SHORT, Pass, at_ends
from gramc.tasks.search.queries import Query
from gramc.tasks.search.rivals import free_parts, winners

if TYPE_CHECKING:
    from gramc.formats.family import Family

_ENVELOPE_TAIL, _ENVELOPE_MARGIN = 0.1, 4
_IMPORTED_MARGIN = 1  # This gives the most scores in common with Infernal.
_PIECES = 40  # With no envelopes, windows are this many hits long, so that few are scanned twice.
_RESCANS = 4
_PART_OF_A_HIT = 8  # bits of the local profile, beyond what as many places give by chance
_ALIGNMENT_TAU = 5e-6
_CHEAP_ALIGNMENT = 2e7  # columns times the square of the longest hit


def _envelopes(family: Family) -> tuple[Chain, Chain]:
    from gramc.family.filters import whole_paths
    from gramc.tasks.search.summaries import filter_profile

    paths = whole_paths(filter_profile(family))
    return paths.chain(), paths.reversed().chain()


@lru_cache(maxsize=64)
def _whole_chains(query: Query) -> tuple[Chain, Chain]:
    return query.plans.kept(_envelopes)


@lru_cache(maxsize=16)
def _aligner(query: Query, local: bool, kind: Pass) -> Aligner:
    return Aligner(query.plans.alignment(local, kind.truncated, kind.only))


def model_hits(task: Task, windows: Windows) -> tuple[Candidates, list[Aligned]]:
    query, strands, options, judge = task.query, task.strands, task.criteria.options, Judge(task)
    slack, reach = query.reach - query.info.columns, query.reach
    wider = strands.around(windows, slack, slack)
    if task.pvalues.envelope:
        score = cascade.passing_score(query, "WHOLE", task.pvalues.envelope)
        chains = _whole_chains(query)
        own = cascade.envelopes(query, chains, score, strands, wider, reach, _ENVELOPE_TAIL)
        margin = _IMPORTED_MARGIN if query.summary.imported else _ENVELOPE_MARGIN
        task.tell(Passed.ENVELOPES, own := strands.around(own, margin, margin))
        found = judge.scored(own)
        found = found.beside(judge.scored(_extensions(task, found), filtered=False))
    else:
        found = judge.scanned(wider.merged().cut(_PIECES * reach, reach))
    if options.uses_profile and options.truncated == "ends":
        found = found.beside(_truncated(task, judge, windows))
    elif options.uses_profile and options.truncated == "anywhere":
        found = found.beside(judge.scored(wider.merged().cut(2 * reach, reach), ANYWHERE))
    found = task.owned(_settled(task, judge, found))
    return found, _aligned(task, found)


def _truncated(task: Task, judge: Judge, windows: Windows) -> Candidates:
    strands, found = task.strands, Candidates.none()
    for kind, own in at_ends(strands, windows, task.query.reach):
        found = found.beside(judge.scored(own, kind))
    if not found.spans.size:
        return found
    found = found.take(winners(found.spans, found.bits))
    near = strands.around(found.spans, *[task.query.info.columns // 4] * 2)
    view = strands.view_of(near.starts)
    views = strands.views.take(view)
    short = strands.has_start[view] & strands.has_end[view] & (views.lengths <= task.query.reach)
    reaches = near.starts == views.starts, near.ends == views.ends
    more = [
        judge.scored(near.take(short & x), kind) for kind, x in zip(SHORT, reaches, strict=True)
    ]
    return reduce(Candidates.beside, more, found)


def _extensions(task: Task, found: Candidates) -> Windows:
    """Return wider windows where an envelope may have cut a hit short.

    It may have if the hit reaches its edge, or if the profile matches more beyond a long insertion.
    """
    query, strands, spans, windows = task.query, task.strands, found.spans, found.windows
    more, room = query.info.columns // 4 + 16, (2 * query.reach - spans.lengths).clip(0)
    near, others = strands.around(spans, room, room), spans.merged()

    def matches(flanks: Windows) -> NDArray[np.bool_]:
        bits = cascade.forward_bits(query, strands.text, flanks) - np.log2(flanks.lengths + 1)
        free = others.starts.searchsorted(flanks.ends) == others.ends.searchsorted(
            flanks.starts, "right"
        )
        return np.asarray(free & (bits > _PART_OF_A_HIT))

    before, after = Windows(near.starts, spans.starts), Windows(spans.ends, near.ends)
    wider = strands.around(
        windows, (spans.starts == windows.starts) * more, (spans.ends == windows.ends) * more
    )
    wider = Windows(
        np.where(matches(before), np.minimum(near.starts, wider.starts), wider.starts),
        np.where(matches(after), np.maximum(near.ends, wider.ends), wider.ends),
    )
    return wider.take(wider.lengths > windows.lengths)


def _settled(task: Task, judge: Judge, found: Candidates) -> Candidates:
    """Drop the hits that overlap better ones, and look again at what those leave of them."""
    again = judge.scored if task.pvalues.envelope else judge.scanned
    for _ in range(_RESCANS):
        if (won := winners(found.spans, found.bits)).all():
            return found
        losers, found = found.take(~won), found.take(won)
        parts, owners = free_parts(losers.windows, found.spans)
        own = losers.spans.take(owners)
        if (parts := parts.take(2 * parts.within(own).lengths >= own.lengths)).size:
            found = found.beside(again(parts.take(parts.outermost())))
    return found.take(winners(found.spans, found.bits))


def _aligned(task: Task, found: Candidates) -> list[Aligned]:
    query, options, text = task.query, task.criteria.options, task.strands.text
    by_cyk = options.align_by_cyk or not options.uses_profile
    results: dict[int, Aligned] = {}
    views = task.strands.views.take(task.strands.view_of(found.spans.starts))
    reaches = np.stack([found.spans.starts == views.starts, found.spans.ends == views.ends], axis=1)
    for kind in PASSES:
        if not (numbers := np.flatnonzero(found.passes == kind.number).tolist()):
            continue
        chosen = AlignOptions(
            local=options.local,
            trunc=kind.truncated,
            method="cyk" if by_cyk else "optacc",
            banded=options.uses_profile or query.info.columns * query.reach**2 > _CHEAP_ALIGNMENT,
            tau=_ALIGNMENT_TAU,
            confidence=not by_cyk,
            check_strand=False,
        )
        batch, own = found.spans.take(np.array(numbers)).batch(text), iter(numbers)
        for part in _aligner(query, options.local, kind).align_here(
            batch, chosen, Worker(text.stop)
        ):
            paths = split_paths(part.batch, part.labels, part.confidence)
            for path, mode in zip(paths, part.modes.tolist(), strict=True):
                number = next(own)
                results[number] = Aligned(
                    path, _truncation(query, reaches[number] | (kind == ANYWHERE), kind, mode, path)
                )
    return [results[number] for number in range(found.spans.size)]


def _truncation(
    query: Query, reaches: NDArray[np.bool_], kind: Pass, mode: int, path: Path
) -> Truncation:
    """A whole subtree that `reaches` a sequence's end is cut off from the rest of the model too."""
    if kind.truncated and len(columns := path.labels[path.labels % KINDS == MATCHED] // KINDS):
        start, end = reaches & missing_sides(kind.truncated, kind.only)
        mode |= 2 * (start and columns[0] > 1) + (end and columns[-1] < query.info.columns)
    return TRUNCATIONS[mode]
