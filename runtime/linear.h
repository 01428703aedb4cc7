// Right-linear grammars, in time linear in the query. Needs the tables of templates/linear.c.jinja.
//
// Row p holds each node's value on the rest of the query from p. The first SUMS nodes are sums, and
// the others are emitters, which score position p and go on to a child in the next row. Inside
// values run from the end to the start. Outside values and derivations then run forwards.
//
// The loops marked EACH go over constant tables. Unrolled, they leave straight code with the row in
// registers. The edges of a dense grammar form a matrix instead, with its states across the lanes.
//
// Only the first row of each segment is kept, and the others are computed again when they are
// needed. So memory grows as the square root of the length.

#include "parser.h"

#define PERIOD 8      // Rows from one chance of rescaling to the next.
#define DRIFT 64      // Values keep their scale while the greatest is within so many bits of one.
#define CACHED 131072 // The bytes of a segment, unless the query is very long.
#define PADDED(count) (((count) + 7) / 8 * 8)
#define ROW real __attribute__((aligned(64)))

typedef struct {
    int64_t size, count; // The rows of one segment, and the segments.
    real *rows, *factors, *firsts;
} segments;

static segments lay_out(int64_t length, real *memory)
{
    const int64_t root = (int64_t)__builtin_sqrt((double)length), cached = CACHED / 8 / WIDTH;
    int64_t size = root > cached ? root : cached;
    if (length * WIDTH < 16 * CACHED) // Keeping all is then quicker than computing it twice.
        size = length;
    size = (size / PERIOD + 1) * PERIOD;
    const int64_t count = length / size + 1;
    return (segments){size, count, memory, memory + (size + count) * WIDTH, memory + size * WIDTH};
}

static int64_t room(const void *plan, int task, int64_t length)
{
    // A shorter query may keep all its rows.
    (void)plan, (void)task;
    const segments s = lay_out(length, (real *)64);
    return 8 * ((s.size + s.count + 2 * PERIOD) * (WIDTH + 1) + 2 * 16 * CACHED);
}

INLINE void copy_row(real *to, const real *from)
{
#if OUTPUTS
    UNROLLED_FOR(int k = 0; k < WIDTH; k += LANES)
        *(vector *)(to + k) = *(const vector *)(from + k);
#else
    EACH(int k = 0; k < WIDTH; k++)
        to[k] = from[k];
#endif
}

INLINE void clear(real *row, int count)
{
    const int whole = OUTPUTS ? count / LANES * LANES : 0;
    UNROLLED_FOR(int k = 0; k < whole; k += LANES)
        *(vector *)(row + k) = ZERO;
    EACH(int k = whole; k < count; k++)
        row[k] = NONE;
}

INLINE void scale_row(real *row, real factor)
{
    EACH(int k = 0; k < WIDTH; k++)
        row[k] = product(row[k], factor);
}

// Adds the product of `height` values with a matrix to `width` others. If `counts` is not null, the
// probability of each term, with the `inside` value of its column, is added there.
INLINE void multiply(real *to, const real *from, const real *matrix, const int height, int width,
                     double *counts, const real *inside, double weight)
{
    enum { MOST = VECTOR_BYTES == 64 ? 26 : 12 }; // Sums that fit the registers.
    const int vectors = PADDED(width) / LANES, tiles = (vectors + MOST - 1) / MOST;
    const int tile = (vectors + tiles - 1) / tiles;
    // Few sums would wait for each other, so the rows are shared among several sets of them.
    const int sets = tile > 4 ? 1 : tile > 2 || height < 12 ? 2 : 4;
    for (int first = 0; first < vectors; first += tile) {
        vector sums[4][MOST];
#define EACH_SUM(s, t)                                                                             \
    UNROLLED_FOR(int s = 0; s < sets; s++)                                                         \
    _Pragma("GCC unroll 32") for (int t = 0; t < tile; t++)
        EACH_SUM(s, t)
            sums[s][t] = ZERO;
        for (int row = 0; row < height; row += sets) {
            EACH_SUM(s, t) {
                if ((height % sets && row + s >= height) ||
                    (vectors % tile && first + t >= vectors))
                    continue;
                const ptrdiff_t here = (ptrdiff_t)(row + s) * vectors + first + t;
                const vector term = times(((const vector *)matrix)[here], broadcast(from[row + s]));
                sums[s][t] = plus(sums[s][t], term);
                if (counts)
                    ((vector *)counts)[here] +=
                        chances(times(term, ((const vector *)inside)[first + t]), weight);
            }
        }
        EACH_SUM(s, t) {
            vector *out = (vector *)to + first + t;
            if (s == 0 && first + t < vectors) {
                if (sets > 1)
                    sums[0][t] = plus(sums[0][t], sums[1][t]);
                if (sets > 2)
                    sums[0][t] = plus(sums[0][t], plus(sums[2][t], sums[3][t]));
                *out = plus(*out, sums[0][t]);
            }
        }
    }
}

