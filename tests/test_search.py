"""Searching from Python: against Infernal, and however the targets and the work are laid out."""

import gzip
import io
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import gramc
from benchmarks.hits import Row, agreement, matched, read_table
from gramc.alphabet import RNA
from gramc.model import named_records
from gramc.tasks.search import targets
from gramc.tasks.search.calibrate import random_genome
from gramc.tasks.search.chunks import CORE
from gramc.tasks.search.run import Run
from gramc.tasks.workers import Workers
from tests import peer
from tests.generators import random_sequence

# Yeast's tRNA for phenylalanine.
TRNA = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCA"


def turned(sequence):
    return sequence[::-1].translate(str.maketrans("ACGU", "UGCA"))


def planted(rng, members, spacing=150):
    """Put members in random sequence, on alternate strands."""
    copies = (turned(x) if k % 2 else x for k, x in enumerate(members))
    return random_sequence(rng, spacing) + "".join(
        x + random_sequence(rng, spacing) for x in copies
    )


def fragments(rng):
    """A tRNA cut by its sequence's start, by its end and by both, on each strand."""
    cut = [TRNA[14:] + random_sequence(rng, 250), random_sequence(rng, 250) + TRNA[:58], TRNA[9:61]]
    return cut + list(map(turned, cut))


def row_of(hit):
    place = hit.model.name, hit.sequence.name, hit.strand, *sorted((hit.start, hit.end))
    columns = hit.model_start, hit.model_end
    return Row(*place, hit.score, hit.evalue, columns, hit.truncation, hit.search_pass)


def places(hits):
    return sorted(row_of(hit)[2:5] for hit in hits)


def peer_rows(program, model, fasta, *flags):
    table = fasta.with_suffix(".peer")
    peer.run(program, "--cpu", 0, "--tblout", table, *flags, model, fasta)
    return read_table(table)


def assert_agreement(theirs, ours, least):
    """Every significant hit is the same in all that a table says of it.

    The ends of a profile's hit (pass 6) fade out, so they may differ, most of all if it is weak.
    """
    significant = [row for row in theirs if row.evalue <= 1e-3]
    assert len(significant) >= least
    for row, own in matched(significant, ours):
        assert own, row
        slack = (row.search_pass == 6) * (2 if row.score > 15 else 8)
        ends = pytest.approx((row.low, row.high, *row.columns), abs=slack)
        assert (own.low, own.high, *own.columns) == ends
        assert own.score == pytest.approx(row.score, abs=0.55), row
        assert np.log2(own.evalue / row.evalue) == pytest.approx(0, abs=0.6), row
        assert own[8:] == row[8:]
    assert agreement(theirs, ours, 1e-4).extra == []


@pytest.fixture(scope="module")
def trna(infernal):
    return infernal / "tRNA.c.cm"


@pytest.fixture(scope="module")
def genome(trna, tmp_path_factory):
    members = [TRNA, TRNA, *peer.cmemit(trna, 4)]
    sequence = planted(np.random.default_rng(1), members, 60)
    return peer.write_fasta(tmp_path_factory.mktemp("genome") / "genome.fa", [sequence])


@pytest.fixture(scope="module")
def contigs():
    """Enough for several units of work."""
    rng = np.random.default_rng(2)
    long = [planted(rng, [TRNA] * 3, 6000) for _ in range(3)]
    return {f"c{k}": x for k, x in enumerate([*long, *fragments(rng)])}


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("-g", {"local": False}),
        ("--cyk", {"algebra": "cyk"}),
        ("--nonull3", {"null3": False}),
        ("--max", {"filters": "max"}),
        ("--nohmm", {"filters": "nohmm"}),
        ("-g --nohmm", {"local": False, "filters": "nohmm"}),
        ("--mid", {"filters": "mid"}),
        ("--rfam", {"filters": "rfam"}),
        ("--hmmonly", {"profile_only": True}),
        ("-Z 50", {"space": 50}),
        ("--toponly", {"strand": "+"}),
        ("--bottomonly", {"strand": "-"}),
        ("--cut_ga", {"cutoff": "GA"}),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_hits_are_cmsearchs(trna, genome, flags, options):
    ours = list(map(row_of, gramc.search(trna, genome, **options)))
    theirs = peer_rows("cmsearch", trna, genome, *flags.split())
    assert_agreement(theirs, ours, 1 if "strand" in options else 2)
    assert [row.evalue for row in ours] == sorted(row.evalue for row in ours)


