// One step's inside values. Needs block_state.h.
//
// With odds, each step has its own scale, which brings its largest input near one.

#define DRIFT (WIDEST / 16)     // Values keep their scale while they stay this near one,
#define GROWTH (WIDEST / 8 + 8) // and one step should not multiply them by more than this.
#define NONE LANE(ZERO, 0)

INLINE vector rescaling(int shift)
{
    return !SCALED ? ONE : shift < -WIDEST ? ZERO : broadcast(power_of_two(smaller(shift, WIDEST)));
}

// Copies, or adds, the part of one block that lies in another.
INLINE void window(vector *to, rectangle at, const vector *from, rectangle source, vector factor,
                   int adds)
{
    const int first = larger(at.first_row, source.first_row);
    const int rows = smaller(at.first_row + at.rows, source.first_row + source.rows) - first;
    const int width = columns(source), shift = at.first_column - source.first_column;
    if (!adds && (rows < at.rows || shift <= -LANES || shift + columns(at) - LANES >= width))
        fill(to, area(at), ZERO);
    for (int v = 0; v < at.vectors && rows > 0; v++) {
        const int column = shift + v * LANES;
        if (column <= -LANES || column >= width)
            continue;
        const integers lanes = lane_numbers() + column;
        const integers inside = (integers)(lanes >= 0) & (integers)(lanes < width);
        const real *read =
            (const real *)from + (ptrdiff_t)(first - source.first_row) * width + column;
        vector *write = to + (ptrdiff_t)(first - at.first_row) * at.vectors + v;
        for (int row = 0; row < rows; row++, read += width, write += at.vectors) {
            vector x = blend(inside, load(read), ZERO);
            if (SCALED)
                x = times(x, factor);
            if (adds)
                x = plus(*write, x);
            *write = x;
        }
    }
}

// Whether a block can be read where it lies, in place of a window on it.
INLINE int lies_alike(rectangle a, rectangle b, int shift)
{
    return !shift && a.first_row == b.first_row && a.rows == b.rows &&
           a.first_column == b.first_column && a.vectors == b.vectors;
}

// The greatest of some values is below 2^top. Keeps their scale unless they have drifted from one.
INLINE int scale_for(int scale, int top)
{
    return top < -DRIFT || top > DRIFT ? scale + top : scale;
}

INLINE int shortest_span(rectangle at) { return at.first_column - (at.first_row + at.rows - 1); }

// The bits of a run's best span in a rectangle: its shortest.
INLINE double run_bits(const gramc_run *run, rectangle at)
{
    const int shortest = larger(shortest_span(at), 0);
    return run->first + (shortest ? shortest * run->each : 0);
}

static void fill_run(sequence *q, vector *to, rectangle at, const gramc_run *run, int scale)
{
    const int shortest = shortest_span(at), lengths = at.rows + columns(at) - 1;
    real value = POSITIONAL ? 0 : FROM_BITS(run_bits(run, at) - scale);
    if (run->each == -__builtin_inf()) {
        fill(to, area(at), ZERO);
        for (int i = larger(at.first_row, at.first_column); i < at.first_row + at.rows; i++)
            ((real *)to)[(ptrdiff_t)(i - at.first_row) * columns(at) + i - at.first_column] = value;
        return;
    }
    vector *memory = take_vectors(q, lengths / LANES + 1);
    if (!memory)
        return;
    real *by_length = (real *)memory;
    const real each = POSITIONAL ? 0 : SCALED ? run->ratio : run->each;
    for (int k = 0; k < lengths; k++) {
        by_length[k] = shortest + k < 0 ? NONE : value;
        value = shortest + k < 0 ? value : SCALED ? value * each : value + each;
    }
    for (int row = 0; row < at.rows; row++)
        for (int v = 0; v < at.vectors; v++) {
            vector x = load(by_length + at.rows - 1 - row + v * LANES);
            if (POSITIONAL)
                x += load(q->run_totals + at.first_column + v * LANES) -
                     q->run_totals[at.first_row + row];
            *to++ = x;
        }
    give_back(q, &memory);
}

