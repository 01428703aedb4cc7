import io
import random
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from test_ambiguity import assert_genuine

import gramc
from gramc.adp import BASE, Grammar, WeightedGrammar, evaluate, nonterminals
from gramc.errors import InputError
from gramc.family.canonical import CANONICAL
from gramc.family.check import check
from gramc.family.generate import specialise
from gramc.family.options import BuildOptions
from gramc.family.prototypes import G5A, G5M
from gramc.family.signature import FAMILY as f
from gramc.family.training import untrained
from gramc.formats.files import read_text
from gramc.formats.stockholm import parse_stockholm
from gramc.tasks.build import trained

# For structure, trace and alignment.
TRACE_MODEL = ["ambiguous", "unambiguous", "unambiguous"]
ALIGNMENT_MODEL = ["ambiguous", "ambiguous", "unambiguous"]
DAMAGED_MODEL = ["ambiguous"] * 3

A, M, X, D, E = nonterminals("A", "M", "X", "D", "E")
a = b = BASE


def columns(after_match, after_deletion):
    m, d = after_match, after_deletion
    return [
        *(f.nil(), f.mat(a, m), f.del_(d)),
        *(f.PK(a, m, b, m), f.Lr(a, m, d), f.lR(d, b, m), f.bg(d, d)),
    ]


AFFINE = Grammar(
    A, {A: [f.ins(a, X), *columns(A, D)], X: [f.ins(a, X), *columns(A, D)], D: columns(A, D)}
)

# Like Infernal's states, each rule commits to whether an insertion comes next.
COMMITTING = Grammar(
    A,
    {
        A: [X, M],
        X: [f.ins(a, X), f.ins(a, M)],
        M: [
            *(f.nil(), f.del_(M), f.bg(M, M)),
            *(x for y in (X, M) for x in (f.mat(a, y), f.Lr(a, y, M), f.lR(M, b, y))),
            *(f.PK(a, y, b, z) for y, z in product((X, M), repeat=2)),
        ],
    },
)


def deletions_first():
    """A and X may end in an insertion; D and E may not, as a deleted column follows them."""
    rules = {}
    for free, inserted in (A, X), (D, E):
        matches = [f.mat(a, free), f.PK(a, A, b, free), f.Lr(a, D, free)]
        deletions = [f.del_(free), f.lR(A, b, free), f.bg(D, free)]
        rules[free] = [f.ins(a, inserted), f.nil(), *matches, *deletions]
        rules[inserted] = [f.ins(a, inserted), *matches, *[f.nil()] * (free == A)]
    return Grammar(A, rules)


def family_of(grammar):
    """The rules come under a false label, which the checker must ignore."""
    model = untrained("*", "toy", BuildOptions("trace", "g5"))
    return replace(model, weighted=WeightedGrammar.unweighted(grammar))


def imported(text):
    return [model.family for model in gramc.load_all(io.StringIO(text))]


def verdicts(family):
    reports = {semantics: check(family, semantics) for semantics in CANONICAL}
    for semantics, report in reports.items():
        if report.verdict == "ambiguous":
            assert_genuine(family.weighted.grammar, report.witness, CANONICAL[semantics])
            for parse in report.witness.parses:
                assert np.isfinite(family.weighted.weights[list(parse.rules)]).all()
    return [report.verdict for report in reports.values()]


@pytest.mark.parametrize("consensus", ["*", "<>", "*<*>*", "<<>><>", "*<<**>*<*>><*>*"])
@pytest.mark.parametrize(
    ("prototype", "expected"),
    [
        (G5M, TRACE_MODEL),
        (G5A, ALIGNMENT_MODEL),
        (AFFINE, TRACE_MODEL),
        (COMMITTING, TRACE_MODEL),
        (deletions_first(), TRACE_MODEL),
    ],
)
def test_generated_models(prototype, expected, consensus):
    assert verdicts(family_of(specialise(prototype, consensus))) == expected


def test_a_model_without_columns_is_unambiguous_even_for_structures():
    assert verdicts(family_of(specialise(G5A, ""))) == ["unambiguous"] * 3


def test_depth_is_no_obstacle():
    family = untrained("<" * 600 + "*" * 1200 + ">" * 600, "deep", BuildOptions("alignment", "g5"))
    assert verdicts(family) == ALIGNMENT_MODEL
    assert max(map(len, check(family, "trace").text().splitlines()[3:])) < 500


def test_the_papers_models_and_a_sample_of_rfam(rfam):
    paths = sorted((rfam / "paper" / "models").glob("*.cm"))
    assert {"RF00161", "RF00384"} <= {path.stem for path in paths}
    for path in paths + sorted((rfam / "models").glob("*.cm"))[::150]:
        (family,) = imported(read_text(path))
        assert verdicts(family) == ALIGNMENT_MODEL, path.name


