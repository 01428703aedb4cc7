"""Searches and scans: sharing out the work, and gathering its hits."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from gramc.alphabet import Floats, Integers
from gramc.compiler.windows import Windows
from gramc.formats.fasta import Records
from gramc.formats.hits import Hit, ModelInfo, SequenceInfo, Stage, Tally
from gramc.tasks.search.chunks import Chunks, Places, context_for
from gramc.tasks.search.found import Found, Passed
from gramc.tasks.search.options import SearchOptions, Thresholds
from gramc.tasks.search.queries import Query
from gramc.tasks.search.rivals import winners
from gramc.tasks.search.significance import (
    Criteria,
    Mode,
    Significance,
    cutoff_of,
    uses_profile_alone,
)
from gramc.tasks.search.targets import Targets
from gramc.tasks.search.units import Unit
from gramc.tasks.workers import Workers

_MOST_RESIDUES, _MOST_CHUNKS, _MOST_MODELS = 6_000_000, 50_000, 24  # in one unit
_UNITS_EACH = 4  # that a batch makes for each worker, if it can
_LEAST_SHARED = 20_000  # residues; cutting finer only adds to the overhead


class Result(NamedTuple):
    """One model's hits in a search, or one sequence's in a scan, the most significant first."""

    query: ModelInfo | SequenceInfo
    hits: list[Hit]
    tally: Tally


@dataclass
class _Batch:
    """Some whole sequences, and what has been found in them so far."""

    names: list[str]
    descriptions: list[str]
    lengths: Integers
    first: int  # the number of the first among all sequences
    spaces: Floats
    passed: Integers
    found: dict[int, list[Found]] = field(default_factory=dict)
    waiting: int = 0  # units

    def info(self, k: int) -> SequenceInfo:
        description, length = self.descriptions[k].strip(), int(self.lengths[k])
        return SequenceInfo(self.names[k], description, length, self.first + k)


class Run:
    """`progress` is told how many more residues have been searched, counting each model."""

    def __init__(
        self,
        queries: Sequence[Query],
        options: SearchOptions,
        workers: Workers,
        progress: Callable[[int], object] = int,
    ) -> None:
        self.queries, self.options = queries, options
        self.workers, self.progress = workers, progress
        cutoffs = [cutoff_of(query, options) for query in queries]
        self.criteria = list(map(self._criteria, queries, cutoffs))
        self.columns = sum(query.info.columns for query in queries)

    def search(self, targets: Targets) -> Iterator[Result]:
        """Yield a result for each model. The search space is that of all the sequences."""
        options = self.options
        space = options.space * 1e6 if options.space else targets.count() * options.strands
        hits: list[list[Hit]] = [[] for _ in self.queries]
        passed = Passed.zeros(len(self.queries))
        sequences = residues = 0
        for batch in self._batches(targets, lambda x: np.full(len(x), float(space)), False):
            for hit in self._hits(batch):
                hits[hit.model.number].append(hit)
            passed += batch.passed
            sequences += len(batch.names)
            residues += int(batch.lengths.sum()) * options.strands
        (tier,) = options.tiers(np.array([space]))
        for query, criteria, own, counts in zip(
            self.queries, self.criteria, hits, passed.tolist(), strict=True
        ):
            pvalues = options.thresholds(tier, criteria.profile_only, query.summary.own_filter)
            tally = Tally(1, query.info.columns, sequences, residues, *_stages(counts, pvalues))
            yield Result(query.info, _ranked(own), tally)

    def scan(self, targets: Targets) -> Iterator[Result]:
        """Yield a result for each sequence. The search space is its own, for all the models."""
        options, models = self.options, len(self.queries)
        alone = all(criteria.profile_only for criteria in self.criteria)
        built = all(query.summary.own_filter for query in self.queries)

        def spaces(lengths: Integers) -> Floats:
            if options.space:
                return np.full(len(lengths), options.space * 1e6)
            return np.maximum(lengths, 1) * float(options.strands * models)

        pvalues: dict[int, Thresholds] = {}
        for batch in self._batches(targets, spaces, True):
            hits: dict[int, list[Hit]] = {}
            for hit in self._hits(batch):
                hits.setdefault(hit.sequence.number, []).append(hit)
            tiers = options.tiers(batch.spaces).tolist()
            pvalues |= {tier: options.thresholds(tier, alone, built) for tier in set(tiers)}
            for k, counts in enumerate(batch.passed.tolist()):
                info = batch.info(k)
                residues = info.length * options.strands * models
                tally = Tally(
                    models, self.columns, 1, residues, *_stages(counts, pvalues[tiers[k]])
                )
                yield Result(info, _ranked(hits.get(info.number, [])), tally)

    def _criteria(self, query: Query, cutoff: float | None) -> Criteria:
        options, own = self.options, query.summary
        if uses_profile_alone(query, options):
            significance = Significance(1 / own.profile_longest, *own.statistics["FORWARD"])
            return Criteria(options, True, significance, cutoff)
        mode = Mode(options.local, options.algebra, options.background)
        if not (line := own.calibration.get(mode.tag)):
            from gramc.tasks.search.calibrate import default_fit

            line = default_fit(query, mode, self.workers)
        return Criteria(options, False, Significance.from_line(line), cutoff)

    def _batches(
        self, targets: Targets, spaces: Callable[[Integers], Floats], by_sequence: bool
    ) -> Iterator[_Batch]:
        """Yield each batch once all its units are done."""
        batches: deque[_Batch] = deque()
        sent: deque[tuple[_Batch, Integers | slice, int]] = deque()

        def units() -> Iterator[Unit]:
            first = residues = 0
            for records in targets.batches():
                lengths = records.sequences.lengths
                rows = len(lengths) if by_sequence else len(self.queries)
                counts = Passed.zeros(rows)
                batch = _Batch(
                    records.names, records.descriptions, lengths, first, spaces(lengths), counts
                )
                own = list(self._units(records, batch.spaces, by_sequence, residues))
                residues += int(lengths.sum())
                batch.waiting, first = len(own), first + len(lengths)
                batches.append(batch)
                del records
                while own:
                    places = (unit := own.pop(0)).chunks.places
                    models = np.array([query.info.number for query, _ in unit.queries])
                    sequences = slice(places.sequences[0], places.sequences[-1] + 1)
                    work = len(models) * int(places.sizes.sum())
                    sent.append((batch, sequences if by_sequence else models, work))
                    yield unit

        for outcome in self.workers.map(Unit.run, units()):
            batch, rows, work = sent.popleft()
            batch.passed[rows] += outcome.passed
            batch.waiting -= 1
            for number, found in outcome.hits.items():
                batch.found.setdefault(number, []).extend(found)
            self.progress(work)
            while batches and not batches[0].waiting:
                yield batches.popleft()
        yield from batches

    def _units(
        self, records: Records, spaces: Floats, by_sequence: bool, before: int
    ) -> Iterator[Unit]:
        """Small units cost more, and matter less the more residues came `before`."""
        places = Places.of(records.sequences.lengths, spaces)
        if not len(places.cores):
            return
        ends = np.cumsum(places.sizes)
        share = ends[-1] / max(ends[-1], before / 2)
        wanted = (
            math.ceil(_UNITS_EACH * self.workers.count * share) if self.workers.count > 1 else 1
        )
        pairs = sorted(zip(self.queries, self.criteria, strict=True), key=lambda x: -x[0].reach)
        size = max(min(len(pairs) // wanted, _MOST_MODELS), 1)
        groups = [
            (context, alike[first : first + size])
            for context, own in groupby(pairs, lambda x: context_for(x[0].reach))
            for alike in [list(own)]
            for first in range(0, len(alike), size)
        ]
        parts = max(-(-wanted // len(groups)), -(-ends[-1] // _MOST_RESIDUES))
        residues = max(-(-ends[-1] // parts), _LEAST_SHARED if self.options.uses_profile else 1)
        shares = (ends - 1) // residues + np.arange(len(ends)) // _MOST_CHUNKS
        bounds = np.flatnonzero(np.diff(shares, prepend=-1, append=-1)).tolist()
        for first, end in pairwise(bounds):
            own = places.take(slice(first, end))
            chunks = {x: Chunks.cut(records.sequences, own, x) for x in dict(groups)}
            for context, group in groups:
                yield Unit(group, chunks[context], by_sequence, self.workers.stop)

    def _hits(self, batch: _Batch) -> Iterator[Hit]:
        # A place of its own for each strand of each sequence.
        origins = np.cumsum(batch.lengths) - batch.lengths
        for number, found in batch.found.items():
            query, criteria = self.queries[number], self.criteria[number]
            sequences, minus, starts, ends, bits = map(np.array, list(zip(*found, strict=True))[:5])
            shift = origins[sequences] + minus * batch.lengths.sum()
            # A hit that crosses a cut is found by the chunks on both sides.
            won = winners(Windows(starts + shift, ends + shift), bits)
            evalues = criteria.significance.evalues(bits, batch.spaces[sequences])
            included = criteria.included(bits, evalues).tolist()
            for k in np.flatnonzero(won).tolist():
                own = found[k]
                ends_as_read = (own.start + 1, own.end)[:: -1 if own.minus else 1]
                yield Hit(
                    query.info,
                    batch.info(own.sequence),
                    ends_as_read[0],
                    ends_as_read[1],
                    "-" if own.minus else "+",
                    own.model_start,
                    own.model_end,
                    own.bits,
                    own.bias,
                    float(evalues[k]),
                    included[k],
                    "hmm" if criteria.profile_only else "cm",
                    own.aligned.truncation,
                    own.search_pass,
                    own.gc,
                    own.aligned.path,
                )


def _stages(counts: list[list[int]], expected: Thresholds) -> list[Stage]:
    return [Stage(own[0], own[1], pvalue) for own, pvalue in zip(counts, expected, strict=True)]


def _ranked(hits: list[Hit]) -> list[Hit]:
    def rank(hit: Hit) -> tuple[float, ...]:
        place = hit.sequence.number, hit.start, hit.end, hit.model.number
        return hit.evalue, -hit.score, *place

    return sorted(hits, key=rank)
