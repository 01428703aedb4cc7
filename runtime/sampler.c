// Drawing sequences from a stochastic grammar, by leftmost derivations.
#include "base.h"

#include "deriving.h"
#include "sampler_plan.h"

int64_t gramc_sample(const gramc_choices *grammar, uint64_t seed, int64_t first, int64_t count,
                     int64_t enough, int32_t *stack, uint8_t *codes, int64_t *offsets)
{
    const gramc_choices g = *grammar;
    int64_t done = 0, used = 0;
    for (*offsets = 0; done < count && used < enough; offsets[++done] = used) {
        uint64_t random = stream_for(seed, first + done);
        int32_t *top = stack;
        *top++ = g.axiom;
        for (int steps = 0; top > stack;) {
            const int32_t symbol = *--top;
            if (symbol < 0) {
                codes[used++] = (uint8_t)~symbol;
                continue;
            }
            if (++steps > g.most_steps)
                return -1;
            ptrdiff_t choice = g.firsts[symbol];
            for (const double draw = uniform(&random); draw >= g.limits[choice];)
                choice++;
            for (int k = 0; k < g.width; k++)
                top[k] = g.bodies[choice * g.width + k];
            top += g.sizes[choice];
        }
    }
    return done;
}
