"""What users of `gramc.compile` meet: defaults, training, drawing sequences, and mistakes."""

import inspect
import itertools
import pickle
import re
from collections import Counter

import numpy as np
import pytest

import gramc
from gramc import GrammarError, InputError, LimitError
from gramc.adp import (
    BASE,
    COUNT,
    Algebra,
    Distribution,
    Grammar,
    Input,
    PositionWeights,
    Terminal,
    Weights,
    evaluate,
    f,
    nonterminals,
    replay,
)
from gramc.family.folding import CAN, G6

S, T = nonterminals("S", "T")
a = b = c = BASE
# Grammars with splits all share one kernel, which saves compiling.
LOOP = Grammar(S, {S: [f.go(S, a), f.end()]})
ONE, TWO = Weights("one", np.ones(4)), Weights("two", np.ones((4, 4)))
X, W = Input("x", 4), PositionWeights("w")


def looping(go, alphabet=gramc.RNA, **options):
    return gramc.compile(LOOP, Algebra(go=go, end=lambda: 1), alphabet, **options)


def test_every_public_name_loads_and_is_no_module():
    assert not [name for name in gramc.__all__ if inspect.ismodule(getattr(gramc, name))]


def test_default_tables_and_labels_follow_symbols_and_indices():
    rules = {S: [f.pair[0](a, T, b), f.pair[1](a, S, b), f.end()], T: [f.pair[0](a, S, b), a]}
    model = gramc.compile(Grammar(S, rules), alphabet=gramc.PROTEIN)
    shapes = {name: x.shape for name, x in model.log_weights.items()}
    assert shapes == {"rules": (5,), "pair[0]": (20, 20), "pair[1]": (20, 20)}
    assert model.label_names == ("pair[0].0", "pair[0].1", "pair[1].0", "pair[1].1", "letter")
    assert model.inside(["wy", "mkv"]) == pytest.approx(np.log([1 / 3600, 1 / 2400]))


def test_labelled_training_counts_and_keeps_what_is_fixed_or_forbidden():
    model = gramc.compile(G6, labels=CAN)
    model.log_weights["close"][0, 0] = -np.inf
    before = model.weights("rules")
    history = model.fit(
        ["GAAAC", "CUAG"],
        labels=["(...)", "(..)"],
        sequence_weights=[1, 2],
        pseudocount={"close": 0.2},
        fixed="rules",
    )
    assert len(history) == 3
    assert model.weights("base") == pytest.approx([5 / 7, 0, 0, 2 / 7])
    assert model.weights("close")[[0, 2, 1, 3], [0, 1, 2, 3]] * 6 == pytest.approx(
        [0, 1.2, 2.2, 0.2]
    )
    assert (model.weights("rules") == before).all()


def test_derivations_replay_and_are_counted():
    model = gramc.compile(G6, labels=CAN)
    model.randomise(3, spread=2)
    for found in model.sample("GGGAAACCCA", count=20)[0]:
        assert replay(G6, CAN, "GGGAAACCCA", found.rules) == found.text
    assert [model.count(12)] == evaluate(G6, COUNT, "A" * 12)


def test_sequences_without_a_parse_and_empty_batches():
    model = gramc.compile(G6, labels=CAN)
    assert model.inside(["", "A"])[0] == model.best("")[0].score == -np.inf
    assert model.sample("") == [[]]
    assert not model.posteriors("AAA", labels="(.)")[0].any()
    assert (
        len(model.inside([])) == len(model.best([])) == len(model.expected_counts([]).inside) == 0
    )
    with pytest.raises(InputError, match="sequence 2 has no parse with its labels"):
        model.fit(["A", "AAA"], labels=[".", "(.)"])


def test_a_derivation_may_be_far_longer_than_its_query():
    heads = [S.at(k) for k in range(12)]
    rules = {x: [f.two(y, y)] for x, y in itertools.pairwise(heads)}
    model = gramc.compile(Grammar(heads[0], rules | {heads[-1]: [f.nil()]}))
    assert len(model.best("")[0].rules) == 2**12 - 1


