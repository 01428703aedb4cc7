from collections import Counter
from contextlib import suppress
from itertools import product

import pytest

from gramc.adp import BASE, COUNT, Algebra, Call, Grammar, Terminal, evaluate, f, nonterminals
from gramc.adp.adp2cfg import adp2cfg
from gramc.adp.notation import cfg_text
from gramc.errors import GrammarError
from gramc.family.canonical import CAN_ALIGN, CAN_STRUCT, CAN_TRACE
from gramc.family.generate import specialise
from gramc.family.prototypes import G5A, G5M

S, T = nonterminals("S", "T")
LIST = Grammar(S, {S: (f.nil(), f.open(BASE, S))})


def text(grammar, algebra, *alphabet):
    return cfg_text(adp2cfg(grammar, algebra, *alphabet)).replace('"', "")


def listing(open_):
    return Algebra(nil=lambda: "", open=open_)


def test_g5m_becomes_the_papers_string_grammar():
    assert text(G5M, CAN_ALIGN) == (
        "A -> I A | M\nM -> ε | M A | D M | P A K A | L A r M | l M R A | b M g M\n"
    )


@pytest.mark.parametrize("prototype", [G5M, G5A])
def test_each_structure_has_as_many_derivations_as_candidates(prototype):
    grammar = specialise(prototype, "*<*>")
    candidates = Counter(evaluate(grammar, CAN_STRUCT, "GAC"))
    strings = adp2cfg(grammar, CAN_STRUCT)
    for structure in map("".join, product("(.)", repeat=3)):
        assert sum(evaluate(strings, COUNT, structure)) == candidates[structure]


def test_arguments_may_be_reordered_and_calls_nested():
    grammar = Grammar(S, {S: (f.swap(f.wrap(S), BASE, T), T), T: (f.nil(),)})
    algebra = Algebra(swap=lambda s, a, t: t + "xy" + s, wrap=lambda s: "[" + s + "]", nil=str)
    assert text(grammar, algebra) == "S -> T x y [ S ] | T\nT -> ε\n"


def test_positional_algebras_see_each_rules_columns():
    grammar = Grammar(S, {S: (Call("at", (), (1,)), Call("at", (), (2,)))})
    assert text(grammar, Algebra(positional=True, at=str)) == "S -> 1 | 2\n"


@pytest.mark.parametrize(
    ("open_", "alphabet", "expected"),
    [
        (lambda a, s: s + a, "AC", "S A | S C"),
        (lambda a, s: a.lower() + a + s, "AC", "a A S | c C S"),
        (lambda a, s: ("R" if a in "AG" else "Y") + s, "ACGU", "R S | Y S"),
        (lambda a, s: "." + s, "ACGU", ". S"),
    ],
)
def test_algebras_may_use_letters(open_, alphabet, expected):
    assert text(LIST, listing(open_), alphabet) == f"S -> ε | {expected}\n"


def test_a_bare_terminal_is_its_own_value():
    assert text(Grammar(S, {S: (Terminal("xy"),)}), Algebra()) == "S -> x | y\n"


@pytest.mark.parametrize(("second", "expected"), [("C", ". S"), ("AC", ". S | . S")])
def test_rules_merge_only_if_their_letters_exclude_each_other(second, expected):
    grammar = Grammar(S, {S: (f.nil(), f.open(Terminal("A"), S), f.open(Terminal(second), S))})
    assert text(grammar, listing(lambda a, s: "." + s)) == f"S -> ε | {expected}\n"


def peeks_quietly(a, s):
    with suppress(TypeError):
        if len(s) == 7:
            return s
    return "." + s


@pytest.mark.parametrize(
    ("open_", "cause"),
    [
        (lambda a, s: ".", "drops the value of S"),
        (lambda a, s: s + s, "repeats the value of S"),
        (lambda a, s: s[::-1], "inspects"),
        (lambda a, s: s.upper(), "inspects"),
        (lambda a, s: "." + s if s else "x", "inspects"),
        (lambda a, s: s if s == "..." else "." + s, "inspects"),
        (lambda a, s: s if isinstance(s, str) else "." + s, "inspects"),
        (lambda a, s: f".{s}".replace("...", "3"), r"other means than \+"),
        (peeks_quietly, "inspects"),
        (lambda a, s: s + 1, "type int"),
        (lambda a, s: [s], "type list"),
    ],
)
def test_other_algebras_are_refused_with_the_rule(open_, cause):
    with pytest.raises(GrammarError, match=rf"S -> open\(a, S\): .*not plain concat.*{cause}"):
        adp2cfg(LIST, listing(open_))


def test_the_trace_algebra_is_refused():
    with pytest.raises(GrammarError, match=r"A -> ins\(a, A\): .*not plain concatenation"):
        adp2cfg(G5M, CAN_TRACE)


def test_a_missing_function_is_named():
    with pytest.raises(GrammarError, match=r"S -> open\(a, S\): .*no function 'open'"):
        adp2cfg(LIST, Algebra(nil=str))
