// One step's part of a derivation: the best, or a draw. Needs block_inside.h.

static void add_goal(sequence *q, int slot, int i, int j)
{
    step_state *state = q->steps + q->plan->slots[slot].step;
    PUSH(q, q->goals, (goal){slot, i, j, state->first_goal});
    if (!q->failed)
        state->first_goal = (int)q->goals.size - 1;
}

static void assign(sequence *q, int position, int label, int pooled)
{
    const int64_t place = q->job->offsets[q->number] + position;
    q->job->labels[place] = label;
    if (q->job->posteriors)
        q->job->confidence[place] = (float)q->by_label[pooled][position];
}

// The value of a sum's k-th edge, or of a split whose right part has length k, in the step's scale.
static real option(const sequence *q, int s, goal g, int k)
{
    const gramc_blocks *plan = q->plan;
    const gramc_block_slot *slots = slots_of(q, s), *slot = plan->slots + g.slot;
    vector factors[2];
    if (slot->kind == NODE_SUM) {
        const vector *operand =
            inside_block(q->steps + s, slots + plan->operands[slot->first_edge + k]);
        factors[0] = POSITIONAL ? ONE : broadcast(edge_weight(q, slot->first_edge + k));
        factors[1] = broadcast(cell(operand, q->steps[s].at, g.i, g.j));
    }
    for (int side = 0; slot->kind == NODE_SPLIT && side < 2; side++) {
        const gramc_block_slot *source = plan->slots + slots[side].source;
        const step_state *from = state_of(q, slots[side].source);
        const real value =
            cell(inside_block(from, source), from->at, side ? g.j - k : g.i, side ? g.j : g.j - k);
        factors[side] = times(broadcast(value), rescaling(-from->inside.top));
    }
    return LANE(times(factors[0], factors[1]), 0);
}

// Ties go to the first rule, and to the shortest right part.
static int choose(sequence *q, int s, goal g, int first, int end)
{
    int chosen = first;
#ifdef share
    const real total =
        cell(inside_block(q->steps + s, q->plan->slots + g.slot), q->steps[s].at, g.i, g.j);
    double remaining = uniform(&q->random), taken = 1;
    for (int k = first; k < end && remaining >= 0; k++) {
        const double part = share(option(q, s, g, k), total);
        if (part > 0)
            chosen = k, taken = part;
        remaining -= part;
    }
    q->job->bits[q->number] += __builtin_log2(taken);
#else
    real best = NONE;
    for (int k = first; k < end; k++) {
        const real value = option(q, s, g, k);
        if (value > best)
            best = value, chosen = k;
    }
#endif
    return chosen;
}

// Follows a goal down to one of the step's inputs.
static void derive(sequence *q, int s, goal g)
{
    const gramc_blocks *plan = q->plan;
    const gramc_block_slot *slots = slots_of(q, s), *slot;
    while ((slot = plan->slots + g.slot)->kind >= 0) {
        int edge = slot->first_edge;
        if (slot->kind == NODE_SPLIT) {
            const rectangle right = q->steps[plan->slots[slots[1].source].step].at;
            const int k = choose(q, s, g, larger(0, g.j - (right.first_row + right.rows - 1)),
                                 g.j - larger(g.i, right.first_row) + 1);
            add_goal(q, slots[0].source, g.i, g.j - k), add_goal(q, slots[1].source, g.j - k, g.j);
            return;
        }
        if (slot->kind == NODE_SUM)
            edge += choose(q, s, g, 0, slot[1].first_edge - edge);
        if (s == plan->step_count - 1 && !POSITIONAL)
            q->job->modes[q->number] = plan->operands[edge];
        if (slot->left_label >= 0)
            assign(q, g.i, slot->left_label, slot->left_label);
        if (slot->right_label >= 0)
            assign(q, g.j, slot->right_label, slot->right_label);
        g.i += slot->kind == NODE_LEFT || slot->kind == NODE_PAIR,
            g.j -= slot->kind == NODE_ADVANCE;
        g.slot = plan->steps[s].first_slot + plan->operands[edge];
    }
    if (slot->source >= 0)
        add_goal(q, slot->source, g.i, g.j);
    for (int position = g.i; slot->source < 0 && position < g.j; position++)
        assign(q, position, plan->runs[~slot->source].label, 0);
}

static void run_trace(sequence *q, int s)
{
    const gramc_block_step *step = q->plan->steps + s;
    if (s == q->plan->step_count - 1)
        add_goal(q, step->first_slot + step->inputs, 0, q->length);
    for (int at = q->steps[s].first_goal; at >= 0 && !q->failed; at = q->goals.items[at].next)
        derive(q, s, q->goals.items[at]);
}
