"""Every prototype, a user's own, and models that are fitted, refined or written for Infernal."""

import itertools
import re
from collections import Counter
from math import comb

import numpy as np
import pytest
from click.testing import CliRunner
from generators import random_consensus
from peer import cmalign_scores, run, write_fasta
from test_counts import RF00163, delannoy
from test_training import VARIANTS, stockholm

import gramc
from gramc.adp import BASE, COUNT, Grammar, Terminal, evaluate, nonterminals
from gramc.adp import f as any_function
from gramc.building import refine
from gramc.cli import cli
from gramc.family.adp2cm import adp2cm, length_limits
from gramc.family.signature import FAMILY as f
from gramc.formats import cm

A, M, I = nonterminals("A", "M", "I")  # noqa: E741
a = b = BASE
COLUMN = (
    f.nil(),
    f.mat(a, A),
    f.del_(M),
    f.PK(a, A, b, A),
    f.Lr(a, A, M),
    f.lR(M, b, A),
    f.bg(M, M),
)


@pytest.mark.parametrize(("prototype", "semantics"), VARIANTS)
def test_each_trace_or_alignment_has_one_parse(prototype, semantics):
    def space(m, n):
        return comb(m + n, n) if semantics == "trace" else delannoy(m, n)

    rng = np.random.default_rng(0)
    for consensus in [
        "*",
        "<>",
        "<<>>",
        "<><>",
        "<<><>>",
        *(random_consensus(rng, 9) for _ in range(6)),
    ]:
        model = gramc.build(consensus=consensus, prototype=prototype, semantics=semantics)
        assert evaluate(model.grammar, COUNT, "GCAU") == [space(len(consensus), 4)]
        assert model.check().verdict == "unambiguous"
    model = gramc.build(consensus=RF00163, prototype=prototype, semantics=semantics)
    assert model.count(31) == space(len(RF00163), 31)


def test_affine_gaps_cost_less_to_extend_than_to_open():
    def bits(prototype):
        model = gramc.build(
            consensus="*" * 20, rows=["ACGUCGAUGCAUGCUAGUCA"] * 3, prototype=prototype
        )
        return -np.diff(model.score([f"ACGUCGAUGC{'N' * k}AUGCUAGUCA" for k in range(4)]))

    assert bits("g5") == pytest.approx([bits("g5")[0]] * 3, abs=0.5)
    assert bits("affine")[0] > 3 * bits("affine")[2] > 0


def test_a_users_own_prototype(examples, tmp_path):
    own = Grammar(A, {A: (f.ins(a, I), M), I: (f.ins(a, I), M), M: COLUMN})
    model, usual = (gramc.build(examples / "junction.sto", prototype=x) for x in (own, None))
    model.save(tmp_path / "own.gramc")
    model = gramc.load(tmp_path / "own.gramc")
    assert (model.check().verdict, model.summary()["prototype"]) == ("unambiguous", "custom")
    sequences = usual.emit(50, seed=1)
    assert np.median(abs(model.score(sequences) - usual.score(sequences))) < 1.5


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            {A: (f.ins(a, A), M), M: (*COLUMN, any_function.odd(a, A))},
            r"M -> odd\(a, A\): .* functions",
        ),
        ({A: (f.ins(a, A), M), M: (*COLUMN, any_function.mat(A))}, r"M -> mat\(A\): mat takes"),
        ({A: (f.ins(Terminal("G"), A), M), M: COLUMN}, "must be any base"),
        ({A: (f.ins(a, f.del_(M)), M), M: COLUMN}, "cannot nest"),
        ({A: (f.ins(a, A), M), M: (*COLUMN, A)}, "derive each other"),
        ({A: (f.ins(a, A), M, I), I: (M,), M: COLUMN}, "has several"),
        ({A: (M,), M: COLUMN}, "has none"),
        ({A: (f.ins(a, A), M), M: COLUMN[:3]}, "derives nothing"),
    ],
)
def test_mistakes_in_a_prototype(examples, rules, message):
    with pytest.raises(gramc.GrammarError, match=message):
        gramc.build(examples / "junction.sto", prototype=Grammar(A, rules))


def test_a_trace_model_is_fitted_to_a_cm_file(infernal):
    imported = gramc.load(infernal / "tRNA.c.cm")
    fitted = gramc.build(infernal / "tRNA.c.cm", semantics="trace")
    assert (fitted.semantics, fitted.check("trace").verdict) == ("trace", "unambiguous")
    assert list(fitted.annotation.calibration) == ["EFP7GF"]
    sequences = imported.emit(500, seed=1)
    lost = imported.score(sequences, algebra="inside") - fitted.score(sequences, algebra="inside")
    assert 0 < lost.mean() < 0.7  # the relative entropy, in bits


def test_fitting_recovers_a_model_that_the_prototype_can_express(examples, tmp_path):
    (linear := gramc.build(examples / "junction.sto", prototype="g5")).save(tmp_path / "g5.gramc")
    fitted, sequences = (
        gramc.build(tmp_path / "g5.gramc", prototype="affine"),
        linear.emit(200, seed=1),
    )
    assert np.mean(abs(linear.score(sequences) - fitted.score(sequences))) < 0.15


def node_lines(path):
    return re.findall(r"\[ +(\w+) +(\d+) \] +(\S+) +(\S+)", path.read_text())


