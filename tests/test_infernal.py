"""Imported models score what Infernal scores."""

import re

import numpy as np
import pytest
from generators import damaged, random_sequence, with_degenerate_codes
from peer import cmalign_scores, cmemit, run, sized_models, write_fasta

import gramc
from gramc.alphabet import RNA, SKIPPED
from gramc.compiler.semirings import LOG_SUM, ODDS_32, ODDS_64
from gramc.formats.files import read_text
from gramc.formats.stockholm import parse_stockholm

CYK = ("-g", "--notrunc", "--cyk", "--noprob")
INSIDE = ("-g", "--notrunc")
# 0.01 bit, and Infernal prints two decimals.
TOLERANCE = 0.015


def queries(rng, path):
    first, second, third = cmemit(path, 3)
    return [
        first,
        damaged(rng, second),
        with_degenerate_codes(rng, third),
        random_sequence(rng, rng.integers(1, len(first) + 10)),
    ]


@pytest.mark.parametrize("share", range(4))
def test_global_scores_of_rfam_families(rfam, infernal, tmp_path, share):
    models = list(sized_models(rfam))
    chosen = [path for columns, path in models if columns <= 150][::8]
    chosen += [path for columns, path in models if 150 < columns < 250][::40]
    assert len(chosen) > 110
    rng = np.random.default_rng(share)
    for path in chosen[share::4]:
        sequences = queries(rng, path)
        fasta, model = write_fasta(tmp_path / "queries.fa", sequences), gramc.load(path)
        for algebra, options in ("cyk", CYK), ("inside", INSIDE):
            np.testing.assert_allclose(
                model.score(sequences, algebra=algebra),
                cmalign_scores(path, fasta, *options),
                atol=TOLERANCE,
                err_msg=f"{path.name} {algebra}",
            )


def test_a_background_that_is_not_uniform(infernal, tmp_path):
    path = tmp_path / "biased.cm"
    run("cmbuild", "--null", infernal / "at25.null", path, infernal / "snR75.sto")
    model = gramc.load(path)
    assert np.ptp(model.family.background) > 0.05
    sequences = queries(np.random.default_rng(0), path)
    expected = cmalign_scores(path, write_fasta(tmp_path / "queries.fa", sequences), *CYK)
    np.testing.assert_allclose(model.score(sequences), expected, atol=TOLERANCE)


@pytest.fixture
def ssu(rfam, infernal, tmp_path):
    path = tmp_path / "ssu.cm"
    path.write_text(run("cmfetch", rfam / "large" / "bac.rRNA.cm", "RF00177"))
    return path


def first_member(rfam):
    (alignment,) = parse_stockholm(read_text(rfam / "seeds" / "RF00177.sto"), "")
    return RNA.decode(alignment.codes[0][alignment.codes[0] != SKIPPED])


@pytest.mark.parametrize("method", ["--hbanded", pytest.param("--small", marks=pytest.mark.slow)])
def test_ssu_cyk_equals_cmaligns(ssu, rfam, tmp_path, method):
    """Divide and conquer is exact. For this member, bands give its score in far less time."""
    member = with_degenerate_codes(np.random.default_rng(0), first_member(rfam), 0.005)
    (expected,) = cmalign_scores(ssu, write_fasta(tmp_path / "ssu.fa", [member]), *CYK, method)
    model = gramc.load(ssu)
    (parse,) = model.parse([member])
    assert expected > 1000
    # Both sides add float32 scores, whose rounding grows with them.
    tolerance = TOLERANCE + 1e-5 * expected
    assert model.score([member])[0] == pytest.approx(expected, abs=tolerance)
    assert parse.evaluate(model.family.weighted.algebra()) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    "exact", [ODDS_64, pytest.param(LOG_SUM, marks=pytest.mark.slow)], ids=["odds", "log"]
)
def test_ssu_inside_equals_log_space(ssu, rfam, tmp_path, exact):
    """A whole member takes over a minute in log space, so float64 odds and cmalign stand in."""
    rng = np.random.default_rng(0)
    model, member = gramc.load(ssu), first_member(rfam)
    sequences = [member, member[600:850], random_sequence(rng, 400), ""]
    whole = model.program.score(RNA.encode([member]), [exact])
    expected = np.append(whole, model.program.score(RNA.encode(sequences[1:]), [LOG_SUM]))
    fasta = write_fasta(tmp_path / "ssu.fa", [member])
    peers = cmalign_scores(ssu, fasta, *INSIDE, "--hbanded", "--tau", 1e-12)
    np.testing.assert_allclose(whole, peers, rtol=1e-5, atol=TOLERANCE)
    assert expected[0] > 1000
    assert expected[1:].max() < -500
    np.testing.assert_allclose(model.score(sequences, algebra="inside"), expected, atol=1e-3)
    assert np.isfinite(model.program.score(RNA.encode([member]), [ODDS_32]))


