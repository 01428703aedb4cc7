import io
from collections import Counter

import numpy as np
import pytest
from generators import random_consensus
from hypothesis import given
from hypothesis import strategies as st

import gramc
from gramc.adp import CANDIDATES, Algebra, Call, Evaluation, evaluate, identity, interpret
from gramc.adp.notation import cfg_text
from gramc.alphabet import RNA
from gramc.family import consensus
from gramc.family.canonical import CAN_ALIGN
from gramc.family.counts import count_rules
from gramc.family.generate import gen_cfg, origins, specialise
from gramc.family.prototypes import G5A, G5M
from gramc.family.seed import Seed, position_based_weights, restrict


class Derivations(Evaluation):
    """Each candidate's rules, with their letters, and the alignment that it means."""

    h = staticmethod(identity)

    def apply(self, rule, body, leaves):
        letters = "".join(x for x in leaves if isinstance(x, str))
        used = [(rule, letters)] + [y for x in leaves if not isinstance(x, str) for y in x[0]]
        return used, CAN_ALIGN.apply(
            rule, body, [x if isinstance(x, str) else x[1] for x in leaves]
        )


def written_alignment(row, columns, structure, semantics):
    """Spell a row's alignment columns from the definition."""
    partners, text = consensus.partners(structure), ""
    for place, letter in enumerate(row):
        if place not in columns:
            text += "I" * (letter != "-")
            continue
        k = columns.index(place)
        if partners[k] is None:
            text += "MD"[letter == "-"]
        else:
            left, right = (row[columns[x]] != "-" for x in sorted([k, partners[k]]))
            text += [["bg", "lR"], ["Lr", "PK"]][left][right][k > partners[k]]
    while semantics == "trace" and (late := [x + "I" for x in "Dbglr" if x + "I" in text]):
        text = text.replace(late[0], late[0][::-1])
    return text


@pytest.mark.parametrize(("prototype", "semantics"), [(G5M, "trace"), (G5A, "alignment")])
@pytest.mark.parametrize("seed", range(25))
def test_counts_are_those_of_each_rows_one_parse(prototype, semantics, seed):
    rng = np.random.default_rng(seed)
    structure = random_consensus(rng, rng.integers(1, 6))
    columns = sorted(rng.choice(7, len(structure), replace=False).tolist())
    rows = ["".join(rng.choice(list("ACGUR-"), 7, p=[0.1] * 5 + [0.5])) for _ in range(3)]
    weights = rng.random(3)
    codes = RNA.translate(rows).reshape(3, 7)
    counts = count_rules(prototype, semantics, Seed(codes, weights, np.array(columns), structure))

    rules = np.zeros_like(counts.rules)
    emissions = {rule: np.zeros_like(table) for rule, table in counts.emissions.items()}
    sites, sources = origins(prototype, structure)
    for row, weight in zip(rows, weights, strict=True):
        meaning = written_alignment(row, columns, structure, semantics)
        parses = evaluate(specialise(prototype, structure), Derivations(), row.replace("-", ""))
        (used,) = [used for used, alignment in parses if alignment == meaning]
        for rule, letters in used:
            rules[sites[rule], sources[rule]] += weight
            if sources[rule] in emissions:
                shares = [RNA.shares[RNA.letters.index(x)] for x in letters]
                table = np.outer(*shares) if len(shares) == 2 else shares[0]
                emissions[sources[rule]][sites[rule]] += weight * table
    np.testing.assert_allclose(counts.rules, rules)
    for rule, table in emissions.items():
        np.testing.assert_allclose(counts.emissions[rule], table)


@pytest.mark.parametrize("semantics", ["trace", "alignment"])
def test_a_model_is_a_probability_distribution(semantics):
    model = gramc.build(
        consensus="<.*>", rows=["G-AC", "GUAC", "A--U", "C-N-"], semantics=semantics
    )
    sequences = [""]
    for length in range(8):
        sequences += [x + y for x in sequences if len(x) == length for y in "ACGU"]
    null = np.array([0.25 ** len(x) for x in sequences])
    assert np.exp2(model.score(sequences, algebra="inside")) @ null == pytest.approx(1, abs=2e-3)


def test_emitted_sequences_follow_the_inside_scores():
    model = gramc.build(consensus="<*><>", rows=["GACAU", "GACAU", "C-G--", "--G-A"])
    draws = 40_000
    common = Counter(model.emit(draws, seed=1)).most_common(12)
    sequences, seen = zip(*common, strict=True)
    odds = np.exp2(model.score(sequences, algebra="inside"))
    expected = draws * odds * [0.25 ** len(x) for x in sequences]
    assert (np.abs(seen - expected) < 4.5 * np.sqrt(expected)).all()
    assert model.emit(5, seed=1) == model.emit(5, seed=1) != model.emit(5, seed=2)


def test_duplicate_rows_share_their_weight():
    codes = RNA.translate(["AAAA", "AAAA", "CCCC"]).reshape(3, 4)
    np.testing.assert_allclose(position_based_weights(codes), [0.75, 0.75, 1.5])


def test_a_pair_that_loses_a_column_dissolves():
    assert restrict("<A<A.>a>a", [0, 1, 2, 3, 4, 7, 8]) == "<A...>a"


def test_pseudoknots_are_kept_as_annotation(examples):
    model = gramc.build(examples / "junction.sto")
    structure = model.annotation.structure
    assert [model.consensus[k] for k, mark in enumerate(structure) if mark in "Aa"] == ["*"] * 4


def test_members_outscore_a_shuffled_sequence(examples):
    sequences = (examples / "junction.fa").read_text().split("\n")[1::2]
    *members, shuffled = gramc.build(examples / "junction.sto").score(sequences)
    assert min(members) > 10 > 0 > shuffled


def test_an_alignment_without_a_structure():
    with pytest.raises(gramc.InputError, match=r"line 1: .*SS_cons"):
        gramc.build(io.StringIO("# STOCKHOLM 1.0\na ACGU\n//\n"))


@given(st.text("*<>", max_size=10))
def test_the_linear_parser_equals_g5(structure):
    shape = Algebra(nil=lambda: "", open=lambda a, s: (a, s), pair=lambda a, s, b, t: (s, t, ""))
    candidates = evaluate(consensus.G5, CANDIDATES, structure)
    if candidates:
        assert [interpret(shape, x) for x in candidates] == [
            interpret(shape, consensus.parse(structure))
        ]
    else:
        with pytest.raises(gramc.InputError, match="has no partner"):
            consensus.parse(structure)


@pytest.mark.parametrize("structure", ["*<<*>><*>", ".((.))(.)", ":{[_]}<->", "A((.))<a>"])
def test_notations_for_a_consensus(structure):
    assert gramc.build(consensus=structure).consensus == "*<<*>><*>"


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ("*<*>**>", "consensus column 7: '>' has no partner"),
        ("((.)", r"consensus column 1: '\(' has no partner"),
        ("([)]", "column 3: .* cannot close .* as letters"),
        ("<1>", "column 2: '1' is not a structure symbol"),
    ],
)
def test_mistakes_in_a_consensus(structure, message):
    with pytest.raises(gramc.InputError, match=message):
        gramc.build(consensus=structure)


def test_gencfg_is_the_core_of_gencm():
    core = specialise(G5M, "*<*>*", gen_cfg)
    assert {body.function for _, body in core.numbered if isinstance(body, Call)} == {"concatenate"}
    assert cfg_text(core) == gramc.build(consensus="*<*>*").cfg()
