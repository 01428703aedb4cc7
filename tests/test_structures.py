"""Structure counts, against the paper, against enumeration and against closed forms."""

import csv
import random
from functools import cache
from math import comb
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramc.adp import COUNT, evaluate
from gramc.errors import InputError, LimitError
from gramc.family.canonical import CAN_STRUCT
from gramc.family.consensus import normalise, partners
from gramc.family.generate import specialise
from gramc.family.prototypes import G5M
from gramc.family.seed import read_seed
from gramc.family.structures import count_structures
from gramc.formats.stockholm import parse_stockholm

RF01380 = "<<<<<<<****>>>*>>>>"
RF00163 = "<<<<<<*******<<<<******>>>>***<<<<>>>>*>>>>>>"


def random_consensus(pairs: int, seed: int) -> str:
    draw = random.Random(seed)
    marks, depth = [], 0
    while pairs or depth:
        opens = pairs > 0 and (depth == 0 or draw.random() < 0.55)
        marks.append("<" if opens else ">")
        pairs -= opens
        depth += 1 if opens else -1
    return "".join(marks)


def mirrored(consensus: str) -> str:
    return consensus[::-1].translate(str.maketrans("<>", "><"))


def by_listing_forests(consensus: str, length: int) -> int:
    """The definition: delete pairs in every way, and place what remains on the query."""
    partner = partners(consensus)

    @cache
    def forests(i: int) -> frozenset[str]:
        if i == len(consensus) or consensus[i] == ">":
            return frozenset([""])
        if consensus[i] == "*":
            return forests(i + 1)
        inside = {x for each in forests(i + 1) for x in (each, f"({each})")}
        after = forests(partner[i] + 1)
        return frozenset(x + y for x in inside for y in after if len(x) + len(y) <= length)

    return sum(comb(length, len(forest)) for forest in forests(0))


def seed_structure(rfam: Path, accession: str) -> str:
    (alignment,) = parse_stockholm((rfam / "seeds" / f"{accession}.sto").read_text(), accession)
    return normalise(read_seed(alignment).structure)


@pytest.mark.parametrize(
    ("consensus", "length", "expected"),
    [
        (RF01380, 12, 2_048),
        (RF01380, 31, 459_312_152),
        (RF00163, 12, 8_958),
        (RF00163, 31, 16_577_248_513),
    ],
)
def test_the_papers_table(consensus, length, expected):
    assert count_structures(consensus, length) == expected


@pytest.mark.parametrize("consensus", ["", "*", "<>", "*<*>*", "<<>><>", "<<>*<>>", "<<><>><<><>>"])
@pytest.mark.parametrize("length", [0, 1, 2, 5, 6])
def test_counts_equal_the_distinct_meanings_of_the_models_candidates(consensus, length):
    classes = evaluate(specialise(G5M, consensus), CAN_STRUCT * COUNT, "a" * length)
    assert count_structures(consensus, length) == len(classes)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 17), st.integers(0, 10**6), st.integers(0, 40))
def test_counts_equal_the_definition(pairs, seed, length):
    consensus = random_consensus(pairs, seed)
    assert count_structures(consensus, length) == by_listing_forests(consensus, length)


@pytest.mark.parametrize("seed", range(12))
def test_short_queries_against_much_branched_consensuses(seed):
    consensus, length = random_consensus(45, seed), 10 + seed % 6
    assert count_structures(consensus, length) == by_listing_forests(consensus, length)


def test_a_mirror_image_has_as_many_structures():
    # Trees are placed from the left, so the two counts come from different automata.
    for seed in range(8):
        consensus = random_consensus(32, seed)
        assert count_structures(consensus, 80) == count_structures(mirrored(consensus), 80)


@pytest.mark.parametrize(
    "consensus", ["<" * 10_000 + ">" * 10_000, "<>" * 10_000], ids=["deep", "wide"]
)
def test_the_deepest_and_the_widest_consensus(consensus):
    # One forest of each size, so one structure for each even subset of the positions.
    assert count_structures(consensus, 301) == 2**300


def test_a_short_query_against_thousands_of_nested_multiloops():
    # Forests of three pairs cannot tell these two apart.
    large, small = ("<<>" * depth + ">" * depth for depth in (5_000, 6))
    assert count_structures(large, 7) == by_listing_forests(small, 7)


def test_length_barely_adds_work():
    for length in 100, 100_000:
        count = count_structures(RF00163, length, budget=1_000)
        assert count == by_listing_forests(RF00163, length)


def test_any_notation_is_accepted():
    assert count_structures(":((,<A_>,[a]))", 9) == by_listing_forests("<<<><>>>", 9)


def test_mistakes_are_named():
    with pytest.raises(InputError, match="column 3: '>' has no partner"):
        count_structures("<>>", 4)
    with pytest.raises(InputError, match="must not be negative"):
        count_structures("<>", -1)
    with pytest.raises(LimitError, match="20,001 columns"):
        count_structures("*" * 20_001, 4)


def test_a_refusal_says_why():
    consensus = "<<><>>" * 12
    with pytest.raises(LimitError, match=r"100 steps.*12 multiloops and 24 hairpins.*many ways"):
        count_structures(consensus, 12, budget=100)
    assert count_structures(consensus, 12, budget=None) == by_listing_forests(consensus, 12)
    with pytest.raises(LimitError, match="numbers grow too long"):
        count_structures("<" * 5_000 + ">" * 5_000, 10**1000)


def test_the_papers_families(rfam):
    with (rfam / "paper" / "consensus.tsv").open() as table:
        consensuses = [row["consensus"] for row in csv.DictReader(table, delimiter="\t")]
    assert len(consensuses) == 30
    for consensus in [*consensuses, seed_structure(rfam, "RF00005")]:
        assert count_structures(consensus, 100, budget=10_000) == by_listing_forests(consensus, 100)


def test_ribosomal_rna(rfam):
    small, large = (seed_structure(rfam, accession) for accession in ("RF00177", "RF02541"))
    assert count_structures(small, 100) == count_structures(mirrored(small), 100)
    # Every forest of up to six pairs fits, which leaves the Motzkin number.
    assert count_structures(large, 12) == 15_511
    with pytest.raises(LimitError, match="34 multiloops and 71 hairpins"):
        count_structures(large, 100)
