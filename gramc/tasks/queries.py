"""Sequences for a grammar of the user's own, with their inputs and labels, checked and encoded."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gramc.adp import PositionWeights
from gramc.alphabet import Batch, Floats
from gramc.compiler.lookups import LABELS, Lookups
from gramc.compiler.tracks import Queries
from gramc.errors import InputError, option

Sequences: TypeAlias = str | Sequence[str] | Batch
Inputs: TypeAlias = Mapping[str, Any]
"""By name, an array for each sequence; or for one sequence that is a string, just its array."""
Labels: TypeAlias = str | ArrayLike | Sequence[str | ArrayLike]
"""For each sequence a string, with ``?`` for any label, or label numbers, with -1 for any."""

UNKNOWN = "?"


def queries(
    lookups: Lookups, sequences: Sequences, inputs: Inputs, labels: Labels | None
) -> Queries:
    scoring, single = lookups.scoring, isinstance(sequences, str)
    if isinstance(sequences, Batch):
        batch = sequences
        if batch.codes.max(initial=0) >= len(scoring.alphabet.letters):
            raise InputError(f"the batch is not encoded in the {scoring.alphabet.name} alphabet")
    else:
        batch = scoring.alphabet.encode([sequences] if isinstance(sequences, str) else sequences)

    def each(what: str, given: Any) -> Iterator[tuple[str, Any, int]]:
        parts = [given] if single else given
        if isinstance(parts, str) or len(parts) != len(batch):
            raise InputError(f"{what} must be a list with one item for each of the sequences")
        for number, length in enumerate(batch.lengths.tolist()):
            yield f"{what} of sequence {number + 1}", parts[number], length

    sides = {x.table.name: x for x in lookups.tracks if isinstance(x.table, PositionWeights)}
    wanted = {**scoring.inputs, **sides}
    for name in inputs:
        if not wanted:
            raise InputError(f"this grammar has no input {name!r}, nor any other")
        option("input", name, wanted)
    if missing := [name for name in wanted if name not in inputs]:
        raise InputError(f"this grammar needs the input {missing[0]!r}")

    numbers = {
        name: _joined([_numbers(*x, 0, source.size) for x in each(repr(name), inputs[name])])
        for name, source in scoring.inputs.items()
    }
    if labels is not None:
        names = scoring.label_names
        known = _joined([_labels(*x, names) for x in each("the labels", labels)])
        numbers[LABELS] = np.where(known < 0, np.int32(len(names)), known)
    positions = {
        name: [
            checked_logs(what, values, (length,) * len(track.sides) + track.table.shape)
            for what, values, length in each(repr(name), inputs[name])
        ]
        for name, track in sides.items()
    }
    return Queries(batch, numbers, positions)


def checked_logs(what: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(values, dtype=float)
    if array.shape != shape:
        raise InputError(f"{what} must have the shape {shape}, not {array.shape}")
    if not array.max(initial=0) < 1e100:
        raise InputError(f"{what} holds NaN or infinity; only minus infinity is a log weight")
    return array


def _joined(parts: list[NDArray[np.int32]]) -> NDArray[np.int32]:
    return np.concatenate([np.zeros(0, np.int32), *parts])


def _numbers(what: str, values: ArrayLike, length: int, least: int, end: int) -> NDArray[np.int32]:
    array = np.asarray(values)
    if array.shape != (length,):
        raise InputError(f"{what} must have the shape ({length},), not {array.shape}")
    if length and (array.dtype.kind not in "biu" or array.min() < least or array.max() >= end):
        raise InputError(f"{what} must hold whole numbers from {least} to {end - 1}")
    return array.astype(np.int32)


def _labels(what: str, given: Any, length: int, names: Sequence[str]) -> NDArray[np.int32]:
    if isinstance(given, str):
        known = {UNKNOWN: -1} | {name: number for number, name in enumerate(names)}
        if strangers := set(given) - known.keys():
            raise InputError(
                f"{what} hold {min(strangers)!r}; this grammar's labels are {', '.join(names)}"
            )
        given = np.fromiter(map(known.__getitem__, given), np.int32, len(given))
    return _numbers(what, given, length, -1, len(names))