def test_a_model_survives_pickling():
    """Algebras are often lambdas, so this is for those that are not, or are left out."""
    model = gramc.compile(G6)
    model.randomise()
    assert pickle.loads(pickle.dumps(model)).inside("GGAACC") == model.inside("GGAACC")


def test_emitted_sequences_are_as_likely_as_inside_says():
    rng = np.random.default_rng(0)
    chain = Distribution("chain", rng.random((4, 4)))
    pair = Distribution("pair", rng.random((4, 4)), joint=2)
    rules = {S: [f.pair(a, T, b)], T: [f.next(a, T), f.end()]}
    scores = Algebra(
        pair=lambda a, t, b: pair[a, ~b] * t, next=lambda a, t: chain[a - 1, a] * t, end=lambda: 1
    )
    model = gramc.compile(Grammar(S, rules), scores, gramc.DNA)
    drawn = model.emit(20_000, seed=1)
    assert drawn[:5] == model.emit(5, seed=1)
    seen = Counter(x for x in drawn if len(x) < 4)
    expected = len(drawn) * np.exp(model.inside(list(seen)))
    assert len(seen) > 70
    assert (np.abs(list(seen.values()) - expected) < 4 * np.sqrt(expected) + 1).all()


def with_rule(body, scores=None, **options):
    return gramc.compile(Grammar(S, {S: [body, f.end()]}), scores, **options)


def scored(body, function):
    return with_rule(body, Algebra(g=function, end=lambda: 1))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: with_rule(f.g(a, T)), "S -> g(a, T): T has no rules"),
        (
            lambda: with_rule(f.g(S, S)),
            "S -> g(S, S): this rule is on a cycle that consumes nothing",
        ),
        (lambda: with_rule(f.g(a, S), Algebra()), "S -> g(a, S): the algebra has no function 'g'"),
        (lambda: with_rule(f.g("A", S)), "g takes terminals, nonterminals and calls, not 'A'"),
        (
            lambda: with_rule(f.g(Terminal("T"))),
            """S -> g("T"): 'T' is not among the RNA letters""",
        ),
        (lambda: Grammar(S, {S: f.g(a)}), "S -> g(a): put the alternatives in a list"),
        (lambda: gramc.compile(Grammar(S, {S: [f.g(a, S)]})), "S derives no sequence"),
        (lambda: looping(lambda s, a: ONE[a]), "S -> go(S, b): its score drops the value of S"),
        (lambda: looping(lambda s, a: s * s), "S -> go(S, b): its score repeats the value of S"),
        (lambda: looping(lambda s, a: s + ONE[a]), "S -> go(S, b): the algebra failed"),
        (lambda: looping(lambda s, a: s * -1), "numbers from 0 up, not -1"),
        (lambda: looping(lambda s, a: s * ONE), "not the whole table 'one'"),
        (lambda: looping(lambda s, a: s * (2 if a == "A" else 1)), "cannot look at a letter"),
        (lambda: looping(lambda s, a: s * TWO[a]), "has the shape (4, 4), and 1 indices"),
        (lambda: looping(lambda s, a: s * TWO[4, a]), "and no index 4"),
        (lambda: looping(lambda s, a: s * ONE[a], gramc.PROTEIN), "protein needs an axis of 20"),
        (lambda: looping(lambda s, a: s * ONE[~X[a]]), "only the letters of DNA and RNA"),
        (lambda: looping(lambda s, a: s * W[a - 1]), "one or two of the rule's own letters"),
        (lambda: looping(lambda s, a: s * Weights("rules", [1])[0]), "have the name 'rules'"),
        (lambda: scored(f.g[0](a), lambda k, a: 1), "only if positional=True"),
        (
            lambda: with_rule(f.g(a, S, b, S, c)),
            "S -> g(a, S, b, S, c): 'g' scores letters from more",
        ),
        (
            lambda: scored(f.g(a, S, b, S, c), lambda a, s, b, t, c: TWO[a, b] * TWO[b, c] * s * t),
            "in pairs are not nested",
        ),
        (
            lambda: scored(f.g(a, b), lambda a, b: W[a] * W[a, b]),
            "S -> g(a, b): 'w' is indexed by one position and by two",
        ),
        (lambda: with_rule(f.g(a, b), labels=Algebra(g=lambda a, b: "x")), "'x' for 2 letters"),
        (lambda: with_rule(f.g(a), labels=Algebra(g=lambda a: a)), "depend on its letters"),
        (lambda: with_rule(f.g(a, S), labels=Algebra(g=lambda a, s: ".")), "each nonterminal once"),
        (lambda: Weights("w", [-1]), "not logarithms"),
        (lambda: Distribution("d", [1, 1], joint=2), "joint cannot be 2"),
        (lambda: looping(lambda s, a: s * ONE[a]).emit(), "a total weight of 2.5"),
        (
            lambda: looping(lambda s, a: s * ONE[a + 1]).emit(),
            "S -> go(S, b): 'one' depends on more",
        ),
    ],
)
def test_mistakes_in_grammars(mistake, message):
    with pytest.raises(GrammarError, match=re.escape(message)):
        mistake()


