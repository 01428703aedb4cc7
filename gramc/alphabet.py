"""Alphabets, and batches of sequences encoded in one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gramc.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]

SKIPPED = 254
INVALID = 255

_CHUNK = 1 << 16  # Temporary copies of this many codes stay in the processor's cache.

Place = Callable[[int, int], str]
"""Says, for an error message, where a character is, given its sequence's number and its own."""


def _by_number(sequence: int, character: int) -> str:
    return f"sequence {sequence + 1}, position {character + 1}"


def _ascii(sequences: Sequence[str]) -> bytes:
    return "".join(sequences).encode("ascii", "replace")


@dataclass(frozen=True)
class Batch:
    """Encoded sequences, end to end: number k is ``codes[offsets[k]:offsets[k + 1]]``."""

    codes: Bytes
    offsets: Integers

    @classmethod
    def of_rows(cls, codes: Bytes) -> "Batch":
        """Take an alignment's rows, without their gaps."""
        present = codes != SKIPPED
        return cls(codes[present], np.append(0, np.cumsum(present.sum(axis=1))))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, number: int) -> Bytes:
        return self.codes[self.offsets[number] : self.offsets[number + 1]]

    def slice(self, start: int, end: int) -> "Batch":
        offsets = self.offsets[start : end + 1]
        return Batch(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0])

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)


