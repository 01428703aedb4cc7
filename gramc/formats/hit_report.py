"""The main output of a search or a scan, laid out as by cmsearch and cmscan."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, TextIO

import gramc
from gramc.formats.hit_display import Display
from gramc.formats.hit_fields import phrase, word
from gramc.formats.hits import Hit, ModelInfo, SequenceInfo, Stage, Tally
from gramc.formats.legend import Legend

_PURPOSES = {
    "search": "search CM(s) against a sequence database",
    "scan": "search sequence(s) against a CM database",
}
_RULE = "#" + " -" * 36 + "\n"
_NO_HITS = "\n   [No hits detected that satisfy reporting thresholds]\n"
_MOST_DISPLAYS = 64  # Each holds about 600 bytes for each column of its model.


class Report:
    """`width` is the longest line of an alignment, or None for no limit."""

    def __init__(
        self,
        file: TextIO,
        mode: Literal["search", "scan"],
        *,
        accessions: bool,
        alignments: bool,
        width: int | None,
        local: bool,
    ) -> None:
        self.file, self.mode, self.accessions = file, mode, accessions
        self.alignments, self.width, self.local = alignments, width, local
        self._displays: dict[tuple[ModelInfo, str], Display] = {}
        self._last_stage = f"Envelopes passing {' g'[not local]}local CM  CYK           filter:"
        self._nothing = self._listed([], None)

    def header(self, settings: Sequence[tuple[str, str]]) -> None:
        """Labels come without ``#``, and with or without their colon."""
        listed = (f"# {k.removesuffix(':') + ':':<38} {phrase(v)}\n" for k, v in settings)
        self.file.write(
            f"# gramc {self.mode} :: {_PURPOSES[self.mode]}\n"
            "# INFERNAL 1.1.4 (Dec 2020) is the layout that this output follows.\n"
            f"# Written by gramc {gramc.__version__}, a grammar compiler for RNA family models.\n"
            "# gramc is a separate program, and its filters are its own.\n"
            f"{_RULE}{''.join(listed)}{_RULE}\n"
        )

    def query(
        self,
        query: ModelInfo | SequenceInfo,
        hits: Sequence[Hit],
        tally: Tally,
        legends: Callable[[ModelInfo], Legend],
        seconds: float,
        note: str = "",
    ) -> None:
        """`hits` are sorted. `note` is a line to put before the closing ``//``."""
        if isinstance(query, ModelInfo):
            title = f"Query:       {word(query.name)}  [CLEN={query.columns}]\n"
            title += f"Accession:   {word(query.accession)}\n" if query.accession else ""
        else:
            title = f"Query:       {word(query.name)}  [L={query.length}]\n"
        title += f"Description: {phrase(query.description)}\n" if query.description else ""
        listed = self._listed(hits, legends) if hits else self._nothing
        note = f"# {phrase(note).removeprefix('# ')}\n" if note else ""
        self.file.write(
            f"{title}{listed}{self._summary(hits, tally)}\n{_times(round(seconds * 100))}{note}//\n"
        )

    def footer(self) -> None:
        self.file.write("[ok]\n")

    def _model_name(self, hit: Hit) -> str:
        return word((self.accessions and hit.model.accession) or hit.model.name)

    def _target(self, hit: Hit) -> tuple[str, str]:
        if self.mode == "scan":
            return self._model_name(hit), phrase(hit.model.description)
        return word(hit.sequence.name), phrase(hit.sequence.description)

    def _listed(self, hits: Sequence[Hit], legends: Callable[[ModelInfo], Legend] | None) -> str:
        ranks = max(len(str(len(hits))) + 2, 4)
        targets = [self._target(hit) for hit in hits]
        scores = [
            f" {f'({k})':>{ranks}} {'?!'[x.included]} {x.evalue:9.2g} {x.score:6.1f} {x.bias:5.1f}"
            for k, x in enumerate(hits, start=1)
        ]
        heads = (
            f" {'rank':>{ranks}}     E-value  score  bias",
            f" {'-' * ranks}   --------- ------ -----",
        )
        parts = ["Hit scores:\n", *self._scores(hits, targets, scores, heads), "\n\n"]
        if self.alignments:
            parts.append("Hit alignments:\n")
            for hit, (name, description), score in zip(hits, targets, scores, strict=True):
                assert legends
                room = max(32, self.width - len(name) - 5) if self.width else None
                parts += f">> {name}  {description[:room]}\n", _coordinates(hit, score, heads)
                display = self._display(hit, legends)
                parts.append(display.text(hit, self._model_name(hit), word(hit.sequence.name)))
            parts.append("\n\n" if hits else _NO_HITS + "\n\n")
        return "".join(parts)

    def _scores(
        self,
        hits: Sequence[Hit],
        targets: list[tuple[str, str]],
        scores: list[str],
        heads: tuple[str, str],
    ) -> list[str]:
        title = "modelname" if self.mode == "scan" else "sequence"
        names = max([len(title), *(len(name) for name, _ in targets)])
        digits = max(6, len(str(max([max(x.start, x.end) for x in hits], default=0))))
        room = max(32, self.width - names - 2 * digits - 31) if self.width else None
        row = f"%s  %-{names}s %{digits}s %{digits}s %s %3s %5s %4s  %s\n"
        dashes = ("-" * x for x in (names, digits, digits))
        lines = [
            row % (heads[0], title, "start", "end", " ", "mdl", "trunc", "gc", "description"),
            row % (heads[1], *dashes, " ", "---", "-----", "----", "-----------"),
        ]
        included = True
        for hit, (name, description), score in zip(hits, targets, scores, strict=True):
            if included and not hit.included:
                lines.append(" ------ inclusion threshold ------\n")
                included = False
            place = hit.start, hit.end, hit.strand, hit.kind, hit.truncation
            lines.append(row % (score, name, *place, f"{hit.gc:.2f}", description[:room] or "-"))
        return lines if hits else [*lines, _NO_HITS]

    def _display(self, hit: Hit, legends: Callable[[ModelInfo], Legend]) -> Display:
        key = hit.model, hit.kind
        display = self._displays.pop(key, None) or Display(
            legends(hit.model), hit.kind, local=self.local, width=self.width
        )
        self._displays[key] = display
        if len(self._displays) > _MOST_DISPLAYS:
            del self._displays[next(iter(self._displays))]
        return display

    def _summary(self, hits: Sequence[Hit], tally: Tally) -> str:
        total, scan = tally.residues or 1, self.mode == "scan"
        searched = tally.residues // (tally.models or 1) if scan else tally.residues
        models = f"{tally.models:15}  ({tally.columns} consensus positions)\n"
        sequences = f"{tally.sequences:15}  ({searched} residues searched)\n"
        found = truncated = 0
        for hit in hits:
            found += abs(hit.end - hit.start) + 1
            truncated += hit.truncation not in ("no", "-")
        return (
            "Internal CM pipeline statistics summary:\n"
            "----------------------------------------\n"
            + (
                f"Query sequence(s):                                 {sequences}"
                f"Target model(s):                                   {models}"
                if scan
                else f"Query model(s):                                    {models}"
                f"Target sequences:                                  {sequences}"
            )
            + f"Windows   passing  local HMM SSV           filter:{_passed(tally.ungapped, total)}"
            f"Windows   passing  local HMM Forward       filter:{_passed(tally.forward, total)}"
            f"Envelopes passing glocal HMM envelope defn filter:{_passed(tally.envelopes, total)}"
            f"{self._last_stage}{_passed(tally.scored, total)}"
            f"Total CM hits reported:                            {len(hits):15}  "
            f"({found / total:.4g}); includes {truncated} truncated hit(s)\n"
        )


