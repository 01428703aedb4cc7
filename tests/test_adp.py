"""The ADP core, against the paper and against brute force."""

import math
import random
from collections import Counter
from itertools import combinations_with_replacement, pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramc.adp import (
    BASE,
    CANDIDATES,
    COUNT,
    Algebra,
    Call,
    Grammar,
    Nonterminal,
    Rule,
    Signature,
    Terminal,
    WeightedGrammar,
    evaluate,
    f,
    identity,
    interpret,
    log_total,
    maximum,
    nonterminals,
    replay,
    total,
)
from gramc.adp.analysis import nullable, size, span_order, useful_rules
from gramc.adp.grammar import calls, leaves
from gramc.adp.graphs import components, derivable, reachable
from gramc.adp.notation import cfg_text, tree_text
from gramc.errors import GrammarError, InputError
from gramc.family.canonical import CAN_STRUCT, CAN_TRACE
from gramc.family.generate import gen_cfg, specialise
from gramc.family.prototypes import G5A, G5M

S, T, U = nonterminals("S", "T", "U")
a = b = BASE
G5 = Grammar(S, {S: (f.nil(), f.open(a, S), f.pair(a, S, b, S))})
DOTS = Algebra(nil=lambda: "", open=lambda _, s: "." + s, pair=lambda _a, s, _b, t: f"({s}){t}")
DEEP = 20_000

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
vertices = st.integers(0, 7)
graphs = st.lists(st.lists(vertices, max_size=3), min_size=8, max_size=8)


# Signatures and grammars


def test_a_signature_builds_checked_trees():
    g = Signature(mat="aV", del_="V", nil="")
    assert g.mat(a, g.del_(S)) == Call("mat", (a, Call("del", (S,))))
    with pytest.raises(GrammarError, match=r"mat takes \(a, V\), not \(V, a\)"):
        g.mat(S, a)
    with pytest.raises(GrammarError, match=r"nil takes \(\), not \(V\)"):
        g.nil(S)
    with pytest.raises(AttributeError, match="no function 'ins'"):
        g.ins(a, S)


def test_the_empty_signature_takes_any_public_name():
    assert f.anything(S, a) == Call("anything", (S, a))
    assert not hasattr(f, "__wrapped__")


def test_rules_are_numbered_in_the_order_given():
    rules = [Rule(S, f.x(T, a)), Rule(T, f.y()), Rule(S, T)]
    grammar = Grammar.from_rules(S, rules)
    assert grammar.numbered == (rules[0], rules[2], rules[1])
    assert grammar.symbols == ((T, a), (T,), ())
    assert grammar.numbers == {S: range(2), T: range(2, 3)}


def test_nested_bodies():
    body = f.outer(a, f.inner(S.at(3), Terminal("g"), f.nil()), Terminal("cu"), b)
    assert leaves(body) == (a, S.at(3), Terminal("g"), Terminal("cu"), b)
    assert [call.function for call in calls(body)] == ["outer", "inner", "nil"]
    assert str(Rule(T, body)) == 'T -> outer(a, inner(S_3, "g", nil()), [cu], b)'


def test_undefined_nonterminals_are_named():
    with pytest.raises(GrammarError, match=r"^the axiom T has no rules$"):
        Grammar(T, {S: [f.nil()]})
    with pytest.raises(GrammarError, match=r"^S -> x\(a, U\): U has no rules$"):
        Grammar(S, {S: [f.nil(), f.x(a, U)]})


# Graphs


def distances(graph: list[list[int]], roots: list[int]) -> dict[int, int]:
    found: dict[int, int] = {}
    level = set(roots)
    for distance in range(len(graph)):
        found = dict.fromkeys(level, distance) | found
        level = {successor for vertex in level for successor in graph[vertex]}
    return found


@seeded
@given(graphs, st.lists(vertices, max_size=3))
def test_reachable_is_breadth_first(graph, roots):
    expected, order = distances(graph, roots), reachable(roots, graph.__getitem__)
    assert sorted(order) == sorted(expected)
    assert all(expected[x] <= expected[y] for x, y in pairwise(order))


