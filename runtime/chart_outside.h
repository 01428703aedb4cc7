// Outside values, and what they give with the inside values. Part of chart.h.

// Adds to a row's outside values what one split owes them. As for inside values, the terms from
// beyond a block of lengths are added to all its rows when it starts, which is at its longest.
INLINE void collect_split(const parser *q, chart c, int n, int64_t d, gramc_reader reader,
                          const int other_is_left)
{
    const gramc_chart *plan = q->plan;
    const int64_t length = q->length, top = length - (length - d) / BLOCK * BLOCK;
    const int64_t first = !plan->nodes[reader.other].nullable;
    const int blocked = top < length && top >= BLOCK;
    const real *split = c.outside + reader.split * c.area,
               *other = c.inside + reader.other * c.area;
    const vector weight = broadcast(weight_of(q, plan->nodes + reader.split));
    EACH_START(i, blocked && d == top ? d - BLOCK + 1 : d) {
        // Term k has k letters more than the row, on its left or on its right.
        const operand wholes = {split + i, c.rows + d, 1, -other_is_left};
        const operand rest = {other + i + (other_is_left ? 0 : d), c.rows, 1, -other_is_left};
        const int64_t reach = other_is_left ? i + LANES - 1 : length - d - i;
        const int64_t last = reach < length - d ? reach : length - d;
        if (blocked && d == top) {
            vector sums[BLOCK];
            if (other_is_left)
                convolve_block(sums, rest, wholes, -1, 0, BLOCK, last);
            else
                convolve_block(sums, wholes, rest, 1, -1, 1, last);
            UNROLLED_FOR(int t = 0; t < BLOCK; t++)
                if (i <= length - d + t)
                    add_to(OUT(n, d - t) + i, times(weight, sums[t]));
        }
        if (i > length - d)
            continue;
        const int64_t near = !blocked ? last : other_is_left ? BLOCK - 1 : top - d;
        vector owed = convolve(wholes, rest, first, near < last ? near : last);
        if (blocked && other_is_left) // The longest wholes, which the block's first row lacks.
            owed = plus(owed, convolve(wholes, rest, length - top + 1, last));
        add_to(OUT(n, d) + i, times(weight, owed));
    }
}

INLINE void collect_splits(const parser *q, chart c, int n, int64_t d)
{
    const gramc_chart *plan = q->plan;
    for (int r = plan->nodes[n].first_reader; r < plan->nodes[n + 1].first_reader; r++) {
        if (plan->readers[r].other_is_left)
            collect_split(q, c, n, d, plan->readers[r], 1);
        else
            collect_split(q, c, n, d, plan->readers[r], 0);
    }
}

// Passes a finished row of outside values on to the node's children, and counts what it uses.
INLINE void return_row(const parser *q, chart c, int n, int64_t d)
{
    const gramc_chart *plan = q->plan;
    const gramc_chart_node *node = plan->nodes + n;
    const int64_t length = q->length;
    const real *own = IN(n, d), *out = OUT(n, d);
    double *counts = q->job->counts;
    if (node->kind == NODE_SUM) {
        for (int e = node->first_edge; e < node[1].first_edge; e++) {
            const vector weight = broadcast(q->job->weights[e]);
            const real *child = IN(plan->edges[e].child, d);
            real *to = OUT(plan->edges[e].child, d);
            vector used = broadcast(0);
            EACH_START(i, d) {
                const vector passed = times(weight, load(out + i));
                add_to(to + i, passed);
                used += chances(times(passed, load(child + i)), q->weight);
            }
            if (counts)
                counts[e] += total_of(used);
        }
        return;
    }
    if (node->kind != NODE_SPLIT) {
        const int child = plan->edges[node->first_edge].child;
        real *to = OUT(child, d - (node->kind != NODE_PEEK)) + (node->left >= 0);
        score_row(q, c, node, d);
        EACH_START(i, d)
            add_to(to + i, times(load(c.joint + i), load(out + i)));
    }
    real *starts = c.uses + node->left * c.width, *ends = c.uses + node->right * c.width + d;
    vector used = broadcast(0);
    EACH_START(i, d) {
        const vector here = chances(times(load(own + i), load(out + i)), q->weight);
        store(c.joint + i, here), used += here;
        if (node->left >= 0)
            store(starts + i, load(starts + i) + here);
    }
    if (node->right >= 0)
        EACH_START(i, d)
            store(ends + i, load(ends + i) + load(c.joint + i));
    for (int e = node->first_edge; counts && e < node[1].first_edge; e++)
        counts[e] += total_of(used);
    for (int k = node->first_lookup; counts && k < node[1].first_lookup; k++) {
        const gramc_track track = q->job->tracks[plan->lookups[k].track];
        const int32_t *left = track.keys + q->start, *right = track.right_keys + q->start + d;
        double *to = track.counts + plan->lookups[k].column;
        for (int64_t i = 0; i < length - d; i++)
            to[(left[i] + right[i]) * track.columns] += c.joint[i];
    }
}

static __attribute__((noinline)) int outside(parser *q)
{
    const gramc_chart *plan = q->plan;
    const gramc_parser_job *job = q->job;
    const chart c = chart_of(q);
    const int64_t length = q->length;
    const int root = plan->edges[0].child;
    __builtin_memset(c.uses, 0, (size_t)(plan->site_count * c.width) * sizeof(real));
    for (int64_t d = length, cleared = length + 1; d >= 0 && !halted(q); d--) {
        // A row gives to those up to a block shorter. Each is cleared with the gaps beside it.
        for (; cleared > 0 && cleared > d - BLOCK; cleared--)
            for (int n = 0; n < plan->node_count; n++)
                fill((vector *)(OUT(n, cleared - 1) - GAP),
                     (whole(length + 2 - cleared) + 2 * GAP) / LANES, ZERO);
        if (d == length)
            *OUT(root, length) = seed_for(q, *IN(root, length));
        for (int n = plan->node_count - 1; n >= 0; n--) {
            if (plan->nodes[n].kind != NODE_EMPTY && (d > 0 || plan->nodes[n].nullable)) {
                collect_splits(q, c, n, d);
                return_row(q, c, n, d);
            }
        }
    }

    double found = 0, *posteriors = job->posteriors;
    if (posteriors) {
        posteriors += q->start * plan->labels;
        __builtin_memset(posteriors, 0, (size_t)(length * plan->labels) * sizeof(real));
    }
    if (job->counts)
        job->counts[0] += q->weight;
    for (int s = 0; s < plan->site_count; s++) {
        const real *uses = c.uses + s * c.width;
        for (int64_t p = 0; p < length; p++) {
            found += uses[p];
            if (posteriors)
                posteriors[p * plan->labels + plan->sites[s].label] += uses[p];
        }
        for (int k = plan->sites[s].first_lookup; k < plan->sites[s + 1].first_lookup; k++) {
            const gramc_track track = job->tracks[plan->lookups[k].track];
            for (int64_t p = 0; job->counts && p < length; p++)
                track.counts[track.keys[q->start + p] * track.columns + plan->lookups[k].column] +=
                    uses[p];
        }
    }
    return is_conserved(q, found, q->weight * (double)length);
}
