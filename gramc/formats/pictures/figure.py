"""One structure, drawn: its backbone, bonds, residues and numbers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from gramc.formats.pictures.layout import Chain, Partners, lay_out
from gramc.formats.pictures.svg import (
    FAINT,
    UNIT,
    Bond,
    Disc,
    Figure,
    Ring,
    Style,
    escaped,
    place,
    text_at,
)

_MARGIN = 1.2
_DIGIT = 0.32  # A digit's width in a number beside the chain.
# Turns away from straight out, as unit numbers, in the order in which a number tries them.
_TURNS = np.exp(1j * np.radians([0, 35, -35, 65, -65, 180])).tolist()


class Spot(NamedTuple):
    """A position of a structure."""

    letter: str
    disc: Disc
    note: str  # for a pointer that rests on it
    number: int = 0  # from one, if it has a number
    ring: Ring | None = None
    bond: Bond | None = None  # to its partner, on the left one of a pair


def figure(title: str, caption: str, spots: Sequence[Spot], partners: Partners) -> Figure:
    # The page's y runs downwards.
    rows = [Chain(row.points.conj(), row.is_residue) for row in lay_out(partners)]
    if not rows:
        return Figure(title, caption, "", 0, 0, frozenset())
    labels = list(_labels(rows, spots))
    everything = np.concatenate([*(row.points for row in rows), [at for at, _, _ in labels]])
    corner = complex(everything.real.min() - _MARGIN, everything.imag.min() - _MARGIN)
    points = (np.concatenate([x.points[x.is_residue] for x in rows]) - corner).tolist()

    marks: dict[Style, list[str]] = defaultdict(list)
    letters: dict[str, list[str]] = defaultdict(list)
    for spot, at, partner in zip(spots, points, partners, strict=True):
        marks[spot.disc].append(spot.disc.mark(at, escaped(spot.note)))
        letters[spot.disc.ink].append(_letter(spot.letter, at))
        if spot.ring:
            marks[spot.ring].append(spot.ring.mark(at))
        if spot.bond and partner:
            marks[spot.bond].append(spot.bond.mark(at, points[partner]))

    backbone = "".join(
        "M" + " ".join(map(place, (_with_stubs(rows, k) - corner).tolist()))
        for k in range(len(rows))
    )
    ticks = "".join(
        f"M{place(a - corner)} {place(b - corner)}" for _, _, (a, b) in labels if a != b
    )
    body = [
        f'<path d="{backbone}" fill="none" stroke="#9aa3ad" stroke-width="1.3"/>',
        f'<path d="{ticks}" stroke="{FAINT}" stroke-width="0.7"/>',
        *(style.group(marks[style]) for style in sorted(marks, key=lambda x: x.layer)),
        '<g text-anchor="middle" pointer-events="none">',
        *(f'<g fill="{ink}" font-weight="bold">{"".join(x)}</g>' for ink, x in letters.items()),
        f'<g fill="{FAINT}" font-size="9">',
        *(text_at(at - corner, text, 9) for at, text, _ in labels),
        "</g></g>",
    ]
    width, height = (UNIT * (np.ptp(x) + 2 * _MARGIN) for x in (everything.real, everything.imag))
    return Figure(title, caption, "\n".join(body), width, height, frozenset(marks))


def _letter(letter: str, at: complex) -> str:
    if len(letter) > 1:
        return text_at(at, letter, size := min(8, 22 // len(letter)), f' font-size="{size}"')
    return text_at(at, letter, 8.5 if letter.islower() else 10) if letter else ""


def _with_stubs(rows: Sequence[Chain], number: int) -> np.ndarray:
    """Return a row's backbone, which sticks out where it goes on in another row."""
    points = rows[number].points
    before, after = [points[0] - 1] * (number > 0), [points[-1] + 1] * (number < len(rows) - 1)
    return np.concatenate([before, points, after])


def _labels(
    rows: Sequence[Chain], spots: Sequence[Spot]
) -> Iterator[tuple[complex, str, tuple[complex, complex]]]:
    """Yield the place, text and tick of the two ends' names, and of each number that has room."""
    points = np.concatenate([row.points for row in rows])
    taken: dict[tuple[int, ...], list[complex]] = defaultdict(list)

    def take(*places: complex) -> None:
        for at in places:
            taken[round(at.real), round(at.imag)].append(at)

    def is_free(at: complex) -> bool:
        cells = product(*(range(round(x) - 1, round(x) + 2) for x in (at.real, at.imag)))
        return all(abs(at - other) > 0.8 for cell in cells for other in taken.get(cell, ()))

    take(*points.tolist())
    onward = np.concatenate([np.gradient(x.points) if len(x.points) > 1 else [1] for x in rows])
    onward = onward / np.abs(onward)
    for end, way, text in (0, -1.1, "5\N{PRIME}"), (-1, 1.1, "3\N{PRIME}"):
        take(at := points[end] + way * onward[end])
        yield at, text, (at, at)
    residues = np.concatenate([row.is_residue for row in rows])
    outward = -1j * onward[residues]
    step = 10 if len(spots) <= 1000 else 20
    for spot, at, out in zip(spots, points[residues].tolist(), outward.tolist(), strict=True):
        if not spot.number or spot.number % step:
            continue
        half = _DIGIT * (len(text := str(spot.number)) - 1) / 2
        for way in [out * turn for turn in _TURNS[: -1 if spot.bond else None]]:
            middle = at + 1.2 * way + half * way.real
            if all(map(is_free, own := (middle - half, middle, middle + half))):
                take(*own)
                yield middle, text, (at + 0.52 * way, at + 0.82 * way)
                break
