"""Where a secondary structure's residues and backbone go, with no overlaps.

Points are complex numbers, and the chain runs clockwise. A *stem* is a helix with its bulges and
internal loops, and is straight. A *branch* is a stem with all that it encloses. Branches are built
from the inside out, each with its foot at the origin and all else at least 1 above the real axis,
so that it can stand on any circle or line.
"""

import cmath
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.formats.pictures.contours import Points, flat_contour, pack
from gramc.formats.pictures.junctions import PAIR, apothem, junction, pair_angle

Partners = Sequence[int | None]

_ROOM = 0.95  # between the loops on the two sides of a lone pair
_LOPSIDED = 12  # A loop whose sides differ by more is a circle, and bends its helix.
_END = 4  # for the name of an end
_OPENING = 1  # residues' worth of room at each end of a chain that lies on a circle
_ROW, _ASPECT, _ROW_GAP = 80, 3.5, 4


class Chain(NamedTuple):
    """Points along the backbone, at most about 1 apart, and which of them are residues."""

    points: Points
    is_residue: NDArray[np.bool_]

    def moved(self, shift: complex, turn: complex = 1) -> "Chain":
        return Chain(self.points * turn + shift, self.is_residue)


def lay_out(partners: Partners) -> list[Chain]:
    """Return the chain in rows, from the top down. `partners` count from zero."""
    loops = {i: _loop(partners, i + 1, j) for i, j in enumerate(partners) if j and i < j}
    exterior, built = _loop(partners, 0, len(partners)), dict[int, Chain]()
    firsts = [i for loop in loops.values() if not loop.is_in_stem for i in loop.pairs]
    for first in sorted([*firsts, *exterior.pairs], reverse=True):
        stem = [loops[first]]
        while stem[-1].is_in_stem:
            stem.append(loops[stem[-1].pairs[0]])
        # A branch that is all there is need only keep clear of the two tails and their names.
        floor = max(exterior.unpaired) + _END if [first] == exterior.pairs else math.inf
        built[first] = _branch(stem, [built.pop(i) for i in stem[-1].pairs], floor)
    rows = _exterior([built[i] for i in exterior.pairs], exterior.unpaired) if partners else []
    for end, step in ((0, 1), (-1, -1)) if rows else ():
        points, is_residue = rows[end].points[::step], rows[end].is_residue[::step]
        first = int(is_residue.argmax())  # Backbone before that would lead nowhere.
        rows[end] = Chain(points[first:][::step], is_residue[first:][::step])
    return rows


class _Loop(NamedTuple):
    pairs: list[int]  # where each one inside it opens
    unpaired: list[int]  # how many residues come before each of those, and after the last

    @property
    def is_in_stem(self) -> bool:
        return len(self.pairs) == 1 and abs(self.unpaired[0] - self.unpaired[1]) <= _LOPSIDED


def _loop(partners: Partners, start: int, end: int) -> _Loop:
    loop = _Loop([], [0])
    while start < end:
        if (partner := partners[start]) is None:
            loop.unpaired[-1] += 1
        else:
            loop.pairs.append(start)
            loop.unpaired.append(0)
        start = (partner or start) + 1
    return loop


def _chain(marked: Iterable[tuple[complex, bool]]) -> Chain:
    table = np.array(list(marked), complex).reshape(-1, 2)
    return Chain(table[:, 0], table[:, 1] != 0)


def _joined(chains: Sequence[Chain]) -> Chain:
    points, is_residue = zip(*chains, strict=True)
    return Chain(np.concatenate(points), np.concatenate(is_residue))


def _spread(length: float, residues: int) -> list[tuple[float, bool]]:
    """Return the fractions of a stretch that have points, its ends aside."""
    between = math.ceil(length / (residues + 1) - 0.05) or 1
    steps = between * (residues + 1)
    return [(k / steps, k % between == 0) for k in range(1, steps)]


@lru_cache(maxsize=1024)
def _arc(chord: float, residues: int) -> tuple[tuple[complex, bool], ...]:
    """Return the points between 0 and `chord`, bowed upwards if they need the room."""
    steps = residues + 1
    if steps <= chord or not residues:
        return tuple((chord * share, real) for share, real in _spread(chord, residues))
    low, high = 0.0, math.pi / steps  # for half the angle of a step
    for _ in range(40):
        half = (low + high) / 2
        low, high = (half, high) if math.sin(steps * half) / math.sin(half) > chord else (low, half)
    moves = np.exp(1j * half * (residues - 2 * np.arange(residues)))
    return tuple((point, True) for point in moves.cumsum().tolist())


def _hairpin(residues: int) -> Chain:
    """A loop too short to turn round gets points that are not residues."""
    if residues > 1:
        return _chain(_arc(PAIR, residues)).moved(-PAIR / 2)
    points = PAIR / 2 * np.exp(1j * np.linspace(math.pi, 0, 7)[1:-1])
    return Chain(points.real + 1.2j * points.imag, np.arange(5) == (2 if residues else -1))


def _rise(left: int, right: int) -> float:
    """Return a loop's length along its stem. Its longer side is at most a semicircle."""
    longer = max(left, right)
    return 1 / math.sin(math.pi / 2 / (longer + 1)) + min(left, right) / (longer + PAIR)


