"""Mixtures of profile HMMs, and of emission experts: python -m examples.mixture RF00005.sto"""

import math
import re
import sys
from pathlib import Path

import numpy as np

import gramc
from examples import data, profile
from gramc.adp import Algebra, Distribution, Grammar, Input, Nonterminal, Term, f
from gramc.alphabet import Integers

CONTEXTS = 65  # the anticodons, and one for those that are unclear


def mixture(columns: int, copies: int) -> gramc.GrammarModel:
    """One model is chosen for the whole sequence."""
    start, parts = Nonterminal("start"), [profile.profile_rules(columns, c) for c in range(copies)]
    rules: dict[Nonterminal, list[Term]] = {
        start: [f.choose[c](next(iter(part))) for c, part in enumerate(parts)]
    }
    rules |= {head: bodies for part in parts for head, bodies in part.items()}
    share = Distribution("share", np.ones(copies))
    scores = profile.scores(columns, copies).replace(choose=lambda c, rest: share[c] * rest)
    labels = profile.COLUMNS.replace(choose=lambda c, rest: rest)
    return gramc.compile(Grammar(start, rules), scores, labels=labels, rule_probabilities=False)


def gated(columns: int, experts: int) -> gramc.GrammarModel:
    """Each column mixes its experts, in proportions that an input gives."""
    context = Input("context", CONTEXTS)
    gate = Distribution("gate", np.ones((CONTEXTS, experts)))
    expert = Distribution("match", np.ones((experts, columns, 4)))
    scores: Algebra = profile.scores(columns).replace(
        match=lambda c, k, j, a, rest: gate[context[a], j] * expert[j, k, a] * rest
    )
    rules = profile.profile_rules(columns, experts=experts)
    return profile.compiled(Grammar(next(iter(rules)), rules), scores)


def anticodons(structure: str, members: list[data.Member]) -> dict[str, list[Integers]]:
    """Give every position of a tRNA the middle three bases of its second hairpin loop."""
    middle = sum(list(re.finditer("(?<=<)[^<>]+(?=>)", structure))[1].span()) // 2
    found = []
    for sequence, columns in members:
        codes = gramc.RNA.encode([sequence]).codes[np.abs(columns - middle) <= 1]
        clear = len(codes) == 3 and codes.max() < 4
        found.append(np.full(len(sequence), codes @ [16, 4, 1] if clear else CONTEXTS - 1))
    return {"context": found}


def evaluate(family: data.Family, parts: int = 8) -> dict[str, dict[str, float]]:
    columns, figures = len(family.structure), {}
    training, held_out = data.texts(family.training), data.texts(family.held_out)
    models = {"one": mixture(columns, 1), "mixture": mixture(columns, parts)}
    for name, model in (models | {"experts": gated(columns, parts)}).items():
        known, unseen = (
            anticodons(family.structure, x) if name == "experts" else {} for x in family[1:]
        )
        model.randomise(spread=1, fixed=["move"])
        labels = profile.aligned(model, family.training)
        model.fit(training, known, labels=labels, iterations=25, pseudocount=0.3)
        # The input says something about the sequence, so the model is charged for sending it.
        scores = model.inside(held_out, unseen) - math.log(CONTEXTS) * bool(unseen)
        figures[name] = {"bits a base": data.bits_per_letter(scores, held_out)}
    return figures


if __name__ == "__main__":
    data.report(evaluate(data.family(Path(sys.argv[1]))))
