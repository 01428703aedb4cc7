// From a scan's values to its spans. Part of scan.h.

static void count_residues(scanner *x, const uint8_t *codes)
{
    const gramc_scan_job *job = x->job;
    for (int p = 0; job->bias_odds > 0 && p < x->length; p++)
        for (int a = 0; a < COMMON; a++)
            x->counts[p + 1][a] = x->counts[p][a] + job->shares[codes[p] * COMMON + a];
    for (int p = 0; job->null_bits && p < x->length; p++)
        x->excess[p + 1] = x->excess[p] + job->null_bits[codes + p - job->windows.codes] -
                           job->own_null_bits[codes[p]];
}

// The bits that a span loses to the job's null model, and to one with the span's own composition.
static float bias_of(const scanner *x, int start, int end)
{
    const double excess = x->excess[end] - x->excess[start], odds = x->job->bias_odds;
    if (!(odds > 0))
        return (float)excess;
    double bits = -excess;
    for (int a = 0; a < COMMON; a++) {
        const double n = x->counts[end][a] - x->counts[start][a];
        if (n > 1e-6)
            bits += n * __builtin_log2f((float)(n / ((end - start) * x->job->background[a])));
    }
    return (float)(excess + (bits > 100 ? bits + __builtin_log2(odds)
                                        : __builtin_log2f(
                                              (float)(1 + odds * __builtin_exp2f((float)bits)))));
}

// No span of this strip has less bias.
static double least_bias(const scanner *x, int last, extent held)
{
    if (!x->job->null_bits)
        return 0;
    double at_end = x->excess[last], at_start = x->excess[last];
    for (int p = larger(last - LANES - held.end, 0); p < last; p++) {
        at_start = x->excess[p] > at_start ? x->excess[p] : at_start;
        at_end = p > last - LANES && x->excess[p] < at_end ? x->excess[p] : at_end;
    }
    return at_end - at_start;
}

// The greatest value that is too small to matter, kept in range since overflow is watched for.
INLINE real bar_for(double bits)
{
    return (real)FROM_BITS(SCALED && bits > WIDEST ? WIDEST : bits - 1e-4);
}

// A span can only be chosen if it beats all shorter ones with its end, since those overlap less.
static void note_spans(scanner *x, int last, const vector *values, extent held)
{
    const double threshold = x->job->thresholds[x->window], least = least_bias(x, last, held);
    vector bars = broadcast(bar_for(threshold + least));
    float records[LANES];
    EACH_LANE(l)
        records[l] = -__builtin_inff();
    for (int d = larger(held.shortest, 1); d < held.end; d++) {
        if (!any((integers)(values[d] > bars)))
            continue;
        for (int l = 0; l < (x->job->holds_end ? 1 : LANES); l++) {
            const int end = last - l, start = end - d;
            if (!(LANE(values[d], l) > LANE(bars, l)) || start < 0 ||
                (x->job->holds_start && start))
                continue;
            const float bias = bias_of(x, start, end);
            const float bits = (float)TO_BITS(LANE(values[d], l)) - bias;
            if (bits >= threshold && bits > records[l]) {
                records[l] = bits, LANE(bars, l) = bar_for(bits + least);
                PUSH(x, x->spans, (gramc_span){x->window, start, end, bits, bias});
            }
        }
    }
}

// Takes the best span, drops all that overlap it, and so on. Writes the chosen ones from `to` on,
// which is not after `spans`, and returns their end.
static gramc_span *choose_spans(gramc_span *to, gramc_span *spans, int64_t count)
{
    while (count) {
        gramc_span best = *spans;
        for (const gramc_span *s = spans; s < spans + count; s++)
            if (s->bits > best.bits || (s->bits == best.bits && s->start < best.start))
                best = *s;
        int64_t kept = 0, before = 0;
        for (int64_t k = 0; k < count; k++)
            if (spans[k].end <= best.start || spans[k].start >= best.end)
                spans[kept++] = spans[k], before += spans[k].end <= best.start;
        // The smaller side comes first and recurses, which bounds the depth.
        const int left_first = 2 * before <= kept;
        int64_t few = 0;
        for (int64_t k = 0; k < kept; k++)
            if ((spans[k].end <= best.start) == left_first) {
                const gramc_span moved = spans[k];
                spans[k] = spans[few], spans[few++] = moved;
            }
        // The place that `best` has freed moves to the front.
        __builtin_memmove(spans + 1, spans, (size_t)kept * sizeof *spans);
        *to++ = best;
        to = choose_spans(to, spans + 1, few);
        spans += 1 + few, count = kept - few;
    }
    return to;
}
