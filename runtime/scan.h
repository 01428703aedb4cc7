// Scanning: the best spans of a window that do not overlap. Needs strip.h.
//
// All steps run on one strip of ends before the next strip starts, so memory depends on the longest
// span and not on the window. Each step computes only the lengths that its limits and bands allow.

#include <fenv.h>

#include "deriving.h"
#include "search_plan.h"
#include "split.h"

enum { SPLIT = -1, ENTRY = -2 };

// Lengths from `shortest` up to `end`. Values are zero at all others, whatever the memory holds.
typedef struct {
    int shortest, end;
} extent;

// A strip of a split's left operand, with BLOCK zeros on each side.
typedef struct {
    vector *values;
    int capacity;
    extent held;
} kept_strip;

typedef struct {
    int first_start, last_start, first_end, last_end;
    extent carried;
    kept_strip *ring;
    int ring_size;
} step_state;

typedef struct {
    const gramc_scan *plan;
    gramc_scan_job *job;
    int window, length, failed;
    strip strip;
    integer *codes; // By tail, the residue that follows.
    uint8_t *uncommon;
    step_state *steps;
    extent *extents; // By column. One more column holds the best entry's values.
    vector *sheared;
    kept_strip *rings;
    double (*counts)[COMMON]; // By position, the residues before it.
    double *excess;           // And by how many bits the job's null model prefers those.
    LIST(gramc_span) spans;
} scanner;

#include "spans.h"

INLINE vector *values_of(const scanner *x, int column)
{
    return x->strip.columns + column * x->strip.column_stride;
}

// Writes the zeros that make a column good for more lengths.
INLINE void extend(scanner *x, int column, extent wanted)
{
    extent own = x->extents[column];
    vector *values = values_of(x, column);
    if (own.shortest >= own.end)
        own.shortest = own.end = wanted.shortest;
    for (; own.shortest > wanted.shortest; own.shortest--)
        values[own.shortest - 1] = ZERO;
    for (; own.end < wanted.end; own.end++)
        values[own.end] = ZERO;
    x->extents[column] = own;
}

static void run_kernel(scanner *x, int k, extent wanted)
{
    const gramc_step *step = x->plan->steps + k;
    const gramc_scan_step *details = x->plan->details + k;
    const int32_t *slots = x->plan->slots + step->slots;
    strip *s = &x->strip;
    const extent before = x->steps[k].carried;
    x->steps[k].carried = wanted;
    if (wanted.shortest < wanted.end) {
        for (int input = 0; input < details->inputs; input++)
            extend(x, slots[input], wanted);
        real *carries = s->carries + step->carries * s->carry_stride;
        const int n = details->carries;
        for (int d = wanted.shortest * n; d < smaller(before.shortest, wanted.end) * n; d++)
            carries[d] = LANE(ZERO, 0);
        for (int d = larger(before.end, wanted.shortest) * n; d < wanted.end * n; d++)
            carries[d] = LANE(ZERO, 0);
        s->shortest = wanted.shortest, s->lengths = wanted.end;
        x->plan->kernels[step->action](s, step);
    }
    for (int output = 0; output < details->outputs; output++)
        x->extents[slots[details->inputs + output]] = wanted;
}

static void keep_strip(scanner *x, kept_strip *kept, int column)
{
    const extent own = x->extents[column];
    const int count = own.end - own.shortest;
    kept->held = own;
    if (count <= 0)
        return;
    if (kept->capacity < count) {
        free(kept->values);
        kept->capacity = (count + 63) / 64 * 64;
        kept->values = aligned_alloc(64, (size_t)(kept->capacity + 2 * BLOCK) * VECTOR_BYTES);
    }
    if (!kept->values) {
        x->failed = 1, *kept = (kept_strip){0};
        return;
    }
    fill(kept->values, BLOCK, ZERO), fill(kept->values + BLOCK + count, BLOCK, ZERO);
    __builtin_memcpy(kept->values + BLOCK, values_of(x, column) + own.shortest,
                     (size_t)count * VECTOR_BYTES);
}

