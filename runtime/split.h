// One strip of a split whose operands are finished tables. Needs run.h.
//
// X(t, d) is the sum over k of L(t + k, d - k) R(t, k). Counting lengths from the strip's lowest
// tail, and not from each lane's own, makes L the same in every lane of a sequence. The split is
// then a matrix product, with BLOCK sums in registers.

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

static void split_strip(run *r, int number, vector *out, int left_table, int right_table,
                        vector factor)
{
    const strip *s = &r->strip;
    const int lengths = s->lengths;
    const vector *right = table_strip(r, right_table, number);
    vector *sums = r->sheared;
    if (TAILS > 1) {
        vector *copy = sums + lengths + TAILS + BLOCK;
        __builtin_memcpy(copy, right, (size_t)lengths * VECTOR_BYTES);
        shear(copy, lengths, 1);
        right = copy;
    }
    fill(sums, lengths + BLOCK, ZERO);

    for (int first = 0; first < lengths; first += DEPTH) {
        const int depth = smaller(DEPTH, lengths - first);
        const real *left[DEPTH];
        for (int m = 0; m < depth; m++) {
            const vector *holder = table_strip(r, left_table, number + (first + m) / TAILS);
            left[m] = (const real *)holder + (first + m) % TAILS;
        }
        for (int u = first; u < lengths; u += BLOCK) {
            vector block[BLOCK];
            UNROLLED_FOR(int b = 0; b < BLOCK; b++)
                block[b] = sums[u + b];
            const int reach = smaller(depth, u - first + BLOCK);
            for (int m = 0; m < reach; m++) {
                const real *from = left[m] + (u - first - m) * LANES;
                const vector other = right[first + m];
                UNROLLED_FOR(int b = 0; b < BLOCK; b++) {
                    const vector one = WIDE ? load(from + b * LANES) : broadcast(from[b * LANES]);
                    block[b] = plus(block[b], times(one, other));
                }
            }
            UNROLLED_FOR(int b = 0; b < BLOCK; b++)
                sums[u + b] = block[b];
        }
    }

    shear(sums, lengths, -1);
    for (int d = 0; d < lengths; d++)
        out[d] = times(sums[d], factor);
}
