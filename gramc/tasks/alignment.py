"""Aligned sequences as one multiple alignment.

Its columns are known only once the last sequence has been seen, so batches wait in a temporary
file and become rows when they are asked for.
"""

from __future__ import annotations

import io
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

import gramc
from gramc.alphabet import RNA, Batch, Bytes, Integers
from gramc.errors import option
from gramc.family import consensus
from gramc.formats.alignment_text import FORMATS, Printable, Row, alignment_text
from gramc.formats.family import Family
from gramc.formats.files import Path
from gramc.formats.hits import INSERTED, KINDS, LOCAL_END, MATCHED, label
from gramc.formats.output import using_temporary_file, writing

if TYPE_CHECKING:
    from gramc.formats.pictures.svg import Picture

_IN_MEMORY = 1 << 25
_CELLS_AT_ONCE = 1 << 20  # of rows that are laid out together
# Each block of interleaved Stockholm is another pass over the residues.
_MOST_INTERLEAVED_SEQUENCES, _MOST_INTERLEAVED_RESIDUES = 100_000, 10_000_000


class Result(NamedTuple):
    """What `--sfile` says of one sequence. Columns count from one; -1 means none."""

    name: str
    length: int
    first_column: int
    last_column: int
    truncation: str
    bits: float
    confidence: float | None  # the mean over its residues
    seconds: tuple[float, float]  # on bands and on the rest: an even share of its batch's time
    megabytes: float
    other_strand: bool  # whether its reverse complement fits far better


