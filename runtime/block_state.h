// One sequence's blocks: where they lie, and their memory. Needs block.h.

#include "deriving.h"

#define MOST_IDLE (64 << 20) // Bytes. Fresh pages are far slower than these.
#define ABSENT (-(1 << 28))

enum { UNSEEN, PLACED, NEEDED };

// A step's inside or outside values. With odds, they leave out 2^scale, and the kept ones are below
// 2^top. `kept` is null if they are known to be zero.
typedef struct {
    vector *kept, *rest;
    int scale, top;
} values;

typedef struct {
    rectangle at; // It has no rows if the step is not needed.
    values inside, outside;
    int first_source, last_reader; // Among the steps that are needed; or this one, if it has none.
    int operand_scales[2];         // Of a split.
    int first_goal;
} step_state;

// A slot to be derived on a span, in a list for its step.
typedef struct {
    int32_t slot, i, j, next;
} goal;

typedef struct {
    const gramc_blocks *plan;
    gramc_block_job *job;
    gramc_pool *pool;
    int64_t number;
    int length, failed, unsure;
    integer *codes;
    step_state *steps;
    // The steps that are needed, in order, and the bytes that all before each one keep.
    int *needed, count;
    int64_t *bytes_before;
    uint8_t *wanted; // By step, while they are being placed.
    int lean;        // Whether only the outputs of steps are looked at again.
    real **by_label;
    int32_t *ranges;
    real *run_totals; // At p, the posteriors of runs on the residues before p.
    double *counts;   // Its own, until they are known to be right.
    double bits;      // Of the root, in the gauge.
    int64_t budget;
    uint64_t random;
    LIST(goal) goals;
} sequence;

// Memory comes in four sizes to the octave, with a vector to spare on each side for unaligned
// loads.
static vector *take_vectors(sequence *q, int64_t count)
{
    const int64_t wanted = count * VECTOR_BYTES < 256 ? 256 : count * VECTOR_BYTES;
    const int octave = 61 - __builtin_clzll((uint64_t)wanted);
    const int64_t quarters = (wanted >> octave) + 1;
    const int64_t bytes = quarters << octave, class = 4 * octave + quarters - 5;
    gramc_pool *pool = q->pool;
    int64_t *header = pool->free[class];
    if (header) {
        pool->free[class] = *(void **)header;
        pool->idle -= bytes;
    } else if (!(header = aligned_alloc(64, (size_t)bytes + 128))) {
        q->failed = 1;
        return NULL;
    }
    header[1] = class, header[2] = bytes;
    pool->busy += bytes;
    return (vector *)(header + 8);
}

static void give_back(sequence *q, vector **memory)
{
    if (!*memory)
        return;
    gramc_pool *pool = q->pool;
    int64_t *header = (int64_t *)*memory - 8;
    *memory = NULL;
    pool->busy -= header[2];
    if (pool->idle > MOST_IDLE && pool->idle + pool->busy > q->budget) {
        free(header);
        return;
    }
    pool->idle += header[2];
    *(void **)header = pool->free[header[1]];
    pool->free[header[1]] = header;
}

static void empty_pool(void *memory)
{
    gramc_pool *pool = memory;
    for (int class = 0; class < 256; class ++)
        for (void **header; (header = pool->free[class]); free(header))
            pool->free[class] = *header;
    pool->idle = 0;
}

INLINE void forget(sequence *q, values *v) { give_back(q, &v->kept), give_back(q, &v->rest); }
INLINE real edge_weight(const sequence *q, int edge)
{
    return ((const real *)q->plan->edge_weights)[edge];
}
INLINE ptrdiff_t area(rectangle at) { return (ptrdiff_t)at.rows * at.vectors; }
INLINE int columns(rectangle at) { return at.vectors * LANES; }
INLINE int halted(const sequence *q)
{
    return q->failed | __atomic_load_n(q->job->stop, __ATOMIC_RELAXED);
}

INLINE const gramc_block_slot *slots_of(const sequence *q, int step)
{
    return q->plan->slots + q->plan->steps[step].first_slot;
}

INLINE vector *inside_block(const step_state *state, const gramc_block_slot *slot)
{
    const ptrdiff_t size = area(state->at);
    return slot->place >= 0 ? state->inside.kept + slot->place * size
                            : state->inside.rest + ~slot->place * size;
}

// The state of the step that computes or reads a slot, if it is needed and so up to date.
INLINE step_state *state_of(const sequence *q, int slot)
{
    static const step_state unneeded;
    const int s = q->plan->slots[slot].step;
    return q->wanted[s] == NEEDED ? q->steps + s : (step_state *)&unneeded;
}

// The value of the span i..j in a block, which is zero outside it.
INLINE real cell(const vector *block, rectangle at, int i, int j)
{
    const int row = i - at.first_row, column = j - at.first_column;
    if (row < 0 || row >= at.rows || column < 0 || column >= columns(at))
        return LANE(ZERO, 0);
    return ((const real *)block)[(ptrdiff_t)row * columns(at) + column];
}

