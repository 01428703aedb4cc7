"""Products of algebras, against their definition on the full list of candidates."""

import math
import pickle
import random
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramc.adp import (
    BASE,
    CANDIDATES,
    COUNT,
    PRODUCT_BUDGET,
    Algebra,
    Call,
    Grammar,
    Product,
    Terminal,
    WeightedGrammar,
    evaluate,
    f,
    interpret,
    log_total,
    maximum,
    nonterminals,
)
from gramc.errors import GrammarError, LimitError
from gramc.family.canonical import CAN_ALIGN, CAN_STRUCT, CAN_TRACE
from gramc.family.generate import specialise
from gramc.family.prototypes import G5A

S, T = nonterminals("S", "T")
a = b = BASE

# G1, with T for a non-empty S.
G1 = Grammar(S, {S: (f.nil(), T), T: (f.left(a, S), f.right(S, a), f.pair(a, S, b), f.split(T, T))})
CAN = Algebra(
    nil=lambda: "",
    left=lambda _, s: "." + s,
    right=lambda s, _: s + ".",
    pair=lambda _a, s, _b: f"({s})",
    split=lambda s, t: s + t,
)
PAIRS = Algebra(
    maximum,
    nil=lambda: 0,
    left=lambda _, s: s,
    right=lambda s, _: s,
    pair=lambda x, s, y: s + (x + y in ("au", "ua", "cg", "gc")),
    split=lambda s, t: s + t,
)

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
seeds, queries = st.integers(0, 10**6), st.text("acgu", max_size=5)


def random_g1(seed: int) -> tuple[WeightedGrammar, Algebra]:
    """Return scores that tie often and round badly, and an algebra that adds them as fractions."""
    draw = random.Random(seed)
    values = [-math.inf, *[-0.1, -0.7, -1 / 3] * 4]
    nil, left, pair, split = draw.choices(values, k=4)
    single = np.array(draw.choices(values, k=4))
    double = np.array(draw.choices(values, k=16)).reshape(4, 4)
    weights = np.array([nil, 0, left, left, pair, split])
    code = "acgu".index

    def add(*terms):
        return -math.inf if -math.inf in terms else sum(map(Fraction, terms))

    return WeightedGrammar(G1, weights, [None, None, single, single, double, None]), Algebra(
        nil=lambda: add(nil),
        left=lambda x, s: add(left, single[code(x)], s),
        right=lambda s, x: add(left, single[code(x)], s),
        pair=lambda x, s, y: add(pair, double[code(x), code(y)], s),
        split=lambda s, t: add(split, s, t),
    )


def possible_candidates(exact: Algebra, query: str) -> list[tuple[Fraction, Call]]:
    scored = [(interpret(exact, each), each) for each in evaluate(G1, CANDIDATES, query)]
    return [(bits, each) for bits, each in scored if bits > -math.inf]


@seeded
@given(seeds, queries)
def test_prob_times_can_gives_every_co_optimal_candidate(seed, query):
    weighted, exact = random_g1(seed)
    scored = possible_candidates(exact, query)
    best = max((bits for bits, _ in scored), default=None)
    expected = [(float(bits), interpret(CAN, each)) for bits, each in scored if bits == best]
    assert sorted(evaluate(G1, weighted.algebra() * CAN, query)) == sorted(expected)


@seeded
@given(seeds, queries)
def test_can_times_prob_acc_sums_each_class(seed, query):
    weighted, exact = random_g1(seed)
    sums = defaultdict(float)
    for bits, each in possible_candidates(exact, query):
        sums[interpret(CAN, each)] += 2 ** float(bits)
    found = evaluate(G1, CAN * weighted.algebra(log_total), query)
    assert len(found) == len(sums)
    # A few hundred roundings at most.
    assert {meaning: 2**bits for meaning, bits in found} == pytest.approx(sums, rel=1e-12)


def chains(*routes: tuple[float, ...]) -> tuple[Grammar, WeightedGrammar]:
    """Return a grammar with one candidate for the empty query along each route of scores."""
    rules = {S: [f.route(T.at(10 * k)) for k in range(len(routes))]}
    weights = [0.0] * len(routes)
    for k, route in enumerate(routes):
        rules |= {T.at(10 * k + i): [f.step(T.at(10 * k + i + 1))] for i in range(len(route))}
        rules[T.at(10 * k + len(route))] = [f.nil()]
        weights += [*route, 0.0]
    grammar = Grammar(S, rules)
    return grammar, WeightedGrammar(grammar, np.array(weights), [None] * len(weights))


