"""Users' grammars against enumeration, in both layouts and on each instruction set."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from generators import random_grammar, random_sequence

import gramc
from gramc.adp import (
    BASE,
    Algebra,
    Call,
    Distribution,
    Evaluation,
    Grammar,
    Input,
    Nonterminal,
    PositionWeights,
    Terminal,
    WeightedGrammar,
    Weights,
    evaluate,
    f,
    identity,
    log_total,
    maximum,
    nonterminals,
)
from gramc.adp.analysis import span_order, useful_rules
from gramc.adp.weights import Letter, Weight
from gramc.alphabet import DNA, RNA
from gramc.compiler.parser import Parser
from gramc.compiler.semirings import LOG_SUM
from gramc.family.folding import CAN, G6

a = b = BASE


class Rules(Evaluation):
    h = staticmethod(identity)

    def apply(self, rule, body, leaves):
        return (rule, *(x for leaf in leaves if not isinstance(leaf, str) for x in leaf))


class Oracle:
    """Lists a query's derivations, and for each its labels and the parameters that it uses."""

    def __init__(self, model, query, inputs):
        self.model, self.query, self.inputs = model, query, inputs
        self.derivations = evaluate(model.grammar, Rules(), query)
        self.labels, self.uses, scores = [], [], []
        logs = model.log_weights | inputs
        for rules in self.derivations:
            self.labels.append([None] * len(query))
            self.uses.append(Counter())
            self._walk(iter(rules), 0)
            constant = sum(model._scoring.weights[rule].constant for rule in rules)
            scores.append(constant + sum(n * logs[k][at] for (k, at), n in self.uses[-1].items()))
        self.scores = np.array(scores)
        self.total = np.logaddexp.reduce(self.scores)
        self.shares = (
            np.exp(self.scores - self.total) if self.total > -np.inf else 0 * np.exp(scores)
        )

    def _walk(self, rules, position):
        rule, positions, scoring = next(rules), {}, self.model._scoring
        for place, symbol in enumerate(self.model.grammar.symbols[rule]):
            if isinstance(symbol, Terminal):
                self.labels[-1][position] = scoring.labels[rule][place]
                positions[place], position = position, position + 1
            else:
                position = self._walk(rules, position)
        for table, index in scoring.weights[rule].entries:
            options = [
                self._read(table, x, positions) if isinstance(x, Letter) else [x] for x in index
            ]
            for at in itertools.product(*options):
                self.uses[-1][table.name, at] += 1 / math.prod(map(len, options))
        return position

    def _read(self, table, letter, positions):
        at, alphabet = positions[letter.place] + letter.offset, self.model.alphabet
        if isinstance(table, PositionWeights):
            return [at]
        if not 0 <= at < len(self.query):
            return range(letter.source.size if letter.source else 4)
        if letter.source:
            return [self.inputs[letter.source.name][at]]
        members = dict(alphabet.degenerate).get(self.query[at], self.query[at])
        return [("UGCA" if letter.complemented else "ACGU").index(x) for x in members]


def random_linear(rng, states, degree):
    """Rules emit up to three letters, and silent ones lead onwards."""
    heads = [Nonterminal("N", k) for k in range(states)]
    rules = {head: [] for head in heads}
    for k, head in enumerate(heads):
        for _ in range(degree):
            letters = [a if rng.random() < 0.8 else Terminal("ACN") for _ in range(3)]
            letters = letters[: rng.choice([0, 1, 1, 1, 2, 3])]
            onward = heads if letters else heads[k + 1 :]
            rest = [onward[rng.integers(len(onward))]] if onward and rng.random() < 0.8 else []
            rules[head].append(Call("f", (*letters, *rest)))
    return Grammar(heads[0], rules)