@seeded
@given(graphs, st.lists(vertices, max_size=4))
def test_components_are_mutual_reachability_in_order(graph, roots):
    found = components(roots, graph.__getitem__)
    assert sorted(vertex for each in found for vertex in each) == sorted(distances(graph, roots))
    place = {vertex: k for k, each in enumerate(found) for vertex in each}
    below = {vertex: distances(graph, [vertex]) for vertex in place}
    for x, y in product(place, repeat=2):
        assert (place[x] == place[y]) == (y in below[x] and x in below[y])
        assert place[y] <= place[x] or y not in below[x]


@seeded
@given(st.lists(st.tuples(vertices, st.lists(vertices, max_size=2)), max_size=16))
def test_derivable_is_the_least_fixed_point(clauses):
    known: set[int] = set()
    for _ in clauses:
        known |= {conclusion for conclusion, premises in clauses if known.issuperset(premises)}
    assert derivable(clauses) == known


def test_graphs_may_be_deep():
    assert len(components([0], lambda k: [(k + 1) % DEEP])[0]) == DEEP
    assert len(derivable([(DEEP, []), *((k, [k + 1]) for k in range(DEEP))])) == DEEP + 1


# Analysis


def test_useless_rules_are_ignored():
    barren, lost = nonterminals("barren", "lost")
    rules = {
        S: [f.x(U, barren), f.y(T, T), f.z(a)],
        T: [f.nil()],
        U: [f.z(a)],
        barren: [barren],
        lost: [f.nil(), lost],
    }
    grammar = Grammar(S, rules)
    assert useful_rules(grammar) == [1, 2, 3]
    assert nullable(grammar) == {S, T, lost}
    assert span_order(grammar) == [T, S]


@pytest.mark.parametrize(
    ("rules", "culprit"),
    [
        ({S: [f.nil(), f.split(S, S)]}, r"S -> split\(S, S\)"),
        ({S: [f.x(a), f.y(T, S)], T: [f.nil(), f.x(a)]}, r"S -> y\(T, S\)"),
        ({S: [T], T: [f.x(a), S]}, "S -> T"),
    ],
)
def test_a_cycle_that_consumes_nothing_is_named(rules, culprit):
    with pytest.raises(GrammarError, match=f"^{culprit}: this rule is on a cycle"):
        evaluate(Grammar(S, rules), COUNT, "a")


@pytest.mark.parametrize(
    ("consensus", "alignment", "trace"),
    [
        ("<<<<<<*******<<<<******>>>>***<<<<>>>>*>>>>>>", (151, 46), (182, 77)),
        ("<<<<<<<****>>>*>>>>", (66, 20), (78, 32)),
    ],
)
def test_sizes_are_the_papers(consensus, alignment, trace):
    assert (size(specialise(G5A, consensus)), size(specialise(G5M, consensus))) == (
        alignment,
        trace,
    )


# Notation


def test_gen_cfg_follows_equations_1_to_8():
    expected = [
        *(f"A_{i} -> a A_{i} | M_{i}" for i in range(1, 7)),
        "M_1 -> a A_2 | M_2",
        "M_2 -> a A_3 b A_5 | a A_3 M_5 | M_3 b A_5 | M_3 M_5",
        "M_3 -> a A_4 | M_4",
        "M_4 -> ε",
        "M_5 -> a A_6 | M_6",
        "M_6 -> ε",
    ]
    for grammar in specialise(G5M, "*<*>*", gen_cfg), specialise(G5M, "*<*>*"):
        assert sorted(cfg_text(grammar).splitlines()) == expected