@pytest.mark.parametrize("name", ["tRNA", "Plant_SRP", "Vault", "snR75"])
def test_infernal_uses_a_written_model(infernal, tmp_path, name):
    seed, ours, theirs = infernal / f"{name}.sto", tmp_path / "ours.cm", tmp_path / "theirs.cm"
    assert CliRunner().invoke(cli, ["build", str(seed), "-o", str(ours)]).exit_code == 0
    run("cmbuild", theirs, seed)
    assert node_lines(ours) == node_lines(theirs)
    model = gramc.build(seed, prototype="infernal")
    fasta = write_fasta(tmp_path / "x.fa", sequences := model.emit(3, seed=1))
    expected = model.score(sequences)
    np.testing.assert_allclose(gramc.load(ours).score(sequences), expected, atol=0.05)
    found = cmalign_scores(ours, fasta, "-g", "--notrunc", "--cyk", "--noprob")
    np.testing.assert_allclose(found, expected, atol=0.05)
    if name == "tRNA":
        model.calibrated(megabases=0.1).save(ours)
        write_fasta(fasta, [f"ACGUUGCA{model.annotation.residues}UUGACC"])
        run("cmsearch", "--tblout", table := tmp_path / "hits", "-E", 1e-3, ours, fasta)
        assert len(re.findall(r"^s\d", table.read_text(), re.M)) == 1


def test_an_imported_model_is_written_back(infernal, tmp_path):
    source = infernal / "tRNA.c.cm"
    (model := gramc.load(source)).save(tmp_path / "again.cm")
    again = gramc.load(tmp_path / "again.cm")
    np.testing.assert_allclose(
        again.family.weighted.weights, model.family.weighted.weights, atol=2e-3
    )
    assert again.annotation.calibration == model.annotation.calibration
    assert node_lines(tmp_path / "again.cm") == node_lines(source)
    states = [x.split() for x in source.read_text().splitlines()]
    stored = [list(map(int, x[6:10])) for x in states if x and x[0] in cm.EMISSIONS_OF]
    nodes = adp2cm(model.family)
    limits = length_limits(nodes, 0.05, [1e-7, 1e-15])
    own = [limits[x.number] for node in nodes for x in node.states if x.kind in cm.EMISSIONS_OF]
    np.testing.assert_allclose([[y[0], *x, y[1]] for x, y in own], stored, atol=1)


def test_only_infernals_grammar_fits_a_cm_file(examples, tmp_path):
    with pytest.raises(gramc.InputError, match="--prototype infernal"):
        gramc.build(examples / "junction.sto").save(tmp_path / "x.cm")
    with pytest.raises(gramc.InputError, match="alignment semantics"):
        gramc.build(examples / "junction.sto", prototype="infernal", semantics="trace")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("prototype", ["affine", "infernal"])
def test_refining_mends_misaligned_rows(prototype):
    good = ["-GGACUUCGGUCCAUGCAAGU-", "-GCACUUCGGUGCAUGCAAGU-", "-CGACUUCGGUCGAUGCAAGU-"] * 3
    rows = [*good, "GGACUUCGGUCC-AUGCAAGU-", "-GGACUUCGGUCC-AUGCAAGU", "-------------AUGCAAGU-"]
    seed = stockholm(rows, ".<<<<....>>>>.........")
    (found,) = refine(seed, prototype=prototype, name="mended", cpu=2)
    aligned = re.findall(r"^s\d+ +(\S+)", found.stockholm, re.M)
    assert aligned == [good[0][1:-1], *(x[1:-1] for x in good[1:] + good[:1] * 2), rows[-1][1:-1]]
    assert found.bits[-1] > found.bits[0] + 0.2
    assert (found.model.name, found.model.consensus) == ("mended", "<<<<****>>>>********")


def test_refine_on_the_command_line(examples, tmp_path):
    def build(*words):
        return CliRunner().invoke(cli, ["build", *map(str, words)], catch_exceptions=False)

    seed, model, aligned = examples / "junction.sto", tmp_path / "x.gramc", tmp_path / "x.sto"
    assert build("--refine", aligned, seed, "-o", model).exit_code == 0
    assert build("--refine", seed).output == build(seed, "--refine").output == model.read_text()
    assert gramc.build(aligned).name == gramc.load(model).name == gramc.build(seed).name
    assert len(gramc.load(model).align([], mapali=aligned)) == aligned.read_text().count(
        "\n"
    ) - len(re.findall(r"^(#|//|$)", aligned.read_text()[:-1], re.M))
    with pytest.raises(gramc.InputError, match="input"):
        build("--refine", aligned, aligned)


@pytest.mark.parametrize("prototype", ["affine", "g6", "infernal"])
def test_emitted_sequences_are_as_likely_as_inside_says(prototype):
    model = gramc.build(consensus="<*>", rows=["GAC", "G-C", "-AU"], prototype=prototype)
    drawn = model.emit(100_000, seed=1)
    assert drawn[:5] == model.emit(5, seed=1) != model.emit(5, seed=2)
    short = ["".join(x) for n in range(5) for x in itertools.product("ACGU", repeat=n)]
    bits = model.score(short, algebra="inside") - 2 * np.array(list(map(len, short)))
    expected, seen = len(drawn) * np.exp2(bits), Counter(drawn)
    assert (np.abs([seen[x] for x in short] - expected) < 4 * np.sqrt(expected) + 2).all()
