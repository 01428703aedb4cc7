"""Writing a search's results to all the files that were asked for."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TextIO

from gramc.formats.gff import Gff
from gramc.formats.hit_report import Report
from gramc.formats.hit_table import Table
from gramc.formats.hits import ModelInfo
from gramc.tasks.search.queries import Query, legend_of
from gramc.tasks.search.run import Result


@dataclass
class Outputs:
    """`files` may hold a "report", a "table", a "gff" and an "alignment"."""

    mode: Literal["search", "scan"]
    files: Mapping[str, TextIO]
    local: bool
    accessions: bool = False
    alignments: bool = True
    width: int | None = 120
    table_format: Literal[1, 2] = 1
    clans: Mapping[str, str] = field(default_factory=dict)
    within_clans: bool = False
    skip_overlaps: bool = False
    alignment_name: str = ""

    def write(
        self,
        results: Iterable[Result],
        queries: Sequence[Query],
        settings: Sequence[tuple[str, str]],
        footer: tuple[str, str, str],
    ) -> None:
        """`footer` is the query file, the target file and the command line."""
        files, start = self.files, time.perf_counter()
        layout = {"accessions": self.accessions, "alignments": self.alignments, "local": self.local}
        report = Report(files["report"], self.mode, width=self.width, **layout)
        table = gff = None
        if "table" in files:
            marks = {"within_clans": self.within_clans, "skip_overlaps": self.skip_overlaps}
            table = Table(files["table"], self.mode, self.table_format, clans=self.clans, **marks)
        # Nothing is written before the first result, so that a refused input leaves no output.
        started = False
        for result in results:
            if not started:
                started, gff = True, self._start(report, settings)
            note = self._align(queries, result) if "alignment" in files else ""
            start, seconds = (now := time.perf_counter()), now - start
            report.query(*result, lambda model: legend_of(queries[model.number]), seconds, note)
            for listing in (table, gff):
                if listing:
                    listing.query(result.query, result.hits)
        if not started:
            self._start(report, settings)
        report.footer()
        if table:
            table.footer(*footer)

    def _start(self, report: Report, settings: Sequence[tuple[str, str]]) -> Gff | None:
        report.header(settings)
        return Gff(self.files["gff"]) if "gff" in self.files else None

    def _align(self, queries: Sequence[Query], result: Result) -> str:
        from gramc.tasks.hit_alignment import hit_alignment

        assert isinstance(result.query, ModelInfo)
        if not (count := sum(hit.included for hit in result.hits)):
            return "# No hits satisfy inclusion thresholds; no alignment saved"
        family = queries[result.query.number].family()
        hit_alignment(family, result.hits).write(self.files["alignment"])
        return (
            f"# Alignment of {count} hits satisfying inclusion thresholds saved to: "
            f"{self.alignment_name}"
        )