INLINE void add_edge(real *row, const real *weights, int e)
{
    row[edges[e].head] =
        sum(row[edges[e].head], product(weights[edges[e].slot], row[edges[e].child]));
}

INLINE void add_sums(real *row, const real *weights)
{
    EACH(int e = LOWER; e < UPPER; e++)
        add_edge(row, weights, e);
#if OUTPUTS
    multiply(row, row + FIRST_INPUT, weights + MATRIX, INPUTS, OUTPUTS, NULL, NULL, 0);
#endif
    EACH(int e = UPPER; e < OPENING; e++)
        add_edge(row, weights, e);
}

// Where each track's row for a position starts.
INLINE void find_rows(const gramc_track *tracks, int64_t position, ptrdiff_t *at)
{
    EACH(int t = 0; t < TRACKS; t++)
        at[t] = tracks[t].keys[position] * tracks[t].columns;
}

INLINE real emitted(const gramc_track *tracks, const ptrdiff_t *at, int m)
{
    real score = UNIT;
    EACH(int k = emitters[m].first; k < emitters[m].end; k++) {
        const real one = tracks[lookups[k].track].values[at[lookups[k].track] + lookups[k].column];
        score = k == emitters[m].first ? one : product(score, one);
    }
    return score;
}

// Returns the factor that brings a row near one, and adds the bits that it takes out to `shift`.
INLINE real rescaling(const real *row, double *shift)
{
    real top = NONE;
#if OUTPUTS
    vector tops = ZERO;
    UNROLLED_FOR(int k = 0; k < WIDTH; k += LANES)
        tops = maximum(tops, *(const vector *)(row + k));
    row = (const real *)&tops;
#endif
    EACH(int k = 0; k < (OUTPUTS ? LANES : WIDTH); k++)
        top = row[k] > top ? row[k] : top;
    if (top == NONE || (top < FROM_BITS(DRIFT) && top > FROM_BITS(-DRIFT)))
        return UNIT;
    int64_t raw;
    __builtin_memcpy(&raw, &top, sizeof raw);
    const double bits = SCALED ? smaller((int)(raw >> 52) - 1023, WIDEST) : __builtin_floor(top);
    *shift += bits;
    return SCALED ? power_of_two(-(int)bits) : -bits;
}

static __attribute__((noinline)) void last_row(real *row, const real *weights)
{
    for (int k = 0; k < WIDTH; k++)
        row[k] = k == END ? UNIT : NONE;
    for (int e = 0; e < LOWER; e++)
        add_edge(row, weights, e);
    add_sums(row, weights);
}

// Computes one segment from the first row of the next. Returns the bits that it has taken out.
static __attribute__((noinline)) double fill_segment(const parser *q, segments s, int64_t number,
                                                     int keep)
{
    const real *restrict weights = q->job->weights;
    const int64_t first = number * s.size, start = q->start + first;
    const real *after = s.firsts + (number + 1) * WIDTH;
    int64_t p = s.size;
    if (number + 1 == s.count) {
        p = q->length - first, after = s.rows + p * WIDTH;
        last_row(s.rows + p * WIDTH, weights);
    }
    gramc_track tracks[TRACKS + 1];
    EACH(int t = 0; t < TRACKS; t++)
        tracks[t] = q->job->tracks[t];
    double shift = 0;
    ROW row[WIDTH];
    copy_row(row, after);
    while (p--) {
        ptrdiff_t at[TRACKS + 1];
        find_rows(tracks, start + p, at);
        EACH(int m = 0; m < EMITTERS; m++)
            row[emitters[m].node] = product(emitted(tracks, at, m), row[emitters[m].child]);
        clear(row, SUMS);
        add_sums(row, weights);
#ifdef share
        if (p % PERIOD == 0) {
            const real factor = s.factors[p / PERIOD] = rescaling(row, &shift);
            if (__builtin_expect(factor != UNIT, 0))
                scale_row(row, factor);
        }
#endif
        if (keep)
            copy_row(s.rows + p * WIDTH, row);
    }
    copy_row(s.firsts + number * WIDTH, row);
    if (number == 0) {
        copy_row(s.rows, row);
        for (int e = OPENING; e < EDGES; e++)
            add_edge(s.rows, weights, e);
    }
    return shift;
}

// Leaves the first segment's rows in place, if the task goes on.
static __attribute__((noinline)) double inside(parser *q)
{
    const segments s = lay_out(q->length, q->workspace);
    double shift = 0;
    for (int64_t n = s.count - 1; n >= 0; n--) {
        if (halted(q))
            return 0;
        shift += fill_segment(q, s, n, n == 0 && q->job->task != GRAMC_PARSER_SCORE);
    }
    return shift + TO_BITS(s.rows[ROOT]);
}