static void run_split(scanner *x, int k, int number, extent wanted)
{
    const int32_t *slots = x->plan->slots + x->plan->steps[k].slots;
    const step_state *state = x->steps + k;
    keep_strip(x, state->ring + number % state->ring_size, slots[0]);
    extent right = x->extents[slots[1]];
    right.end = smaller(right.end, wanted.end);
    const int count = wanted.end - wanted.shortest, rights = right.end - right.shortest;
    x->extents[slots[2]] = rights > 0 ? wanted : (extent){0};
    if (count <= 0 || rights <= 0)
        return;
    vector *sums = x->sheared, *sheared = sums + count + 2 * TAILS + BLOCK;
    __builtin_memcpy(sheared, values_of(x, slots[1]) + right.shortest,
                     (size_t)rights * VECTOR_BYTES);
    fill(sheared + rights, TAILS, ZERO), fill(sums, count + TAILS + BLOCK, ZERO);
    shear(sheared, rights + TAILS, 1);
    const int end = smaller(right.end + TAILS - 1, x->length + 1 - number * TAILS);
    for (int first = right.shortest, depth; first < end; first += depth) {
        const kept_strip *kept = state->ring + (number + first / TAILS) % state->ring_size;
        depth = smaller(TAILS - first % TAILS, end - first);
        if (kept->held.shortest >= kept->held.end)
            continue;
        const real *left[DEPTH];
        for (int m = 0; m < depth; m++)
            left[m] = (const real *)(kept->values + BLOCK) + first % TAILS + m;
        const int shift = first + kept->held.shortest - wanted.shortest;
        split_rows(&x->strip, sums, shift, count + TAILS - 1, left,
                   kept->held.end - kept->held.shortest, sheared + first - right.shortest, depth);
    }
    shear(sums, count + TAILS, -1);
    __builtin_memcpy(values_of(x, slots[2]) + wanted.shortest, sums, (size_t)count * VECTOR_BYTES);
}

// Even a sum over parses takes only the best entry, so that a score belongs to one alignment.
static void run_entry(scanner *x, const gramc_step *step)
{
    const int column = x->plan->slots[step->slots];
    const extent own = x->extents[column];
    if (own.shortest >= own.end)
        return;
    extend(x, x->plan->columns, own);
    const vector weight = broadcast(((const real *)x->plan->entries)[step->weights]);
    const vector *from = values_of(x, column);
    vector *best = values_of(x, x->plan->columns);
    for (int d = own.shortest; d < own.end; d++)
        best[d] = maximum(best[d], times(weight, from[d]));
}

// A kernel computes whole vectors. This clears what they hold beyond a step's bands.
static void trim_to_bands(scanner *x, int k, int last, extent held)
{
    const step_state *state = x->steps + k;
    const gramc_scan_step *details = x->plan->details + k;
    const int32_t *slots = x->plan->slots + x->plan->steps[k].slots + details->inputs;
    const integers ends = last - lane_numbers();
    const integers held_ends = (integers)((ends > state->first_end) & (ends <= state->last_end));
    for (int d = held.shortest; d < held.end; d++) {
        const integers starts = ends - d;
        const integers kept =
            held_ends & (integers)((starts >= state->first_start) & (starts < state->last_start));
        for (int output = 0; output < details->outputs; output++)
            values_of(x, slots[output])[d] = blend(kept, values_of(x, slots[output])[d], ZERO);
    }
}

static void scan_strip(scanner *x, int number)
{
    const gramc_scan *plan = x->plan;
    const int last = x->length - number * TAILS, first = last - TAILS + 1;
    x->strip.codes = x->codes + number * TAILS, x->strip.uncommon = x->uncommon + number * TAILS;
    x->extents[plan->columns] = (extent){0};
    for (int k = 0; k < plan->step_count; k++) {
        const step_state *state = x->steps + k;
        const int32_t *limits = x->job->limits + 2 * k;
        const int low = larger(first, state->first_end), high = smaller(last, state->last_end);
        extent wanted = {larger(limits[0], low - state->last_start),
                         smaller(limits[1], high - state->first_start) + 1};
        if (low > high || wanted.shortest >= wanted.end)
            wanted = (extent){0};
        if (plan->steps[k].action >= 0) {
            run_kernel(x, k, wanted);
            if (x->job->bands && x->job->strict)
                trim_to_bands(x, k, last, wanted);
        } else if (plan->steps[k].action == SPLIT)
            run_split(x, k, number, wanted);
        else if (!(x->job->holds_end && number) && x->job->modes >> plan->details[k].mode & 1)
            run_entry(x, plan->steps + k);
    }
    note_spans(x, last, values_of(x, plan->columns), x->extents[plan->columns]);
}

