"""The command as a user runs it, in a process of its own."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest

import gramc

GRAMC = [sys.executable, "-m", "gramc"]


def run(*arguments, env=(), **options):
    command = [*GRAMC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | dict(env), **options)


def output(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def refusal(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode != 0
    assert result.stdout == b""
    assert b"Traceback" not in result.stderr
    return result.stderr.decode()


@pytest.fixture
def model(examples, tmp_path):
    gramc.build(examples / "junction.sto").save(tmp_path / "my model.gramc")
    return tmp_path / "my model.gramc"


@pytest.fixture
def fasta(examples):
    return examples / "junction.fa"


@pytest.mark.parametrize("algebra", ["cyk", "inside"])
def test_build_and_score(examples, fasta, tmp_path, algebra):
    assert output("build", examples / "junction.sto", "-o", tmp_path / "built") == ""
    table = output("score", tmp_path / "built", fasta, "--algebra", algebra, "--cpu", 0)
    header, *rows = [line.split("\t") for line in table.splitlines()]
    sequences = fasta.read_text().split("\n")[1::2]
    assert header == ["name", "length", "bits"]
    assert [row[0] for row in rows] == ["member", "longer_loop", "uncertain", "shuffled"]
    assert [int(row[1]) for row in rows] == list(map(len, sequences))
    expected = gramc.build(examples / "junction.sto").score(sequences, algebra=algebra)
    np.testing.assert_allclose([float(row[2]) for row in rows], expected, atol=6e-4)


def test_show_count_and_emit(tmp_path):
    path = tmp_path / "toy.gramc"
    output("build", "--consensus", "*<*>*", "--prototype", "g5", "-o", path)
    assert "M_2 -> a A_3 b A_5 | a A_3 M_5 | M_3 b A_5 | M_3 M_5\n" in output("show", path, "--cfg")
    assert "A_1 = f_ins <<< a ~~~ A_1 ||| M_1\n" in output("show", path, "--tree")
    assert "consensus    *<*>*\n" in output("show", path)
    summary = json.loads(output("show", path, "--json"))
    assert [summary[key] for key in ("consensus", "rules", "nonterminals")] == ["*<*>*", 22, 10]
    assert output("count", path, "--length", 4) == "126\n"
    assert output("count", path, "--length", 4, "--of", "alignments") == "681\n"
    assert output("count", path, "--length", 4, "--of", "structures") == "7\n"
    emitted = output("emit", path, "-N", 3, "--seed", 1)
    assert emitted.split("\n")[1::2] == gramc.load(path).emit(3, seed=1)


def test_files_with_many_models(examples, fasta, tmp_path):
    seed = (examples / "junction.sto").read_text()
    (tmp_path / "two.sto").write_text(seed + seed.replace("ID junction", "ID second"))
    path = tmp_path / "two.gramc"
    output("build", tmp_path / "two.sto", "-o", path)
    names = [json.loads(line)["name"] for line in output("show", path, "--json").splitlines()]
    assert names == ["junction", "second"]
    assert output("emit", path, "-N", 2).count(">") == 4
    assert "2 models (junction, second); choose one with --model" in refusal("score", path, fasta)
    assert "no model named 'third'" in refusal("count", path, "--length", 1, "--model", "third")
    assert output("score", path, fasta, "--model", "second").count("\n") == 5


def test_streams(model, fasta, tmp_path):
    expected = output("score", model, fasta)
    assert output("score", model, "-", input=gzip.compress(fasta.read_bytes())) == expected
    assert output("score", "-", fasta, input=model.read_bytes()) == expected
    assert output("score", model, fasta, "-o", "/dev/null") == ""
    assert output("score", model, "-", input=b"") == "name\tlength\tbits\n"
    assert run("score", model, "-", input=b">caf\xe9\nA\n").stdout.count(b"caf\xe9\t") == 1
    (tmp_path / "log").write_text("kept\n")
    with open(tmp_path / "log", "a") as log:
        subprocess.run([*GRAMC, "score", model, fasta, "-o", "/dev/stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "kept\n" + expected


def test_mistakes_leave_files_alone(model, fasta, tmp_path):
    (tmp_path / "protein.fa").write_text(">rna\nACGU\n>protein\nMKQE\n")
    (tmp_path / "out").write_text("old")
    (tmp_path / "link").symlink_to(model)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    message = refusal("score", model, tmp_path / "protein.fa", "-o", tmp_path / "out")
    assert "protein.fa, line 4: 'Q' is not in the RNA alphabet; is this a protein" in message
    assert "would replace an input" in refusal("score", model, fasta, "-o", tmp_path / "link")
    assert "has no partner" in refusal("build", "--consensus", "<<*>", "-o", tmp_path / "out")
    assert "need a seed alignment" in refusal("build", model, "--noss")
    assert "absent: No such file" in refusal("score", model, tmp_path / "absent")
    assert "cannot write" in refusal("score", model, fasta, "-o", tmp_path / "absent" / "out")
    assert "No space left" in refusal("score", model, fasta, "-o", "/dev/full")
    assert "expected a .gramc or .cm model" in refusal("score", fasta, model)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_missing_or_broken_compiler(model, fasta, tmp_path):
    assert "'nocc', which $CC names" in refusal("score", model, fasta, env={"CC": "nocc"})
    assert "false failed" in refusal("score", model, fasta, env={"CC": "false"})


def test_jobs_that_are_too_large_are_refused(model, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    for length, message in (30_000, " GB of memory"), (200_000, "the limit is 100,000"):
        (tmp_path / "long.fa").write_text(">short\nACGU\n>long\n" + "A" * length)
        assert message in refusal("score", model, tmp_path / "long.fa", preexec_fn=limit)


def test_an_interrupt_stops_the_kernels_and_leaves_no_file(model, tmp_path):
    (tmp_path / "hours.fa").write_text((">long\n" + "ACGU" * 2000 + "\n") * 4000)
    before = set(tmp_path.iterdir())
    command = [*GRAMC, "score", model, tmp_path / "hours.fa", "-o", tmp_path / "out"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        while len(os.listdir(f"/proc/{process.pid}/task")) < 2:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert set(tmp_path.iterdir()) == before


def test_check_and_fold(model, fasta):
    assert output("check", model).startswith("unambiguous junction under the trace semantics\n  ")
    verdict, *details = output("check", model, "--semantics", "structure").splitlines()
    assert verdict.startswith("ambiguous")
    assert [line[:9] for line in details[-2:]] == ["  parse 1", "  parse 2"]

    name, sequence, result = output("fold", model, fasta).splitlines()[:3]
    (fold,) = gramc.load(model).fold(sequence)
    assert (name, result) == (">member", f"{fold.structure} {fold.probability:.4g} proven")
    result = output("fold", model, fasta, "--semantics", "trace").splitlines()[2]
    assert float(result.split()[1]) == pytest.approx(gramc.load(model).score(sequence)[0], abs=2e-3)
    plain = output("fold", "--grammar", "g6", "-", input=b">x\ngggcgcaaaagcgccc\n")
    assert plain.startswith(">x\nGGGCGCAAAAGCGCCC\n((((((....)))))) 0.")
    assert "either MODEL" in refusal("fold", "--grammar", "g6", model, fasta)


def test_align(model, fasta, tmp_path):
    records = dict(zip(*[iter(fasta.read_text().split("\n"))] * 2, strict=False))
    expected = gramc.load(model).align(records, method="cyk", local=False)
    rows = output("align", model, fasta, "--cyk", "-g", "--outformat", "A3M").split("\n")[1::2]
    assert rows == [row.replace(".", "") for row in expected.rows]
    table = output("align", model, fasta, "-o", tmp_path / "out", "--sfile", tmp_path / "scores")
    assert table == (tmp_path / "scores").read_text()
    assert [len(line.split()) for line in table.splitlines()[2:]] == [12] * 4
    assert "#=GS longer_loop DE with five more bases" in (tmp_path / "out").read_text()
    assert "PP" not in output("align", model, fasta, "--noprob")
    assert "\n2|x " in output("align", model, "-", input=b">x\nACGU\n>x\nACGU\n")

    member = fasta.read_text().split("\n")[1]
    turned = member[::-1].translate(str.maketrans("ACGU", "UGCA"))
    warned = run("align", model, "-", input=f">r\n{turned}\n".encode())
    assert (
        warned.returncode,
        warned.stderr.count(b"r fits the model far better on its other"),
    ) == (0, 1)

    assert "does not support cmalign's --sub" in refusal("align", "--sub", model, fasta)
    assert "choose one of" in refusal("align", "--cyk", "--sample", model, fasta)
    assert "tau must be" in refusal("align", "--tau", 2, model, fasta)
    assert "same file" in refusal(
        "align", model, fasta, "-o", tmp_path / "x", "--ifile", tmp_path / "x"
    )
