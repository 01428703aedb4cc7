"""Units of work: some models on some chunks. They can be pickled, and run in any order anywhere."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Integers
from gramc.compiler.windows import Windows, distinct
from gramc.tasks.search import cascade
from gramc.tasks.search.chunks import Chunks, Strands
from gramc.tasks.search.found import Found, Passed, Task
from gramc.tasks.search.model_hits import model_hits
from gramc.tasks.search.options import Thresholds
from gramc.tasks.search.profile_hits import profile_hits
from gramc.tasks.search.queries import Query, legend_of
from gramc.tasks.search.significance import Criteria

_GC = RNA.shares[:, 1:3].sum(axis=1)


class Outcome(NamedTuple):
    hits: dict[int, list[Found]]  # by model
    passed: Integers  # by model, or by sequence from the unit's first: as in `Passed`


class Unit(NamedTuple):
    queries: list[tuple[Query, Criteria]]
    chunks: Chunks
    by_sequence: bool  # whether to count what passes by sequence, and not by model
    stop: NDArray[np.int32]

    def run(self) -> Outcome:
        options, places = self.queries[0][1].options, self.chunks.places
        strands = Strands(self.chunks, options.strand, self.stop)
        sequences = places.sequences - places.sequences[0]
        passed = Passed.zeros(sequences[-1] + 1 if self.by_sequence else len(self.queries))

        def tell(number: int, stage: int, windows: Windows) -> None:
            own = strands.in_cores(windows)
            rows = sequences[strands.chunk_of(windows)] if self.by_sequence else number + 0 * own
            np.add.at(passed[:, stage, 0], rows, np.sign(own))
            np.add.at(passed[:, stage, 1], rows, own)

        hits: dict[int, list[Found]] = {}
        tiers = options.tiers(places.spaces)[strands.chunks]
        for tier in distinct(tiers).tolist():
            pvalues = [
                options.thresholds(tier, each.profile_only, query.summary.own_filter)
                for query, each in self.queries
            ]
            seeded = self._seeded(pvalues, strands, strands.views.take(tiers == tier))
            for number, (query, criteria) in enumerate(self.queries):
                task = Task(query, criteria, pvalues[number], strands, partial(tell, number))
                for found in _hits(task, seeded[number]):
                    hits.setdefault(query.info.number, []).append(found)
        return Outcome(hits, passed)

    def _seeded(self, pvalues: list[Thresholds], strands: Strands, views: Windows) -> list[Windows]:
        wanted = {k: own.ungapped for k, own in enumerate(pvalues) if own.ungapped}
        queries = [self.queries[k][0] for k in wanted]
        found = (
            cascade.seed_windows(queries, list(wanted.values()), strands, views) if wanted else []
        )
        seeded = dict(zip(wanted, found, strict=True))
        return [seeded.get(k, views) for k in range(len(pvalues))]


def _hits(task: Task, windows: Windows) -> Iterator[Found]:
    query, criteria, pvalues, strands, tell = task
    if not windows.size or strands.text.stop[0]:
        return
    tell(Passed.UNGAPPED, windows)
    if pvalues.forward:
        own_filter = query.summary.own_filter
        composition = criteria.options.discounts_composition(criteria.profile_only, own_filter)
        windows = cascade.forward_filter(query, pvalues.forward, strands, windows, composition)
    if not windows.size:
        return
    tell(Passed.FORWARD, windows.merged())
    found, alignments = (profile_hits if criteria.profile_only else model_hits)(task, windows)
    views = strands.view_of(found.spans.starts)
    columns = (
        strands.places.sequences[strands.chunks[views]],
        strands.minus[views],
        *strands.in_sequence(found.spans),
        *found[2:],
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for row, aligned in zip(rows, alignments, strict=True):
        path, truncation = aligned
        extent = legend_of(query).extent(path.labels, truncation, criteria.options.local)
        yield Found._make([*row, *extent, float(_GC[path.codes].sum()) / len(path.codes), aligned])