static rectangle banded_rectangle(const sequence *q, const gramc_block_step *step,
                                  const int32_t *bands)
{
    const int32_t *open = q->job->open + 2 * q->number;
    int i0 = 0, i1 = !bands || step->starts[0] <= open[0] ? 0 : -1;
    int j1 = q->length, j0 = !bands || step->ends[1] >= open[1] ? j1 : j1 + 1;
    if (step->free_start)
        hull(bands, step->starts, q->length, &i0, &i1);
    if (step->free_end)
        hull(bands, step->ends, q->length, &j0, &j1);
    if (i0 > i1 || j0 > j1 || i0 > j1)
        return (rectangle){0};
    i1 = smaller(i1 + step->emits_left, j1), j0 = larger(j0 - step->emits_right, i0);
    // Spare lanes go to the left, where they are true spans or else zero.
    const int vectors = (j1 - j0) / LANES + 1;
    return (rectangle){i0, i1 - i0 + 1, j1 + 1 - vectors * LANES, vectors};
}

INLINE int overlap(rectangle a, rectangle b)
{
    return a.first_row < b.first_row + b.rows && b.first_row < a.first_row + a.rows &&
           a.first_column < b.first_column + columns(b) &&
           b.first_column < a.first_column + columns(a);
}

// Gives a rectangle to each step that the root needs. Returns the bytes of the largest.
static int64_t place_steps(sequence *q, const int32_t *bands)
{
    const gramc_blocks *plan = q->plan;
    const int root = plan->step_count - 1, mode = plan->best_mode ? q->job->modes[q->number] : -1;
    __builtin_memset(q->wanted, UNSEEN, (size_t)plan->step_count);
    q->steps[root] =
        (step_state){.at = banded_rectangle(q, plan->steps + root, NULL), .last_reader = root};
    q->wanted[root] = NEEDED;
    int *list = q->needed + plan->step_count;
    for (int s = root; s >= 0; s--) {
        if (q->wanted[s] != NEEDED)
            continue;
        step_state *state = q->steps + (*--list = s);
        state->first_source = s, state->first_goal = -1;
        for (int k = 0; k < plan->steps[s].inputs; k++) {
            if (slots_of(q, s)[k].source < 0 || (s == root && mode >= 0 && k != mode))
                continue;
            const int source = plan->slots[slots_of(q, s)[k].source].step;
            if (q->wanted[source] == UNSEEN) {
                q->steps[source] =
                    (step_state){.at = banded_rectangle(q, plan->steps + source, bands)};
                q->wanted[source] = PLACED;
            }
            step_state *from = q->steps + source;
            if (from->at.rows && (plan->steps[s].kernel < 0 || overlap(from->at, state->at))) {
                q->wanted[source] = NEEDED, from->last_reader = larger(from->last_reader, s);
                state->first_source = smaller(state->first_source, source);
            }
        }
    }
    q->count = (int)(q->needed + plan->step_count - list);
    __builtin_memmove(q->needed, list, (size_t)q->count * sizeof *list);
    int64_t largest = q->bytes_before[0] = 0;
    for (int n = 0; n < q->count; n++) {
        const gramc_block_step *step = plan->steps + q->needed[n];
        const int64_t bytes = area(q->steps[q->needed[n]].at) *
                              (q->lean ? step->outputs : step->slots) * VECTOR_BYTES;
        q->bytes_before[n + 1] = q->bytes_before[n] + bytes;
        largest = bytes > largest ? bytes : largest;
    }
    return largest;
}

INLINE void widen(int32_t *range, int first, int count)
{
    const int end = range[1] ? larger(range[0] + range[1], first + count) : first + count;
    range[0] = range[1] ? smaller(range[0], first) : first, range[1] = end - range[0];
}

// Gives each label the positions of all the blocks that emit it. Returns their number.
static int64_t measure_labels(sequence *q)
{
    const gramc_blocks *plan = q->plan;
    __builtin_memset(q->ranges, 0, (size_t)plan->labels * 2 * sizeof(int32_t));
    widen(q->ranges, 0, q->length + 1);
    for (int n = 0; n < q->count; n++) {
        const int s = q->needed[n];
        const rectangle at = q->steps[s].at;
        for (int k = plan->steps[s].inputs; k < plan->steps[s].slots; k++) {
            const gramc_block_slot *slot = slots_of(q, s) + k;
            if (slot->left_label >= 0)
                widen(q->ranges + 2 * slot->left_label, at.first_row, at.rows);
            if (slot->right_label >= 0)
                widen(q->ranges + 2 * slot->right_label, at.first_column, columns(at));
        }
    }
    int64_t used = 0;
    for (int label = 0; label < plan->labels; label++)
        used += q->ranges[2 * label + 1];
    return used;
}

// Shares out the posteriors as `measure_labels` found. Returns their number.
static int64_t place_labels(sequence *q, real *posteriors)
{
    int64_t used = 0;
    for (int label = 0; label < q->plan->labels; used += q->ranges[2 * label++ + 1])
        q->by_label[label] = posteriors + used - q->ranges[2 * label];
    return used;
}
