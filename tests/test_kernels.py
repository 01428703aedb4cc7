"""Enumeration checks the reference evaluator, which checks every kind of compiled kernel."""

import math
from functools import cache

import numpy as np
import pytest
from generators import (
    assert_derives,
    random_consensus,
    random_grammar,
    random_sequence,
    random_weights,
)

import gramc
from gramc.adp import (
    BASE,
    COUNT,
    Grammar,
    WeightedGrammar,
    evaluate,
    f,
    identity,
    nonterminals,
    replay,
)
from gramc.adp.weighted import log_total
from gramc.alphabet import RNA, Alphabet
from gramc.compiler import targets
from gramc.compiler.counting import ParseCounter
from gramc.compiler.derivations import Deriver, Request
from gramc.compiler.lowering import Lowered
from gramc.compiler.program import Program
from gramc.compiler.schedule import Keep
from gramc.compiler.semirings import CYK, INSIDE, LOG_SUM, MAX_PLUS, MODULAR, ODDS_32, ODDS_64
from gramc.compiler.shapes import Kind
from gramc.family.generate import specialise
from gramc.family.prototypes import G5A, G5M

# float32 keeps seven digits of scores below a hundred bits; float64 is limited by log_add.
TOLERANCE = {4: 1e-4, 8: 1e-8}
SEMIRINGS = {"max": MAX_PLUS, "odds32": ODDS_32, "odds64": ODDS_64, "log": LOG_SUM}