def scored_at_random(rng, grammar, joint, zeros=0.04):
    def table(name, *shape):
        return Weights(name, rng.lognormal(0, 1, shape) * (rng.random(shape) > zeros))

    one, chain, mixed = table("one", 3, 4), table("chain", 4, 2, 4, 4), table("mixed", 3, 4)
    two, stack, tied = table("two", 4, 4), table("stack", 4, 4, 4), table("tied", 2)
    x, w, v = Input("x", 3), PositionWeights("w", 2), PositionWeights("v")
    singles = [
        lambda a: 1,
        lambda a: one[rng.integers(3), a],
        lambda a: one[rng.integers(3), ~a] * w[a, rng.integers(2)],
        lambda a: chain[a - 2, rng.integers(2), a, ~(a + 1)],
        lambda a: mixed[x[a - 1], a] * 0.5,
    ]
    pairs = [lambda a, b: 1, lambda a, b: two[b, a], lambda a, b: stack[a, a + 1, ~b]]
    pairs += [lambda a, b: v[a, b] * two[a, b]] * joint

    def score(*arguments):
        letters = [each for each in arguments if isinstance(each, Letter)]
        weight = math.prod([x for x in arguments if isinstance(x, Weight)], start=Weight())
        for letter in letters:
            weight *= singles[rng.integers(len(singles))](letter)
        if len(letters) > 1:
            weight *= pairs[rng.integers(len(pairs))](letters[0], letters[-1])
        return weight * tied[rng.integers(2)]

    labelled = {
        head: [x._replace(columns=(rng.integers(3),)) for x in bodies]
        for head, bodies in grammar.rules.items()
    }
    model = gramc.compile(Grammar(grammar.axiom, labelled), Algebra(f=score))
    model.randomise(int(rng.integers(100)))
    return model


def random_inputs(rng, model, queries):
    made = {
        "x": [rng.integers(3, size=len(x)) for x in queries],
        "w": [rng.normal(size=(len(x), 2)) for x in queries],
        "v": [rng.normal(size=(len(x), len(x))) for x in queries],
    }
    wanted = model._scoring.tables | model._scoring.inputs
    return {name: values for name, values in made.items() if name in wanted}


def assert_equals_enumeration(rng, model, queries):
    inputs = random_inputs(rng, model, queries)
    oracles = [
        Oracle(model, x, {name: each[k] for name, each in inputs.items()})
        for k, x in enumerate(queries)
    ]
    close = {"atol": 1e-8, "rtol": 1e-10}
    totals = [x.total for x in oracles]
    np.testing.assert_allclose(model.inside(queries, inputs), totals, **close)

    importance = rng.normal(size=len(queries))
    counts = model.expected_counts(queries, inputs, sequence_weights=importance)
    np.testing.assert_allclose(counts.inside, totals, **close)
    tables = {name: np.zeros_like(x) for name, x in model.log_weights.items()}
    bests, posteriors = model.best(queries, inputs), model.posteriors(queries, inputs)
    samples = model.sample(queries, inputs, count=2)
    for k, oracle in enumerate(oracles):
        own = {name: np.zeros_like(x[k]) for name, x in counts.positions.items()}
        by_label = np.zeros_like(posteriors[k])
        for share, uses, labels in zip(oracle.shares, oracle.uses, oracle.labels, strict=True):
            by_label[range(len(labels)), labels] += share
            for (name, at), times in uses.items():
                (own if name in own else tables)[name][at] += importance[k] * share * times
        np.testing.assert_allclose(posteriors[k], by_label, **close)
        for name, expected in own.items():
            np.testing.assert_allclose(counts.positions[name][k], expected, **close)
        np.testing.assert_allclose(bests[k].score, oracle.scores.max(initial=-np.inf), **close)
        assert len(samples[k]) == 2 * (oracle.total > -np.inf)
        for found in [bests[k], *samples[k]] if samples[k] else []:
            number = oracle.derivations.index(tuple(found.rules))
            assert found.labels.tolist() == oracle.labels[number]
            assert oracle.scores[number] > -np.inf
            assert found is not bests[k] or oracle.scores[number] == pytest.approx(found.score)
    for name, expected in tables.items():
        np.testing.assert_allclose(counts.tables[name], expected, **close)
    return sum(x > -np.inf for x in totals)


