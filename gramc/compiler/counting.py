"""Exact counts of any size: the counting kernel modulo several primes, then Chinese remainders."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from gramc.adp import WeightedGrammar
from gramc.alphabet import Floats
from gramc.compiler.compiled import MAX_LENGTH
from gramc.compiler.program import Program
from gramc.compiler.semirings import LOG_SUM, MODULAR, Semiring
from gramc.compiler.shapes import Kind
from gramc.compiler.structs import Struct
from gramc.compiler.threads import run_threads, thread_count
from gramc.errors import InputError, LimitError

_PRIME_BITS = 25  # Primes are just below 2^26, so that products of residues are exact in float64.
_MAX_WORK = 2e10  # multiplications for each prime


class ParseCounter:
    """Counts derivations by query length, for a grammar whose rules take any letter."""

    def __init__(self, weighted: WeightedGrammar, instructions: str | None = None) -> None:
        allowed = np.where(weighted.weights > -np.inf, 0.0, -np.inf)
        plain = WeightedGrammar(weighted.grammar, allowed, [None] * len(allowed), weighted.alphabet)
        self.program = Program(plain, instructions, lengths_only=True)

    def count(self, length: int, cpu: int | None = None) -> int:
        if length < 0:
            raise InputError("the length cannot be negative")
        splits = sum(node.kind == Kind.SPLIT for node in self.program.lowered.flow.circuit.nodes)
        if length > (longest := min(MAX_LENGTH, math.isqrt(int(2 * _MAX_WORK / (splits or 1))))):
            raise LimitError(f"this model's parses can be counted up to a length of {longest:,}")
        bits = self._run(LOG_SUM, length, np.ones(1), cpu)[0]
        if bits == -np.inf:
            return 0
        primes = list(islice(_primes(), int(bits + 1) // _PRIME_BITS + 1))
        residues = self._run(MODULAR, length, np.array(primes, float), cpu)
        value, modulus = 0, 1
        for prime, residue in zip(primes, residues.tolist(), strict=True):
            value += modulus * ((int(residue) - value) * pow(modulus, -1, prime) % prime)
            modulus *= prime
        return value

    def _run(self, semiring: Semiring, length: int, moduli: Floats, cpu: int | None) -> Floats:
        ffi, target = self.program.ffi, self.program.target(semiring)._replace(wide=True)
        driver, plan = self.program.load(target, "count")
        groups = -(-len(moduli) // target.lanes)
        values = np.resize(moduli, groups * target.lanes)
        job = Struct(ffi, "gramc_job", {"count": len(values), "bits": values})
        run_threads(
            lambda address: driver.count(
                plan.pointer, length, job.pointer, ffi.cast("void *", address)
            ),
            job.pointer,
            min(thread_count(cpu), groups),
            driver.workspace(plan.pointer, ffi.NULL, length),
            f"counting at length {length:,}",
        )
        return values[: len(moduli)]


def _primes() -> Iterator[int]:
    top = 1 << (_PRIME_BITS + 1)
    divisors = np.arange(3, math.isqrt(top) + 1, 2)
    return (odd for odd in range(top - 1, top // 2, -2) if (odd % divisors).all())
