"""search, scan, calibrate and the launchers, as pipelines run them."""

import gzip
import os
import shutil
import signal
import subprocess
import time

import peer
import pytest
from test_cli import GRAMC, output, refusal
from test_searching import PHE, noise, turned

import gramc
from benchmarks.hits import read_table


@pytest.fixture
def trna(infernal, tmp_path):
    """The tRNA model, with cutoffs."""
    text = (infernal / "tRNA.c.cm").read_text()
    path = tmp_path / "my tRNA.cm"
    path.write_text(text.replace("\nEFP7GF", "\nGA 30\nTC 30\nNC 30\nEFP7GF", 1))
    return path


@pytest.fixture
def fasta(tmp_path):
    text = noise(200) + PHE + noise(200, 1) + turned(PHE) + noise(200, 2)
    return peer.write_fasta(tmp_path / "genome.fa", [text])


def rows(text):
    return [line.split() for line in text.splitlines() if not line.startswith("#")]


def table(mode, *arguments, **options):
    return rows(output(mode, "-o", os.devnull, "--tblout", "/dev/stdout", *arguments, **options))


@pytest.mark.parametrize(
    ("mode", "flags"),
    [
        ("scan", "-Z 9.3 --cut_ga --rfam --nohmmonly --fmt 2 --cpu 1 --noali"),
        ("scan", "--noali --cut_tc -g --nohmmonly --rfam --cpu 2 -Z 4"),
        ("scan", "--clanin clans --oclan --oskip --fmt 2 --acc --cut_nc --notextw --toponly"),
        ("search", "-g --nohmm --toponly --notrunc -T 10 --cpu 0"),
        ("search", "-E 0.1 --incE 1e-20 -Z 2 --max --bottomonly"),
        ("search", "--F1 0.02 --doF1b --F1b 0.02 --F2 0.001 --F3 0.00001 --mxsize 2048"),
    ],
)
def test_pipelines_get_infernals_tables(trna, fasta, tmp_path, monkeypatch, mode, flags):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clans").write_text("CL00001 tRNA\n")
    shutil.copy(trna, "tRNA.cm")
    peer.run("cmpress", "tRNA.cm")
    peer.run(f"cm{mode}", *flags.split(), "--tblout", "theirs", "tRNA.cm", fasta)
    output(mode, *flags.split(), "--tblout", "ours", "tRNA.cm", fasta)
    theirs, ours = ((tmp_path / x).read_text().splitlines() for x in ("theirs", "ours"))
    assert ours[:-10] == theirs[: theirs.index("#")]
    assert len(ours) > 12


def test_streams_and_other_kinds_of_model_give_the_same_hits(trna, fasta, tmp_path):
    expected = table("search", trna, fasta)
    assert len(expected) == 2
    assert table("search", trna, "-", input=gzip.compress(fasta.read_bytes())) == expected
    assert table("search", "-", fasta, input=trna.read_bytes()) == expected
    gramc.load(trna).save(tmp_path / "saved")
    peer.run("cmconvert", "-b", "-o", tmp_path / "binary", shutil.copy(trna, tmp_path / "plain"))
    for name in "saved", "binary":
        assert table("search", tmp_path / name, fasta) == expected


def test_every_output_at_once(trna, fasta, tmp_path):
    report = output("search", "--gff", tmp_path / "gff", "-A", tmp_path / "sto", trna, fasta)
    assert "s0 201 " + PHE[:10] in report
    assert "Alignment of 2 hits" in report
    assert [x[3:5] for x in rows((tmp_path / "gff").read_text())] == [
        ["201", "273"],
        ["474", "546"],
    ]
    assert "\ns0/546-474 " in (tmp_path / "sto").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("search --trmF3", "does not support cmsearch's --trmF3"),
        ("scan --glist x", "does not support cmscan's --glist"),
        ("search --nosuch", "--nosuch"),
        ("search -E 1 -T 1", "-E cannot be used with -T"),
        ("search -T nan", "must be a number"),
        ("search --max --rfam", "--max cannot be used with --rfam"),
        ("scan --oskip", "--oskip needs --fmt 2"),
        ("search --model rRNA", "no model named 'rRNA'"),
    ],
)
def test_mistaken_options_are_named(trna, fasta, arguments, cause):
    assert cause in refusal(*arguments.split(), trna, fasta)


