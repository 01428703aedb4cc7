// What Python and markov.c share. cffi reads this file too, so it holds only declarations.

// Walk a finite automaton from `state`, one step for each draw from [0, 1), and return the last
// state. A state has `size` entries in `bounds` and `next`. A step's code is the number of its
// state's bounds, the last one aside, that the draw reaches. The caller owns all arrays.
int32_t gramc_walk(const double *bounds, const int32_t *next, int32_t size, int32_t state,
                   const double *draws, uint8_t *codes, int64_t count);
