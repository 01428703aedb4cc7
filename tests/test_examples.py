"""Each example learns what it is meant to from small made-up data."""

import numpy as np
import pytest
from generators import random_sequence

import gramc

pytest.importorskip("torch")
pytest.importorskip("pyrodigal")

from examples import brnn, data, factorial, genes, hybrid, iohmm, mixture, profile

STRUCTURE = "<<...>><...>.."
SUBTYPES = ["GCAAAGCUGAAAUU", "AUCCCAUGCUUCGG"]


def bits(figures):
    return {name: next(iter(own.values())) for name, own in figures.items()}


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """Two subtypes with their own anticodons, with substitutions, deletions and an insertion."""
    rng, rows = np.random.default_rng(0), []
    for k in range(120):
        row = [x if rng.random() < 0.85 else rng.choice(list("ACGU-")) for x in SUBTYPES[k % 2]]
        rows.append(
            f"s{k} {''.join(row[:4])}{rng.choice(['AC', '--', '--', '--'])}{''.join(row[4:])}"
        )
    path = tmp_path_factory.mktemp("examples") / "seed.sto"
    marks = f"#=GC SS_cons {STRUCTURE[:4]}..{STRUCTURE[4:]}"
    path.write_text("\n".join(["# STOCKHOLM 1.0", *rows, marks, "//\n"]))
    return data.family(path)


def test_gaps_improve_a_profile(family):
    found = bits(profile.evaluate(family))
    assert found["die"] > found["profile"] > found["HMM"] + 0.05


def test_mixtures_find_subtypes(family):
    found = bits(mixture.evaluate(family, parts=2))
    assert found["one"] > found["mixture"] + 0.2
    assert found["one"] > found["experts"]


def test_a_network_trains_a_profile_hmm_with_fewer_weights(family):
    found = hybrid.evaluate(family, few=40, steps=60)
    assert found["network"]["weights"] < found["softmax"]["weights"] / 2
    assert max(bits(found).values()) < 1.9


def made_up_genome(rng, count):
    """Genes on both strands use a few codons, whose base composition is that of the rest."""
    text, calls = "", []
    for _ in range(count):
        text += random_sequence(rng, rng.integers(30, 90)).replace("U", "T")
        gene = "ATG" + "".join(rng.choice(["ACG", "CGT", "GTA", "TAC", "GAT", "CTC"], 60)) + "TAA"
        if (strand := rng.choice([1, -1])) < 0:
            gene = gene.translate(str.maketrans("ACGT", "TGCA"))[::-1]
        calls.append((len(text), len(text) + len(gene), strand))
        text += gene
    return text + "AC", calls


def test_the_gene_finder_finds_genes_on_both_strands():
    found = genes.evaluate(*made_up_genome(np.random.default_rng(0), 200))
    for figures in found.values():
        assert figures["sensitivity"] > 0.95
        assert min(figures["both ends"], figures["precision"]) > 0.8


def test_overlapping_genes_are_left_unlabelled():
    assert genes.labels_of([(1, 7, 1), (5, 11, -1), (12, 18, -1)], 20) == ".[>>>>]????.{<<<<}??"


def test_prodigal_calls_start_and_end_with_the_right_codons():
    text, _ = made_up_genome(np.random.default_rng(0), 500)
    calls = genes.prodigal(text)
    assert {strand for _, _, strand in calls} == {1, -1}
    for first, end, strand in calls:
        gene = gramc.DNA.encode([text[first:end]])
        (gene,) = gramc.DNA.texts(gene if strand > 0 else gramc.DNA.reverse_complement(gene))
        assert (gene[1:3], gene[-3], len(gene) % 3) == ("TG", "T", 0)


def test_the_factorial_hmm_finds_frames_unaided():
    text, _ = made_up_genome(np.random.default_rng(0), 100)
    found = bits(factorial.evaluate(text[:15_000], text[15_000:], rounds=20))
    assert max(found["both"], found["frame"]) < found["composition"] - 0.1 < found["neither"]


def test_only_the_bidirectional_iohmm_sees_what_follows():
    rng = np.random.default_rng(0)
    sequences = [random_sequence(rng, 20) for _ in range(100)]
    # A base is paired if it has a G beside it.
    marks = [["(" if "G" in f" {x} "[k : k + 3 : 2] else "." for k in range(20)] for x in sequences]
    examples = list(zip(sequences, map("".join, marks), strict=True))
    found = bits(iohmm.evaluate(examples[:80], examples[80:], rounds=60))
    assert found["base alone"] - 0.2 > found["IOHMM"] > found["bidirectional"] + 0.2


def test_the_network_tells_g6_what_it_cannot_know():
    """All sequences hold the same hairpin, which forms only after a C."""
    rng = np.random.default_rng(0)
    examples = [
        (f"{x}GGGAAACCC", "." * len(x) + ("(((...)))" if x[-1] == "C" else "." * 9))
        for x in ("A" * rng.integers(1, 9) + rng.choice(["C", "U"]) for _ in range(300))
    ]
    found = brnn.evaluate(examples[:260], examples[260:], epochs=5)
    assert found["with the network"]["F1 of pairs"] > 0.95 > found["G6 by gradient"]["F1 of pairs"]
