"""The keys and rows of tracks for some queries, and the way back from their counts to tables."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.adp import Weights
from gramc.alphabet import Alphabet, Batch, Floats, Integers
from gramc.compiler.lookups import CODES, Lookups, Reading
from gramc.errors import LimitError

Keys = NDArray[np.int32]

MOST_KEYS = 2**31 - 1


class Blends(NamedTuple):
    """Classes that stand for several others: windows with a degenerate or a missing letter.

    Each has the mean of its members' log weights. The members of one lie together.
    """

    starts: Integers
    members: Integers
    shares: Floats

    def extend(self, rows: Floats) -> Floats:
        if not len(self.starts):
            return rows
        return np.concatenate(
            [rows, np.add.reduceat(self._shared(rows[self.members]), self.starts)]
        )

    def fold(self, counts: Floats) -> Floats:
        """The transpose of `extend`."""
        if not len(self.starts):
            return counts
        plain = len(counts) - len(self.starts)
        sizes = np.diff(self.starts, append=len(self.members))
        folded = counts[:plain].copy()
        np.add.at(folded, self.members, self._shared(np.repeat(counts[plain:], sizes, axis=0)))
        return folded

    def _shared(self, rows: Floats) -> Floats:
        return np.asarray((rows.T * self.shares).T)


class Classes(NamedTuple):
    keys: Keys  # by position
    size: int
    blends: Blends


@dataclass(frozen=True)
class Queries:
    """A batch, with each input beside its codes, and each table of position weights by sequence."""

    batch: Batch
    inputs: Mapping[str, NDArray[np.integer[Any]]]
    positions: Mapping[str, list[Floats]]

    def slice(self, start: int, end: int) -> "Queries":
        first, last = self.batch.offsets[[start, end]]
        return Queries(
            self.batch.slice(start, end),
            {name: values[first:last] for name, values in self.inputs.items()},
            {name: values[start:end] for name, values in self.positions.items()},
        )


class Tracks:
    """For each track, `keys` has an array for each side. Their sum numbers a row."""

    def __init__(self, lookups: Lookups, queries: Queries) -> None:
        self.lookups, self.queries = lookups, queries
        windows = {side for track in lookups.tracks for side in track.sides if side}
        self._classes = {x: _classes(x, queries, lookups.scoring.alphabet) for x in windows}
        self.keys: list[list[Keys]] = []
        for track in lookups.tracks:
            if not track.sides[0]:
                self.keys.append(_position_keys(queries.batch, len(track.sides)))
                continue
            sides = [self._classes[side] for side in track.sides]
            _check_keys(math.prod(side.size for side in sides))
            self.keys.append([x.keys * sides[-1].size for x in sides[:-1]] + [sides[-1].keys])

    def rows(self, log_weights: Mapping[str, Floats]) -> list[Floats]:
        """Return each track's log weights. Columns are on the last axis."""
        found = []
        for track, places in zip(self.lookups.tracks, self.lookups.places, strict=True):
            table = track.table
            if not isinstance(table, Weights):
                parts = self.queries.positions[table.name]
                found.append(np.concatenate([x.reshape(-1, math.prod(table.shape)) for x in parts]))
                continue
            rows = log_weights.get(table.name, table.initial).ravel()[places]
            for axis, side in enumerate(track.sides):
                rows = self._classes[side].blends.extend(rows.swapaxes(0, axis)).swapaxes(0, axis)
            found.append(np.ascontiguousarray(rows))
        return found

    def add_counts(self, by_track: list[Floats], counts: Mapping[str, Floats]) -> None:
        """Add counts that lie as `rows` to those of the tables."""
        for track, places, own in zip(
            self.lookups.tracks, self.lookups.places, by_track, strict=True
        ):
            if places is not None and track.table.name in counts:
                for axis, side in enumerate(track.sides):
                    own = self._classes[side].blends.fold(own.swapaxes(0, axis)).swapaxes(0, axis)
                counts[track.table.name].reshape(-1)[places] += own

    def position_counts(self, by_track: list[Floats]) -> dict[str, list[Floats]]:
        """Return the counts of position weights, shaped as those were given."""
        found = {}
        for track, own in zip(self.lookups.tracks, by_track, strict=True):
            if (parts := self.queries.positions.get(track.table.name)) is not None:
                flat = np.split(own.ravel(), np.cumsum([x.size for x in parts[:-1]], dtype=int))
                found[track.table.name] = [
                    x.reshape(like.shape) for x, like in zip(flat, parts, strict=True)
                ]
        return found


def _check_keys(count: int) -> None:
    if count > MOST_KEYS:
        raise LimitError(f"a table would need {count:,} rows; the limit is {MOST_KEYS:,}")


def _position_keys(batch: Batch, sides: int) -> list[Keys]:
    sizes = batch.lengths**sides
    _check_keys(int(sizes.sum()))
    everywhere = np.arange(len(batch.codes), dtype=np.int32)
    if sides == 1:
        return [everywhere]
    within = everywhere - np.repeat(batch.offsets[:-1], batch.lengths)
    rows = np.repeat(np.cumsum(sizes) - sizes, batch.lengths)
    rows += within * np.repeat(batch.lengths, batch.lengths)
    return [rows.astype(np.int32), within.astype(np.int32)]


def _shifted(values: NDArray[Any], offsets: Integers, by: int, missing: int) -> NDArray[Any]:
    """Return what lies `by` after each position, or `missing` beyond its own sequence."""
    if not by:
        return values
    moved = np.roll(values, -by)
    starts, ends = offsets[:-1], offsets[1:]
    for k in range(min(abs(by), int((ends - starts).max()))):
        moved[(starts + k if by < 0 else ends - 1 - k)[ends - starts > k]] = missing
    return moved


def _classes(window: tuple[Reading, ...], queries: Queries, alphabet: Alphabet) -> Classes:
    batch = queries.batch
    read, meanings = [], []
    for source, offset in window:
        plain = source is None or source.name == CODES
        values = batch.codes if source is None or plain else queries.inputs[source.name]
        shares = np.eye(source.size) if source else alphabet.shares
        read.append(_shifted(values, batch.offsets, offset, len(shares)))
        meanings.append(np.vstack([shares, np.full(shares.shape[1], 1 / shares.shape[1])]))
    sizes = [each.shape[1] for each in meanings]
    _check_keys(plain_classes := math.prod(sizes))
    keys = read[0].astype(np.int32)
    for values, size in zip(read[1:], sizes[1:], strict=True):
        keys *= size
        keys += values
    unclear = read[0] >= sizes[0]
    for values, size in zip(read[1:], sizes[1:], strict=True):
        unclear |= values >= size
    if not len(where := np.flatnonzero(unclear)):
        return Classes(keys, plain_classes, Blends(where, where, np.zeros(0)))
    codes = list(map(len, meanings))
    windows, numbers = np.unique(
        np.ravel_multi_index([values[where] for values in read], codes), return_inverse=True
    )
    keys[where] = plain_classes + numbers

    owners, members = np.arange(len(windows)), np.zeros(len(windows), np.int64)
    shares = np.ones(len(windows))
    for code, meaning in zip(np.unravel_index(windows, codes), meanings, strict=True):
        parents, values = np.nonzero((meaning > 0)[code[owners]])
        owners = owners[parents]
        members = members[parents] * meaning.shape[1] + values
        shares = shares[parents] * meaning[code[owners], values]
    starts = np.searchsorted(owners, np.arange(len(windows)))
    return Classes(keys, plain_classes + len(windows), Blends(starts, members, shares))
