"""Packing shapes side by side, along a line or around a circle, so that none touch.

Heights, or distances from the centre, are cut into bands. A shape is reduced to its lowest and
highest place along the line, or angle around the circle, in each band.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats

Points = NDArray[np.complex128]

CLEARANCE = 1.5  # between the points of different shapes, and so also the width of a band


class Contour(NamedTuple):
    low: Floats
    high: Floats

    def mirrored(self) -> "Contour":
        return Contour(-self.high, -self.low)


def flat_contour(points: Points) -> Contour:
    """For a shape that stands on the real axis."""
    return _contour(points.imag, points.real, CLEARANCE / 2)


def round_contour(points: Points, apothem: float) -> Contour:
    """For a shape that stands so far from a centre. Angles are clockwise from straight up."""
    across, up = points.real, points.imag + apothem
    distances = np.sqrt(across * across + up * up)
    margins = np.arcsin(CLEARANCE / 2 / distances)
    return _contour(distances - apothem, np.arctan2(across, up), margins)


def _contour(heights: Floats, places: Floats, margins: Floats | float) -> Contour:
    bands = (heights * (1 / CLEARANCE)).astype(np.intp)
    size = bands.max() + 2
    low, high = np.full(size, np.inf), np.full(size + 2, -np.inf)
    np.minimum.at(low, bands, places - margins)
    np.maximum.at(high[1:], bands, places + margins)
    # Points in neighbouring bands may be close too.
    return Contour(low, np.maximum(np.maximum(high[:-2], high[2:]), high[1:-1]))


def pack(
    contours: Sequence[Contour], gaps: Sequence[float], wishes: Floats | None = None
) -> Floats:
    """Give the first shape place 0, and each other the lowest that is free, or its wish if higher.

    `gaps` are the least steps from one place to the next.
    """
    taken = np.full(max(len(each.high) for each in contours), -np.inf)
    places = np.zeros(len(contours))
    for k, (low, high) in enumerate(contours):
        reached = taken[: len(low)]
        if k:
            wish = 0 if wishes is None else wishes[k]
            places[k] = max(places[k - 1] + gaps[k - 1], (reached - low).max(), wish)
        np.maximum(reached, high + places[k], out=reached)
    return places
