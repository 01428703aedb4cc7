"""Cutting sequences into chunks. Where cuts fall depends only on the sequence and the model."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Batch, Bytes, Floats, Integers
from gramc.compiler.windows import Text, Windows

if TYPE_CHECKING:
    from gramc.family.background import Background

CORE = 1 << 18
_LEAST_CONTEXT = 1 << 12


def context_for(reach: int) -> int:
    """Return how far a chunk sees beyond its core: a hit, and the hit that it competes with."""
    return max(_LEAST_CONTEXT, 1 << (2 * reach).bit_length())


@dataclass(frozen=True)
class Places:
    """For each chunk: its sequence's number, length and search space, and where its core is."""

    sequences: Integers
    lengths: Integers
    spaces: Floats
    cores: Integers

    @classmethod
    def of(cls, lengths: Integers, spaces: Floats) -> Places:
        """Number the sequences from zero. Empty ones have no chunks."""
        numbers = np.repeat(np.arange(len(lengths)), counts := -(-lengths // CORE))
        ranks = np.arange(len(numbers)) - (np.cumsum(counts) - counts)[numbers]
        return cls(numbers, lengths[numbers], spaces[numbers], ranks * CORE)

    def take(self, chosen: Integers | slice) -> Places:
        return Places(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @property
    def sizes(self) -> Integers:
        return (self.lengths - self.cores).clip(max=CORE)

    def seen(self, context: int) -> Windows:
        """Return what each chunk sees of its sequence."""
        ends = np.minimum(self.cores + CORE + context, self.lengths)
        return Windows(np.maximum(self.cores - context, 0), ends)


@dataclass(frozen=True)
class Chunks:
    """`codes` holds what the chunks see, which neighbours share."""

    places: Places
    context: int
    codes: Bytes
    origins: Integers  # where each chunk's sequence would start in `codes`

    @classmethod
    def cut(cls, batch: Batch, places: Places, context: int) -> Chunks:
        seen, origins = places.seen(context), batch.offsets[places.sequences]
        first, end = origins[0] + seen.starts[0], origins[-1] + seen.ends[-1]
        return cls(places, context, batch.codes[first:end], origins - first)


class Strands:
    """Chunks laid end to end, read from 5' to 3'. A *view* is one strand of one chunk."""

    def __init__(self, chunks: Chunks, strand: str, stop: NDArray[np.int32]) -> None:
        self.places = places = chunks.places
        seen = places.seen(chunks.context)
        own = Windows(seen.starts + chunks.origins, seen.ends + chunks.origins)
        minus = {"both": [False, True], "+": [False], "-": [True]}[strand]
        plus = [chunks.codes[a:b] for a, b in zip(*own.touching(), strict=True)]
        turned = [piece[::-1] for piece in reversed(plus)]
        codes = np.concatenate([x for each in minus for x in (turned if each else plus)])
        RNA.complement(codes[own.lengths.sum() * (not minus[0]) :])
        self.text = Text(codes, stop)
        self.chunks = np.concatenate([np.arange(own.size)[:: -1 if x else 1] for x in minus])
        self.minus = np.repeat(minus, own.size)
        self.seen = seen.take(self.chunks)
        self.views = Windows((ends := np.cumsum(self.seen.lengths)) - self.seen.lengths, ends)
        first, last = self.seen.starts == 0, self.seen.ends == places.lengths[self.chunks]
        # Whether each view holds the 5' end of its strand, and the 3' end.
        self.has_start = np.where(self.minus, last, first)
        self.has_end = np.where(self.minus, first, last)
        self._background_bits: NDArray[np.float32] | None = None

    def background_bits(self, background: Background | None) -> NDArray[np.float32] | None:
        """Return each residue's bits under the search's background, which all its models share."""
        if background and self._background_bits is None:
            bits = background.residue_bits(self.text.codes, self.views.starts)
            self._background_bits = bits.astype(np.float32)
        return self._background_bits

    def view_of(self, positions: Integers) -> Integers:
        return np.searchsorted(self.views.ends, positions, "right")

    def chunk_of(self, windows: Windows) -> Integers:
        return self.chunks[self.view_of(windows.starts)]

    def around(self, windows: Windows, before: Integers | int, after: Integers | int) -> Windows:
        """Widen windows, within their views."""
        wider = Windows(windows.starts - before, windows.ends + after)
        return wider.within(self.views.take(self.view_of(windows.starts)))

    def in_sequence(self, windows: Windows) -> Windows:
        """Return where windows lie on the plus strands of their sequences."""
        view = self.view_of(windows.starts)
        into = windows.starts - self.views.starts[view]
        mirrored = self.seen.ends[view] - into - windows.lengths
        starts = np.where(self.minus[view], mirrored, self.seen.starts[view] + into)
        return Windows(starts, starts + windows.lengths)

    def in_cores(self, windows: Windows) -> Integers:
        """Return how much of each window lies in its chunk's core."""
        cores = self.places.cores[self.chunk_of(windows)]
        return self.in_sequence(windows).within(Windows(cores, cores + CORE)).lengths.clip(0)
