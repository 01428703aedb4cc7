"""Pictures of models, of sequences on a model's structure, and of plain folds."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from gramc.alphabet import RNA, Floats
from gramc.errors import LimitError
from gramc.family import consensus
from gramc.family.profile import match_scores
from gramc.family.rules import Base
from gramc.formats.family import Family
from gramc.formats.fasta import Records
from gramc.formats.pictures.figure import Spot, figure
from gramc.formats.pictures.svg import Bond, Disc, Figure, Picture, Ring, picture

MAX_POSITIONS = 200_000  # in one picture: about 40 MB of SVG
CUT = "~"  # a column beyond the end of a truncated sequence
_LEAST_POSITIONS = 20  # what a heading costs
_SHOWN_ENDS = 6  # of an insertion that is too long to draw whole

_STEPS = (0.4, 0.55, 0.7, 0.85)
CONSERVED = (
    Disc("letter under 40 % likely", "#ffffff", "#9aa3ad", "#5f6b78"),
    Disc("from 40 %", "#dcebf7", "#8fb3d1"),
    Disc("55 %", "#9ecae8", "#6ba3cc"),
    Disc("70 %", "#2f7fc1", "#2568a0", "#ffffff"),
    Disc("85 %", "#0b3a75", "#0b3a75", "#ffffff"),
)
PLAIN = Disc("", "#eef2f6", "#9aa3ad")
MATCH = Disc("match", "#dcebf7", "#8fb3d1")
KEPT = Disc("mismatch, still paired", "#7fd6b4", "#2f9e77")
MISMATCH = Disc("mismatch", "#ffc35c", "#d18f1b")
INSERTION = Disc("insertion", "#8e4fb0", "#6f3690", "#ffffff")
DELETION = Disc("deletion", "#ffffff", "#5f6b78", radius=3)
MISSING = Disc("beyond the fragment", "#9aa3ad", "#9aa3ad", radius=1.6)
KNOT = Ring("pseudoknot", "#e8730c")
PAIRED = Bond("pair", "line")
WOBBLE = Bond("G-U", "dot")
UNUSUAL = Bond("other pair", "circle")
BROKEN = Bond("broken pair", "cross", "#d6201f")
_STYLES = (
    *(*CONSERVED, KNOT, MATCH, KEPT, MISMATCH, INSERTION, DELETION, MISSING),
    *(PAIRED, WOBBLE, UNUSUAL, BROKEN),
)

_BONDS = dict.fromkeys(["AU", "UA", "CG", "GC", "NN"], PAIRED) | {"GU": WOBBLE, "UG": WOBBLE}
_MEMBERS = {residue: residue for residue in RNA.residues} | dict(RNA.degenerate)


def within_limit(blocks: Iterable[Records], columns: int) -> list[Records]:
    """Read all the sequences for a picture, to refuse too many before any work is done."""
    held, positions = [], 0
    for block in blocks:
        check_size(positions := positions + size(block.sequences.lengths.tolist(), columns))
        held.append(block)
    return held


def size(lengths: Sequence[int], columns: int) -> int:
    return sum(max(length, columns, _LEAST_POSITIONS) for length in lengths)


def check_size(positions: int) -> None:
    if positions > MAX_POSITIONS:
        raise LimitError(
            f"a picture holds up to {MAX_POSITIONS:,} positions; "
            "draw fewer models or sequences at a time"
        )


def sheet(figures: Iterable[Figure]) -> Picture:
    return picture(list(figures), _STYLES)


def draw_rows(family: Family, rows: Iterable[tuple[str, str, str | None]]) -> Picture:
    """Draw sequences, each given as a name, a caption and a row, or None if it has no parse."""
    on = Consensus(family)
    return sheet(
        no_parse(name) if row is None else on.with_sequence(name, caption, row)
        for name, caption, row in rows
    )


def aligned_row(text: str, truncation: str) -> str:
    """Turn a row of an alignment into one for `draw_rows`."""
    row = text.replace(".", "")
    row = row.lstrip("-").rjust(len(row), CUT) if "5" in truncation else row
    return row.rstrip("-").ljust(len(row), CUT) if "3" in truncation else row


def draw_models(families: Iterable[Family]) -> Picture:
    held, positions = [], 0
    for family in families:
        check_size(positions := positions + size([0], len(family.consensus)))
        held.append(family)
    return sheet(Consensus(family).figure() for family in held)


def no_parse(name: str) -> Figure:
    return figure(name, "no parse", [], [])


def plain_figure(name: str, caption: str, sequence: str, structure: str) -> Figure:
    partners = consensus.partners(structure)
    spots = [
        Spot(x, PLAIN, f"residue {k + 1}", k + 1, None, _bond(x, sequence[j]) if j else None)
        for k, (x, j) in enumerate(zip(sequence, _openings(partners), strict=True))
    ]
    return figure(name, caption, spots, partners)


class Consensus:
    """A model's structure, with each column's consensus letter and how likely that is."""

    def __init__(self, family: Family) -> None:
        self.family, self.partners = family, consensus.partners(family.consensus)
        chances: Floats = np.exp2(match_scores(Base(family))[1:]) * family.background
        # A model that was built without a seed has no consensus letters.
        own = family.annotation.residues.upper().replace("T", "U").ljust(len(chances))
        self.letters = re.sub(f"[^{RNA.residues}]", "N", own[: len(chances)])
        self.chances = (chances * RNA.shares[RNA.translate([self.letters])]).sum(axis=1).tolist()

    def figure(self) -> Figure:
        notes, letters, spots = self.family.annotation, self.letters, []
        knots = notes.structure.ljust(len(letters))
        for k, j in enumerate(_openings(self.partners)):
            chance, is_knot = self.chances[k], knots[k].isalpha()
            note = f"column {k + 1}: {100 * chance:.0f} %" + f", pseudoknot {knots[k]}" * is_knot
            disc, bond = CONSERVED[bisect(_STEPS, chance)], _bond(letters[k], letters[j or k])
            ring = KNOT if is_knot else None
            spots.append(Spot(letters[k], disc, note, k + 1, ring, bond if j else None))
        sizes = [(len(letters), "column"), (self.family.consensus.count("<"), "pair")]
        caption = ", ".join(_counted(*size) for size in sizes)
        drawn = figure(f"{notes.name} {notes.accession}".strip(), caption, spots, self.partners)
        return replace(drawn, styles=drawn.styles | set(CONSERVED))  # A scale is shown whole.

    def with_sequence(self, name: str, caption: str, row: str) -> Figure:
        """`row` has upper case, ``-`` or `CUT` for each column, and insertions in lower case."""
        letters, marks, spots = re.sub("[a-z]", "", row), list[str](), list[Spot]()
        column = residues = 0
        for piece in re.findall("[a-z]+|.", row):
            if piece.islower():
                spots += _insertion(piece, residues, column)
                marks += "." * (len(spots) - len(marks))
                residues += len(piece)
            else:
                residues += piece.isupper()
                spots.append(self._matched(letters, column, residues))
                marks.append(self.family.consensus[column])
                column += 1
        seen = Counter(each for spot in spots for each in (spot.disc, spot.bond))
        facts = [
            caption,
            f"{seen[MATCH]:,} of {_counted(column, 'column')} match",
            _counted(seen[BROKEN], "broken pair"),
        ]
        partners = consensus.partners("".join(marks))
        return figure(name, ", ".join(filter(None, facts)), spots, partners)

    def _matched(self, letters: str, k: int, number: int) -> Spot:
        letter, usual, j = letters[k], self.letters[k], self.partners[k]
        bond = None
        if j is not None and letter + letters[j] != "--" and CUT not in letter + letters[j]:
            bond = _bond(letter, letters[j])
            if letter + letters[j] != usual + self.letters[j] and not _may_pair(letter, letters[j]):
                bond = BROKEN
        opening = bond if j is not None and k < j else None
        if letter == CUT:
            return Spot("", MISSING, f"column {k + 1} ({usual}) is beyond the fragment")
        if letter == "-":
            return Spot("", DELETION, f"column {k + 1} ({usual}) is deleted", bond=opening)
        paired = bond in (PAIRED, WOBBLE) and letter in RNA.residues
        disc = MATCH if usual in (letter, "N") else KEPT if paired else MISMATCH
        return Spot(
            letter, disc, f"residue {number} in column {k + 1} ({usual})", number, None, opening
        )


def _insertion(letters: str, before: int, column: int) -> Iterator[Spot]:
    hidden = len(letters) - 2 * _SHOWN_ENDS
    for k, letter in enumerate(letters):
        number, where = before + k + 1, f"inserted after column {column}"
        if hidden < 4 or not _SHOWN_ENDS <= k < _SHOWN_ENDS + hidden:
            yield Spot(letter, INSERTION, f"residue {number}, {where}", number)
        elif k == _SHOWN_ENDS:
            yield Spot(f"+{hidden}", INSERTION, f"{hidden:,} more residues, {where}")


def _openings(partners: list[int | None]) -> list[int | None]:
    """Keep only the partners that lie ahead, so that each pair is named once."""
    return [j if j is not None and k < j else None for k, j in enumerate(partners)]


def _bond(one: str, other: str) -> Bond:
    return _BONDS.get(one + other, UNUSUAL)


def _may_pair(one: str, other: str) -> bool:
    return any(a + b in _BONDS for a, b in product(_MEMBERS.get(one, ""), _MEMBERS.get(other, "")))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
