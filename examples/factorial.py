"""Base composition crossed with coding frame: python -m examples.factorial GENOME.fa"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

import gramc
from examples import data
from gramc.adp import BASE, Algebra, Distribution, Grammar, Nonterminal, f

# From one position to the next: no gene, the three phases of one strand, and those of the other.
FRAMES = np.eye(7)[[0, 2, 3, 1, 5, 6, 4]] + 0.002


def factorial(classes: int, frames: np.ndarray) -> gramc.GrammarModel:
    """Two chains move independently, and a base depends on both and on the two before it."""
    composition = Distribution("composition", np.eye(classes) + 0.002)
    frame = Distribution("frame", frames)
    emit = Distribution("emit", np.ones((classes, len(frames), 4, 4, 4)))
    states = {x: Nonterminal(f"S{x}") for x in product(range(classes), range(len(frames)))}
    rules = {
        state: [f.end(), *(f.step[*here, *there](BASE, states[there]) for there in states)]
        for here, state in states.items()
    }
    scores = Algebra(
        positional=True,
        end=lambda: 1,
        step=lambda c, p, d, q, a, rest: (
            composition[c, d] * frame[p, q] * emit[d, q, a - 2, a - 1, a] * rest
        ),
    )
    labels = Algebra(positional=True, end=lambda: "", step=lambda c, p, d, q, a, x: f"{d}{q} {x}")
    grammar = Grammar(states[0, 0], rules)
    return gramc.compile(grammar, scores, gramc.DNA, labels=labels, rule_probabilities=False)


def evaluate(training: str, held_out: str, rounds: int = 60) -> dict[str, dict[str, float]]:
    """No labels are given: EM finds the reading frames by itself."""
    figures, one = {}, np.ones((1, 1))
    chains = {
        "neither": (1, one),
        "composition": (3, one),
        "frame": (1, FRAMES),
        "both": (3, FRAMES),
    }
    for name, (classes, frames) in chains.items():
        model = factorial(classes, frames)
        model.randomise(spread=0.2)
        model.fit(training, iterations=rounds, tolerance=0, pseudocount={"emit": 1})
        figures[name] = {"bits a base": data.bits_per_letter(model.inside(held_out), [held_out])}
    return figures


if __name__ == "__main__":
    genome = data.genome(Path(sys.argv[1]))
    data.report(evaluate(genome[:1_000_000], genome[1_000_000:]))
