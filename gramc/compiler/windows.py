"""Windows: stretches of one array of codes, which searches pass from stage to stage."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Batch, Bytes, Integers
from gramc.compiler.structs import Fields, Struct


class Windows(NamedTuple):
    """Each covers ``codes[start:end]``."""

    starts: Integers
    ends: Integers

    @classmethod
    def none(cls) -> "Windows":
        return cls(*np.zeros((2, 0), np.int64))

    @property
    def lengths(self) -> Integers:
        return self.ends - self.starts

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, chosen: Integers | NDArray[np.bool_]) -> "Windows":
        return Windows(self.starts[chosen], self.ends[chosen])

    def beside(self, other: "Windows") -> "Windows":
        return Windows(*map(np.concatenate, zip(self, other, strict=True)))

    def within(self, bounds: "Windows") -> "Windows":
        return Windows(np.maximum(self.starts, bounds.starts), np.minimum(self.ends, bounds.ends))

    def merged(self) -> "Windows":
        """Join those that overlap. The result is in order."""
        starts, ends = np.sort(self.starts), np.sort(self.ends)
        breaks = np.ones(len(starts) + 1, bool)
        breaks[1:-1] = starts[1:] >= ends[:-1]
        return Windows(starts[breaks[:-1]], ends[breaks[1:]])

    def touching(self) -> "Windows":
        """Join each to the next if it ends where that starts."""
        breaks = np.ones(self.size + 1, bool)
        breaks[1:-1] = self.starts[1:] != self.ends[:-1]
        return Windows(self.starts[breaks[:-1]], self.ends[breaks[1:]])

    def outermost(self) -> Integers:
        """Return the numbers of those that lie in no other, and of one among equals."""
        order = np.lexsort((-self.ends, self.starts))
        return order[np.diff(np.maximum.accumulate(self.ends[order]), prepend=-1) > 0]

    def batch(self, text: "Text") -> Batch:
        offsets = np.append(0, np.cumsum(self.lengths))
        places = np.arange(offsets[-1]) + np.repeat(self.starts - offsets[:-1], self.lengths)
        return Batch(text.codes[places], offsets)

    def cut(self, step: int, overlap: int) -> "Windows":
        """Cut into pieces of at most `step` + `overlap`, so that one holds any `overlap` codes."""
        counts = np.maximum(-((overlap - self.lengths) // step), 1)
        firsts = np.cumsum(counts) - counts
        starts = np.repeat(self.starts - firsts * step, counts) + np.arange(counts.sum()) * step
        return Windows(starts, np.minimum(starts + step + overlap, np.repeat(self.ends, counts)))


class Text(NamedTuple):
    """The codes that windows refer to, and a flag that stops all work on them."""

    codes: Bytes
    stop: NDArray[np.int32]

    def job(self, ffi: Any, name: str, windows: Windows, order: Integers, **fields: Any) -> Struct:
        """Return a struct that starts with a `gramc_windows`."""
        own: Fields = {**self._asdict(), **windows._asdict(), "order": order, "count": len(order)}
        described = Struct(ffi, "gramc_windows", own)
        job = Struct(ffi, name, fields, windows=described.pointer[0])
        job.keep(described)
        return job


def collected(ffi: Any, driver: Any, items: Any, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Take over a list that C has allocated."""
    return np.frombuffer(ffi.buffer(ffi.gc(items, driver.release), count * dtype.itemsize), dtype)


def distinct(numbers: Integers) -> Integers:
    """Return the values among small natural numbers, without the slow imports of `np.unique`."""
    return np.flatnonzero(np.bincount(numbers))
