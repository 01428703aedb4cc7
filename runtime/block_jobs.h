// Banded jobs: inside values going up, then outside values or a derivation coming down, within a
// budget of memory. Needs block.h.

#include "block_state.h"
#include "block_inside.h"
#include "block_trace.h"
#ifdef share
#include "block_outside.h"
#else
#define run_outside(q, s) (void)0
#endif

#define MOST_SEGMENTS 64
#define STEPS_KEPT 16 // With fewer, most of the time goes to recomputing.

// Computes the needed steps from `first` up to `end`, keeping only the outputs that later ones
// read.
static void pass_through(sequence *q, int first, int end)
{
    for (int n = first; n < end && !halted(q); n++) {
        const int s = q->needed[n];
        run_inside(q, s);
        give_back(q, &q->steps[s].inside.rest);
        for (int k = 0; k < q->plan->steps[s].inputs; k++) {
            const int source = slots_of(q, s)[k].source;
            if (source >= 0 && q->plan->slots[source].step >= q->needed[first] &&
                state_of(q, source)->last_reader == s)
                forget(q, &state_of(q, source)->inside);
        }
    }
}

// Reads the root's value. Returns whether there is anything more to do.
static int report(sequence *q)
{
    const int s = q->plan->step_count - 1;
    const step_state *root = q->steps + s;
    const real value = root->inside.kept ? cell(root->inside.kept, root->at, 0, q->length) : NONE;
    q->bits = TO_BITS(value) + (value > NONE ? root->inside.scale : 0);
    // Odds of zero may have underflowed.
    q->unsure |= !(q->bits < __builtin_inf()) || (SCALED && value == NONE);
    q->job->bits[q->number] = q->bits + q->plan->offset;
    return value > NONE && !q->unsure && q->job->task != GRAMC_SCORE;
}

// Visits the needed steps from end - 1 down to first, each with its inside values at hand. If they
// do not fit the budget, they are cut into segments, each of which is computed again from the
// outputs of the ones before. Returns whether the earlier steps are still to be visited.
static int sweep(sequence *q, int first, int end, int64_t largest)
{
    const int64_t budget = q->budget, before = q->bytes_before[first];
    const int64_t bytes = q->bytes_before[end] - before;
    const int64_t room = budget - q->pool->busy > budget / 2 ? budget - q->pool->busy : budget / 2;
    int going = 1;
    if (bytes <= room || end - first == 1) {
        for (int s = first; s < end && !halted(q); s++)
            run_inside(q, q->needed[s]);
        going = !halted(q) && (end < q->count || report(q));
        for (int s = end - 1; s >= first; forget(q, &q->steps[q->needed[s--]].inside)) {
            if (going && q->job->task == GRAMC_TRACE)
                run_trace(q, q->needed[s]);
            else if (going)
                run_outside(q, q->needed[s]);
            going &= !halted(q);
        }
        return going;
    }
    // What crosses a cut is a few steps' outputs, and all the cuts together must fit as well.
    const int64_t wanted = 2 * bytes / room + 1, affordable = room / (2 * largest);
    const int64_t allowed = wanted < affordable ? wanted : affordable;
    const int segments = allowed > MOST_SEGMENTS ? MOST_SEGMENTS : larger(2, (int)allowed);
    int cuts[MOST_SEGMENTS + 1] = {first}, count = 1;
    for (int s = first + 1; s < end && count < segments; s++)
        if (q->bytes_before[s] - before >= bytes / segments * count || (s == end - 1 && count == 1))
            cuts[count++] = s;
    cuts[count] = end;
    for (int k = 0; k + 1 < count; k++)
        pass_through(q, cuts[k], cuts[k + 1]);
    for (int k = count - 1; k >= 0; k--) {
        for (int s = cuts[k]; s < cuts[k + 1]; s++)
            forget(q, &q->steps[q->needed[s]].inside);
        going = going && sweep(q, cuts[k], cuts[k + 1], largest);
    }
    return going;
}

// Turns the starts and ends of runs into posteriors, or else posteriors into running totals.
static void total_runs(sequence *q, int from_ends)
{
    real *runs = q->by_label[0], sum = 0;
    for (int p = 0; p <= q->length; p++) {
        if (from_ends)
            sum += runs[p] - q->run_totals[p], runs[p] = sum > 0 ? sum : 0;
        else
            q->run_totals[p] = sum, sum += runs[p];
    }
}

