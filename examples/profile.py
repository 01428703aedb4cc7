"""A profile and a profile HMM of a family: python -m examples.profile RF00005.sto"""

import sys
from pathlib import Path

import numpy as np

import gramc
from examples import data
from gramc.adp import BASE, Algebra, Distribution, Grammar, Nonterminal, Term, f, nonterminals
from gramc.alphabet import Integers

a = BASE
MATCH, INSERT, DELETE = range(3)


def single_die() -> gramc.GrammarModel:
    (rest,) = nonterminals("rest")
    return gramc.compile(Grammar(rest, {rest: [f.letter(a, rest), f.end()]}))


def profile(columns: int) -> gramc.GrammarModel:
    """A die for each column, without gaps. It may stop early, and has a flank on each side."""
    at, after = Nonterminal("column").at, Nonterminal("after")
    rules: dict[Nonterminal, list[Term]] = {
        at(k): [f.match[k](a, at(k + 1)), after] for k in range(columns)
    }
    rules[at(0)].append(f.flank(a, at(0)))
    rules |= {at(columns): [after], after: [f.flank(a, after), f.end()]}
    return gramc.compile(Grammar(at(0), rules))


def profile_rules(columns: int, copy: int = 0, experts: int = 1) -> dict[Nonterminal, list[Term]]:
    """Krogh's profile HMM, whose axiom is its first head. Mixtures use `copy` and `experts`."""
    names = "M", "I", "D", "match", "insert"
    *states, match, insert = (Nonterminal(f"{name}{copy}").at for name in names)
    rules: dict[Nonterminal, list[Term]] = {}
    for k in range(columns + 1):
        onward = [match(k), insert(k), states[DELETE](k + 1)][: 3 if k < columns else 2]
        for s, state in enumerate(states):
            rules[state(k)] = [f.move[copy, k, s, t](x) for t, x in enumerate(onward)]
        rules[insert(k)] = [f.insert(a, states[INSERT](k))]
        rules[match(k)] = [f.match[copy, k, j](a, states[MATCH](k + 1)) for j in range(experts)]
    return rules | {match(columns): [f.end()]}


def scores(columns: int, copies: int = 1) -> Algebra:
    move = Distribution("move", np.tile([8, 1, 1], (copies, columns + 1, 3, 1)))
    match = Distribution("match", np.ones((copies, columns, 4)))
    insert = Distribution("insert", np.ones(4))
    return Algebra(
        positional=True,
        end=lambda: 1,
        move=lambda c, k, s, t, rest: move[c, k, s, t] * rest,
        match=lambda c, k, j, a, rest: match[c, k, a] * rest,
        insert=lambda a, rest: insert[a] * rest,
    )


COLUMNS = Algebra(
    positional=True,
    end=lambda: "",
    move=lambda c, k, s, t, rest: rest,
    match=lambda c, k, j, a, rest: f"{k}" + rest,
    insert=lambda a, rest: "-1" + rest,
)


def compiled(grammar: Grammar, scores: Algebra) -> gramc.GrammarModel:
    return gramc.compile(grammar, scores, labels=COLUMNS, rule_probabilities=False)


def profile_hmm(columns: int) -> gramc.GrammarModel:
    rules = profile_rules(columns)
    return compiled(Grammar(next(iter(rules)), rules), scores(columns))


def aligned(model: gramc.GrammarModel, members: list[data.Member]) -> list[Integers]:
    """Return the members' alignment as labels."""
    number = {int(name): k for k, name in enumerate(model.label_names)}
    return [np.array([number[column] for column in x.columns]) for x in members]


def evaluate(family: data.Family) -> dict[str, dict[str, float]]:
    columns = len(family.structure)
    training, held_out = data.texts(family.training), data.texts(family.held_out)
    models = {"die": single_die(), "profile": profile(columns), "HMM": profile_hmm(columns)}
    labels = aligned(models["HMM"], family.training)
    models["HMM"].fit(training, labels=labels, iterations=1, pseudocount=1)
    for model in models.values():
        model.fit(training, iterations=30, pseudocount=1)
    return {
        name: {"bits a base": data.bits_per_letter(model.inside(held_out), held_out)}
        for name, model in models.items()
    }


if __name__ == "__main__":
    data.report(evaluate(data.family(Path(sys.argv[1]))))
