"""How much effort each window gets, on the way from the filters to a hit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.compiler.windows import Windows
from gramc.tasks.search.cascade import forward_bits
from gramc.tasks.search.found import Candidates, Task
from gramc.tasks.search.passes import WHOLE, Pass
from gramc.tasks.search.rivals import free_parts
from gramc.tasks.search.scoring import Scorer

_SURE = 12  # bits by which the profile alone beats the model's threshold
_QUICK_SLACK = 1.5  # bits that a weak hit may lose in a quick scan, and still be kept
_QUICK_TAU, _TAU = 1e-2, 5e-6  # what a band may leave out

# A window's cost with no bands is modes times columns times the square of its length. Above these,
_QUICK = 1e6  # a doubtful window must pass a quick scan,
_SURE_BANDS = 4e6  # a sure one is scored within bands, as is any of Infernal's grammar,
_NEARBY = 2e7  # a doubtful hit is scored only in its own surroundings,
_ANY_BANDS = 3e8  # and any is scored within bands.


class Judge:
    def __init__(self, task: Task) -> None:
        self.task, self.query, options = task, task.query, task.criteria.options
        text, background = task.strands.text, task.strands.background_bits(options.background)
        self.scorer = Scorer(
            task.query, options.local, options.algebra, options.null3, text, background
        )
        self.least = float(task.criteria.significance.score(np.array(task.pvalues.model or 1.0)))

    def scanned(self, windows: Windows) -> Candidates:
        """Score windows of any length, with no help from the profile."""
        if self.task.pvalues.model:
            thresholds = self._quick_thresholds(windows)
            spans = self.scorer.spans(windows, thresholds, rough=True, limits="tight")
            near = Windows(spans["end"] - self.query.reach, spans["start"] + self.query.reach)
            windows = near.within(windows.take(spans["window"])).merged()
        return _candidates(self.scorer.spans(windows, self._thresholds(windows)), windows, WHOLE)

    def scored(self, windows: Windows, kind: Pass = WHOLE, filtered: bool = True) -> Candidates:
        """Score windows that hold about one hit each."""
        if not windows.size:
            return Candidates.none()
        doubtful, sure = self._costs(windows, kind) > _QUICK, np.zeros(windows.size, bool)
        sure[doubtful] = self._is_sure(windows.take(doubtful))
        doubtful &= ~sure
        if filtered and self.task.pvalues.model and (own := windows.take(doubtful)).size:
            spans = self.scorer.banded_spans(own, self._quick_thresholds(own), kind, _QUICK_TAU)
            near = self._surroundings(_candidates(spans, own, kind), kind)
            windows = windows.take(~doubtful).beside(near)
            sure = np.append(sure[~doubtful], np.zeros(near.size, bool))
        sure |= self.query.summary.imported
        banded = self._costs(windows, kind) > np.where(sure, _SURE_BANDS, _ANY_BANDS)
        exact = windows.take(~banded)
        spans = self.scorer.spans(exact, self._thresholds(exact), kind, longest=self.scorer.longest)
        return _candidates(spans, exact, kind).beside(self._banded(windows.take(banded), kind))

    def _banded(self, windows: Windows, kind: Pass) -> Candidates:
        if not windows.size:
            return Candidates.none()
        strict = self.query.summary.imported  # as Infernal's are
        spans = self.scorer.banded_spans(windows, self._thresholds(windows), kind, _TAU, strict)
        found = _candidates(spans, windows, kind)
        if any(kind.holds):
            return found
        # Bands follow one hit, so others may lie beside it.
        rest, _ = free_parts(found.windows, found.spans.merged())
        rest = rest.take(rest.outermost())
        return found.beside(
            self.scored(rest.take(rest.lengths > self.query.info.columns // 3), kind)
        )

    def _surroundings(self, found: Candidates, kind: Pass) -> Windows:
        costly = self._costs(found.windows, kind) > _NEARBY
        margin = np.where(costly, found.spans.lengths // 2 + 64, found.windows.lengths)
        near = Windows(found.spans.starts - margin, found.spans.ends + margin).within(found.windows)
        return near.take(near.outermost())

    def _costs(self, windows: Windows, kind: Pass) -> Floats:
        lengths = np.minimum(windows.lengths, self.scorer.longest)
        modes = 1 + kind.truncated * (1 if kind.only else 3)
        return np.asarray(modes * self.query.info.columns * lengths**2.0)

    def _is_sure(self, windows: Windows) -> NDArray[np.bool_]:
        # Among the many places that a window offers, some do well by chance.
        bits = forward_bits(self.query, self.scorer.text, windows) - np.log2(windows.lengths)
        return np.asarray(bits > np.maximum(self._thresholds(windows), 0) + _SURE)

    def _thresholds(self, windows: Windows) -> Floats:
        return np.asarray(np.maximum(self.task.reporting(windows), self.least))

    def _quick_thresholds(self, windows: Windows) -> Floats:
        """A quick scan can miss much of a strong hit, so these lag behind high thresholds."""
        above = self._thresholds(windows) - self.least
        return np.asarray(self.least + np.minimum(above, 3 + above / 4) - _QUICK_SLACK)


def _candidates(spans: NDArray[Any], windows: Windows, kind: Pass) -> Candidates:
    own, passes = Windows(spans["start"], spans["end"]), np.full(len(spans), kind.number)
    return Candidates(own, windows.take(spans["window"]), spans["bits"], spans["bias"], passes)