def test_gen_cm_follows_equations_9_to_17():
    assert sorted(tree_text(specialise(G5M, "*<*>*")).splitlines()) == [
        *(f"A_{i} = f_ins <<< a ~~~ A_{i} ||| M_{i}" for i in range(1, 7)),
        "M_1 = f_mat <<< a ~~~ A_2 ||| f_del <<< M_2",
        "M_2 = f_PK <<< a ~~~ A_3 ~~~ b ~~~ A_5 ||| f_Lr <<< a ~~~ A_3 ~~~ M_5"
        " ||| f_lR <<< M_3 ~~~ b ~~~ A_5 ||| f_bg <<< M_3 ~~~ M_5",
        "M_3 = f_mat <<< a ~~~ A_4 ||| f_del <<< M_4",
        "M_4 = f_nil <<< empty",
        "M_5 = f_mat <<< a ~~~ A_6 ||| f_del <<< M_6",
        "M_6 = f_nil <<< empty",
    ]


def test_nested_calls_are_bracketed():
    grammar = Grammar(S, {S: [f.x(f.y(Terminal("g"), S), b)], T: []})
    assert tree_text(grammar) == 'S = f_x <<< (f_y <<< "g" ~~~ S) ~~~ b\n'


# Evaluation


def random_grammar(seed: int) -> Grammar:
    """Return a grammar with candidates, and with no cycle that consumes nothing."""
    draw = random.Random(seed)
    symbols = [S, T, U, T, U, BASE, Terminal("x"), Terminal("y")]
    while True:
        rules = [
            Rule(head, Call(f"{head}{k}", tuple(draw.choices(symbols, k=draw.randrange(4)))))
            for head in (S, T, U)
            for k in range(draw.randint(1, 3))
        ]
        grammar = Grammar.from_rules(S, rules)
        try:
            if len(span_order(grammar)) > 1:
                return grammar
        except GrammarError:
            continue


def all_derivations(grammar: Grammar, query: str) -> set[tuple[int, ...]]:
    """Apply every useful rule to every division of every substring, until nothing is new."""
    texts = {query[i:j] for i, j in combinations_with_replacement(range(len(query) + 1), 2)}
    found = {(head, text): set() for head in grammar.rules for text in texts}

    def derivations(symbol, text):
        if isinstance(symbol, Nonterminal):
            return found[symbol, text]
        return [()] if len(text) == 1 and symbol.accepts(text) else []

    for text in sorted(texts, key=len):
        for number in useful_rules(grammar) * len(grammar.rules):
            symbols, new = grammar.symbols[number], found[grammar.numbered[number].head, text]
            for ends in combinations_with_replacement(range(len(text) + 1), len(symbols)):
                if (0, *ends)[-1] == len(text):
                    pieces = [text[i:j] for i, j in pairwise((0, *ends))]
                    parts = product(*map(derivations, symbols, pieces))
                    new |= {sum(each, (number,)) for each in parts}
    return found[grammar.axiom, query]


@seeded
@given(st.integers(0, 10**6), st.text("xy", max_size=4))
def test_evaluation_finds_each_derivation_once(seed, query):
    grammar = random_grammar(seed)
    while sum(evaluate(grammar, COUNT, query)) > 500 and query:
        query = query[1:]
    expected = [replay(grammar, CANDIDATES, query, x) for x in all_derivations(grammar, query)]
    assert Counter(evaluate(grammar, CANDIDATES, query)) == Counter(expected)
    assert evaluate(grammar, COUNT, query) == ([len(expected)] if expected else [])


def test_g5_counts_the_motzkin_numbers():
    counts = [evaluate(G5, COUNT, "a" * n)[0] for n in range(9)]
    assert counts == [1, 1, 2, 4, 9, 21, 51, 127, 323]


def test_the_papers_23_candidates_for_au():
    kept = [x for x in G5M.numbered if not {"del", "bg"} & {c.function for c in calls(x.body)}]
    grammar = Grammar.from_rules(G5M.axiom, kept)
    assert evaluate(grammar, COUNT, "au") == [23]
    assert len(set(evaluate(grammar, CAN_TRACE, "au"))) == 23
    assert Counter(evaluate(grammar, CAN_STRUCT, "au")) == {"..": 22, "()": 1}


