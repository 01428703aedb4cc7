"""Searches from Python: against Infernal, and however the work is laid out."""

import io
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from generators import random_sequence
from peer import cmemit, run, write_fasta

import gramc
from benchmarks.hits import Row, matched, read_table
from gramc.alphabet import RNA
from gramc.tasks.search import targets
from gramc.tasks.search.calibrate import random_genome
from gramc.tasks.search.chunks import CORE

PHE = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCA"


def turned(text):
    return text[::-1].translate(str.maketrans("ACGU", "UGCA"))


def noise(length, seed=0):
    return RNA.decode(np.random.default_rng(seed).integers(4, size=length, dtype=np.uint8))


def places(hits):
    return sorted((min(x.start, x.end), max(x.start, x.end), x.strand) for x in hits)


def as_row(hit):
    where = hit.model.name, hit.sequence.name, hit.strand, *sorted((hit.start, hit.end))
    found = hit.score, hit.evalue, (hit.model_start, hit.model_end), hit.truncation
    return Row(*where, *found, hit.search_pass)


def assert_alike(theirs, ours, evalue=1e-3, slack=0):
    pairs = matched([row for row in theirs if row.evalue <= evalue], ours)
    assert len(pairs) >= 2
    for peer, own in pairs:
        assert own, peer
        # Infernal's bands can lose a little of a truncated hit's sum.
        exact = peer.search_pass == 1
        assert own.score == pytest.approx(peer.score, abs=0.15 if exact else 0.5)
        assert own.evalue == pytest.approx(peer.evalue, rel=0.15 if exact else 0.4, abs=0)
        assert (own.low, own.high) == pytest.approx((peer.low, peer.high), abs=slack)
        assert own.columns == pytest.approx(peer.columns, abs=slack)
        assert own[-2:] == peer[-2:]


@pytest.fixture(scope="module")
def trna(infernal):
    return infernal / "tRNA.c.cm"


@pytest.fixture(scope="module")
def contigs(trna):
    """Whole members on both strands, and members that each end of a contig cuts."""
    members = [PHE, *cmemit(trna, 4, seed=3)]
    whole = "".join(noise(90, k) + (turned(x) if k % 2 else x) for k, x in enumerate(members))
    cut = PHE[20:] + noise(150, 7) + PHE[:55]
    return [whole + noise(40), cut, turned(cut), PHE[8:66]]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("-g", {"local": False}),
        ("--cyk --nonull3", {"algebra": "cyk", "null3": False}),
        ("--max", {"filters": "max"}),
        ("--nohmm -g --toponly", {"filters": "nohmm", "local": False, "strand": "+"}),
        ("--mid --bottomonly", {"filters": "mid", "strand": "-"}),
        ("--rfam --notrunc -Z 5", {"filters": "rfam", "truncated": "never", "space": 5}),
        ("--hmmonly", {"profile_only": True}),
    ],
)
def test_hits_are_those_of_cmsearch(trna, contigs, tmp_path, flags, options):
    fasta = write_fasta(tmp_path / "contigs.fa", contigs)
    run("cmsearch", "--cpu", 0, *flags.split(), "--tblout", tmp_path / "table", trna, fasta)
    ours = list(map(as_row, gramc.search(trna, fasta, **options)))
    assert_alike(read_table(tmp_path / "table"), ours, slack=3 * ("hmmonly" in flags))


def test_hits_may_be_cut_anywhere(trna, tmp_path):
    text = noise(100) + PHE[28:] + noise(300, 1) + PHE[:45] + noise(100, 2) + PHE[10:58] + noise(90)
    fasta = write_fasta(tmp_path / "pieces.fa", [text])
    run("cmsearch", "--cpu", 0, "--anytrunc", "--tblout", tmp_path / "table", trna, fasta)
    ours = list(map(as_row, gramc.search(trna, fasta, truncated="anywhere")))
    assert 5 in {row.search_pass for row in ours if row.evalue < 1e-3}
    assert_alike(read_table(tmp_path / "table"), ours)


def test_a_scan_is_that_of_cmscan(infernal, tmp_path):
    """One of these models has no pairs, and so is scored by its profile."""
    library = tmp_path / "two.cm"
    library.write_text("".join((infernal / f"{x}.c.cm").read_text() for x in ("tRNA", "snR75")))
    run("cmpress", library)
    snr75 = cmemit(infernal / "snR75.c.cm", 2)
    texts = [
        noise(300) + PHE + noise(99) + snr75[0] + noise(70),
        noise(3000) + snr75[1] + noise(50),
    ]
    fasta = write_fasta(tmp_path / "two.fa", texts)
    run("cmscan", "--cpu", 0, "--tblout", tmp_path / "table", library, fasta)
    hits = list(gramc.scan(library, fasta))
    assert {hit.kind for hit in hits} == {"cm", "hmm"}
    assert_alike(read_table(tmp_path / "table"), list(map(as_row, hits)), slack=3)


@pytest.mark.parametrize("filters", ["default", "max"])
def test_tandem_copies_are_found_at_any_spacing(trna, filters):
    text, expected = noise(200), []
    for spacing in [*range(12), 30, 70, 150, 300]:
        for strand, copy in ("+", PHE), ("-", turned(PHE)):
            for more in spacing, spacing, 250:
                expected.append((len(text) + 1, len(text) + len(PHE), strand))
                text += copy + noise(more, len(text))
    assert places(gramc.search(trna, text, filters=filters, score=50)) == expected


