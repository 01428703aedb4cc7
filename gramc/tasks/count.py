"""The size of a model's search space."""

from gramc.adp import WeightedGrammar
from gramc.compiler.counting import ParseCounter
from gramc.errors import option
from gramc.family.generate import specialise
from gramc.family.prototypes import G5A, G5M
from gramc.family.structures import count_structures
from gramc.formats.family import Family


def count(family: Family, length: int, of: str, cpu: int | None) -> int:
    if of == "structures":
        return count_structures(family.consensus, length)
    # These prototypes derive each alignment, or each trace, exactly once.
    choices = {"parses": None, "alignments": G5A, "traces": G5M, "structures": None}
    if (prototype := option("kind of count", of, choices)) is None:
        weighted = family.weighted
    else:
        weighted = WeightedGrammar.unweighted(specialise(prototype, family.consensus))
    return ParseCounter(weighted).count(length, cpu)
