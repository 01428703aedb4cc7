"""A model's own scores on windows: within limits on lengths, or within a profile's bands."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Floats
from gramc.compiler.banded import Banded, Job, Task, Worker
from gramc.compiler.scanner import SPAN, Bias, Null, Scanner
from gramc.compiler.semirings import CYK, INSIDE, Semiring
from gramc.compiler.windows import Text, Windows
from gramc.family.bands import completed
from gramc.formats.hits import Cut
from gramc.tasks.align import PROFILE_BYTES
from gramc.tasks.plans import missing_sides
from gramc.tasks.search.passes import WHOLE, Pass
from gramc.tasks.search.queries import Query

_FAR_FROM_UNDERFLOW = -40  # bits, which is far enough for a filter, or for random sequences


@lru_cache(maxsize=32)
def _scanner(query: Query, local: bool, truncated: bool, only: Cut | None) -> Scanner:
    return Scanner(query.plans.scan(local, truncated, only))


@lru_cache(maxsize=32)
def _profile(query: Query, local: bool, kind: Pass) -> Banded:
    cut = missing_sides(kind.truncated, kind.only)
    return Banded(query.plans.scan_profile(local, cut, kind.holds))


class Scorer(NamedTuple):
    query: Query
    local: bool
    algebra: str
    null3: bool
    text: Text
    background: NDArray[np.float32] | None = None  # its bits beside the text's codes

    def _semirings(self, thresholds: Floats, rough: bool) -> tuple[Semiring, ...]:
        # With no local ends to take its place, a part can matter although float32 has lost it.
        narrow = self.local or (rough and thresholds.min() > _FAR_FROM_UNDERFLOW)
        return CYK if self.algebra == "cyk" else INSIDE if narrow else INSIDE[1:]

    @property
    def longest(self) -> int:
        """Where the profile points to a hit, it may be longer than is expected."""
        return 2 * self.query.reach

    def spans(
        self,
        windows: Windows,
        thresholds: Floats,
        kind: Pass = WHOLE,
        rough: bool = False,
        **options: Any,
    ) -> NDArray[Any]:
        """Return what `Scanner.spans` does. `rough` is for filters and for random sequences."""
        if not windows.size:
            return np.zeros(0, SPAN)
        own = self.query.summary
        bias = Bias(own.bias_odds, RNA.shares, own.background) if self.null3 else None
        options = {"longest": self.query.reach, "bias": bias, **options}
        if self.background is not None:
            replaced = RNA.extend(np.log2(own.background), 1).astype(np.float32)
            options["null"] = Null(self.background, replaced)
        options |= {"holds": kind.holds, "modes": kind.modes}
        scanner = _scanner(self.query, self.local, kind.truncated, kind.only)
        semirings = self._semirings(thresholds, rough)
        return scanner.spans(semirings, self.text, windows, thresholds, **options)

    def banded_spans(
        self, windows: Windows, thresholds: Floats, kind: Pass, tau: float, strict: bool = False
    ) -> NDArray[Any]:
        """Find only the hit that the model's own profile expects, but for a share `tau`."""
        if not windows.size:
            return np.zeros(0, SPAN)
        profile, batch = _profile(self.query, self.local, kind), windows.batch(self.text)
        job = Job(batch, profile.plan, Worker(self.text.stop), PROFILE_BYTES, PROFILE_BYTES << 6)
        profile.run(Task.BANDS, INSIDE, job, np.arange(len(batch)), tau=tau)
        bands = completed(job.bands, batch.lengths, kind.holds)
        return self.spans(
            windows, thresholds, kind, bands=bands, strict=strict, longest=self.longest
        )
