// One step's outside values, and what they give with its inside values. Needs block_inside.h.
//
// Outside values are divided by the total, so their product with inside values is a probability.
// A step keeps its inputs' shares until the steps that made those inputs collect them.

// Values vanish 2^WIDEST below their step's scale. That is harmless unless the two scales together
// put such a value near the total.
#define SAFE_SCALE (WIDEST - DRIFT - GROWTH - 32)

INLINE vector probability(vector inside, vector outside, vector factor)
{
#if SCALED
    return inside * outside * factor;
#else
    (void)factor;
    vector bits = inside + outside;
    EACH_LANE(l)
        LANE(bits, l) = __builtin_exp2(LANE(bits, l));
    return bits;
#endif
}

INLINE vector *outside_block(const sequence *q, int s, int k)
{
    const step_state *state = q->steps + s;
    const int inputs = q->plan->steps[s].inputs;
    return k < inputs ? state->outside.kept + k * area(state->at)
                      : state->outside.rest + (k - inputs) * area(state->at);
}

// What a reader has left for the slot that it copies. A split's shares lie as its operands do.
static const vector *share_of(const sequence *q, int reader, rectangle *at)
{
    const gramc_block_slot *slots = q->plan->slots;
    const int s = slots[reader].step, k = reader - q->plan->steps[s].first_slot;
    *at = q->steps[s].at;
    if (q->plan->steps[s].kernel >= 0)
        return outside_block(q, s, k);
    const rectangle left = q->steps[slots[slots_of(q, s)[0].source].step].at;
    const rectangle right = q->steps[slots[slots_of(q, s)[1].source].step].at;
    *at = k ? (rectangle){right.first_row, right.rows, at->first_column, at->vectors} : left;
    return q->steps[s].outside.kept + k * area(left);
}

// The scale of a share. A split's has that of the other operand too.
INLINE int scale_of(const sequence *q, int reader)
{
    const gramc_block_slot *slots = q->plan->slots;
    const int s = slots[reader].step, k = reader - q->plan->steps[s].first_slot;
    if (q->plan->steps[s].kernel >= 0)
        return q->steps[s].outside.scale;
    return q->steps[s].outside.scale + q->steps[s].operand_scales[!k];
}

INLINE int has_share(const sequence *q, int s, int reader)
{
    const step_state *from = state_of(q, reader);
    return from->outside.kept && (q->plan->steps[q->plan->slots[reader].step].kernel < 0 ||
                                  overlap(from->at, q->steps[s].at));
}

// Sums the shares of each output into its block. Returns 0 if there are none.
static int collect_shares(sequence *q, int s, const vector **given)
{
    const gramc_blocks *plan = q->plan;
    const gramc_block_step *step = plan->steps + s;
    const gramc_block_slot *slots = slots_of(q, s);
    step_state *state = q->steps + s;
    values *own = &state->outside;
    const int is_root = s == plan->step_count - 1;
    own->scale = is_root ? SCALED * -(int)q->bits : ABSENT;
    for (int r = slots[step->inputs].first_reader; r < slots[step->slots].first_reader; r++) {
        if (has_share(q, s, plan->readers[r]))
            own->scale = larger(own->scale, scale_for(scale_of(q, plan->readers[r]),
                                                      state_of(q, plan->readers[r])->outside.top));
    }
    if (own->scale == ABSENT ||
        !(own->rest = take_vectors(q, (step->slots - step->inputs) * area(state->at))))
        return 0;
    for (int k = step->inputs; k < step->slots; k++) {
        if (slots[k].place < 0)
            continue;
        vector *to = outside_block(q, s, k);
        const int sole =
            slots[k + 1].first_reader - slots[k].first_reader == 1 && step->kernel >= 0;
        int shares = 0;
        given[slots[k].place] = to;
        for (int r = slots[k].first_reader; r < slots[k + 1].first_reader; r++) {
            if (!has_share(q, s, plan->readers[r]))
                continue;
            rectangle at;
            const vector *from = share_of(q, plan->readers[r], &at);
            const int shift = scale_of(q, plan->readers[r]) - own->scale;
            if (shares++)
                window(to, state->at, from, at, rescaling(shift), 1);
            else if (sole && lies_alike(at, state->at, shift))
                given[slots[k].place] = from;
            else
                window(to, state->at, from, at, rescaling(shift), 0);
        }
        if (!shares)
            fill(to, area(state->at), ZERO);
        if (is_root)
            LANE(*to, LANES - 1) = FROM_BITS(-q->bits - own->scale);
    }
    q->unsure |= own->scale + state->inside.scale > SAFE_SCALE;
    return 1;
}

