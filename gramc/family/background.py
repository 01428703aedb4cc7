"""Markov chains over residues, as null models."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from gramc.alphabet import RNA, Batch, Bytes, Floats, Integers
from gramc.errors import InputError
from gramc.family import words
from gramc.family.parity import parity
from gramc.formats.background import background_text, read_background
from gramc.formats.files import Path, Source, source_name
from gramc.formats.output import writing

if TYPE_CHECKING:
    from gramc.compiler.walks import Walker

MAX_ORDER = 8
# How many imagined residues, from the chain one order lower, an order may add to each context.
_PRIORS = (1, 4, 16, 64)
_FLOOR = 0.001  # Without it, a residue never seen would lose the same large factor at each order.


@dataclass(frozen=True, eq=False, repr=False)
class Background:
    """A Markov chain, with one of each lower order for residues that have less context.

    `counts[k]` is how often each word of k + 1 residues occurs on the given strand, in alphabetical
    order. A `symmetric` chain is fitted to both strands.
    """

    counts: words.Counts
    symmetric: bool = False

    def __post_init__(self) -> None:
        counts = tuple(np.array(row, np.int64) for row in self.counts)
        _check_order(len(counts) - 1)
        for length, row in enumerate(counts, start=1):
            if row.shape != (4**length,) or row.min() < 0:
                raise InputError(f"words of length {length} need {4**length:,} counts from zero up")
            row.flags.writeable = False
        for shorter, longer in pairwise(counts):
            if (np.maximum(words.as_prefixes(longer), words.as_suffixes(longer)) > shorter).any():
                raise InputError("the counts have a word more often than a part of it")
        if not counts[0].any():
            raise InputError("there is no A, C, G, T or U to estimate a background from")
        object.__setattr__(self, "counts", counts)
        object.__setattr__(self, "symmetric", bool(self.symmetric))

    @classmethod
    def estimate(
        cls, pieces: Iterable[Batch], order: int, symmetric: bool, source: str = "the sequences"
    ) -> Background:
        """Each piece's first sequence continues the last piece's last."""
        _check_order(order)
        return cls._from(words.count_words(pieces, int(order) + 1), symmetric, source)

    @classmethod
    def load(cls, source: Source) -> Background:
        return cls._from(*read_background(source), source_name(source))

    @classmethod
    def _from(cls, counts: words.Counts, symmetric: bool, source: str) -> Background:
        try:
            return cls(counts, symmetric)
        except InputError as error:
            raise error.at(source) from None

    def save(self, path: Path) -> None:
        with writing(path) as file:
            file.write(background_text(self.counts, self.symmetric))

    def __repr__(self) -> str:
        kind = f"order {self.order}" + ", symmetric" * self.symmetric
        return f"<Background: {kind}, from {self.counts[0].sum():,} residues>"

    def __reduce__(self) -> tuple[type[Background], tuple[words.Counts, bool]]:
        return Background, (self.counts, self.symmetric)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Background) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def order(self) -> int:
        return len(self.counts) - 1

    @cached_property
    def key(self) -> str:
        """A hash of the content, the same on every machine."""
        content = bytes([self.symmetric]) + np.concatenate(self.counts).astype("<i8").tobytes()
        return hashlib.sha256(content).hexdigest()[:24]

    @cached_property
    def probabilities(self) -> tuple[Floats, ...]:
        """For each order from zero, a table by [context in alphabetical order, next residue]."""
        tables = [np.full((1, 4), 0.25)]
        for length, seen in enumerate(self.counts, start=1):
            if self.symmetric:
                seen = seen + seen[words.reverse_complements(length)]
            tables.append(_smoothed(seen.reshape(-1, 4), tables[-1]))
            tables[-1].flags.writeable = False
        return tuple(tables[1:])

    def residue_bits(self, codes: Bytes, starts: Integers | None = None) -> Floats:
        """Return each code's log2 probability, given the residues before it in its sequence.

        `starts` are the ascending places where sequences start, such as a batch's offsets. A
        degenerate code scores the mean of its members' bits, as in a model, and ends the context.
        """
        bits, table = np.empty(len(codes)), self._bits
        starts = np.asarray([] if starts is None else starts, np.int64)
        for part, before in words.contexts(codes, starts, self.order):
            bits[part] = table.take(before * table.shape[1] + codes[part])
        return bits

    def corrections(self, batch: Batch, null: Floats) -> Floats:
        """Return the bits that turn each sequence's log-odds against `null` into ones against this.

        `null` has a probability for each residue, as a model's own background does.
        """
        bits = RNA.extend(np.log2(null), 1)[batch.codes]
        bits -= self.residue_bits(batch.codes, batch.offsets)
        totals, filled = np.zeros(len(batch)), batch.lengths > 0
        totals[filled] = np.add.reduceat(bits, batch.offsets[:-1][filled])
        return totals

    def draw(self, length: int, random: np.random.Generator | int | None = None) -> Bytes:
        """Return the codes of one random sequence. `random` is a generator or a seed."""
        if length < 0:
            raise InputError("the length cannot be negative")
        return self._walker.walk(length, np.random.default_rng(random))

    def summary(self) -> dict[str, Any]:
        """Return what `gramc background --json` prints."""
        orders = [
            {
                "order": order,
                "words": int(seen.sum()),
                "bits_per_base": self._cross_entropy(order),
                **parity(self.counts, order + 1)._asdict(),
            }
            for order, seen in enumerate(self.counts)
        ]
        residues = self.counts[0]
        return {
            **orders[-1],
            "symmetric": self.symmetric,
            "residues": int(residues.sum()),
            "composition": dict(
                zip(RNA.residues, map(float, residues / residues.sum()), strict=True)
            ),
            "orders": orders,
        }

    def _cross_entropy(self, order: int) -> float:
        """Return the mean of -`residue_bits` over the counted residues, were this the top order."""
        total = 0.0
        for k in range(order + 1):
            scored = self.counts[k] - (words.as_suffixes(self.counts[k + 1]) if k < order else 0)
            total -= scored @ np.log2(self.probabilities[k]).ravel()
        return float(total / self.counts[0].sum())

    @cached_property
    def _bits(self) -> Floats:
        """By [context's number, code]."""
        return np.ascontiguousarray(RNA.extend(np.log2(np.concatenate(self.probabilities)), 1))

    @cached_property
    def _walker(self) -> Walker:
        from gramc.compiler.walks import Walker

        return Walker(np.concatenate(self.probabilities), words.successors(self.order))


def _smoothed(seen: Integers, lower: Floats) -> Floats:
    """Add the prior under which each counted residue is best predicted by all the others."""
    lower = np.resize(lower, seen.shape)  # Each context has the row of itself without its start.
    totals = words.as_prefixes(seen)[:, None]
    others, all_others = (seen - 1).clip(0) + _FLOOR, (totals - 1).clip(0) + 4 * _FLOOR
    prior = max(
        _PRIORS, key=lambda x: np.sum(seen * np.log((others + x * lower) / (all_others + x)))
    )
    return np.asarray((seen + _FLOOR + prior * lower) / (totals + 4 * _FLOOR + prior))


def _check_order(order: int) -> None:
    if order not in range(MAX_ORDER + 1):
        raise InputError(f"a background's order must be from 0 to {MAX_ORDER}, not {order!r}")
