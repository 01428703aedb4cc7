"""Emissions from a seed's counts, with entropy weighting."""

import math
from typing import NamedTuple

import numpy as np

from gramc.alphabet import Floats
from gramc.family import priors
from gramc.family.emissions import Emissions
from gramc.family.tally import pairs

_MOST_PER_COLUMN, _LEAST_IN_ALL = 0.8, 30  # bits of information
_WORTH = 0.85  # The members that are hard to find are more remote than those the priors predict.
_STRETCH = 4  # the most doublings, or halvings, of the effective number of sequences


class _Columns(NamedTuple):
    """A seed's unpaired columns, or its pairs."""

    prior: priors.Mixture
    features: Floats
    shares: Floats

    @property
    def worth(self) -> Floats:
        return np.asarray(_WORTH * priors.effective(self.prior.worth, self.features))

    def chances(self, stretch: float) -> Floats:
        counts = 2**stretch * self.worth[:, None] * self.shares
        return np.asarray(self.prior.mean(self.features, counts))

    def information(self, stretch: float) -> float:
        chances = self.chances(stretch)
        return float(np.sum(chances * np.log2(chances * chances.shape[1])))


def weighted_emissions(
    structure: str, features: Floats, shares: tuple[Floats, Floats], rows: int, target: float | None
) -> tuple[Emissions, float]:
    """Return the emissions, and the effective number of sequences that they rest on.

    `shares` are a `Tally`'s single and paired ones, and `target` is in bits for each column.
    """
    columns, (left, right) = len(structure), pairs(structure)
    unpaired = np.setdiff1d(np.arange(columns), [left, right])
    parts = [
        _Columns(priors.mixture("single"), features[unpaired], shares[0][unpaired]),
        _Columns(priors.mixture("paired"), features[left], shares[1][left]),
    ]
    worth = float(np.median(np.concatenate([x.worth for x in parts]))) if columns else 1.0
    if target:
        stretch = _stretch(parts, target * columns, target * columns)
    else:
        stretch = _stretch(parts, _LEAST_IN_ALL, _MOST_PER_COLUMN * columns)
        stretch = min(stretch, math.log2(max(rows / worth, 1)))  # It is worth at most its rows.
    single, paired = np.zeros((columns, 4)), np.full((columns, 4, 4), 1 / 16)
    single[unpaired], paired[left] = (
        parts[0].chances(stretch),
        parts[1].chances(stretch).reshape(-1, 4, 4),
    )
    # A residue that has lost its partner is often not the column's own.
    single[left], single[right] = ((paired[left].sum(axis=k) + 1 / 4) / 2 for k in (2, 1))
    return Emissions(np.log2(4 * single), np.log2(16 * paired)), 2**stretch * worth * bool(rows)


def _stretch(parts: list[_Columns], least: float, most: float) -> float:
    """Return the doublings of the counts that bring the information within bounds. `least` wins."""
    usual = sum(part.information(0) for part in parts)
    target, stretch = max(min(usual, most), least), 0.0
    for step in _STRETCH / 2 ** np.arange(1, 9) if target != usual else ():
        stretch += step if sum(part.information(stretch) for part in parts) < target else -step
    return stretch