static void trace(parser *q, int draw, int32_t *labels)
{
    const gramc_linear plan = *(const gramc_linear *)q->plan;
    const segments s = lay_out(q->length, q->workspace);
    const real *weights = q->job->weights;
    parser own = *q; // Stores cannot change a local copy, so its fields stay in registers.
    int node = ROOT, e = 0;
    for (int64_t n = 0, p = 0; n < s.count && !halted(&own); n++) {
        if (n || (draw && s.count > 1))
            fill_segment(q, s, n, 1);
        const real *row = s.rows, *end = row + s.size * WIDTH;
        while (node != END && row < end) {
            if (node >= SUMS) {
                labels[p++] = plan.onward[node].label;
                node = plan.onward[node].child, row += WIDTH;
                continue;
            }
            const int first = plan.first_edges[node], last = plan.first_edges[node + 1];
            picker pick = start_picking(&own, row[node]);
#ifndef share
            // Paths tend to stay where they are, so the last edge is the first to try.
            if (e >= first && e < last)
                offer(&pick, e, product(weights[e], row[plan.choices[e].child]));
            if (pick.best != pick.total)
#endif
                for (int k = first; k < last; k++)
                    if (offer(&pick, k, product(weights[k], row[plan.choices[k].child])))
                        break;
            if (pick.chosen != e)
                e = (int)pick.chosen, __builtin_prefetch(plan.choices + e);
            PUSH(&own, own.rules, plan.choices[e].rule);
            node = plan.choices[e].child;
        }
    }
    *q = own;
}

#ifdef share
INLINE void return_edge(real *out, const real *row, const real *weights, double *counts,
                        double weight, int e)
{
    const real passed = product(weights[edges[e].slot], out[edges[e].head]);
    out[edges[e].child] = sum(out[edges[e].child], passed);
    if (counts)
        counts[edges[e].slot] += chance(product(passed, row[edges[e].child]), weight);
}

// Takes the outside values of a segment's first row to those of the next one's, or of the last row.
INLINE void return_segment(const parser *q, segments s, int64_t number, real *carried,
                           double *restrict counts, double *restrict posteriors)
{
    const real *restrict weights = q->job->weights;
    const int64_t start = q->start + number * s.size, left = q->length - number * s.size;
    const double weight = q->weight;
    gramc_track tracks[TRACKS + 1];
    EACH(int t = 0; t < TRACKS; t++)
        tracks[t] = q->job->tracks[t];
    ROW out[WIDTH];
    copy_row(out, carried);
    for (int64_t p = 0; p < s.size; p++) {
        const real *restrict row = s.rows + p * WIDTH;
        EACH(int e = OPENING - 1; e >= UPPER; e--)
            return_edge(out, row, weights, counts, weight, e);
#if OUTPUTS
        multiply(out + FIRST_INPUT, out, weights + TRANSPOSED, OUTPUTS, INPUTS,
                 counts ? counts + TRANSPOSED : NULL, row + FIRST_INPUT, weight);
#endif
        EACH(int e = UPPER - 1; e >= LOWER; e--)
            return_edge(out, row, weights, counts, weight, e);
        if (p == left)
            break;

        ptrdiff_t at[TRACKS + 1];
        real by_label[LABELS + 1];
        find_rows(tracks, start + p, at);
        EACH(int k = 0; k < (counts ? 0 : LABELS); k++)
            by_label[k] = 0;
        clear(out, SUMS);
        EACH(int m = EMITTERS - 1; m >= 0; m--) {
            const int node = emitters[m].node, child = emitters[m].child;
            const real here = chance(product(out[node], row[node]), weight);
            const real passed = product(emitted(tracks, at, m), out[node]);
            out[node] = NONE;
            out[child] = emitters[m].is_first ? passed : sum(out[child], passed);
            if (!counts)
                by_label[emitters[m].label] += here;
            EACH(int k = emitters[m].first; k < (counts ? emitters[m].end : 0); k++)
                tracks[lookups[k].track].counts[at[lookups[k].track] + lookups[k].column] += here;
        }
        EACH(int k = 0; k < (counts ? 0 : LABELS); k++)
            posteriors[(start + p) * LABELS + k] = by_label[k];
        if (p % PERIOD == 0 && __builtin_expect(s.factors[p / PERIOD] != UNIT, 0))
            scale_row(out, s.factors[p / PERIOD]);
    }
    copy_row(carried, out);
}

static __attribute__((noinline)) int outside(parser *q)
{
    const segments s = lay_out(q->length, q->workspace);
    const gramc_parser_job *job = q->job;
    ROW out[WIDTH];
    for (int k = 0; k < WIDTH; k++)
        out[k] = k == ROOT ? seed_for(q, s.rows[ROOT]) : NONE;
    for (int e = EDGES - 1; e >= OPENING; e--)
        return_edge(out, s.rows, job->weights, job->counts, q->weight, e);
    for (int64_t n = 0; n < s.count && !halted(q); n++) {
        if (n)
            fill_segment(q, s, n, 1);
        if (job->counts)
            return_segment(q, s, n, out, job->counts, NULL);
        else
            return_segment(q, s, n, out, NULL, job->posteriors);
    }
    const real *last = s.rows + q->length % s.size * WIDTH;
    for (int e = 0; e < LOWER; e++)
        return_edge(out, last, job->weights, job->counts, q->weight, e);
    return is_conserved(q, out[END], q->weight);
}
#endif
