"""The paper's tables, from the compiled counting kernel. Closed forms are only the oracle."""

from math import comb

import numpy as np
import pytest
from generators import random_consensus

import gramc

RF01380 = "<<<<<<<****>>>*>>>>"
RF00163 = "<<<<<<*******<<<<******>>>>***<<<<>>>>*>>>>>>"


def delannoy(m, n):
    return sum(comb(m, k) * comb(n, k) * 2**k for k in range(min(m, n) + 1))


@pytest.mark.parametrize(
    ("consensus", "length", "traces", "alignments"),
    [
        (RF01380, 12, 141_120_525, 35_330_137_025),
        (RF01380, 31, 30_405_943_383_200, 208_217_738_981_165_823),
        (RF00163, 12, 707_285_522_580, 715_114_268_248_121),
        (RF00163, 31, 1_916_865_700_889_408_588_480, 1_862_835_338_733_448_037_194_650_687),
    ],
)
def test_search_spaces(consensus, length, traces, alignments):
    for semantics, parses in ("trace", traces), ("alignment", alignments):
        model = gramc.build(consensus=consensus, semantics=semantics)
        assert model.count(length) == parses
        assert model.count(length, of="traces") == traces
        assert model.count(length, of="alignments") == alignments


@pytest.mark.parametrize(
    ("accession", "length", "alignments"),
    [
        ("RF01380", 31, 208_217_738_981_165_823),
        ("RF00163", 31, 1_862_835_338_733_448_037_194_650_687),
        ("RF00161", 10, 357_718_985_217_153),
        ("RF00161", 20, 774_380_024_914_343_603_750_401),
        ("RF00384", 10, 261_351_290_279_573),
        ("RF00384", 20, 416_290_325_523_207_008_752_681),
    ],
)
def test_rfam_models_derive_each_alignment_once(rfam, accession, length, alignments):
    model = gramc.load(rfam / "paper" / "models" / f"{accession}.cm")
    assert model.count(length) == model.count(length, of="alignments") == alignments


@pytest.mark.parametrize(
    ("consensus", "semantics", "size"),
    [
        (RF00163, "alignment", (151, 46)),
        (RF00163, "trace", (182, 77)),
        (RF01380, "alignment", (66, 20)),
        (RF01380, "trace", (78, 32)),
    ],
)
def test_grammar_sizes(consensus, semantics, size):
    summary = gramc.build(consensus=consensus, semantics=semantics, prototype="g5").summary()
    assert (summary["rules"], summary["nonterminals"]) == size


@pytest.mark.parametrize(("columns", "length"), [(0, 0), (0, 3), (7, 0), (12, 40), (600, 700)])
def test_counts_of_any_size(columns, length):
    model = gramc.build(consensus=random_consensus(np.random.default_rng(columns), columns))
    assert model.count(length) == comb(columns + length, length)
    assert model.count(length, of="alignments") == delannoy(columns, length)


def test_the_deepest_consensus_needs_no_recursion():
    model = gramc.build(consensus="<" * 10_000 + ">" * 10_000)
    assert model.count(3) == comb(20_003, 3)
    (parse,) = model.parse(["GGCC"])
    assert parse.structure == "(())"


def test_impossible_requests():
    model = gramc.build(consensus="<><>")
    with pytest.raises(gramc.InputError, match="negative"):
        model.count(-1)
    with pytest.raises(gramc.InputError, match="choose from"):
        model.count(1, of="trees")
    with pytest.raises(gramc.LimitError, match="up to a length"):
        model.count(10**9)