// Records how large the kept values are, and drops them if they are all zero. Inside odds stay even
// then: they may have underflowed, which only their outside values can show.
static void settle(sequence *q, values *v, vector top, int outside)
{
    UNROLLED_FOR(int by = LANES / 2; by > 0; by /= 2)
        top = maximum(top, moved(top, -by, top));
    const real greatest = LANE(top, 0);
    const double wide = greatest;
    int64_t bits;
    __builtin_memcpy(&bits, &wide, sizeof bits);
    v->top = SCALED ? (int)(bits >> 52) - 1022 : 0;
    q->unsure |= v->top > DRIFT + GROWTH;
    if (greatest == NONE && (outside || !SCALED))
        forget(q, v);
}

static vector call_kernel(sequence *q, int s, values *v, const vector **given, int reversed)
{
    const gramc_blocks *plan = q->plan;
    const gramc_block_step *step = plan->steps + s;
    block b = {q->steps[s].at,
               v->kept,
               v->rest,
               given,
               q->codes,
               (const real *)plan->weights + step->weights,
               (const real *)plan->singles + step->singles * CODES,
               (const real *)plan->pairs + (ptrdiff_t)step->pairs * PAIR_TABLE,
               plan->single_labels + step->singles,
               plan->pair_labels + 2 * step->pairs,
               q->by_label,
               ZERO};
    ((block_kernel)(void (*)(void))plan->kernels[2 * step->kernel + reversed])(&b);
    return b.top;
}

// A split's operands: the left as it lies, the right with the split's own columns.
typedef struct {
    const real *left;
    vector *right;
    rectangle left_at, right_at;
    real left_factor;
    int left_scale, right_scale;
} operands;

static int fetch_operands(sequence *q, int s, operands *o)
{
    const gramc_block_slot *left = q->plan->slots + slots_of(q, s)[0].source;
    const gramc_block_slot *right = q->plan->slots + slots_of(q, s)[1].source;
    const step_state *l = state_of(q, slots_of(q, s)[0].source),
                     *r = state_of(q, slots_of(q, s)[1].source);
    if (!l->inside.kept || !r->inside.kept)
        return 0;
    const int first = larger(l->at.first_column, r->at.first_row);
    const int end = smaller(l->at.first_column + columns(l->at), r->at.first_row + r->at.rows);
    const rectangle at = {first, end - first, q->steps[s].at.first_column, q->steps[s].at.vectors};
    *o = (operands){(const real *)inside_block(l, left),
                    first < end ? take_vectors(q, area(at)) : NULL,
                    l->at,
                    at,
                    LANE(rescaling(-l->inside.top), 0),
                    l->inside.scale + l->inside.top,
                    r->inside.scale + r->inside.top};
    if (o->right)
        window(o->right, at, inside_block(r, right), r->at, rescaling(-r->inside.top), 0);
    return o->right != NULL;
}

// For the body: row i of the split is `row`, and its left part i..k is `left` of the operand.
#define EACH_LEFT_PART(o, at)                                                                      \
    for (int i = larger((at).first_row, (o).left_at.first_row);                                    \
         i < smaller((at).first_row + (at).rows, (o).left_at.first_row + (o).left_at.rows); i++)   \
        for (ptrdiff_t k = larger(i, (o).right_at.first_row),                                      \
                       row = (ptrdiff_t)(i - (at).first_row) * (at).vectors,                       \
                       left = (ptrdiff_t)(i - (o).left_at.first_row) * columns((o).left_at) + k -  \
                              (o).left_at.first_column;                                            \
             k < (o).right_at.first_row + (o).right_at.rows; k++, left++)
// The vectors that hold an end at or after k.
#define EACH_END(at, k)                                                                            \
    for (int v = larger(0, (int)(k) - (at).first_column) / LANES; v < (at).vectors; v++)

