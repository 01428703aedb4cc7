import random
from collections import Counter
from itertools import islice, product

import pytest
from generators import assert_derives

from gramc.adp import (
    BASE,
    COUNT,
    Algebra,
    Call,
    Grammar,
    Nonterminal,
    Terminal,
    evaluate,
    f,
    nonterminals,
    replay,
)
from gramc.adp.analysis import span_order
from gramc.adp.notation import cfg_text
from gramc.ambiguity import check_cfg, check_semantics
from gramc.ambiguity.cfg import Cfg
from gramc.ambiguity.determinism import is_lr1
from gramc.ambiguity.earley import parses
from gramc.ambiguity.facts import Facts
from gramc.errors import GrammarError
from gramc.family.canonical import CAN_ALIGN, CAN_STRUCT
from gramc.family.folding import CAN as DOT_BRACKET
from gramc.family.folding import G5, G6
from gramc.family.prototypes import G5A, G5M

S, L, F = nonterminals("S", "L", "F")
a = b = BASE
# As the paper prints it, with a cycle that consumes nothing.
G1 = Grammar(S, {S: (f.nil(), f.openl(a, S), f.openr(S, a), f.close(a, S, b), f.split(S, S))})
SMALL_EFFORT = 5_000


def cfg(**rules):
    """Capitals are nonterminals, `?` is any letter, and `|` separates alternatives."""

    def symbol(x):
        return Nonterminal(x) if x.isupper() else BASE if x == "?" else Terminal(x)

    return Grammar(
        Nonterminal(next(iter(rules))),
        {
            Nonterminal(head): [Call("join", tuple(map(symbol, x))) for x in bodies.split("|")]
            for head, bodies in rules.items()
        },
    )


def assert_genuine(grammar, witness, algebra=None):
    first, second = witness.parses
    assert first.rules != second.rules
    assert first.text != second.text
    for parse in first, second:
        assert_derives(grammar, parse.rules, witness.query)
        if algebra is not None:
            assert replay(grammar, algebra, witness.query, parse.rules) == witness.meaning


def ambiguous_by_brute_force(grammar, longest):
    """Count every short string's derivations, up to two, until nothing changes."""
    counts = {head: {} for head in grammar.rules}
    while True:
        updated = {head: {} for head in grammar.rules}
        for (head, _), symbols in zip(grammar.numbered, grammar.symbols, strict=True):
            strings = [("", 1)]
            for x in symbols:
                ends = dict.fromkeys(x.letters or "abc", 1) if type(x) is Terminal else counts[x]
                strings = [
                    (start + end, m * n)
                    for start, m in strings
                    for end, n in ends.items()
                    if len(start) + len(end) <= longest
                ]
            for string, ways in strings:
                updated[head][string] = min(2, updated[head].get(string, 0) + ways)
        if 2 in updated[grammar.axiom].values():
            return True
        if updated == counts:
            return False
        counts = updated


def random_grammar(rng):
    names = "STU"[: rng.randint(1, 3)]
    symbols = names * 2 + "aaabbb" + rng.choice(["", "", "cc", "?"])

    def body():
        return "".join(rng.choices(symbols, k=rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])))

    return cfg(**{x: "|".join(body() for _ in range(rng.randint(1, 3))) for x in names})


def random_indexed_grammar(rng):
    """Each nonterminal has a fixed number of a and b, and any number of c around them."""
    widths = {"S": 3, "T": 2, "U": 2, "V": 1, "W": 1, "X": 0, "a": 1, "b": 1, "c": 0}

    def body(head):
        if rng.random() < 0.15:
            return rng.choice([head + "c", "c" + head])
        below = list(widths)[list(widths).index(head) + 1 :]
        while True:
            symbols = rng.choices(below, k=rng.randint(0, 3))
            if sum(widths[x] for x in symbols) == widths[head]:
                return "".join(symbols)

    return cfg(**{x: "|".join({body(x): 0 for _ in range(2)}) for x in "STUVWX"})


@pytest.mark.parametrize(
    ("grammar", "algebra"),
    [(G5, DOT_BRACKET), (G6, DOT_BRACKET), (G5M, CAN_ALIGN), (G5A, CAN_ALIGN)],
)
def test_the_papers_unambiguous_grammars_are_proved(grammar, algebra):
    report = check_semantics(grammar, algebra)
    assert (report.verdict, report.witness) == ("unambiguous", None)
    assert report.text() == f"unambiguous\n  {report.method}\n"


@pytest.mark.parametrize(("grammar", "algebra"), [(G1, DOT_BRACKET), (G5M, CAN_STRUCT)])
def test_the_papers_ambiguous_grammars_are_refuted(grammar, algebra):
    report = check_semantics(grammar, algebra)
    assert report.verdict == "ambiguous"
    assert_genuine(grammar, report.witness, algebra)


