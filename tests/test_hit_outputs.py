import io
import pickle
import random
import re
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from hit_replay import TALLY, replay, stockholm_rows
from peer import cmemit, run

import gramc
from gramc.alphabet import RNA
from gramc.family.legend import legend_of
from gramc.formats.gff import Gff
from gramc.formats.hit_report import Report
from gramc.formats.hit_table import Table
from gramc.formats.hits import Hit, ModelInfo, Path, SequenceInfo
from gramc.formats.overlaps import overlaps, read_clans
from gramc.tasks.hit_alignment import hit_alignment

MODEL, SEQUENCE = ModelInfo("m", "RF00005", "a model", 4, 0), SequenceInfo("s", "", 100, 0)
PATH = Path(RNA.encode(["GAAC"]).codes, np.int32([3, 6, 9, 12]), None)
HIT = Hit(MODEL, SEQUENCE, 1, 4, "+", 1, 4, 20.0, 0.0, 1e-5, True, "cm", "no", 1, 0.5, PATH)


@pytest.fixture(scope="module")
def library(infernal, tmp_path_factory):
    """Two models of one clan, one with RF, and one with no pairs."""
    path = tmp_path_factory.mktemp("library") / "models.cm"
    names = "tRNA", "tRNA-Sec", "Vault", "snR75"
    path.write_text("".join((infernal / f"{name}.c.cm").read_text() for name in names))
    run("cmpress", path)
    return path


@pytest.fixture(scope="module")
def targets(infernal, tmp_path_factory):
    a, b, c, d = cmemit(infernal / "tRNA.c.cm", 4, seed=2)
    records = {
        "five " + "a long description " * 9: a[14:],
        "three": b[:55],
        "both ends": c[10:60],
        "degenerate_and_with_a_name_that_is_so_long_that_lines_wrap": a[:10] + "NRN" + a[13:],
        "minus": ("ACGUUGCA" + d + "CCA")[::-1].translate(str.maketrans("ACGU", "UGCA")),
        "local_end": d[:25] + "AUAUUAUAAUAUUAAUAUAUUAUAUA" + d[44:],
        "none": "A" * 30,
        "snoRNA": cmemit(infernal / "snR75.c.cm", 1)[0],
        "vault": cmemit(infernal / "Vault.c.cm", 1)[0],
    }
    path = tmp_path_factory.mktemp("targets") / "targets.fa"
    path.write_text("".join(f">{title.strip()}\n{x}\n" for title, x in records.items()))
    return path


def rows_and_titles(table):
    return table.split("#\n# Program")[0]


def written(hits, format=1, **options):
    file = io.StringIO()
    table = Table(file, "scan" if format == 2 else "search", format, **options)
    table.query(hits[0].sequence if format == 2 else hits[0].model, hits)
    table.footer("query\nfile", "target", "gramc")
    return file.getvalue()


def reported(hits, own_legend, width=120):
    file = io.StringIO()
    report = Report(file, "search", accessions=False, alignments=True, width=width, local=True)
    report.header([("query CM file", "m.cm")])
    report.query(hits[0].model, hits, TALLY, lambda _: own_legend, 61.5, "# A note")
    report.footer()
    return file.getvalue()


@pytest.mark.parametrize(
    ("options", "features"),
    [
        ("", ["<[", "]>", "]*", "?", " - "]),
        ("-g --notrunc --notextw", ["v"]),
        ("--max --textw 130", ["cyksc", "*[", "inclusion threshold"]),
        ("--hmmonly --acc", [" hmm ", "  RF00005 "]),
        ("--noali --notrunc -T 500", ["No hits detected"]),
    ],
)
def test_search_is_written_as_by_cmsearch(infernal, targets, tmp_path, options, features):
    model = infernal / "tRNA.c.cm"
    found = replay(tmp_path, "search", model, targets, options)
    assert found.reports[0] == found.reports[1]
    assert [x for x in features if x not in found.reports[0]] == []
    assert rows_and_titles(found.tables[0]) == rows_and_titles(found.tables[1])
    hits = [replace(hit, included=True) for hit in found.hits]
    ours = hit_alignment(gramc.load(model).family, hits).text() if hits else ""
    assert stockholm_rows(ours) == stockholm_rows(found.stockholm)
    assert re.findall("#=GS.*", ours) == re.findall("#=GS.*", found.stockholm)