static void start_window(scanner *x)
{
    const gramc_scan_job *job = x->job;
    const int64_t start = job->windows.starts[x->window];
    x->length = (int)(job->windows.ends[x->window] - start);
    const uint8_t *codes = job->windows.codes + start;
    __builtin_memset(x->codes, 0, (size_t)(x->length + 2 * TAILS) * sizeof(integer));
    __builtin_memset(x->uncommon, 0, (size_t)(x->length + 2 * TAILS));
    for (int t = 1; t <= x->length; t++)
        if ((x->codes[t] = codes[x->length - t]) >= COMMON)
            mark_uncommon(x->uncommon, t);
    count_residues(x, codes);

    const int32_t *bands =
        job->bands ? job->bands + (ptrdiff_t)2 * x->window * x->plan->gaps : NULL;
    for (int k = 0; k < x->plan->step_count; k++) {
        step_state *state = x->steps + k;
        hull(bands, x->plan->details[k].starts, x->length, &state->first_start, &state->last_start);
        hull(bands, x->plan->details[k].ends, x->length, &state->first_end, &state->last_end);
        // The nodes inside an emission lie one residue further in.
        state->last_start++, state->first_end--, state->carried = (extent){0};
    }
}

static void scan_window(scanner *x)
{
    const int64_t before = x->spans.size;
    int going = 1;
    start_window(x);
    feclearexcept(FE_OVERFLOW);
    for (int number = x->length / TAILS; number >= 0 && going; number--) {
        scan_strip(x, number);
        x->job->unsure[x->window] = SCALED && fetestexcept(FE_OVERFLOW);
        going = !(x->failed | x->job->unsure[x->window] |
                  __atomic_load_n(x->job->windows.stop, __ATOMIC_RELAXED));
    }
    if (!x->spans.items) // Even adding zero to a null pointer is undefined.
        return;
    gramc_span *own = x->spans.items + before;
    x->spans.size = before + (going ? choose_spans(own, own, x->spans.size - before) - own : 0);
}

static void *zeroed(scanner *x, size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    x->failed |= !memory;
    return memory;
}

static int scan_windows(const void *any_plan, void *any_job)
{
    const gramc_scan *plan = any_plan;
    gramc_scan_job *job = any_job;
    const gramc_windows *windows = &job->windows;
    const size_t room = (size_t)(windows->ends[*windows->order] - windows->starts[*windows->order]);
    const int lengths = (smaller(job->longest, (int)room) + 1) | 1;
    scanner x = {.plan = plan, .job = job};
    strip *s = &x.strip;
    const size_t vectors = (size_t)(plan->columns + 3) * (size_t)lengths + 4 * TAILS + BLOCK;
    s->columns = aligned_alloc(64, (vectors * VECTOR_BYTES + 63) / 64 * 64);
    s->carried = s->carries = malloc((size_t)(plan->carries + 1) * (size_t)lengths * sizeof(real));
    s->column_stride = s->carry_stride = lengths, s->slots = plan->slots;
    s->weights = plan->weights, s->singles = plan->singles, s->pairs = plan->pairs;
    x.failed = !s->columns || !s->carries;
    x.codes = zeroed(&x, room + 2 * TAILS, sizeof *x.codes);
    x.uncommon = zeroed(&x, room + 2 * TAILS, 1);
    x.counts = zeroed(&x, room, sizeof *x.counts);
    x.excess = zeroed(&x, room, sizeof *x.excess);
    x.steps = zeroed(&x, (size_t)plan->step_count, sizeof *x.steps);
    x.extents = zeroed(&x, (size_t)plan->columns, sizeof *x.extents);
    const int most_kept = lengths / TAILS + 3;
    x.rings = zeroed(&x, (size_t)plan->splits * (size_t)most_kept, sizeof *x.rings);
    if (!x.failed) {
        x.sheared = values_of(&x, plan->columns + 1);
        for (int k = 0, splits = 0; k < plan->step_count; k++)
            if (plan->steps[k].action == SPLIT) {
                x.steps[k].ring = x.rings + splits++ * most_kept;
                x.steps[k].ring_size = smaller(job->limits[2 * k + 1] / TAILS + 3, most_kept);
            }
        for (int run = 0; run < plan->run_count; x.extents[run++] = (extent){0, lengths})
            for (int d = 0; d < lengths; d++) {
                const double bits = plan->runs[2 * run] + (d ? d * plan->runs[2 * run + 1] : 0);
                values_of(&x, run)[d] = broadcast((real)FROM_BITS(bits));
            }
    }
    const uint64_t mode = flush_denormals();
    for (int64_t item = 0; item < windows->count && !x.failed && !*windows->stop; item++)
        x.window = (int)windows->order[item], scan_window(&x);
    restore_float_mode(mode);
    for (int k = 0; x.rings && k < plan->splits * most_kept; k++)
        free(x.rings[k].values);
    free(s->columns), free(s->carries), free(x.codes), free(x.uncommon), free(x.counts);
    free(x.excess), free(x.steps), free(x.extents), free(x.rings);
    job->spans = x.spans.items, job->span_count = x.spans.size;
    return !x.failed;
}