@pytest.mark.parametrize(
    ("flags", "options", "kind"),
    [([], {}, "hmm"), (["--nohmmonly"], {"profile_only": False}, "cm")],
)
def test_a_model_with_no_pairs(infernal, tmp_path, flags, options, kind):
    model = infernal / "snR75.c.cm"
    sequence = planted(np.random.default_rng(3), peer.cmemit(model, 4))
    fasta = peer.write_fasta(tmp_path / "genome.fa", [sequence])
    hits = gramc.search(model, fasta, **options)
    assert {hit.kind for hit in hits} == {kind}
    assert_agreement(peer_rows("cmsearch", model, fasta, *flags), list(map(row_of, hits)), 3)


@pytest.mark.parametrize("local", [True, False])
def test_truncated_hits(trna, tmp_path, local):
    fasta = peer.write_fasta(tmp_path / "cut.fa", fragments(np.random.default_rng(4)))
    ours = list(map(row_of, gramc.search(trna, fasta, local=local)))
    assert_agreement(peer_rows("cmsearch", trna, fasta, *([] if local else ["-g"])), ours, 6)
    kinds = {(row.truncation, row.strand) for row in ours if row.evalue < 1e-3}
    assert kinds == {(cut, strand) for cut in ("5'", "3'", "5'&3'") for strand in "+-"}
    whole = gramc.search(trna, fasta, local=local, truncated="never", score=-20)
    assert {hit.truncation for hit in whole} == {"no"}


@pytest.mark.parametrize(("start", "end"), [(10, 60), (16, 60)])
def test_scores_of_hits_truncated_at_both_ends(trna, tmp_path, start, end):
    fasta = peer.write_fasta(tmp_path / "cut.fa", [TRNA[start:end]])
    ours = list(map(row_of, gramc.search(trna, fasta)))
    assert_agreement(peer_rows("cmsearch", trna, fasta), ours, 1)


def test_hits_truncated_inside_a_sequence(trna, tmp_path):
    sequence = planted(np.random.default_rng(5), [TRNA[20:], TRNA[20:], TRNA[:52], TRNA], 300)
    fasta = peer.write_fasta(tmp_path / "cut.fa", [sequence])
    ours = list(map(row_of, gramc.search(trna, fasta, truncated="anywhere")))
    assert_agreement(peer_rows("cmsearch", trna, fasta, "--anytrunc"), ours, 3)
    assert {row.truncation for row in ours if row.evalue < 1e-3} > {"no"}


def test_a_scan_has_a_search_space_for_each_sequence(trna, contigs):
    model = gramc.load(trna)
    hits = list(gramc.scan([model, model], contigs, evalue=1e-3))
    numbers = [hit.sequence.number for hit in hits]
    assert numbers == sorted(numbers)
    assert len(hits) == 2 * (9 + 6)
    sequence = contigs["c3"]
    (alone,) = model.search([sequence], evalue=1e-3)
    both = [hit.evalue for hit in hits if hit.sequence.name == "c3"]
    assert both == pytest.approx([2 * alone.evalue] * 2, abs=0, rel=1e-6)


def test_thresholds(trna, genome):
    hits = gramc.search(trna, genome, score=15)
    assert all(hit.included for hit in hits)
    bits, evalue = (hits[2].score + hits[3].score) / 2, (hits[2].evalue + hits[3].evalue) / 2
    for options in {"score": bits}, {"evalue": evalue}:
        assert places(gramc.search(trna, genome, **options)) == places(hits[:3])
    for options in {"include_score": bits}, {"include_evalue": evalue}:
        marks = [hit.included for hit in gramc.search(trna, genome, **options)]
        assert marks[:4] == [True, True, True, False]


@pytest.mark.parametrize("options", [{}, {"filters": "rfam"}, {"filters": "max"}], ids=str)
@pytest.mark.parametrize("strand", "+-")
def test_tandem_copies(trna, options, strand):
    rng, gaps = np.random.default_rng(6), [*range(12), 20, 35, 72, 73, 145, 218]
    unit, sequence, expected = TRNA if strand == "+" else turned(TRNA), "ACCA" * 10, []
    for gap in [*gaps, 40]:
        expected.append((strand, len(sequence) + 1, len(sequence) + len(unit)))
        sequence += unit + random_sequence(rng, gap)
    assert places(gramc.search(trna, [sequence], score=45, **options)) == expected


def test_a_long_array_of_copies(trna):
    hits = gramc.search(trna, [TRNA * 200], score=45)
    assert places(hits) == [("+", 73 * k + 1, 73 * k + 73) for k in range(200)]


