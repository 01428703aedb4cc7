// Derivations from a plan's values: the best ones, or draws from all. Needs phases.h, narrow.
//
// Unless the whole chart is kept, memory stays near that of scoring. To follow a node on a span,
// the phases below it are run again on that span alone, keeping the carries between strips. From
// those, each strip that the derivation enters is run once more, now keeping every node.

#include "deriving.h"

// A run of marks in the derivation, which is a linked list while it is found out of order.
typedef struct {
    int32_t begin, end, next;
} piece;

// A node still to be derived on a span. Its marks go after piece `at`.
typedef struct {
    int32_t node, tail, length, at;
} goal;

// A derivation not yet listed: another's first `step` choices, then `option`, then the best ones.
typedef struct {
    double loss;   // In bits, from the best derivation.
    int64_t first; // Where the other's choices start.
    int32_t step, option;
} detour;

typedef struct {
    run run;
    const gramc_plan *plan;
    const gramc_tracing *tracing;
    int phase, strip; // What the columns hold.
    int window;       // The tail from which the run's own tails count.
    uint8_t *needed;  // By phase.
    uint64_t random;
    int failed;
    LIST(piece) pieces;
    LIST(goal) goals, later;
    LIST(int32_t) rules, choices;
    LIST(detour) detours; // A heap, with the least loss first.
    detour route;         // Of the derivation in hand,
    int64_t first;        // and where its choices start.
    int32_t *end_label;   // Just after its last residue's.
} tracer;

static real value_of(tracer *t, int number, int tail, int length)
{
    run *r = &t->run;
    const gramc_node *node = t->tracing->nodes + number;
    const int s = (tail - t->window) / TAILS;
    const vector *values;
    if (node->kind == NODE_EMPTY)
        return LANE(length ? ZERO : ONE, 0);
    if (r->keeps_columns) {
        values = r->columns + lengths_below(r, s) * r->plan->columns +
                 node->column * (ptrdiff_t)(r->length + 1 - s * TAILS);
    } else if (node->phase != t->phase) {
        values = table_strip(r, node->table, s);
    } else {
        if (s != t->strip)
            run_strip(r, r->plan, t->phase, t->strip = s);
        values = r->columns + node->column * r->strip.column_stride;
    }
    return LANE(values[length], (tail - t->window) % TAILS);
}

// The value of a sum's k-th edge, or of a split whose right part has length k.
static real option(tracer *t, const gramc_node *node, goal g, int k)
{
    const gramc_edge *edges = t->tracing->edges + node->first_edge;
    const strip *s = &t->run.strip;
    real one, other;
    if (node->kind == NODE_SUM) {
        one = ((const real *)t->tracing->weights)[node->first_edge + k];
        other = value_of(t, edges[k].child, g.tail, g.length);
    } else {
        const ptrdiff_t place = (g.length - k) * s->row_stride + g.tail - t->window + k;
        one = node->rows < 0 ? value_of(t, edges[0].child, g.tail + k, g.length - k)
                             : t->run.rows[node->rows * s->rows_size + place];
        other = value_of(t, edges[1].child, g.tail, k);
    }
    return LANE(times(broadcast(one), broadcast(other)), 0);
}

#ifdef share
static int choose(tracer *t, const gramc_node *node, goal g, int options)
{
    const real total = value_of(t, g.node, g.tail, g.length);
    double remaining = uniform(&t->random);
    int chosen = 0;
    for (int k = 0; k < options && remaining >= 0; k++) {
        const double part = share(option(t, node, g, k), total);
        chosen = part > 0 ? k : chosen;
        remaining -= part;
    }
    return chosen;
}

#define next_route(t) 1
#else
static void add_detour(tracer *t, detour added)
{
    int64_t at = t->detours.size;
    PUSH(t, t->detours, added);
    for (detour *heap = t->detours.items; !t->failed && at && heap[(at - 1) / 2].loss > added.loss;)
        heap[at] = heap[(at - 1) / 2], at = (at - 1) / 2, heap[at] = added;
}

