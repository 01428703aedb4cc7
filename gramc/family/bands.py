"""From a profile's bands to a model's. Bands are [sequence, gap, first or last position]."""

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Integers


def missing_ends(
    bands: NDArray[np.int32], lengths: Integers, truncated: bool
) -> tuple[NDArray[np.int32], Integers]:
    """Return bands, with the last gap that may lie before each query and the first after it.

    Without truncation, the model may have to delete its way through such gaps, so they get bands.
    """
    first, last = bands[..., 0], bands[..., 1]
    held, ends, gaps = first <= last, lengths[:, None], np.arange(bands.shape[1])
    before = np.where(held & (first <= 1), gaps, 0).max(axis=1, keepdims=True)
    after = np.where(held & (last == ends), gaps, gaps[-1]).min(axis=1, keepdims=True)
    first, last = np.where(held, first, ends + 1), np.where(held, last, -1)
    # The profile starts with a residue, and the model in the gap before it.
    at_start = first <= 1 if truncated else gaps <= before
    at_start[:, :-1] |= at_start[:, 1:].copy()
    at_end = (gaps >= after) & (not truncated)
    first = np.where(at_start, 0, np.where(at_end, np.minimum(first, ends), first))
    last = np.where(at_end, ends, np.where(at_start, np.maximum(last, 0), last))
    return np.stack([first, last], axis=2).astype(np.int32), np.hstack([before, after])


def joined(bands: NDArray[np.int32], lengths: Integers) -> NDArray[np.int32]:
    """Widen bands until each overlaps the next, from the query's start to its end."""
    first = np.minimum.accumulate(bands[:, ::-1, 0], axis=1)[:, ::-1]
    last = np.maximum.accumulate(bands[:, :, 1], axis=1).clip(0)
    low = np.minimum(first, np.pad(last[:, :-1], ((0, 0), (1, 0))))
    high = np.maximum(last, np.hstack([first[:, 1:], lengths[:, None]]))
    return np.stack([low, np.minimum(high, lengths[:, None])], axis=2).astype(np.int32)


def completed(
    bands: NDArray[np.int32], lengths: Integers, holds: tuple[bool, bool]
) -> NDArray[np.int32]:
    """For a hit anywhere in its query, give the gaps that the profile skipped their neighbours'.

    Gaps that may be missing at an end of the query that the hit `holds` get that end.
    """
    first, last = bands[..., 0].copy(), bands[..., 1].copy()
    # The profile starts with a residue, and the model in the gap before it.
    first[:, :-1] = np.minimum(first[:, :-1], first[:, 1:] - 1)
    skipped, gaps = bands[..., 0] > bands[..., 1], np.arange(bands.shape[1])
    before = np.maximum.accumulate(np.where(skipped, -1, gaps), axis=1)
    after = np.minimum.accumulate(np.where(skipped, len(gaps), gaps)[:, ::-1], axis=1)[:, ::-1]
    before, after = np.where(before < 0, after, before), np.where(after > gaps[-1], before, after)
    first = np.take_along_axis(first, before.clip(0, gaps[-1]), axis=1) - skipped
    last = np.take_along_axis(last, after.clip(0, gaps[-1]), axis=1)
    if any(holds):
        before, after = np.hsplit(missing_ends(bands, lengths, True)[1], 2)
        first[holds[0] & (gaps <= before)] = 0
        last = np.where(holds[1] & (gaps >= after), lengths[:, None], last)
    return np.stack([first, last], axis=2).clip(0, lengths[:, None, None]).astype(np.int32)
