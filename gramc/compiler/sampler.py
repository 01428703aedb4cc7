"""Sequences drawn from a weighted grammar's own distribution, by runtime/sampler.c."""

from collections.abc import Iterator

import numpy as np

from gramc.adp import Terminal, WeightedGrammar
from gramc.adp.analysis import useful_rules
from gramc.alphabet import Batch, Floats
from gramc.compiler.cache import default_cache
from gramc.compiler.structs import Fields, Struct
from gramc.errors import InputError, LimitError

_MAX_STEPS = 1_000_000
_SEQUENCES, _CODES = 1 << 14, 1 << 20  # in one batch


def sample(weighted: WeightedGrammar, background: Floats, count: int, seed: int) -> Iterator[Batch]:
    """The grammar's odds are against `background`. A sequence depends on its number and `seed`."""
    cache, fields = default_cache(), _choices(weighted, background)
    draw, pointer = cache.runtime("sampler").gramc_sample, cache.ffi.from_buffer
    choices = Struct(cache.ffi, "gramc_choices", fields)
    room, done = _MAX_STEPS * int(fields["width"]) + 1, 0
    stack = pointer("int32_t[]", np.empty(room, np.int32))
    while wanted := min(count - done, _SEQUENCES):
        codes, offsets = np.empty(room + _CODES, np.uint8), np.empty(wanted + 1, np.int64)
        arrays = stack, pointer("uint8_t[]", codes), pointer("int64_t[]", offsets)
        if (drawn := draw(choices.pointer, seed % 2**64, done, wanted, _CODES, *arrays)) < 0:
            raise LimitError(f"the model does not end its sequences within {_MAX_STEPS:,} steps")
        done += drawn
        yield Batch(codes, offsets).slice(0, drawn)


def _choices(weighted: WeightedGrammar, background: Floats) -> Fields:
    """Return the fields of a `gramc_choices`."""
    grammar = weighted.grammar
    number = {head: k for k, head in enumerate(grammar.rules)}
    width = max(map(len, grammar.symbols), default=0)
    if not (rules := useful_rules(grammar)):
        raise InputError("the model derives no sequence")
    places: dict[tuple[int, ...], list[int]] = {}
    for rule in rules:
        symbols = grammar.symbols[rule]
        own = [len(symbols) - 1 - k for k, x in enumerate(symbols) if isinstance(x, Terminal)]
        places.setdefault((len(symbols), *own), []).append(rule)

    def spelled(size: int, slots: list[int], alike: list[int]) -> tuple[np.ndarray, ...]:
        """For rules of one form: each choice's head, probability, size and body."""
        residues = np.array(list(np.ndindex(*[len(background)] * len(slots))), np.int32)
        bits = np.repeat(weighted.weights[alike], len(residues)).reshape(len(alike), -1)
        bodies = np.zeros((len(alike), len(residues), width), np.int32)
        for row, rule in enumerate(alike):
            if (odds := weighted.emissions[rule]) is not None:
                bits[row] += odds.ravel()
            own = reversed(grammar.symbols[rule])
            bodies[row, :, :size] = [0 if isinstance(x, Terminal) else number[x] for x in own]
        bodies[:, :, slots] = ~residues
        heads = np.repeat([number[grammar.numbered[rule].head] for rule in alike], len(residues))
        chances = (np.exp2(bits) * background[residues].prod(axis=1)).ravel()
        return heads, chances, np.full(len(heads), size), bodies.reshape(len(heads), width)

    forms = (spelled(size, slots, alike) for (size, *slots), alike in places.items())
    heads, chances, sizes, bodies = map(np.concatenate, zip(*forms, strict=True))
    totals = np.bincount(heads, chances)
    if not np.allclose(totals[heads], 1, atol=1e-3):
        raise InputError("the model's rules do not add up to probability distributions")
    # With the likeliest first, a search among them ends soon.
    order = np.lexsort((-chances, heads))
    order = order[chances[order] > 0]
    heads, shares = heads[order], (chances / totals[heads])[order]
    firsts, sums = heads.searchsorted(np.arange(len(number))), np.cumsum(shares)
    limits = sums - (sums - shares)[firsts[heads]]
    limits[np.diff(heads, append=-1) != 0] = 1  # Rounding must not lead past the last choice.
    return {
        "firsts": firsts.astype(np.int32),
        "limits": limits,
        "sizes": sizes[order].astype(np.int32),
        "bodies": bodies[order],
        "axiom": number[grammar.axiom],
        "width": width,
        "most_steps": _MAX_STEPS,
    }
