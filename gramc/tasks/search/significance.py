"""From scores to E-values and back, and which hits are reported or included."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.errors import InputError
from gramc.tasks.search.options import SearchOptions
from gramc.tasks.search.queries import Query

if TYPE_CHECKING:
    from gramc.family.background import Background

_INCLUDED = 0.01


class Significance(NamedTuple):
    """Chance gives `rate` hits for each residue, of which exp(-slope (s - location)) reach s."""

    rate: float
    location: float
    slope: float

    @classmethod
    def from_line(cls, line: list[float]) -> Significance:
        slope, location, _, residues, hits, _ = line
        return cls(hits / residues, location, slope)

    def evalues(self, bits: Floats, spaces: Floats) -> Floats:
        return np.asarray(spaces * self.rate * np.exp(-self.slope * (bits - self.location).clip(0)))

    def score(self, pvalues: Floats) -> Floats:
        bits = self.location - np.log(np.maximum(pvalues, 1e-300)) / self.slope
        return np.where(pvalues < 1, bits, -np.inf)


class Mode(NamedTuple):
    """What the distribution of a model's chance hits depends on."""

    local: bool
    algebra: str
    background: Background | None = None

    @property
    def tag(self) -> str:
        """Infernal takes every ECM line to be for the model's own null, and skips other lines."""
        own = f"{'L' if self.local else 'G'}{self.algebra[0].upper()}"
        return f"BG{own}_{self.background.key}" if self.background else f"ECM{own}"


class Criteria(NamedTuple):
    """One model's terms in one search."""

    options: SearchOptions
    profile_only: bool
    significance: Significance
    cutoff: float | None

    def reporting(self, spaces: Floats) -> Floats:
        """Return the least score that is reported in each search space."""
        if (bits := self.options.score if self.cutoff is None else self.cutoff) is not None:
            return np.full(len(spaces), bits)
        return self.significance.score(self.options.evalue / (spaces * self.significance.rate))

    def included(self, bits: Floats, evalues: Floats) -> NDArray[np.bool_]:
        options = self.options
        if self.cutoff is not None:
            return bits >= self.cutoff
        if options.include_score is not None:
            return bits >= options.include_score
        if options.score is not None and options.include_evalue is None:
            return bits >= 0
        return evalues <= (options.include_evalue or _INCLUDED)


def uses_profile_alone(query: Query, options: SearchOptions) -> bool:
    if options.profile_only is None:
        return not query.summary.paired and options.allows_profile_only
    return options.profile_only


def cutoff_of(query: Query, options: SearchOptions) -> float | None:
    if options.cutoff and not math.isfinite(query.summary.cutoffs.get(options.cutoff, math.nan)):
        raise InputError(f"{query.info.name} has no {options.cutoff} cutoff")
    return query.summary.cutoffs[options.cutoff] if options.cutoff else None
