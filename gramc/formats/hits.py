"""What a search finds, in the form that every output is written from."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Bytes

Truncation = Literal["no", "5'", "3'", "5'&3'", "-"]
Cut = Literal["5'", "3'"]
TRUNCATIONS: tuple[Truncation, ...] = ("no", "3'", "5'", "5'&3'")
"""Which ends are missing under each of a truncated model's four start rules."""

# What a residue can be: in a column, or after it in a local end or an insertion. Labels are in the
# order of an alignment's columns.
MATCHED, LOCAL_END, INSERTED = range(KINDS := 3)


def label(column: int, kind: int) -> int:
    return KINDS * column + kind


class ModelInfo(NamedTuple):
    """`number` is its place among the models searched, from zero. Missing text is empty."""

    name: str
    accession: str
    description: str
    columns: int
    number: int


class SequenceInfo(NamedTuple):
    """`number` is its place among the sequences searched, from zero, since names can repeat."""

    name: str
    description: str
    length: int
    number: int


class Path(NamedTuple):
    """A hit's residues from 5' to 3', each with its label (see `family.labels`) and confidence."""

    codes: Bytes
    labels: NDArray[np.int32]
    confidence: NDArray[np.float32] | None  # none for an alignment by CYK


@dataclass(frozen=True, slots=True)
class Hit:
    """Positions count from one and include both ends. On the minus strand, `start` >= `end`."""

    model: ModelInfo
    sequence: SequenceInfo
    start: int
    end: int
    strand: Literal["+", "-"]
    model_start: int
    model_end: int
    score: float  # in bits, with `bias` already subtracted
    bias: float
    evalue: float
    included: bool
    kind: Literal["cm", "hmm"]  # whether the model or only its profile gave the score
    truncation: Truncation
    # Infernal's pass: 1 whole, 2 cut at 5', 3 cut at 3', 4 cut at both, 5 cut anywhere, 6 profile.
    search_pass: int
    gc: float
    path: Path = field(repr=False, compare=False)

    @property
    def residues(self) -> str:
        return RNA.decode(self.path.codes)


class Stage(NamedTuple):
    """What one filter let through. `expected` is its P-value threshold, or None if it was off."""

    pieces: int
    residues: int
    expected: float | None


class Tally(NamedTuple):
    """The work behind one query's hits. `residues` counts each strand, once for each model."""

    models: int
    columns: int
    sequences: int
    residues: int
    ungapped: Stage
    forward: Stage
    envelopes: Stage
    scored: Stage