@dataclass(frozen=True)
class Part:
    """Some sequences, with a label, and perhaps a confidence digit, beside each code."""

    names: list[str]
    descriptions: list[str]
    batch: Batch
    labels: NDArray[np.uint16]
    digits: Bytes | None = None
    results: list[tuple[object, ...]] | None = None  # none for rows that were aligned before

    def slices(self, size: int) -> Iterator[Part]:
        """Yield `size` sequences at a time."""
        for first in range(0, len(self.names), size):
            own = slice(first, end := min(first + size, len(self.names)))
            residues = slice(self.batch.offsets[first], self.batch.offsets[end])
            yield Part(
                self.names[own],
                self.descriptions[own],
                self.batch.slice(first, end),
                self.labels[residues],
                None if self.digits is None else self.digits[residues],
                self.results and self.results[own],
            )

    def runs(self) -> tuple[Integers, Integers]:
        """Return where each stretch of one label starts, and how long it is."""
        starts = np.ones(len(self.labels) + 1, bool)
        starts[1:-1] = self.labels[1:] != self.labels[:-1]
        starts[self.batch.offsets] = True
        places = np.flatnonzero(starts)
        return places[:-1], np.diff(places)

    def span(self) -> tuple[Integers, Integers]:
        """Return each sequence's first and last matched column, or -1."""
        matched = np.flatnonzero(self.labels % KINDS == MATCHED)
        columns = np.append(self.labels[matched] // KINDS, np.int64(0))
        bounds = np.searchsorted(matched, self.batch.offsets)
        first, last = bounds[:-1], bounds[1:] - 1
        return np.where(first <= last, columns[first], -1), np.where(
            first <= last, columns[last], -1
        )


class Alignment:
    """Consensus columns hold upper case and ``-``, and the others lower case and ``.``."""

    def __init__(self, family: Family) -> None:
        self.family, self.columns = family, len(family.consensus)
        self.consensus_structure = consensus.wuss(family.annotation.structure or family.consensus)
        self._widths = np.zeros(label(self.columns + 1, MATCHED), np.int64)
        self._widths[label(1, MATCHED) :: KINDS] = 1
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._places: list[int] = []
        self._sequences = self._residues = 0

    def add(self, part: Part) -> None:
        starts, lengths = part.runs()
        np.maximum.at(self._widths, part.labels[starts], lengths)
        with using_temporary_file():
            self._places.append(self._spool.seek(0, io.SEEK_END))
            pickle.dump(part, self._spool)
            self._spool.flush()
        self._sequences += len(part.names)
        self._residues += len(part.labels)

    def __len__(self) -> int:
        return self._sequences

    def __repr__(self) -> str:
        return f"<Alignment of {len(self)} sequences to {self.family.annotation.name!r}>"

    def __str__(self) -> str:
        return self.text()

    @property
    def names(self) -> list[str]:
        return [name for part in self._parts() for name in part.names]

    @property
    def rows(self) -> list[str]:
        return [row.text for row in self._all_rows()]

    @property
    def confidence(self) -> list[str | None]:
        """For each row, its residues' posterior probabilities in tenths, with ``*`` from 0.95."""
        return [row.confidence for row in self._all_rows()]

    @property
    def structure(self) -> str:
        return self._printable(False, False).structure

    @property
    def reference(self) -> str:
        return self._printable(False, False).reference

    @property
    def results(self) -> list[Result]:
        return list(self.each_result())

    def each_result(self) -> Iterator[Result]:
        return (Result._make(each) for part in self._parts() for each in part.results or ())

    def insertions(self) -> Iterator[tuple[str, int, int, int, list[tuple[int, int, int]]]]:
        """Yield each row's name, length, first and last column, and insertions.

        An insertion is the column before it, its first residue from one, and its length.
        """
        for part in self._parts():
            starts, lengths = part.runs()
            inserted = part.labels[starts] % KINDS == INSERTED
            starts, lengths = starts[inserted], lengths[inserted]
            bounds = np.searchsorted(starts, part.batch.offsets).tolist()
            first = starts - np.repeat(part.batch.offsets[:-1], np.diff(bounds)) + 1
            found = list(
                zip(
                    (part.labels[starts] // KINDS).tolist(),
                    first.tolist(),
                    lengths.tolist(),
                    strict=True,
                )
            )
            numbers = (each.tolist() for each in (part.batch.lengths, *part.span()))
            listed = (found[start:end] for start, end in pairwise(bounds))
            yield from zip(part.names, *numbers, listed, strict=True)

    def draw(self) -> Picture:
        """Draw each sequence on the consensus structure. A seed's own rows are left out."""
        from gramc.tasks.draw import aligned_row, check_size, draw_rows, size

        check_size(size([result.length for result in self.each_result()], self.columns))
        layout = _Layout(self._widths, dna=False)
        rows = []
        for part in filter(lambda x: x.results, self._parts()):
            texts = layout.rows(part, 0, len(layout.kinds))
            for result, row in zip(map(Result._make, part.results or ()), texts, strict=True):
                own = aligned_row(row.text, result.truncation) if result.bits > -np.inf else None
                rows.append((result.name, f"{result.bits:.1f} bits", own))
        return draw_rows(self.family, rows)

    def text(
        self, format: str = "stockholm", *, dna: bool = False, match_only: bool = False
    ) -> str:
        text = io.StringIO()
        self.write(text, format, dna=dna, match_only=match_only)
        return text.getvalue()

    def save(
        self, path: Path, format: str = "stockholm", *, dna: bool = False, match_only: bool = False
    ) -> None:
        with writing(path) as file:
            self.write(file, format, dna=dna, match_only=match_only)

    def write(
        self,
        file: TextIO,
        format: str = "stockholm",
        *,
        dna: bool = False,
        match_only: bool = False,
        interleaved: bool = False,
    ) -> None:
        """Large Stockholm alignments come in one block, as with cmalign, unless `interleaved`."""
        kind = option("format", format.lower(), {name: name for name in FORMATS})
        large = (
            len(self) > _MOST_INTERLEAVED_SEQUENCES or self._residues > _MOST_INTERLEAVED_RESIDUES
        )
        if kind == "stockholm" and large and not interleaved:
            kind = "pfam"
        file.writelines(alignment_text(self._printable(dna, match_only), kind))

    def _parts(self) -> Iterator[Part]:
        for place in self._places:
            self._spool.seek(place)
            yield pickle.load(self._spool)

    def _all_rows(self) -> Iterator[Row]:
        printable = self._printable(False, False)
        return (row for rows in printable.rows(0, len(printable.structure)) for row in rows)

    def _printable(self, dna: bool, match_only: bool) -> Printable:
        is_match = np.arange(len(self._widths)) % KINDS == MATCHED
        layout = _Layout(self._widths * is_match if match_only else self._widths, dna)
        notes = self.family.annotation
        letters = notes.residues or "x" * self.columns
        # A consensus column must not look like a gap.
        reference = "".join(
            y if x in RNA.gaps else x
            for x, y in zip(notes.reference or letters, letters, strict=True)
        )
        # One long insertion widens every row, however short the sequences are.
        size = _CELLS_AT_ONCE // (int(self._widths.sum()) + 1) + 1
        return Printable(
            lambda: (
                x for part in self._parts() for x in zip(part.names, part.descriptions, strict=True)
            ),
            lambda first, end: (
                layout.rows(x, first, end) for part in self._parts() for x in part.slices(size)
            ),
            layout.line(self.consensus_structure),
            layout.line(reference),
            f"gramc {gramc.__version__}",
        )


class _Layout:
    """The alignment's columns: each label has as many as its longest stretch."""

    def __init__(self, widths: Integers, dna: bool) -> None:
        self.widths, self.starts = widths, np.cumsum(widths) - widths
        self.kinds = np.repeat(np.arange(len(widths)) % KINDS, widths)
        upper = RNA.letters.replace("U", "T") if dna else RNA.letters
        self.letters = np.frombuffer((upper + upper.lower()).encode(), np.uint8).reshape(2, -1)

    def line(self, by_column: str) -> str:
        own = iter(by_column)
        return "".join(
            [next(own) if k == MATCHED else ".~"[k == LOCAL_END] for k in self.kinds.tolist()]
        )

    def rows(self, part: Part, first: int, end: int) -> list[Row]:
        starts, lengths = part.runs()
        labels, length = part.labels, np.repeat(lengths, lengths)
        rank = np.arange(len(labels)) - np.repeat(starts, lengths)
        # Insertions hug the consensus: half on each side, or all on the one side that there is.
        on_left = np.where(
            labels >= len(self.widths) - KINDS, length, length // 2 * (labels >= KINDS)
        )
        columns = self.starts[labels] + rank + (rank >= on_left) * (self.widths[labels] - length)
        shown = np.flatnonzero((self.widths[labels] > 0) & (first <= columns) & (columns < end))
        rows = np.repeat(np.arange(len(part.names)), part.batch.lengths)
        places = (rows * (end - first) + columns - first)[shown]

        def lines(blank: Bytes, letters: Bytes) -> list[str]:
            cells = np.tile(blank, len(part.names))
            cells[places] = letters
            text, width = cells.tobytes().decode(), end - first
            return [text[k * width : (k + 1) * width] for k in range(len(part.names))]

        dots = np.full(end - first, ord("."), np.uint8)
        gaps = np.where(self.kinds[first:end] == MATCHED, np.uint8(ord("-")), dots)
        texts = lines(gaps, self.letters[np.sign(labels[shown] % KINDS), part.batch.codes[shown]])
        digits = [None] * len(texts) if part.digits is None else lines(dots, part.digits[shown])
        return list(map(Row, part.names, texts, digits))
