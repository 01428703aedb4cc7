"""Local and truncated scores, and alignments, against cmalign's."""

import itertools
import sys

import numpy as np
import pytest
from generators import damaged, with_degenerate_codes
from peer import cmalign_scores, cmemit, run, sized_models, write_fasta

import gramc
from benchmarks.align import agreement, fragments
from benchmarks.harness import seed_members


@pytest.mark.parametrize("share", range(4))
def test_local_and_truncated_scores_of_rfam_families(rfam, infernal, tmp_path, share):
    chosen = [path for columns, path in sized_models(rfam) if columns <= 80][::3][:104]
    assert len(chosen) == 104
    rng = np.random.default_rng(share)
    for path in chosen[share::4]:
        first, second, third = cmemit(path, 3)
        cut = len(second) // 3
        sequences = [
            damaged(rng, first),
            second[cut:],
            second[:-cut],
            with_degenerate_codes(rng, third)[cut:-cut],
        ]
        fasta, model = write_fasta(tmp_path / "queries.fa", sequences), gramc.load(path)
        for (local, trunc), algebra in itertools.product(
            [(1, 0), (0, 1), (1, 1)], ["cyk", "inside"]
        ):
            options = ["-g"] * (not local) + ["--notrunc"] * (not trunc)
            options += ["--cyk", "--noprob"] * (algebra == "cyk")
            np.testing.assert_allclose(
                model.score(sequences, algebra=algebra, local=local, trunc=trunc),
                cmalign_scores(path, fasta, *options),
                atol=0.015,
                err_msg=f"{path.name} {options}",
            )


@pytest.mark.parametrize("cut", [list, fragments], ids=["whole", "fragments"])
def test_residues_land_where_cmalign_puts_them(rfam, infernal, tmp_path, cut):
    counts = np.zeros(3, int)
    for path in sorted(rfam.glob("models/*.cm"))[5::20]:
        if (seed := rfam / "seeds" / f"{path.stem}.sto").exists():
            sequences = cut(seed_members(seed)[:6])
            run(
                "cmalign",
                "-o",
                tmp_path / "peers",
                path,
                write_fasta(tmp_path / "queries.fa", sequences),
            )
            gramc.load(path).align(sequences).save(tmp_path / "ours")
            counts += agreement(tmp_path / "ours", tmp_path / "peers")
    assert counts[0] > 20_000
    assert counts[1:].min() > 0.99 * counts[0]


def test_the_files_are_cmaligns(infernal, tmp_path):
    phe = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCA"
    sequences = [
        phe,
        phe[22:],
        phe[:49],
        f"AAAC{phe[:53]}{'A' * 158}{phe[60:]}UUU",
        phe[:48] + phe[64:],
    ]
    fasta, model = write_fasta(tmp_path / "queries.fa", sequences), infernal / "tRNA.c.cm"
    fasta.write_text(fasta.read_text().replace(">s0", ">a_longer_name yeast Phe"))

    def files(*program):
        tables = ["--sfile", tmp_path / "scores", "--ifile", tmp_path / "inserts"]
        text = run(*program, *tables, model, fasta).splitlines()
        scores, inserts = (
            [x for x in (tmp_path / name).read_text().splitlines() if x[0] != "#"]
            for name in ("scores", "inserts")
        )
        return text[:1] + text[2 : text.index("//")], [line.split()[:6] for line in scores], inserts

    assert files(sys.executable, "-m", "gramc", "align") == files("cmalign")


def test_cmbuild_reads_the_output(infernal, tmp_path):
    model = gramc.build(infernal / "PK-HAV.sto")
    sequences = model.emit(20, seed=1)
    model.align([*sequences, sequences[0][:20] + "A" * 200 + sequences[0][20:]]).save(
        tmp_path / "out.sto"
    )
    run("cmbuild", "--hand", tmp_path / "out.cm", tmp_path / "out.sto")
    assert gramc.load(tmp_path / "out.cm").consensus == model.consensus
