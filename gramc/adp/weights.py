"""Parameters, and the products of their entries that a scoring algebra computes.

A scoring algebra is evaluated once for each rule, on symbolic letters and values. What comes out
says which entries of which tables the rule multiplies, whatever the query.
"""

import math
import operator
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from gramc.alphabet import Floats, Integers
from gramc.errors import GrammarError


@dataclass(frozen=True, eq=False)
class Letter:
    """What a scoring function gets for a terminal. It indexes tables.

    ``a - 1`` is the letter before it in the query, ``a + 1`` the next, and ``~a`` its complement.
    """

    place: int  # among its rule's leaves
    offset: int = 0
    complemented: bool = False
    source: "Input | None" = None  # what is read there, if not the query

    def __add__(self, distance: int) -> "Letter":
        return replace(self, offset=self.offset + operator.index(distance))

    def __sub__(self, distance: int) -> "Letter":
        return self + -distance

    def __invert__(self) -> "Letter":
        return replace(self, complemented=not self.complemented)

    def before(self, count: int) -> tuple["Letter", ...]:
        """Return the `count` letters before this one, from left to right."""
        return tuple(self + k for k in range(-count, 0))

    def after(self, count: int) -> tuple["Letter", ...]:
        """Return the `count` letters after this one, from left to right."""
        return tuple(self + k for k in range(1, count + 1))

    def _refuse(self, *_: object) -> NoReturn:
        raise GrammarError("a scoring function cannot look at a letter; index a table with it")

    __eq__ = __ne__ = __bool__ = __hash__ = _refuse


@dataclass(frozen=True)
class Input:
    """A whole number below `size` for each position, given beside each query: ``table[x[a]]``."""

    name: str
    size: int

    def __getitem__(self, letter: Letter) -> Letter:
        if not isinstance(letter, Letter):
            raise GrammarError(f"the input {self.name!r} is indexed by one letter")
        return replace(letter, source=self)


Index = Letter | SupportsIndex


class Entry(NamedTuple):
    table: "Table"
    indices: tuple[Letter | int, ...]

    @property
    def letters(self) -> list[Letter]:
        return [each for each in self.indices if isinstance(each, Letter)]


@dataclass(frozen=True)
class Weight:
    """A product of table entries, of the values of the leaves at `places`, and of e^`constant`."""

    entries: tuple[Entry, ...] = ()
    places: tuple[int, ...] = ()
    constant: float = 0.0

    __array_ufunc__ = None  # So that a NumPy number leaves its product with a weight to us.

    @staticmethod
    def of(value: object) -> "Weight":
        if isinstance(value, Weight):
            return value
        if isinstance(value, Real) and 0 <= float(value) < math.inf:
            return Weight(constant=math.log(value) if value else -math.inf)
        found = f"the whole table {value.name!r}" if isinstance(value, Table) else repr(value)
        raise GrammarError(
            f"a score is a product of table entries, values and numbers from 0 up, not {found}"
        )

    def __mul__(self, other: "Weight | float") -> "Weight":
        that = Weight.of(other)
        return Weight(
            self.entries + that.entries, self.places + that.places, self.constant + that.constant
        )

    __rmul__ = __mul__


class Table:
    """Named parameters. Rules that use the same entry are tied."""

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        self.name, self.shape = name, shape

    def __getitem__(self, index: Index | tuple[Index, ...]) -> Weight:
        given = index if isinstance(index, tuple) else (index,)
        plain = tuple([x if isinstance(x, Letter) else operator.index(x) for x in given])
        axes = self._axes(plain)
        if len(axes) != len(self.shape):
            raise GrammarError(f"{self.name!r} has the shape {self.shape}, and {len(axes)} indices")
        for each, size in zip(axes, self.shape, strict=True):
            if isinstance(each, int) and not 0 <= each < size:
                raise GrammarError(f"{self.name!r} has the shape {self.shape}, and no index {each}")
        return Weight((Entry(self, plain),))

    def _axes(self, index: tuple[Letter | int, ...]) -> tuple[Letter | int, ...]:
        return index


class Weights(Table):
    """Numbers from zero up. They have gradients, but EM leaves them as they are."""

    def __init__(self, name: str, values: ArrayLike) -> None:
        array = np.asarray(values, dtype=float)
        if not array.size or not (np.isfinite(array) & (array >= 0)).all():
            raise GrammarError(f"{name!r} must hold finite numbers from 0 up, not logarithms")
        super().__init__(name, array.shape)
        with np.errstate(divide="ignore"):
            self.initial: Floats = np.log(array)


class Distribution(Weights):
    """Probabilities that add up to one over the last `joint` axes. `values` are scaled to do so."""

    def __init__(self, name: str, values: ArrayLike, joint: int = 1) -> None:
        super().__init__(name, values)
        if not 1 <= joint <= len(self.shape):
            raise GrammarError(f"{name!r} has the shape {self.shape}, so joint cannot be {joint}")
        self.outcomes = math.prod(self.shape[-joint:])
        self.initial = self.normalised(np.asarray(values, dtype=float), self.initial)

    def groups(self) -> Integers:
        """Number the entries, in their flat order, by the distribution that each belongs to."""
        return np.arange(math.prod(self.shape)) // self.outcomes

    def normalised(self, counts: Floats, otherwise: Floats) -> Floats:
        """Return log probabilities in proportion to `counts`, or `otherwise` where all are zero."""
        groups = self.groups()
        totals = np.bincount(groups, counts.ravel())[groups].reshape(self.shape)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(totals > 0, np.log(counts) - np.log(totals), otherwise)


class PositionWeights(Table):
    """Log weights that are given with each query: ``w[a]`` by position, ``w[a, b]`` by two.

    `shape` is that of any further axes, which take numbers: ``PositionWeights("w", 3)[a, 2]``.
    """

    def __init__(self, name: str, *shape: int) -> None:
        super().__init__(name, shape)

    def _axes(self, index: tuple[Letter | int, ...]) -> tuple[Letter | int, ...]:
        letters = [each for each in index if isinstance(each, Letter)]
        places = [each.place for each in letters]
        if (
            len(letters) not in (1, 2)
            or places != sorted(set(places))
            or any(x.offset or x.complemented or x.source for x in letters)
            or not all(isinstance(each, Letter) for each in index[: len(letters)])
        ):
            raise GrammarError(
                f"{self.name!r} is indexed by one or two of the rule's own letters, "
                "from left to right, and then by numbers"
            )
        return index[len(letters) :]