def queries_for(rng, longest):
    return [random_sequence(rng, n, 0.15) for n in (*range(longest + 1), longest)]


def beyond_odds(model):
    """One weight that float64 cannot hold sends every sequence to log space."""
    model.log_weights["tied"][0] = -800
    return model


@pytest.mark.parametrize("seed", range(40))
def test_charts_equal_enumeration(seed):
    rng, parsed = np.random.default_rng(seed), 0
    while parsed < 3:
        if useful_rules(grammar := random_grammar(rng)):
            model = scored_at_random(rng, grammar, joint=True)
            model._parsers[False] = Parser(model._parsers[False].lookups, charts=True)
            model = beyond_odds(model) if seed % 4 == 0 else model
            parsed += assert_equals_enumeration(rng, model, queries_for(rng, 3))


@pytest.mark.parametrize("seed", range(4))
def test_sparse_linear_grammars_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    while len(useful_rules(grammar := random_linear(rng, 4, 3))) < 10 or not span_order(grammar):
        pass
    model = scored_at_random(rng, grammar, joint=False, zeros=0.01)
    assert model.is_linear
    model = beyond_odds(model) if seed == 0 else model
    assert assert_equals_enumeration(rng, model, queries_for(rng, 5)) > 1


def dense_hmm(rng, states, square=False):
    """Unless `square`, it has a silent rule, parallel edges and a state outside its matrix too."""
    start, odd = nonterminals("start", "odd")
    heads = [Nonterminal("S", k) for k in range(states)]
    steps = [f.step[k](a, head) for k, head in enumerate(heads)]
    rules = {head: [*steps, f.end()] for head in heads}
    rules[start] = steps
    if not square:
        rules[heads[0]] += [steps[1], f.step[0](a, odd)]
        rules[odd] = [heads[1], f.step[1](a, odd)]
    emit = Distribution("emit", rng.random((states, 4)))
    scores = Algebra(positional=True, step=lambda k, a, rest: emit[k, a] * rest, end=lambda: 1)
    model = gramc.compile(Grammar(start, rules), scores)
    model.randomise(1, spread=2)
    return model


def test_dense_grammars_equal_enumeration(instructions, monkeypatch):
    monkeypatch.setenv("GRAMC_ISA", instructions)
    rng = np.random.default_rng(0)
    square = instructions in ("portable", "zen5")
    model = dense_hmm(rng, 9, square)
    constants = model._parsers[False].plan.shape["constants"]
    assert (constants["OUTPUTS"], constants["SQUARE"]) == (9, square)
    assert assert_equals_enumeration(rng, model, queries_for(rng, 3)) == 4
    assert LOG_SUM not in model._parsers[False].drivers


def in_charts(model):
    other = model.with_log_weights({})
    other._parsers = {False: Parser(model._parsers[False].lookups, charts=True)}
    return other


def assert_agree(model, other, queries, inputs=None, shift=0.0):
    one, two = (x.expected_counts(queries, inputs) for x in (model, other))
    np.testing.assert_allclose(one.inside + shift, two.inside, rtol=1e-10)
    for name in one.tables:
        np.testing.assert_allclose(one.tables[name], two.tables[name], atol=1e-8, rtol=1e-7)
    one, two = (np.vstack(x.posteriors(queries, inputs)) for x in (model, other))
    np.testing.assert_allclose(one, two, atol=1e-8)
    one, two = ([y.score for y in x.best(queries, inputs)] for x in (model, other))
    np.testing.assert_allclose(np.add(one, shift), two, rtol=1e-10)


