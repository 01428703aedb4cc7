"""What a model file holds, whatever its format."""

from dataclasses import dataclass, field
from typing import Literal

from gramc.adp import WeightedGrammar
from gramc.alphabet import Floats

Semantics = Literal["trace", "alignment"]
MAX_BITS = 1000  # No probability that a float64 holds scores more, or less than the negative.
CUTOFFS: tuple[str, ...] = ("GA", "TC", "NC")


@dataclass(frozen=True)
class Annotation:
    """Strings and lists that follow the consensus are empty, or have an entry for each column."""

    name: str
    accession: str = ""
    description: str = ""
    structure: str = ""  # as the source gave it, with pseudoknot letters
    residues: str = ""  # the consensus sequence
    reference: str = ""  # the RF line
    seed_columns: list[int] = field(default_factory=list)  # from one
    cutoffs: dict[str, float] = field(default_factory=dict)  # GA, TC and NC, in bits
    calibration: dict[str, list[float]] = field(default_factory=dict)  # the ECM and EFP7GF lines
    settings: dict[str, float] = field(default_factory=dict)  # NSEQ, W, PBEGIN and so on
    filter_profile: str = ""  # HMMER3 text


@dataclass(frozen=True, eq=False)
class Family:
    """Rule weights are log2 probabilities, and emissions log2 odds against `background`."""

    consensus: str
    semantics: Semantics
    prototype: str
    weighted: WeightedGrammar
    background: Floats
    annotation: Annotation