@pytest.mark.parametrize("strand", "+-")
def test_tandem_copies_across_a_border_of_chunks(trna, strand):
    rng, unit = np.random.default_rng(7), TRNA if strand == "+" else turned(TRNA)
    background = random_sequence(rng, CORE + 1000)
    starts = [CORE - 73, CORE - 72, CORE - 110]
    sequences = [background[:at] + unit * 3 + background[at:] for at in starts]
    hits = gramc.search(trna, sequences, score=45, strand=strand, filters="rfam")
    for number, at in enumerate(starts):
        own = [hit for hit in hits if hit.sequence.number == number]
        assert places(own) == [(strand, at + 73 * k + 1, at + 73 * k + 73) for k in range(3)]
    assert {hit.residues for hit in hits} == {TRNA}
    assert np.ptp([hit.score for hit in hits]) < 0.01


@pytest.mark.parametrize("filters", ["default", "max"])
def test_borders_of_chunks_change_nothing(trna, monkeypatch, filters):
    """With small chunks, so that even a search without filters crosses many borders."""
    rng = np.random.default_rng(8)
    sequence = "".join(x * 16 + random_sequence(rng, 1500) for x in [TRNA, turned(TRNA)] * 2)
    whole = gramc.search(trna, [sequence], score=45, filters=filters)
    monkeypatch.setattr("gramc.tasks.search.chunks.CORE", 3000)
    cut = gramc.search(trna, [sequence], score=45, filters=filters)
    assert len(whole) == 64
    assert places(cut) == places(whole)
    assert [hit.score for hit in cut] == pytest.approx([hit.score for hit in whole], abs=0.01)


@pytest.mark.parametrize("options", [{}, {"profile_only": True}], ids=str)
def test_odd_records_change_no_other_hits(trna, contigs, options):
    def found(records):
        text = "".join(f">{name}\n{sequence}\n" for name, sequence in records)
        hits = gramc.search(trna, io.BytesIO(text.encode()), space=1, **options)
        return [row_of(hit) for hit in hits if hit.sequence.name != "odd"]

    odd = ["", "A", "N" * 20_000, "", "ACG", "RYMKSWHBVDN" * 30, "AU" * 200, "G" * 300, "N"]
    mixed = [x for k, y in enumerate(contigs.items()) for x in [("odd", odd[k]), y]]
    plain = found(contigs.items())
    assert len(plain) >= 9
    assert found([*mixed, ("odd", "")]) == plain
    assert sorted(found([*contigs.items()] * 2)) == sorted(plain * 2)


def test_a_copy_between_runs_of_n(trna):
    hits = gramc.search(trna, ["N" * 3000 + TRNA + "N" * 3000], evalue=1e-3)
    assert places(hits) == [("+", 3001, 3073)]


@pytest.mark.parametrize("sequences", [[], [""], ["", "A", "N" * 500]], ids=len)
def test_nothing_to_find(trna, sequences):
    assert gramc.search(trna, sequences, score=10) == []
    assert list(gramc.scan(trna, sequences, score=10)) == []


@pytest.mark.parametrize("options", [{}, {"filters": "max"}, {"profile_only": True}], ids=str)
def test_hits_never_overlap_however_low_the_threshold(trna, genome, options):
    sequence = genome.read_text().split()[1]
    hits = gramc.search(trna, [sequence], score=-1000, **options)
    assert len(hits) >= 2
    for strand in "+-":
        covered = [k for x, low, high in places(hits) if x == strand for k in range(low, high + 1)]
        assert len(covered) == len(set(covered))
    for hit in hits:
        own = sequence[min(hit.start, hit.end) - 1 : max(hit.start, hit.end)]
        assert hit.residues == (own if hit.strand == "+" else turned(own))


def test_hits_do_not_depend_on_the_workers(infernal, trna, contigs):
    models = [gramc.load(trna), gramc.load(infernal / "snR75.c.cm")]
    searched = gramc.search(models, contigs, cpu=1)
    scanned = list(gramc.scan(models, contigs, cpu=1))
    assert min(len(searched), len(scanned)) >= 15
    for cpu in 2, 7:
        assert gramc.search(models, contigs, cpu=cpu) == searched
    assert list(gramc.scan(models, contigs, cpu=3)) == scanned
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert gramc.search(models, contigs, cpu=2, executor=pool) == searched
        assert list(gramc.scan(models, contigs, cpu=2, executor=pool)) == scanned


def test_targets_too_long_to_hold(trna, contigs, tmp_path, monkeypatch):
    text = "".join(f">{name}\n{x}\n" for name, x in contigs.items()).encode()
    (path := tmp_path / "contigs.fa.gz").write_bytes(gzip.compress(text))
    expected = gramc.search(trna, contigs)
    assert len(expected) >= 15
    monkeypatch.setattr(targets, "read_ahead", partial(targets.read_ahead, room=100))
    for source in contigs, path, io.BytesIO(text), io.BytesIO(gzip.compress(text)):
        assert gramc.search(trna, source) == expected


