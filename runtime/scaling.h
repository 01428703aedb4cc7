// Sums of odds that never overflow, and that know when underflow may have mattered. Needs run.h.
//
// The gauge gives each node a slack: if a phase's sources are at most 1, the node is at most
// 2^slack on any query. So a phase is scaled, once for each sequence, to put that bound at 2^TOP.
// Values far below it are flushed to zero. The same gauge shows that an absolute error, taken
// relative to a node's bound, cannot grow inside a phase; across a split it grows by the other
// operand's measured total. That bounds all that the result has lost, and a result is accepted only
// if it is 2^MARGIN above the bound. All these quantities are held as logarithms.
//
// A plan whose values have no bound runs unscaled, and is accepted only if the processor saw
// neither overflow nor underflow.

#include <fenv.h>

#define TOP (WIDEST - 18)     // Leaves room to total a column.
#define HALF (WIDEST / 2 - 1) // A table's total, so that products of two tables fit.
#define MARGIN 13
#define NOTHING (-1e8)

INLINE double greater(double a, double b) { return a > b ? a : b; }

// At least log2(x), for an x >= 0 that float32 has totalled. Read as an integer, a float is a
// chord of its logarithm.
INLINE double log_above(double x)
{
    int64_t bits;
    __builtin_memcpy(&bits, &x, sizeof bits);
    return (double)bits * 0x1p-52 - 1023 + 0.1;
}

// At least log2(2^a + 2^b).
INLINE double sum_above(double a, double b)
{
    return greater(a, b) + 2 / (2 + __builtin_fabs(a - b));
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
    const double terms = sum_above(a.error + b.error, 1 - WIDEST) + log_above(r->length + 1);
    const double error = sum_above(sum_above(a.error + b.mass, a.mass + b.error), terms);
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
    // Errors are now relative to each node's bound, and so add up along a derivation.
    const double flushed = log_above(r->length + 1) + plan->flushes - WIDEST;
    for (int q = 0; q < SEQUENCES; q++) {
        double top = NOTHING;
        for (int k = phase->first_step; k < end; k++)
            if (is_source(steps + k)) {
                const range x = source_range(r, steps + k, q);
                const double most = greater(x.mass, TOP - WIDEST);
                top = greater(top, x.scale + most - plan->slack[steps[k].node]);
            }
        const int scale = (int)(top + plan->most_slack - TOP) + 1;
        double error = NOTHING;
        for (int k = phase->first_step; k < end; k++)
            if (is_source(steps + k)) {
                const range x = source_range(r, steps + k, q);
                const int shift = x.scale - scale, vanishes = shift < -WIDEST;
                const double lost = vanishes ? sum_above(x.mass, x.error) : x.error;
                error = greater(error, lost + shift - plan->slack[steps[k].node]);
                for (int l = q; l < LANES; l += SEQUENCES)
                    LANE(r->factors[k], l) = vanishes ? 0 : power_of_two(shift);
            }
        r->current[q] = (range){scale, TOP, sum_above(error, flushed)};
    }
}

INLINE void weigh(run *r, int table, const vector *values, int count)
{
    vector total = ZERO;
    for (int d = 0; d < count; d++)
        total += values[d];
    EACH_LANE(l)
        r->masses[table * LANES + l] += LANE(total, l);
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
            const double mass = log_above(total);
            const int shift = smaller((int)(HALF - mass) - 1, WIDEST);
            const double error = r->current[q].error + plan->slack[step->node] + shift;
            r->ranges[table * SEQUENCES + q] =
                (range){r->current[q].scale - shift, mass + shift, sum_above(error, -WIDEST)};
            // Such a table seldom recovers, and float64 is not much slower than going on.
            r->lost |= (REAL_BYTES == 4 && mass + shift < error + MARGIN) << q;
            for (int l = q; l < LANES; l += SEQUENCES)
                LANE(factor, l) = power_of_two(shift);
        }
        vector *end = table_strip(r, table, step->anchored ? 1 : strips(r));
        for (vector *x = table_strip(r, table, 0); x < end - BLOCK; x++)
            *x *= factor;
    }
}

INLINE void watch_range(run *r)
{
    r->lost = 0;
    if (!r->plan->slack)
        feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
}

// Returns the bits of sequence q's result, or NaN if they cannot be vouched for.
INLINE double checked_bits(const run *r, int q, real value)
{
    const gramc_plan *plan = r->plan;
    if (!plan->slack)
        return fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) ? __builtin_nan("") : __builtin_log2(value);
    const double error = r->current[q].error + plan->slack[plan->root];
    if (r->lost >> q & 1 || !(__builtin_log2(value) > error + MARGIN))
        return __builtin_nan("");
    return __builtin_log2(value) + r->current[q].scale;
}
