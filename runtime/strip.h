// What a kernel sees: one strip of spans. Needs the prelude.
//
// A span is named by its tail t, the number of residues after it, and its length d. A vector holds
// TAILS consecutive tails of SEQUENCES sequences, and one of the two is 1: a wide layout has a
// sequence in each lane, and a narrow one a tail. A column holds the strip's vector for each d.
// Strips run from the highest tails down, so that the span one residue shorter on the left is the
// previous vector of the same column, and the one shorter on the right is in the next lane or in
// the previous strip. Sequences line up at their ends. Lanes whose span would start before the
// sequence does hold values that nothing true depends on.

#define SEQUENCES (WIDE ? LANES : 1)
#define TAILS (LANES / SEQUENCES)

typedef struct strip {
    int shortest, lengths; // Kernels compute the lengths from `shortest` to `lengths` - 1.
    vector *columns;
    ptrdiff_t column_stride;
    const int32_t *slots;
    const real *weights, *singles, *pairs;
    // At d * SEQUENCES, the first residue of the spans of length d. At 0, the one after them.
    const integer *codes;
    ptrdiff_t bounds_stride; // From a code to the lowest label it may take, and on to the highest.
    const int32_t *single_labels, *pair_labels;
    const uint8_t *uncommon; // At d, whether any of the codes is not below COMMON.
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

// Notes an uncommon code in every vector of codes that holds it.
INLINE void mark_uncommon(uint8_t *uncommon, int tail)
{
    for (int first = larger(0, tail - TAILS + 1); first <= tail; first++)
        uncommon[first] = 1;
}

// Returns the values of the spans one tail higher, and hands on the lowest tail's. A step's carries
// are interleaved, so `place` is the length times their number, plus this one's own.
INLINE vector advance(vector here, const real *carried, real *carries, int place)
{
#if WIDE
    const vector higher = ((const vector *)carried)[place];
    ((vector *)carries)[place] = here;
#else
    const vector higher = shift_in(here, carried[place]);
    carries[place] = LANE(here, 0);
#endif
    return higher;
}

// Forbids a residue to take a label outside its bounds. `code` is where the residue's code is.
INLINE vector if_allowed(vector score, const integer *code, ptrdiff_t stride, int32_t label)
{
    const integers lowest = load_integers(code + stride),
                   highest = load_integers(code + 2 * stride);
    return blend((integers)(lowest <= label) & (integers)(highest >= label), score, ZERO);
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
        UNROLLED_FOR(int u = 0; u < 4; u++)
            sums[u] = plus(sums[u], times(load(left + (k + u) * step), right[k + u]));
    for (; k <= longest; k++)
        sums[0] = plus(sums[0], times(load(left + k * step), right[k]));
    return plus(plus(sums[0], sums[1]), plus(sums[2], sums[3]));
}
