"""The circle of a multiloop: how large it is, and where its branches leave it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramc.alphabet import Floats
from gramc.formats.pictures.contours import CLEARANCE, Contour, Points, pack, round_contour

PAIR = 1.7  # between partners, where neighbours in the chain are 1 apart
# From one radius to the next. Each trial costs a pass over the branches, so large ones get few.
_FINE_GROWTH, _COARSE_GROWTH, _MANY_POINTS = 1.06, 1.6, 6000
_RADIUS_COST = 3.5  # A unit of radius stretches the backbone about as much as this much neck.


class Junction(NamedTuple):
    radius: float
    angles: Floats  # of the branches, clockwise from the closing stem
    neck: float  # what the closing stem must gain in length to keep the branches above its foot


def apothem(radius: float) -> float:
    return math.sqrt(radius**2 - PAIR**2 / 4)


def pair_angle(radius: float) -> float:
    return 2 * math.asin(PAIR / 2 / radius)


def junction(
    stem: Points, branches: Sequence[Points], unpaired: Sequence[int], floor: float
) -> Junction:
    """Find the arrangement that stretches the backbone least.

    The stem and the branches each stand on the real axis, as if on top of the circle. `unpaired`
    counts the residues before each branch, and after the last. Branches keep above the stem's foot
    for `floor` to either side of it.
    """
    around = sum(max(count + 1, CLEARANCE + 0.2) + PAIR for count in unpaired)
    growth = _FINE_GROWTH if sum(map(len, branches)) < _MANY_POINTS else _COARSE_GROWTH
    radius, best, least = around / math.tau * 1.02, None, math.inf
    while _RADIUS_COST * radius < least:
        circle = _Circle(radius, stem, branches, unpaired, floor)
        # A neck that costs more than the best arrangement so far is of no use.
        longest = min(least - _RADIUS_COST * radius, circle.reach)
        if (turn := circle.turn(longest)) <= math.tau:
            neck = circle.shortest_neck(longest)
            best, least = (circle, neck), _RADIUS_COST * radius + neck
        radius *= max(growth, turn / math.tau)
    assert best
    circle, neck = best
    return Junction(circle.radius, circle.angles(neck), neck)


class _Circle:
    def __init__(
        self,
        radius: float,
        stem: Points,
        branches: Sequence[Points],
        unpaired: Sequence[int],
        floor: float,
    ) -> None:
        self.radius, self.floor, inner = radius, floor, apothem(radius)
        self.branches = [round_contour(each, inner) for each in branches]
        step = 2 * math.asin(0.5 / radius)
        self.gaps = [pair_angle(radius) + (count + 1) * step for count in unpaired]

        own = round_contour(stem, inner)
        bands = max(len(each.low) for each in (own, *self.branches))
        edges = inner + CLEARANCE * np.arange(-1, bands + 2).clip(0)
        self.outer, self.reach = edges[3:], edges[-1]
        self.foot = inner + stem.imag.max() - 1  # Branches stay 1 above the foot.
        # The stem may gain a neck, so its strands go on for ever.
        self.stem = np.arcsin(((PAIR + CLEARANCE) / 2 / edges[:-3]).clip(max=1))
        self.stem[:2] = 0  # Here the stem's own points say more.
        self.stem[: len(own.low)] = np.max([self.stem[: len(own.low)], own.high, -own.low], axis=0)

    def contours(self, neck: float) -> list[Contour]:
        """Return the contours in a full turn, with the stem and the floor at both ends."""
        depth = self.foot + neck
        below = np.arccos((depth / self.outer).clip(max=1)).clip(max=math.atan2(self.floor, depth))
        wall = np.maximum(self.stem, below)
        return [Contour(-wall, wall), *self.branches, Contour(-wall, wall)]

    def turn(self, neck: float) -> float:
        """Return the angle that everything needs."""
        return float(pack(self.contours(neck), self.gaps)[-1])

    def shortest_neck(self, enough: float) -> float:
        if self.turn(short := 0.0) <= math.tau:
            return 0.0
        while enough - short > max(0.5, enough / 16):
            middle = (short + enough) / 2
            short, enough = (short, middle) if self.turn(middle) <= math.tau else (middle, enough)
        return enough

    def angles(self, neck: float) -> Floats:
        """Space the residues as evenly as the branches allow."""
        onward = self.contours(neck), self.gaps
        back = [each.mirrored() for each in onward[0][::-1]], self.gaps[::-1]
        lowest, highest = pack(*onward), math.tau - pack(*back)[::-1]
        even = np.cumsum([0, *self.gaps]) * (math.tau / sum(self.gaps))
        wishes = np.minimum(np.maximum(even, lowest), highest)
        # Each way round gives a valid arrangement, and so the mean of the two is valid as well.
        one, other = pack(*onward, wishes), math.tau - pack(*back, math.tau - wishes[::-1])[::-1]
        return np.asarray((one + other)[1:-1] / 2)
