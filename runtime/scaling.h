// Sums of odds that never overflow, and that know when underflow may have mattered. Needs run.h.
//
// The gauge gives each node a slack: if a phase's sources are at most 1, the node is at most
// 2^slack on any query. So a phase is scaled, once for each sequence, to put that bound at 2^TOP.
// Values far below it are flushed to zero. The same gauge shows that an absolute error, taken
// relative to a node's bound, cannot grow inside a phase; across a split it grows by the other
// operand's measured total. That bounds all that the result has lost, and a result is accepted only
// if it is 2^MARGIN above the bound. Everything here is a power of two, held as its exponent.
//
// A plan whose values have no bound runs unscaled, and is accepted only if the processor saw
// neither overflow nor underflow.

#include <fenv.h>

#if REAL_BYTES == 4
#define WIDEST 126 // Normal numbers lie within 2^-WIDEST and 2^WIDEST.
#else
#define WIDEST 1022
#endif
#define TOP (WIDEST - 24)     // Leaves room to total a column.
#define HALF (WIDEST / 2 - 1) // A table's total, so that products of two tables fit.
#define MARGIN 20
#define NOTHING (-(1 << 28))

INLINE int bits_for(int64_t count) { return 64 - __builtin_clzll((uint64_t)count | 1); }

// An exponent above x, which is not negative.
INLINE int exponent_above(double x)
{
    int64_t bits;
    __builtin_memcpy(&bits, &x, sizeof bits);
    return (int)(bits >> 52) - 1022;
}

INLINE real power_of_two(int exponent)
{
    const int64_t bits = (int64_t)(exponent + 1023) << 52;
    double x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return (real)x;
}

INLINE int is_source(const gramc_step *step) { return step->action < 0 && step->action != STORE; }

static range source_range(const run *r, const gramc_step *step, int q)
{
    const int32_t *slots = r->plan->slots + step->slots;
    if (step->action == EMPTY)
        return (range){0, 0, NOTHING};
    const range a = r->ranges[slots[1] * SEQUENCES + q];
    if (step->action == LOAD)
        return a;
    const range b = r->ranges[slots[2] * SEQUENCES + q];
    const int each_term = larger(a.error + b.error, 1 - WIDEST) + bits_for(r->length + 1);
    const int error = larger(larger(a.error + b.mass, a.mass + b.error), each_term) + 2;
    return (range){a.scale + b.scale, a.mass + b.mass, error};
}

// Chooses the phase's scale, and the factor that brings each source to it.
static void scale_phase(run *r, const gramc_phase *phase)
{
    const gramc_plan *plan = r->plan;
    const gramc_step *steps = plan->steps;
    int end = phase->first_step; // Sources come before kernels.
    for (; end < phase->end_step && steps[end].action < 0; end++)
        r->factors[end] = ONE;
    __builtin_memset(r->masses, 0, (size_t)plan->tables * LANES * sizeof(double));
    if (!plan->slack)
        return;
    const int flushes = bits_for(2 * (int64_t)plan->edges * (r->length + 1));
    for (int q = 0; q < SEQUENCES; q++) {
        int top = NOTHING;
        for (int k = phase->first_step; k < end; k++)
            if (is_source(steps + k)) {
                const range x = source_range(r, steps + k, q);
                const int most = larger(larger(x.mass, x.error), TOP - WIDEST);
                top = larger(top, x.scale + most + 2 - plan->slack[steps[k].node]);
            }
        const int scale = top + plan->most_slack - TOP;
        int error = scale - WIDEST + flushes + 1 - plan->least_slack;
        for (int k = phase->first_step; k < end; k++)
            if (is_source(steps + k)) {
                const range x = source_range(r, steps + k, q);
                const int vanishes = x.scale - scale < -WIDEST;
                const int lost = vanishes ? larger(x.mass, x.error) + 1 : x.error;
                error = larger(error, x.scale + lost + 1 - plan->slack[steps[k].node]);
                for (int l = q; l < LANES; l += SEQUENCES)
                    LANE(r->factors[k], l) = vanishes ? 0 : power_of_two(x.scale - scale);
            }
        r->current[q] = (range){scale, TOP, error + 1 - scale};
    }
}

INLINE void weigh(run *r, int table, const vector *values, int count)
{
    vector total = ZERO;
    for (int d = 0; d < count; d++)
        total += values[d];
    EACH_LANE(l) r->masses[table * LANES + l] += LANE(total, l);
}

// Brings the total of each table that the phase has stored to 2^HALF.
static void scale_tables(run *r, const gramc_phase *phase)
{
    const gramc_plan *plan = r->plan;
    for (int k = phase->first_step; plan->slack && k < phase->end_step; k++) {
        const gramc_step *step = plan->steps + k;
        if (step->action != STORE)
            continue;
        const int table = plan->slots[step->slots + 1];
        vector factor = ONE;
        for (int q = 0; q < SEQUENCES; q++) {
            double total = 0;
            for (int l = q; l < LANES; l += SEQUENCES)
                total += r->masses[table * LANES + l];
            const int mass = smaller(exponent_above(total), WIDEST + HALF - 1) + 1;
            const int shift = smaller(HALF - mass, WIDEST);
            const int error = r->current[q].error + plan->slack[step->node] + shift;
            r->ranges[table * SEQUENCES + q] =
                (range){r->current[q].scale - shift, mass + shift, larger(error, -WIDEST) + 1};
            for (int l = q; l < LANES; l += SEQUENCES)
                LANE(factor, l) = power_of_two(shift);
        }
        vector *end = table_strip(r, table, step->anchored ? 1 : strips(r));
        for (vector *x = table_strip(r, table, 0); x < end - BLOCK; x++)
            *x *= factor;
    }
}

INLINE void watch_range(void) { feclearexcept(FE_OVERFLOW | FE_UNDERFLOW); }

// Returns the bits of sequence q's result, or NaN if they cannot be vouched for.
INLINE double checked_bits(const run *r, int q, real value)
{
    const gramc_plan *plan = r->plan;
    if (!plan->slack)
        return fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) ? __builtin_nan("") : __builtin_log2(value);
    const int error = r->current[q].error + plan->slack[plan->root];
    if (!(value > 0 && value < __builtin_inf()) || exponent_above(value) <= error + MARGIN)
        return __builtin_nan("");
    return __builtin_log2(value) + r->current[q].scale;
}
