"""What a search can be asked, and the filter thresholds that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from gramc.alphabet import Floats, Integers
from gramc.errors import InputError, option

if TYPE_CHECKING:
    from gramc.family.background import Background

Filters = Literal["default", "rfam", "mid", "nohmm", "max"]


class Thresholds(NamedTuple):
    """The P-value that each stage lets through, as Infernal's flags mean it. None is off."""

    ungapped: float | None
    forward: float | None
    envelope: float | None
    model: float | None

    def loosened(self) -> Thresholds:
        """For the models that gramc builds, which are there to find what a profile barely sees."""
        ungapped = 2 * self.ungapped if self.ungapped and self.ungapped < 0.2 else None
        forward, envelope = (x and min(_LOOSER * x, _LOOSEST) for x in self[1:3])
        return Thresholds(ungapped, forward, envelope, self.model)


_LOOSER, _LOOSEST = 10, 0.1
# Infernal's, for search spaces from these many megabases on.
_SPACES = (2, 20, 200, 2_000, 20_000)
_BY_SPACE = [
    Thresholds(ungapped, forward, forward, 1e-4)
    for ungapped, forward in zip(
        (0.35, 0.35, 0.35, 0.15, 0.15, 0.06), (0.02, 0.005, 0.003, 8e-4, 2e-4, 2e-4), strict=True
    )
]
_PRESETS = {
    "default": None,
    "rfam": _BY_SPACE[-1],
    "mid": Thresholds(None, 0.02, 0.02, 1e-4),
    "nohmm": Thresholds(None, None, None, 1e-4),
    "max": Thresholds(None, None, None, None),
}
_LARGEST = 1e300
# Infernal has 1e-5 for Forward here, but its windows also carry the weak hits near a strong one.
_PROFILE_ONLY = Thresholds(0.02, 1e-4, 1e-3, None)


@dataclass(frozen=True)
class SearchOptions:
    """The defaults are cmsearch's. Scores are in bits, and search spaces in megabases.

    A score threshold takes the place of the E-value beside it, and a `cutoff` that of all four.
    Each of `ungapped`, `forward`, `envelope` and `model` overrides one filter's P-value; 1 is off.
    """

    local: bool = True
    algebra: Literal["inside", "cyk"] = "inside"
    evalue: float = 10.0
    score: float | None = None
    include_evalue: float | None = None  # 0.01, or with `score` alone all that reach zero bits
    include_score: float | None = None
    cutoff: Literal["GA", "TC", "NC"] | None = None
    space: float | None = None
    strand: Literal["both", "+", "-"] = "both"
    truncated: Literal["ends", "never", "anywhere"] = "ends"
    null3: bool = True
    background: Background | None = None  # takes the place of each model's null model
    profile_only: bool | None = None  # by default, for models with no pairs and no background
    align_by_cyk: bool = False
    filters: Filters = "default"
    filter_space: float | None = None  # takes the place of `space` in choosing default filters
    ungapped: float | None = None
    forward: float | None = None
    envelope: float | None = None
    model: float | None = None
    composition: bool | None = None  # whether Forward discounts it; by default, unless loosened

    def __post_init__(self) -> None:
        option("filters", self.filters, _PRESETS)
        for name, choices in (
            ("algebra", ["inside", "cyk"]),
            ("strand", ["both", "+", "-"]),
            ("truncated", ["ends", "never", "anywhere"]),
            ("cutoff", ["GA", "TC", "NC"]),
        ):
            if getattr(self, name) is not None or name != "cutoff":
                option(name, getattr(self, name), dict.fromkeys(choices))
        for name in ("evalue", "include_evalue", "space", "filter_space", *Thresholds._fields):
            if (value := getattr(self, name)) is not None and not 0 < value <= _LARGEST:
                raise InputError(
                    f"{name} must be a number above 0 and at most {_LARGEST:g}, not {value}"
                )
        for name in ("score", "include_score"):
            if (value := getattr(self, name)) is not None and not math.isfinite(value):
                raise InputError(f"{name} must be a number, not {value}")
        if self.background is not None and not hasattr(self.background, "residue_bits"):
            raise InputError("background must be a gramc.Background; Background.load reads a file")
        if self.profile_only and not self.allows_profile_only:
            raise InputError(
                "a search with the profile alone is local, needs its filters, and has no background"
            )

    @property
    def allows_profile_only(self) -> bool:
        return self.local and self.uses_profile and not self.background

    @property
    def strands(self) -> int:
        return 2 if self.strand == "both" else 1

    @property
    def uses_profile(self) -> bool:
        return self.filters not in ("nohmm", "max")

    def tiers(self, spaces: Floats) -> Integers:
        """Number search spaces, in residues, so that equal numbers get equal filters."""
        if self.filter_space or self.filters != "default":
            spaces = np.full(len(spaces), (self.filter_space or 0) * 1e6)
        return np.searchsorted(_SPACES, spaces / 1e6, "right")

    def _loosens(self, own_filter: bool) -> bool:
        return own_filter and self.filters != "rfam"

    def discounts_composition(self, profile_only: bool, own_filter: bool) -> bool:
        usual = not self._loosens(own_filter)
        return not profile_only and (usual if self.composition is None else self.composition)

    def thresholds(self, tier: int, profile_only: bool, own_filter: bool = False) -> Thresholds:
        usual = _PROFILE_ONLY if profile_only else _PRESETS[self.filters] or _BY_SPACE[tier]
        if self._loosens(own_filter) and not profile_only:
            usual = usual.loosened()
        given = (getattr(self, name) for name in Thresholds._fields)
        own = [x if y is None else y if y < 1 else None for x, y in zip(usual, given, strict=True)]
        return Thresholds(*own) if self.uses_profile else usual._replace(model=own[-1])
