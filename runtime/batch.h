// The loops over a batch. Needs phases.h.

static __attribute__((unused)) void score(const gramc_plan *plan, gramc_job *job, void *workspace)
{
    const uint64_t mode = flush_denormals();
    run r = {.plan = plan, .stop = &job->stop};
    for (int64_t first; (first = claim(job, SEQUENCES)) >= 0;) {
        const int64_t *numbers = job->order + first;
        const int count = job->count - first < SEQUENCES ? (int)(job->count - first) : SEQUENCES;
        lay_out(&r, sequence_length(job, numbers[0]), workspace);
        load_queries(&r, job, numbers, count);
        const vector *root = run_plan(&r, plan);
        for (int q = 0; q < count; q++) {
            const real value = LANE(root[sequence_length(job, numbers[q])], q);
            job->bits[numbers[q]] = checked_bits(&r, q, value) + plan->offset;
        }
    }
    restore_float_mode(mode);
}

static __attribute__((unused)) void count(const gramc_plan *plan, int64_t length, gramc_job *job,
                                          void *workspace)
{
    run r = {.plan = plan, .stop = &job->stop, .by_length = 1};
    lay_out(&r, (int)length, workspace);
    for (int64_t first; (first = claim(job, LANES)) >= 0;) {
        EACH_LANE(l)
            LANE(r.strip.modulus, l) = (real)job->bits[first + l];
        r.strip.inverse = 1 / r.strip.modulus;
        const vector value = run_plan(&r, plan)[length];
        EACH_LANE(l)
            job->bits[first + l] = LANE(value, l);
    }
}
