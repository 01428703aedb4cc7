"""Marks as SVG, and figures gathered into a picture with one legend.

There are no ids or style sheets, which pictures in one notebook would share.
"""

import html
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from gramc.formats.files import Path
from gramc.formats.output import writing

UNIT = 16  # pixels between neighbours in the chain
INK, FAINT = "#1d2630", "#5f6b78"

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONGEST_TITLE = 80
_PAD, _HEADING, _LINE, _LEGEND_WIDTH = 12, 36, 20, 470


def escaped(text: str) -> str:
    return html.escape(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text))


def place(at: complex) -> str:
    return f"{UNIT * at.real:.1f},{UNIT * at.imag:.1f}"


def text_at(at: complex, text: str, size: float, attributes: str = "") -> str:
    """Centre a line of capitals on a height. Not all renderers know `dominant-baseline`."""
    x, y = UNIT * at.real, UNIT * at.imag + 0.36 * size
    return f'<text x="{x:.1f}" y="{y:.1f}"{attributes}>{escaped(text)}</text>'


def _circle(at: complex, radius: float) -> str:
    return f'circle cx="{UNIT * at.real:.1f}" cy="{UNIT * at.imag:.1f}" r="{radius}"'


@dataclass(frozen=True)
class Disc:
    """How a residue looks. Every style has a `meaning`, unless the legend leaves it out."""

    meaning: str
    fill: str
    edge: str
    ink: str = INK
    radius: float = 6.9
    layer: ClassVar[int] = 1

    def mark(self, at: complex, note: str = "") -> str:
        return f"<{_circle(at, self.radius)}><title>{note}</title></circle>"

    def group(self, marks: Iterable[str]) -> str:
        return f'<g fill="{self.fill}" stroke="{self.edge}" stroke-width="0.7">{"".join(marks)}</g>'


@dataclass(frozen=True)
class Ring:
    meaning: str
    colour: str
    layer: ClassVar[int] = 2

    def mark(self, at: complex) -> str:
        return f"<{_circle(at, 7.1)}/>"

    def group(self, marks: Iterable[str]) -> str:
        return f'<g fill="none" stroke="{self.colour}" stroke-width="1.6">{"".join(marks)}</g>'


@dataclass(frozen=True)
class Bond:
    meaning: str
    shape: Literal["line", "dot", "circle", "cross"]
    colour: str = INK
    layer: ClassVar[int] = 3

    def mark(self, one: complex, other: complex) -> str:
        middle, along = (one + other) / 2, (other - one) / abs(other - one)
        if self.shape in ("dot", "circle"):
            return f"<{_circle(middle, 1.4 if self.shape == 'dot' else 2.4)}/>"
        arms = [0.28] if self.shape == "line" else [0.19 + 0.19j, 0.19 - 0.19j]
        strokes = (f"M{place(middle - x * along)} {place(middle + x * along)}" for x in arms)
        return f'<path d="{"".join(strokes)}"/>'

    def group(self, marks: Iterable[str]) -> str:
        fill, width = ("none", 1) if self.shape == "circle" else (self.colour, 1.6)
        return (
            f'<g fill="{fill}" stroke="{self.colour}" stroke-width="{width}">{"".join(marks)}</g>'
        )


Style = Disc | Ring | Bond


@dataclass(frozen=True)
class Figure:
    """`body` is SVG that lies within `width` and `height` pixels of the origin."""

    title: str
    caption: str
    body: str
    width: float
    height: float
    styles: frozenset[Style]


@dataclass(frozen=True, repr=False)
class Picture:
    """An SVG document, which shows itself in a notebook."""

    svg: str

    def __repr__(self) -> str:
        return f"<Picture: {len(self.svg):,} characters of SVG>"

    def __str__(self) -> str:
        return self.svg

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, path: Path) -> None:
        with writing(path) as file:
            file.write(self.svg)


def picture(figures: Sequence[Figure], styles: Sequence[Style]) -> Picture:
    """Set figures in rows, above a legend of those of the `styles` that they use."""
    sizes = [(_full_width(x) + _PAD, x.height + _HEADING + _PAD) for x in figures]
    corners, width, height = _flow(sizes, max(1000, 1.3 * math.sqrt(sum(w * h for w, h in sizes))))
    parts = [_placed(at, _headed(x)) for at, x in zip(corners, figures, strict=True)]

    used = frozenset[Style]().union(*(x.styles for x in figures))
    keys = [style for style in styles if style in used and style.meaning]
    sizes = [(34 + 5.5 * len(style.meaning), _LINE) for style in keys]
    corners, key_width, key_height = _flow(sizes, max(width, _LEGEND_WIDTH))
    parts += [_placed(at + 1j * height, _key(x)) for at, x in zip(corners, keys, strict=True)]

    width, height = (math.ceil(x + 2 * _PAD) for x in (max(width, key_width), height + key_height))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="10" stroke-linejoin="round">\n<rect width="100%" height="100%" fill="#fff"/>'
    )
    body = _placed(complex(_PAD, _PAD), (f"\n{part}" for part in parts))
    return Picture(f"{opening}{body}</svg>\n")


def _flow(sizes: Sequence[tuple[float, float]], limit: float) -> tuple[list[complex], float, float]:
    """Set boxes as words are set in lines. Return their corners, and the whole size."""
    corners, x, y, width, height = [], 0.0, 0.0, 0.0, 0.0
    for across, down in sizes:
        if x and x + across > limit:
            x, y = 0.0, height
        corners.append(complex(x, y))
        x += across
        width, height = max(width, x), max(height, y + down)
    return corners, width, height


def _placed(at: complex, parts: Iterable[str]) -> str:
    return f'<g transform="translate({at.real:.1f} {at.imag:.1f})">{"".join(parts)}</g>'


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TITLE else text[: _LONGEST_TITLE - 1] + "…"


def _full_width(figure: Figure) -> float:
    """Fonts vary, so text is given generous room."""
    title = sum(9.5 if letter.isascii() else 14 for letter in _shortened(figure.title))
    return max(figure.width, title, 6 * len(figure.caption))


def _headed(figure: Figure) -> Iterator[str]:
    title = escaped(_shortened(figure.title))
    yield f'<text y="12" font-size="14" font-weight="bold" fill="{INK}">{title}</text>'
    yield f'<text y="28" font-size="11" fill="{FAINT}">{escaped(figure.caption)}</text>\n'
    yield _placed(complex(0, _HEADING), [figure.body])


def _key(style: Style) -> Iterator[str]:
    at = 0.5 + 0.6j
    yield style.group([style.mark(at - 1, at + 1) if isinstance(style, Bond) else style.mark(at)])
    yield text_at(at + 0.7, style.meaning, 11, f' font-size="11" fill="{FAINT}"')
