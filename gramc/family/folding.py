"""Grammars that fold any RNA, with no family: G1, G5 and G6 of Dowell and Eddy."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gramc.adp import BASE, Algebra, Grammar, Terminal, WeightedGrammar, f, nonterminals
from gramc.errors import option

S, T, L, F = nonterminals("S", "T", "L", "F")
a = b = BASE

# fmt: off
# T is a non-empty S. With `S S` itself, a cycle would consume nothing.
G1 = Grammar(axiom=S, rules={
    S: (f.nil(), T),
    T: (f.openl(a, S), f.openr(S, a), f.close(a, S, b), f.split(T, T)),
})

G5 = Grammar(axiom=S, rules={
    S: (f.nil(), f.openl(a, S), f.pair(a, S, b, S)),
})

G6 = Grammar(axiom=S, rules={
    S: (f.split(L, S), L),
    L: (f.close(a, F, b), f.base(a)),
    F: (f.close(a, F, b), f.split(L, S)),
})
# fmt: on

GRAMMARS = {"g1": G1, "g5": G5, "g6": G6}

CAN = Algebra(
    nil=lambda: "",
    base=lambda a: ".",
    openl=lambda a, s: "." + s,
    openr=lambda s, a: s + ".",
    close=lambda a, s, b: "(" + s + ")",
    pair=lambda a, s, b, t: "(" + s + ")" + t,
    split=lambda s, t: s + t,
)

PARAMETERS = Path(__file__).with_name("folding.json")


def weigh(grammar: Grammar, probabilities: Mapping[str, ArrayLike]) -> WeightedGrammar:
    """Score by the probabilities of the `rules`, of a `single` residue and of a `pair`."""
    tables = {
        1: np.log2(np.multiply(probabilities["single"], 4)),
        2: np.log2(np.multiply(probabilities["pair"], 16)).reshape(4, 4),
    }
    emissions = [tables.get(sum(isinstance(x, Terminal) for x in each)) for each in grammar.symbols]
    return WeightedGrammar(grammar, np.log2(probabilities["rules"]), emissions)


def folding_grammar(name: str) -> WeightedGrammar:
    """Return a grammar with the parameters that benchmarks/train_folding.py estimates."""
    return weigh(option("grammar", name, GRAMMARS), json.loads(PARAMETERS.read_text())[name])
