"""A compiled grammar with lookups: scores, counts, posteriors and derivations, in float64."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats, Integers
from gramc.compiler.cache import default_cache
from gramc.compiler.charts import chart_plan
from gramc.compiler.linear import is_linear, linear_plan
from gramc.compiler.lookups import Lookups
from gramc.compiler.semirings import LOG_SUM, MAX_PLUS_64, ODDS_64, Semiring, unsettled
from gramc.compiler.structs import Fields, Struct
from gramc.compiler.targets import Target, instruction_set, load_parser
from gramc.compiler.threads import fitting_threads, thread_count
from gramc.compiler.tracks import Queries, Tracks
from gramc.errors import LimitError

Result = TypeVar("Result")
Numbers = NDArray[np.int32]

_SUMS = (ODDS_64, LOG_SUM)
_PIECE_WORK = 3e7  # operations that are worth a piece of their own
_MOST_PIECES = 64
_ALIGNMENT = 64
_MOST_KEPT = 1 << 25
_kept = threading.local()  # a small workspace, since fresh pages cost more than a short query


class Task(IntEnum):
    """As `gramc_parser_task` in runtime/parser_plan.h."""

    SCORE = 0
    OUTSIDE = 1
    TRACE = 2


class Piece(NamedTuple):
    """Consecutive queries. Pieces do not depend on the threads, so neither do sums over them."""

    first: int
    tracks: Tracks
    work: float


class Counts(NamedTuple):
    """Expected uses in a parse, summed over sequences: the gradient of their `inside` scores."""

    inside: Floats  # by sequence
    rules: Floats  # by rule number
    tables: dict[str, Floats]
    positions: dict[str, list[Floats]]  # shaped as the position weights were given


class Traced(NamedTuple):
    score: float
    rules: Numbers
    labels: Numbers


class Parser:
    """Log weights and scores are natural logarithms."""

    def __init__(
        self, lookups: Lookups, instructions: str | None = None, charts: bool = False
    ) -> None:
        """`charts` gives even a right-linear grammar whole tables."""
        self.lookups = lookups
        self.plan = (linear_plan if not charts and is_linear(lookups) else chart_plan)(lookups)
        self.instructions, self.ffi = instruction_set(instructions), default_cache().ffi
        self._struct = Struct(self.ffi, f"gramc_{self.plan.layout}", dict(self.plan.fields))
        self.drivers: dict[Semiring, Any] = {}

    def pieces(self, queries: Queries) -> list[Piece]:
        work = np.polyval([*self.plan.work[::-1], 1e3], queries.batch.lengths.astype(float))
        if 0 < (total := work.sum()) < _PIECE_WORK:
            return [Piece(0, Tracks(self.lookups, queries), total)]
        before = np.cumsum(work) - work
        shares = before // max(_PIECE_WORK, total / _MOST_PIECES)
        cuts = [*np.flatnonzero(np.diff(shares, prepend=-1)).tolist(), len(work)]
        return [
            Piece(a, Tracks(self.lookups, queries.slice(a, b)), work[a:b].sum())
            for a, b in pairwise(cuts)
        ]

    def inside(
        self, pieces: list[Piece], log_weights: Mapping[str, Floats], cpu: int | None
    ) -> Floats:
        found = self._each(Task.SCORE, _SUMS, pieces, log_weights, cpu, lambda run: run.finish())
        return np.concatenate([[], *found])

    def posteriors(
        self, pieces: list[Piece], log_weights: Mapping[str, Floats], cpu: int | None
    ) -> list[Floats]:
        labels = len(self.lookups.scoring.label_names)

        def work(run: _Run) -> list[Floats]:
            rows = np.empty((len(run.batch.codes), labels))
            scores = run.finish(posteriors=rows)
            found = np.split(rows, run.batch.offsets[1:-1])
            for number in np.flatnonzero(scores == -np.inf):
                found[number][:] = 0
            return found

        positions = sum(len(piece.tracks.queries.batch.codes) for piece in pieces)
        fitting_threads(1, 8 * labels * positions, "the table of posteriors")
        found = self._each(Task.OUTSIDE, _SUMS, pieces, log_weights, cpu, work)
        return [rows for each in found for rows in each]

    def counts(
        self,
        pieces: list[Piece],
        log_weights: Mapping[str, Floats],
        sequence_weights: Floats,
        cpu: int | None,
    ) -> Counts:
        def work(run: _Run) -> tuple[Floats, list[Floats]]:
            run.counts = [_aligned(x.shape) for x in (*run.rows, self.plan.base_bits)]
            return run.finish(sequence_weights=sequence_weights[run.piece.first :]), run.counts

        found = self._each(Task.OUTSIDE, _SUMS, pieces, log_weights, cpu, work)
        tables = {name: np.zeros(x.shape) for name, x in log_weights.items()}
        positions: dict[str, list[Floats]] = {
            name: [] for name in self.lookups.scoring.tables if name not in tables
        }
        by_slot = np.zeros(len(self.plan.base_bits))
        for piece, (_, (*by_track, own)) in zip(pieces, found, strict=True):
            by_slot += own
            piece.tracks.add_counts(by_track, tables)
            for name, parts in piece.tracks.position_counts(by_track).items():
                positions[name] += parts
        slots, rules = self.plan.marks.T
        by_rule = np.bincount(rules, by_slot[slots], len(self.lookups.sites)).astype(float)
        self.lookups.add_rule_counts(by_rule, tables)
        return Counts(np.concatenate([[], *(x for x, _ in found)]), by_rule, tables, positions)

    def derivations(
        self,
        pieces: list[Piece],
        log_weights: Mapping[str, Floats],
        draws: int,
        seed: int | None,
        cpu: int | None,
    ) -> list[list[Traced]]:
        """Return each query's best derivation, or with a seed, samples with its Inside score."""

        def work(run: _Run) -> list[list[Traced]]:
            labels = np.empty((draws, len(run.batch.codes)), np.int32)
            spans = np.zeros((len(run.batch), draws, 2), np.int64)
            scores = run.finish(labels=labels, spans=spans, draws=draws, seed=(seed or 0) % 2**64)
            return [
                [
                    Traced(score, run.rules[number][a:b], own[start:end])
                    for own, (a, b) in zip(labels, spans[number].tolist(), strict=True)
                    if score > -math.inf
                ]
                for number, (score, (start, end)) in enumerate(
                    zip(scores.tolist(), pairwise(run.batch.offsets.tolist()), strict=True)
                )
            ]

        positions = sum(len(x.tracks.queries.batch.codes) + 64 for x in pieces)
        fitting_threads(1, 8 * draws * positions, "the list of parses")
        semirings = (MAX_PLUS_64,) if seed is None else _SUMS
        found = self._each(Task.TRACE, semirings, pieces, log_weights, cpu, work)
        return [traced for each in found for traced in each]

    def driver(self, semiring: Semiring) -> Any:
        if semiring not in self.drivers:
            target = Target(semiring, self.instructions, False, 16, layout=self.plan.layout)
            self.drivers[semiring] = load_parser(target, self.plan.shape)
        return self.drivers[semiring]

    def room(self, semiring: Semiring, task: Task, length: int) -> int:
        return int(self.driver(semiring).room(self._struct.pointer, task, length))

    def call(self, semiring: Semiring, fields: Fields, longest: int) -> Struct:
        job = Struct(self.ffi, "gramc_parser_job", fields)
        size = self.room(semiring, Task(int(fields["task"])), longest) // 8 + 1
        if len(room := vars(_kept).get("room", ())) < size:
            room = _aligned((size,))
            _kept.room = room if room.nbytes < _MOST_KEPT else ()
        workspace = self.ffi.cast("void *", room.ctypes.data)
        if not self.driver(semiring).parse(self._struct.pointer, job.pointer, workspace):
            raise LimitError("there is not enough memory for the derivations")
        return job

    def _each(
        self,
        task: Task,
        semirings: Sequence[Semiring],
        pieces: list[Piece],
        log_weights: Mapping[str, Floats],
        cpu: int | None,
        work: Callable[["_Run"], Result],
    ) -> list[Result]:
        slots, rules = self.plan.marks.T
        by_rule = self.lookups.rule_weights(log_weights)
        by_slot = self.plan.base_bits + np.bincount(slots, by_rule[rules], len(self.plan.base_bits))
        stop = np.zeros(1, np.int32)

        def one(piece: Piece) -> Result:
            rows = piece.tracks.rows(log_weights)
            return work(_Run(self, task, semirings, piece, rows, by_slot, stop))

        longest = max([int(x.tracks.queries.batch.lengths.max()) for x in pieces], default=0)
        threads = fitting_threads(
            min(thread_count(cpu), len(pieces)),
            self.room(semirings[0], task, longest),
            f"a sequence of {longest:,} letters",
        )
        if sum(piece.work for piece in pieces) < _PIECE_WORK:
            return list(map(one, pieces))
        with ThreadPoolExecutor(threads) as pool:  # C cannot see Ctrl-C, so this thread only waits.
            try:
                return list(pool.map(one, pieces))
            finally:
                stop[0] = 1


