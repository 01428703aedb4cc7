"""Derivations from a compiled grammar: the best ones, or samples."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Batch, Floats
from gramc.compiler.plan import circuit_fields
from gramc.compiler.program import Program, longest_first
from gramc.compiler.schedule import Keep
from gramc.compiler.semirings import CYK, LOG_SUM, ODDS_64, Semiring, unsettled
from gramc.compiler.structs import Fields, Struct
from gramc.errors import InputError, LimitError

Derivation = NDArray[np.int32]
"""Rule numbers in leftmost order, as `gramc.adp.replay` takes them."""

_MAX_DRAWS = 1_000_000


class Request(NamedTuple):
    """How many derivations are wanted of each sequence: the best, or with a seed, samples."""

    draws: int = 1
    seed: int | None = None

    @property
    def semirings(self) -> Sequence[Semiring]:
        return CYK if self.seed is None else (ODDS_64, LOG_SUM)

    @property
    def keep(self) -> Keep:
        return Keep.STRIP if self == (1, None) else Keep.EVERYTHING


class Deriver:
    """Each method also returns the sequences' scores: CYK's for the best, Inside's for samples."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._circuits: dict[tuple[Keep, Semiring], Fields] = {}

    def rules(
        self, batch: Batch, request: Request, cpu: int | None = None
    ) -> tuple[Floats, list[list[Derivation]]]:
        """Return each sequence's derivations: fewer than requested only if it has no more."""
        bits, found = self._derive(batch, request, cpu, None)
        return bits, [
            [flat[a + 1 : b] for a, b in pairwise([-1, *np.flatnonzero(flat < 0).tolist()])]
            for flat in found
        ]

    def labels(
        self, batch: Batch, request: Request, cpu: int | None = None
    ) -> tuple[Floats, list[NDArray[np.int32]]]:
        """Return for each sequence the labels of its residues, by [derivation, position]."""
        labels = np.full(len(batch.codes) * request.draws, -1, np.int32)
        bits, _ = self._derive(batch, request, cpu, labels)
        ends = (batch.offsets * request.draws).tolist()
        return bits, [
            labels[a:b].reshape(request.draws, (b - a) // request.draws) for a, b in pairwise(ends)
        ]

    def _derive(
        self, batch: Batch, request: Request, cpu: int | None, labels: NDArray[np.int32] | None
    ) -> tuple[Floats, list[NDArray[np.int32]]]:
        if not 1 <= request.draws <= _MAX_DRAWS:
            raise InputError(f"the number of parses must be from 1 to {_MAX_DRAWS:,}")
        program, ffi, keep = self.program, self.program.ffi, request.keep
        bits = np.full(len(batch), np.nan)
        found = [np.zeros(0, np.int32)] * len(batch)
        usable = program.usable(request.semirings, scaled=False)
        for semiring, order in unsettled(usable, bits, longest_first(batch)):
            target = program.target(semiring, batch)
            keeping = program.load(target, "trace", keep)
            lean = program.load(target, "trace") if keep == Keep.STRIP else keeping
            rules, sizes = ffi.new("int32_t *[]", len(batch)), np.zeros(len(batch), np.int64)
            fields: Fields = {
                **self._circuit(keep, semiring),
                "whole": keep == Keep.EVERYTHING,
                "draws": request.draws,
                "seed": (request.seed or 0) % 2**64,
                "sizes": sizes,
            }
            fields |= {} if labels is None else {"labels": labels}
            tracing = Struct(
                ffi, "gramc_tracing", fields, keeping=keeping.plan.pointer, rules=rules
            )
            try:
                program.run(target, batch, order, bits, cpu, (lean, tracing))
                for number in order[bits[order] > -np.inf].tolist():
                    if not sizes[number]:
                        raise LimitError("there is not enough memory for the derivations")
                    if labels is None:
                        memory = ffi.buffer(rules[number], 4 * sizes[number])
                        found[number] = np.frombuffer(memory, np.int32).copy()
            finally:
                for pointer in rules:
                    lean.driver.release(pointer)
        return bits, found

    def _circuit(self, keep: Keep, semiring: Semiring) -> Fields:
        if (keep, semiring) not in self._circuits:
            lowered = self.program.lowered
            self._circuits[keep, semiring] = circuit_fields(
                lowered.flow, lowered.scheduled(keep)[0], lowered.gauged, semiring
            )
        return self._circuits[keep, semiring]
