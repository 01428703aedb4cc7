// One strip of a split whose left operand is known for all later tails. Needs strip.h.
//
// X(t, d) is the sum over k of L(t + k, d - k) R(t, k). Counting lengths from the strip's lowest
// tail, and not from each lane's own, makes L the same in every lane of a sequence. The split is
// then a matrix product, with BLOCK sums in registers.

// Splits work on this many lengths at once, and left operands have as many zeros around each strip.
#define BLOCK 8
// Tails of L in one pass over the sums. In a narrow layout they share cache lines.
#define DEPTH 16

// Moves lane l of a column up (direction 1) or down (-1) by its tail's distance from the lowest.
// `x` has TAILS vectors of room at the end. Zeros come in.
INLINE void shear(vector *x, int lengths, int direction)
{
    integers tail = {0};
    EACH_LANE(l)
        LANE(tail, l) = l / SEQUENCES;
    fill(x + lengths, TAILS, ZERO);
    for (int by = 1; by < TAILS; by *= 2) {
        const integers moves = (integers)((tail & by) != 0);
        if (direction > 0)
            for (int d = lengths - 1; d >= 0; d--)
                x[d] = blend(moves, d >= by ? x[d - by] : ZERO, x[d]);
        else
            for (int d = 0; d < lengths; d++)
                x[d] = blend(moves, x[d + by], x[d]);
    }
}

// Adds left[m][d] * right[m] to sums[shift + m + d], for `depth` tails m and `lengths` lengths d,
// where that lies among the `count` sums. These have BLOCK vectors of room at the end.
INLINE void split_rows(const strip *s, vector *sums, int shift, int count, const real *const *left,
                       int lengths, const vector *right, int depth)
{
    (void)s; // Only a modular sum reads it.
    for (int u = larger(shift, 0); u < smaller(count, shift + lengths + depth - 1); u += BLOCK) {
        vector block[BLOCK];
        UNROLLED_FOR(int b = 0; b < BLOCK; b++)
            block[b] = sums[u + b];
        const int d = u - shift, reach = smaller(depth, d + BLOCK);
        for (int m = larger(0, d - lengths + 1); m < reach; m++) {
            const real *from = left[m] + (d - m) * LANES;
            const vector other = right[m];
            UNROLLED_FOR(int b = 0; b < BLOCK; b++) {
                const vector one = WIDE ? load(from + b * LANES) : broadcast(from[b * LANES]);
                block[b] = plus(block[b], times(one, other));
            }
        }
        UNROLLED_FOR(int b = 0; b < BLOCK; b++)
            sums[u + b] = block[b];
    }
}