def _strands(stem: Sequence[_Loop], last_room: float) -> tuple[Chain, Chain]:
    """Return a stem's two strands from the foot up, each as if it were the left one.

    `last_room` is how far above the last pair the points of its loop start.
    """
    sides: list[list[tuple[complex, bool]]] = [[], []]
    height = room = 0.0
    for number, loop in enumerate(stem, start=1):
        rise = _rise(*loop.unpaired) if number < len(stem) else 0.0
        arcs = [_arc(rise, count) for count in loop.unpaired] if rise else [(), ()]
        bowed = [arc[0][0].real for arc in arcs if arc and arc[0][0].imag]
        own_room = min(bowed, default=1.0) if rise else last_room
        spacer = max(_ROOM - room - own_room, 0)
        for side, arc in zip(sides, arcs, strict=True):
            side += [(height, False)] * (spacer > 0) + [(height + spacer, True)]
            side += [(height + spacer + point, real) for point, real in arc]
        height, room = height + spacer + rise, own_room
    return _chain(sides[0]).moved(-PAIR / 2, 1j), _chain(sides[1]).moved(-PAIR / 2, 1j)


def _around(left: Chain, inside: Sequence[Chain], right: Chain) -> Chain:
    return _joined([left, *inside, Chain(-right.points[::-1].conj(), right.is_residue[::-1])])


def _branch(stem: Sequence[_Loop], inner: Sequence[Chain], floor: float) -> Chain:
    unpaired = stem[-1].unpaired
    if not inner:
        hairpin = _hairpin(unpaired[0])
        left, right = _strands(stem, float(hairpin.points[0].imag))
        return _around(left, [hairpin.moved(1j * left.points[-1].imag)], right)

    left, right = _strands(stem, 0.0)
    top = 1j * left.points[-1].imag
    circle, neck = _circle(top - _around(left, [], right).points, inner, unpaired, floor)
    branch = _around(left, [circle.moved(top)], right)
    if not neck:
        return branch
    shares = [0, *(share for share, _ in _spread(neck, 0))]
    strand = _chain((complex(-PAIR / 2, neck * share), False) for share in shares)
    return _around(strand, [branch.moved(1j * neck)], strand)


def _circle(
    stem: Points, branches: Sequence[Chain], unpaired: Sequence[int], floor: float
) -> tuple[Chain, float]:
    """Return a loop above a closing pair at the origin, and the neck that its stem needs."""
    radius, angles, neck = junction(stem, [each.points for each in branches], unpaired, floor)
    centre, half, parts = 1j * apothem(radius), pair_angle(radius) / 2, []
    for k, (start, end) in enumerate(pairwise([0, *angles.tolist(), math.tau])):
        sweep = end - start - 2 * half
        parts.append(
            _chain(
                (centre - 1j * cmath.rect(radius, -start - half - share * sweep), real)
                for share, real in _spread(radius * sweep, unpaired[k])
            )
        )
        if k < len(branches):
            turn = -cmath.rect(1, -end)
            parts.append(branches[k].moved(centre + centre * turn, turn))
    return _joined(parts), neck


def _exterior(branches: Sequence[Chain], unpaired: Sequence[int]) -> list[Chain]:
    """Stand the outermost branches on a line; if that is too long, on a circle or in rows."""
    pieces, places = _line(branches, unpaired)
    length = places[-1] - places[0] + 1
    height = _ROW_GAP + max((each.points.imag.max() for each in branches), default=0)
    count = math.ceil(length / max(_ROW, _ASPECT * height, math.sqrt(2 * height * length)))
    if count > 1 and sum(unpaired) + (PAIR + 1) * len(branches) < min(length / 2, math.pi * height):
        opened = [unpaired[0] + _OPENING, *unpaired[1:-1], unpaired[-1] + _OPENING]
        circle = _circle(np.array([-PAIR, PAIR], complex) / 2, branches, opened, 0)[0]
        residues = np.flatnonzero(circle.is_residue)
        circle.is_residue[np.append(residues[:_OPENING], residues[-_OPENING:])] = False
        return [circle]
    numbers = (np.array(places) - places[0]) * count // length
    rows, bottom = [], 0.0
    for first, last in pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1), len(pieces)]):
        row = _joined(pieces[first:last])
        rows.append(row.moved(complex(-row.points.real.min(), bottom - row.points.imag.max())))
        bottom = rows[-1].points.imag.min() - _ROW_GAP
    return rows


def _line(branches: Sequence[Chain], unpaired: Sequence[int]) -> tuple[list[Chain], list[float]]:
    """Return the pieces of the chain, and for each the place of the last residue or branch."""
    gaps = [PAIR + count + 1 for count in unpaired[1:-1]]
    feet = pack([flat_contour(x.points) for x in branches], gaps).tolist() if gaps else [0.0]
    feet = feet[: len(branches)]
    starts = [-PAIR / 2 - unpaired[0] - 1, *(foot + PAIR / 2 for foot in feet)]
    ends = [*(foot - PAIR / 2 for foot in feet), starts[-1] + unpaired[-1] + 1]
    pieces, places = [], list[float]()
    for k, (start, end) in enumerate(zip(starts, ends, strict=True)):
        for share, real in _spread(end - start, unpaired[k]):
            pieces.append(_chain([(at := start + share * (end - start), real)]))
            places.append(at if real else places[-1])
        if k < len(branches):
            pieces.append(branches[k].moved(feet[k]))
            places.append(feet[k])
    return pieces, places
