"""One model's work on some strands, and its hits before they have names and E-values."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Batch, Floats, Integers
from gramc.compiler.windows import Windows
from gramc.formats.hits import Path, Truncation
from gramc.tasks.search.chunks import Strands
from gramc.tasks.search.options import Thresholds
from gramc.tasks.search.queries import Query
from gramc.tasks.search.significance import Criteria


class Passed:
    """The stages whose pieces and residues are counted, in the order of `Tally`."""

    STAGES = UNGAPPED, FORWARD, ENVELOPES, SCORED = range(4)

    @classmethod
    def zeros(cls, rows: int) -> Integers:
        return np.zeros((rows, len(cls.STAGES), 2), np.int64)


class Candidates(NamedTuple):
    """Spans of a text, each with the window that it was found in."""

    spans: Windows
    windows: Windows
    bits: Floats
    bias: Floats
    passes: Integers

    @classmethod
    def none(cls) -> "Candidates":
        return cls(Windows.none(), Windows.none(), np.zeros(0), np.zeros(0), np.zeros(0, np.int64))

    def take(self, chosen: NDArray[np.bool_]) -> "Candidates":
        numbers = np.flatnonzero(chosen)
        return Candidates._make(each.take(numbers) for each in self)

    def beside(self, other: "Candidates") -> "Candidates":
        windows = self.spans.beside(other.spans), self.windows.beside(other.windows)
        return Candidates._make([*windows, *map(np.append, self[2:], other[2:])])


class Task(NamedTuple):
    """`tell` hears what a stage of `Passed` has let through."""

    query: Query
    criteria: Criteria
    pvalues: Thresholds
    strands: Strands
    tell: Callable[[int, Windows], None]

    def reporting(self, windows: Windows) -> Floats:
        return self.criteria.reporting(self.strands.places.spaces[self.strands.chunk_of(windows)])

    def owned(self, found: Candidates) -> Candidates:
        """Keep the hits that do not lie wholly in another chunk's core."""
        self.tell(Passed.SCORED, found.spans)
        return found.take(self.strands.in_cores(found.spans) > 0)


class Aligned(NamedTuple):
    path: Path
    truncation: Truncation


class Found(NamedTuple):
    """`start` and `end` are half-open, on the plus strand of the batch's sequence."""

    sequence: int
    minus: bool
    start: int
    end: int
    bits: float
    bias: float
    search_pass: int
    model_start: int
    model_end: int
    gc: float
    aligned: Aligned


def split_paths(
    batch: Batch, labels: NDArray[np.int32], confidence: NDArray[np.float32] | None
) -> list[Path]:
    return [
        Path(batch.codes[a:b], labels[a:b], None if confidence is None else confidence[a:b])
        for a, b in pairwise(batch.offsets.tolist())
    ]