def test_interpreting_candidates_equals_evaluating():
    candidates = evaluate(G5, CANDIDATES, "gcau")
    assert [interpret(DOTS, each) for each in candidates] == evaluate(G5, DOTS, "gcau")
    assert [interpret(CANDIDATES, each) for each in candidates] == candidates


def test_positional_algebras_get_columns_first():
    grammar = Grammar(S, {S: [Call("pair", (a, Call("nil", (), (4,)), b), (3, 7))]})
    algebra = Algebra(positional=True, pair=lambda *given: given, nil=lambda i: i)
    assert evaluate(grammar, algebra, "gc") == [(3, 7, "g", 4, "c")]


def test_a_missing_function_is_named_with_its_rule():
    with pytest.raises(GrammarError, match=r"^S -> open\(a, S\): .* no function 'open'$"):
        evaluate(G5, Algebra(nil=lambda: 0), "a")


def test_replay_follows_one_derivation():
    assert replay(G5, DOTS, "gacu", [2, 1, 0, 1, 0]) == "(.)."
    with pytest.raises(GrammarError, match="incomplete"):
        replay(G5, DOTS, "gacu", [2, 1, 0])


@pytest.mark.parametrize("body", [f.more(a, S), f.more(S, a)])
def test_a_linear_grammar_fills_one_row(body):
    cells = []
    algebra = Algebra(lambda x: cells.append(x) or x, nil=lambda: "", more=lambda x, y: x + y)
    query = "acgu" * 50
    assert evaluate(Grammar(S, {S: [f.nil(), body]}), algebra, query) == [query]
    assert len(cells) == len(query) + 1


def test_grammars_and_candidates_may_be_deep():
    rules = {S.at(k): [f.down(S.at(k + 1))] for k in range(DEEP)} | {S.at(DEEP): [f.leaf(a)]}
    grammar = Grammar(S.at(0), rules)
    depth = Algebra(down=lambda x: x + 1, leaf=lambda _: 0)
    (candidate,) = evaluate(grammar, CANDIDATES, "g")
    assert interpret(depth, candidate) == replay(grammar, depth, "g", range(DEEP + 1)) == DEEP


# Scores


def test_objective_functions():
    assert [h([]) for h in (identity, maximum, total, log_total)] == [[]] * 4
    assert [h([1, 3]) for h in (identity, maximum, total)] == [[1, 3], [3], [4]]
    assert log_total([-5000.0, -math.inf, -5000.0]) == [-4999.0]
    assert log_total([-math.inf] * 2) == [-math.inf]


def test_scores_add_weights_and_emissions():
    single, double = np.array([1.0, 2.0, 4.0, -math.inf]), np.arange(16.0).reshape(4, 4)
    weighted = WeightedGrammar(G5, np.array([-0.5, -1.0, -2.0]), [None, single, double])
    every = weighted.algebra(identity)
    assert evaluate(G5, every, "Cg") == [2 + 4 - 2.5, 6 - 3]
    assert evaluate(G5, every, "aT") == [-math.inf, 3 - 3]
    # Degenerate letters take the mean over their members: R is A or G, and M is A or C.
    assert evaluate(G5, every, "RM") == [2.5 + 1.5 - 2.5, 4.5 - 3]
    assert evaluate(G5, weighted.algebra(), "cg") == [3.5]
    inside = evaluate(G5, weighted.algebra(log_total), "cg")
    assert inside == pytest.approx([math.log2(2**3.5 + 2**3)])
    for letter in "-e€":
        with pytest.raises(InputError, match=f"'{letter}' is not in the RNA alphabet"):
            evaluate(G5, every, letter)


def test_an_unweighted_grammar_counts_in_bits():
    inside = WeightedGrammar.unweighted(G5).algebra(log_total)
    assert evaluate(G5, inside, "acguac") == pytest.approx([math.log2(51)])
