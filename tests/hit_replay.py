"""Infernal's own hits, written again by gramc's writers."""

import io
import re
from typing import NamedTuple

import numpy as np
from peer import run

import gramc
from gramc.alphabet import RNA
from gramc.family.legend import legend_of
from gramc.formats.hit_report import Report
from gramc.formats.hit_table import Table
from gramc.formats.hits import (
    INSERTED,
    KINDS,
    LOCAL_END,
    MATCHED,
    Hit,
    ModelInfo,
    Path,
    SequenceInfo,
    Stage,
    Tally,
)
from gramc.formats.overlaps import read_clans

TALLY = Tally(1, 71, 1, 1000, *[Stage(2, 100, 0.02)] * 3, Stage(0, 0, None))
_SCAN_ONLY = {"--fmt": 1, "--clanin": 1, "--oclan": 0, "--oskip": 0}


class Replay(NamedTuple):
    """Each pair of texts is gramc's and then Infernal's."""

    reports: tuple[str, str]
    tables: tuple[str, str]
    hits: list[Hit]
    stockholm: str


def stockholm_rows(text):
    rows = {}
    for line in text.splitlines():
        if line.strip() and not line.startswith(("# ", "#=GF", "#=GS", "//")):
            *name, letters = line.split()
            rows[" ".join(name)] = rows.get(" ".join(name), "") + letters
    return rows


def _paths(text):
    """Yield each row's name and path. Confidence is known only to one digit."""
    rows = stockholm_rows(text)
    kinds = np.array(
        [{".": INSERTED, "~": LOCAL_END}.get(x, MATCHED) for x in rows["#=GC SS_cons"]]
    )
    labels = (KINDS * np.cumsum(kinds == MATCHED) + kinds).astype(np.int32)
    for name, row in rows.items():
        if not name.startswith("#"):
            digits = rows.get(f"#=GR {name} PP", "").replace(".", "")
            confidence = np.float32([0.98 if x == "*" else int(x) / 10 for x in digits])
            present = np.array([x.isalpha() for x in row])
            yield (
                name,
                Path(RNA.encode([row]).codes, labels[present], confidence if digits else None),
            )


def _rows(table):
    return [line.split() for line in table.splitlines() if not line.startswith("#")]


def replay(folder, mode, library, fasta, options):
    """Options must leave the hits the same for cmsearch, since only it gives their alignments."""
    options = ["--cpu", "0", *options.split()]
    given = dict(zip(options, [*options[1:], None], strict=True))
    plain = list(options)
    for flag in _SCAN_ONLY.keys() & given:
        del plain[plain.index(flag) : plain.index(flag) + 1 + _SCAN_ONLY[flag]]
    table, sto = folder / "hits.tbl", folder / "hits.sto"
    wide = ["--incT", given["-T"]] if "-T" in given else ["--incE", "1e6"]
    run("cmsearch", *plain, *wide, "-A", sto, "--tblout", table, library, fasta)
    owners = dict.fromkeys(row[2] for row in _rows(table.read_text()))
    alignments = zip(owners, sto.read_text().split("//\n"), strict=False)
    paths = {(model, name): path for model, text in alignments for name, path in _paths(text)}
    theirs = run(f"cm{mode}", *options, "--tblout", table, library, fasta)
    their_table = table.read_text()
    if "--fmt" in given:
        run(f"cm{mode}", *plain, "--tblout", table, library, fasta)

    families = {model.name: model.family for model in gramc.load_all(library)}
    legends = {name: legend_of(families[name]) for name in owners}
    models = {
        name: ModelInfo(name, x.annotation.accession, x.annotation.description, len(x.consensus), k)
        for k, (name, x) in enumerate(families.items())
    }
    sequences = {}
    for k, record in enumerate(("\n" + fasta.read_text()).split("\n>")[1:]):
        title, *lines = record.split("\n")
        name, _, description = title.partition(" ")
        sequences[name] = SequenceInfo(name, description.strip(), len("".join(lines)), k)

    local, hits = "-g" not in given, []
    for row in _rows(table.read_text()):
        model, sequence = (row[2], row[0]) if mode == "search" else (row[0], row[2])
        path = paths[model, f"{sequence}/{row[7]}-{row[8]}"]
        place = (
            int(row[7]),
            int(row[8]),
            row[9],
            *legends[model].extent(path.labels, row[10], local),
        )
        scores = float(row[14]), float(row[13]), float(row[15]), row[16] == "!"
        rest = row[4], row[10], int(row[11]), float(row[12]), path
        hits.append(Hit(models[model], sequences[sequence], *place, *scores, *rest))

    ours, our_table = io.StringIO(), io.StringIO()
    report = Report(
        ours,
        mode,
        accessions="--acc" in given,
        alignments="--noali" not in given,
        width=None if "--notextw" in given else int(given.get("--textw", 120)),
        local=local,
    )
    rows = Table(
        our_table,
        mode,
        int(given.get("--fmt", 1)),
        clans=read_clans(given["--clanin"]) if "--clanin" in given else {},
        within_clans="--oclan" in given,
        skip_overlaps="--oskip" in given,
    )
    report.header(re.findall(r"^# ([^:\n]+): +(.*)$", theirs.split("\n\n")[0], re.M))
    for query in (models if mode == "search" else sequences).values():
        own = [hit for hit in hits if query is hit.model or query is hit.sequence]
        report.query(query, own, TALLY, lambda model: legends[model.name], 0.0)
        rows.query(query, own)
    report.footer()
    rows.footer("query", "target", "command")
    reports = _comparable(ours.getvalue()), _comparable(theirs)
    return Replay(reports, (our_table.getvalue(), their_table), hits, sto.read_text())


def _comparable(report):
    """Drop the banner, the statistics, and the two numbers that Infernal's files do not give."""
    report = re.sub(
        r"(?s)Internal (CM|HMM-only) pipeline.*?\n//\n", "//\n", report.split("\n", 4)[4]
    )
    return re.sub(
        r"(?m)( [+-] [.[~][].~] )( *-?\d+\.\d+)", lambda x: x[1] + "x" * len(x[2]), report
    )
