// What a banded kernel sees: one block of spans. Needs the prelude.
//
// A block is a rectangle of spans i..j, with a row for each start i and consecutive ends j across
// the lanes. It lies wherever the bands put it, so a narrow band fills its vectors. The span one
// residue shorter on the left is in the next row, and the one shorter on the right in the previous
// lane. Spans with j < i hold zero.

#include "block_plan.h"

typedef struct {
    int first_row, rows, first_column, vectors;
} rectangle;

typedef struct {
    rectangle at;
    vector *kept, *rest;  // Each holds whole blocks, one after another.
    const vector **given; // The blocks of its inputs, or in reverse of its outputs.
    const integer *codes; // By position, with room on both sides.
    const real *weights, *singles, *pairs;
    const int32_t *single_labels, *pair_labels;
    real *const *by_label; // Scores by position, if POSITIONAL.
    vector top;            // The kernel's greatest kept values.
} block;

typedef void (*block_kernel)(block *);

// Solves z = moved(base + gain z, direction, carry), an insertion loop that runs along the lanes.
INLINE vector scanned(vector base, vector gain, vector carry, int direction)
{
    vector z = moved(base, direction, ZERO), steps = moved(gain, direction, ZERO);
    vector reach = moved(gain, direction, ONE);
    UNROLLED_FOR(int by = 1; by < LANES; by *= 2) {
        z = plus(z, times(steps, moved(z, by * direction, ZERO)));
        steps = times(steps, moved(steps, by * direction, ZERO));
        reach = times(reach, moved(reach, by * direction, ONE));
    }
    // The carry comes in last, since the next vector is waiting for it.
    return plus(z, times(reach, carry));
}

// The lane that lies just before vector v of a row, in the direction of travel.
INLINE vector carry_into(const vector *here, int v, int vectors, int direction)
{
    if (direction > 0)
        return v > 0 ? broadcast(((const real *)here)[-1]) : ZERO;
    return v + 1 < vectors ? broadcast(((const real *)here)[LANES]) : ZERO;
}

INLINE vector unless_empty(vector value, int i, int j)
{
    return blend((integers)(lane_numbers() > i - j), value, ZERO);
}

INLINE vector left_score(const block *b, int table, int i)
{
    return broadcast(POSITIONAL ? b->by_label[b->single_labels[table]][i]
                                : b->singles[table * CODES + b->codes[i]]);
}

INLINE vector right_score(const block *b, int table, int j)
{
    if (POSITIONAL)
        return load(b->by_label[b->single_labels[table]] + j);
    return single_score(prepare_lookup(b->singles + table * CODES), load_integers(b->codes + j), 1);
}

INLINE int has_uncommon(const block *b, int j)
{
    return !POSITIONAL && any((integers)(load_integers(b->codes + j) >= COMMON));
}

INLINE vector both_score(const block *b, int table, int i, int j, int uncommon)
{
    if (POSITIONAL)
        return b->by_label[b->pair_labels[2 * table]][i] +
               load(b->by_label[b->pair_labels[2 * table + 1]] + j);
    const lookup from = prepare_lookup(b->pairs + table * PAIR_TABLE);
    const integers left = b->codes[i] + (integers){0}, right = load_integers(b->codes + j);
    if (__builtin_expect(uncommon | (b->codes[i] >= COMMON), 0))
        return pair_score(from, left, right, 1);
    return pair_score(from, left, right, 0);
}