static void split_inside(sequence *q, int s)
{
    step_state *state = q->steps + s;
    const rectangle at = state->at;
    operands o;
    if (!fetch_operands(q, s, &o))
        return;
    vector *out = state->inside.kept = take_vectors(q, area(at)), top = ZERO;
    if (out) {
        fill(out, area(at), ZERO);
        EACH_LEFT_PART(o, at) {
            const vector one = times(broadcast(o.left[left]), broadcast(o.left_factor));
            const vector *other = o.right + (k - o.right_at.first_row) * at.vectors;
            EACH_END(at, k)
                out[row + v] = plus(out[row + v], times(one, other[v]));
        }
        for (ptrdiff_t k = 0; k < area(at); k++)
            top = maximum(top, out[k]);
        state->inside.scale = o.left_scale + o.right_scale;
        settle(q, &state->inside, top, 0);
    }
    give_back(q, &o.right);
}

// Notes the root's best input, unless one is imposed, and leaves it only that if the plan says so.
static void choose_mode(sequence *q, int s)
{
    const gramc_blocks *plan = q->plan;
    const step_state *state = q->steps + s;
    const gramc_block_slot *slots = slots_of(q, s), *sum = slots + plan->steps[s].inputs;
    int32_t *mode = q->job->modes + q->number;
    real best = NONE;
    for (int e = sum->first_edge, free = *mode < 0; free && e < sum[1].first_edge; e++) {
        const real value =
            cell(inside_block(state, slots + plan->operands[e]), state->at, 0, q->length);
        const real weighed = LANE(times(broadcast(value), broadcast(edge_weight(q, e))), 0);
        if (weighed > best)
            best = weighed, *mode = plan->operands[e];
    }
    for (int k = 0; plan->best_mode && k < plan->steps[s].inputs; k++)
        if (k != *mode)
            fill(inside_block(state, slots + k), area(state->at), ZERO);
}

static void run_inside(sequence *q, int s)
{
    const gramc_blocks *plan = q->plan;
    const gramc_block_step *step = plan->steps + s;
    const gramc_block_slot *slots = slots_of(q, s);
    step_state *state = q->steps + s;
    values *own = &state->inside;
    if (step->kernel < 0) {
        split_inside(q, s);
        return;
    }
    own->scale = ABSENT;
    for (int k = 0; k < step->inputs; k++) {
        if (slots[k].source < 0) {
            const double bits = run_bits(plan->runs + ~slots[k].source, state->at);
            own->scale = bits > ABSENT ? larger(own->scale, SCALED ? (int)__builtin_floor(bits) : 0)
                                       : own->scale;
        } else {
            const step_state *from = state_of(q, slots[k].source);
            if (from->inside.kept && overlap(from->at, state->at))
                own->scale = larger(own->scale, scale_for(from->inside.scale, from->inside.top));
        }
    }
    if (own->scale == ABSENT)
        return;
    own->kept = take_vectors(q, step->outputs * area(state->at));
    own->rest = take_vectors(q, (step->slots - step->outputs) * area(state->at));
    const int is_root = s == plan->step_count - 1;
    const vector *given[step->inputs + 1];
    for (int k = 0; k < step->inputs && !q->failed; k++) {
        vector *to = inside_block(state, slots + k);
        given[k] = to;
        if (slots[k].source < 0) {
            fill_run(q, to, state->at, plan->runs + ~slots[k].source, own->scale);
            continue;
        }
        const gramc_block_slot *source = plan->slots + slots[k].source;
        const step_state *from = state_of(q, slots[k].source);
        const int shift = from->inside.scale - own->scale;
        if (!from->inside.kept || !overlap(from->at, state->at))
            fill(to, area(state->at), ZERO);
        else if (q->lean && !is_root && lies_alike(from->at, state->at, shift))
            given[k] = inside_block(from, source);
        else
            window(to, state->at, inside_block(from, source), from->at, rescaling(shift), 0);
    }
    if (q->failed)
        return;
    if (is_root)
        choose_mode(q, s);
    settle(q, own, call_kernel(q, s, own, given, 0), 0);
    if (q->lean)
        give_back(q, &own->rest);
}