@pytest.mark.parametrize(
    ("grammar", "verdict"),
    [
        (cfg(S="aSa|bSb|a|b|"), "unambiguous"),  # palindromes are not deterministic
        (cfg(S="S"), "unambiguous"),  # the empty language
        (cfg(S="a", T="b|b"), "unambiguous"),  # the duplicate is never used
        (cfg(E="E+T|T", T="T*F|F", F="(E)|x"), "unambiguous"),
        (cfg(S="Aa|Bb", A="xA|AyAz|", B="xB|ByBz|"), "ambiguous"),
        (cfg(S="Aa|Bb", A="(A)A|", B="(B)B|"), "unambiguous"),  # only from the right
        (cfg(S="S|a"), "ambiguous"),
        (cfg(S="a|?"), "ambiguous"),
        (cfg(S="iS|iSeS|x"), "ambiguous"),
        (cfg(S="AB", A="a|ab", B="c|bc"), "ambiguous"),
        (cfg(S="A|B", A="aaaaaaaA|aaaaaaa", B="aaaaaB|aaaaa"), "ambiguous"),  # from length 35
        (cfg(S="AC|DB", A="aAb|ab", C="cC|c", D="aD|a", B="bBc|bc"), "ambiguous"),
    ],
)
def test_known_grammars(grammar, verdict):
    report = check_cfg(grammar)
    assert report.verdict == verdict
    if verdict == "ambiguous":
        assert_genuine(grammar, report.witness)


def test_agreeing_counts_are_only_evidence():
    report = check_cfg(cfg(S="A|B", A="aAb|ab", B="aBbb|abb"), effort=SMALL_EFFORT)
    assert report.verdict == "unknown"
    assert "evidence and no proof" in report.text()


@pytest.mark.parametrize("leaf", [Terminal("a"), f.nil()])
def test_an_ambiguity_too_long_to_write_down_stays_unknown(leaf):
    heads = [S.at(k) for k in range(60)]
    rules = {x: [f.join(y, y)] for x, y in zip(heads[1:], heads, strict=False)}
    grammar = Grammar(S, {S: [heads[-1]] * 2, heads[0]: [leaf], **rules})
    assert check_cfg(grammar, effort=SMALL_EFFORT).verdict == "unknown"


@pytest.mark.parametrize(
    ("generate", "grammars", "longest"),
    [(random_grammar, 2500, 6), (random_indexed_grammar, 800, 6)],
)
def test_verdicts_agree_with_brute_force(generate, grammars, longest):
    rng, verdicts = random.Random(1), Counter()
    for _ in range(grammars):
        grammar = generate(rng)
        report = check_cfg(grammar, effort=SMALL_EFFORT)
        verdicts[report.verdict] += 1
        if report.verdict == "ambiguous":
            assert_genuine(grammar, report.witness)
            # The refutation came first, and would hide a false proof by determinism.
            for backwards in False, True:
                assert not is_lr1(Facts(Cfg(grammar)), 10_000, backwards=backwards)
        elif report.verdict == "unambiguous":
            assert not ambiguous_by_brute_force(grammar, longest), cfg_text(grammar)
    assert min(verdicts["ambiguous"], verdicts["unambiguous"]) > grammars / 10
    assert verdicts["unknown"] < grammars / 20


def acyclic_grammars(rng, number):
    while number:
        grammar = random_grammar(rng)
        try:
            span_order(grammar)
        except GrammarError:
            continue
        number -= 1
        yield grammar


QUERIES = ["".join(letters) for n in range(4) for letters in product("ab", repeat=n)]


def test_the_parser_finds_each_derivation_once():
    for grammar in acyclic_grammars(random.Random(2), 200):
        for query in QUERIES:
            if set(query) <= set(Cfg(grammar).alphabet):
                found = list(islice(parses(Cfg(grammar), query), 200))
                expected = min(200, sum(evaluate(grammar, COUNT, query)))
                assert len(found) == len(set(map(tuple, found))) == expected


def with_random_algebra(grammar, rng):
    """Give each rule a function that shuffles its values among constants and some letters."""
    rules, functions = {head: [] for head in grammar.rules}, {}
    for number, (head, body) in enumerate(grammar.numbered):
        parts = [
            k for k, x in enumerate(body.arguments) if type(x) is Nonterminal or rng.random() < 0.2
        ]
        parts += rng.choices("xa", k=rng.randint(0, 1))
        rng.shuffle(parts)

        def function(*values, parts=parts):
            text = ""
            for part in parts:
                text += part if isinstance(part, str) else values[part]
            return text

        functions[f"f{number}"] = function
        rules[head].append(Call(f"f{number}", body.arguments))
    return Grammar(grammar.axiom, rules), Algebra(**functions)


def test_semantic_verdicts_agree_with_brute_force():
    rng, verdicts = random.Random(3), Counter()
    for plain in acyclic_grammars(rng, 500):
        grammar, algebra = with_random_algebra(plain, rng)
        report = check_semantics(grammar, algebra, "ab", effort=SMALL_EFFORT)
        verdicts[report.verdict] += 1
        if report.verdict == "ambiguous":
            assert_genuine(grammar, report.witness, algebra)
        elif report.verdict == "unambiguous":
            for query in QUERIES:
                meanings = evaluate(grammar, algebra, query)
                assert len(meanings) == len(set(meanings)), cfg_text(grammar)
    assert min(verdicts["ambiguous"], verdicts["unambiguous"]) > 20


def test_one_meaning_for_different_queries_is_no_ambiguity():
    grammar = Grammar(S, {S: (f.one(a), f.two(a, b))})
    algebra = Algebra(one=lambda a: ".", two=lambda a, b: ".")
    assert check_semantics(grammar, algebra).verdict == "unambiguous"


def test_the_witness_query_suits_both_parses():
    grammar = Grammar(S, {S: (f.kind(a), f.base(Terminal("GU")))})
    algebra = Algebra(kind=lambda a: "R" if a in "AG" else "Y", base=lambda a: "R")
    assert check_semantics(grammar, algebra).text() == (
        "ambiguous\n  query:   G\n  meaning: R\n  parse 1: S#0:kind(G)\n  parse 2: S#1:base(G)\n"
    )