@pytest.mark.parametrize("options", ["--fmt 2 --clanin {}", "--acc --noali"])
def test_scan_is_written_as_by_cmscan(infernal, library, targets, tmp_path, options):
    options = "-Z 1 --notrunc " + options.format(infernal / "5.claninfo")
    found = replay(tmp_path, "scan", library, targets, options)
    assert {hit.model.name for hit in found.hits} >= {"tRNA", "Vault", "snR75"}
    assert found.reports[0] == found.reports[1]
    assert rows_and_titles(found.tables[0]) == rows_and_titles(found.tables[1])


def test_outer_loops_are_marked_as_by_infernal(infernal):
    model = infernal / "Plant_SRP.c.cm"
    theirs = stockholm_rows(run("cmemit", "-a", "-N", 1, model))["#=GC SS_cons"]
    assert legend_of(gramc.load(model).family).structure == theirs.replace(".", "")


def test_overlaps_are_marked_as_by_cmscan(infernal, library, tmp_path):
    fasta, table, clans = tmp_path / "s.fa", tmp_path / "s.tbl", infernal / "5.claninfo"
    fasta.write_text(">s\n" + "".join(random.Random(1).choices("ACGU", k=400)) + "\n")

    def theirs(*options):
        loose = "--cpu", 0, "--max", "-T", -6, "--noali", "--fmt", 2, "--clanin", clans
        run("cmscan", *loose, *options, "--tblout", table, library, fasta)
        return rows_and_titles(table.read_text())

    hits, full = [], theirs()
    for row in (line.split(None, 26) for line in full.splitlines()[2:]):
        model = ModelInfo(row[1], row[2].strip("-"), row[26], 0, 0)
        place = int(row[9]), int(row[10]), row[11], int(row[7]), int(row[8])
        scores = float(row[16]), float(row[15]), float(row[17]), row[18] == "!"
        rest = row[6], row[12], int(row[13]), float(row[14]), PATH
        hits.append(Hit(model, SEQUENCE, *place, *scores, *rest))
    assert {x.mark for x in overlaps(hits)} >= set("^=$")
    for expected, options in [
        (full, {}),
        (theirs("--oskip"), {"skip_overlaps": True}),
        (theirs("--oclan"), {"within_clans": True}),
    ]:
        assert rows_and_titles(written(hits, 2, clans=read_clans(clans), **options)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_overlaps_follow_their_definition(seed):
    draw = random.Random(seed).randrange
    spans = [(start := draw(1, 100), start + draw(15)) for _ in range(draw(40))]
    expected = []
    for k, (a, b) in enumerate(spans):
        better = [j for j, (c, d) in enumerate(spans[:k]) if a <= d and c <= b]
        winners = [j for j in better if expected[j][1] is None]
        mark = "=" if winners else "$" if better else "*"
        if winners:
            expected[winners[0]] = ("^", None, None)
        expected.append((mark, min(better, default=None), min(winners, default=None)))
    assert overlaps([replace(HIT, start=b, end=a, strand="-") for a, b in spans]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CL1 a b\n\nCL2\n", "line 3: expected a clan's name and then"),
        ("CL1 a\nCL2 b a\n", "line 2: a is already in the clan CL1, on line 1"),
        ("CL1 a\nCL1 b\n", "line 2: the clan CL1 is also on line 1"),
        ("# nothing\n", "no clans"),
    ],
)
def test_mistakes_in_clans_are_located(tmp_path, text, message):
    (tmp_path / "clans").write_text(text)
    with pytest.raises(gramc.InputError, match=f"clans.*{message}"):
        read_clans(tmp_path / "clans")


def test_names_cannot_break_a_table():
    model = MODEL._replace(name="two words", accession="")
    sequence = SEQUENCE._replace(name="#1", description="a\tb\rc")
    lines = written([replace(HIT, model=model, sequence=sequence)]).splitlines()
    assert [line.startswith("#") for line in lines] == [True] * 2 + [False] + [True] * 10
    fields = lines[2].split(None, 17)
    assert [*fields[:4], fields[17]] == ["\\#1", "-", "two_words", "-", "a b c"]


