"""Words of residues: their numbers, the contexts that they form, and their counts.

Words are numbered by length and then alphabetically, so the empty word is 0, A to U are 1 to 4 and
AA is 5. Adding a residue to word w gives word 4 w + 1 + its code.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Batch, Bytes, Integers

Numbers = NDArray[np.int32]
Counts = Sequence[Integers]
"""For each length from one, how often each word occurs, in alphabetical order."""

_CHUNK = 1 << 16  # Temporary arrays of this many numbers stay in the processor's cache.


def first_word(length: int) -> int:
    """Return the number of the first word of a length, which is how many are shorter."""
    return ((1 << 2 * length) - 1) // 3


def contexts(codes: Bytes, starts: Integers, order: int) -> Iterator[tuple[slice, Numbers]]:
    """Yield stretches of `codes`, with the word of up to `order` residues before each code.

    A context reaches back neither to a degenerate code nor past one of the ascending `starts`.
    """
    for start in range(0, len(codes), _CHUNK):
        first, end = max(start - order, 0), min(start + _CHUNK, len(codes))
        digits = codes[first:end] + np.uint8(1)
        follows = np.append(False, digits[:-1] <= 4)  # whether the code before is in the context
        follows[starts[slice(*starts.searchsorted([first, end]))] - first] = False
        words, reaches = np.zeros(end - first, np.int32), follows.copy()
        for back in range(1, order + 1):
            words[back:] += (digits[:-back] * reaches[back:]) * np.int32(4 ** (back - 1))
            reaches[back:] &= follows[:-back]
        yield slice(start, end), words[start - first :]


def successors(order: int) -> Integers:
    """Return by [context, residue] the context that follows."""
    longer = np.arange(1, first_word(order + 2))
    longer[first_word(order + 1) - 1 :] = np.tile(np.arange(4**order), 4) + first_word(order)
    return longer.reshape(-1, 4)


def count_words(pieces: Iterable[Batch], longest: int) -> Counts:
    """Count overlapping words. Each piece's first sequence continues the last piece's last."""
    ending = np.zeros(first_word(longest + 1), np.int64)  # each residue's longest word only
    tail = np.zeros(0, np.uint8)
    for piece in pieces:
        # Cutting keeps the copy below small, however long a piece is.
        for at in range(0, len(piece.codes) or 1, step := _CHUNK - longest):
            codes, inner = np.append(tail, piece.codes[at : at + step]), piece.offsets[1:-1]
            within = slice(inner.searchsorted(at), inner.searchsorted(at + step, "right"))
            starts = inner[within] - at + len(tail)
            for _, before in contexts(codes, starts, longest - 1):
                words = (4 * before + codes + 1)[len(tail) :]
                np.add.at(ending, words[codes[len(tail) :] < 4], 1)
            tail = codes[starts.max(initial=max(len(codes) - longest + 1, 0)) :]
    counts = np.split(ending, [first_word(length) for length in range(1, longest + 1)])[1:]
    for longer, shorter in pairwise(counts[::-1]):
        shorter += as_suffixes(longer)
    return counts


def as_suffixes(counts: Integers) -> Integers:
    """Return how often each word that is one residue shorter ends these."""
    return np.asarray(counts.reshape(4, -1).sum(axis=0))


def as_prefixes(counts: Integers) -> Integers:
    return np.asarray(counts.reshape(-1, 4).sum(axis=1))


def reverse_complements(length: int) -> Integers:
    """Return the alphabetical place of each word's reverse complement."""
    return np.arange(4**length).reshape((4,) * length).T.ravel()[::-1]
