// One run of a plan on a group of sequences: its memory, and its tables. Needs split.h.

enum { EMPTY = -1, LOAD = -2, SPLIT = -3, STORE = -4 };

// The stored values of a table leave out 2^scale. They total less than 2^mass, and each has lost
// less than 2^error to underflow.
typedef struct {
    int scale;
    double mass, error;
} range;

typedef struct {
    const gramc_plan *plan;
    const int32_t *stop;
    int length; // Of the longest query, or of the window being traced.
    // At t * SEQUENCES, the residue that follows the spans of tail t.
    integer *codes;
    uint8_t *uncommon;
    vector *columns, *tables, *sheared, *factors;
    real *carries, *rows;
    ptrdiff_t table_size;
    int keeps_carries, keeps_columns; // Whether each strip has its own.
    int by_length;                    // Whether all tails are alike, so that one strip serves.
    range *ranges, current[SEQUENCES];
    double *masses;
    int lost; // A bit for each sequence that has a table with more error than it can bear.
    strip strip;
} run;

INLINE int strips(const run *r) { return r->by_length ? 1 : r->length / TAILS + 1; }

// How many lengths the strips below number `s` have in all.
INLINE ptrdiff_t lengths_below(const run *r, ptrdiff_t s)
{
    return s * (r->length + 1) - s * (s - 1) / 2 * TAILS;
}

INLINE vector *table_strip(const run *r, int table, int s)
{
    return r->tables + table * r->table_size + lengths_below(r, s) + (s + 1) * BLOCK;
}

INLINE ptrdiff_t whole_vectors(ptrdiff_t reals) { return (reals + LANES - 1) / LANES * LANES; }

static void *take(char *workspace, int64_t *used, int64_t bytes)
{
    const int64_t start = *used;
    *used += (bytes + 63) / 64 * 64;
    return workspace ? workspace + start : NULL;
}

// Sets the strides that depend on the length, which may only shrink once memory is laid out.
static void set_length(run *r, int length)
{
    strip *s = &r->strip;
    r->length = length;
    r->table_size = lengths_below(r, strips(r)) + (strips(r) + 1) * BLOCK;
    // Odd strides keep columns out of each other's cache sets.
    s->column_stride = (length + 1) | 1;
    s->carry_stride = whole_vectors(s->column_stride * SEQUENCES);
    s->tail_stride = r->by_length ? 0 : SEQUENCES;
    s->row_stride = (whole_vectors((length + 1) * s->tail_stride + LANES) / LANES | 1) * LANES;
    s->rows_size = (length + 1) * s->row_stride;
}

// Shares out a workspace, which may be null, and returns the bytes needed.
static int64_t lay_out(run *r, int length, char *workspace)
{
    const gramc_plan *plan = r->plan;
    const strip *s = &r->strip;
    int carries = 0, rows = 0;
    for (int p = 0; p < plan->phase_count; p++) {
        carries = larger(carries, plan->phases[p].carries);
        rows = larger(rows, plan->phases[p].rows);
    }
    set_length(r, length);
    const int64_t steps = plan->phases[plan->phase_count - 1].end_step;
    const int64_t tails = (int64_t)length + 2 * TAILS + BLOCK;
    const int64_t column = r->keeps_columns ? lengths_below(r, strips(r)) : s->column_stride;
    const int64_t copies = r->keeps_carries ? strips(r) + 1 : 1;
    int64_t used = 0;
    r->strip.bounds_stride = tails * SEQUENCES;
    r->codes = take(workspace, &used, (1 + 2 * CONSTRAINED) * s->bounds_stride * REAL_BYTES);
    r->uncommon = take(workspace, &used, tails);
    r->ranges = take(workspace, &used, plan->tables * SEQUENCES * (int64_t)sizeof(range));
    r->masses = take(workspace, &used, plan->tables * LANES * (int64_t)sizeof(double));
    r->factors = take(workspace, &used, steps * VECTOR_BYTES);
    r->columns = take(workspace, &used, plan->columns * column * VECTOR_BYTES);
    r->sheared = take(workspace, &used, 2 * tails * VECTOR_BYTES);
    r->carries = take(workspace, &used, copies * carries * s->carry_stride * REAL_BYTES);
    r->rows = take(workspace, &used, rows * s->rows_size * REAL_BYTES);
    r->tables = take(workspace, &used, plan->tables * r->table_size * VECTOR_BYTES);
    return used;
}

INLINE int sequence_length(const gramc_job *job, int64_t number)
{
    return (int)(job->offsets[number + 1] - job->offsets[number]);
}

// Loads up to SEQUENCES sequences, back to front. The first residue code pads them on both sides.
static __attribute__((unused)) void load_queries(run *r, const gramc_job *job,
                                                 const int64_t *numbers, int count)
{
    const size_t tails = (size_t)r->length + 2 * TAILS;
    const ptrdiff_t stride = r->strip.bounds_stride;
    __builtin_memset(r->codes, 0, (size_t)((1 + 2 * CONSTRAINED) * stride) * REAL_BYTES);
    __builtin_memset(r->uncommon, 0, tails);
    for (int q = 0; q < count; q++) {
        const int64_t end = job->offsets[numbers[q] + 1];
        const int length = sequence_length(job, numbers[q]);
        for (int t = 1; t <= length; t++) {
            integer *code = r->codes + (ptrdiff_t)t * SEQUENCES + q;
            *code = job->codes[end - t];
            if (CONSTRAINED)
                code[stride] = job->lowest[end - t], code[2 * stride] = job->highest[end - t];
            if (*code >= COMMON)
                mark_uncommon(r->uncommon, t);
        }
    }
}
