"""Random walks through a finite automaton, by runtime/markov.c."""

import numpy as np

from gramc.alphabet import Bytes, Floats, Integers
from gramc.compiler.cache import default_cache

_DRAWS = 1 << 16  # This many stay in the processor's cache.


class Walker:
    """Both tables go by [state, code]: the code's probability, and the state that it leads to."""

    def __init__(self, probabilities: Floats, successors: Integers) -> None:
        assert probabilities.shape == successors.shape
        assert 0 <= successors.min() <= successors.max() < len(successors)
        cache = default_cache()
        self._walk, self._pointer = cache.runtime("markov").gramc_walk, cache.ffi.from_buffer
        self._tables = (
            self._pointer("double[]", probabilities.cumsum(axis=1)),
            self._pointer("int32_t[]", successors.astype(np.int32)),
            probabilities.shape[1],
        )

    def walk(self, length: int, random: np.random.Generator) -> Bytes:
        """Return the codes of a walk from state 0, each chosen by one value of `random.random`."""
        codes, state = np.empty(length, np.uint8), 0
        for start in range(0, length, _DRAWS):
            part = codes[start : start + _DRAWS]
            draws = self._pointer("double[]", random.random(len(part)))
            state = self._walk(
                *self._tables, state, draws, self._pointer("uint8_t[]", part), len(part)
            )
        return codes
