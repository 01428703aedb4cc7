"""Input-output HMMs that say which bases of an RNA pair: python -m examples.iohmm RFAM_FOLDER"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

import gramc
from benchmarks.train_folding import structures
from examples import data
from gramc.adp import BASE, Algebra, Distribution, Grammar, Nonterminal, Term, f

OUTPUTS = ".|"


def chain(name: str, states: int) -> Distribution:
    """By state and input, the next state. It starts out inclined to stay."""
    return Distribution(name, np.ones((states, 4, states)) + 2 * np.eye(states)[:, None])


def iohmm(forwards: int, backwards: int = 1) -> gramc.GrammarModel:
    """The query is the input, and the labels are the output: Inside is ln P(labels | query).

    One chain reads the input from the left. With more than one state, another does from the right.
    """
    forward, backward = chain("forward", forwards), chain("backward", backwards)
    last = Distribution("last", np.ones(backwards))
    output = Distribution("output", np.ones((forwards, backwards, 4, len(OUTPUTS))))
    states = {x: Nonterminal(f"S{x}") for x in product(range(forwards), range(backwards))}
    start = Nonterminal("start")
    rules: dict[Nonterminal, list[Term]] = {start: [states[0, u] for u in range(backwards)]}
    for (i, u), state in states.items():
        steps = [f.step[i, u, *to, y](BASE, states[to]) for to, y in product(states, range(2))]
        rules[state] = [f.end[u](), *steps]
    scores = Algebra(
        positional=True,
        end=lambda u: last[u],
        step=lambda i, u, j, v, y, a, rest: (
            forward[i, a, j] * backward[v, a, u] * output[j, v, a, y] * rest
        ),
    )
    labels = Algebra(positional=True, end=lambda u: "", step=lambda *x: OUTPUTS[x[4]] + x[-1])
    return gramc.compile(Grammar(start, rules), scores, labels=labels, rule_probabilities=False)


def paired(examples: list[tuple[str, str]]) -> tuple[list[str], list[str]]:
    return [x for x, _ in examples], [x.replace("(", "|").replace(")", "|") for _, x in examples]


def evaluate(
    training: list[tuple[str, str]], held_out: list[tuple[str, str]], rounds: int = 150
) -> dict[str, dict[str, float]]:
    (sequences, labels), (unseen, truth), figures = paired(training), paired(held_out), {}
    for name, sizes in {"base alone": (1, 1), "IOHMM": (3, 1), "bidirectional": (3, 3)}.items():
        model = iohmm(*sizes)
        model.randomise(spread=0.7)
        model.fit(sequences, labels=labels, iterations=rounds, pseudocount=0.1)
        guessed = np.array(model.label_names)[np.vstack(model.posteriors(unseen)).argmax(axis=1)]
        figures[name] = {
            "bits a label": data.bits_per_letter(model.inside(unseen, labels=truth), unseen),
            "accuracy": np.mean(guessed == list("".join(truth))),
        }
    return figures


if __name__ == "__main__":
    training, held_out = (list(structures(Path(sys.argv[1]), x, 150)) for x in (False, True))
    data.report(evaluate(training[::3], held_out))
