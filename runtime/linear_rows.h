// The inside values of a right-linear grammar's rows. Part of linear.h.

INLINE void copy_row(real *to, const real *from)
{
#if OUTPUTS
    EACH_VECTOR(k, WIDTH)
        AT(to, k) = AT(from, k);
#else
    EACH(int k = 0; k < WIDTH; k++)
        to[k] = from[k];
#endif
}

INLINE void clear(real *row, int count)
{
    const int whole = OUTPUTS ? count / LANES * LANES : 0;
    EACH_VECTOR(k, whole)
        AT(row, k) = ZERO;
    EACH(int k = whole; k < count; k++)
        row[k] = NONE;
}

INLINE void scale_row(real *row, real factor)
{
#if OUTPUTS
    EACH_VECTOR(k, WIDTH)
        AT(row, k) = times(AT(row, k), broadcast(factor));
#else
    EACH(int k = 0; k < WIDTH; k++)
        row[k] = product(row[k], factor);
#endif
}

// Multiplies `height` values by a matrix, which gives `width` others or `adds` to them. If `counts`
// is not null, each term's probability, with the `inside` value of its column, is added there.
INLINE void multiply(real *to, const real *from, const real *matrix, const int height, int width,
                     int adds, double *counts, const real *inside, double weight)
{
    enum { MOST = VECTOR_BYTES == 64 ? 26 : 12 }; // Sums that fit the registers.
    const int vectors = PADDED(width) / LANES, tiles = (vectors + MOST - 1) / MOST;
    const int tile = (vectors + tiles - 1) / tiles;
    // Few sums would wait for each other, so the rows are shared among several sets of them.
    const int sets = tile > 4 ? 1 : tile > 2 ? 2 : 4;
#define EACH_SUM(s, t)                                                                             \
    UNROLLED_FOR(int s = 0; s < sets; s++)                                                         \
    _Pragma("GCC unroll 32") for (int t = 0; t < tile; t++)
#if SQUARE && INPUTS <= 2 * LANES // The row stays in registers only if every index is a constant.
#define EACH_ROW UNROLLED_FOR
#define VALUE(k) LANE(AT(from, (k) / LANES * LANES), (k) % LANES)
#else
#define EACH_ROW for
#define VALUE(k) from[k]
#endif
    EACH_ROW(int first = 0; first < vectors; first += tile) {
        vector sums[4][MOST];
        EACH_SUM(s, t)
            sums[s][t] = ZERO;
        EACH_ROW(int row = 0; row < height; row += sets) {
            EACH_SUM(s, t) {
                if ((height % sets && row + s >= height) ||
                    (vectors % tile && first + t >= vectors))
                    continue;
                const ptrdiff_t here = (ptrdiff_t)(row + s) * vectors + first + t;
                const vector term =
                    times(((const vector *)matrix)[here], broadcast(VALUE(row + s)));
                if (__builtin_constant_p(row) && row == 0)
                    sums[s][t] = term;
                else
                    sums[s][t] = plus(sums[s][t], term);
                if (counts)
                    ((vector *)counts)[here] +=
                        chances(times(term, ((const vector *)inside)[first + t]), weight);
            }
        }
        EACH_SUM(s, t) {
            if (s || first + t >= vectors)
                continue;
            if (sets > 1)
                sums[0][t] = plus(sums[0][t], sums[1][t]);
            if (sets > 2)
                sums[0][t] = plus(sums[0][t], plus(sums[2][t], sums[3][t]));
            if (adds)
                sums[0][t] = plus(sums[0][t], ((vector *)to)[first + t]);
            ((vector *)to)[first + t] = sums[0][t];
        }
    }
}

INLINE void add_edge(real *row, const real *weights, int e)
{
    row[edges[e].head] =
        sum(row[edges[e].head], product(weights[edges[e].slot], row[edges[e].child]));
}

