import io
import math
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
from gramc.family.emissions import emissions_of, matched_columns
from gramc.family.generate import gen_cfg, specialise
from gramc.family.layouts import layout_of
from gramc.family.priors import mixture, rule_prior
from gramc.family.prototypes import G5M, PROTOTYPES
from gramc.family.rules import Base
from gramc.family.seed import Seed, position_based_weights, read_seed, restrict
from gramc.family.tally import tally
from gramc.formats.stockholm import parse_stockholm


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


VARIANTS = [(x, y) for x in PROTOTYPES for y in ("trace", "alignment")] + [
    ("infernal", "alignment")
]


def stockholm(rows, structure, **lines):
    text = "".join(f"s{k} {row}\n" for k, row in enumerate(rows))
    text += "".join(f"#=GC {k} {x}\n" for k, x in {"SS_cons": structure, **lines}.items() if x)
    return io.StringIO(f"# STOCKHOLM 1.0\n{text}//\n")


@pytest.mark.parametrize(("prototype", "semantics"), VARIANTS)
@pytest.mark.parametrize("seed", range(12))
def test_counts_are_those_of_each_rows_one_parse(prototype, semantics, seed):
    rng = np.random.default_rng(seed)
    structure = random_consensus(rng, rng.integers(1, 7))
    columns = sorted(rng.choice(8, len(structure), replace=False).tolist())
    rows = ["".join(rng.choice(list("ACGU-"), 8, p=[0.12] * 4 + [0.52])) for _ in range(3)]
    weights, codes = rng.random(3), RNA.translate(rows).reshape(3, 8)
    own = Seed(codes, weights, np.array(columns), structure, np.array([[0, 8]] * 3))
    layout, seen = layout_of(structure, prototype, semantics), tally(structure, own.rows())

    rules, single, paired = np.zeros(len(layout.kinds)), 0 * seen.single, 0 * seen.paired
    emitting = matched_columns(layout.grammar)
    for row, weight in zip(rows, weights, strict=True):
        meaning = written_alignment(row, columns, structure, semantics)
        parses = evaluate(layout.grammar, Derivations(), row.replace("-", ""))
        (used,) = [used for used, alignment in parses if alignment == meaning]
        for rule, letters in used:
            rules[rule] += weight * (rule in choices(layout))
            residues = [RNA.residues.index(x) for x in letters]
            for column, residue in zip(emitting[rule], residues, strict=False):
                single[column, residue] += weight
            if len(emitting[rule]) == 2:
                paired[emitting[rule][0], 4 * residues[0] + residues[1]] += weight
    np.testing.assert_allclose(layout.counts(own.rows())[choices(layout)], rules[choices(layout)])
    np.testing.assert_allclose(seen.single, single)
    np.testing.assert_allclose(seen.paired, paired)


def choices(layout):
    return np.flatnonzero(np.bincount(layout.heads)[layout.heads] > 1)


@pytest.mark.parametrize(("prototype", "semantics"), VARIANTS)
def test_every_kind_of_rule_has_a_prior(prototype, semantics):
    rng = np.random.default_rng(0)
    layouts = [
        layout_of(random_consensus(rng, 1 + k % 14), prototype, semantics) for k in range(150)
    ]
    assert {x for each in layouts for x in each.kinds} <= rule_prior(layouts[0].prior).kinds.keys()


def test_the_mixture_is_bayes_rule():
    prior, rng = mixture("single"), np.random.default_rng(0)
    features, counts = rng.random((5, len(prior.gates))), rng.random((5, 4)) * [0, 1, 3, 30]

    def beta(alphas):
        return sum(map(math.lgamma, alphas)) - math.lgamma(sum(alphas))

    for own, seen, mean in zip(features, counts, prior.mean(features, counts), strict=True):
        alphas = np.exp(prior.components)
        shares = np.exp(own @ prior.gates + [beta(x + seen) - beta(x) for x in alphas])
        means = (alphas + seen) / (alphas + seen).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(mean, shares @ means / shares.sum(), rtol=1e-3)


@pytest.mark.parametrize(("prototype", "semantics"), VARIANTS)
def test_a_model_is_a_probability_distribution(prototype, semantics):
    rows = ["G-AC", "GUAC", "A--U", "C-N-"]
    model = gramc.build(consensus="<.*>", rows=rows, prototype=prototype, semantics=semantics)
    weighted = model.family.weighted
    for rules in weighted.grammar.numbers.values():
        assert np.exp2(weighted.weights[rules]).sum() == pytest.approx(1)
    assert [np.exp2(x).mean() for x in weighted.emissions if x is not None] == pytest.approx(
        [1] * sum(map(bool, matched_columns(weighted.grammar)))
    )


def test_fragments_are_missing_data():
    whole = ["GGGAUCGAAAGAUCCCAUAGCAUG", "GGCAUCGAGAGAUGCCAUAGCAUG"]
    halves = [x[:11] + "-" * 13 for x in whole] * 4 + ["-" * 13 + x[13:] for x in whole] * 4
    structure = "<<<<<<....>>>>>>........"
    alone, beside = (gramc.build(stockholm(x, structure)) for x in (whole, whole + halves))
    assert beside.consensus == alone.consensus
    (alignment,) = parse_stockholm(stockholm(whole + halves, structure).read(), "")
    assert not tally(alone.consensus, read_seed(alignment).rows()).deleted.any()
    deleted = [len(x) < 20 for x in beside.emit(300, seed=1)]
    assert np.mean(deleted) < 0.1


def test_one_rows_flank_makes_no_fragments():
    rows = ["-" * 15 + "GGGAAACCC"] * 9 + ["ACGUA" * 3 + "GGGAAACCC"]
    assert gramc.build(stockholm(rows, "." * 15 + "<<<...>>>")).consensus == "<<<***>>>"


def test_hand_noss_and_name():
    def built(**options):
        rows = ["GA-AAC", "GAUAAC", "GA-AAC"]
        return gramc.build(stockholm(rows, "<....>", RF="x.xx~x"), **options)

    assert built().annotation.seed_columns == [1, 2, 4, 5, 6]
    assert built(hand=True).annotation.seed_columns == [1, 3, 4, 6]
    assert (built(noss=True).consensus, built(name="mine").name) == ("*****", "mine")
    assert gramc.build(stockholm(["ACGU"], None), noss=True).consensus == "****"
    with pytest.raises(gramc.InputError, match="needs a '#=GC RF' line"):
        gramc.build(stockholm(["ACGU"], "...."), hand=True)
    with pytest.raises(gramc.InputError, match="one word"):
        built(name="two words")
    with pytest.raises(gramc.InputError, match="cannot serve 2 models"):
        gramc.build_all(io.StringIO(stockholm(["ACGU"], "....").read() * 2), name="x")


@pytest.mark.parametrize("target", [0.6, 0.9])
def test_entropy_weighting_meets_its_target(examples, target):
    model = gramc.build(examples / "junction.sto", entropy=target)
    marks, own = np.array(list(model.consensus)), emissions_of(Base(model.family))
    tables = own.single[marks == "*"], own.paired[marks == "<"]
    bits = sum(np.sum(np.exp2(x) * x) / x[0].size for x in tables)
    assert bits / len(marks) == pytest.approx(target, abs=0.01)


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
    np.testing.assert_allclose(position_based_weights(codes, codes < 4), [0.75, 0.75, 1.5])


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
    with pytest.raises(gramc.InputError, match=r"line 1: .*SS_cons.*--noss"):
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
    assert cfg_text(core) == gramc.build(consensus="*<*>*", prototype="g5").cfg()