class _Run:
    """One task on one piece. `counts`, if set, lie as each track's rows and then as the slots."""

    def __init__(
        self,
        parser: Parser,
        task: Task,
        semirings: Sequence[Semiring],
        piece: Piece,
        rows: list[Floats],
        by_slot: Floats,
        stop: Numbers,
    ) -> None:
        self.parser, self.task, self.semirings, self.piece = parser, task, semirings, piece
        self.rows, self.by_slot, self.stop = rows, by_slot, stop
        self.batch = piece.tracks.queries.batch
        self.counts: list[Floats] = []
        self.rules: dict[int, Numbers] = {}  # by sequence, the array that its spans lie in

    def finish(self, **more: Any) -> Floats:
        """Return the scores, each from the first semiring that can vouch for it."""
        bits, everything = np.full(len(self.batch), np.nan), np.arange(len(self.batch))
        for each in self.counts:
            each[...] = 0
        usable = [x for x in self.semirings if x.logarithmic or self._fits(x)]
        for semiring, order in unsettled(usable, bits, everything):
            if self.stop[0]:
                break
            if self._call(semiring, order, bits, more):
                # It gave up on a sequence when part of that one's counts were already added.
                for each in self.counts:
                    each[...] = 0
                self._call(semiring, order[~np.isnan(bits[order])], bits, more)
        return np.asarray(bits * math.log(2))

    def _fits(self, semiring: Semiring) -> bool:
        limit = semiring.widest * math.log(2)
        return all(
            not ((np.abs(x) > limit) & (x > -np.inf)).any() for x in (*self.rows, self.by_slot)
        )

    def _call(self, semiring: Semiring, order: Integers, bits: Floats, more: Fields) -> bool:
        """Return whether the counts are spoilt."""
        parser = self.parser
        counts: Sequence[Floats | None] = self.counts or [None for _ in self.rows]
        rows = [_values(semiring, each) for each in self.rows]
        tracks = [
            [0 if x is None else x.ctypes.data for x in (keys[0], keys[-1], values, own)]
            + [values.shape[-1]]
            for keys, values, own in zip(self.piece.tracks.keys, rows, counts, strict=False)
        ]
        fields: Fields = {
            "task": self.task,
            "offsets": self.batch.offsets,
            "order": order,
            "count": len(order),
            "first_number": self.piece.first,
            "positions": len(self.batch.codes),
            "stop": self.stop,
            "tracks": np.array(tracks, np.uintp),
            "weights": _values(semiring, self.by_slot),
            "bits": bits,
            **({"counts": self.counts[-1]} if self.counts else {}),
            **more,
        }
        longest = int(self.batch.lengths[order].max(initial=0))
        # Room that stays unused is never touched. If it is too little, the job says what it needs.
        wanted = int(more.get("draws", 0)) * (3 * len(self.batch.codes) + 256 * len(order))
        while True:
            rules = np.empty(wanted, np.int32)
            job = parser.call(semiring, fields | {"rules": rules, "rule_count": wanted}, longest)
            if (wanted := job.pointer.rule_count) <= len(rules):
                self.rules |= dict.fromkeys(order.tolist(), rules)
                return bool(job.pointer.spoilt and self.counts)


def _values(semiring: Semiring, log_weights: Floats) -> Floats:
    """Return weights as a semiring holds them, with a vector to spare behind them."""
    values = _aligned((log_weights.size + _ALIGNMENT // 8,))
    values[log_weights.size :] = 0
    own = values[: log_weights.size].reshape(log_weights.shape)
    if semiring.logarithmic:
        return np.divide(log_weights, math.log(2), out=own)
    return np.exp(log_weights, out=own)


def _aligned(shape: tuple[int, ...]) -> Floats:
    size = math.prod(shape)
    memory = np.empty(size + _ALIGNMENT // 8)
    start = -memory.ctypes.data % _ALIGNMENT // 8
    return memory[start : start + size].reshape(shape)
