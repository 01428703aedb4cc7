// Outside values, and what they give with the inside values. Part of linear.h.

INLINE void return_edge(real *out, const real *row, const real *weights, double *counts,
                        double weight, int e)
{
    const real passed = product(weights[edges[e].slot], out[edges[e].head]);
    out[edges[e].child] = sum(out[edges[e].child], passed);
    if (counts)
        counts[edges[e].slot] += chance(product(passed, row[edges[e].child]), weight);
}

// `used` holds the probability of each emitter at one position.
INLINE void count_lookups(const gramc_track *tracks, const ptrdiff_t *at, const real *used)
{
    EACH(int m = 0; m < EMITTERS; m++)
        EACH(int k = emitters[m].first; k < emitters[m].end; k++) {
            const int t = lookups[k].track;
            tracks[t].counts[at[t] + lookups[k].column] += used[emitters[m].node];
        }
}

INLINE void total_labels(double *to, const real *used)
{
    real totals[LABELS + 1];
    EACH(int k = 0; k < LABELS; k++)
        totals[k] = -0.0; // Only this zero lets the compiler drop the first addition.
    EACH(int m = 0; m < EMITTERS; m++)
        totals[emitters[m].label] += used[emitters[m].node];
    EACH(int k = 0; k < LABELS; k++)
        to[k] = totals[k];
}

// Takes the outside values of a segment's first row to those of the next one's, or of the last row.
INLINE void return_segment(const parser *q, segments s, int64_t number, real *carried,
                           double *restrict counts, double *restrict posteriors)
{
    const real *restrict weights = q->job->weights;
    const int64_t start = q->start + number * s.size, left = q->length - number * s.size;
    const real *rows = rows_of(s, number), *factors = factors_of(s, number);
    const double weight = q->weight;
    gramc_track tracks[TRACKS + 1];
    EACH(int t = 0; t < TRACKS; t++)
        tracks[t] = q->job->tracks[t];
    ROW out[WIDTH];
    copy_row(out, carried);
    for (int64_t p = 0; p < s.size; p++) {
        const real *restrict row = rows + p * WIDTH;
        EACH(int e = OPENING - 1; e >= UPPER; e--)
            return_edge(out, row, weights, counts, weight, e);
#if OUTPUTS
        multiply(out + FIRST_INPUT, out, weights + TRANSPOSED, OUTPUTS, INPUTS, 1,
                 counts ? counts + TRANSPOSED : NULL, row + FIRST_INPUT, weight);
#endif
        EACH(int e = UPPER - 1; e >= LOWER; e--)
            return_edge(out, row, weights, counts, weight, e);
        if (p == left)
            break;

        ptrdiff_t at[TRACKS + 1];
        ROW used[WIDTH];
        find_rows(tracks, start + p, at);
        clear(out, SUMS);
        EACH_VECTOR(m, SQUARE * EMITTERS) {
            const int node = FIRST_INPUT + m;
            AT(used, node) = chances(times(AT(out, node), AT(row, node)), weight);
            AT(out, m) = times(emitted_from(tracks, at, m), AT(out, node));
            AT(out, node) = ZERO;
        }
        EACH(int m = !SQUARE * EMITTERS - 1; m >= 0; m--) {
            const int node = emitters[m].node, child = emitters[m].child;
            const real passed = product(emitted(tracks, at, m), out[node]);
            used[node] = chance(product(out[node], row[node]), weight), out[node] = NONE;
            out[child] = emitters[m].is_first ? passed : sum(out[child], passed);
        }
        if (counts)
            count_lookups(tracks, at, used);
        else
            total_labels(posteriors + (start + p) * LABELS, used);
        if (p % PERIOD == 0 && __builtin_expect(factors[p / PERIOD] != UNIT, 0))
            scale_row(out, factors[p / PERIOD]);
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
            refill_segment(q, s, n);
        if (job->counts)
            return_segment(q, s, n, out, job->counts, NULL);
        else
            return_segment(q, s, n, out, NULL, job->posteriors);
    }
    const real *last = rows_of(s, s.count - 1) + q->length % s.size * WIDTH;
    for (int e = 0; e < LOWER; e++)
        return_edge(out, last, job->weights, job->counts, q->weight, e);
    return is_conserved(q, out[END], q->weight);
}