def test_lsu_rrna_is_proved(rfam):
    largest = gramc.load(rfam / "large" / "bac.rRNA.cm", model="RF02541").family
    report = check(largest, "alignment")
    assert report.verdict == "unambiguous"
    assert "2925 positions" in report.method


def test_a_sample_of_trained_models(rfam):
    for path in sorted((rfam / "seeds").glob("*.sto"))[::300]:
        (seed,) = parse_stockholm(read_text(path), path.name)
        assert verdicts(trained(seed, "x", BuildOptions())) == TRACE_MODEL, path.name
        assert verdicts(trained(seed, "x", BuildOptions("alignment", "g5"))) == ALIGNMENT_MODEL, (
            path.name
        )


@pytest.mark.parametrize("name", ["RF01380", "RF00163", "RF00161", "RF00384"])
def test_any_way_into_a_detached_insert_state_is_noticed(rfam, name):
    lines = read_text(rfam / "paper" / "models" / f"{name}.cm").splitlines(keepends=True)
    states = range(lines.index("CM\n"), lines.index("//\n"))
    closed = [k for k in states if " * " in lines[k] and "[" not in lines[k]]
    assert closed
    for k in closed:
        (family,) = imported(
            "".join([*lines[:k], lines[k].replace(" * ", " -5 "), *lines[k + 1 :]])
        )
        assert verdicts(family) == DAMAGED_MODEL, lines[k]


def with_rule(grammar, head, body):
    return Grammar(grammar.axiom, {**grammar.rules, head: (*grammar.rules[head], body)})


def test_any_duplicated_rule_is_noticed_unless_it_is_forbidden():
    grammar = specialise(G5M, "*<*><>")
    for head, body in grammar.numbered:
        family = family_of(with_rule(grammar, head, body))
        assert verdicts(family) == DAMAGED_MODEL
        family.weighted.weights[family.weighted.grammar.numbers[head][-1]] = -np.inf
        assert verdicts(family) == TRACE_MODEL


def test_duplicated_rules_of_an_imported_model_are_noticed(rfam):
    (family,) = imported(read_text(rfam / "paper" / "models" / "RF00163.cm"))
    grammar = family.weighted.grammar
    matches = [rule for rule in grammar.numbered if rule.head.name in ("MP", "B", "E")]
    for head, body in matches[::5]:
        assert check(family_of(with_rule(grammar, head, body)), "alignment").verdict == "ambiguous"


def test_one_insertion_after_a_deletion_spoils_only_the_traces():
    grammar = specialise(G5M, "*" * 300)
    rules = {**grammar.rules, M.at(250): (f.mat(a, A.at(251)), f.del_(A.at(251)))}
    assert verdicts(family_of(Grammar(grammar.axiom, rules))) == ALIGNMENT_MODEL


def test_subscripts_are_not_trusted():
    grammar = specialise(G5M, "***")
    skipping = with_rule(grammar, M.at(1), f.mat(a, A.at(3)))
    assert verdicts(family_of(skipping))[2] == "unambiguous"
    also_skipping = with_rule(skipping, M.at(2), f.mat(a, A.at(4)))
    assert verdicts(family_of(also_skipping))[2] == "ambiguous"


def test_mutated_models_agree_with_enumeration():
    rng, seen = random.Random(4), Counter()
    for _ in range(150):
        prototype = rng.choice([G5M, G5A, COMMITTING, deletions_first()])
        whole = specialise(prototype, rng.choice(["**", "<>", "<*>", "*<>"]))
        rules = {x: [y for y in ys if rng.random() < 0.8] for x, ys in whole.rules.items()}
        head = rng.choice(list(rules))
        rules[head].append(rng.choice([f.insR(head, a), f.ins(a, head)]))
        grammar = Grammar(whole.axiom, rules)
        for semantics, verdict in zip(CANONICAL, verdicts(family_of(grammar)), strict=True):
            seen[verdict] += 1
            for query in ["", "A", "AA", "AAA", "AAAA"] if verdict == "unambiguous" else []:
                meanings = evaluate(grammar, CANONICAL[semantics], query)
                assert len(meanings) == len(set(meanings))
    assert min(seen["ambiguous"], seen["unambiguous"]) > 50 > 2 * seen["unknown"]


def test_text_of_a_refutation():
    assert check(untrained("*", "toy", BuildOptions("alignment", "g5")), "trace").text() == (
        "ambiguous toy under the trace semantics\n"
        "  query:   N\n"
        "  meaning: ID\n"
        "  parse 1: A_1#2:del(A_2:ins(N, A_2:nil()))\n"
        "  parse 2: A_1#0:ins(N, A_1:del(A_2:nil()))\n"
    )


def test_an_unknown_semantics_is_refused():
    with pytest.raises(InputError, match="choose from structure, trace, alignment"):
        check(untrained("*", "toy", BuildOptions("trace", "g5")), "shape")