GOOD = {"x": [0, 3], "w": [0.0, -np.inf]}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.inside("AE", GOOD), "position 2: 'E' is not in the RNA alphabet"),
        (lambda m: m.inside("AC"), "needs the input 'x'"),
        (lambda m: m.inside("AC", GOOD | {"y": []}), "unknown input 'y'; choose from x, w"),
        (lambda m: m.inside(["AC"], GOOD), "'x' must be a list with one item for each"),
        (lambda m: m.inside("AC", GOOD | {"x": [0, 4]}), "whole numbers from 0 to 3"),
        (lambda m: m.inside("AC", GOOD | {"x": [0, 0.5]}), "whole numbers from 0 to 3"),
        (lambda m: m.inside("AC", GOOD | {"w": [0]}), "'w' of sequence 1 must have the shape (2,)"),
        (lambda m: m.inside("AC", GOOD | {"w": [0, np.nan]}), "holds NaN or infinity"),
        (lambda m: m.inside("AC", GOOD, labels="?x"), "hold 'x'; this grammar's labels are go"),
        (lambda m: m.inside("AC", GOOD, labels=[0, 1]), "whole numbers from -1 to 0"),
        (lambda m: m.with_log_weights({"one": [0]}), "'one' must have the shape (4,), not (1,)"),
        (lambda m: m.with_log_weights({"uno": [0]}), "unknown table 'uno'"),
        (lambda m: m.sample("AC", GOOD, count=0), "must be from 1"),
        (lambda m: m.fit("AC", GOOD, sequence_weights=[1, 1]), "must be 1 finite numbers"),
        (lambda m: m.fit("AC", GOOD, sequence_weights=[-1]), "weights from 0 up"),
        (lambda m: m.fit("AC", GOOD, pseudocount=-1), "numbers from 0 up"),
        (lambda m: m.fit("AC", GOOD, pseudocount={"rules": [1, 1, 1]}), "must fit (2,)"),
        (lambda m: m.fit("AC", GOOD, fixed=["uno"]), "unknown table 'uno'"),
        (lambda m: gramc.Alphabet("mine", "AA"), "each letter only once"),
        (lambda m: gramc.Alphabet("mine", "A B"), "visible ASCII"),
        (lambda m: gramc.Alphabet("mine", "AB", (("N", "AC"),)), "'N' cannot stand for 'AC'"),
    ],
)
def test_mistakes_in_calls(mistake, message):
    with pytest.raises(InputError, match=re.escape(message)):
        mistake(looping(lambda s, a: s * ONE[X[a]] * W[a]))


def test_a_chromosome_is_refused_at_once_unless_the_grammar_is_linear():
    with pytest.raises(LimitError, match="a sequence of 3,000,000 letters needs"):
        gramc.compile(G6).inside("ACG" * 1_000_000)
