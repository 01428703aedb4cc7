"""Infernal's kinds of hit, and where truncated ones are looked for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gramc.compiler.windows import Windows, distinct
from gramc.formats.hits import Cut
from gramc.tasks.search.chunks import Strands


class Pass(NamedTuple):
    number: int
    truncated: bool
    only: Cut | None  # the one end of the model that a hit may lack
    holds: tuple[bool, bool]  # whether it must reach the start, and the end, of its sequence
    modes: tuple[int, ...] = (0, 1, 2, 3)  # which of `TRUNCATIONS` it may have


WHOLE = Pass(1, False, None, (False, False))
AT_START = Pass(2, True, "5'", (True, False))
AT_END = Pass(3, True, "3'", (False, True))
AT_BOTH = Pass(4, True, None, (True, True))
ANYWHERE = Pass(5, True, None, (False, False))
# In a sequence short enough to be cut at both ends, these hits get that pass's penalty too.
SHORT = (
    AT_BOTH._replace(holds=(True, False), modes=(0, 2)),
    AT_BOTH._replace(holds=(False, True), modes=(0, 1)),
)
PASSES = (WHOLE, AT_START, AT_END, AT_BOTH, ANYWHERE)
PROFILE_PASS = 6


def at_ends(strands: Strands, windows: Windows, reach: int) -> Iterator[tuple[Pass, Windows]]:
    """Yield the ends of sequences that some of the windows reach."""
    views, view = strands.views, strands.view_of(windows.starts)
    first = distinct(view[strands.has_start[view] & (windows.starts == views.starts[view])])
    last = distinct(view[strands.has_end[view] & (windows.ends == views.ends[view])])
    if len(first) or len(last):
        starts, ends = views.starts[first], views.ends[last]
        both = views.take(np.flatnonzero(np.bincount(np.append(first, last)) == 2))
        yield AT_START, Windows(starts, starts + reach).within(views.take(first))
        yield AT_END, Windows(ends - reach, ends).within(views.take(last))
        yield AT_BOTH, both.take(both.lengths <= reach)
