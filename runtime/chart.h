// Any circuit with lookups, with a whole table for each node.
//
// A table has a row for each length of span, with consecutive starts across the lanes. Spans that
// leave the query hold zero, and so does a gap between any two rows, so that a row can be read at
// any shift. With odds, every letter has one more factor, `unit`, that keeps values near one.

#include "parser.h"

#define DRIFT 200 // `unit` changes when the greatest value of a row is so many bits from one.
#define PERIOD 16
#define BLOCK 8 // Lengths whose splits are summed together. It divides the period.
#define GAP (BLOCK + LANES)

typedef struct {
    real *inside, *outside; // By node, `area` apart.
    real *scores, *uses;    // By site, `width` apart, and then by position.
    real *joint;            // One row.
    int64_t *rows;          // Where each starts in a table.
    int64_t area, width;
    real *unit;
    real *end;
} chart;

INLINE int64_t whole(int64_t count) { return (count + LANES - 1) / LANES * LANES; }
INLINE void store(real *to, vector v) { COPY(to, &v); }

INLINE void add_to(real *to, vector v) { store(to, plus(load(to), v)); }

static chart lay_out(const gramc_chart *plan, int task, int64_t length, real *memory)
{
    const int64_t full = (length + 1) / LANES, rest = (length + 1) % LANES;
    chart c = {.area =
                   (full * (full + 1) / 2 * LANES + (full + 1) * rest) * LANES + (length + 2) * GAP,
               .width = whole(length + 1) + 2 * LANES};
    c.inside = memory, c.outside = c.inside + c.area * plan->node_count;
    c.scores = c.outside + (task == GRAMC_PARSER_OUTSIDE) * c.area * plan->node_count;
    c.uses = c.scores + c.width * plan->site_count;
    c.joint = c.uses + c.width * plan->site_count;
    c.rows = (int64_t *)(c.joint + c.width);
    c.unit = c.joint + 2 * c.width, c.end = c.unit + 1;
    return c;
}

static int64_t room(const void *plan, int task, int64_t length)
{
    if (length > 1 << 20) // Far too long for any memory, and for the sums above.
        return INT64_MAX / 16;
    return (int64_t)lay_out(plan, task, length, (real *)64).end;
}

INLINE chart chart_of(const parser *q)
{
    return lay_out(q->plan, q->job->task, q->length, q->workspace);
}

#define IN(node, d) (c.inside + (node) * c.area + c.rows[d])
#define OUT(node, d) (c.outside + (node) * c.area + c.rows[d])
#define EACH_START(i, d) for (int64_t i = 0; i <= length - (d); i += LANES)

// The weight of a node that is not a sum.
INLINE real weight_of(const parser *q, const gramc_chart_node *node)
{
    real weight = UNIT;
    for (int e = node->first_edge; e < node[1].first_edge; e++)
        weight = product(weight, q->job->weights[e]);
    return weight;
}

// One operand of a split's terms. Term k has row k * step of `rows`, and is shifted by k * shift.
typedef struct {
    const real *start;
    const int64_t *rows;
    int step, shift;
} operand;

INLINE vector term_of(operand x, int64_t k)
{
    return load(x.start + x.rows[x.step * k] + x.shift * k);
}

// Returns the sum of the terms from `first` to `last`.
INLINE vector convolve(operand a, operand b, int64_t first, int64_t last)
{
    vector sum = ZERO;
    for (int64_t k = first; k <= last; k++)
        sum = plus(sum, times(term_of(a, k), term_of(b, k)));
    return sum;
}

// The same for a block of lengths, which share `a`. From one length to the next, b's rows move by
// `step` and its start by `shift`. This reads far less memory than one length after another.
INLINE void convolve_block(vector *sums, operand a, operand b, int step, int shift, int64_t first,
                           int64_t last)
{
    UNROLLED_FOR(int t = 0; t < BLOCK; t++)
        sums[t] = ZERO;
    for (int64_t k = first; k <= last; k++) {
        const vector shared = term_of(a, k);
        UNROLLED_FOR(int t = 0; t < BLOCK; t++) {
            const operand own = {b.start + t * shift, b.rows + t * step, b.step, b.shift};
            sums[t] = plus(sums[t], times(shared, term_of(own, k)));
        }
    }
}

