// What a kernel sees: one strip of spans. Needs vector.h and the semiring.
//
// A span is named by its tail t, the number of residues after it, and its length d. A vector holds
// TAILS consecutive tails of SEQUENCES sequences, and one of the two is 1: a wide layout has a
// sequence in each lane, and a narrow one a tail. A column holds the strip's vector for each d.
// Strips run from the highest tails down, so that the span one residue shorter on the left is the
// previous vector of the same column, and the one shorter on the right is in the next lane or in
// the previous strip. Sequences line up at their ends. Lanes whose span would start before the
// sequence does hold values that nothing true depends on.

#include "plan.h"

#define SEQUENCES (WIDE ? LANES : 1)
#define TAILS (LANES / SEQUENCES)

// Codes below COMMON are looked up in a register. A pair table has those first, then all codes.
#define COMMON 4
#define PAIR_TABLE (COMMON * COMMON + CODES * CODES)

typedef struct strip {
    int lengths; // Columns hold the lengths 0 to lengths - 1.
    vector *columns;
    ptrdiff_t column_stride;
    const int32_t *slots;
    const real *weights, *singles, *pairs;
    // At d * SEQUENCES, the first residue of the spans of length d. At 0, the one after them.
    const integer *codes;
    const uint8_t *uncommon; // At d, whether any of those is not below COMMON.
    // For each ADVANCE, what the previous strip left for this one, and this one for the next.
    const real *carried;
    real *carries;
    ptrdiff_t carry_stride;
    // For each split inside a kernel, its left operand by [length][tail], from this strip's tails.
    real *rows;
    ptrdiff_t rows_size, row_stride, tail_stride;
    vector modulus, inverse;
} strip;

INLINE vector *column(const strip *s, const gramc_step *step, int place)
{
    return s->columns + s->slots[step->slots + place] * s->column_stride;
}

// Returns the values of length d one tail higher, and hands on the lowest tail's.
INLINE vector advance(vector here, const real *carried, real *carries, int d)
{
#if WIDE
    const vector higher = ((const vector *)carried)[d];
    ((vector *)carries)[d] = here;
#else
    const vector higher = shift_in(here, carried[d]);
    carries[d] = LANE(here, 0);
#endif
    return higher;
}

INLINE vector single_score(const real *table, integers code, int uncommon)
{
    return uncommon && CODES > 16 ? gather(table, code) : look_up(table, code, uncommon ? 16 : COMMON);
}

INLINE vector pair_score(const real *table, integers left, integers right, int uncommon)
{
    return uncommon ? gather(table + COMMON * COMMON, left + right * CODES)
                    : look_up(table, left + right * COMMON, COMMON * COMMON);
}

// A split whose operands grow with it. The right part is from `shortest` to `longest` long.
INLINE vector split_here(const strip *s, const real *rows, const vector *right, int d, int shortest,
                         int longest)
{
    const ptrdiff_t step = s->tail_stride - s->row_stride;
    const real *left = rows + d * s->row_stride;
    vector sums[4] = {ZERO, ZERO, ZERO, ZERO};
    int k = shortest;
    for (; k + 3 <= longest; k += 4)
        _Pragma("GCC unroll 4") for (int u = 0; u < 4; u++)
            sums[u] = plus(sums[u], times(load(left + (k + u) * step), right[k + u]));
    for (; k <= longest; k++)
        sums[0] = plus(sums[0], times(load(left + k * step), right[k]));
    return plus(plus(sums[0], sums[1]), plus(sums[2], sums[3]));
}