// Moves on to the next best derivation, if there is one. This is Lawler's method.
static int next_route(tracer *t)
{
    if (!t->detours.size)
        return 0;
    detour *heap = t->detours.items;
    const int64_t size = --t->detours.size;
    int64_t at = 0;
    t->route = heap[0], t->first = t->choices.size;
    for (int64_t child; (child = 2 * at + 1) < size; heap[at] = heap[child], at = child) {
        child += child + 1 < size && heap[child + 1].loss < heap[child].loss;
        if (heap[size].loss <= heap[child].loss)
            break;
    }
    heap[at] = heap[size];
    return 1;
}

// Ties go to the first rule, and to the shortest right part.
static int choose(tracer *t, const gramc_node *node, goal g, int options)
{
    const int step = (int)(t->choices.size - t->first);
    int chosen = t->route.option;
    if (step < t->route.step) {
        chosen = t->choices.items[t->route.first + step];
    } else if (step > t->route.step) {
        real best = LANE(ZERO, 0), value;
        chosen = 0;
        for (int k = 0; k < options; k++)
            if ((value = option(t, node, g, k)) > best)
                best = value, chosen = k;
        for (int k = 0; k < options && t->tracing->draws > 1; k++)
            if (k != chosen && (value = option(t, node, g, k)) > LANE(ZERO, 0))
                add_detour(t, (detour){t->route.loss + (best - value), t->first, step, k});
    }
    PUSH(t, t->choices, chosen);
    return chosen;
}
#endif

// Puts an edge's marks after piece `at`, and makes its child a goal between them.
static void follow(tracer *t, int number, int tail, int length, int at)
{
    const gramc_edge *edge = t->tracing->edges + number;
    if (!t->tracing->labels) {
        const int32_t before = (int32_t)t->pieces.size, next = t->pieces.items[at].next;
        PUSH(t, t->pieces, (piece){edge->before, edge->after, before + 1});
        PUSH(t, t->pieces, (piece){edge->after, edge->end, next});
        t->pieces.items[at].next = before;
        at = before;
    }
    PUSH(t, t->goals, (goal){edge->child, tail, length, at});
}

// Derives the goals as far as the values at hand allow, and leaves the rest for later.
static void derive(tracer *t)
{
    while (t->goals.size && !t->failed && !stopped(&t->run)) {
        const goal g = t->goals.items[--t->goals.size];
        const gramc_node *node = t->tracing->nodes + g.node;
        const int edge = node->first_edge;
        if (node->kind == NODE_EMPTY)
            continue;
        if (!t->run.keeps_columns && node->phase != t->phase) {
            PUSH(t, t->later, g);
        } else if (node->kind == NODE_SUM) {
            follow(t, edge + choose(t, node, g, node[1].first_edge - edge), g.tail, g.length, g.at);
        } else if (node->kind == NODE_SPLIT) {
            const int k = choose(t, node, g, g.length + 1);
            follow(t, edge + 1, g.tail, k, g.at);
            follow(t, edge, g.tail + k, g.length - k, g.at);
            // With the right part first, tails only rise, and no strip is entered twice.
            if (!t->failed) {
                goal *both = t->goals.items + t->goals.size - 2;
                const goal right = both[0];
                both[0] = both[1], both[1] = right;
            }
        } else {
            if (t->tracing->labels && node->left_label >= 0)
                t->end_label[-g.tail - g.length] = node->left_label;
            if (t->tracing->labels && node->right_label >= 0)
                t->end_label[-g.tail] = node->right_label;
            const int advances = node->kind == NODE_ADVANCE;
            follow(t, edge, g.tail + advances, g.length - (node->kind != NODE_PEEK), g.at);
        }
    }
}