@pytest.mark.parametrize("mode", ["search", "scan"])
def test_bad_input_leaves_no_output(trna, fasta, tmp_path, mode):
    cut = tmp_path / "cut.fa.gz"
    cut.write_bytes(gzip.compress(fasta.read_bytes())[:-20])
    before = set(tmp_path.iterdir())
    assert "cut short" in refusal(mode, "--tblout", tmp_path / "table", trna, cut)
    assert "replace an input" in refusal(mode, "--gff", fasta, trna, fasta)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("form", ["-a", "-b"])
def test_infernal_accepts_a_calibration(infernal, fasta, tmp_path, form):
    peer.run("cmbuild", tmp_path / "built.cm", infernal / "trna-2.sto")
    peer.run("cmconvert", form, "-o", model := tmp_path / "model.cm", tmp_path / "built.cm")
    assert output("calibrate", "-L", 0.1, model) == ""
    peer.run("cmsearch", "--tblout", tmp_path / "theirs", model, fasta)
    output("search", "--tblout", tmp_path / "ours", model, fasta)
    theirs, ours = (read_table(tmp_path / x)[0] for x in ("theirs", "ours"))
    assert ours.evalue == pytest.approx(theirs.evalue, rel=0.3, abs=0)
    assert ours.evalue < 0.01


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_search_leaves_nothing(trna, tmp_path, stop):
    fasta, folder = peer.write_fasta(tmp_path / "long.fa", [noise(20_000_000)]), tmp_path / "out"
    folder.mkdir()
    files = "-o", folder / "report", "--tblout", folder / "table"
    command = [*GRAMC, "search", "--max", *files, trna, fasta]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_for(lambda: len(list(folder.iterdir())) == 2)
        time.sleep(1.5)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode != 0
    assert not list(folder.iterdir())


def test_a_cluster_survives_a_dead_worker(trna, tmp_path):
    distributed = pytest.importorskip("distributed")
    records = [noise(40_000, k) + PHE + noise(500) for k in range(16)]
    arguments = "--nohmm", trna, peer.write_fasta(tmp_path / "contigs.fa", records)
    expected = table("search", *arguments)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        command = [*GRAMC, "search", "--scheduler", cluster.scheduler_address, "-o", os.devnull]
        with subprocess.Popen([*command, "--tblout", tmp_path / "table", *arguments]) as process:
            wait_for(lambda: all(client.processing().values()))
            os.kill(min(pids.values()), signal.SIGKILL)
            assert process.wait(timeout=120) == 0
    assert rows((tmp_path / "table").read_text()) == expected
    assert len(expected) >= 16


def test_launchers(trna, fasta, tmp_path):
    folder = tmp_path / "it's a $folder"
    output("compat", folder)
    output("compat", folder)
    for name in "cmsearch", "cmscan", "cmalign", "cmpress":
        first, second, *_ = peer.run(folder / name, "-h").splitlines()
        assert first.startswith(f"# {name} :: this is gramc")
        assert second.startswith("# INFERNAL 1.1.4")
    expected = table("scan", trna, fasta)
    assert peer.run(folder / "cmalign", trna, fasta).startswith("# STOCKHOLM")
    peer.run(folder / "cmpress", trna)
    with pytest.raises(subprocess.CalledProcessError):
        peer.run(folder / "cmpress", trna)
    trna.unlink()
    flags = "--tblout", "/dev/stdout", "-o", os.devnull
    assert rows(peer.run(folder / "cmscan", *flags, trna, fasta)) == expected


def test_launchers_replace_no_real_program(tmp_path):
    (tmp_path / "cmscan").write_text("precious")
    assert "not one of gramc's launchers" in refusal("compat", tmp_path)
    assert [x.read_text() for x in tmp_path.iterdir()] == ["precious"]