def _coordinates(hit: Hit, score: str, heads: tuple[str, str]) -> str:
    confidence = hit.path.confidence
    if confidence is None:
        title, dashes, quality = " cyksc", "------", f"{hit.score:6.1f}"
    else:
        mean = float(confidence.sum()) / (len(confidence) or 1)
        title, dashes, quality = " acc", "----", f"{mean:4.2f}"
    first, last = (1, hit.sequence.length)[:: 1 if hit.strand == "+" else -1]
    model = _ends(hit, hit.model_start == 1, hit.model_end == hit.model.columns)
    sequence = _ends(hit, hit.start == first, hit.end == last)
    return (
        f"{heads[0]} mdl mdl from   mdl to       seq from      seq to      {title} trunc   gc\n"
        f"{heads[1]} --- -------- --------    ----------- -----------      {dashes} ----- ----\n"
        f"{score} {hit.kind:>3} {hit.model_start:8} {hit.model_end:8} {model} "
        f"{hit.start:11} {hit.end:11} {hit.strand} {sequence} "
        f"{quality} {hit.truncation:>5} {hit.gc:4.2f}\n\n"
    )


def _ends(hit: Hit, at_first: bool, at_last: bool) -> str:
    left = "~" if hit.truncation.startswith("5") else ".["[at_first]
    return left + ("~" if hit.truncation.endswith("3'") else ".]"[at_last])


def _passed(stage: Stage, total: int) -> str:
    return _stage(stage.pieces, stage.residues / total, stage.expected)


# These two repeat from one short query to the next.
@lru_cache(256)
def _stage(pieces: int, share: float, expected: float | None) -> str:
    if expected is None:
        return f"{'(off)':>23}\n"
    return f"{pieces:16}  ({share:.4g}); expected ({expected:.4g})\n"


@lru_cache(256)
def _times(hundredths: int) -> str:
    minutes, rest = divmod(hundredths, 6000)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 100:05.2f}"
    return f"# CPU time: {hundredths / 100:.2f}u 0.00s {clock} Elapsed: {clock}\n"
