"""Semirings: the algebras that the compiler can turn into C."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats, Integers


class Semiring(NamedTuple):
    """`plus`, `times` and `share` (the fraction that a is of b) are C expressions in a and b."""

    description: str
    bytes: int
    zero: str
    one: str
    plus: str
    times: str
    share: str = ""
    header: str = ""
    scaled: bool = False  # whether it needs runtime/scaling.h
    units: int = 0  # in one bit, if values are whole numbers

    @property
    def logarithmic(self) -> bool:
        return self.one == "0"

    @property
    def widest(self) -> int:
        """The bits above or below one that a parameter may have, with room to be multiplied."""
        return int(np.finfo(f"f{self.bytes}").maxexp) - 28

    def values(self, bits: Floats) -> NDArray[np.number]:
        if self.units:
            return np.rint(bits * self.units).clip(-128, 127).astype(np.int8)
        return (bits if self.logarithmic else np.exp2(bits)).astype(f"f{self.bytes}")


_MINUS_INFINITY = "-__builtin_inff()"
_ADD, _MULTIPLY = "((a) + (b))", "((a) * (b))"

MAX_PLUS = Semiring(
    "The best parse, in bits.", 4, _MINUS_INFINITY, "0", "maximum(a, b)", "add_beside_maximum(a, b)"
)
MAX_PLUS_64 = MAX_PLUS._replace(bytes=8)
ODDS_32 = Semiring(
    "The sum over parses, as float32 odds.",
    4,
    "0",
    "1",
    _ADD,
    _MULTIPLY,
    "((a) / (b))",
    scaled=True,
)
ODDS_64 = ODDS_32._replace(description="The sum over parses, as float64 odds.", bytes=8)
LOG_SUM = Semiring(
    "The sum over parses, in float64 bits.",
    8,
    _MINUS_INFINITY,
    "0",
    "log_add(a, b)",
    _ADD,
    "__builtin_exp2((a) - (b))",
    "logspace.h",
)
SATURATING = Semiring(
    "The best parse in sixths of a bit, from a floor that stands for both zero and one.",
    1,
    "-128",
    "-128",
    "maximum(a, b)",
    "saturating_add(a, b)",
    units=6,
)
MODULAR = Semiring(
    "The number of parses, modulo a prime in each lane.",
    8,
    "0",
    "1",
    "reduced((a) + (b), s->modulus, s->inverse)",
    _MULTIPLY,
    header="modular.h",
)

# A sequence whose result one semiring cannot vouch for moves on to the next. The last always can.
CYK = (MAX_PLUS,)
INSIDE = (ODDS_32, ODDS_64, LOG_SUM)


def unsettled(
    semirings: Iterable[Semiring], bits: Floats, order: Integers
) -> Iterator[tuple[Semiring, Integers]]:
    """Yield each semiring with the sequences of `order` whose bits are still NaN, while any are."""
    for semiring in semirings:
        if not len(order := order[np.isnan(bits[order])]):
            return
        yield semiring, order
