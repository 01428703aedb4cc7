// Drawing from a Markov chain, where each step needs the one before it.
#include <stdint.h>

#include "markov_plan.h"

int32_t gramc_walk(const double *bounds, const int32_t *next, int32_t size, int32_t state,
                   const double *draws, uint8_t *codes, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = (int64_t)state * size;
        int code = 0;
        for (int k = 0; k < size - 1; k++)
            code += draws[i] >= bounds[row + k];
        codes[i] = code;
        state = next[row + code];
    }
    return state;
}
