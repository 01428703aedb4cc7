"""The most probable labelling of a sequence, when many parses may give the same one.

That is NP-hard in general, so this is a search with a deadline. Bounds on each residue's label
make a *box* of labellings, whose total probability is one constrained Inside run. A box that holds
no more unexamined probability than the best labelling so far cannot hold a better one, and the
answer is proven when no other box is left. Samples show which labellings to examine and where to
cut a box in even halves, but the proof does not rest on them.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Batch, Bytes, Floats, Integers
from gramc.compiler.derivations import Deriver, Request
from gramc.compiler.program import WIDE_LENGTH, Constrained
from gramc.compiler.semirings import INSIDE
from gramc.errors import LimitError
from gramc.tasks.workers import Workers

LabelRows = NDArray[np.int32]

_ERROR = 3e-4  # Inside's relative error is below this: see MARGIN in runtime/scaling.h.
_FIRST_SAMPLES = 256
_MOST_SAMPLED_LABELS = 1 << 22
_RUNS_AT_ONCE = 96
_CHART_BYTES_PER_SECOND = 2e9


class Labelling(NamedTuple):
    labels: LabelRows
    bits: float  # of all its parses together
    probability: float  # given the sequence
    proven: bool
    of_best_parse: bool


def most_probable(
    deriver: Deriver, batch: Batch, unambiguous: bool, budget: float, cpu: int | None
) -> list[Labelling | None]:
    """Search for `budget` seconds for each sequence whose best parse does not settle it."""
    program = deriver.program
    totals = program.score(batch, INSIDE, cpu)
    bits, labels = deriver.labels(batch, Request(), cpu)
    if not unambiguous and len(batch):
        exact = np.concatenate(labels, axis=1)[0]
        bits = program.score(Constrained(batch.codes, batch.offsets, exact, exact), INSIDE, cpu)
    found: list[Labelling | None] = []
    for rows, own, total in zip(labels, bits.tolist(), totals.tolist(), strict=True):
        share = min(2 ** (own - total), 1.0)
        settled = unambiguous or share > 0.5 + _ERROR
        found.append(Labelling(rows[0], own, share, settled, True) if total > -np.inf else None)

    searches = {
        number: _Search(deriver, batch[number], totals[number], first)
        for number, first in enumerate(found)
        if first and not first.proven and budget > 0
    }
    for search in {search.wide: search for search in searches.values()}.values():
        search.load_kernels()
    with Workers(cpu) as workers:
        numbers = list(searches)
        # Each search is dropped as it ends, with its samples.
        results = workers.map(lambda number: searches.pop(number).run(budget), numbers)
        for number, result in zip(numbers, results, strict=True):
            found[number] = result
    return found


@dataclass
class _Box:
    lowest: LabelRows
    highest: LabelRows
    probability: float
    members: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    known: int = 0  # how many of the search's labellings `members` has been drawn from


class _Search:
    def __init__(self, deriver: Deriver, codes: Bytes, total: float, first: Labelling) -> None:
        self.deriver, self.codes, self.total, self.first = deriver, codes, total, first
        self.wide = len(codes) <= WIDE_LENGTH
        # The labellings met so far, how often each was sampled, and its probability if examined.
        self.rows = first.labels[None]
        self.numbers = {first.labels.tobytes(): 0}
        self.counts = np.zeros(1)
        self.examined = np.array([first.probability])
        self.samples = 0
        chart = len(deriver.program.lowered.flow.circuit.nodes) * len(codes) ** 2 * 4
        self.seconds_to_sample = chart / _CHART_BYTES_PER_SECOND
        self.seconds_to_run = self.seconds_to_sample / 10

    def load_kernels(self) -> None:
        """Compile now, so that the budget goes to the search alone."""
        program = self.deriver.program
        for semiring in INSIDE[:2]:
            target = program.target(semiring)._replace(wide=self.wide, constrained=True)
            program.load(target, "score")
        self.deriver.labels(Batch(self.codes[:0], np.zeros(2, np.int64)), Request(1, 0))

    def run(self, budget: float) -> Labelling:
        deadline = time.monotonic() + budget
        width = len(self.codes)
        boxes = [_Box(np.zeros(width, np.int32), np.full(width, 1 << 30, np.int32), 1.0)]
        starved = True
        with suppress(LimitError):  # Without memory for samples, the best so far stands.
            while boxes and (left := deadline - time.monotonic()) > self.seconds_to_run:
                if starved and (left < self.seconds_to_sample or not self._sample()):
                    break
                left = deadline - time.monotonic()
                runs = int(np.clip(left / (self.seconds_to_run or 1e-9) / 2, 1, _RUNS_AT_ONCE))
                if starved:
                    likeliest = np.argsort(-self.counts * (self.examined == 0), kind="stable")
                    self._evaluate(likeliest[: min(runs, 16)].tolist(), [])
                boxes, starved = self._refine(boxes, runs)
        best = int(self.examined.argmax())
        if self.examined[best] <= self.first.probability * (1 + 1e-5):
            return self.first._replace(proven=not boxes)  # Rounding does not break a tie.
        share = min(float(self.examined[best]), 1.0)
        return Labelling(self.rows[best], self.total + np.log2(share), share, not boxes, False)

    def _sample(self) -> bool:
        room = _MOST_SAMPLED_LABELS // len(self.codes) - len(self.rows)
        if (draws := min(max(_FIRST_SAMPLES, 2 * self.samples), room, 20_000)) < _FIRST_SAMPLES:
            return False
        batch = Batch(self.codes, np.array([0, len(self.codes)]))
        _, (drawn,) = self.deriver.labels(batch, Request(draws, self.samples), cpu=1)
        self.samples += draws
        numbers = [self.numbers.setdefault(row.tobytes(), len(self.numbers)) for row in drawn]
        added = len(self.numbers) - len(self.rows)
        self.rows = np.pad(self.rows, ((0, added), (0, 0)))
        self.rows[numbers] = drawn
        self.counts = np.pad(self.counts, (0, added)) + np.bincount(
            numbers, minlength=len(self.rows)
        )
        self.examined = np.pad(self.examined, (0, added))
        return True

    def _refine(self, boxes: list[_Box], runs: int) -> tuple[list[_Box], bool]:
        """Work on the last boxes. Return those still open, and whether they need more samples."""
        best = self.examined.max()
        rows: list[int] = []
        halves: list[_Box] = []
        waiting, starved = [], []
        while boxes and len(rows) + len(halves) < runs:
            box = boxes.pop()
            fresh = self.rows[box.known :]
            inside = ((box.lowest <= fresh) & (fresh <= box.highest)).all(axis=1)
            box.members = np.append(box.members, box.known + np.flatnonzero(inside))
            box.known = len(self.rows)
            examined = self.examined[box.members]
            if box.probability * (1 + _ERROR) - examined.sum() <= best:
                continue
            if not len(members := box.members[examined == 0]):
                starved.append(box)
            elif 2 * (counts := self.counts[members]).max() > counts.sum():
                rows.append(members[counts.argmax()])
                waiting.append(box)
            else:
                halves += self._halves(box, self.rows[members], counts)
        self._evaluate(rows, halves)
        # The likeliest boxes go first, since a better labelling there closes others.
        busy = sorted(boxes + waiting + halves, key=lambda box: box.probability)
        return starved + busy, bool(starved) and not (waiting or halves)

    def _halves(self, box: _Box, rows: LabelRows, counts: Floats) -> list[_Box]:
        """Cut a box beside the label of its likeliest row that splits its samples most evenly."""
        limits = rows[counts.argmax()] - np.array([[0], [1]], np.int32)
        below = np.array([counts @ (rows <= limit) for limit in limits])
        side, position = np.unravel_index(np.abs(2 * below - counts.sum()).argmin(), below.shape)
        limit, highest, lowest = limits[side, position], box.highest.copy(), box.lowest.copy()
        highest[position], lowest[position] = limit, limit + 1
        is_low = self.rows[box.members, position] <= limit
        return [
            _Box(box.lowest, highest, 0.0, box.members[is_low], box.known),
            _Box(lowest, box.highest, 0.0, box.members[~is_low], box.known),
        ]

    def _evaluate(self, rows: list[int], boxes: list[_Box]) -> None:
        """Find the probabilities of some labellings and some boxes."""
        if not (count := len(rows) + len(boxes)):
            return
        start = time.monotonic()
        batch = Constrained(
            np.tile(self.codes, count),
            np.arange(count + 1) * len(self.codes),
            np.vstack([self.rows[rows], *(box.lowest for box in boxes)]).ravel(),
            np.vstack([self.rows[rows], *(box.highest for box in boxes)]).ravel(),
        )
        shares = np.exp2(self.deriver.program.score(batch, INSIDE, 1, self.wide) - self.total)
        self.examined[rows] = np.maximum(shares[: len(rows)], 1e-300)
        for box, share in zip(boxes, shares[len(rows) :].tolist(), strict=True):
            box.probability = share
        self.seconds_to_run = (time.monotonic() - start) / count
