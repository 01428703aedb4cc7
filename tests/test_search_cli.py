"""`gramc search`, `scan`, `calibrate` and `compat`, as pipelines run them."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from urllib.parse import unquote

import numpy as np
import pytest
from Bio import AlignIO
from click.testing import CliRunner

from benchmarks.hits import read_table
from gramc.cli import cli
from tests import peer
from tests.generators import random_sequence
from tests.test_cli import GRAMC, output, refusal
from tests.test_search import TRNA, assert_agreement, fragments, peer_rows, planted, turned

PATIENCE = 120  # seconds
# E. coli's tRNA for selenocysteine, which the model of other tRNAs finds too.
SELC = (
    "GGAAGAUCGUCGUCUCCGGUGAGGCGGCUGGACUUCAAAUCCAGUUGGGGCCGCCAGCGGUCCCGGGCAGGUUCGACUCCUGUGAUCUUCCG"
)


def invoked(*arguments):
    """Run a command in this process, which saves starting Python."""
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def printed(*arguments):
    result = invoked(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def fields(table):
    return [line.split() for line in table.splitlines() if not line.startswith("#")]


def tabled(folder, *arguments):
    printed(*arguments, "--tblout", folder / "hits.tbl")
    return fields((folder / "hits.tbl").read_text())


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def trna(infernal):
    return infernal / "tRNA.c.cm"


@pytest.fixture(scope="module")
def library(infernal, tmp_path_factory):
    """Three models, two of them in a clan, pressed by Infernal."""
    path = tmp_path_factory.mktemp("library") / "library.cm"
    texts = [(infernal / f"{name}.c.cm").read_text() for name in ("tRNA", "tRNA-Sec", "snR75")]
    path.write_text("".join(texts))
    path.with_suffix(".clans").write_text("CL00001 tRNA tRNA-Sec\n")
    peer.run("cmpress", path)
    return path


@pytest.fixture(scope="module")
def genome(infernal, tmp_path_factory):
    rng = np.random.default_rng(1)
    others = [
        x for name in ("tRNA-Sec", "snR75") for x in peer.cmemit(infernal / f"{name}.c.cm", 2)
    ]
    path = tmp_path_factory.mktemp("genome") / "genome.fa"
    path.write_text(
        f">first a contig with words\n{planted(rng, [TRNA, TRNA], 40)}\n"
        f">second\n{planted(rng, others, 40)}\n>cut\n{fragments(rng)[0]}\n"
    )
    return path


@pytest.mark.parametrize("flags", ["", "-g --cut_tc", "--cut_ga --rfam --nohmmonly -Z 5"])
def test_hits_are_cmscans(library, genome, tmp_path, flags):
    printed("scan", *flags.split(), "--tblout", tmp_path / "table", library, genome)
    theirs = peer_rows("cmscan", library, genome, *flags.split())
    ours = read_table(tmp_path / "table")
    assert_agreement(theirs, ours, 3)
    if "--cut" in flags:
        assert {row[:5] for row in ours} == {row[:5] for row in theirs}


@pytest.mark.parametrize("flags", ["", "--oclan", "--oskip"])
def test_format_2_marks_overlaps_as_cmscan_does(library, tmp_path, flags):
    # No two scores are equal, since ties may be listed in either order.
    members = [SELC, SELC.replace("UUCGAC", "UUCAAC"), TRNA]
    sequence = planted(np.random.default_rng(5), members, 40)
    genome = peer.write_fasta(tmp_path / "genome.fa", [sequence])
    options = ["--fmt", 2, "--clanin", library.with_suffix(".clans"), "-T", 22, *flags.split()]
    ours = tabled(tmp_path, "scan", *options, library, genome)
    peer.run("cmscan", "--cpu", 0, *options, "--tblout", tmp_path / "peer", library, genome)
    theirs = fields((tmp_path / "peer").read_text())
    assert ("=" in {row[19] for row in theirs}) == (flags != "--oskip")
    assert "CL00001" in {row[5] for row in theirs}
    # All but the bias, the score and the E-value.
    assert [row[:15] + row[18:] for row in ours] == [row[:15] + row[18:] for row in theirs]


def test_the_table_and_the_report_are_laid_out_as_cmsearchs(trna, genome, tmp_path):
    def hit_lines(report):
        body = report[report.index("Query:") : report.index("Internal CM")]
        kept = [x for x in body.splitlines() if not x.endswith(" PP")]
        return [re.sub(r" *-?\d+(\.\d+(e-\d+)?|e-\d+)", " x", line) for line in kept]

    ours = printed("search", "-T", 40, "--tblout", tmp_path / "ours", trna, genome)
    theirs = peer.run("cmsearch", "-T", 40, "--tblout", tmp_path / "theirs", trna, genome)
    assert hit_lines(ours) == hit_lines(theirs)
    assert ours.endswith("//\n[ok]\n")
    own, other = ((tmp_path / name).read_text().splitlines() for name in ("ours", "theirs"))
    assert own[:5] == other[:5]
    # Debian's build leaves the folder and the date out of the footer.
    assert [x[0] == "#" for x in own] == [True] * 2 + [False] * 2 + [True] * 10


# Those of Prokka, Bakta, pybarrnap, Rfam, RNAcentral, MGnify, tRNAscan-SE, IntegronFinder, Ribovore
# and VADR (both without --trmF3), RoseTTAFold2NA and rMSA.
PIPELINES = """\
cmscan -Z 9 --cut_ga --rfam --nohmmonly --fmt 2 --cpu 2 --noali -o /dev/null
cmscan --noali --cut_tc -g --nohmmonly --rfam --cpu 2 -Z 9.3
cmscan --rfam --nohmmonly --noali --cut_ga --oskip --fmt 2 --cpu 1 -Z 1000
cmscan -Z 5.8 --cut_ga --rfam --nohmmonly --fmt 2 --clanin clans
cmscan -o out --clanin clans --oclan --fmt 2 --acc --cut_ga --rfam --notextw --nohmmonly --toponly
cmsearch --hmmonly --noali -Z 1000 -o out
cmsearch -g --nohmm --toponly --notrunc -T 10 --cpu 0
cmsearch -g --mid --toponly --notrunc -T 10 --cpu 0
cmsearch -g --max --notextw --toponly --notrunc -T 0 --cpu 0
cmscan -g --mid --toponly --notrunc --fmt 2 -o out
cmsearch --cpu 1 -A out -E 10 --incE 1.0
cmsearch --cpu 1 -A out -E 10 --incE 1.0 -Z 4.6 --max --toponly
cmsearch --cpu 1 -A out -E 10 --incE 1.0 -Z 4.6 --max --bottomonly
cmsearch --noali --cpu 0 --F1 0.02 --doF1b --F1b 0.02 --F2 0.001 --F3 0.00001 --nohmmonly --notrunc
cmsearch -T -10 --cpu 0 --noali --hmmonly
cmscan -o out --noali
cmsearch --noali -A out --cpu 2 --incE 10.0 --toponly
"""


@pytest.mark.parametrize("line", PIPELINES.splitlines())
def test_the_command_lines_of_pipelines(trna, genome, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clans").write_text("CL00001 tRNA\n")
    printed("infernal", *line.split(), "--tblout", "table", trna, genome)
    rows = [row for row in read_table(tmp_path / "table") if row.sequence == "first"]
    strands = "+" if "--toponly" in line else "-" if "--bottomonly" in line else "+-"
    assert "".join(sorted(row.strand for row in rows if row.score > 25)) == strands


@pytest.mark.parametrize("program", ["cmsearch", "cmscan"])
def test_every_flag_of_infernals_works_or_is_refused_by_name(trna, program):
    flags = set(re.findall(r"^ +(--?\w+)", peer.run(program, "--devhelp"), re.MULTILINE)) - {"-h"}
    assert len(flags) > 70
    known = {x for option in cli.commands[program[2:]].params for x in option.opts}
    for flag in sorted(flags - known | {"--trmF3", "--nonbanded"}):
        result = invoked(program[2:], flag, trna, "absent.fa")
        assert result.exit_code != 0
        assert flag in result.output
    assert "does not support" in invoked(program[2:], "--tau", "1e-4", trna, "absent.fa").output


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("search -E 1 -T 5", "-E cannot be used with -T"),
        ("search -T 0 --cut_ga", "-T cannot be used with --cut_ga"),
        ("search --max --rfam", "--max cannot be used with --rfam"),
        ("search --toponly --bottomonly", "--bottomonly"),
        ("search --fmt 2", "--fmt"),
        ("search -Z 0", "-Z"),
        ("scan --fmt 2", "--fmt needs --tblout"),
        ("scan --oskip", "--oskip needs --fmt 2"),
    ],
)
def test_flags_that_conflict(trna, genome, line, cause):
    result = invoked(*line.split(), trna, genome)
    assert result.exit_code != 0
    assert cause in result.output


def test_inclusion_by_score_needs_no_reporting_score(trna, genome, tmp_path):
    rows = tabled(tmp_path, "search", "--incT", 60, trna, genome)
    assert {(float(row[14]) >= 60, row[16]) for row in rows} == {(True, "!"), (False, "?")}
    assert any(float(row[15]) < 1e-3 and row[16] == "?" for row in rows)


def test_each_cutoff(trna, genome, tmp_path):
    text = re.sub(r"(?m)^(GA|TC|NC) .*\n", "", trna.read_text())
    (tmp_path / "model.cm").write_text(text.replace("\nEFP7GF", "\nGA 50\nTC 90\nNC 30\nEFP7GF"))
    counts = []
    for flag, bits in ("--cut_nc", 30), ("--cut_ga", 50), ("--cut_tc", 90):
        rows = tabled(tmp_path, "search", flag, tmp_path / "model.cm", genome)
        assert rows == tabled(tmp_path, "search", "-T", bits, tmp_path / "model.cm", genome)
        counts.append(len(rows))
    assert counts[0] > counts[1] > counts[2]


def test_gff_and_alignment(trna, tmp_path):
    name = "a;b=c%d,e"
    (fasta := tmp_path / "odd.fa").write_text(f">{name}\nAACC{TRNA}AA\n>{name}\n{turned(TRNA)}\n")
    files = "--gff", tmp_path / "gff", "-A", tmp_path / "sto"
    rows = tabled(tmp_path, "search", "-T", 40, *files, trna, fasta)
    text = (tmp_path / "gff").read_text()
    assert text.startswith("##gff-version 3\n")
    features = [line.split("\t") for line in text.splitlines() if not line.startswith("#")]
    assert sorted((*x[3:5], x[6]) for x in features) == [("1", "73", "-"), ("5", "77", "+")]
    assert [float(x[5]) for x in features] == pytest.approx([float(x[14]) for x in rows], abs=0.06)
    assert [(unquote(x[0]), ";" in x[0], len(x)) for x in features] == [(name, False, 9)] * 2
    attributes = [dict(pair.split("=") for pair in x[8].split(";")) for x in features]
    assert len({each["ID"] for each in attributes}) == 2
    alignment = AlignIO.read(tmp_path / "sto", "stockholm")
    assert sorted(row.id for row in alignment) == [f"{name}/5-77", f"{name}/73-1"]
    assert {re.sub("[-.]", "", str(row.seq)).upper() for row in alignment} == {TRNA}
    peer.run("cmbuild", "-n", "again", tmp_path / "again.cm", tmp_path / "sto")


def test_compressed_targets_and_pipes(trna, genome, tmp_path):
    expected, text = tabled(tmp_path, "search", trna, genome), genome.read_bytes()
    assert len(expected) >= 3
    for module in gzip, bz2, lzma:
        (tmp_path / "packed").write_bytes(module.compress(text.replace(b"\n", b"\r\n")))
        assert tabled(tmp_path, "search", trna, tmp_path / "packed") == expected
    piped = "search", "--tblout", "/dev/stdout", "-o", "/dev/null"
    assert fields(output(*piped, trna, "-", input=gzip.compress(text))) == expected
    assert fields(output(*piped, "-", genome, input=trna.read_bytes())) == expected


def test_models_with_one_name_are_both_searched(trna, genome, tmp_path):
    (tmp_path / "twice.cm").write_text(trna.read_text() * 2)
    once = tabled(tmp_path, "search", trna, genome)
    assert len(once) >= 3
    assert tabled(tmp_path, "search", tmp_path / "twice.cm", genome) == once * 2


@pytest.mark.parametrize("form", ["-a", "-b"])
def test_cmsearch_accepts_a_calibration(infernal, examples, tmp_path, form):
    model, fasta = tmp_path / "model.cm", tmp_path / "genome.fa"
    peer.run("cmbuild", tmp_path / "built.cm", examples / "junction.sto")
    peer.run("cmconvert", form, "-o", model, tmp_path / "built.cm")
    member = (examples / "junction.fa").read_text().split("\n")[1]
    peer.write_fasta(fasta, [planted(np.random.default_rng(2), [member] * 2)])
    with pytest.raises(subprocess.CalledProcessError):
        peer.run("cmsearch", model, fasta)
    before = peer.run("cmconvert", model)
    assert printed("calibrate", "-L", 0.1, model) == ""
    assert model.read_bytes().startswith(b"INFERNAL") == (form == "-a")
    added = set(peer.run("cmconvert", model).splitlines()) ^ set(before.splitlines())
    assert {line.split()[0] for line in added} - {"COM"} == {"ECMLC", "ECMGC", "ECMLI", "ECMGI"}
    for flags in [], ["-g"]:
        printed("search", *flags, "--tblout", tmp_path / "table", model, fasta)
        theirs = peer_rows("cmsearch", model, fasta, *flags)
        assert_agreement(theirs, read_table(tmp_path / "table"), 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("search absent.cm good.fa", "absent.cm"),
        ("scan model.cm absent.fa", "absent.fa"),
        ("search good.fa model.cm", "good.fa"),
        ("search cut.cm good.fa", "cut.cm"),
        ("search -Z 1 model.cm bad.fa", "bad.fa.*4"),
        ("scan model.cm bad.fa", "bad.fa.*4"),
        ("search model.cm cut.gz", "cut.gz"),
        ("search --cut_ga plain.cm good.fa", "GA"),
        ("scan --cut_nc model.cm good.fa", "NC"),
        ("search --model other model.cm good.fa", "other"),
        ("search -o good.fa model.cm good.fa", "good.fa"),
        ("search -A table model.cm good.fa", "same file"),
        ("search -A absent/sto model.cm good.fa", "absent/sto"),
        ("scan --fmt 2 --clanin absent model.cm good.fa", "absent"),
        ("calibrate -L 0.01 model.cm", "0.1"),
        ("calibrate cut.cm", "cut.cm"),
    ],
)
def test_bad_input(trna, tmp_path, line, cause):
    model, good = trna.read_bytes(), f">good\n{TRNA}\n".encode()
    before = {
        "model.cm": model,
        "cut.cm": model[:5000],
        "plain.cm": re.sub(rb"(?m)^GA .*\n", b"", model),
        "good.fa": good,
        "bad.fa": good + b">bad\nACGU!\n",
        "cut.gz": gzip.compress(good)[:-12],
        "table": b"an earlier result\n",
    }
    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    outputs = [] if line.startswith("calibrate") else ["--tblout", "table", "--gff", "gff"]
    (message,) = refusal(*line.split(), *outputs, cwd=tmp_path).splitlines()
    assert re.search(cause, message)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda x: x.name
)
@pytest.mark.parametrize("command", ["search", "calibrate"])
def test_a_signal_stops_a_run_and_leaves_nothing(trna, tmp_path, command, number):
    shutil.copyfile(trna, tmp_path / "model.cm")
    peer.write_fasta(tmp_path / "long.fa", [random_sequence(np.random.default_rng(3), 9999) * 900])
    before = set(tmp_path.iterdir())
    arguments = {
        "search": "--max -o report --tblout table --gff gff -A sto model.cm long.fa",
        "calibrate": "-L 160 model.cm",
    }[command]
    line = [*GRAMC, command, "--cpu", "1", *arguments.split()]
    # A test run in the background inherits signals that are ignored.
    heed = partial(signal.signal, number, signal.SIG_DFL)
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        try:
            wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1)
            time.sleep(0.2)
            process.send_signal(number)
            assert b"Traceback" not in process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert process.returncode != 0
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "model.cm").read_bytes() == trna.read_bytes()


# A worker that is killed as it starts its second unit.
DOOMED = """
import itertools, os, signal
from gramc.tasks.search import units

