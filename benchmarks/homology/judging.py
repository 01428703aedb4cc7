"""Which hits are true, and the figures that follow. They are rmark's, with bootstrap intervals."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.hits import Row
from gramc.alphabet import Floats

_RESAMPLES = 10_000


class Place(NamedTuple):
    sequence: str
    strand: str
    low: int  # from one, inclusive
    high: int

    def shared(self, other: "Place") -> int:
        same = self.sequence == other.sequence
        return same * max(min(self.high, other.high) - max(self.low, other.low) + 1, 0)


class Outcome(NamedTuple):
    """One family's scores, higher for better. A member with no hit has minus infinity."""

    members: Floats
    false: Floats

    @property
    def found(self) -> int:
        """The members above the best false hit."""
        return int(np.sum(self.members > self.false.max(initial=-np.inf)))

    @property
    def missed(self) -> int:
        return len(self.members) - self.found

    @property
    def errors(self) -> int:
        """The fewest misses plus false hits at any one cut-off."""
        cuts = np.unique(self.members[self.members > -np.inf])
        missed = np.searchsorted(np.sort(self.members), cuts)
        passed = len(self.false) - np.searchsorted(np.sort(self.false), cuts)
        return int((missed + passed).min(initial=len(self.members)))

    @classmethod
    def pooled(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        return cls._make(map(np.concatenate, zip(*outcomes, strict=True)))


class Planted:
    def __init__(self, folder: Path) -> None:
        self.members: dict[str, list[Place]] = {}
        with (folder / "positives.tsv").open(newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                place = Place(row["target"], row["strand"], int(row["start"]), int(row["end"]))
                self.members.setdefault(row["family"], []).append(place)
        self._all = [place for own in self.members.values() for place in own]

    def is_false(self, place: Place) -> bool:
        return not any(map(place.shared, self._all))

    def outcome(self, family: str, hits: Sequence[Row], by_evalue: bool = False) -> Outcome:
        """A true hit shares over half of the shorter of itself and a member, on its strand."""
        scored = [
            (Place(*x[1:5]), -np.log10(max(x.evalue, 1e-300)) if by_evalue else x.score)
            for x in hits
        ]

        def best(member: Place) -> float:
            return max(
                (
                    score
                    for place, score in scored
                    if place.strand == member.strand
                    and 2 * place.shared(member) > min(x.high - x.low + 1 for x in (place, member))
                ),
                default=-np.inf,
            )

        false = [score for place, score in scored if self.is_false(place)]
        return Outcome(np.array(list(map(best, self.members[family]))), np.array(false))


def interval(values: Floats, totals: Floats | None = None) -> tuple[float, float]:
    """Return the central 95 % of a sum over families, or of a ratio of two, as they are redrawn."""
    draws = np.random.default_rng(1).integers(len(values), size=(_RESAMPLES, len(values)))
    sums = values[draws].sum(axis=1) / (1 if totals is None else totals[draws].sum(axis=1))
    low, high = np.quantile(sums, [0.025, 0.975])
    return low, high
