// Running a plan's phases, strip by strip. Needs strip.h.

#include "split.h"

#include "run.h"

#if SCALED
#include "scaling.h"
#else
INLINE void scale_phase(run *r, const gramc_phase *phase)
{
    for (int k = phase->first_step; k < phase->end_step && r->plan->steps[k].action < 0; k++)
        r->factors[k] = ONE;
}
#define weigh(r, table, values, count) (void)0
#define scale_tables(r, phase) (void)0
#define watch_range(r) (void)0
#define checked_bits(r, q, value) (double)(value)
#endif

INLINE int stopped(const run *r) { return __atomic_load_n(r->stop, __ATOMIC_RELAXED); }

// Returns the first of the next `count` items of a job, or -1 when there is no more to do.
INLINE int64_t claim(gramc_job *job, int count)
{
    const int64_t first = __atomic_fetch_add(&job->next, count, __ATOMIC_RELAXED);
    return first < job->count && !__atomic_load_n(&job->stop, __ATOMIC_RELAXED) ? first : -1;
}

static void store_strip(run *r, int number, const vector *values, int table)
{
    vector *to = table_strip(r, table, number);
    const int lengths = r->strip.lengths;
    fill(to - BLOCK, BLOCK, ZERO);
    __builtin_memcpy(to, values, (size_t)lengths * VECTOR_BYTES);
    fill(to + lengths, BLOCK, ZERO);
    weigh(r, table, values, lengths);
}

static void split_strip(run *r, int number, vector *out, int left_table, int right_table,
                        vector factor)
{
    const strip *s = &r->strip;
    const int lengths = s->lengths;
    const vector *right = table_strip(r, right_table, number);
    vector *sums = r->sheared;
    if (TAILS > 1) {
        vector *copy = sums + lengths + TAILS + BLOCK;
        __builtin_memcpy(copy, right, (size_t)lengths * VECTOR_BYTES);
        shear(copy, lengths, 1);
        right = copy;
    }
    fill(sums, lengths + BLOCK, ZERO);

    for (int first = 0; first < lengths; first += DEPTH) {
        const int depth = smaller(DEPTH, lengths - first);
        const real *left[DEPTH];
        for (int m = 0; m < depth; m++) {
            const vector *holder = table_strip(r, left_table, number + (first + m) / TAILS);
            left[m] = (const real *)holder + (first + m) % TAILS;
        }
        split_rows(s, sums, first, lengths, left, lengths - first, right + first, depth);
    }

    shear(sums, lengths, -1);
    for (int d = 0; d < lengths; d++)
        out[d] = times(sums[d], factor);
}

INLINE real *carries_of(const run *r, const gramc_phase *phase, int number)
{
    return r->carries + (r->keeps_carries ? number * phase->carries * r->strip.carry_stride : 0);
}

// Runs a phase of `plan`, which is the run's own or one that differs in its columns, on one strip.
static void run_strip(run *r, const gramc_plan *plan, int phase_number, int number)
{
    const gramc_phase *phase = plan->phases + phase_number;
    const ptrdiff_t tail = (ptrdiff_t)number * TAILS;
    strip *s = &r->strip;
    s->lengths = r->length + 1 - (int)tail;
    s->columns = r->columns;
    if (r->keeps_columns) {
        s->columns += lengths_below(r, number) * plan->columns;
        s->column_stride = s->lengths;
    }
    s->slots = plan->slots;
    s->weights = plan->weights, s->singles = plan->singles, s->pairs = plan->pairs;
    s->single_labels = plan->single_labels, s->pair_labels = plan->pair_labels;
    s->codes = r->codes + tail * SEQUENCES;
    s->uncommon = r->uncommon + tail;
    s->carried = carries_of(r, phase, number + 1);
    s->carries = carries_of(r, phase, number);
    s->rows = r->rows + tail * s->tail_stride;

    for (int k = phase->first_step; k < phase->end_step; k++) {
        const gramc_step *step = plan->steps + k;
        if (step->anchored && number > 0)
            continue;
        if (step->action >= 0) {
            plan->kernels[step->action](s, step);
            continue;
        }
        const int32_t *slots = plan->slots + step->slots;
        const vector factor = SCALED ? r->factors[k] : ONE;
        vector *values = column(s, step, 0);
        if (step->action == EMPTY) {
            fill(values, s->lengths, ZERO);
            values[0] = factor;
        } else if (step->action == LOAD) {
            const vector *from = table_strip(r, slots[1], number);
            for (int d = 0; d < s->lengths; d++)
                values[d] = times(from[d], factor);
        } else if (step->action == SPLIT) {
            split_strip(r, number, values, slots[1], slots[2], factor);
        } else {
            store_strip(r, number, values, slots[1]);
        }
    }
}

static void run_phase(run *r, const gramc_plan *plan, int phase_number)
{
    const gramc_phase *phase = plan->phases + phase_number;
    const strip *s = &r->strip;
    // A strip reads a little beyond what the strips before it wrote.
    const int first_row = plan->steps[phase->first_step].rows;
    fill((vector *)(r->rows + first_row * s->rows_size),
         (phase->rows - first_row) * s->rows_size / LANES, ZERO);
    fill((vector *)r->carries,
         (carries_of(r, phase, strips(r)) - r->carries + phase->carries * s->carry_stride) / LANES,
         ZERO);
    scale_phase(r, phase);
    for (int number = strips(r) - 1; number >= 0 && !stopped(r); number--)
        run_strip(r, plan, phase_number, number);
    scale_tables(r, phase);
}

// Runs every phase, and returns the root's column for the spans that end with the query.
static const vector *run_plan(run *r, const gramc_plan *plan)
{
    watch_range(r);
    for (int phase = 0; phase < plan->phase_count && r->lost != (1 << SEQUENCES) - 1; phase++)
        run_phase(r, plan, phase);
    return r->columns + plan->root_column * r->strip.column_stride;
}