def test_binary_and_native_files_give_the_same_hits(trna, genome, tmp_path):
    peer.run("cmconvert", "-b", "-o", tmp_path / "binary.cm", trna)
    gramc.load(trna).save(tmp_path / "native.gramc")
    expected = gramc.search(trna, genome, cutoff="GA")
    assert len(expected) >= 2
    for name in "binary.cm", "native.gramc":
        hits = gramc.search(tmp_path / name, genome, cutoff="GA")
        assert places(hits) == places(expected)
        for own, other in zip(hits, expected, strict=True):
            assert own.score == pytest.approx(other.score, abs=0.01)
            assert own.evalue == pytest.approx(other.evalue, rel=0.02, abs=0)


def test_a_trace_model_is_calibrated_when_needed(examples):
    model = gramc.build(examples / "junction.sto")
    member = (examples / "junction.fa").read_text().split("\n")[1]
    sequence, size = planted(np.random.default_rng(9), [member] * 2, 500), len(member)
    hits = model.search({"contig": sequence}, evalue=1e-3)
    assert places(hits) == [("+", 501, 500 + size), ("-", 1001 + size, 1000 + 2 * size)]
    calibrated = model.calibrated(megabases=0.1)
    assert model.annotation.calibration == {}
    assert len(calibrated.annotation.calibration) == 4
    again = calibrated.search({"contig": sequence}, evalue=1e-3)
    assert [hit.score for hit in again] == [hit.score for hit in hits]
    assert again[0].evalue != hits[0].evalue
    assert np.log(again[0].evalue) == pytest.approx(np.log(hits[0].evalue), rel=0.4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"evalue": 0}, "evalue"),
        ({"space": float("nan")}, "space"),
        ({"score": float("inf")}, "score"),
        ({"strand": "top"}, "strand"),
        ({"filters": "none"}, "filters"),
        ({"profile_only": True, "local": False}, "local"),
    ],
)
def test_bad_options_are_refused_at_once(trna, options, cause):
    for function in gramc.search, gramc.scan:
        with pytest.raises(gramc.InputError, match=cause):
            function(trna, [TRNA], **options)


def test_large_tandem_copies_are_found(infernal):
    model = gramc.load(infernal / "Vault.c.cm")
    rng = np.random.default_rng(0)
    strong, weak = sorted(model.emit(12, seed=1), key=lambda x: -model.score(x)[0])[::7]
    for copies in (strong, weak, strong, strong), (weak, strong, weak):
        text = random_sequence(rng, 300) + "".join(copies) + random_sequence(rng, 300)
        found = sorted(hit.end for hit in model.search(text, evalue=1e-5))
        ends = 300 + np.cumsum(list(map(len, copies)))
        assert found == pytest.approx(ends.tolist(), abs=3)


@pytest.mark.parametrize("consensus", ["*", "<>", "*****"])
def test_the_smallest_models_search(consensus):
    model = gramc.build(consensus=consensus).calibrated(megabases=0.1)
    for options in {}, {"local": False}, {"filters": "max"}:
        hits = model.search(
            ["G", "GC", random_sequence(np.random.default_rng(0), 50)], score=-1000, **options
        )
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


def test_composition_alone_passes_no_filter_and_sinks_no_member():
    rng = np.random.default_rng(5)

    def skewed(length, gc):
        return "".join(
            rng.choice(list("ACGU"), length, p=[0.5 - gc / 2, gc / 2, gc / 2, 0.5 - gc / 2])
        )

    member = skewed(140, 0.25)
    rows = [
        "".join(x if rng.random() < 0.6 else skewed(1, 0.25) for x in member) for _ in range(30)
    ]
    model = gramc.build(consensus="<<<" + "*" * 134 + ">>>", rows=rows).calibrated(megabases=0.1)
    genome = skewed(10_000, 0.25) + skewed(300, 0.05) + member + skewed(10_000, 0.25)

    def searched(**options):
        with Workers(1) as workers:
            run = Run([model.query], gramc.SearchOptions(space=10, **options), workers)
            return next(run.search(targets.Targets([named_records(genome)])))

    filtered, without = searched(composition=True), searched()
    assert searched(filters="rfam").tally == searched(filters="rfam", composition=True).tally
    assert filtered.tally.envelopes.residues < without.tally.envelopes.residues / 3
    assert filtered.hits[0] == without.hits[0]
    assert (filtered.hits[0].start, filtered.hits[0].end) == pytest.approx((10_301, 10_440), abs=3)