static void run_sequence(sequence *q, vector *positions, int padded)
{
    const gramc_blocks *plan = q->plan;
    gramc_block_job *job = q->job;
    int32_t *bands = job->bands + 2 * q->number * plan->gaps;
    fill(positions, 2 * padded, broadcast(0));
    q->codes = (integer *)(positions + 1), q->run_totals = (real *)(positions + padded + 1);
    for (int p = 0; p < q->length; p++)
        q->codes[p] = job->codes[job->offsets[q->number] + p];

    const int64_t largest =
        place_steps(q, job->task != GRAMC_BANDS && job->banded[q->number] ? bands : NULL);
    q->ranges = job->ranges ? job->ranges + 2 * q->number * plan->labels : NULL;
    if (job->task == GRAMC_MEASURE) {
        int64_t *sizes = job->sizes + 3 * q->number;
        sizes[0] = q->bytes_before[q->count], sizes[1] = largest, sizes[2] = measure_labels(q);
        return;
    }
    if (job->posteriors) {
        real *own = (real *)job->posteriors + job->posterior_offsets[q->number];
        const int64_t size = place_labels(q, own);
        if (job->task == GRAMC_OUTSIDE)
            __builtin_memset(own, 0, (size_t)size * sizeof(real));
        else
            total_runs(q, 0);
    }
    for (int gap = 0; job->task == GRAMC_BANDS && gap < plan->gaps; gap++)
        bands[2 * gap] = q->length + 1, bands[2 * gap + 1] = -1;

    q->budget = STEPS_KEPT * largest > job->budget ? STEPS_KEPT * largest : job->budget;
    q->budget = q->budget > job->ceiling ? job->ceiling : q->budget;
    q->unsure = 0, q->goals.size = 0;
    q->random = stream_for(job->seed, job->first_number + q->number);
    if (job->counts)
        __builtin_memset(q->counts, 0, (size_t)plan->tallies * sizeof *q->counts);
    sweep(q, 0, q->count, largest);
    const double weight = job->sequence_weights ? job->sequence_weights[q->number] : 1;
    for (int k = 0; job->counts && !q->unsure && k < plan->tallies; k++)
        job->counts[k] += weight * q->counts[k];
    for (int n = 0; n < q->count; n++)
        forget(q, &q->steps[q->needed[n]].outside);
    if (job->posteriors && job->task == GRAMC_OUTSIDE)
        total_runs(q, 1);
    if (q->unsure)
        job->bits[q->number] = __builtin_nan("");
}

static int run_blocks(const void *any_plan, void *any_job, void *pool)
{
    const uint64_t mode = flush_denormals();
    const gramc_blocks *plan = any_plan;
    gramc_block_job *job = any_job;
    const size_t steps = (size_t)plan->step_count;
    sequence q = {.plan = plan,
                  .job = job,
                  .pool = pool,
                  .lean = job->task == GRAMC_SCORE || job->task == GRAMC_BANDS};
    q.steps = malloc(steps * sizeof *q.steps), q.needed = malloc(steps * sizeof *q.needed);
    q.bytes_before = malloc((steps + 1) * sizeof *q.bytes_before), q.wanted = malloc(steps);
    q.by_label = malloc((size_t)plan->labels * sizeof *q.by_label);
    q.counts = malloc((job->counts ? (size_t)plan->tallies : 1) * sizeof *q.counts);
    q.failed = !q.counts || !q.steps || !q.needed || !q.bytes_before || !q.wanted || !q.by_label;
    for (int64_t item = 0; item < job->count && !halted(&q); item++) {
        q.number = job->order[item];
        q.length = (int)(job->offsets[q.number + 1] - job->offsets[q.number]);
        const int padded = q.length / LANES + 3;
        vector *positions = take_vectors(&q, 2 * padded);
        if (positions)
            run_sequence(&q, positions, padded);
        give_back(&q, &positions);
    }
    free(q.steps), free(q.needed), free(q.bytes_before), free(q.wanted);
    free(q.by_label), free(q.goals.items), free(q.counts);
    restore_float_mode(mode);
    return !q.failed;
}
