"""A grammar compiled for scanning: the best spans of long windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.compiler.compiled import Compiled
from gramc.compiler.semirings import Semiring
from gramc.compiler.stored import Limits, ScanPlan
from gramc.compiler.structs import Fields, Loaded
from gramc.compiler.targets import Target
from gramc.compiler.windows import Text, Windows, collected

_SPAN = np.dtype([(x, "i4") for x in ("window", "start", "end")] + [("bits", "f4"), ("bias", "f4")])
SPAN = np.dtype([(x, "i8") for x in ("window", "start", "end")] + [("bits", "f8"), ("bias", "f8")])
"""Positions are in the text. `bias` has been subtracted from `bits`."""


class Bias(NamedTuple):
    """A second null model with a span's own composition, at these prior odds."""

    odds: float
    shares: Floats  # by code and residue
    background: Floats


class Null(NamedTuple):
    """A null model in place of the one that the grammar's odds are against."""

    bits: NDArray[np.float32]  # beside the text's codes
    replaced: NDArray[np.float32]  # by code


class Scanner(Compiled):
    def __init__(self, plan: ScanPlan, instructions: str | None = None) -> None:
        super().__init__(instructions)
        self.plan = plan

    def spans(
        self,
        semirings: Sequence[Semiring],
        text: Text,
        windows: Windows,
        thresholds: Floats,
        longest: int,
        *,
        limits: Limits = "thorough",
        bias: Bias | None = None,
        null: Null | None = None,
        bands: NDArray[np.int32] | None = None,
        strict: bool = False,
        holds: tuple[bool, bool] = (False, False),
        modes: Sequence[int] = range(32),
    ) -> NDArray[Any]:
        """Return each window's best span, the best that does not overlap it, and so on.

        Spans reach their window's threshold, and the ends of it that `holds` names, by one of the
        axiom's rules in `modes`. `bands` are by [window, gap, first or last position in it].
        Unless `strict`, spans that share a vector with those in a band count too.
        """
        order = np.argsort(-windows.lengths, kind="stable")
        fields: dict[str, Any] = {
            "limits": np.minimum(self.plan.limits[limits], longest),
            "longest": longest,
            "holds_start": holds[0],
            "holds_end": holds[1],
            "modes": sum(1 << mode for mode in modes),
            "thresholds": np.asarray(thresholds, float),
            "unsure": np.zeros(windows.size, bool),
        }
        if bias:
            fields |= {"bias_odds": bias.odds, "shares": bias.shares, "background": bias.background}
        if null:
            fields |= {"null_bits": null.bits, "own_null_bits": null.replaced}
        if bands is not None:
            fields |= {"bands": bands, "strict": strict}
        found = [np.zeros(0, SPAN)]
        for semiring in semirings:
            if len(order) and self.plan.parameters.fit(semiring):
                driver, plan = self._load(semiring)
                job = text.job(self.ffi, "gramc_scan_job", windows, order, **fields)
                finished = driver.search(plan.pointer, job.pointer)
                spans = collected(
                    self.ffi, driver, job.pointer.spans, job.pointer.span_count, _SPAN
                )
                if not finished:
                    raise MemoryError
                found.append(spans.astype(SPAN))
                order = order[fields["unsure"][order]]
        spans = np.concatenate(found)
        for side in "start", "end":
            spans[side] += windows.starts[spans["window"]]
        return spans

    def _load(self, semiring: Semiring) -> Loaded:
        plan = self.plan

        def fields() -> Fields:
            entries = semiring.values(plan.entries)
            return plan.fields | plan.parameters.fields(semiring) | {"entries": entries}

        target = Target(semiring, self.instructions, False, plan.codes)
        return self.loaded(target, "scan", plan.shapes, fields)
