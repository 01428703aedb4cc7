"""How well words obey Chargaff's second parity rule, within one strand."""

from typing import NamedTuple

import numpy as np

from gramc.alphabet import Floats, Integers
from gramc.family.words import Counts, as_prefixes, as_suffixes, reverse_complements


class Parity(NamedTuple):
    """None stands for a figure that the counts leave undefined."""

    strand_correlation: float | None
    strand_difference: float | None
    residual_correlation: float | None


def parity(counts: Counts, length: int) -> Parity:
    """Compare the words of one length with their reverse complements."""
    seen, opposite = counts[length - 1], reverse_complements(length)
    if not seen.any():
        return Parity(None, None, None)
    expected = _expected(seen)
    # A palindrome agrees with itself whatever the sequence, which is no evidence of symmetry.
    telling = (expected > 0) & (expected[opposite] > 0) & (opposite != np.arange(len(seen)))
    ratios = np.divide(seen, expected, out=np.zeros(len(seen)), where=telling)
    return Parity(
        _correlation(seen, seen[opposite]),
        float(np.abs(seen - seen[opposite]).sum() / (2 * seen.sum())),
        _correlation(ratios[telling], ratios[opposite][telling]),
    )


def _expected(seen: Integers) -> Floats:
    """Return the counts that a chain one order lower predicts; for single residues, equal ones."""
    if len(seen) == 4:
        return np.full(4, seen.sum() / 4)
    starts, ends = as_prefixes(seen).reshape(4, -1, 1), as_suffixes(seen).reshape(1, -1, 4)
    return np.ravel(starts * (ends / ends.sum(axis=2, keepdims=True).clip(1)))


def _correlation(values: Floats | Integers, partners: Floats | Integers) -> float | None:
    # Ratios that are all one may differ by rounding, which has no correlation worth reporting.
    if not len(values) or np.ptp(values) <= 1e-12 * values.max():
        return None
    return float(np.corrcoef(values, partners)[0, 1])
