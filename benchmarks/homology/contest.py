"""Scoring a model with no filters on a family's members, and on the false hits that rival them.

This compares many models at a small share of the cost of searching the whole genome with each.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

import gramc
from benchmarks.hits import Row
from benchmarks.homology.judging import Outcome, Place, Planted
from gramc.alphabet import RNA, Batch, Bytes
from gramc.compiler.windows import Text, Windows
from gramc.formats.fasta import read_fasta
from gramc.tasks.search.scoring import Scorer

_RIVALS, _MARGIN = 40, 25  # from each search, and residues around each place


class Contest:
    def __init__(self, folder: Path) -> None:
        self.planted = Planted(folder)
        self.genome = {
            name: block.sequences[k]
            for block in read_fasta(folder / "genome.fa")
            for k, name in enumerate(block.names)
        }

    def rivals(self, searches: Iterable[list[Row]]) -> list[Place]:
        """Return the best false hits of each search, with each place once."""
        found: list[Place] = []
        for hits in searches:
            places = (Place(*x[1:5]) for x in sorted(hits, key=lambda x: -x.score)[: 3 * _RIVALS])
            for place in list(filter(self.planted.is_false, places))[:_RIVALS]:
                if not any(place.shared(x) for x in found if x.strand == place.strand):
                    found.append(place)
        return found

    def outcome(
        self, model: gramc.Model, family: str, rivals: list[Place], algebra: str
    ) -> Outcome:
        members = self.planted.members[family]
        pieces = list(map(self._around, members + rivals))
        ends = np.cumsum(list(map(len, pieces)))
        scorer = Scorer(
            model.query, True, algebra, True, Text(np.concatenate(pieces), np.zeros(1, np.int32))
        )
        windows = Windows(np.append(0, ends[:-1]), ends)
        spans = scorer.spans(windows, np.zeros(len(ends)), longest=scorer.longest)
        # As in `Planted.outcome`, half of a hit, or of the place, must be shared.
        inner = Windows(windows.starts + _MARGIN, ends - _MARGIN).take(spans["window"])
        own = Windows(spans["start"], spans["end"])
        true = 2 * own.within(inner).lengths > np.minimum(own.lengths, inner.lengths)
        spans, best = spans[true | (spans["window"] >= len(members))], np.full(len(ends), -np.inf)
        np.maximum.at(best, spans["window"], spans["bits"])
        return Outcome(best[: len(members)], best[len(members) :])

    def _around(self, place: Place) -> Bytes:
        codes = self.genome[place.sequence][max(place.low - 1 - _MARGIN, 0) : place.high + _MARGIN]
        if place.strand == "+":
            return codes
        return RNA.reverse_complement(Batch(codes, np.array([0, len(codes)]))).codes
