"""Sequences drawn from a model's own distribution."""

from collections.abc import Iterator

import numpy as np

from gramc.adp import Terminal
from gramc.adp.analysis import useful_rules
from gramc.alphabet import Floats, Integers
from gramc.errors import InputError, LimitError
from gramc.formats.family import Family

_AT_ONCE, _COLUMNS_AT_ONCE = 8192, 1 << 24  # Each sequence has a stack as deep as its model.
_MAX_STEPS = 1_000_000


def emit(family: Family, count: int, seed: int | None) -> Iterator[str]:
    if count < 0 or (seed or 0) < 0:
        raise InputError("the number of sequences and the seed cannot be negative")
    sampler, random = _Sampler(family), np.random.default_rng(seed)
    size = min(_AT_ONCE, _COLUMNS_AT_ONCE // (len(family.consensus) + 1))
    for done in range(0, count, size):
        yield from sampler.draw(min(size, count - done), random)


class _Sampler:
    """Leftmost derivations of many sequences in step, each with its own stack.

    A *choice* is a rule with its residues. On a stack, k >= 0 is a nonterminal, and ~k a residue.
    """

    def __init__(self, family: Family) -> None:
        weighted, grammar = family.weighted, family.weighted.grammar
        self.alphabet = weighted.alphabet
        number = {head: k for k, head in enumerate(grammar.rules)}
        self.axiom = number[grammar.axiom]
        width = max(map(len, grammar.symbols), default=0)
        heads, chances, bodies, sizes = [], [], [], []
        for rule in useful_rules(grammar):
            symbols = grammar.symbols[rule]
            slots = [k for k, symbol in enumerate(symbols) if isinstance(symbol, Terminal)]
            residues = np.indices([len(family.background)] * len(slots)).reshape(
                len(slots), -1 if slots else 1
            )
            odds = weighted.emissions[rule]
            bits = weighted.weights[rule] + (0 if odds is None else odds.ravel())
            chances.append(np.exp2(bits) * family.background[residues].prod(axis=0))
            body = np.zeros((len(chances[-1]), width), np.int32)
            body[:, : len(symbols)] = [
                0 if isinstance(x, Terminal) else number[x] for x in symbols[::-1]
            ]
            body[:, [len(symbols) - 1 - slot for slot in slots]] = ~residues.T
            bodies.append(body)
            heads += [number[grammar.numbered[rule].head]] * len(body)
            sizes += [len(symbols)] * len(body)
        self.limits = _limits(np.array(heads, np.int64), np.concatenate(chances or [[]]))
        self.bodies, self.sizes = np.concatenate(bodies), np.array(sizes)

    def draw(self, count: int, random: np.random.Generator) -> list[str]:
        width = self.bodies.shape[1]
        stacks = np.full((count, 8 + width), self.axiom, np.int32)
        heights, lengths = np.ones(count, np.int64), np.zeros(count, np.int64)
        codes = np.zeros((count, 64), np.uint8)
        active = np.arange(count)
        for _ in range(_MAX_STEPS):
            if not len(active := active[heights[active] > 0]):
                return [
                    self.alphabet.decode(row[:n]) for row, n in zip(codes, lengths, strict=True)
                ]
            if heights.max() + width > stacks.shape[1]:
                stacks = np.hstack([stacks, stacks])
            if lengths.max() == codes.shape[1]:
                codes = np.hstack([codes, codes])
            heights[active] -= 1
            tops = stacks[active, heights[active]]
            rows, is_residue = active[tops < 0], tops < 0
            codes[rows, lengths[rows]] = ~tops[is_residue]
            lengths[rows] += 1
            rows, heads = active[~is_residue], tops[~is_residue]
            # The margin keeps the sum from rounding up into the next nonterminal's choices.
            draws = heads + random.random(len(rows)) * (1 - 1e-9)
            choices = np.searchsorted(self.limits, draws, side="right")
            stacks[rows[:, None], heights[rows, None] + np.arange(width)] = self.bodies[choices]
            heights[rows] += self.sizes[choices]
        raise LimitError(f"the model does not end its sequences within {_MAX_STEPS:,} steps")


def _limits(heads: Integers, chances: Floats) -> Floats:
    """Return each choice's nonterminal plus its cumulative probability among that one's choices."""
    totals = np.bincount(heads, chances)
    if not len(heads) or not np.allclose(totals[heads], 1, atol=1e-3):
        raise InputError("the model's rules do not add up to probability distributions")
    return np.asarray(np.cumsum(chances / totals[heads]) + np.cumsum(totals == 0)[heads])