// Fills `c.joint` with all that an emission multiplies its child by, on the spans of one length.
INLINE void score_row(const parser *q, chart c, const gramc_chart_node *node, int64_t d)
{
    const gramc_chart *plan = q->plan;
    const int64_t length = q->length;
    const real own = weight_of(q, node);
    const vector factor = broadcast(node->kind == NODE_PEEK ? own : product(own, *c.unit));
    EACH_START(i, d) {
        vector score = factor;
        if (node->left >= 0)
            score = times(score, load(c.scores + node->left * c.width + i));
        if (node->right >= 0)
            score = times(score, load(c.scores + node->right * c.width + i + d));
        store(c.joint + i, score);
    }
    for (int k = node->first_lookup; k < node[1].first_lookup; k++) {
        const gramc_track track = q->job->tracks[plan->lookups[k].track];
        const int32_t *left = track.keys + q->start, *right = track.right_keys + q->start + d;
        const real *values = track.values + plan->lookups[k].column;
        for (int64_t i = 0; i < length - d; i++)
            c.joint[i] = product(c.joint[i], values[(left[i] + right[i]) * track.columns]);
    }
}

// The terms whose parts are both shorter than a block of lengths are summed when the block starts,
// and wait in its rows for the others.
INLINE void fill_split(const parser *q, chart c, int n, int64_t d)
{
    const gramc_chart *plan = q->plan;
    const gramc_edge *edges = plan->edges + plan->nodes[n].first_edge;
    const int left = edges[0].child, right = edges[1].child;
    const int64_t length = q->length, base = d / BLOCK * BLOCK;
    const int64_t first = !plan->nodes[left].nullable, last = d - !plan->nodes[right].nullable;
    const int blocked = base > BLOCK && base + BLOCK - 1 <= length;
    const vector weight = broadcast(weight_of(q, plan->nodes + n));
    EACH_START(i, d) {
        const operand a = {c.inside + left * c.area + i, c.rows, 1, 0};
        const operand b = {c.inside + right * c.area + i, c.rows + d, -1, 1};
        if (blocked && d == base) {
            vector sums[BLOCK];
            convolve_block(sums, a, b, 1, 0, BLOCK, base - 1);
            UNROLLED_FOR(int t = 0; t < BLOCK; t++)
                if (i <= length - d - t)
                    store(IN(n, d + t) + i, sums[t]);
        }
        vector sum = convolve(a, b, first, blocked ? BLOCK - 1 : last);
        if (blocked)
            sum = plus(plus(sum, convolve(a, b, base, last)), load(IN(n, d) + i));
        store(IN(n, d) + i, times(weight, sum));
    }
}

INLINE void fill_row(const parser *q, chart c, int n, int64_t d)
{
    const gramc_chart *plan = q->plan;
    const gramc_chart_node *node = plan->nodes + n;
    const gramc_edge *edges = plan->edges + node->first_edge;
    const int64_t length = q->length;
    real *to = IN(n, d);
    fill((vector *)(to + whole(length + 1 - d)), GAP / LANES, ZERO);
    if (node->kind == NODE_EMPTY || (d == 0 && !node->nullable)) {
        EACH_START(i, d)
            store(to + i, ZERO);
        for (int64_t i = 0; d == 0 && node->nullable && i <= length; i++)
            to[i] = UNIT;
    } else if (node->kind == NODE_SUM) {
        for (int e = 0; e < node[1].first_edge - node->first_edge; e++) {
            const vector weight = broadcast(q->job->weights[node->first_edge + e]);
            const real *from = IN(edges[e].child, d);
            EACH_START(i, d) {
                vector term = times(weight, load(from + i));
                if (e)
                    term = plus(load(to + i), term);
                store(to + i, term);
            }
        }
    } else if (node->kind == NODE_SPLIT) {
        fill_split(q, c, n, d);
    } else {
        const real *from = IN(edges[0].child, d - (node->kind != NODE_PEEK)) + (node->left >= 0);
        score_row(q, c, node, d);
        EACH_START(i, d)
            store(to + i, times(load(c.joint + i), load(from + i)));
    }
}

// Changes `unit` to bring the spans of length d near one, if they are more than `drift` bits away.
static void rescale(const parser *q, chart c, int64_t d, int drift)
{
    const int nodes = ((const gramc_chart *)q->plan)->node_count;
    const int64_t length = q->length;
    vector tops = ZERO;
    for (int n = 0; n < nodes; n++)
        EACH_START(i, d)
            tops = maximum(tops, load(IN(n, d) + i));
    real top = 0;
    EACH_LANE(l)
        top = LANE(tops, l) > top ? LANE(tops, l) : top;
    if (top == 0 || __builtin_fabs(__builtin_log2(top)) < drift)
        return;
    const real each = __builtin_pow(top, -1.0 / (double)d);
    *c.unit *= each;
    for (int64_t k = 1; k <= d; k++) {
        const vector factor = broadcast(__builtin_pow(each, (double)k));
        for (int n = 0; n < nodes; n++)
            EACH_START(i, k)
                store(IN(n, k) + i, factor * load(IN(n, k) + i));
    }
}