INLINE void add_sums(real *row, const real *weights, int adds)
{
    (void)adds;
    EACH(int e = LOWER; e < UPPER; e++)
        add_edge(row, weights, e);
#if OUTPUTS
    multiply(row, row + FIRST_INPUT, weights + MATRIX, INPUTS, OUTPUTS, adds, NULL, NULL, 0);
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

// The same for a vector of a square grammar's emitters. The table's last is the first in the row.
INLINE vector emitted_from(const gramc_track *tracks, const ptrdiff_t *at, int m)
{
    const int first = emitters[larger(EMITTERS - 1, 0)].first;
    vector score = ONE;
    EACH(int k = first; k < emitters[larger(EMITTERS - 1, 0)].end; k++) {
        const int t = lookups[k].track;
        const vector one = load(tracks[t].values + at[t] + lookups[k].column + m);
        if (k == first)
            score = one;
        else
            score = times(score, one);
    }
    return score;
}

// Returns the factor that brings a row near one, and adds the bits that it takes out to `shift`.
INLINE real rescaling(const real *row, double *shift)
{
    real top = NONE;
#if OUTPUTS
    vector tops = ZERO;
    EACH_VECTOR(k, WIDTH)
        tops = maximum(tops, AT(row, k));
    if (any((integers)(tops > FROM_BITS(-DRIFT))) && !any((integers)(tops > FROM_BITS(DRIFT))))
        return UNIT;
    EACH_LANE(l)
        top = LANE(tops, l) > top ? LANE(tops, l) : top;
#else
    EACH(int k = 0; k < WIDTH; k++)
        top = row[k] > top ? row[k] : top;
#endif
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
    add_sums(row, weights, 1);
}

// Takes rows back over `count` positions, to the first of segment `number` and of those after it.
// Returns the bits that it has taken out.
INLINE double go_back(const parser *q, segments s, int64_t number, const int together,
                      const real *after, int64_t count, int keep)
{
    const real *restrict weights = q->job->weights;
    const int64_t start = q->start + number * s.size;
    real *kept = rows_of(s, number), *factors = factors_of(s, number);
    gramc_track tracks[TRACKS + 1];
    EACH(int t = 0; t < TRACKS; t++)
        tracks[t] = q->job->tracks[t];
    double shift = 0;
    ROW rows[TOGETHER][WIDTH];
    UNROLLED_FOR(int n = 0; n < together; n++)
        copy_row(rows[n], after + n * WIDTH);
    while (count--) {
        UNROLLED_FOR(int n = 0; n < together; n++) {
            const uint64_t p = (uint64_t)(n * s.size + count);
            real *row = rows[n];
            ptrdiff_t at[TRACKS + 1];
            find_rows(tracks, start + (int64_t)p, at);
            EACH_VECTOR(m, SQUARE * EMITTERS)
                AT(row, FIRST_INPUT + m) = times(emitted_from(tracks, at, m), AT(row, m));
            EACH(int m = 0; m < !SQUARE * EMITTERS; m++)
                row[emitters[m].node] = product(emitted(tracks, at, m), row[emitters[m].child]);
            clear(row, SUMS);
            add_sums(row, weights, !SQUARE);
            if (!GUESSES && count % PERIOD == 0) {
                const real factor = factors[p / PERIOD] = rescaling(row, &shift);
                if (__builtin_expect(factor != UNIT, 0))
                    scale_row(row, factor);
            }
            if (keep)
                copy_row(kept + p * WIDTH, row);
        }
    }
    copy_row(kept, rows[0]);
    return shift;
}

// Computes one segment from the first row of the next. Returns the bits that it has taken out.
static __attribute__((noinline)) double fill_segment(const parser *q, segments s, int64_t number,
                                                     int keep)
{
    const int is_last = number + 1 == s.count;
    const int64_t count = is_last ? q->length - number * s.size : s.size;
    real *rows = rows_of(s, number);
    real *after = is_last ? rows + count * WIDTH : s.firsts + (number + 1) * WIDTH;
    if (is_last)
        last_row(after, q->job->weights);
    const double shift = go_back(q, s, number, 1, after, count, keep);
    copy_row(s.firsts + number * WIDTH, rows);
    for (int e = OPENING; number == 0 && e < EDGES; e++)
        add_edge(rows, q->job->weights, e);
    return shift;
}

// Makes a segment's rows available again, given that this has been done for those before it.
static __attribute__((noinline)) void refill_segment(const parser *q, segments s, int64_t number)
{
    const int64_t first = number / TOGETHER * TOGETHER;
    if (TOGETHER == 1 || first == 0 || first + TOGETHER >= s.count)
        fill_segment(q, s, number, 1);
    else if (number == first)
        go_back(q, s, first, TOGETHER, s.firsts + (first + 1) * WIDTH, s.size, 1);
}