@pytest.mark.parametrize("kind", ["dense", "too large to unroll"])
def test_the_two_layouts_agree(kind):
    rng = np.random.default_rng(0)
    if kind == "dense":
        model = dense_hmm(rng, 35)
    else:
        model = scored_at_random(rng, random_linear(rng, 80, 5), joint=False, zeros=0)
        assert not model._parsers[False].plan.shape["unrolled"]
    queries = [random_sequence(rng, n, 0.05) for n in (16, 41)]
    assert_agree(model, in_charts(model), queries, random_inputs(rng, model, queries))


def folder():
    model = gramc.compile(G6, labels=CAN)
    model.randomise(0, spread=1)
    return model


def test_long_charts_agree_with_log_space(instructions, monkeypatch):
    """Each letter costs 60 bits here, so odds hold only by rescaling again and again."""
    monkeypatch.setenv("GRAMC_ISA", instructions)
    rng, model = np.random.default_rng(0), folder()
    queries = [random_sequence(rng, n, 0.05) for n in (7, 8, 15, 16, 17, 33, 70)]
    lengths = np.array(list(map(len, queries)))
    for each in -40, -800:
        logs = {name: model.log_weights[name] + n * each for name, n in [("base", 1), ("close", 2)]}
        assert_agree(model, model.with_log_weights(logs), queries, shift=each * lengths)
        assert (LOG_SUM in model._parsers[False].drivers) == (each == -800)
        if instructions != "portable":  # Compiling takes longer than all the rest.
            break


