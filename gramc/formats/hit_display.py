"""A hit's alignment to its model, in the lines that cmsearch shows."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Bytes
from gramc.formats.hits import KINDS, Hit, Path
from gramc.formats.legend import Legend, Outline, Track

# Until it is wrapped, an alignment is one string in which each column's characters are together.
_NC, _CS, _MODEL, _MATCH, _SEQUENCE, _PP, _RF = range(_LINES := 7)

# After the residues' codes come those of a deleted column and of one that is cut off.
_DELETED, _CUT, _CODES = range(len(RNA.letters), len(RNA.letters) + 3)
_CANONICAL = ("AU", "UA", "CG", "GC", "GU", "UG")
_DIGITS = np.frombuffer(b"0123456789*", np.uint8)
_NARROWEST = 40


class _Mark(NamedTuple):
    """Something like ``*[12]*``, which starts at a place in the lines and is never wrapped."""

    place: int
    width: int
    columns: int
    residues: int


def confidence_digits(confidence: NDArray[np.float32]) -> Bytes:
    return _DIGITS.take((confidence * 10 + 0.5).astype(np.intp), mode="clip")


def _ascii(text: str) -> Bytes:
    return np.frombuffer(text.encode("ascii", "replace"), np.uint8)


class Display:
    """Shows the hits of one kind to one model. Columns count from one in its tables."""

    def __init__(self, legend: Legend, kind: str, *, local: bool, width: int | None) -> None:
        self.legend, self.local, self.width = legend, local, width
        self.profile = kind == "hmm"
        track = legend.profile if self.profile else legend.model
        self.partners = np.append(0, legend.partners.astype(np.int64) * (not self.profile))
        self.blank = np.full((len(self.partners), _LINES), ord("."), np.uint8)
        texts = {_CS: legend.structure, _MODEL: track.letters, _RF: legend.reference}
        for line, text in texts.items():
            self.blank[1 : len(text) + 1, line] = _ascii(text)
        self.letters = _ascii(RNA.letters + "--")
        self.matches, self.warnings = _judgements(track, self.partners[1:])
        self.rows = (np.arange(len(self.partners)) - 1) * _CODES**2

    def text(self, hit: Hit, model_name: str, sequence_name: str) -> str:
        """Return the blocks of lines, with an empty line after each."""
        labels = hit.path.labels.tolist()
        outline = self.legend.outline(labels, "-" if self.profile else hit.truncation, self.local)
        cells, marks = self._spliced(hit, labels, outline)
        lines = [cells[line::_LINES] for line in range(_LINES)]
        length = len(lines[0])

        names = max(len(model_name), len(sequence_name))
        digits = len(str(max(outline.outer_right, hit.start, hit.end)))
        room = max(self.width - names - 2 * digits - 5, _NARROWEST) if self.width else length
        margin = " " * (names + digits + 4)
        model_name, sequence_name = model_name.rjust(names), sequence_name.rjust(names)
        column, position, absent = outline.outer_left, hit.start, ("-".rjust(digits),) * 2
        step, blocks, start, waiting = 1 if hit.strand == "+" else -1, [], 0, marks[::-1]
        while start < length:
            end = min(start + room, length)
            columns = residues = 0
            while waiting and waiting[-1].place < end:
                if waiting[-1].place + waiting[-1].width > end:
                    end = waiting[-1].place
                    break
                mark = waiting.pop()
                columns += mark.columns - mark.width
                residues += mark.residues - mark.width
            nc, cs, model, match, sequence, pp, rf = [line[start:end] for line in lines]
            columns += end - start - model.count(".")
            residues += end - start - sequence.count("-")
            first, last = (column + 1, column + columns) if columns else absent
            since, until = (position, position + step * (residues - 1)) if residues else absent
            pad = " " * (room - (end - start) if end < length else 0)
            blocks.append(
                (f"{margin}{nc}{pad} NC\n" if not self.profile else "") + f"{margin}{cs}{pad} CS\n"
                f"  {model_name} {str(first).rjust(digits)} {model}{pad} "
                f"{str(last).ljust(digits)}\n"
                f"{margin}{match}\n"
                f"  {sequence_name} {str(since).rjust(digits)} {sequence}{pad} "
                f"{str(until).ljust(digits)}\n"
                + (f"{margin}{pp}{pad} PP\n" if hit.path.confidence is not None else "")
                + (f"{margin}{rf}{pad} RF\n\n" if self.legend.reference else "\n")
            )
            start, column, position = end, column + columns, position + step * residues
        return "".join(blocks)

    def _columns(self, hit: Hit, outline: Outline, digits: Bytes | None) -> str:
        """Return the characters of every consensus column, whether the hit shows it or not."""
        columns, kinds = np.divmod(hit.path.labels, KINDS)
        columns = np.where(kinds, 0, columns.astype(np.intp))  # The others land in no column.
        codes = np.full(len(self.partners), _CUT)
        codes[outline.left + 1 : outline.right + 1] = _DELETED
        codes[columns] = hit.path.codes
        places = self.rows + codes * _CODES + codes[self.partners]
        cells = self.blank.copy()
        cells[:, _NC], cells[:, _MATCH] = self.warnings[places], self.matches[places]
        cells[:, _SEQUENCE] = self.letters[codes]
        if digits is not None:
            cells[:, _PP][columns] = digits
        return cells.tobytes().decode()

    def _spliced(self, hit: Hit, labels: list[int], outline: Outline) -> tuple[str, list[_Mark]]:
        """Put insertions and marks among the columns. Also return the marks."""
        path = hit.path
        digits = None if path.confidence is None else confidence_digits(path.confidence)
        cells = self._columns(hit, outline, digits)
        before, after = outline.left - outline.outer_left, outline.outer_right - outline.right
        cut_left, cut_right = hit.truncation.startswith("5"), hit.truncation.endswith("3'")
        pieces: list[str] = []
        marks: list[_Mark] = []
        shown = length = 0

        def advance(gap: int, piece: str = "") -> None:
            nonlocal shown, length
            piece = cells[_LINES * (shown + 1) : _LINES * (gap + 1)] + piece
            pieces.append(piece)
            shown, length = max(shown, gap), length + len(piece) // _LINES

        def mark(gap: int, form: str, columns: int, start: int = 0, end: int = 0) -> None:
            nonlocal shown
            advance(gap)
            piece = _mark(form, columns, path, start, end)
            marks.append(_Mark(length, len(piece) // _LINES, columns, end - start))
            advance(gap, piece)
            shown += columns

        shown = outline.outer_left
        if cut_left:
            mark(shown, "<[%*d]*", before)
        loose = (path.labels % KINDS).nonzero()[0].tolist()
        done = 0
        for skip in [*outline.skips, None]:
            until = bisect_left(loose, skip.start) if skip else len(loose)
            for k in loose[done:until]:
                digit = "." if digits is None else chr(digits[k])
                advance(labels[k] // KINDS, f" .. {RNA.letters[path.codes[k]].lower()}{digit}.")
            if skip:
                mark(skip.left, "*[%*d]*", skip.right - skip.left, skip.start, skip.end)
                done = until + skip.end - skip.start
        advance(outline.right)
        if cut_right:
            mark(shown, "*[%*d]>", after)
        return "".join(pieces), marks


def _mark(form: str, columns: int, path: Path, start: int, end: int) -> str:
    figures = len(str(max(columns, end - start)))
    width = figures + 4
    blank, digit = " " * width, "."
    if start < end and path.confidence is not None:
        digit = chr(confidence_digits(path.confidence[start:end].mean(keepdims=True))[0])
    model, sequence = form % (figures, columns), form % (figures, end - start)
    reference = "~" * width if form[0] == form[-1] else blank
    lines = blank, "~" * width, model, blank, sequence, f"{digit}..".rjust(width, "."), reference
    return "".join(map("".join, zip(*lines, strict=True)))


def _judgements(track: Track, partners: NDArray[np.int64]) -> tuple[Bytes, Bytes]:
    """Return the match line's and the NC line's characters by [column, code, partner's code]."""
    letters, own = _ascii(RNA.letters), _ascii(track.letters.upper())
    best = letters == own[:, None]
    matches, warnings = np.full((2, len(own), _CODES, _CODES), ord(" "), np.uint8)
    # A profile shows its own letter, in whichever case.
    agreeing = own if track.paired is not None else _ascii(track.letters)
    positive = np.where(RNA.extend(track.single.astype(float), 1) > 0, ord("+"), ord(" "))
    matches[:, :_DELETED] = np.where(best, agreeing[:, None], positive)[:, :, None]
    if track.paired is not None:
        pairs = partners.nonzero()[0]
        matches[pairs, :_DELETED, _CUT] = np.where(best[pairs], letters, ord(" "))
        fair = RNA.extend(track.paired[pairs].astype(float), 2) >= 0
        both = best[pairs, :, None] & best[partners[pairs] - 1, None, :]
        matches[pairs, :_DELETED, :_DELETED] = np.where(
            both, letters[:, None], np.where(fair, ord(":"), ord(" "))
        )
        canonical = np.array([[a + b in _CANONICAL for b in RNA.letters] for a in RNA.letters])
        warnings[pairs, :_DELETED, :_DELETED] = np.where(fair | canonical, ord(" "), ord("v"))
        warnings[pairs, :_DELETED, _DELETED] = warnings[pairs, _DELETED, :_DELETED] = ord("v")
        warnings[pairs, :_DELETED, _CUT] = ord("?")
    return matches.ravel(), warnings.ravel()
