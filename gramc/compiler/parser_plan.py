"""What a layout makes of a grammar with lookups."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


class ParserPlan(NamedTuple):
    """A *slot* holds the weight of an edge: its base, times the weights of its rules."""

    layout: Literal["linear", "chart"]
    shape: Mapping[str, object]  # what its template needs
    fields: Mapping[str, Any]  # of its struct in runtime/parser_plan.h
    base_bits: NDArray[np.float64]  # by slot
    marks: NDArray[np.int32]  # pairs of a slot and a rule
    work: tuple[float, float, float]  # operations, as factors of the length, its square and cube


def table(rows: Sequence[Sequence[int]], width: int) -> NDArray[np.int32]:
    return np.array(rows, np.int32).reshape(-1, width)