static void split_outside(sequence *q, int s)
{
    step_state *state = q->steps + s;
    const rectangle at = state->at,
                    right_at = q->steps[q->plan->slots[slots_of(q, s)[1].source].step].at;
    operands o;
    if (!fetch_operands(q, s, &o))
        return;
    const ptrdiff_t size = area(o.left_at) + (ptrdiff_t)right_at.rows * at.vectors;
    vector *shares = state->outside.kept = take_vectors(q, size), top = ZERO;
    if (shares) {
        fill(shares, size, ZERO);
        EACH_LEFT_PART(o, at) {
            const vector one = times(broadcast(o.left[left]), broadcast(o.left_factor));
            const vector *other = o.right + (k - o.right_at.first_row) * at.vectors;
            vector *right = shares + area(o.left_at) + (k - right_at.first_row) * at.vectors,
                   sum = ZERO;
            EACH_END(at, k) {
                right[v] = plus(right[v], times(one, state->outside.rest[row + v]));
                sum = plus(sum, times(other[v], state->outside.rest[row + v]));
            }
            UNROLLED_FOR(int by = LANES / 2; by > 0; by /= 2)
                sum = plus(sum, moved(sum, -by, ZERO));
            ((real *)shares)[left] = LANE(sum, 0);
        }
        for (ptrdiff_t k = 0; k < size; k++)
            top = maximum(top, shares[k]);
        state->operand_scales[0] = o.left_scale, state->operand_scales[1] = o.right_scale;
        settle(q, &state->outside, top, 1);
    }
    give_back(q, &o.right);
}

// Adds the probabilities of a slot's spans to those of their starts and their ends, either of which
// may be null. Returns their total.
INLINE real add_by_position(rectangle at, const vector *inside, const vector *outside,
                            vector factor, real *starts, real *ends)
{
    vector all = broadcast(0);
    for (int v = 0; ends && v < at.vectors; v++) {
        vector sum = load(ends + at.first_column + v * LANES);
        for (ptrdiff_t k = v; k < area(at); k += at.vectors)
            sum += probability(inside[k], outside[k], factor);
        COPY(ends + at.first_column + v * LANES, &sum);
    }
    for (int row = 0; (starts || !ends) && row < at.rows; row++) {
        vector sum = broadcast(0);
        for (ptrdiff_t k = (ptrdiff_t)row * at.vectors; k < (row + 1) * (ptrdiff_t)at.vectors; k++)
            sum += probability(inside[k], outside[k], factor);
        if (starts)
            starts[at.first_row + row] += total_of(sum);
        all += sum;
    }
    return total_of(all);
}

// A run's posterior on a residue is the probability that it has started, less that it has ended.
static void add_posteriors(sequence *q, int s, vector factor)
{
    const step_state *state = q->steps + s;
    for (int k = 0; k < q->plan->steps[s].slots; k++) {
        const gramc_block_slot *slot = slots_of(q, s) + k;
        real *starts = slot->left_label < 0 ? NULL : q->by_label[slot->left_label];
        real *ends = slot->right_label < 0 ? NULL : q->by_label[slot->right_label];
        if (slot->kind < 0 && slot->source < 0 && q->plan->runs[~slot->source].label >= 0)
            starts = q->by_label[0], ends = q->run_totals;
        if (starts || ends)
            add_by_position(state->at, inside_block(state, slot), outside_block(q, s, k), factor,
                            starts, ends);
    }
}

// Counts the residues that a slot scores: those at its starts, its ends, or both together.
static void add_emissions(sequence *q, int s, int k, vector factor)
{
    const gramc_block_slot *slot = slots_of(q, s) + k;
    const rectangle at = q->steps[s].at;
    const vector *inside = inside_block(q->steps + s, slot), *outside = outside_block(q, s, k);
    const int left = slot->kind != NODE_PEEK, right = slot->kind != NODE_LEFT;
    for (int v = 0; v < at.vectors; v++) {
        vector by_left[CODES];
        fill(by_left, left ? CODES : 1, broadcast(0));
        for (ptrdiff_t row = 0, here = v; row < at.rows; row++, here += at.vectors)
            by_left[left ? q->codes[at.first_row + row] : 0] +=
                probability(inside[here], outside[here], factor);
        const integer *ends = q->codes + at.first_column + v * LANES;
        for (int code = 0; code < (left ? CODES : 1); code++)
            for (int l = 0; l < LANES && any((integers)(by_left[code] > 0)); l++)
                q->counts[slot->tally + (right ? code * CODES + ends[l] : code)] +=
                    LANE(by_left[code], l);
    }
}