// Runs a goal's phase, and all that it needs, on the goal's span.
static void revisit(tracer *t, goal g)
{
    run *r = &t->run;
    const gramc_plan *plan = t->plan;
    const gramc_node *nodes = t->tracing->nodes;
    t->phase = nodes[g.node].phase, t->strip = -1;
    __builtin_memset(t->needed, 0, (size_t)plan->phase_count);
    t->needed[t->phase] = 1;
    for (int p = t->phase; p >= 0; p--)
        for (int k = plan->phases[p].first_step; t->needed[p] && k < plan->phases[p].end_step;
             k++) {
            const gramc_node *node = nodes + plan->steps[k].node;
            if (plan->steps[k].action == LOAD)
                t->needed[node->phase] = 1;
            for (int side = 0; plan->steps[k].action == SPLIT && side < 2; side++)
                t->needed[nodes[t->tracing->edges[node->first_edge + side].child].phase] = 1;
        }
    r->codes += g.tail - t->window, r->uncommon += g.tail - t->window;
    t->window = g.tail;
    set_length(r, g.length);
    for (int p = 0; p <= t->phase; p++) {
        r->keeps_carries = p == t->phase;
        if (t->needed[p])
            run_phase(r, plan, p);
    }
}

static void draw(tracer *t, int length)
{
    t->pieces.size = t->goals.size = t->later.size = 0;
    PUSH(t, t->pieces, (piece){0, 0, -1});
    if (!t->failed)
        follow(t, 0, 0, length, 0);
    for (derive(t); t->later.size && !t->failed && !stopped(&t->run); derive(t)) {
        const goal g = t->later.items[--t->later.size];
        revisit(t, g);
        PUSH(t, t->goals, g);
    }
    for (int at = 0; at >= 0 && !t->failed; at = t->pieces.items[at].next)
        for (int k = t->pieces.items[at].begin; k < t->pieces.items[at].end; k++)
            PUSH(t, t->rules, t->tracing->marks[k]);
    PUSH(t, t->rules, -1);
}

static int64_t lay_out_tracer(tracer *t, int length, char *workspace)
{
    t->run.plan = t->tracing->keeping;
    t->run.keeps_columns = t->tracing->whole;
    t->run.keeps_carries = !t->tracing->whole;
    int64_t used = lay_out(&t->run, length, workspace);
    t->needed = take(workspace, &used, t->plan->phase_count);
    return used;
}

static void trace(const gramc_plan *plan, const gramc_tracing *tracing, gramc_job *job,
                  void *workspace)
{
    const uint64_t mode = flush_denormals();
    tracer t = {.plan = plan, .tracing = tracing, .run.stop = &job->stop};
    for (int64_t item; (item = claim(job, 1)) >= 0;) {
        const int64_t number = job->order[item];
        const int length = sequence_length(job, number);
        lay_out_tracer(&t, length, workspace);
        load_queries(&t.run, job, &number, 1);
        t.window = 0;
        if (tracing->whole)
            run_plan(&t.run, tracing->keeping);
        else
            revisit(&t, (goal){plan->root, 0, length, 0});
        const double bits = checked_bits(&t.run, 0, value_of(&t, plan->root, 0, length));
        job->bits[number] = bits + plan->offset;
        if (!(bits > -__builtin_inf()))
            continue;
        t.random = stream_for(tracing->seed, number);
        t.choices.size = t.detours.size = t.first = 0, t.route = (detour){.step = -1};
        for (int k = 0; k < tracing->draws && !t.failed && (k == 0 || next_route(&t)); k++) {
            if (tracing->labels)
                t.end_label = tracing->labels + job->offsets[number] * tracing->draws +
                              (k + 1) * (int64_t)length;
            draw(&t, length);
        }
        if (t.failed)
            break;
        tracing->rules[number] = t.rules.items, tracing->sizes[number] = t.rules.size;
        t.rules.items = NULL, t.rules.size = t.rules.capacity = 0;
    }
    free(t.pieces.items), free(t.goals.items), free(t.later.items);
    free(t.rules.items), free(t.choices.items), free(t.detours.items);
    restore_float_mode(mode);
}