def test_the_order_of_scores_does_not_break_a_tie():
    routes = list(permutations([0.1, 0.2, 0.3, -1e9]))
    assert len({w + (x + (y + z)) for w, x, y, z in routes}) > 1
    grammar, weighted = chains(*routes)
    assert evaluate(grammar, weighted.algebra() * COUNT, "") == [(math.fsum(routes[0]), 24)]


def test_rounding_does_not_make_a_tie():
    grammar, weighted = chains((1.0,), (1.0, 1e-30), (1e-30, 1.0), (1.0, -1e-30))
    assert evaluate(grammar, weighted.algebra() * COUNT, "") == [(1.0, 2)]


def test_scores_are_ordinary_floats_to_the_caller():
    grammar, weighted = chains((0.5, 0.25))
    (bits,) = evaluate(grammar, weighted.algebra(), "")
    assert (repr(bits), bits + 1, {0.75: "found"}[bits]) == ("0.75", 1.75, "found")
    assert 0 < bits < 1
    assert pickle.loads(pickle.dumps(bits)) == bits


def test_impossible_candidates_are_not_answers():
    grammar, weighted = chains((-math.inf, 1.0), (2.0, -math.inf))
    prob = weighted.algebra()
    assert evaluate(grammar, prob, "") == [-math.inf]
    for both in prob * COUNT, CANDIDATES * prob, CANDIDATES * (prob * COUNT):
        assert evaluate(grammar, both, "") == []


@seeded
@given(queries)
def test_products_of_three_nest_either_way(query):
    candidates = evaluate(G1, CANDIDATES, query)
    best = max(interpret(PAIRS, each) for each in candidates)
    classes = Counter(interpret(CAN, x) for x in candidates if interpret(PAIRS, x) == best)
    expected = sorted((best, *each) for each in classes.items())
    assert sorted((*x, y) for x, y in evaluate(G1, PAIRS * CAN * COUNT, query)) == expected
    assert sorted((x, *y) for x, y in evaluate(G1, PAIRS * (CAN * COUNT), query)) == expected


def test_the_left_objective_may_keep_several_values():
    two_best = Algebra(lambda values: sorted(set(values))[-2:], **PAIRS.functions)
    counts = Counter(interpret(PAIRS, each) for each in evaluate(G1, CANDIDATES, "gcaugc"))
    assert evaluate(G1, two_best * COUNT, "gcaugc") == [(2, counts[2]), (3, counts[3])]


def test_values_need_not_be_hashable():
    listed = Algebra(
        nil=list,
        left=lambda _, s: [".", *s],
        right=lambda s, _: [*s, "."],
        pair=lambda _a, s, _b: ["(", *s, ")"],
        split=lambda s, t: s + t,
    )
    found = [("".join(x), count) for x, count in evaluate(G1, listed * COUNT, "acgu")]
    assert found == evaluate(G1, CAN * COUNT, "acgu")


def test_the_three_semantics_divide_one_space():
    model, query = specialise(G5A, "*<*>*"), "acg"
    for canonical, classes in (CAN_ALIGN, 231), (CAN_TRACE, math.comb(8, 3)), (CAN_STRUCT, 4):
        counts = [count for _, count in evaluate(model, canonical * COUNT, query)]
        assert (len(counts), sum(counts)) == (classes, 231)


def test_a_sum_on_the_left_is_a_mistake():
    with pytest.raises(GrammarError, match="must choose among its values"):
        evaluate(G1, COUNT * CAN, "ac")
    with pytest.raises(TypeError):
        CAN * 2


def test_compensation_refuses_a_long_query():
    both = CAN * WeightedGrammar.unweighted(G1).algebra(log_total)
    assert both.budget == PRODUCT_BUDGET
    with pytest.raises(LimitError, match=r"budget of 2,000 values.*query's 400 letters"):
        evaluate(G1, Product(both.first, both.second, budget=2_000), "acgu" * 100)


def test_the_budget_counts_only_values_beyond_one_for_each_split():
    assert evaluate(G1, Product(PAIRS, COUNT, budget=0), "gggaaaccc")[0][0] == 3
    x = Terminal("x")
    grammar = Grammar(S, {S: [f.both(T, T)], T: [f.one(x), f.two(x), f.three(x)]})
    for enough in 8, None:
        assert len(evaluate(grammar, Product(CANDIDATES, COUNT, budget=enough), "xx")) == 9
    with pytest.raises(LimitError):
        evaluate(grammar, Product(CANDIDATES, COUNT, budget=7), "xx")
