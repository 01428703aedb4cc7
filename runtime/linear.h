// Right-linear grammars, in time linear in the query. Needs the tables of templates/linear.c.jinja.
//
// Row p holds each node's value on the rest of the query from p. The first SUMS nodes are sums, and
// the others are emitters, which score position p and go on to a child in the next row. Inside
// values run from the end to the start. Outside values and derivations then run forwards.
//
// The loops marked EACH go over constant tables. Unrolled, they leave straight code with the row in
// registers. The edges of a dense grammar form a matrix instead, with its states across the lanes.
//
// If it is SQUARE, its emitters line up with that matrix, and a row is only ever used as vectors.
//
// Only the first row of each segment is kept, and the others are computed again when they are
// needed. So the rows' memory grows as the square root of the length.

#include "parser.h"

#define PERIOD 8       // Rows from one chance of rescaling to the next.
#define DRIFT 64       // Values keep their scale while the greatest is so many bits from one.
#define SEGMENT 504    // The rows of a segment, unless the query is very long, or very short.
#define KEPT (1 << 21) // Up to so many values, keeping all is quicker than computing them twice.
#define PADDED(count) (((count) + 7) / 8 * 8)
#define ROW real __attribute__((aligned(64)))
#define EACH_VECTOR(k, count) _Pragma("GCC unroll 32") for (int k = 0; k < (count); k += LANES)
#define AT(row, k) (*(vector *)((row) + (k)))

// Best paths from different nodes soon merge. So while the rows of a group of segments are at hand,
// one path is followed through them, and the true one need not compute them again if it meets that.
// Otherwise a group is computed again all together, if one row alone would leave the processor
// idle.
#ifdef share
#define GUESSES 0
#define TOGETHER (SQUARE && INPUTS <= LANES ? 4 : 1)
#else
#define GUESSES 1
#define TOGETHER 1
#endif
#define GROUP (GUESSES ? 8 : TOGETHER)

// The part of a guessed path in one segment.
typedef struct {
    int64_t entry, exit, first_rule, end_rule;
} guess;

typedef struct {
    int64_t size, count; // The rows of one segment, and the segments.
    real *rows, *firsts, *factors;
    guess *guesses;
    rule_list guessed;
} segments;

static segments lay_out(int64_t length, real *memory)
{
    const int64_t root = (int64_t)__builtin_sqrt((double)length / GROUP);
    const int64_t least = smaller(SEGMENT, KEPT / WIDTH);
    const int64_t wanted = length * WIDTH < KEPT ? length : root > least ? root : least;
    segments s = {.size = (wanted / PERIOD + 1) * PERIOD, .rows = memory};
    s.count = length / s.size + 1;
    s.firsts = s.rows + (s.count > 1 ? GROUP : 1) * s.size * WIDTH;
    s.factors = s.firsts + s.count * WIDTH;
    s.guesses =
        (guess *)(s.factors + s.size); // A group has no more segments than a period has rows.
    s.guessed = (rule_list){(int32_t *)(s.guesses + s.count), 0, GUESSES * 2 * length};
    return s;
}

INLINE real *rows_of(segments s, int64_t n) { return s.rows + n % GROUP * s.size * WIDTH; }
INLINE real *factors_of(segments s, int64_t n) { return s.factors + n % GROUP * s.size / PERIOD; }

static int64_t room(const void *plan, int task, int64_t length)
{
    const segments s = lay_out(length, (real *)64);
    (void)plan, (void)task;
    // A shorter query may keep all its rows, or have more segments.
    return 2 * (int64_t)(s.guesses + s.count) + 4 * s.guessed.capacity + (s.count > 1) * 32 * KEPT;
}

#include "linear_rows.h"
#ifdef share
#include "linear_outside.h"
#endif

// Follows a derivation from a node in a segment's first row. Returns its node after the last.
static __attribute__((noinline)) int walk(parser *q, segments s, int64_t number, int node,
                                          int32_t *restrict labels, rule_list *to)
{
    const gramc_linear plan = *(const gramc_linear *)q->plan;
    const real *weights = q->job->weights;
    const real *row = rows_of(s, number), *end = row + s.size * WIDTH;
    rule_list rules = *to;
    labels += number * s.size;
    while (node != END && row < end) {
        if (node >= SUMS) {
            *labels++ = plan.onward[node].label;
            node = plan.onward[node].child, row += WIDTH;
            continue;
        }
        picker pick = start_picking(q, row[node]);
        for (int e = plan.first_edges[node]; e < plan.first_edges[node + 1]; e++)
            if (offer(&pick, e, product(weights[e], row[plan.choices[e].child])))
                break;
        const gramc_choice choice = plan.choices[pick.chosen];
        append(&rules, choice.rule);
#ifndef share
        // Paths tend to stay where they are, and a loop's own rows need no search.
        if (plan.onward[choice.child].child == node) {
            const real weight = weights[pick.chosen];
            const int32_t label = plan.onward[choice.child].label;
            for (; row + WIDTH < end; row += WIDTH) {
                if (product(weight, row[WIDTH + choice.child]) != row[WIDTH + node])
                    break;
                *labels++ = label, append(&rules, choice.rule);
            }
        }
#endif
        node = choice.child;
    }
    *to = rules;
    return node;
}

// Follows the best node of a group's first row through it. Its first segment only lets paths merge.
static void guess_path(parser *q, segments *s, int64_t first)
{
    int32_t *labels = q->job->labels + q->start;
    int node = END;
    for (int k = 0; k < SUMS; k++)
        node = s->rows[k] > s->rows[node] ? k : node;
    for (int64_t n = first; n < first + GROUP && n < s->count; n++) {
        const int64_t entry = node, before = s->guessed.size;
        node = walk(q, *s, n, node, labels, &s->guessed);
        const int fits = s->guessed.size <= s->guessed.capacity;
        s->guesses[n] = (guess){fits ? entry : -1, node, before, s->guessed.size};
    }
}

// Leaves the first segment's rows in place, if the task goes on.
static __attribute__((noinline)) double inside(parser *q)
{
    segments s = lay_out(q->length, q->workspace);
    const int guesses = GUESSES && s.count > 1;
    double shift = 0;
    for (int64_t n = s.count - 1; n >= 0; n--) {
        if (halted(q))
            return 0;
        shift += fill_segment(q, s, n, guesses || (n == 0 && q->job->task != GRAMC_PARSER_SCORE));
        if (guesses && n % GROUP == 0)
            guess_path(q, &s, n);
    }
    return shift + TO_BITS(s.rows[ROOT]);
}

static void trace(parser *q, int draw, int32_t *labels)
{
    const segments s = lay_out(q->length, q->workspace);
    int64_t node = ROOT;
    for (int64_t n = 0; n < s.count && !halted(q); n++) {
        if (GUESSES && n && s.guesses[n].entry == node) {
            const guess right = s.guesses[n];
            const int64_t count = right.end_rule - right.first_rule;
            if (q->rules.size + count <= q->rules.capacity)
                __builtin_memcpy(q->rules.items + q->rules.size, s.guessed.items + right.first_rule,
                                 (size_t)count * sizeof(int32_t));
            q->rules.size += count, node = right.exit;
            continue;
        }
        if (n || (draw && s.count > 1))
            refill_segment(q, s, n);
        node = walk(q, s, n, (int)node, labels, &q->rules);
    }
}
