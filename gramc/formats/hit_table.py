"""The tables of --tblout, column for column as Infernal 1.1.4 writes them."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Literal, TextIO

import gramc
from gramc.formats.hit_fields import phrase, word
from gramc.formats.hits import Hit, ModelInfo, SequenceInfo
from gramc.formats.overlaps import Overlap, overlaps, shared_fractions

_RIVALS = ("anyidx", "afrct1", "afrct2", "winidx", "wfrct1", "wfrct2")


class Table:
    """Two lines of titles, a row for each hit, and ten lines of footer."""

    def __init__(
        self,
        file: TextIO,
        mode: Literal["search", "scan"],
        format: Literal[1, 2] = 1,
        *,
        clans: Mapping[str, str] | None = None,
        within_clans: bool = False,
        skip_overlaps: bool = False,
    ) -> None:
        self.file, self.mode, self.format, self.clans = file, mode, format, clans or {}
        self.within_clans, self.skip_overlaps = within_clans, skip_overlaps
        self._titled = False

    def query(self, query: ModelInfo | SequenceInfo, hits: Sequence[Hit]) -> None:
        """`hits` are sorted. Widths suit each query's rows, and the titles those of the first."""
        if hits or not self._titled:
            self._write(_names(query), hits)

    def footer(self, query_file: str, target_file: str, command_line: str) -> None:
        if not self._titled:
            self._write(("", ""), [])
        try:
            folder = os.getcwd()
        except OSError:
            folder = "[unknown]"
        facts = {
            "Program:": f"gramc {self.mode}",
            "Version:": f"1.1.4 (Dec 2020) layout, by gramc {gramc.__version__}",
            "Pipeline mode:": self.mode.upper(),
            "Query file:": query_file,
            "Target file:": target_file,
            "Option settings:": command_line,
            "Current dir:": folder,
            "Date:": time.ctime(),
        }
        listed = "".join(f"# {label:<16} {phrase(fact)}\n" for label, fact in facts.items())
        self.file.write(f"#\n{listed}# [ok]\n")

    def _write(self, query: tuple[str, str], hits: Sequence[Hit]) -> None:
        targets = [hit.model if self.mode == "scan" else hit.sequence for hit in hits]
        names = [_names(target) for target in targets]
        if self.format == 1:  # The row would be taken for a comment.
            names = [("\\" * name.startswith("#") + name, x) for name, x in names]
        clans = [self.clans.get(word(hit.model.name), "-") for hit in hits]
        digits = max(8, len(str(max([max(x.start, x.end) for x in hits], default=0))))
        count = len(str(len(hits)))

        # Each column's title and width, which is negative if it is flush left.
        columns = [
            ("target name", -max([20, *(len(name) for name, _ in names)])),
            ("accession", -max([9, *(len(accession) for _, accession in names)])),
            ("query name", -max(20, len(query[0]))),
            ("accession", -max(9, len(query[1]))),
            *[("clan name", -max([9, *map(len, clans)]))] * (self.format == 2),
            *(("mdl", 3), ("mdl from", 8), ("mdl to", 8), ("seq from", digits), ("seq to", digits)),
            *(("strand", 6), ("trunc", 5), ("pass", 4), ("gc", 4), ("bias", 5), ("score", 6)),
            *(("E-value", 9), ("inc", -3)),
        ]
        if self.format == 2:
            rivals = [(title, max(6, count) if "idx" in title else 6) for title in _RIVALS]
            columns = [("idx", -max(4, count)), *columns, ("olp", -3), *rivals]
        row = "".join(f"%{width}s " for _, width in columns) + "%s\n"
        if not self._titled:
            titles = ["#" + columns[0][0], *(title for title, _ in columns[1:])]
            rule = " ".join("-" * abs(width) for _, width in columns)
            self.file.write(f"{row % (*titles, 'description of target')}#{rule[1:]} {'-' * 21}\n")
            self._titled = True

        marks = (
            overlaps(hits, self.clans if self.within_clans else None) if self.format == 2 else []
        )
        kept = [
            k
            for k in range(len(hits))
            if not (marks and self.skip_overlaps and marks[k].mark == "=")
        ]
        numbers = {k: number for number, k in enumerate(kept, start=1)}
        lines = []
        for k in kept:
            hit, included = hits[k], "?!"[hits[k].included]
            fields = (
                *(hit.kind, hit.model_start, hit.model_end, hit.start, hit.end, hit.strand),
                *(hit.truncation, hit.search_pass, f"{hit.gc:.2f}", f"{hit.bias:.1f}"),
                *(f"{hit.score:.1f}", f"{hit.evalue:.2g}"),
            )
            description = phrase(targets[k].description) or "-"
            if self.format == 1:
                lines.append(row % (*names[k], *query, *fields, included, description))
            else:
                start = numbers[k], *names[k], *query, clans[k]
                end = _overlap_fields(hit, marks[k], hits, numbers)
                lines.append(row % (*start, *fields, f" {included}", *end, description))
        self.file.write("".join(lines))


def _names(of: ModelInfo | SequenceInfo) -> tuple[str, str]:
    return word(of.name), word(of.accession if isinstance(of, ModelInfo) else "")


def _overlap_fields(
    hit: Hit, overlap: Overlap, hits: Sequence[Hit], numbers: Mapping[int, int]
) -> list[object]:
    def rival(k: int | None) -> list[object]:
        if k is None:
            return ["-"] * 3
        return [numbers.get(k, -1), *(f"{x:.3f}" for x in shared_fractions(hit, hits[k]))]

    repeats = overlap.winner is not None and overlap.winner == overlap.best
    winner: list[object] = ['"'] * 3 if repeats else rival(overlap.winner)
    return [f" {overlap.mark}", *rival(overlap.best), *winner]
