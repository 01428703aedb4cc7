"""Choosing among one model's hits that overlap."""

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.compiler.windows import Windows


def winners(spans: Windows, bits: Floats) -> NDArray[np.bool_]:
    """Take the best, drop all that share a residue with it, and so on.

    Ties go to the lower start, and then to the span that is given first.
    """
    clusters = spans.merged()
    cluster = np.searchsorted(clusters.ends, spans.starts, "right")
    won: NDArray[np.bool_] = np.bincount(cluster)[cluster] == 1
    rivals = np.flatnonzero(~won)
    taken: dict[int, bytearray] = {}
    for k in rivals[np.lexsort((spans.starts[rivals], -bits[rivals]))].tolist():
        first, last = clusters.starts[cluster[k]], clusters.ends[cluster[k]]
        if (own := taken.get(first)) is None:
            own = taken[first] = bytearray(int(last - first))
        start, end = spans.starts[k] - first, spans.ends[k] - first
        if own.find(1, start, end) < 0:
            own[start:end], won[k] = b"\1" * int(end - start), True
    return won


def free_parts(windows: Windows, taken: Windows) -> tuple[Windows, NDArray[np.intp]]:
    """Return the parts of windows outside the disjoint spans `taken`, and each part's window."""
    gaps = Windows(np.append(0, np.sort(taken.ends)), np.append(np.sort(taken.starts), 1 << 62))
    first = np.searchsorted(gaps.ends, windows.starts, "right")
    counts = np.maximum(np.searchsorted(gaps.starts, windows.ends) - first, 0)
    owners = np.repeat(np.arange(windows.size), counts)
    places = np.arange(len(owners)) + (first - np.cumsum(counts) + counts)[owners]
    return windows.take(owners).within(gaps.take(places)), owners
