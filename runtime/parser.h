// What the layouts of grammars with lookups share: scalar arithmetic, and the loop over a job.
//
// Odds are trusted only if the processor saw nothing overflow or underflow on the way to the total.
// Outside values may underflow: since that can only lose probability, it is harmless if all of the
// probability is still found at the end.

#include <fenv.h>

#include "deriving.h"
#include "parser_plan.h"

#define NONE LANE(ZERO, 0)
#define UNIT LANE(ONE, 0)

// Its size goes on growing when it is full.
typedef struct {
    int32_t *items;
    int64_t size, capacity;
} rule_list;

typedef struct {
    const void *plan;
    gramc_parser_job *job;
    void *workspace;
    int64_t number, start, length;
    double weight; // Of the sequence. With odds, it is a factor of every outside value.
    uint64_t random;
    int failed;
    rule_list rules;
} parser;

INLINE void append(rule_list *list, int32_t rule)
{
    if (list->size < list->capacity)
        list->items[list->size] = rule;
    list->size++;
}

INLINE real product(real a, real b) { return SCALED ? a * b : a + b; }

INLINE real sum(real a, real b)
{
    const real high = a > b ? a : b;
#if SCALED
    return (void)high, a + b;
#elif defined(share)
    const real low = a > b ? b : a;
    return low > high - 60 ? high + __builtin_log1p(__builtin_exp2(low - high)) / LN2 : high;
#else
    return high;
#endif
}

// The weighted probability of a product of an inside and an outside value.
INLINE real chance(real both, double weight)
{
    return SCALED ? both : both > -WIDEST ? weight * __builtin_exp2(both) : 0;
}

INLINE vector chances(vector both, double weight)
{
    for (int l = 0; !SCALED && l < LANES; l++)
        LANE(both, l) = chance(LANE(both, l), weight);
    return both;
}

// The outside value of a root whose inside value is `total`.
INLINE real seed_for(const parser *q, real total) { return SCALED ? q->weight / total : -total; }

INLINE int out_of_range(int flags) { return SCALED && fetestexcept(flags); }

INLINE int is_conserved(const parser *q, double found, double expected)
{
    const double allowed = (1e-10 + 1e-15 * (double)q->length) * __builtin_fabs(expected);
    return !SCALED || (!out_of_range(FE_OVERFLOW) && __builtin_fabs(found - expected) <= allowed);
}

INLINE int halted(const parser *q)
{
    return q->failed | __atomic_load_n(q->job->stop, __ATOMIC_RELAXED);
}

// Picks one term of a sum that are offered in turn: the best, or one at random.
typedef struct {
    real total, left, best;
    int64_t chosen;
} picker;

INLINE picker start_picking(parser *q, real total)
{
#ifdef share
    return (picker){total, uniform(&q->random), NONE, -1};
#else
    return (void)q, (picker){total, 0, NONE, -1};
#endif
}

// Returns whether the pick is final.
INLINE int offer(picker *p, int64_t number, real term)
{
#ifdef share
    if (term > NONE)
        p->chosen = number, p->left -= share(term, p->total);
    return p->left < 0;
#else
    if (term > p->best)
        p->chosen = number, p->best = term;
    return term == p->total;
#endif
}

// The layout's part. `inside` returns the bits, and `outside` whether its results can be trusted.
static double inside(parser *q);
static void trace(parser *q, int draw, int32_t *labels);
#ifdef share
static int outside(parser *q);
#else
#define outside(q) 0
#endif

static int parse(const void *plan, void *any_job, void *workspace)
{
    const uint64_t mode = flush_denormals();
    gramc_parser_job *job = any_job;
    parser q = {.plan = plan, .job = job, .workspace = workspace};
    q.rules = (rule_list){job->rules, 0, job->rule_count};
    for (int64_t item = 0; item < job->count && !halted(&q); item++) {
        q.number = job->order[item], q.start = job->offsets[q.number];
        q.length = job->offsets[q.number + 1] - q.start;
        q.weight = job->sequence_weights ? job->sequence_weights[q.number] : 1;
        q.random = stream_for(job->seed, job->first_number + q.number);
        if (out_of_range(FE_OVERFLOW | FE_UNDERFLOW))
            feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
        double bits = inside(&q);
        if (out_of_range(FE_OVERFLOW | FE_UNDERFLOW))
            bits = __builtin_nan("");
        const int going = bits > -__builtin_inf() && !halted(&q);
        if (going && job->task == GRAMC_PARSER_OUTSIDE && q.weight && !outside(&q))
            bits = __builtin_nan(""), job->spoilt = 1;
        for (int draw = 0; going && draw < job->draws && !halted(&q); draw++) {
            int64_t *span = job->spans + 2 * (q.number * job->draws + draw);
            span[0] = q.rules.size;
            trace(&q, draw, job->labels + draw * job->positions + q.start);
            span[1] = q.rules.size;
        }
        job->bits[q.number] = bits;
    }
    job->rule_count = q.rules.size;
    restore_float_mode(mode);
    return !q.failed;
}