class Case:
    """A weighted grammar with queries: short ones, and some that span several strips."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        if seed % 2:
            grammar = random_grammar(rng)
        else:
            consensus = ["", "<>", "*<*>*<>"][seed // 2] if seed < 6 else random_consensus(rng, 9)
            grammar = specialise(G5A if seed % 4 else G5M, consensus)
        self.weighted = random_weights(rng, grammar)
        self.queries = [random_sequence(rng, n, 0.1) for n in (0, 1, 2, 3, 3, 5, 8, 17)]
        self.batch = RNA.encode(self.queries)
        self.best = self.reference(self.weighted.algebra())
        self.total = self.reference(self.weighted.algebra(log_total))

    def reference(self, algebra):
        grammar = self.weighted.grammar
        return np.array([max(evaluate(grammar, algebra, x), default=-np.inf) for x in self.queries])


@cache
def cases():
    return [Case(seed) for seed in range(60)]


def prebuild(lowered, instructions, semiring, wide, task, *keeps):
    """Compile the kernels of many grammars at once, which is much quicker than one by one."""
    target = targets.Target(semiring, targets.instruction_set(instructions), wide, 16)
    shapes = [
        shape for each in lowered for keep in keeps for shape in each.scheduled(keep)[0].shapes
    ]
    targets.load(target, task, shapes)


def test_reference_scores_equal_enumeration():
    compared = 0
    for case in cases():
        for k, query in enumerate(case.queries[:5]):
            grammar = case.weighted.grammar
            (count,) = evaluate(grammar, COUNT, query) or [0]
            if 0 < count < 5000:
                scores = np.array(evaluate(grammar, case.weighted.algebra(identity), query), float)
                assert max(scores, default=-np.inf) == pytest.approx(case.best[k])
                assert np.exp2(scores).sum() == pytest.approx(2 ** case.total[k])
                compared += 1
    assert compared > 100


@pytest.mark.parametrize("wide", [False, True], ids=["narrow", "wide"])
@pytest.mark.parametrize("semiring", SEMIRINGS.values(), ids=SEMIRINGS)
def test_kernels_equal_the_reference(instructions, semiring, wide):
    if instructions == "zen5" and "add_beside_maximum" not in semiring.times:
        instructions = "avx512"  # The code is the same, and is not compiled twice.
    programs = [Program(case.weighted, instructions) for case in cases()]
    prebuild([x.lowered for x in programs], instructions, semiring, wide, "score", Keep.NOTHING)
    vouched = possible = 0
    for case, program in zip(cases(), programs, strict=True):
        expected = case.best if semiring == MAX_PLUS else case.total
        bits = program.score(case.batch, [semiring], wide=wide)
        sure = ~np.isnan(bits)
        assert semiring.scaled or sure.all()
        np.testing.assert_allclose(bits[sure], expected[sure], atol=TOLERANCE[semiring.bytes])
        vouched += np.isfinite(bits).sum()
        possible += np.isfinite(expected).sum()
    assert vouched > 0.9 * possible > 150


def test_traceback_returns_a_best_derivation(instructions):
    programs = [Program(case.weighted, instructions) for case in cases()]
    lowered = [program.lowered for program in programs]
    prebuild(lowered, instructions, MAX_PLUS, False, "trace", Keep.NOTHING, Keep.STRIP)
    for case, program in zip(cases(), programs, strict=True):
        bits, derivations = Deriver(program).rules(case.batch, Request())
        np.testing.assert_allclose(bits, case.best, atol=TOLERANCE[4])
        for query, found, best in zip(case.queries, derivations, case.best, strict=True):
            assert len(found) == (best > -np.inf)
            for rules in found:
                assert_derives(case.weighted.grammar, rules, query)
                score = replay(case.weighted.grammar, case.weighted.algebra(), query, rules)
                assert score == pytest.approx(best, abs=TOLERANCE[4])


def test_counts_equal_the_reference(instructions):
    rng = np.random.default_rng(7)
    grammars = [random_grammar(rng, restricted=False) for _ in range(16)]
    counters = [ParseCounter(WeightedGrammar.unweighted(x), instructions) for x in grammars]
    for semiring in LOG_SUM, MODULAR:
        prebuild(
            [x.program.lowered for x in counters],
            instructions,
            semiring,
            True,
            "count",
            Keep.NOTHING,
        )
    largest = 0
    for grammar, counter in zip(grammars, counters, strict=True):
        for length in 0, 1, 2, 5, 14:
            assert counter.count(length) == sum(evaluate(grammar, COUNT, "A" * length))
            largest = max(largest, counter.count(length))
    assert largest > 2**26  # more than one prime


@pytest.mark.parametrize("prototype", [G5M, G5A], ids=["trace", "alignment"])
def test_vector_kernels_equal_scalar_ones_on_long_queries(instructions, prototype):
    rng = np.random.default_rng(1)
    weighted = random_weights(rng, specialise(prototype, random_consensus(rng, 90)), zeros=0)
    batch = RNA.encode([random_sequence(rng, n, 0.02) for n in (31, 32, 33, 47, 64, 65, 111)])
    scalar, vector = Program(weighted, "scalar"), Program(weighted, instructions)
    for exact, ladder in (CYK, CYK), ([LOG_SUM], INSIDE):
        expected = scalar.score(batch, exact, wide=False)
        for wide in False, True:
            np.testing.assert_allclose(vector.score(batch, ladder, wide=wide), expected, atol=1e-3)


def test_inside_is_right_far_outside_the_range_of_floats():
    """Sharp parameters put scores, and the cells that matter, thousands of bits apart."""
    rng = np.random.default_rng(2)
    used = np.zeros(3, int)
    for sharpness in 0.2, 0.5, 1, 2, 4, 8, 30, 200:
        plain = random_weights(rng, specialise(G5M, random_consensus(rng, 40)), zeros=0)
        emissions = [None if table is None else table * sharpness for table in plain.emissions]
        weights = -np.abs(plain.weights) * sharpness - 0.1
        program = Program(WeightedGrammar(plain.grammar, weights, emissions))
        batch = RNA.encode([random_sequence(rng, n) for n in [*range(0, 70, 2), 300]])
        expected = program.score(batch, [LOG_SUM], wide=False)
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(program.score(batch, INSIDE), expected, atol=1e-4)
        sure = [~np.isnan(program.score(batch, [each])) for each in (ODDS_32, ODDS_64)]
        used += [sure[0].sum(), (sure[1] & ~sure[0]).sum(), (~sure[1]).sum()]
    assert used.min() > 10


def test_loops_that_grow_without_bound_neither_overflow_nor_underflow():
    (S,) = nonterminals("S")
    grammar = Grammar(S, {S: (f.nil(), f.more(BASE, S))})
    for bits in 9.0, -9.0:
        program = Program(WeightedGrammar(grammar, np.array([0, bits]), [None, None]))
        lengths = np.array([0, 5, 50, 500])
        scores = program.score(RNA.encode(["A" * n for n in lengths]), INSIDE)
        np.testing.assert_allclose(scores, bits * lengths, atol=1e-4)


def test_alphabets_wider_than_a_vector(instructions):
    protein = Alphabet("protein", "ACDEFGHIKLMNPQRSTVWY", (("B", "DN"),))
    (S,) = nonterminals("S")
    grammar = Grammar(S, {S: (f.nil(), f.l(BASE, S), f.r(S, BASE), f.p(BASE, S, BASE))})
    rng = np.random.default_rng(3)
    tables = [None, rng.normal(size=20), rng.normal(size=20), rng.normal(size=(20, 20))]
    weighted = WeightedGrammar(grammar, -np.ones(4), tables, protein)
    queries = ["MKWVTFISLLBLFSSAYSRGV", "ACDEDCA"]
    expected = [evaluate(grammar, weighted.algebra(), query)[0] for query in queries]
    scores = Program(weighted, instructions).score(protein.encode(queries), CYK)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_results_do_not_depend_on_threads_or_neighbours():
    rng = np.random.default_rng(4)
    model = gramc.build(consensus="**<<<*<<***>>**<<****>>>>>*")
    queries = [random_sequence(rng, n, 0.01) for n in rng.integers(0, 160, 300)]
    for algebra in "cyk", "inside":
        scores = model.score(queries, algebra=algebra, cpu=1)
        assert (model.score(queries, algebra=algebra, cpu=5) == scores).all()
        alone = [model.score([query], algebra=algebra)[0] for query in queries[:40]]
        np.testing.assert_allclose(alone, scores[:40], atol=1e-5)


@pytest.mark.parametrize("prototype", [G5M, G5A], ids=["trace", "alignment"])
@pytest.mark.parametrize(
    ("consensus", "splits"),
    [("****", 0), ("*<<*<**>>**>*", 0), ("<*>*<*>", 1), ("<<*<*>**<>*<<*>>>>*", 2)],
)
def test_splits_remain_only_at_multiloops(prototype, consensus, splits):
    lowered = Lowered(WeightedGrammar.unweighted(specialise(prototype, consensus)))
    assert sum(node.kind == Kind.SPLIT for node in lowered.flow.circuit.nodes) == splits


def test_tables_and_columns_are_recycled():
    consensus = "<*>"
    for _ in range(8):
        consensus = f"<<*{consensus}*{consensus}>>"
    schedule, _ = Lowered(WeightedGrammar.unweighted(specialise(G5M, consensus))).scheduled()
    assert len(schedule.phases) > 500
    assert schedule.tables <= math.log2(len(schedule.phases)) + 2
    assert schedule.columns <= 4
    assert len(schedule.shapes) <= 12


def test_a_cycle_that_consumes_nothing_is_refused():
    with pytest.raises(gramc.GrammarError, match=r"M -> .*cycle that consumes nothing"):
        Program(WeightedGrammar.unweighted(G5M))
