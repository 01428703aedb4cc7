"""Seeded random grammars, structures, parameters and sequences."""

import numpy as np

from gramc import GrammarError
from gramc.adp import BASE, Call, Grammar, Nonterminal, Terminal, WeightedGrammar
from gramc.adp.analysis import span_order

# N is a nonterminal, a any letter, and x a letter from a set.
BODIES = [
    *["", "", "N", "a", "aN", "aN", "Na", "aNa", "aNa", "NN", "NN", "aa", "xN", "Nx", "xNa"],
    *["aNaN", "NaNa", "aNN", "NaN", "NNa", "aaN", "Naa", "NNN", "aNNa", "NaaN"],
]


def random_grammar(rng, restricted=True):
    """Return a small grammar with no empty cycle. Half are layered, like family models."""
    while True:
        heads = [Nonterminal("N", k) for k in range(rng.integers(1, 6))]
        layered = rng.random() < 0.5
        rules = {
            head: [
                Call("f", random_body(rng, heads, k if layered else None, restricted))
                for _ in range(rng.integers(1, 5))
            ]
            for k, head in enumerate(heads)
        }
        grammar = Grammar(heads[0], rules)
        try:
            if span_order(grammar) or rng.random() < 0.05:
                return grammar
        except GrammarError:
            continue


def random_body(rng, heads, layer, restricted):
    pattern = rng.choice(BODIES)
    if layer is not None:
        heads = heads[layer + (pattern not in ("aN", "Na")) :]
    letter = Terminal(str(rng.choice(["A", "CG", "ACGN"]))) if restricted else BASE
    return tuple(
        heads[rng.integers(len(heads))] if mark == "N" else letter if mark == "x" else BASE
        for mark in pattern
        if heads or mark != "N"
    )


def random_weights(rng, grammar, zeros=0.05):
    """Give the rules random scores. Some are impossible, some unscored, and some share tables."""

    def bits(shape, mean):
        return np.where(rng.random(shape) < zeros, -np.inf, rng.normal(mean, 1.5, shape))

    shared = {axes: bits((4,) * axes, 0) for axes in (1, 2)}
    emissions = []
    for symbols in grammar.symbols:
        axes = sum(isinstance(symbol, Terminal) for symbol in symbols)
        choices = [None, shared[axes], bits((4,) * axes, 0)] if axes in shared else [None] * 3
        emissions.append(choices[rng.choice(3, p=[0.25, 0.25, 0.5])])
    return WeightedGrammar(grammar, bits(len(emissions), -2.5), emissions)


def random_consensus(rng, columns):
    text, depth = "", 0
    for left in range(columns, 0, -1):
        marks = ">" if depth == left else "*" + "<<" * (depth + 1 < left) + ">>" * (depth > 0)
        text += marks[rng.integers(len(marks))]
        depth += {"<": 1, ">": -1, "*": 0}[text[-1]]
    return text


def random_sequence(rng, length, degenerate=0.0):
    letters = np.where(
        rng.random(length) < degenerate,
        rng.choice(list("RYMKSWHBVDN"), length),
        rng.choice(list("ACGU"), length),
    )
    return "".join(letters)


def damaged(rng, sequence, rate=0.1):
    """Substitute, delete and insert at random, and cut out one stretch."""
    edited = "".join(
        random_sequence(rng, rng.choice([0, 1, 1, 3])) if rng.random() < rate else letter
        for letter in sequence
    )
    start = rng.integers(len(edited) + 1)
    return edited[:start] + edited[start + rng.integers(len(edited) // 8 + 1) :]


def with_degenerate_codes(rng, sequence, rate=0.08):
    return "".join(random_sequence(rng, 1, 1) if rng.random() < rate else x for x in sequence)


def assert_derives(grammar, rules, query):
    pending, letters = [grammar.axiom], list(reversed(query))
    for rule in rules:
        assert pending.pop() == grammar.numbered[rule].head
        pending += reversed(grammar.symbols[rule])
        while pending and pending[-1] not in grammar.rules:
            assert pending.pop().accepts(letters.pop())
    assert not pending
    assert not letters