hits, calls = units._hits, itertools.count()

def dying(*arguments):
    if next(calls):
        os.kill(os.getpid(), signal.SIGKILL)
    return hits(*arguments)

units._hits = dying
"""
WORKER = """
import asyncio, sys
from distributed import Worker

async def work():
    options = {"nthreads": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    async with Worker(sys.argv[1], **options) as worker:
        await worker.finished()

asyncio.run(work())
"""
SCHEDULER = """
import asyncio
from distributed import Scheduler

async def serve():
    options = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with Scheduler(dashboard=False, **options) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(serve())
"""


def test_a_cluster_that_loses_a_worker(trna, tmp_path):
    pytest.importorskip("distributed")
    rng, started = np.random.default_rng(4), []
    fasta = peer.write_fasta(tmp_path / "fa", [planted(rng, [TRNA] * 2, 7000) for _ in range(8)])
    expected = tabled(tmp_path, "search", "--cpu", 1, trna, fasta)
    assert len(expected) >= 16

    def start(*command):
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        started.append(subprocess.Popen(list(map(str, command)), cwd=tmp_path, **quiet))
        return started[-1]

    try:
        address = start(sys.executable, "-c", SCHEDULER).stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        doomed = start(sys.executable, "-c", DOOMED + WORKER, address)
        search = start(*GRAMC, "search", "--scheduler", address, "--tblout", "dask", trna, fasta)
        assert doomed.wait(PATIENCE) == -signal.SIGKILL
        assert search.poll() is None
        start(sys.executable, "-c", WORKER, address)
        assert search.communicate(timeout=PATIENCE)[0].endswith("[ok]\n")
        assert search.returncode == 0
    finally:
        for process in started:
            with process:
                process.kill()
    assert fields((tmp_path / "dask").read_text()) == expected


def test_launchers(trna, genome, tmp_path):
    folder, library = tmp_path / "my 'own' tools", tmp_path / "my library.cm"
    for _ in range(2):
        printed("compat", folder)
    assert sorted(os.listdir(folder)) == ["cmalign", "cmpress", "cmscan", "cmsearch"]
    for program in folder.iterdir():
        text = peer.run(program, "-h")
        assert "gramc" in text.splitlines()[0]
        assert text.splitlines()[1].startswith("# INFERNAL 1.1.4 ")
    shutil.copyfile(trna, library)
    expected = tabled(tmp_path, "scan", library, genome)
    assert len(expected) >= 3
    peer.run(folder / "cmpress", library)
    with pytest.raises(subprocess.CalledProcessError) as refused:
        peer.run(folder / "cmpress", library)
    assert "-F" in refused.value.stderr
    printed("infernal", "cmpress", "-F", library)
    assert tabled(tmp_path, "infernal", "cmscan", library, genome) == expected
    for suffix in "", ".i1i", ".i1f", ".i1p":
        os.remove(f"{library}{suffix}")
    piped = "--tblout", "/dev/stdout", "-o", "/dev/null"
    assert fields(peer.run(folder / "cmscan", *piped, library, genome)) == expected


def test_a_library_that_infernal_pressed_and_then_lost(library, genome, tmp_path):
    shutil.copyfile(f"{library}.i1m", tmp_path / "library.i1m")
    expected = tabled(tmp_path, "scan", "--cut_ga", library, genome)
    assert len(expected) >= 3
    found = tabled(tmp_path, "scan", "--cut_ga", tmp_path / "library", genome)
    assert [row[:12] for row in found] == [row[:12] for row in expected]


def test_launchers_replace_no_real_program(tmp_path):
    (tmp_path / "cmscan").write_text("#!/bin/sh\n")
    assert "cmscan" in refusal("compat", tmp_path)
    assert {x.name: x.read_text() for x in tmp_path.iterdir()} == {"cmscan": "#!/bin/sh\n"}