@pytest.mark.parametrize("seed", range(8))
def test_blocks_of_lengths_agree_with_the_reference(seed):
    """Splits are summed in blocks only from 23 letters on, which enumeration cannot reach."""
    rng = np.random.default_rng(seed)
    S, T = nonterminals("S", "T")
    ends = [[f.nil()], [f.one(a)]]  # Either side of a split may be empty, or not.
    rules = {
        S: [f.wrap(a, f.split(S, T)), f.wrap(a, f.split(T, S)), *ends[seed % 2]],
        T: [f.pair(a, f.split(T, T), b), f.last(S, a), *ends[seed // 2 % 2]],
    }
    model = gramc.compile(Grammar(S, rules))
    model.randomise(seed, spread=1)
    queries = [random_sequence(rng, n) for n in rng.integers(26, 50, 3)]
    calls = [rule.body.function for rule in model.grammar.numbered]
    bits = {name: logs / math.log(2) for name, logs in model.log_weights.items()}
    weighted = WeightedGrammar(model.grammar, bits["rules"], [bits.get(x) for x in calls])
    for found, h in (model.inside, log_total), (lambda x: [model.best(x)[0].score], maximum):
        expected = evaluate(model.grammar, weighted.algebra(h), queries[0][:26])
        assert found(queries[0][:26]) == pytest.approx(np.multiply(expected, math.log(2)))
    assert_gradient_equals_finite_differences(rng, model, queries)
    assert LOG_SUM not in model._parsers[False].drivers


def test_segments_and_rescaling_agree_with_log_space():
    rng = np.random.default_rng(0)
    model = dense_hmm(rng, 9)
    queries = [random_sequence(rng, n, 0.01) for n in (70_000, 8, 66_048)]
    far = model.with_log_weights({"emit": model.log_weights["emit"] - 800})
    assert_agree(model, far, queries, shift=-800 * np.array(list(map(len, queries))))
    for found in [model.best(queries[0])[0], *model.sample(queries[0], count=2)[0]]:
        emitting = [x for x in found.rules if model.grammar.symbols[x][:1] == (a,)]
        steps = [model.grammar.numbered[x].body.columns[0] for x in emitting]
        assert found.labels.tolist() == steps
        heads = [model.grammar.numbered[x].head for x in found.rules[1:]]
        assert heads == [model.grammar.symbols[x][-1] for x in found.rules[:-1]]


@pytest.mark.parametrize("query", ["A" * 900 + "C" * 1000, "C" * 1000 + "A" * 900, "A" * 900 + "G"])
def test_a_path_that_falls_beyond_the_range_of_odds_is_not_lost(query):
    start, one, two = nonterminals("start", "one", "two")
    rules = {start: [one, two], one: [f.go[0](a, one), f.end()], two: [f.go[1](a, two), f.end()]}
    dice = np.array([[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0]])
    emit = Weights("emit", dice)
    scores = Algebra(positional=True, go=lambda k, a, rest: emit[k, a] * rest, end=lambda: 1)
    model = gramc.compile(Grammar(start, rules), scores, DNA, rule_probabilities=False)
    codes = DNA.encode([query]).codes
    each = model.log_weights["emit"][:, codes].sum(axis=1)
    counts = model.expected_counts(["AC", query, "G"], sequence_weights=[0, 1, 0])
    assert counts.inside[1] == pytest.approx(np.logaddexp(*each))
    shares = np.exp(each - np.logaddexp(*each))
    expected = np.outer(shares, np.bincount(codes, minlength=4))
    np.testing.assert_allclose(counts.tables["emit"], expected, atol=1e-6)


@pytest.mark.parametrize("linear", [False, True])
def test_samples_follow_the_weights(linear):
    model = dense_hmm(np.random.default_rng(0), 9) if linear else folder()
    query = "GC" if linear else "GCAUGC"
    oracle, draws = Oracle(model, query, {}), 20_000
    seen = Counter(tuple(x.rules) for x in model.sample(query, count=draws, seed=3)[0])
    found = np.array([seen[x] for x in oracle.derivations])
    assert found.sum() == draws
    assert (np.abs(found - draws * oracle.shares) < 4 * np.sqrt(draws * oracle.shares) + 2).all()


def test_labels_admit_only_their_parses():
    model, query = folder(), "GGACUCC"
    oracle = Oracle(model, query, {})
    texts = np.array(["".join(model.label_names[k] for k in x) for x in oracle.labels])
    for given in "((...))", "(?????)", "??.????", ")......":
        fits = [all(x in (y, "?") for x, y in zip(given, text, strict=True)) for text in texts]
        expected = np.logaddexp.reduce(oracle.scores[fits])
        assert model.inside(query, labels=given)[0] == pytest.approx(expected)
    assert model.best(query, labels="((...))")[0].text == "((...))"


def assert_gradient_equals_finite_differences(rng, model, queries):
    counts = model.expected_counts(queries)
    for name, logs in model.log_weights.items():
        step = 1e-5 * rng.normal(size=logs.shape)
        up, down = (model.with_log_weights({name: logs + x}) for x in (step, -step))
        slope = (up.inside(queries) - down.inside(queries)).sum() / 2
        assert slope == pytest.approx((counts.tables[name] * step).sum(), rel=1e-6, abs=1e-12)


def test_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    for model in folder(), dense_hmm(rng, 9):
        queries = [random_sequence(rng, n, 0.1) for n in (30, 45)]
        assert_gradient_equals_finite_differences(rng, model, queries)


@pytest.mark.parametrize("linear", [False, True])
def test_em_never_lowers_the_likelihood(linear):
    rng = np.random.default_rng(0)
    model = dense_hmm(rng, 9) if linear else folder()
    queries = [random_sequence(rng, n, 0.1) for n in rng.integers(1, 40, 12)]
    history = model.fit(queries, sequence_weights=rng.random(12), iterations=40, tolerance=0)
    assert (np.diff(history) > -1e-9).all()
    assert history[-1] > history[0] + 10


def test_results_do_not_depend_on_threads():
    rng, model = np.random.default_rng(0), folder()
    queries = [random_sequence(rng, 180) for _ in range(300)]
    assert len(model._prepared(queries, None, None)[1]) > 2
    one, many = (model.expected_counts(queries, cpu=cpu) for cpu in (1, 3))
    assert (one.inside == many.inside).all()
    assert (one.tables["close"] == many.tables["close"]).all()
    assert one.tables["base"].sum() + 2 * one.tables["close"].sum() == pytest.approx(300 * 180)
    assert model.inside(RNA.encode(queries[-1:]))[0] == one.inside[-1]