def test_large_tandem_copies_are_found(infernal):
    model = gramc.load(infernal / "Vault.c.cm")
    strong, weak = sorted(model.emit(12, seed=1), key=lambda x: -model.score(x)[0])[::7]
    for copies in (strong, weak, strong, strong), (weak, strong, weak):
        found = places(model.search(noise(300) + "".join(copies) + noise(300, 1), evalue=1e-5))
        ends = 300 + np.cumsum(list(map(len, copies)))
        assert [x[1] for x in found] == pytest.approx(ends.tolist(), abs=3)


@pytest.mark.parametrize("before", [0, 1, 36, 73, 74, 110, 146])
def test_copies_across_a_cut_are_found_once(trna, before):
    for strand, pair in ("+", 2 * PHE), ("-", turned(2 * PHE)):
        start = CORE - before
        hits = gramc.search(trna, "N" * start + pair + "N" * 9000, score=50)
        assert places(hits) == [(start + 1, start + 73, strand), (start + 74, start + 146, strand)]


@pytest.fixture(scope="module")
def genome(contigs):
    rng = np.random.default_rng(2)
    long = "".join(noise(70_000, k) + PHE for k in range(12))
    return [long, *contigs, *(random_sequence(rng, 400) + PHE[:n] for n in range(40, 73))]


def test_other_records_change_no_hit(trna, genome):
    def found(records):
        text = "".join(f">same name\n{x}\n" for x in records)
        hits = gramc.search(trna, io.StringIO(text), space=10)
        return [replace(x, sequence=x.sequence._replace(number=0)) for x in hits]

    others = ["", "N" * 300_000, "A", "", "ACGU", "RYKMSWBDHVN" * 50, "A" * 2000]
    mixed = [x for k, own in enumerate(genome) for x in (others[k % len(others)], own)]
    assert found(mixed) == found(genome)
    assert len(found(genome)) > 40
    assert found(others) == found([]) == []


def test_hits_do_not_depend_on_who_finds_them(trna, genome, examples):
    models = [gramc.load(trna), gramc.build(examples / "junction.sto").calibrated(megabases=0.1)]
    genome = genome + models[1].emit(3, seed=1)
    alone = gramc.search(models, genome, cpu=1)
    assert {hit.model.number for hit in alone} == {0, 1}
    assert gramc.search(models, genome, cpu=5) == alone
    assert gramc.search(models[0], genome, cpu=2) == [x for x in alone if not x.model.number]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert gramc.search(models, genome, executor=pool) == alone
        assert list(gramc.scan(trna, genome, executor=pool)) == list(
            gramc.scan(trna, genome, cpu=1)
        )


def test_long_input_is_counted_first(trna, genome, tmp_path, monkeypatch):
    fasta = write_fasta(tmp_path / "genome.fa", genome * 6)
    expected = gramc.search(trna, fasta)
    monkeypatch.setattr(targets, "_HELD", 1000)
    assert gramc.search(trna, fasta) == expected
    with fasta.open("rb") as stream:
        assert gramc.search(trna, stream) == expected
    assert len(expected) > 200


def test_thresholds(trna, contigs):
    model, usual = gramc.load(trna), gramc.search(trna, contigs)
    by_score = model.search(contigs, include_score=45)
    assert [x.included for x in by_score] == [x.score >= 45 for x in usual]
    assert {x.included for x in by_score} == {False, True}
    assert all(x.included for x in model.search(contigs, score=20, space=1e15))
    notes = replace(model.annotation, cutoffs={"NC": 45.0})
    model = gramc.Model(replace(model.family, annotation=notes))
    assert model.search(contigs, cutoff="NC") == [x for x in by_score if x.included]
    with pytest.raises(gramc.InputError, match="tRNA has no GA cutoff"):
        model.search(contigs, cutoff="GA")


@pytest.mark.parametrize("consensus", ["*", "<>", "*****"])
def test_the_smallest_models_search(consensus):
    model = gramc.build(consensus=consensus).calibrated(megabases=0.1)
    for options in {}, {"local": False}, {"filters": "max"}:
        hits = model.search(["G", "GC", noise(50)], score=-1000, **options)
        assert all(1 <= x.model_start <= x.model_end <= len(consensus) for x in hits)
    assert len(hits) > 10


@pytest.mark.parametrize("kind", ["imported", "trace"])
def test_evalues_count_the_false_hits(infernal, examples, kind):
    """Sixty are expected, so chance alone moves the count by about a seventh."""
    if kind == "trace":
        model = gramc.build(examples / "junction.sto")
    else:
        model = gramc.load(infernal / "tRNA.c.cm")
        model = gramc.Model(
            replace(model.family, annotation=replace(model.annotation, calibration={}))
        )
    codes = random_genome(30, 10_000, np.random.default_rng(1)).reshape(30, -1)
    hits = model.search(list(map(RNA.decode, codes)), filters="max", evalue=60)
    assert 36 <= len(hits) <= 90
