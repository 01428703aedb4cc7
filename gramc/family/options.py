"""What a build can be asked."""

from dataclasses import dataclass

from gramc.adp import Grammar
from gramc.errors import InputError, option
from gramc.formats.family import Semantics


@dataclass(frozen=True)
class BuildOptions:
    """Where `semantics` or `prototype` is None, a seed gets the default and a model keeps its own.

    `prototype` is a name, or a grammar of the user's own.
    """

    semantics: Semantics | None = None
    prototype: str | Grammar | None = None
    name: str | None = None
    hand: bool = False  # The RF line marks the consensus columns.
    noss: bool = False  # Nothing pairs, whatever the seed says.
    entropy: float | None = None  # the mean bits of information that a column should have

    def __post_init__(self) -> None:
        if self.semantics is not None:
            option("semantics", self.semantics, dict.fromkeys(["trace", "alignment"]))
        if self.name is not None and len(self.name.split()) != 1:
            raise InputError(f"a model's name must be one word, not {self.name!r}")
        if self.entropy is not None and not 0 < self.entropy <= 2:
            raise InputError("the entropy target must be above 0 and at most 2 bits")