static void add_counts(sequence *q, int s, vector factor)
{
    const gramc_blocks *plan = q->plan;
    const step_state *state = q->steps + s;
    const gramc_block_slot *slots = slots_of(q, s);
    for (int k = plan->steps[s].inputs; k < plan->steps[s].slots; k++)
        for (int e = slots[k].first_edge; e < slots[k + 1].first_edge; e++) {
            const int is_sum = slots[k].kind == NODE_SUM;
            const vector *inside = inside_block(state, slots + (is_sum ? plan->operands[e] : k));
            const real weight = is_sum ? edge_weight(q, e) : LANE(ONE, 0);
            q->counts[e] +=
                (SCALED ? weight : __builtin_exp2(weight)) *
                add_by_position(state->at, inside, outside_block(q, s, k), factor, NULL, NULL);
        }
    for (int k = plan->steps[s].inputs; k < plan->steps[s].slots; k++)
        if (slots[k].tally >= 0)
            add_emissions(q, s, k, factor);
}

// The band of a step's gap: where its marked slots end, but for tails of tau / 2.
static void find_band(sequence *q, int s, vector factor)
{
    const step_state *state = q->steps + s;
    const rectangle at = state->at;
    vector *memory = take_vectors(q, at.vectors);
    if (!memory)
        return;
    real *ends = (real *)memory - at.first_column;
    fill(memory, at.vectors, broadcast(0));
    for (int k = q->plan->steps[s].inputs; k < q->plan->steps[s].slots; k++) {
        if (!slots_of(q, s)[k].marked)
            continue;
        const vector *inside = inside_block(state, slots_of(q, s) + k),
                     *outside = outside_block(q, s, k);
        for (int row = 0; row < at.rows; row++)
            for (int v = 0; v < at.vectors; v++)
                memory[v] += probability(*inside++, *outside++, factor);
    }
    int32_t *band = q->job->bands + 2 * (q->number * q->plan->gaps + q->plan->steps[s].marked_gap);
    // Most vectors hold next to nothing, and all of those together less than a tenth of a tail.
    const real tail = (real)(q->job->tau / 2), trifle = tail / (real)(10 * columns(at));
    int first = 0, last = at.vectors - 1;
    while (first <= last && !any((integers)(memory[first] > trifle)))
        first++;
    while (first <= last && !any((integers)(memory[last] > trifle)))
        last--;
    first = at.first_column + first * LANES, last = at.first_column + last * LANES + LANES - 1;
    for (real room = 0.9f * tail; first <= last && (room -= ends[first]) >= 0;)
        first++;
    for (real room = 0.9f * tail; first <= last && (room -= ends[last]) >= 0;)
        last--;
    if (first <= last)
        band[0] = first, band[1] = last;
    give_back(q, &memory);
}

static void run_outside(sequence *q, int s)
{
    const gramc_blocks *plan = q->plan;
    const gramc_block_step *step = plan->steps + s;
    step_state *state = q->steps + s;
    values *own = &state->outside;
    const vector *given[step->outputs];
    if (state->inside.kept && collect_shares(q, s, given)) {
        const vector factor = rescaling(own->scale + state->inside.scale);
        if (step->kernel < 0) {
            if (q->job->counts)
                add_counts(q, s, factor);
            split_outside(q, s);
        } else if ((own->kept = take_vectors(q, step->inputs * area(state->at)))) {
            const vector top = call_kernel(q, s, own, given, 1);
            for (int k = 0; plan->best_mode && s == plan->step_count - 1 && k < step->inputs; k++)
                if (k != q->job->modes[q->number])
                    fill(outside_block(q, s, k), area(state->at), ZERO);
            if (q->job->posteriors)
                add_posteriors(q, s, factor);
            if (q->job->counts)
                add_counts(q, s, factor);
            if (q->job->task == GRAMC_BANDS && step->marked_gap >= 0)
                find_band(q, s, factor);
            settle(q, own, top, 1);
        }
    }
    give_back(q, &own->rest);
    // A reader's shares are done with once its earliest source has had them.
    const gramc_block_slot *slots = slots_of(q, s);
    for (int r = slots[0].first_reader; r < slots[step->slots].first_reader; r++)
        if (state_of(q, plan->readers[r])->first_source == s &&
            state_of(q, plan->readers[r])->outside.kept)
            forget(q, &state_of(q, plan->readers[r])->outside);
    if (state->first_source == s)
        forget(q, own);
}