@dataclass(frozen=True)
class Alphabet:
    """Residues and the letters that stand for them, in either case.

    Codes number the residues first, then the degenerate letters.
    """

    name: str
    residues: str
    degenerate: tuple[tuple[str, str], ...] = ()  # a letter, and the residues it may be
    synonyms: tuple[tuple[str, str], ...] = ()  # a letter, and the letter it is read as
    gaps: str = ""

    def __post_init__(self) -> None:
        every = self.letters + "".join(letter for letter, _ in self.synonyms) + self.gaps
        if not self.residues or len(set(every)) < len(every):
            raise InputError(f"the {self.name} alphabet needs residues, and each letter only once")
        if not all("!" <= letter <= "~" for letter in every):
            raise InputError(f"the letters of the {self.name} alphabet must be visible ASCII")
        for pairs, known in (self.degenerate, self.residues), (self.synonyms, self.letters):
            for letter, meaning in pairs:
                if len(letter) != 1 or not meaning or not set(meaning) <= set(known):
                    raise InputError(f"{letter!r} cannot stand for {meaning!r} in {self.name}")

    @property
    def letters(self) -> str:
        return self.residues + "".join(letter for letter, _ in self.degenerate)

    @cached_property
    def translation(self) -> bytes:
        """The code of each byte, or SKIPPED for gaps and white space, or INVALID."""
        codes = {letter: code for code, letter in enumerate(self.letters)}
        codes |= {letter: codes[meaning] for letter, meaning in self.synonyms}
        codes = {letter.swapcase(): code for letter, code in codes.items()} | codes
        codes |= dict.fromkeys(self.gaps + " \t\r\n", SKIPPED)
        return bytes(codes.get(chr(byte), INVALID) for byte in range(256))

    @cached_property
    def _skipped(self) -> bytes:
        return bytes(byte for byte, code in enumerate(self.translation) if code == SKIPPED)

    @cached_property
    def _complements(self) -> bytes:
        opposite = (self.shares[:, None, ::-1] == self.shares).all(axis=2).argmax(axis=1)
        return bytes(opposite.tolist()).ljust(256, bytes([INVALID]))

    @cached_property
    def shares(self) -> Floats:
        """For each code, its equal shares in the residues that it may be."""
        meanings = [*self.residues, *(members for _, members in self.degenerate)]
        member = np.array([[residue in each for residue in self.residues] for each in meanings])
        return np.asarray(member / member.sum(axis=1, keepdims=True))

    def extend(self, bits: Floats, axes: int) -> Floats:
        """Extend the last `axes` axes of a score table from residues to all codes.

        A degenerate letter scores the mean of its members' bits, as in Infernal.
        """
        impossible = np.isneginf(bits)
        tables = np.stack([np.where(impossible, 0.0, bits), impossible])
        for axis in range(-axes, 0):
            tables = np.moveaxis(np.moveaxis(tables, axis, -1) @ self.shares.T, -1, axis)
        return np.where(tables[1] > 0, -np.inf, tables[0])

    def encode(self, sequences: Sequence[str], place: Place = _by_number) -> Batch:
        """Encode sequences, dropping gaps and white space."""
        if len(sequences) == 1:  # One pass will do when no offsets have to follow the gaps.
            kept = _ascii(sequences).translate(self.translation, self._skipped)
            if INVALID not in kept:
                return Batch(np.frombuffer(kept, np.uint8).copy(), np.array([0, len(kept)]))
        offsets = np.zeros(len(sequences) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, sequences), np.int64, len(sequences)), out=offsets[1:])
        codes = self.translate(sequences, place)
        skipped = codes == SKIPPED
        return Batch(codes[~skipped], offsets - np.searchsorted(np.flatnonzero(skipped), offsets))

    def translate(self, sequences: Sequence[str], place: Place = _by_number) -> Bytes:
        """Return a code or SKIPPED for every character of the sequences, end to end."""
        codes = _ascii(sequences).translate(self.translation)
        if (bad := codes.find(INVALID)) < 0:
            return np.frombuffer(codes, np.uint8)
        number = 0
        while bad >= len(sequences[number]):
            bad -= len(sequences[number])
            number += 1
        letter = sequences[number][bad]
        protein = letter.upper() in "EFILPQZ*" and self.residues.startswith("ACG")
        hint = "; is this a protein sequence?" if protein else ""
        raise InputError(
            f"{place(number, bad)}: {letter!r} is not in the {self.name} alphabet{hint}"
        )

    def complement(self, codes: Bytes) -> None:
        """In place, for nucleotides, whose order puts each residue opposite its complement."""
        if codes.max(initial=0) < len(self.residues):
            np.subtract(len(self.residues) - 1, codes, out=codes)
        else:
            codes.data[:] = codes.tobytes().translate(self._complements)

    def reverse_complement(self, batch: Batch) -> Batch:
        codes, offsets = batch.codes, batch.offsets
        turned = np.empty_like(codes)
        for start in range(0, len(codes), _CHUNK):
            end = min(start + _CHUNK, len(codes))
            first, last = offsets.searchsorted([start, end - 1], "right")
            bounds = offsets[first - 1 : last + 1]
            mirrors = bounds[:-1] + bounds[1:] - 1  # A code's place and its image's add up to this.
            if first == last:
                chunk = codes[mirrors[0] + 1 - end : mirrors[0] + 1 - start][::-1].copy()
            else:
                images = np.repeat(mirrors, np.diff(bounds.clip(start, end)))
                chunk = codes[images - np.arange(start, end)]
            self.complement(chunk)
            turned[start:end] = chunk
        return Batch(turned, offsets)

    def texts(self, batch: Batch) -> list[str]:
        joined = self.decode(batch.codes)
        return [joined[start:end] for start, end in pairwise(batch.offsets.tolist())]

    def decode(self, codes: Bytes) -> str:
        # A code with no letter gives a byte that cannot be decoded.
        table = self.letters.encode().ljust(256, bytes([INVALID]))
        return np.asarray(codes, np.uint8).tobytes().translate(table).decode()


RNA = Alphabet(
    "RNA",
    "ACGU",
    degenerate=(
        ("R", "AG"),
        ("Y", "CU"),
        ("M", "AC"),
        ("K", "GU"),
        ("S", "CG"),
        ("W", "AU"),
        ("H", "ACU"),
        ("B", "CGU"),
        ("V", "ACG"),
        ("D", "AGU"),
        ("N", "ACGU"),
    ),
    synonyms=(("T", "U"), ("X", "N")),
    gaps="-._~",
)
DNA = Alphabet(
    "DNA",
    "ACGT",
    degenerate=tuple((letter, members.replace("U", "T")) for letter, members in RNA.degenerate),
    synonyms=(("U", "T"), ("X", "N")),
    gaps=RNA.gaps,
)
_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
PROTEIN = Alphabet(
    "protein",
    _AMINO_ACIDS,
    degenerate=(("B", "DN"), ("J", "IL"), ("Z", "EQ"), ("X", _AMINO_ACIDS)),
    synonyms=(("U", "C"), ("O", "K")),  # selenocysteine and pyrrolysine
    gaps=RNA.gaps,
)
