"""Searches and calibrations against a Markov background."""

import shutil

import numpy as np
import pytest
from peer import run

import gramc
from gramc.alphabet import RNA
from gramc.backgrounds import background
from gramc.compiler.windows import Text, Windows
from gramc.tasks.search.calibrate import calibrate_file
from gramc.tasks.search.scoring import Scorer
from gramc.tasks.workers import Workers


@pytest.fixture(scope="module")
def rich():
    """AU-rich, with runs."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("ACGU"), 20_000, p=[0.4, 0.1, 0.1, 0.4])
    return background("".join(np.repeat(letters, rng.integers(1, 3, len(letters)))), order=2)


@pytest.mark.parametrize("null3", [False, True])
def test_the_best_span_is_that_of_the_definition(rich, null3):
    model = gramc.build(consensus="<<***>>*", rows=["GCAAUGCA", "GGAAUCCA"])
    for seed in range(5):
        codes = np.append(rich.draw(25, seed), RNA.encode(["GCANUGCA"]).codes)
        null = rich.residue_bits(codes)
        text = Text(codes, np.zeros(1, np.int32))
        scorer = Scorer(model.query, False, "cyk", null3, text, null.astype(np.float32))
        found = scorer.spans(Windows(np.array([2]), np.array([33])), np.array([-9.0]), longest=40)
        spans = [(i, j) for i in range(2, 33) for j in range(i + 1, 34)]
        bits = model.score([RNA.decode(codes[i:j]) for i, j in spans])
        for k, (i, j) in enumerate(spans):
            counts = RNA.shares[codes[i:j]].sum(axis=0)
            own = counts @ np.log2(np.maximum(4 * counts / (j - i), 1e-9))
            odds = np.log2(model.annotation.settings["N3OMEGA"]) if null3 else -np.inf
            bits[k] -= np.logaddexp2(null[i:j].sum() + 2 * (j - i), own + odds)
        assert found["bits"].max() == pytest.approx(bits.max(), abs=1e-3)


def test_evalues_hold_on_the_background(rich):
    model = gramc.build(consensus="<<<<****>>>>******", rows=["AAUUGAAAAAUUAUAAUA"] * 2)
    genome = RNA.decode(rich.draw(100_000, 1))
    options = {"filters": "max", "strand": "+", "evalue": 30, "null3": True}
    assert 15 < len(model.search(genome, background=rich, **options)) < 50
    assert len(model.search(genome, **options)) > 60


def test_a_backgrounds_calibration_stands_beside_the_usual_one(rich, infernal, tmp_path):
    before = gramc.load(shutil.copy(infernal / "tRNA.c.cm", path := tmp_path / "x.cm"))
    with Workers(1) as workers:
        calibrate_file(path, None, workers, 0.1, background=rich)
    after = gramc.load(path)
    lines = after.annotation.calibration
    assert lines.items() > before.annotation.calibration.items()
    assert "tRNA" in run("cmstat", path)
    (hit,) = after.search(before.emit(1, seed=1), background=rich, strand="+", evalue=1e-3)
    slope, location, _, residues, hits, _ = lines[f"BGLI_{rich.key}"]
    expected = hit.sequence.length / residues * hits * np.exp(-slope * (hit.score - location))
    assert hit.evalue == pytest.approx(expected, rel=1e-6)