@pytest.mark.parametrize("name", ["tRNA", "Vault", "Plant_SRP", "PK-HAV"])
def test_consensus_columns_equal_cmbuilds_without_fragments(infernal, tmp_path, name):
    run("cmbuild", tmp_path / "peer.cm", infernal / f"{name}.sto")
    ours, peers = gramc.build(infernal / f"{name}.sto"), gramc.load(tmp_path / "peer.cm")
    assert ours.annotation.seed_columns == peers.annotation.seed_columns
    assert ours.consensus == peers.consensus


def test_thresholds_and_calibration_are_kept(infernal, tmp_path):
    gramc.build(infernal / "tRNA.c.cm").save(tmp_path / "tRNA.gramc")
    notes = gramc.load(tmp_path / "tRNA.gramc").annotation
    assert (notes.name, notes.accession) == ("tRNA", "RF00005")
    assert notes.cutoffs == {"GA": 24.0, "TC": 24.04}
    assert notes.calibration["ECMLI"] == [0.64537, -4.35897, 4.09652, 1600000, 281252, 0.004267]
    assert notes.settings["W"] == 218
    assert notes.filter_profile in (infernal / "tRNA.c.cm").read_text()


def test_old_files_name_cmconvert(infernal):
    with pytest.raises(gramc.InputError, match="cmconvert"):
        gramc.load(infernal / "tRNA.1p0.cm")


def test_a_star_is_an_absent_rule(infernal, tmp_path):
    text = (infernal / "tRNA.c.cm").read_text()
    (tmp_path / "edited.cm").write_text(text.replace("-10.978 -12.223", "      * -12.223"))
    whole, edited = gramc.load(infernal / "tRNA.c.cm"), gramc.load(tmp_path / "edited.cm")
    assert whole.cfg().startswith("S_0 -> IL_1 | IR_2 | MR_3 | D_4\n")
    assert edited.cfg().startswith("S_0 -> IR_2 | MR_3 | D_4\n")
    assert edited.count(5) < whole.count(5) == whole.count(5, of="alignments")


def arrangements(consensus):
    """Return each way that eight helices and unpaired stretches follow one another."""
    outline = "^" + re.sub(r"(.)\1+", r"\1", consensus) + "$"
    return {outline[k : k + 8] for k in range(len(outline))}


@pytest.mark.parametrize("every", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("pattern", "count"), [("seeds/*.sto", 2421), ("models/*.cm", 1226)])
def test_all_of_rfam_builds_or_loads(rfam, pattern, count, every):
    """Each is scheduled too: `every` one, or those with an arrangement that none before had."""
    paths, seen = sorted(rfam.glob(pattern)), set()
    assert len(paths) == count
    for path in paths:
        model = gramc.build(path)
        assert model.annotation.accession == path.stem
        if every or not arrangements(model.consensus) <= seen:
            seen |= arrangements(model.consensus)
            assert model.program.lowered.scheduled()[0].steps