def test_gff_escapes_text_and_orders_positions():
    file, name = io.StringIO(), "a b;c=d,e%\t\u00e9"
    odd = {"model": MODEL._replace(name=name), "sequence": SEQUENCE._replace(name=">#" + name)}
    gff = Gff(file)
    assert file.getvalue() == "##gff-version 3\n"
    gff.query(MODEL, [replace(HIT, start=9, end=6, strand="-", truncation="5'&3'", **odd)])
    gff.query(MODEL, [HIT])
    rows = [line.split("\t") for line in file.getvalue().splitlines()[1:]]
    first, second = (dict(x.split("=") for x in row[8].split(";")) for row in rows)
    assert re.fullmatch(r"[\w%]+", rows[0][0], re.ASCII)
    assert unquote(rows[0][0]) == ">#" + name
    assert rows[0][3:8] == ["6", "9", "20.0", "-", "."]
    assert [unquote(x) for x in first["Target"].split(" ")] == [name, "1", "4"]
    assert (unquote(first["Name"]), first["Dbxref"]) == (name, "RFAM:RF00005")
    assert first["truncated"] == "5prime,3prime"
    assert first["ID"] != second["ID"]


@pytest.mark.parametrize("semantics", ["trace", "alignment"])
def test_built_models_are_shown(semantics):
    rows = ["AGGAAAACCU"] * 20
    family = gramc.build(consensus="*<<****>>*", rows=rows, semantics=semantics).family
    own = pickle.loads(pickle.dumps(legend_of(family)))
    marks = np.int32([3, 5, 6, 9, 22, 22, 24, 27, 30])
    path = Path(RNA.encode(["AUGGUUACU"]).codes, marks, np.ones(9, np.float32))
    assert own.extent(marks, "no") == (1, 10)
    assert own.extent(marks[2:-1], "no") == (2, 10)
    assert own.extent(marks[2:-1], "no", local=False) == (1, 10)
    assert own.extent(marks[2:-1], "-") == (2, 9)
    text = reported([replace(HIT, end=9, path=path)], own)
    assert re.search(
        r"(?i)  v {5}v   NC\n +:\.<<~~~~~>>: CS\n  m  1 A\.GG\*\[4]\*CCU 10\n.*\n"
        r"  s  1 AuGG\*\[2]\*ACU 9 \n +\*{4}\.\.\*\.\.\*{3} PP\n",
        text,
    )
    assert text.splitlines()[1].startswith("# INFERNAL 1.1.4")
    assert text.endswith("00:01:01.50\n# A note\n//\n[ok]\n")


@pytest.mark.parametrize("source", ["built", "imported"])
def test_any_path_shows_each_residue_and_column_once(infernal, source):
    """Paths are drawn from the model's own columns and local ends, likely or not."""
    model = gramc.load(infernal / "tRNA.c.cm")
    model = gramc.build(consensus=model.consensus) if source == "built" else model
    own, draw = legend_of(model.family), random.Random(1)
    exits = [x for each in own.exits.values() for x in each]
    for _ in range(300):
        marks = [
            3 * c + k for c in range(1, 72) for k in (0, 2) if draw.random() < (0.9, 0, 0.1)[k]
        ]
        for each in draw.sample(exits, 2):
            marks = [x for x in marks if not 3 * each.left < x <= 3 * each.right + 2]
            marks = sorted(marks + [3 * each.shown_at + 1] * draw.choice([0, 1, 12]))
        start = draw.choice([0, draw.randrange(len(marks) + 1)])
        marks = np.int32(marks[start : draw.choice([None, start + 20])] or [3])
        path = Path(np.zeros(len(marks), np.uint8), marks, None)
        cut = draw.choice(["no", "5'", "3'", "5'&3'"])
        hit = replace(HIT, end=len(marks), truncation=cut, path=path)
        text = reported([hit], own, width=50)
        shown = "".join(re.findall(r"(?m)^  s +\S+ (.*?) +\S+ *$", text))
        assert shown.upper().count("A") + sum(map(int, re.findall(r"\d+", shown))) == len(marks)
        bounds = re.findall(r"(?m)^  m +(\d+) .* (\d+) *$", text)
        outline = own.outline(marks.tolist(), cut, True)
        assert (int(bounds[0][0]), int(bounds[-1][1])) == (
            outline.outer_left + 1,
            outline.outer_right,
        )
