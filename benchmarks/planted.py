"""Worn-down seed members, planted in random genome. The search filters are tuned on these."""

import numpy as np

from benchmarks.harness import Family, seed_members
from gramc.alphabet import RNA
from gramc.tasks.search.calibrate import random_genome

_MEMBERS, _SPACER = 40, 700


def worn(sequence: str, random: np.random.Generator) -> str:
    """Replace up to 30 % of the residues, and put in or take out a few stretches.

    One in ten also gains a whole domain, of up to its own length.
    """
    letters, rate = np.array(list(sequence)), random.uniform(0.1, 0.3)
    changed = random.random(len(letters)) < rate * 4 / 3
    letters[changed] = random.choice(list("ACGU"), changed.sum())
    text = "".join(letters)
    for _ in range(random.poisson(len(text) / 100)):
        at, length = random.integers(len(text)), random.geometric(0.15)
        inserted = "".join(random.choice(list("ACGU"), length))
        text = text[:at] + (inserted + text[at:] if random.random() < 0.5 else text[at + length :])
    if random.random() < 0.1:
        at, size = random.integers(len(text)), random.integers(len(text) // 4, len(text))
        text = text[:at] + "".join(random.choice(list("ACGU"), size)) + text[at:]
    return text


def planted(family: Family) -> list[str]:
    """Return a long sequence with whole members, and short ones that end within a member."""
    random, members = np.random.default_rng(1), seed_members(family.seed)

    def member() -> str:
        return worn(members[random.integers(len(members))], random)

    def spacer(length: int) -> str:
        return RNA.decode(random_genome(1, length, random))

    def cut() -> str:
        whole = spacer(100) + member() + spacer(100)
        first, last = random.integers(len(whole) // 2), random.integers(len(whole) // 2)
        return whole[first : len(whole) - last]

    return ["".join(spacer(_SPACER) + member() for _ in range(_MEMBERS)) + spacer(_SPACER)] + [
        cut() for _ in range(_MEMBERS // 4)
    ]