static __attribute__((noinline)) double inside(parser *q)
{
    const gramc_chart *plan = q->plan;
    const chart c = chart_of(q);
    const int64_t length = q->length;
    for (int64_t d = 0, at = GAP; d <= length; at += whole(length + 1 - d++) + GAP)
        c.rows[d] = at;
    for (int n = 0; n < plan->node_count; n++)
        fill((vector *)(IN(n, 0) - GAP), GAP / LANES, ZERO);
    for (int s = 0; s < plan->site_count; s++) {
        real *scores = c.scores + s * c.width;
        for (int64_t p = 0; p < c.width; p++)
            scores[p] = p < length ? UNIT : NONE;
        for (int k = plan->sites[s].first_lookup; k < plan->sites[s + 1].first_lookup; k++) {
            const gramc_track track = q->job->tracks[plan->lookups[k].track];
            const real *values = track.values + plan->lookups[k].column;
            for (int64_t p = 0; p < length; p++)
                scores[p] = product(scores[p], values[track.keys[q->start + p] * track.columns]);
        }
    }
    *c.unit = UNIT;
    for (int64_t d = 0; d <= length; d++) {
        if (halted(q))
            return 0;
        for (int n = 0; n < plan->node_count; n++)
            fill_row(q, c, n, d);
        if (SCALED && (d + 1) % PERIOD == 0)
            rescale(q, c, d, d < PERIOD ? 0 : DRIFT);
    }
    const real total = product(q->job->weights[0], *IN(plan->edges[0].child, length));
    return TO_BITS(total) - (double)length * TO_BITS(*c.unit);
}

// An edge to follow on a span, or if `d` is negative, one whose last marks are due.
typedef struct {
    int64_t edge, i, d;
} goal;

static void trace(parser *q, int draw, int32_t *labels)
{
    const gramc_chart *plan = q->plan;
    const chart c = chart_of(q);
    LIST(goal) goals = {0};
    (void)draw;
    PUSH(q, goals, (goal){0, 0, q->length});
    while (goals.size && !q->failed) {
        const goal g = goals.items[--goals.size];
        const gramc_edge edge = plan->edges[g.edge];
        for (int k = g.d < 0 ? edge.after : edge.before; k < (g.d < 0 ? edge.end : edge.after); k++)
            append(&q->rules, plan->marks[k]);
        if (g.d < 0)
            continue;
        if (edge.after < edge.end)
            PUSH(q, goals, (goal){g.edge, 0, -1});
        const gramc_chart_node *node = plan->nodes + edge.child;
        const gramc_edge *edges = plan->edges;
        const int64_t i = g.i, d = g.d, first = node->first_edge;
        if (node->kind == NODE_SUM) {
            picker pick = start_picking(q, IN(edge.child, d)[i]);
            for (int64_t e = first; e < node[1].first_edge; e++)
                if (offer(&pick, e, product(q->job->weights[e], IN(edges[e].child, d)[i])))
                    break;
            PUSH(q, goals, (goal){pick.chosen, i, d});
        } else if (node->kind == NODE_SPLIT) {
            picker pick = start_picking(q, IN(edge.child, d)[i]);
            const real weight = weight_of(q, node);
            for (int64_t k = 0; k <= d; k++) {
                const real left = IN(edges[first].child, k)[i];
                const real right = IN(edges[first + 1].child, d - k)[i + k];
                if (offer(&pick, k, product(weight, product(left, right))))
                    break;
            }
            PUSH(q, goals, (goal){first + 1, i + pick.chosen, d - pick.chosen});
            PUSH(q, goals, (goal){first, i, pick.chosen});
        } else if (node->kind != NODE_EMPTY) {
            if (node->left >= 0)
                labels[i] = plan->sites[node->left].label;
            if (node->right >= 0)
                labels[i + d] = plan->sites[node->right].label;
            PUSH(q, goals, (goal){first, i + (node->left >= 0), d - (node->kind != NODE_PEEK)});
        }
    }
    free(goals.items);
}

#ifdef share
#include "chart_outside.h"
#endif
